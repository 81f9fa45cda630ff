//! One running query: its workers, its feeds and its life from start to end.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use cep_dsl::{OperatorId, Plan, PlanError};
use parking_lot::Mutex;
use ractor::ActorRef;
use serde::{Deserialize, Serialize};
use tokio::task::AbortHandle;

use crate::cluster::Cluster;
use crate::control::{Control, Monitor, Waits};
use crate::input::FeedHandle;
use crate::output::Outlet;
use crate::worker::{Message, Route, Worker};
use crate::{Error, HostId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct QueryId(u64);

pub(crate) struct Deployment {
    pub id: QueryId,
    pub cluster: Arc<Cluster>,
    pub plan: Plan,
    pub consumer: HostId,
    /// Where each operator is, as far as moves have been confirmed.
    pub placement: Mutex<Vec<Route>>,
    pub feeds: Mutex<Vec<FeedHandle>>,
    pub outlet: Outlet,
    pub monitor: Mutex<Monitor>,
    pub waits: Waits,
    pub control: Control,
    /// It takes no more events, and ends once those that it has are through.
    pub draining: AtomicBool,
    /// A worker is gone, so nothing more can pass.
    pub abandoned: AtomicBool,
    /// Gone once the query has ended.
    live: Mutex<Option<Live>>,
}

#[derive(Default)]
struct Live {
    workers: BTreeMap<HostId, ActorRef<Message>>,
    tasks: Vec<AbortHandle>,
}

impl Deployment {
    pub fn start(cluster: &Arc<Cluster>, plan: Plan, consumer: HostId) -> Result<Arc<Self>, Error> {
        let hosts = cluster.hosts.get();
        let mut candidates = [consumer].into_iter().chain((0..hosts.len()).map(HostId));
        let home =
            candidates.find(|host| hosts[host.0].runs_operators).ok_or_else(|| PlanError {
                operator: plan[plan.root()].name.clone(),
                cause: "no host runs operators".into(),
            })?;
        let id = {
            let queries = &mut *cluster.queries.lock();
            queries.started += 1;
            QueryId(queries.started)
        };
        let deployment = Arc::new(Self {
            id,
            cluster: cluster.clone(),
            consumer,
            placement: Mutex::new(vec![Route { epoch: 0, host: home }; plan.root().0 + 1]),
            feeds: Mutex::default(),
            outlet: Outlet::new(cluster.limits.result_queue),
            monitor: Mutex::new(Monitor::new(&plan)),
            waits: Waits::default(),
            control: Control::new(cluster, &plan, consumer, home),
            draining: AtomicBool::new(false),
            abandoned: AtomicBool::new(false),
            live: Mutex::new(Some(Live::default())),
            plan,
        });
        cluster.queries.lock().running.insert(id, Arc::downgrade(&deployment));
        deployment.tell(home, Message::Resume);
        for (tap, _) in deployment.plan.operators().filter(|(_, planned)| planned.tap().is_some()) {
            cluster
                .sources
                .listen(&deployment, tap)
                .inspect_err(|error| deployment.end(Err(error.clone())))?;
        }
        crate::control::start(&deployment);
        // An event from one source may have ended it before the next was attached.
        if deployment.live.lock().is_none() {
            deployment.detach();
        }
        Ok(deployment)
    }

    /// Stands for the consumer, as if it were an operator after the last.
    pub fn sink(&self) -> OperatorId {
        OperatorId(self.plan.root().0 + 1)
    }

    /// Gives a message to this process's worker for a host, which is started if need be.
    pub fn tell(self: &Arc<Self>, host: HostId, message: Message) {
        let Some(live) = &mut *self.live.lock() else { return };
        let worker = live.workers.entry(host).or_insert_with(|| Worker::spawn(self.clone(), host));
        // A worker that is gone has ended the query.
        let _ = worker.cast(message);
    }

    pub fn hosts_involved(&self) -> Vec<HostId> {
        self.live.lock().iter().flat_map(|live| live.workers.keys().copied()).collect()
    }

    /// Has every worker look again at what it was held back by.
    pub fn resume_all(self: &Arc<Self>) {
        self.hosts_involved().into_iter().for_each(|host| self.tell(host, Message::Resume));
    }

    /// Runs a task for as long as the query does.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let task = self.cluster.tokio.spawn(task).abort_handle();
        match &mut *self.live.lock() {
            Some(live) => live.tasks.push(task),
            None => task.abort(),
        }
    }

    pub fn drain(self: &Arc<Self>) {
        self.cluster.sources.forget(self);
        let feeds = self.feeds.lock().clone();
        self.monitor.lock().await_seals(feeds.len());
        self.draining.store(true, SeqCst);
        feeds.iter().for_each(|feed| feed.producer.bar(feed.id));
        feeds.iter().for_each(|feed| feed.producer.seal(feed.id));
        self.resume_all();
        if feeds.is_empty() {
            self.end(Ok(()));
        }
    }

    /// Ends the query without taking the locks that whoever starts a worker holds.
    pub fn abandon(&self) {
        self.abandoned.store(true, SeqCst);
        self.outlet.end(Err(Error::Stopped));
        self.feeds.lock().iter().for_each(|feed| feed.producer.rouse());
    }

    fn detach(&self) {
        self.cluster.sources.forget(self);
        let feeds = std::mem::take(&mut *self.feeds.lock());
        feeds.iter().for_each(|feed| feed.producer.detach(feed.id));
    }

    /// Frees everything. Results that have arrived can still be read; the outcome follows them.
    pub fn end(&self, outcome: Result<(), Error>) {
        let Some(live) = self.live.lock().take() else { return };
        if let Err(error @ Error::Operator { .. }) = &outcome {
            tracing::error!(%error, "a query has ended");
        }
        self.detach();
        self.cluster.queries.lock().running.remove(&self.id);
        live.tasks.iter().for_each(AbortHandle::abort);
        self.control.retire();
        self.outlet.end(outcome);
        live.workers.values().for_each(|worker| worker.stop(None));
    }
}
