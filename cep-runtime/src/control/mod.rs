//! A query's coordinator: it measures, judges demands, and carries out what strategies propose.
//! Events flow without it.

mod adapt;
mod demands;
mod judge;
mod monitor;
mod stall;
mod system;

use std::sync::Arc;

use cep_dsl::{Plan, Span};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::sleep;

pub(crate) use adapt::Strategy;
pub use adapt::{Adaptation, Migration, Move};
pub use demands::{DemandState, DemandStatus, Demands, Violation};
pub(crate) use monitor::Monitor;
pub use stall::Stall;
pub(crate) use stall::Waits;
pub use system::{Links, OperatorInfo, ProducerInfo, System};

use crate::cluster::Cluster;
use crate::deployment::Deployment;
use crate::{Emitter, HostId, Signal, Var};

const CHECK_INTERVAL: Span = Span::millis(250);

/// The writing ends of what [`System`] and [`Demands`] show.
pub(crate) struct Control {
    system: System,
    demands: Demands,
    operators: Var<Vec<OperatorInfo>>,
    producers: Var<Vec<ProducerInfo>>,
    statuses: Var<Vec<DemandStatus>>,
    adapting: Var<Option<Vec<Violation>>>,
    stall: Var<Option<Stall>>,
    events: Arc<Events>,
    move_confirmed: Notify,
}

/// Gone once the query has ended, which ends the events.
struct Events(Mutex<Option<Emitters>>);

#[derive(Clone, Default)]
struct Emitters {
    violations: Emitter<Violation>,
    planned: Emitter<Adaptation>,
    migrations: Emitter<Migration>,
}

impl Events {
    fn emitters(&self) -> Emitters {
        self.0.lock().clone().unwrap_or_default()
    }
}

impl Control {
    pub fn new(cluster: &Cluster, plan: &Plan, consumer: HostId, home: HostId) -> Self {
        let operators =
            Var::new(plan.operators().map(|(id, _)| OperatorInfo::new(plan, id, home)).collect());
        let statuses = Var::new(plan.demands().iter().map(DemandStatus::unknown).collect());
        let (producers, adapting) = (Var::new(Vec::new()), Var::new(None));
        let events = Arc::new(Events(Mutex::new(Some(Emitters::default()))));
        Self {
            system: System {
                hosts: cluster.hosts.signal(),
                links: cluster.links.signal(),
                operators: operators.signal(),
                producers: producers.signal(),
                demands: statuses.signal(),
                consumer,
                events: events.clone(),
            },
            demands: Demands::new(statuses.signal(), adapting.signal(), events.clone()),
            operators,
            producers,
            statuses,
            adapting,
            stall: Var::new(None),
            events,
            move_confirmed: Notify::new(),
        }
    }

    pub fn system(&self) -> System {
        self.system.clone()
    }

    pub fn demands(&self) -> Demands {
        self.demands.clone()
    }

    pub fn stall(&self) -> Signal<Option<Stall>> {
        self.stall.signal()
    }

    /// An ended query violates nothing and waits for nothing.
    pub fn retire(&self) {
        self.events.0.lock().take();
        self.statuses
            .update(|all| all.iter_mut().for_each(|status| status.state = DemandState::Inactive));
        self.adapting.set(None);
        self.stall.set(None);
    }
}

pub(crate) fn start(query: &Arc<Deployment>) {
    query.spawn(check_regularly(query.clone()));
    let mut taps = query.plan.operators().filter_map(|(_, planned)| planned.tap());
    if taps.any(|tap| tap.source.timing.follows_clock()) {
        query.spawn(pass_time(query.clone()));
    }
    adapt::start(query);
}

async fn check_regularly(query: Arc<Deployment>) {
    let mut judge = judge::Judge::default();
    loop {
        judge.check(&query);
        query.report_stall();
        sleep(CHECK_INTERVAL.to_duration()).await;
    }
}

async fn pass_time(query: Arc<Deployment>) {
    loop {
        sleep(query.cluster.limits.mark_interval.to_duration()).await;
        let feeds = query.feeds.lock().clone();
        let live = feeds.iter().filter(|feed| feed.producer.about().source.timing.follows_clock());
        live.for_each(|feed| feed.producer.tick(feed.id));
    }
}
