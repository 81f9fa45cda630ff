//! A pattern as plain data.

use qcep::Skip;

use crate::event::Kinds;
use crate::spec::{Back, Grouping};

#[derive(Clone, Debug)]
pub struct PatternSpec {
    pub form: Form,
    pub inputs: [Back; 2],
    pub grouping: Grouping,
    /// A form uses as many as it has letters.
    pub steps: [Step; 4],
    /// The least and most times of the form's repetition.
    pub times: (usize, Option<usize>),
    pub within: i64,
    pub report: Report,
}

#[derive(Clone, Copy, Debug)]
pub struct Step {
    /// Which of the two inputs it reads.
    pub input: usize,
    pub kinds: Kinds,
    pub link: Link,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    Then,
    /// `next`, or `not_next` for a negated step.
    Next,
    All,
}

#[derive(Clone, Copy, Debug)]
pub enum Report {
    Matches(Option<Skip>),
    Timeouts,
    Outcomes(Option<Skip>),
    Count,
}

/// The builder puts a pattern's structure in its type, so structures are listed, not generated.
/// `*` stands for the random repetition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// `a b c`
    Sequence,
    /// `a b c`, where `b` has the value of `a`, and `c` a value no lower than `b`.
    Conditions,
    /// `a !b c`
    NotBetween,
    /// `a b !c`
    Absence,
    /// `a b? c`
    Optional,
    /// `a* b`
    RepeatFirst,
    /// `a b* c`, where each `b` has a value no lower than the event taken before it.
    Rising,
    /// `a b*`
    RepeatLast,
    /// `a (b* until c) d`
    Until,
    /// `a (b c)* d`
    RepeatGroup,
    /// `a (b c)? d`
    OptionalGroup,
    /// `a (b c or d)`
    Either,
    /// `a (b and c) d`
    Both,
}

impl Form {
    pub const ALL: [Self; 13] = [
        Self::Sequence,
        Self::Conditions,
        Self::NotBetween,
        Self::Absence,
        Self::Optional,
        Self::RepeatFirst,
        Self::Rising,
        Self::RepeatLast,
        Self::Until,
        Self::RepeatGroup,
        Self::OptionalGroup,
        Self::Either,
        Self::Both,
    ];

    /// The links that each step may have. `all` stays out of repetitions, where it is exponential.
    pub fn links(self) -> &'static [&'static [Link]] {
        const THEN: &[Link] = &[Link::Then];
        const SINGLE: &[Link] = &[Link::Then, Link::Next];
        const ANY: &[Link] = &[Link::Then, Link::Next, Link::All];
        match self {
            Self::Sequence | Self::Conditions => &[THEN, ANY, ANY],
            Self::NotBetween => &[THEN, SINGLE, ANY],
            Self::Absence => &[THEN, ANY, SINGLE],
            Self::Optional | Self::Rising => &[THEN, SINGLE, SINGLE],
            Self::RepeatFirst | Self::RepeatLast => &[THEN, SINGLE],
            Self::Until => &[THEN, SINGLE, THEN, THEN],
            Self::RepeatGroup | Self::OptionalGroup | Self::Either => {
                &[THEN, SINGLE, SINGLE, SINGLE]
            }
            Self::Both => &[THEN, THEN, THEN, ANY],
        }
    }
}

impl PatternSpec {
    pub fn used_steps(&self) -> &[Step] {
        &self.steps[..self.form.links().len()]
    }

    pub fn skip(&self) -> Option<Skip> {
        match self.report {
            Report::Matches(skip) | Report::Outcomes(skip) => skip,
            Report::Timeouts | Report::Count => None,
        }
    }
}
