//! A priority queue for deadlines, which mostly arrive in order.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

/// Gives the least entry first. Entries pushed in order cost O(1), the others O(log n).
pub(crate) struct Agenda<T> {
    in_order: VecDeque<T>,
    stragglers: BinaryHeap<Reverse<T>>,
}

impl<T: Ord> Default for Agenda<T> {
    fn default() -> Self {
        Self { in_order: VecDeque::new(), stragglers: BinaryHeap::new() }
    }
}

impl<T: Ord> Agenda<T> {
    #[inline]
    pub fn push(&mut self, entry: T) {
        if self.in_order.back().is_none_or(|last| *last <= entry) {
            self.in_order.push_back(entry);
        } else {
            self.stragglers.push(Reverse(entry));
        }
    }

    #[inline]
    fn straggler_leads(&self) -> bool {
        self.stragglers
            .peek()
            .is_some_and(|least| self.in_order.front().is_none_or(|first| least.0 < *first))
    }

    #[inline]
    pub fn peek(&self) -> Option<&T> {
        if self.straggler_leads() {
            self.stragglers.peek().map(|least| &least.0)
        } else {
            self.in_order.front()
        }
    }

    #[inline]
    pub fn pop_if(&mut self, due: impl FnOnce(&T) -> bool) -> Option<T> {
        if !due(self.peek()?) {
            None
        } else if self.straggler_leads() {
            self.stragglers.pop().map(|least| least.0)
        } else {
            self.in_order.pop_front()
        }
    }

    pub fn len(&self) -> usize {
        self.in_order.len() + self.stragglers.len()
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&T) -> bool) {
        self.in_order.retain(&mut keep);
        self.stragglers.retain(|entry| keep(&entry.0));
    }
}
