//! Runs a catalogue query over a list of events, calmly or in chaos.

use std::time::Duration;

use anyhow::Result;
use qcep::prelude::*;
use qcep::strategies::restless;
use qcep::{Host, Limits, Link, Network, Refusal, Simulation, Untimely};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tokio::time::sleep;

use super::queries::{Event, sources};

const HOSTS: [&str; 4] = ["north", "east", "south", "west"];

#[derive(Debug, Default, PartialEq)]
pub struct Outcome {
    /// In the order of delivery.
    pub results: Vec<String>,
    pub migrations: usize,
    pub cuts: usize,
}

/// Fires events in the order given, and then closes every stream.
async fn fire(
    producers: &[Producer<Event>],
    events: &[Event],
    mut pause: impl AsyncFnMut(),
) -> Result<()> {
    for event in events {
        match producers[event.stream as usize].fire(event.clone()).await.map_err(|it| it.cause) {
            // Late events take no part, and most queries read only some of the streams.
            Ok(_) | Err(Refusal::Untimely(Untimely::Late { .. }) | Refusal::NoListener(_)) => {}
            Err(cause) => anyhow::bail!("event {}: {cause}", event.id),
        }
        pause().await;
    }
    producers.iter().for_each(Producer::close);
    Ok(())
}

pub fn run(query: &Query<String>, events: &[Event]) -> Result<Outcome> {
    let tokio = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
    tokio.block_on(async {
        let runtime = Runtime::embedded();
        let running = runtime.run(query).await?;
        let producers =
            sources().iter().map(|it| runtime.producer(it)).collect::<Result<Vec<_>, _>>()?;
        let (fired, results) =
            tokio::join!(fire(&producers, events, async || {}), running.finish());
        fired?;
        Ok(Outcome { results: results?, ..Outcome::default() })
    })
}

/// On four simulated hosts, with small queues, slow and failing links, and operators on the move.
pub fn run_in_chaos(query: &Query<String>, events: &[Event], seed: u64) -> Result<Outcome> {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let mut size = || 1 << random.random_range(0..8);
    let (batch, producer_queue, edge_credit, result_queue) = (size(), size(), size(), size());
    let limits = Limits { batch, producer_queue, edge_credit, result_queue, ..Limits::default() };
    let link = Link::delayed(Span::millis(random.random_range(0..10))).jitter(Span::millis(10));
    let simulation = Simulation::new(seed)
        .hosts(HOSTS.map(Host::new))
        .links(move |_, _| link)
        .limits(limits)
        .strategy(restless(seed, Span::millis(random.random_range(1..20))));

    simulation.run(async |network| {
        let mut any_host = || network.host(HOSTS[random.random_range(0..HOSTS.len())]);
        let running = any_host().run(query).await?;
        let producers =
            sources().iter().map(|it| any_host().producer(it)).collect::<Result<Vec<_>, _>>()?;
        let (migrations, mut cuts) = (tokio::spawn(running.demands().migrations().count()), 0);
        let burst = random.random_range(1..10);
        let pause = async || {
            if random.random_ratio(1, burst) {
                sleep(Duration::from_millis(random.random_range(0..10 * u64::from(burst)))).await;
            }
            if random.random_ratio(1, 50) {
                cuts += 1;
                let ends: Vec<_> = HOSTS.sample(&mut random, 2).copied().collect();
                tokio::spawn(outage(
                    network.clone(),
                    ends[0],
                    ends[1],
                    random.random_range(1..100),
                ));
            }
        };
        let (fired, results) = futures::join!(fire(&producers, events, pause), running.finish());
        fired?;
        Ok(Outcome { results: results?, migrations: migrations.await?, cuts })
    })
}

async fn outage(network: Network, a: &str, b: &str, millis: u64) {
    network.cut(a, b);
    sleep(Duration::from_millis(millis)).await;
    network.heal(a, b);
}
