//! Results follow from what was fired, however fast, slow or interleaved.

use qcep::prelude::*;
use qcep::{Context, Limits, Process};

use crate::{pause, seconds, simulated, tight};

#[tokio::test]
async fn a_burst_into_two_sources_keeps_its_order_up_to_a_stop() {
    let (runtime, x, y) = (Runtime::embedded(), Source::<u32>::new("x"), Source::<u32>::new("y"));
    let pairs = |first: &Source<u32>, second: &Source<u32>| {
        query! { pattern within 1min { a: first -> b: second if *a == *b } select *b }
    };
    let (fired, reversed) =
        (runtime.run(pairs(&y, &x)).await.unwrap(), runtime.run(pairs(&x, &y)).await.unwrap());
    let (x, y) = (runtime.producer(&x).unwrap(), runtime.producer(&y).unwrap());
    for number in 0..3_000 {
        y.fire(number).await.unwrap();
        x.fire(number).await.unwrap();
    }
    assert_eq!(fired.stop().await.unwrap().len(), 3_000);
    assert_eq!(reversed.stop().await, Ok(Vec::new()));
}

#[test]
fn the_harness_orders_sources_as_fired_and_advances_from_the_newest_event() {
    let (x, y) = (Source::<u8>::new("x"), Source::<u8>::new("y"));
    let mut harness =
        Harness::new(query! { pattern within 1s { a: x -> b: y } select (*a, *b) }).unwrap();
    [(&y, 1), (&x, 2), (&y, 3)]
        .into_iter()
        .for_each(|(source, n)| harness.fire(source, n).unwrap());
    assert_eq!(harness.results(), [(2, 3)]);

    let source = seconds("s");
    let mut harness = Harness::new(query! { source silence for 1h }).unwrap();
    harness.fire(&source, 1_800_000_000).unwrap();
    harness.advance(Span::hours(1)).unwrap();
    assert_eq!(harness.results(), [1_800_000_000]);
}

#[test]
fn waiting_for_room_makes_no_live_event_late() {
    simulated(tight(), async |runtime| {
        let source = Source::live_by("s", Span::millis(500), |time: &Timestamp| *time);
        let (running, producer) =
            (runtime.run(&source).await.unwrap(), runtime.producer(&source).unwrap());
        let read = tokio::spawn(running.then(|_| pause(Span::millis(50))).count());
        let now = runtime.now();
        producer.fire_all(vec![now; 100]).await.unwrap();
        for _ in 0..100 {
            producer.fire(now).await.unwrap();
        }
        producer.close();
        assert_eq!(read.await.unwrap(), 200);
    });
}

/// Rings every ten seconds, and keeps nothing.
struct Bell;

impl Process for Bell {
    type Key = i64;
    type In = i64;
    type Out = ();
    type State = u8;

    fn on_event(&self, _: i64, context: &mut Context<'_, Self>) {
        context.set_timer(context.now() + Span::secs(10));
        context.forget();
    }

    fn on_timer(&self, context: &mut Context<'_, Self>) {
        context.emit(());
        context.set_timer(context.now() + Span::secs(10));
    }
}

#[test]
fn timers_do_not_depend_on_which_producer_closes_first() {
    for order in [[0, 1], [1, 0]] {
        simulated(Limits::default(), async |runtime| {
            let source = seconds("s");
            let running = runtime.run(source.by(|n| *n).process(Bell)).await.unwrap();
            let producers = ["a", "b"].map(|name| runtime.producer_named(&source, name).unwrap());
            producers[0].fire(0).await.unwrap();
            producers[0].mark(Timestamp::from_secs(100));
            producers[1].mark(Timestamp::from_secs(20));
            for at in order {
                pause(Span::millis(1)).await;
                producers[at].close();
            }
            assert_eq!(running.finish().await.unwrap().len(), 11);
        });
    }
}

#[test]
fn neither_timers_nor_time_per_key_keep_forgotten_keys() {
    let source = seconds("s");
    let keyed = source.by(|n| *n);
    for query in [keyed.process(Bell), keyed.time_per_key().dedup(Span::secs(5)).map(drop)] {
        let mut harness = Harness::new(query).unwrap();
        harness.fire_all(&source, 0..100).unwrap();
        harness.advance(Span::minutes(1)).unwrap();
        assert!(!harness.results().is_empty());
        assert_eq!(harness.keys_held(), 0);
    }
}

#[test]
fn time_per_key_passes_a_flat_map_and_lets_an_idle_key_change_producers() {
    simulated(Limits::default(), async |runtime| {
        let source = seconds("s");
        let doubled = source.flat_map(|n| [n, n]).by(|_| 'k').time_per_key();
        let mut running =
            runtime.run(query! { doubled window 1s tumbling select count() }).await.unwrap();
        let [old, new] = ["old", "new"].map(|name| runtime.producer_named(&source, name).unwrap());
        old.fire(0).await.unwrap();
        new.fire_all([100, 100, 101]).await.unwrap();
        assert_eq!(running.next().await, Some(Ok(4)));
    });
}
