use std::sync::{Arc, Mutex};

use futures::FutureExt;
use qcep::prelude::*;
use qcep::{Error, Limits};

use crate::{pause, seconds, simulated, tight};

#[tokio::test]
async fn stopping_passes_what_was_fired_and_fires_no_window() {
    let (runtime, source) = (Runtime::embedded(), seconds("s"));
    let counts = query! { source window 10s tumbling select count() };
    let (stopped, closed) =
        (runtime.run(&counts).await.unwrap(), runtime.run(&counts).await.unwrap());
    let producer = runtime.producer(&source).unwrap();
    producer.fire_all([1, 2, 11]).await.unwrap();
    assert_eq!(stopped.stop().await, Ok(vec![2]));
    producer.close();
    assert_eq!(closed.finish().await, Ok(vec![2, 1]));
}

#[test]
fn a_lagging_consumer_keeps_the_newest_and_slows_nobody() {
    simulated(tight(), async |runtime| {
        let source = seconds("s");
        let mut running = runtime.run(&source).await.unwrap().lag_by(3);
        runtime.producer(&source).unwrap().fire_all((0..1_000).map(i64::from)).await.unwrap();
        pause(Span::millis(1)).await;
        assert_eq!(running.missed(), 997);
        assert_eq!(running.next_batch().await, Some(Ok(vec![997, 998, 999])));
    });
}

#[test]
fn a_caller_can_tell_no_match_from_no_match_yet() {
    simulated(Limits::default(), async |runtime| {
        let source = seconds("s");
        let mut running = runtime.run(query! { source silence for 5s }).await.unwrap();
        let producer = runtime.producer(&source).unwrap();
        producer.fire(1).await.unwrap();
        let fired = producer.fire(10).await.unwrap();
        pause(Span::millis(1)).await;
        assert!(
            running.results_up_to(fired).now_or_never().is_none(),
            "more can come at second 10"
        );
        producer.mark(fired + Span::TICK);
        assert_eq!(running.results_up_to(fired).await, Ok(vec![1]));
        assert_eq!(running.results_up_to(fired).await, Ok(vec![]));
    });
}

#[tokio::test(flavor = "multi_thread")]
async fn a_request_handler_can_wait_for_a_results_handler() {
    let (runtime, payments) = (Runtime::embedded(), Source::<u32>::new("payments"));
    let (flagged, seen) = (Arc::new(Mutex::new(Vec::new())), Arc::new(()));
    let (record, alive) = (flagged.clone(), seen.clone());
    let running = runtime.run(payments.filter(|sum| *sum > 100)).await.unwrap();
    let handler = running.handle(move |sum| {
        let _ = &alive;
        record.lock().unwrap().push(sum);
    });
    let (producer, progress) = (runtime.producer(&payments).unwrap(), handler.progress());
    for sum in 90..300 {
        progress.past(producer.fire(sum).await.unwrap()).await.unwrap();
        assert_eq!(flagged.lock().unwrap().contains(&sum), sum > 100);
    }
    assert_eq!(handler.stop().await, Ok(()));
    assert_eq!(progress.past(Timestamp::END).await, Err(Error::Stopped));
    assert_eq!(Arc::strong_count(&seen), 1);
}

#[test]
fn an_ended_query_frees_its_closures() {
    simulated(Limits::default(), async |runtime| {
        let (source, token) = (Source::<u8>::new("s"), Arc::new(()));
        let held = token.clone();
        let running = runtime.run(source.map(move |_| Arc::strong_count(&held))).await.unwrap();
        runtime.producer(&source).unwrap().fire(0).await.unwrap();
        assert_eq!(running.stop().await, Ok(vec![2]));
        pause(Span::millis(1)).await;
        assert_eq!(Arc::strong_count(&token), 1);
    });
}

#[test]
fn with_time_per_key_a_silent_producer_delays_only_its_own_keys() {
    let readings =
        Source::recorded_by("r", Span::ZERO, |it: &(char, i64)| Timestamp::from_secs(it.1));
    let own = query! { readings as r by r.0 time per key window 10s tumbling select (window.key, count()) };
    let shared = query! { readings as r by r.0 window 10s tumbling select (window.key, count()) };
    simulated(Limits::default(), async |runtime| {
        let (mut own, mut shared) =
            (runtime.run(own).await.unwrap(), runtime.run(shared).await.unwrap());
        let [busy, silent] =
            ["busy", "silent"].map(|name| runtime.producer_named(&readings, name).unwrap());
        silent.fire(('s', 1)).await.unwrap();
        busy.fire_all([('b', 1), ('b', 2), ('b', 15)]).await.unwrap();
        assert_eq!(own.next().await, Some(Ok(('b', 2))));
        assert!(shared.next().now_or_never().is_none());

        silent.fire(('b', 3)).await.unwrap();
        let error = own.next().await.unwrap().unwrap_err().to_string();
        assert!(error.contains("fired the same key"), "{error}");
    });
}
