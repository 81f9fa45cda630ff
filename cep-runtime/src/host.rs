//! The machines that queries run on.

use std::sync::Arc;
use std::time::Duration;

use cep_dsl::Position;
use serde::{Deserialize, Serialize};

/// A host's place in [`System::hosts`](crate::System::hosts).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct HostId(pub usize);

/// A description of one host.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Host {
    /// Its name.
    pub name: Arc<str>,
    /// Where it is, if that is known.
    pub position: Option<Position>,
    /// Whether operators may be placed on it. Any host can produce and consume.
    pub runs_operators: bool,
    /// In a simulation, how long one operator takes for one event.
    pub cost_per_event: Duration,
}

impl Host {
    /// A host that can run operators.
    pub fn new(name: &str) -> Self {
        Self {
            name: name.into(),
            position: None,
            runs_operators: true,
            cost_per_event: Duration::ZERO,
        }
    }

    /// A host that only produces and consumes.
    pub fn device(name: &str) -> Self {
        Self { runs_operators: false, ..Self::new(name) }
    }

    /// Sets where it is.
    pub fn at(self, position: Position) -> Self {
        Self { position: Some(position), ..self }
    }

    /// Sets how long one operator takes for one event in a simulation.
    pub fn costing(self, cost_per_event: Duration) -> Self {
        Self { cost_per_event, ..self }
    }
}
