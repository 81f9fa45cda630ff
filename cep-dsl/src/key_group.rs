//! The units in which keyed state changes hands.

use std::hash::{Hash, Hasher};
use std::ops::Range;

use serde::{Deserialize, Serialize};
use siphasher::sip::SipHasher13;

/// One of the [`KeyGroup::COUNT`] classes that keys fall in, the same on every host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct KeyGroup(u16);

impl KeyGroup {
    /// How many groups there are.
    pub const COUNT: u16 = 1024;
    /// The one group of an operator whose state spans keys.
    pub const FIRST: Self = Self(0);

    /// The group of a key. It hashes the key's serialised form, since what [`Hash`] feeds a
    /// hasher differs between platforms.
    pub fn of(key: &impl Serialize) -> Self {
        let bytes = postcard::to_extend(key, smallvec::SmallVec::<[u8; 64]>::new());
        let mut hasher = SipHasher13::new();
        hasher.write(&bytes.unwrap_or_default());
        Self((hasher.finish() % u64::from(Self::COUNT)) as u16)
    }
}

/// A run of neighbouring key groups.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyGroups(pub Range<u16>);

impl KeyGroups {
    /// Every group.
    pub const ALL: Self = Self(0..KeyGroup::COUNT);

    /// Whether the group is one of these.
    pub fn contains(&self, group: KeyGroup) -> bool {
        self.0.contains(&group.0)
    }

    /// Whether the key is in one of these groups.
    pub fn hold(&self, key: &impl Serialize) -> bool {
        *self == Self::ALL || self.contains(KeyGroup::of(key))
    }
}
