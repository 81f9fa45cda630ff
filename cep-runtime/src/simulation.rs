//! Many hosts in one thread, under a simulated clock.

use std::sync::Arc;

use cep_dsl::Timestamp;

use crate::cluster::{Blueprint, Cluster};
use crate::fabric::{InMemory, probe_links};
use crate::{Adaptation, Event, Host, HostId, Limits, Link, Runtime, System};

/// Real operators and real events on modelled hosts and links. Time passes only when every task
/// waits, so hours take moments, and a seed gives the same run in any process.
#[must_use = "a simulation does nothing until it is run"]
pub struct Simulation(Blueprint);

impl Simulation {
    /// With no hosts and no strategies, instant links, and the clock at 1970.
    pub fn new(seed: u64) -> Self {
        Self(Blueprint {
            hosts: Vec::new(),
            links: Arc::new(|_, _| Link::default()),
            seed,
            simulated_date: Some(Timestamp::default()),
            strategies: Vec::new(),
            limits: Limits::default(),
        })
    }

    /// Adds hosts. A query's operators start on its consumer's host if that runs operators, and
    /// otherwise on the first that does.
    ///
    /// # Panics
    /// If two have the same name.
    #[track_caller]
    pub fn hosts(mut self, hosts: impl IntoIterator<Item = Host>) -> Self {
        for host in hosts {
            let is_new = self.0.hosts.iter().all(|known| known.name != host.name);
            assert!(is_new, "two hosts are called `{}`", host.name);
            self.0.hosts.push(host);
        }
        self
    }

    /// Sets the link from each host to each other. It is asked for every frame, so links follow
    /// hosts that move.
    pub fn links(mut self, model: impl Fn(&Host, &Host) -> Link + Send + Sync + 'static) -> Self {
        self.0.links = Arc::new(model);
        self
    }

    /// Adds a strategy, which is called once for each query.
    pub fn strategy(
        mut self,
        strategy: impl Fn(&System) -> Event<Adaptation> + Send + Sync + 'static,
    ) -> Self {
        self.0.strategies.push(Arc::new(strategy));
        self
    }

    /// Sets the date at which the clock starts.
    pub fn starting_at(mut self, date: impl Into<Timestamp>) -> Self {
        self.0.simulated_date = Some(date.into());
        self
    }

    /// Sets the bounds on queues.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.0.limits = limits.workable();
        self
    }

    /// Runs a scenario to its end. Within it, `tokio::time` and `tokio::spawn` are simulated too.
    ///
    /// # Panics
    /// If called within a tokio runtime.
    pub fn run<R>(self, scenario: impl AsyncFnOnce(Network) -> R) -> R {
        let tokio =
            tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
        tokio.expect("a runtime with no I/O asks nothing of the system").block_on(async {
            let several = self.0.hosts.len() > 1;
            let (cluster, fabric) = Cluster::new(self.0);
            if several {
                tokio::spawn(probe_links(Arc::downgrade(&cluster)));
            }
            scenario(Network { cluster, fabric }).await
        })
    }
}

/// The hosts and links of a running [`Simulation`]. Its methods panic on a name that no host has.
#[derive(Clone)]
pub struct Network {
    cluster: Arc<Cluster>,
    fabric: Arc<InMemory>,
}

impl Network {
    /// The runtime as one host has it.
    #[track_caller]
    pub fn host(&self, name: &str) -> Runtime {
        Runtime { cluster: self.cluster.clone(), host: self.id(name) }
    }

    /// Sets the link between two hosts, both ways, in place of the model's.
    #[track_caller]
    pub fn set_link(&self, a: &str, b: &str, link: Link) {
        self.both_ways(a, b)
            .into_iter()
            .for_each(|(from, to)| self.fabric.set_link(from, to, link));
    }

    /// Stops all frames between two hosts. They wait until [`heal`](Self::heal).
    #[track_caller]
    pub fn cut(&self, a: &str, b: &str) {
        self.both_ways(a, b).into_iter().for_each(|(from, to)| self.fabric.set_cut(from, to, true));
    }

    /// Ends a [`cut`](Self::cut).
    #[track_caller]
    pub fn heal(&self, a: &str, b: &str) {
        self.both_ways(a, b)
            .into_iter()
            .for_each(|(from, to)| self.fabric.set_cut(from, to, false));
    }

    #[track_caller]
    fn both_ways(&self, a: &str, b: &str) -> [(HostId, HostId); 2] {
        let (a, b) = (self.id(a), self.id(b));
        [(a, b), (b, a)]
    }

    #[track_caller]
    fn id(&self, name: &str) -> HostId {
        match self.cluster.hosts.get().iter().position(|host| *host.name == *name) {
            Some(index) => HostId(index),
            None => panic!("the simulation has no host called `{name}`"),
        }
    }
}
