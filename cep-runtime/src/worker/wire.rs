//! What workers say to one another.

use cep_dsl::engine::{Decoder, Events, Header, ProducerId};
use cep_dsl::{Fault, OperatorId};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::edge::Edges;
use crate::HostId;
use crate::clock::Moment;

#[derive(Serialize, Deserialize)]
pub(crate) enum Wire {
    Data(Packet),
    /// The receiver of an edge has admitted this much since the edge began.
    Credit {
        edge: EdgeId,
        admitted: u64,
    },
    /// To an operator's host: hand it over.
    Move {
        operator: OperatorId,
        to: Route,
    },
    /// To its new host.
    Install {
        operator: OperatorId,
        route: Route,
        state: Vec<u8>,
        edges: Edges,
    },
    /// To all, once it runs there.
    Moved {
        operator: OperatorId,
        route: Route,
    },
}

/// Where an operator is. A later move has a greater epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Route {
    pub epoch: u64,
    pub host: HostId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct EdgeId {
    pub to: OperatorId,
    /// The port; for a source, the producer.
    pub inlet: u32,
}

/// The batch from a producer that set a packet off. Latency is counted from it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Cause {
    pub tap: OperatorId,
    pub producer: ProducerId,
    pub producer_host: HostId,
    pub seq: u64,
    pub fired: Moment,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Packet {
    pub edge: EdgeId,
    /// Its number on the edge, which restores order when a move changes the way.
    pub seq: u64,
    pub cause: Cause,
    pub header: Header,
    pub payload: Payload,
}

/// Events are serialised only when they leave a host, and not again when they are passed on.
pub(crate) enum Payload {
    /// A mark, which needs no type.
    None,
    Typed(Events),
    Bytes(Vec<u8>),
}

impl Payload {
    pub fn into_events(
        self,
        decode: Decoder,
        none: impl FnOnce() -> Events,
    ) -> Result<Events, Fault> {
        match self {
            Self::None => Ok(none()),
            Self::Typed(events) => Ok(events),
            Self::Bytes(bytes) => decode(&bytes),
        }
    }
}

impl Serialize for Payload {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::None => serializer.serialize_bytes(&[]),
            Self::Typed(events) => {
                serializer.serialize_bytes(&events.encode().map_err(serde::ser::Error::custom)?)
            }
            Self::Bytes(bytes) => serializer.serialize_bytes(bytes),
        }
    }
}

impl<'de> Deserialize<'de> for Payload {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = <&[u8]>::deserialize(deserializer)?;
        Ok(if bytes.is_empty() { Self::None } else { Self::Bytes(bytes.to_vec()) })
    }
}
