//! Random queries and inputs. Ranges are tiny, so that ties and boundaries are common.

use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;
use qcep::Skip;

use crate::event::{Event, KEYS, KINDS, Kinds, VALUES};
use crate::input::{Firing, Input, Round, SOURCES};
use crate::pattern_spec::{Form, Link, PatternSpec, Report, Step};
use crate::spec::{Back, Grouping, Join, JoinWindows, Operator, Side, Spec, TimeSide, Window};

pub fn input(producers: usize) -> impl Strategy<Value = Input> {
    let pause = prop_oneof![8 => Just(0), 8 => 1..3_i64, 1 => 3..15_i64];
    let delay = prop_oneof![3 => Just(0), 1 => 0..6_i64];
    let firing = (0..SOURCES, 0..producers, pause, delay, 0..KEYS, 0..KINDS, 0..VALUES);
    let rounds = vec((vec(firing, 0..40), -4..2_i64), 1..4);
    (0..4_i64, -30..5_i64, rounds).prop_map(move |(tolerance, mut clock, drafts)| {
        let (mut rounds, mut serial) = (Vec::new(), 0);
        for (draft, mark_lead) in drafts {
            let mut firings = Vec::new();
            for (source, producer, pause, delay, key, kind, value) in draft {
                (clock, serial) = (clock + pause, serial + 1);
                let event = Event { label: format!("e{serial}"), key, kind, value };
                firings.push(Firing { source, producer, time: clock - delay, event });
            }
            rounds.push(Round { firings, mark: clock + mark_lead });
        }
        Input { tolerance, producers, rounds }
    })
}

/// Some queries go without numbering, because the engine skips sorting when nothing needs order.
pub fn spec(operators: impl Strategy<Value = Vec<Operator>>) -> impl Strategy<Value = Spec> {
    (operators, prop::bool::weighted(0.7)).prop_map(|(mut operators, numbered)| {
        operators.extend(numbered.then_some(Operator::Number(Back(0))));
        Spec(operators)
    })
}

pub fn operator() -> impl Strategy<Value = Operator> {
    prop_oneof![3 => stateless(), 2 => window(), 2 => join(), 1 => shorthand(), 2 => pattern()]
}

pub fn stateless() -> impl Strategy<Value = Operator> {
    prop_oneof![
        (back(), kinds()).prop_map(|(input, kinds)| Operator::Filter(input, kinds)),
        back().prop_map(Operator::Rekey),
        back().prop_map(Operator::Expand),
        (back(), any_back()).prop_map(|(one, other)| Operator::Or(one, other)),
        (back(), kinds(), kinds())
            .prop_map(|(input, one, other)| Operator::Split(input, one, other)),
    ]
}

pub fn window() -> impl Strategy<Value = Operator> {
    let counted = || (1..5_usize, option::of(span()));
    let window = prop_oneof![
        span().prop_map(Window::Tumbling),
        (span(), span()).prop_map(|(length, hop)| Window::Hopping { length, hop }),
        span().prop_map(Window::Sliding),
        span().prop_map(Window::Session),
        counted().prop_map(|(count, expiry)| Window::Last { count, expiry }),
        counted().prop_map(|(count, expiry)| Window::Every { count, expiry }),
    ];
    (back(), grouping(), window).prop_map(|(input, by, window)| Operator::Window(input, by, window))
}

pub fn join() -> impl Strategy<Value = Operator> {
    let time =
        || prop_oneof![span().prop_map(TimeSide::Sliding), span().prop_map(TimeSide::Tumbling)];
    let side = || {
        prop_oneof![
            4 => time().prop_map(Side::Time),
            1 => (1..4_usize).prop_map(Side::Last),
            1 => (1..4_usize).prop_map(Side::Every),
        ]
    };
    let windows = prop_oneof![
        2 => (side(), side()).prop_map(|(left, right)| JoinWindows::Inner(left, right)),
        1 => (time(), side()).prop_map(|(left, right)| JoinWindows::Left(left, right)),
        1 => (time(), time()).prop_map(|(left, right)| JoinWindows::Full(left, right)),
    ];
    let distance = option::weighted(0.3, select(vec![5.0, 13.0, 30.0]));
    (two_inputs(), grouping(), windows, any::<bool>(), distance).prop_map(
        |(inputs, grouping, windows, ascending, within_km)| {
            Operator::Join(Join { inputs, grouping, windows, ascending, within_km })
        },
    )
}

pub fn shorthand() -> impl Strategy<Value = Operator> {
    (two_inputs(), grouping(), span(), 0..5).prop_map(|([one, other], grouping, span, choice)| {
        let latest = |age| Operator::Latest { events: one, values: other, grouping, age };
        match choice {
            0 => Operator::Dedup(one, grouping, span),
            1 => Operator::Silence(one, grouping, span),
            2 => Operator::And(one, other, grouping, span),
            3 => latest(None),
            _ => latest(Some(span)),
        }
    })
}

pub fn pattern() -> impl Strategy<Value = Operator> {
    let skip = || {
        option::of(prop_oneof![
            Just(Skip::PastLast),
            Just(Skip::ToNext),
            (0..2_usize).prop_map(Skip::ToFirst),
            (0..2_usize).prop_map(Skip::ToLast),
        ])
    };
    let report = prop_oneof![
        3 => skip().prop_map(Report::Matches),
        1 => Just(Report::Timeouts),
        2 => skip().prop_map(Report::Outcomes),
        1 => Just(Report::Count),
    ];
    let link = prop_oneof![3 => Just(Link::Then), 1 => Just(Link::Next), 1 => Just(Link::All)];
    let step =
        (0..2_usize, kinds(), link).prop_map(|(input, kinds, link)| Step { input, kinds, link });
    let (steps, times) = (prop::array::uniform4(step), (0..3_usize, option::of(0..3_usize)));
    (select(&Form::ALL[..]), two_inputs(), grouping(), steps, times, 1..30_i64, report).prop_map(
        |(form, inputs, grouping, mut steps, (least, more), within, report)| {
            for (step, allowed) in steps.iter_mut().zip(form.links()) {
                if !allowed.contains(&step.link) {
                    step.link = Link::Then;
                }
            }
            let times = (least, more.map(|more| (least + more).max(1)));
            Operator::Pattern(PatternSpec { form, inputs, grouping, steps, times, within, report })
        },
    )
}

/// Mostly the newest stream, so that operators form chains.
fn back() -> impl Strategy<Value = Back> {
    prop_oneof![3 => Just(Back(0)), 1 => any_back()]
}

fn any_back() -> impl Strategy<Value = Back> {
    (0..6_usize).prop_map(Back)
}

fn two_inputs() -> impl Strategy<Value = [Back; 2]> {
    (back(), any_back(), any::<bool>())
        .prop_map(|(one, other, swap)| if swap { [other, one] } else { [one, other] })
}

fn kinds() -> impl Strategy<Value = Kinds> {
    (1..1_u8 << KINDS).prop_map(Kinds)
}

fn grouping() -> impl Strategy<Value = Grouping> {
    prop_oneof![1 => Just(Grouping::Together), 2 => Just(Grouping::ByKey)]
}

fn span() -> impl Strategy<Value = i64> {
    1..12_i64
}
