//! Both ends of an edge: numbering, which keeps order, and credits, which bound queues.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};

use super::wire::Packet;

/// What a packet takes of an edge's credit. A mark takes some, so marks cannot pile up, and more
/// from a producer, since there are many of those and their queues merge marks.
pub(super) fn weight(events: usize, from_producer: bool) -> u64 {
    match events {
        0 if from_producer => 256,
        _ => events.max(1) as u64,
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Sender {
    packets: u64,
    sent: u64,
    admitted: u64,
}

impl Sender {
    pub fn has_credit(&self, limit: usize) -> bool {
        self.sent - self.admitted < limit as u64
    }

    /// Returns the packet's number.
    pub fn send(&mut self, weight: u64) -> u64 {
        self.sent += weight;
        self.packets += 1;
        self.packets - 1
    }

    pub fn credit(&mut self, admitted: u64) {
        self.admitted = self.admitted.max(admitted);
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Inlet {
    next: u64,
    admitted: u64,
    /// Packets that overtook others while an operator moved.
    early: BTreeMap<u64, Packet>,
}

/// All ends of edges at one operator. They move with it.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Edges {
    inlets: BTreeMap<u32, Inlet>,
    pub ready: VecDeque<Packet>,
    pub outlets: Vec<Sender>,
}

impl Edges {
    pub fn with_outlets(count: usize) -> Self {
        Self { outlets: vec![Sender::default(); count], ..Self::default() }
    }

    pub fn receive(&mut self, packet: Packet) {
        let inlet = self.inlets.entry(packet.edge.inlet).or_default();
        if packet.seq != inlet.next {
            inlet.early.insert(packet.seq, packet);
            return;
        }
        let mut next = Some(packet);
        while let Some(packet) = next {
            self.ready.push_back(packet);
            inlet.next += 1;
            next = inlet.early.remove(&inlet.next);
        }
    }

    /// Returns how much the inlet has admitted in all.
    pub fn admit(&mut self, inlet: u32, weight: u64) -> u64 {
        let inlet = self.inlets.entry(inlet).or_default();
        inlet.admitted += weight;
        inlet.admitted
    }
}
