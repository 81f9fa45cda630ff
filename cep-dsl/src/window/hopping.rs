//! Time windows that overlap.
//!
//! Time is cut into slices wherever a window starts or ends. An event is added to one slice, and
//! the windows share the slices, so a result costs the same however long the window is.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::slice::OpenSlice;
use super::{Reducer, State, Summary, Window};
use crate::aggregate::{Aggregates, Slide};
use crate::slots::Slot;
use crate::{Arrivals, Contract, Fault, IntoSpan, Keyed, Operator, Output, Query, Span, Timestamp};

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

    /// Slices are folded in blocks of this length. Those are fixed in time, so the order in which
    /// one key's floats are summed does not depend on other keys.
    fn block(self) -> Span {
        Span::micros((self.length.as_micros() / self.hop.as_micros()).max(1) * self.hop.as_micros())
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
            open: OpenSlice::default(),
            closed: VecDeque::new(),
            folded_until: Timestamp::BEGINNING,
            sums: Vec::new(),
            by_key: Vec::new(),
        })
    }
}

struct Hop<R: Reducer> {
    reducer: Arc<R>,
    window: Hopping,
    slice: Slice,
    open: OpenSlice<R::Key, State<R>>,
    /// The earlier slices by start, each with a part for every key that had events in it.
    closed: VecDeque<(Timestamp, Vec<Part<State<R>>>)>,
    folded_until: Timestamp,
    /// By slot.
    sums: Vec<Sums<State<R>>>,
    /// The slots in order of their keys, if that matters.
    by_key: Vec<Slot>,
}

type Part<S> = (Slot, S);

#[derive(Serialize, Deserialize)]
struct Sums<S> {
    states: [S; 2],
    parts: u32,
}

/// All that is known of one key.
#[derive(Serialize, Deserialize)]
struct Held<K, S> {
    key: K,
    open: Option<S>,
    sums: Sums<S>,
    parts: Vec<(Timestamp, S)>,
}

impl<R: Reducer> Hop<R> {
    fn make_room(&mut self) {
        let fold = self.reducer.fold();
        let blank = || Sums { states: [fold.blank(), fold.blank()], parts: 0 };
        self.sums.resize_with(self.open.keys().len(), blank);
    }

    fn close_slice(&mut self, out: &mut Output<R::Out>) -> Result<(), Fault> {
        self.make_room();
        let (fold, slice) = (self.reducer.fold(), self.slice);
        let mut parts = Vec::with_capacity(self.open.used().len());
        self.open.close(fold, |slot, _, mut state| {
            let sums = &mut self.sums[slot as usize];
            fold.slide(Slide::Enter, sums.states.each_mut(), &mut state);
            sums.parts += 1;
            parts.push((slot, state));
            Ok(())
        })?;
        if !parts.is_empty() {
            self.closed.push_back((slice.start, parts));
        }
        self.slice = self.window.slice_at(slice.end);
        if slice.ends_window {
            let start = slice.end - self.window.length;
            let active = self.report(start, out)?;
            self.drop_before(start + self.window.hop);
            if self.closed.is_empty() || self.sums.len() > 2 * active {
                // Handing nothing over leaves out the keys that have no parts.
                self.release(&|_| false);
            }
        }
        Ok(())
    }

    /// Gives a window's results, and returns how many there are.
    fn report(&mut self, start: Timestamp, out: &mut Output<R::Out>) -> Result<usize, Fault> {
        let (fold, keys, end) = (self.reducer.fold(), self.open.keys(), start + self.window.length);
        if self.by_key.len() < keys.len() {
            self.by_key.extend(self.by_key.len() as Slot..keys.len() as Slot);
            if out.order_matters() {
                self.by_key.sort_by_key(|&slot| &keys[slot as usize]);
            }
        }
        out.results.reserve(keys.len());
        let mut active = 0;
        for slot in self.by_key.iter().map(|&slot| slot as usize) {
            if self.sums[slot].parts > 0 {
                let value = fold.slid_value(self.sums[slot].states.each_ref())?;
                self.reducer.report(Summary { key: keys[slot].clone(), start, end, value }, out);
                active += 1;
            }
        }
        Ok(active)
    }

    fn drop_before(&mut self, next_start: Timestamp) {
        let (fold, block) = (self.reducer.fold(), self.window.block());
        let mut slide = |step, parts: &mut Vec<Part<State<R>>>| {
            for (slot, part) in parts {
                let sums = &mut self.sums[*slot as usize];
                fold.slide(step, sums.states.each_mut(), part);
                sums.parts -= u32::from(matches!(step, Slide::Leave));
            }
        };
        let entered = next_start.just_before().floor(block) + block;
        if self.folded_until < entered {
            self.folded_until = entered;
            let old = self.closed.partition_point(|(start, _)| *start < entered);
            self.closed.range_mut(..old).rev().for_each(|(_, parts)| slide(Slide::Fold, parts));
            self.closed.range_mut(old..).for_each(|(_, parts)| slide(Slide::Reset, parts));
            self.closed.range_mut(old..).for_each(|(_, parts)| slide(Slide::Remain, parts));
        }
        while let Some((_, mut parts)) = self.closed.pop_front_if(|(start, _)| *start < next_start)
        {
            slide(Slide::Leave, &mut parts);
        }
    }
}

impl<R: Reducer> Operator for Hop<R> {
    type Key = R::Key;
    type In = R::In;
    type Out = R::Out;
    type State = (Slice, Timestamp, Vec<Held<R::Key, State<R>>>);

    fn process(
        &mut self,
        events: Arrivals<R::Key, R::In>,
        out: &mut Output<R::Out>,
    ) -> Result<(), Fault> {
        let mut done = 0;
        while let Some(next) = events.stamps.get(done) {
            self.advance(next.time, out)?;
            self.slice = self.window.slice_at(next.time);
            let inside = done..events.first_from(done, self.slice.end);
            done = inside.end;
            if self.slice.in_window {
                self.open.fill(self.reducer.fold(), &events, inside);
            }
        }
        Ok(())
    }

    fn advance(&mut self, now: Timestamp, out: &mut Output<R::Out>) -> Result<(), Fault> {
        while self.slice.end <= now && !self.open.keys().is_empty() {
            self.close_slice(out)?;
        }
        Ok(())
    }

    fn release(&mut self, leaves: &dyn Fn(&R::Key) -> bool) -> Self::State {
        self.make_room();
        let keys = std::mem::take(&mut self.open).into_keys().zip(std::mem::take(&mut self.sums));
        let mut held: Vec<_> =
            keys.map(|((key, open), sums)| Held { key, open, sums, parts: Vec::new() }).collect();
        for (start, parts) in std::mem::take(&mut self.closed) {
            parts
                .into_iter()
                .for_each(|(slot, part)| held[slot as usize].parts.push((start, part)));
        }
        held.retain(|it| it.open.is_some() || !it.parts.is_empty());
        let (leaving, staying) = held.into_iter().partition(|it| leaves(&it.key));
        self.by_key = Vec::new();
        self.adopt((self.slice, self.folded_until, staying));
        (self.slice, self.folded_until, leaving)
    }

    fn adopt(&mut self, (slice, folded_until, held): Self::State) {
        if slice.end > self.slice.end {
            self.slice = slice;
        }
        self.folded_until = self.folded_until.max(folded_until);
        self.make_room();
        let mut closed = BTreeMap::from_iter(self.closed.drain(..));
        for Held { key, open, sums, parts } in held {
            let slot = self.open.adopt(self.reducer.fold(), &key, open);
            self.sums.push(sums);
            parts
                .into_iter()
                .for_each(|(start, part)| closed.entry(start).or_default().push((slot, part)));
        }
        self.closed.extend(closed);
    }

    fn keys_held(&self) -> usize {
        self.open.keys().len()
    }

    fn contract(&self) -> Contract {
        Contract::remembering(self.window.length)
    }
}
