//! The syntax of qcep: query! and derive(Record).
