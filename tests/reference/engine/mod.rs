//! Runs a random query on the real engine, under a schedule that must not matter.

mod build;
mod pattern;

use std::collections::VecDeque;
use std::time::Duration;

use qcep::prelude::*;
use qcep::{HarnessError, Host, Limits, Link, Refusal, Simulation, Untimely};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::Results;
use crate::event::Event;
use crate::input::{Firing, Input, SOURCES};
use crate::spec::Spec;

const HOSTS: [&str; 3] = ["north", "east", "south"];

/// An event with its time.
type Stamped = (i64, Event);

fn sources(input: &Input) -> [Source<Stamped>; SOURCES] {
    let time = |(time, _): &Stamped| Timestamp::from_micros(*time);
    ["x", "y", "z"].map(|name| Source::recorded_by(name, Span::micros(input.tolerance), time))
}

fn stamped(firing: &Firing) -> Stamped {
    (firing.time, firing.event.clone())
}

fn sorted(mut results: Results) -> Results {
    results.sort();
    results
}

/// With random batches, sources that overtake one another, and migrations. A mark must bring out
/// every result before it.
pub fn in_harness(spec: &Spec, input: &Input, seed: u64) -> Results {
    let (mut random, sources) = (ChaCha8Rng::seed_from_u64(seed), sources(input));
    let mut harness = Harness::new(build::query(spec, &sources)).unwrap();
    let largest_batch = 1 << random.random_range(0..6);
    let migration_chance = [0.0, 0.05, 0.3][random.random_range(0..3)];
    let (mut results, mut settled) = (Vec::new(), i64::MIN);
    let mut deliver = |new: Results, settled| {
        let overdue = new.iter().find(|(time, _)| *time < settled && !spec.has_final_repetition());
        assert_eq!(overdue, None, "held back after the mark at {settled}");
        results.extend(new);
    };
    for round in &input.rounds {
        let mut queues: [VecDeque<_>; SOURCES] =
            std::array::from_fn(|source| round.fired_by(source, 0).map(stamped).collect());
        while queues.iter().any(|queue| !queue.is_empty()) {
            let source = random.random_range(0..SOURCES);
            let size = random.random_range(1..=largest_batch).min(queues[source].len());
            match harness.fire_all(&sources[source], queues[source].drain(..size)) {
                Ok(())
                | Err(
                    HarnessError::Untimely(Untimely::Late { .. }) | HarnessError::NoListener(_),
                ) => {}
                Err(error) => panic!("{error}"),
            }
            if random.random_bool(migration_chance) {
                harness.migrate().unwrap();
            }
        }
        harness.advance_to(Timestamp::from_micros(round.mark)).unwrap();
        deliver(harness.results(), settled);
        settled = settled.max(round.mark);
    }
    deliver(harness.close().unwrap(), settled);
    sorted(results)
}

/// With producers on several hosts, small queues, uneven links, and operators on the move.
pub fn in_simulation(spec: &Spec, input: &Input, seed: u64) -> Results {
    let (mut random, sources) = (ChaCha8Rng::seed_from_u64(seed), sources(input));
    let [batch, producer_queue, edge_credit, result_queue] =
        std::array::from_fn(|_| 1 << random.random_range(0..4));
    let link = Link::delayed(Span::millis(random.random_range(0..5))).jitter(Span::millis(5));
    let simulation = Simulation::new(seed)
        .hosts(HOSTS.map(Host::new))
        .links(move |_, _| link)
        .limits(Limits { batch, producer_queue, edge_credit, result_queue, ..Limits::default() })
        .strategy(qcep::strategies::restless(seed, Span::millis(random.random_range(2..20))));
    simulation.run(async |network| {
        let running = network.host(HOSTS[0]).run(build::query(spec, &sources)).await.unwrap();
        let mut feeds = Vec::new();
        for (source, id) in (0..SOURCES).flat_map(|it| (0..input.producers).map(move |id| (it, id)))
        {
            let host = network.host(HOSTS[random.random_range(0..HOSTS.len())]);
            let producer = host.producer_named(&sources[source], &format!("p{id}")).unwrap();
            feeds.push(feed(producer, input, (source, id), random.random()));
        }
        let run = async { futures::join!(futures::future::join_all(feeds), running.finish()).1 };
        let results = tokio::time::timeout(Duration::from_secs(60), run).await;
        sorted(results.expect("the query is stuck").unwrap())
    })
}

async fn feed(producer: Producer<Stamped>, input: &Input, (source, id): (usize, usize), seed: u64) {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    for round in &input.rounds {
        for firing in round.fired_by(source, id) {
            if random.random_bool(0.5) {
                tokio::time::sleep(Duration::from_millis(random.random_range(0..20))).await;
            }
            match producer.fire(stamped(firing)).await.map_err(|refused| refused.cause) {
                Ok(_) | Err(Refusal::Untimely(Untimely::Late { .. }) | Refusal::NoListener(_)) => {}
                Err(cause) => panic!("{cause}"),
            }
        }
        producer.mark(Timestamp::from_micros(round.mark));
    }
    producer.close();
}
