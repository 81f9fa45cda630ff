//! Patterns: each first event is followed to its end alone, and skip rules are applied afterwards.

use std::collections::BTreeMap;

use qcep::Skip;

use super::numbered;
use super::progress::{Effect, Need, may_end, needs, offer};
use super::stream::{Stream, in_order};
use crate::event::Event;
use crate::pattern_spec::{Form, Link, PatternSpec, Report};

/// One event, as each of the two inputs has it. It fills one step, even if both pass it.
struct Occurrence {
    time: i64,
    key: u8,
    origin: (usize, usize),
    copies: [Option<Event>; 2],
}

/// A match so far.
#[derive(Clone)]
struct Attempt {
    /// Places among the occurrences, each with the step that took it.
    taken: Vec<(usize, usize)>,
    needs: Vec<Need>,
}

struct Outcome {
    taken: Vec<(usize, usize)>,
    matched: bool,
    time: i64,
    /// When it became certain: a time, and the place of the event, or `usize::MAX` for the bound.
    decided: (i64, usize),
}

impl Outcome {
    fn first(&self) -> usize {
        self.taken[0].0
    }

    fn last(&self) -> usize {
        self.taken[self.taken.len() - 1].0
    }
}

struct Search<'a> {
    pattern: &'a PatternSpec,
    occurrences: Vec<Occurrence>,
}

pub fn results(inputs: [&Stream; 2], pattern: &PatternSpec) -> Vec<(i64, Event)> {
    let search = Search { pattern, occurrences: occurrences(inputs, pattern) };
    let mut outcomes = Vec::new();
    for first in 0..search.occurrences.len() {
        let empty = Attempt { taken: Vec::new(), needs: needs(pattern) };
        if let Some(Effect::Taken(step, needs)) = search.effect(&empty, first, &|_| true) {
            search.follow(Attempt { taken: vec![(first, step)], needs }, first, &mut outcomes);
        }
    }
    outcomes.sort_by_key(|it| (it.decided, it.first(), it.taken.clone()));
    let mut outcomes = search.unskipped(outcomes);
    // The event that settles a final `not_next` counts as the match's last.
    let settled = |it: &Outcome| (pattern.form == Form::Absence).then_some(it.decided);
    outcomes.sort_by_key(|it| (it.time, settled(it), it.last(), it.first()));
    let ending = |matched: bool| outcomes.iter().filter(move |it| it.matched == matched);
    let given = |matched| ending(matched).map(|it| (it.time, search.result(it)));
    match pattern.report {
        Report::Matches(_) => given(true).collect(),
        Report::Timeouts => given(false).collect(),
        Report::Outcomes(_) => [numbered(given(true)), numbered(given(false))].concat(),
        Report::Count => {
            let mut tallies = BTreeMap::<_, u64>::new();
            ending(true).for_each(|it| *tallies.entry((it.time, search.key(it))).or_default() += 1);
            let tally =
                |((time, key), count): (_, u64)| (time, Event::derived(key, count.to_string()));
            tallies.into_iter().map(tally).collect()
        }
    }
}

fn occurrences(inputs: [&Stream; 2], pattern: &PatternSpec) -> Vec<Occurrence> {
    let mut named = vec![pattern.steps[0].input];
    let other = 1 - named[0];
    named.extend(pattern.used_steps().iter().any(|step| step.input == other).then_some(other));
    let mut occurrences = Vec::<Occurrence>::new();
    for row in in_order(&Vec::from_iter(named.iter().map(|&input| inputs[input]))) {
        let (input, key) = (named[row.input], pattern.grouping.key(&row.event));
        let is_twin = |it: &Occurrence| {
            (it.origin, it.key) == (row.origin, key) && it.copies[input].is_none()
        };
        let at = occurrences.iter().position(is_twin).unwrap_or_else(|| {
            let (time, origin) = (row.time, row.origin);
            occurrences.push(Occurrence { time, key, origin, copies: [None, None] });
            occurrences.len() - 1
        });
        occurrences[at].copies[input] = Some(row.event);
    }
    occurrences
}

impl Search<'_> {
    /// Follows an attempt that has seen the occurrences up to `seen`.
    fn follow(&self, attempt: Attempt, seen: usize, outcomes: &mut Vec<Outcome>) {
        let (first, last) = (attempt.taken[0].0, attempt.taken[attempt.taken.len() - 1].0);
        let time = |at: usize| self.occurrences[at].time;
        let last_instant = time(first) + self.pattern.within - 1;
        let adjacent = seen == last;
        let is_open = |step: usize| adjacent || self.pattern.steps[step].link != Link::Next;
        let mut end = |matched, time, decided| {
            outcomes.push(Outcome { taken: attempt.taken.clone(), matched, time, decided });
        };
        let is_absence = matches!(attempt.needs[..], [Need::Not(_) | Need::NotNext(_)]);

        if !self.can_change(&attempt.needs, &is_open) {
            if may_end(&attempt.needs) {
                let at = if is_absence { seen } else { last };
                end(true, time(at), (time(seen), seen));
            }
            return;
        }
        let next = (seen + 1..self.occurrences.len())
            .find(|&at| self.occurrences[at].key == self.occurrences[first].key)
            .filter(|&at| time(at) <= last_instant);
        let Some(next) = next else {
            let matched = may_end(&attempt.needs);
            let time = if matched && !is_absence { time(last) } else { last_instant };
            return end(matched, time, (last_instant, usize::MAX));
        };
        self.show(attempt, next, &is_open, outcomes);
    }

    /// Shows an attempt the next occurrence of its key, and follows whatever comes of that.
    fn show(
        &self,
        attempt: Attempt,
        next: usize,
        is_open: &dyn Fn(usize) -> bool,
        outcomes: &mut Vec<Outcome>,
    ) {
        match self.effect(&attempt, next, is_open) {
            Some(Effect::Taken(step, needs)) => {
                let taken = [&attempt.taken[..], &[(next, step)]].concat();
                self.follow(Attempt { taken, needs }, next, outcomes);
                if self.pattern.steps[step].link == Link::All {
                    self.show(attempt, next, &|it| it != step && is_open(it), outcomes);
                }
            }
            Some(Effect::Fails) => {}
            None => self.follow(attempt, next, outcomes),
        }
    }

    /// Whether some event could still advance the attempt, or spoil one that is otherwise complete.
    fn can_change(&self, needs: &[Need], is_open: &dyn Fn(usize) -> bool) -> bool {
        (0..self.pattern.steps.len()).filter(|&step| is_open(step)).any(|step| {
            match offer(needs, &|it| it == step) {
                Some(Effect::Fails) => may_end(needs),
                effect => effect.is_some(),
            }
        })
    }

    fn effect(
        &self,
        attempt: &Attempt,
        at: usize,
        is_open: &dyn Fn(usize) -> bool,
    ) -> Option<Effect> {
        offer(&attempt.needs, &|step| {
            let spec = self.pattern.steps[step];
            self.event(at, step).is_some_and(|event| {
                is_open(step)
                    && spec.kinds.admit(event)
                    && self.meets_condition(attempt, step, event)
            })
        })
    }

    fn meets_condition(&self, attempt: &Attempt, step: usize, event: &Event) -> bool {
        let previous = attempt.taken.last().and_then(|&(at, step)| self.event(at, step));
        previous.is_none_or(|previous| match (self.pattern.form, step) {
            (Form::Conditions, 1) => event.value == previous.value,
            (Form::Conditions, 2) | (Form::Rising, 1) => event.value >= previous.value,
            _ => true,
        })
    }

    /// Each match drops some of its key's attempts that are decided after it.
    fn unskipped(&self, outcomes: Vec<Outcome>) -> Vec<Outcome> {
        let drops = |winner: &Outcome, loser: &Outcome| {
            let taken_by = |step| winner.taken.iter().filter(move |it| it.1 == step).map(|it| it.0);
            match self.pattern.skip() {
                None => false,
                Some(Skip::PastLast) => loser.first() <= winner.last(),
                Some(Skip::ToNext) => loser.first() <= winner.first(),
                Some(Skip::ToFirst(step)) => Some(loser.first()) < taken_by(step).min(),
                Some(Skip::ToLast(step)) => Some(loser.first()) < taken_by(step).max(),
            }
        };
        let mut kept = Vec::<Outcome>::new();
        for outcome in outcomes {
            let mut winners =
                kept.iter().filter(|it| it.matched && self.key(it) == self.key(&outcome));
            if !winners.any(|winner| drops(winner, &outcome)) {
                kept.push(outcome);
            }
        }
        kept
    }

    fn result(&self, outcome: &Outcome) -> Event {
        let mut steps = vec![Vec::new(); self.pattern.used_steps().len()];
        for &(at, step) in &outcome.taken {
            let is_until = (self.pattern.form, step) == (Form::Until, 2);
            steps[step].extend(self.event(at, step).filter(|_| !is_until));
        }
        Event::of_steps(&steps, if outcome.matched { "" } else { "!" })
    }

    fn event(&self, at: usize, step: usize) -> Option<&Event> {
        self.occurrences[at].copies[self.pattern.steps[step].input].as_ref()
    }

    fn key(&self, outcome: &Outcome) -> u8 {
        self.occurrences[outcome.first()].key
    }
}
