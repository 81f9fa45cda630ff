//! One producer's state, and a feed from it to each query that listens.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::SeqCst};

use cep_dsl::engine::{
    Admitted, Batch, Events, Frontier, Header, ProducerId, Rows, Timeline, Untimely,
};
use cep_dsl::{Data, OperatorId, SourceInfo, Timestamp, Timing};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::clock::{Clock, Moment, Stamper};
use crate::deployment::{Deployment, QueryId};
use crate::worker::Message;
use crate::{HostId, Limits, Refusal, Refused};

/// Among one producer's feeds: the query, and its source operator.
pub(crate) type FeedId = (QueryId, OperatorId);

/// A feed, as its query holds it.
#[derive(Clone)]
pub(crate) struct FeedHandle {
    pub id: FeedId,
    pub producer: Arc<dyn AnyProducer>,
}

/// A query that reads a source.
#[derive(Clone)]
pub(super) struct Listener {
    pub deployment: Arc<Deployment>,
    pub tap: OperatorId,
    /// How many producers feed it.
    pub roster: Arc<AtomicU32>,
}

pub(crate) struct Pulled {
    pub batch: Batch,
    pub fired: Moment,
    /// The last that a draining query gets from this feed.
    pub seal: bool,
}

pub(crate) struct About {
    pub id: ProducerId,
    pub name: Arc<str>,
    pub host: HostId,
    pub source: Arc<SourceInfo>,
    /// It fires nothing, and passes time for a live source that has no producer yet.
    pub stand_in: bool,
}

pub(crate) trait AnyProducer: Any + Send + Sync {
    fn about(&self) -> &About;
    /// Takes the feed's next batch. After a `None`, the next batch wakes the worker.
    fn pull(&self, feed: FeedId) -> Option<Pulled>;
    /// Passes time by the clock.
    fn tick(&self, feed: FeedId);
    fn mark(&self, time: Timestamp);
    fn bar(&self, feed: FeedId);
    /// Queues a barred feed's last batch.
    fn seal(&self, feed: FeedId);
    fn detach(&self, feed: FeedId);
    fn reached(&self) -> Timestamp;
    fn oldest_unsent(&self, feed: FeedId) -> Option<Moment>;
    /// Has those who wait for room look again.
    fn rouse(&self);
    fn attach(
        self: Arc<Self>,
        deployment: &Arc<Deployment>,
        tap: OperatorId,
        roster: &Arc<AtomicU32>,
    );
}

pub(super) struct Core<T> {
    pub about: About,
    pub limits: Limits,
    pub state: Mutex<State<T>>,
    pub room: Notify,
    /// How many calls have events in hand.
    pub firing: AtomicUsize,
    clock: Arc<Clock>,
}

pub(super) struct State<T> {
    timeline: Timeline<T>,
    feeds: Vec<Feed<T>>,
    pub late: u64,
    last_fired: Timestamp,
    /// An empty buffer, so that firing one event allocates nothing.
    pub spare: Rows<T>,
}

struct Feed<T> {
    listener: Listener,
    reads_late: bool,
    batches: VecDeque<Unsent<T>>,
    events: usize,
    /// The worker will pull again without being told.
    awake: bool,
    /// It takes no more events.
    barred: bool,
    /// Its last batch is queued.
    sealed: bool,
}

struct Unsent<T> {
    events: Rows<T>,
    sorted: bool,
    frontier: Frontier,
    fired: Moment,
}

impl<T> Feed<T> {
    fn id(&self) -> FeedId {
        (self.listener.deployment.id, self.listener.tap)
    }
}

impl<T: Data> Core<T> {
    pub fn new(about: About, timeline: Timeline<T>, clock: Arc<Clock>, limits: Limits) -> Self {
        let state = Mutex::new(State {
            timeline,
            feeds: Vec::new(),
            late: 0,
            last_fired: Timestamp::BEGINNING,
            spare: Rows::default(),
        });
        Self { about, limits, state, room: Notify::new(), firing: AtomicUsize::new(0), clock }
    }

    /// The clock, as far as the source needs it.
    fn now(&self, stamper: Stamper) -> Timestamp {
        match self.about.source.timing {
            Timing::Fired => self.clock.stamp(stamper),
            Timing::Live { .. } => self.clock.now(),
            Timing::Recorded { .. } => Timestamp::BEGINNING,
        }
    }

    /// Why no event can be taken now, if none can.
    pub fn obstacle(&self, state: &State<T>) -> Option<Refusal> {
        let is_open =
            |feed: &&Feed<T>| !feed.barred && !feed.listener.deployment.abandoned.load(SeqCst);
        let mut open = state.feeds.iter().filter(is_open).peekable();
        if state.timeline.reached() == Timestamp::END {
            Some(Refusal::Closed)
        } else if open.peek().is_none() {
            Some(self.no_listener())
        } else {
            open.any(|feed| feed.events >= self.limits.producer_queue).then_some(Refusal::Full)
        }
    }

    fn no_listener(&self) -> Refusal {
        Refusal::NoListener(self.about.source.name.to_string())
    }

    /// The queries whose queues are full.
    pub fn blockers(&self) -> Vec<Arc<Deployment>> {
        let state = self.state.lock();
        let full = state.feeds.iter().filter(|feed| feed.events >= self.limits.producer_queue);
        full.map(|feed| feed.listener.deployment.clone()).collect()
    }

    /// Stamps and queues events. Returns the newest time among those that were accepted.
    pub fn accept(
        &self,
        state: &mut State<T>,
        mut timely: Rows<T>,
        refused: &mut Vec<Refused<T>>,
    ) -> Option<Timestamp> {
        state.last_fired = self.now(Stamper::Producer(std::ptr::from_ref(self).addr()));
        let reads_late = state.feeds.iter().any(|feed| feed.reads_late && !feed.barred);
        let Admitted { sorted, newest, late, refused: untimely } =
            state.timeline.admit(&mut timely, state.last_fired, reads_late);
        state.late += late.stamps().len() as u64;
        for (event, cause) in untimely {
            state.late += u64::from(matches!(cause, Untimely::Late { .. }));
            refused.push(Refused { event, cause: cause.into() });
        }
        let last_reader = state.feeds.iter().rposition(|feed| !feed.reads_late && !feed.barred);
        if last_reader.is_none() {
            let unread = std::mem::take(&mut timely).into_values().into_iter();
            refused.extend(unread.map(|event| Refused { event, cause: self.no_listener() }));
        }
        let time = last_reader.and(newest).max(late.stamps().last().map(|stamp| stamp.time));
        let frontier = state.timeline.frontier(self.about.id);
        for (index, feed) in state.feeds.iter_mut().enumerate().filter(|(_, feed)| !feed.barred) {
            if feed.reads_late {
                self.queue(feed, &mut late.clone(), true, frontier);
            } else if Some(index) == last_reader {
                self.queue(feed, &mut timely, sorted, frontier);
            } else {
                self.queue(feed, &mut timely.clone(), sorted, frontier);
            }
        }
        timely.refill([]);
        state.spare = timely;
        time
    }

    /// Batches form only here, when events come faster than the worker takes them.
    fn queue(&self, feed: &mut Feed<T>, events: &mut Rows<T>, sorted: bool, frontier: Frontier) {
        let count = events.stamps().len();
        feed.events += count;
        match feed.batches.back_mut() {
            // Closing stays apart, as a mark before it lets timers fire that closing does not.
            Some(last)
                if last.events.stamps().len() + count <= self.limits.batch
                    && frontier.time != Timestamp::END =>
            {
                let seam = last.events.stamps().last().zip(events.stamps().first());
                last.sorted &= sorted && seam.is_none_or(|(old, new)| old.time <= new.time);
                last.frontier = frontier;
                last.events.append(events);
            }
            _ => {
                let (events, fired) = (std::mem::take(events), self.clock.moment());
                feed.batches.push_back(Unsent { events, sorted, frontier, fired });
            }
        }
        if !std::mem::replace(&mut feed.awake, true) {
            let Listener { deployment, tap, .. } = &feed.listener;
            deployment.tell(self.about.host, Message::Fed(*tap, self.about.id));
        }
    }

    fn with_feed<R>(
        &self,
        id: FeedId,
        act: impl FnOnce(&mut Feed<T>, &mut Timeline<T>) -> R,
    ) -> Option<R> {
        let State { feeds, timeline, .. } = &mut *self.state.lock();
        Some(act(feeds.iter_mut().find(|feed| feed.id() == id)?, timeline))
    }

    fn pass_time(&self, feed: &mut Feed<T>, timeline: &Timeline<T>) {
        self.queue(feed, &mut Rows::default(), true, timeline.frontier(self.about.id));
    }
}

impl<T: Data> AnyProducer for Core<T> {
    fn about(&self) -> &About {
        &self.about
    }

    fn pull(&self, feed: FeedId) -> Option<Pulled> {
        self.with_feed(feed, |feed, _| {
            let Some(Unsent { events, sorted, frontier, fired }) = feed.batches.pop_front() else {
                feed.awake = false;
                return None;
            };
            let was_full = feed.events >= self.limits.producer_queue;
            feed.events -= events.stamps().len();
            if was_full {
                self.room.notify_waiters();
            }
            let header = Header::fired(frontier, sorted, feed.listener.roster.load(SeqCst));
            let seal = feed.sealed && feed.batches.is_empty();
            Some(Pulled { batch: Batch { header, events: Events::new(events) }, fired, seal })
        })?
    }

    fn tick(&self, id: FeedId) {
        let State { feeds, timeline, last_fired, .. } = &mut *self.state.lock();
        let Some(feed) = feeds.iter_mut().find(|feed| feed.id() == id && !feed.barred) else {
            return;
        };
        if timeline.reached() == Timestamp::END {
            return;
        }
        // A producer that has been slowed down is catching up, and a mark would make it late.
        let now = self.now(Stamper::Mark);
        let is_quiet =
            self.firing.load(SeqCst) == 0 && *last_fired + self.limits.mark_interval <= now;
        if is_quiet || self.about.source.timing == Timing::Fired {
            timeline.tick(now);
        }
        self.pass_time(feed, timeline);
    }

    fn mark(&self, time: Timestamp) {
        let State { feeds, timeline, .. } = &mut *self.state.lock();
        if time > timeline.reached() {
            timeline.mark(time);
            feeds
                .iter_mut()
                .filter(|feed| !feed.barred)
                .for_each(|feed| self.pass_time(feed, timeline));
        }
        if time == Timestamp::END {
            self.rouse();
        }
    }

    fn bar(&self, feed: FeedId) {
        self.with_feed(feed, |feed, _| feed.barred = true);
        self.rouse();
    }

    fn seal(&self, feed: FeedId) {
        self.with_feed(feed, |feed, timeline| {
            // The events of other feeds wait for this one's time to pass theirs.
            if self.about.source.timing == Timing::Fired {
                timeline.tick(self.now(Stamper::Mark));
            }
            feed.sealed = true;
            self.pass_time(feed, timeline);
        });
    }

    fn detach(&self, id: FeedId) {
        self.state.lock().feeds.retain(|feed| feed.id() != id);
        self.rouse();
    }

    fn reached(&self) -> Timestamp {
        self.state.lock().timeline.reached()
    }

    fn oldest_unsent(&self, feed: FeedId) -> Option<Moment> {
        self.with_feed(feed, |feed, _| Some(feed.batches.front()?.fired))?
    }

    fn rouse(&self) {
        self.room.notify_waiters();
    }

    fn attach(
        self: Arc<Self>,
        deployment: &Arc<Deployment>,
        tap: OperatorId,
        roster: &Arc<AtomicU32>,
    ) {
        let handle = FeedHandle { id: (deployment.id, tap), producer: self.clone() };
        deployment.feeds.lock().push(handle.clone());
        deployment.tell(self.about.host, Message::NewFeed(handle));
        let mut feed = Feed {
            listener: Listener { deployment: deployment.clone(), tap, roster: roster.clone() },
            reads_late: deployment.plan[tap].tap().is_some_and(|tap| tap.late),
            batches: VecDeque::new(),
            events: 0,
            awake: false,
            barred: false,
            sealed: false,
        };
        let state = &mut *self.state.lock();
        self.pass_time(&mut feed, &state.timeline);
        state.feeds.push(feed);
    }
}
