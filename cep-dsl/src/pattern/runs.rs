//! The open matches.

use serde::{Deserialize, Serialize};

use crate::Timestamp;
use crate::slots::Slot;

/// A run's place in the [`Slab`].
pub(super) type Place = u32;

/// An open match. All but its captures fill one cache line.
#[derive(Clone, Serialize, Deserialize)]
#[repr(C, align(64))]
pub(super) struct Run<C> {
    pub start: Timestamp,
    /// The numbers of its first and latest events in the matcher's input.
    pub first: u64,
    pub last: u64,
    pub last_time: Timestamp,
    /// Grows with each run that is made; 0 for a free place.
    pub id: u64,
    /// When counting: how many matches it stands for. Otherwise: the event that a skip goes to.
    pub note: u64,
    pub state: u32,
    /// A bit for each step under which it is filed.
    pub filed: u32,
    /// Changes whenever the index's entries for its place become void.
    pub version: u32,
    pub key: Slot,
    pub captures: C,
}

impl<C> Run<C> {
    /// Takes it out of every list and state. No open run is in the first state.
    #[inline(always)]
    pub fn retire(&mut self) {
        (self.version, self.state) = (self.version.wrapping_add(1), 0);
    }
}

/// Runs in places that are reused.
#[derive(Default)]
pub(super) struct Slab<C> {
    pub runs: Vec<Run<C>>,
    free: Vec<Place>,
}

impl<C: Default> Slab<C> {
    pub fn open(&self) -> usize {
        self.runs.len() - self.free.len()
    }

    #[inline(always)]
    pub fn insert(&mut self, mut run: Run<C>) -> Place {
        run.filed = 0;
        let Some(place) = self.free.pop() else {
            self.runs.push(run);
            return self.runs.len() as Place - 1;
        };
        run.version = self[place].version;
        self[place] = run;
        place
    }

    #[inline(always)]
    pub fn remove(&mut self, place: Place) {
        let run = &mut self[place];
        run.id = 0;
        run.retire();
        if std::mem::needs_drop::<C>() {
            run.captures = C::default();
        }
        self.free.push(place);
    }

    pub fn into_runs(self) -> impl Iterator<Item = Run<C>> {
        self.runs.into_iter().filter(|run| run.id != 0)
    }
}

impl<C> std::ops::Index<Place> for Slab<C> {
    type Output = Run<C>;
    #[inline(always)]
    fn index(&self, place: Place) -> &Run<C> {
        &self.runs[place as usize]
    }
}

impl<C> std::ops::IndexMut<Place> for Slab<C> {
    #[inline(always)]
    fn index_mut(&mut self, place: Place) -> &mut Run<C> {
        &mut self.runs[place as usize]
    }
}
