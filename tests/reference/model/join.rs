//! Joins, by trying every pair.

use super::stream::{Row, Stream, in_order};
use crate::event::Event;
use crate::spec::{Grouping, Join, JoinWindows, Side, TimeSide};

pub fn windowed(inputs: [&Stream; 2], join: &Join) -> Vec<(i64, Event)> {
    let (sides, outer) = match join.windows {
        JoinWindows::Inner(left, right) => ([left, right], [None, None]),
        JoinWindows::Left(left, right) => ([Side::Time(left), right], [Some(left), None]),
        JoinWindows::Full(left, right) => {
            ([left, right].map(Side::Time), [Some(left), Some(right)])
        }
    };
    let rows = in_order(&inputs);
    let (mut results, mut paired) = (Vec::new(), vec![false; rows.len()]);
    for (later_at, later) in rows.iter().enumerate() {
        for (earlier_at, earlier) in rows[..later_at].iter().enumerate() {
            let seen = |until| rows[..until].iter().filter(|it| it.input == earlier.input).count();
            let is_in_window = || match sides[earlier.input] {
                Side::Time(window) => later.time < end(window, earlier.time),
                Side::Last(count) => seen(later_at) - seen(earlier_at) <= count,
                Side::Every(count) => seen(earlier_at) / count == (seen(later_at) - 1) / count,
            };
            let (left, right) = left_first(earlier, later);
            if earlier.input != later.input && are_partners(join, left, right) && is_in_window() {
                (paired[earlier_at], paired[later_at]) = (true, true);
                results.push((later.time, Event::pair(Some(left), Some(right))));
            }
        }
    }
    for (row, _) in rows.iter().zip(paired).filter(|(_, paired)| !paired) {
        if let Some(window) = outer[row.input] {
            let on = |side| (row.input == side).then_some(&row.event);
            results.push((end(window, row.time) - 1, Event::pair(on(0), on(1))));
        }
    }
    results
}

fn end(window: TimeSide, time: i64) -> i64 {
    match window {
        TimeSide::Sliding(length) => time + length,
        TimeSide::Tumbling(length) => time - time.rem_euclid(length) + length,
    }
}

fn are_partners(join: &Join, left: &Event, right: &Event) -> bool {
    let distance = || left.position().distance_to(right.position());
    join.grouping.key(left) == join.grouping.key(right)
        && (!join.ascending || left.value <= right.value)
        && join.within_km.is_none_or(|km| distance() < qcep::kilometers(km))
}

fn left_first<'a>(one: &'a Row, other: &'a Row) -> (&'a Event, &'a Event) {
    if one.input == 0 { (&one.event, &other.event) } else { (&other.event, &one.event) }
}

pub fn and(inputs: [&Stream; 2], grouping: Grouping, within: i64) -> Vec<(i64, Event)> {
    let (mut results, mut waiting) = (Vec::new(), Vec::<Row>::new());
    for row in in_order(&inputs) {
        let oldest = waiting.iter().position(|it| {
            it.input != row.input && it.shares_key(&row, grouping) && row.time - it.time < within
        });
        match oldest.map(|at| waiting.remove(at)) {
            Some(partner) => {
                let (left, right) = left_first(&partner, &row);
                results.push((row.time, Event::pair(Some(left), Some(right))));
            }
            None => waiting.push(row),
        }
    }
    results
}

/// Values count as named first.
pub fn latest(
    events: &Stream,
    values: &Stream,
    grouping: Grouping,
    age: Option<i64>,
) -> Vec<(i64, Event)> {
    let rows = in_order(&[values, events]);
    let enrich = |(at, row): (usize, &Row)| {
        let value = rows[..at].iter().rfind(|it| it.input == 0 && it.shares_key(row, grouping));
        let fresh = value.filter(|it| age.is_none_or(|age| row.time - it.time < age));
        (row.time, Event::pair(Some(&row.event), fresh.map(|it| &it.event)))
    };
    rows.iter().enumerate().filter(|(_, row)| row.input == 1).map(enrich).collect()
}
