//! The operator behind every pattern.
//!
//! An event looks up only the runs that wait for a step which it fits, so its cost does not grow
//! with the others. Runs that time out in silence are found lazily, by the next look or a sweep.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use foldhash::fast::RandomState;

use super::automaton::Automaton;
use super::book::{Book, Candidate, Needs, Rules, Wave};
use super::report::{Ending, Finished, Floor, Report, Reporter, Turn};
use super::runs::Run;
use super::steps::Steps;
use crate::slots::Slots;
use crate::{Arrivals, Contract, Fault, Key, Operator, Output, Span, Timestamp, bits};

/// The runs that a wave touches should stay in the processor's nearest cache.
const LONGEST_WAVE: usize = 256;

pub(super) struct Matcher<K, S: Steps<K>, R> {
    pattern: Arc<(Rules<S>, R)>,
    keys: Slots<K>,
    book: Book<S::Captures>,
    reporter: Reporter<K>,
    events_seen: u64,
    /// By key: the low bits of the number of its latest event.
    latest: Vec<u32>,
    /// Memory is to be given back, which can be done only between batches.
    is_sparse: bool,
}

/// An event that several of a pattern's streams pass comes once on each, and is one candidate. These
/// are its copies, by that candidate's place in the batch.
type Copies = HashMap<u32, Vec<Candidate>, RandomState>;

impl<K: Key, S: Steps<K>, R: Report<K, S::Captures>> Matcher<K, S, R> {
    pub fn new(pattern: Arc<(Rules<S>, R)>) -> Self {
        let Rules { automaton, within, skip, .. } = &pattern.0;
        let book = Book::new(Needs::of(automaton, R::TIMEOUTS, R::COUNTS), *within);
        let reporter = Reporter::new(*skip, *within, automaton.ends_in_doubt());
        Self {
            pattern,
            keys: Slots::default(),
            book,
            reporter,
            events_seen: 0,
            latest: Vec::new(),
            is_sparse: false,
        }
    }

    /// Leaves out the events that fit no step, and those that can open no match for a key that has
    /// none.
    fn candidates(&mut self, events: &Arrivals<K, S::Event>) -> Vec<Candidate> {
        let (steps, needs) = (&self.pattern.0.steps, self.book.needs);
        let fits = |port, event| steps.fits(port, event) | needs.awaited & 1 << S::COUNT;
        let fits: Vec<u32> = match self.pattern.0.streams {
            1 => events.values.iter().map(|it| fits(None, it)).collect(),
            _ => (events.values.iter().enumerate())
                .map(|(at, it)| fits(Some(events.route(at).port), it))
                .collect(),
        };
        let known = self.keys.keys().len();
        let mut candidates = Vec::with_capacity(events.len());
        let candidate = |at: usize| Candidate {
            time: events.stamps[at].time,
            at: at as u32,
            key: 0,
            fits: fits[at],
        };
        bits::for_each_passing(&fits, |fits| *fits != 0, |at| candidates.push(candidate(at)));

        // With several streams, a copy that opens a match may come after one that does not.
        let opening = if events.routes.len() > 1 { u32::MAX } else { needs.opening };
        let mut unknown = false;
        for candidate in &mut candidates {
            let key = &events.keys[candidate.at as usize];
            match self.keys.find(key) {
                Some(slot) => candidate.key = slot,
                None if candidate.fits & opening != 0 => candidate.key = self.keys.find_or_add(key),
                None => (candidate.fits, unknown) = (0, true),
            }
        }
        if unknown {
            candidates.retain(|candidate| candidate.fits != 0);
        }

        let (book, keys) = (&mut self.book, self.keys.keys().len());
        book.index.make_room(keys);
        self.latest.resize(keys, 0);
        book.filings_until_sweep = book.filings_until_sweep.saturating_sub(keys - known);
        book.pace(self.pattern.0.max_open);
        if let Some(last) = candidates.last() {
            book.sweeper.touch(last.time);
        }
        candidates
    }

    /// How many of these events can form the next wave.
    #[inline(never)]
    fn wave_length(&mut self, events: &[Candidate]) -> usize {
        let (first, latest) = (self.events_seen as u32, &mut self.latest[..]);
        let is_new = |(event, place): &(&Candidate, u32)| {
            // A stale number that happens to fall in this wave only ends it early.
            let latest =
                std::mem::replace(&mut latest[event.key as usize], first.wrapping_add(*place));
            latest.wrapping_sub(first) >= *place
        };
        events.iter().zip(0..LONGEST_WAVE as u32).take_while(is_new).count()
    }

    #[inline]
    fn on_wave<'a>(
        &mut self,
        (rules, report): &(Rules<S>, R),
        events: &mut [Candidate],
        event_of: impl Fn(&Candidate, usize) -> &'a S::Event,
        out: &mut Output<R::Out>,
    ) -> Result<(), Fault> {
        let (fits, now) =
            (events.iter().fold(0, |all, it| all | it.fits), events[events.len() - 1].time);
        let (book, mut wave) = (&mut self.book, Wave { events, first: self.events_seen + 1 });
        self.events_seen += wave.events.len() as u64;
        for step in by_priority(fits & book.needs.awaited, &rules.automaton) {
            book.offer(rules, step, &wave, |event| event_of(event, step));
        }
        if book.needs.merging {
            book.merge_twins(rules)?;
        }
        for step in by_priority(fits & book.needs.opening, &rules.automaton) {
            book.open(rules, step, &mut wave, |event| event_of(event, step));
        }
        if book.needs.timed {
            time_out(book, rules, wave.events, now);
        }
        if !book.finished.is_empty() {
            self.reporter.report(report, self.keys.keys(), book, out)?;
        }
        if book.filings_until_sweep == 0 {
            self.is_sparse = book.sweep(rules, now, self.keys.keys().len());
            if book.slab.open() > rules.max_open {
                return Err(too_many(rules.max_open));
            }
        }
        Ok(())
    }
}

/// Leaves one candidate for each event, and returns the copies of those that have several.
fn merge_copies<K, E>(events: &Arrivals<K, E>, candidates: &mut Vec<Candidate>) -> Copies {
    let (mut copies, mut merged) =
        (Copies::default(), Vec::<Candidate>::with_capacity(candidates.len()));
    let port = |candidate: &Candidate| events.route(candidate.at as usize).port;
    for tied in candidates.chunk_by(|a, b| events.rank(a.at as usize) == events.rank(b.at as usize))
    {
        let start = merged.len();
        for next in tied {
            // Two on one port are two events, such as two maps of one stream give.
            let is_same = |event: &&mut Candidate| {
                let known =
                    copies.get(&event.at).map_or(std::slice::from_ref(*event), Vec::as_slice);
                event.key == next.key && known.iter().all(|copy| port(copy) != port(next))
            };
            match merged[start..].iter_mut().find(is_same) {
                Some(event) => {
                    copies.entry(event.at).or_insert_with(|| vec![*event]).push(*next);
                    event.fits |= next.fits;
                }
                None => merged.push(*next),
            }
        }
    }
    *candidates = merged;
    copies
}

/// Ends the runs whose time is up at `now`, each in its turn among the events of a wave.
fn time_out<K, S: Steps<K>>(
    book: &mut Book<S::Captures>,
    rules: &Rules<S>,
    wave: &[Candidate],
    now: Timestamp,
) {
    let (lapsed, interleaves) = (rules.lapsed_by(now), !book.finished.is_empty());
    while let Some((start, id, place)) = book.deadlines.pop_if(|due| due.0 <= lapsed) {
        let run = &book.slab[place];
        if run.id == id && run.state != 0 {
            let end = rules.within.map_or(Timestamp::LATEST, |span| (start + span).just_before());
            let state = rules.automaton.states[run.state as usize];
            let time = if state.may_end && !state.awaits_absence { run.last_time } else { end };
            let ending = if state.may_end { Ending::Matched } else { Ending::TimedOut };
            let next_event =
                if interleaves { wave.partition_point(|event| event.time <= end) } else { 0 };
            let turn = Turn::before(next_event as u32, book.finished.len());
            book.finished.push(Finished { place, time, turn, ending });
        }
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
        let is_merged = events.routes.iter().any(|route| route.port != events.routes[0].port);
        let copies =
            if is_merged { merge_copies(&events, &mut candidates) } else { Copies::default() };
        let event_of = |event: &Candidate, step: usize| {
            let copies = if copies.is_empty() { None } else { copies.get(&event.at) };
            let fitting = copies.and_then(|all| all.iter().find(|copy| copy.fits >> step & 1 == 1));
            &events.values[fitting.unwrap_or(event).at as usize]
        };
        let (pattern, mut rest) = (self.pattern.clone(), &mut candidates[..]);
        while !rest.is_empty() {
            let (wave, later) = rest.split_at_mut(self.wave_length(rest));
            self.on_wave(&pattern, wave, event_of, out)?;
            rest = later;
        }
        Ok(())
    }

    fn advance(&mut self, now: Timestamp, out: &mut Output<R::Out>) -> Result<(), Fault> {
        time_out(&mut self.book, &self.pattern.0, &[], now);
        self.reporter.report(&self.pattern.1, self.keys.keys(), &mut self.book, out)?;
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
        self.latest = Vec::new();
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
