//! Measures the latency of links by sending over them.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use cep_dsl::Span;

use super::Frame;
use crate::clock::Moment;
use crate::cluster::Cluster;
use crate::{HostId, Links};

const ROUND: Span = Span::millis(250);
/// A host probes this many others a round, in turn, so its load does not grow with the hosts.
const PEERS_A_ROUND: usize = 4;
/// A link is unknown once it has missed this many of its turns.
const TURNS_UNTIL_STALE: i64 = 4;

/// The latest round trip between each two hosts, and when it ended.
#[derive(Default)]
pub(crate) struct LinkMeter(BTreeMap<(HostId, HostId), (Span, Moment)>);

impl LinkMeter {
    pub fn record(&mut self, a: HostId, b: HostId, sent: Moment, now: Moment) {
        self.0.insert((a.min(b), a.max(b)), (now.since(sent), now));
    }

    fn fresh(&mut self, now: Moment, max_age: Span) -> Links {
        self.0.retain(|_, (_, measured)| now.since(*measured) < max_age);
        let one_way = |trip: Span| Span::micros(trip.as_micros() / 2);
        Links(Arc::new(self.0.iter().map(|(&pair, &(trip, _))| (pair, one_way(trip))).collect()))
    }
}

pub(crate) async fn probe_links(cluster: Weak<Cluster>) {
    for round in 0.. {
        let Some(cluster) = cluster.upgrade() else { return };
        let (hosts, now) = (cluster.hosts.get().len(), cluster.clock.moment());
        let peers = hosts - 1;
        let rounds_a_turn = peers.div_ceil(PEERS_A_ROUND) as i64;
        let max_age = Span::micros(ROUND.as_micros() * rounds_a_turn * TURNS_UNTIL_STALE);
        let links = cluster.link_meter.lock().fresh(now, max_age);
        cluster.links.set(links);
        for from in 0..hosts {
            for turn in (round * PEERS_A_ROUND..).take(PEERS_A_ROUND.min(peers)) {
                let to = (from + 1 + turn % peers) % hosts;
                cluster.signal(HostId(from), HostId(to), &Frame::Ping(now));
            }
        }
        drop(cluster);
        tokio::time::sleep(ROUND.to_duration()).await;
    }
}
