//! Windows, each aggregated from a plain list of its events.

use std::collections::{BTreeMap, BTreeSet};

use super::stream::{Row, Stream, in_order};
use crate::event::{Event, Totals};
use crate::spec::{Grouping, Window};

pub fn summaries(stream: &Stream, grouping: Grouping, window: Window) -> Vec<(i64, Event)> {
    let rows = in_order(&[stream]);
    match window {
        Window::Tumbling(length) => aligned(&rows, grouping, length, length),
        Window::Hopping { length, hop } => aligned(&rows, grouping, length, hop),
        Window::Session(gap) => sessions(&rows, grouping, gap),
        Window::Sliding(length) => at_each_event(&rows, grouping, |history, now| {
            let start = now - length + 1;
            Some((start, history.iter().copied().filter(|row| row.time >= start).collect()))
        }),
        Window::Last { count, expiry } => at_each_event(&rows, grouping, |history, _| {
            let kept = unexpired(history, expiry);
            let members = &kept[kept.len().saturating_sub(count)..];
            Some((members[0].time, members.to_vec()))
        }),
        Window::Every { count, expiry } => at_each_event(&rows, grouping, |history, _| {
            let members = unexpired(history, expiry).chunks(count).last()?;
            (members.len() == count).then(|| (members[0].time, members.to_vec()))
        }),
    }
}

fn aligned(rows: &[Row], grouping: Grouping, length: i64, hop: i64) -> Vec<(i64, Event)> {
    let mut windows = BTreeMap::<_, Vec<_>>::new();
    for row in rows {
        for start in (row.time - length + 1..=row.time).filter(|start| start % hop == 0) {
            windows.entry((start, grouping.key(&row.event))).or_default().push(row);
        }
    }
    windows.iter().map(|(&(start, key), it)| summary(key, start, start + length, it)).collect()
}

fn sessions(rows: &[Row], grouping: Grouping, gap: i64) -> Vec<(i64, Event)> {
    let mut sessions = BTreeMap::new();
    for key in BTreeSet::from_iter(rows.iter().map(|row| grouping.key(&row.event))) {
        let own = Vec::from_iter(rows.iter().filter(|row| grouping.key(&row.event) == key));
        for run in own.chunk_by(|one, next| next.time - one.time < gap) {
            let (start, end) = (run[0].time, run[run.len() - 1].time + gap);
            sessions.insert((start, key), summary(key, start, end, run));
        }
    }
    sessions.into_values().collect()
}

/// `cut` picks a start and the members from a key's events so far. These results answer events,
/// so at equal times they keep the order of those events.
fn at_each_event<'a>(
    rows: &'a [Row],
    grouping: Grouping,
    cut: impl Fn(&[&'a Row], i64) -> Option<(i64, Vec<&'a Row>)>,
) -> Vec<(i64, Event)> {
    let answer = |(at, row): (usize, &Row)| {
        let history = Vec::from_iter(rows[..=at].iter().filter(|it| it.shares_key(row, grouping)));
        let (start, members) = cut(&history, row.time)?;
        Some(summary(grouping.key(&row.event), start, row.time + 1, &members))
    };
    rows.iter().enumerate().filter_map(answer).collect()
}

fn unexpired<'a, 'b>(history: &'a [&'b Row], expiry: Option<i64>) -> &'a [&'b Row] {
    let runs = history.chunk_by(|one, next| expiry.is_none_or(|it| next.time - one.time < it));
    runs.last().unwrap_or_default()
}

fn summary(key: u8, start: i64, end: i64, members: &[&Row]) -> (i64, Event) {
    let mut values = Vec::from_iter(members.iter().map(|row| row.event.value));
    values.sort_unstable();
    let (count, sum) = (values.len(), values.iter().sum::<i64>());
    let mean = sum as f64 / count as f64;
    let rank = (count - 1) as f64 / 4.0;
    let [below, above] = [rank.floor(), rank.ceil()].map(|at| values[at as usize] as f64);
    let totals = Totals {
        count: count as u64,
        sum,
        min: values[0],
        max: values[count - 1],
        first: members[0].event.label.clone(),
        last: members[count - 1].event.label.clone(),
        distinct: BTreeSet::from_iter(&values).len() as u64,
        top_two: values.iter().rev().take(2).copied().collect(),
        lower_quartile: below + (above - below) * rank.fract(),
        mean,
        variance: values.iter().map(|&it| (it as f64 - mean).powi(2)).sum::<f64>() / count as f64,
    };
    (end - 1, totals.into_event(key, start, end))
}
