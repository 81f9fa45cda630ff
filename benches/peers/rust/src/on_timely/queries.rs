//! The logic of the timely operators, with the same tricks as the limit loops.

use rustc_hash::FxHashMap;

use crate::input::{A, B, D, Event};

/// Turns batches of events, in time order, into checksum terms.
pub trait Query: Default + 'static {
    /// Appends the terms of the results that `events` complete.
    fn process(&mut self, events: &[Event], terms: &mut Vec<i64>);

    /// Appends the terms of the results that the end of the input completes.
    fn finish(&mut self, _terms: &mut Vec<i64>) {}
}

/// W1.
#[derive(Default)]
pub struct Filter;

impl Query for Filter {
    fn process(&mut self, events: &[Event], terms: &mut Vec<i64>) {
        append_kept(terms, events, |event| {
            let term = i64::from(event.key) + 2 * event.value + 1;
            (term, (event.value > 500) & (event.kind != D))
        });
    }
}

/// A `filter_map` without a branch, which random input would mispredict: every item is written,
/// and overwritten by the next unless it is kept.
fn append_kept<T: Copy + Default>(
    output: &mut Vec<T>,
    events: &[Event],
    mut item_and_keep: impl FnMut(&Event) -> (T, bool),
) {
    let mut len = output.len();
    output.resize(len + events.len(), T::default());
    let slots = output.as_mut_slice();
    for event in events {
        let (item, keep) = item_and_keep(event);
        slots[len] = item;
        len += usize::from(keep);
    }
    output.truncate(len);
}

/// W2.
#[derive(Default)]
pub struct TumblingMean {
    /// Entries outlive their window, so that a lookup nearly always hits.
    means: FxHashMap<u32, Mean>,
    window_keys: Vec<u32>,
    window_end: i64,
}

#[derive(Default)]
struct Mean {
    sum: i64,
    count: i64,
}

impl TumblingMean {
    const WINDOW_MS: i64 = 1000;

    fn close_window(&mut self, terms: &mut Vec<i64>) {
        terms.extend(self.window_keys.drain(..).map(|key| {
            let Mean { sum, count } = std::mem::take(self.means.entry(key).or_default());
            i64::from(key) + (sum as f64 / count as f64 * 1000.0).round() as i64
        }));
    }
}

impl Query for TumblingMean {
    fn process(&mut self, mut events: &[Event], terms: &mut Vec<i64>) {
        while let Some(first) = events.first() {
            if first.ts >= self.window_end {
                self.close_window(terms);
                self.window_end = (first.ts / Self::WINDOW_MS + 1) * Self::WINDOW_MS;
            }
            let (in_window, later) =
                events.split_at(events.partition_point(|event| event.ts < self.window_end));
            append_kept(&mut self.window_keys, in_window, |event| {
                let mean = self.means.entry(event.key).or_default();
                mean.sum += event.value;
                mean.count += 1;
                (event.key, mean.count == 1)
            });
            events = later;
        }
    }

    fn finish(&mut self, terms: &mut Vec<i64>) {
        self.close_window(terms);
    }
}

/// W5.
#[derive(Default)]
pub struct Sequence {
    partials_by_key: FxHashMap<u32, PartialMatches>,
}

/// One key's partial matches, oldest first. The first `with_b` of them wait for a C.
#[derive(Default)]
struct PartialMatches {
    all: Vec<PartialMatch>,
    with_b: usize,
}

struct PartialMatch {
    start: i64,
    sum: i64,
}

impl Sequence {
    const WITHIN_MS: i64 = 10_000;
}

impl Query for Sequence {
    fn process(&mut self, events: &[Event], terms: &mut Vec<i64>) {
        for event in events.iter().filter(|event| event.kind != D) {
            let PartialMatches { all, with_b } = self.partials_by_key.entry(event.key).or_default();
            match event.kind {
                A => all.push(PartialMatch { start: event.ts, sum: event.value }),
                B => {
                    all[*with_b..].iter_mut().for_each(|partial| partial.sum += event.value);
                    *with_b = all.len();
                }
                _ if *with_b > 0 => {
                    let completed = all.drain(..std::mem::take(with_b));
                    for partial in completed.filter(|p| event.ts - p.start < Self::WITHIN_MS) {
                        terms.push(partial.sum + event.value);
                    }
                }
                _ => {}
            }
        }
    }
}
