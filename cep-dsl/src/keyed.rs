//! Streams grouped by key, which is what every stateful operator reads.

use std::sync::Arc;

use crate::engine::{Port, Rows, Stateful};
use crate::plan::{Kind, Node, Subquery};
use crate::window::Windowed;
use crate::{Arrivals, Data, Demand, Key, Operator, Query, Shared, Source};

type ReadKeys<K, T> = Arc<dyn Fn(&[T]) -> Vec<K> + Send + Sync>;

/// A query whose events are grouped by a key of type `K`. Made by [`Query::by`].
#[must_use = "a query does nothing until it is run"]
pub struct Keyed<K, T> {
    query: Query<T>,
    read_keys: ReadKeys<K, T>,
    time_per_key: bool,
}

impl<T: Data> Keyed<(), T> {
    pub(crate) fn whole(query: Query<T>) -> Self {
        Self::new(query, |_| ())
    }
}

impl<K: Key, T: Data> Keyed<K, T> {
    pub(crate) fn new(query: Query<T>, key: impl Fn(&T) -> K + Shared) -> Self {
        let read_keys: ReadKeys<K, T> = Arc::new(move |events| events.iter().map(&key).collect());
        Self { query, read_keys, time_per_key: false }
    }

    /// Says that each key has one producer, so that a silent producer delays only its own keys.
    ///
    /// It takes effect where the next operator reads one source and no later one needs the order
    /// of all keys together. Two producers that fire one key then end the query with an error.
    pub fn time_per_key(&self) -> Self {
        Self { time_per_key: true, ..self.clone() }
    }

    /// See [`Query::demand`].
    pub fn demand(&self, demand: Demand) -> Self {
        Self { query: self.query.demand(demand), ..self.clone() }
    }

    /// A window for each key.
    pub fn window<W>(&self, window: W) -> Windowed<K, T, W> {
        Windowed { stream: self.clone(), window }
    }

    /// Runs an operator of your own, which `make` creates wherever it is placed.
    pub fn apply<O>(&self, name: &str, make: impl Fn() -> O + Shared) -> Query<O::Out>
    where
        O: Operator<Key = K, In = T>,
    {
        self.inputs().into_query(name, None, make)
    }

    pub(crate) fn inputs(&self) -> Inputs<K, T> {
        Inputs::default().with(self, |event| event)
    }

    /// What tells this stream and key from others.
    pub(crate) fn identity(&self) -> Identity {
        // A key with one value is the same whichever function gives it.
        let key = (size_of::<K>() > 0).then(|| Arc::as_ptr(&self.read_keys).addr());
        Identity { subquery: self.query.subquery.clone(), key }
    }
}

impl<K, T> Clone for Keyed<K, T> {
    fn clone(&self) -> Self {
        let (query, read_keys) = (self.query.clone(), self.read_keys.clone());
        Self { query, read_keys, time_per_key: self.time_per_key }
    }
}

pub(crate) struct Identity {
    subquery: Subquery,
    key: Option<usize>,
}

impl PartialEq for Identity {
    fn eq(&self, other: &Self) -> bool {
        Node::same(&self.subquery.node, &other.subquery.node)
            && self.subquery.demands == other.subquery.demands
            && self.key == other.key
    }
}

/// A [`Keyed`] stream, or a plain one, all of whose events then share the key `()`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a stream",
    label = "expected a `Source`, a `Query` or a `Keyed`"
)]
pub trait Grouped {
    /// What it is grouped by.
    type Key: Key;
    /// Its events.
    type Event: Data;
    /// As a keyed stream.
    fn grouped(&self) -> Keyed<Self::Key, Self::Event>;
}

impl<K: Key, T: Data> Grouped for Keyed<K, T> {
    type Key = K;
    type Event = T;
    fn grouped(&self) -> Self {
        self.clone()
    }
}

impl<T: Data> Grouped for Query<T> {
    type Key = ();
    type Event = T;
    fn grouped(&self) -> Keyed<(), T> {
        Keyed::whole(self.clone())
    }
}

impl<T: Data> Grouped for Source<T> {
    type Key = ();
    type Event = T;
    fn grouped(&self) -> Keyed<(), T> {
        Keyed::whole(Query::clone(self))
    }
}

impl<S: Grouped> Grouped for &S {
    type Key = S::Key;
    type Event = S::Event;
    fn grouped(&self) -> Keyed<S::Key, S::Event> {
        S::grouped(self)
    }
}

/// The streams that one operator reads, each wrapped into its input type `E`.
pub struct Inputs<K, E> {
    subqueries: Vec<Subquery>,
    ports: Vec<Port<K, E>>,
    time_per_key: bool,
}

impl<K, E> Default for Inputs<K, E> {
    fn default() -> Self {
        Self { subqueries: Vec::new(), ports: Vec::new(), time_per_key: true }
    }
}

impl<K: Key, E: Data> Inputs<K, E> {
    pub(crate) fn with<T: Data>(
        mut self,
        stream: &Keyed<K, T>,
        wrap: impl Fn(T) -> E + Shared,
    ) -> Self {
        let read_keys = stream.read_keys.clone();
        self.ports.push(Arc::new(move |events, route| {
            let rows = events.into_rows::<T>();
            let keys = read_keys(&rows.values);
            let Rows { stamps, values } = rows.map(&wrap);
            Arrivals { stamps, keys, values, routes: smallvec::smallvec![route] }
        }));
        self.subqueries.push(stream.query.subquery.clone());
        self.time_per_key &= stream.time_per_key;
        self
    }

    pub(crate) fn into_query<O: Operator<Key = K, In = E>>(
        self,
        name: &str,
        flaw: Option<String>,
        make: impl Fn() -> O + Shared,
    ) -> Query<O::Out> {
        let Self { subqueries, ports, time_per_key } = self;
        // A flawed operator may not even be constructible.
        let contract = if flaw.is_none() { make().contract() } else { Default::default() };
        let make = Arc::new(make);
        let start = Box::new(move |wiring| {
            Box::new(Stateful::new(make.clone(), ports.clone(), wiring)) as Box<_>
        });
        let kind = Kind::Stateful { contract, time_per_key, start };
        Query::new(Node::new::<O::Out>(name, subqueries, kind).flawed(flaw))
    }
}
