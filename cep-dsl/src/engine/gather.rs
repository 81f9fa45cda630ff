//! Makes one stream of a source's producers.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Batch, Frontier, ProducerId, Stage};
use crate::{Fault, KeyGroup, KeyGroups};

/// Passes events on at once, under the frontier of the producer that is furthest behind.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Gather {
    by_producer: BTreeMap<ProducerId, Frontier>,
    least_first: BTreeSet<Frontier>,
    roster: u32,
    passed: Option<Frontier>,
}

impl Stage for Gather {
    fn push(&mut self, _: usize, mut batch: Batch) -> Result<Batch, Fault> {
        let header = &mut batch.header;
        if let Some(old) = self.by_producer.insert(header.producer, header.own_frontier) {
            self.least_first.remove(&old);
        }
        self.least_first.insert(header.own_frontier);
        self.roster = self.roster.max(header.roster);
        // A producer that others have announced may still be on its way, with older events.
        if self.by_producer.len() >= self.roster as usize {
            self.passed = self.passed.max(self.least_first.first().copied());
        }
        header.frontier = self.passed.unwrap_or(Frontier::BEGINNING);
        Ok(batch)
    }

    fn release(&mut self, groups: &KeyGroups) -> Result<Vec<u8>, Fault> {
        Ok(postcard::to_stdvec(&groups.contains(KeyGroup::FIRST).then(|| std::mem::take(self)))?)
    }

    fn adopt(&mut self, state: &[u8]) -> Result<(), Fault> {
        if let Some(state) = postcard::from_bytes(state)? {
            *self = state;
        }
        Ok(())
    }
}
