//! With time per key, each producer's events are handled apart. That gives right answers only while
//! no two producers fire one key at nearly the same time, which this checks.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::{Header, ProducerId, Stamp};
use crate::table::{self, Sweeper, Table};
use crate::{Arrivals, Fault, Key, Span, Timestamp};

/// When one producer has fired a key.
#[derive(Serialize, Deserialize)]
pub(super) struct Tenure {
    producer: ProducerId,
    first: Timestamp,
    last: Timestamp,
}

pub(super) type Tenures = SmallVec<[Tenure; 1]>;

pub(super) struct Owners<K> {
    by_key: Table<K, Tenures>,
    memory: Option<Span>,
    sweeper: Sweeper,
}

impl<K: Key> Owners<K> {
    pub fn new(memory: Option<Span>) -> Self {
        Self { by_key: Table::default(), memory, sweeper: Sweeper::lapsing(memory) }
    }

    pub fn check<T>(&mut self, events: &Arrivals<K, T>, header: &Header) -> Result<(), Fault> {
        if self.memory == Some(Span::ZERO) {
            return Ok(());
        }
        let producer = header.producer;
        for (key, &Stamp { time, .. }) in events.keys.iter().zip(&events.stamps) {
            let tenures = self.by_key.entry(key.clone()).or_default();
            let is_near = |it: &Tenure| {
                !self.sweeper.has_lapsed(it.last, time) && !self.sweeper.has_lapsed(time, it.first)
            };
            if let Some(other) = tenures.iter().find(|it| it.producer != producer && is_near(it)) {
                return Err(Fault::new(format!(
                    "time is kept per key, but producers {} and {} fired the same key around {time}",
                    other.producer.0, producer.0
                )));
            }
            // A producer's own gaps count as its time too, so that a key's list stays short.
            match tenures.iter_mut().find(|it| it.producer == producer) {
                Some(own) => (own.first, own.last) = (own.first.min(time), own.last.max(time)),
                None => tenures.push(Tenure { producer, first: time, last: time }),
            }
            self.sweeper.touch(time);
        }
        if let Some(lapsed) = self.sweeper.lapsed(header.frontier.time) {
            table::prune(&mut self.by_key, |tenures| {
                tenures.retain(|tenure| tenure.last > lapsed);
                !tenures.is_empty()
            });
        }
        Ok(())
    }

    pub fn release(&mut self, leaves: &dyn Fn(&K) -> bool) -> Vec<(K, Tenures)> {
        table::release(&mut self.by_key, leaves)
    }

    pub fn adopt(&mut self, owners: Vec<(K, Tenures)>) {
        owners
            .iter()
            .flat_map(|(_, tenures)| tenures)
            .for_each(|tenure| self.sweeper.touch(tenure.last));
        self.by_key.extend(owners);
    }

    pub fn len(&self) -> usize {
        self.by_key.len()
    }
}
