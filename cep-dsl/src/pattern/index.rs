//! Leads an event to the runs that it can advance.
//!
//! There is a list of waiting runs for each key and step, and where the step has equality
//! conditions, for each value. An entry is not removed when its run moves on, only found void.

use std::collections::HashMap;

use foldhash::fast::RandomState;

use super::runs::Place;
use crate::slots::Slot;

/// An entry's place in the pool. The first entry is not in any list, and ends them all.
type Link = u32;
const END: Link = 0;

#[derive(Clone, Copy, Default)]
pub(super) struct Waiter {
    pub place: Place,
    pub version: u32,
    next: Link,
}

/// Names one list.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct List {
    pub key: Slot,
    pub step: u32,
    /// The hash of what equality conditions demand, if the step has any.
    pub shared: Option<u32>,
}

pub(super) struct Index {
    /// By step: its column in `plain`.
    columns: Vec<usize>,
    width: usize,
    /// The first entry of each list without equality conditions: a row for each key.
    plain: Vec<Link>,
    by_value: HashMap<List, Link, RandomState>,
    pool: Vec<Waiter>,
    /// The first of the entries that can be reused.
    spare: Link,
}

impl Index {
    /// For the steps whose bits are set.
    pub fn new(steps: u32) -> Self {
        let width = (steps.count_ones() as usize).max(1);
        let column = |step: u32| (steps & !(u32::MAX << step)).count_ones() as usize % width;
        let columns = (0..u32::BITS).map(column).collect();
        let (plain, by_value) = Default::default();
        Self { columns, width, plain, by_value, pool: vec![Waiter::default()], spare: END }
    }

    pub fn make_room(&mut self, keys: usize) {
        self.plain.resize(keys * self.width, END);
    }

    pub fn clear(&mut self) {
        self.plain.fill(END);
        self.by_value.clear();
        self.pool.truncate(1);
        self.spare = END;
    }

    #[inline(always)]
    fn cell(&self, key: Slot, step: u32) -> usize {
        key as usize * self.width + self.columns[step as usize]
    }

    /// Adds a run at the front of a list.
    #[inline(always)]
    pub fn file(&mut self, list: List, place: Place, version: u32) {
        let cell = self.cell(list.key, list.step);
        let head = match list.shared {
            None => &mut self.plain[cell],
            Some(_) => self.by_value.entry(list).or_insert(END),
        };
        let waiter = Waiter { place, version, next: *head };
        if self.spare == END {
            *head = self.pool.len() as Link;
            self.pool.push(waiter);
        } else {
            *head = self.spare;
            self.spare = std::mem::replace(&mut self.pool[self.spare as usize], waiter).next;
        }
    }

    /// Visits a list, newest first, and keeps the entries for which `keep` says so.
    #[inline(always)]
    pub fn retain(&mut self, list: List, mut keep: impl FnMut(Waiter) -> bool) {
        let cell = self.cell(list.key, list.step);
        let head = match list.shared {
            None => &mut self.plain[cell],
            Some(_) => match self.by_value.get_mut(&list) {
                Some(head) => head,
                None => return,
            },
        };
        // The entry that ends all lists stands in for the head, so the first needs no special case.
        let (mut link, mut last_kept) = (*head, END);
        while link != END {
            let waiter = self.pool[link as usize];
            if keep(waiter) {
                self.pool[last_kept as usize].next = link;
                last_kept = link;
            } else {
                self.pool[link as usize].next = std::mem::replace(&mut self.spare, link);
            }
            link = waiter.next;
        }
        self.pool[last_kept as usize].next = END;
        *head = std::mem::replace(&mut self.pool[END as usize].next, END);
    }

    /// The places of the first runs in a list without equality conditions, or 0 where it has none.
    #[inline(always)]
    pub fn first_places(&self, key: Slot, step: u32, wanted: bool) -> [Place; 2] {
        let head = std::hint::select_unpredictable(wanted, self.plain[self.cell(key, step)], END);
        let first = self.pool[head as usize];
        [first.place, self.pool[first.next as usize].place]
    }
}
