//! Bounded queues never hang in silence.

use qcep::prelude::*;
use qcep::strategies::restless;
use qcep::{Host, Link, Refusal, Simulation, Stall};

use crate::{pause, seconds, simulated, tight};

fn times(count: u16) -> impl ExactSizeIterator<Item = i64> {
    (0..count).map(i64::from)
}

#[tokio::test]
async fn all_of_one_stream_and_then_all_of_another_passes() {
    let (runtime, x, y) = (Runtime::embedded(), seconds("x"), seconds("y"));
    let pairs = query! { pattern within 1s { a: x -> b: y } select *b };
    let results = tokio::spawn(runtime.run(pairs).await.unwrap().finish());
    for producer in [&x, &y].map(|source| runtime.producer(source).unwrap()) {
        producer.fire_all((0..200_000).map(i64::from)).await.unwrap();
        producer.close();
    }
    assert_eq!(results.await.unwrap().unwrap().len(), 200_000);
}

#[test]
fn past_the_backlog_the_lagging_input_is_named_and_still_admitted() {
    let (x, y) = (seconds("x"), seconds("y"));
    let ordered = query! { pattern within 1s { a: x -> b: y } select *b named "both" };
    let eager = query! { (x window 1s sliding) join (y window 1s sliding) on *x == *y select *x named "both" };
    for pairs in [ordered, eager] {
        simulated(tight(), async |runtime| {
            let running = runtime.run(pairs).await.unwrap();
            let (stall, results) = (running.stall(), tokio::spawn(running.finish()));
            let (x, y) = (runtime.producer(&x).unwrap(), runtime.producer(&y).unwrap());
            let unfired = x.fire_all(times(1_000)).await.unwrap_err().0;
            assert!(unfired.len() > 950, "only {} events were held back", unfired.len());
            let input = "producer `here` of `source y`".into();
            let expected = Stall::Input { operator: "both".into(), input };
            assert_eq!(
                (&unfired[0].cause, stall.get()),
                (&Refusal::Stalled(expected.clone()), Some(expected))
            );

            y.fire(1).await.unwrap();
            pause(Span::millis(1)).await;
            let rest = async {
                x.fire_all(unfired.into_iter().map(|it| it.event)).await.unwrap();
                x.close();
            };
            let other = async {
                y.fire_all(times(1_000).skip(2)).await.unwrap();
                y.close();
            };
            tokio::join!(rest, other);
            assert_eq!(results.await.unwrap().unwrap().len(), 999);
        });
    }
}

#[test]
fn firing_without_ever_reading_is_reported() {
    simulated(tight(), async |runtime| {
        let source = seconds("s");
        let running = runtime.run(&source).await.unwrap();
        let unfired =
            runtime.producer(&source).unwrap().fire_all(times(1_000)).await.unwrap_err().0;
        assert!(matches!(unfired[0].cause, Refusal::Stalled(Stall::Unread { .. })));
        let mut all = running.stop().await.unwrap();
        all.extend(unfired.iter().map(|it| it.event));
        assert_eq!(all, times(1_000).collect::<Vec<_>>());
    });
}

#[test]
fn a_slow_consumer_only_slows_the_producer() {
    simulated(tight(), async |runtime| {
        let source = seconds("s");
        let (running, producer) =
            (runtime.run(&source).await.unwrap(), runtime.producer(&source).unwrap());
        let read = tokio::spawn(running.then(|_| pause(Span::secs(1))).count());
        producer.fire_all(times(200)).await.unwrap();
        assert!(runtime.now() > Timestamp::from_secs(150));
        producer.close();
        assert_eq!(read.await.unwrap(), 200);
    });
}

#[test]
fn a_diamond_with_a_lagging_branch_flows_while_its_operators_move() {
    let source = seconds("s");
    let runs = query! { pattern within 100s { a: source -> more: source+ } select *a };
    let both = source.or(&runs).window(qcep::window::tumbling(Span::secs(1_000))).count();
    for seed in 0..10 {
        let simulation =
            Simulation::new(seed).hosts(["a", "b", "c"].map(Host::new)).limits(tight());
        let simulation =
            simulation.links(|_, _| Link::delayed(Span::millis(2)).jitter(Span::millis(5)));
        simulation.strategy(restless(seed, Span::millis(5))).run(async |network| {
            let results = tokio::spawn(network.host("a").run(&both).await.unwrap().finish());
            let producer = network.host("b").producer(&source).unwrap();
            producer.fire_all(times(400)).await.unwrap();
            producer.close();
            assert_eq!(results.await.unwrap().unwrap()[0].value, 400 + 399);
        });
    }
}

#[test]
fn links_and_processors_take_their_time() {
    use qcep::uom::si::{f64::InformationRate, information_rate::kilobyte_per_second};
    let seconds_taken = |server: Host, link: Link| {
        Simulation::new(0).hosts([server, Host::device("sensor")]).links(move |_, _| link).run(
            async |network| {
                let (source, server) = (Source::<Vec<u8>>::new("blobs"), network.host("server"));
                let running = server.run(&source).await.unwrap();
                network
                    .host("sensor")
                    .producer(&source)
                    .unwrap()
                    .fire_all(vec![vec![0; 1_000]; 300])
                    .await
                    .unwrap();
                assert_eq!(running.take(300).count().await, 300);
                server.now().millis() / 1_000
            },
        )
    };
    let thin = Link::default().bandwidth(InformationRate::new::<kilobyte_per_second>(100.0));
    assert_eq!(seconds_taken(Host::new("server"), thin), 3);
    assert_eq!(
        seconds_taken(Host::new("server").costing(Span::millis(20).to_duration()), Link::default()),
        6
    );
}

#[test]
fn a_reader_that_pauses_is_reported_but_fails_no_fire() {
    simulated(tight(), async |runtime| {
        let source = seconds("s");
        let (running, producer) =
            (runtime.run(&source).await.unwrap(), runtime.producer(&source).unwrap());
        let mut stalls = running.stall().changes();
        let read = tokio::spawn(running.then(|_| pause(Span::secs(20))).count());
        let (fired, stall) = tokio::join!(producer.fire_all(times(60)), stalls.next());
        assert!(fired.is_ok() && matches!(stall, Some(Some(Stall::Unread { .. }))));
        producer.close();
        assert_eq!(read.await.unwrap(), 60);
    });
}

#[test]
fn many_producers_can_be_held_back_at_once() {
    simulated(tight(), async |runtime| {
        let source = seconds("s");
        let running =
            runtime.run(query! { source window 1h tumbling select count() }).await.unwrap();
        let producer = |n: u32| runtime.producer_named(&source, &n.to_string()).unwrap();
        let producers: Vec<_> = (0..100).map(producer).collect();
        for second in 1..4 {
            producers[1..].iter().for_each(|producer| _ = producer.try_fire(second).unwrap());
            pause(Span::secs(1)).await;
        }
        producers[0].mark(Timestamp::from_secs(0));
        pause(Span::secs(1)).await;
        producers.iter().for_each(Producer::close);
        assert_eq!(running.finish().await, Ok(vec![3 * 99]));
    });
}

#[test]
fn a_cut_link_is_reported_and_a_cancelled_feed_loses_nothing() {
    let simulation = Simulation::new(0).hosts([Host::new("server"), Host::device("sensor")]);
    simulation.limits(tight()).run(async |network| {
        let (source, mut events) = (seconds("s"), futures::stream::iter(times(100)));
        let running = network.host("server").run(&source).await.unwrap();
        let (stall, results) = (running.stall(), tokio::spawn(running.finish()));
        let producer = network.host("sensor").producer(&source).unwrap();
        network.cut("sensor", "server");
        let feeding =
            tokio::time::timeout(Span::secs(15).to_duration(), producer.feed(&mut events));
        assert!(feeding.await.is_err());
        assert_eq!(
            stall.get(),
            Some(Stall::Undelivered { input: "producer `sensor` of `source s`".into() })
        );

        network.heal("sensor", "server");
        producer.feed(events).await.unwrap();
        producer.close();
        assert_eq!(results.await.unwrap().unwrap(), times(100).collect::<Vec<_>>());
    });
}
