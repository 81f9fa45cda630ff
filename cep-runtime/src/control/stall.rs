//! Keeps buffers bounded behind an input that lags, and says what a standing query waits for.
//!
//! An operator always admits what reaches it, so nothing can deadlock within a query. When it holds
//! too much, the producers that are ahead of its slowest input are paused instead, and that input
//! never is.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use cep_dsl::engine::Backlog;
use cep_dsl::{OperatorId, Timestamp};
use parking_lot::Mutex;

use crate::clock::Moment;
use crate::deployment::Deployment;
use crate::input::FeedHandle;

/// What a query has been waiting for, for longer than [`Limits::stall_after`](crate::Limits).
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Stall {
    /// One input does not pass time, so the events of the others cannot be put in order.
    #[error("operator `{operator}` waits for {input} to fire, mark or close")]
    Input {
        /// The operator that waits.
        operator: String,
        /// The source and producer that are furthest behind.
        input: String,
    },
    /// What a producer fired does not get through: a link is down, or an operator is stuck.
    #[error("what {input} fired has not arrived")]
    Undelivered {
        /// The source and producer.
        input: String,
    },
    /// The queue of results is full.
    #[error("the results of `{operator}` are not being read")]
    Unread {
        /// The query's last operator.
        operator: String,
    },
}

/// The operators that hold events for a slow input.
#[derive(Default)]
pub(crate) struct Waits {
    by_operator: Mutex<BTreeMap<OperatorId, Wait>>,
    any_overfull: AtomicBool,
}

#[derive(Clone, Copy)]
struct Wait {
    /// The time of the producers that it waits for.
    behind: Timestamp,
    since: Moment,
    overfull: bool,
}

impl Deployment {
    pub(crate) fn note_backlog(self: &Arc<Self>, operator: OperatorId, backlog: Backlog) {
        let lag = self.plan[operator].inputs.iter().map(|input| self.plan[*input].lag).max();
        let behind = backlog.behind + lag.unwrap_or_default();
        let overfull = backlog.events > self.cluster.limits.backlog;
        let mut waits = self.waits.by_operator.lock();
        let old = waits.remove(&operator);
        let unmoved = old.filter(|old| old.behind == behind);
        if backlog.events > 0 {
            let since = unmoved.map_or_else(|| self.cluster.clock.moment(), |old| old.since);
            waits.insert(operator, Wait { behind, since, overfull });
        }
        self.waits.any_overfull.store(waits.values().any(|wait| wait.overfull), SeqCst);
        drop(waits);
        if old.is_some_and(|old| old.overfull) && (unmoved.is_none() || !overfull) {
            self.resume_all();
        }
    }

    /// Whether a producer that has reached this time must wait for the others.
    pub(crate) fn holds_back(&self, tap: OperatorId, reached: Timestamp) -> bool {
        let blocks = |(operator, wait): (&OperatorId, &Wait)| {
            wait.overfull && reached > wait.behind && self.plan[*operator].sources.contains(&tap)
        };
        self.waits.any_overfull.load(SeqCst)
            && !self.draining.load(SeqCst)
            && self.waits.by_operator.lock().iter().any(blocks)
    }

    /// A stall that waiting will not end. A consumer that has begun to read may just be slow, and a
    /// link may come back.
    pub(crate) fn blocking_stall(&self) -> Option<Stall> {
        self.unread()
            .filter(|_| !self.outlet.has_been_read())
            .or_else(|| self.slow_input(|wait| wait.overfull))
    }

    fn lasts(&self, since: Moment) -> bool {
        self.cluster.clock.moment().since(since) >= self.cluster.limits.stall_after
    }

    fn unread(&self) -> Option<Stall> {
        let operator = &self.plan[self.plan.root()].name;
        self.lasts(self.outlet.unread_since()?)
            .then(|| Stall::Unread { operator: operator.clone() })
    }

    fn undelivered(&self) -> Option<Stall> {
        let (since, id) = self.monitor.lock().longest_unheard()?;
        let feeds =
            (self.lasts(since) && !self.outlet.is_busy()).then(|| self.feeds.lock().clone())?;
        let feed = feeds.iter().find(|feed| (feed.id.1, feed.producer.about().id) == id)?;
        Some(Stall::Undelivered { input: self.name_of(feed) })
    }

    fn name_of(&self, feed: &FeedHandle) -> String {
        format!("producer `{}` of `{}`", feed.producer.about().name, self.plan[feed.id.1].name)
    }

    fn slow_input(&self, counts: fn(&Wait) -> bool) -> Option<Stall> {
        let waits = self.waits.by_operator.lock().clone();
        let mut lasting =
            waits.into_iter().filter(|(_, wait)| counts(wait) && self.lasts(wait.since));
        lasting.find_map(|(operator, wait)| {
            let input = self.laggard(operator, wait.behind)?;
            Some(Stall::Input { operator: self.plan[operator].name.clone(), input })
        })
    }

    /// The input that is furthest behind, if others are ahead of it: else the query is only idle.
    fn laggard(&self, operator: OperatorId, behind: Timestamp) -> Option<String> {
        let feeds = self.feeds.lock().clone();
        let mut inputs = Vec::new();
        for &source in &self.plan[operator].sources {
            let (name, known) = (&self.plan[source].name, inputs.len());
            for feed in feeds.iter().filter(|feed| feed.id.1 == source) {
                inputs.push((feed.producer.reached(), self.name_of(feed)));
            }
            if inputs.len() == known {
                inputs.push((
                    Timestamp::BEGINNING,
                    format!("a producer of `{name}`, which has none,"),
                ));
            }
        }
        let (least, input) = inputs.iter().min()?;
        (*least <= behind && inputs.iter().any(|(time, _)| time > least)).then(|| input.clone())
    }

    pub(super) fn report_stall(&self) {
        let stall =
            self.unread().or_else(|| self.undelivered()).or_else(|| self.slow_input(|_| true));
        if let Some(stall) = &stall {
            if self.control.stall.get().as_ref() != Some(stall) {
                tracing::warn!("a query has stalled: {stall}");
            }
            let feeds = self.feeds.lock().clone();
            feeds.iter().for_each(|feed| feed.producer.rouse());
        }
        self.control.stall.set(stall);
    }
}
