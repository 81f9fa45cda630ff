//! The actor that runs one query's operators on one host.
//!
//! It takes a batch from a producer and carries it through all local operators before it takes the
//! next. An operator runs only while all its outgoing edges have credit.

mod chain;
mod edge;
mod intake;
mod migration;
mod wire;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use cep_dsl::engine::{ProducerId, Stage};
use cep_dsl::{Fault, OperatorId, Timestamp};
use futures::FutureExt;
use ractor::{Actor, ActorProcessingErr, ActorRef, ActorRuntime};

use self::edge::Edges;
use self::intake::Intake;
pub(crate) use self::wire::{Cause, Route, Wire};
use crate::deployment::Deployment;
use crate::input::FeedHandle;
use crate::{Error, HostId};

/// After this many batches from producers, other tasks get a turn.
const BATCHES_A_TURN: usize = 64;

pub(crate) enum Message {
    Wire(Wire),
    NewFeed(FeedHandle),
    /// A producer has something for this source operator.
    Fed(OperatorId, ProducerId),
    /// Whatever held the worker back may have passed.
    Resume,
    /// Its last turn ended with work left.
    Continue,
}

type IntakeId = (OperatorId, ProducerId);

pub(crate) struct Worker {
    query: Arc<Deployment>,
    host: HostId,
    /// By operator, with the sink last. A stale route is harmless: old hosts pass packets on.
    routes: Vec<Route>,
    /// By operator: those that run here.
    placed: Vec<Option<Placed>>,
    sink: Sink,
    /// The operators that may be able to run.
    runnable: BTreeSet<OperatorId>,
    intakes: BTreeMap<IntakeId, Intake>,
    /// The intakes that may have a batch, in turn, and those that may not take it yet.
    fed: VecDeque<IntakeId>,
    held: BTreeSet<IntakeId>,
    /// The intakes of open producers that follow the clock.
    live: BTreeSet<IntakeId>,
    cost_per_event: std::time::Duration,
    /// Whose code runs now, to name it if that fails.
    busy_with: OperatorId,
}

struct Placed {
    stage: Box<dyn Stage>,
    edges: Edges,
    /// Whether it has last reported events that wait.
    waiting: bool,
}

struct Sink {
    edges: Edges,
    /// For each path through the query's last unions, the time that it has reached.
    reached: Vec<Timestamp>,
}

impl Worker {
    pub fn spawn(query: Arc<Deployment>, host: HostId) -> ActorRef<Message> {
        let _within = query.cluster.tokio.enter();
        let mut routes = query.placement.lock().clone();
        routes.push(Route { epoch: 0, host: query.consumer });
        let guard = EndsQuery(query.clone());
        let spawned = ActorRuntime::spawn_instant(None, WorkerActor, (guard, host, routes));
        spawned.expect("only a name can be refused").0
    }

    fn new(query: Arc<Deployment>, host: HostId, routes: Vec<Route>) -> Self {
        let plan = &query.plan;
        let placed = plan.operators().map(|(id, planned)| {
            (routes[id.0] == Route { epoch: 0, host }).then(|| Placed {
                stage: planned.start(),
                edges: Edges::with_outlets(planned.outputs.len().max(1)),
                waiting: false,
            })
        });
        let reached = vec![Timestamp::BEGINNING; plan[plan.root()].paths()];
        Self {
            placed: placed.collect(),
            sink: Sink { edges: Edges::default(), reached },
            runnable: BTreeSet::new(),
            intakes: BTreeMap::new(),
            fed: VecDeque::new(),
            held: BTreeSet::new(),
            live: BTreeSet::new(),
            cost_per_event: query.cluster.hosts.get()[host.0].cost_per_event,
            busy_with: plan.root(),
            routes,
            host,
            query,
        }
    }

    async fn handle(&mut self, message: Message) -> Result<(), Fault> {
        match message {
            Message::Wire(wire) => self.on_wire(wire)?,
            Message::NewFeed(feed) => self.add_intake(feed),
            Message::Fed(tap, producer) => self.fed.push_back((tap, producer)),
            Message::Continue => {}
            Message::Resume => {
                self.fed.extend(std::mem::take(&mut self.held));
                self.runnable.insert(self.query.sink());
            }
        }
        for _ in 0..BATCHES_A_TURN {
            // Downstream first, while the batch is still in the processor's cache.
            while let Some(operator) = self.runnable.pop_last() {
                self.step(operator).await?;
            }
            let Some(intake) = self.fed.pop_front() else { return Ok(()) };
            self.take_in(intake)?;
        }
        self.query.tell(self.host, Message::Continue);
        tokio::task::yield_now().await;
        Ok(())
    }

    fn on_wire(&mut self, wire: Wire) -> Result<(), Fault> {
        match wire {
            Wire::Data(packet) => self.deliver(packet),
            Wire::Credit { edge, admitted } => self.credit(edge, admitted),
            Wire::Move { operator, to } => self.hand_over(operator, to),
            Wire::Install { operator, route, state, edges } => {
                self.install(operator, route, &state, edges)
            }
            Wire::Moved { operator, route } => {
                self.learn(operator, route);
                Ok(())
            }
        }
    }
}

/// A query cannot go on without one of its workers, however that is lost.
struct EndsQuery(Arc<Deployment>);

impl Drop for EndsQuery {
    fn drop(&mut self) {
        self.0.abandon();
    }
}

struct WorkerActor;

impl Actor for WorkerActor {
    type Msg = Message;
    type State = (Worker, EndsQuery);
    type Arguments = (EndsQuery, HostId, Vec<Route>);

    async fn pre_start(
        &self,
        _: ActorRef<Message>,
        (guard, host, routes): Self::Arguments,
    ) -> Result<Self::State, ActorProcessingErr> {
        Ok((Worker::new(guard.0.clone(), host, routes), guard))
    }

    async fn handle(
        &self,
        _: ActorRef<Message>,
        message: Message,
        (worker, _): &mut Self::State,
    ) -> Result<(), ActorProcessingErr> {
        let cause = match AssertUnwindSafe(worker.handle(message)).catch_unwind().await {
            Ok(Ok(())) => return Ok(()),
            Ok(Err(fault)) => fault.to_string(),
            Err(panic) => format!("panicked: {}", crate::error::panic_message(&*panic)),
        };
        let operator = worker.query.plan[worker.busy_with].name.clone();
        worker.query.end(Err(Error::Operator { operator, cause }));
        Ok(())
    }
}
