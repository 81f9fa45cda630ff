//! The limit: for each workload, a loop written for that one query, with a hash map by key.
//!
//! The loops lean on what [`events`](super::input::events) guarantees and an engine cannot assume:
//! time order, small values that are not negative, and a fixed number of events a second.
//! None is inlined: sharing one function with the others makes a loop slower.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::input::{A, B, C, Checksum, D, EVENTS_PER_MS, Event, Workload};

const SECOND: i64 = 1000;
const EVENTS_PER_SECOND: usize = EVENTS_PER_MS * SECOND as usize;

/// Answers `workload` over `events`.
pub fn run(workload: Workload, events: &[Event]) -> Checksum {
    match workload {
        Workload::W1 => filter(events),
        Workload::W2 => tumbling_mean(events),
        Workload::W3 => hopping_max(events),
        Workload::W4 => sliding_join(events),
        Workload::W5 => sequence::<false>(events),
        Workload::W6 => absence(events),
        Workload::W7 => sequence::<true>(events),
    }
}

/// Arithmetic instead of a branch, which random input would mispredict.
#[inline(always)]
fn add_if(checksum: &mut Checksum, condition: bool, term: i64) {
    checksum.count += u64::from(condition);
    checksum.sum += i64::from(condition) * term;
}

#[inline(never)]
fn filter(events: &[Event]) -> Checksum {
    let mut checksum = Checksum::default();
    for event in events {
        let passes = (event.value > 500) & (event.kind != D);
        add_if(&mut checksum, passes, i64::from(event.key) + 2 * event.value + 1);
    }
    checksum
}

#[derive(Default)]
struct Mean {
    sum: i64,
    count: i64,
}

#[inline(never)]
fn tumbling_mean(events: &[Event]) -> Checksum {
    let mut checksum = Checksum::default();
    // Entries outlive their window, so that a lookup nearly always hits.
    let mut means = FxHashMap::<u32, Mean>::default();
    let mut close_window = |means: &mut FxHashMap<u32, Mean>, keys: &[u32]| {
        for &key in keys {
            let Mean { sum, count } = std::mem::take(means.entry(key).or_default());
            checksum.add(i64::from(key) + (sum as f64 / count as f64 * 1000.0).round() as i64);
        }
    };

    let mut window_keys = vec![0; EVENTS_PER_SECOND];
    let mut key_count = 0;
    let mut window_end = SECOND;
    for event in events {
        if event.ts >= window_end {
            close_window(&mut means, &window_keys[..key_count]);
            key_count = 0;
            window_end = (event.ts / SECOND + 1) * SECOND;
        }
        let mean = means.entry(event.key).or_default();
        // Always written, kept only if the key is new to this window: no branch to mispredict.
        window_keys[key_count] = event.key;
        key_count += usize::from(mean.count == 0);
        mean.sum += event.value;
        mean.count += 1;
    }
    close_window(&mut means, &window_keys[..key_count]);
    checksum
}

#[inline(never)]
fn hopping_max(events: &[Event]) -> Checksum {
    const PANES: usize = 30;
    /// A ring of one maximum a second, stored plus one so that zero means "no event".
    type Panes = [i32; PANES];

    let mut checksum = Checksum::default();
    let mut panes_by_key = FxHashMap::<u32, Panes>::default();
    let mut close_window = |panes_by_key: &mut FxHashMap<u32, Panes>, second: usize| {
        let oldest = (second + 1) % PANES;
        panes_by_key.retain(|&key, panes| {
            let max = panes.iter().fold(0, |max, &pane| max.max(pane));
            if max > 0 {
                checksum.add(i64::from(key) + i64::from(max) - 1);
            }
            panes[oldest] = 0;
            max > 0
        });
    };

    let mut second = 0;
    for event in events {
        while event.ts >= (second as i64 + 1) * SECOND {
            close_window(&mut panes_by_key, second);
            second += 1;
        }
        let pane = &mut panes_by_key.entry(event.key).or_default()[second % PANES];
        *pane = (*pane).max(event.value as i32 + 1);
    }
    for second in second..second + PANES {
        close_window(&mut panes_by_key, second);
    }
    checksum
}

/// An event in the join's ring, linked to the one before it of the same key and side.
#[derive(Clone, Copy, Default)]
struct Link {
    ts: i64,
    value: i64,
    previous: u32,
}

#[inline(never)]
fn sliding_join(events: &[Event]) -> Checksum {
    // Holds more than a window of events, so whatever is overwritten has expired.
    const RING: usize = (EVENTS_PER_SECOND + 1).next_power_of_two();

    let mut checksum = Checksum::default();
    let mut ring = vec![Link::default(); RING];
    let mut newest_by_key = FxHashMap::<u32, [u32; 2]>::default();
    // Starting a lap ahead makes a new key's position, zero, read as overwritten.
    let mut next = RING as u32;
    for event in events {
        if event.kind > B {
            continue;
        }
        let side = usize::from(event.kind);
        let newest = newest_by_key.entry(event.key).or_default();
        let mut position = newest[1 - side];
        while next - position < RING as u32 {
            let partner = ring[position as usize % RING];
            if event.ts - partner.ts >= SECOND {
                break;
            }
            checksum.add(partner.value + event.value);
            position = partner.previous;
        }
        ring[next as usize % RING] =
            Link { ts: event.ts, value: event.value, previous: newest[side] };
        newest[side] = next;
        next += 1;
    }
    checksum
}

struct PartialMatch {
    start: i64,
    sum: i64,
}

/// One key's partial matches, oldest first. The first `with_b` of them wait for a C.
#[derive(Default)]
struct PartialMatches {
    all: Vec<PartialMatch>,
    with_b: usize,
}

#[inline(never)]
fn sequence<const TAKES_EVERY_B: bool>(events: &[Event]) -> Checksum {
    let mut checksum = Checksum::default();
    let mut partials_by_key = FxHashMap::<u32, PartialMatches>::default();
    for event in events {
        if event.kind == D {
            continue;
        }
        let PartialMatches { all, with_b } = partials_by_key.entry(event.key).or_default();
        match event.kind {
            A => all.push(PartialMatch { start: event.ts, sum: event.value }),
            B => {
                let first_taker = if TAKES_EVERY_B { 0 } else { *with_b };
                for partial in &mut all[first_taker..] {
                    partial.sum += event.value;
                }
                *with_b = all.len();
            }
            C if *with_b > 0 => {
                // Expiry is checked only here, which saves keeping timers.
                for partial in all.drain(..*with_b) {
                    let in_time = event.ts - partial.start < 10 * SECOND;
                    add_if(&mut checksum, in_time, partial.sum + event.value);
                }
                *with_b = 0;
            }
            _ => {}
        }
    }
    checksum
}

/// An A whose deadline has not passed yet.
#[derive(Clone, Copy)]
struct Waiting {
    ts: i64,
    index: usize,
    key: u32,
    value: i32,
}

impl Waiting {
    /// Counts this A unless a B has followed it.
    #[inline(always)]
    fn settle(self, last_b_by_key: &mut FxHashMap<u32, usize>, checksum: &mut Checksum) {
        // A key without a B reads as index zero, which follows nothing.
        let last_b = *last_b_by_key.entry(self.key).or_default();
        add_if(checksum, last_b <= self.index, i64::from(self.key) + i64::from(self.value));
    }
}

#[inline(never)]
fn absence(events: &[Event]) -> Checksum {
    let mut checksum = Checksum::default();
    let mut last_b_by_key = FxHashMap::<u32, usize>::default();
    let mut waiting = VecDeque::<Waiting>::new();
    for (index, &Event { ts, value, key, kind }) in events.iter().enumerate() {
        while let Some(&a) = waiting.front()
            && ts - a.ts >= 5 * SECOND
        {
            waiting.pop_front();
            a.settle(&mut last_b_by_key, &mut checksum);
        }
        match kind {
            A => waiting.push_back(Waiting { ts, index, key, value: value as i32 }),
            B => *last_b_by_key.entry(key).or_default() = index,
            _ => {}
        }
    }
    for a in waiting {
        a.settle(&mut last_b_by_key, &mut checksum);
    }
    checksum
}
