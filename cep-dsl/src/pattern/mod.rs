//! Patterns: events that follow one another in a described way.
//!
//! A match opens at every event that fits the first step. Each later step takes the first later
//! event that fits it, and skips the others. An event fills one step of a match, and may be in many
//! matches. An event that fits both a repeated or optional step and the next goes to the next.

mod automaton;
mod book;
mod capture;
mod index;
mod matcher;
mod report;
mod runs;
mod steps;

use std::hash::{BuildHasher, Hash};
use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

pub use capture::{Captures, Joint, Many, Maybe, Mode, One, Unkept};
pub use report::Tally;
pub use steps::{Start, Step, Steps};

use self::automaton::{Automaton, Shape, Traits};
use self::book::Rules;
use self::matcher::Matcher;
use self::report::{Counts, Matches, Report, Timeouts};
use self::steps::{Condition, Filter, Indexed, Test};
use crate::keyed::Identity;
use crate::{Data, Either, Grouped, IntoSpan, Key, Keyed, Query, Shared, Span};

/// How many matches a pattern may have open, unless it says otherwise.
pub const DEFAULT_MAX_OPEN: usize = 5_000_000;

/// Which open matches of a key are dropped when one of them succeeds. Of matches that finish
/// together, the one that began first succeeds first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Skip {
    /// Those that began at or before its last event, so that matches never overlap.
    PastLast,
    /// Those that began at or before its first event.
    ToNext,
    /// Those that began before the first event of this step, counted from 0.
    ToFirst(usize),
    /// Those that began before the last event of this step, counted from 0.
    ToLast(usize),
}

/// A pattern under construction, over streams keyed by `K`. `S` lists its steps, and `G` is the
/// [`Mode`] that the enclosing group gives to new ones.
#[must_use = "a pattern needs `select`, `timeouts` or `count` to become a query"]
pub struct Pattern<K, S = Start, G = One> {
    steps: S,
    outline: Outline,
    types: PhantomData<fn(K, G)>,
}

struct Outline {
    /// The items of the innermost open group.
    items: Vec<Shape>,
    traits: Vec<Traits>,
    streams: Vec<Identity>,
    within: Option<Span>,
    skip: Option<Skip>,
    max_open: usize,
    flaw: Option<String>,
}

impl Outline {
    fn wrap_last(&mut self, wrap: impl FnOnce(Box<Shape>) -> Shape) {
        match self.items.pop() {
            Some(Shape::Forbid(_)) | None => {
                self.flaw = Some("only a step or a group can repeat or be left out".into());
            }
            Some(last) => self.items.push(wrap(last.into())),
        }
    }

    fn repeat_last(&mut self, times: impl RangeBounds<usize>) {
        let least = match times.start_bound() {
            Bound::Included(&least) => least,
            Bound::Excluded(&less) => less.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let most = match times.end_bound() {
            Bound::Included(&most) => Some(most),
            Bound::Excluded(&more) => Some(more.saturating_sub(1)),
            Bound::Unbounded => None,
        };
        if let Some(most) = most.filter(|&most| most == 0 || most < least) {
            self.flaw = Some(format!("a step cannot repeat {least} to {most} times"));
        }
        self.wrap_last(|body| Shape::Repeat { body, least, most });
    }

    fn last_step(&mut self) -> &mut Traits {
        self.traits.last_mut().expect("the type says that there is a step")
    }
}

impl<K: Key> Pattern<K> {
    /// A pattern whose last event is less than `span` after its first.
    pub fn within(span: impl IntoSpan) -> Self {
        Self::bounded(Some(span.into_span()))
    }

    /// A pattern whose matches stay open until they finish or the input closes.
    pub fn unbounded() -> Self {
        Self::bounded(None)
    }

    fn bounded(within: Option<Span>) -> Self {
        let outline = Outline {
            items: Vec::new(),
            traits: Vec::new(),
            streams: Vec::new(),
            within,
            skip: None,
            max_open: DEFAULT_MAX_OPEN,
            flaw: within.and_then(|span| span.flaw_as("a pattern's bound")),
        };
        Self { steps: Start, outline, types: PhantomData }
    }
}

/// A pattern with one more step, which takes events `T` in mode `M`.
pub type With<K, S, G, T, M, F = (), C = ()> = Pattern<K, Step<K, S, T, M, F, C>, G>;

impl<K: Key, S: Steps<K>, G: Mode> Pattern<K, S, G> {
    /// The first later event of the stream that fits.
    pub fn then<I: Grouped<Key = K>>(self, stream: I) -> With<K, S, G, I::Event, G> {
        self.add(stream.grouped(), Traits::default())
    }

    /// The very next event of the key, among all the pattern's streams. It must fit.
    pub fn next<I: Grouped<Key = K>>(self, stream: I) -> With<K, S, G, I::Event, G> {
        self.add(stream.grouped(), Traits { strict: true, ..Traits::default() })
    }

    /// Every later event that fits, each in a match of its own.
    pub fn all<I: Grouped<Key = K>>(self, stream: I) -> With<K, S, G, I::Event, G> {
        self.add(stream.grouped(), Traits { forks: true, ..Traits::default() })
    }

    /// No event that fits, until the next step; at the end, until the pattern's bound.
    pub fn not<I: Grouped<Key = K>>(self, stream: I) -> With<K, S, G, I::Event, Unkept> {
        self.add(stream.grouped(), Traits { negated: true, ..Traits::default() })
    }

    /// The very next event of the key must not fit.
    pub fn not_next<I: Grouped<Key = K>>(self, stream: I) -> With<K, S, G, I::Event, Unkept> {
        self.add(stream.grouped(), Traits { negated: true, strict: true, ..Traits::default() })
    }

    /// An event that fits ends the repetition before this; a match that lacks its minimum fails.
    pub fn until<I: Grouped<Key = K>>(self, stream: I) -> With<K, S, G, I::Event, Unkept> {
        let mut pattern = self.add(stream.grouped(), Traits::default());
        let outline = &mut pattern.outline;
        outline.items.pop();
        if !matches!(outline.items.last(), Some(Shape::Repeat { .. })) {
            outline.flaw = Some("`until` must follow a repetition".into());
        }
        outline.wrap_last(|body| Shape::Until { body, step: S::COUNT });
        pattern
    }

    fn add<T: Data, M>(self, stream: Keyed<K, T>, traits: Traits) -> With<K, S, G, T, M> {
        let Self { steps: prior, mut outline, .. } = self;
        let identity = stream.identity();
        let known = outline.streams.iter().position(|it| *it == identity);
        let port = known.unwrap_or(outline.streams.len()) as u16;
        outline.streams.extend(known.is_none().then_some(identity));
        outline.items.push(if traits.negated { Shape::Forbid } else { Shape::Take }(S::COUNT));
        outline.traits.push(traits);
        let stream = known.is_none().then_some(stream);
        let steps = Step { prior, stream, port, filter: (), condition: (), mode: PhantomData };
        Pattern { steps, outline, types: PhantomData }
    }

    /// Steps that are taken together some number of times.
    pub fn repeat_group<S2>(
        self,
        times: impl RangeBounds<usize>,
        group: impl FnOnce(Pattern<K, S, Many>) -> Pattern<K, S2, Many>,
    ) -> Pattern<K, S2, G> {
        let mut pattern = self.group(group);
        pattern.outline.repeat_last(times);
        pattern
    }

    /// Steps that are taken together, or left out together.
    pub fn optional_group<S2>(
        self,
        group: impl FnOnce(Pattern<K, S, G::Optional>) -> Pattern<K, S2, G::Optional>,
    ) -> Pattern<K, S2, G> {
        let mut pattern = self.group(group);
        pattern.outline.repeat_last(0..=1);
        pattern
    }

    /// One of two branches: the one whose first step is taken first. Nest it for more.
    pub fn either<S2, S3>(
        self,
        one: impl FnOnce(Pattern<K, S, G::Optional>) -> Pattern<K, S2, G::Optional>,
        other: impl FnOnce(Pattern<K, S2, G::Optional>) -> Pattern<K, S3, G::Optional>,
    ) -> Pattern<K, S3, G> {
        self.group(one).group(other).combine(Shape::Either)
    }

    /// Both of two branches, in any interleaving. Nest it for more.
    pub fn both<S2, S3>(
        self,
        one: impl FnOnce(Pattern<K, S, G::Joint>) -> Pattern<K, S2, G::Joint>,
        other: impl FnOnce(Pattern<K, S2, G::Joint>) -> Pattern<K, S3, G::Joint>,
    ) -> Pattern<K, S3, G> {
        self.group(one).group(other).combine(Shape::Both)
    }
}

impl<K, S, G> Pattern<K, S, G> {
    /// Sets which open matches a successful one drops. By default, none.
    pub fn skip(mut self, rule: Skip) -> Self {
        self.outline.skip = Some(rule);
        self
    }

    /// Sets how many matches may be open before the query ends with an error.
    pub fn max_open(mut self, limit: usize) -> Self {
        self.outline.max_open = limit;
        self
    }

    fn recast<S2, G2>(self, change: impl FnOnce(S) -> S2) -> Pattern<K, S2, G2> {
        Pattern { steps: change(self.steps), outline: self.outline, types: PhantomData }
    }

    fn group<S2, Inner>(
        mut self,
        fill: impl FnOnce(Pattern<K, S, Inner>) -> Pattern<K, S2, Inner>,
    ) -> Pattern<K, S2, G> {
        let outer = std::mem::take(&mut self.outline.items);
        let mut pattern = fill(self.recast(|steps| steps));
        let inner = std::mem::replace(&mut pattern.outline.items, outer);
        pattern.outline.items.push(Shape::Sequence(inner));
        pattern.recast(|steps| steps)
    }

    fn combine(mut self, shape: fn(Vec<Shape>) -> Shape) -> Self {
        let items = &mut self.outline.items;
        let branches = items.split_off(items.len() - 2);
        items.push(shape(branches));
        self
    }
}

/// What a condition sees of the steps `S`.
pub type SoFar<'a, K, S> = <<S as Steps<K>>::Captures as Captures>::SoFar<'a>;

impl<K: Key, S: Steps<K>, G, T: Data, M: Mode, F: Filter<T>, C: Condition<T, S::Captures>>
    With<K, S, G, T, M, F, C>
{
    /// The last step takes only events that pass.
    pub fn filter(
        self,
        test: impl Fn(&T) -> bool + Shared,
    ) -> With<K, S, G, T, M, impl Filter<T>, C> {
        self.recast(|step| step.recast(|filter, condition| ((filter, test), condition)))
    }

    /// The last step takes only events that pass, given the captures of the steps before it.
    pub fn when(
        self,
        test: impl for<'a> Fn(&'a T, SoFar<'a, K, S>) -> bool + Shared,
    ) -> With<K, S, G, T, M, F, impl Condition<T, S::Captures>> {
        self.when_after(move |event, _, earlier| test(event, earlier))
    }

    /// Like [`when`](Self::when), also given the events that this step has taken so far.
    pub fn when_after(
        mut self,
        test: impl for<'a> Fn(&'a T, &'a [T], SoFar<'a, K, S>) -> bool + Shared,
    ) -> With<K, S, G, T, M, F, impl Condition<T, S::Captures>> {
        self.outline.last_step().conditional = true;
        self.recast(|step| step.recast(|filter, condition| (filter, (condition, Test(test)))))
    }

    /// The last step takes only events for which two values are equal. Open matches are indexed by
    /// theirs, so an event costs nothing for those that it does not equal.
    pub fn matching<V: Hash + Eq>(
        self,
        of_event: impl Fn(&T) -> V + Shared,
        of_match: impl for<'a> Fn(SoFar<'a, K, S>) -> V + Shared,
    ) -> With<K, S, G, T, M, F, impl Condition<T, S::Captures>> {
        let values = Arc::new((of_event, of_match));
        let hashed = values.clone();
        self.when(move |event, earlier| values.0(event) == values.1(earlier)).indexed(
            move |event, earlier| {
                index_hash(&event.map(&hashed.0).or_else(|| earlier.map(&hashed.1)))
            },
        )
    }

    /// Indexes open matches by the hash of an event or of a match, whichever is given. A condition
    /// of this step must imply that the two are equal.
    #[doc(hidden)]
    pub fn indexed(
        mut self,
        hash: impl for<'a> Fn(Option<&'a T>, Option<SoFar<'a, K, S>>) -> u64 + Shared,
    ) -> With<K, S, G, T, M, F, impl Condition<T, S::Captures>> {
        self.outline.last_step().indexed = true;
        self.recast(|step| step.recast(|filter, condition| (filter, (condition, Indexed(hash)))))
    }

    /// The last step may be left out.
    pub fn optional(mut self) -> With<K, S, G, T, M::Optional, F, C> {
        self.outline.repeat_last(0..=1);
        self.recast(|step| step.recast(|filter, condition| (filter, condition)))
    }

    /// The last step takes several events: `3..=3`, `2..=5` or `1..`. A final repetition ends at its
    /// maximum or at the pattern's bound.
    pub fn repeat(mut self, times: impl RangeBounds<usize>) -> With<K, S, G, T, Many, F, C> {
        self.outline.repeat_last(times);
        self.recast(|step| step.recast(|filter, condition| (filter, condition)))
    }
}

/// The hash under which open matches are indexed. It never leaves the process.
pub(crate) fn index_hash(value: &(impl Hash + ?Sized)) -> u64 {
    static HASHER: std::sync::LazyLock<foldhash::quality::RandomState> =
        std::sync::LazyLock::new(Default::default);
    HASHER.hash_one(value)
}

/// What `select` sees of the steps `S`.
pub type Matched<'a, K, S> = <<S as Steps<K>>::Captures as Captures>::Matched<'a>;
/// What `timeouts` sees of the steps `S`.
pub type TimedOut<'a, K, S> = <<S as Steps<K>>::Captures as Captures>::TimedOut<'a>;

impl<K: Key, S: Steps<K>> Pattern<K, S> {
    /// Makes a result of each match, from a tuple with a capture for each step.
    pub fn select<Out: Data>(
        self,
        select: impl for<'a> Fn(Matched<'a, K, S>) -> Out + Shared,
    ) -> Query<Out> {
        self.build(Matches(select))
    }

    /// Makes a result of each match that runs out of time, at the last instant that it had.
    pub fn timeouts<Out: Data>(
        self,
        select: impl for<'a> Fn(TimedOut<'a, K, S>) -> Out + Shared,
    ) -> Query<Out> {
        self.build(Timeouts(select))
    }

    /// [`select`](Self::select) on the left and [`timeouts`](Self::timeouts) on the right, from one
    /// matcher.
    pub fn outcomes<A: Data, B: Data>(
        self,
        matched: impl for<'a> Fn(Matched<'a, K, S>) -> A + Shared,
        timed_out: impl for<'a> Fn(TimedOut<'a, K, S>) -> B + Shared,
    ) -> Query<Either<A, B>> {
        self.build((Matches(matched), Timeouts(timed_out)))
    }

    /// Gives the number of matches whenever some finish. Unless a step has a condition on earlier
    /// captures, or the last one repeats freely, no match is built, however many there are.
    pub fn count(mut self) -> Query<Tally<K>> {
        if self.outline.skip.is_some() {
            self.outline.flaw = Some("matches cannot be both counted and skipped".into());
        }
        self.build(Counts)
    }

    fn build<R: Report<K, S::Captures>>(self, report: R) -> Query<R::Out> {
        let Outline { items, traits, streams, within, skip, max_open, flaw, .. } = self.outline;
        let inputs = self.steps.inputs(|event| event);
        let compiled = match (flaw, skip) {
            (Some(flaw), _) => Err(flaw),
            (_, Some(Skip::ToFirst(step) | Skip::ToLast(step))) if step >= S::COUNT => {
                Err(format!("there is no step {step} to skip to"))
            }
            _ => Automaton::compile(&Shape::Sequence(items), &traits),
        };
        let flaw = compiled.as_ref().err().cloned();
        let (steps, streams) = (self.steps, streams.len());
        let rules =
            compiled.map(|automaton| Rules { steps, streams, automaton, within, skip, max_open });
        let rules = rules.ok().map(|rules| Arc::new((rules, report)));
        inputs.into_query("pattern", flaw, move || {
            Matcher::new(rules.clone().expect("a flawed query never starts"))
        })
    }
}

impl<K: Key, T: Data> Keyed<K, T> {
    /// Each event that no other of its key follows within `span`.
    pub fn silence(&self, span: impl IntoSpan) -> Query<T> {
        Pattern::within(span).then(self).not(self).select(|(last, ())| last.clone())
    }
}

impl<T: Data> Query<T> {
    /// Each event that no other follows within `span`.
    pub fn silence(&self, span: impl IntoSpan) -> Query<T> {
        self.grouped().silence(span)
    }
}
