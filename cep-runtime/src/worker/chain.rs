//! Carrying packets from operator to operator, and credits back.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use cep_dsl::engine::{Batch, Events, ProducerId};
use cep_dsl::{Fault, OperatorId, Timestamp};
use tokio::time::Instant;

use super::Worker;
use super::edge::weight;
use super::wire::{Cause, EdgeId, Packet, Payload, Wire};
use crate::HostId;
use crate::fabric::Frame;

/// Simulated work is slept off in steps of the simulated clock's resolution.
const LEAST_SLEEP: Duration = Duration::from_millis(1);

impl Worker {
    pub(super) fn send(&mut self, to: HostId, wire: Wire) -> Result<(), Fault> {
        if to == self.host {
            return self.on_wire(wire);
        }
        self.query.cluster.send(self.host, to, &Frame::Query(self.query.id, wire))
    }

    pub(super) fn deliver(&mut self, packet: Packet) -> Result<(), Fault> {
        let to = packet.edge.to;
        match self.placed.get_mut(to.0) {
            _ if self.routes[to.0].host != self.host => {
                return self.send(self.routes[to.0].host, Wire::Data(packet));
            }
            Some(placed) => {
                placed.as_mut().expect("a route changes after the move").edges.receive(packet)
            }
            None => self.sink.edges.receive(packet),
        }
        self.runnable.insert(to);
        Ok(())
    }

    /// The operator at the sending end of an edge, unless that is a producer.
    fn sender_of(&self, edge: EdgeId) -> Option<OperatorId> {
        if edge.to == self.query.sink() {
            return Some(self.query.plan.root());
        }
        self.query.plan[edge.to].inputs.get(edge.inlet as usize).copied()
    }

    pub(super) fn credit(&mut self, edge: EdgeId, admitted: u64) -> Result<(), Fault> {
        let Some(sender) = self.sender_of(edge) else {
            self.credit_intake((edge.to, ProducerId(edge.inlet)), admitted);
            return Ok(());
        };
        let Some(placed) = &mut self.placed[sender.0] else {
            return self.send(self.routes[sender.0].host, Wire::Credit { edge, admitted });
        };
        let outputs = &self.query.plan[sender].outputs;
        let outlet = outputs.iter().position(|&to| to == (edge.to, edge.inlet as usize));
        placed.edges.outlets[outlet.unwrap_or(0)].credit(admitted);
        if !placed.edges.ready.is_empty() {
            self.runnable.insert(sender);
        }
        Ok(())
    }

    /// Takes the events out of a packet, and gives its credit back.
    fn admit(&mut self, edge: EdgeId, cause: Cause, payload: Payload) -> Result<Events, Fault> {
        let sender = self.sender_of(edge);
        self.busy_with = sender.unwrap_or(edge.to);
        let maker = &self.query.plan[self.busy_with];
        let events = payload.into_events(maker.decoder(), || maker.no_events())?;
        let edges = match self.placed.get_mut(edge.to.0) {
            Some(Some(placed)) => &mut placed.edges,
            _ => &mut self.sink.edges,
        };
        let admitted = edges.admit(edge.inlet, weight(events.len(), sender.is_none()));
        let host = sender.map_or(cause.producer_host, |sender| self.routes[sender.0].host);
        self.send(host, Wire::Credit { edge, admitted })?;
        Ok(events)
    }

    /// Runs an operator on its next packet, if it has one and the credit to pass the result on.
    pub(super) async fn step(&mut self, id: OperatorId) -> Result<(), Fault> {
        let limit = self.query.cluster.limits.edge_credit;
        let Some(slot) = self.placed.get_mut(id.0) else { return self.step_sink() };
        let Some(placed) = slot else { return Ok(()) };
        let has_credit = placed.edges.outlets.iter().all(|outlet| outlet.has_credit(limit));
        let Some(packet) = placed.edges.ready.pop_front_if(|_| has_credit) else { return Ok(()) };
        if !placed.edges.ready.is_empty() {
            self.runnable.insert(id);
        }
        let Packet { edge, cause, header, payload, .. } = packet;
        let events = self.admit(edge, cause, payload)?;
        if !self.cost_per_event.is_zero() {
            self.work(events.len()).await;
        }

        self.busy_with = id;
        let placed = self.placed[id.0].as_mut().expect("nothing has moved it since");
        let batch = placed.stage.push(edge.inlet as usize, Batch { header, events })?;
        if let Some(backlog) = placed.stage.backlog()
            && (std::mem::replace(&mut placed.waiting, backlog.events > 0) || placed.waiting)
        {
            self.query.note_backlog(id, backlog);
        }
        let copies = placed.edges.outlets.len();
        for (outlet, Batch { header, events }) in std::iter::repeat_n(batch, copies).enumerate() {
            let to = self.query.plan[id].outputs.get(outlet).copied();
            let (to, port) = to.unwrap_or((self.query.sink(), 0));
            let sender =
                &mut self.placed[id.0].as_mut().expect("it is still here").edges.outlets[outlet];
            let (edge, seq) =
                (EdgeId { to, inlet: port as u32 }, sender.send(weight(events.len(), false)));
            self.deliver(Packet { edge, seq, cause, header, payload: Payload::Typed(events) })?;
        }
        Ok(())
    }

    fn step_sink(&mut self) -> Result<(), Fault> {
        while let Some(packet) =
            self.sink.edges.ready.pop_front_if(|_| self.query.outlet.has_room())
        {
            let Packet { edge, cause, header, payload, .. } = packet;
            let events = self.admit(edge, cause, payload)?;
            self.sink.reached[usize::from(header.path)] = header.frontier.time;
            let reached = self.sink.reached.iter().copied().min().unwrap_or(Timestamp::END);

            let query = &self.query;
            let now = query.cluster.clock.moment();
            let drained = query.monitor.lock().arrived(cause, events.is_empty(), now);
            query.outlet.push(events, cause, reached, now);
            if reached == Timestamp::END || (drained && query.draining.load(SeqCst)) {
                query.end(Ok(()));
            }
        }
        Ok(())
    }

    /// Takes the time that the simulated processor needs for some events.
    async fn work(&mut self, events: usize) {
        let now = Instant::now();
        let done = {
            let processors = &mut *self.query.cluster.busy_until.lock();
            let busy_until = processors.entry(self.host).or_insert(now);
            *busy_until = now.max(*busy_until) + self.cost_per_event.mul_f64(events as f64);
            *busy_until
        };
        if done >= now + LEAST_SLEEP {
            tokio::time::sleep_until(done).await;
        }
    }
}
