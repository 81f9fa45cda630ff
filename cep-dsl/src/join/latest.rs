//! Enrichment: each event with the newest value that another stream has for its key.

use std::marker::PhantomData;

use crate::table::{self, Sweeper, Table};
use crate::{
    Arrival, Arrivals, Data, Either, Fault, Grouped, IntoSpan, Key, Keyed, Operator, Output, Query,
    Span, Timestamp,
};

impl<K: Key, L: Data> Keyed<K, L> {
    /// Pairs each event with the latest one before it in `values` that has its key, if there is
    /// one. At equal times the value comes first, unless both are of one stream, whose order then
    /// holds. One value is kept for every key.
    pub fn with_latest<S: Grouped<Key = K>>(&self, values: S) -> Query<(L, Option<S::Event>)> {
        self.enrich(&values.grouped(), None)
    }

    /// Like [`with_latest`](Self::with_latest), but a value is forgotten once it is this old.
    pub fn with_latest_within<S: Grouped<Key = K>>(
        &self,
        values: S,
        age: impl IntoSpan,
    ) -> Query<(L, Option<S::Event>)> {
        self.enrich(&values.grouped(), Some(age.into_span()))
    }

    fn enrich<R: Data>(&self, values: &Keyed<K, R>, age: Option<Span>) -> Query<(L, Option<R>)> {
        let flaw = age.and_then(|age| age.flaw_as("an age"));
        super::sides(values, self).into_query("join latest", flaw, move || Latest {
            values: Table::default(),
            sweeper: Sweeper::lapsing(age),
            events: PhantomData,
        })
    }
}

struct Latest<K, T, V> {
    values: Table<K, (Timestamp, V)>,
    sweeper: Sweeper,
    events: PhantomData<fn(T)>,
}

impl<K: Key, T: Data, V: Data> Operator for Latest<K, T, V> {
    type Key = K;
    type In = Either<V, T>;
    type Out = (T, Option<V>);
    type State = Vec<(K, (Timestamp, V))>;

    fn process(
        &mut self,
        events: Arrivals<K, Either<V, T>>,
        out: &mut Output<Self::Out>,
    ) -> Result<(), Fault> {
        for Arrival { time, key, value, .. } in events {
            match value {
                Either::Left(value) => {
                    self.values.insert(key, (time, value));
                    self.sweeper.touch(time);
                }
                Either::Right(event) => {
                    let fresh =
                        self.values.get(&key).filter(|it| !self.sweeper.has_lapsed(it.0, time));
                    out.emit(time, (event, fresh.map(|(_, value)| value.clone())));
                }
            }
        }
        Ok(())
    }

    fn advance(&mut self, now: Timestamp, _: &mut Output<Self::Out>) -> Result<(), Fault> {
        if let Some(lapsed) = self.sweeper.lapsed(now) {
            table::prune(&mut self.values, |(since, _)| *since > lapsed);
        }
        Ok(())
    }

    fn release(&mut self, leaves: &dyn Fn(&K) -> bool) -> Self::State {
        table::release(&mut self.values, leaves)
    }

    fn adopt(&mut self, values: Self::State) {
        values.iter().for_each(|(_, (since, _))| self.sweeper.touch(*since));
        self.values.extend(values);
    }

    fn keys_held(&self) -> usize {
        self.values.len()
    }
}
