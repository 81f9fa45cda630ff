//! What the macros expand to. Nothing here is for direct use.

use std::convert::Infallible;
use std::hash::Hash;
use std::marker::PhantomData;

pub use frunk;

use crate::flat::{Merge, Positional};
use crate::pattern::index_hash;
use crate::window::Windowed;
use crate::{Data, Flat, Key, Keyed, Position, Query, Record, Shared, Timestamp};

/// Borrows a `Source` or a `Query` as a query.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a stream",
    label = "expected a `Source` or a `Query`"
)]
pub trait Stream {
    type Event;
    fn query(&self) -> Query<Self::Event>;
}

#[diagnostic::do_not_recommend]
impl<T> Stream for Query<T> {
    type Event = T;
    fn query(&self) -> Query<T> {
        self.clone()
    }
}

#[diagnostic::do_not_recommend]
impl<T> Stream for crate::Source<T> {
    type Event = T;
    fn query(&self) -> Query<T> {
        Query::clone(self)
    }
}

#[diagnostic::do_not_recommend]
impl<S: Stream> Stream for &S {
    type Event = S::Event;
    fn query(&self) -> Query<S::Event> {
        S::query(self)
    }
}

/// Tells a closure what type a window's events have.
pub fn of_events<K, T, W, V, F: Fn(&T) -> V>(_: &Windowed<K, T, W>, value: F) -> F {
    value
}

/// [`Key`], checked so that a mistake gives one error. With two impls to choose from and neither
/// fitting, the compiler leaves `Checked` unknown, and has nothing to object to in later calls.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a key",
    label = "must be `Clone + Eq + Ord + Hash + Serialize + Deserialize`",
    note = "a float has no exact equality: round it to an integer first"
)]
pub trait UsableKey<Choice> {
    type Checked;
    fn checked(&self) -> Self::Checked;
}

#[diagnostic::do_not_recommend]
impl<K: Key> UsableKey<()> for K {
    type Checked = K;
    #[inline]
    fn checked(&self) -> K {
        self.clone()
    }
}

/// Has no implementations.
pub trait Nothing {
    fn absurd<T>(self) -> T;
}

#[diagnostic::do_not_recommend]
impl<K: Nothing> UsableKey<Infallible> for K {
    type Checked = ();
    fn checked(&self) {}
}

/// A copy of one part of a key.
#[inline]
pub fn key<Choice, K: UsableKey<Choice>>(part: &K) -> K::Checked {
    part.checked()
}

#[diagnostic::on_unimplemented(
    message = "keys of different types cannot be compared: `{Self}` and `{Other}`",
    label = "this key is `{Other}`, but the first is `{Self}`",
    note = "check that these are the fields you meant, or convert one of them"
)]
pub trait SameKey<Other, Choice> {
    fn same(other: Other) -> Self;
}

#[diagnostic::do_not_recommend]
impl<K> SameKey<K, ()> for K {
    #[inline]
    fn same(other: K) -> K {
        other
    }
}

/// Keeps the compiler from assuming the second key's type before it has read that key.
#[diagnostic::do_not_recommend]
impl<K, Other: Nothing> SameKey<Other, Infallible> for K {
    fn same(other: Other) -> K {
        other.absurd()
    }
}

/// Groups a stream by the same type of key as another.
pub fn by_like<K: Key + SameKey<Other, Choice>, Other, Choice, L, R: Data>(
    _: &Keyed<K, L>,
    right: &Query<R>,
    key: impl Fn(&R) -> Other + Shared,
) -> Keyed<K, R> {
    right.by(move |event| K::same(key(event)))
}

/// Compiles only for a type that can flow through a query.
pub const fn require_data<T: Data>() {}

#[diagnostic::on_unimplemented(
    message = "`or` needs streams of one type, but these carry `{T}` and `{Self}`",
    label = "this one carries `{Self}`",
    note = "to keep both types, write `either` in place of `or`"
)]
pub trait SameEvents<T>: Sized {
    fn same(stream: Query<Self>) -> Query<T>;
}

#[diagnostic::do_not_recommend]
impl<T> SameEvents<T> for T {
    fn same(stream: Query<T>) -> Query<T> {
        stream
    }
}

/// [`Query::or`], with an error that names `either`.
pub fn or<T: Data, U: SameEvents<T>>(left: &Query<T>, right: Query<U>) -> Query<T> {
    left.or(U::same(right))
}

/// An operand of `distance`. A plain `from` would draw a lint where it is a `Position` already.
#[inline]
pub fn position(place: impl Into<Position>) -> Position {
    place.into()
}

/// The results of `select each`.
pub fn collect<I: IntoIterator>(items: I) -> smallvec::SmallVec<[I::Item; 2]> {
    items.into_iter().collect()
}

/// One record from two.
pub fn merge<L, R, Dropped, Places>(
    left: L,
    right: R,
    _: PhantomData<Dropped>,
) -> Flat<<(L, R) as Merge<Dropped, Places>>::Fields>
where
    (L, R): Merge<Dropped, Places>,
{
    Flat::from_fields((left, right).merge())
}

/// One tuple from two.
pub fn merge_tuples<L, R, Dropped, Places, Tuple>(
    left: L,
    right: R,
    _: PhantomData<Dropped>,
) -> Tuple
where
    (L, R): Merge<Dropped, Places, Fields: Positional<Tuple = Tuple>>,
{
    (left, right).merge().into_tuple()
}

/// Either operand of an `==` in a pattern. They are hashed only if they have one hashable type,
/// which method resolution decides: `(&Sides(..)).index_hash()`.
pub struct Sides<'a, T: ?Sized, U: ?Sized>(pub Option<&'a T>, pub Option<&'a U>);

pub trait Hashable {
    fn index_hash(&self) -> u64;
}

impl<T: Hash + Eq + ?Sized> Hashable for Sides<'_, T, T> {
    fn index_hash(&self) -> u64 {
        index_hash(&self.0.or(self.1))
    }
}

pub trait Unhashable {
    fn index_hash(&self) -> u64 {
        0
    }
}

impl<T: ?Sized, U: ?Sized> Unhashable for &Sides<'_, T, U> {}

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a point in time",
    label = "expected a `DateTime`, a `SystemTime` or a `Timestamp`",
    note = "for an integer since 1970, name its unit: `#[record(time = \"ms\")]`"
)]
pub trait Instant {
    fn timestamp(&self) -> Timestamp;
}

#[diagnostic::do_not_recommend]
impl<T: Clone + Into<Timestamp>> Instant for T {
    #[inline]
    fn timestamp(&self) -> Timestamp {
        self.clone().into()
    }
}

#[diagnostic::on_unimplemented(message = "a time with a unit is an integer, not `{Self}`")]
pub trait Count {
    fn count(&self) -> i64;
}

#[diagnostic::do_not_recommend]
impl<T: Copy + TryInto<i64>> Count for T {
    #[inline]
    fn count(&self) -> i64 {
        (*self).try_into().unwrap_or(i64::MAX)
    }
}
