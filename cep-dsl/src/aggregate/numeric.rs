//! Counts, sums and moments.

use std::marker::PhantomData;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use super::Aggregate;
use crate::{Data, Fault, Shared};

/// A value that can be summed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a number",
    label = "sums, means and quantiles take integers of up to 64 bits, and floats"
)]
pub trait Number: Copy + 'static {
    /// Wide enough that no real count of values overflows it.
    type Total: Data + Copy + Default + AddAssign;
    /// The type of a sum: `i64`, `u64` or `f64`.
    type Sum;
    /// As a total of one value.
    fn widen(self) -> Self::Total;
    /// A total as a sum, if it fits.
    fn narrow(total: Self::Total) -> Result<Self::Sum, Fault>;
    /// The nearest float.
    fn approximate(total: Self::Total) -> f64;
}

macro_rules! integers {
    ($sum:ty: $($integer:ty),*) => {$(
        impl Number for $integer {
            type Total = i128;
            type Sum = $sum;
            #[inline]
            fn widen(self) -> i128 {
                self as i128
            }
            #[inline]
            fn narrow(total: i128) -> Result<$sum, Fault> {
                let overflow = |_| format!("the sum {total} does not fit in {}", stringify!($sum));
                total.try_into().map_err(overflow).map_err(Fault::new)
            }
            #[inline]
            fn approximate(total: i128) -> f64 {
                i64::try_from(total).map_or_else(|_| wide_to_float(total), |small| small as f64)
            }
        }
    )*};
}
integers!(i64: i8, i16, i32, i64, isize);
integers!(u64: u8, u16, u32, u64, usize);

/// Out of line, or the compiler makes this slow conversion for every value.
#[cold]
#[inline(never)]
fn wide_to_float(total: i128) -> f64 {
    total as f64
}

macro_rules! floats {
    ($($float:ty),*) => {$(
        impl Number for $float {
            type Total = f64;
            type Sum = f64;
            #[inline]
            fn widen(self) -> f64 {
                self.into()
            }
            #[inline]
            fn narrow(total: f64) -> Result<f64, Fault> {
                Ok(total)
            }
            #[inline]
            fn approximate(total: f64) -> f64 {
                total
            }
        }
    )*};
}
floats!(f32, f64);

/// How many events there are.
pub fn count<T: 'static>() -> impl Aggregate<Input = T, Output = u64> {
    Count(PhantomData)
}

/// The sum. An integer sum that does not fit in 64 bits ends the query with an error.
pub fn sum<T: 'static, N: Number>(
    value: impl Fn(&T) -> N + Shared,
) -> impl Aggregate<Input = T, Output = N::Sum> {
    Sum(PhantomData).of(value)
}

/// The mean.
pub fn avg<T: 'static, N: Number>(
    value: impl Fn(&T) -> N + Shared,
) -> impl Aggregate<Input = T, Output = f64> {
    Mean(PhantomData).of(value)
}

/// The population variance: the mean squared distance from the mean.
pub fn variance<T: 'static, N: Number>(
    value: impl Fn(&T) -> N + Shared,
) -> impl Aggregate<Input = T, Output = f64> {
    Variance { count_less: 0.0 }.of(move |event| N::approximate(value(event).widen()))
}

/// The sample variance, which divides by one less than the count. NaN for one event.
pub fn sample_variance<T: 'static, N: Number>(
    value: impl Fn(&T) -> N + Shared,
) -> impl Aggregate<Input = T, Output = f64> {
    Variance { count_less: 1.0 }.of(move |event| N::approximate(value(event).widen()))
}

struct Count<T>(PhantomData<fn(&T)>);

impl<T: 'static> Aggregate for Count<T> {
    type Input = T;
    type State = u64;
    type Output = u64;

    fn empty(&self) -> u64 {
        0
    }

    fn add(&self, count: &mut u64, _: &T) {
        *count += 1;
    }

    fn merge(&self, count: &mut u64, later: &u64) {
        *count += later;
    }

    fn finish(&self, count: &u64) -> Result<u64, Fault> {
        Ok(*count)
    }
}

struct Sum<N>(PhantomData<fn(N)>);

impl<N: Number> Aggregate for Sum<N> {
    type Input = N;
    type State = N::Total;
    type Output = N::Sum;

    fn empty(&self) -> N::Total {
        N::Total::default()
    }

    fn add(&self, total: &mut N::Total, value: &N) {
        *total += value.widen();
    }

    fn merge(&self, total: &mut N::Total, later: &N::Total) {
        *total += *later;
    }

    fn finish(&self, total: &N::Total) -> Result<N::Sum, Fault> {
        N::narrow(*total)
    }
}

struct Mean<N>(PhantomData<fn(N)>);

impl<N: Number> Aggregate for Mean<N> {
    type Input = N;
    type State = (N::Total, i64);
    type Output = f64;

    fn empty(&self) -> Self::State {
        Default::default()
    }

    fn add(&self, state: &mut Self::State, value: &N) {
        self.merge(state, &(value.widen(), 1));
    }

    fn merge(&self, (total, count): &mut Self::State, later: &Self::State) {
        *total += later.0;
        *count += later.1;
    }

    fn finish(&self, &(total, count): &Self::State) -> Result<f64, Fault> {
        Ok(N::approximate(total) / count as f64)
    }
}

struct Variance {
    count_less: f64,
}

/// Kept about the mean, since a sum of squares cancels when values are large and close.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Moments {
    count: f64,
    mean: f64,
    squared_distances: f64,
}

impl Aggregate for Variance {
    type Input = f64;
    type State = Moments;
    type Output = f64;

    fn empty(&self) -> Moments {
        Moments::default()
    }

    fn add(&self, moments: &mut Moments, &value: &f64) {
        let squared_distances = if value.is_finite() { 0.0 } else { f64::NAN };
        self.merge(moments, &Moments { count: 1.0, mean: value, squared_distances });
    }

    fn merge(&self, moments: &mut Moments, later: &Moments) {
        if moments.count == 0.0 {
            *moments = later.clone();
        } else if later.count > 0.0 {
            let (count, shift) = (moments.count + later.count, later.mean - moments.mean);
            let share = later.count / count;
            moments.squared_distances +=
                later.squared_distances + shift * shift * moments.count * share;
            moments.mean += shift * share;
            moments.count = count;
        }
    }

    fn finish(&self, moments: &Moments) -> Result<f64, Fault> {
        Ok(moments.squared_distances / (moments.count - self.count_less))
    }
}
