//! Exact aggregates that must remember every value.

use std::collections::BTreeMap;
use std::marker::PhantomData;

use serde::{Deserialize, Serialize};

use super::{Aggregate, Number};
use crate::{Fault, Key, Shared};

/// How many different values there are.
pub fn distinct<T: 'static, V: Key>(
    value: impl Fn(&T) -> V + Shared,
) -> impl Aggregate<Input = T, Output = u64> {
    Distinct(PhantomData).of(value)
}

/// The value that the share `q` (0 to 1) of all values are below, interpolated linearly between
/// the two nearest. 0.5 gives the median. A NaN in the window makes it NaN.
pub fn quantile<T: 'static, N: Number>(
    q: f64,
    value: impl Fn(&T) -> N + Shared,
) -> impl Aggregate<Input = T, Output = f64> {
    Quantile(q).of(move |event| N::approximate(value(event).widen()))
}

struct Distinct<V>(PhantomData<fn(V)>);

impl<V: Key> Aggregate for Distinct<V> {
    type Input = V;
    type State = BTreeMap<V, u64>;
    type Output = u64;
    const RETRACTS: bool = true;

    fn empty(&self) -> Self::State {
        BTreeMap::new()
    }

    fn add(&self, counts: &mut Self::State, value: &V) {
        *counts.entry(value.clone()).or_default() += 1;
    }

    fn merge(&self, counts: &mut Self::State, later: &Self::State) {
        for (value, count) in later {
            *counts.entry(value.clone()).or_default() += count;
        }
    }

    fn retract(&self, counts: &mut Self::State, oldest: &Self::State) {
        for (value, count) in oldest {
            match counts.get_mut(value) {
                Some(held) if *held > *count => *held -= count,
                _ => drop(counts.remove(value)),
            }
        }
    }

    fn finish(&self, counts: &Self::State) -> Result<u64, Fault> {
        Ok(counts.len() as u64)
    }
}

struct Quantile(f64);

/// Sorted values in chunks, so that inserting moves few and ranking counts few.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Ranked(Vec<Vec<f64>>);

impl Ranked {
    const CHUNK: usize = 1024;

    fn locate(&self, value: f64) -> (usize, usize) {
        let below = |held: &f64| held.total_cmp(&value).is_lt();
        let chunk = self.0.partition_point(|chunk| chunk.last().is_some_and(below));
        let chunk = chunk.min(self.0.len() - 1);
        (chunk, self.0[chunk].partition_point(below))
    }

    fn insert(&mut self, value: f64) {
        if self.0.is_empty() {
            return self.0.push(vec![value]);
        }
        let (chunk, place) = self.locate(value);
        self.0[chunk].insert(place, value);
        if self.0[chunk].len() > Self::CHUNK {
            let upper = self.0[chunk].split_off(Self::CHUNK / 2);
            self.0.insert(chunk + 1, upper);
        }
    }

    fn remove(&mut self, value: f64) {
        let (chunk, place) = self.locate(value);
        self.0[chunk].remove(place);
        if self.0[chunk].is_empty() {
            self.0.remove(chunk);
        }
    }

    fn at(&self, mut rank: usize) -> f64 {
        for chunk in &self.0 {
            match chunk.get(rank) {
                Some(&value) => return value,
                None => rank -= chunk.len(),
            }
        }
        unreachable!("a rank is below the count")
    }
}

impl Aggregate for Quantile {
    type Input = f64;
    type State = Ranked;
    type Output = f64;
    const RETRACTS: bool = true;

    fn empty(&self) -> Ranked {
        Ranked::default()
    }

    fn add(&self, values: &mut Ranked, value: &f64) {
        values.insert(*value);
    }

    fn merge(&self, values: &mut Ranked, later: &Ranked) {
        later.0.iter().flatten().for_each(|&value| values.insert(value));
    }

    fn retract(&self, values: &mut Ranked, oldest: &Ranked) {
        oldest.0.iter().flatten().for_each(|&value| values.remove(value));
    }

    fn finish(&self, values: &Ranked) -> Result<f64, Fault> {
        if !(0.0..=1.0).contains(&self.0) {
            return Err(Fault::new(format!("a quantile must be from 0 to 1, not {}", self.0)));
        }
        let top = values.0.iter().map(Vec::len).sum::<usize>() - 1;
        // NaNs sort to the ends.
        if values.at(0).is_nan() || values.at(top).is_nan() {
            return Ok(f64::NAN);
        }
        let rank = self.0 * top as f64;
        let (below, above) = (values.at(rank.floor() as usize), values.at(rank.ceil() as usize));
        let between = below * (1.0 - rank.fract()) + above * rank.fract();
        Ok(if below == above { below } else { between })
    }
}
