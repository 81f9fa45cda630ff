//! Latency at low load, and peak memory.

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use qcep::prelude::*;

use crate::workloads::input::{Event, Workload};
use crate::workloads::ours;

const LATENCY_SAMPLES: usize = 2_000;

/// Microseconds from `fire` to the match that it completes: median and 99th percentile. A pattern
/// reads two live sources on a runtime with two threads, which are idle between events.
pub fn latency() -> Result<[f64; 2]> {
    let tokio =
        tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_time().build()?;
    let measure = async {
        let runtime = Runtime::embedded();
        let (asks, answers) = (Source::<usize>::new("asks"), Source::<usize>::new("answers"));
        let answered = query! { pattern within 1s { a: asks -> b: answers if *b == *a } select *b };
        let mut running = runtime.run(answered).await?;
        let (asks, answers) = (runtime.producer(&asks)?, runtime.producer(&answers)?);
        let mut micros = Vec::new();
        for number in 0..LATENCY_SAMPLES {
            asks.fire(number).await?;
            tokio::time::sleep(Duration::from_millis(1)).await;
            let fired = Instant::now();
            answers.fire(number).await?;
            let result = running.next().await.context("the query ended")??;
            micros.push(fired.elapsed().as_secs_f64() * 1e6);
            assert_eq!(result, number);
        }
        micros.sort_by(f64::total_cmp);
        Ok([50, 99].map(|percent| micros[LATENCY_SAMPLES * percent / 100]))
    };
    tokio.block_on(tokio.spawn(measure))?
}

/// Megabytes that a workload adds to a process at its peak. A process of its own has no freed
/// memory to reuse.
pub fn memory(workload: Workload, events: usize, seed: u64) -> Result<f64> {
    let arguments =
        [format!("--memory-of={workload}"), format!("--events={events}"), format!("--seed={seed}")];
    let child = Command::new(std::env::current_exe()?).args(arguments).output()?;
    let printed = String::from_utf8(child.stdout)?;
    printed.trim().parse().with_context(|| String::from_utf8_lossy(&child.stderr).into_owned())
}

/// What the child process of [`memory`] does.
pub fn print_memory(workload: Workload, events: &[Event]) -> Result<()> {
    let input = ours::readings::<u32>(events);
    let before = kilobytes("VmRSS:")?;
    ours::run(workload, &input, ours::Setting::default());
    println!("{}", (kilobytes("VmHWM:")? - before) / 1_000.0);
    Ok(())
}

fn kilobytes(field: &str) -> Result<f64> {
    let status =
        std::fs::read_to_string("/proc/self/status").context("memory is measured on Linux only")?;
    let line = status.lines().find_map(|line| line.strip_prefix(field)).context("no such field")?;
    Ok(line.trim_end_matches("kB").trim().parse()?)
}
