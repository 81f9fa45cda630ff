//! The smallest forms of differences that the random tests have found.

use qcep::prelude::*;
use qcep::{Data, Pattern, window};

/// Every letter is fired at one instant.
fn results<T: Data>(letters: &str, query: impl Fn(&Source<char>) -> Query<T>) -> Vec<T> {
    let source = Source::new("letters");
    let mut harness = Harness::new(query(&source)).unwrap();
    harness.fire_all(&source, letters.chars()).unwrap();
    harness.close().unwrap()
}

fn only(stream: &Query<char>, letter: char) -> Query<char> {
    stream.filter(move |it| *it == letter)
}

fn pair(first: &Query<char>, second: &Query<char>) -> Query<(char, char)> {
    Pattern::within(Span::secs(1)).then(first).then(second).select(|(a, b)| (*a, *b))
}

#[test]
fn two_filters_of_a_flat_map_keep_its_order() {
    let letters = results("x", |x| {
        let parts = x.flat_map(|_| ['a', 'b']);
        let merged = only(&parts, 'b').or(only(&parts, 'a'));
        merged.window(window::last(1)).max(|it| *it).map(|it| it.value)
    });
    assert_eq!(letters, ['a', 'b']);
}

#[test]
fn the_parts_of_a_flat_map_are_separate_events_to_a_pattern() {
    let matches = results("x", |x| {
        let parts = x.flat_map(|_| ['a', 'b']);
        pair(&only(&parts, 'a'), &only(&parts, 'b'))
    });
    assert_eq!(matches, [('a', 'b')]);
}

#[test]
fn a_union_of_two_maps_of_one_event_is_two_events_to_a_pattern() {
    let matches = results("x", |x| {
        let merged = x.map(|_| 'a').or(x.map(|_| 'b'));
        pair(&merged, &merged)
    });
    assert_eq!(matches, [('a', 'b')]);
}

#[test]
fn not_next_rejects_an_event_that_also_fits_the_following_step() {
    let followers = |letters| {
        results(letters, |x| {
            let a = Pattern::within(Span::secs(1)).then(only(x, 'a'));
            a.not_next(only(x, 'b')).then(x).select(|(_, (), follower)| *follower)
        })
    };
    assert_eq!(followers("ac"), ['c']);
    assert_eq!(followers("ab"), []);
}

#[test]
fn a_match_that_breaks_contiguity_fails_and_does_not_time_out_despite_an_until() {
    let timeouts = |letters| {
        results(letters, |x| {
            let a = Pattern::within(Span::secs(1)).then(x).filter(|it| *it == 'a');
            let run = a.next(only(x, 'b')).repeat(1..).until(only(x, 'c'));
            run.then(only(x, 'd')).timeouts(|_| ()).map(|()| 1)
        })
    };
    assert_eq!(timeouts("a"), [1]);
    assert_eq!(timeouts("az"), []);
}

#[test]
fn a_count_leaves_out_a_match_that_arrives_where_another_has_just_finished() {
    let pattern = |x: &Source<char>| Pattern::within(Span::secs(1)).then(x).all(x).then(x);
    let mut matches =
        results("abcd", |x| pattern(x).select(|(a, b, c)| String::from_iter([a, b, c])));
    matches.sort();
    assert_eq!(matches, ["abc", "acd", "bcd"]);
    assert_eq!(results("abcd", |x| pattern(x).count()).iter().map(|it| it.count).sum::<u64>(), 3);
}
