//! Whole streams, and the order in which an operator sees them.

use crate::event::Event;
use crate::spec::Grouping;

#[derive(Clone)]
pub struct Row {
    pub time: i64,
    pub event: Event,
    /// The source or operator that made it, and its place there. Filters and maps keep this.
    pub origin: (usize, usize),
    /// Which of an operator's inputs brought it.
    pub input: usize,
}

impl Row {
    pub fn shares_key(&self, other: &Self, grouping: Grouping) -> bool {
        grouping.key(&self.event) == grouping.key(&other.event)
    }
}

pub struct Stream {
    /// Not yet in order, which depends on who reads them.
    pub rows: Vec<Row>,
    /// As they are named.
    origins: Vec<usize>,
}

impl Stream {
    /// Events with equal times keep the order that they are given in.
    pub fn new(origin: usize, events: Vec<(i64, Event)>) -> Self {
        let row = |(place, (time, event))| Row { time, event, origin: (origin, place), input: 0 };
        Self { rows: events.into_iter().enumerate().map(row).collect(), origins: vec![origin] }
    }

    pub fn filter_map(&self, change: impl Fn(Event) -> Option<Event>) -> Self {
        let rows = self
            .rows
            .iter()
            .filter_map(|row| Some(Row { event: change(row.event.clone())?, ..*row }));
        Self { rows: rows.collect(), origins: self.origins.clone() }
    }

    pub fn or(&self, other: &Self) -> Self {
        Self {
            rows: [&self.rows[..], &other.rows].concat(),
            origins: [&self.origins[..], &other.origins].concat(),
        }
    }
}

/// By time, then by origin as first named, then in that origin's order. Copies of one event come
/// as their paths are named.
pub fn in_order(inputs: &[&Stream]) -> Vec<Row> {
    let named = Vec::from_iter(inputs.iter().flat_map(|stream| &stream.origins));
    let mut rows = Vec::new();
    for (input, stream) in inputs.iter().enumerate() {
        rows.extend(stream.rows.iter().map(|row| Row { input, ..row.clone() }));
    }
    rows.sort_by_key(|row| {
        (row.time, named.iter().position(|&&it| it == row.origin.0), row.origin.1)
    });
    rows
}
