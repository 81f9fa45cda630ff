//! The workloads in qcep, run through the public API.

use std::time::Instant;

use qcep::Key;
use qcep::prelude::*;
use serde::{Deserialize, Serialize};

use super::input::{A, B, C, Checksum, D, Event, Workload};

/// An [`Event`] with a key of any type.
#[derive(Record, Clone, Serialize, Deserialize)]
pub struct Reading<K> {
    #[record(time = "ms")]
    ts: i64,
    value: i64,
    key: K,
    kind: u8,
}

/// A key that stands for a number, which the checksums need.
pub trait Numbered: Key + Sync {
    fn from_number(number: u32) -> Self;
    fn number(&self) -> i64;
}

impl Numbered for u32 {
    fn from_number(number: u32) -> Self {
        number
    }

    fn number(&self) -> i64 {
        (*self).into()
    }
}

impl Numbered for String {
    fn from_number(number: u32) -> Self {
        format!("sensor-{number:07}")
    }

    fn number(&self) -> i64 {
        self["sensor-".len()..].parse().expect("made by `from_number`")
    }
}

pub fn readings<K: Numbered>(events: &[Event]) -> Vec<Reading<K>> {
    let each =
        |&Event { ts, value, key, kind }| Reading { ts, value, key: K::from_number(key), kind };
    events.iter().map(each).collect()
}

/// How a workload is run.
#[derive(Clone, Copy)]
pub struct Setting {
    /// What every window's length is multiplied by.
    pub stretch: i64,
    pub tolerance: Span,
    pub one_at_a_time: bool,
}

impl Default for Setting {
    fn default() -> Self {
        Self { stretch: 1, tolerance: Span::ZERO, one_at_a_time: false }
    }
}

/// Each result is its term of the checksum.
fn query<K: Numbered>(workload: Workload, x: &Source<Reading<K>>, stretch: i64) -> Query<i64> {
    let seconds = |count| Span::secs(count * stretch);
    match workload {
        Workload::W1 => query! {
            x where x.value > 500 && x.kind != D select x.key.number() + 2 * x.value + 1
        },
        Workload::W2 => query! {
            x by key window seconds(1) tumbling
            select K::number(&window.key) + (avg(x.value) * 1000.0).round() as i64
        },
        Workload::W3 => query! {
            x by key window seconds(30) every 1s select K::number(&window.key) + max(x.value)
        },
        Workload::W4 => query! {
            (x as a where a.kind == A window seconds(1) sliding)
            join (x as b where b.kind == B window seconds(1) sliding) on key
            select a.value + b.value
        },
        Workload::W5 => query! {
            pattern by key within seconds(10) {
                a: x if a.kind == A -> b: x if b.kind == B -> c: x if c.kind == C
            }
            select a.value + b.value + c.value
        },
        Workload::W6 => query! {
            pattern by key within seconds(5) { a: x if a.kind == A -> not b: x if b.kind == B }
            select a.key.number() + a.value
        },
        Workload::W7 => query! {
            pattern by key within seconds(10) {
                a: x if a.kind == A -> b: x+ if b.kind == B -> c: x if c.kind == C
            }
            select a.value + b.iter().map(|b| b.value).sum::<i64>() + c.value
        },
    }
}

/// On one thread. Returns the results, and the seconds from the first event to the last result.
pub fn run<K: Numbered>(
    workload: Workload,
    input: &[Reading<K>],
    setting: Setting,
) -> (Checksum, f64) {
    let tokio = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    tokio.block_on(async {
        let (runtime, source) = (Runtime::embedded(), Source::recorded("x", setting.tolerance));
        let mut running = runtime.run(query(workload, &source, setting.stretch)).await.unwrap();
        let producer = runtime.producer(&source).unwrap();
        let fire = async {
            if setting.one_at_a_time {
                for event in input {
                    producer.fire(event.clone()).await.unwrap();
                }
            } else {
                producer.fire_all(input.iter().cloned()).await.unwrap();
            }
            producer.close();
        };
        let read = async {
            let mut checksum = Checksum::default();
            while let Some(results) = running.next_batch().await {
                results.unwrap().into_iter().for_each(|term| checksum.add(term));
            }
            checksum
        };
        let began = Instant::now();
        let ((), checksum) = tokio::join!(fire, read);
        (checksum, began.elapsed().as_secs_f64())
    })
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
