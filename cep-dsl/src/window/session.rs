//! Windows that end at a gap.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Reducer, State, Summary, Window};
use crate::agenda::Agenda;
use crate::aggregate::Aggregates;
use crate::table::{self, Table};
use crate::{
    Arrival, Arrivals, Contract, Fault, IntoSpan, Keyed, Operator, Output, Query, Span, Timestamp,
};

/// See [`session`].
#[derive(Clone, Copy, Debug)]
pub struct Session(Span);

/// Runs of events whose neighbours are less than `gap` apart. A session ends `gap` after its last
/// event.
pub fn session(gap: impl IntoSpan) -> Session {
    Session(gap.into_span())
}

impl Window for Session {
    fn build<R: Reducer>(self, stream: &Keyed<R::Key, R::In>, reducer: R) -> Query<R::Out> {
        let (reducer, Self(gap)) = (Arc::new(reducer), self);
        stream.inputs().into_query("window", gap.flaw_as("a session gap"), move || Sessions {
            reducer: reducer.clone(),
            gap,
            open: Table::default(),
            checks: Agenda::default(),
        })
    }
}

struct Sessions<R: Reducer> {
    reducer: Arc<R>,
    gap: Span,
    open: Table<R::Key, Open<State<R>>>,
    /// One for each session: an end that it once had, its start and its key.
    checks: Agenda<(Timestamp, Timestamp, R::Key)>,
}

#[derive(Serialize, Deserialize)]
struct Open<S> {
    state: S,
    start: Timestamp,
    end: Timestamp,
}

impl<R: Reducer> Sessions<R> {
    fn close_until(&mut self, now: Timestamp, out: &mut Output<R::Out>) -> Result<(), Fault> {
        while let Some((end, start, key)) = self.checks.pop_if(|check| check.0 <= now) {
            let (index, _, session) = self.open.get_full(&key).expect("a check has a session");
            if session.end > end {
                self.checks.push((session.end, start, key));
            } else {
                let value = self.reducer.fold().value(&session.state)?;
                self.open.swap_remove_index(index);
                self.reducer.report(Summary { key, start, end, value }, out);
            }
        }
        Ok(())
    }
}

impl<R: Reducer> Operator for Sessions<R> {
    type Key = R::Key;
    type In = R::In;
    type Out = R::Out;
    type State = Vec<(R::Key, Open<State<R>>)>;

    fn process(
        &mut self,
        events: Arrivals<R::Key, R::In>,
        out: &mut Output<R::Out>,
    ) -> Result<(), Fault> {
        for Arrival { time, key, value, .. } in events {
            self.close_until(time, out)?;
            let (fold, end) = (self.reducer.fold(), time + self.gap);
            let session = self.open.entry(key).or_insert_with_key(|key| {
                self.checks.push((end, time, key.clone()));
                Open { state: fold.blank(), start: time, end }
            });
            fold.include(&mut session.state, &value);
            session.end = end;
        }
        Ok(())
    }

    fn advance(&mut self, now: Timestamp, out: &mut Output<R::Out>) -> Result<(), Fault> {
        self.close_until(now, out)
    }

    fn release(&mut self, leaves: &dyn Fn(&R::Key) -> bool) -> Self::State {
        self.checks.retain(|(_, _, key)| !leaves(key));
        table::release(&mut self.open, leaves)
    }

    fn adopt(&mut self, sessions: Self::State) {
        for (key, session) in sessions {
            self.checks.push((session.end, session.start, key.clone()));
            self.open.insert(key, session);
        }
    }

    fn keys_held(&self) -> usize {
        self.open.len()
    }

    fn contract(&self) -> Contract {
        Contract::remembering(self.gap)
    }
}
