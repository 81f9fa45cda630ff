//! The default strategy.

use cep_dsl::Span;
use cep_runtime::{Adaptation, Event, System};

use crate::Snapshot;

/// A move must gain this share of the bound, or bring the latency within it, so that noise in the
/// measurements moves nothing.
const WORTHWHILE: f64 = 0.1;

/// When a latency demand is violated, moves operators onto the fastest paths from the producers
/// that demands apply to, to the consumer. It moves none that can stay without slowing those.
pub fn fastest_path(system: &System) -> Event<Adaptation> {
    let system = system.clone();
    system.violations().filter_map(move |violation| {
        let snapshot = Snapshot::of(&system);
        let (now, best) = (snapshot.placement(), snapshot.fastest()?);
        let excess = snapshot.excess(&best)?;
        let pays = snapshot.excess(&now).is_none_or(|excess_now| {
            let gain = (excess_now - excess).as_micros() as f64;
            let restores = excess_now >= Span::ZERO && excess < Span::ZERO;
            restores || gain > WORTHWHILE * violation.demand.bound().as_micros() as f64
        });
        let path = snapshot.latency(&best, &violation.producer)?;
        let reason = format!("{violation}; the fastest path takes {path:.0}");
        pays.then(|| Adaptation::moving(now.moves_to(&best), reason))
    })
}
