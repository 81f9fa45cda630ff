use qcep::prelude::*;
use qcep::{
    Adaptation, DemandState, Demands, Host, HostId, Link, Move, Network, OperatorId, Simulation,
    System,
};

use crate::pause;

fn millis(count: i64) -> Link {
    Link::delayed(Span::millis(count))
}

/// Operators start in the cloud. The sensor is 55 m from the phone, and the buoy far away.
fn world(simulation: Simulation) -> Simulation {
    let north = |degrees| Position::new(degrees, 0.0);
    let hosts = [
        Host::new("cloud"),
        Host::new("edge"),
        Host::device("phone").at(north(0.0)),
        Host::device("sensor").at(north(0.0005)),
        Host::device("buoy").at(north(40.0)),
    ];
    simulation
        .hosts(hosts)
        .links(|a, b| millis(if *a.name == *"buoy" || *b.name == *"buoy" { 200 } else { 10 }))
}

/// Runs a running count with a demand for near producers, and lets it settle.
async fn start(network: &Network) -> (Running<u32>, Demands, Producer<()>) {
    let source = Source::<()>::new("ticks");
    let counts = query! { source demand latency < 50ms when proximity within 100m };
    let running = network
        .host("phone")
        .run(counts.by(|()| ()).scan(|n: &mut u32, ()| std::mem::replace(n, *n + 1)))
        .await
        .unwrap();
    let (demands, producer) =
        (running.demands(), network.host("sensor").producer(&source).unwrap());
    network.host("buoy").producer(&source).unwrap();
    assert_eq!(state(&demands), DemandState::Unknown);
    pause(Span::secs(2)).await;
    (running, demands, producer)
}

fn state(demands: &Demands) -> DemandState {
    demands.all.get()[0].state.clone()
}

#[test]
fn only_near_producers_are_judged() {
    world(Simulation::new(0)).run(async |network| {
        let (_running, demands, _) = start(&network).await;
        assert_eq!(state(&demands), DemandState::Met);
        let measured = demands.all.get()[0].measured.unwrap();
        assert!((Span::millis(19)..Span::millis(23)).contains(&measured), "{measured}");

        network.host("phone").move_to(Position::new(20.0, 0.0));
        pause(Span::secs(1)).await;
        assert_eq!(state(&demands), DemandState::Inactive);

        network.host("phone").move_to(Position::new(40.0, 0.0));
        pause(Span::secs(1)).await;
        let violation = &demands.violated.get()[0];
        assert_eq!(
            (&*violation.producer.name, violation.demand.bound()),
            ("buoy", Span::millis(50))
        );
        assert!(
            violation.measured > Span::millis(200) && violation.since >= Timestamp::from_secs(3)
        );
    });
}

#[test]
fn an_outage_and_unread_results_show_as_violations() {
    world(Simulation::new(0)).run(async |network| {
        let (mut running, demands, producer) = start(&network).await;
        network.cut("sensor", "cloud");
        pause(Span::secs(1)).await;
        assert_eq!(demands.violated.get().len(), 1);
        network.heal("sensor", "cloud");
        pause(Span::secs(6)).await;
        assert_eq!(state(&demands), DemandState::Met);

        let (source, phone) = (Source::<u8>::new("direct"), network.host("phone"));
        let unread = phone.run(query! { source demand latency < 50ms }).await.unwrap();
        phone.producer(&source).unwrap().fire(0).await.unwrap();
        pause(Span::secs(1)).await;
        assert!(unread.demands().violated.get()[0].measured > Span::millis(400));

        producer.fire(()).await.unwrap();
        assert_eq!(running.next().await, Some(Ok(0)));
    });
}

#[test]
fn the_default_strategy_restores_the_demand_after_the_delay_and_then_rests() {
    world(qcep::simulation(0)).run(async |network| {
        let (running, demands, producer) = start(&network).await;
        let (mut planned, migrations) =
            (demands.planned(), tokio::spawn(demands.migrations().collect::<Vec<_>>()));
        let (system, results) =
            (running.system(), tokio::spawn(running.take(2).collect::<Vec<_>>()));
        producer.fire(()).await.unwrap();
        network.set_link("phone", "cloud", millis(100));

        let plan = planned.next().await.unwrap();
        assert!(
            plan.reason.contains("latency < 50ms") && plan.reason.contains("sensor"),
            "{}",
            plan.reason
        );
        demands.delay(Span::secs(3));
        pause(Span::secs(2)).await;
        assert_eq!(demands.adapting.get().unwrap().len(), 1);
        assert!(system.operators.get().iter().all(|operator| operator.host == HostId(0)));

        pause(Span::secs(60)).await;
        assert_eq!((state(&demands), demands.adapting.get()), (DemandState::Met, None));
        producer.fire(()).await.unwrap();
        assert_eq!(results.await.unwrap(), [Ok(0), Ok(1)]);
        let moved: Vec<_> = migrations.await.unwrap().iter().map(ToString::to_string).collect();
        assert_eq!(moved.len(), 2);
        assert_eq!(moved[1], "`scan #1` moved from cloud to edge");
    });
}

#[test]
fn a_strategy_that_panics_or_proposes_nonsense_stops_no_query() {
    let to_a_device = |_: &System| {
        let nonsense = [Move { operator: OperatorId(0), to: HostId(2) }];
        qcep::Event::every(Span::secs(1)).map(move |()| Adaptation::moving(nonsense, "why not"))
    };
    world(Simulation::new(0)).strategy(|_| panic!("no idea")).strategy(to_a_device).run(
        async |network| {
            let (mut running, _, producer) = start(&network).await;
            producer.fire(()).await.unwrap();
            assert_eq!(running.next().await, Some(Ok(0)));
            assert_eq!(running.system().operators.get()[0].host, HostId(0));
        },
    );
}

#[test]
fn quick_marks_do_not_hide_slow_results() {
    crate::simulated(qcep::Limits::default(), async |runtime| {
        let source = Source::<u8>::new("s");
        let mut running = runtime.run(query! { source demand latency < 50ms }).await.unwrap();
        for _ in 0..10 {
            runtime.producer(&source).unwrap().fire(0).await.unwrap();
            pause(Span::millis(200)).await;
            running.next().await.unwrap().unwrap();
        }
        assert_eq!(running.demands().violated.get().len(), 1);
        assert!(running.latency(0.5).unwrap() > Span::millis(190));
    });
}
