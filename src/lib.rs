#![doc = include_str!("../README.md")]

pub use cep_dsl::*;
pub use cep_runtime::*;
pub use cep_strategies as strategies;

/// What most programs use.
pub mod prelude {
    pub use cep_dsl::{Harness, Position, Query, Record, Source, Span, Timestamp, query};
    pub use cep_runtime::{Producer, Running, Runtime, Signal};
    pub use futures::StreamExt as _;
}

/// A [`Simulation`] that keeps demands with the default strategies. [`Simulation::new`] has none.
pub fn simulation(seed: u64) -> Simulation {
    Simulation::new(seed).strategy(strategies::fastest_path)
}

/// Compiles and runs the examples in the manual.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../docs/queries.md")]
    struct Queries;
    #[doc = include_str!("../docs/patterns.md")]
    struct Patterns;
    #[doc = include_str!("../docs/testing.md")]
    struct Testing;
    #[doc = include_str!("../docs/runtime.md")]
    struct Runtime;
    #[doc = include_str!("../docs/demands.md")]
    struct Demands;
}
