//! One producer's time: it stamps events, and picks out those that cannot be accepted.

use super::{Frontier, ProducerId, Rows, Stamp};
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

/// What a [`Timeline`] has made of a batch.
pub struct Admitted<T> {
    /// Whether the accepted events are in order of time.
    pub sorted: bool,
    /// The newest time among them.
    pub newest: Option<Timestamp>,
    /// The late events, if they are read. Each has the time that the producer had reached.
    pub late: Rows<T>,
    /// The other events that were taken out, and why.
    pub refused: Vec<(T, Untimely)>,
}

impl<T> Rows<T> {
    /// Events that have yet to pass a [`Timeline`], in place of these.
    pub fn refill(&mut self, events: impl IntoIterator<Item = T>) {
        self.stamps.clear();
        self.values.clear();
        self.values.extend(events);
    }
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

    /// Stamps events that are fired when the clock says `now`, and takes out the untimely ones.
    pub fn admit(&mut self, rows: &mut Rows<T>, now: Timestamp, reads_late: bool) -> Admitted<T> {
        let seqs = self.next_seq..self.next_seq + rows.values.len() as u64;
        self.next_seq = seqs.end;
        let sorted = match &self.read_times {
            Some(read_times) => read_times(rows, seqs.start),
            None => {
                let time = now.max(self.reached);
                rows.stamps.extend(seqs.map(|seq| Stamp { time, seq }));
                true
            }
        };
        let times = || rows.stamps.iter().map(|stamp| stamp.time);
        let (oldest, newest, lag) = match (rows.stamps.first(), rows.stamps.last()) {
            (Some(first), Some(last)) if sorted => (first.time, last.time, Span::ZERO),
            _ => times().fold(
                (Timestamp::END, Timestamp::BEGINNING, Span::ZERO),
                |(oldest, newest, lag), time| {
                    (oldest.min(time), newest.max(time), lag.max(newest - time))
                },
            ),
        };
        let tolerance = self.timing.tolerance();
        let mut admitted =
            Admitted { sorted, newest: None, late: Rows::default(), refused: Vec::new() };
        if lag <= tolerance
            && [oldest, newest].iter().all(|time| self.objection(*time, now).is_none())
        {
            self.mark(newest - tolerance);
            admitted.newest = Some(newest);
            return admitted;
        }
        let Rows { stamps, values } =
            std::mem::replace(rows, Rows::with_capacity(rows.values.len()));
        for (stamp, event) in stamps.into_iter().zip(values) {
            match self.objection(stamp.time, now) {
                None => {
                    self.mark(stamp.time - tolerance);
                    admitted.newest = admitted.newest.max(Some(stamp.time));
                    rows.push(stamp, event);
                }
                Some(Untimely::Late { reached, .. }) if reads_late => {
                    admitted.late.push(Stamp { time: reached, ..stamp }, event);
                }
                Some(cause) => admitted.refused.push((event, cause)),
            }
        }
        admitted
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
