//! The runtime's two clocks: a steady one for latency, and the calendar for event time.

use std::time::SystemTime;

use cep_dsl::{Span, Timestamp};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

/// How far a burst of firings may push stamps ahead of the calendar before it has to wait.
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

/// What a stamp is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stamper {
    Mark,
    /// The events of the producer at this address.
    Producer(usize),
}

pub(crate) struct Clock {
    tokio: tokio::runtime::Handle,
    began: Instant,
    /// In a simulation, the date at which it began.
    simulated_date: Option<Timestamp>,
    last_stamp: Mutex<(Timestamp, Stamper)>,
}

impl Clock {
    pub fn new(tokio: tokio::runtime::Handle, simulated_date: Option<Timestamp>) -> Self {
        let began = Instant::now();
        Self {
            tokio,
            began,
            simulated_date,
            last_stamp: Mutex::new((Timestamp::BEGINNING, Stamper::Mark)),
        }
    }

    pub fn moment(&self) -> Moment {
        // Only within its runtime does tokio give simulated time.
        let _within = self.simulated_date.map(|_| self.tokio.enter());
        Moment(self.began.elapsed().into())
    }

    pub fn now(&self) -> Timestamp {
        self.simulated_date.map_or_else(|| SystemTime::now().into(), |date| date + self.moment().0)
    }

    /// Like `now`, but later than any stamp of another stamper, so that events fired within a
    /// microsecond through different producers keep their order.
    pub fn stamp(&self, stamper: Stamper) -> Timestamp {
        let (last, by) = &mut *self.last_stamp.lock();
        let least =
            if std::mem::replace(by, stamper) == stamper { *last } else { *last + Span::TICK };
        let mut now = self.now();
        // A greater lead means that the calendar was set back, which is not worth waiting for.
        while self.simulated_date.is_none()
            && (MAX_LEAD..MAX_LEAD + MAX_LEAD).contains(&(least - now))
        {
            now = self.now();
        }
        *last = now.max(least);
        *last
    }
}
