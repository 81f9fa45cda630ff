//! Numbers for keys, so that state can lie in plain arrays.

use std::collections::HashMap;

use foldhash::fast::RandomState;

use crate::Key;

/// A key's number. Keys are numbered from 0 as they are first seen.
pub(crate) type Slot = u32;

/// The table holds only numbers and so stays in cache, and a batch's lookups overlap since none
/// depends on another. Its hash is seeded at random, against colliding keys.
pub(crate) struct Slots<K> {
    by_key: HashMap<K, Slot, RandomState>,
    keys: Vec<K>,
}

impl<K> Default for Slots<K> {
    fn default() -> Self {
        Self { by_key: HashMap::default(), keys: Vec::new() }
    }
}

impl<K: Key> Slots<K> {
    #[inline]
    pub fn find(&self, key: &K) -> Option<Slot> {
        self.by_key.get(key).copied()
    }

    #[inline]
    pub fn find_or_add(&mut self, key: &K) -> Slot {
        self.find(key).unwrap_or_else(|| self.add(key))
    }

    #[inline(never)]
    fn add(&mut self, key: &K) -> Slot {
        let slot = Slot::try_from(self.keys.len()).expect("an operator holds under 2^32 keys");
        self.by_key.insert(key.clone(), slot);
        self.keys.push(key.clone());
        slot
    }

    /// By slot.
    pub fn keys(&self) -> &[K] {
        &self.keys
    }

    pub fn into_keys(self) -> Vec<K> {
        self.keys
    }
}
