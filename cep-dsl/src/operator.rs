//! The one trait that every stateful operator implements.
//!
//! An operator is a plain state machine: no clock, no I/O. The engine sorts its input, tells it
//! when time has passed, numbers its results, and moves its state between hosts.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::engine::{Rows, Stamp};
use crate::{Arrivals, Data, Key, Span, Timestamp};

/// A keyed state machine over batches of events. Apply one with [`Keyed::apply`](crate::Keyed::apply).
///
/// For state and timers per key, [`Process`](crate::Process) is less to write.
pub trait Operator: Send + 'static {
    /// What events are grouped by.
    type Key: Key;
    /// The events it takes.
    type In: Data;
    /// The results it gives.
    type Out: Data;
    /// All that it remembers about some keys, timers included.
    type State: Serialize + DeserializeOwned;

    /// Takes events, in order. Whatever falls due before an event must be emitted before that
    /// event is handled: [`advance`](Self::advance) is called only between batches.
    fn process(
        &mut self,
        events: Arrivals<Self::Key, Self::In>,
        out: &mut Output<Self::Out>,
    ) -> Result<(), Fault>;

    /// No event before `now` will follow. At [`Timestamp::END`] the input has closed.
    fn advance(&mut self, now: Timestamp, out: &mut Output<Self::Out>) -> Result<(), Fault>;

    /// Gives up the state of the keys that `leaves` picks.
    fn release(&mut self, leaves: &dyn Fn(&Self::Key) -> bool) -> Self::State;

    /// Takes on state that an operator of the same query released at the same point in the stream.
    fn adopt(&mut self, state: Self::State);

    /// For how many keys it holds memory.
    fn keys_held(&self) -> usize;

    /// What the engine may and may not do with it.
    fn contract(&self) -> Contract {
        Contract::default()
    }
}

/// What an [`Operator`] tells the engine about itself. The default is always safe for an operator
/// that keeps keys apart and gives results in order of time.
#[derive(Clone, Copy, Debug, Default)]
pub struct Contract {
    /// Its results are the same in whatever order events arrive, so it need not wait for time
    /// unless a later operator depends on the order of those results.
    pub eager: bool,
    /// One key's events affect another's results, so its state moves as one piece.
    pub spans_keys: bool,
    /// How far behind the current time a result's time may be.
    pub lag: Span,
    /// Events further apart than this never affect each other.
    pub memory: Option<Span>,
}

impl Contract {
    pub(crate) fn remembering(span: Span) -> Self {
        Self { memory: Some(span), ..Self::default() }
    }
}

/// Where an [`Operator`] puts its results.
#[derive(Debug)]
pub struct Output<T> {
    pub(crate) results: Rows<T>,
    pub(crate) next_seq: u64,
    pub(crate) order_matters: bool,
}

impl<T> Output<T> {
    /// Gives a result. Results with equal times keep the order in which they are emitted.
    #[inline]
    pub fn emit(&mut self, time: Timestamp, value: T) {
        self.emit_numbered(time, self.next_seq, value);
        self.next_seq += 1;
    }

    /// Whether a later operator depends on the order of results that have equal times.
    pub fn order_matters(&self) -> bool {
        self.order_matters
    }

    /// For results that leave out of order: `seq` follows from their inputs.
    #[inline]
    pub(crate) fn emit_numbered(&mut self, time: Timestamp, seq: u64, value: T) {
        self.results.push(Stamp { time, seq }, value);
    }
}

/// Why an operator cannot go on. It ends the query.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
#[error("{0}")]
pub struct Fault(Box<str>);

impl Fault {
    /// A fault with this explanation.
    #[cold]
    pub fn new(cause: impl ToString) -> Self {
        Self(cause.to_string().into())
    }
}

impl From<postcard::Error> for Fault {
    fn from(error: postcard::Error) -> Self {
        Self::new(format!("its data does not survive serialisation: {error}"))
    }
}
