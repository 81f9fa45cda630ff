//! What events do to the open matches.
//!
//! Events come in waves, in which no two have the same key, so their order does not matter. A wave
//! is handled step by step rather than event by event: each loop then does the same for every run,
//! and the processor neither guesses wrong nor waits for one load at a time.

use std::collections::HashMap;

use foldhash::fast::RandomState;

use super::Skip;
use super::automaton::{Automaton, Next};
use super::index::{Index, Link, List, Waiter};
use super::report::{Ending, Finished, Turn, add_counts};
use super::runs::{Place, Run, Slab};
use super::steps::Steps;
use crate::agenda::Agenda;
use crate::slots::Slot;
use crate::table::Sweeper;
use crate::{Fault, Span, Timestamp, bits};

/// Void index entries are swept once there may be this many, and more than there are runs.
const LEAST_SWEEP: usize = 1 << 17;

/// All that the instances of one pattern share.
pub(super) struct Rules<S> {
    pub steps: S,
    /// How many different streams they read.
    pub streams: usize,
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
    pub merging: bool,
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

/// An event that some step may take.
#[derive(Clone, Copy)]
pub(super) struct Candidate {
    pub time: Timestamp,
    /// Its place in the batch.
    pub at: u32,
    pub key: Slot,
    /// A bit for each step that it fits.
    pub fits: u32,
}

/// Events with different keys, in order.
pub(super) struct Wave<'a> {
    pub events: &'a mut [Candidate],
    /// The number of the first in the matcher's input.
    pub first: u64,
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
    lists: Vec<(u32, Link)>,
    found: Vec<Waiter>,
    /// The runs that the current wave has forked, is to merge, and has ended.
    forks: Vec<Place>,
    merging: Vec<Place>,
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
            merging: Vec::new(),
            lists: Vec::new(),
            found: Vec::new(),
            finished: Vec::new(),
        }
    }

    /// Offers a wave's events to the runs that wait for one step.
    #[inline(never)]
    pub fn offer<'a, K, S: Steps<K, Captures = C>>(
        &mut self,
        rules: &Rules<S>,
        step: usize,
        wave: &Wave,
        event_of: impl Fn(&Candidate) -> &'a S::Event,
    ) {
        let Self { needs, slab, index, lists, found, forks, merging, finished, .. } = self;
        let (needs, bit, automaton, events) = (*needs, 1 << step, &rules.automaton, &*wave.events);
        let (indexed, forking) = (S::INDEXED && needs.indexed & bit != 0, needs.forking & bit != 0);
        lists.clear();
        bits::for_each_passing(
            events,
            |event| event.fits & bit != 0,
            |at| {
                let shared =
                    indexed.then(|| rules.steps.event_hash(step, event_of(&events[at])) as u32);
                lists.push((
                    at as u32,
                    index.detach(List { key: events[at].key, step: step as u32, shared }),
                ));
            },
        );
        found.clear();
        index.gather(lists, found);
        // Reading each run once, with no branch between, has them all on their way to the cache.
        std::hint::black_box(found.iter().fold(0, |any, entry| any | slab[entry.place].version));
        // About one for each, which is all that the pace of sweeps needs.
        self.filings_until_sweep = self.filings_until_sweep.saturating_sub(found.len());

        for &Waiter { link: at, mut place, version } in found.iter().rev() {
            let (candidate, number) = (&events[at as usize], wave.first + u64::from(at));
            let (event, mut run) = (event_of(candidate), &mut slab[place]);
            if run.version != version {
                continue;
            }
            run.filed &= !bit;
            if run.start <= rules.lapsed_by(candidate.time) {
                // A timed run is ended by its deadline, after the wave.
                if !needs.timed {
                    slab.remove(place);
                }
                continue;
            }
            let next = automaton.next(run.state, step);
            if next == Next::Nowhere {
                continue;
            }
            // An event fills one step of a match.
            let takes = run.last != number && rules.steps.holds(step, event, &run.captures);
            if !takes || forking {
                file(rules, needs, index, run, place);
            }
            if !takes || (forking && next == Next::Fail) {
                continue;
            }
            if forking {
                let fork = run.clone();
                place = slab.insert(fork);
                run = &mut slab[place];
                forks.push(place);
            }
            if step != S::COUNT {
                take(rules, needs, run, step, event, (number, candidate.time));
            }
            match next {
                Next::State(state) => {
                    run.state = state;
                    // What an equality condition demands may have changed with the captures.
                    if S::INDEXED && run.filed & needs.indexed != 0 {
                        (run.version, run.filed) = (run.version.wrapping_add(1), 0);
                    }
                    if needs.merging {
                        merging.push(place)
                    } else {
                        file(rules, needs, index, run, place)
                    }
                }
                Next::Match => {
                    let by_absence = automaton.states[run.state as usize].awaits_absence;
                    let time = if by_absence { candidate.time } else { run.last_time };
                    run.retire();
                    let turn = Turn::at(at, number - run.first);
                    finished.push(Finished { place, time, turn, ending: Ending::Matched });
                }
                Next::Fail | Next::Nowhere => slab.remove(place),
            }
        }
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

    /// Opens a run with each event of a wave that fits a first step, and has opened none yet.
    #[inline(never)]
    pub fn open<'a, K, S: Steps<K, Captures = C>>(
        &mut self,
        rules: &Rules<S>,
        step: usize,
        wave: &mut Wave,
        event_of: impl Fn(&Candidate) -> &'a S::Event,
    ) {
        let (next, bit) = (rules.automaton.next(0, step), 1 << step);
        if next == Next::Fail {
            return;
        }
        for start in (0..wave.events.len()).step_by(bits::WIDTH) {
            let places = bits::passing(&wave.events[start..], |event| event.fits & bit != 0);
            for at in places.map(|place| (start + place) as u32) {
                let (candidate, number) =
                    (&mut wave.events[at as usize], wave.first + u64::from(at));
                let (event, time, captures) = (event_of(candidate), candidate.time, C::default());
                if !rules.steps.holds(step, event, &captures) {
                    continue;
                }
                candidate.fits = 0;
                self.runs_made += 1;
                let place = self.slab.insert(Run {
                    start: time,
                    first: number,
                    last: number,
                    last_time: time,
                    id: self.runs_made,
                    note: u64::from(self.needs.counting),
                    state: if let Next::State(state) = next { state } else { 0 },
                    filed: 0,
                    version: 0,
                    key: candidate.key,
                    captures,
                });
                take(rules, self.needs, &mut self.slab[place], step, event, (number, time));
                if next == Next::Match {
                    let turn = Turn::at(at, 0);
                    self.finished.push(Finished { place, time, turn, ending: Ending::Matched });
                } else {
                    self.enrol(rules, place);
                }
            }
        }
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
        file(rules, self.needs, &mut self.index, &mut self.slab[place], place);
        self.filings_until_sweep = self.filings_until_sweep.saturating_sub(1);
    }

    /// Counts are merged only after a wave's last step, so that no event counts twice.
    pub fn merge_twins<K, S: Steps<K, Captures = C>>(
        &mut self,
        rules: &Rules<S>,
    ) -> Result<(), Fault> {
        while let Some(place) = self.merging.pop() {
            if !self.merge(place)? {
                file(rules, self.needs, &mut self.index, &mut self.slab[place], place);
            }
        }
        Ok(())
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
                    file(rules, self.needs, &mut self.index, run, place);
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

/// Files a run under the steps that it waits for, where it is not yet.
#[inline(always)]
fn file<K, S: Steps<K>>(
    rules: &Rules<S>,
    needs: Needs,
    index: &mut Index,
    run: &mut Run<S::Captures>,
    place: Place,
) {
    let missing = rules.automaton.states[run.state as usize].listens & !run.filed;
    run.filed |= missing;
    for step in bits::Ones(missing.into()) {
        let is_indexed = S::INDEXED && needs.indexed >> step & 1 == 1;
        let shared = is_indexed.then(|| rules.steps.match_hash(step, &run.captures) as u32);
        index.file(List { key: run.key, step: step as u32, shared }, place, run.version);
    }
}

#[inline(always)]
fn take<K, S: Steps<K>>(
    rules: &Rules<S>,
    needs: Needs,
    run: &mut Run<S::Captures>,
    step: usize,
    event: &S::Event,
    (number, time): (u64, Timestamp),
) {
    (run.last, run.last_time) = (number, time);
    if !needs.merging {
        S::capture(step, event, &mut run.captures);
    }
    match rules.skip {
        Some(Skip::ToFirst(to)) if to == step && run.note == 0 => run.note = number,
        Some(Skip::ToLast(to)) if to == step => run.note = number,
        _ => {}
    }
}
