//! One event becomes several.

use std::marker::PhantomData;
use std::sync::Arc;

use crate::{
    Arrival, Arrivals, Contract, Data, Fault, Keyed, Operator, Output, Query, Shared, Span,
    Timestamp,
};

impl<T: Data> Query<T> {
    /// Turns each event into any number of others, which keep its time and their order. They are a
    /// stream of their own.
    pub fn flat_map<I>(&self, expand: impl Fn(T) -> I + Shared) -> Query<I::Item>
    where
        I: IntoIterator<Item: Data>,
    {
        let expand = Arc::new(expand);
        let make = move || FlatMap { expand: expand.clone(), events: PhantomData };
        Keyed::whole(self.clone()).time_per_key().apply("flat_map", make)
    }
}

/// It keeps nothing, but is an [`Operator`] so that each result gets its own place in the order.
struct FlatMap<T, F> {
    expand: Arc<F>,
    events: PhantomData<fn(T)>,
}

impl<T: Data, I: IntoIterator<Item: Data>, F: Fn(T) -> I + Shared> Operator for FlatMap<T, F> {
    type Key = ();
    type In = T;
    type Out = I::Item;
    type State = ();

    fn process(&mut self, events: Arrivals<(), T>, out: &mut Output<I::Item>) -> Result<(), Fault> {
        for Arrival { time, value, .. } in events {
            (self.expand)(value).into_iter().for_each(|result| out.emit(time, result));
        }
        Ok(())
    }

    fn advance(&mut self, _: Timestamp, _: &mut Output<I::Item>) -> Result<(), Fault> {
        Ok(())
    }

    fn release(&mut self, _: &dyn Fn(&()) -> bool) {}

    fn adopt(&mut self, (): ()) {}

    fn keys_held(&self) -> usize {
        0
    }

    fn contract(&self) -> Contract {
        Contract { eager: true, ..Contract::remembering(Span::ZERO) }
    }
}
