//! The catalogue: a query for each rule of meaning. `docs/semantics.md` says what each one asks.

use qcep::prelude::*;
use serde::{Deserialize, Serialize};

use self::Kind::{A, B, C, D};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    A,
    B,
    C,
    D,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum StreamName {
    X,
    Y,
    Z,
}

#[derive(Record, Clone, Debug, Serialize, Deserialize)]
pub struct Event {
    pub id: i64,
    pub stream: StreamName,
    #[record(time = "ms")]
    pub ts: i64,
    pub key: i64,
    pub kind: Kind,
    pub value: i64,
}

/// The sources `x`, `y` and `z`.
pub fn sources() -> [Source<Event>; 3] {
    ["x", "y", "z"].map(|name| Source::recorded(name, Span::millis(500)))
}

/// Gives each query's results as lines of JSON, so that all have one type.
macro_rules! catalogue {
    ($x:ident, $y:ident, $z:ident; $($name:ident = $query:expr;)*) => {
        pub const NAMES: &[&str] = &[$(stringify!($name)),*];

        pub fn by_name(name: &str) -> Option<Query<String>> {
            let [$x, $y, $z] = sources();
            match name {
                $(stringify!($name) => Some($query.map(|result| serde_json::json!(result).to_string())),)*
                _ => None,
            }
        }
    };
}

fn ids<'a>(events: impl IntoIterator<Item = &'a Event>) -> Vec<i64> {
    events.into_iter().map(|event| event.id).collect()
}

catalogue! {
    x, y, z;

    filter_map = query! { x as e where e.kind == A && e.value > 50 select [e.id, 2 * e.value] };
    either = query! { x or y as e where e.kind == A select [e.id] };
    late = query! { x.late() as e select [e.id] };

    tumbling = query! {
        x as e by key window 1s tumbling
        select (window.key, window.start.millis(), count(), sum(e.value), min(e.value), max(e.value))
    };
    average = query! { x as e window 1s tumbling select (window.start.millis(), avg(e.value)) };
    hopping = query! {
        x as e by key window 2.5s every 1s
        select (window.key, window.start.millis(), count(), max(e.value))
    };
    sliding = query! {
        x as e by key window 2s sliding select (e.id, count(), min(e.value), max(e.value))
    };
    last_three = query! { x as e by key window 3 events sliding select (e.id, sum(e.value)) };
    every_three = query! {
        x as e by key window 3 events tumbling select (first(e.id), last(e.id), sum(e.value))
    };
    session = query! {
        x as e by key window 700ms session select (window.key, first(e.ts), last(e.ts), count())
    };
    cascade = query! {
        (x by key window 1s tumbling select (window.key, count())) as (key, events)
        by key window 5s tumbling select (window.key, window.start.millis(), max(*events))
    };
    outliers = query! {
        x as e by key window 5 events sliding having sum(u8::from(e.value > 60)) >= 3 select [e.id]
    };

    join_sliding = query! {
        (x window 1s sliding) join (y window 2s sliding) on key select [x.id, y.id]
    };
    join_tumbling = query! {
        (x window 1s tumbling) join (y window 1s tumbling) on key select [x.id, y.id]
    };
    join_count = query! {
        (x window 3 events sliding) join (y window 2 events sliding) on key select [x.id, y.id]
    };
    join_left = query! {
        (x window 1s sliding) left join (y window 1s sliding) on key select (x.id, y.map(|y| y.id))
    };
    join_self = query! {
        (x as a where a.kind == A window 1s sliding) join (x as b where b.kind == B window 1s sliding)
        on key select [a.id, b.id]
    };
    join_three = query! {
        (x window 500ms sliding) join (y window 500ms sliding) on key
        window 500ms sliding join (z window 500ms sliding) on x.key == z.key
        select [x.id, y.id, z.id]
    };
    join_then_count = query! {
        (x window 500ms sliding) join (y window 500ms sliding) on key
        by x.key window 1s tumbling select (window.key, window.start.millis(), count())
    };
    join_then_last = query! {
        (x window 500ms sliding) join (y window 500ms sliding) on key
        by x.key window 2 events sliding select (x.id, y.id, sum(x.value))
    };
    both = query! { x and y on key within 1s select [x.id, y.id] };
    silence = query! { x by key silence for 1s select [x.id] };

    sequence = query! {
        pattern by key within 3s { a: x if a.kind == A -> b: x if b.kind == B -> c: x if c.kind == C }
        select ids([a, b, c])
    };
    strict = query! {
        pattern by key within 3s {
            a: x if a.kind == A -> next b: x if b.kind == B -> next c: x if c.kind == C
        }
        select ids([a, b, c])
    };
    all_matches = query! {
        pattern by key within 3s {
            a: x if a.kind == A -> all b: x if b.kind == B -> all c: x if c.kind == C
        }
        select ids([a, b, c])
    };
    higher = query! {
        pattern by key within 3s { a: x if a.kind == A -> b: x if b.kind == B && b.value > a.value }
        select ids([a, b])
    };
    across = query! { pattern by key within 3s { a: x -> b: y -> c: z } select ids([a, b, c]) };
    backwards = query! { pattern by key within 1s { a: y -> b: x } select ids([a, b]) };
    then_either = query! {
        pattern by key within 1s { a: x -> b: y or c: z } select ids([a].into_iter().chain(b.or(c)))
    };
    then_both = query! { pattern by key within 3s { a: x -> b: y and c: z } select ids([a, b, c]) };
    not_between = query! {
        pattern by key within 3s {
            a: x if a.kind == A -> not d: x if d.kind == D -> c: x if c.kind == C
        }
        select ids([a, c])
    };
    absence = query! { pattern by key within 1s { a: x -> not b: y } select [a.id] };
    three_times = query! { pattern by key within 3s { a: x{3} if a.kind == A } select ids(a) };
    one_or_more = query! {
        pattern by key within 3s { a: x if a.kind == A -> b: x+ if b.kind == B -> c: x if c.kind == C }
        select ids([a].into_iter().chain(b).chain([c]))
    };
    rising = query! {
        pattern by key within 3s {
            a: x if a.kind == A
            -> b: x+ if b.kind == B && b.value > taken.last().unwrap_or(a).value
            -> c: x if c.kind == C
        }
        select ids([a].into_iter().chain(b).chain([c]))
    };
    optional = query! {
        pattern by key within 3s { a: x if a.kind == A -> b: x? if b.kind == B -> c: x if c.kind == C }
        select (a.id, b.map(|b| b.id), c.id)
    };
    no_overlap = query! {
        pattern by key within 3s skip past last {
            a: x if a.kind == A -> b: x if b.kind == B -> c: x if c.kind == C
        }
        select ids([a, b, c])
    };
    timeouts = query! {
        pattern by key within 3s { a: x if a.kind == A -> b: x if b.kind == B -> c: x if c.kind == C }
        timeouts ids([a, b, c].into_iter().flatten())
    };
    trend = {
        let sums = x.by(|e| e.key).window(qcep::window::tumbling(Span::secs(1))).sum(|e| e.value);
        query! {
            pattern by key within 4s {
                a: sums -> next b: sums if b.value > a.value -> next c: sums if c.value > b.value
            }
            select [a.key, a.start.millis()]
        }
    };
}
