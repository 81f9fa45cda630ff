use futures::FutureExt;
use qcep::prelude::*;
use qcep::{Emitter, Var};

#[test]
fn a_signal_never_mixes_old_and_new_values_on_any_thread() {
    let number = Var::new(0);
    let (double, triple) = (number.map(|n| 2 * n), number.map(|n| 3 * n));
    let both = Signal::new(move || {
        let (double, triple) = (double.get(), triple.get());
        assert_eq!(3 * double, 2 * triple);
        double + triple
    });
    let mut changes = both.changes();
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| (0..1_000).for_each(|_| number.update(|n| *n += 1)));
            scope.spawn(|| (0..1_000).for_each(|_| assert_eq!(both.get() % 5, 0)));
        }
    });
    assert_eq!(changes.next().now_or_never(), Some(Some(15_000)));
    assert_eq!(changes.next().now_or_never(), None);
}

#[tokio::test]
async fn every_reader_gets_each_occurrence_from_when_it_began() {
    let emitter = Emitter::default();
    let early = emitter.event().filter(|n| n % 2 == 1).map(|n| n * 10);
    emitter.emit(1);
    let late = emitter.event();
    [2, 3].into_iter().for_each(|n| emitter.emit(n));
    drop(emitter);
    assert_eq!((early.collect().await, late.collect().await), (vec![10, 30], vec![2, 3]));
}
