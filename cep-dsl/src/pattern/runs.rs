//! The open matches, and the index that leads an event to those that it can advance.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::{Key, Timestamp};

/// An open match.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Run<K, C> {
    pub start: Timestamp,
    /// The numbers of its first and latest events in the matcher's input.
    pub first: u64,
    pub last: u64,
    pub last_time: Timestamp,
    /// Grows with each run that is made; 0 for a free slot.
    pub id: u64,
    /// When counting: how many matches it stands for. Otherwise: the event that a skip goes to.
    pub note: u64,
    pub state: u32,
    /// A bit for each step under which it is filed.
    pub filed: u32,
    /// Changes whenever its slot's entries in the index become void.
    pub version: u32,
    pub key: K,
    pub captures: C,
}

/// A run's entry in the index. Entries are not removed when the run moves on, only found void.
#[derive(Clone, Copy)]
pub(super) struct Waiter {
    pub slot: u32,
    pub version: u32,
}

/// Runs in slots that are reused.
pub(super) struct Slab<K, C> {
    pub runs: Vec<Run<K, C>>,
    free: Vec<u32>,
}

impl<K, C: Default> Slab<K, C> {
    pub fn new() -> Self {
        Self { runs: Vec::new(), free: Vec::new() }
    }

    pub fn open(&self) -> usize {
        self.runs.len() - self.free.len()
    }

    #[inline]
    pub fn insert(&mut self, mut run: Run<K, C>) -> u32 {
        run.filed = 0;
        match self.free.pop() {
            Some(slot) => {
                run.version = self.runs[slot as usize].version;
                self.runs[slot as usize] = run;
                slot
            }
            None => {
                self.runs.push(run);
                self.runs.len() as u32 - 1
            }
        }
    }

    #[inline]
    pub fn remove(&mut self, slot: u32) {
        let run = &mut self.runs[slot as usize];
        (run.id, run.version) = (0, run.version.wrapping_add(1));
        if std::mem::needs_drop::<C>() {
            run.captures = C::default();
        }
        self.free.push(slot);
    }

    pub fn remove_if(&mut self, mut gone: impl FnMut(&Run<K, C>) -> bool) {
        for slot in 0..self.runs.len() {
            if self.runs[slot].id != 0 && gone(&self.runs[slot]) {
                self.remove(slot as u32);
            }
        }
    }

    pub fn drain(&mut self) -> Vec<Run<K, C>> {
        let mut runs = std::mem::replace(self, Self::new()).runs;
        runs.retain(|run| run.id != 0);
        runs
    }
}

pub(super) type Waiters = SmallVec<[Waiter; 3]>;

struct Bucket<K> {
    key: K,
    /// What its runs demand of an event by equality conditions, hashed.
    shared: u32,
    waiters: Waiters,
}

/// For each step: the runs that wait for it, by key and equality conditions.
pub(super) struct Index<K> {
    hasher: RandomState,
    by_step: Vec<HashTable<Bucket<K>>>,
}

/// A key with its hash, which is computed once for all steps.
pub(super) struct Hashed<'a, K>(&'a K, u64);

#[inline]
fn mix(key_hash: u64, shared: u32) -> u64 {
    key_hash ^ u64::from(shared).wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

impl<K: Key> Index<K> {
    pub fn new(steps: usize) -> Self {
        Self {
            hasher: RandomState::default(),
            by_step: (0..steps).map(|_| HashTable::new()).collect(),
        }
    }

    #[inline]
    pub fn hash<'a>(&self, key: &'a K) -> Hashed<'a, K> {
        Hashed(key, self.hasher.hash_one(key))
    }

    #[inline]
    pub fn waiters(&mut self, step: usize, key: &Hashed<K>, shared: u32) -> Option<&mut Waiters> {
        let is_it = |bucket: &Bucket<K>| bucket.key == *key.0 && bucket.shared == shared;
        self.by_step[step].find_mut(mix(key.1, shared), is_it).map(|bucket| &mut bucket.waiters)
    }

    #[inline]
    pub fn file(&mut self, step: usize, key: &Hashed<K>, shared: u32, waiter: Waiter) {
        match self.waiters(step, key, shared) {
            Some(waiters) => waiters.push(waiter),
            None => self.add_bucket(step, key, shared, waiter),
        }
    }

    fn add_bucket(&mut self, step: usize, key: &Hashed<K>, shared: u32, waiter: Waiter) {
        let bucket = Bucket { key: key.0.clone(), shared, waiters: smallvec::smallvec![waiter] };
        let rehash = |bucket: &Bucket<K>| mix(self.hasher.hash_one(&bucket.key), bucket.shared);
        self.by_step[step].insert_unique(mix(key.1, shared), bucket, rehash);
    }

    /// Drops void entries and the buckets that they leave empty. Returns how many entries remain.
    pub fn sweep(&mut self, valid: impl Fn(&Waiter) -> bool) -> usize {
        let mut entries = 0;
        for buckets in &mut self.by_step {
            buckets.retain(|bucket| {
                bucket.waiters.retain(|waiter| valid(waiter));
                entries += bucket.waiters.len();
                !bucket.waiters.is_empty()
            });
            if buckets.capacity() > 8 * buckets.len() {
                let rehash =
                    |bucket: &Bucket<K>| mix(self.hasher.hash_one(&bucket.key), bucket.shared);
                buckets.shrink_to(2 * buckets.len(), rehash);
            }
        }
        entries
    }

    pub fn keys(&self) -> impl Iterator<Item = &K> {
        self.by_step.iter().flatten().map(|bucket| &bucket.key)
    }
}
