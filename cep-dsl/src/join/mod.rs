//! Joins: pairs of events from two streams.
//!
//! Two events pair when their keys are equal and the earlier is still in its window when the later
//! comes. The pair has the time of the later.

mod both;
mod index;
mod latest;
mod store;
mod windowed;

use std::marker::PhantomData;
use std::sync::Arc;

use self::index::{ByKey, Locator, Near};
use self::store::Retention;
use crate::flat::{Flat, Merge, Positional};
use crate::window::{Groups, Last, Sliding, Tumbling, Windowed};
use crate::{Data, Either, IntoLength, Key, Keyed, Position, Query, Record, Shared, support};

/// A window that one side of a join can have. A count window spans all keys.
#[diagnostic::on_unimplemented(
    message = "a join cannot use a `{Self}` window",
    label = "each side needs a sliding or tumbling window, by time or by count"
)]
pub trait JoinWindow {
    #[doc(hidden)]
    fn retention(&self) -> Retention;
}

/// A window that tells when an event has finally found no partner.
#[diagnostic::on_unimplemented(
    message = "an outer join cannot keep the unmatched events of a `{Self}` window",
    label = "this side needs a sliding or tumbling window by time"
)]
pub trait TimeWindow: JoinWindow {}

impl TimeWindow for Sliding {}
impl TimeWindow for Tumbling {}

impl JoinWindow for Sliding {
    fn retention(&self) -> Retention {
        Retention::Sliding(self.0)
    }
}

impl JoinWindow for Tumbling {
    fn retention(&self) -> Retention {
        Retention::Tumbling(self.0)
    }
}

impl JoinWindow for Last {
    fn retention(&self) -> Retention {
        Retention::count(self.count, self.expiry, Retention::Last)
    }
}

impl JoinWindow for Groups {
    fn retention(&self) -> Retention {
        Retention::count(self.count, self.expiry, Retention::Group)
    }
}

/// Which events a join gives when they find no partner: [`Inner`], [`LeftOuter`] or [`FullOuter`].
pub trait Kind: Shared {
    #[doc(hidden)]
    const KEEPS_UNMATCHED: [bool; 2];
    /// A left event, as a result sees it.
    type Left<'a, L: 'a>;
    /// A right event, as a result sees it.
    type Right<'a, R: 'a>;
    #[doc(hidden)]
    fn row<'a, L, R>(
        left: Option<&'a L>,
        right: Option<&'a R>,
    ) -> Option<(Self::Left<'a, L>, Self::Right<'a, R>)>;
}

/// Gives pairs only.
pub enum Inner {}
/// Also gives each left event that leaves its window without a partner.
pub enum LeftOuter {}
/// Also gives each event of either side that leaves its window without a partner.
pub enum FullOuter {}

impl Kind for Inner {
    const KEEPS_UNMATCHED: [bool; 2] = [false, false];
    type Left<'a, L: 'a> = &'a L;
    type Right<'a, R: 'a> = &'a R;
    fn row<'a, L, R>(left: Option<&'a L>, right: Option<&'a R>) -> Option<(&'a L, &'a R)> {
        left.zip(right)
    }
}

impl Kind for LeftOuter {
    const KEEPS_UNMATCHED: [bool; 2] = [true, false];
    type Left<'a, L: 'a> = &'a L;
    type Right<'a, R: 'a> = Option<&'a R>;
    fn row<'a, L, R>(left: Option<&'a L>, right: Option<&'a R>) -> Option<(&'a L, Option<&'a R>)> {
        Some((left?, right))
    }
}

impl Kind for FullOuter {
    const KEEPS_UNMATCHED: [bool; 2] = [true, true];
    type Left<'a, L: 'a> = Option<&'a L>;
    type Right<'a, R: 'a> = Option<&'a R>;
    fn row<'a, L, R>(
        left: Option<&'a L>,
        right: Option<&'a R>,
    ) -> Option<(Option<&'a L>, Option<&'a R>)> {
        Some((left, right))
    }
}

/// A further test that a pair must pass.
#[doc(hidden)]
pub trait Predicate<L, R>: Shared {
    fn passes(&self, left: &L, right: &R) -> bool;
}

impl<L, R> Predicate<L, R> for () {
    fn passes(&self, _: &L, _: &R) -> bool {
        true
    }
}

impl<L, R, P: Predicate<L, R>, F: Fn(&L, &R) -> bool + Shared> Predicate<L, R> for (P, F) {
    fn passes(&self, left: &L, right: &R) -> bool {
        self.0.passes(left, right) && self.1(left, right)
    }
}

/// Two windowed streams about to be joined. Made by [`Windowed::join`] and its siblings.
#[must_use = "a join needs `select`, `pairs` or `flat` to become a query"]
pub struct Join<K, L, R, J = Inner, X = ByKey, P = ()> {
    left: Keyed<K, L>,
    right: Keyed<K, R>,
    windows: [Retention; 2],
    locator: X,
    predicate: P,
    kind: PhantomData<J>,
}

impl<K: Key, L: Data, W: JoinWindow> Windowed<K, L, W> {
    /// An inner join. With time windows it gives each pair at once, without waiting for time.
    pub fn join<R: Data>(self, right: Windowed<K, R, impl JoinWindow>) -> Join<K, L, R> {
        self.join_as(right)
    }

    /// A left outer join. An unmatched event has the last instant of its window.
    pub fn left_join<R: Data>(
        self,
        right: Windowed<K, R, impl JoinWindow>,
    ) -> Join<K, L, R, LeftOuter>
    where
        W: TimeWindow,
    {
        self.join_as(right)
    }

    /// A full outer join. An unmatched event has the last instant of its window.
    pub fn full_join<R: Data>(
        self,
        right: Windowed<K, R, impl TimeWindow>,
    ) -> Join<K, L, R, FullOuter>
    where
        W: TimeWindow,
    {
        self.join_as(right)
    }

    fn join_as<R, J>(self, right: Windowed<K, R, impl JoinWindow>) -> Join<K, L, R, J> {
        let windows = [self.window.retention(), right.window.retention()];
        let (left, right) = (self.stream, right.stream);
        Join { left, right, windows, locator: ByKey, predicate: (), kind: PhantomData }
    }
}

impl<K: Key, L: Data, R: Data, J: Kind, P> Join<K, L, R, J, ByKey, P> {
    /// Pairs only events that are less than `distance` apart, found through a spatial index.
    pub fn within(
        self,
        distance: impl IntoLength,
        left_at: impl Fn(&L) -> Position + Shared,
        right_at: impl Fn(&R) -> Position + Shared,
    ) -> Join<K, L, R, J, impl Locator<K, L, R>, P> {
        let Self { left, right, windows, predicate, kind, .. } = self;
        let locator = Near { distance: distance.into_length(), left_at, right_at };
        Join { left, right, windows, locator, predicate, kind }
    }
}

impl<K: Key, L: Data, R: Data, J: Kind, X: Locator<K, L, R>, P: Predicate<L, R>>
    Join<K, L, R, J, X, P>
{
    /// Pairs only events that pass this test too. One that fails is no partner for an outer join.
    pub fn on(
        self,
        test: impl Fn(&L, &R) -> bool + Shared,
    ) -> Join<K, L, R, J, X, impl Predicate<L, R>> {
        let Self { left, right, windows, locator, predicate, kind } = self;
        Join { left, right, windows, locator, predicate: (predicate, test), kind }
    }

    /// Makes a result of each pair, and of each unmatched event that the join keeps.
    pub fn select<Out: Data>(
        self,
        select: impl for<'a> Fn(J::Left<'a, L>, J::Right<'a, R>) -> Out + Shared,
    ) -> Query<Out> {
        let Self { left, right, windows, locator, predicate, .. } = self;
        let flaw = windows.iter().find_map(Retention::flaw).or_else(|| locator.flaw());
        let rules = Arc::new(windowed::Rules {
            windows,
            keeps_unmatched: J::KEEPS_UNMATCHED,
            locator,
            predicate,
            select: move |left: Option<&L>, right: Option<&R>| {
                let (left, right) = J::row(left, right).expect("the kind keeps this side");
                select(left, right)
            },
        });
        sides(&left, &right).into_query("join", flaw, move || windowed::Joiner::new(rules.clone()))
    }
}

impl<K: Key, L: Data, R: Data, X: Locator<K, L, R>, P: Predicate<L, R>> Join<K, L, R, Inner, X, P> {
    /// Gives each pair as it is.
    pub fn pairs(self) -> Query<(L, R)> {
        self.select(|left, right| (left.clone(), right.clone()))
    }
}

impl<K: Key, L: Data, R: Data, X: Locator<K, L, R>, P: Predicate<L, R>>
    Join<K, L, R, LeftOuter, X, P>
{
    /// Gives each pair and each unmatched left event as it is.
    pub fn pairs(self) -> Query<(L, Option<R>)> {
        self.select(|left, right| (left.clone(), right.cloned()))
    }
}

impl<K: Key, L: Data, R: Data, X: Locator<K, L, R>, P: Predicate<L, R>>
    Join<K, L, R, FullOuter, X, P>
{
    /// Gives each pair and each unmatched event as it is.
    pub fn pairs(self) -> Query<(Option<L>, Option<R>)> {
        self.select(|left, right| (left.cloned(), right.cloned()))
    }
}

type Merged<L, R, Dropped, Places> = Flat<<(L, R) as Merge<Dropped, Places>>::Fields>;

impl<L: Record, R: Record> Query<(L, R)> {
    /// Merges each pair into one record: the left fields, then the right ones less those named,
    /// as in `flat(fields!(player_id))`, so that a key appears once.
    pub fn flat<Dropped: Shared, Places>(
        &self,
        dropped: PhantomData<Dropped>,
    ) -> Query<Merged<L, R, Dropped, Places>>
    where
        (L, R): Merge<Dropped, Places>,
    {
        self.map(move |(left, right)| support::merge(left, right, dropped))
    }

    /// Like [`flat`](Self::flat), by position: `(a, b)` and `(c, d)` less `fields!(0)` give
    /// `(a, b, d)`.
    pub fn flat_tuple<Dropped: Shared, Places, Tuple: Data>(
        &self,
        dropped: PhantomData<Dropped>,
    ) -> Query<Tuple>
    where
        (L, R): Merge<Dropped, Places, Fields: Positional<Tuple = Tuple>>,
    {
        self.map(move |(left, right)| support::merge_tuples(left, right, dropped))
    }
}

fn sides<K: Key, L: Data, R: Data>(
    left: &Keyed<K, L>,
    right: &Keyed<K, R>,
) -> crate::keyed::Inputs<K, Either<L, R>> {
    crate::keyed::Inputs::default().with(left, Either::Left).with(right, Either::Right)
}
