//! A query as plain data, which the engine and the model each interpret.

use crate::event::{Event, Kinds};
use crate::pattern_spec::{Form, PatternSpec};

/// Streams are numbered: the first source's late events, the sources, then each operator's results.
/// The last is the query. Any may be read twice.
#[derive(Clone, Debug)]
pub struct Spec(pub Vec<Operator>);

impl Spec {
    /// Such a match is certain only some time after its last event.
    pub fn has_final_repetition(&self) -> bool {
        self.0.iter().any(|it| matches!(it, Operator::Pattern(it) if it.form == Form::RepeatLast))
    }
}

/// A stream, counted back from the newest and wrapping round, so that it survives shrinking.
#[derive(Clone, Copy, Debug)]
pub struct Back(pub usize);

impl Back {
    pub fn among<T>(self, streams: &[T]) -> &T {
        &streams[streams.len() - 1 - self.0 % streams.len()]
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Grouping {
    Together,
    ByKey,
}

impl Grouping {
    pub fn key(self, event: &Event) -> u8 {
        match self {
            Self::Together => 0,
            Self::ByKey => event.key,
        }
    }
}

#[derive(Clone, Debug)]
pub enum Operator {
    Filter(Back, Kinds),
    Rekey(Back),
    Expand(Back),
    Or(Back, Back),
    /// Two filters of one stream, merged again.
    Split(Back, Kinds, Kinds),
    /// Writes each event's place in its stream into it, which makes order visible.
    Number(Back),
    Window(Back, Grouping, Window),
    Join(Join),
    And(Back, Back, Grouping, i64),
    Latest {
        events: Back,
        values: Back,
        grouping: Grouping,
        age: Option<i64>,
    },
    Dedup(Back, Grouping, i64),
    Silence(Back, Grouping, i64),
    Pattern(PatternSpec),
}

#[derive(Clone, Copy, Debug)]
pub enum Window {
    Tumbling(i64),
    Hopping { length: i64, hop: i64 },
    Sliding(i64),
    Session(i64),
    Last { count: usize, expiry: Option<i64> },
    Every { count: usize, expiry: Option<i64> },
}

#[derive(Clone, Debug)]
pub struct Join {
    pub inputs: [Back; 2],
    pub grouping: Grouping,
    pub windows: JoinWindows,
    /// Whether the left value must be at most the right one.
    pub ascending: bool,
    pub within_km: Option<f64>,
}

/// The kind of a join, with the windows that it allows.
#[derive(Clone, Copy, Debug)]
pub enum JoinWindows {
    Inner(Side, Side),
    Left(TimeSide, Side),
    Full(TimeSide, TimeSide),
}

#[derive(Clone, Copy, Debug)]
pub enum Side {
    Time(TimeSide),
    Last(usize),
    Every(usize),
}

#[derive(Clone, Copy, Debug)]
pub enum TimeSide {
    Sliding(i64),
    Tumbling(i64),
}
