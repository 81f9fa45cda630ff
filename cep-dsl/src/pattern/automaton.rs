//! The untyped half of a pattern: which steps a match can take next.
//!
//! A state is what remains of the pattern (its Brzozowski derivative). Each step appears once in a
//! pattern, so a state and a step give one next state.

use std::collections::HashMap;

/// Counted repetitions unroll into states.
const MAX_STATES: usize = 100_000;

/// The structure of a pattern, over step numbers.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Shape {
    Take(usize),
    /// While this stands before the next step, its event ends the match.
    Forbid(usize),
    Sequence(Vec<Shape>),
    Either(Vec<Shape>),
    Both(Vec<Shape>),
    Repeat {
        body: Box<Shape>,
        least: usize,
        most: Option<usize>,
    },
    /// The step's event ends the body, which must be complete by then.
    Until {
        body: Box<Shape>,
        step: usize,
    },
}

/// What the builder knows of one step.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Traits {
    /// Only directly after the match's last event.
    pub strict: bool,
    /// The match also goes on without the event.
    pub forks: bool,
    pub negated: bool,
    pub conditional: bool,
    pub indexed: bool,
}

enum Outcome {
    Remains(Shape),
    Ends,
}

impl Shape {
    const DONE: Self = Self::Sequence(Vec::new());

    fn sequence(items: impl IntoIterator<Item = Self>) -> Self {
        let flat = items.into_iter().flat_map(|item| match item {
            Self::Sequence(inner) => inner,
            other => vec![other],
        });
        Self::Sequence(flat.collect())
    }

    /// Whether a match that has this left is complete.
    fn may_end(&self) -> bool {
        match self {
            Self::Take(_) => false,
            Self::Forbid(_) => true,
            Self::Sequence(items) | Self::Both(items) => items.iter().all(Self::may_end),
            Self::Either(branches) => branches.iter().any(Self::may_end),
            Self::Repeat { body, least, .. } => *least == 0 || body.may_end(),
            Self::Until { body, .. } => body.may_end(),
        }
    }

    /// What an event of this step does, if anything.
    fn after(&self, step: usize) -> Option<Outcome> {
        let around = |outcome, rebuild: &dyn Fn(Self) -> Self| match outcome {
            Outcome::Remains(rest) => Outcome::Remains(rebuild(rest)),
            Outcome::Ends => Outcome::Ends,
        };
        match self {
            Self::Take(own) => (*own == step).then_some(Outcome::Remains(Self::DONE)),
            Self::Forbid(own) => (*own == step).then_some(Outcome::Ends),
            Self::Either(branches) => branches.iter().find_map(|branch| branch.after(step)),
            Self::Sequence(items) => {
                let reachable = items.iter().position(|item| !item.may_end()).map(|at| at + 1);
                let mut heads = items[..reachable.unwrap_or(items.len())].iter().enumerate();
                let (at, outcome) = heads.find_map(|(at, item)| Some((at, item.after(step)?)))?;
                let later = || items[at + 1..].iter().cloned();
                Some(around(outcome, &|rest| Self::sequence([rest].into_iter().chain(later()))))
            }
            Self::Both(parts) => parts.iter().enumerate().find_map(|(at, part)| {
                Some(around(part.after(step)?, &|rest| {
                    let mut parts = parts.clone();
                    parts[at] = rest;
                    Self::Both(parts)
                }))
            }),
            Self::Repeat { most: Some(0), .. } => None,
            Self::Repeat { body, least, most } => Some(around(body.after(step)?, &|rest| {
                let (least, most) = (least.saturating_sub(1), most.map(|most| most - 1));
                let again =
                    (most != Some(0)).then(|| Self::Repeat { body: body.clone(), least, most });
                Self::sequence([rest].into_iter().chain(again))
            })),
            Self::Until { body, step: own } if *own == step => {
                Some(if body.may_end() { Outcome::Remains(Self::DONE) } else { Outcome::Ends })
            }
            Self::Until { body, step: own } => Some(around(body.after(step)?, &|rest| {
                if rest == Self::DONE {
                    rest
                } else {
                    Self::Until { body: rest.into(), step: *own }
                }
            })),
        }
    }

    /// Steps in the order in which they are offered an event: later ones first, as an event that
    /// fits a step and the next goes to the next; branches as they are named.
    fn by_priority(&self, steps: &mut Vec<usize>) {
        match self {
            Self::Take(step) | Self::Forbid(step) => steps.push(*step),
            Self::Sequence(items) => items.iter().rev().for_each(|item| item.by_priority(steps)),
            Self::Either(parts) | Self::Both(parts) => {
                parts.iter().for_each(|part| part.by_priority(steps));
            }
            Self::Repeat { body, .. } => body.by_priority(steps),
            Self::Until { body, step } => {
                steps.push(*step);
                body.by_priority(steps);
            }
        }
    }
}

/// Where a step leads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Next {
    Nowhere,
    Fail,
    Match,
    State(u32),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct State {
    /// A bit for each step that leads somewhere.
    pub listens: u32,
    /// A match here is complete once nothing more can come.
    pub may_end: bool,
    /// It is complete only if something stays absent.
    pub awaits_absence: bool,
}

pub(super) struct Automaton {
    /// The first is the state before any event.
    pub states: Vec<State>,
    transitions: Vec<Next>,
    /// Every step, in the order of [`Shape::by_priority`], then `other`.
    pub priority: Vec<usize>,
    pub traits: Vec<Traits>,
    /// A step past the last, which every event of the key fits. It breaks strict contiguity.
    other: usize,
}

impl Automaton {
    pub fn compile(shape: &Shape, traits: &[Traits]) -> Result<Self, String> {
        if shape.may_end() {
            return Err("a pattern needs a step that cannot be left out".into());
        }
        let (other, mut priority) = (traits.len(), Vec::new());
        shape.by_priority(&mut priority);
        // The event after a `not_next` must not fit it, whatever else it fits.
        priority.sort_by_key(|&step| !(traits[step].strict && traits[step].negated));
        priority.push(other);
        let traits: Vec<_> = traits.iter().copied().chain([Traits::default()]).collect();
        let mask = |pick: fn(&Traits) -> bool| Self::mask_of(&traits, pick);
        let (strict, negated) = (mask(|step| step.strict), mask(|step| step.negated));

        // A state is what remains, and whether an event has been skipped since the last one taken.
        let listens = |(rest, skipped): &(Shape, bool)| {
            let open = (0..other).filter(|&step| rest.after(step).is_some());
            open.fold(0, |bits, step| bits | 1 << step) & if *skipped { !strict } else { !0 }
        };
        let can_advance = |state: &(Shape, bool)| {
            let mut heard = (0..other).filter(|step| listens(state) >> step & 1 == 1);
            heard.any(|step| matches!(state.0.after(step), Some(Outcome::Remains(_))))
        };
        let mut pending = vec![(shape.clone(), false)];
        let mut numbers = HashMap::new();
        let (mut states, mut transitions) = (Vec::new(), Vec::new());
        while let Some(state) = pending.get(states.len()).cloned() {
            if pending.len() > MAX_STATES {
                return Err(format!("its repetitions unroll to over {MAX_STATES} states"));
            }
            let (mut heard, opening) = (listens(&state), states.is_empty());
            if opening && heard & negated != 0 {
                return Err("a pattern cannot begin with `not`".into());
            }
            heard |= u32::from(heard & strict != 0 && !opening) << other;
            for step in 0..=other {
                let target = match (heard >> step & 1 == 1).then(|| state.0.after(step)) {
                    None => Err(Next::Nowhere),
                    Some(None) => Ok((state.0.clone(), true)),
                    Some(Some(Outcome::Remains(rest))) => Ok((rest, false)),
                    Some(Some(Outcome::Ends)) => Err(Next::Fail),
                };
                transitions.push(match target {
                    Err(next) => next,
                    Ok(target) if target.0.may_end() && listens(&target) == 0 => Next::Match,
                    Ok(target) if !target.0.may_end() && !can_advance(&target) => Next::Fail,
                    Ok(target) => Next::State(*numbers.entry(target).or_insert_with_key(|new| {
                        pending.push(new.clone());
                        pending.len() as u32 - 1
                    })),
                });
            }
            let may_end = state.0.may_end();
            states.push(State { listens: heard, may_end, awaits_absence: heard & negated != 0 });
        }
        Ok(Self { states, transitions, priority, traits, other })
    }

    fn mask_of(traits: &[Traits], pick: fn(&Traits) -> bool) -> u32 {
        traits.iter().enumerate().fold(0, |bits, (at, step)| bits | u32::from(pick(step)) << at)
    }

    /// A bit for each step that `pick` accepts.
    pub fn mask(&self, pick: fn(&Traits) -> bool) -> u32 {
        Self::mask_of(&self.traits, pick)
    }

    #[inline(always)]
    pub fn next(&self, state: u32, step: usize) -> Next {
        self.transitions[state as usize * (self.other + 1) + step]
    }

    /// Whether a match can be complete before that is certain, like one that ends in `+`.
    pub fn ends_in_doubt(&self) -> bool {
        self.states.iter().any(|state| state.may_end && !state.awaits_absence)
    }
}
