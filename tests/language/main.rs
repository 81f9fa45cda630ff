//! Every feature of the query language, in `query!` and in the builder, with exact results.

mod aggregates;
mod clauses;
mod fixture;
mod flat_records;
mod game_and_shop;
mod joins;
mod own_operators;
mod pattern_results;
mod pattern_steps;
mod records;
mod rust_in_queries;
mod windows;
