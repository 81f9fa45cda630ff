//! The queue between a query's last operator and its consumer.

use std::collections::VecDeque;
use std::task::{Poll, Waker};

use cep_dsl::Timestamp;
use cep_dsl::engine::Events;
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::Error;
use crate::clock::Moment;
use crate::worker::Cause;

pub(crate) struct Outlet {
    state: Mutex<State>,
    progressed: Notify,
}

struct State {
    deliveries: VecDeque<Delivery>,
    results: usize,
    capacity: usize,
    /// The consumer would rather miss old results than slow the producers.
    lags: bool,
    missed: u64,
    /// The worker waits for room.
    turned_away: bool,
    has_been_read: bool,
    /// When the queue was last read or empty.
    moved: Moment,
    /// All results before this time have been read and dealt with.
    reached: Timestamp,
    /// What `reached` becomes when the consumer comes back for more.
    in_hand: Option<Timestamp>,
    outcome: Option<Result<(), Error>>,
    consumer: Option<Waker>,
}

pub(crate) struct Delivery {
    pub events: Events,
    /// How many at its start were dropped for a lagging consumer.
    pub skipped: usize,
    pub cause: Cause,
    reached: Timestamp,
}

pub(crate) enum Taken {
    Results { delivery: Delivery, worker_waits: bool },
    End(Result<(), Error>),
}

impl Outlet {
    pub fn new(capacity: usize) -> Self {
        let state = State {
            deliveries: VecDeque::new(),
            results: 0,
            capacity,
            lags: false,
            missed: 0,
            turned_away: false,
            has_been_read: false,
            moved: Moment::default(),
            reached: Timestamp::BEGINNING,
            in_hand: None,
            outcome: None,
            consumer: None,
        };
        Self { state: Mutex::new(state), progressed: Notify::new() }
    }

    pub fn has_room(&self) -> bool {
        let state = &mut *self.state.lock();
        state.turned_away = !state.lags && state.results >= state.capacity;
        !state.turned_away
    }

    pub fn push(&self, events: Events, cause: Cause, reached: Timestamp, now: Moment) {
        let state = &mut *self.state.lock();
        if state.outcome.is_some() {
            return;
        }
        if state.deliveries.is_empty() {
            state.moved = now;
        }
        if !events.is_empty() {
            state.results += events.len();
            state.deliveries.push_back(Delivery { events, skipped: 0, cause, reached });
            state.shed();
            state.consumer.take().into_iter().for_each(Waker::wake);
        }
        match (state.deliveries.back_mut(), &mut state.in_hand) {
            (Some(Delivery { reached: after, .. }), _) | (None, Some(after)) => *after = reached,
            (None, None) => {
                state.reached = reached;
                self.progressed.notify_waiters();
            }
        }
    }

    pub fn end(&self, outcome: Result<(), Error>) {
        let state = &mut *self.state.lock();
        state.outcome.get_or_insert(outcome);
        state.consumer.take().into_iter().for_each(Waker::wake);
        self.progressed.notify_waiters();
    }

    /// The consumer is gone, with whatever it had not read.
    pub fn close(&self) {
        let state = &mut *self.state.lock();
        (state.in_hand, state.results) = (None, 0);
        state.deliveries.clear();
        self.progressed.notify_waiters();
    }

    pub fn poll_take(&self, waker: &Waker, now: Moment) -> Poll<Taken> {
        let state = &mut *self.state.lock();
        state.has_been_read = true;
        if let Some(reached) = state.in_hand.take() {
            state.reached = reached;
            self.progressed.notify_waiters();
        }
        if let Some(delivery) = state.deliveries.pop_front() {
            state.results -= delivery.events.len() - delivery.skipped;
            (state.in_hand, state.moved) = (Some(delivery.reached), now);
            let worker_waits = std::mem::take(&mut state.turned_away);
            return Poll::Ready(Taken::Results { delivery, worker_waits });
        }
        state.consumer = Some(waker.clone());
        state.outcome.clone().map_or(Poll::Pending, |outcome| Poll::Ready(Taken::End(outcome)))
    }

    /// Waits until all results up to and including this time have been dealt with.
    pub async fn passed(&self, time: Timestamp) -> Result<(), Error> {
        loop {
            let progressed = self.progressed.notified();
            match &*self.state.lock() {
                state if state.reached > time.min(Timestamp::LATEST) => return Ok(()),
                State { outcome: Some(outcome), in_hand: None, results: 0, .. } => {
                    return outcome.clone().and(Err(Error::Stopped));
                }
                _ => {}
            }
            progressed.await;
        }
    }

    pub fn lag_by(&self, count: usize) {
        let state = &mut *self.state.lock();
        (state.lags, state.capacity, state.turned_away) = (true, count, false);
        state.shed();
    }

    pub fn missed(&self) -> u64 {
        self.state.lock().missed
    }

    pub fn has_been_read(&self) -> bool {
        self.state.lock().has_been_read
    }

    /// Whether the consumer is what everything else waits for.
    pub fn is_busy(&self) -> bool {
        let state = self.state.lock();
        !state.lags && 2 * state.results >= state.capacity
    }

    /// Since when a full queue has not been read.
    pub fn unread_since(&self) -> Option<Moment> {
        let state = self.state.lock();
        state.turned_away.then_some(state.moved)
    }

    /// What set off each batch of results that waits to be read.
    pub fn waiting(&self) -> Vec<Cause> {
        self.state.lock().deliveries.iter().map(|delivery| delivery.cause).collect()
    }
}

impl State {
    fn shed(&mut self) {
        while self.lags
            && self.results > self.capacity
            && let Some(oldest) = self.deliveries.front_mut()
        {
            let dropped = (self.results - self.capacity).min(oldest.events.len() - oldest.skipped);
            oldest.skipped += dropped;
            self.results -= dropped;
            self.missed += dropped as u64;
            self.deliveries.pop_front_if(|oldest| oldest.skipped == oldest.events.len());
        }
    }
}
