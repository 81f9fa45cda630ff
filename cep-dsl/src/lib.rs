//! What a qcep query means: records, the typed builder, plans, demands, and the operators as plain
//! state machines. There is no clock, thread or I/O here. Programs depend on `qcep`, which exports
//! all of this.

mod agenda;
pub mod aggregate;
mod arrival;
mod bits;
mod demand;
pub mod engine;
pub mod flat;
mod flat_map;
mod harness;
pub mod join;
mod key_group;
mod keyed;
mod operator;
pub mod pattern;
mod place;
mod plan;
mod process;
mod query;
mod record;
mod slots;
mod source;
#[doc(hidden)]
pub mod support;
mod table;
mod time;
pub mod window;

pub use arrival::{Arrival, Arrivals, EachArrival};
pub use cep_macros::{Record, fields, query};
pub use demand::Demand;
pub use flat::Flat;
pub use harness::{Harness, HarnessError};
pub use key_group::{KeyGroup, KeyGroups};
pub use keyed::{Grouped, Keyed};
pub use operator::{Contract, Fault, Operator, Output};
pub use pattern::{Pattern, Skip, Tally};
pub use place::{IntoLength, Length, Position, kilometers, meters};
pub use plan::{OperatorId, Plan, PlanError, Planned, Tap};
pub use process::{Context, Process};
pub use query::{Query, Shared};
pub use record::{Data, Either, EventTime, Key, Record};
pub use source::{Source, SourceInfo, Timing};
pub use time::{IntoSpan, Span, Timestamp};
pub use window::Summary;
pub use {chrono, geo, uom};
