//! The simulated world: a host for each seismic network, and a seismologist's way between them.

use std::collections::BTreeMap;

use qcep::prelude::*;
use qcep::{Host, Link};

use crate::catalog::Quake;

pub const LAPTOP: &str = "the laptop";
const STOPS: usize = 3;

/// A host for each network, in the midst of its quakes, busiest first.
pub fn networks(quakes: &[Quake]) -> Vec<Host> {
    let mut by_network = BTreeMap::<&str, Vec<&Quake>>::new();
    quakes.iter().for_each(|quake| by_network.entry(&quake.net).or_default().push(quake));
    let mut networks: Vec<_> = by_network.into_iter().collect();
    networks.sort_by_key(|(_, quakes)| std::cmp::Reverse(quakes.len()));
    let host = |(name, mut quakes): (&str, Vec<&Quake>)| {
        quakes.sort_by(|a, b| a.lon.total_cmp(&b.lon));
        Host::new(&host_name(name)).at(quakes[quakes.len() / 2].position())
    };
    networks.into_iter().map(host).collect()
}

pub fn host_name(network: &str) -> String {
    format!("network {network}")
}

/// From the busiest network, each time to the one farthest from all before.
pub fn journey(networks: &[Host]) -> Vec<Host> {
    let mut stops = vec![networks[0].clone()];
    while stops.len() < STOPS.min(networks.len()) {
        let remoteness =
            |host: &&Host| stops.iter().map(|stop| kilometers(host, stop) as u64).min();
        stops.extend(networks.iter().max_by_key(remoteness).cloned());
    }
    stops
}

/// 2 ms, and 1 ms more for every 100 km, which is about what long fibre routes take.
pub fn link(from: &Host, to: &Host) -> Link {
    Link::delayed(Span::millis(2 + kilometers(from, to) as i64 / 100))
}

fn kilometers(a: &Host, b: &Host) -> f64 {
    a.position.zip(b.position).map_or(0.0, |(a, b)| a.distance_to(b).value / 1_000.0)
}
