//! qcep
