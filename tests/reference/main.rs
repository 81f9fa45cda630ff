//! Random queries over random inputs: the engine must give what a brute-force model gives.
//!
//! The seed is fixed. Set `PROPTEST_CASES` to search further.

mod engine;
mod event;
mod generate;
mod input;
mod model;
mod pattern_spec;
mod smallest;
mod spec;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use self::event::Event;
use self::input::Input;
use self::spec::{Operator, Spec};

/// Results with their times, sorted, since the order of delivery may vary.
type Results = Vec<(i64, Event)>;

fn check(
    cases: u32,
    operators: impl Strategy<Value = Vec<Operator>>,
    producers: usize,
    run: fn(&Spec, &Input, u64) -> Results,
) {
    let default = Config::default();
    let cases = if std::env::var_os("PROPTEST_CASES").is_some() { default.cases } else { cases };
    let mut runner = TestRunner::new(Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 10_000,
        max_global_rejects: cases,
        ..default
    });
    let with_results = std::cell::Cell::new(0);
    let scenarios = (generate::spec(operators), generate::input(producers), any::<u64>());
    let outcome = runner.run(&scenarios, |(spec, input, seed)| {
        let Some(expected) = model::evaluate(&spec, &input) else {
            return Err(TestCaseError::reject("too many results for brute force"));
        };
        with_results.set(with_results.get() + u32::from(!expected.is_empty()));
        let actual = run(&spec, &input, seed);
        prop_assert!(actual == expected, "\nengine: {actual:?}\nmodel:  {expected:?}");
        Ok(())
    });
    if let Err(proptest::test_runner::TestError::Fail(difference, (spec, input, seed))) = &outcome {
        panic!("{difference}\n{spec:?}\n{input:?}\nschedule {seed}");
    }
    outcome.unwrap();
    assert!(with_results.get() >= cases / 3, "too few cases give a result to show anything");
}

/// One operator of a family, fed by filters, maps and unions.
fn check_family(cases: u32, family: impl Strategy<Value = Operator>) {
    let feeders = prop::collection::vec(generate::stateless(), 0..3);
    let operators = (feeders, family).prop_map(|(feeders, last)| [feeders, vec![last]].concat());
    check(cases, operators, 1, engine::in_harness);
}

#[test]
fn filters_maps_and_unions_keep_the_order_of_their_streams() {
    check_family(1_000, generate::stateless());
}

#[test]
fn windows_agree_with_the_model() {
    check_family(2_000, generate::window());
}

#[test]
fn joins_agree_with_the_model() {
    check_family(3_000, generate::join());
}

#[test]
fn and_latest_dedup_and_silence_agree_with_the_model() {
    check_family(2_000, generate::shorthand());
}

#[test]
fn patterns_agree_with_the_model() {
    check_family(12_000, generate::pattern());
}

#[test]
fn any_operator_can_feed_any_other() {
    check(5_000, prop::collection::vec(generate::operator(), 2..6), 1, engine::in_harness);
}

#[test]
fn several_producers_small_queues_and_restless_operators_change_nothing() {
    check(400, prop::collection::vec(generate::operator(), 1..5), 3, engine::in_simulation);
}
