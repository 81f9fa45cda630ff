//! The workloads in their plainest form, to check results for inputs and windows of any shape.

use std::collections::{BTreeMap, HashMap};

use crate::workloads::input::{A, B, C, Checksum, D, Event, Workload};

pub fn checksum(workload: Workload, events: &[Event], stretch: i64) -> Checksum {
    let mut by_key: HashMap<u32, Vec<Event>> = HashMap::new();
    events.iter().for_each(|event| by_key.entry(event.key).or_default().push(*event));
    let mut checksum = Checksum::default();
    for (key, mut events) in by_key {
        events.sort_by_key(|event| event.ts);
        one_key(workload, key.into(), &events, 1_000 * stretch, &mut checksum);
    }
    checksum
}

fn one_key(workload: Workload, key: i64, events: &[Event], unit: i64, checksum: &mut Checksum) {
    let after = |at: usize, span: i64| {
        events[at + 1..].iter().take_while(move |it| it.ts - events[at].ts < span)
    };
    let firsts = (0..events.len()).filter(|&at| events[at].kind == A);
    match workload {
        Workload::W1 => {
            let passing = events.iter().filter(|it| it.value > 500 && it.kind != D);
            passing.for_each(|it| checksum.add(key + 2 * it.value + 1));
        }
        Workload::W2 => {
            for window in events.chunk_by(|a, b| a.ts / unit == b.ts / unit) {
                let mean =
                    window.iter().map(|it| it.value).sum::<i64>() as f64 / window.len() as f64;
                checksum.add(key + (mean * 1000.0).round() as i64);
            }
        }
        Workload::W3 => {
            let mut greatest = BTreeMap::new();
            for second in events.chunk_by(|a, b| a.ts / 1_000 == b.ts / 1_000) {
                let value = second.iter().map(|it| it.value).max();
                for back in 0..30 * unit / 1_000 {
                    let held = greatest.entry(second[0].ts / 1_000 - back).or_insert(value);
                    *held = value.max(*held);
                }
            }
            greatest.into_values().flatten().for_each(|value| checksum.add(key + value));
        }
        Workload::W4 => {
            for (at, earlier) in events.iter().enumerate().filter(|(_, it)| it.kind <= B) {
                let partners = after(at, unit).filter(|later| later.kind == A + B - earlier.kind);
                partners.for_each(|later| checksum.add(earlier.value + later.value));
            }
        }
        Workload::W5 | Workload::W7 => {
            for at in firsts {
                let mut later = after(at, 10 * unit);
                let Some(b) = later.find(|it| it.kind == B) else { continue };
                let mut sum = events[at].value + b.value;
                for event in later {
                    if event.kind == C {
                        checksum.add(sum + event.value);
                        break;
                    } else if event.kind == B && workload == Workload::W7 {
                        sum += event.value;
                    }
                }
            }
        }
        Workload::W6 => {
            let unanswered = firsts.filter(|&at| after(at, 5 * unit).all(|it| it.kind != B));
            unanswered.for_each(|at| checksum.add(key + events[at].value));
        }
    }
}
