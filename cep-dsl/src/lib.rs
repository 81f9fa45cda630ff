//! What a qcep query means: records, the builder, plans and operators.
