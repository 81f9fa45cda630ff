//! Windows that end at each event.

use std::collections::VecDeque;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Reducer, State, Summary, Window, count_flaw};
use crate::aggregate::{Aggregates, Slide};
use crate::table::{self, Sweeper, Table};
use crate::{
    Arrival, Arrivals, Contract, Fault, IntoSpan, Keyed, Operator, Output, Query, Span, Timestamp,
};

/// See [`sliding`].
#[derive(Clone, Copy, Debug)]
pub struct Sliding(pub(crate) Span);

/// At each event: it, and those before it that are less than `length` older.
pub fn sliding(length: impl IntoSpan) -> Sliding {
    Sliding(length.into_span())
}

/// See [`last`].
#[derive(Clone, Copy, Debug)]
pub struct Last {
    pub(crate) count: usize,
    pub(crate) expiry: Option<Span>,
}

/// At each event: it and those before it, up to `count` in all.
pub fn last(count: usize) -> Last {
    Last { count, expiry: None }
}

impl Last {
    /// Forgets a key that has had no event for this long. Without it, every key is kept.
    pub fn expiring(self, after: impl IntoSpan) -> Self {
        Self { expiry: Some(after.into_span()), ..self }
    }
}

impl Window for Sliding {
    fn build<R: Reducer>(self, stream: &Keyed<R::Key, R::In>, reducer: R) -> Query<R::Out> {
        let reach = Reach { length: Some(self.0), count: usize::MAX, expiry: Some(self.0) };
        reach.build(stream, reducer, self.0.flaw_as("a window"))
    }
}

impl Window for Last {
    fn build<R: Reducer>(self, stream: &Keyed<R::Key, R::In>, reducer: R) -> Query<R::Out> {
        let Self { count, expiry } = self;
        Reach { length: None, count, expiry }.build(stream, reducer, count_flaw(count, expiry))
    }
}

#[derive(Clone, Copy)]
struct Reach {
    length: Option<Span>,
    count: usize,
    expiry: Option<Span>,
}

impl Reach {
    fn build<R: Reducer>(
        self,
        stream: &Keyed<R::Key, R::In>,
        reducer: R,
        flaw: Option<String>,
    ) -> Query<R::Out> {
        let reducer = Arc::new(reducer);
        stream.inputs().into_query("window", flaw, move || Slider {
            reducer: reducer.clone(),
            reach: self,
            cells: Table::default(),
            sweeper: Sweeper::lapsing(self.expiry),
        })
    }
}

struct Slider<R: Reducer> {
    reducer: Arc<R>,
    reach: Reach,
    cells: Table<R::Key, Cell<State<R>>>,
    sweeper: Sweeper,
}

#[derive(Serialize, Deserialize)]
struct Cell<S> {
    sums: [S; 2],
    /// One for each event, of which the first `folded` are old.
    parts: VecDeque<(Timestamp, S)>,
    folded: usize,
}

impl<S> Cell<S> {
    fn newest(&self) -> Option<Timestamp> {
        self.parts.back().map(|(time, _)| *time)
    }

    fn drop_oldest<T>(&mut self, fold: &impl Aggregates<T, State = S>) {
        if self.folded == 0 {
            for (_, part) in self.parts.iter_mut().rev() {
                fold.slide(Slide::Fold, self.sums.each_mut(), part);
            }
            self.folded = self.parts.len();
        }
        if let Some((_, mut oldest)) = self.parts.pop_front() {
            fold.slide(Slide::Leave, self.sums.each_mut(), &mut oldest);
            self.folded -= 1;
        }
    }
}

impl<R: Reducer> Operator for Slider<R> {
    type Key = R::Key;
    type In = R::In;
    type Out = R::Out;
    type State = Vec<(R::Key, Cell<State<R>>)>;

    fn process(
        &mut self,
        events: Arrivals<R::Key, R::In>,
        out: &mut Output<R::Out>,
    ) -> Result<(), Fault> {
        let (fold, reach) = (self.reducer.fold(), self.reach);
        let blank =
            || Cell { sums: [fold.blank(), fold.blank()], parts: VecDeque::new(), folded: 0 };
        for Arrival { time, key, value, .. } in events {
            let cell = self.cells.entry(key.clone()).or_insert_with(blank);
            let end = time + Span::TICK;
            let lapsed = cell.newest().is_some_and(|last| self.sweeper.has_lapsed(last, time));
            let earliest = reach.length.map_or(Timestamp::BEGINNING, |length| end - length);
            while let Some(&(oldest, _)) = cell.parts.front()
                && (lapsed || oldest < earliest || cell.parts.len() >= reach.count)
            {
                cell.drop_oldest(fold);
            }
            let mut part = fold.blank();
            fold.include(&mut part, &value);
            fold.slide(Slide::Enter, cell.sums.each_mut(), &mut part);
            cell.parts.push_back((time, part));
            self.sweeper.touch(time);

            let start = if reach.length.is_some() { earliest } else { cell.parts[0].0 };
            let value = fold.slid_value(cell.sums.each_ref())?;
            self.reducer.report(Summary { key, start, end, value }, out);
        }
        Ok(())
    }

    fn advance(&mut self, now: Timestamp, _: &mut Output<R::Out>) -> Result<(), Fault> {
        if let Some(lapsed) = self.sweeper.lapsed(now) {
            table::prune(&mut self.cells, |cell| cell.newest() > Some(lapsed));
        }
        Ok(())
    }

    fn release(&mut self, leaves: &dyn Fn(&R::Key) -> bool) -> Self::State {
        table::release(&mut self.cells, leaves)
    }

    fn adopt(&mut self, cells: Self::State) {
        let newest = cells.iter().filter_map(|(_, cell)| cell.newest());
        newest.for_each(|time| self.sweeper.touch(time));
        self.cells.extend(cells);
    }

    fn keys_held(&self) -> usize {
        self.cells.len()
    }

    fn contract(&self) -> Contract {
        Contract { memory: self.reach.expiry, ..Contract::default() }
    }
}
