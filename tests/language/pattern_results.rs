//! A pattern's header, and what is made of its matches.

use qcep::prelude::*;
use qcep::{Either, HarnessError, Pattern, Skip, Tally};

use crate::fixture::*;

const X: Script = &[(1, "a", 0), (2, "a", 0), (3, "b", 0)];
const Y: Script = &[(4, "a", 0), (5, "a", 0), (30, "b", 0)];

#[test]
fn skip_rules() {
    let [x, ..] = sources();
    let script: Vec<_> = (1..=7).map(|at| (at, "a", 0)).collect();
    macro_rules! check_starts {
        ([$($written:tt)*], $built:expr, $expected:expr) => {
            let written = query! {
                pattern within 10s skip $($written)* { a: x{2} -> b: x{2} } select a[0].at
            };
            let steps = Pattern::within(secs(10)).then(&x).repeat(2..=2).then(&x).repeat(2..=2);
            check([written, steps.skip($built).select(|(a, _)| a[0].at)], &[&script], &$expected);
        };
    }
    check_starts!([to next], Skip::ToNext, [1, 2, 3, 4]);
    check_starts!([to first b], Skip::ToFirst(1), [1, 3]);
    check_starts!([to last b], Skip::ToLast(1), [1, 4]);
    check_starts!([past last], Skip::PastLast, [1]);
}

#[test]
fn timeouts_alone_and_beside_matches() {
    let [x, y, _] = sources();
    let steps = || Pattern::within(secs(10)).then(x.by(key)).then(y.by(key));
    let written = query! {
        pattern by key within 10s { a: x -> b: y } timeouts (a.map(|a| a.at), b.is_some())
    };
    let built = steps().timeouts(|(a, b)| (a.map(|a| a.at), b.is_some()));
    check([written, built], &[X, Y], &[(Some(3), false)]);

    let written = query! {
        pattern by key within 10s { a: x -> b: y } select (a.at, b.at) timeouts a.map(key)
    };
    let built = steps().outcomes(|(a, b)| (a.at, b.at), |(a, _)| a.map(key));
    let expected = [Either::Left((1, 4)), Either::Left((2, 4)), Either::Right(Some("b"))];
    check([written, built], &[X, Y], &expected);
}

#[test]
fn count_tallies_matches_that_finish_together() {
    let [x, y, _] = sources();
    let written = query! { pattern by key time per key within 10s { a: x -> all b: y } count };
    let built = Pattern::within(secs(10)).then(x.by(key)).all(y.by(key)).count();
    check([written, built], &[X, Y], &[Tally { key: "a", count: 2 }, Tally { key: "a", count: 2 }]);
}

#[test]
fn an_unbounded_match_waits() {
    let [x, y, _] = sources();
    let written = query! { pattern by key unbounded { a: x -> b: y } select (a.at, b.at) };
    let built = Pattern::unbounded().then(x.by(key)).then(y.by(key)).select(|(a, b)| (a.at, b.at));
    check([written, built], &[X, Y], &[(1, 4), (2, 4), (3, 30)]);
}

#[test]
fn too_many_open_matches_end_the_query() {
    let [x, y, _] = sources();
    let written =
        query! { pattern within 10s max open 2 { a: x -> b: y } select a.at named "wait" };
    let built = Pattern::within(secs(10)).then(&x).then(&y).max_open(2).select(|(a, _)| a.at);
    for query in [written, built.named("wait")] {
        let mut harness = Harness::new(query).unwrap();
        harness.fire_all(&x, [event(1, "a", 0), event(2, "a", 0)]).unwrap();
        harness.advance_to(Timestamp::from_secs(3)).unwrap();
        let third = harness.fire(&x, event(3, "a", 0)).and_then(|()| harness.advance(secs(1)));
        assert!(matches!(third, Err(HarnessError::Failed { operator, .. }) if operator == "wait"));
    }
}

#[test]
fn without_select_a_match_is_its_captures() {
    let [x, y, z] = sources();
    let input: &[Script] = &[&X[..1], &Y[..2], &[(6, "a", 0)]];
    let bare: Query<(Event, Option<Event>, Vec<Event>)> =
        query! { pattern by key within 10s { a: x -> b: x? -> c: y+ until end: z } };
    let further = query! {
        pattern by key within 10s { a: x -> b: x? -> c: y+ until end: z }
        where c.len() > 1 select (a.at, b.is_some(), times(c))
    };
    let bare = bare.map(|(a, b, c)| (a.at, b.is_some(), times(&c)));
    check([bare, further], input, &[(1, false, [4, 5])]);
}

#[test]
fn matches_feed_further_clauses() {
    let [x, y, _] = sources();
    let each = query! { pattern by key within 10s { a: x -> b: y } select each [a.at, b.at] };
    check([each], &[X, Y], &[1, 4, 2, 4]);
    let counted = query! {
        pattern by key within 10s { a: x -> b: y } by a.key window 10s tumbling
        select (window.key, sum(b.at - a.at))
    };
    check([counted], &[X, Y], &[("a", 5)]);
}

#[test]
fn impossible_patterns_are_refused_before_they_run() {
    let [x, ..] = sources();
    let (least, most) = (3, 2);
    let backwards = query! { pattern within 10s { a: x{least..=most} } count };
    assert_eq!(flaw(backwards), "a step cannot repeat 3 to 2 times");
    let empty = query! { pattern within 10s { a: x* } count };
    assert_eq!(flaw(empty), "a pattern needs a step that cannot be left out");
}
