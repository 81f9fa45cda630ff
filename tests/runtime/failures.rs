use qcep::prelude::*;
use qcep::window::tumbling;
use qcep::{Error, Host, Refusal, Simulation};
use serde::{Deserialize, Serialize};

use crate::seconds;

#[tokio::test]
async fn a_panic_ends_its_query_by_name_and_no_other() {
    let (runtime, source) = (Runtime::embedded(), seconds("s"));
    let fragile = source.map(|n| 10 / (2 - n)).named("divide").filter(|_| true);
    let (mut fragile, sound) =
        (runtime.run(fragile).await.unwrap(), runtime.run(&source).await.unwrap());
    let producer = runtime.producer(&source).unwrap();
    producer.fire(1).await.unwrap();
    assert_eq!(fragile.next().await, Some(Ok(10)));
    producer.fire(2).await.unwrap();
    let error = fragile.next().await.unwrap().unwrap_err();
    assert_eq!(error.to_string(), "operator `divide` failed: panicked: attempt to divide by zero");
    assert_eq!(fragile.next().await, None);

    producer.fire(3).await.unwrap();
    assert_eq!(sound.stop().await, Ok(vec![1, 2, 3]));
}

#[tokio::test]
async fn a_panic_in_a_handler_is_reported() {
    let (runtime, source) = (Runtime::embedded(), seconds("s"));
    let handler = runtime.run(&source).await.unwrap().handle(|n| panic!("no {n}"));
    runtime.producer(&source).unwrap().fire(1).await.unwrap();
    assert_eq!(
        handler.finish().await.unwrap_err().to_string(),
        "operator `handler` failed: panicked: no 1"
    );
}

#[tokio::test]
async fn what_cannot_run_is_refused_with_its_cause() {
    let (runtime, source) = (Runtime::embedded(), seconds("s"));
    let refusal = runtime.run(source.window(tumbling(Span::ZERO)).count()).await.unwrap_err();
    assert!(refusal.to_string().contains("a window must be from 1 microsecond"), "{refusal}");

    let deep = (0..600).fold(Query::clone(&source), |query, _| query.map(|n| n));
    assert!(runtime.run(deep).await.unwrap_err().to_string().contains("over 500 operators"));
    let wide = (0..40).fold(Query::clone(&source), |query, _| query.or(&query));
    assert!(runtime.run(wide).await.unwrap_err().to_string().contains("over 10000 streams"));

    let _running = runtime.run(&source).await.unwrap();
    let namesake = Source::<String>::new("s");
    assert!(matches!(runtime.producer(&namesake), Err(Error::Source(_))));
    assert!(runtime.run(&namesake).await.unwrap_err().to_string().contains("defined twice"));
}

#[test]
fn a_query_ends_when_its_tokio_runtime_does() {
    let tokio = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let (runtime, source) = (tokio.block_on(async { Runtime::embedded() }), seconds("s"));
    let (mut running, producer) =
        (runtime.run_blocking(&source).unwrap(), runtime.producer(&source).unwrap());
    drop(tokio);
    assert_eq!(producer.fire_blocking(1).unwrap_err().cause, Refusal::NoListener("s".into()));
    assert_eq!(running.blocking().collect::<Vec<_>>(), [Err(Error::Stopped)]);
}

#[test]
fn a_type_that_cannot_cross_hosts_ends_the_query_with_an_error() {
    #[derive(Clone, Debug, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Loose {
        Number(u8),
    }
    Simulation::new(0).hosts([Host::new("server"), Host::device("sensor")]).run(async |network| {
        let source = Source::new("loose");
        let running = network.host("server").run(&source).await.unwrap();
        network.host("sensor").producer(&source).unwrap().fire(Loose::Number(1)).await.unwrap();
        let error = running.finish().await.unwrap_err().to_string();
        assert!(error.contains("`source loose`") && error.contains("serialisation"), "{error}");
    });
}

#[test]
fn a_waiting_thread_is_released_when_the_tokio_runtime_ends() {
    let tokio = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let (runtime, source) =
        (tokio.block_on(async { Runtime::embedded_with(crate::tight()) }), seconds("s"));
    let (_running, producer) =
        (runtime.run_blocking(&source).unwrap(), runtime.producer(&source).unwrap());
    let firing = producer.clone();
    let firing = std::thread::spawn(move || firing.fire_all_blocking(vec![1; 100]));
    while producer.try_fire(1).is_ok() {}
    drop(tokio);
    assert_eq!(firing.join().unwrap().unwrap_err().0[0].cause, Refusal::NoListener("s".into()));
}
