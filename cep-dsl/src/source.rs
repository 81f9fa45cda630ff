//! Where events enter.

use std::any::{TypeId, type_name};
use std::ops::Deref;
use std::sync::Arc;

use crate::engine::{Rows, Stamp, Timeline};
use crate::plan::{Node, Tap};
use crate::{Data, EventTime, IntoSpan, Query, Span, Timestamp};

/// A named stream of events, which producers fire and queries read. It is a [`Query`] too.
///
/// The name identifies the stream: two values with one name are the same source.
pub struct Source<T> {
    info: Arc<SourceInfo>,
    read_times: Option<ReadTimes<T>>,
    events: Query<T>,
}

/// Stamps a batch, numbering it from a given number, and says whether its times never decrease.
pub(crate) type ReadTimes<T> = Arc<dyn Fn(&mut Rows<T>, u64) -> bool + Send + Sync>;

/// All that defines a source, but for its type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceInfo {
    /// Its name.
    pub name: Arc<str>,
    /// How its events get their time.
    pub timing: Timing,
    /// The name of its event type.
    pub type_name: &'static str,
    type_id: TypeId,
}

/// How a source's events get their time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timing {
    /// The moment of firing.
    Fired,
    /// A field, which follows the clock.
    Live {
        /// How far out of order, or behind the clock, an event may be.
        tolerance: Span,
    },
    /// A field, which has nothing to do with the clock.
    Recorded {
        /// How far out of order an event may be.
        tolerance: Span,
    },
}

impl Timing {
    /// Whether time passes by the clock while the producer is quiet.
    pub fn follows_clock(self) -> bool {
        !matches!(self, Self::Recorded { .. })
    }

    pub(crate) fn tolerance(self) -> Span {
        match self {
            Self::Fired => Span::ZERO,
            Self::Live { tolerance } | Self::Recorded { tolerance } => tolerance,
        }
    }
}

impl SourceInfo {
    /// What is wrong with this definition, if anything.
    pub fn flaw(&self) -> Option<String> {
        let tolerance = self.timing.tolerance();
        (tolerance < Span::ZERO || tolerance > Span::LONGEST)
            .then(|| format!("a tolerance must be from zero to 10,000 years, not {tolerance}"))
    }

    /// How another definition under the same name differs, if it does.
    pub fn conflict_with(&self, other: &Self) -> Option<String> {
        (self != other).then(|| {
            format!(
                "source `{}` is defined twice: as {} ({:?}) and as {} ({:?})",
                self.name, self.type_name, self.timing, other.type_name, other.timing
            )
        })
    }
}

impl<T: Data> Source<T> {
    /// A source whose events happen at the moment they are fired, and so are never late.
    pub fn new(name: &str) -> Self {
        Self::define(name, Timing::Fired, None)
    }

    /// A source of events that happen about now, timed by their `#[record(time)]` field.
    ///
    /// Time passes by the clock, less the tolerance, even when no event comes. An event more than
    /// the tolerance (and at least a second) ahead of the clock is refused.
    pub fn live(name: &str, tolerance: impl IntoSpan) -> Self
    where
        T: EventTime,
    {
        Self::live_by(name, tolerance, T::event_time)
    }

    /// A source of past events, timed by their `#[record(time)]` field. Time passes only with
    /// events, marks and closing.
    pub fn recorded(name: &str, tolerance: impl IntoSpan) -> Self
    where
        T: EventTime,
    {
        Self::recorded_by(name, tolerance, T::event_time)
    }

    /// Like [`live`](Self::live), with a function that gives an event's time.
    pub fn live_by(
        name: &str,
        tolerance: impl IntoSpan,
        time: impl Fn(&T) -> Timestamp + Send + Sync + 'static,
    ) -> Self {
        Self::define(name, Timing::Live { tolerance: tolerance.into_span() }, Some(reader(time)))
    }

    /// Like [`recorded`](Self::recorded), with a function that gives an event's time.
    pub fn recorded_by(
        name: &str,
        tolerance: impl IntoSpan,
        time: impl Fn(&T) -> Timestamp + Send + Sync + 'static,
    ) -> Self {
        let timing = Timing::Recorded { tolerance: tolerance.into_span() };
        Self::define(name, timing, Some(reader(time)))
    }

    fn define(name: &str, timing: Timing, read_times: Option<ReadTimes<T>>) -> Self {
        let (type_name, type_id) = (type_name::<T>(), TypeId::of::<T>());
        let info = Arc::new(SourceInfo { name: name.into(), timing, type_name, type_id });
        let events = Query::new(Node::source::<T>(Tap { source: info.clone(), late: false }));
        Self { info, read_times, events }
    }

    /// The events that came too late to take part in results. While a query reads them, firing one
    /// succeeds; otherwise it is handed back. Each has the time that its producer had reached.
    pub fn late(&self) -> Query<T> {
        Query::new(Node::source::<T>(Tap { source: self.info.clone(), late: true }))
    }

    /// Its name, timing and type.
    pub fn info(&self) -> &Arc<SourceInfo> {
        &self.info
    }

    /// The time of a new producer, which begins at `start`.
    pub fn timeline(&self, start: Timestamp) -> Timeline<T> {
        Timeline::new(self.info.timing, self.read_times.clone(), start)
    }
}

fn reader<T>(time: impl Fn(&T) -> Timestamp + Send + Sync + 'static) -> ReadTimes<T> {
    Arc::new(move |rows, first_seq| {
        let (mut previous, mut sorted) = (Timestamp::BEGINNING, true);
        rows.stamps.extend(rows.values.iter().enumerate().map(|(place, value)| {
            let time = time(value);
            sorted &= std::mem::replace(&mut previous, time) <= time;
            Stamp { time, seq: first_seq + place as u64 }
        }));
        sorted
    })
}

impl<T> Clone for Source<T> {
    fn clone(&self) -> Self {
        let (info, read_times) = (self.info.clone(), self.read_times.clone());
        Self { info, read_times, events: self.events.clone() }
    }
}

impl<T> Deref for Source<T> {
    type Target = Query<T>;
    fn deref(&self) -> &Query<T> {
        &self.events
    }
}

impl<T> AsRef<Query<T>> for Source<T> {
    fn as_ref(&self) -> &Query<T> {
        &self.events
    }
}

impl<T> std::fmt::Debug for Source<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.info.fmt(f)
    }
}
