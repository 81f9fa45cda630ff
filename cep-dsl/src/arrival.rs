//! Events as an [`Operator`](crate::Operator) gets them.

use std::vec;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::Timestamp;
use crate::engine::{ProducerId, Stamp};

/// One event, with its time and key.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Arrival<K, T> {
    /// Its event time.
    pub time: Timestamp,
    /// Its key.
    pub key: K,
    /// The event.
    pub value: T,
    pub(crate) seq: u64,
    pub(crate) route: Route,
}

/// The way by which an event reached an operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Route {
    pub producer: ProducerId,
    /// Where its origin stands among those that the operator names.
    pub stream: u16,
    /// Tells apart the paths by which one origin reaches the operator.
    pub path: u16,
    pub port: u16,
}

/// A place in the order of an operator's input: time, stream, producer, firing.
pub(crate) type Rank = (Timestamp, u16, ProducerId, u64);

impl<K, T> Arrival<K, T> {
    #[inline]
    pub(crate) fn rank(&self) -> Rank {
        (self.time, self.route.stream, self.route.producer, self.seq)
    }
}

/// A batch of events. Iterate over it for each [`Arrival`].
#[derive(Debug)]
pub struct Arrivals<K, T> {
    pub(crate) stamps: Vec<Stamp>,
    pub(crate) keys: Vec<K>,
    pub(crate) values: Vec<T>,
    /// One for all events, or one for each.
    pub(crate) routes: SmallVec<[Route; 1]>,
}

impl<K, T> Arrivals<K, T> {
    /// How many events there are.
    pub fn len(&self) -> usize {
        self.stamps.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.stamps.is_empty()
    }

    #[inline]
    pub(crate) fn route(&self, at: usize) -> Route {
        self.routes[at.min(self.routes.len() - 1)]
    }

    #[inline]
    pub(crate) fn rank(&self, at: usize) -> Rank {
        let (Stamp { time, seq }, route) = (self.stamps[at], self.route(at));
        (time, route.stream, route.producer, seq)
    }

    /// For events that all came one way.
    pub(crate) fn append(&mut self, later: Self) {
        self.stamps.extend(later.stamps);
        self.keys.extend(later.keys);
        self.values.extend(later.values);
    }

    /// For events that all came one way, in order: takes out those before a frontier, if any.
    pub(crate) fn take_before(&mut self, frontier: Rank) -> Option<Self> {
        let Route { stream, producer, .. } = self.route(0);
        let count =
            self.stamps.partition_point(|it| (it.time, stream, producer, it.seq) < frontier);
        (count > 0).then(|| Self {
            stamps: self.stamps.drain(..count).collect(),
            keys: self.keys.drain(..count).collect(),
            values: self.values.drain(..count).collect(),
            routes: self.routes.clone(),
        })
    }

    /// Where the events from `start` on reach this time.
    pub(crate) fn first_from(&self, start: usize, time: Timestamp) -> usize {
        start + self.stamps[start..].partition_point(|stamp| stamp.time < time)
    }
}

impl<K, T> From<Vec<Arrival<K, T>>> for Arrivals<K, T> {
    fn from(events: Vec<Arrival<K, T>>) -> Self {
        let stamps = events.iter().map(|it| Stamp { time: it.time, seq: it.seq }).collect();
        let routes = events.iter().map(|it| it.route).collect::<Vec<_>>().into();
        let (keys, values) = events.into_iter().map(|it| (it.key, it.value)).unzip();
        Self { stamps, keys, values, routes }
    }
}

impl<K, T> IntoIterator for Arrivals<K, T> {
    type Item = Arrival<K, T>;
    type IntoIter = EachArrival<K, T>;

    fn into_iter(self) -> EachArrival<K, T> {
        let Self { stamps, keys, values, routes } = self;
        EachArrival { columns: stamps.into_iter().zip(keys).zip(values).enumerate(), routes }
    }
}

type Columns<K, T> =
    std::iter::Zip<std::iter::Zip<vec::IntoIter<Stamp>, vec::IntoIter<K>>, vec::IntoIter<T>>;

/// The iterator of [`Arrivals`].
pub struct EachArrival<K, T> {
    columns: std::iter::Enumerate<Columns<K, T>>,
    routes: SmallVec<[Route; 1]>,
}

impl<K, T> Iterator for EachArrival<K, T> {
    type Item = Arrival<K, T>;

    #[inline]
    fn next(&mut self) -> Option<Arrival<K, T>> {
        let (at, ((Stamp { time, seq }, key), value)) = self.columns.next()?;
        Some(Arrival { time, key, value, seq, route: self.routes[at.min(self.routes.len() - 1)] })
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.columns.size_hint()
    }
}
