//! The operator behind every join of two windows.

use std::collections::HashSet;
use std::sync::Arc;

use super::Predicate;
use super::index::{Index, Locator};
use super::store::{Entry, Retention, Store};
use crate::{
    Arrival, Arrivals, Contract, Data, Either, Fault, Key, Operator, Output, Shared, Timestamp,
};

pub(super) struct Rules<X, P, F> {
    pub windows: [Retention; 2],
    pub keeps_unmatched: [bool; 2],
    pub locator: X,
    pub predicate: P,
    pub select: F,
}

pub(super) struct Joiner<K, L, R, X: Locator<K, L, R>, P, F> {
    rules: Arc<Rules<X, P, F>>,
    left: Store<K, L, X::Index>,
    right: Store<K, R, X::Index>,
    arrivals: u64,
    found: Vec<usize>,
}

impl<K: Key, L: Data, R: Data, X: Locator<K, L, R>, P, F, Out> Joiner<K, L, R, X, P, F>
where
    F: Fn(Option<&L>, Option<&R>) -> Out,
{
    pub fn new(rules: Arc<Rules<X, P, F>>) -> Self {
        let [left, right] = rules.windows;
        let (left, right) = (Store::new(left, right), Store::new(right, left));
        Self { rules, left, right, arrivals: 0, found: Vec::new() }
    }

    fn is_outer(&self) -> bool {
        self.rules.keeps_unmatched.contains(&true)
    }

    fn is_by_time(&self) -> bool {
        self.rules.windows.iter().all(|window| window.length().is_some())
    }

    fn give_unmatched(&mut self, now: Timestamp, out: &mut Output<Out>) {
        let Rules { keeps_unmatched: [keeps_left, keeps_right], select, .. } = &*self.rules;
        loop {
            let left = keeps_left.then(|| self.left.oldest_unsettled()).flatten();
            let right = keeps_right.then(|| self.right.oldest_unsettled()).flatten();
            match (left.filter(|it| it.0 <= now), right.filter(|it| it.0 <= now)) {
                (Some((end, left)), right)
                    if right.as_ref().is_none_or(|it| (end, left.seq) < (it.0, it.1.seq)) =>
                {
                    left.settled = true;
                    out.emit(end.just_before(), select(Some(&left.value), None));
                }
                (_, Some((end, right))) => {
                    right.settled = true;
                    out.emit(end.just_before(), select(None, Some(&right.value)));
                }
                _ => return,
            }
        }
    }
}

/// One event, on its way into its own store.
struct Newcomer<'a, K, T, S> {
    time: Timestamp,
    seq: u64,
    key: K,
    value: T,
    spot: S,
    /// Room to sort its partners in, if their order matters.
    in_order: Option<&'a mut Vec<usize>>,
}

impl<K: Eq, T, S: Copy> Newcomer<'_, K, T, S> {
    #[inline]
    fn meet<U, I: Index<K, Spot = S>, Out>(
        self,
        own: &mut Store<K, T, I>,
        other: &mut Store<K, U, I>,
        pair: impl Fn(&T, &U) -> Option<Out>,
        out: &mut Output<Out>,
    ) {
        let Self { time, seq, key, value, spot, in_order } = self;
        let (ordered, mut settled) = (in_order.is_some(), false);
        other.partners((&key, spot), time..own.window.end(time), in_order, |partner| {
            let Some(result) = pair(&value, &partner.value) else { return };
            (settled, partner.settled) = (true, true);
            if ordered {
                out.emit(time, result);
            } else {
                let later = time.max(Timestamp::from_micros(partner.at));
                out.emit_numbered(later, seq.wrapping_mul(partner.seq), result);
            }
        });
        let at = own.file(time);
        own.insert(Entry { at, seq, key, value, settled }, spot);
    }
}

/// An odd number that follows from where an event was fired. The product of two identifies their
/// pair, whichever came first.
#[inline]
fn identity<K, T>(event: &Arrival<K, T>) -> u64 {
    let origin = u64::from(event.route.producer.0) << 16 | u64::from(event.route.path);
    (event.seq ^ origin.rotate_right(24)).wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(32) | 1
}

fn restock<K: Eq, T, I: Index<K>>(
    store: &mut Store<K, T, I>,
    mut entries: Vec<Entry<K, T>>,
    spot: impl Fn(&T) -> Result<I::Spot, Fault>,
) {
    entries.extend(store.drain());
    entries.sort_by_key(|entry| (entry.at, entry.seq));
    for entry in entries {
        let spot = spot(&entry.value).expect("it had a spot when it was stored");
        store.insert(entry, spot);
    }
}

type Side<K, T> = (i64, Vec<Entry<K, T>>);

impl<K: Key, L: Data, R: Data, X, P, F, Out: Data> Operator for Joiner<K, L, R, X, P, F>
where
    X: Locator<K, L, R>,
    P: Predicate<L, R>,
    F: Fn(Option<&L>, Option<&R>) -> Out + Shared,
{
    type Key = K;
    type In = Either<L, R>;
    type Out = Out;
    type State = (u64, Side<K, L>, Side<K, R>);

    fn process(
        &mut self,
        events: Arrivals<K, Either<L, R>>,
        out: &mut Output<Out>,
    ) -> Result<(), Fault> {
        let rules = self.rules.clone();
        let pair = |left: &L, right: &R| {
            let passes = rules.locator.close(left, right) && rules.predicate.passes(left, right);
            passes.then(|| (rules.select)(Some(left), Some(right)))
        };
        let outer = self.is_outer();
        let ordered = out.order_matters() || !self.contract().eager;
        for event in events {
            if outer {
                self.give_unmatched(event.time, out);
            }
            self.arrivals += 1;
            let seq = if ordered { self.arrivals } else { identity(&event) };
            let Arrival { time, key, value, .. } = event;
            let in_order = ordered.then_some(&mut self.found);
            match value {
                Either::Left(value) => {
                    let spot = rules.locator.left_spot(&value)?;
                    let newcomer = Newcomer { time, seq, key, value, spot, in_order };
                    newcomer.meet(&mut self.left, &mut self.right, pair, out);
                }
                Either::Right(value) => {
                    let spot = rules.locator.right_spot(&value)?;
                    let newcomer = Newcomer { time, seq, key, value, spot, in_order };
                    newcomer.meet(&mut self.right, &mut self.left, |r, l| pair(l, r), out);
                }
            }
        }
        Ok(())
    }

    fn advance(&mut self, now: Timestamp, out: &mut Output<Out>) -> Result<(), Fault> {
        self.give_unmatched(now, out);
        self.left.expire(now);
        self.right.expire(now);
        Ok(())
    }

    fn release(&mut self, leaves: &dyn Fn(&K) -> bool) -> Self::State {
        let (left, left_staying) = self.left.drain().partition(|entry| leaves(&entry.key));
        let (right, right_staying) = self.right.drain().partition(|entry| leaves(&entry.key));
        self.adopt((0, (0, left_staying), (0, right_staying)));
        (self.arrivals, (self.left.seen, left), (self.right.seen, right))
    }

    fn adopt(&mut self, (arrivals, left, right): Self::State) {
        self.arrivals = self.arrivals.max(arrivals);
        (self.left.seen, self.right.seen) =
            (self.left.seen.max(left.0), self.right.seen.max(right.0));
        restock(&mut self.left, left.1, |value| self.rules.locator.left_spot(value));
        restock(&mut self.right, right.1, |value| self.rules.locator.right_spot(value));
    }

    fn keys_held(&self) -> usize {
        self.left.keys().chain(self.right.keys()).collect::<HashSet<_>>().len()
    }

    fn contract(&self) -> Contract {
        let by_time = self.is_by_time();
        Contract { eager: by_time && !self.is_outer(), spans_keys: !by_time, ..Contract::default() }
    }
}
