//! The stretch of time that events are being added to.

use std::ops::Range;

use crate::aggregate::Aggregates;
use crate::slots::{Slot, Slots};
use crate::{Arrivals, Fault, Key};

/// A state for each key. Keys keep their slots when it closes.
pub(super) struct OpenSlice<K, S> {
    slots: Slots<K>,
    /// By slot.
    states: Vec<S>,
    is_used: Vec<bool>,
    /// The slots that have events.
    used: Vec<Slot>,
}

impl<K, S> Default for OpenSlice<K, S> {
    fn default() -> Self {
        Self { slots: Slots::default(), states: Vec::new(), is_used: Vec::new(), used: Vec::new() }
    }
}

impl<K: Key, S> OpenSlice<K, S> {
    pub fn fill<T>(
        &mut self,
        fold: &impl Aggregates<T, State = S>,
        events: &Arrivals<K, T>,
        range: Range<usize>,
    ) {
        let first = self.used.len();
        self.used.extend(events.keys[range.clone()].iter().map(|key| self.slots.find_or_add(key)));
        self.make_room(fold);

        // Each event's slot is overwritten or kept: whether a key is new to the slice is a coin
        // toss, which a branch would often guess wrong.
        let (slots, states, is_used) =
            (&mut self.used[first..], &mut self.states[..], &mut self.is_used[..]);
        let mut new = 0;
        for (at, value) in events.values[range].iter().enumerate() {
            let slot = slots[at];
            fold.include(&mut states[slot as usize], value);
            slots[new] = slot;
            new += usize::from(!std::mem::replace(&mut is_used[slot as usize], true));
        }
        self.used.truncate(first + new);
    }

    fn make_room<T>(&mut self, fold: &impl Aggregates<T, State = S>) {
        self.states.resize_with(self.slots.keys().len(), || fold.blank());
        self.is_used.resize(self.states.len(), false);
    }

    /// Takes out the state of each key that has events.
    #[inline]
    pub fn close<T>(
        &mut self,
        fold: &impl Aggregates<T, State = S>,
        mut each: impl FnMut(Slot, &K, S) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        for slot in self.used.drain(..) {
            self.is_used[slot as usize] = false;
            let state = std::mem::replace(&mut self.states[slot as usize], fold.blank());
            each(slot, &self.slots.keys()[slot as usize], state)?;
        }
        Ok(())
    }

    pub fn used(&self) -> &[Slot] {
        &self.used
    }

    /// Has [`close`](Self::close) go by key.
    pub fn sort_used(&mut self) {
        self.used.sort_unstable_by_key(|&slot| &self.slots.keys()[slot as usize]);
    }

    /// By slot.
    pub fn keys(&self) -> &[K] {
        self.slots.keys()
    }

    /// By slot: each key, with its state if it has events.
    pub fn into_keys(self) -> impl Iterator<Item = (K, Option<S>)> {
        let states =
            self.states.into_iter().zip(self.is_used).map(|(state, used)| used.then_some(state));
        self.slots.into_keys().into_iter().zip(states)
    }

    pub fn adopt<T>(
        &mut self,
        fold: &impl Aggregates<T, State = S>,
        key: &K,
        state: Option<S>,
    ) -> Slot {
        let slot = self.slots.find_or_add(key);
        self.make_room(fold);
        if let Some(state) = state {
            (self.states[slot as usize], self.is_used[slot as usize]) = (state, true);
            self.used.push(slot);
        }
        slot
    }
}
