//! Runs strategies, and carries out their plans one at a time.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use cep_dsl::{OperatorId, Span};
use futures::StreamExt;
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep};

use super::System;
use crate::deployment::Deployment;
use crate::fabric::Frame;
use crate::worker::{Message, Route, Wire};
use crate::{Event, HostId};

/// How often a waiting adaptation looks whether its delay has changed.
const DELAY_CHECK: Duration = Duration::from_millis(50);

pub(crate) type Strategy = Arc<dyn Fn(&System) -> Event<Adaptation> + Send + Sync>;

/// What a strategy proposes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Adaptation {
    /// The operators to move.
    pub moves: Vec<Move>,
    /// Why, for people.
    pub reason: String,
}

impl Adaptation {
    /// Moves operators.
    pub fn moving(moves: impl IntoIterator<Item = Move>, reason: impl Into<String>) -> Self {
        Self { moves: moves.into_iter().collect(), reason: reason.into() }
    }
}

/// An operator, and the host that it should run on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Move {
    /// The operator.
    pub operator: OperatorId,
    /// Its new host.
    pub to: HostId,
}

/// A move that has been made.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Migration {
    /// The operator's name.
    pub operator: String,
    /// The name of its old host.
    pub from: Arc<str>,
    /// The name of its new host.
    pub to: Arc<str>,
    /// The strategy's reason.
    pub reason: String,
    /// From the command to the confirmation.
    pub took: Span,
}

impl fmt::Display for Migration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` moved from {} to {}", self.operator, self.from, self.to)
    }
}

pub(super) fn start(query: &Arc<Deployment>) {
    let turn = Arc::new(Mutex::new(()));
    for strategy in &query.cluster.strategies {
        let (strategy, turn, own) = (strategy.clone(), turn.clone(), query.clone());
        // A task of its own keeps a strategy that panics from harming anything else.
        query.spawn(async move {
            let mut proposals = strategy(&own.control.system());
            while let Some(adaptation) = proposals.next().await {
                // A plan that was made while another was under way rests on an old placement.
                if let Ok(_turn) = turn.try_lock() {
                    own.adapt(adaptation).await;
                }
            }
        });
    }
}

impl Deployment {
    async fn adapt(self: &Arc<Self>, mut adaptation: Adaptation) {
        let (control, hosts, before) =
            (&self.control, self.cluster.hosts.get(), self.placement.lock().clone());
        let mut seen = std::collections::BTreeSet::new();
        let mut possible = |it: &Move| {
            let host_is_able = hosts.get(it.to.0).is_some_and(|host| host.runs_operators);
            host_is_able && it.operator.0 < before.len() && seen.insert(it.operator)
        };
        if let Some(impossible) = adaptation.moves.iter().find(|it| !possible(it)) {
            return tracing::warn!(?impossible, adaptation.reason, "an adaptation was rejected");
        }
        adaptation.moves.retain(|it| before[it.operator.0].host != it.to);
        if adaptation.moves.is_empty() {
            return;
        }

        control.adapting.set(Some(control.demands.violated.get()));
        control.events.emitters().planned.emit(adaptation.clone());
        // The application gets a turn in which to ask for a delay.
        let planned = Instant::now();
        tokio::task::yield_now().await;
        let delay = || control.demands.delay.lock().to_duration().saturating_sub(planned.elapsed());
        while !delay().is_zero() {
            sleep(delay().min(DELAY_CHECK)).await;
        }

        let began = self.cluster.clock.moment();
        for &Move { operator, to } in &adaptation.moves {
            let Route { epoch, host } = before[operator.0];
            let command = Wire::Move { operator, to: Route { epoch: epoch + 1, host: to } };
            if host == self.consumer {
                self.tell(host, Message::Wire(command));
            } else {
                self.cluster.signal(self.consumer, host, &Frame::Query(self.id, command));
            }
        }
        for &Move { operator, to } in &adaptation.moves {
            while self.placement.lock()[operator.0] == before[operator.0] {
                control.move_confirmed.notified().await;
            }
            let migration = Migration {
                operator: self.plan[operator].name.clone(),
                from: hosts[before[operator.0].host.0].name.clone(),
                to: hosts[to.0].name.clone(),
                reason: adaptation.reason.clone(),
                took: self.cluster.clock.moment().since(began),
            };
            tracing::info!(reason = migration.reason, "{migration}");
            control.events.emitters().migrations.emit(migration);
        }
        control.adapting.set(None);
    }

    pub(crate) fn confirm_move(&self, operator: OperatorId, route: Route) {
        let latest = {
            let known = &mut self.placement.lock()[operator.0];
            *known = route.max(*known);
            known.host
        };
        self.control.operators.update(|operators| operators[operator.0].host = latest);
        self.control.move_confirmed.notify_one();
    }
}
