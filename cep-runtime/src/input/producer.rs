//! The handle through which events are fired.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use cep_dsl::engine::{ProducerId, Rows};
use cep_dsl::{Data, Timestamp};
use futures::{Stream, StreamExt};

use super::feed::{AnyProducer, Core};
use crate::{Refusal, Refused, RefusedMany};

/// Fires events into a source. Clones are the same producer, for any number of tasks and threads.
///
/// An event is either queued for every query that listens, or handed back with the reason.
/// Dropping a producer does not [`close`](Self::close) it.
pub struct Producer<T>(Arc<Core<T>>);

impl<T: Data> Producer<T> {
    pub(super) fn new(core: Arc<Core<T>>) -> Self {
        Self(core)
    }

    /// Fires an event, waiting while a query's queue is full, and returns the event's time.
    ///
    /// If the call is cancelled, the event was not fired.
    pub async fn fire(&self, mut event: T) -> Result<Timestamp, Refused<T>> {
        let mut firing = None;
        loop {
            match self.try_fire(event) {
                Err(Refused { event: unfired, cause: Refusal::Full }) => event = unfired,
                done => return done,
            }
            firing.get_or_insert_with(|| Firing::begin(&self.0.firing));
            if let Err(cause) = self.room().await {
                return Err(Refused { event, cause });
            }
        }
    }

    /// Like [`fire`](Self::fire), but hands the event back rather than wait.
    pub fn try_fire(&self, event: T) -> Result<Timestamp, Refused<T>> {
        let state = &mut *self.0.state.lock();
        if let Some(cause) = self.0.obstacle(state) {
            return Err(Refused { event, cause });
        }
        let (mut events, mut refused) = (std::mem::take(&mut state.spare), Vec::new());
        events.refill([event]);
        let time = self.0.accept(state, events, &mut refused);
        time.ok_or_else(|| refused.swap_remove(0))
    }

    /// Fires events in batches, which is the fastest way, and returns the newest of their times.
    /// Those that cannot be fired are handed back, and do not stop the others.
    ///
    /// If the call is cancelled, exactly the events that it took from the iterator were handled.
    pub async fn fire_all(
        &self,
        events: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
    ) -> Result<Timestamp, RefusedMany<T>> {
        let (mut events, mut tally) = (events.into_iter(), Tally::default());
        let _firing = Firing::begin(&self.0.firing);
        while events.len() > 0 {
            let room = self.room().await;
            if let Err(cause) =
                self.fire_batch(events.by_ref().take(self.0.limits.batch), room, &mut tally)
            {
                tally.refuse(events.by_ref(), &cause);
                break;
            }
        }
        tally.outcome()
    }

    /// Fires all events of a stream, in batches of whatever is ready. It does not close, and
    /// loses nothing if it is cancelled.
    ///
    /// It returns at the first batch in which events are refused; pass `&mut stream` to go on
    /// from there. Late events are refused only if no query reads [`Source::late`](cep_dsl::Source::late).
    pub async fn feed(&self, events: impl Stream<Item = T>) -> Result<Timestamp, RefusedMany<T>> {
        let (mut batches, mut tally) =
            (pin!(events.ready_chunks(self.0.limits.batch)), Tally::default());
        while tally.refused.is_empty() {
            let room = {
                let _firing = Firing::begin(&self.0.firing);
                self.room().await
            };
            let Some(batch) = batches.next().await else { break };
            // Nobody may have been listening when the wait for this batch began.
            let room = room.or_else(|cause| {
                if matches!(cause, Refusal::Stalled(_)) { Err(cause) } else { Ok(()) }
            });
            if self.fire_batch(batch, room, &mut tally).is_err() {
                break;
            }
        }
        tally.outcome()
    }

    /// Fails if no event can be fired. Another task may have taken the room since it was seen, but
    /// going over by a batch, rather than waiting with it, keeps the callers cancel-safe.
    fn fire_batch(
        &self,
        events: impl IntoIterator<Item = T>,
        room: Result<(), Refusal>,
        tally: &mut Tally<T>,
    ) -> Result<(), Refusal> {
        let mut batch = Rows::default();
        batch.refill(events);
        let state = &mut *self.0.state.lock();
        if let Some(cause) =
            room.err().or(self.0.obstacle(state).filter(|cause| *cause != Refusal::Full))
        {
            tally.refuse(batch.into_values(), &cause);
            return Err(cause);
        }
        tally.newest = tally.newest.max(self.0.accept(state, batch, &mut tally.refused));
        Ok(())
    }

    /// [`fire`](Self::fire), for plain threads.
    pub fn fire_blocking(&self, event: T) -> Result<Timestamp, Refused<T>> {
        futures::executor::block_on(self.fire(event))
    }

    /// [`fire_all`](Self::fire_all), for plain threads.
    pub fn fire_all_blocking(
        &self,
        events: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
    ) -> Result<Timestamp, RefusedMany<T>> {
        futures::executor::block_on(self.fire_all(events))
    }

    /// Promises that no event before this time will follow, so that windows up to it can close.
    pub fn mark(&self, time: impl Into<Timestamp>) {
        self.0.mark(time.into());
    }

    /// Says that no event will ever follow. Once all producers of a source have closed, its time
    /// windows, absences and timeouts fire.
    pub fn close(&self) {
        self.0.mark(Timestamp::END);
    }

    /// How many of its events have been late.
    pub fn late_count(&self) -> u64 {
        self.0.state.lock().late
    }

    /// Its place among the source's producers.
    pub fn id(&self) -> ProducerId {
        self.0.about.id
    }

    async fn room(&self) -> Result<(), Refusal> {
        loop {
            let roused = self.0.room.notified();
            let obstacle = self.0.obstacle(&self.0.state.lock());
            match obstacle {
                None => return Ok(()),
                Some(Refusal::Full) => {}
                Some(lasting) => return Err(lasting),
            }
            match self.0.blockers().iter().find_map(|query| query.blocking_stall()) {
                Some(stall) => return Err(Refusal::Stalled(stall)),
                None => roused.await,
            }
        }
    }
}

/// What has come of several batches.
struct Tally<T> {
    newest: Option<Timestamp>,
    refused: Vec<Refused<T>>,
}

impl<T> Default for Tally<T> {
    fn default() -> Self {
        Self { newest: None, refused: Vec::new() }
    }
}

impl<T> Tally<T> {
    fn refuse(&mut self, events: impl IntoIterator<Item = T>, cause: &Refusal) {
        self.refused
            .extend(events.into_iter().map(|event| Refused { event, cause: cause.clone() }));
    }

    fn outcome(self) -> Result<Timestamp, RefusedMany<T>> {
        let newest = self.newest.unwrap_or(Timestamp::BEGINNING);
        if self.refused.is_empty() { Ok(newest) } else { Err(RefusedMany(self.refused)) }
    }
}

/// While one exists, the producer is not quiet.
struct Firing<'a>(&'a AtomicUsize);

impl<'a> Firing<'a> {
    fn begin(calls: &'a AtomicUsize) -> Self {
        calls.fetch_add(1, SeqCst);
        Self(calls)
    }
}

impl Drop for Firing<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, SeqCst);
    }
}

impl<T> Clone for Producer<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> std::fmt::Debug for Producer<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Producer({} of {})", self.0.about.name, self.0.about.source.name)
    }
}
