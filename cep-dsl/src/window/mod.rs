//! Windows: which events are aggregated or joined together.
//!
//! Every span is half-open, time windows are aligned to 1970-01-01 UTC, and empty windows give
//! nothing.

mod groups;
mod hopping;
mod session;
mod slice;
mod sliding;
mod tumbling;

use serde::{Deserialize, Serialize};

pub use groups::{Groups, every};
pub use hopping::{Hopping, hopping};
pub use session::{Session, session};
pub use sliding::{Last, Sliding, last, sliding};
pub use tumbling::{Days, Tumbling, days, tumbling};

use crate::aggregate::{self, Aggregates, Number};
use crate::{Data, Demand, Key, Keyed, Output, Query, Shared, Timestamp};

/// What a window came to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Summary<K, V> {
    /// The key of its events.
    pub key: K,
    /// Its first instant; for a session or a count window, the time of its first event.
    pub start: Timestamp,
    /// Just after its last instant, which is the time of this result.
    pub end: Timestamp,
    /// The value of the aggregate.
    pub value: V,
}

/// A way to cut a stream into windows.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a window",
    label = "make one with a function of `qcep::window`, such as `tumbling`"
)]
pub trait Window: Sized {
    #[doc(hidden)]
    fn build<R: Reducer>(self, stream: &Keyed<R::Key, R::In>, reducer: R) -> Query<R::Out>;
}

/// An aggregate, with what is made of its value.
#[doc(hidden)]
pub trait Reducer: Shared {
    type Key: Key;
    type In: Data;
    type Out: Data;
    type Fold: Aggregates<Self::In>;
    fn fold(&self) -> &Self::Fold;
    fn report(&self, summary: Summary<Self::Key, Value<Self>>, out: &mut Output<Self::Out>);
}

type Value<R> = <<R as Reducer>::Fold as Aggregates<<R as Reducer>::In>>::Output;
type State<R> = <<R as Reducer>::Fold as Aggregates<<R as Reducer>::In>>::State;

struct Selecting<K, T, A, F> {
    fold: A,
    select: F,
    stream: std::marker::PhantomData<fn(K, T)>,
}

impl<K: Key, T: Data, A: Aggregates<T>, F, Out: Data> Reducer for Selecting<K, T, A, F>
where
    F: Fn(Summary<K, A::Output>) -> Out + Shared,
{
    type Key = K;
    type In = T;
    type Out = Out;
    type Fold = A;

    fn fold(&self) -> &A {
        &self.fold
    }

    #[inline]
    fn report(&self, summary: Summary<K, A::Output>, out: &mut Output<Out>) {
        out.emit(summary.end.just_before(), (self.select)(summary));
    }
}

/// A stream with a window, to be aggregated or joined.
#[must_use = "a window does nothing until it is aggregated or joined"]
#[derive(Clone)]
pub struct Windowed<K, T, W> {
    pub(crate) stream: Keyed<K, T>,
    pub(crate) window: W,
}

impl<K: Key, T: Data, W> Windowed<K, T, W> {
    /// See [`Query::demand`].
    pub fn demand(self, demand: Demand) -> Self {
        Self { stream: self.stream.demand(demand), ..self }
    }
}

impl<K: Key, T: Data, W: Window> Windowed<K, T, W> {
    /// Computes an aggregate, or a tuple of them, for each window, and makes a result of that.
    pub fn select<A: Aggregates<T>, Out: Data>(
        self,
        aggregates: A,
        select: impl Fn(Summary<K, A::Output>) -> Out + Shared,
    ) -> Query<Out> {
        let reducer = Selecting { fold: aggregates, select, stream: std::marker::PhantomData };
        self.window.build(&self.stream, reducer)
    }

    /// Computes an aggregate, or a tuple of them, for each window.
    pub fn aggregate<A>(self, aggregates: A) -> Query<Summary<K, A::Output>>
    where
        A: Aggregates<T, Output: Data>,
    {
        self.select(aggregates, |summary| summary)
    }

    /// See [`aggregate::count`].
    pub fn count(self) -> Query<Summary<K, u64>> {
        self.aggregate(aggregate::count())
    }

    /// See [`aggregate::sum`].
    pub fn sum<N>(self, value: impl Fn(&T) -> N + Shared) -> Query<Summary<K, N::Sum>>
    where
        N: Number<Sum: Data>,
    {
        self.aggregate(aggregate::sum(value))
    }

    /// See [`aggregate::avg`].
    pub fn avg<N: Number>(self, value: impl Fn(&T) -> N + Shared) -> Query<Summary<K, f64>> {
        self.aggregate(aggregate::avg(value))
    }

    /// See [`aggregate::min`].
    pub fn min<V: Data + PartialOrd>(
        self,
        value: impl Fn(&T) -> V + Shared,
    ) -> Query<Summary<K, V>> {
        self.aggregate(aggregate::min(value))
    }

    /// See [`aggregate::max`].
    pub fn max<V: Data + PartialOrd>(
        self,
        value: impl Fn(&T) -> V + Shared,
    ) -> Query<Summary<K, V>> {
        self.aggregate(aggregate::max(value))
    }
}

fn count_flaw(count: usize, expiry: Option<crate::Span>) -> Option<String> {
    let empty = (count == 0).then(|| "a count window must hold at least one event".to_owned());
    empty.or_else(|| expiry?.flaw_as("an expiry"))
}
