//! What a newcomer reads after a mistake. To renew the snapshots, run with `TRYBUILD=overwrite`.

use std::fs;

const CASES: &str = "tests/compile_errors/cases";

#[test]
fn mistakes_give_the_errors_in_their_snapshots() {
    trybuild::TestCases::new().compile_fail(format!("{CASES}/*.rs"));
}

#[test]
fn each_mistake_gives_one_error_that_reads_the_same_on_every_machine() {
    let paths = fs::read_dir(CASES).unwrap().map(|entry| entry.unwrap().path());
    for case in paths.filter(|path| path.extension().is_some_and(|it| it == "rs")) {
        let snapshot = fs::read_to_string(case.with_extension("stderr")).unwrap();
        let reports = |line: &&str| line.starts_with("error") || line.starts_with("warning");
        assert_eq!(snapshot.lines().filter(reports).count(), 1, "{case:?} cascades");
        // What rustc quotes from these depends on whether their sources are installed.
        for foreign in ["$RUST", "$CARGO", "--> /"] {
            assert!(!snapshot.contains(foreign), "{case:?} quotes {foreign}");
        }
    }
}
