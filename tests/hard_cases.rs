//! Kinds of fault that users have reported in other engines.

use std::alloc::{GlobalAlloc, Layout, System as Heap};
use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use chrono::{TimeZone, Timelike};
use chrono_tz::{America, Asia, Australia, Europe};
use qcep::prelude::*;
use qcep::window::{self, days, hopping, last, session, sliding, tumbling};
use qcep::{
    Adaptation, Data, HarnessError, Host, HostId, Keyed, Link, Move, Pattern, Refusal, Simulation,
    Skip, Untimely, kilometers,
};
use serde::{Deserialize, Serialize};
use tokio::time::{sleep, timeout};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Event {
    kind: char,
    id: i64,
    time: Timestamp,
}

fn event(kind: char, id: i64, second: i64) -> Event {
    Event { kind, id, time: Timestamp::from_secs(second) }
}

impl Event {
    fn second(&self) -> i64 {
        self.time.millis() / 1_000
    }
}

/// Reads events such as `A@3`, or `A7@3` for one with id 7.
fn script(text: &str) -> Vec<Event> {
    let read = |word: &str| {
        let (id, second) = word[1..].split_once('@').unwrap();
        event(word.chars().next().unwrap(), id.parse().unwrap_or(0), second.parse().unwrap())
    };
    text.split_whitespace().map(read).collect()
}

fn recorded(name: &str) -> Source<Event> {
    Source::recorded_by(name, Span::ZERO, |event: &Event| event.time)
}

fn live(name: &str) -> Source<Event> {
    Source::live_by(name, Span::secs(1), |event: &Event| event.time)
}

fn is(kind: char) -> impl Fn(&Event) -> bool {
    move |event| event.kind == kind
}

/// The results, which must be the same for one batch and for a migration after every event.
fn replay<E: Data, T: Data + PartialEq + std::fmt::Debug>(
    query: &Query<T>,
    source: &Source<E>,
    events: &[E],
) -> Vec<T> {
    let [mut at_once, mut moving] = [(); 2].map(|()| Harness::new(query).unwrap());
    at_once.fire_all(source, events.to_vec()).unwrap();
    for event in events {
        moving.fire(source, event.clone()).unwrap();
        moving.migrate().unwrap();
    }
    let (results, moved) = (at_once.close().unwrap(), moving.close().unwrap());
    // As text, so that NaN equals NaN.
    assert_eq!(format!("{moved:?}"), format!("{results:?}"));
    results
}

fn two_hosts() -> Simulation {
    Simulation::new(1).hosts(["a", "b"].map(Host::new)).links(|_, _| Link::delayed(Span::millis(5)))
}

async fn pause(seconds: u64) {
    sleep(Duration::from_secs(seconds)).await;
}

#[test]
fn identical_events_each_open_a_match() {
    let x = recorded("x");
    let pattern =
        || Pattern::within(Span::secs(10)).then(&x).filter(is('A')).then(&x).filter(is('B'));
    for (input, matches) in [("A@1 A@2 B@3", 2), ("A@1 A@1 B@1", 2), ("A@1 A@1 A@1 B@2 B@2", 3)] {
        assert_eq!(replay(&pattern().select(|_| ()), &x, &script(input)).len(), matches, "{input}");
        let tallies = replay(&pattern().count(), &x, &script(input));
        assert_eq!(tallies.iter().map(|it| it.count).sum::<u64>(), matches as u64, "{input}");
    }
}

#[test]
fn skipping_past_a_match_leaves_the_next_one_alone() {
    let x = recorded("x");
    let two_a = Pattern::within(Span::secs(10)).then(&x).filter(is('A')).repeat(2..=2);
    let query = two_a.then(&x).filter(is('B')).repeat(2..=2).skip(Skip::PastLast);
    let query = query.select(|(a, b)| (a[0].second(), b[1].second()));
    // After the bound, within it, and at the very time at which the first match ends.
    for start in [21, 5, 4] {
        let mut events = script("A@1 A@2 B@3 B@4");
        events.extend("AABB".chars().zip(start..).map(|(kind, second)| event(kind, 0, second)));
        assert_eq!(replay(&query, &x, &events), [(1, 4), (start, start + 3)]);
    }
}

#[test]
fn an_absence_on_a_live_stream_fires_by_the_clock_alone() {
    for (doors, due) in [(Source::new("doors"), 10), (live("doors"), 11)] {
        let opened = Pattern::within(Span::secs(10)).then(&doors).filter(is('O'));
        let alarms = opened.not(&doors).filter(is('C')).select(|(open, ())| open.id);
        two_hosts().run(async |network| {
            let mut running = network.host("a").run(&alarms).await.unwrap();
            let producer = network.host("b").producer(&doors).unwrap();
            producer.fire(event('O', 7, 0)).await.unwrap();
            let alarm = timeout(Duration::from_secs(60), running.next()).await;
            assert_eq!(alarm, Ok(Some(Ok(7))));
            let delay = network.host("a").now() - Timestamp::from_secs(due);
            assert!(Span::ZERO <= delay && delay < Span::millis(100), "{delay}");
        });
    }
}

#[test]
fn an_absence_reads_matches_as_if_they_were_fired() {
    let x = recorded("x");
    let a = || Pattern::within(Span::secs(3)).then(&x).filter(is('A'));
    let upstream = [
        a().then(&x).filter(is('B')).select(|(a, _)| *a),
        a().not(&x).filter(is('B')).select(|(a, ())| *a),
        a().then(&x).filter(is('B')).repeat(1..).select(|(a, _)| *a),
        a().then(&x).filter(is('B')).timeouts(|(a, _)| *a.unwrap()),
    ];
    let unfollowed = |stream: &Query<Event>| {
        let pattern = Pattern::within(Span::secs(5)).then(stream).not(stream);
        pattern.select(|(last, ())| *last).with_time()
    };
    let events = script("A@1 B@2 A@4 B@5 B@6 A@8 A@10 A@20 B@21 A@25 B@26 A@40");
    for matches in upstream {
        let matches = matches.with_time().map(|(time, event)| Event { time, ..event });
        let direct = replay(&unfollowed(&x), &x, &replay(&matches, &x, &events));
        assert!(!direct.is_empty());
        assert_eq!(replay(&unfollowed(&matches), &x, &events), direct);
    }
}

#[test]
fn a_negation_ends_only_the_matches_that_it_refers_to() {
    let x = recorded("x");
    let no_b = || Pattern::within(Span::secs(10)).then(&x).filter(is('A')).not(&x).filter(is('B'));
    let scanned = no_b().when(|b, (a,)| b.id == a.id).then(&x).filter(is('C'));
    let indexed = no_b().matching(|b| b.id, |(a,)| a.id).then(&x).filter(is('C'));
    for query in [scanned.select(|(a, (), _)| a.id), indexed.select(|(a, (), _)| a.id)] {
        let survivors = |input| replay(&query, &x, &script(input));
        assert_eq!(survivors("A1@1 A2@2 B1@3 C@4"), [2]);
        assert_eq!(survivors("A1@1 A2@2 B2@3 C@4"), [1]);
        assert_eq!(survivors("B1@0 A1@1 A2@2 B3@3 C@4"), [1, 2]);
        assert_eq!(survivors("A1@1 A1@2 B1@3 A1@3 C@4"), [1]);
    }
}

thread_local! {
    /// For each thread, since tests run side by side.
    static BYTES_HELD: Cell<isize> = const { Cell::new(0) };
}

struct CountingHeap;

#[global_allocator]
static HEAP: CountingHeap = CountingHeap;

#[expect(unsafe_code, reason = "only an allocator can see how much memory is held")]
// SAFETY: every call goes unchanged to the system's allocator.
unsafe impl GlobalAlloc for CountingHeap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        BYTES_HELD.set(BYTES_HELD.get() + layout.size() as isize);
        unsafe { Heap.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        BYTES_HELD.set(BYTES_HELD.get() - layout.size() as isize);
        unsafe { Heap.dealloc(block, layout) }
    }
}

/// Sends ten waves of keys that never return, and lets time pass the bound after each.
fn assert_keys_are_forgotten<T: Data>(keys: i64, query: impl Fn(Keyed<i64, Event>) -> Query<T>) {
    let x = recorded("x");
    let query = query(x.by(|event| event.id));
    let mut harness = Harness::new(&query).unwrap();
    let (before, mut peaks) = (BYTES_HELD.get(), Vec::new());
    for wave in 0..10 {
        let ids = wave * keys / 10..(wave + 1) * keys / 10;
        harness.fire_all(&x, ids.map(|id| event('A', id, wave * 100))).unwrap();
        harness.advance_to(Timestamp::from_secs(wave * 100 + 1)).unwrap();
        assert!(harness.keys_held() > 0, "{query:?}");
        peaks.push(BYTES_HELD.get() - before);
        harness.advance_to(Timestamp::from_secs(wave * 100 + 99)).unwrap();
        harness.results();
        assert_eq!(harness.keys_held(), 0, "{query:?}");
    }
    // Three waves in a row meet a hop of 3 s in each of its phases.
    let [early, late] = [&peaks[1..4], &peaks[7..]].map(|waves| *waves.iter().max().unwrap());
    assert!(late <= early * 5 / 4, "memory grows: {peaks:?} in {query:?}");
}

#[test]
fn a_million_keys_that_never_return_leave_nothing_in_a_pattern() {
    assert_keys_are_forgotten(1_000_000, |x| {
        Pattern::within(Span::secs(10)).then(&x).then(&x).filter(is('B')).select(|_| ())
    });
}

#[test]
fn keys_that_never_return_leave_nothing_in_any_bounded_operator() {
    let (keys, bound) = (10_000, Span::secs(10));
    assert_keys_are_forgotten(keys, |x| x.window(tumbling(bound)).count());
    assert_keys_are_forgotten(keys, |x| x.window(hopping(bound, Span::secs(3))).count());
    assert_keys_are_forgotten(keys, |x| x.window(sliding(bound)).count());
    assert_keys_are_forgotten(keys, |x| x.window(session(bound)).count());
    assert_keys_are_forgotten(keys, |x| x.window(last(2).expiring(bound)).count());
    assert_keys_are_forgotten(keys, |x| x.window(window::every(2).expiring(bound)).count());
    assert_keys_are_forgotten(keys, |x| x.silence(bound));
    assert_keys_are_forgotten(keys, |x| x.dedup(bound));
    assert_keys_are_forgotten(keys, |x| x.with_latest_within(&x, bound));
    assert_keys_are_forgotten(keys, |x| x.and(recorded("y").by(|y| y.id), bound));
    assert_keys_are_forgotten(keys, |x| {
        x.window(sliding(bound)).join(x.window(sliding(bound))).pairs()
    });
}

#[test]
fn an_event_costs_nothing_for_the_open_matches_that_it_cannot_advance() {
    const OPEN: i64 = 200_000;
    let (x, calls) = (recorded("x"), Arc::new(AtomicUsize::new(0)));
    let counted = |kind| {
        let calls = calls.clone();
        move |event: &Event| {
            calls.fetch_add(1, Relaxed);
            event.kind == kind
        }
    };
    let a = Pattern::within(Span::hours(6)).then(&x).filter(counted('A'));
    let for_each_match = counted('B');
    let query = a.then(&x).filter(counted('B')).when(move |b, _| for_each_match(b));
    let mut harness = Harness::new(query.select(|(a, _)| a.id)).unwrap();
    let mut cost_of_a = |ids: std::ops::Range<i64>| {
        let mark = Timestamp::from_millis(ids.end);
        let events = ids.map(|id| Event { kind: 'A', id, time: Timestamp::from_millis(id) });
        harness.fire_all(&x, events).unwrap();
        harness.advance_to(mark).unwrap();
        calls.swap(0, Relaxed)
    };
    let [first, _, latest] = [0..1, 1..OPEN - 1, OPEN - 1..OPEN].map(&mut cost_of_a);
    assert_eq!(latest, first);

    harness.fire(&x, event('B', 0, 3_600)).unwrap();
    assert!(harness.close().unwrap().into_iter().eq(0..OPEN));
    assert!(calls.load(Relaxed) <= OPEN as usize + first);
}

#[test]
fn a_quiet_live_input_does_not_keep_windows_open() {
    let busy = live("busy");
    // Another live source, one timed as fired, and a second producer of the same source.
    for quiet in [live("quiet"), Source::new("quiet"), busy.clone()] {
        let both = if quiet.info() == busy.info() { Query::clone(&busy) } else { busy.or(&quiet) };
        let counts = both.window(tumbling(Span::secs(2))).count().map(|it| it.value);
        two_hosts().run(async |network| {
            let running = network.host("a").run(&counts).await.unwrap();
            let _silent = network.host("b").producer(&quiet).unwrap();
            let producer = network.host("a").producer(&busy).unwrap();
            for second in 0..5 {
                producer.fire(event('A', 0, second)).await.unwrap();
                pause(1).await;
            }
            let counts = timeout(Duration::from_secs(3), running.take(3).collect::<Vec<_>>()).await;
            assert_eq!(counts.unwrap(), [Ok(2), Ok(2), Ok(1)]);
        });
    }
}

#[test]
fn an_event_from_tomorrow_is_handed_back_and_makes_no_other_late() {
    let x = Source::live_by("x", Span::secs(5), |event: &Event| event.time);
    let events = script("A@1 A@2 A@86400 A@3 A@4");
    for batch in [1, 3, 5] {
        two_hosts().starting_at(Timestamp::from_secs(3)).run(async |network| {
            let counts = x.window(tumbling(Span::secs(10))).count().map(|it| it.value);
            let running = network.host("a").run(counts).await.unwrap();
            let producer = network.host("b").producer(&x).unwrap();
            let mut refused = Vec::new();
            for events in events.chunks(batch) {
                let outcome = producer.fire_all(events.to_vec()).await;
                refused.extend(outcome.err().into_iter().flat_map(|it| it.0));
            }
            producer.close();
            assert_eq!(Vec::from_iter(refused.iter().map(|it| it.event)), [events[2]]);
            assert!(matches!(refused[0].cause, Refusal::Untimely(Untimely::Future { .. })));
            assert_eq!((running.finish().await, producer.late_count()), (Ok(vec![4]), 0));
        });
    }
}

fn at(time: Timestamp) -> Event {
    Event { kind: 'A', id: 0, time }
}

#[test]
fn hopping_windows_are_aligned_at_any_date() {
    let x = recorded("x");
    let windows = x.window(hopping(Span::secs(1), Span::millis(300))).count();
    let starts = |time| replay(&windows.map(|it| it.start.micros()), &x, &[at(time)]);
    let modern = Timestamp::from_millis(1_800_000_000_150);
    assert_eq!(starts(modern).len(), 3);
    for time in [modern, Timestamp::from_micros(-1), Timestamp::EARLIEST, Timestamp::LATEST] {
        let candidates = time.micros() - 999_999..=time.micros();
        assert_eq!(starts(time), Vec::from_iter(candidates.filter(|start| start % 300_000 == 0)));
    }
}

#[test]
fn the_longest_spans_work_at_the_least_and_greatest_times() {
    let span = Span::LONGEST;
    let x = Source::recorded_by("x", span, |event: &Event| event.time);
    let queries = [
        x.window(tumbling(span)).count().map(drop),
        x.window(hopping(span, span)).count().map(drop),
        x.window(sliding(span)).count().map(drop),
        x.window(session(span)).count().map(drop),
        x.window(last(2).expiring(span)).count().map(drop),
        x.window(days(Europe::Copenhagen)).count().map(drop),
        x.window(days(America::Los_Angeles)).count().map(drop),
        x.window(sliding(span))
            .left_join(x.filter(is('B')).window(tumbling(span)))
            .select(|_, _| ()),
        x.silence(span).map(drop),
        x.by(|_| ()).dedup(span).map(drop),
    ];
    for query in queries {
        let results = replay(&query, &x, &[Timestamp::EARLIEST, Timestamp::LATEST].map(at));
        assert_eq!(results.len(), 2, "{query:?}");
    }
}

#[test]
fn a_time_that_no_date_has_is_refused() {
    let x = recorded("x");
    let mut harness = Harness::new(x.window(tumbling(Span::secs(1))).count()).unwrap();
    let just_outside = [Timestamp::EARLIEST - Span::TICK, Timestamp::LATEST + Span::TICK];
    let extremes = [i64::MIN, i64::MAX].map(Timestamp::from_millis);
    for time in just_outside.into_iter().chain(extremes) {
        assert_eq!(harness.fire(&x, at(time)), Err(Untimely::OutOfRange.into()));
    }
    assert_eq!(harness.close().unwrap(), []);
}

#[test]
fn days_start_at_local_midnight_however_long_they_are() {
    let x = recorded("x");
    // The zone, the date, its first hour, and its length in minutes.
    for (zone, (year, month, day), first_hour, minutes) in [
        (Europe::Copenhagen, (2014, 10, 25), 0, 24 * 60),
        (Europe::Copenhagen, (2014, 10, 26), 0, 25 * 60),
        (Europe::Copenhagen, (2014, 3, 30), 0, 23 * 60),
        (Asia::Kathmandu, (1969, 12, 31), 0, 24 * 60),
        (Australia::Lord_Howe, (2014, 10, 5), 0, 23 * 60 + 30),
        (America::Sao_Paulo, (2014, 10, 19), 1, 23 * 60),
        (America::Havana, (2014, 11, 2), 0, 25 * 60),
    ] {
        let start = zone.with_ymd_and_hms(year, month, day, first_hour, 0, 0).earliest().unwrap();
        let start = Timestamp::from(start);
        let end = start + Span::minutes(minutes);
        let events = [start - Span::TICK, start, end - Span::TICK, end].map(at);
        let days = replay(&x.window(days(zone)).count(), &x, &events);
        assert_eq!(Vec::from_iter(days.iter().map(|it| it.value)), [1, 2, 1], "{zone}");
        assert_eq!((days[1].start, days[1].end), (start, end), "{zone}");
        assert_eq!(days[2].start.to_utc().with_timezone(&zone).hour(), 0, "{zone}");
    }
}

/// A second, and the value at that time.
type Sample<N> = (i64, N);

/// Values, one a second.
fn series<N: Data + Copy>(values: &[N]) -> (Source<Sample<N>>, Vec<Sample<N>>) {
    let source = Source::recorded_by("n", Span::ZERO, |it: &(i64, N)| Timestamp::from_secs(it.0));
    (source, (0..).zip(values.iter().copied()).collect())
}

#[test]
fn a_nan_or_a_huge_float_leaves_no_trace_once_it_has_left_the_window() {
    for poison in [f64::NAN, f64::INFINITY, 1e17, -1e300] {
        let (n, events) = series(&[4.0, poison, 6.0, 8.0]);
        let value = |it: &(i64, f64)| it.1;
        let aggregates = || {
            use qcep::aggregate::{avg, max, min, quantile, sum, variance};
            (avg(value), sum(value), min(value), max(value), variance(value), quantile(0.5, value))
        };
        for query in [
            n.window(last(2)).aggregate(aggregates()),
            n.window(sliding(Span::secs(2))).aggregate(aggregates()),
            n.window(hopping(Span::secs(2), Span::secs(1))).aggregate(aggregates()),
        ] {
            let clean = replay(&query, &n, &events)[3].value;
            assert_eq!(clean, (7.0, 14.0, 6.0, 8.0, 1.0, 7.0), "after {poison}");
        }
    }
}

#[test]
fn an_integer_sum_is_exact_or_an_error() {
    let sums = |values: &[i64]| {
        let (n, events) = series(values);
        let mut harness = Harness::new(n.window(tumbling(Span::secs(10))).sum(|it| it.1))?;
        harness.fire_all(&n, events)?;
        Ok(Vec::from_iter(harness.close()?.iter().map(|it| it.value)))
    };
    assert!(matches!(sums(&[i64::MAX, 1]), Err(HarnessError::Failed { .. })));
    assert!(matches!(sums(&[i64::MIN, -1]), Err(HarnessError::Failed { .. })));
    assert_eq!(sums(&[i64::MAX, 1, -2]), Ok(vec![i64::MAX - 1]));
}

/// Fires each event at its second, while all operators change hosts at seconds 3, 6, 9 and so on.
fn run_while_moving<T: Data>(query: &Query<T>, x: &Source<Event>, events: &[Event]) -> Vec<T> {
    let to_and_fro = |system: &qcep::System| {
        let operators = system.operators.clone();
        qcep::Event::every(Span::secs(3)).map(move |()| {
            let moves = operators.get().into_iter();
            let moves = moves.map(|it| Move { operator: it.id, to: HostId(1 - it.host.0) });
            Adaptation::moving(moves, "to the other host")
        })
    };
    two_hosts().strategy(to_and_fro).run(async |network| {
        let running = network.host("a").run(query).await.unwrap();
        let migrations = tokio::spawn(running.demands().migrations().collect::<Vec<_>>());
        let producer = network.host("a").producer(x).unwrap();
        for event in events {
            sleep((event.time - network.host("a").now()).to_duration()).await;
            producer.fire(*event).await.unwrap();
        }
        producer.close();
        let results = running.finish().await.unwrap();
        let migrations = migrations.await.unwrap();
        assert!(["a", "b"].iter().all(|host| migrations.iter().any(|it| *it.to == **host)));
        results
    })
}

#[test]
fn a_timer_that_has_moved_fires_once_though_its_key_never_returns() {
    let x = recorded("x");
    let (keyed, span) = (x.by(|event| event.kind), Span::secs(10));
    let events = script("k@1 k@2 o@4 o@8 o@13 o@20 o@31");
    for (query, count) in [
        (keyed.window(tumbling(span)).count().map(|it| (it.key, it.value)), 2),
        (keyed.window(session(span)).count().map(|it| (it.key, it.value)), 2),
        (keyed.silence(span).map(|it| (it.kind, 1)), 1),
    ] {
        assert_eq!(run_while_moving(&query.filter(|it| it.0 == 'k'), &x, &events), [('k', count)]);
    }
}

#[test]
fn state_that_moves_back_is_not_the_copy_that_was_left_behind() {
    let x = recorded("x");
    let keyed = x.by(|event| event.kind);
    let scanned = keyed.scan(|sum: &mut i64, event| {
        *sum += event.id;
        *sum
    });
    let counted = keyed.window(last(9)).sum(|it| it.id).map(|it| it.value);
    let timed = keyed.window(sliding(Span::hours(1))).sum(|it| it.id).map(|it| it.value);
    for sums in [scanned, counted, timed] {
        // The other key passes time, so that each value is in the state before the next move.
        let events = script("k5@1 o@2 k7@4 o@5 k1@7");
        assert_eq!(run_while_moving(&sums.filter(|&sum| sum > 0), &x, &events), [5, 12, 13]);
    }
}

#[test]
fn distances_go_the_short_way_round() {
    let places = Source::<(bool, Position)>::new("places");
    let side = |left| places.filter(move |it| it.0 == left).window(sliding(Span::secs(1)));
    // Each pair is a fifth of a degree of arc apart: 22.24 km.
    for (one, other) in [
        ((0.0, 179.9), (0.0, -179.9)),
        ((0.0, 359.9), (0.0, 0.1)),
        ((89.9, 0.0), (89.9, 180.0)),
        ((-89.9, 90.0), (-89.9, -90.0)),
        ((90.0, 17.0), (89.8, -120.0)),
    ] {
        let [one, other] = [one, other].map(|(north, east)| Position::new(north, east));
        assert!((one.distance_to(other) - kilometers(22.24)).abs() < kilometers(0.01));
        for (radius, pairs) in [(22.3, 1), (22.2, 0)] {
            let near =
                side(true).join(side(false)).within(kilometers(radius), |it| it.1, |it| it.1);
            let found = replay(&near.select(|_, _| ()), &places, &[(true, one), (false, other)]);
            assert_eq!(found.len(), pairs, "{one:?} and {other:?} within {radius} km");
        }
    }
}
