//! The untyped face of a query, for whatever runs it: batches in, batches out.
//!
//! Every batch carries a frontier, the least place in its stream that a later event can have. An
//! operator that needs order holds events until the frontiers of all its inputs have passed them,
//! which makes results depend on the input alone.

mod batch;
mod gather;
mod owners;
mod reorder;
mod stateful;
mod stateless;
mod timeline;

pub use batch::{Batch, Decoder, Events, Frontier, Header, ProducerId, Rows, Stamp};
pub(crate) use gather::Gather;
pub(crate) use stateful::{Port, Stateful};
pub(crate) use stateless::Stateless;
pub use timeline::{Admitted, Timeline, Untimely};

use crate::{Fault, KeyGroups, Timestamp};

/// A running operator with its types erased. Each batch in gives one batch out, perhaps empty, so
/// that time passes through it at once.
pub trait Stage: Send {
    /// Takes a batch on one of its inputs.
    fn push(&mut self, port: usize, batch: Batch) -> Result<Batch, Fault>;

    /// Gives up the state of some key groups.
    fn release(&mut self, _groups: &KeyGroups) -> Result<Vec<u8>, Fault> {
        Ok(Vec::new())
    }

    /// Takes on state that another instance released.
    fn adopt(&mut self, _state: &[u8]) -> Result<(), Fault> {
        Ok(())
    }

    /// The events that it holds only because an input is behind.
    fn backlog(&self) -> Option<Backlog> {
        None
    }

    /// For how many keys it holds memory.
    fn keys_held(&self) -> usize {
        0
    }
}

/// Events that wait for time to pass.
#[derive(Clone, Copy, Debug)]
pub struct Backlog {
    /// How many there are.
    pub events: usize,
    /// The time of the input that is furthest behind.
    pub behind: Timestamp,
}
