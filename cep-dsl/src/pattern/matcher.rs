//! The operator behind every pattern.
//!
//! An event looks up only the runs that wait for a step which it fits, so its cost does not grow
//! with the others. Runs that time out in silence are found lazily, by the next look or a sweep.

use std::collections::HashSet;
use std::sync::Arc;

use smallvec::SmallVec;

use super::automaton::Automaton;
use super::book::{Book, Needs, Now, Rules};
use super::report::{Ending, Finished, Floor, Report, Reporter};
use super::runs::Run;
use super::steps::Steps;
use crate::slots::{Slot, Slots};
use crate::{Arrivals, Contract, Fault, Key, Operator, Output, Span, Timestamp};

/// How many events or deadlines ahead the runs that they will touch are loaded into the cache.
const LOOKAHEAD: usize = 8;

pub(super) struct Matcher<K, S: Steps<K>, R> {
    pattern: Arc<(Rules<S>, R)>,
    keys: Slots<K>,
    book: Book<S::Captures>,
    reporter: Reporter<K>,
    events_seen: u64,
    /// Memory is to be given back, which can be done only between batches.
    is_sparse: bool,
}

/// An event of the batch that some step may take.
#[derive(Clone, Copy, Default)]
struct Candidate {
    at: u32,
    key: Slot,
    /// A bit for each step that it fits.
    fits: u32,
}

impl<K: Key, S: Steps<K>, R: Report<K, S::Captures>> Matcher<K, S, R> {
    pub fn new(pattern: Arc<(Rules<S>, R)>) -> Self {
        let Rules { automaton, within, skip, .. } = &pattern.0;
        let book = Book::new(Needs::of(automaton, R::TIMEOUTS, R::COUNTS), *within);
        let reporter = Reporter::new(*skip, *within, automaton.ends_in_doubt());
        Self { pattern, keys: Slots::default(), book, reporter, events_seen: 0, is_sparse: false }
    }

    /// Leaves out the events that fit no step, and those that can open no match for a key that has
    /// none.
    fn candidates(&mut self, events: &Arrivals<K, S::Event>) -> Vec<Candidate> {
        let (steps, needs) = (&self.pattern.0.steps, self.book.needs);
        let (mut candidates, mut count) = (vec![Candidate::default(); events.len()], 0);
        let mut consider = |at: usize, port, event| {
            // Written either way, which leaves the processor no branch to guess.
            let fits = steps.fits(port, event) | needs.awaited & 1 << S::COUNT;
            candidates[count] = Candidate { at: at as u32, key: 0, fits };
            count += usize::from(fits != 0);
        };
        let each = events.values.iter().enumerate();
        match events.routes[..] {
            [route] => each.for_each(|(at, event)| consider(at, route.port, event)),
            _ => each.for_each(|(at, event)| consider(at, events.routes[at].port, event)),
        }
        candidates.truncate(count);

        let known = self.keys.keys().len();
        candidates.retain_mut(|candidate| {
            let key = &events.keys[candidate.at as usize];
            let opens = || candidate.fits & needs.opening != 0 || events.routes.len() > 1;
            let slot = self.keys.find(key).or_else(|| opens().then(|| self.keys.find_or_add(key)));
            slot.inspect(|&slot| candidate.key = slot).is_some()
        });
        let (book, keys) = (&mut self.book, self.keys.keys().len());
        book.index.make_room(keys);
        book.filings_until_sweep = book.filings_until_sweep.saturating_sub(keys - known);
        book.pace(self.pattern.0.max_open);
        if let Some(last) = candidates.last() {
            book.sweeper.touch(events.stamps[last.at as usize].time);
        }
        candidates
    }

    /// Handles one event, which fits these steps. `copy_for` gives it as a step sees it.
    #[inline(always)]
    fn on_event<'a>(
        &mut self,
        (rules, report): &(Rules<S>, R),
        (time, key, fits): (Timestamp, Slot, u32),
        copy_for: impl Fn(usize) -> &'a S::Event,
        out: &mut Output<R::Out>,
    ) -> Result<(), Fault> {
        self.events_seen += 1;
        let (book, now) = (&mut self.book, Now { time, number: self.events_seen, key });
        if fits & book.needs.awaited != 0 {
            for step in by_priority(fits & book.needs.awaited, &rules.automaton) {
                book.offer(rules, step, copy_for(step), now);
            }
            book.file_moved(rules)?;
        }
        for step in by_priority(fits & book.needs.opening, &rules.automaton) {
            if book.open(rules, step, copy_for(step), now) {
                break;
            }
        }
        if !book.finished.is_empty() {
            self.reporter.report(report, self.keys.keys(), book, out)?;
        }
        if book.filings_until_sweep == 0 {
            self.is_sparse = book.sweep(rules, time, self.keys.keys().len());
            if book.slab.open() > rules.max_open {
                return Err(too_many(rules.max_open));
            }
        }
        Ok(())
    }

    /// For events that all came one way.
    fn on_single_stream(
        &mut self,
        events: &Arrivals<K, S::Event>,
        candidates: &[Candidate],
        out: &mut Output<R::Out>,
    ) -> Result<(), Fault> {
        let (pattern, needs) = (self.pattern.clone(), self.book.needs);
        let mut timed_until = Timestamp::BEGINNING;
        for (done, &Candidate { at, key, fits }) in candidates.iter().enumerate() {
            if let Some(ahead) = candidates.get(done + LOOKAHEAD) {
                let steps = ahead.fits & needs.awaited & !needs.indexed;
                let places = self.book.index.first_places(
                    ahead.key,
                    steps.trailing_zeros() % u32::BITS,
                    steps != 0,
                );
                places.into_iter().for_each(|place| self.book.slab.prefetch(place));
            }
            let (time, event) = (events.stamps[at as usize].time, &events.values[at as usize]);
            if needs.timed && std::mem::replace(&mut timed_until, time) < time {
                self.time_out(time, out)?;
            }
            self.on_event(&pattern, (time, key, fits), |_| event, out)?;
        }
        Ok(())
    }

    /// An event that several of the pattern's streams pass comes once on each, and is one event.
    fn on_merged_streams(
        &mut self,
        events: &Arrivals<K, S::Event>,
        candidates: &mut [Candidate],
        out: &mut Output<R::Out>,
    ) -> Result<(), Fault> {
        let pattern = self.pattern.clone();
        let port = |candidate: &Candidate| events.route(candidate.at as usize).port;
        for tied in
            candidates.chunk_by_mut(|a, b| events.rank(a.at as usize) == events.rank(b.at as usize))
        {
            let time = events.stamps[tied[0].at as usize].time;
            self.time_out(time, out)?;
            let mut rest = SmallVec::<[_; 4]>::from_slice(tied);
            while let Some(&first) = rest.first() {
                // Two on one port are two events, such as two maps of one stream give.
                let mut copies = SmallVec::<[Candidate; 4]>::new();
                rest.retain(|other| {
                    let is_copy = other.key == first.key
                        && copies.iter().all(|copy| port(copy) != port(other));
                    copies.extend(is_copy.then_some(*other));
                    !is_copy
                });
                let fits = copies.iter().fold(0, |all, copy| all | copy.fits);
                let copy_for = |step: usize| {
                    let copy = copies.iter().find(|copy| copy.fits >> step & 1 == 1);
                    &events.values[copy.unwrap_or(&first).at as usize]
                };
                self.on_event(&pattern, (time, first.key, fits), copy_for, out)?;
            }
        }
        Ok(())
    }

    /// Ends the runs whose time is up at `now`.
    fn time_out(&mut self, now: Timestamp, out: &mut Output<R::Out>) -> Result<(), Fault> {
        let (book, (rules, report)) = (&mut self.book, &*self.pattern);
        let lapsed = rules.lapsed_by(now);
        while let Some(&(start, ..)) = book.deadlines.peek().filter(|due| due.0 <= lapsed) {
            let end = rules.within.map_or(Timestamp::LATEST, |span| (start + span).just_before());
            while let Some((_, id, place)) = book.deadlines.pop_if(|due| due.0 == start) {
                if let Some(&(.., later)) = book.deadlines.upcoming(LOOKAHEAD) {
                    book.slab.prefetch(later);
                }
                let run = &book.slab[place];
                if run.id == id {
                    let state = rules.automaton.states[run.state as usize];
                    let time =
                        if state.may_end && !state.awaits_absence { run.last_time } else { end };
                    let ending = if state.may_end { Ending::Matched } else { Ending::TimedOut };
                    book.finished.push(Finished { place, time, ending });
                }
            }
            book.finished.reverse();
            self.reporter.report(report, self.keys.keys(), book, out)?;
        }
        Ok(())
    }
}

#[cold]
fn too_many(limit: usize) -> Fault {
    Fault::new(format!(
        "over {limit} matches are open at once: narrow the pattern, count its matches, or raise `max_open`"
    ))
}

/// The steps whose bits are set, in the order in which they are offered an event.
#[inline(always)]
fn by_priority(mut steps: u32, automaton: &Automaton) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let step = match steps {
            0 => return None,
            _ if steps.is_power_of_two() => steps.trailing_zeros() as usize,
            _ => *automaton.priority.iter().find(|&&step| steps >> step & 1 == 1)?,
        };
        steps &= !(1 << step);
        Some(step)
    })
}

/// How many events and runs have been numbered, the runs, and what skip rules remember.
type Handover<K, C> = ([u64; 2], Vec<(K, Run<C>)>, Vec<(K, Floor)>);

impl<K: Key, S: Steps<K>, R: Report<K, S::Captures>> Operator for Matcher<K, S, R> {
    type Key = K;
    type In = S::Event;
    type Out = R::Out;
    type State = Handover<K, S::Captures>;

    fn process(
        &mut self,
        events: Arrivals<K, S::Event>,
        out: &mut Output<R::Out>,
    ) -> Result<(), Fault> {
        let mut candidates = self.candidates(&events);
        if events.routes.iter().all(|route| route.path == events.routes[0].path) {
            self.on_single_stream(&events, &candidates, out)
        } else {
            self.on_merged_streams(&events, &mut candidates, out)
        }
    }

    fn advance(&mut self, now: Timestamp, out: &mut Output<R::Out>) -> Result<(), Fault> {
        self.time_out(now, out)?;
        if self.book.sweeper.lapsed(now).is_some() {
            self.is_sparse = self.book.sweep(&self.pattern.0, now, self.keys.keys().len());
        }
        if std::mem::take(&mut self.is_sparse) {
            // Handing nothing over packs what stays.
            self.release(&|_| false);
        }
        self.reporter.sweep(now);
        Ok(())
    }

    fn release(&mut self, leaves: &dyn Fn(&K) -> bool) -> Self::State {
        let numbered = [self.events_seen, self.book.runs_made];
        let blank = Book::new(self.book.needs, self.pattern.0.within);
        let (keys, book) =
            (std::mem::take(&mut self.keys), std::mem::replace(&mut self.book, blank));
        let runs = book.slab.into_runs().map(|run| (keys.keys()[run.key as usize].clone(), run));
        let (leaving, staying) = runs.partition(|(key, _)| leaves(key));
        self.adopt((numbered, staying, Vec::new()));
        (numbered, leaving, self.reporter.release(leaves))
    }

    fn adopt(&mut self, ([events_seen, runs_made], mut runs, floors): Self::State) {
        let book = &mut self.book;
        (self.events_seen, book.runs_made) =
            (self.events_seen.max(events_seen), book.runs_made.max(runs_made));
        runs.sort_by_key(|(_, run)| run.id);
        for (key, run) in runs {
            let key = self.keys.find_or_add(&key);
            book.index.make_room(self.keys.keys().len());
            book.sweeper.touch(run.start);
            let place = book.slab.insert(Run { key, ..run });
            book.enrol(&self.pattern.0, place);
        }
        self.reporter.adopt(floors);
    }

    fn keys_held(&self) -> usize {
        self.keys.keys().iter().chain(self.reporter.keys()).collect::<HashSet<_>>().len()
    }

    fn contract(&self) -> Contract {
        let Rules { automaton, within, .. } = &self.pattern.0;
        let lag =
            if automaton.ends_in_doubt() { within.unwrap_or(Span::LONGEST) } else { Span::ZERO };
        Contract { lag, memory: *within, ..Contract::default() }
    }
}
