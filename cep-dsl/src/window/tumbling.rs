//! Time windows that follow one another without overlap.

use std::sync::Arc;

use chrono::{NaiveDate, NaiveTime, TimeDelta, TimeZone};

use super::slice::OpenSlice;
use super::{Reducer, State, Summary, Window};
use crate::aggregate::Aggregates;
use crate::{
    Arrivals, Contract, Fault, IntoSpan, Keyed, Operator, Output, Query, Shared, Span, Timestamp,
};

/// See [`tumbling`].
#[derive(Clone, Copy, Debug)]
pub struct Tumbling(pub(crate) Span);

/// Windows of one length, each starting where the last one ends.
pub fn tumbling(length: impl IntoSpan) -> Tumbling {
    Tumbling(length.into_span())
}

/// The start and end of the window that holds a time.
type Calendar = Arc<dyn Fn(Timestamp) -> (Timestamp, Timestamp) + Send + Sync>;

/// See [`days`].
#[derive(Clone)]
pub struct Days(Calendar);

/// One window for each calendar day of a time zone, however many hours it has.
pub fn days<Zone: TimeZone + Shared>(zone: Zone) -> Days {
    // Where clocks skip midnight, or a whole day, the day starts with the first time that exists.
    let start_of = move |zone: &Zone, day: NaiveDate| {
        let tries = (0..=25 * 60).map(TimeDelta::minutes);
        let local =
            tries.filter_map(|later| day.and_time(NaiveTime::MIN).checked_add_signed(later));
        local.filter_map(|at| zone.from_local_datetime(&at).earliest()).map(Timestamp::from).next()
    };
    Days(Arc::new(move |time| {
        let utc_day = time.to_utc().date_naive();
        let near = (-2..=3).filter_map(|days| utc_day.checked_add_signed(TimeDelta::days(days)));
        let starts: Vec<_> = near.filter_map(|day| start_of(&zone, day)).collect();
        let start = starts.iter().rfind(|start| **start <= time);
        let end = starts.iter().find(|start| **start > time);
        (*start.unwrap_or(&Timestamp::EARLIEST), *end.unwrap_or(&(Timestamp::LATEST + Span::TICK)))
    }))
}

impl Window for Tumbling {
    fn build<R: Reducer>(self, stream: &Keyed<R::Key, R::In>, reducer: R) -> Query<R::Out> {
        let Self(length) = self;
        let calendar = move |time: Timestamp| (time.floor(length), time.floor(length) + length);
        build(stream, reducer, Arc::new(calendar), length)
    }
}

impl Window for Days {
    fn build<R: Reducer>(self, stream: &Keyed<R::Key, R::In>, reducer: R) -> Query<R::Out> {
        build(stream, reducer, self.0, Span::days(2))
    }
}

fn build<R: Reducer>(
    stream: &Keyed<R::Key, R::In>,
    reducer: R,
    calendar: Calendar,
    longest: Span,
) -> Query<R::Out> {
    let reducer = Arc::new(reducer);
    stream.inputs().into_query("window", longest.flaw_as("a window"), move || Tumble {
        reducer: reducer.clone(),
        calendar: calendar.clone(),
        longest,
        start: Timestamp::BEGINNING,
        end: Timestamp::BEGINNING,
        open: OpenSlice::default(),
    })
}

/// Input is in order, so one window is open at a time.
struct Tumble<R: Reducer> {
    reducer: Arc<R>,
    calendar: Calendar,
    longest: Span,
    start: Timestamp,
    end: Timestamp,
    open: OpenSlice<R::Key, State<R>>,
}

impl<R: Reducer> Tumble<R> {
    fn close(&mut self, out: &mut Output<R::Out>) -> Result<(), Fault> {
        let (fold, start, end) = (self.reducer.fold(), self.start, self.end);
        let active = self.open.used().len();
        if out.order_matters() {
            self.open.sort_used();
        }
        out.results.reserve(active);
        self.open.close(fold, |_, key, state| {
            let value = fold.value(&state)?;
            self.reducer.report(Summary { key: key.clone(), start, end, value }, out);
            Ok(())
        })?;
        // Keys stay from one window to the next while most return, which spares inserting them.
        if self.open.keys().len() > 4 * active {
            self.open = OpenSlice::default();
        }
        Ok(())
    }
}

impl<R: Reducer> Operator for Tumble<R> {
    type Key = R::Key;
    type In = R::In;
    type Out = R::Out;
    type State = (Timestamp, Timestamp, Vec<(R::Key, State<R>)>);

    fn process(
        &mut self,
        events: Arrivals<R::Key, R::In>,
        out: &mut Output<R::Out>,
    ) -> Result<(), Fault> {
        let mut done = 0;
        while let Some(next) = events.stamps.get(done) {
            if next.time >= self.end {
                self.close(out)?;
                (self.start, self.end) = (self.calendar)(next.time);
            }
            let inside = done..events.first_from(done, self.end);
            done = inside.end;
            self.open.fill(self.reducer.fold(), &events, inside);
        }
        Ok(())
    }

    fn advance(&mut self, now: Timestamp, out: &mut Output<R::Out>) -> Result<(), Fault> {
        if now >= self.end && !self.open.keys().is_empty() {
            self.close(out)?;
            self.open = OpenSlice::default();
        }
        Ok(())
    }

    fn release(&mut self, leaves: &dyn Fn(&R::Key) -> bool) -> Self::State {
        let states = std::mem::take(&mut self.open)
            .into_keys()
            .filter_map(|(key, state)| Some((key, state?)));
        let (leaving, staying) = states.partition(|(key, _)| leaves(key));
        self.adopt((self.start, self.end, staying));
        (self.start, self.end, leaving)
    }

    fn adopt(&mut self, (start, end, states): Self::State) {
        (self.start, self.end) = (self.start.max(start), self.end.max(end));
        for (key, state) in states {
            self.open.adopt(self.reducer.fold(), &key, Some(state));
        }
    }

    fn keys_held(&self) -> usize {
        self.open.keys().len()
    }

    fn contract(&self) -> Contract {
        Contract::remembering(self.longest)
    }
}
