//! The caller's variables, names and macros within `query!`.

use std::collections::HashSet;
use std::sync::Mutex;

use qcep::prelude::*;

use crate::fixture::*;

const X: Script = &[(1, "a", 5), (2, "b", 20), (3, "a", 30)];

#[test]
fn a_variable_that_is_not_copy_serves_several_clauses() {
    let [x, ..] = sources();
    let (watched, prefix) = (HashSet::from(["a".to_owned()]), String::from("key "));
    let filtered = query! {
        x where watched.contains(&x.key) && !matches!(x.key.as_str(), name if name == prefix)
        window 10s tumbling select format!("{prefix}{}", sum(x.value + watched.len() as i32))
    };
    let matched = query! {
        pattern within 10s {
            a: x if watched.contains(&a.key) -> b: x if watched.contains(&b.key) && a.key != prefix
        }
        select format!("{}{}", prefix, a.value + b.value + 2)
    };
    check([filtered, matched], &[X], &["key 37"]);
}

#[test]
fn a_variable_in_one_clause_need_not_be_clone() {
    let ([x, ..], limit) = (sources(), Mutex::new(10));
    check([query! { x where x.value > *limit.lock().unwrap() select x.at }], &[X], &[2, 3]);
}

#[test]
fn generic_functions_and_local_names_are_not_taken_for_variables() {
    fn same<T>(value: T) -> T {
        value
    }
    let [x, ..] = sources();
    let query = query! {
        x where same(x.value) > 10 && x.key.chars().map(same).all(|c| c.is_ascii())
        select { let c = same(x.at); c + x.key.bytes().map(same).map(i64::from).sum::<i64>() }
    };
    check([query], &[X], &[100, 100]);
}

#[test]
fn variables_may_be_named_like_clause_words() {
    let [window, latest, _] = sources();
    let (select, by, on, each, within, events) = (10, 2, 1, 100, secs(10), 2);
    let filtered =
        query! { window where window.value > select + on select each + by * window.value };
    check([filtered], &[X], &[140, 160]);
    let counted = query! { window as join window events events tumbling select sum(join.value) };
    check([counted], &[X], &[25]);
    let joined = query! {
        window window within sliding join latest window within sliding on key select latest.at
    };
    check([joined], &[X, &[(4, "b", 0)]], &[4]);
    let pattern = window;
    let steps = query! {
        pattern within within { next: pattern -> not: pattern -> all: pattern } select next.at + not.at + all.at
    };
    check([steps, query! { pattern where pattern.at == 3 select pattern.at * 2 }], &[X], &[6]);
}

#[test]
fn the_macro_has_no_variables_that_could_hide_the_callers() {
    let [x, y, _] = sources();
    let (qcep_event, qcep_left, qcep_summary) = (1, 10, 100);
    let query = query! {
        (x where x.value > qcep_event window 9s sliding) join (y window 9s sliding) on key && x.value > qcep_left
        window 10s tumbling select count() + qcep_summary
    };
    check([query], &[X, &[(4, "a", 0)]], &[101]);
}

#[test]
fn units_work_in_expressions() {
    let [x, ..] = sources();
    let query =
        query! { x where secs(x.at) >= 2s && qcep::meters(x.value.into()) < 0.025km select x.at };
    check([query], &[X], &[2]);
    let spans =
        query! { x where x.at == 1 select [1d, 24h, 1440min, 86400s, 86400000ms, 86400000000us] };
    check([spans], &[X], &[[Span::days(1); 6]]);
}

#[test]
fn within_macro_rules() {
    macro_rules! sums {
        ($stream:expr, $name:ident, $key:ident, $test:expr, $length:expr, $value:expr) => {
            query! { $stream as $name where $test by $key window $length tumbling select sum(2 * $value) }
        };
    }
    macro_rules! pairs {
        ($stream:expr, $a:ident, $b:ident, $test:expr, $length:literal) => {
            query! { pattern within $length { $a: $stream -> $b: $stream if $test } select ($a.at, $b.at) }
        };
    }
    macro_rules! joined {
        ($on:expr, $l:ident, $r:ident) => {
            query! { $l and $r on $on within 10s select ($l.at, $r.at) }
        };
    }
    let [x, y, _] = sources();
    check([joined!(x.key == y.key, x, y)], &[X, &[(4, "b", 0)]], &[(2, 4)]);
    let named = sums!(x, e, key, e.at != 2 || e.value < 0, 10s, e.value + 1);
    let called = sums!(&x.filter(|e| e.at != 2), e, key, true, secs(10), e.value + 1);
    check([named, called], &[X], &[74]);
    check([pairs!(x, a, b, a.key == b.key, 10s)], &[X], &[(1, 3)]);
}
