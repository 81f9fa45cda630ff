//! What a query means, by brute force over whole streams. It shares no code with the engine.

mod join;
mod pattern;
mod progress;
mod stream;
mod window;

use self::stream::{Row, Stream, in_order};
use crate::Results;
use crate::event::{Event, Kinds};
use crate::input::{Input, SOURCES};
use crate::spec::{Back, Grouping, Operator, Spec};

/// Stacked joins grow too fast to follow beyond this.
const MOST_ROWS: usize = 400;

/// The results of a query, unless some stream is too long.
pub fn evaluate(spec: &Spec, input: &Input) -> Option<Results> {
    let mut streams = vec![Stream::new(0, sort_out(input, 0).late)];
    for source in 0..SOURCES {
        streams.push(Stream::new(streams.len(), sort_out(input, source).timely));
    }
    for operator in &spec.0 {
        let stream = apply(operator, &streams);
        if stream.rows.len() > MOST_ROWS {
            return None;
        }
        streams.push(stream);
    }
    let mut results = Vec::from_iter(streams.pop()?.rows.into_iter().map(|it| (it.time, it.event)));
    results.sort();
    Some(results)
}

/// A source's events, by producer and then in firing order.
#[derive(Default)]
struct Fired {
    timely: Vec<(i64, Event)>,
    /// Each at the time that its producer had reached.
    late: Vec<(i64, Event)>,
}

fn sort_out(input: &Input, source: usize) -> Fired {
    let mut fired = Fired::default();
    for producer in 0..input.producers {
        let mut reached = i64::MIN;
        for round in &input.rounds {
            for firing in round.fired_by(source, producer) {
                if firing.time < reached {
                    fired.late.push((reached, firing.event.clone()));
                } else {
                    fired.timely.push((firing.time, firing.event.clone()));
                    reached = reached.max(firing.time - input.tolerance);
                }
            }
            reached = reached.max(round.mark);
        }
    }
    fired
}

fn apply(operator: &Operator, streams: &[Stream]) -> Stream {
    let read = |input: Back| input.among(streams);
    let filter = |input, kinds: Kinds| read(input).filter_map(|it| kinds.admit(&it).then_some(it));
    let results = match *operator {
        Operator::Filter(input, kinds) => return filter(input, kinds),
        Operator::Rekey(input) => return read(input).filter_map(|it| Some(it.rekeyed())),
        Operator::Or(one, other) => return read(one).or(read(other)),
        Operator::Split(input, one, other) => return filter(input, one).or(&filter(input, other)),
        Operator::Expand(input) => {
            let parts = |row: Row| row.event.expanded().into_iter().map(move |it| (row.time, it));
            in_order(&[read(input)]).into_iter().flat_map(parts).collect()
        }
        Operator::Number(input) => {
            numbered(in_order(&[read(input)]).into_iter().map(|row| (row.time, row.event)))
        }
        Operator::Window(input, grouping, window) => {
            window::summaries(read(input), grouping, window)
        }
        Operator::Join(ref join) => join::windowed(join.inputs.map(read), join),
        Operator::And(one, other, grouping, within) => {
            join::and([read(one), read(other)], grouping, within)
        }
        Operator::Latest { events, values, grouping, age } => {
            join::latest(read(events), read(values), grouping, age)
        }
        Operator::Dedup(input, grouping, span) => dedup(read(input), grouping, span),
        Operator::Silence(input, grouping, span) => silence(read(input), grouping, span),
        Operator::Pattern(ref pattern) => pattern::results(pattern.inputs.map(read), pattern),
    };
    Stream::new(streams.len(), results)
}

fn numbered(events: impl Iterator<Item = (i64, Event)>) -> Vec<(i64, Event)> {
    events.enumerate().map(|(place, (time, event))| (time, event.numbered(place))).collect()
}

fn dedup(stream: &Stream, grouping: Grouping, span: i64) -> Vec<(i64, Event)> {
    let mut passed = Vec::<(i64, Event)>::new();
    for row in in_order(&[stream]) {
        let key = grouping.key(&row.event);
        if !passed.iter().any(|(time, it)| grouping.key(it) == key && row.time - time < span) {
            passed.push((row.time, row.event));
        }
    }
    passed
}

fn silence(stream: &Stream, grouping: Grouping, span: i64) -> Vec<(i64, Event)> {
    let rows = in_order(&[stream]);
    let unfollowed = rows.iter().enumerate().filter(|&(at, row)| {
        !rows[at + 1..].iter().any(|it| it.shares_key(row, grouping) && it.time - row.time < span)
    });
    unfollowed.map(|(_, row)| (row.time + span - 1, row.event.clone())).collect()
}
