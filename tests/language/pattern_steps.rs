//! Each kind of step and group. Results are the times of the events taken.

use qcep::prelude::*;
use qcep::{Keyed, Pattern};

use crate::fixture::*;

fn keyed() -> [Keyed<String, Event>; 3] {
    sources().map(|source| source.by(key))
}

fn within_10s() -> Pattern<String> {
    Pattern::within(secs(10))
}

/// Events of one key at these seconds, for `x`, `y` and `z`.
#[track_caller]
fn check_at<T: qcep::Data + std::fmt::Debug, const N: usize>(
    queries: [Query<T>; N],
    seconds: &[&[i64]],
    expected: &[impl std::fmt::Debug],
) {
    let script = |seconds: &&[i64]| seconds.iter().map(|&at| (at, "a", 0)).collect::<Vec<_>>();
    let scripts: Vec<_> = seconds.iter().map(script).collect();
    check(queries, &scripts.iter().map(Vec::as_slice).collect::<Vec<_>>(), expected);
}

#[test]
fn a_step_takes_the_first_the_next_or_all_that_fit() {
    let ([x, y, _], [kx, ky, _]) = (sources(), keyed());
    let input: &[&[i64]] = &[&[1, 2], &[3, 11]];

    let written = query! { pattern by key within 10s { a: x -> b: y } select (a.at, b.at) };
    let built = within_10s().then(&kx).then(&ky).select(|(a, b)| (a.at, b.at));
    check_at([written, built], input, &[(1, 3), (2, 3)]);

    let written = query! { pattern by key within 10s { a: x -> next b: y } select (a.at, b.at) };
    let built = within_10s().then(&kx).next(&ky).select(|(a, b)| (a.at, b.at));
    check_at([written, built], input, &[(2, 3)]);

    let written = query! { pattern by key within 10s { a: x -> all b: y } select (a.at, b.at) };
    let built = within_10s().then(&kx).all(&ky).select(|(a, b)| (a.at, b.at));
    check_at([written, built], input, &[(1, 3), (2, 3), (2, 11)]);
}

#[test]
fn negation_between_steps_and_at_the_end() {
    let ([x, y, z], [kx, ky, kz]) = (sources(), keyed());
    let written =
        query! { pattern by key within 10s { a: x -> not n: y -> c: z } select (a.at, c.at) };
    let built = within_10s().then(&kx).not(&ky).then(&kz).select(|(a, (), c)| (a.at, c.at));
    check_at([written, built], &[&[1, 3], &[2], &[4]], &[(3, 4)]);

    let written = query! { pattern by key within 10s { a: x -> not n: y } select a.at };
    let built = within_10s().then(&kx).not(&ky).select(|(a, ())| a.at);
    check_at([written, built], &[&[1, 2], &[11]], &[1]);
}

#[test]
fn not_next_looks_at_one_event() {
    let ([x, y, z], [kx, ky, kz]) = (sources(), keyed());
    let written =
        query! { pattern by key within 10s { a: x -> not next n: y -> c: z } select (a.at, c.at) };
    let built = within_10s().then(&kx).not_next(&ky).then(&kz).select(|(a, (), c)| (a.at, c.at));
    check_at([written, built], &[&[1, 2], &[3], &[4]], &[(1, 4)]);
}

#[test]
fn repetitions() {
    let ([x, y, z], [kx, ky, kz]) = (sources(), keyed());
    macro_rules! check_repeated {
        ($written:tt, $built:expr, $expected:expr) => {
            let written = query! {
                pattern by key within 10s { a: x -> b: y $written -> c: z } select (a.at, times(b))
            };
            let steps = within_10s().then(&kx).then(&ky).repeat($built).then(&kz);
            let built = steps.select(|(a, b, _)| (a.at, times(b)));
            check_at([written, built], &[&[1, 4, 6], &[2, 3, 5], &[7]], &$expected);
        };
    }
    check_repeated!(+, 1.., [(1, vec![2, 3, 5]), (4, vec![5])]);
    check_repeated!(*, 0.., [(1, vec![2, 3, 5]), (4, vec![5]), (6, vec![])]);
    check_repeated!({ 2 }, 2..=2, [(1, vec![2, 3])]);
    check_repeated!({ 1..=2 }, 1..=2, [(1, vec![2, 3]), (4, vec![5])]);
    check_repeated!({ 2.. }, 2.., [(1, vec![2, 3, 5])]);
}

#[test]
fn an_optional_step() {
    let ([x, y, z], [kx, ky, kz]) = (sources(), keyed());
    let written = query! { pattern by key within 10s { a: x -> b: y? -> c: z } select (a.at, b.map(|b| b.at)) };
    let steps = within_10s().then(&kx).then(&ky).optional().then(&kz);
    let built = steps.select(|(a, b, _)| (a.at, b.map(|b| b.at)));
    check_at([written, built], &[&[1, 3], &[2], &[4]], &[(1, Some(2)), (3, None)]);
}

#[test]
fn until_ends_a_repetition() {
    let ([x, y, z], [kx, ky, kz]) = (sources(), keyed());
    let written =
        query! { pattern by key within 10s { a: x -> b: y+ until end: z } select (a.at, times(b)) };
    let steps = within_10s().then(&kx).then(&ky).repeat(1..).until(&kz);
    let built = steps.select(|(a, b, ())| (a.at, times(b)));
    check_at([written, built], &[&[1, 4], &[2, 3, 6], &[5]], &[(1, [2, 3])]);
}

#[test]
fn branches() {
    let ([x, y, z], [kx, ky, kz]) = (sources(), keyed());
    let at = |event: Option<&Event>| event.map_or(0, |event| event.at);
    let written = query! {
        pattern by key within 10s { a: x -> (b: y -> c: y if c.at > b.at + 1) or d: z }
        select [a.at, at(b), at(c), at(d)]
    };
    let built = within_10s()
        .then(&kx)
        .either(
            |one| one.then(&ky).then(&ky).when(|c, (_, b)| b.is_some_and(|b| c.at > b.at + 1)),
            |other| other.then(&kz),
        )
        .select(move |(a, b, c, d)| [a.at, at(b), at(c), at(d)]);
    check_at([written, built], &[&[1, 4], &[2, 3, 6], &[5]], &[[1, 2, 6, 0], [4, 0, 0, 5]]);
}

#[test]
fn both_in_either_order() {
    let ([x, y, z], [kx, ky, kz]) = (sources(), keyed());
    let written = query! {
        pattern by key within 10s { a: x -> b: y and c: z -> d: x if d.at > b.at.max(c.at) + 1 }
        select [a.at, b.at, c.at, d.at]
    };
    let built = within_10s()
        .then(&kx)
        .both(|one| one.then(&ky), |other| other.then(&kz))
        .then(&kx)
        .when(|d, (_, b, c)| b.zip(c).is_some_and(|(b, c)| d.at > b.at.max(c.at) + 1))
        .select(|(a, b, c, d)| [a.at, b.at, c.at, d.at]);
    check_at([written, built], &[&[1, 4, 9], &[2, 6], &[3, 5]], &[[1, 2, 3, 9], [4, 6, 5, 9]]);
}

#[test]
fn groups_repeat_or_are_left_out_together() {
    let ([x, y, z], [kx, ky, kz]) = (sources(), keyed());
    let written = query! { pattern by key within 10s { a: x -> (b: y -> c: z){2} } select (times(b), times(c)) };
    let steps = within_10s().then(&kx).repeat_group(2..=2, |group| group.then(&ky).then(&kz));
    let built = steps.select(|(_, b, c)| (times(b), times(c)));
    check_at([written, built], &[&[1], &[2, 3, 6], &[4, 5, 7]], &[([2, 6], [4, 7])]);

    let written = query! {
        pattern by key within 10s { a: x -> (b: y -> c: y)? -> d: z } select (a.at, c.map(|c| c.at), d.at)
    };
    let steps = within_10s().then(&kx).optional_group(|group| group.then(&ky).then(&ky)).then(&kz);
    let built = steps.select(|(a, _, c, d)| (a.at, c.map(|c| c.at), d.at));
    check_at([written, built], &[&[1, 5], &[2, 4], &[3, 6]], &[(1, Some(4), 6), (5, None, 6)]);
}

#[test]
fn a_condition_sees_what_its_step_has_taken() {
    let ([x, y, _], [kx, ky, _]) = (sources(), keyed());
    let written = query! {
        pattern by key within 10s { a: x -> b: y+ if b.value < 9 && b.value > taken.last().unwrap_or(a).value }
        select times(b)
    };
    let steps = within_10s().then(&kx).then(&ky).filter(|b| b.value < 9);
    let rising = steps.when_after(|b, taken, (a,)| b.value > taken.last().unwrap_or(a).value);
    let bids = [(2, "a", 1), (3, "a", 5), (4, "a", 4), (5, "a", 9), (6, "a", 6)];
    check(
        [written, rising.repeat(1..).select(|(_, b)| times(b))],
        &[&[(1, "a", 2)], &bids],
        &[[3, 6]],
    );
}

#[test]
fn a_step_can_have_its_own_key_and_subquery() {
    let [x, y, _] = sources();
    let written = query! {
        pattern by key, value within 10s {
            a: x -> b: (y select (y.at, y.key.to_lowercase(), y.value)) by (b.1, b.2 - 1)
        }
        select (a.at, b.0)
    };
    let lowered = y.map(|e| (e.at, e.key.to_lowercase(), e.value)).by(|b| (b.1.clone(), b.2 - 1));
    let steps = Pattern::within(secs(10)).then(x.by(|e| (key(e), e.value))).then(lowered);
    let input: &[Script] = &[&[(1, "a", 1), (2, "b", 1)], &[(3, "A", 1), (4, "A", 2)]];
    check([written, steps.select(|(a, b)| (a.at, b.0))], input, &[(1, 4)]);
}

#[test]
fn equality_with_an_earlier_capture() {
    let [x, y, _] = sources();
    let input: &[Script] = &[&[(1, "a", 1), (2, "b", 2)], &[(3, "b", 2), (4, "a", 1), (5, "c", 3)]];
    let one = query! { pattern within 10s { a: x -> b: y if b.key == a.key } select (a.at, b.at) };
    let two = query! {
        pattern within 10s { a: x -> b: y if a.key == b.key && b.value == a.value } select (a.at, b.at)
    };
    let steps = Pattern::within(secs(10)).then(&x).then(&y).matching(key, |(a,)| key(a));

    let floats = |it: &Query<Event>| it.map(|e| (e.at, f64::from(e.value)));
    let unhashable = query! {
        pattern within 10s { a: floats(&x) -> b: floats(&y) if b.1 == a.1 } select (a.0, b.0)
    };
    // These two are equal without having equal hashes.
    let paths = y.map(|e| (e.at, std::path::PathBuf::from(e.key)));
    let names = x.map(|e| (e.at, std::ffi::OsString::from(e.key)));
    let mixed =
        query! { pattern within 10s { a: names -> b: paths if b.1 == a.1 } select (a.0, b.0) };
    let built = steps.select(|(a, b)| (a.at, b.at));
    check([one, two, unhashable, mixed, built], input, &[(1, 4), (2, 3)]);
}

#[test]
fn equality_spares_an_event_the_matches_that_it_cannot_advance() {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
    static TESTED: AtomicUsize = AtomicUsize::new(0);
    fn tested(_: &Event) -> bool {
        TESTED.fetch_add(1, Relaxed);
        true
    }
    let [x, y, _] = sources();
    let query = query! {
        pattern within 10s { a: x -> b: y if tested(a) && b.value == a.value } select a.value
    };
    let mut harness = Harness::new(query).unwrap();
    harness.fire_all(&x, (0..1000).map(|value| event(1, "a", value))).unwrap();
    harness.fire(&y, event(2, "a", 500)).unwrap();
    assert_eq!((harness.close().unwrap(), TESTED.load(Relaxed)), (vec![500], 1));
}
