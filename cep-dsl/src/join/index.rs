//! How a join finds the stored events that a new one may pair with.

use std::collections::HashMap;
use std::hash::BuildHasher;

use foldhash::quality::RandomState;
use rstar::RTree;
use rstar::primitives::GeomWithData;

use crate::{Fault, Key, Length, Position, Shared};

/// Where events are, as far as a join cares.
pub trait Locator<K, L, R>: Shared {
    /// Finds entries by key and spot.
    type Index: Index<K>;
    fn left_spot(&self, left: &L) -> Result<Spot<Self::Index, K>, Fault>;
    fn right_spot(&self, right: &R) -> Result<Spot<Self::Index, K>, Fault>;
    /// The exact test, for candidates that the index found.
    fn close(&self, left: &L, right: &R) -> bool;
    fn flaw(&self) -> Option<String>;
}

pub type Spot<I, K> = <I as Index<K>>::Spot;

/// An index over entries that are numbered from 0 as they are inserted, and dropped all at once.
pub trait Index<K>: Default + Send + 'static {
    type Spot: Copy;
    fn insert(&mut self, key: &K, spot: Self::Spot, at: i64);
    /// Visits at least every entry of that key and spot whose `at` is `least` or more.
    fn probe(&self, key: &K, spot: Self::Spot, least: i64, visit: impl FnMut(usize));
    fn clear(&mut self);
}

/// Pairs by key alone.
pub struct ByKey;

impl<K: Key, L, R> Locator<K, L, R> for ByKey {
    type Index = Chains;

    fn left_spot(&self, _: &L) -> Result<(), Fault> {
        Ok(())
    }

    fn right_spot(&self, _: &R) -> Result<(), Fault> {
        Ok(())
    }

    fn close(&self, _: &L, _: &R) -> bool {
        true
    }

    fn flaw(&self) -> Option<String> {
        None
    }
}

/// Entries in linked lists by the hash of their key, newest first. Inserting compares nothing, and
/// a key costs no allocation.
#[derive(Default)]
pub struct Chains {
    hasher: RandomState,
    /// A power of two, and at least one for each entry.
    buckets: Vec<Bucket>,
    links: Vec<Link>,
}

#[derive(Clone, Copy, Default)]
struct Bucket {
    /// Entries are counted from 1 here, so that 0 is none.
    newest: u32,
    /// One bit for each hash in the list, which spares most probes a walk in vain.
    tags: u32,
}

#[derive(Clone, Copy)]
struct Link {
    previous: u32,
    hash: u32,
    /// The greatest `at` of this entry and all inserted before it.
    greatest: i64,
}

#[inline(always)]
fn tag(hash: u32) -> u32 {
    1 << (hash >> 27)
}

impl Chains {
    /// Puts an entry at the front of its list, and returns the one that was there.
    #[inline(always)]
    fn link(buckets: &mut [Bucket], hash: u32, entry: usize) -> u32 {
        let bucket = &mut buckets[hash as usize & (buckets.len() - 1)];
        bucket.tags |= tag(hash);
        std::mem::replace(&mut bucket.newest, entry as u32 + 1)
    }

    #[cold]
    fn grow(&mut self) {
        self.buckets = vec![Bucket::default(); (2 * self.buckets.len()).max(4)];
        for (entry, link) in self.links.iter_mut().enumerate() {
            link.previous = Self::link(&mut self.buckets, link.hash, entry);
        }
    }
}

impl<K: Key> Index<K> for Chains {
    type Spot = ();

    #[inline(always)]
    fn insert(&mut self, key: &K, (): (), at: i64) {
        if self.links.len() == self.buckets.len() {
            self.grow();
        }
        let hash = self.hasher.hash_one(key) as u32;
        let previous = Self::link(&mut self.buckets, hash, self.links.len());
        let greatest = self.links.last().map_or(at, |last| last.greatest.max(at));
        self.links.push(Link { previous, hash, greatest });
    }

    #[inline(always)]
    fn probe(&self, key: &K, (): (), least: i64, mut visit: impl FnMut(usize)) {
        let hash = self.hasher.hash_one(key) as u32;
        let bucket = self.buckets.get(hash as usize & self.buckets.len().wrapping_sub(1));
        let Some(&Bucket { newest, .. }) = bucket.filter(|it| it.tags & tag(hash) != 0) else {
            return;
        };
        let mut entry = (newest as usize).wrapping_sub(1);
        while let Some(link) = self.links.get(entry).filter(|link| link.greatest >= least) {
            if link.hash == hash {
                visit(entry);
            }
            entry = (link.previous as usize).wrapping_sub(1);
        }
    }

    fn clear(&mut self) {
        self.buckets = vec![Bucket::default(); self.links.len().next_power_of_two()];
        self.links.clear();
    }
}

/// Pairs by key and distance.
pub struct Near<F, G> {
    pub distance: Length,
    pub left_at: F,
    pub right_at: G,
}

#[derive(Clone, Copy)]
pub struct Sphere {
    centre: [f64; 3],
    radius: f64,
}

impl<F, G> Near<F, G> {
    fn around(&self, position: Position) -> Result<Sphere, Fault> {
        if !position.is_on_earth() {
            let (latitude, longitude) = (position.latitude(), position.longitude());
            return Err(Fault::new(format!(
                "latitude {latitude}, longitude {longitude} is not a place on Earth"
            )));
        }
        // A millimetre more, so that rounding hides no candidate.
        Ok(Sphere { centre: position.in_space(), radius: self.distance.value + 1e-3 })
    }
}

impl<K: Key, L, R, F, G> Locator<K, L, R> for Near<F, G>
where
    F: Fn(&L) -> Position + Shared,
    G: Fn(&R) -> Position + Shared,
{
    type Index = Trees<K>;

    fn left_spot(&self, left: &L) -> Result<Sphere, Fault> {
        self.around((self.left_at)(left))
    }

    fn right_spot(&self, right: &R) -> Result<Sphere, Fault> {
        self.around((self.right_at)(right))
    }

    fn close(&self, left: &L, right: &R) -> bool {
        (self.left_at)(left).distance_to((self.right_at)(right)) < self.distance
    }

    fn flaw(&self) -> Option<String> {
        let metres = self.distance.value;
        (metres.is_nan() || metres <= 0.0)
            .then(|| format!("a distance must be more than zero, not {metres} m"))
    }
}

/// An R-tree for each key.
pub struct Trees<K> {
    trees: HashMap<K, RTree<GeomWithData<[f64; 3], usize>>, RandomState>,
    entries: usize,
}

impl<K> Default for Trees<K> {
    fn default() -> Self {
        Self { trees: HashMap::default(), entries: 0 }
    }
}

impl<K: Key> Index<K> for Trees<K> {
    type Spot = Sphere;

    fn insert(&mut self, key: &K, spot: Sphere, _: i64) {
        let tree = self.trees.entry(key.clone()).or_default();
        tree.insert(GeomWithData::new(spot.centre, self.entries));
        self.entries += 1;
    }

    fn probe(&self, key: &K, spot: Sphere, _: i64, mut visit: impl FnMut(usize)) {
        if let Some(tree) = self.trees.get(key) {
            let near = tree.locate_within_distance(spot.centre, spot.radius * spot.radius);
            near.for_each(|point| visit(point.data));
        }
    }

    fn clear(&mut self) {
        *self = Self::default();
    }
}
