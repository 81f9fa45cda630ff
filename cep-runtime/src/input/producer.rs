//! The handle through which events are fired.

use std::pin::pin;
use std::sync::Arc;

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
        loop {
            match self.try_fire(event) {
                Err(Refused { event: unfired, cause: Refusal::Full }) => event = unfired,
                done => return done,
            }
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

    /// Fires events in batches, which is the fastest way. Those that cannot be fired are handed
    /// back, and do not stop the others.
    ///
    /// If the call is cancelled, exactly the events that it took from the iterator were handled.
    pub async fn fire_all(
        &self,
        events: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
    ) -> Result<(), RefusedMany<T>> {
        let (mut events, mut refused) = (events.into_iter(), Vec::new());
        while events.len() > 0 {
            let mut obstacle = self.room().await.err();
            let mut batch = Rows::default();
            batch.refill(events.by_ref().take(self.0.limits.batch));
            let state = &mut *self.0.state.lock();
            // Another task may have taken the room. Going over by a batch keeps this cancel-safe.
            obstacle = obstacle.or(self.0.obstacle(state).filter(|cause| *cause != Refusal::Full));
            if let Some(cause) = obstacle {
                let unfired = batch.into_values().into_iter().chain(events.by_ref());
                refused.extend(unfired.map(|event| Refused { event, cause: cause.clone() }));
                break;
            }
            self.0.accept(state, batch, &mut refused);
        }
        if refused.is_empty() { Ok(()) } else { Err(RefusedMany(refused)) }
    }

    /// Fires all events of a stream, in batches of whatever is ready. It does not close.
    ///
    /// It returns at the first batch in which events are refused; pass `&mut stream` to go on
    /// from there. Late events are refused only if no query reads [`Source::late`](cep_dsl::Source::late).
    pub async fn feed(&self, events: impl Stream<Item = T>) -> Result<(), RefusedMany<T>> {
        let mut batches = pin!(events.ready_chunks(self.0.limits.batch));
        while let Some(batch) = batches.next().await {
            self.fire_all(batch).await?;
        }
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
    ) -> Result<(), RefusedMany<T>> {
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
