//! The entry point.

use std::sync::Arc;

use cep_dsl::{Data, Plan, Position, Query, Source, Span, Timestamp};

use crate::cluster::{Blueprint, Cluster};
use crate::deployment::Deployment;
use crate::{Error, Host, HostId, Link, Producer, Running};

/// The bounds on a runtime's queues. The defaults suit most programs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The most events in one batch from a producer.
    pub batch: usize,
    /// How many fired events may wait at a producer, for each query.
    pub producer_queue: usize,
    /// How many events may be on their way from one operator to the next.
    pub edge_credit: usize,
    /// How many results may wait to be read.
    pub result_queue: usize,
    /// How many events an operator holds for an input that is behind, before it slows the others.
    pub backlog: usize,
    /// How long a query may stand still before that is reported as a [`Stall`](crate::Stall).
    pub stall_after: Span,
    /// How often a quiet live producer passes time.
    pub mark_interval: Span,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            batch: 4_096,
            producer_queue: 16_384,
            edge_credit: 65_536,
            result_queue: 65_536,
            backlog: 1_000_000,
            stall_after: Span::secs(10),
            mark_interval: Span::millis(10),
        }
    }
}

impl Limits {
    /// A queue with no room would pass nothing.
    pub(crate) fn workable(self) -> Self {
        Self {
            batch: self.batch.max(1),
            producer_queue: self.producer_queue.max(1),
            edge_credit: self.edge_credit.max(1),
            result_queue: self.result_queue.max(1),
            mark_interval: self.mark_interval.max(Span::millis(1)),
            ..self
        }
    }
}

/// One host's handle on a qcep system. Clones are cheap, and share everything.
#[derive(Clone)]
pub struct Runtime {
    pub(crate) cluster: Arc<Cluster>,
    pub(crate) host: HostId,
}

impl Runtime {
    /// A system within this process. It runs on the caller's tokio runtime, or, outside any, on a
    /// thread of its own.
    pub fn embedded() -> Self {
        Self::embedded_with(Limits::default())
    }

    /// Like [`embedded`](Self::embedded), with other limits.
    pub fn embedded_with(limits: Limits) -> Self {
        let (cluster, _) = Cluster::new(Blueprint {
            hosts: vec![Host::new("local")],
            links: Arc::new(|_, _| Link::default()),
            seed: 0,
            simulated_date: None,
            strategies: Vec::new(),
            limits: limits.workable(),
        });
        Self { cluster, host: HostId(0) }
    }

    /// Starts a query whose results come to this host. It sees the events fired from now on.
    pub async fn run<T: Data>(&self, query: impl AsRef<Query<T>>) -> Result<Running<T>, Error> {
        self.run_blocking(query)
    }

    /// [`run`](Self::run), for plain threads.
    pub fn run_blocking<T: Data>(&self, query: impl AsRef<Query<T>>) -> Result<Running<T>, Error> {
        let plan = Plan::new(query.as_ref())?;
        Ok(Running::new(Deployment::start(&self.cluster, plan, self.host)?))
    }

    /// This host's producer for a source. Every call gives a handle on the same one.
    pub fn producer<T: Data>(&self, source: &Source<T>) -> Result<Producer<T>, Error> {
        self.producer_named(source, &self.cluster.hosts.get()[self.host.0].name)
    }

    /// One of several producers on this host, each with its own time and its own closing.
    ///
    /// At equal times, producers' events are ordered as the producers were made. Make them before
    /// the first event: one that is made later begins at the stream's current time.
    pub fn producer_named<T: Data>(
        &self,
        source: &Source<T>,
        name: &str,
    ) -> Result<Producer<T>, Error> {
        self.cluster.sources.producer(&self.cluster, source, self.host, name)
    }

    /// Says where this host is, for demands that depend on proximity.
    pub fn move_to(&self, position: Position) {
        self.cluster
            .hosts
            .update(|hosts| Arc::make_mut(hosts)[self.host.0].position = Some(position));
    }

    /// This host.
    pub fn host(&self) -> HostId {
        self.host
    }

    /// The clock that live sources follow: the system's, or the simulation's.
    pub fn now(&self) -> Timestamp {
        self.cluster.clock.now()
    }
}

impl std::fmt::Debug for Runtime {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Runtime").field("host", &self.host).finish_non_exhaustive()
    }
}
