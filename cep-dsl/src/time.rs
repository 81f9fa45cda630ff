//! Event time: instants and spans, in whole microseconds.

use std::fmt;
use std::ops::{Add, Sub};
use std::time::{Duration, SystemTime};

use chrono::{DateTime, TimeDelta, TimeZone, Utc};
use serde::{Deserialize, Serialize};
use uom::si::f64::Time;
use uom::si::time::microsecond;

/// An instant of event time, in microseconds since 1970-01-01 UTC.
///
/// Microseconds let one `i64` hold every date that `chrono` can, with room to add a window to it.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Timestamp(i64);

impl Timestamp {
    /// Before every event.
    pub const BEGINNING: Self = Self(i64::MIN);
    /// After every event: the time of a closed stream.
    pub const END: Self = Self(i64::MAX);
    /// The least time that an event may have.
    pub const EARLIEST: Self = Self(DateTime::<Utc>::MIN_UTC.timestamp_micros());
    /// The greatest time that an event may have.
    pub const LATEST: Self = Self(DateTime::<Utc>::MAX_UTC.timestamp_micros());

    /// From microseconds since 1970.
    pub const fn from_micros(micros: i64) -> Self {
        Self(micros)
    }

    /// From nanoseconds since 1970, rounded down.
    pub const fn from_nanos(nanos: i64) -> Self {
        Self(nanos.div_euclid(1_000))
    }

    /// From milliseconds since 1970.
    pub const fn from_millis(millis: i64) -> Self {
        Self(millis.saturating_mul(1_000))
    }

    /// From seconds since 1970.
    pub const fn from_secs(secs: i64) -> Self {
        Self(secs.saturating_mul(1_000_000))
    }

    /// Microseconds since 1970.
    pub const fn micros(self) -> i64 {
        self.0
    }

    /// Milliseconds since 1970, rounded down.
    pub const fn millis(self) -> i64 {
        self.0.div_euclid(1_000)
    }

    /// As a `chrono` date, clamped to the range that `chrono` has.
    pub fn to_utc(self) -> DateTime<Utc> {
        DateTime::from_timestamp_micros(self.clamp(Self::EARLIEST, Self::LATEST).0)
            .expect("the bounds are chrono's own")
    }

    /// The start of the window of length `step`, aligned to 1970, that holds this instant.
    pub(crate) fn floor(self, step: Span) -> Self {
        Self(self.0.saturating_sub(self.0.rem_euclid(step.0)))
    }

    /// The last instant of a span that ends here.
    pub(crate) fn just_before(self) -> Self {
        self - Span::TICK
    }
}

impl Add<Span> for Timestamp {
    type Output = Self;
    #[inline]
    fn add(self, span: Span) -> Self {
        Self(self.0.saturating_add(span.0))
    }
}

impl Sub<Span> for Timestamp {
    type Output = Self;
    #[inline]
    fn sub(self, span: Span) -> Self {
        Self(self.0.saturating_sub(span.0))
    }
}

impl Sub for Timestamp {
    type Output = Span;
    fn sub(self, earlier: Self) -> Span {
        Span(self.0.saturating_sub(earlier.0))
    }
}

impl<Zone: TimeZone> From<DateTime<Zone>> for Timestamp {
    fn from(time: DateTime<Zone>) -> Self {
        Self(time.timestamp_micros())
    }
}

impl From<SystemTime> for Timestamp {
    fn from(time: SystemTime) -> Self {
        match time.duration_since(SystemTime::UNIX_EPOCH) {
            Ok(after) => Self(after.as_micros().try_into().unwrap_or(i64::MAX)),
            Err(before) => Self(0) - Span::from(before.duration()),
        }
    }
}

impl From<Timestamp> for DateTime<Utc> {
    fn from(time: Timestamp) -> Self {
        time.to_utc()
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            time if time < Self::EARLIEST => f.write_str("the beginning of time"),
            time if time > Self::LATEST => f.write_str("the end of time"),
            time => time.to_utc().fmt(f),
        }
    }
}

impl fmt::Debug for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A length of time. Made from a [`Duration`], a `chrono` delta or a `uom` time.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Span(i64);

impl Span {
    /// No time at all.
    pub const ZERO: Self = Self(0);
    /// The resolution of event time: one microsecond.
    pub const TICK: Self = Self(1);
    /// The longest window, bound or tolerance: 10,000 years.
    pub const LONGEST: Self = Self::days(3_652_425);

    /// So many microseconds.
    pub const fn micros(count: i64) -> Self {
        Self(count)
    }

    /// So many milliseconds.
    pub const fn millis(count: i64) -> Self {
        Self(count.saturating_mul(1_000))
    }

    /// So many seconds.
    pub const fn secs(count: i64) -> Self {
        Self(count.saturating_mul(1_000_000))
    }

    /// So many minutes.
    pub const fn minutes(count: i64) -> Self {
        Self::secs(count.saturating_mul(60))
    }

    /// So many hours.
    pub const fn hours(count: i64) -> Self {
        Self::secs(count.saturating_mul(3_600))
    }

    /// So many times 24 hours.
    pub const fn days(count: i64) -> Self {
        Self::secs(count.saturating_mul(86_400))
    }

    /// The length in microseconds.
    pub const fn as_micros(self) -> i64 {
        self.0
    }

    /// As a [`Duration`]; zero if negative.
    pub fn to_duration(self) -> Duration {
        Duration::from_micros(self.0.try_into().unwrap_or(0))
    }

    /// Why this cannot be the length of `what`, if it cannot.
    pub(crate) fn flaw_as(self, what: &str) -> Option<String> {
        (self <= Self::ZERO || self > Self::LONGEST)
            .then(|| format!("{what} must be from 1 microsecond to 10,000 years, not {self}"))
    }
}

impl Add for Span {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Sub for Span {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl From<Duration> for Span {
    fn from(duration: Duration) -> Self {
        Self(duration.as_nanos().div_ceil(1_000).try_into().unwrap_or(i64::MAX))
    }
}

impl From<TimeDelta> for Span {
    fn from(delta: TimeDelta) -> Self {
        delta.num_microseconds().map_or(Self::secs(delta.num_seconds()), Self)
    }
}

impl From<Time> for Span {
    fn from(time: Time) -> Self {
        Self(time.get::<microsecond>().round() as i64)
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.0 < 0 { "-" } else { "" })?;
        fmt::Debug::fmt(&Duration::from_micros(self.0.unsigned_abs()), f)
    }
}

impl fmt::Debug for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// What may stand where a length of time is wanted.
#[diagnostic::on_unimplemented(
    message = "expected a length of time, found `{Self}`",
    note = "write `50ms`, `30s`, `15min`, `2h` or `7d` in `query!`, or pass a `Span`, a `Duration`, a `TimeDelta` or a `uom` time"
)]
pub trait IntoSpan {
    /// The length of time.
    fn into_span(self) -> Span;
}

#[diagnostic::do_not_recommend]
impl<T: Into<Span>> IntoSpan for T {
    fn into_span(self) -> Span {
        self.into()
    }
}
