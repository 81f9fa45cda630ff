//! Measures latency: from the firing of a batch to the delivery of what follows from it.

use std::collections::{BTreeMap, VecDeque};

use cep_dsl::engine::ProducerId;
use cep_dsl::{OperatorId, Plan, Span};
use hdrhistogram::Histogram;

use crate::clock::Moment;
use crate::worker::Cause;

/// Demands are judged on this quantile over this window.
const QUANTILE: f64 = 0.95;
const WINDOW: Span = Span::secs(5);
const SLICES: i64 = 10;
const SLICE: Span = Span::micros(WINDOW.as_micros() / SLICES);

pub(crate) struct Monitor {
    /// By source operator: by how many ways each batch reaches the consumer.
    ways: Vec<u64>,
    /// By source operator: whether a demand applies to it.
    judged: Vec<bool>,
    tracks: BTreeMap<(OperatorId, ProducerId), Track>,
    overall: Latencies,
    under_way: usize,
    /// While draining: how many feeds have yet to send their last batch.
    unsealed: Option<usize>,
}

#[derive(Default)]
struct Track {
    /// The batches that have left the producer, from number `first`: when each was fired, and by
    /// how many ways it has yet to arrive.
    under_way: VecDeque<(Moment, u64)>,
    first: u64,
    /// When a batch last arrived, or left with none under way.
    moved: Moment,
    latencies: Latencies,
}

/// Marks are many and never wait to be read, so among results they would hide the slow ones.
#[derive(Default)]
struct Latencies {
    results: Samples,
    marks: Samples,
}

impl Latencies {
    fn record(&mut self, latency: Span, results: usize, now: Moment) {
        let samples = if results == 0 { &mut self.marks } else { &mut self.results };
        samples.record(latency, results.max(1), now);
    }

    fn quantile(&mut self, quantile: f64, now: Moment) -> Option<Span> {
        self.results.quantile(quantile, now).max(self.marks.quantile(quantile, now))
    }
}

/// Latencies in microseconds, to two significant digits, by slice of time.
#[derive(Default)]
struct Samples(VecDeque<(i64, Histogram<u32>)>);

impl Samples {
    fn expire(&mut self, now: Moment) {
        while self.0.pop_front_if(|(slice, _)| *slice <= now.period(SLICE) - SLICES).is_some() {}
    }

    fn record(&mut self, latency: Span, count: usize, now: Moment) {
        if self.0.back().is_none_or(|(slice, _)| *slice < now.period(SLICE)) {
            self.expire(now);
            self.0
                .push_back((now.period(SLICE), Histogram::new(2).expect("two digits are allowed")));
        }
        let (_, histogram) = self.0.back_mut().expect("there is a slice for now");
        let (micros, count) =
            (latency.as_micros().max(0) as u64, count.try_into().unwrap_or(u32::MAX));
        histogram.record_n(micros, count).expect("the histogram grows as needed");
    }

    fn quantile(&mut self, quantile: f64, now: Moment) -> Option<Span> {
        self.expire(now);
        let all = self.0.iter().map(|(_, slice)| slice.clone()).reduce(|sum, slice| sum + slice)?;
        Some(Span::micros(all.lowest_equivalent(all.value_at_quantile(quantile)) as i64))
    }
}

impl Monitor {
    pub fn new(plan: &Plan) -> Self {
        let mut ways = vec![1; plan.operators().len()];
        for id in (0..plan.root().0).rev() {
            let readers = plan[OperatorId(id)].outputs.iter();
            ways[id] = readers.fold(0, |sum: u64, (reader, _)| sum.saturating_add(ways[reader.0]));
        }
        let is_judged = |id| plan.demands().iter().any(|(on, _)| plan[*on].sources.contains(&id));
        let judged = plan.operators().map(|(id, _)| is_judged(id)).collect();
        let (tracks, overall) = Default::default();
        Self { ways, judged, tracks, overall, under_way: 0, unsealed: None }
    }

    pub fn await_seals(&mut self, feeds: usize) {
        self.unsealed = Some(feeds);
    }

    pub fn departed(&mut self, cause: Cause, seal: bool) {
        let track = self.tracks.entry((cause.tap, cause.producer)).or_default();
        if track.under_way.is_empty() {
            track.moved = track.moved.max(cause.fired);
        }
        track.under_way.push_back((cause.fired, self.ways[cause.tap.0]));
        self.under_way += 1;
        self.unsealed = self.unsealed.map(|feeds| feeds - usize::from(seal));
    }

    /// Notes a batch at the consumer's host; one with no results counts as delivered.
    /// Returns whether a draining query has nothing left.
    pub fn arrived(&mut self, cause: Cause, is_mark: bool, now: Moment) -> bool {
        let track = self.tracks.entry((cause.tap, cause.producer)).or_default();
        track.moved = now;
        track.under_way[(cause.seq - track.first) as usize].1 -= 1;
        while track.under_way.pop_front_if(|(_, ways)| *ways == 0).is_some() {
            track.first += 1;
            self.under_way -= 1;
        }
        if is_mark {
            self.delivered(cause, 0, now);
        }
        self.unsealed == Some(0) && self.under_way == 0
    }

    pub fn delivered(&mut self, cause: Cause, results: usize, now: Moment) {
        let latency = now.since(cause.fired);
        self.overall.record(latency, results, now);
        if self.judged[cause.tap.0] {
            self.tracks
                .entry((cause.tap, cause.producer))
                .or_default()
                .latencies
                .record(latency, results, now);
        }
    }

    /// The producer from which batches have been under way the longest with none arriving.
    pub fn longest_unheard(&self) -> Option<(Moment, (OperatorId, ProducerId))> {
        let waiting = self.tracks.iter().filter(|(_, track)| !track.under_way.is_empty());
        waiting.map(|(id, track)| (track.moved, *id)).min()
    }

    pub fn overall(&mut self, quantile: f64, now: Moment) -> Option<Span> {
        self.overall.quantile(quantile, now)
    }

    /// The latency that a demand is judged on, given the oldest batch that waits elsewhere.
    ///
    /// What has not been delivered counts too. The quantile lets 5% of the window be slower than it,
    /// so a wait counts by how much it exceeds that share.
    pub fn judged(
        &mut self,
        id: (OperatorId, ProducerId),
        waiting: Option<Moment>,
        now: Moment,
    ) -> Option<Span> {
        let track = self.tracks.entry(id).or_default();
        let oldest =
            waiting.into_iter().chain(track.under_way.front().map(|(fired, _)| *fired)).min();
        let allowance = ((1.0 - QUANTILE) * WINDOW.as_micros() as f64) as i64;
        let overdue = oldest.map(|fired| now.since(fired) - Span::micros(allowance));
        track.latencies.quantile(QUANTILE, now).max(overdue.filter(|wait| *wait > Span::ZERO))
    }
}
