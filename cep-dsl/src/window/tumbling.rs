//! Time windows that follow one another without overlap.

use std::sync::Arc;

use chrono::{NaiveDate, NaiveTime, TimeDelta, TimeZone};

use super::{Reducer, State, Summary, Window};
use crate::aggregate::Aggregates;
use crate::table::{self, Table};
use crate::{
    Arrival, Contract, Fault, IntoSpan, Keyed, Operator, Output, Query, Shared, Span, Timestamp,
};

/// See [`tumbling`].
#[derive(Clone, Copy, Debug)]
pub struct Tumbling(pub(crate) Span);

/// Windows of one length, each starting where the last one ends.
pub fn tumbling(length: impl IntoSpan) -> Tumbling {
    Tumbling(length.into_span())
}

/// The start and end of the window that holds a time.
type Calendar = Arc<dyn Fn(Timestamp) -> (Timestamp, Timestamp) + Send + Sync>;

/// See [`days`].
#[derive(Clone)]
pub struct Days(Calendar);

/// One window for each calendar day of a time zone, however many hours it has.
pub fn days<Zone: TimeZone + Shared>(zone: Zone) -> Days {
    // Where clocks skip midnight, or a whole day, the day starts with the first time that exists.
    let start_of = move |zone: &Zone, day: NaiveDate| {
        let tries = (0..=25 * 60).map(TimeDelta::minutes);
        let local =
            tries.filter_map(|later| day.and_time(NaiveTime::MIN).checked_add_signed(later));
        local.filter_map(|at| zone.from_local_datetime(&at).earliest()).map(Timestamp::from).next()
    };
    Days(Arc::new(move |time| {
        let utc_day = time.to_utc().date_naive();
        let near = (-2..=3).filter_map(|days| utc_day.checked_add_signed(TimeDelta::days(days)));
        let starts: Vec<_> = near.filter_map(|day| start_of(&zone, day)).collect();
        let start = starts.iter().rfind(|start| **start <= time);
        let end = starts.iter().find(|start| **start > time);
        (*start.unwrap_or(&Timestamp::EARLIEST), *end.unwrap_or(&(Timestamp::LATEST + Span::TICK)))
    }))
}

impl Window for Tumbling {
    fn build<R: Reducer>(self, stream: &Keyed<R::Key, R::In>, reducer: R) -> Query<R::Out> {
        let Self(length) = self;
        let calendar = move |time: Timestamp| (time.floor(length), time.floor(length) + length);
        build(stream, reducer, Arc::new(calendar), length)
    }
}

impl Window for Days {
    fn build<R: Reducer>(self, stream: &Keyed<R::Key, R::In>, reducer: R) -> Query<R::Out> {
        build(stream, reducer, self.0, Span::days(2))
    }
}

fn build<R: Reducer>(
    stream: &Keyed<R::Key, R::In>,
    reducer: R,
    calendar: Calendar,
    longest: Span,
) -> Query<R::Out> {
    let reducer = Arc::new(reducer);
    stream.inputs().into_query("window", longest.flaw_as("a window"), move || Tumble {
        reducer: reducer.clone(),
        calendar: calendar.clone(),
        longest,
        start: Timestamp::BEGINNING,
        end: Timestamp::BEGINNING,
        cells: Table::default(),
        used: Vec::new(),
    })
}

/// Input is in order, so one window is open at a time.
struct Tumble<R: Reducer> {
    reducer: Arc<R>,
    calendar: Calendar,
    longest: Span,
    start: Timestamp,
    end: Timestamp,
    /// Keys stay from one window to the next while most return, which spares inserting them again.
    cells: Table<R::Key, Cell<State<R>>>,
    /// The cells that hold events of the open window.
    used: Vec<u32>,
}

struct Cell<S> {
    state: S,
    used: bool,
}

impl<R: Reducer> Tumble<R> {
    /// Adds events of the open window.
    fn fill(&mut self, events: &[Arrival<R::Key, R::In>]) {
        let fold = self.reducer.fold();
        let mut used = self.used.len();
        self.used.resize(used + events.len(), 0);
        for event in events {
            let index = self.cells.get_index_of(&event.key).unwrap_or_else(|| {
                let cell = Cell { state: fold.blank(), used: false };
                self.cells.insert_full(event.key.clone(), cell).0
            });
            let cell = &mut self.cells[index];
            fold.include(&mut cell.state, &event.value);
            // Written either way: whether a key is new to the window is a coin toss.
            self.used[used] = index as u32;
            used += usize::from(!std::mem::replace(&mut cell.used, true));
        }
        self.used.truncate(used);
    }

    fn close(&mut self, out: &mut Output<R::Out>) -> Result<(), Fault> {
        if out.order_matters() {
            let key = |index: u32| self.cells.get_index(index as usize).map(|(key, _)| key);
            self.used.sort_unstable_by(|&a, &b| key(a).cmp(&key(b)));
        }
        let (fold, start, end) = (self.reducer.fold(), self.start, self.end);
        out.results.reserve(self.used.len());
        for &index in &self.used {
            let (key, cell) = self.cells.get_index_mut(index as usize).expect("it is in use");
            let value = fold.value(&cell.state)?;
            *cell = Cell { state: fold.blank(), used: false };
            self.reducer.report(Summary { key: key.clone(), start, end, value }, out);
        }
        if self.cells.len() > 4 * self.used.len() {
            self.cells = Table::default();
        }
        self.used.clear();
        Ok(())
    }
}

impl<R: Reducer> Operator for Tumble<R> {
    type Key = R::Key;
    type In = R::In;
    type Out = R::Out;
    type State = (Timestamp, Timestamp, Vec<(R::Key, State<R>)>);

    fn process(
        &mut self,
        events: Vec<Arrival<R::Key, R::In>>,
        out: &mut Output<R::Out>,
    ) -> Result<(), Fault> {
        let mut events = &events[..];
        while let Some(first) = events.first() {
            if first.time >= self.end {
                self.close(out)?;
                (self.start, self.end) = (self.calendar)(first.time);
            }
            let (inside, later) = events.split_at(events.partition_point(|e| e.time < self.end));
            self.fill(inside);
            events = later;
        }
        Ok(())
    }

    fn advance(&mut self, now: Timestamp, out: &mut Output<R::Out>) -> Result<(), Fault> {
        if now >= self.end && !self.cells.is_empty() {
            self.close(out)?;
            (self.cells, self.used) = Default::default();
        }
        Ok(())
    }

    fn release(&mut self, leaves: &dyn Fn(&R::Key) -> bool) -> Self::State {
        self.cells.retain(|_, cell| cell.used);
        let leaving = table::release(&mut self.cells, leaves).into_iter();
        self.used = (0..self.cells.len() as u32).collect();
        (self.start, self.end, leaving.map(|(key, cell)| (key, cell.state)).collect())
    }

    fn adopt(&mut self, (start, end, states): Self::State) {
        (self.start, self.end) = (self.start.max(start), self.end.max(end));
        for (key, state) in states {
            self.used.push(self.cells.insert_full(key, Cell { state, used: true }).0 as u32);
        }
    }

    fn keys_held(&self) -> usize {
        self.cells.len()
    }

    fn contract(&self) -> Contract {
        Contract::remembering(self.longest)
    }
}
