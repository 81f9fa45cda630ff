//! Signals, on `reactive_graph`. That panics when threads contend, so one lock guards every access.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use parking_lot::{Mutex, ReentrantMutex};
use reactive_graph::computed::ArcMemo;
use reactive_graph::graph::{
    AnySource, AnySubscriber, ReactiveNode, Source, Subscriber, WithObserver,
};
use reactive_graph::signal::ArcRwSignal;
use reactive_graph::traits::{Get, GetUntracked, Set};
use tokio::sync::Notify;

use super::Event;

static GRAPH: ReentrantMutex<()> = ReentrantMutex::new(());

/// A value that changes over time. Any thread can read it at any time.
pub struct Signal<T>(Arc<dyn Fn() -> T + Send + Sync>);

impl<T: Clone + PartialEq + Send + Sync + 'static> Signal<T> {
    /// A signal that follows whichever signals the function reads. It never shows a mix of old and
    /// new values, and is computed only when read after a change.
    pub fn new(compute: impl Fn() -> T + Send + Sync + 'static) -> Self {
        let _graph = GRAPH.lock();
        let memo = ArcMemo::new(move |_| compute());
        Self(Arc::new(move || memo.get()))
    }

    /// The current value.
    pub fn get(&self) -> T {
        let _graph = GRAPH.lock();
        self.0()
    }

    /// A signal of a function of this one.
    pub fn map<U>(&self, change: impl Fn(T) -> U + Send + Sync + 'static) -> Signal<U>
    where
        U: Clone + PartialEq + Send + Sync + 'static,
    {
        let source = self.clone();
        Signal::new(move || change(source.get()))
    }

    /// Each new value from now on. A reader that falls behind gets only the latest.
    pub fn changes(&self) -> Event<T> {
        let (watch, signal) = (Watch::default(), self.clone());
        let mut last = watch.read(&signal);
        Event::new(async_stream::stream! {
            loop {
                watch.0.stale.notified().await;
                let value = watch.read(&signal);
                if value != last {
                    last = value.clone();
                    yield value;
                }
            }
        })
    }
}

/// Learns that a signal may have changed, and computes nothing. The library's immediate effects
/// recompute while a change is still spreading, and so see old and new values mixed.
#[derive(Default)]
struct Watch(Arc<Watcher>);

#[derive(Default)]
struct Watcher {
    stale: Notify,
    source: Mutex<Option<AnySource>>,
}

impl Watch {
    fn subscriber(&self) -> AnySubscriber {
        AnySubscriber(Arc::as_ptr(&self.0).addr(), Arc::downgrade(&self.0) as _)
    }

    fn read<T>(&self, signal: &Signal<T>) -> T {
        let _graph = GRAPH.lock();
        self.subscriber().with_observer(&*signal.0)
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let _graph = GRAPH.lock();
        self.0.clear_sources(&self.subscriber());
    }
}

impl ReactiveNode for Watcher {
    fn mark_dirty(&self) {
        self.stale.notify_one();
    }

    fn mark_check(&self) {
        self.stale.notify_one();
    }

    fn mark_subscribers_check(&self) {}

    fn update_if_necessary(&self) -> bool {
        false
    }
}

impl Subscriber for Watcher {
    fn add_source(&self, source: AnySource) {
        *self.source.lock() = Some(source);
    }

    fn clear_sources(&self, subscriber: &AnySubscriber) {
        if let Some(source) = self.source.lock().take() {
            source.remove_subscriber(subscriber);
        }
    }
}

impl<T> Clone for Signal<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: fmt::Debug + Clone + PartialEq + Send + Sync + 'static> fmt::Debug for Signal<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Signal").field(&self.get()).finish()
    }
}

/// A [`Signal`] that you set.
#[derive(Clone)]
pub struct Var<T> {
    value: ArcRwSignal<T>,
    signal: Signal<T>,
}

impl<T: Clone + PartialEq + Send + Sync + 'static> Var<T> {
    /// With its first value.
    pub fn new(first: T) -> Self {
        let value = ArcRwSignal::new(first);
        let read = value.clone();
        Self { value, signal: Signal(Arc::new(move || read.get())) }
    }

    /// Changes the value.
    pub fn set(&self, new: T) {
        self.update(|value| *value = new);
    }

    /// Changes the value in place.
    pub fn update(&self, change: impl FnOnce(&mut T)) {
        let _graph = GRAPH.lock();
        let old = self.value.get_untracked();
        let mut new = old.clone();
        change(&mut new);
        if new != old {
            self.value.set(new);
        }
    }

    /// A handle that can only read.
    pub fn signal(&self) -> Signal<T> {
        self.signal.clone()
    }
}

impl<T> Deref for Var<T> {
    type Target = Signal<T>;
    fn deref(&self) -> &Signal<T> {
        &self.signal
    }
}
