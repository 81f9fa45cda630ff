//! The runtime as its users meet it. Tests that involve time run in the simulator.

mod demands;
mod failures;
mod firing;
mod flow;
mod reading;
mod signals;
mod time;

use qcep::prelude::*;
use qcep::{Host, Limits, Simulation};

/// Events that are their own time, in seconds.
fn seconds(name: &str) -> Source<i64> {
    Source::recorded_by(name, Span::ZERO, |second| Timestamp::from_secs(*second))
}

/// Queues of a few events, which fill at once.
fn tight() -> Limits {
    Limits {
        batch: 4,
        producer_queue: 8,
        edge_credit: 8,
        result_queue: 8,
        backlog: 16,
        ..Limits::default()
    }
}

/// Runs on one simulated host.
fn simulated<R>(limits: Limits, scenario: impl AsyncFnOnce(Runtime) -> R) -> R {
    let simulation = Simulation::new(0).hosts([Host::new("here")]).limits(limits);
    simulation.run(async |network| scenario(network.host("here")).await)
}

async fn pause(span: Span) {
    tokio::time::sleep(span.to_duration()).await;
}
