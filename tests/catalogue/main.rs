//! Every query of the catalogue against answers that were computed by brute force.

#[path = "../../examples/catalogue/queries.rs"]
mod queries;
#[path = "../../examples/catalogue/runner.rs"]
mod runner;

use std::collections::BTreeMap;
use std::process::Command;

use queries::{Event, NAMES, by_name};
use serde_json::Value;

const SIZES: [&str; 3] = ["small", "medium", "large"];

fn file(name: &str) -> String {
    std::fs::read_to_string(format!("{}/tests/catalogue/{name}", env!("CARGO_MANIFEST_DIR")))
        .unwrap()
}

fn events(size: &str) -> Vec<Event> {
    file(&format!("{size}.events.jsonl"))
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

fn answers(size: &str) -> BTreeMap<String, Vec<String>> {
    let all: BTreeMap<String, Vec<Value>> =
        serde_json::from_str(&file(&format!("{size}.expected.json"))).unwrap();
    all.into_iter()
        .map(|(name, rows)| (name, sorted(rows.iter().map(Value::to_string).collect())))
        .collect()
}

fn sorted(mut lines: Vec<String>) -> Vec<String> {
    lines.sort();
    lines
}

#[test]
fn every_query_gives_the_expected_answers() {
    for size in SIZES {
        let (events, answers) = (events(size), answers(size));
        assert_eq!(answers.len(), NAMES.len());
        for (name, expected) in answers {
            let outcome = runner::run(&by_name(&name).unwrap(), &events).unwrap();
            assert_eq!(sorted(outcome.results), expected, "{name} on the {size} input");
        }
    }
}

#[test]
fn chaos_changes_no_answer() {
    for (size, seeds) in SIZES.into_iter().zip([0..4, 4..6, 6..7]) {
        let events = events(size);
        for ((name, expected), offset) in answers(size).into_iter().zip((0..).step_by(10)) {
            for seed in seeds.clone().map(|seed| seed + offset) {
                let outcome =
                    runner::run_in_chaos(&by_name(&name).unwrap(), &events, seed).unwrap();
                assert_eq!(
                    sorted(outcome.results),
                    expected,
                    "{name} on the {size} input, seed {seed}"
                );
                assert!(outcome.migrations > 0, "nothing moved in {name}, seed {seed}");
            }
        }
    }
}

/// Runs itself again as a child, which has other hash seeds and other addresses.
#[test]
fn a_seed_gives_the_same_run_in_another_process() {
    const CHILD: &str = "QCEP_TEST_IS_CHILD";
    let run = |name: &&str, seed| {
        runner::run_in_chaos(&by_name(name).unwrap(), &events("medium"), seed).unwrap()
    };
    let queries = ["tumbling", "hopping", "join_three", "both", "across", "all_matches", "silence"];
    let trace =
        |seed| format!("{:?}", queries.iter().map(|name| run(name, seed)).collect::<Vec<_>>());
    if std::env::var_os(CHILD).is_some() {
        return println!("{}", trace(7));
    }
    let child = Command::new(std::env::current_exe().unwrap())
        .args(["a_seed_gives_the_same_run_in_another_process", "--exact", "--nocapture"])
        .env(CHILD, "1")
        .output()
        .unwrap();
    let printed = String::from_utf8(child.stdout).unwrap();
    assert!(printed.contains(&trace(7)), "the same seed gave another run");
    assert!(!printed.contains(&trace(8)), "another seed gave the same run");
}
