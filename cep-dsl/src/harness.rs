//! Tests a query with no runtime, threads or sleeping.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use crate::engine::{Admitted, Batch, Events, Header, ProducerId, Rows, Stage, Timeline, Untimely};
use crate::{
    Data, Fault, IntoSpan, KeyGroups, OperatorId, Plan, PlanError, Query, Source, Span, Timestamp,
    Timing,
};

/// Runs a query's real operators on the calling thread, under a clock that you move.
///
/// Each source has one producer. Every call returns when all that follows from it has happened.
pub struct Harness<T> {
    plan: Plan,
    stages: Vec<Box<dyn Stage>>,
    producers: HashMap<Arc<str>, Box<dyn AnyTimeline>>,
    now: Timestamp,
    /// The time that recorded sources have been advanced to.
    marked: Timestamp,
    /// The least stamp for the next event that is timed as fired.
    next_stamp: Timestamp,
    /// The newest time that an event has carried.
    newest: Option<Timestamp>,
    results: Vec<T>,
}

/// Why a [`Harness`] could not go on.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum HarnessError {
    /// The query cannot run.
    #[error(transparent)]
    Plan(#[from] PlanError),
    /// The event's time is not acceptable.
    #[error(transparent)]
    Untimely(#[from] Untimely),
    /// The query does not read that source.
    #[error("the query does not read `{0}`, or defines it otherwise")]
    NoListener(String),
    /// An operator has failed.
    #[error("operator `{operator}` failed: {fault}")]
    Failed {
        /// Its name.
        operator: String,
        /// The cause.
        fault: Fault,
    },
}

trait AnyTimeline: std::any::Any {
    fn pass(&mut self, time: Timestamp) -> Header;
}

impl<T: Data> AnyTimeline for Timeline<T> {
    fn pass(&mut self, time: Timestamp) -> Header {
        self.mark(time);
        Header::fired(self.frontier(ProducerId(0)), true, 1)
    }
}

impl<T: Data> Harness<T> {
    /// Starts a query, with the clock at 1970.
    pub fn new(query: impl AsRef<Query<T>>) -> Result<Self, HarnessError> {
        let plan = Plan::new(query.as_ref())?;
        let stages = plan.operators().map(|(_, planned)| planned.start()).collect();
        let (now, marked) = (Timestamp::default(), Timestamp::BEGINNING);
        let (producers, results) = Default::default();
        Ok(Self { plan, stages, producers, now, marked, next_stamp: now, newest: None, results })
    }

    /// Fires an event. A source made with [`Source::new`] stamps it with the clock.
    pub fn fire<E: Data>(&mut self, source: &Source<E>, event: E) -> Result<(), HarnessError> {
        self.fire_all(source, [event])
    }

    /// Fires events as one batch. If some are untimely and the query does not read late events,
    /// the others still count, and the first such is the error.
    pub fn fire_all<E: Data>(
        &mut self,
        source: &Source<E>,
        events: impl IntoIterator<Item = E>,
    ) -> Result<(), HarnessError> {
        let tap = |late| {
            let mut taps = self.plan.operators().filter_map(|(id, it)| Some((id, it.tap()?)));
            taps.find(|(_, tap)| tap.source == *source.info() && tap.late == late).map(|it| it.0)
        };
        let (timely_tap, late_tap, name) = (tap(false), tap(true), &source.info().name);
        timely_tap.or(late_tap).ok_or_else(|| HarnessError::NoListener(name.to_string()))?;

        let start = self.reached(source.info());
        let timeline = self.producers.entry(name.clone());
        let timeline = timeline.or_insert_with(|| Box::new(source.timeline(start)));
        let timeline = (timeline.as_mut() as &mut dyn std::any::Any).downcast_mut::<Timeline<E>>();
        let timeline = timeline.expect("a plan has one type for each name");
        let mut timely = Rows::default();
        timely.refill(events);
        let Admitted { sorted, newest, late, refused } =
            timeline.admit(&mut timely, self.now.max(self.next_stamp), late_tap.is_some());
        let header = Header::fired(timeline.frontier(ProducerId(0)), sorted, 1);
        if source.info().timing != Timing::Fired {
            self.newest = self.newest.max(newest);
        }
        for (tap, rows) in [(timely_tap, timely), (late_tap, late)] {
            if let Some(tap) = tap {
                self.push(tap, Batch { header, events: Events::new(rows) })?;
            }
        }
        // As in the runtime, what is fired next into another such source is later.
        let taps = self.plan.operators().filter_map(|(_, planned)| planned.tap());
        let stamped = taps.filter(|tap| tap.source.timing == Timing::Fired).count();
        if source.info().timing == Timing::Fired && stamped > 1 {
            self.next_stamp = self.now.max(self.next_stamp) + Span::TICK;
            self.pass_time()?;
        }
        refused.first().map_or(Ok(()), |&(_, cause)| Err(cause.into()))
    }

    /// Moves the clock forward, from the newest event if that is later. See [`advance_to`](Self::advance_to).
    pub fn advance(&mut self, span: impl IntoSpan) -> Result<(), HarnessError> {
        self.advance_to(
            self.newest.map_or(self.now, |newest| newest.max(self.now)) + span.into_span(),
        )
    }

    /// Sets the clock. Live sources follow it, less their tolerance, and recorded ones are marked:
    /// no event before this time will follow.
    pub fn advance_to(&mut self, time: impl Into<Timestamp>) -> Result<(), HarnessError> {
        self.marked = self.marked.max(time.into());
        self.now = self.now.max(self.marked);
        self.pass_time()
    }

    fn pass_time(&mut self) -> Result<(), HarnessError> {
        for id in (0..self.stages.len()).map(OperatorId) {
            let Some(tap) = self.plan[id].tap() else { continue };
            let time = self.reached(&tap.source);
            let header = match self.producers.get_mut(&tap.source.name) {
                Some(timeline) => timeline.pass(time),
                None => Header::fired(crate::engine::Frontier::at(time), true, 1),
            };
            self.push(id, Batch { header, events: self.plan[id].no_events() })?;
        }
        Ok(())
    }

    fn reached(&self, source: &crate::SourceInfo) -> Timestamp {
        match source.timing {
            Timing::Fired => self.now.max(self.next_stamp),
            Timing::Live { tolerance } if self.marked != Timestamp::END => self.marked - tolerance,
            _ => self.marked,
        }
    }

    /// Closes every source, and returns the results that have not been taken yet.
    pub fn close(&mut self) -> Result<Vec<T>, HarnessError> {
        self.advance_to(Timestamp::END)?;
        Ok(self.results())
    }

    /// Takes the results so far.
    pub fn results(&mut self) -> Vec<T> {
        std::mem::take(&mut self.results)
    }

    /// Moves every operator's state, serialised and a few key groups at a time, into a new
    /// instance, as a migration does. Results must not change.
    pub fn migrate(&mut self) -> Result<(), HarnessError> {
        for (id, planned) in self.plan.operators() {
            let mut new = planned.start();
            for groups in [0..300, 700..KeyGroups::ALL.0.end, 300..700].map(KeyGroups) {
                let moved = self.stages[id.0].release(&groups).and_then(|state| new.adopt(&state));
                moved.map_err(|fault| HarnessError::Failed {
                    operator: planned.name.clone(),
                    fault,
                })?;
            }
            self.stages[id.0] = new;
        }
        Ok(())
    }

    /// For how many keys the operators hold memory, summed.
    pub fn keys_held(&self) -> usize {
        self.stages.iter().map(|stage| stage.keys_held()).sum()
    }

    fn push(&mut self, source: OperatorId, batch: Batch) -> Result<(), HarnessError> {
        let mut pending = VecDeque::from([(source, 0, batch)]);
        while let Some((id, port, batch)) = pending.pop_front() {
            let planned = &self.plan[id];
            let failed = |fault| HarnessError::Failed { operator: planned.name.clone(), fault };
            let batch = self.stages[id.0].push(port, batch).map_err(failed)?;
            if id == self.plan.root() {
                self.results.extend(batch.events.into_rows().into_values());
            } else {
                let copies = std::iter::repeat_n(batch, planned.outputs.len());
                pending.extend(planned.outputs.iter().zip(copies).map(|(to, it)| (to.0, to.1, it)));
            }
        }
        Ok(())
    }
}
