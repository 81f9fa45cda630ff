//! The typed half of a pattern: a list of steps, each with its stream, tests and capture.
//!
//! The matcher knows steps by number. Every call here recurses down the list and inlines, so the
//! user's closures end up in the matcher's loop.

use std::any::Any;
use std::marker::PhantomData;

use serde::{Deserialize, Serialize};

use super::capture::{Captures, Mode, Slot};
use crate::keyed::Inputs;
use crate::{Data, Either, Key, Keyed, Shared};

/// An event of any of a pattern's streams.
pub trait Carrier: Data {
    fn get<T: 'static>(&self) -> Option<&T>;
}

#[derive(Clone, Serialize, Deserialize)]
pub enum NoEvent {}

impl Carrier for NoEvent {
    fn get<T>(&self) -> Option<&T> {
        None
    }
}

impl<Earlier: Carrier, Last: Data> Carrier for Either<Earlier, Last> {
    #[inline(always)]
    fn get<T: 'static>(&self) -> Option<&T> {
        match self {
            Self::Left(earlier) => earlier.get(),
            Self::Right(event) => (event as &dyn Any).downcast_ref(),
        }
    }
}

/// A test of an event alone.
pub trait Filter<T>: Shared {
    fn passes(&self, event: &T) -> bool;
}

impl<T> Filter<T> for () {
    fn passes(&self, _: &T) -> bool {
        true
    }
}

impl<T, Prior: Filter<T>, F: Fn(&T) -> bool + Shared> Filter<T> for (Prior, F) {
    #[inline(always)]
    fn passes(&self, event: &T) -> bool {
        self.0.passes(event) && self.1(event)
    }
}

/// A test of an event against a match so far.
pub trait Condition<T, C>: Shared {
    /// Whether it has the two hashes.
    const INDEXED: bool = false;

    fn holds(&self, event: &T, taken: &[T], earlier: &C) -> bool;

    /// A hash of what the event must have in common with a match; 0 if nothing.
    fn event_hash(&self, _event: &T) -> u64 {
        0
    }

    /// The same hash, from the side of the match.
    fn match_hash(&self, _earlier: &C) -> u64 {
        0
    }
}

impl<T, C> Condition<T, C> for () {
    fn holds(&self, _: &T, _: &[T], _: &C) -> bool {
        true
    }
}

impl<T, C, A: Condition<T, C>, B: Condition<T, C>> Condition<T, C> for (A, B) {
    const INDEXED: bool = A::INDEXED || B::INDEXED;

    #[inline]
    fn holds(&self, event: &T, taken: &[T], earlier: &C) -> bool {
        self.0.holds(event, taken, earlier) && self.1.holds(event, taken, earlier)
    }

    fn event_hash(&self, event: &T) -> u64 {
        self.0.event_hash(event).rotate_left(7) ^ self.1.event_hash(event)
    }

    fn match_hash(&self, earlier: &C) -> u64 {
        self.0.match_hash(earlier).rotate_left(7) ^ self.1.match_hash(earlier)
    }
}

pub struct Test<F>(pub F);

impl<T, C: Captures, F> Condition<T, C> for Test<F>
where
    F: for<'a> Fn(&'a T, &'a [T], C::SoFar<'a>) -> bool + Shared,
{
    #[inline]
    fn holds(&self, event: &T, taken: &[T], earlier: &C) -> bool {
        self.0(event, taken, earlier.so_far())
    }
}

/// Files waiting matches under a hash, so that an event meets only those that share it.
pub struct Indexed<F>(pub F);

impl<T, C: Captures, F> Condition<T, C> for Indexed<F>
where
    F: for<'a> Fn(Option<&'a T>, Option<C::SoFar<'a>>) -> u64 + Shared,
{
    const INDEXED: bool = true;

    fn holds(&self, _: &T, _: &[T], _: &C) -> bool {
        true
    }

    fn event_hash(&self, event: &T) -> u64 {
        self.0(Some(event), None)
    }

    fn match_hash(&self, earlier: &C) -> u64 {
        self.0(None, Some(earlier.so_far()))
    }
}

/// The steps of a pattern, as a type.
pub trait Steps<K>: Shared {
    #[doc(hidden)]
    type Event: Carrier;
    /// What they capture.
    type Captures: Captures;
    #[doc(hidden)]
    const COUNT: usize;
    #[doc(hidden)]
    const INDEXED: bool;

    /// A bit for each step whose stream the event is from and whose filter it passes. A pattern
    /// with one stream needs no port.
    #[doc(hidden)]
    fn fits(&self, port: Option<u16>, event: &impl Carrier) -> u32;
    #[doc(hidden)]
    fn holds(&self, step: usize, event: &impl Carrier, captures: &Self::Captures) -> bool;
    #[doc(hidden)]
    fn capture(step: usize, event: &impl Carrier, captures: &mut Self::Captures);
    #[doc(hidden)]
    fn event_hash(&self, step: usize, event: &impl Carrier) -> u64;
    #[doc(hidden)]
    fn match_hash(&self, step: usize, captures: &Self::Captures) -> u64;
    #[doc(hidden)]
    fn inputs<E: Data>(&self, wrap: impl Fn(Self::Event) -> E + Shared) -> Inputs<K, E>
    where
        K: Key;
}

/// No steps yet.
pub struct Start;

impl<K> Steps<K> for Start {
    type Event = NoEvent;
    type Captures = ();
    const COUNT: usize = 0;
    const INDEXED: bool = false;

    fn fits(&self, _: Option<u16>, _: &impl Carrier) -> u32 {
        0
    }

    fn holds(&self, _: usize, _: &impl Carrier, (): &()) -> bool {
        true
    }

    fn capture(_: usize, _: &impl Carrier, (): &mut ()) {}

    fn event_hash(&self, _: usize, _: &impl Carrier) -> u64 {
        0
    }

    fn match_hash(&self, _: usize, (): &()) -> u64 {
        0
    }

    fn inputs<E: Data>(&self, _: impl Fn(NoEvent) -> E + Shared) -> Inputs<K, E> {
        Inputs::default()
    }
}

/// The steps `P`, and one more over events `T`.
pub struct Step<K, P, T, M, F = (), C = ()> {
    pub(super) prior: P,
    /// Absent if an earlier step reads the same stream.
    pub(super) stream: Option<Keyed<K, T>>,
    pub(super) port: u16,
    pub(super) filter: F,
    pub(super) condition: C,
    pub(super) mode: PhantomData<M>,
}

impl<K, P, T, M, F, C> Step<K, P, T, M, F, C> {
    pub(super) fn recast<M2, F2, C2>(
        self,
        change: impl FnOnce(F, C) -> (F2, C2),
    ) -> Step<K, P, T, M2, F2, C2> {
        let Self { prior, stream, port, filter, condition, .. } = self;
        let (filter, condition) = change(filter, condition);
        Step { prior, stream, port, filter, condition, mode: PhantomData }
    }
}

#[inline(always)]
fn own<T: 'static>(event: &impl Carrier) -> &T {
    event.get().expect("an event fits only the steps of its stream")
}

impl<K: Key, P: Steps<K>, T: Data, M: Mode, F: Filter<T>, C: Condition<T, P::Captures>> Steps<K>
    for Step<K, P, T, M, F, C>
where
    (P::Captures, M::Slot<T>): Captures,
{
    type Event = Either<P::Event, T>;
    type Captures = (P::Captures, M::Slot<T>);
    const COUNT: usize = P::COUNT + 1;
    const INDEXED: bool = P::INDEXED || C::INDEXED;

    #[inline(always)]
    fn fits(&self, port: Option<u16>, event: &impl Carrier) -> u32 {
        let fits = port.is_none_or(|port| port == self.port)
            && event.get().is_some_and(|it| self.filter.passes(it));
        self.prior.fits(port, event) | u32::from(fits) << P::COUNT
    }

    #[inline(always)]
    fn holds(&self, step: usize, event: &impl Carrier, (earlier, slot): &Self::Captures) -> bool {
        if step == P::COUNT {
            self.condition.holds(own(event), slot.taken(), earlier)
        } else {
            self.prior.holds(step, event, earlier)
        }
    }

    #[inline(always)]
    fn capture(step: usize, event: &impl Carrier, (earlier, slot): &mut Self::Captures) {
        if step == P::COUNT { slot.put(own(event)) } else { P::capture(step, event, earlier) }
    }

    #[inline(always)]
    fn event_hash(&self, step: usize, event: &impl Carrier) -> u64 {
        if step == P::COUNT {
            self.condition.event_hash(own(event))
        } else {
            self.prior.event_hash(step, event)
        }
    }

    #[inline(always)]
    fn match_hash(&self, step: usize, (earlier, _): &Self::Captures) -> u64 {
        if step == P::COUNT {
            self.condition.match_hash(earlier)
        } else {
            self.prior.match_hash(step, earlier)
        }
    }

    fn inputs<E: Data>(&self, wrap: impl Fn(Self::Event) -> E + Shared) -> Inputs<K, E> {
        let wrap = std::sync::Arc::new(wrap);
        let wrap_earlier = wrap.clone();
        let inputs = self.prior.inputs(move |event| wrap_earlier(Either::Left(event)));
        match &self.stream {
            Some(stream) => inputs.with(stream, move |event| wrap(Either::Right(event))),
            None => inputs,
        }
    }
}
