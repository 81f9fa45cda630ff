//! The operator behind every pattern.
//!
//! An event looks up only the runs that wait for a step which it fits, so its cost does not grow
//! with the others. Runs that time out in silence are found lazily, by the next look or a sweep.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use foldhash::fast::RandomState;

use super::Skip;
use super::automaton::{Automaton, Next};
use super::report::{Ending, Finished, Report, Reporter};
use super::runs::{Hashed, Index, Run, Slab, Waiter};
use super::steps::Steps;
use crate::agenda::Agenda;
use crate::table::Sweeper;
use crate::{Arrival, Contract, Fault, Key, Operator, Output, Span, Timestamp};

/// Void index entries are swept once there may be this many, and more than valid ones.
const LEAST_SWEEP: usize = 1 << 16;

/// All that the instances of one pattern share.
pub(super) struct Rules<S, R> {
    pub steps: S,
    pub automaton: Automaton,
    pub within: Option<Span>,
    pub skip: Option<Skip>,
    pub max_open: usize,
    pub report: R,
}

pub(super) struct Matcher<K, S: Steps<K>, R> {
    rules: Arc<Rules<S, R>>,
    book: Book<K, S::Captures>,
    reporter: Reporter<K>,
}

/// What the automaton implies, as bit masks over steps.
#[derive(Clone, Copy)]
struct Masks {
    opening: u32,
    /// Steps that some open match may wait for.
    awaited: u32,
    forking: u32,
    indexed: u32,
    /// Whether anything is given when a match's time is up.
    timed: bool,
    /// Whether runs with one start and state are kept as one, with a count.
    merging: bool,
}

/// The state of a matcher.
struct Book<K, C> {
    masks: Masks,
    slab: Slab<K, C>,
    index: Index<K>,
    /// By start, then id: the slot of each run, if runs are `timed`.
    deadlines: Agenda<(Timestamp, u64, u32)>,
    /// By first event and state: the slot of a run, if runs are `merging`.
    twins: HashMap<(u64, u32), u32, RandomState>,
    events_seen: u64,
    runs_made: u64,
    sweeper: Sweeper,
    filings_until_sweep: usize,
    /// The runs that the current event has advanced or opened, and those that it has completed.
    moved: Vec<u32>,
    finished: Vec<Finished>,
}

impl<K: Key, S: Steps<K>, R: Report<K, S::Captures>> Matcher<K, S, R> {
    pub fn new(rules: Arc<Rules<S, R>>) -> Self {
        let automaton = &rules.automaton;
        let later = &automaton.states[1..];
        let masks = Masks {
            opening: automaton.states[0].listens,
            awaited: later.iter().fold(0, |bits, state| bits | state.listens),
            forking: automaton.mask(|step| step.forks),
            indexed: automaton.mask(|step| step.indexed),
            timed: R::TIMEOUTS || later.iter().any(|state| state.may_end),
            merging: R::COUNTS
                && automaton.mask(|step| step.conditional) == 0
                && !automaton.ends_in_doubt(),
        };
        let book = Book {
            masks,
            slab: Slab::new(),
            index: Index::new(automaton.other + 1),
            deadlines: Agenda::default(),
            twins: HashMap::default(),
            events_seen: 0,
            runs_made: 0,
            sweeper: Sweeper::lapsing(rules.within),
            filings_until_sweep: LEAST_SWEEP,
            moved: Vec::new(),
            finished: Vec::new(),
        };
        let reporter = Reporter::new(rules.skip, rules.within, automaton.ends_in_doubt());
        Self { rules, book, reporter }
    }

    /// Handles one event. It has several copies if several of the pattern's streams pass it.
    #[inline(always)]
    fn on_event(
        &mut self,
        copies: &[Arrival<K, S::Event>],
        fits: &[u32],
        out: &mut Output<R::Out>,
    ) -> Result<(), Fault> {
        let (time, fitting) = (copies[0].time, fits.iter().fold(0, |all, bits| all | bits));
        if self.book.masks.timed {
            self.time_out(time, out)?;
        }
        let (book, rules) = (&mut self.book, &*self.rules);
        book.events_seen += 1;
        let key = book.index.hash(&copies[0].key);
        let copy_for = |step: usize| match copies {
            [only] => &only.value,
            _ => &copies[fits.iter().position(|bits| bits >> step & 1 == 1).unwrap_or(0)].value,
        };

        for step in by_priority(fitting & book.masks.awaited, &rules.automaton) {
            book.offer(rules, step, copy_for(step), &key, time);
        }
        for step in by_priority(fitting & book.masks.opening, &rules.automaton) {
            if book.open(rules, step, copy_for(step), &copies[0].key, time) {
                break;
            }
        }
        while let Some(slot) = book.moved.pop() {
            if !book.masks.merging || !book.merge(slot)? {
                book.file(rules, slot, &key);
            }
        }
        if !book.finished.is_empty() {
            self.reporter.report(&rules.report, &mut book.finished, &mut book.slab, out)?;
        }
        if book.filings_until_sweep == 0 {
            book.sweep(time);
            if book.slab.open() > rules.max_open {
                return Err(too_many(rules.max_open));
            }
            book.pace(rules.max_open);
        }
        Ok(())
    }

    /// Ends the runs whose time is up at `now`.
    #[inline]
    fn time_out(&mut self, now: Timestamp, out: &mut Output<R::Out>) -> Result<(), Fault> {
        let (book, rules) = (&mut self.book, &*self.rules);
        let lapsed = lapsed_by(rules.within, now);
        while let Some(&(start, ..)) = book.deadlines.peek().filter(|due| due.0 <= lapsed) {
            let end = rules.within.map_or(Timestamp::LATEST, |span| (start + span).just_before());
            while let Some((_, id, slot)) = book.deadlines.pop_if(|due| due.0 == start) {
                let run = &book.slab.runs[slot as usize];
                if run.id != id {
                    continue;
                }
                let state = rules.automaton.states[run.state as usize];
                let time = if state.may_end && !state.awaits_absence { run.last_time } else { end };
                let ending = if state.may_end { Ending::Matched } else { Ending::TimedOut };
                book.finished.push(Finished { slot, time, ending });
            }
            if !book.finished.is_empty() {
                self.reporter.report(&rules.report, &mut book.finished, &mut book.slab, out)?;
            }
        }
        Ok(())
    }
}

/// The latest start of a run whose time is up at `now`.
#[inline]
fn lapsed_by(within: Option<Span>, now: Timestamp) -> Timestamp {
    match within {
        Some(span) => now - span,
        None if now == Timestamp::END => now,
        None => Timestamp::BEGINNING,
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

impl<K: Key, C: Clone + Default> Book<K, C> {
    /// Offers an event to the runs that wait for one step.
    #[inline(always)]
    fn offer<S: Steps<K, Captures = C>, R>(
        &mut self,
        rules: &Rules<S, R>,
        step: usize,
        event: &S::Event,
        key: &Hashed<K>,
        time: Timestamp,
    ) {
        let shared = rules.steps.event_hash(step, event) as u32;
        let Some(waiters) = self.index.waiters(step, key, shared) else { return };
        let (masks, number, lapsed) = (self.masks, self.events_seen, lapsed_by(rules.within, time));
        let forks = masks.forking >> step & 1 == 1;
        if forks {
            // Forks are numbered in this order, which must not depend on how the index was built.
            waiters.sort_by_key(|waiter| self.slab.runs[waiter.slot as usize].id);
        }
        let (entries, mut kept) = (waiters.as_mut_slice(), 0);
        for at in 0..entries.len() {
            let waiter = entries[at];
            let mut slot = waiter.slot;
            let mut run = &mut self.slab.runs[slot as usize];
            if run.version != waiter.version {
                continue;
            }
            if run.start <= lapsed {
                self.slab.remove(slot);
                continue;
            }
            let next = rules.automaton.next(run.state, step);
            // An event fills one step of a match, so a run that has just taken it stays as it is.
            if next == Next::Nowhere && run.last != number {
                run.filed &= !(1 << step);
                continue;
            }
            let takes = run.last != number && rules.steps.holds(step, event, &run.captures);
            let listens = match next {
                Next::State(state) => rules.automaton.states[state as usize].listens,
                _ => 0,
            };
            if !takes || forks || listens >> step & 1 == 1 {
                entries[kept] = waiter;
                kept += 1;
            } else {
                run.filed &= !(1 << step);
            }
            if !takes {
                continue;
            }
            if forks {
                self.runs_made += 1;
                let fork = Run { id: self.runs_made, ..run.clone() };
                slot = self.slab.insert(fork);
                run = &mut self.slab.runs[slot as usize];
                if masks.timed {
                    self.deadlines.push((run.start, run.id, slot));
                }
            }
            let by_absence = rules.automaton.states[run.state as usize].awaits_absence;
            if step != rules.automaton.other {
                Self::take(rules, masks, run, step, event, number, time);
            }
            match next {
                Next::State(state) => {
                    run.state = state;
                    // What an equality condition demands may have changed with the captures.
                    if run.filed & masks.indexed != 0 {
                        (run.version, run.filed) = (run.version.wrapping_add(1), 0);
                    }
                    if listens & !run.filed != 0 || masks.merging {
                        self.moved.push(slot);
                    }
                }
                Next::Match => {
                    let time = if by_absence { time } else { run.last_time };
                    run.version = run.version.wrapping_add(1);
                    self.finished.push(Finished { slot, time, ending: Ending::Matched });
                }
                Next::Fail | Next::Nowhere => self.slab.remove(slot),
            }
        }
        waiters.truncate(kept);
    }

    #[inline(always)]
    fn take<S: Steps<K, Captures = C>, R>(
        rules: &Rules<S, R>,
        masks: Masks,
        run: &mut Run<K, C>,
        step: usize,
        event: &S::Event,
        number: u64,
        time: Timestamp,
    ) {
        (run.last, run.last_time) = (number, time);
        if !masks.merging {
            S::capture(step, event, &mut run.captures);
        }
        match rules.skip {
            Some(Skip::ToFirst(to)) if to == step && run.note == 0 => run.note = number,
            Some(Skip::ToLast(to)) if to == step => run.note = number,
            _ => {}
        }
    }

    /// Opens a run with an event that fits a first step, unless its condition fails.
    #[inline(always)]
    fn open<S: Steps<K, Captures = C>, R: Report<K, C>>(
        &mut self,
        rules: &Rules<S, R>,
        step: usize,
        event: &S::Event,
        key: &K,
        time: Timestamp,
    ) -> bool {
        let (next, captures) = (rules.automaton.next(0, step), C::default());
        if next == Next::Fail || !rules.steps.holds(step, event, &captures) {
            return false;
        }
        self.runs_made += 1;
        let (id, number) = (self.runs_made, self.events_seen);
        let slot = self.slab.insert(Run {
            start: time,
            first: number,
            last: number,
            last_time: time,
            id,
            note: u64::from(R::COUNTS),
            state: if let Next::State(state) = next { state } else { 0 },
            filed: 0,
            version: 0,
            key: key.clone(),
            captures,
        });
        Self::take(
            rules,
            self.masks,
            &mut self.slab.runs[slot as usize],
            step,
            event,
            number,
            time,
        );
        if next == Next::Match {
            self.finished.push(Finished { slot, time, ending: Ending::Matched });
        } else {
            self.admit(slot, time, id);
            self.moved.push(slot);
        }
        true
    }

    #[inline(always)]
    fn admit(&mut self, slot: u32, start: Timestamp, id: u64) {
        self.sweeper.touch(start);
        if self.masks.timed {
            self.deadlines.push((start, id, slot));
        }
    }

    /// Files a run under the steps that it now waits for.
    #[inline(always)]
    fn file<S: Steps<K, Captures = C>, R>(
        &mut self,
        rules: &Rules<S, R>,
        slot: u32,
        key: &Hashed<K>,
    ) {
        let run = &mut self.slab.runs[slot as usize];
        let mut missing = rules.automaton.states[run.state as usize].listens & !run.filed;
        run.filed |= missing;
        while missing != 0 {
            let step = missing.trailing_zeros() as usize;
            missing &= missing - 1;
            let shared = rules.steps.match_hash(step, &run.captures) as u32;
            self.index.file(step, key, shared, Waiter { slot, version: run.version });
            self.filings_until_sweep = self.filings_until_sweep.saturating_sub(1);
        }
    }

    /// Adds a run's count to its twin, if it has one. Twins have the same future.
    fn merge(&mut self, slot: u32) -> Result<bool, Fault> {
        let Run { first, state, note: count, id, .. } = self.slab.runs[slot as usize];
        if id == 0 {
            return Ok(true);
        }
        let twin_slot = self.twins.entry((first, state)).or_insert(slot);
        let twin = &mut self.slab.runs[*twin_slot as usize];
        if *twin_slot == slot || twin.id == 0 || (twin.first, twin.state) != (first, state) {
            *twin_slot = slot;
            return Ok(false);
        }
        twin.note = super::report::add_counts(twin.note, count)?;
        self.slab.remove(slot);
        Ok(true)
    }

    /// Frees what has timed out in silence, and the entries that lead nowhere.
    fn sweep(&mut self, now: Timestamp) {
        let sweeper = &self.sweeper;
        self.slab.remove_if(|run| sweeper.has_lapsed(run.start, now));
        let runs = &self.slab.runs;
        let entries =
            self.index.sweep(|waiter| runs[waiter.slot as usize].version == waiter.version);
        self.twins.retain(|&twin, slot| {
            let run = &runs[*slot as usize];
            run.id != 0 && (run.first, run.state) == twin
        });
        if self.deadlines.len() > 8 * self.slab.open() {
            self.deadlines.retain(|&(_, id, slot)| runs[slot as usize].id == id);
        }
        self.filings_until_sweep = LEAST_SWEEP.max(2 * entries).max(runs.len());
        if self.slab.open() == 0 {
            (self.slab, self.deadlines) = (Slab::new(), Agenda::default());
        }
    }

    /// Brings the next sweep forward, so that the limit is checked soon after it can be passed.
    fn pace(&mut self, max_open: usize) {
        let room = max_open.saturating_sub(self.slab.open()).saturating_add(max_open / 8 + 1);
        self.filings_until_sweep = self.filings_until_sweep.min(room);
    }
}

type Handover<K, C> = (u64, u64, Vec<Run<K, C>>, Vec<(K, (u64, Timestamp))>);

impl<K: Key, S: Steps<K>, R: Report<K, S::Captures>> Operator for Matcher<K, S, R> {
    type Key = K;
    type In = S::Event;
    type Out = R::Out;
    type State = Handover<K, S::Captures>;

    fn process(
        &mut self,
        events: Vec<Arrival<K, S::Event>>,
        out: &mut Output<R::Out>,
    ) -> Result<(), Fault> {
        self.book.pace(self.rules.max_open);
        let (steps, any) = (&self.rules.steps, self.book.masks.awaited & 1 << S::COUNT);
        let fits: Vec<_> =
            events.iter().map(|it| steps.fits(it.route.port, &it.value) | any).collect();
        if events.iter().all(|event| event.route.path == events[0].route.path) {
            // Leaving out the events that fit nothing takes no branch this way.
            let (mut relevant, mut count) = (vec![0; events.len()], 0);
            for (at, bits) in fits.iter().enumerate() {
                relevant[count] = at;
                count += usize::from(*bits != 0);
            }
            for &at in &relevant[..count] {
                self.on_event(&events[at..=at], &fits[at..=at], out)?;
            }
            return Ok(());
        }
        let is_copy = |a: &Arrival<K, _>, b: &Arrival<K, _>| {
            a.rank() == b.rank() && a.route.path != b.route.path && a.key == b.key
        };
        let mut at = 0;
        for copies in events.chunk_by(is_copy) {
            self.on_event(copies, &fits[at..at + copies.len()], out)?;
            at += copies.len();
        }
        Ok(())
    }

    fn advance(&mut self, now: Timestamp, out: &mut Output<R::Out>) -> Result<(), Fault> {
        self.time_out(now, out)?;
        if self.book.sweeper.lapsed(now).is_some() {
            self.book.sweep(now);
        }
        self.reporter.sweep(now);
        Ok(())
    }

    fn release(&mut self, leaves: &dyn Fn(&K) -> bool) -> Self::State {
        let (leaving, staying) =
            self.book.slab.drain().into_iter().partition(|run| leaves(&run.key));
        let (events_seen, runs_made) = (self.book.events_seen, self.book.runs_made);
        self.book = Self::new(self.rules.clone()).book;
        self.adopt((events_seen, runs_made, staying, Vec::new()));
        (events_seen, runs_made, leaving, self.reporter.release(leaves))
    }

    fn adopt(&mut self, (events_seen, runs_made, mut runs, floors): Self::State) {
        let book = &mut self.book;
        (book.events_seen, book.runs_made) =
            (book.events_seen.max(events_seen), book.runs_made.max(runs_made));
        runs.sort_by_key(|run| run.id);
        for run in runs {
            let (key, start, id) = (run.key.clone(), run.start, run.id);
            let slot = book.slab.insert(run);
            book.admit(slot, start, id);
            if book.masks.merging {
                let run = &book.slab.runs[slot as usize];
                book.twins.insert((run.first, run.state), slot);
            }
            book.file(&self.rules, slot, &book.index.hash(&key));
        }
        self.reporter.adopt(floors);
    }

    fn keys_held(&self) -> usize {
        self.book.index.keys().chain(self.reporter.keys()).collect::<HashSet<_>>().len()
    }

    fn contract(&self) -> Contract {
        let in_doubt = self.rules.automaton.ends_in_doubt();
        let lag = if in_doubt { self.rules.within.unwrap_or(Span::LONGEST) } else { Span::ZERO };
        Contract { lag, memory: self.rules.within, ..Contract::default() }
    }
}
