//! Predicts and optimises the latency of placements, from measured links.

use cep_dsl::{OperatorId, Span};
use cep_runtime::{HostId, Links, Move, OperatorInfo, ProducerInfo, System};

/// Stands for a link that is not known to work. Any sum with it stays beyond every real path.
const UNREACHABLE: Span = Span::LONGEST;
/// Stands for a producer that no demand applies to.
const NO_DEMAND: Span = Span::micros(-4 * Span::LONGEST.as_micros());

/// A host for each operator, by [`OperatorId`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Placement(pub Vec<HostId>);

impl Placement {
    /// The moves that lead from this to another.
    pub fn moves_to(&self, other: &Self) -> Vec<Move> {
        let changes = self.0.iter().zip(&other.0).enumerate().filter(|(_, (old, new))| old != new);
        changes.map(|(index, (_, &to))| Move { operator: OperatorId(index), to }).collect()
    }
}

/// A [`System`] at one moment.
#[derive(Clone, Debug)]
pub struct Snapshot {
    operators: Vec<OperatorInfo>,
    candidates: Vec<HostId>,
    links: Links,
    consumer: HostId,
    /// The producers that demands apply to, each with its bound.
    bounds: Vec<(ProducerInfo, Span)>,
}

impl Snapshot {
    /// Reads the system's signals.
    pub fn of(system: &System) -> Self {
        let hosts = system.hosts.get();
        let bounds = system.demands.get().into_iter().flat_map(|status| {
            status.producers.into_iter().map(move |producer| (producer, status.demand.bound()))
        });
        Self {
            operators: system.operators.get(),
            candidates: (0..hosts.len())
                .filter(|&at| hosts[at].runs_operators)
                .map(HostId)
                .collect(),
            links: system.links.get(),
            consumer: system.consumer,
            bounds: bounds.collect(),
        }
    }

    /// Where the operators are.
    pub fn placement(&self) -> Placement {
        Placement(self.operators.iter().map(|operator| operator.host).collect())
    }

    /// The slowest path from a producer to the consumer, unless a link on it is unknown.
    pub fn latency(&self, placement: &Placement, producer: &ProducerInfo) -> Option<Span> {
        self.slowest(placement, &[(producer.clone(), Span::ZERO)])
    }

    /// By how much the worst path exceeds its demand's bound: below zero if all are within theirs.
    pub fn excess(&self, placement: &Placement) -> Option<Span> {
        self.slowest(placement, &self.bounds)
    }

    /// The placement with the least [`excess`](Self::excess). It is exact unless an operator feeds
    /// several others.
    pub fn fastest(&self) -> Option<Placement> {
        // For each operator and candidate host: the least excess with which its results can be ready.
        let mut ready: Vec<Vec<Span>> = Vec::new();
        for operator in &self.operators {
            let ready_at = |&host: &HostId| {
                let best =
                    |input: &OperatorId| self.arrivals(&ready[input.0], host).map(|it| it.0).min();
                let inputs = operator.inputs.iter().map(|input| best(input).unwrap_or(UNREACHABLE));
                inputs.fold(self.fed_at(operator.id, host, &self.bounds), Span::max)
            };
            ready.push(self.candidates.iter().map(ready_at).collect());
        }
        let (goal, _) = self.arrivals(ready.last()?, self.consumer).min()?;

        // Back from the consumer: each operator goes where its results are in time for its readers.
        let mut placement = self.placement();
        let mut deadlines = vec![goal; self.operators.len()];
        for operator in self.operators.iter().rev() {
            let readers = operator.outputs.iter().map(|it| (placement.0[it.0], deadlines[it.0]));
            let consumer = operator.outputs.is_empty().then_some((self.consumer, goal));
            let readers: Vec<_> = readers.chain(consumer).collect();
            let deadline_at = |host| {
                let each = readers.iter().map(|&(reader, due)| due - self.link(host, reader));
                each.min().unwrap_or(goal)
            };
            let options = self.candidates.iter().zip(&ready[operator.id.0]);
            let (&host, _) = options.min_by_key(|&(&host, &ready)| {
                let overdue = (ready - deadline_at(host)).max(Span::ZERO);
                // Of equally good hosts its own, then a reader's, which keeps a chain together.
                (overdue, host != operator.host, readers.iter().all(|reader| reader.0 != host))
            })?;
            (placement.0[operator.id.0], deadlines[operator.id.0]) = (host, deadline_at(host));
        }
        Some(placement)
    }

    fn link(&self, from: HostId, to: HostId) -> Span {
        self.links.latency(from, to).unwrap_or(UNREACHABLE)
    }

    /// When results that are ready at each candidate reach a host.
    fn arrivals(&self, ready: &[Span], at: HostId) -> impl Iterator<Item = (Span, HostId)> {
        self.candidates
            .iter()
            .zip(ready)
            .map(move |(&from, &ready)| (ready + self.link(from, at), from))
    }

    fn fed_at(&self, source: OperatorId, host: HostId, bounds: &[(ProducerInfo, Span)]) -> Span {
        let own = bounds.iter().filter(|(producer, _)| producer.source == source);
        own.map(|(producer, bound)| self.link(producer.host, host) - *bound)
            .fold(NO_DEMAND, Span::max)
    }

    fn slowest(
        &self,
        Placement(hosts): &Placement,
        bounds: &[(ProducerInfo, Span)],
    ) -> Option<Span> {
        let mut ready: Vec<Span> = Vec::new();
        for (operator, &host) in self.operators.iter().zip(hosts) {
            let inputs =
                operator.inputs.iter().map(|it| ready[it.0] + self.link(hosts[it.0], host));
            ready.push(inputs.fold(self.fed_at(operator.id, host, bounds), Span::max));
        }
        let total = *ready.last()? + self.link(*hosts.last()?, self.consumer);
        (total.as_micros().abs() < UNREACHABLE.as_micros() / 2).then_some(total)
    }
}
