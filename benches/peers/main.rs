//! qcep beside Flink, timely and Renoir. Needs Java and pip, with which it fetches Flink.

mod rivals;
#[path = "../workloads/mod.rs"]
#[allow(dead_code, reason = "the other benchmark uses the rest")]
mod workloads;

use anyhow::{Result, ensure};
use clap::Parser;
use rivals::Rival;
use workloads::input::Workload::{W1, W2, W4, W5, W6, W7};
use workloads::input::{self, STANDARD_KEYS, STANDARD_SEED, Workload};
use workloads::limit;
use workloads::ours::{self, Setting, median};

const FIGURES: [(&str, Rival, &[Workload]); 4] = [
    ("vs_flink_windows", Rival::Flink, &[W2, W4]),
    ("vs_flink_patterns", Rival::Flink, &[W5, W6, W7]),
    ("vs_renoir", Rival::Renoir, &[W1, W4]),
    ("vs_timely", Rival::Timely, &[W1, W2, W5]),
];
const RUNS: usize = 7;

#[derive(Parser)]
struct Arguments {
    /// Events in each run. By default, each rival gets as many as show it at its best.
    #[arg(long)]
    events: Option<usize>,
    #[arg(long, default_value_t = STANDARD_SEED)]
    seed: u64,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    let Arguments { events, seed, .. } = Arguments::parse();
    for rival in Rival::ALL {
        eprintln!("preparing {rival}");
        rivals::prepare(rival)?;
    }
    println!("{:<12}{:>12}{:>12}{:>10}", "million/s", "rival", "qcep", "ratio");
    let mut ratios = Vec::new();
    for rival in Rival::ALL {
        for &workload in rival.workloads() {
            let count = events.unwrap_or(rival.event_count(workload));
            let events = input::events(count, seed, STANDARD_KEYS);
            let (expected, readings) =
                (limit::run(workload, &events), ours::readings::<u32>(&events));
            let measured = rivals::run(rival, workload, count, seed)?;
            ensure!(
                measured.checksum == expected,
                "{rival} gave {} for {workload}",
                measured.checksum
            );

            let runs: Vec<_> =
                (0..RUNS).map(|_| ours::run(workload, &readings, Setting::default())).collect();
            ensure!(
                runs.iter().all(|run| run.0 == expected),
                "qcep gave a wrong result for {workload}"
            );
            let own = count as f64 / median(runs.into_iter().map(|run| run.1).collect()) / 1e6;
            let (label, theirs) = (format!("{rival} {workload}"), measured.events_per_second / 1e6);
            println!("{label:<12}{theirs:>12.2}{own:>12.2}{:>10.2}", own / theirs);
            ratios.push((rival, workload, own / theirs));
        }
    }
    println!();
    for (name, rival, workloads) in FIGURES {
        let own = ratios.iter().filter(|it| it.0 == rival && workloads.contains(&it.1));
        println!("figure {name} {:.3}", own.map(|it| it.2).fold(f64::INFINITY, f64::min));
    }
    Ok(())
}
