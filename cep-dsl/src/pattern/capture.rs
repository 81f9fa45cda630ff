//! What a match remembers of each step, and how your closures see it.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::{Data, Shared};

/// How many events a step takes, which decides the type of its capture.
pub trait Mode: Shared {
    #[doc(hidden)]
    type Slot<T: Data>: Slot<Event = T>;
    /// The mode of such a step if it may be left out.
    type Optional: Mode;
    /// The mode of such a step within a `both`.
    type Joint: Mode;
}

/// Exactly one event, seen as `&T`.
pub enum One {}
/// Exactly one event, in a `both`: `&T` in a match, and `Option<&T>` in conditions.
pub enum Joint {}
/// At most one event, seen as `Option<&T>`.
pub enum Maybe {}
/// Any number of events, seen as `&[T]`.
pub enum Many {}
/// No event is kept: a `not` or an `until`, seen as `()`.
pub enum Unkept {}

macro_rules! modes {
    ($($mode:ident: $slot:ident, $optional:ident, $joint:ident;)*) => {$(
        impl Mode for $mode {
            type Slot<T: Data> = $slot<T>;
            type Optional = $optional;
            type Joint = $joint;
        }
    )*};
}
modes! {
    One: OneSlot, Maybe, Joint;
    Joint: JointSlot, Maybe, Joint;
    Maybe: MaybeSlot, Maybe, Maybe;
    Many: ManySlot, Many, Many;
    Unkept: NoSlot, Unkept, Unkept;
}

/// The events that one step has taken.
#[doc(hidden)]
pub trait Slot: Data + Default {
    type Event;
    type Matched<'a>;
    type SoFar<'a>;
    type TimedOut<'a>;
    fn put(&mut self, event: &Self::Event);
    fn taken(&self) -> &[Self::Event];
    fn matched(&self) -> Self::Matched<'_>;
    fn so_far(&self) -> Self::SoFar<'_>;
    fn timed_out(&self) -> Self::TimedOut<'_>;
}

fn certain<T>(event: &Option<T>) -> &T {
    event.as_ref().expect("a step that cannot be left out has its event")
}

fn nothing<T>(_: &T) {}

macro_rules! slot {
    ($slot:ident($store:ty) put $put:expr, taken $taken:expr;
        $($method:ident: $name:ident = $view:ty, $show:expr;)*) => {
        #[doc(hidden)]
        #[derive(Clone, Serialize, Deserialize)]
        pub struct $slot<T>($store);

        impl<T> Default for $slot<T> {
            fn default() -> Self {
                Self(Default::default())
            }
        }

        impl<T: Data> Slot for $slot<T> {
            type Event = T;
            #[inline]
            fn put(&mut self, event: &T) {
                let put: fn(&mut $store, &T) = $put;
                put(&mut self.0, event);
            }
            #[inline]
            fn taken(&self) -> &[T] {
                let taken: fn(&$store) -> &[T] = $taken;
                taken(&self.0)
            }
            $(
                type $name<'a> = $view;
                #[inline]
                fn $method(&self) -> Self::$name<'_> {
                    $show(&self.0)
                }
            )*
        }
    };
}

slot! {
    OneSlot(Option<T>) put |slot, event| *slot = Some(event.clone()), taken Option::as_slice;
        matched: Matched = &'a T, certain;
        so_far: SoFar = &'a T, certain;
        timed_out: TimedOut = Option<&'a T>, Option::as_ref;
}
slot! {
    JointSlot(Option<T>) put |slot, event| *slot = Some(event.clone()), taken Option::as_slice;
        matched: Matched = &'a T, certain;
        so_far: SoFar = Option<&'a T>, Option::as_ref;
        timed_out: TimedOut = Option<&'a T>, Option::as_ref;
}
slot! {
    MaybeSlot(Option<T>) put |slot, event| *slot = Some(event.clone()), taken Option::as_slice;
        matched: Matched = Option<&'a T>, Option::as_ref;
        so_far: SoFar = Option<&'a T>, Option::as_ref;
        timed_out: TimedOut = Option<&'a T>, Option::as_ref;
}
slot! {
    ManySlot(SmallVec<[T; 4]>) put |slot, event| slot.push(event.clone()), taken SmallVec::as_slice;
        matched: Matched = &'a [T], SmallVec::as_slice;
        so_far: SoFar = &'a [T], SmallVec::as_slice;
        timed_out: TimedOut = &'a [T], SmallVec::as_slice;
}
slot! {
    NoSlot(std::marker::PhantomData<T>) put |_, _| {}, taken |_| &[];
        matched: Matched = (), nothing;
        so_far: SoFar = (), nothing;
        timed_out: TimedOut = (), nothing;
}

/// The captures of a pattern's steps, which closures see as a tuple with one place for each step.
#[diagnostic::on_unimplemented(message = "a pattern can have at most 16 steps")]
pub trait Captures: Data + Default {
    /// Of a complete match.
    type Matched<'a>;
    /// Of the earlier steps, in a condition.
    type SoFar<'a>;
    /// Of a match that ran out of time: any single event may be missing.
    type TimedOut<'a>;
    #[doc(hidden)]
    fn matched(&self) -> Self::Matched<'_>;
    #[doc(hidden)]
    fn so_far(&self) -> Self::SoFar<'_>;
    #[doc(hidden)]
    fn timed_out(&self) -> Self::TimedOut<'_>;
}

macro_rules! captures {
    ($nested:tt $pattern:tt [$($done:tt)*] $next:ident $name:ident $($more:tt)*) => {
        captures!($nested $pattern [$($done)*]);
        captures!(($nested, $next) ($pattern, $name) [$($done)* $next $name] $($more)*);
    };
    ($nested:tt $pattern:tt [$($slot:ident $value:ident)*]) => {
        #[allow(clippy::unused_unit, reason = "the tuple of no steps")]
        impl<$($slot: Slot),*> Captures for $nested {
            type Matched<'a> = ($($slot::Matched<'a>,)*);
            type SoFar<'a> = ($($slot::SoFar<'a>,)*);
            type TimedOut<'a> = ($($slot::TimedOut<'a>,)*);
            #[inline]
            fn matched(&self) -> Self::Matched<'_> {
                let $pattern = self;
                ($($value.matched(),)*)
            }
            #[inline]
            fn so_far(&self) -> Self::SoFar<'_> {
                let $pattern = self;
                ($($value.so_far(),)*)
            }
            #[inline]
            fn timed_out(&self) -> Self::TimedOut<'_> {
                let $pattern = self;
                ($($value.timed_out(),)*)
            }
        }
    };
}
captures!(() () [] A a B b C c D d E e F f G g H h I i J j K k L l M m N n O o P p);
