//! Leads an event to the runs that it can advance.
//!
//! There is a list of waiting runs for each key and step, and where the step has equality
//! conditions, for each value. An entry is not removed when its run moves on, only found void.

use std::collections::HashMap;

use foldhash::fast::RandomState;

use super::runs::Place;
use crate::slots::Slot;

/// An entry's place in the pool. The first entry is not in any list, and ends them all.
pub(super) type Link = u32;
const END: Link = 0;

#[derive(Clone, Copy, Default)]
pub(super) struct Waiter {
    pub place: Place,
    pub version: u32,
    /// In the pool, the next entry. Once found, the event that found it.
    pub link: u32,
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
    columns: [u8; u32::BITS as usize],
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
        let columns = std::array::from_fn(|step| (steps & !(u32::MAX << step)).count_ones() as u8);
        let (width, (plain, by_value)) = (steps.count_ones() as usize, Default::default());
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
    fn cell(&self, list: List) -> usize {
        list.key as usize * self.width + usize::from(self.columns[(list.step % u32::BITS) as usize])
    }

    /// Adds a run at the front of a list.
    #[inline(always)]
    pub fn file(&mut self, list: List, place: Place, version: u32) {
        let cell = self.cell(list);
        let head = match list.shared {
            None => &mut self.plain[cell],
            Some(_) => self.by_value.entry(list).or_insert(END),
        };
        let waiter = Waiter { place, version, link: *head };
        if self.spare == END {
            *head = self.pool.len() as Link;
            self.pool.push(waiter);
        } else {
            *head = self.spare;
            self.spare = std::mem::replace(&mut self.pool[self.spare as usize], waiter).link;
        }
    }

    /// Takes a list out, and returns its first entry.
    #[inline(always)]
    pub fn detach(&mut self, list: List) -> Link {
        let cell = self.cell(list);
        match list.shared {
            None => std::mem::replace(&mut self.plain[cell], END),
            Some(_) => self.by_value.remove(&list).unwrap_or(END),
        }
    }

    /// Moves the entries of detached lists, each with its event, into `found`: newest first.
    ///
    /// All lists are followed one entry at a time, so that the loads overlap and no branch depends
    /// on the length of a list.
    #[inline(never)]
    pub fn gather(&mut self, mut lists: &mut [(u32, Link)], found: &mut Vec<Waiter>) {
        let (pool, mut spare) = (&mut self.pool[..], self.spare);
        loop {
            let mut open = 0;
            for at in 0..lists.len() {
                let list = lists[at];
                lists[open] = list;
                open += usize::from(list.1 != END);
            }
            lists = &mut lists[..open];
            if open == 0 {
                break;
            }
            found.extend(lists.iter_mut().map(|(event, link)| {
                let entry = &mut pool[*link as usize];
                (*link, entry.link, spare) = (entry.link, spare, *link);
                Waiter { link: *event, ..*entry }
            }));
        }
        self.spare = spare;
    }
}
