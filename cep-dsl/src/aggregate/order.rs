//! Aggregates that pick values out.

use std::hint::select_unpredictable;
use std::marker::PhantomData;
use std::mem::needs_drop;

use super::Aggregate;
use crate::{Data, Fault, Shared};

/// The least value. A NaN in the window makes it NaN.
pub fn min<T: 'static, V: Data + PartialOrd>(
    value: impl Fn(&T) -> V + Shared,
) -> impl Aggregate<Input = T, Output = V> {
    Pick::new(|held: &V, later: &V| later < held || is_nan(later)).of(value)
}

/// The greatest value. A NaN in the window makes it NaN.
pub fn max<T: 'static, V: Data + PartialOrd>(
    value: impl Fn(&T) -> V + Shared,
) -> impl Aggregate<Input = T, Output = V> {
    Pick::new(outranks).of(value)
}

/// The value of the earliest event.
pub fn first<T: 'static, V: Data>(
    value: impl Fn(&T) -> V + Shared,
) -> impl Aggregate<Input = T, Output = V> {
    Pick::new(|_: &V, _: &V| false).of(value)
}

/// The value of the latest event.
pub fn last<T: 'static, V: Data>(
    value: impl Fn(&T) -> V + Shared,
) -> impl Aggregate<Input = T, Output = V> {
    Pick::new(|_: &V, _: &V| true).of(value)
}

/// The `k` greatest values, greatest first; NaN counts as greatest. Rank a tuple such as
/// `(score, id)` to learn whose they are.
pub fn top<T: 'static, V: Data + PartialOrd>(
    k: usize,
    value: impl Fn(&T) -> V + Shared,
) -> impl Aggregate<Input = T, Output = Vec<V>> {
    Top { k, values: PhantomData }.of(value)
}

fn is_nan<V: PartialOrd>(value: &V) -> bool {
    value.partial_cmp(value).is_none()
}

fn outranks<V: PartialOrd>(held: &V, later: &V) -> bool {
    later > held || is_nan(later)
}

struct Pick<V, F> {
    replaces: F,
    values: PhantomData<fn(V)>,
}

impl<V, F> Pick<V, F> {
    fn new(replaces: F) -> Self {
        Self { replaces, values: PhantomData }
    }
}

impl<V: Data, F: Fn(&V, &V) -> bool + Shared> Aggregate for Pick<V, F> {
    type Input = V;
    type State = Option<V>;
    type Output = V;

    fn empty(&self) -> Option<V> {
        None
    }

    #[inline]
    fn add(&self, state: &mut Option<V>, value: &V) {
        if needs_drop::<V>() {
            if state.as_ref().is_none_or(|held| (self.replaces)(held, value)) {
                *state = Some(value.clone());
            }
            return;
        }
        // Plain values are copied either way, which leaves the processor no branch to guess.
        let new = Some(value.clone());
        let held = select_unpredictable(state.is_some(), &*state, std::hint::black_box(&new));
        let held = held.as_ref().unwrap_or(value);
        *state = Some(select_unpredictable((self.replaces)(held, value), value, held).clone());
    }

    #[inline]
    fn merge(&self, state: &mut Option<V>, later: &Option<V>) {
        if let Some(value) = later {
            self.add(state, value);
        }
    }

    #[inline]
    fn finish(&self, state: &Option<V>) -> Result<V, Fault> {
        Ok(state.clone().expect("empty windows give nothing"))
    }
}

struct Top<V> {
    k: usize,
    values: PhantomData<fn(V)>,
}

impl<V: Data + PartialOrd> Aggregate for Top<V> {
    type Input = V;
    type State = Vec<V>;
    type Output = Vec<V>;

    fn empty(&self) -> Vec<V> {
        Vec::new()
    }

    fn add(&self, best: &mut Vec<V>, value: &V) {
        let place = best.partition_point(|held| !outranks(held, value));
        if place < self.k {
            best.truncate(self.k - 1);
            best.insert(place, value.clone());
        }
    }

    fn merge(&self, best: &mut Vec<V>, later: &Vec<V>) {
        later.iter().for_each(|value| self.add(best, value));
    }

    fn finish(&self, best: &Vec<V>) -> Result<Vec<V>, Fault> {
        Ok(best.clone())
    }
}
