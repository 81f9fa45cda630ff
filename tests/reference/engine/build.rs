//! Writes a random query with the public builder.

use qcep::aggregate as fold;
use qcep::prelude::*;
use qcep::{Keyed, window};

use super::{Stamped, pattern};
use crate::event::{Event, Kinds, Totals};
use crate::spec::{Back, Grouping, Join, JoinWindows, Operator, Side, Spec, TimeSide, Window};

pub fn query(spec: &Spec, sources: &[Source<Stamped>]) -> Query<Stamped> {
    let inputs = [sources[0].late()].into_iter().chain(sources.iter().map(|it| Query::clone(it)));
    let mut streams = Vec::from_iter(inputs.map(|input| input.map(|(_, event)| event)));
    for operator in &spec.0 {
        streams.push(apply(operator, &streams));
    }
    Back(0).among(&streams).with_time().map(|(time, event)| (time.micros(), event))
}

fn apply(operator: &Operator, streams: &[Query<Event>]) -> Query<Event> {
    let read = |input: Back| input.among(streams);
    let by = |input, grouping: Grouping| read(input).by(move |event| grouping.key(event));
    let filter = |input, kinds: Kinds| read(input).filter(move |event| kinds.admit(event));
    match *operator {
        Operator::Filter(input, kinds) => filter(input, kinds),
        Operator::Rekey(input) => read(input).map(Event::rekeyed),
        Operator::Expand(input) => read(input).flat_map(Event::expanded),
        Operator::Or(one, other) => read(one).or(read(other)),
        Operator::Split(input, one, other) => filter(input, one).or(filter(input, other)),
        Operator::Number(input) => numbered(read(input)),
        Operator::Window(input, grouping, window) => windowed(&by(input, grouping), window),
        Operator::Join(ref join) => joined(join.inputs.map(|it| by(it, join.grouping)), join),
        Operator::And(one, other, grouping, within) => by(one, grouping)
            .and(by(other, grouping), Span::micros(within))
            .map(|(left, right)| Event::pair(Some(&left), Some(&right))),
        Operator::Latest { events, values, grouping, age } => {
            let (events, values) = (by(events, grouping), by(values, grouping));
            let pairs = match age {
                Some(age) => events.with_latest_within(values, Span::micros(age)),
                None => events.with_latest(values),
            };
            pairs.map(|(event, value)| Event::pair(Some(&event), value.as_ref()))
        }
        Operator::Dedup(input, grouping, span) => by(input, grouping).dedup(Span::micros(span)),
        Operator::Silence(input, grouping, span) => by(input, grouping).silence(Span::micros(span)),
        Operator::Pattern(ref it) => {
            pattern::query(&it.inputs.map(|input| by(input, it.grouping)), it)
        }
    }
}

pub fn numbered(stream: &Query<Event>) -> Query<Event> {
    stream.by(|_| ()).scan(|seen: &mut usize, event| {
        *seen += 1;
        event.numbered(*seen - 1)
    })
}

fn windowed(stream: &Keyed<u8, Event>, spec: Window) -> Query<Event> {
    let span = Span::micros;
    match spec {
        Window::Tumbling(length) => totals(stream, window::tumbling(span(length))),
        Window::Hopping { length, hop } => totals(stream, window::hopping(span(length), span(hop))),
        Window::Sliding(length) => totals(stream, window::sliding(span(length))),
        Window::Session(gap) => totals(stream, window::session(span(gap))),
        Window::Last { count, expiry } => {
            let last = window::last(count);
            totals(stream, expiry.map_or(last, |after| last.expiring(span(after))))
        }
        Window::Every { count, expiry } => {
            let every = window::every(count);
            totals(stream, expiry.map_or(every, |after| every.expiring(span(after))))
        }
    }
}

fn totals(stream: &Keyed<u8, Event>, window: impl window::Window) -> Query<Event> {
    let (value, label) = (|event: &Event| event.value, |event: &Event| event.label.clone());
    let aggregates = (
        (fold::count(), fold::sum(value), fold::min(value), fold::max(value)),
        (fold::first(label), fold::last(label), fold::distinct(value), fold::top(2, value)),
        (fold::quantile(0.25, value), fold::avg(value), fold::variance(value)),
    );
    stream.window(window).select(aggregates, |summary| {
        let ((count, sum, min, max), (first, last, distinct, top_two), floats) = summary.value;
        let (lower_quartile, mean, variance) = floats;
        Totals {
            count,
            sum,
            min,
            max,
            first,
            last,
            distinct,
            top_two,
            lower_quartile,
            mean,
            variance,
        }
        .into_event(summary.key, summary.start.micros(), summary.end.micros())
    })
}

/// Each window has a type of its own, so the body is written out for each.
macro_rules! with_time_window {
    ($side:expr, |$window:ident| $body:expr) => {
        match $side {
            TimeSide::Sliding(length) => {
                let $window = window::sliding(Span::micros(length));
                $body
            }
            TimeSide::Tumbling(length) => {
                let $window = window::tumbling(Span::micros(length));
                $body
            }
        }
    };
}

macro_rules! with_window {
    ($side:expr, |$window:ident| $body:expr) => {
        match $side {
            Side::Time(side) => with_time_window!(side, |$window| $body),
            Side::Last(count) => {
                let $window = window::last(count);
                $body
            }
            Side::Every(count) => {
                let $window = window::every(count);
                $body
            }
        }
    };
}

fn joined([left, right]: [Keyed<u8, Event>; 2], spec: &Join) -> Query<Event> {
    let ascending = spec.ascending;
    let test = move |left: &Event, right: &Event| !ascending || left.value <= right.value;
    macro_rules! select {
        ($join:expr, $select:expr) => {
            match ($join.on(test), spec.within_km.map(qcep::kilometers)) {
                (join, Some(it)) => {
                    join.within(it, Event::position, Event::position).select($select)
                }
                (join, None) => join.select($select),
            }
        };
    }
    match spec.windows {
        JoinWindows::Inner(one, other) => {
            let join = with_window!(one, |one| {
                with_window!(other, |other| left.window(one).join(right.window(other)))
            });
            select!(join, |left, right| Event::pair(Some(left), Some(right)))
        }
        JoinWindows::Left(one, other) => {
            let join = with_time_window!(one, |one| {
                with_window!(other, |other| left.window(one).left_join(right.window(other)))
            });
            select!(join, |left, right| Event::pair(Some(left), right))
        }
        JoinWindows::Full(one, other) => {
            let join = with_time_window!(one, |one| {
                with_time_window!(other, |other| left.window(one).full_join(right.window(other)))
            });
            select!(join, Event::pair)
        }
    }
}
