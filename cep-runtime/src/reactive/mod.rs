//! Values that change over time, and things that happen.

mod event;
mod signal;

pub use event::{Emitter, Event};
pub use signal::{Signal, Var};
