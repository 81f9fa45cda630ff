//! Runs an [`Operator`]: keys and orders its input, passes time, and hands its state over.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::owners::{Owners, Tenures};
use super::reorder::Reorder;
use super::{Backlog, Batch, Events, Frontier, Header, ProducerId, Rows, Stage};
use crate::arrival::{Rank, Route};
use crate::plan::{Order, Wiring};
use crate::{
    Arrival, Arrivals, Contract, Fault, KeyGroup, KeyGroups, Operator, Output, Span, Timestamp,
};

/// Turns the events of one input into the operator's own type, with their keys.
pub(crate) type Port<K, T> = Arc<dyn Fn(Events, Route) -> Arrivals<K, T> + Send + Sync>;

pub(crate) struct Stateful<O: Operator> {
    make: Arc<dyn Fn() -> O + Send + Sync>,
    ports: Vec<Port<O::Key, O::In>>,
    wiring: Wiring,
    contract: Contract,
    /// One lane for all producers, or one each when time is kept per key.
    lanes: BTreeMap<ProducerId, Lane<O>>,
    owners: Owners<O::Key>,
    farthest: Timestamp,
    /// For an eager operator: how many events it has taken ahead of its slowest input, by time.
    ahead: BTreeMap<Timestamp, usize>,
    ahead_total: usize,
}

struct Lane<O: Operator> {
    operator: O,
    reorder: Reorder<O::Key, O::In>,
    /// By path.
    frontiers: Vec<Frontier>,
    next_seq: u64,
    last_output_len: usize,
}

#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
struct Handover<O: Operator> {
    lanes: Vec<LaneHandover<O>>,
    owners: Vec<(O::Key, Tenures)>,
    farthest: Timestamp,
    ahead: BTreeMap<Timestamp, usize>,
}

#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
struct LaneHandover<O: Operator> {
    producer: ProducerId,
    frontiers: Vec<Frontier>,
    next_seq: u64,
    waiting: Vec<Arrival<O::Key, O::In>>,
    state: O::State,
}

impl<O: Operator> Lane<O> {
    fn least_frontier(&self, streams: &[u16]) -> Rank {
        let ranks = self.frontiers.iter().zip(streams);
        let ranks = ranks.map(|(at, &stream)| (at.time, stream, at.producer, at.seq));
        ranks.min().expect("an operator has an input")
    }
}

impl<O: Operator> Stateful<O> {
    pub fn new(
        make: Arc<dyn Fn() -> O + Send + Sync>,
        ports: Vec<Port<O::Key, O::In>>,
        wiring: Wiring,
    ) -> Self {
        let contract = make().contract();
        Self {
            make,
            ports,
            wiring,
            contract,
            lanes: BTreeMap::new(),
            owners: Owners::new(contract.memory),
            farthest: Timestamp::BEGINNING,
            ahead: BTreeMap::new(),
            ahead_total: 0,
        }
    }

    fn lane(&mut self, producer: ProducerId) -> (&mut Lane<O>, &Wiring) {
        let lane = self.lanes.entry(producer).or_insert_with(|| Lane {
            operator: (self.make)(),
            reorder: Reorder::new(),
            frontiers: vec![Frontier::BEGINNING; self.wiring.streams.len()],
            next_seq: 0,
            last_output_len: 0,
        });
        (lane, &self.wiring)
    }

    fn count_ahead(&mut self, newest: Option<Timestamp>, count: usize, now: Timestamp) {
        if let Some(newest) = newest.filter(|newest| *newest > now) {
            *self.ahead.entry(newest).or_default() += count;
            self.ahead_total += count;
        }
        while let Some(passed) = self.ahead.first_entry().filter(|entry| *entry.key() <= now) {
            self.ahead_total -= passed.remove();
        }
    }
}

impl<O: Operator> Stage for Stateful<O> {
    fn push(&mut self, port: usize, Batch { header, events }: Batch) -> Result<Batch, Fault> {
        let path = self.wiring.first_paths[port] + header.path;
        let stream = self.wiring.streams[usize::from(path)];
        let route = Route { producer: header.producer, stream, path, port: port as u16 };
        let events = self.ports[port](events, route);
        let (newest, count) = (events.stamps.last().map(|stamp| stamp.time), events.len());

        let per_key = self.wiring.input_order == Order::PerKey;
        let eager = self.wiring.input_order == Order::Any;
        let (producer, frontier) = if per_key {
            self.owners.check(&events, &header)?;
            (header.producer, header.own_frontier)
        } else {
            (ProducerId::default(), header.frontier)
        };
        self.farthest = self.farthest.max(header.farthest);
        let (lag, farthest) = (self.contract.lag, self.farthest);
        let (lane, wiring) = self.lane(producer);
        lane.frontiers[usize::from(path)] = frontier;
        let least = lane.least_frontier(&wiring.streams);
        let now = least.0;
        let due = if eager {
            smallvec::smallvec![events]
        } else {
            lane.reorder.exchange(events, header.sorted, least)
        };

        let mut out = Output {
            results: Rows::with_capacity(
                lane.last_output_len.min(due.iter().map(Arrivals::len).sum()),
            ),
            next_seq: lane.next_seq,
            order_matters: wiring.output_order != Order::Any,
        };
        let mut last_due = Timestamp::BEGINNING;
        for events in due {
            if let Some(last) = events.stamps.last() {
                last_due = last.time;
                lane.operator.process(events, &mut out)?;
            }
        }
        // Whether time got this far before the end depends on which input closed first.
        if now == Timestamp::END && !per_key && farthest > last_due {
            lane.operator.advance(farthest, &mut out)?;
        }
        if now > Timestamp::BEGINNING {
            lane.operator.advance(now, &mut out)?;
        }
        (lane.next_seq, lane.last_output_len) = (out.next_seq, out.results.values.len() * 5 / 4);

        let sorted = !eager && lag == Span::ZERO;
        let behind = |time| if time == Timestamp::END { time } else { time - lag };
        let seq = if sorted { out.next_seq } else { 0 };
        let own_frontier = Frontier { time: behind(now), producer, seq };
        let frontier =
            if per_key { Frontier::at(behind(header.frontier.time)) } else { own_frontier };
        if eager {
            self.count_ahead(newest, count, now);
        }
        let header =
            Header { path: 0, producer, sorted, frontier, own_frontier, farthest, roster: 0 };
        Ok(Batch { header, events: Events::new(out.results) })
    }

    fn release(&mut self, groups: &KeyGroups) -> Result<Vec<u8>, Fault> {
        let whole = self.contract.spans_keys.then(|| groups.contains(KeyGroup::FIRST));
        let leaves = |key: &O::Key| whole.unwrap_or_else(|| groups.hold(key));
        let lanes = self.lanes.iter_mut().map(|(&producer, lane)| LaneHandover::<O> {
            producer,
            frontiers: lane.frontiers.clone(),
            next_seq: lane.next_seq,
            waiting: lane.reorder.release(&leaves),
            state: lane.operator.release(&leaves),
        });
        let (owners, farthest) = (self.owners.release(&leaves), self.farthest);
        // The backlog is not known by key, so it goes with the first group.
        let ahead = if groups.contains(KeyGroup::FIRST) {
            std::mem::take(&mut self.ahead)
        } else {
            BTreeMap::new()
        };
        self.ahead_total -= ahead.values().sum::<usize>();
        Ok(postcard::to_stdvec(&Handover { lanes: lanes.collect(), owners, farthest, ahead })?)
    }

    fn adopt(&mut self, state: &[u8]) -> Result<(), Fault> {
        let handover: Handover<O> = postcard::from_bytes(state)?;
        self.owners.adopt(handover.owners);
        self.farthest = self.farthest.max(handover.farthest);
        for (newest, count) in handover.ahead {
            self.count_ahead(Some(newest), count, Timestamp::BEGINNING);
        }
        for incoming in handover.lanes {
            let (lane, _) = self.lane(incoming.producer);
            lane.frontiers = incoming.frontiers;
            lane.next_seq = lane.next_seq.max(incoming.next_seq);
            lane.reorder.add(incoming.waiting);
            lane.operator.adopt(incoming.state);
        }
        Ok(())
    }

    fn backlog(&self) -> Option<Backlog> {
        // With time per key no producer waits for another.
        let shared = self.wiring.input_order != Order::PerKey;
        let lane = self.lanes.values().next().filter(|_| shared)?;
        let behind = lane.least_frontier(&self.wiring.streams).0;
        Some(Backlog { events: lane.reorder.waiting() + self.ahead_total, behind })
    }

    fn keys_held(&self) -> usize {
        let held: usize = self.lanes.values().map(|lane| lane.operator.keys_held()).sum();
        held.max(self.owners.len())
    }
}
