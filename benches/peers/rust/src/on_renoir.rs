//! The workloads on Renoir's own operators, in its local mode, on one core.

use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use anyhow::{Context, Result, bail};
use renoir::operator::Operator;
use renoir::{BatchMode, KeyedStream, RuntimeConfig, Stream, StreamContext};

use crate::Pass;
use crate::input::{A, B, Checksum, D, Event, Workload};

/// Elements in a message between two blocks. Larger batches gain nothing.
const BATCH: usize = 4096;
/// The join sorts its buffer at every watermark, so frequent ones are slow; rarer gain nothing.
const WATERMARK_INTERVAL_MS: i64 = 5000;

pub fn run(workload: Workload, events: &'static [Event]) -> Result<Pass> {
    pin_to_one_core();
    let context = StreamContext::new(RuntimeConfig::local(1)?);
    let input = Input { context: &context, events, first_read: Arc::default() };
    let (sender, totals) = mpsc::channel();
    let mut sink = Sink { checksum: Checksum::default(), sender };
    match workload {
        Workload::W1 => input
            .stream()
            .filter(|event| (event.value > 500) & (event.kind != D))
            .map(|event| i64::from(event.key) + 2 * event.value + 1)
            .for_each(move |term| sink.add(term)),
        // The bounds are inclusive.
        Workload::W4 => input
            .values_by_key(A)
            .interval_join(input.values_by_key(B), 999, 999)
            .for_each(move |(_, (a, b))| sink.add(a + b)),
        _ => bail!("Renoir runs W1 and W4, not {workload}"),
    }
    let first_read = input.first_read;
    context.execute_blocking();

    let start = *first_read.get().context("Renoir read no input")?;
    // Renoir may clone the sink; only the copy that it ran has counted anything.
    let (checksum, end) = totals
        .try_iter()
        .max_by_key(|(checksum, _)| checksum.count)
        .context("Renoir's sink did not finish")?;
    Ok(Pass { checksum, elapsed: end - start })
}

/// Renoir starts a thread for each block of a job, whatever its parallelism. On Linux they inherit
/// this affinity; where they do not, Renoir just has more cores than the other contestants.
fn pin_to_one_core() {
    if let Some(core) = core_affinity::get_core_ids().and_then(|mut cores| cores.pop()) {
        core_affinity::set_for_current(core);
    }
}

struct Input<'a> {
    context: &'a StreamContext,
    events: &'static [Event],
    first_read: Arc<OnceLock<Instant>>,
}

impl Input<'_> {
    fn stream(&self) -> Stream<impl Operator<Out = &'static Event> + use<>> {
        let (events, first_read) = (self.events, Arc::clone(&self.first_read));
        // This closure runs on the source's thread, so starting the job is not on the clock.
        let source = move |_replica, _replicas| {
            first_read.get_or_init(Instant::now);
            events.iter()
        };
        self.context.stream_par_iter(source).batch_mode(BatchMode::fixed(BATCH))
    }

    /// One side of the join. `to_keyed` skips the shuffle, which one replica does not need.
    fn values_by_key(&self, kind: u8) -> KeyedStream<impl Operator<Out = (u32, i64)> + use<>> {
        let mut next_watermark = WATERMARK_INTERVAL_MS;
        self.stream()
            .filter(move |event| event.kind == kind)
            .add_timestamps(
                |event| event.ts,
                move |_, &ts| {
                    (ts >= next_watermark).then(|| {
                        next_watermark = ts + WATERMARK_INTERVAL_MS;
                        ts - 1
                    })
                },
            )
            .map(|event| (event.key, event.value))
            .to_keyed()
    }
}

/// Sums without locking, and reports once, when Renoir drops it at the end of the stream.
#[derive(Clone)]
struct Sink {
    checksum: Checksum,
    sender: Sender<(Checksum, Instant)>,
}

impl Sink {
    fn add(&mut self, term: i64) {
        self.checksum.add(term);
    }
}

impl Drop for Sink {
    fn drop(&mut self) {
        // The receiver is gone only if the run has already failed.
        self.sender.send((self.checksum, Instant::now())).ok();
    }
}
