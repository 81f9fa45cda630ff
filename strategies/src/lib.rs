//! Adaptation strategies for qcep.
