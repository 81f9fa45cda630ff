//! What can go wrong.

use std::fmt;

use cep_dsl::PlanError;
use cep_dsl::engine::Untimely;

use crate::Stall;

/// Why a query or a producer could not start, or a query has ended early.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The query cannot run.
    #[error(transparent)]
    Plan(#[from] PlanError),
    /// The source's definition is invalid, or differs from another of its name.
    #[error("{0}")]
    Source(String),
    /// All of the source's producers have closed, so no new one can begin.
    #[error("source `{0}` has closed")]
    Closed(String),
    /// An operator has failed, or a closure in it has panicked.
    #[error("operator `{operator}` failed: {cause}")]
    Operator {
        /// Its name.
        operator: String,
        /// What happened.
        cause: String,
    },
    /// The query was stopped, or the tokio runtime under it has shut down.
    #[error("the query has stopped")]
    Stopped,
}

/// Why an event was handed back.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// It is late and no query reads late events, or its time is impossible.
    #[error(transparent)]
    Untimely(#[from] Untimely),
    /// No running query reads the source.
    #[error("no running query reads source `{0}`")]
    NoListener(String),
    /// The producer has closed.
    #[error("the producer has closed")]
    Closed,
    /// A query's queue is full. Only `try_fire` gives this; `fire` waits.
    #[error("the queue is full")]
    Full,
    /// A query's queue is full, and has not moved for a long time.
    #[error("the queue is full: {0}")]
    Stalled(Stall),
}

/// An event that was not fired, and why.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
pub struct Refused<T> {
    /// The event.
    pub event: T,
    /// Why.
    pub cause: Refusal,
}

/// Leaves the event out, so that events need not be `Debug`.
impl<T> fmt::Debug for Refused<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "refused: {}", self.cause)
    }
}

/// The events of a batch that were not fired, in order. All others were.
#[derive(Clone, PartialEq, Eq)]
pub struct RefusedMany<T>(pub Vec<Refused<T>>);

impl<T> fmt::Display for RefusedMany<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0[..] {
            [] => f.write_str("no event was refused"),
            [only] => only.fmt(f),
            [first, ..] => write!(f, "{} events were refused; the first: {first}", self.0.len()),
        }
    }
}

impl<T> fmt::Debug for RefusedMany<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl<T> std::error::Error for RefusedMany<T> {}

pub(crate) fn panic_message(panic: &(dyn std::any::Any + Send)) -> &str {
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    formatted.or_else(|| panic.downcast_ref::<&str>().copied()).unwrap_or("no message")
}
