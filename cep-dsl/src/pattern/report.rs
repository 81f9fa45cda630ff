//! Turns finished runs into results: in order, and less those that a skip rule drops.

use serde::{Deserialize, Serialize};

use super::Skip;
use super::book::Book;
use super::capture::Captures;
use super::runs::{Place, Run, Slab};
use crate::table::{self, Sweeper, Table};
use crate::{Data, Either, Fault, Key, Output, Shared, Span, Timestamp};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    Matched,
    TimedOut,
}

/// When, within a wave, a run finished.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Turn(u64);

impl Turn {
    /// By this event of the wave, so many events after its first. The oldest comes first.
    #[inline(always)]
    pub fn at(event: u32, age: u64) -> Self {
        Self(u64::from(event) << 33 | 1 << 32 | u64::from(u32::MAX).saturating_sub(age))
    }

    /// By a deadline that is due before this event, as the `nth` to finish.
    #[inline(always)]
    pub fn before(event: u32, nth: usize) -> Self {
        Self(u64::from(event) << 33 | nth as u64)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Finished {
    pub turn: Turn,
    pub place: Place,
    pub time: Timestamp,
    pub ending: Ending,
}

/// Runs that finished at the same moment.
type Group = smallvec::SmallVec<[Finished; 2]>;

/// What a pattern gives.
pub(super) trait Report<K, C>: Shared {
    type Out: Data;
    const TIMEOUTS: bool = false;
    /// Matches that finish together are given as one result.
    const COUNTS: bool = false;
    fn result(&self, ending: Ending, key: &K, captures: &C, count: u64) -> Option<Self::Out>;
}

pub(super) struct Matches<F>(pub F);

impl<K, C: Captures, Out: Data, F> Report<K, C> for Matches<F>
where
    F: for<'a> Fn(C::Matched<'a>) -> Out + Shared,
{
    type Out = Out;
    #[inline]
    fn result(&self, ending: Ending, _: &K, captures: &C, _: u64) -> Option<Out> {
        (ending == Ending::Matched).then(|| self.0(captures.matched()))
    }
}

pub(super) struct Timeouts<F>(pub F);

impl<K, C: Captures, Out: Data, F> Report<K, C> for Timeouts<F>
where
    F: for<'a> Fn(C::TimedOut<'a>) -> Out + Shared,
{
    type Out = Out;
    const TIMEOUTS: bool = true;
    fn result(&self, ending: Ending, _: &K, captures: &C, _: u64) -> Option<Out> {
        (ending == Ending::TimedOut).then(|| self.0(captures.timed_out()))
    }
}

impl<K, C, A: Report<K, C>, B: Report<K, C>> Report<K, C> for (A, B) {
    type Out = Either<A::Out, B::Out>;
    const TIMEOUTS: bool = true;
    fn result(&self, ending: Ending, key: &K, captures: &C, count: u64) -> Option<Self::Out> {
        let left = self.0.result(ending, key, captures, count).map(Either::Left);
        left.or_else(|| self.1.result(ending, key, captures, count).map(Either::Right))
    }
}

/// How many matches of one key finished at one moment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally<K> {
    /// Their key.
    pub key: K,
    /// How many they are.
    pub count: u64,
}

pub(super) struct Counts;

impl<K: Key, C> Report<K, C> for Counts {
    type Out = Tally<K>;
    const COUNTS: bool = true;
    fn result(&self, ending: Ending, key: &K, _: &C, count: u64) -> Option<Tally<K>> {
        (ending == Ending::Matched).then(|| Tally { key: key.clone(), count })
    }
}

pub(super) fn add_counts(a: u64, b: u64) -> Result<u64, Fault> {
    a.checked_add(b).ok_or_else(|| Fault::new("the number of matches does not fit in u64"))
}

/// The least first event that a skip rule still allows, and when that was settled.
pub(super) type Floor = (u64, Timestamp);

pub(super) struct Reporter<K> {
    skip: Option<Skip>,
    /// Results can leave out of order, so their numbers must give the order.
    numbered: bool,
    floors: Table<K, Floor>,
    sweeper: Sweeper,
}

impl<K: Key> Reporter<K> {
    pub fn new(skip: Option<Skip>, within: Option<Span>, numbered: bool) -> Self {
        Self { skip, numbered, floors: Table::default(), sweeper: Sweeper::lapsing(within) }
    }

    /// Gives and frees the runs that have finished.
    #[inline(always)]
    pub fn report<C: Default, R: Report<K, C>>(
        &mut self,
        report: &R,
        keys: &[K],
        Book { finished, slab, .. }: &mut Book<C>,
        out: &mut Output<R::Out>,
    ) -> Result<(), Fault> {
        finished.sort_unstable_by_key(|it| it.turn);
        if R::COUNTS || self.skip.is_some() || out.order_matters() {
            let moment = |it: &Finished| {
                let by_event = it.turn.0 >> 32 & 1 == 1;
                (it.turn.0 >> 32, (!by_event).then_some(slab[it.place].start))
            };
            let together = finished.chunk_by(|a, b| moment(a) == moment(b));
            let together: Vec<Group> = together.map(Group::from_slice).collect();
            finished.clear();
            for mut group in together {
                self.arrange(R::COUNTS, keys, &mut group, slab)?;
                finished.extend(group);
            }
        }
        for Finished { place, time, ending, .. } in finished.drain(..) {
            let run = &slab[place];
            match report.result(ending, &keys[run.key as usize], &run.captures, run.note) {
                Some(result) if self.numbered => out.emit_numbered(time, order_of(run), result),
                Some(result) => out.emit(time, result),
                None => {}
            }
            slab.remove(place);
        }
        Ok(())
    }

    /// Leaves the runs that are to be given, in order.
    fn arrange<C: Default>(
        &mut self,
        counts: bool,
        keys: &[K],
        finished: &mut Group,
        slab: &mut Slab<C>,
    ) -> Result<(), Fault> {
        if counts {
            add_up(finished, slab)?;
        } else if self.skip.is_some() {
            finished.sort_by_key(|it| (slab[it.place].first, slab[it.place].id));
            finished.retain(|it| {
                let run = &slab[it.place];
                let allowed = self.allows(&keys[run.key as usize], run, it.ending);
                if !allowed {
                    slab.remove(it.place);
                }
                allowed
            });
        }
        finished.sort_by_key(|it| {
            let run = &slab[it.place];
            (it.time, run.last, run.first, run.id)
        });
        Ok(())
    }

    fn allows<C>(&mut self, key: &K, run: &Run<C>, ending: Ending) -> bool {
        if self.floors.get(key).is_some_and(|(floor, _)| run.first < *floor) {
            return false;
        }
        if ending == Ending::Matched {
            let floor = match self.skip {
                Some(Skip::PastLast) => run.last + 1,
                Some(Skip::ToNext) => run.first + 1,
                _ => run.note,
            };
            let held = self.floors.entry(key.clone()).or_insert((floor, run.last_time));
            *held = (held.0.max(floor), held.1.max(run.last_time));
            self.sweeper.touch(run.last_time);
        }
        true
    }

    pub fn sweep(&mut self, now: Timestamp) {
        if let Some(lapsed) = self.sweeper.lapsed(now) {
            table::prune(&mut self.floors, |(_, since)| *since > lapsed);
        }
    }

    pub fn release(&mut self, leaves: &dyn Fn(&K) -> bool) -> Vec<(K, Floor)> {
        table::release(&mut self.floors, leaves)
    }

    pub fn adopt(&mut self, floors: Vec<(K, Floor)>) {
        floors.iter().for_each(|(_, (_, since))| self.sweeper.touch(*since));
        self.floors.extend(floors);
    }

    pub fn keys(&self) -> impl Iterator<Item = &K> {
        self.floors.keys()
    }
}

/// Leaves one run for each key and time, with the count of all and the place of the earliest.
fn add_up<C: Default>(finished: &mut Group, slab: &mut Slab<C>) -> Result<(), Fault> {
    let group =
        |it: &Finished, slab: &Slab<C>| (it.ending == Ending::Matched, it.time, slab[it.place].key);
    finished.sort_by_key(|it| (group(it, slab), slab[it.place].first));
    let mut kept = Group::new();
    for next in finished.drain(..) {
        match kept.last() {
            Some(sum) if group(sum, slab) == group(&next, slab) => {
                slab[sum.place].note = add_counts(slab[sum.place].note, slab[next.place].note)?;
                slab.remove(next.place);
            }
            _ => {
                slab[next.place].last = slab[next.place].first;
                kept.push(next);
            }
        }
    }
    *finished = kept;
    Ok(())
}

/// Orders matches of one time by last event, then first. Only matches of one time are compared, so
/// the low bits of the last event's number are enough.
fn order_of<C>(run: &Run<C>) -> u64 {
    const LENGTH: u64 = (1 << 20) - 1;
    run.last << 20 | (LENGTH - (run.last - run.first).min(LENGTH))
}
