//! What a strategy sees.

use std::collections::BTreeMap;
use std::sync::Arc;

use cep_dsl::engine::ProducerId;
use cep_dsl::{OperatorId, Plan, Span};
use serde::{Deserialize, Serialize};

use super::{DemandStatus, Events, Violation};
use crate::{Event, Host, HostId, Signal};

/// The live state of one query and the hosts that it can use.
#[derive(Clone)]
pub struct System {
    /// Every host, by [`HostId`].
    pub hosts: Signal<Arc<Vec<Host>>>,
    /// The measured links between them.
    pub links: Signal<Links>,
    /// The query's operators, by [`OperatorId`]: inputs first, and the last gives the results.
    pub operators: Signal<Vec<OperatorInfo>>,
    /// The open producers that feed it.
    pub producers: Signal<Vec<ProducerInfo>>,
    /// Its demands.
    pub demands: Signal<Vec<DemandStatus>>,
    /// Where its results are read.
    pub consumer: HostId,
    pub(super) events: Arc<Events>,
}

impl System {
    /// The worst violation of a demand: when one begins, and each second while any lasts.
    pub fn violations(&self) -> Event<Violation> {
        self.events.emitters().violations.event()
    }
}

/// The latest measurements of links.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Links(pub(crate) Arc<BTreeMap<(HostId, HostId), Span>>);

impl Links {
    /// Half the round trip between two hosts, unless that has not been measured lately.
    pub fn latency(&self, a: HostId, b: HostId) -> Option<Span> {
        if a == b { Some(Span::ZERO) } else { self.0.get(&(a.min(b), a.max(b))).copied() }
    }
}

/// An operator, and where it runs.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct OperatorInfo {
    /// Its number.
    pub id: OperatorId,
    /// Its name.
    pub name: String,
    /// Its host.
    pub host: HostId,
    /// The operators that feed it. A source has none: its producers feed it.
    pub inputs: Vec<OperatorId>,
    /// The operators that it feeds.
    pub outputs: Vec<OperatorId>,
}

impl OperatorInfo {
    pub(super) fn new(plan: &Plan, id: OperatorId, host: HostId) -> Self {
        let planned = &plan[id];
        let outputs = planned.outputs.iter().map(|(reader, _)| *reader).collect();
        Self { id, name: planned.name.clone(), host, inputs: planned.inputs.clone(), outputs }
    }
}

/// A producer, as one query knows it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ProducerInfo {
    /// The source operator that it feeds.
    pub source: OperatorId,
    /// Its place among that source's producers.
    pub id: ProducerId,
    /// Its own name, or else its host's.
    pub name: Arc<str>,
    /// Its host.
    pub host: HostId,
}
