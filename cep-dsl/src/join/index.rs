//! How a join finds the stored events that a new one may pair with.

use std::collections::HashMap;

use foldhash::fast::RandomState;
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
    type Index = Chains<K>;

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

/// Each key's entries as a linked list, newest first, so that a key costs no allocation.
pub struct Chains<K> {
    heads: HashMap<K, u32, RandomState>,
    links: Vec<Link>,
}

struct Link {
    previous: Option<u32>,
    /// The greatest `at` of this entry and all before it in the chain.
    greatest: i64,
}

impl<K> Default for Chains<K> {
    fn default() -> Self {
        Self { heads: HashMap::default(), links: Vec::new() }
    }
}

impl<K: Key> Index<K> for Chains<K> {
    type Spot = ();

    #[inline]
    fn insert(&mut self, key: &K, (): (), at: i64) {
        let previous = self.heads.insert(key.clone(), self.links.len() as u32);
        let greatest = previous.map_or(at, |entry| self.links[entry as usize].greatest.max(at));
        self.links.push(Link { previous, greatest });
    }

    #[inline]
    fn probe(&self, key: &K, (): (), least: i64, mut visit: impl FnMut(usize)) {
        let mut next = self.heads.get(key).copied();
        while let Some(entry) = next.map(|entry| entry as usize)
            && self.links[entry].greatest >= least
        {
            visit(entry);
            next = self.links[entry].previous;
        }
    }

    fn clear(&mut self) {
        self.heads.clear();
        self.heads.shrink_to(2 * self.links.len());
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
