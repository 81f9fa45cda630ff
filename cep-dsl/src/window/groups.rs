//! Count windows that follow one another without overlap.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Reducer, State, Summary, Window, count_flaw};
use crate::aggregate::Aggregates;
use crate::table::{self, Sweeper, Table};
use crate::{
    Arrival, Arrivals, Contract, Fault, IntoSpan, Keyed, Operator, Output, Query, Span, Timestamp,
};

/// See [`every`].
#[derive(Clone, Copy, Debug)]
pub struct Groups {
    pub(crate) count: usize,
    pub(crate) expiry: Option<Span>,
}

/// Each full group of `count` events. A group that never fills gives nothing.
pub fn every(count: usize) -> Groups {
    Groups { count, expiry: None }
}

impl Groups {
    /// Drops an unfinished group that has had no event for this long.
    pub fn expiring(self, after: impl IntoSpan) -> Self {
        Self { expiry: Some(after.into_span()), ..self }
    }
}

impl Window for Groups {
    fn build<R: Reducer>(self, stream: &Keyed<R::Key, R::In>, reducer: R) -> Query<R::Out> {
        let reducer = Arc::new(reducer);
        stream.inputs().into_query("window", count_flaw(self.count, self.expiry), move || Fill {
            reducer: reducer.clone(),
            window: self,
            groups: Table::default(),
            sweeper: Sweeper::lapsing(self.expiry),
        })
    }
}

struct Fill<R: Reducer> {
    reducer: Arc<R>,
    window: Groups,
    groups: Table<R::Key, Group<State<R>>>,
    sweeper: Sweeper,
}

#[derive(Serialize, Deserialize)]
struct Group<S> {
    state: S,
    count: usize,
    first: Timestamp,
    last: Timestamp,
}

impl<R: Reducer> Operator for Fill<R> {
    type Key = R::Key;
    type In = R::In;
    type Out = R::Out;
    type State = Vec<(R::Key, Group<State<R>>)>;

    fn process(
        &mut self,
        events: Arrivals<R::Key, R::In>,
        out: &mut Output<R::Out>,
    ) -> Result<(), Fault> {
        let fold = self.reducer.fold();
        for Arrival { time, key, value, .. } in events {
            let blank = || Group { state: fold.blank(), count: 0, first: time, last: time };
            let entry = self.groups.entry(key);
            let index = entry.index();
            let group = entry.or_insert_with(blank);
            if self.sweeper.has_lapsed(group.last, time) {
                *group = blank();
            }
            fold.include(&mut group.state, &value);
            (group.count, group.last) = (group.count + 1, time);
            self.sweeper.touch(time);
            if group.count == self.window.count
                && let Some((key, full)) = self.groups.swap_remove_index(index)
            {
                let (start, end, value) = (full.first, time + Span::TICK, fold.value(&full.state)?);
                self.reducer.report(Summary { key, start, end, value }, out);
            }
        }
        Ok(())
    }

    fn advance(&mut self, now: Timestamp, _: &mut Output<R::Out>) -> Result<(), Fault> {
        if let Some(lapsed) = self.sweeper.lapsed(now) {
            table::prune(&mut self.groups, |group| group.last > lapsed);
        }
        Ok(())
    }

    fn release(&mut self, leaves: &dyn Fn(&R::Key) -> bool) -> Self::State {
        table::release(&mut self.groups, leaves)
    }

    fn adopt(&mut self, groups: Self::State) {
        groups.iter().for_each(|(_, group)| self.sweeper.touch(group.last));
        self.groups.extend(groups);
    }

    fn keys_held(&self) -> usize {
        self.groups.len()
    }

    fn contract(&self) -> Contract {
        Contract { memory: self.window.expiry, ..Contract::default() }
    }
}
