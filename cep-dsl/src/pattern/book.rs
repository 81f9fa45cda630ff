//! What one event does to the open matches.

use std::collections::HashMap;

use foldhash::fast::RandomState;

use super::Skip;
use super::automaton::{Automaton, Next};
use super::index::{Index, List};
use super::report::{Ending, Finished, add_counts};
use super::runs::{Place, Run, Slab};
use super::steps::Steps;
use crate::agenda::Agenda;
use crate::slots::Slot;
use crate::table::Sweeper;
use crate::{Fault, Span, Timestamp};

/// Void index entries are swept once there may be this many, and more than there are runs.
const LEAST_SWEEP: usize = 1 << 17;

/// All that the instances of one pattern share.
pub(super) struct Rules<S> {
    pub steps: S,
    pub automaton: Automaton,
    pub within: Option<Span>,
    pub skip: Option<Skip>,
    pub max_open: usize,
}

impl<S> Rules<S> {
    /// The latest start of a run whose time is up at `now`.
    #[inline]
    pub fn lapsed_by(&self, now: Timestamp) -> Timestamp {
        match self.within {
            Some(span) => now - span,
            None if now == Timestamp::END => now,
            None => Timestamp::BEGINNING,
        }
    }
}

/// What a pattern needs done. The masks have a bit for each step.
#[derive(Clone, Copy)]
pub(super) struct Needs {
    pub opening: u32,
    /// Steps that some open match may wait for.
    pub awaited: u32,
    pub indexed: u32,
    forking: u32,
    /// Something is given when a match's time is up.
    pub timed: bool,
    counting: bool,
    /// Runs with one start and state are kept as one, with a count.
    merging: bool,
}

impl Needs {
    pub fn of(automaton: &Automaton, timeouts: bool, counting: bool) -> Self {
        let later = &automaton.states[1..];
        let unconditional = automaton.mask(|step| step.conditional) == 0;
        Self {
            opening: automaton.states[0].listens,
            awaited: later.iter().fold(0, |bits, state| bits | state.listens),
            indexed: automaton.mask(|step| step.indexed),
            forking: automaton.mask(|step| step.forks),
            timed: timeouts || later.iter().any(|state| state.may_end),
            counting,
            merging: counting && unconditional && !automaton.ends_in_doubt(),
        }
    }
}

/// The event being handled.
#[derive(Clone, Copy)]
pub(super) struct Now {
    pub time: Timestamp,
    pub number: u64,
    pub key: Slot,
}

pub(super) struct Book<C> {
    pub needs: Needs,
    pub slab: Slab<C>,
    pub index: Index,
    /// By start, then id: the place of each run, if runs are timed.
    pub deadlines: Agenda<(Timestamp, u64, Place)>,
    /// By first event and state: the place of a run, if runs merge.
    twins: HashMap<(u64, u32), Place, RandomState>,
    pub runs_made: u64,
    pub sweeper: Sweeper,
    pub filings_until_sweep: usize,
    /// The runs that the current event has forked, advanced and completed, newest first.
    forks: Vec<Place>,
    moved: Vec<Place>,
    pub finished: Vec<Finished>,
}

impl<C: Clone + Default> Book<C> {
    pub fn new(needs: Needs, within: Option<Span>) -> Self {
        Self {
            needs,
            slab: Slab::default(),
            index: Index::new(needs.awaited & !needs.indexed),
            deadlines: Agenda::default(),
            twins: HashMap::default(),
            runs_made: 0,
            sweeper: Sweeper::lapsing(within),
            filings_until_sweep: LEAST_SWEEP,
            forks: Vec::new(),
            moved: Vec::new(),
            finished: Vec::new(),
        }
    }

    /// Offers an event to the runs that wait for one step.
    #[inline(always)]
    pub fn offer<K, S: Steps<K, Captures = C>>(
        &mut self,
        rules: &Rules<S>,
        step: usize,
        event: &S::Event,
        now: Now,
    ) {
        let Self { needs, slab, index, forks, moved, finished, .. } = self;
        let (bit, lapsed, automaton) = (1 << step, rules.lapsed_by(now.time), &rules.automaton);
        let shared = (S::INDEXED && needs.indexed & bit != 0)
            .then(|| rules.steps.event_hash(step, event) as u32);
        let forking = needs.forking & bit != 0;
        index.retain(
            List { key: now.key, step: step as u32, shared },
            #[inline(always)]
            |waiter| {
                let mut place = waiter.place;
                let mut run = &mut slab[place];
                if run.version != waiter.version {
                    return false;
                } else if run.start <= lapsed {
                    slab.remove(place);
                    return false;
                } else if run.last == now.number {
                    // An event fills one step of a match.
                    return true;
                }
                let (next, listens) = automaton.next(run.state, step);
                if next == Next::Nowhere {
                    run.filed &= !bit;
                    return false;
                } else if !rules.steps.holds(step, event, &run.captures) {
                    return true;
                }
                if forking {
                    let fork = run.clone();
                    place = slab.insert(fork);
                    run = &mut slab[place];
                    forks.push(place);
                }
                run.filed &= listens | !bit;
                if step != S::COUNT {
                    take(rules, *needs, run, step, event, now);
                }
                match next {
                    Next::State(state) => {
                        run.state = state;
                        // What an equality condition demands may have changed with the captures.
                        if S::INDEXED && run.filed & needs.indexed != 0 {
                            (run.version, run.filed) = (run.version.wrapping_add(1), 0);
                        }
                        if listens & !run.filed != 0 || needs.merging {
                            moved.push(place);
                        }
                    }
                    Next::Match => {
                        let by_absence = automaton.states[run.state as usize].awaits_absence;
                        let time = if by_absence { now.time } else { run.last_time };
                        // It leaves its state, so that no run that has just come there merges into it.
                        (run.version, run.state) = (run.version.wrapping_add(1), 0);
                        finished.push(Finished { place, time, ending: Ending::Matched });
                    }
                    Next::Fail | Next::Nowhere => {
                        slab.remove(place);
                        forks.pop_if(|fork| *fork == place);
                    }
                }
                forking || listens & bit != 0
            },
        );
        if forking {
            self.number_forks();
        }
    }

    /// In the order of their parents, whose ids they have so far: the index's order must not show.
    fn number_forks(&mut self) {
        self.forks.sort_by_key(|&place| self.slab[place].id);
        for place in self.forks.drain(..) {
            self.runs_made += 1;
            self.slab[place].id = self.runs_made;
            if self.needs.timed {
                self.deadlines.push((self.slab[place].start, self.runs_made, place));
            }
        }
    }

    /// Opens a run with an event that fits a first step, unless its condition fails.
    #[inline(always)]
    pub fn open<K, S: Steps<K, Captures = C>>(
        &mut self,
        rules: &Rules<S>,
        step: usize,
        event: &S::Event,
        now: Now,
    ) -> bool {
        let ((next, _), captures) = (rules.automaton.next(0, step), C::default());
        if next == Next::Fail || !rules.steps.holds(step, event, &captures) {
            return false;
        }
        self.runs_made += 1;
        let place = self.slab.insert(Run {
            start: now.time,
            first: now.number,
            last: now.number,
            last_time: now.time,
            id: self.runs_made,
            note: u64::from(self.needs.counting),
            state: if let Next::State(state) = next { state } else { 0 },
            filed: 0,
            version: 0,
            key: now.key,
            captures,
        });
        take(rules, self.needs, &mut self.slab[place], step, event, now);
        if next == Next::Match {
            self.finished.push(Finished { place, time: now.time, ending: Ending::Matched });
        } else {
            self.enrol(rules, place);
        }
        true
    }

    /// Takes on a run that is new here.
    #[inline(always)]
    pub fn enrol<K, S: Steps<K, Captures = C>>(&mut self, rules: &Rules<S>, place: Place) {
        let Run { start, id, first, state, .. } = self.slab[place];
        if self.needs.timed {
            self.deadlines.push((start, id, place));
        }
        if self.needs.merging {
            self.twins.insert((first, state), place);
        }
        self.file(rules, place);
    }

    /// Files the runs that the current event has advanced.
    #[inline(always)]
    pub fn file_moved<K, S: Steps<K, Captures = C>>(
        &mut self,
        rules: &Rules<S>,
    ) -> Result<(), Fault> {
        while let Some(place) = self.moved.pop() {
            if !self.needs.merging || !self.merge(place)? {
                self.file(rules, place);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn file<K, S: Steps<K, Captures = C>>(&mut self, rules: &Rules<S>, place: Place) {
        let run = &mut self.slab[place];
        let mut missing = rules.automaton.states[run.state as usize].listens & !run.filed;
        run.filed |= missing;
        while missing != 0 {
            let step = missing.trailing_zeros();
            missing &= missing - 1;
            let is_indexed = S::INDEXED && self.needs.indexed >> step & 1 == 1;
            let shared =
                is_indexed.then(|| rules.steps.match_hash(step as usize, &run.captures) as u32);
            self.index.file(List { key: run.key, step, shared }, place, run.version);
            self.filings_until_sweep = self.filings_until_sweep.saturating_sub(1);
        }
    }

    /// Adds a run's count to its twin, if it has one. Twins have the same future.
    fn merge(&mut self, place: Place) -> Result<bool, Fault> {
        let Run { first, state, note: count, .. } = self.slab[place];
        let known = self.twins.entry((first, state)).or_insert(place);
        let twin = &mut self.slab[*known];
        if *known == place || twin.id == 0 || (twin.first, twin.state) != (first, state) {
            *known = place;
            return Ok(false);
        }
        twin.note = add_counts(twin.note, count)?;
        self.slab.remove(place);
        Ok(true)
    }

    /// Frees what has timed out in silence, and builds the index anew without its void entries.
    /// Returns whether most of the room for runs or for keys is unused.
    pub fn sweep<K, S: Steps<K, Captures = C>>(
        &mut self,
        rules: &Rules<S>,
        now: Timestamp,
        keys: usize,
    ) -> bool {
        let (lapsed, places) = (rules.lapsed_by(now), self.slab.runs.len());
        let mut in_use = vec![false; keys];
        self.index.clear();
        for place in 0..places as Place {
            match &mut self.slab[place] {
                Run { id: 0, .. } => {}
                run if run.start <= lapsed => self.slab.remove(place),
                run => {
                    (run.filed, in_use[run.key as usize]) = (0, true);
                    self.file(rules, place);
                }
            }
        }
        let slab = &self.slab;
        self.twins.retain(|&twin, &mut place| {
            slab[place].id != 0 && (slab[place].first, slab[place].state) == twin
        });
        if self.deadlines.len() > 8 * slab.open() {
            self.deadlines.retain(|&(_, id, place)| slab[place].id == id);
        }
        self.filings_until_sweep = LEAST_SWEEP.max(4 * places).max(keys);
        self.pace(rules.max_open);
        keys > 4 * in_use.into_iter().filter(|used| *used).count() || places > 8 * self.slab.open()
    }

    /// Brings the next sweep forward, so that the limit is checked soon after it can be passed.
    pub fn pace(&mut self, max_open: usize) {
        let room = max_open.saturating_sub(self.slab.open()).saturating_add(max_open / 8 + 1);
        self.filings_until_sweep = self.filings_until_sweep.min(room);
    }
}

#[inline(always)]
fn take<K, S: Steps<K>>(
    rules: &Rules<S>,
    needs: Needs,
    run: &mut Run<S::Captures>,
    step: usize,
    event: &S::Event,
    now: Now,
) {
    (run.last, run.last_time) = (now.number, now.time);
    if !needs.merging {
        S::capture(step, event, &mut run.captures);
    }
    match rules.skip {
        Some(Skip::ToFirst(to)) if to == step && run.note == 0 => run.note = now.number,
        Some(Skip::ToLast(to)) if to == step => run.note = now.number,
        _ => {}
    }
}
