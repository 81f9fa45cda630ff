//! Writes a random pattern with the public builder.

use std::ops::Bound;

use qcep::prelude::*;
use qcep::{Either, Keyed, Pattern, Tally, window};

use super::build::numbered;
use crate::event::Event;
use crate::pattern_spec::{Form, Link, PatternSpec, Report};

/// A step's capture, whatever its mode.
trait Capture<'a> {
    fn events(self) -> Vec<&'a Event>;
}

impl<'a> Capture<'a> for &'a Event {
    fn events(self) -> Vec<&'a Event> {
        vec![self]
    }
}

impl<'a> Capture<'a> for Option<&'a Event> {
    fn events(self) -> Vec<&'a Event> {
        self.into_iter().collect()
    }
}

impl<'a> Capture<'a> for &'a [Event] {
    fn events(self) -> Vec<&'a Event> {
        self.iter().collect()
    }
}

impl<'a> Capture<'a> for () {
    fn events(self) -> Vec<&'a Event> {
        Vec::new()
    }
}

/// How the matches of one instant are split between tallies is not promised, so they are summed.
fn summed(tallies: &Query<Tally<u8>>) -> Query<Event> {
    let sums = tallies.by(|it| it.key).window(window::tumbling(Span::TICK)).sum(|it| it.count);
    sums.map(|sum| Event::derived(sum.key, sum.value.to_string()))
}

/// No order is promised between a match and a timeout of one instant, so matches are put first.
fn apart(outcomes: &Query<Either<Event, Event>>) -> Query<Event> {
    let side = |left: bool| {
        let side = outcomes.filter(move |it| matches!(it, Either::Left(_)) == left);
        numbered(&side.map(|(Either::Left(event) | Either::Right(event))| event))
    };
    side(true).or(side(false)).by(|_| ()).scan(|(), event| event)
}

pub fn query(inputs: &[Keyed<u8, Event>; 2], spec: &PatternSpec) -> Query<Event> {
    let stream = |step: usize| &inputs[spec.steps[step].input];
    let fits = |step: usize| {
        let kinds = spec.steps[step].kinds;
        move |event: &Event| kinds.admit(event)
    };
    macro_rules! take {
        ($pattern:expr $(, $step:literal)+) => {{
            let pattern = $pattern;
            $(let pattern = match spec.steps[$step].link {
                Link::Then => pattern.then(stream($step)),
                Link::Next => pattern.next(stream($step)),
                Link::All => pattern.all(stream($step)),
            }.filter(fits($step));)+
            pattern
        }};
    }
    macro_rules! forbid {
        ($pattern:expr, $step:literal) => {
            match ($pattern, spec.steps[$step].link) {
                (pattern, Link::Next) => pattern.not_next(stream($step)),
                (pattern, _) => pattern.not(stream($step)),
            }
            .filter(fits($step))
        };
    }
    macro_rules! report {
        ($pattern:expr => $($capture:ident)+) => {
            match ($pattern, spec.report) {
                (pattern, Report::Matches(_)) => {
                    pattern.select(|($($capture),+)| Event::of_steps(&[$($capture.events()),+], ""))
                }
                (pattern, Report::Timeouts) => {
                    pattern.timeouts(|($($capture),+)| Event::of_steps(&[$($capture.events()),+], "!"))
                }
                (pattern, Report::Outcomes(_)) => apart(&pattern.outcomes(
                    |($($capture),+)| Event::of_steps(&[$($capture.events()),+], ""),
                    |($($capture),+)| Event::of_steps(&[$($capture.events()),+], "!"),
                )),
                (pattern, Report::Count) => summed(&pattern.count()),
            }
        };
    }

    let times =
        (Bound::Included(spec.times.0), spec.times.1.map_or(Bound::Unbounded, Bound::Included));
    let start =
        spec.skip().into_iter().fold(Pattern::within(Span::micros(spec.within)), Pattern::skip);
    let a = take!(start, 0);
    match spec.form {
        Form::Sequence => report!(take!(a, 1, 2) => a b c),
        Form::Conditions => {
            let b = take!(a, 1).matching(|b| b.value, |(a,)| a.value);
            report!(take!(b, 2).when(|c, (_, b)| c.value >= b.value) => a b c)
        }
        Form::NotBetween => report!(take!(forbid!(a, 1), 2) => a b c),
        Form::Absence => report!(forbid!(take!(a, 1), 2) => a b c),
        Form::Optional => report!(take!(take!(a, 1).optional(), 2) => a b c),
        Form::RepeatFirst => report!(take!(a.repeat(times), 1) => a b),
        Form::Rising => {
            let b =
                take!(a, 1).when_after(|b, taken, (a,)| b.value >= taken.last().unwrap_or(a).value);
            report!(take!(b.repeat(times), 2) => a b c)
        }
        Form::RepeatLast => report!(take!(a, 1).repeat(times) => a b),
        Form::Until => {
            let c = take!(a, 1).repeat(times).until(stream(2)).filter(fits(2));
            report!(take!(c, 3) => a b c d)
        }
        Form::RepeatGroup => {
            report!(take!(a.repeat_group(times, |it| take!(it, 1, 2)), 3) => a b c d)
        }
        Form::OptionalGroup => report!(take!(a.optional_group(|it| take!(it, 1, 2)), 3) => a b c d),
        Form::Either => report!(a.either(|it| take!(it, 1, 2), |it| take!(it, 3)) => a b c d),
        Form::Both => report!(take!(a.both(|it| take!(it, 1), |it| take!(it, 2)), 3) => a b c d),
    }
}
