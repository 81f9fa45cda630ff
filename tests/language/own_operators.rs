//! `process`, `scan` and `apply`.

use std::collections::BTreeMap;

use qcep::prelude::*;
use qcep::{Arrivals, Context, Fault, Operator, Output, Process};

use crate::fixture::*;

const X: Script = &[(1, "a", 1), (2, "b", 2), (3, "a", 4), (9, "a", 8)];

/// Gives a key's sum once it has been quiet for this long.
struct SumWhenQuiet(Span);

impl Process for SumWhenQuiet {
    type Key = String;
    type In = Event;
    type Out = (String, i64, i32);
    type State = (i32, Timestamp);

    fn on_event(&self, event: Event, context: &mut Context<'_, Self>) {
        let ((sum, former), due) = (*context.state, context.now() + self.0);
        context.cancel_timer(former);
        context.set_timer(due);
        *context.state = (sum + event.value, due);
    }

    fn on_timer(&self, context: &mut Context<'_, Self>) {
        context.emit((context.key().clone(), context.now().millis(), context.state.0));
        context.forget();
    }
}

#[test]
fn a_process_has_state_and_timers() {
    let [x, ..] = sources();
    let written = query! { x by key process SumWhenQuiet(4s) };
    let built = x.by(key).process(SumWhenQuiet(secs(4)));
    check([written, built], &[X], &[("b", 6000, 2), ("a", 7000, 5), ("a", 13000, 8)]);
}

#[test]
fn a_timer_fires_when_time_reaches_it_and_frees_its_key() {
    let [x, ..] = sources();
    let query = query! { x by key process SumWhenQuiet(4s) as (_, _, sum) select *sum };
    let mut harness = Harness::new(query).unwrap();
    harness.fire(&x, event(1, "a", 3)).unwrap();
    harness.advance_to(Timestamp::from_millis(4999)).unwrap();
    assert_eq!((harness.results(), harness.keys_held()), (vec![], 1));
    harness.advance(Span::millis(1)).unwrap();
    assert_eq!((harness.results(), harness.keys_held()), (vec![3], 0));
}

#[test]
fn scan_carries_a_state_for_each_key() {
    let [x, ..] = sources();
    let change = |last: &mut i32, e: Event| e.value - std::mem::replace(last, e.value);
    let written = query! { x.by(key).scan(change) as step where *step > 1 };
    check([written, x.by(key).scan(change).filter(|step| *step > 1)], &[X], &[2, 3, 4]);
}

/// Gives each key's number of events when the input closes.
#[derive(Default)]
struct FinalCount(BTreeMap<String, u32>);

impl Operator for FinalCount {
    type Key = String;
    type In = Event;
    type Out = (String, u32);
    type State = Vec<(String, u32)>;

    fn process(
        &mut self,
        events: Arrivals<String, Event>,
        _: &mut Output<Self::Out>,
    ) -> Result<(), Fault> {
        events.into_iter().for_each(|event| *self.0.entry(event.key).or_default() += 1);
        Ok(())
    }

    fn advance(&mut self, now: Timestamp, out: &mut Output<Self::Out>) -> Result<(), Fault> {
        if now == Timestamp::END {
            std::mem::take(&mut self.0).into_iter().for_each(|it| out.emit(Timestamp::LATEST, it));
        }
        Ok(())
    }

    fn release(&mut self, leaves: &dyn Fn(&String) -> bool) -> Self::State {
        self.0.extract_if(.., |key, _| leaves(key)).collect()
    }

    fn adopt(&mut self, state: Self::State) {
        self.0.extend(state);
    }

    fn keys_held(&self) -> usize {
        self.0.len()
    }
}

#[test]
fn an_operator_of_ones_own_migrates() {
    let [x, ..] = sources();
    let written = query! { x.by(key).apply("count", FinalCount::default) as (_, n) where *n > 0 };
    check([written, x.by(key).apply("count", FinalCount::default)], &[X], &[("a", 3), ("b", 1)]);
}
