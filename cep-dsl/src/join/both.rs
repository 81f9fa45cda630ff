//! One event from each of two streams, in either order.

use std::collections::VecDeque;

use crate::table::{self, Sweeper, Table};
use crate::{
    Arrival, Arrivals, Data, Either, Fault, Grouped, IntoSpan, Key, Keyed, Operator, Output, Query,
    Timestamp,
};

impl<K: Key, L: Data> Keyed<K, L> {
    /// An event of each stream with the same key, less than `within` apart, in either order. An
    /// event pairs once, with the oldest that waits.
    pub fn and<S: Grouped<Key = K>>(
        &self,
        other: S,
        within: impl IntoSpan,
    ) -> Query<(L, S::Event)> {
        let within = within.into_span();
        super::sides(self, &other.grouped()).into_query(
            "and",
            within.flaw_as("a bound"),
            move || Both { waiting: Table::default(), sweeper: Sweeper::lapsing(Some(within)) },
        )
    }
}

impl<L: Data> Query<L> {
    /// [`Keyed::and`], for all events together.
    pub fn and<S: Grouped<Key = ()>>(
        &self,
        other: S,
        within: impl IntoSpan,
    ) -> Query<(L, S::Event)> {
        self.grouped().and(other, within)
    }
}

/// All of one side: had there been one of the other, they would have paired.
type Queue<L, R> = VecDeque<(Timestamp, Either<L, R>)>;

struct Both<K, L, R> {
    waiting: Table<K, Queue<L, R>>,
    sweeper: Sweeper,
}

impl<K: Key, L: Data, R: Data> Operator for Both<K, L, R> {
    type Key = K;
    type In = Either<L, R>;
    type Out = (L, R);
    type State = Vec<(K, Queue<L, R>)>;

    fn process(
        &mut self,
        events: Arrivals<K, Either<L, R>>,
        out: &mut Output<(L, R)>,
    ) -> Result<(), Fault> {
        for Arrival { time, key, value, .. } in events {
            let queue = self.waiting.entry(key).or_default();
            while queue.pop_front_if(|(since, _)| self.sweeper.has_lapsed(*since, time)).is_some() {
            }
            let is_left = |side: &Either<L, R>| matches!(side, Either::Left(_));
            match (queue.pop_front_if(|(_, oldest)| is_left(oldest) != is_left(&value)), value) {
                (Some((_, Either::Left(left))), Either::Right(right))
                | (Some((_, Either::Right(right))), Either::Left(left)) => {
                    out.emit(time, (left, right))
                }
                (_, alone) => queue.push_back((time, alone)),
            }
            self.sweeper.touch(time);
        }
        Ok(())
    }

    fn advance(&mut self, now: Timestamp, _: &mut Output<(L, R)>) -> Result<(), Fault> {
        if let Some(lapsed) = self.sweeper.lapsed(now) {
            table::prune(&mut self.waiting, |queue| queue.back().is_some_and(|it| it.0 > lapsed));
        }
        Ok(())
    }

    fn release(&mut self, leaves: &dyn Fn(&K) -> bool) -> Self::State {
        self.waiting.retain(|_, queue| !queue.is_empty());
        table::release(&mut self.waiting, leaves)
    }

    fn adopt(&mut self, waiting: Self::State) {
        let newest = waiting.iter().filter_map(|(_, queue)| queue.back());
        newest.for_each(|(time, _)| self.sweeper.touch(*time));
        self.waiting.extend(waiting);
    }

    fn keys_held(&self) -> usize {
        self.waiting.len()
    }
}
