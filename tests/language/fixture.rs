//! Three sources of one event type, and a way to run queries over them.

use std::fmt::Debug;

use qcep::prelude::*;
use qcep::{Data, HarnessError};
use serde::{Deserialize, Serialize};

#[derive(Record, Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    #[record(time = "s")]
    pub at: i64,
    pub key: String,
    pub value: i32,
}

/// The events of one source: second, key and value.
pub type Script<'a> = &'a [(i64, &'a str, i32)];

pub fn event(at: i64, key: &str, value: i32) -> Event {
    Event { at, key: key.into(), value }
}

pub fn sources() -> [Source<Event>; 3] {
    ["x", "y", "z"].map(|name| Source::recorded(name, Span::ZERO))
}

pub fn key(event: &Event) -> String {
    event.key.clone()
}

pub fn value(event: &Event) -> i32 {
    event.value
}

pub fn times(events: &[Event]) -> Vec<i64> {
    events.iter().map(|event| event.at).collect()
}

pub fn secs(count: i64) -> Span {
    Span::secs(count)
}

/// Fires the scripts of `x`, `y` and `z` in order of time, and closes the sources.
fn run<T: Data>(query: &Query<T>, scripts: &[Script], migrating: bool) -> Vec<T> {
    let (sources, mut harness) = (sources(), Harness::new(query).unwrap());
    let mut events = Vec::new();
    for (source, script) in sources.iter().zip(scripts) {
        events.extend(script.iter().map(|&(at, key, value)| (source, event(at, key, value))));
    }
    events.sort_by_key(|(_, event)| event.at);
    for (source, event) in events {
        harness.fire(source, event).unwrap();
        if migrating {
            harness.migrate().unwrap();
        }
    }
    harness.close().unwrap()
}

/// Each query must give these results in any order, also when it migrates after every event.
#[track_caller]
pub fn check<T: Data + Debug, const N: usize>(
    queries: [Query<T>; N],
    scripts: &[Script],
    expected: &[impl Debug],
) {
    fn sorted(results: &[impl Debug]) -> Vec<String> {
        let mut lines: Vec<_> = results.iter().map(|result| format!("{result:?}")).collect();
        lines.sort();
        lines
    }
    for (form, query) in queries.iter().enumerate() {
        for migrating in [false, true] {
            let results = sorted(&run(query, scripts, migrating));
            assert_eq!(results, sorted(expected), "query {form}, migrating: {migrating}");
        }
    }
}

/// Why the query cannot start.
#[track_caller]
pub fn flaw<T: Data>(query: Query<T>) -> String {
    match Harness::new(query) {
        Err(HarnessError::Plan(error)) => error.cause,
        _ => panic!("the query was not refused"),
    }
}
