//! The typed builder: queries as values, and the operators that need no key.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use crate::engine::{Events, Stateless, Timed};
use crate::plan::{Kind, Node, Subquery};
use crate::window::Windowed;
use crate::{Data, Demand, Either, Key, Keyed, Plan, Timestamp};

/// A description of a stream of `T`. Building one runs nothing, and cloning one is cheap.
///
/// A query that is used twice within another is computed once.
#[must_use = "a query does nothing until it is run"]
pub struct Query<T> {
    pub(crate) subquery: Subquery,
    results: PhantomData<fn() -> T>,
}

/// A function that a query can call from any thread, on any host.
pub trait Shared: Send + Sync + 'static {}

impl<F: Send + Sync + 'static> Shared for F {}

impl<T> Query<T> {
    pub(crate) fn new(node: Node) -> Self {
        let subquery = Subquery { node: Arc::new(node), label: None, demands: Vec::new() };
        Self { subquery, results: PhantomData }
    }

    /// Asks that results which follow from this query's events keep a demand.
    pub fn demand(&self, demand: Demand) -> Self {
        let mut query = self.clone();
        query.subquery.demands.push(demand);
        query
    }

    /// Names the last operator, for errors, plans and strategies.
    pub fn named(&self, name: &str) -> Self {
        let mut query = self.clone();
        query.subquery.label = Some(name.into());
        query
    }
}

impl<T: Data> Query<T> {
    /// Keeps the events that pass.
    pub fn filter(&self, keep: impl Fn(&T) -> bool + Shared) -> Self {
        self.transform("filter", move |mut events| {
            // Swapping every event leaves the processor no branch to guess.
            let mut kept = 0;
            for index in 0..events.len() {
                let passes = keep(&events[index].value);
                events.swap(kept, index);
                kept += usize::from(passes);
            }
            events.truncate(kept);
            events
        })
    }

    /// Turns each event into another.
    pub fn map<U: Data>(&self, change: impl Fn(T) -> U + Shared) -> Query<U> {
        self.transform("map", move |events| map_values(events, |_, value| change(value)))
    }

    /// Pairs each event with its event time.
    pub fn with_time(&self) -> Query<(Timestamp, T)> {
        self.transform("with_time", |events| map_values(events, |time, value| (time, value)))
    }

    /// Turns each event into any number of others, which keep its time and their order.
    pub fn flat_map<I>(&self, expand: impl Fn(T) -> I + Shared) -> Query<I::Item>
    where
        I: IntoIterator<Item: Data>,
    {
        self.transform("flat_map", move |events| {
            let mut results = Vec::with_capacity(events.len());
            for Timed { time, seq, value } in events {
                results.extend(expand(value).into_iter().map(|value| Timed { time, seq, value }));
            }
            results
        })
    }

    /// The events of both queries.
    pub fn or(&self, other: impl AsRef<Self>) -> Self {
        self.union(other.as_ref(), |events| events, |events| events)
    }

    /// The events of two queries of different types.
    pub fn either<U: Data>(&self, other: impl AsRef<Query<U>>) -> Query<Either<T, U>> {
        self.union(
            other.as_ref(),
            |left| Events::new(map_values(left.into_vec(), |_, it| Either::<T, U>::Left(it))),
            |right| Events::new(map_values(right.into_vec(), |_, it| Either::<T, U>::Right(it))),
        )
    }

    /// Groups events by a key, for windows, joins and patterns.
    pub fn by<K: Key>(&self, key: impl Fn(&T) -> K + Shared) -> Keyed<K, T> {
        Keyed::new(self.clone(), key)
    }

    /// A window over all events together.
    pub fn window<W>(&self, window: W) -> Windowed<(), T, W> {
        Keyed::whole(self.clone()).window(window)
    }

    fn transform<U: Data>(
        &self,
        name: &str,
        each_batch: impl Fn(Vec<Timed<T>>) -> Vec<Timed<U>> + Shared,
    ) -> Query<U> {
        let erased = Arc::new(move |events: Events| Events::new(each_batch(events.into_vec())));
        let stage = Stateless { inputs: vec![(0, erased)] };
        Query::new(Node::new::<U>(name, vec![self.subquery.clone()], Kind::Stateless(stage)))
    }

    fn union<U, Out: Data>(
        &self,
        other: &Query<U>,
        left: fn(Events) -> Events,
        right: fn(Events) -> Events,
    ) -> Query<Out> {
        let left_paths = self.subquery.node.paths as u16;
        let stage = Stateless { inputs: vec![(0, Arc::new(left)), (left_paths, Arc::new(right))] };
        let inputs = vec![self.subquery.clone(), other.subquery.clone()];
        Query::new(Node::new::<Out>("or", inputs, Kind::Stateless(stage)))
    }
}

fn map_values<T, U>(events: Vec<Timed<T>>, change: impl Fn(Timestamp, T) -> U) -> Vec<Timed<U>> {
    let changed = |Timed { time, seq, value }| Timed { time, seq, value: change(time, value) };
    events.into_iter().map(changed).collect()
}

impl<T> Clone for Query<T> {
    fn clone(&self) -> Self {
        Self { subquery: self.subquery.clone(), results: PhantomData }
    }
}

impl<T> AsRef<Self> for Query<T> {
    fn as_ref(&self) -> &Self {
        self
    }
}

impl<T> fmt::Debug for Query<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match Plan::new(self) {
            Ok(plan) => write!(f, "{plan}"),
            Err(error) => write!(f, "{error}"),
        }
    }
}
