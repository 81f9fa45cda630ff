//! What every contestant shares: the events, the workloads' names and the expected results.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// The first kind of event.
pub const A: u8 = 0;
/// The second kind of event.
pub const B: u8 = 1;
/// The third kind of event.
pub const C: u8 = 2;
/// The fourth kind of event.
pub const D: u8 = 3;

/// How many events share one timestamp.
pub const EVENTS_PER_MS: usize = 10;
/// The number of keys behind the published checksums.
pub const STANDARD_KEYS: u32 = 10_000;
/// The seed behind the published checksums.
pub const STANDARD_SEED: u64 = 42;
/// The number of events behind the published checksums.
pub const PUBLISHED_EVENTS: usize = 1_000_000;

/// One input event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Event {
    /// Event time in milliseconds.
    pub ts: i64,
    /// Uniform in `0..1000`.
    pub value: i64,
    /// Uniform in `0..keys`.
    pub key: u32,
    /// [`A`], [`B`], [`C`] or [`D`].
    pub kind: u8,
}

/// Makes `count` events in time order, spread over `keys` keys.
///
/// # Panics
///
/// If `keys` is zero.
pub fn events(count: usize, seed: u64, keys: u32) -> Vec<Event> {
    assert!(keys > 0, "events need at least one key");
    (0..count)
        .map(|index| {
            let bits = splitmix64(seed, index as u64);
            Event {
                ts: (index / EVENTS_PER_MS) as i64,
                value: ((bits >> 40) % 1000) as i64,
                key: bits as u32 % keys,
                kind: ((bits >> 32) & 3) as u8,
            }
        })
        .collect()
}

/// The generator's `index`-th output. It is short enough to repeat exactly in a rival's language.
fn splitmix64(seed: u64, index: u64) -> u64 {
    let mut z = seed.wrapping_add((index + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15));
    z = (z ^ (z >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    z = (z ^ (z >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    z ^ (z >> 31)
}

/// A digest of a query's results that does not depend on their order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Checksum {
    /// How many results there were.
    pub count: u64,
    /// The sum of their terms.
    pub sum: i64,
}

impl Checksum {
    /// Counts one result. Each [`Workload`] says what its term is.
    #[inline]
    pub fn add(&mut self, term: i64) {
        self.count += 1;
        self.sum += term;
    }
}

impl fmt::Display for Checksum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{} / {}", self.count, self.sum))
    }
}

/// A query over [`events`].
///
/// "Within" a span means strictly less than it. The end of the input closes every open window
/// and lets every deadline pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Workload {
    /// Events with `value > 500` that are not a D. Term: `key + 2 * value + 1`.
    W1,
    /// The mean by key, in tumbling windows of 1 s. Term: `key + round(1000 * mean)`.
    W2,
    /// The maximum by key, over 30 s, every 1 s. Term: `key + max`.
    W3,
    /// Every pair of an A and a B of one key within 1 s, in either order. Term: both values.
    W4,
    /// Each A, the next B and then the next C of its key, within 10 s. Term: all values.
    W5,
    /// Each A that no B of its key follows within 5 s. Term: `key + value`.
    W6,
    /// As [`W5`](Self::W5), but taking every B between the A and the C. Term: all values.
    W7,
}

impl Workload {
    /// Every workload, in order.
    pub const ALL: [Self; 7] =
        [Self::W1, Self::W2, Self::W3, Self::W4, Self::W5, Self::W6, Self::W7];

    /// The right result for `events(PUBLISHED_EVENTS, STANDARD_SEED, STANDARD_KEYS)`.
    pub const fn published_checksum(self) -> Checksum {
        let (count, sum) = match self {
            Self::W1 => (374_434, 2_435_418_595),
            Self::W2 => (632_225, 319_068_996_320),
            Self::W3 => (1_278_408, 7_587_925_257),
            Self::W4 => (123_866, 123_699_430),
            Self::W5 => (169_814, 254_352_177),
            Self::W6 => (74_297, 407_317_859),
            Self::W7 => (169_814, 308_118_323),
        };
        Checksum { count, sum }
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}"))
    }
}

impl FromStr for Workload {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::ALL
            .into_iter()
            .find(|workload| workload.to_string().eq_ignore_ascii_case(name))
            .ok_or_else(|| format!("unknown workload `{name}`: expected W1 to W7"))
    }
}
