//! One producer's time: it stamps events, and picks out those that cannot be accepted.

use super::{Frontier, ProducerId, Timed};
use crate::source::ReadTimes;
use crate::{Span, Timestamp, Timing};

/// Clocks differ, so a live event may be this far ahead even when the tolerance is smaller.
const LEAST_CLOCK_SKEW: Span = Span::secs(1);

/// Why an event's time is not acceptable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Untimely {
    /// Its producer's time has moved on.
    #[error("the event at {time} is late: its producer has reached {reached}")]
    Late {
        /// The event's time.
        time: Timestamp,
        /// The least time that was still acceptable.
        reached: Timestamp,
    },
    /// It is ahead of the clock of a live source, and would make all other events late.
    #[error("the event at {time} is from the future: the clock says {now}")]
    Future {
        /// The event's time.
        time: Timestamp,
        /// The clock's time.
        now: Timestamp,
    },
    /// No date has this time.
    #[error("the event's time is over 262,000 years from 1970: is it in the right unit?")]
    OutOfRange,
}

/// A batch as a [`Timeline`] has sorted it out.
pub struct Admitted<T> {
    /// The accepted events, stamped, in firing order.
    pub events: Vec<Timed<T>>,
    /// Whether that is also their order in time.
    pub sorted: bool,
    /// The others, each stamped with the time that the producer had reached.
    pub untimely: Vec<(Timed<T>, Untimely)>,
}

/// The event time of one producer.
pub struct Timeline<T> {
    timing: Timing,
    read_times: Option<ReadTimes<T>>,
    reached: Timestamp,
    next_seq: u64,
}

impl<T> Timeline<T> {
    pub(crate) fn new(timing: Timing, read_times: Option<ReadTimes<T>>, start: Timestamp) -> Self {
        Self { timing, read_times, reached: start, next_seq: 0 }
    }

    /// For a producer that only passes time.
    pub fn silent(timing: Timing, start: Timestamp) -> Self {
        Self::new(timing, None, start)
    }

    /// Stamps events that are fired when the clock says `now`.
    pub fn admit(&mut self, mut events: Vec<Timed<T>>, now: Timestamp) -> Admitted<T> {
        let sorted = match &self.read_times {
            Some(read_times) => read_times(&mut events),
            None => {
                events.iter_mut().for_each(|event| event.time = now.max(self.reached));
                true
            }
        };
        for (event, seq) in events.iter_mut().zip(self.next_seq..) {
            event.seq = seq;
        }
        self.next_seq += events.len() as u64;

        let mut untimely = Vec::new();
        let fine = |event: &Timed<T>| self.objection(event.time, now).is_none();
        match (events.first(), events.last()) {
            (Some(first), Some(last)) if sorted && fine(first) && fine(last) => {
                self.mark(last.time - self.timing.tolerance());
            }
            _ => {
                let mut objections = Vec::new();
                let refused = events.extract_if(.., |event| {
                    let objection = self.objection(event.time, now);
                    match objection {
                        None => self.mark(event.time - self.timing.tolerance()),
                        Some(_) => event.time = self.reached.max(Timestamp::EARLIEST),
                    }
                    objections.extend(objection);
                    objection.is_some()
                });
                untimely = refused.collect::<Vec<_>>().into_iter().zip(objections).collect();
            }
        }
        Admitted { events, sorted, untimely }
    }

    #[inline]
    fn objection(&self, time: Timestamp, now: Timestamp) -> Option<Untimely> {
        match self.timing {
            _ if time < Timestamp::EARLIEST || time > Timestamp::LATEST => {
                Some(Untimely::OutOfRange)
            }
            _ if time < self.reached => Some(Untimely::Late { time, reached: self.reached }),
            Timing::Live { tolerance } if time > now + tolerance.max(LEAST_CLOCK_SKEW) => {
                Some(Untimely::Future { time, now })
            }
            _ => None,
        }
    }

    /// Promises that no event before `time` will follow. [`Timestamp::END`] closes.
    #[inline]
    pub fn mark(&mut self, time: Timestamp) {
        self.reached = self.reached.max(time);
    }

    /// Passes time by the clock, if the source does.
    pub fn tick(&mut self, now: Timestamp) {
        if self.timing.follows_clock() {
            self.mark(now - self.timing.tolerance());
        }
    }

    /// The least time that a later event may have.
    pub fn reached(&self) -> Timestamp {
        self.reached
    }

    /// The least place that a later event can have.
    pub fn frontier(&self, producer: ProducerId) -> Frontier {
        Frontier { time: self.reached, producer, seq: self.next_seq }
    }
}
