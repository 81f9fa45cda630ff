//! What a match still needs, and what one event does to that.

use crate::pattern_spec::{Form, Link, PatternSpec};

#[derive(Clone)]
pub enum Need {
    Take(usize),
    Not(usize),
    NotNext(usize),
    Repeat { body: Vec<Need>, least: usize, most: Option<usize>, until: Option<usize> },
    Either(Vec<Need>, Vec<Need>),
    Both(Vec<Need>, Vec<Need>),
}

pub enum Effect {
    /// This step takes the event, and these needs are left.
    Taken(usize, Vec<Need>),
    Fails,
}

pub fn needs(pattern: &PatternSpec) -> Vec<Need> {
    use Need::{Both, Either, Not, NotNext, Repeat, Take};
    let (least, most) = pattern.times;
    let repeat = |body: &[Need], until| Repeat { body: body.to_vec(), least, most, until };
    let maybe =
        |body: &[Need]| Repeat { body: body.to_vec(), least: 0, most: Some(1), until: None };
    let not = |step: usize| {
        if pattern.steps[step].link == Link::Next { NotNext(step) } else { Not(step) }
    };
    match pattern.form {
        Form::Sequence | Form::Conditions => vec![Take(0), Take(1), Take(2)],
        Form::NotBetween => vec![Take(0), not(1), Take(2)],
        Form::Absence => vec![Take(0), Take(1), not(2)],
        Form::Optional => vec![Take(0), maybe(&[Take(1)]), Take(2)],
        Form::RepeatFirst => vec![repeat(&[Take(0)], None), Take(1)],
        Form::Rising => vec![Take(0), repeat(&[Take(1)], None), Take(2)],
        Form::RepeatLast => vec![Take(0), repeat(&[Take(1)], None)],
        Form::Until => vec![Take(0), repeat(&[Take(1)], Some(2)), Take(3)],
        Form::RepeatGroup => vec![Take(0), repeat(&[Take(1), Take(2)], None), Take(3)],
        Form::OptionalGroup => vec![Take(0), maybe(&[Take(1), Take(2)]), Take(3)],
        Form::Either => vec![Take(0), Either(vec![Take(1), Take(2)], vec![Take(3)])],
        Form::Both => vec![Take(0), Both(vec![Take(1)], vec![Take(2)]), Take(3)],
    }
}

/// The effect of an event that `fits` some steps, if it has any. One that fits a step and the next
/// goes to the next, and one that fits two branches goes to the first.
pub fn offer(needs: &[Need], fits: &dyn Fn(usize) -> bool) -> Option<Effect> {
    let (head, rest) = needs.split_first()?;
    let before_rest = |head: &[Need]| offer(&[head, rest].concat(), fits);
    match head {
        Need::Take(step) => fits(*step).then(|| Effect::Taken(*step, rest.to_vec())),
        Need::Not(step) => offer(rest, fits).or_else(|| fits(*step).then_some(Effect::Fails)),
        Need::NotNext(step) => fits(*step).then_some(Effect::Fails).or_else(|| offer(rest, fits)),
        Need::Repeat { body, least, most, until } => {
            if let Some(effect) = offer(rest, fits).filter(|_| *least == 0) {
                return Some(effect);
            }
            if let Some(step) = until.filter(|&step| fits(step)) {
                let released = Effect::Taken(step, rest.to_vec());
                return Some(if *least == 0 { released } else { Effect::Fails });
            }
            let (least, most) = (least.saturating_sub(1), most.map(|most| most - 1));
            let again = Need::Repeat { body: body.clone(), least, most, until: *until };
            let again = Vec::from_iter((most != Some(0)).then_some(again));
            before_rest(&[&body[..], &again].concat())
        }
        Need::Either(one, other) => before_rest(one).or_else(|| before_rest(other)),
        Need::Both(one, other) => before_rest(&[&one[..], other].concat())
            .or_else(|| before_rest(&[&other[..], one].concat())),
    }
}

/// Whether a match is complete if no further event comes.
pub fn may_end(needs: &[Need]) -> bool {
    needs
        .iter()
        .all(|need| matches!(need, Need::Not(_) | Need::NotNext(_) | Need::Repeat { least: 0, .. }))
}
