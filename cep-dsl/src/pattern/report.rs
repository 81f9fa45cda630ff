//! Turns finished runs into results: in order, and less those that a skip rule drops.

use serde::{Deserialize, Serialize};

use super::Skip;
use super::capture::Captures;
use super::runs::{Run, Slab};
use crate::table::{self, Sweeper, Table};
use crate::{Data, Either, Fault, Key, Output, Shared, Span, Timestamp};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    Matched,
    TimedOut,
}

pub(super) struct Finished {
    pub slot: u32,
    pub time: Timestamp,
    pub ending: Ending,
}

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

pub(super) struct Reporter<K> {
    skip: Option<Skip>,
    /// Results can leave out of order, so their numbers must give the order.
    numbered: bool,
    /// For each key: the least first event that a skip rule still allows, and when it was set.
    floors: Table<K, (u64, Timestamp)>,
    sweeper: Sweeper,
}

impl<K: Key> Reporter<K> {
    pub fn new(skip: Option<Skip>, within: Option<Span>, numbered: bool) -> Self {
        Self { skip, numbered, floors: Table::default(), sweeper: Sweeper::lapsing(within) }
    }

    /// Gives and frees runs that finished at the same moment.
    #[inline]
    pub fn report<C: Default, R: Report<K, C>>(
        &mut self,
        report: &R,
        finished: &mut Vec<Finished>,
        slab: &mut Slab<K, C>,
        out: &mut Output<R::Out>,
    ) -> Result<(), Fault> {
        if R::COUNTS {
            Self::add_up(finished, slab)?;
        } else if self.skip.is_some() {
            finished.sort_by_key(|it| {
                (slab.runs[it.slot as usize].first, slab.runs[it.slot as usize].id)
            });
            finished.retain(|it| {
                let allowed = self.allows(&slab.runs[it.slot as usize], it.ending);
                if !allowed {
                    slab.remove(it.slot);
                }
                allowed
            });
        }
        if out.order_matters() && finished.len() > 1 {
            finished.sort_by_key(|it| {
                let run = &slab.runs[it.slot as usize];
                (it.time, run.last, run.first, run.id)
            });
        }
        for Finished { slot, time, ending } in finished.drain(..) {
            let run = &slab.runs[slot as usize];
            match report.result(ending, &run.key, &run.captures, run.note) {
                Some(result) if self.numbered => out.emit_numbered(time, order_of(run), result),
                Some(result) => out.emit(time, result),
                None => {}
            }
            slab.remove(slot);
        }
        Ok(())
    }

    /// Leaves one run for each key and time, with the count of all.
    fn add_up<C: Default>(
        finished: &mut Vec<Finished>,
        slab: &mut Slab<K, C>,
    ) -> Result<(), Fault> {
        let group = |it: &Finished, slab: &Slab<K, C>| {
            (it.ending == Ending::Matched, it.time, slab.runs[it.slot as usize].key.clone())
        };
        finished.sort_by_cached_key(|it| group(it, slab));
        let mut kept: Vec<Finished> = Vec::new();
        for next in finished.drain(..) {
            match kept.last() {
                Some(last) if group(last, slab) == group(&next, slab) => {
                    let Run { note: count, first, .. } = slab.runs[next.slot as usize];
                    let sum = &mut slab.runs[last.slot as usize];
                    (sum.note, sum.first) = (add_counts(sum.note, count)?, sum.first.min(first));
                    sum.last = sum.first;
                    slab.remove(next.slot);
                }
                _ => {
                    let only = &mut slab.runs[next.slot as usize];
                    only.last = only.first;
                    kept.push(next);
                }
            }
        }
        *finished = kept;
        Ok(())
    }

    fn allows<C>(&mut self, run: &Run<K, C>, ending: Ending) -> bool {
        if self.floors.get(&run.key).is_some_and(|(floor, _)| run.first < *floor) {
            return false;
        }
        if ending == Ending::Matched {
            let floor = match self.skip {
                Some(Skip::PastLast) => run.last + 1,
                Some(Skip::ToNext) => run.first + 1,
                _ => run.note,
            };
            let held = self.floors.entry(run.key.clone()).or_insert((floor, run.last_time));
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

    pub fn release(&mut self, leaves: &dyn Fn(&K) -> bool) -> Vec<(K, (u64, Timestamp))> {
        table::release(&mut self.floors, leaves)
    }

    pub fn adopt(&mut self, floors: Vec<(K, (u64, Timestamp))>) {
        floors.iter().for_each(|(_, (_, since))| self.sweeper.touch(*since));
        self.floors.extend(floors);
    }

    pub fn keys(&self) -> impl Iterator<Item = &K> {
        self.floors.keys()
    }
}

/// Orders matches of one time by last event, then first. Only matches of one time are compared, so
/// the low bits of the last event's number are enough.
fn order_of<K, C>(run: &Run<K, C>) -> u64 {
    const LENGTH: u64 = (1 << 20) - 1;
    run.last << 20 | (LENGTH - (run.last - run.first).min(LENGTH))
}
