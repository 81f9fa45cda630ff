//! The seven engine workloads: their input, qcep's queries, and the loops written for each one.

pub mod input;
pub mod limit;
pub mod ours;
