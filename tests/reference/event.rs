//! The one type that flows through every random query, and the functions that a user would supply.
//! The engine and the model both call these.

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};

use qcep::Position;
use serde::{Deserialize, Serialize};

pub const KEYS: u8 = 3;
pub const KINDS: u8 = 3;
pub const VALUES: i64 = 5;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Event {
    /// Spells out what a result was made of, so that any difference upstream shows.
    pub label: String,
    pub key: u8,
    pub kind: u8,
    pub value: i64,
}

impl Event {
    /// A result whose kind and value follow from its label, for later operators to test.
    pub fn derived(key: u8, label: String) -> Self {
        let mut hasher = DefaultHasher::new();
        label.hash(&mut hasher);
        let hash = hasher.finish();
        let label = if label.len() > 80 { format!("#{hash:x}") } else { label };
        Self { label, key, kind: (hash >> 8) as u8 % KINDS, value: (hash >> 16) as i64 % VALUES }
    }

    pub fn pair(left: Option<&Self>, right: Option<&Self>) -> Self {
        Self::of_steps(&[Vec::from_iter(left), Vec::from_iter(right)], "")
    }

    /// A match, from the events that each step took.
    pub fn of_steps(steps: &[Vec<&Self>], suffix: &str) -> Self {
        let labels = |step: &Vec<&Self>| Vec::from_iter(step.iter().map(|it| &*it.label)).join(" ");
        let key = steps.iter().flatten().next().expect("a result has an event").key;
        Self::derived(
            key,
            format!("({}){suffix}", Vec::from_iter(steps.iter().map(labels)).join("|")),
        )
    }

    pub fn rekeyed(self) -> Self {
        Self { key: (self.key + self.kind) % KEYS, ..self }
    }

    /// None, one or two events.
    pub fn expanded(self) -> Vec<Self> {
        let part = |index| Self::derived(self.key, format!("{}.{index}", self.label));
        (0..(self.value + 2) % 3).map(part).collect()
    }

    pub fn numbered(self, place: usize) -> Self {
        Self { label: format!("{place}:{}", self.label), ..self }
    }

    /// On a grid of about 11 km that straddles the date line.
    pub fn position(&self) -> Position {
        let east = 179.8 + 0.1 * self.value as f64;
        Position::new(0.1 * f64::from(self.kind), if east > 180.0 { east - 360.0 } else { east })
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/k{}{}{}", self.label, self.key, char::from(b'A' + self.kind), self.value)
    }
}

/// A set of kinds, one bit each.
#[derive(Clone, Copy, Debug)]
pub struct Kinds(pub u8);

impl Kinds {
    pub fn admit(self, event: &Event) -> bool {
        self.0 >> event.kind & 1 == 1
    }
}

/// Every aggregate of one window's values.
pub struct Totals {
    pub count: u64,
    pub sum: i64,
    pub min: i64,
    pub max: i64,
    pub first: String,
    pub last: String,
    pub distinct: u64,
    pub top_two: Vec<i64>,
    pub lower_quartile: f64,
    pub mean: f64,
    pub variance: f64,
}

impl Totals {
    pub fn into_event(self, key: u8, start: i64, end: i64) -> Event {
        let Self { count, sum, min, max, first, last, distinct, top_two, .. } = self;
        // Scaled so that the exact values are whole, and rounding removes only float error.
        let n = count as f64;
        let floats = [self.lower_quartile * 4.0, self.mean * n, self.variance * n * n];
        let floats = floats.map(|scaled| (scaled * 1_000.0).round() as i64);
        let exact = format!("{count},{sum},{min},{max},{distinct}");
        Event::derived(key, format!("[{start},{end}) {first}..{last} {exact}{top_two:?}{floats:?}"))
    }
}
