//! What UI code sees.

use std::fmt;
use std::sync::Arc;

use cep_dsl::{Demand, IntoSpan, OperatorId, Span, Timestamp};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{Adaptation, Events, Migration, ProducerInfo};
use crate::{Event, Signal};

/// How a query's demands are doing, and what is being done about them.
#[derive(Clone)]
pub struct Demands {
    /// Every demand, with its state.
    pub all: Signal<Vec<DemandStatus>>,
    /// The violations that last now, worst first.
    pub violated: Signal<Vec<Violation>>,
    /// While an adaptation is planned or under way: the violations that it answers.
    pub adapting: Signal<Option<Vec<Violation>>>,
    pub(super) delay: Arc<Mutex<Span>>,
    events: Arc<Events>,
}

impl Demands {
    pub(super) fn new(
        all: Signal<Vec<DemandStatus>>,
        adapting: Signal<Option<Vec<Violation>>>,
        events: Arc<Events>,
    ) -> Self {
        let violated = all.map(|all| worst_first(&all));
        Self { all, violated, adapting, delay: Arc::default(), events }
    }

    /// Each adaptation, before it begins.
    pub fn planned(&self) -> Event<Adaptation> {
        self.events.emitters().planned.event()
    }

    /// Each operator that has moved.
    pub fn migrations(&self) -> Event<Migration> {
        self.events.emitters().migrations.event()
    }

    /// Sets how long adaptations wait after they are [`planned`](Self::planned), so that the
    /// application can prepare. It also applies to one that is waiting now.
    pub fn delay(&self, delay: impl IntoSpan) {
        *self.delay.lock() = delay.into_span();
    }
}

pub(super) fn worst_first(statuses: &[DemandStatus]) -> Vec<Violation> {
    let mut all: Vec<_> = statuses.iter().flat_map(DemandStatus::violations).cloned().collect();
    all.sort_by_key(|violation| violation.demand.bound() - violation.measured);
    all
}

/// One demand, as last judged.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct DemandStatus {
    /// The demand.
    pub demand: Demand,
    /// The last operator of the subquery that it is made of.
    pub on: OperatorId,
    /// The producers that it applies to now.
    pub producers: Vec<ProducerInfo>,
    /// The worst latency among them, if any is known.
    pub measured: Option<Span>,
    /// The verdict.
    pub state: DemandState,
}

impl DemandStatus {
    pub(super) fn unknown(&(on, demand): &(OperatorId, Demand)) -> Self {
        Self { demand, on, producers: Vec::new(), measured: None, state: DemandState::Unknown }
    }

    /// One for each producer for which the demand is not kept.
    pub fn violations(&self) -> &[Violation] {
        match &self.state {
            DemandState::Violated(violations) => violations,
            _ => &[],
        }
    }
}

/// The verdict on a demand.
#[derive(Clone, Debug, PartialEq)]
pub enum DemandState {
    /// It holds for every producer that it applies to.
    Met,
    /// It does not hold for some.
    Violated(Vec<Violation>),
    /// A measurement or a position is missing.
    Unknown,
    /// It applies to no producer.
    Inactive,
}

/// A demand that is not kept for one producer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Violation {
    /// The demand, with its bound.
    pub demand: Demand,
    /// The producer whose events take too long.
    pub producer: ProducerInfo,
    /// How long they take.
    pub measured: Span,
    /// When this was first seen.
    pub since: Timestamp,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { demand, producer, measured, .. } = self;
        write!(f, "`{demand}` is violated: {measured:.0} from {}", producer.name)
    }
}
