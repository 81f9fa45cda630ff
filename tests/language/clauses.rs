//! The clauses that need no window, and queries as values.

use qcep::prelude::*;
use qcep::{Demand, Either, Plan, kilometers, meters, window};

use crate::fixture::*;

const X: Script = &[(1, "a", 5), (2, "b", 20), (3, "a", 30), (9, "a", 2)];
const Y: Script = &[(4, "b", 7)];

#[test]
fn where_and_select() {
    let [x, ..] = sources();
    let named = query! { x as e where e.value > 10 select (e.key.clone(), e.value * 2) };
    let by_own_name = query! { x where x.value > 10 select (x.key.clone(), x.value * 2) };
    let built = x.filter(|e| e.value > 10).map(|e| (e.key, e.value * 2));
    check([named, by_own_name, built], &[X], &[("b", 40), ("a", 60)]);
}

#[test]
fn as_names_a_result_but_still_casts() {
    let [x, ..] = sources();
    let whole = query! { x select x.value as i64 + x.at as n where *n > 20 select *n };
    let parts =
        query! { x select (x.at, x.value as i64) as (at, v) where v + at > 20 select v + at };
    let fields =
        query! { x as Event { at, value, .. } where *value > 10 select *value as i64 + at };
    check([whole, parts, fields], &[X], &[22, 33]);
}

#[test]
fn select_each_gives_any_number_of_results() {
    let [x, ..] = sources();
    let written = query! { x as e select each (0..e.value / 10).map(|tens| (e.at, tens)) };
    let built = x.flat_map(|e| (0..e.value / 10).map(move |tens| (e.at, tens)));
    check([written, built], &[X], &[(2, 0), (2, 1), (3, 0), (3, 1), (3, 2)]);
    check([query! { x select each x.key.chars() }], &[&[(1, "ab", 0)]], &['a', 'b']);
}

#[test]
fn or_merges_streams_of_one_type() {
    let [x, y, z] = sources();
    let written = query! { x or y or (z where z.value > 0) as e select e.at };
    let built = x.or(&y).or(z.filter(|e| e.value > 0)).map(|e| e.at);
    check([written, built], &[X, Y, &[(5, "a", 0), (6, "a", 1)]], &[1, 2, 3, 4, 6, 9]);
}

#[test]
fn either_keeps_both_types() {
    let [x, y, _] = sources();
    let written = query! { (x select x.at) either (y select y.key.clone()) };
    let built = x.map(|e| e.at).either(y.map(|e| e.key));
    check([written, built], &[&X[..1], Y], &[Either::Left(1), Either::Right("b")]);
}

#[test]
fn dedup_drops_repeats_within_its_span() {
    let [x, ..] = sources();
    let written = query! { x by key dedup within 8s select x.at };
    check([written, x.by(key).dedup(secs(8)).map(|e| e.at)], &[X], &[1, 2, 9]);
}

#[test]
fn silence_gives_the_last_event_before_it() {
    let [x, ..] = sources();
    let keyed = query! { x by key silence for 6s select x.at };
    check([keyed, x.by(key).silence(secs(6)).map(|e| e.at)], &[X], &[2, 3, 9]);
    let together = query! { x silence for 6s select x.at };
    check([together, x.silence(secs(6)).map(|e| e.at)], &[X], &[3, 9]);
}

#[test]
fn a_key_may_have_several_parts_and_its_own_time() {
    let [x, ..] = sources();
    let written = query! {
        x as e by key, e.value > 10 time per key window 10s tumbling
        select (window.key.0, window.key.1, count())
    };
    let keyed = x.by(|e| (key(e), e.value > 10)).time_per_key();
    let built =
        keyed.window(window::tumbling(secs(10))).count().map(|w| (w.key.0, w.key.1, w.value));
    check([written, built], &[X], &[("a", false, 2), ("a", true, 1), ("b", true, 1)]);
}

#[test]
fn a_key_may_be_generic_or_a_literal() {
    fn repeats_dropped<K: qcep::Key>(keys: &Query<K>) -> Query<K> {
        query! { keys by keys dedup within 1min }
    }
    let [x, y, _] = sources();
    check([repeats_dropped(&x.map(|e| e.key))], &[X], &["a", "b"]);
    check([query! { (x by 0) and (y by 0) within 2s select x.at }], &[X, Y], &[3]);
}

#[test]
fn late_events_are_a_stream() {
    let [x, ..] = sources();
    for query in [query! { x.late() as e select e.at }, x.late().map(|e| e.at)] {
        let mut harness = Harness::new(query).unwrap();
        harness.fire_all(&x, [event(5, "a", 0), event(4, "a", 0), event(5, "a", 0)]).unwrap();
        assert_eq!(harness.close().unwrap(), [4]);
    }
}

#[test]
fn queries_are_named_passed_and_returned() {
    fn above(events: &Query<Event>, limit: i32) -> Query<Event> {
        query! { events where events.value > limit }
    }
    fn times_of(events: Query<Event>) -> Query<i64> {
        query! { events as e select e.at }
    }
    let [x, ..] = sources();
    let large = above(&x, 10);
    let called = query! { above(&x, 10) as e select e.at };
    let in_braces =
        query! { { if X.is_empty() { above(&x, 0) } else { above(&x, 10) } } as e select e.at };
    check([query! { large select large.at }, times_of(large), called, in_braces], &[X], &[2, 3]);
}

#[test]
fn one_query_feeds_several_and_is_computed_once() {
    let [x, ..] = sources();
    let large = query! { x where x.value > 10 named "large" };
    let written = query! { (large select large.at) or (large select -large.at) };
    let built = large.map(|e| e.at).or(large.map(|e| -e.at));
    for query in [&written, &built] {
        let plan = Plan::new(query).unwrap();
        let named = plan.operators().filter(|(_, operator)| operator.name == "large");
        assert_eq!(named.map(|(_, operator)| operator.outputs.len()).collect::<Vec<_>>(), [2]);
    }
    check([written, built], &[X], &[2, -2, 3, -3]);
}

#[test]
fn a_demand_stays_with_its_subquery() {
    let [x, y, _] = sources();
    let near = Demand::latency_below(Span::millis(50)).when_within(meters(100.0));
    let far = Demand::latency_below(secs(2)).when_within(kilometers(1.5));
    let whole = Demand::latency_below(Span::minutes(1));
    let written = query! {
        (x where x.value > 0 named "left" window 5s sliding demand latency < 50ms when proximity within 100m)
        join y where y.value > 0 named "right" window 5s sliding demand latency < 2s when proximity within 1.5km
        on key select x.at named "pairs" demand latency < 1min
    };
    let side = |source: &Source<Event>, name, demand| {
        let events = source.filter(|e| e.value > 0).named(name);
        events.by(key).window(window::sliding(secs(5))).demand(demand)
    };
    let pairs = side(&x, "left", near).join(side(&y, "right", far)).select(|x, _| x.at);
    for query in [written, pairs.named("pairs").demand(whole)] {
        let plan = Plan::new(&query).unwrap();
        let mut demands: Vec<_> =
            plan.demands().iter().map(|(id, demand)| (plan[*id].name.as_str(), *demand)).collect();
        demands.sort_by_key(|(name, _)| *name);
        assert_eq!(demands, [("left", near), ("pairs", whole), ("right", far)]);
    }
}
