//! Several aggregates computed at once, over a window that moves.
//!
//! A moving window is a queue of parts, summed up in two states: `front` for the older parts and
//! `rest` for the newer. Folding leaves in each old part the sum of the old parts after it, which
//! becomes `front` when that part leaves. So each part is merged a fixed number of times, and as
//! nothing is subtracted, a NaN or a huge float leaves no trace once it has left the window.
//! An aggregate that retracts keeps all parts in `rest` instead.

use std::mem::swap;

use super::Aggregate;
use crate::{Data, Fault, Shared};

/// An [`Aggregate`] over events of type `T`, or a tuple of up to twelve.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an aggregate over `{T}`",
    label = "expected `count()`, `sum(..)` or another `Aggregate`, or a tuple of them"
)]
pub trait Aggregates<T>: Shared {
    /// The value of each.
    type Output;
    #[doc(hidden)]
    type State: Data;

    #[doc(hidden)]
    fn blank(&self) -> Self::State;
    #[doc(hidden)]
    fn include(&self, state: &mut Self::State, event: &T);
    #[doc(hidden)]
    fn value(&self, state: &Self::State) -> Result<Self::Output, Fault>;
    #[doc(hidden)]
    fn slide(&self, step: Slide, sums: [&mut Self::State; 2], part: &mut Self::State);
    #[doc(hidden)]
    fn slid_value(&self, sums: [&Self::State; 2]) -> Result<Self::Output, Fault>;
}

/// What happens to a part of a moving window.
#[doc(hidden)]
#[derive(Clone, Copy)]
pub enum Slide {
    /// It joins, as the newest.
    Enter,
    /// It becomes old. Parts are folded from the newest to the oldest, which empties `rest`.
    Fold,
    /// It stays new while older ones are folded. All such parts empty `rest`, and then remain.
    Reset,
    /// It goes into `rest` again.
    Remain,
    /// It leaves, as the oldest. It has been folded.
    Leave,
}

impl<A: Aggregate> Aggregates<A::Input> for A {
    type Output = A::Output;
    type State = A::State;

    #[inline]
    fn blank(&self) -> A::State {
        self.empty()
    }

    #[inline]
    fn include(&self, state: &mut A::State, event: &A::Input) {
        self.add(state, event);
    }

    #[inline]
    fn value(&self, state: &A::State) -> Result<A::Output, Fault> {
        self.finish(state)
    }

    #[inline(always)]
    fn slide(&self, step: Slide, [front, rest]: [&mut A::State; 2], part: &mut A::State) {
        match (step, A::RETRACTS) {
            (Slide::Enter, _) | (Slide::Remain, false) => self.merge(rest, part),
            (Slide::Fold, false) => {
                self.merge(part, front);
                swap(part, front);
                *rest = self.empty();
            }
            (Slide::Reset, false) => *rest = self.empty(),
            (Slide::Leave, false) => swap(front, part),
            (Slide::Leave, true) => self.retract(rest, part),
            (Slide::Fold | Slide::Reset | Slide::Remain, true) => {}
        }
    }

    #[inline]
    fn slid_value(&self, [front, rest]: [&A::State; 2]) -> Result<A::Output, Fault> {
        if A::RETRACTS {
            return self.finish(rest);
        }
        let mut all = front.clone();
        self.merge(&mut all, rest);
        self.finish(&all)
    }
}

macro_rules! tuples {
    ([$($done:tt)*]) => {};
    ([$($done:tt)*] $next:ident $place:tt $($more:tt)*) => {
        tuples!(@one $($done)* $next $place);
        tuples!([$($done)* $next $place] $($more)*);
    };
    (@one $($each:ident $at:tt)*) => {
        impl<T, $($each: Aggregates<T>),*> Aggregates<T> for ($($each,)*) {
            type Output = ($($each::Output,)*);
            type State = ($($each::State,)*);

            #[inline]
            fn blank(&self) -> Self::State {
                ($(self.$at.blank(),)*)
            }

            #[inline]
            fn include(&self, state: &mut Self::State, event: &T) {
                $(self.$at.include(&mut state.$at, event);)*
            }

            #[inline]
            fn value(&self, state: &Self::State) -> Result<Self::Output, Fault> {
                Ok(($(self.$at.value(&state.$at)?,)*))
            }

            #[inline(always)]
            fn slide(&self, step: Slide, [front, rest]: [&mut Self::State; 2], part: &mut Self::State) {
                $(self.$at.slide(step, [&mut front.$at, &mut rest.$at], &mut part.$at);)*
            }

            #[inline]
            fn slid_value(&self, [front, rest]: [&Self::State; 2]) -> Result<Self::Output, Fault> {
                Ok(($(self.$at.slid_value([&front.$at, &rest.$at])?,)*))
            }
        }
    };
}
tuples!([] A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 L 11);
