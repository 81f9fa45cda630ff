//! Adaptation strategies for qcep, written on the runtime's public API alone.
//!
//! A strategy is a function from a [`System`](cep_runtime::System) to an
//! [`Event`](cep_runtime::Event) of [`Adaptation`](cep_runtime::Adaptation)s.

mod fastest_path;
mod placement;
mod restless;

pub use fastest_path::fastest_path;
pub use placement::{Placement, Snapshot};
pub use restless::restless;
