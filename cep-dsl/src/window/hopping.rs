//! Time windows that overlap.
//!
//! Time is cut into slices wherever a window starts or ends. An event is added to one slice, and
//! the windows share the slices, so a result costs the same however long the window is.

use std::collections::VecDeque;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Reducer, Slider, State, Summary, Window};
use crate::aggregate::Aggregates;
use crate::table::{self, Table};
use crate::{Arrival, Contract, Fault, IntoSpan, Keyed, Operator, Output, Query, Span, Timestamp};

/// The most windows that one event may fall in.
const MAX_OVERLAP: i64 = 1_000_000;

/// See [`hopping`].
#[derive(Clone, Copy, Debug)]
pub struct Hopping {
    length: Span,
    hop: Span,
}

/// Windows of one length, of which a new one starts at every hop.
pub fn hopping(length: impl IntoSpan, hop: impl IntoSpan) -> Hopping {
    Hopping { length: length.into_span(), hop: hop.into_span() }
}

impl Hopping {
    fn flaw(self) -> Option<String> {
        let Self { length, hop } = self;
        length.flaw_as("a window").or_else(|| hop.flaw_as("a hop")).or_else(|| {
            (length.as_micros() / hop.as_micros() > MAX_OVERLAP).then(|| {
                format!("{length} every {hop} puts an event in over {MAX_OVERLAP} windows")
            })
        })
    }

    fn slice_at(self, time: Timestamp) -> Slice {
        let (last_start, last_end) =
            (time.floor(self.hop), (time - self.length).floor(self.hop) + self.length);
        Slice {
            start: last_start.max(last_end),
            end: last_start.min(last_end) + self.hop,
            ends_window: last_end <= last_start,
            in_window: time < last_start + self.length,
        }
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Slice {
    start: Timestamp,
    end: Timestamp,
    ends_window: bool,
    /// False between windows that are shorter than their hop.
    in_window: bool,
}

impl Window for Hopping {
    fn build<R: Reducer>(self, stream: &Keyed<R::Key, R::In>, reducer: R) -> Query<R::Out> {
        let reducer = Arc::new(reducer);
        stream.inputs().into_query("window", self.flaw(), move || Hop {
            reducer: reducer.clone(),
            window: self,
            slice: self.slice_at(Timestamp::EARLIEST - self.hop),
            open: Table::default(),
            closed: Vec::new(),
        })
    }
}

struct Hop<R: Reducer> {
    reducer: Arc<R>,
    window: Hopping,
    slice: Slice,
    /// The open slice of each key. Every event touches it, so it is kept apart and small.
    open: Table<R::Key, Open<State<R>>>,
    /// The earlier slices of each key, in the order of `open`.
    closed: Vec<Closed<Slider<R>>>,
}

#[derive(Serialize, Deserialize)]
struct Open<S> {
    state: S,
    used: bool,
}

#[derive(Serialize, Deserialize)]
struct Closed<S> {
    slider: S,
    starts: VecDeque<Timestamp>,
}

impl<R: Reducer> Hop<R> {
    fn close_slice(&mut self, out: &mut Output<R::Out>) -> Result<(), Fault> {
        let (fold, slice) = (self.reducer.fold(), self.slice);
        let (start, end) = (slice.end - self.window.length, slice.end);
        let next_start = start + self.window.hop;
        if slice.ends_window && out.order_matters() && !self.open.keys().is_sorted() {
            let mut keys = self.drain();
            keys.sort_by(|a, b| a.0.cmp(&b.0));
            self.extend(keys);
            return self.close_slice(out);
        }
        out.results.reserve(self.closed.len());
        let mut idle = 0;
        for ((key, open), closed) in self.open.iter_mut().zip(&mut self.closed) {
            if std::mem::take(&mut open.used) {
                fold.slide_in(&mut closed.slider, std::mem::replace(&mut open.state, fold.blank()));
                closed.starts.push_back(slice.start);
            }
            if slice.ends_window && !closed.starts.is_empty() {
                let value = fold.slid_value(&closed.slider)?;
                self.reducer.report(Summary { key: key.clone(), start, end, value }, out);
                while closed.starts.pop_front_if(|oldest| *oldest < next_start).is_some() {
                    fold.slide_out(&mut closed.slider);
                }
            }
            idle += usize::from(closed.starts.is_empty());
        }
        if 4 * idle > self.closed.len() {
            let mut busy = self.closed.iter().map(|closed| !closed.starts.is_empty());
            table::prune(&mut self.open, |_| busy.next() == Some(true));
            self.closed.retain(|closed| !closed.starts.is_empty());
            self.closed.shrink_to(self.open.capacity());
        }
        self.slice = self.window.slice_at(slice.end);
        Ok(())
    }

    fn drain(&mut self) -> Vec<Held<R>> {
        let keys = self.open.drain(..).zip(self.closed.drain(..));
        keys.map(|((key, open), closed)| (key, open, closed)).collect()
    }

    fn extend(&mut self, keys: Vec<Held<R>>) {
        for (key, open, closed) in keys {
            self.open.insert(key, open);
            self.closed.push(closed);
        }
    }
}

type Held<R> = (<R as Reducer>::Key, Open<State<R>>, Closed<Slider<R>>);

impl<R: Reducer> Operator for Hop<R> {
    type Key = R::Key;
    type In = R::In;
    type Out = R::Out;
    type State = (Slice, Vec<Held<R>>);

    fn process(
        &mut self,
        events: Vec<Arrival<R::Key, R::In>>,
        out: &mut Output<R::Out>,
    ) -> Result<(), Fault> {
        let mut events = &events[..];
        while let Some(first) = events.first() {
            self.advance(first.time, out)?;
            self.slice = self.window.slice_at(first.time);
            let inside;
            (inside, events) = events.split_at(events.partition_point(|e| e.time < self.slice.end));
            if !self.slice.in_window {
                continue;
            }
            let fold = self.reducer.fold();
            for event in inside {
                let index = self.open.get_index_of(&event.key).unwrap_or_else(|| {
                    self.closed.push(Closed { slider: fold.slider(), starts: VecDeque::new() });
                    let open = Open { state: fold.blank(), used: false };
                    self.open.insert_full(event.key.clone(), open).0
                });
                let open = &mut self.open[index];
                fold.include(&mut open.state, &event.value);
                open.used = true;
            }
        }
        Ok(())
    }

    fn advance(&mut self, now: Timestamp, out: &mut Output<R::Out>) -> Result<(), Fault> {
        while self.slice.end <= now && !self.open.is_empty() {
            self.close_slice(out)?;
        }
        Ok(())
    }

    fn release(&mut self, leaves: &dyn Fn(&R::Key) -> bool) -> Self::State {
        let busy = |(_, open, closed): &Held<R>| open.used || !closed.starts.is_empty();
        let (leaving, staying) =
            self.drain().into_iter().filter(busy).partition(|it| leaves(&it.0));
        self.extend(staying);
        (self.slice, leaving)
    }

    fn adopt(&mut self, (slice, keys): Self::State) {
        if slice.end > self.slice.end {
            self.slice = slice;
        }
        self.extend(keys);
    }

    fn keys_held(&self) -> usize {
        self.open.len()
    }

    fn contract(&self) -> Contract {
        Contract::remembering(self.window.length)
    }
}
