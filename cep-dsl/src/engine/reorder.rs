//! Holds events until their turn.

use std::collections::{BTreeMap, VecDeque};

use crate::arrival::{Arrival, Arrivals, Rank};

/// Sorted runs of waiting events. A batch costs the same however many events wait.
pub(super) struct Reorder<K, T> {
    /// The run that batches extend while they come in order.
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
        Self { growing: VecDeque::new(), parked: BTreeMap::new(), runs_parked: 0, waiting: 0 }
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
    ) -> Arrivals<K, T> {
        let last = batch.len().checked_sub(1);
        if self.waiting == 0 && last.is_none_or(|last| sorted && batch.rank(last) < frontier) {
            return batch;
        }
        let mut batch = Vec::from_iter(batch);
        if !sorted {
            // One producer's batch: time and number decide.
            batch.sort_by_key(|event| (event.time, event.seq));
        }
        self.add(batch);

        let mut due = Vec::new();
        let mut runs = usize::from(move_due(&mut self.growing, frontier, &mut due));
        while let Some(first) = self.parked.first_entry().filter(|run| run.key().0 < frontier) {
            let mut run = first.remove();
            runs += usize::from(move_due(&mut run, frontier, &mut due));
            self.park(run);
        }
        if runs > 1 {
            due.sort_by_key(turn);
        }
        self.waiting -= due.len();
        due.into()
    }

    /// Adds events that are in order.
    pub fn add(&mut self, run: Vec<Arrival<K, T>>) {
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
        let old = std::mem::replace(self, Self::new());
        let mut all: Vec<_> = old.parked.into_values().flatten().chain(old.growing).collect();
        all.sort_by_key(turn);
        let (leaving, staying) = all.into_iter().partition(|event| leaves(&event.key));
        self.add(staying);
        leaving
    }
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
