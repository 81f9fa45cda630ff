//! Times one engine workload on timely or Renoir, and prints the checksum and median rate as JSON.
//!
//! A crate of its own, so that neither rival becomes a dependency of qcep.

#[expect(dead_code, reason = "the published checksums are compared by the caller")]
#[path = "../../../workloads/input.rs"]
mod input;
mod on_renoir;
mod on_timely;

use std::time::Duration;

use anyhow::{Context, Error, Result, bail, ensure};

use input::{Checksum, Event, STANDARD_KEYS, Workload};

const USAGE: &str = "usage: rust-rivals timely|renoir WORKLOAD EVENTS SEED";
const TIMED_PASSES: usize = 7;

/// One pass over the input, timed from the first event to the last result.
struct Pass {
    checksum: Checksum,
    elapsed: Duration,
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [rival, workload, count, seed] = arguments.as_slice() else { bail!(USAGE) };
    let run: fn(Workload, &'static [Event]) -> Result<Pass> = match rival.as_str() {
        "timely" => on_timely::run,
        "renoir" => on_renoir::run,
        _ => bail!(USAGE),
    };
    let workload: Workload = workload.parse().map_err(Error::msg)?;
    let count: usize = count.parse().context("EVENTS must be a whole number")?;
    let seed: u64 = seed.parse().context("SEED must be a whole number")?;
    ensure!(count > 0, "EVENTS must be at least 1");

    // Both rivals want input that is `'static`.
    let events = input::events(count, seed, STANDARD_KEYS).leak();
    let checksum = run(workload, events)?.checksum; // This pass is the warm-up.
    let mut times = Vec::new();
    for _ in 0..TIMED_PASSES {
        let pass = run(workload, events)?;
        ensure!(pass.checksum == checksum, "passes disagree: {checksum} and {}", pass.checksum);
        times.push(pass.elapsed);
    }
    times.sort();

    let rate = count as f64 / times[TIMED_PASSES / 2].as_secs_f64();
    let Checksum { count, sum } = checksum;
    println!(r#"{{"count": {count}, "sum": {sum}, "events_per_second": {rate:.0}}}"#);
    Ok(())
}
