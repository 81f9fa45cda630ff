//! What a window computes. Pass one aggregate, or a tuple of them, to
//! [`Windowed::aggregate`](crate::window::Windowed::aggregate).

mod numeric;
mod order;
mod set;
mod spread;

use std::marker::PhantomData;

pub use numeric::{Number, avg, count, sample_variance, sum, variance};
pub use order::{first, last, max, min, top};
pub use set::{Aggregates, Slide};
pub use spread::{distinct, quantile};

use crate::{Data, Fault, Shared};

/// Folds the events of a window into one value.
///
/// Overlapping windows share partial states, so `merge` must give what adding the later state's
/// events one by one would give.
pub trait Aggregate: Shared {
    /// What it folds.
    type Input;
    /// A summary of some neighbouring events.
    type State: Data;
    /// What it gives.
    type Output;

    /// Whether it has [`retract`](Self::retract). Worth it only for states that grow with the
    /// events: without it, a sliding window keeps a merged state for each event.
    const RETRACTS: bool = false;

    /// The state of no events.
    fn empty(&self) -> Self::State;
    /// Adds the next event.
    fn add(&self, state: &mut Self::State, input: &Self::Input);
    /// Adds the events of a later state.
    fn merge(&self, state: &mut Self::State, later: &Self::State);
    /// The value of a state that holds at least one event.
    fn finish(&self, state: &Self::State) -> Result<Self::Output, Fault>;

    /// Removes the oldest state that was merged in.
    fn retract(&self, _state: &mut Self::State, _oldest: &Self::State) {
        unreachable!("an aggregate that sets RETRACTS must implement `retract`")
    }

    /// This aggregate, over a value that is taken from each event.
    fn of<T, F>(self, value: F) -> Of<Self, T, F>
    where
        Self: Sized,
        F: Fn(&T) -> Self::Input + Shared,
    {
        Of { inner: self, value, events: PhantomData }
    }
}

/// See [`Aggregate::of`].
pub struct Of<A, T, F> {
    inner: A,
    value: F,
    events: PhantomData<fn(&T)>,
}

impl<A: Aggregate, T: 'static, F: Fn(&T) -> A::Input + Shared> Aggregate for Of<A, T, F> {
    type Input = T;
    type State = A::State;
    type Output = A::Output;
    const RETRACTS: bool = A::RETRACTS;

    fn empty(&self) -> A::State {
        self.inner.empty()
    }

    #[inline]
    fn add(&self, state: &mut A::State, event: &T) {
        self.inner.add(state, &(self.value)(event));
    }

    fn merge(&self, state: &mut A::State, later: &A::State) {
        self.inner.merge(state, later);
    }

    fn finish(&self, state: &A::State) -> Result<A::Output, Fault> {
        self.inner.finish(state)
    }

    fn retract(&self, state: &mut A::State, oldest: &A::State) {
        self.inner.retract(state, oldest);
    }
}
