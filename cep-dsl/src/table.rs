//! State by key.

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use crate::{Key, Span, Timestamp};

/// Seeded at random against colliding keys, yet iterated in an order that the input alone decides.
pub(crate) type Table<K, V> = IndexMap<K, V, RandomState>;

/// Removes and returns the entries whose keys `leaves` picks.
pub(crate) fn release<K: Key, V>(
    table: &mut Table<K, V>,
    leaves: &dyn Fn(&K) -> bool,
) -> Vec<(K, V)> {
    let (leaving, staying): (Vec<_>, _) = table.drain(..).partition(|(key, _)| leaves(key));
    *table = Table::from_iter(staying);
    leaving
}

/// Drops the entries that `keep` rejects, and the room that a past crowd of keys left behind.
pub(crate) fn prune<K: Key, V>(table: &mut Table<K, V>, mut keep: impl FnMut(&mut V) -> bool) {
    table.retain(|_, value| keep(value));
    if table.capacity() > 8 * table.len() {
        table.shrink_to(2 * table.len());
    }
}

/// Paces the clearing of state that lapses some time after its key's last event.
///
/// A sweep falls due when all that the last one left has lapsed. So an entry is visited at most
/// twice for each event, and nothing is held once the newest has lapsed.
pub(crate) struct Sweeper {
    lifetime: Option<Span>,
    newest: Timestamp,
    due: Option<Timestamp>,
}

impl Sweeper {
    /// For state that lapses after this long, or never.
    pub fn lapsing(lifetime: Option<Span>) -> Self {
        Self { lifetime, newest: Timestamp::BEGINNING, due: None }
    }

    /// Notes that state was written at this time.
    #[inline]
    pub fn touch(&mut self, time: Timestamp) {
        self.newest = self.newest.max(time);
        self.due = self.due.or_else(|| Some(time + self.lifetime?));
    }

    /// State that awaits its sweep must be treated as gone, or results would depend on batching.
    #[inline]
    pub fn has_lapsed(&self, written: Timestamp, now: Timestamp) -> bool {
        self.lifetime.is_some_and(|lifetime| written + lifetime <= now)
    }

    /// If a sweep is due, the time up to which writes have lapsed.
    pub fn lapsed(&mut self, now: Timestamp) -> Option<Timestamp> {
        let lifetime = self.lifetime.filter(|_| self.due.is_some_and(|due| due <= now))?;
        self.due = Some(self.newest + lifetime).filter(|last| *last > now);
        Some(now - lifetime)
    }
}
