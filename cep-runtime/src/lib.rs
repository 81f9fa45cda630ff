//! Where and when qcep queries run: hosts, actors, links, migration, monitors, signals and the
//! simulator. Programs depend on `qcep`, which exports all of this.
//!
//! A running query has one actor on each host that takes part, which runs that host's operators as
//! a chain. Events, credits and moving state pass between hosts as bytes, through a fabric.

mod clock;
mod cluster;
mod control;
mod deployment;
mod error;
mod fabric;
mod host;
mod input;
mod output;
mod reactive;
mod runtime;
mod simulation;
mod worker;

pub use cep_dsl::engine::{ProducerId, Untimely};
pub use control::{
    Adaptation, DemandState, DemandStatus, Demands, Links, Migration, Move, OperatorInfo,
    ProducerInfo, Stall, System, Violation,
};
pub use error::{Error, Refusal, Refused, RefusedMany};
pub use fabric::Link;
pub use host::{Host, HostId};
pub use input::Producer;
pub use output::{Handler, Progress, Running};
pub use reactive::{Emitter, Event, Signal, Var};
pub use runtime::{Limits, Runtime};
pub use simulation::{Network, Simulation};
