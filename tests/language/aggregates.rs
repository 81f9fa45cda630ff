//! Each aggregate, `having`, and an aggregate of one's own.

use qcep::aggregate::{self, Aggregate};
use qcep::prelude::*;
use qcep::{Fault, window};

use crate::fixture::*;

const X: Script = &[(1, "b", 4), (2, "a", 1), (3, "c", 7), (4, "a", 4)];

macro_rules! check_aggregate {
    ($($written:ident($($setting:literal,)? .$field:ident) == $expected:expr;)*) => {$({
        let [x, ..] = sources();
        let written = query! { x window 10s tumbling select $written($($setting,)? x.$field) };
        let aggregate = aggregate::$written($($setting,)? |e: &Event| e.$field.to_owned());
        let built = x.window(window::tumbling(secs(10))).select(aggregate, |w| w.value);
        check([written, built], &[X], &[$expected]);
    })*};
}

#[test]
fn of_numbers() {
    check_aggregate! {
        sum(.value) == 16;
        avg(.value) == 4.0;
        variance(.value) == 4.5;
        sample_variance(.value) == 6.0;
        quantile(0.25, .value) == 3.25;
        min(.value) == 1;
        top(3, .value) == [7, 4, 4];
    }
}

#[test]
fn of_text() {
    check_aggregate! {
        max(.key) == "c";
        first(.key) == "b";
        last(.key) == "a";
        distinct(.key) == 3;
    }
}

#[test]
fn several_by_name_within_any_expression() {
    let [x, ..] = sources();
    let written = query! {
        x as e window 10s tumbling select format!("{} span {}", count(), max(e.value) - min(e.value))
    };
    let three = (aggregate::count(), aggregate::max(value), aggregate::min(value));
    let built = x.window(window::tumbling(secs(10))).aggregate(three).map(|summary| {
        let (count, max, min) = summary.value;
        format!("{count} span {}", max - min)
    });
    check([written, built], &[X], &["4 span 6"]);
}

#[test]
fn methods_and_functions_of_the_same_name_are_left_alone() {
    use std::cmp::min;
    let [x, ..] = sources();
    let written = query! {
        x window 10s tumbling select (min(count(), 3), sum(x.value).max(20), first(x).key.chars().count())
    };
    check([written], &[X], &[(3, 20, 1)]);
}

#[test]
fn having_keeps_some_windows() {
    let [x, ..] = sources();
    let written = query! {
        x by key window 10s tumbling having count() > 1 || window.key == "c"
        select (window.key, avg(x.value))
    };
    let windows = x.by(key).window(window::tumbling(secs(10)));
    let built = (windows.aggregate((aggregate::count(), aggregate::avg(value))))
        .filter(|w| w.value.0 > 1 || w.key == "c")
        .map(|w| (w.key, w.value.1));
    check([written, built], &[X], &[("a", 2.5), ("c", 7.0)]);
}

#[test]
fn select_each_unpacks_an_aggregate() {
    let [x, ..] = sources();
    let all = query! { x window 10s tumbling select each top(2, (x.value, x.at)) };
    let tested =
        query! { x window 10s tumbling having count() > 1 select each top(2, (x.value, x.at)) };
    let top = aggregate::top(2, |e: &Event| (e.value, e.at));
    let built = x.window(window::tumbling(secs(10))).aggregate(top).flat_map(|w| w.value);
    check([all, tested, built], &[X], &[(7, 3), (4, 4)]);
}

/// Depends on order, so it shows that states are merged in order.
struct Concatenation;

impl Aggregate for Concatenation {
    type Input = String;
    type State = String;
    type Output = String;

    fn empty(&self) -> String {
        String::new()
    }

    fn add(&self, state: &mut String, input: &String) {
        state.push_str(input);
    }

    fn merge(&self, state: &mut String, later: &String) {
        state.push_str(later);
    }

    fn finish(&self, state: &String) -> Result<String, Fault> {
        Ok(state.clone())
    }
}

#[test]
fn an_aggregate_of_ones_own() {
    let [x, ..] = sources();
    let written = query! { x window 3 events sliding select aggregate(Concatenation, x.key) };
    let built = x.window(window::last(3)).select(Concatenation.of(key), |w| w.value);
    check([written, built], &[X], &["b", "ba", "bac", "aca"]);
}
