//! Each kind of join.

use qcep::kilometers;
use qcep::prelude::*;
use qcep::window::{self, Sliding, Windowed};

use crate::fixture::*;

const X: Script = &[(1, "a", 1), (4, "a", 2), (5, "b", 1), (20, "a", 1)];
const Y: Script = &[(2, "a", 2), (6, "a", 1), (7, "c", 1)];

fn recent(events: &Query<Event>) -> Windowed<String, Event, Sliding> {
    events.by(key).window(window::sliding(secs(5)))
}

#[test]
fn a_key_can_be_given_in_four_ways() {
    let [x, y, _] = sources();
    let field =
        query! { (x window 5s sliding) join (y window 5s sliding) on key select (x.at, y.at) };
    let equality = query! {
        x as l window 5s sliding join y as r window 5s sliding on r.key == l.key select (l.at, r.at)
    };
    let by = query! {
        (x by key window 5s sliding) join (y by key window 5s sliding) select (x.at, y.at)
    };
    let (l, r) = (x.by(key), y.by(key));
    let keyed = query! { (l window 5s sliding) join (r window 5s sliding) select (l.at, r.at) };
    let built = recent(&x).join(recent(&y)).select(|x, y| (x.at, y.at));
    check([field, equality, by, keyed, built], &[X, Y], &[(1, 2), (4, 2), (4, 6)]);
}

#[test]
fn several_keys() {
    let [x, y, _] = sources();
    let written = query! {
        (x window 5s sliding) join (y window 5s sliding) on key && x.value == y.value
        select (x.at, y.at)
    };
    let side = |it: &Query<Event>| it.by(|e| (key(e), e.value)).window(window::sliding(secs(5)));
    check([written, side(&x).join(side(&y)).select(|x, y| (x.at, y.at))], &[X, Y], &[(4, 2)]);
}

#[test]
fn a_further_test() {
    let [x, y, _] = sources();
    let on = query! {
        (x window 5s sliding) join (y window 5s sliding) on key && x.at < y.at select (x.at, y.at)
    };
    let after = query! {
        (x by key window 5s sliding) join (y by key window 5s sliding) where x.at < y.at
        select (x.at, y.at)
    };
    let keyless = query! {
        (x window 5s sliding) join (y window 5s sliding) on x.at < y.at && y.key != "c" && x.key != "b"
        select (x.at, y.at)
    };
    let built = recent(&x).join(recent(&y)).on(|x, y| x.at < y.at).select(|x, y| (x.at, y.at));
    check([on, after, keyless, built], &[X, Y], &[(1, 2), (4, 6)]);
}

#[test]
fn tumbling_and_count_windows() {
    let [x, y, _] = sources();
    let written = query! {
        (x window 5s tumbling) join (y window 5s tumbling) on key select (x.at, y.at)
    };
    let side = |it: &Query<Event>| it.by(key).window(window::tumbling(secs(5)));
    let built = side(&x).join(side(&y)).select(|x, y| (x.at, y.at));
    check([written, built], &[X, Y], &[(1, 2), (4, 2)]);

    let written = query! {
        (x window 1 events sliding) join (y window 2 events sliding) on key select (x.at, y.at)
    };
    let side = |it: &Query<Event>, count| it.by(key).window(window::last(count));
    let built = side(&x, 1).join(side(&y, 2)).select(|x, y| (x.at, y.at));
    check([written, built], &[X, Y], &[(1, 2), (4, 2), (20, 6)]);
}

#[test]
fn a_stream_with_itself() {
    let [x, ..] = sources();
    let written = query! {
        (x as a window 5s sliding) join (x as b window 5s sliding) on key && a.at < b.at
        select (a.at, b.at)
    };
    let built = recent(&x).join(recent(&x)).on(|a, b| a.at < b.at).select(|a, b| (a.at, b.at));
    check([written, built], &[X], &[(1, 4)]);
}

#[test]
fn by_distance() {
    // A tenth of a degree is 11 km.
    fn place(event: &Event) -> Position {
        Position::new(f64::from(event.value) / 10.0, 0.0)
    }
    let [x, y, _] = sources();
    let written = query! {
        (x window 5s sliding) join (y window 5s sliding)
        on key && distance(place(y), place(x)) < 12km select (x.value, y.value)
    };
    let near = recent(&x).join(recent(&y)).within(kilometers(12.0), place, place);
    let (left, right) = ([(1, "a", 0), (2, "a", 5)], [(3, "a", 1), (4, "a", 3), (4, "b", 5)]);
    check([written, near.select(|x, y| (x.value, y.value))], &[&left, &right], &[(0, 1)]);
}

#[test]
fn a_left_join_keeps_what_on_rejects_but_not_what_where_does() {
    let [x, y, _] = sources();
    let on = query! {
        (x window 5s sliding) left join (y window 5s sliding) on key && y.value == 1
        select (x.at, y.map(|y| y.at))
    };
    let join = recent(&x).left_join(recent(&y)).on(|_, y| y.value == 1);
    let built = join.select(|x, y| (x.at, y.map(|y| y.at)));
    check([on, built], &[X, Y], &[(1, None), (4, Some(6)), (5, None), (20, None)]);

    let unmatched = query! {
        (x window 5s sliding) left join (y window 5s sliding) on key where y.is_none() select x.at
    };
    let built = recent(&x).left_join(recent(&y)).pairs().filter(|(_, y)| y.is_none());
    check([unmatched, built.map(|(x, _)| x.at)], &[X, Y], &[5, 20]);
}

#[test]
fn a_full_join_keeps_both_sides() {
    let [x, y, _] = sources();
    let written = query! {
        (x window 5s sliding) full join (y window 5s sliding) on key
        select (x.map_or(0, |x| x.at), y.map_or(0, |y| y.at))
    };
    let bare = query! { (x window 5s sliding) full join (y window 5s sliding) on key };
    let times =
        |(x, y): (Option<Event>, Option<Event>)| (x.map_or(0, |x| x.at), y.map_or(0, |y| y.at));
    let built = recent(&x).full_join(recent(&y)).pairs();
    let expected = [(1, 2), (4, 2), (4, 6), (5, 0), (20, 0), (0, 7)];
    check([written, bare.map(times), built.map(times)], &[X, Y], &expected);
}

#[test]
fn three_ways() {
    let [x, y, z] = sources();
    let written = query! {
        (x window 5s sliding) join (y window 5s sliding) on key
        window 5s sliding join (z window 5s sliding) on key select (x.at, y.at, z.at)
    };
    let pairs = recent(&x).join(recent(&y)).pairs().by(|(x, _)| key(x));
    let built = (pairs.window(window::sliding(secs(5))).join(recent(&z)))
        .select(|(x, y), z| (x.at, y.at, z.at));
    check([written, built], &[X, Y, &[(8, "a", 0)]], &[(4, 2, 8), (4, 6, 8)]);
}

#[test]
fn an_outer_join_feeds_another() {
    let [x, y, z] = sources();
    let written = query! {
        (x window 5s sliding) left join (y window 5s sliding) on key
        window 5s sliding full join (z window 5s sliding) on x.key == z.key
        where y.is_none() select (x.map(|x| x.at), z.map(|z| z.at))
    };
    let expected = [(Some(5), Some(8)), (Some(20), None), (None, Some(9))];
    check([written], &[X, Y, &[(8, "b", 0), (9, "c", 0)]], &expected);
}

#[test]
fn against_the_latest_value() {
    let [x, y, _] = sources();
    let inner = query! { x join latest y on key select (x.at, y.at) };
    let built = x.by(key).with_latest(y.by(key)).flat_map(|(x, y)| y.map(|y| (x.at, y.at)));
    check([inner, built], &[X, Y], &[(4, 2), (20, 6)]);

    let left = query! { x left join latest y on key within 10s select (x.at, y.map(|y| y.at)) };
    let built = x.by(key).with_latest_within(y.by(key), secs(10));
    let expected = [(1, None), (4, Some(2)), (5, None), (20, None)];
    check([left, built.map(|(x, y)| (x.at, y.map(|y| y.at)))], &[X, Y], &expected);
}

#[test]
fn and_pairs_each_event_once() {
    let [x, y, _] = sources();
    let written = query! { x and y on key within 5s select (x.at, y.at) };
    let built = x.by(key).and(y.by(key), secs(5)).map(|(x, y)| (x.at, y.at));
    check([written, built], &[X, Y], &[(1, 2), (4, 6)]);
    let keyless = query! { x and y within 5s select (x.at, y.at) };
    let built = x.and(&y, secs(5)).map(|(x, y)| (x.at, y.at));
    check([keyless, built], &[X, Y], &[(1, 2), (4, 6), (5, 7)]);
}
