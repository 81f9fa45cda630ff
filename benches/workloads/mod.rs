//! The seven engine workloads: their input, and the hand-written loops that bound their speed.

pub mod input;
pub mod limit;
