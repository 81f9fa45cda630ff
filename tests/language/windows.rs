//! Each kind of window.

use chrono::{TimeZone, Utc};
use chrono_tz::Europe::Berlin;
use qcep::prelude::*;
use qcep::{Summary, aggregate, window};

use crate::fixture::*;

const X: Script = &[(1, "a", 1), (3, "b", 2), (4, "a", 4), (5, "a", 8), (12, "a", 16)];

/// Key, first second and sum.
fn row(sum: Summary<String, i64>) -> (String, i64, i64) {
    (sum.key, second(sum.start), sum.value)
}

fn second(time: Timestamp) -> i64 {
    time.to_utc().timestamp()
}

macro_rules! check_sums {
    ([$($written:tt)*], $built:expr, $script:expr, $expected:expr) => {
        let [x, ..] = sources();
        let written = query! {
            x by key window $($written)* select (window.key, second(window.start), sum(x.value))
        };
        check([written, x.by(key).window($built).sum(value).map(row)], &[$script], &$expected);
    };
}

#[test]
fn tumbling() {
    let sums = [("a", 0, 5), ("b", 0, 2), ("a", 5, 8), ("a", 10, 16)];
    check_sums!([5s tumbling], window::tumbling(secs(5)), X, sums);
}

#[test]
fn hopping() {
    let sums = [("a", -5, 5), ("b", -5, 2), ("a", 0, 13), ("b", 0, 2), ("a", 5, 24), ("a", 10, 16)];
    check_sums!([10s every 5s], window::hopping(secs(10), secs(5)), X, sums);
}

#[test]
fn session() {
    let sums = [("a", 1, 1), ("b", 3, 2), ("a", 4, 12), ("a", 12, 16)];
    check_sums!([3s session], window::session(secs(3)), X, sums);
}

#[test]
fn sliding_by_count() {
    let sums = [("a", 1, 1), ("b", 3, 2), ("a", 1, 5), ("a", 4, 12), ("a", 5, 24)];
    check_sums!([2 events sliding], window::last(2), X, sums);
    let sums = [("a", 1, 1), ("b", 3, 2), ("a", 1, 5), ("a", 4, 12), ("a", 12, 16)];
    check_sums!([2 events sliding expiring 5s], window::last(2).expiring(secs(5)), X, sums);
}

#[test]
fn tumbling_by_count() {
    check_sums!([2 events tumbling], window::every(2), X, [("a", 1, 5), ("a", 5, 24)]);
    let expiring = window::every(2).expiring(secs(5));
    check_sums!([2 events tumbling expiring 5s], expiring, X, [("a", 1, 5)]);
}

#[test]
fn calendar_days_follow_a_change_of_the_clocks() {
    let utc = |day, hour| Utc.with_ymd_and_hms(2024, 3, day, hour, 0, 0).unwrap().timestamp();
    // In Berlin, 31 March had 23 hours.
    let events = [(30, 22, 1), (30, 23, 2), (31, 21, 4), (31, 22, 8)];
    let script = events.map(|(day, hour, value)| (utc(day, hour), "a", value));
    let sums = [("a", utc(29, 23), 1), ("a", utc(30, 23), 6), ("a", utc(31, 22), 8)];
    check_sums!([days in Berlin], window::days(Berlin), &script, sums);
}

#[test]
fn sliding_by_time_can_name_its_latest_event() {
    let [x, ..] = sources();
    let written = query! { x as e by key window 4s sliding select (e.at, sum(e.value)) };
    let both = (aggregate::last(|e: &Event| e.at), aggregate::sum(value));
    let built = x.by(key).window(window::sliding(secs(4))).select(both, |w| w.value);
    check([written, built], &[X], &[(1, 1), (3, 2), (4, 5), (5, 12), (12, 16)]);
}

#[test]
fn without_a_key_all_events_share_a_window() {
    let [x, ..] = sources();
    let written = query! { x window 10s tumbling select (second(window.end), count()) };
    let built = x.window(window::tumbling(secs(10))).count().map(|w| (second(w.end), w.value));
    check([written, built], &[X], &[(10, 4), (20, 1)]);
}

#[test]
fn results_feed_another_window() {
    let [x, ..] = sources();
    let written = query! {
        x window 5s tumbling select count() as events window 10s tumbling select max(events)
    };
    let counts = x.window(window::tumbling(secs(5))).count();
    let built = counts.window(window::tumbling(secs(10))).max(|w| w.value).map(|w| w.value);
    check([written, built], &[X], &[3, 1]);
}

#[test]
fn sizes_may_be_expressions() {
    let [x, ..] = sources();
    let (length, half) = (std::time::Duration::from_secs(5), 2);
    let variable = query! { x window length tumbling select count() };
    let call = query! { x window chrono::TimeDelta::seconds(5) tumbling select count() };
    let sum = query! { x window (2s + 3000ms) tumbling select count() };
    check([variable, call, sum], &[X], &[3, 1, 1]);
    check([query! { x window (2 * half) events tumbling select sum(x.value) }], &[X], &[15]);
}

#[test]
fn an_empty_window_is_refused_before_it_runs() {
    let ([x, ..], size) = (sources(), 0);
    let cause = flaw(query! { x window size events sliding select count() });
    assert_eq!(cause, "a count window must hold at least one event");
}
