use futures::FutureExt;
use qcep::prelude::*;
use qcep::{Error, Limits, Refusal, Untimely};

use crate::{pause, seconds, simulated, tight};

#[test]
fn plain_threads_need_no_tokio() {
    let (runtime, numbers) = (Runtime::embedded_with(tight()), Source::<u32>::new("numbers"));
    let mut running = runtime.run_blocking(numbers.map(|n| n * 2)).unwrap();
    let producer = runtime.producer(&numbers).unwrap();
    let firing = std::thread::spawn(move || {
        (0..500).for_each(|n| _ = producer.fire_blocking(n).unwrap());
        producer.fire_all_blocking(500..1_000).unwrap();
        producer.close();
    });
    let results: Vec<_> = running.blocking().map(Result::unwrap).collect();
    assert_eq!(results, (0..1_000).map(|n| n * 2).collect::<Vec<_>>());
    firing.join().unwrap();
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn many_tasks_share_one_producer_and_each_keeps_its_order() {
    let (runtime, events) = (Runtime::embedded_with(tight()), Source::<(u8, u32)>::new("events"));
    let in_turn = events
        .by(|event| event.0)
        .scan(|next: &mut u32, (_, n)| std::mem::replace(next, n + 1) == n);
    let results = tokio::spawn(runtime.run(in_turn).await.unwrap().finish());
    let tasks = (0..8).map(|task| {
        let producer = runtime.producer(&events).unwrap();
        tokio::spawn(async move {
            for n in 0..2_000 {
                producer.fire((task, n)).await.unwrap();
            }
        })
    });
    futures::future::try_join_all(tasks).await.unwrap();
    runtime.producer(&events).unwrap().close();
    assert_eq!(results.await.unwrap().unwrap(), vec![true; 16_000]);
}

#[tokio::test]
async fn an_event_that_nobody_reads_is_handed_back() {
    let (runtime, words) = (Runtime::embedded(), Source::<String>::new("words"));
    let producer = runtime.producer(&words).unwrap();
    let refused = producer.fire("early".into()).await.unwrap_err();
    assert_eq!((&*refused.event, refused.cause), ("early", Refusal::NoListener("words".into())));

    drop(runtime.run(&words).await.unwrap());
    let refused = producer.fire_all(["a", "b"].map(String::from)).await.unwrap_err();
    assert_eq!(refused.0.iter().map(|it| &*it.event).collect::<Vec<_>>(), ["a", "b"]);
}

#[tokio::test]
async fn a_late_event_is_handed_back_unless_a_query_reads_late_events() {
    let (runtime, source) = (Runtime::embedded(), seconds("s"));
    let (timely, producer) =
        (runtime.run(&source).await.unwrap(), runtime.producer(&source).unwrap());
    let refused = producer.fire_all([5, 3, 6]).await.unwrap_err().0;
    let late = Untimely::Late { time: Timestamp::from_secs(3), reached: Timestamp::from_secs(5) };
    assert_eq!((refused.len(), refused[0].event, &refused[0].cause), (1, 3, &late.into()));

    let late = runtime.run(source.late()).await.unwrap();
    producer.mark(Timestamp::from_secs(9));
    producer.fire_all([8, 9]).await.unwrap();
    producer.close();
    assert_eq!(producer.fire(10).await.unwrap_err().cause, Refusal::Closed);
    assert_eq!(
        (timely.finish().await.unwrap(), late.finish().await.unwrap()),
        (vec![5, 6, 9], vec![8])
    );
    assert_eq!(producer.late_count(), 2);
}

#[test]
fn a_full_queue_hands_back_or_waits_and_a_cancelled_fire_fires_nothing() {
    simulated(tight(), async |runtime| {
        let source = seconds("s");
        let (running, producer) =
            (runtime.run(&source).await.unwrap(), runtime.producer(&source).unwrap());
        let mut fired = 0;
        while producer.try_fire(fired).is_ok() {
            fired += 1;
            pause(Span::millis(1)).await;
        }
        assert!(fired < 50, "{fired} events fit in queues of 8");
        assert_eq!(producer.try_fire(fired).unwrap_err().cause, Refusal::Full);
        assert!(producer.fire(fired).now_or_never().is_none());
        assert_eq!(running.stop().await.unwrap(), (0..fired).collect::<Vec<_>>());
    });
}

#[tokio::test]
async fn any_stream_can_feed_several_queries() {
    let (runtime, source) = (Runtime::embedded_with(tight()), seconds("s"));
    let even = runtime.run(source.filter(|n| n % 2 == 0)).await.unwrap();
    let all = runtime.run(&source).await.unwrap();
    let producer = runtime.producer(&source).unwrap();
    let feed = producer.feed(futures::stream::iter(0..100)).inspect(|_| producer.close());
    let (fed, even, all) = tokio::join!(feed, even.finish(), all.finish());
    assert_eq!(
        (fed, even.unwrap().len(), all.unwrap().len()),
        (Ok(Timestamp::from_secs(99)), 50, 100)
    );
}

#[tokio::test]
async fn producers_are_ordered_as_made_and_latecomers_begin_at_the_current_time() {
    let source =
        Source::recorded_by("s", Span::ZERO, |event: &(i64, char)| Timestamp::from_secs(event.0));
    let runtime = Runtime::embedded();
    let running = runtime.run(source.by(|_| ()).scan(|(), event| event.1)).await.unwrap();
    let [first, second] =
        ["first", "second"].map(|name| runtime.producer_named(&source, name).unwrap());
    second.fire_all([(1, 'b'), (7, 'e')]).await.unwrap();
    first.fire_all([(1, 'a'), (4, 'c')]).await.unwrap();
    let third = runtime.producer_named(&source, "third").unwrap();
    assert!(third.fire((3, 'x')).await.is_err());
    third.fire((4, 'd')).await.unwrap();
    [first, second, third].iter().for_each(Producer::close);
    assert_eq!(String::from_iter(running.finish().await.unwrap()), "abcde");
    assert_eq!(runtime.producer_named(&source, "fourth").unwrap_err(), Error::Closed("s".into()));
}

#[test]
fn events_timed_as_fired_keep_their_order_across_sources() {
    simulated(Limits::default(), async |runtime| {
        let (a, b) = (Source::<u8>::new("a"), Source::<u8>::new("b"));
        let mut running = runtime
            .run(query! { pattern within 1s { x: a -> y: b } select (*x, *y) })
            .await
            .unwrap();
        let (a, b) = (runtime.producer(&a).unwrap(), runtime.producer(&b).unwrap());
        b.fire(1).await.unwrap();
        a.fire(2).await.unwrap();
        let fired = b.fire(3).await.unwrap();
        assert_eq!(running.results_up_to(fired).await.unwrap(), [(2, 3)]);
        assert!(runtime.now() < Timestamp::from_millis(1), "the match waited for the next mark");
    });
}

#[test]
fn a_live_source_passes_time_before_it_has_a_producer() {
    simulated(Limits::default(), async |runtime| {
        let (opens, closes) = (Source::<u8>::new("opens"), Source::<u8>::new("closes"));
        let left_open = query! { pattern within 10s { o: opens -> not c: closes } select *o };
        let mut running = runtime.run(left_open).await.unwrap();
        let opens = runtime.producer(&opens).unwrap();
        opens.fire(1).await.unwrap();
        assert_eq!(running.next().await, Some(Ok(1)));
        opens.fire(2).await.unwrap();
        runtime.producer(&closes).unwrap().fire(2).await.unwrap();
        pause(Span::secs(20)).await;
        assert_eq!(running.stop().await, Ok(Vec::new()));
    });
}

#[tokio::test]
async fn a_reader_of_late_events_does_not_swallow_timely_ones() {
    let (runtime, source) = (Runtime::embedded(), seconds("s"));
    let (late, producer) =
        (runtime.run(source.late()).await.unwrap(), runtime.producer(&source).unwrap());
    assert_eq!(producer.fire(5).await.unwrap_err().cause, Refusal::NoListener("s".into()));
    producer.fire(3).await.unwrap();
    assert_eq!(late.stop().await, Ok(vec![3]));
}

#[test]
fn when_a_stop_races_with_firing_exactly_the_accepted_events_come_out() {
    let tokio = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(3)
        .enable_time()
        .build()
        .unwrap();
    let runtime = tokio.block_on(async { Runtime::embedded_with(tight()) });
    for round in 0..200 {
        let [x, y] = ["x", "y"].map(|name| Source::<u32>::new(&format!("{name}{round}")));
        let in_order = x.or(&y).by(|n| *n).scan(|(), n| n);
        let mut running = runtime.run_blocking(in_order).unwrap();
        std::thread::scope(|scope| {
            let threads = [(&x, "a"), (&x, "b"), (&y, "c")].map(|(source, name)| {
                let runtime = &runtime;
                scope.spawn(move || {
                    let producer = runtime.producer_named(source, name).unwrap();
                    (0..).take_while(|n| producer.fire_blocking(*n).is_ok()).count()
                })
            });
            let read = running.blocking().take(round % 40).count()
                + running.stop_blocking().unwrap().len();
            assert_eq!(
                read,
                threads.map(|thread| thread.join().unwrap()).iter().sum(),
                "round {round}"
            );
        });
    }
}
