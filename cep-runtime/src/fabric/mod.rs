//! How hosts reach one another.

mod memory;
mod probe;

use serde::{Deserialize, Serialize};

pub use memory::Link;
pub(crate) use memory::{InMemory, LinkModel};
pub(crate) use probe::{LinkMeter, probe_links};

use crate::HostId;
use crate::clock::Moment;
use crate::deployment::QueryId;
use crate::worker::Wire;

/// Carries bytes between hosts: each frame once, and in order for each pair.
pub(crate) trait Fabric: Send + Sync {
    /// Never waits: credits bound what is under way.
    fn send(&self, from: HostId, to: HostId, frame: Vec<u8>);
}

/// Gets each frame at its destination: from, to, bytes.
pub(crate) type Receiver = std::sync::Arc<dyn Fn(HostId, HostId, Vec<u8>) + Send + Sync>;

#[derive(Serialize, Deserialize)]
pub(crate) enum Frame {
    Query(QueryId, Wire),
    Ping(Moment),
    Pong(Moment),
}
