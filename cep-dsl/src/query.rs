//! The typed builder: queries as values, and the operators that need no key.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use crate::engine::{Events, Rows, Stateless};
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
        self.transform("filter", move |mut rows| {
            rows.retain(&keep);
            rows
        })
    }

    /// Turns each event into another.
    pub fn map<U: Data>(&self, change: impl Fn(T) -> U + Shared) -> Query<U> {
        self.transform("map", move |rows| rows.map(&change))
    }

    /// Pairs each event with its event time.
    pub fn with_time(&self) -> Query<(Timestamp, T)> {
        self.transform("with_time", |Rows { stamps, values }| {
            let values = stamps.iter().map(|stamp| stamp.time).zip(values).collect();
            Rows { stamps, values }
        })
    }

    /// Turns each event into another, or into none.
    pub fn filter_map<U: Data>(&self, change: impl Fn(T) -> Option<U> + Shared) -> Query<U> {
        self.transform("filter_map", move |Rows { stamps, values }| {
            let mut results = Rows::with_capacity(values.len());
            for (stamp, value) in stamps.into_iter().zip(values) {
                change(value).into_iter().for_each(|result| results.push(stamp, result));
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
            |left| Events::new(left.into_rows().map(Either::<T, U>::Left)),
            |right| Events::new(right.into_rows().map(Either::<T, U>::Right)),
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
        each_batch: impl Fn(Rows<T>) -> Rows<U> + Shared,
    ) -> Query<U> {
        let erased = Arc::new(move |events: Events| Events::new(each_batch(events.into_rows())));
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
