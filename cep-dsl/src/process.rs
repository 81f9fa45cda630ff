//! Logic of your own, with state and timers for each key.

use std::collections::BTreeSet;
use std::marker::PhantomData;
use std::sync::Arc;

use crate::table::{self, Table};
use crate::{
    Arrival, Arrivals, Contract, Data, Fault, Key, Keyed, Operator, Output, Query, Shared, Span,
    Timestamp,
};

/// A state machine that runs once for each key. Its state and timers move between hosts with it.
pub trait Process: Shared + Sized {
    /// What events are grouped by.
    type Key: Key;
    /// The events it takes.
    type In: Data;
    /// The results it gives.
    type Out: Data;
    /// What it remembers about one key, until [`Context::forget`].
    type State: Data + Default;

    /// Handles the key's next event.
    fn on_event(&self, event: Self::In, context: &mut Context<'_, Self>);

    /// Handles a timer, before any event of that time or later.
    fn on_timer(&self, _context: &mut Context<'_, Self>) {}

    /// How long after its last event a key is sure to be forgotten, if ever. With time per key, the
    /// engine remembers each key's producer for this long.
    fn memory(&self) -> Option<Span> {
        None
    }
}

/// What a [`Process`] can see and do for one key.
pub struct Context<'a, P: Process> {
    /// The key's state.
    pub state: &'a mut P::State,
    key: &'a P::Key,
    now: Timestamp,
    result_time: Timestamp,
    timers: &'a mut BTreeSet<(Timestamp, P::Key)>,
    out: &'a mut Output<P::Out>,
    forgotten: bool,
}

impl<P: Process> Context<'_, P> {
    /// The key.
    pub fn key(&self) -> &P::Key {
        self.key
    }

    /// The time of the event or timer.
    pub fn now(&self) -> Timestamp {
        self.now
    }

    /// Gives a result. It has the time of the event, or the last instant before the timer.
    pub fn emit(&mut self, result: P::Out) {
        self.out.emit(self.result_time, result);
    }

    /// Asks for one call of [`Process::on_timer`] when event time reaches `at`, or at the next
    /// instant if it already has. Closing fires the timers that are set, but none that those set.
    pub fn set_timer(&mut self, at: Timestamp) {
        self.timers.insert((at.max(self.now + Span::TICK), self.key.clone()));
    }

    /// Withdraws the timer for that time.
    pub fn cancel_timer(&mut self, at: Timestamp) {
        self.timers.remove(&(at, self.key.clone()));
    }

    /// Frees the key's state when this call returns. Its timers stay.
    pub fn forget(&mut self) {
        self.forgotten = true;
    }
}

impl<K: Key, T: Data> Keyed<K, T> {
    /// Runs a [`Process`] for each key.
    pub fn process<P: Process<Key = K, In = T>>(&self, process: P) -> Query<P::Out> {
        self.run_process("process", None, process)
    }

    /// Carries a state from each event of a key to the next, and gives a result for each.
    pub fn scan<S: Data + Default, Out: Data>(
        &self,
        step: impl Fn(&mut S, T) -> Out + Shared,
    ) -> Query<Out> {
        self.run_process("scan", None, Scan { step, types: PhantomData })
    }

    /// Passes an event, then drops those with the same key that follow it within `span`.
    pub fn dedup(&self, span: impl crate::IntoSpan) -> Query<T> {
        let span = span.into_span();
        self.run_process("dedup", span.flaw_as("a span"), Dedup { span, types: PhantomData })
    }

    fn run_process<P>(&self, name: &str, flaw: Option<String>, process: P) -> Query<P::Out>
    where
        P: Process<Key = K, In = T>,
    {
        let process = Arc::new(process);
        self.inputs().into_query(name, flaw, move || PerKey {
            process: process.clone(),
            states: Table::default(),
            timers: BTreeSet::new(),
        })
    }
}

struct PerKey<P: Process> {
    process: Arc<P>,
    states: Table<P::Key, P::State>,
    timers: BTreeSet<(Timestamp, P::Key)>,
}

impl<P: Process> PerKey<P> {
    fn call(
        &mut self,
        key: P::Key,
        now: Timestamp,
        event: Option<P::In>,
        out: &mut Output<P::Out>,
    ) {
        let revived = event.is_none() && !self.states.contains_key(&key);
        let state = self.states.entry(key.clone()).or_default();
        let result_time = if event.is_some() { now } else { now.just_before() };
        let timers = &mut self.timers;
        let mut context =
            Context { state, key: &key, now, result_time, timers, out, forgotten: false };
        match event {
            Some(event) => self.process.on_event(event, &mut context),
            None => self.process.on_timer(&mut context),
        }
        // A timer alone must not bring back a key that was forgotten.
        let bytes = |state: &P::State| postcard::to_stdvec(state).ok();
        if context.forgotten || (revived && bytes(context.state) == bytes(&P::State::default())) {
            self.states.swap_remove(&key);
        }
    }
}

impl<P: Process> Operator for PerKey<P> {
    type Key = P::Key;
    type In = P::In;
    type Out = P::Out;
    type State = (Vec<(P::Key, P::State)>, Vec<(Timestamp, P::Key)>);

    fn process(
        &mut self,
        events: Arrivals<P::Key, P::In>,
        out: &mut Output<P::Out>,
    ) -> Result<(), Fault> {
        for Arrival { time, key, value, .. } in events {
            self.advance(time, out)?;
            self.call(key, time, Some(value), out);
        }
        Ok(())
    }

    fn advance(&mut self, now: Timestamp, out: &mut Output<P::Out>) -> Result<(), Fault> {
        // A timer that sets itself again would keep a closed stream going for ever.
        let set_before_closing = (now == Timestamp::END).then(|| self.timers.clone());
        while self.timers.first().is_some_and(|(at, _)| *at <= now)
            && let Some(timer) = self.timers.pop_first()
        {
            if set_before_closing.as_ref().is_none_or(|set| set.contains(&timer)) {
                self.call(timer.1, timer.0, None, out);
            }
        }
        Ok(())
    }

    fn release(&mut self, leaves: &dyn Fn(&P::Key) -> bool) -> Self::State {
        let timers = self.timers.extract_if(.., |(_, key)| leaves(key)).collect();
        (table::release(&mut self.states, leaves), timers)
    }

    fn adopt(&mut self, (states, timers): Self::State) {
        self.states.extend(states);
        self.timers.extend(timers);
    }

    fn keys_held(&self) -> usize {
        self.states.len()
    }

    fn contract(&self) -> Contract {
        Contract { memory: self.process.memory(), ..Contract::default() }
    }
}

struct Scan<K, T, S, F> {
    step: F,
    types: PhantomData<fn(K, T, S)>,
}

impl<K: Key, T: Data, S: Data + Default, Out: Data, F> Process for Scan<K, T, S, F>
where
    F: Fn(&mut S, T) -> Out + Shared,
{
    type Key = K;
    type In = T;
    type Out = Out;
    type State = S;

    fn on_event(&self, event: T, context: &mut Context<'_, Self>) {
        let result = (self.step)(context.state, event);
        context.emit(result);
    }
}

struct Dedup<K, T> {
    span: Span,
    types: PhantomData<fn(K, T)>,
}

impl<K: Key, T: Data> Process for Dedup<K, T> {
    type Key = K;
    type In = T;
    type Out = T;
    type State = bool;

    fn on_event(&self, event: T, context: &mut Context<'_, Self>) {
        if !std::mem::replace(context.state, true) {
            context.set_timer(context.now() + self.span);
            context.emit(event);
        }
    }

    fn on_timer(&self, context: &mut Context<'_, Self>) {
        context.forget();
    }

    fn memory(&self) -> Option<Span> {
        Some(self.span)
    }
}
