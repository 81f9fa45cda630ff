//! An aggregate over a queue of partial states, in constant amortised time.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::Aggregate;
use crate::Fault;

/// Two stacks in one queue. Nothing is ever subtracted, so a NaN or a huge float leaves no trace
/// once it has left the window.
#[derive(Clone, Serialize, Deserialize)]
pub struct Slider<S> {
    /// Each of the first `folded` is merged with all after it among those; the rest are as pushed.
    parts: VecDeque<S>,
    folded: usize,
    /// The parts that are not folded, merged.
    rest: S,
}

impl<S: Clone> Slider<S> {
    pub(super) fn new<A: Aggregate<State = S>>(aggregate: &A) -> Self {
        Self { parts: VecDeque::new(), folded: 0, rest: aggregate.empty() }
    }

    #[inline]
    pub(super) fn push<A: Aggregate<State = S>>(&mut self, aggregate: &A, part: S) {
        aggregate.merge(&mut self.rest, &part);
        self.parts.push_back(part);
    }

    #[inline]
    pub(super) fn pop<A: Aggregate<State = S>>(&mut self, aggregate: &A) {
        if A::RETRACTS {
            if let Some(oldest) = self.parts.pop_front() {
                aggregate.retract(&mut self.rest, &oldest);
            }
            return;
        }
        if self.folded == 0 {
            self.fold(aggregate);
        }
        self.parts.pop_front();
        self.folded -= 1;
    }

    fn fold<A: Aggregate<State = S>>(&mut self, aggregate: &A) {
        self.parts.iter_mut().rev().reduce(|later, part| {
            aggregate.merge(part, later);
            part
        });
        (self.folded, self.rest) = (self.parts.len(), aggregate.empty());
    }

    #[inline]
    pub(super) fn finish<A: Aggregate<State = S>>(
        &self,
        aggregate: &A,
    ) -> Result<A::Output, Fault> {
        if self.folded == 0 {
            return aggregate.finish(&self.rest);
        }
        let mut all = self.parts[0].clone();
        aggregate.merge(&mut all, &self.rest);
        aggregate.finish(&all)
    }
}
