//! Several aggregates computed at once.

use super::Aggregate;
use super::slider::Slider;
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
    type Slider: Data;

    #[doc(hidden)]
    fn blank(&self) -> Self::State;
    #[doc(hidden)]
    fn include(&self, state: &mut Self::State, event: &T);
    #[doc(hidden)]
    fn value(&self, state: &Self::State) -> Result<Self::Output, Fault>;
    #[doc(hidden)]
    fn slider(&self) -> Self::Slider;
    #[doc(hidden)]
    fn slide_in(&self, slider: &mut Self::Slider, newest: Self::State);
    #[doc(hidden)]
    fn slide_out(&self, slider: &mut Self::Slider);
    #[doc(hidden)]
    fn slid_value(&self, slider: &Self::Slider) -> Result<Self::Output, Fault>;
}

impl<A: Aggregate> Aggregates<A::Input> for A {
    type Output = A::Output;
    type State = A::State;
    type Slider = Slider<A::State>;

    fn blank(&self) -> A::State {
        self.empty()
    }

    fn include(&self, state: &mut A::State, event: &A::Input) {
        self.add(state, event);
    }

    fn value(&self, state: &A::State) -> Result<A::Output, Fault> {
        self.finish(state)
    }

    fn slider(&self) -> Self::Slider {
        Slider::new(self)
    }

    fn slide_in(&self, slider: &mut Self::Slider, newest: A::State) {
        slider.push(self, newest);
    }

    fn slide_out(&self, slider: &mut Self::Slider) {
        slider.pop(self);
    }

    fn slid_value(&self, slider: &Self::Slider) -> Result<A::Output, Fault> {
        slider.finish(self)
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
            type Slider = ($($each::Slider,)*);

            fn blank(&self) -> Self::State {
                ($(self.$at.blank(),)*)
            }

            fn include(&self, state: &mut Self::State, event: &T) {
                $(self.$at.include(&mut state.$at, event);)*
            }

            fn value(&self, state: &Self::State) -> Result<Self::Output, Fault> {
                Ok(($(self.$at.value(&state.$at)?,)*))
            }

            fn slider(&self) -> Self::Slider {
                ($(self.$at.slider(),)*)
            }

            fn slide_in(&self, slider: &mut Self::Slider, newest: Self::State) {
                $(self.$at.slide_in(&mut slider.$at, newest.$at);)*
            }

            fn slide_out(&self, slider: &mut Self::Slider) {
                $(self.$at.slide_out(&mut slider.$at);)*
            }

            fn slid_value(&self, slider: &Self::Slider) -> Result<Self::Output, Fault> {
                Ok(($(self.$at.slid_value(&slider.$at)?,)*))
            }
        }
    };
}
tuples!([] A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 L 11);
