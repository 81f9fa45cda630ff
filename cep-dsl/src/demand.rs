//! What a query asks of the system that runs it.

use std::fmt;

use serde::{Deserialize, Serialize};
use uom::si::length::{kilometer, meter};

use crate::{IntoLength, IntoSpan, Length, Span};

/// A bound on latency: the time from the firing of the event or mark that makes a result certain
/// to that result's delivery. It is judged for each producer, on the 95th percentile over 5 s.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Demand {
    bound: Span,
    proximity: Option<Length>,
}

impl Demand {
    /// `demand latency < bound`.
    pub fn latency_below(bound: impl IntoSpan) -> Self {
        Self { bound: bound.into_span(), proximity: None }
    }

    /// `when proximity within distance`: judges only the producers that near to the consumer.
    pub fn when_within(self, distance: impl IntoLength) -> Self {
        Self { proximity: Some(distance.into_length()), ..self }
    }

    /// The latency to stay below.
    pub fn bound(&self) -> Span {
        self.bound
    }

    /// How near a producer must be to count, if that matters.
    pub fn proximity(&self) -> Option<Length> {
        self.proximity
    }

    pub(crate) fn flaw(&self) -> Option<String> {
        let distance = self.proximity.filter(|length| length.value.is_nan() || length.value < 0.0);
        distance
            .map(|length| format!("a proximity must be a distance, not {} m", length.value))
            .or_else(|| self.bound.flaw_as("a latency bound"))
    }
}

impl fmt::Display for Demand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "latency < {}", self.bound)?;
        match self.proximity {
            Some(far) if far.get::<kilometer>() >= 1.0 => {
                write!(f, " when proximity within {}km", far.get::<kilometer>())
            }
            Some(near) => write!(f, " when proximity within {}m", near.get::<meter>()),
            None => Ok(()),
        }
    }
}
