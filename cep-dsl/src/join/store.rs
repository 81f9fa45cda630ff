//! The events of one side of a join.
//!
//! Events lie in segments by time, or by number for a count window. A segment expires whole, so no
//! key is ever removed singly, and events may come in any order.

use std::collections::VecDeque;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::index::Index;
use crate::{Span, Timestamp};

/// How long a join keeps the events of one side.
#[derive(Clone, Copy, Debug)]
pub enum Retention {
    Sliding(Span),
    Tumbling(Span),
    Last(i64),
    Group(i64),
    Invalid(&'static str),
}

impl Retention {
    pub(super) fn count(count: usize, expiry: Option<Span>, make: fn(i64) -> Self) -> Self {
        match (count, expiry) {
            (0, _) => Self::Invalid("a count window must hold at least one event"),
            (_, Some(_)) => Self::Invalid("a join's count window spans all keys, so none expires"),
            _ => make(count.try_into().unwrap_or(i64::MAX)),
        }
    }

    pub(super) fn flaw(&self) -> Option<String> {
        match self {
            Self::Invalid(cause) => Some((*cause).to_owned()),
            _ => self.length()?.flaw_as("a window"),
        }
    }

    pub(super) fn length(self) -> Option<Span> {
        match self {
            Self::Sliding(length) | Self::Tumbling(length) => Some(length),
            _ => None,
        }
    }

    /// When an event of this time leaves a time window.
    #[inline]
    pub(super) fn end(self, time: Timestamp) -> Timestamp {
        match self {
            Self::Sliding(length) => time + length,
            Self::Tumbling(length) => time.floor(length) + length,
            _ => Timestamp::END,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Entry<K, T> {
    /// Its time, or its number in a count window.
    pub at: i64,
    /// Its place in the input, if that is in order; otherwise what identifies it.
    pub seq: u64,
    pub key: K,
    pub value: T,
    /// It has had a partner, or been given without one.
    pub settled: bool,
}

struct Segment<K, T, I> {
    span: Range<i64>,
    entries: Vec<Entry<K, T>>,
    index: I,
    /// How many entries an outer join is done with.
    reviewed: usize,
}

pub(super) struct Store<K, T, I> {
    pub window: Retention,
    /// How many events a count window has seen.
    pub seen: i64,
    width: i64,
    segments: VecDeque<Segment<K, T, I>>,
    spare: Option<Segment<K, T, I>>,
}

impl<K: Eq, T, I: Index<K>> Store<K, T, I> {
    pub fn new(window: Retention, other: Retention) -> Self {
        // A probe covers up to the other side's window too, and should meet few segments.
        let probed = other.length().map_or(0, |length| length.as_micros() / 8);
        let width = match window {
            Retention::Sliding(length) | Retention::Tumbling(length) => {
                length.as_micros().max(probed)
            }
            Retention::Last(count) | Retention::Group(count) => count,
            Retention::Invalid(_) => 1,
        };
        Self { window, seen: 0, width, segments: VecDeque::new(), spare: None }
    }

    /// Where a new event of this time is filed.
    #[inline]
    pub fn file(&mut self, time: Timestamp) -> i64 {
        if self.window.length().is_some() {
            return time.micros();
        }
        self.seen += 1;
        self.seen - 1
    }

    /// The least `at` that is still in the window at this time.
    #[inline]
    fn least_alive(&self, now: Timestamp) -> i64 {
        match self.window {
            Retention::Sliding(length) => (now - length + Span::TICK).micros(),
            Retention::Tumbling(length) => now.floor(length).micros(),
            Retention::Last(count) => self.seen - count,
            Retention::Group(count) => (self.seen - 1) / count * count,
            Retention::Invalid(_) => i64::MAX,
        }
    }

    #[inline(always)]
    pub fn insert(&mut self, entry: Entry<K, T>, spot: I::Spot) {
        let place = match self.segments.back() {
            Some(newest) if newest.span.contains(&entry.at) => self.segments.len() - 1,
            _ => self.segment_for(entry.at),
        };
        let segment = &mut self.segments[place];
        segment.index.insert(&entry.key, spot, entry.at);
        segment.entries.push(entry);
    }

    fn segment_for(&mut self, at: i64) -> usize {
        let place = self.segments.partition_point(|segment| segment.span.end <= at);
        if self.segments.get(place).is_none_or(|segment| segment.span.start > at) {
            let start = at - at.rem_euclid(self.width);
            let span = start..start.saturating_add(self.width);
            let (entries, index) =
                self.spare.take().map(|it| (it.entries, it.index)).unwrap_or_default();
            self.segments.insert(place, Segment { span, entries, index, reviewed: 0 });
        }
        place
    }

    /// Visits the entries whose windows overlap `life`, which is that of an event of the other
    /// side: oldest first if `in_order`.
    #[inline]
    pub fn partners(
        &mut self,
        (key, spot): (&K, I::Spot),
        life: Range<Timestamp>,
        in_order: Option<&mut Vec<usize>>,
        mut visit: impl FnMut(&mut Entry<K, T>),
    ) {
        let end = if self.window.length().is_some() { life.end.micros() } else { i64::MAX };
        let wanted = self.least_alive(life.start)..end;
        let first = match self.segments.len() {
            ..4 => 0,
            _ => self.segments.partition_point(|segment| segment.span.end <= wanted.start),
        };
        let mut in_order = in_order;
        for place in first..self.segments.len() {
            let Segment { span, entries, index, .. } = &mut self.segments[place];
            if span.start >= wanted.end {
                break;
            } else if span.end <= wanted.start {
                continue;
            }
            let mut consider = |entry: usize| {
                if wanted.contains(&entries[entry].at) && entries[entry].key == *key {
                    visit(&mut entries[entry]);
                }
            };
            match &mut in_order {
                None => index.probe(key, spot, wanted.start, consider),
                Some(found) => {
                    index.probe(key, spot, wanted.start, |entry| found.push(entry));
                    found.sort_unstable();
                    found.drain(..).for_each(&mut consider);
                }
            }
        }
    }

    /// With input in order: the oldest entry that has no partner yet, and when it leaves.
    pub fn oldest_unsettled(&mut self) -> Option<(Timestamp, &mut Entry<K, T>)> {
        let window = self.window;
        self.segments.iter_mut().find_map(|segment| {
            let settled = segment.entries[segment.reviewed..].iter().take_while(|it| it.settled);
            segment.reviewed += settled.count();
            let entry = segment.entries.get_mut(segment.reviewed)?;
            Some((window.end(Timestamp::from_micros(entry.at)), entry))
        })
    }

    pub fn expire(&mut self, now: Timestamp) {
        let least = self.least_alive(now);
        while let Some(mut old) = self.segments.pop_front_if(|segment| segment.span.end <= least) {
            old.entries.clear();
            old.index.clear();
            self.spare = Some(old);
        }
        if self.segments.len() == 1 && self.segments[0].entries.iter().rev().all(|it| it.at < least)
        {
            self.segments.clear();
        }
        if self.segments.is_empty() {
            self.spare = None;
        }
    }

    pub fn drain(&mut self) -> impl Iterator<Item = Entry<K, T>> {
        self.segments.drain(..).flat_map(|segment| segment.entries)
    }

    pub fn keys(&self) -> impl Iterator<Item = &K> {
        self.segments.iter().flat_map(|segment| &segment.entries).map(|entry| &entry.key)
    }
}
