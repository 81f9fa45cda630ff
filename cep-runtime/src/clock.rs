//! The runtime's two clocks: a steady one for latency, and the calendar for event time.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::SystemTime;

use cep_dsl::{Span, Timestamp};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

/// How far a burst of firings may push stamps ahead of the calendar.
const MAX_LEAD: Span = Span::millis(1);

/// A reading of the steady clock: the time since the runtime began.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Moment(Span);

impl Moment {
    pub fn since(self, earlier: Self) -> Span {
        self.0 - earlier.0
    }

    /// Which period of this length it falls in.
    pub fn period(self, length: Span) -> i64 {
        self.0.as_micros() / length.as_micros()
    }
}

pub(crate) struct Clock {
    tokio: tokio::runtime::Handle,
    began: Instant,
    /// In a simulation, the date at which it began.
    simulated_date: Option<Timestamp>,
    last_stamp: AtomicI64,
}

impl Clock {
    pub fn new(tokio: tokio::runtime::Handle, simulated_date: Option<Timestamp>) -> Self {
        let began = Instant::now();
        Self { tokio, began, simulated_date, last_stamp: AtomicI64::new(i64::MIN) }
    }

    pub fn moment(&self) -> Moment {
        // Only within its runtime does tokio give simulated time.
        let _within = self.simulated_date.map(|_| self.tokio.enter());
        Moment(self.began.elapsed().into())
    }

    pub fn now(&self) -> Timestamp {
        self.simulated_date.map_or_else(|| SystemTime::now().into(), |date| date + self.moment().0)
    }

    /// Like `now`, but later than the stamp before it, so that events fired within a microsecond
    /// into different sources keep their order.
    pub fn stamp(&self) -> Timestamp {
        let now = self.now();
        let next = |last: i64| (last + 1).clamp(now.micros(), (now + MAX_LEAD).micros()).max(last);
        let last = self.last_stamp.update(Relaxed, Relaxed, next);
        Timestamp::from_micros(next(last))
    }
}
