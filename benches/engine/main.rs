//! qcep beside a loop written for each query, and on inputs of other shapes.

mod footprint;
mod plain;
#[path = "../workloads/mod.rs"]
mod workloads;

use std::hint::black_box;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::Parser;
use qcep::Span;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use workloads::input::{
    self, EVENTS_PER_MS, Event, PUBLISHED_EVENTS, STANDARD_KEYS, STANDARD_SEED, Workload,
};
use workloads::limit;
use workloads::ours::{self, Numbered, Setting, median};

/// Disordered input is shuffled within blocks of this many milliseconds.
const DISORDER_MS: usize = 100;

#[derive(Parser)]
struct Arguments {
    /// Events in the usual run. Other shapes get a fifth, and the long run ten times as many.
    #[arg(long, default_value_t = 10_000_000)]
    events: usize,
    #[arg(long, default_value_t = STANDARD_SEED)]
    seed: u64,
    /// Each rate is the median of this many runs.
    #[arg(long, default_value_t = 7, value_parser = clap::value_parser!(u8).range(1..))]
    runs: u8,
    /// Such as W2,W5.
    #[arg(long, value_delimiter = ',', default_values_t = Workload::ALL)]
    only: Vec<Workload>,
    /// Only the comparison with the loops.
    #[arg(long)]
    quick: bool,
    #[arg(long, hide = true)]
    memory_of: Option<Workload>,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

/// Millions a second.
#[derive(Clone, Copy)]
struct Rate {
    events: f64,
    events_and_results: f64,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let events = input::events(arguments.events, arguments.seed, STANDARD_KEYS);
    if let Some(workload) = arguments.memory_of {
        return footprint::print_memory(workload, &events);
    }
    let published =
        ours::readings::<u32>(&input::events(PUBLISHED_EVENTS, STANDARD_SEED, STANDARD_KEYS));
    for &workload in &arguments.only {
        let (checksum, _) = ours::run(workload, &published, Setting::default());
        ensure!(checksum == workload.published_checksum(), "{workload} gave {checksum}");
    }

    print!("{:<34}", "million events a second");
    arguments.only.iter().for_each(|workload| print!("{:>9}", workload.to_string()));
    println!();
    let shares = beside_the_limit(&arguments, &events)?;
    let names = arguments.only.iter().map(|workload| format!("{workload}_of_limit").to_lowercase());
    let mut figures: Vec<_> = names.zip(shares.iter().copied()).collect();
    let stateful =
        arguments.only.iter().zip(&shares).filter(|(workload, _)| **workload != Workload::W1);
    let logs: Vec<_> = stateful.map(|(_, share)| share.ln()).collect();
    figures.push(("mean_of_limit".into(), (logs.iter().sum::<f64>() / logs.len() as f64).exp()));

    if !arguments.quick {
        other_shapes(&arguments)?;
        figures.push(("tenfold".into(), tenfold(&arguments, &events)?));
        let memory = arguments
            .only
            .iter()
            .map(|&it| footprint::memory(it, arguments.events, arguments.seed));
        let memory = memory.collect::<Result<Vec<_>>>()?;
        row("peak memory, MB", &memory);
        figures.push(("peak_memory_mb".into(), memory.into_iter().fold(0.0, f64::max)));
        let names = ["latency_p50_us", "latency_p99_us"].map(String::from);
        figures.extend(names.into_iter().zip(footprint::latency()?));
    }
    println!();
    figures.iter().for_each(|(name, value)| println!("figure {name} {value:.3}"));
    Ok(())
}

fn row(label: &str, values: &[f64]) {
    print!("{label:<34}");
    values.iter().for_each(|value| print!("{value:>9.*}", if *value < 10.0 { 2 } else { 1 }));
    println!();
}

/// The two take turns, so that noise on the machine hits both alike.
fn beside_the_limit(arguments: &Arguments, events: &[Event]) -> Result<Vec<f64>> {
    let input = ours::readings::<u32>(events);
    let (mut limits, mut rates) = (Vec::new(), Vec::new());
    for &workload in &arguments.only {
        let (mut theirs, mut own) = (Vec::new(), Vec::new());
        for _ in 0..arguments.runs {
            let began = Instant::now();
            let expected = limit::run(workload, black_box(events));
            theirs.push(began.elapsed().as_secs_f64());
            let (checksum, seconds) = ours::run(workload, &input, Setting::default());
            ensure!(checksum == expected, "{workload} gave {checksum}, not {expected}");
            own.push(seconds);
        }
        limits.push(events.len() as f64 / median(theirs) / 1e6);
        rates.push(events.len() as f64 / median(own) / 1e6);
    }
    let shares: Vec<_> = rates.iter().zip(&limits).map(|(rate, limit)| rate / limit).collect();
    row("a loop for that query", &limits);
    row("qcep", &rates);
    row("share of the loop", &shares);
    Ok(shares)
}

fn rates<K: Numbered>(
    arguments: &Arguments,
    events: &[Event],
    setting: Setting,
) -> Result<Vec<Rate>> {
    let input = ours::readings::<K>(events);
    let each = |&workload: &Workload| {
        let expected = plain::checksum(workload, events, setting.stretch);
        let mut times = Vec::new();
        for _ in 0..arguments.runs.min(3) {
            let (checksum, seconds) = ours::run(workload, &input, setting);
            ensure!(checksum == expected, "{workload} gave {checksum}, not {expected}");
            times.push(seconds);
        }
        let (micros, events) = (median(times) * 1e6, events.len() as f64);
        Ok(Rate {
            events: events / micros,
            events_and_results: (events + expected.count as f64) / micros,
        })
    };
    arguments.only.iter().map(each).collect()
}

fn other_shapes(arguments: &Arguments) -> Result<()> {
    let show =
        |label, rates: Vec<Rate>| row(label, &rates.iter().map(|it| it.events).collect::<Vec<_>>());
    let with_keys = |keys| input::events(arguments.events / 5, arguments.seed, keys);
    let (usual, plain) = (with_keys(STANDARD_KEYS), Setting::default());
    show("10 keys", rates::<u32>(arguments, &with_keys(10), plain)?);
    show("a million keys", rates::<u32>(arguments, &with_keys(1_000_000), plain)?);
    show("string keys", rates::<String>(arguments, &usual, plain)?);

    // Key k gets a share of about 1/k, as in Zipf's law.
    let keys = f64::from(STANDARD_KEYS);
    let skew =
        |event: &Event| Event { key: keys.powf(f64::from(event.key) / keys) as u32, ..*event };
    show(
        "skewed keys",
        rates::<u32>(arguments, &usual.iter().map(skew).collect::<Vec<_>>(), plain)?,
    );

    let (mut shuffled, mut random) =
        (usual.clone(), rand_chacha::ChaCha8Rng::seed_from_u64(arguments.seed));
    shuffled.chunks_mut(DISORDER_MS * EVENTS_PER_MS).for_each(|block| block.shuffle(&mut random));
    let tolerant = Setting { tolerance: Span::millis(DISORDER_MS as i64), ..plain };
    show("in order, tolerance 100 ms", rates::<u32>(arguments, &usual, tolerant)?);
    show("disordered by 100 ms", rates::<u32>(arguments, &shuffled, tolerant)?);
    show(
        "one `fire` at a time",
        rates::<u32>(arguments, &usual, Setting { one_at_a_time: true, ..plain })?,
    );
    Ok(())
}

/// The worst share of the usual rate, counting events and results.
fn tenfold(arguments: &Arguments, events: &[Event]) -> Result<f64> {
    let plain = Setting::default();
    let usual = rates::<u32>(arguments, events, plain)?;
    let many = input::events(10 * arguments.events, arguments.seed, STANDARD_KEYS);
    let mut worst = f64::INFINITY;
    for (label, events, setting) in [
        ("10 times the events, share", &many[..], plain),
        ("10 times the window, share", events, Setting { stretch: 10, ..plain }),
    ] {
        let rates = rates::<u32>(arguments, events, setting)?.into_iter().zip(&usual);
        let shares: Vec<_> =
            rates.map(|(it, usual)| it.events_and_results / usual.events_and_results).collect();
        row(label, &shares);
        worst = shares.into_iter().fold(worst, f64::min);
    }
    Ok(worst)
}
