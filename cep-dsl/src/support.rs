//! What the macros expand to. Nothing here is for direct use.

use std::hash::Hash;
use std::marker::PhantomData;

pub use frunk;

use crate::flat::{Merge, Positional};
use crate::pattern::index_hash;
use crate::window::Windowed;
use crate::{Data, Flat, Key, Keyed, Query, Record, Shared, Timestamp};

/// Borrows a `Source` or a `Query` as a query.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a stream",
    label = "expected a `Source` or a `Query`"
)]
pub trait Stream {
    type Event: Data;
    fn query(&self) -> Query<Self::Event>;
}

impl<T: Data> Stream for Query<T> {
    type Event = T;
    fn query(&self) -> Query<T> {
        self.clone()
    }
}

impl<T: Data> Stream for crate::Source<T> {
    type Event = T;
    fn query(&self) -> Query<T> {
        Query::clone(self)
    }
}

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

/// Groups a stream by the same type of key as another.
pub fn by_like<K: Key, L, R: Data>(
    _: &Keyed<K, L>,
    right: &Query<R>,
    key: impl Fn(&R) -> K + Shared,
) -> Keyed<K, R> {
    right.by(key)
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
