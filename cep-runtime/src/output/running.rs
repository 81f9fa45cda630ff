//! The handle on a running query.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use cep_dsl::{Data, Span, Timestamp};
use futures::Stream;

use super::Handler;
use super::outlet::Taken;
use crate::deployment::Deployment;
use crate::worker::Message;
use crate::{Demands, Error, Signal, Stall, System};

/// A running query, and the [`Stream`] of its results. Dropping it stops the query at once.
///
/// The stream ends when all the query's sources have closed, or with an error if an operator
/// fails. Results that are not read slow the producers, unless [`lag_by`](Self::lag_by) is set.
#[must_use = "dropping it stops the query"]
pub struct Running<T> {
    pub(super) query: Arc<Deployment>,
    /// Results that have left the queue, but have not been returned yet.
    taken: VecDeque<T>,
    ended: bool,
}

impl<T: Data> Running<T> {
    pub(crate) fn new(query: Arc<Deployment>) -> Self {
        Self { query, taken: VecDeque::new(), ended: false }
    }

    /// The next results that are ready, at least one. This is the fastest way to read.
    pub async fn next_batch(&mut self) -> Option<Result<Vec<T>, Error>> {
        poll_fn(|context| self.poll_batch(context)).await
    }

    /// Reads until the query ends, and returns all its results.
    pub async fn finish(mut self) -> Result<Vec<T>, Error> {
        let mut results = Vec::new();
        while let Some(batch) = self.next_batch().await {
            results.extend(batch?);
        }
        Ok(results)
    }

    /// Stops taking events, lets those already fired pass through, and returns the unread results.
    /// Unlike closing, it passes no time: windows and matches that are open give nothing, and nor
    /// do events that still wait out a tolerance.
    pub async fn stop(self) -> Result<Vec<T>, Error> {
        self.query.drain();
        self.finish().await
    }

    /// Returns the unread results once all up to this time, such as [`fire`](crate::Producer::fire)
    /// gave, are out. So an empty list means "no match", not "no match yet".
    ///
    /// That takes until every source has passed the time: at once for sources timed as fired, the
    /// tolerance for live ones, and a later event or mark for recorded ones.
    pub async fn results_up_to(&mut self, time: Timestamp) -> Result<Vec<T>, Error> {
        let query = self.query.clone();
        loop {
            tokio::select! {
                biased;
                Some(batch) = poll_fn(|context| self.poll_queue(context)) => self.taken.extend(batch?),
                passed = query.outlet.passed(time) => break passed?,
            }
        }
        Ok(std::mem::take(&mut self.taken).into())
    }

    /// Calls a function with each result, in a task of the runtime.
    pub fn handle(self, on_result: impl FnMut(T) + Send + 'static) -> Handler {
        Handler::spawn(self, on_result)
    }

    /// The results as an iterator, for plain threads.
    pub fn blocking(&mut self) -> impl Iterator<Item = Result<T, Error>> {
        futures::executor::block_on_stream(self)
    }

    /// [`stop`](Self::stop), for plain threads.
    pub fn stop_blocking(self) -> Result<Vec<T>, Error> {
        futures::executor::block_on(self.stop())
    }

    fn poll_batch(&mut self, context: &mut Context<'_>) -> Poll<Option<Result<Vec<T>, Error>>> {
        if self.taken.is_empty() {
            return self.poll_queue(context);
        }
        Poll::Ready(Some(Ok(std::mem::take(&mut self.taken).into())))
    }

    fn poll_queue(&mut self, context: &mut Context<'_>) -> Poll<Option<Result<Vec<T>, Error>>> {
        let (query, now) = (&self.query, self.query.cluster.clock.moment());
        Poll::Ready(match ready!(query.outlet.poll_take(context.waker(), now)) {
            Taken::Results { delivery, worker_waits } => {
                if worker_waits {
                    query.tell(query.consumer, Message::Resume);
                }
                let mut results = delivery.events.into_rows::<T>().into_values();
                results.drain(..delivery.skipped);
                query.monitor.lock().delivered(delivery.cause, results.len(), now);
                Some(Ok(results))
            }
            Taken::End(outcome) => {
                let is_news = !std::mem::replace(&mut self.ended, true);
                outcome.err().filter(|_| is_news).map(Err)
            }
        })
    }
}

impl<T> Running<T> {
    /// Keeps only the newest `count` unread results, and never slows the producers.
    pub fn lag_by(self, count: usize) -> Self {
        self.query.outlet.lag_by(count);
        self.query.tell(self.query.consumer, Message::Resume);
        self
    }

    /// How many results [`lag_by`](Self::lag_by) has dropped.
    pub fn missed(&self) -> u64 {
        self.query.outlet.missed()
    }

    /// How the query's demands are doing, for UI code.
    pub fn demands(&self) -> Demands {
        self.query.control.demands()
    }

    /// The hosts, operators and measurements, as strategies see them.
    pub fn system(&self) -> System {
        self.query.control.system()
    }

    /// What the query has been waiting for, if it has stood still for long.
    pub fn stall(&self) -> Signal<Option<Stall>> {
        self.query.control.stall()
    }

    /// A quantile (0 to 1) of the latency over the last 5 s, if anything was delivered.
    pub fn latency(&self, quantile: f64) -> Option<Span> {
        self.query.monitor.lock().overall(quantile, self.query.cluster.clock.moment())
    }

    /// A handle with which other tasks can wait for this one's reading.
    pub fn progress(&self) -> Progress {
        Progress(self.query.clone())
    }
}

impl<T> Unpin for Running<T> {}

impl<T: Data> Stream for Running<T> {
    type Item = Result<T, Error>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        if self.taken.is_empty()
            && let Some(batch) = ready!(self.poll_queue(context))
        {
            self.taken = batch?.into();
        }
        Poll::Ready(self.taken.pop_front().map(Ok))
    }
}

impl<T> Drop for Running<T> {
    fn drop(&mut self) {
        self.query.end(Ok(()));
        self.query.outlet.close();
    }
}

impl<T> std::fmt::Debug for Running<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Running({})", self.query.plan[self.query.plan.root()].name)
    }
}

/// How far a query's consumer has come.
#[derive(Clone)]
pub struct Progress(pub(super) Arc<Deployment>);

impl Progress {
    /// Waits until the consumer has dealt with all results up to this time. See
    /// [`Running::results_up_to`].
    pub async fn past(&self, time: Timestamp) -> Result<(), Error> {
        self.0.outlet.passed(time).await
    }
}
