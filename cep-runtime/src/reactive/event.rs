//! Events: unlike a signal's values, each occurrence counts.

use std::future::ready;
use std::pin::Pin;
use std::task::{Context, Poll};

use cep_dsl::IntoSpan;
use futures::stream::{BoxStream, Stream, StreamExt};
use tokio::sync::broadcast::{self, error::RecvError};

/// How many occurrences wait for a reader before it loses the oldest.
const BACKLOG: usize = 256;

/// Things that happen from the time that it was made: a [`Stream`] with a name for its type.
#[must_use = "an event does nothing until it is read"]
pub struct Event<T>(BoxStream<'static, T>);

impl<T: Send + 'static> Event<T> {
    /// From any stream.
    pub fn new(stream: impl Stream<Item = T> + Send + 'static) -> Self {
        Self(stream.boxed())
    }

    /// Turns each occurrence into another.
    pub fn map<U: Send + 'static>(self, change: impl FnMut(T) -> U + Send + 'static) -> Event<U> {
        Event::new(self.0.map(change))
    }

    /// Keeps the occurrences that pass.
    pub fn filter(self, mut keep: impl FnMut(&T) -> bool + Send + 'static) -> Self {
        self.filter_map(move |value| keep(&value).then_some(value))
    }

    /// Turns each occurrence into another, or into none.
    pub fn filter_map<U: Send + 'static>(
        self,
        mut change: impl FnMut(T) -> Option<U> + Send + 'static,
    ) -> Event<U> {
        Event::new(self.0.filter_map(move |value| ready(change(value))))
    }

    /// The occurrences of both.
    pub fn merge(self, other: Self) -> Self {
        Self::new(futures::stream::select(self.0, other.0))
    }
}

impl Event<()> {
    /// Occurs after each period.
    pub fn every(period: impl IntoSpan) -> Self {
        let period = period.into_span().to_duration();
        Self::new(futures::stream::repeat(period).then(tokio::time::sleep))
    }
}

impl<T> Stream for Event<T> {
    type Item = T;
    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<T>> {
        self.0.poll_next_unpin(context)
    }
}

/// Makes an [`Event`] occur, for any number of readers.
#[derive(Clone, Debug)]
pub struct Emitter<T>(broadcast::Sender<T>);

impl<T: Clone + Send + 'static> Emitter<T> {
    /// Tells all current readers.
    pub fn emit(&self, value: T) {
        // Having no reader is no fault.
        let _ = self.0.send(value);
    }

    /// The occurrences from now on, until the emitter is dropped. A reader that is over 256 behind
    /// loses the oldest, with a warning in the log.
    pub fn event(&self) -> Event<T> {
        let mut receiver = self.0.subscribe();
        Event::new(async_stream::stream! {
            loop {
                match receiver.recv().await {
                    Ok(value) => yield value,
                    Err(RecvError::Lagged(lost)) => tracing::warn!(lost, "an event's reader fell behind"),
                    Err(RecvError::Closed) => break,
                }
            }
        })
    }
}

impl<T: Clone> Default for Emitter<T> {
    fn default() -> Self {
        Self(broadcast::Sender::new(BACKLOG))
    }
}
