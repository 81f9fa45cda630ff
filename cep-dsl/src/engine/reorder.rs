//! Holds events until their turn.

use std::collections::{BTreeMap, VecDeque};

use smallvec::{SmallVec, smallvec};

use crate::arrival::{Arrival, Arrivals, Rank};

/// Batches that wait in line are joined up to this size.
const SMALL_BATCH: usize = 64;

/// Sorted runs of waiting events. A batch costs the same however many events wait.
pub(super) struct Reorder<K, T> {
    /// While all that waits has come one way and in order, it stays in its batches.
    in_line: VecDeque<Arrivals<K, T>>,
    /// Otherwise: the run that batches extend while they come in order.
    growing: VecDeque<Arrival<K, T>>,
    /// The other runs, by their first event and then their age.
    parked: BTreeMap<(Rank, u64), VecDeque<Arrival<K, T>>>,
    runs_parked: u64,
    waiting: usize,
}

#[inline]
fn turn<K, T>(event: &Arrival<K, T>) -> (Rank, u16) {
    (event.rank(), event.route.path)
}

impl<K, T> Reorder<K, T> {
    pub fn new() -> Self {
        let (in_line, growing, parked) = Default::default();
        Self { in_line, growing, parked, runs_parked: 0, waiting: 0 }
    }

    pub fn waiting(&self) -> usize {
        self.waiting
    }

    /// Adds a batch, and returns in order all events before the frontier.
    pub fn exchange(
        &mut self,
        batch: Arrivals<K, T>,
        sorted: bool,
        frontier: Rank,
    ) -> SmallVec<[Arrivals<K, T>; 2]> {
        let follows = |last: &Arrivals<K, T>| {
            batch.is_empty()
                || (last.route(0) == batch.route(0) && last.rank(last.len() - 1) <= batch.rank(0))
        };
        if sorted
            && self.growing.is_empty()
            && self.parked.is_empty()
            && self.in_line.back().is_none_or(follows)
        {
            return self.exchange_in_line(batch, frontier);
        }
        self.add(if sorted { Vec::from_iter(batch) } else { sort(batch) });

        let mut due = Vec::new();
        let mut runs = usize::from(move_due(&mut self.growing, frontier, &mut due));
        while let Some(first) = self.parked.first_entry().filter(|run| run.key().0 < frontier) {
            let mut run = first.remove();
            runs += usize::from(move_due(&mut run, frontier, &mut due));
            self.park(run);
        }
        if runs > 1 {
            due.sort_by(|a, b| a.time.cmp(&b.time).then_with(|| turn(a).cmp(&turn(b))));
        }
        self.waiting -= due.len();
        if due.is_empty() { SmallVec::new() } else { smallvec![due.into()] }
    }

    fn exchange_in_line(
        &mut self,
        batch: Arrivals<K, T>,
        frontier: Rank,
    ) -> SmallVec<[Arrivals<K, T>; 2]> {
        self.waiting += batch.len();
        match self.in_line.back_mut() {
            _ if batch.is_empty() => {}
            Some(last) if last.len() + batch.len() <= SMALL_BATCH => last.append(batch),
            _ => self.in_line.push_back(batch),
        }
        let mut due = SmallVec::<[_; 2]>::new();
        while let Some(whole) =
            self.in_line.pop_front_if(|batch| batch.rank(batch.len() - 1) < frontier)
        {
            due.push(whole);
        }
        due.extend(self.in_line.front_mut().and_then(|batch| batch.take_before(frontier)));
        self.waiting -= due.iter().map(Arrivals::len).sum::<usize>();
        due
    }

    fn leave_line(&mut self) {
        while let Some(batch) = self.in_line.pop_front() {
            self.growing.extend(batch);
        }
    }

    /// Adds events that are in order.
    pub fn add(&mut self, run: Vec<Arrival<K, T>>) {
        self.leave_line();
        self.waiting += run.len();
        match (self.growing.back(), run.first()) {
            (_, None) => {}
            (Some(last), Some(first)) if turn(last) <= turn(first) => self.growing.extend(run),
            _ => {
                let grown = std::mem::replace(&mut self.growing, run.into());
                self.park(grown);
            }
        }
    }

    fn park(&mut self, run: VecDeque<Arrival<K, T>>) {
        if let Some(first) = run.front() {
            self.runs_parked += 1;
            self.parked.insert((first.rank(), self.runs_parked), run);
        }
    }

    /// Removes the events whose keys `leaves` picks, and returns them in order.
    pub fn release(&mut self, leaves: &dyn Fn(&K) -> bool) -> Vec<Arrival<K, T>> {
        self.leave_line();
        let old = std::mem::replace(self, Self::new());
        let mut all: Vec<_> = old.parked.into_values().flatten().chain(old.growing).collect();
        all.sort_by_key(turn);
        let (leaving, staying) = all.into_iter().partition(|event| leaves(&event.key));
        self.add(staying);
        leaving
    }
}

/// Sorts one producer's batch, in which time and number decide.
fn sort<K, T>(batch: Arrivals<K, T>) -> Vec<Arrival<K, T>> {
    const PLACE_BITS: u32 = 20;
    let times = || batch.stamps.iter().map(|stamp| stamp.time.micros());
    let (least, most) = (times().min().unwrap_or(0), times().max().unwrap_or(0));
    let fits =
        batch.len() < 1 << PLACE_BITS && most.abs_diff(least) < 1 << (u64::BITS - PLACE_BITS);
    if !fits || !batch.stamps.is_sorted_by_key(|stamp| stamp.seq) {
        let mut events = Vec::from_iter(batch);
        events.sort_by_key(|event| (event.time, event.seq));
        return events;
    }
    // Plain integers sort several times faster than the events themselves.
    let packed = |(time, place): (i64, u64)| time.abs_diff(least) << PLACE_BITS | place;
    let mut order: Vec<_> = times().zip(0..).map(packed).collect();
    order.sort_unstable();
    let mut events: Vec<_> = batch.into_iter().map(Some).collect();
    let take = |packed: u64| events[packed as usize % (1 << PLACE_BITS)].take();
    order.into_iter().map(take).map(|event| event.expect("each place comes once")).collect()
}

fn move_due<K, T>(
    run: &mut VecDeque<Arrival<K, T>>,
    frontier: Rank,
    due: &mut Vec<Arrival<K, T>>,
) -> bool {
    let count = run.partition_point(|event| event.rank() < frontier);
    due.extend(run.drain(..count));
    count > 0
}
