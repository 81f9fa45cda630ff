//! What a join gives without `select`.

use qcep::prelude::*;
use qcep::{fields, window};
use serde::{Deserialize, Serialize};

use crate::fixture::*;

#[derive(Record, Clone, Debug, Serialize, Deserialize)]
struct Bonus {
    owner: String,
    points: i32,
}

#[derive(Record, Clone, Debug, Serialize, Deserialize)]
struct Total {
    points: i32,
    key: String,
}

#[derive(Record, Clone, Debug, Serialize, Deserialize)]
struct Rank {
    key: String,
    rank: i32,
}

const INPUT: &[Script] = &[&[(1, "a", 10), (2, "b", 20)], &[(3, "a", 7)]];

fn streams() -> (Source<Event>, Query<Bonus>) {
    let [x, y, _] = sources();
    (x, y.map(|e| Bonus { owner: e.key, points: e.value }))
}

#[test]
fn the_flat_record_converts_and_is_read_by_name() {
    let (x, bonuses) = streams();
    let written = query! {
        (x window 5s sliding) join (bonuses as b window 5s sliding) on x.key == b.owner
    };
    let recent = || window::sliding(secs(5));
    let join = x.by(key).window(recent()).join(bonuses.by(|b| b.owner.clone()).window(recent()));
    let both = [written, join.pairs().flat(fields!(owner))];

    let totals: [Query<Total>; 2] = both.each_ref().map(Query::convert);
    check(totals, INPUT, &[Total { points: 7, key: "a".into() }]);
    let read = both
        .map(|flat| query! { flat select (*flat.get(fields!(value)), *flat.get(fields!(points))) });
    check(read, INPUT, &[(10, 7)]);
}

#[test]
fn three_records_merge_with_their_key_once() {
    let ((x, bonuses), [.., z]) = (streams(), sources());
    let ranks = z.map(|e| Rank { key: e.key, rank: e.value });
    let flat = query! {
        (x window 5s sliding) join (bonuses window 5s sliding) on x.key == bonuses.owner
        window 5s sliding join (ranks window 5s sliding) on key
    };
    let read = flat.map(|it| (it.get(fields!(key)).clone(), *it.get(fields!(rank))));
    check([read], &[INPUT[0], INPUT[1], &[(4, "a", 1)]], &[("a", 1)]);
}

#[test]
fn the_latest_value_merges_too() {
    let (x, bonuses) = streams();
    let flat = query! { bonuses join latest x on bonuses.owner == x.key };
    check([flat.map(|it| (*it.get(fields!(points)), *it.get(fields!(value))))], INPUT, &[(7, 10)]);
}

#[test]
fn tuples_join_by_position() {
    let [x, y, _] = sources();
    let (l, r) = (x.map(|e| (e.at, e.key)), y.map(|e| (e.key, e.value)));
    let numbered = query! { (l window 5s sliding) join (r window 5s sliding) on l.1 == r.0 };
    let named = query! {
        (l as (_, name) window 5s sliding) join (r as (owner, _) window 5s sliding) on name == owner
    };
    let recent = || window::sliding(secs(5));
    let join = l.by(|l| l.1.clone()).window(recent()).join(r.by(|r| r.0.clone()).window(recent()));
    check([numbered, named, join.pairs().flat_tuple(fields!(0))], INPUT, &[(1, "a", 7)]);
}

#[test]
fn a_field_in_two_keys_is_dropped_once() {
    let [x, y, _] = sources();
    let (l, r) = (x.map(|e| (e.key.clone(), e.key)), y.map(|e| (e.key, e.value)));
    let written =
        query! { (l window 5s sliding) join (r window 5s sliding) on l.0 == r.0 && l.1 == r.0 };
    check([written], INPUT, &[("a", "a", 7)]);
}
