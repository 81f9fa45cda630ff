//! A strategy for tests.

use cep_dsl::IntoSpan;
use cep_runtime::{Adaptation, Event, HostId, Move, System};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// Moves random operators to random hosts, again and again. No result may change by it.
pub fn restless(
    seed: u64,
    pause: impl IntoSpan,
) -> impl Fn(&System) -> Event<Adaptation> + Send + Sync + 'static {
    let pause = pause.into_span();
    move |system| {
        let (system, mut random) = (system.clone(), ChaCha8Rng::seed_from_u64(seed));
        Event::every(pause).map(move |()| {
            let hosts = system.hosts.get();
            let able: Vec<_> = (0..hosts.len()).filter(|&at| hosts[at].runs_operators).collect();
            let moves = system.operators.get().into_iter().filter_map(|operator| {
                let to = HostId(*able.choose(&mut random)?);
                random.random_bool(0.5).then_some(Move { operator: operator.id, to })
            });
            Adaptation::moving(moves, "for no reason")
        })
    }
}
