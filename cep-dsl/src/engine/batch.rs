//! The unit in which events travel.

use std::any::Any;

use serde::{Deserialize, Serialize};

use crate::{Data, Fault, Timestamp, bits};

/// A producer's place among those of its source, in order of creation.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct ProducerId(pub u32);

/// An event's place in its stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Stamp {
    /// Its event time.
    pub time: Timestamp,
    /// Orders the events of one producer that have equal times.
    pub seq: u64,
}

/// Events, and beside them their stamps. Most steps need only one of the two, and leave the other
/// where it is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rows<T> {
    pub(crate) stamps: Vec<Stamp>,
    pub(crate) values: Vec<T>,
}

impl<T> Default for Rows<T> {
    fn default() -> Self {
        Self::with_capacity(0)
    }
}

impl<T> Rows<T> {
    pub(crate) fn with_capacity(count: usize) -> Self {
        Self { stamps: Vec::with_capacity(count), values: Vec::with_capacity(count) }
    }

    /// The stamp of each event.
    pub fn stamps(&self) -> &[Stamp] {
        &self.stamps
    }

    /// The events alone.
    pub fn into_values(self) -> Vec<T> {
        self.values
    }

    /// Adds an event.
    #[inline]
    pub fn push(&mut self, stamp: Stamp, value: T) {
        self.stamps.push(stamp);
        self.values.push(value);
    }

    /// Moves the other's events to the end of these.
    pub fn append(&mut self, other: &mut Self) {
        self.stamps.append(&mut other.stamps);
        self.values.append(&mut other.values);
    }

    pub(crate) fn reserve(&mut self, more: usize) {
        self.stamps.reserve(more);
        self.values.reserve(more);
    }

    pub(crate) fn map<U>(self, change: impl FnMut(T) -> U) -> Rows<U> {
        Rows { stamps: self.stamps, values: self.values.into_iter().map(change).collect() }
    }

    /// Keeps the events that pass.
    pub(crate) fn retain(&mut self, keep: impl Fn(&T) -> bool)
    where
        T: Clone,
    {
        let (values, stamps) = (&mut self.values[..], &mut self.stamps[..]);
        let mut kept = 0;
        for start in (0..values.len()).step_by(bits::WIDTH) {
            for from in bits::passing(&values[start..], &keep).map(|place| start + place) {
                if std::mem::needs_drop::<T>() {
                    values.swap(kept, from);
                } else {
                    values[kept] = values[from].clone();
                }
                stamps[kept] = stamps[from];
                kept += 1;
            }
        }
        self.values.truncate(kept);
        self.stamps.truncate(kept);
    }
}

/// The least place that a later event of a stream can have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Frontier {
    /// No later event is before this time.
    pub time: Timestamp,
    /// At that time, none is from a producer before this.
    pub producer: ProducerId,
    /// From that producer, none has a smaller number.
    pub seq: u64,
}

impl Frontier {
    /// Promises nothing.
    pub const BEGINNING: Self = Self::at(Timestamp::BEGINNING);

    /// Before every event of this time.
    pub const fn at(time: Timestamp) -> Self {
        Self { time, producer: ProducerId(0), seq: 0 }
    }
}

/// What all events of a batch have in common.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Header {
    /// Which of the streams that a union has merged they belong to.
    pub path: u16,
    /// Who fired them.
    pub producer: ProducerId,
    /// Whether they are in order.
    pub sorted: bool,
    /// Of the whole stream, after this batch.
    pub frontier: Frontier,
    /// Of this producer alone.
    pub own_frontier: Frontier,
    /// The greatest time that any producer has reached before closing.
    pub farthest: Timestamp,
    /// How many producers the source is known to have.
    pub roster: u32,
}

impl Header {
    /// For events straight from a producer.
    pub fn fired(own_frontier: Frontier, sorted: bool, roster: u32) -> Self {
        let producer = own_frontier.producer;
        let is_open = own_frontier.time != Timestamp::END;
        let farthest = if is_open { own_frontier.time } else { Timestamp::BEGINNING };
        Self {
            path: 0,
            producer,
            sorted,
            frontier: Frontier::BEGINNING,
            own_frontier,
            farthest,
            roster,
        }
    }
}

/// Events of one type, and how far their stream has come.
#[derive(Clone)]
pub struct Batch {
    /// What the events have in common.
    pub header: Header,
    /// The events.
    pub events: Events,
}

/// A `Rows<T>` whose `T` only the operators know.
pub struct Events(Box<dyn Erased>);

/// Reads what [`Events::encode`] wrote for one type.
pub type Decoder = fn(&[u8]) -> Result<Events, Fault>;

trait Erased: Any + Send {
    fn count(&self) -> usize;
    fn copy(&self) -> Events;
    fn encode(&self) -> postcard::Result<Vec<u8>>;
}

impl<T: Data> Erased for Rows<T> {
    fn count(&self) -> usize {
        self.values.len()
    }

    fn copy(&self) -> Events {
        Events::new(self.clone())
    }

    fn encode(&self) -> postcard::Result<Vec<u8>> {
        postcard::to_stdvec(self)
    }
}

impl Events {
    /// Hides the type.
    pub fn new<T: Data>(events: Rows<T>) -> Self {
        Self(Box::new(events))
    }

    /// Recovers the type.
    ///
    /// # Panics
    /// If it is not the type of the operator that made the batch.
    pub fn into_rows<T: Data>(self) -> Rows<T> {
        *(self.0 as Box<dyn Any>)
            .downcast()
            .expect("the builder gives both ends of an edge one type")
    }

    /// How many there are.
    pub fn len(&self) -> usize {
        self.0.count()
    }

    /// Whether the batch only passes time.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// For another host.
    pub fn encode(&self) -> Result<Vec<u8>, Fault> {
        Ok(self.0.encode()?)
    }

    pub(crate) fn decode<T: Data>(bytes: &[u8]) -> Result<Self, Fault> {
        Ok(Self::new::<T>(postcard::from_bytes(bytes)?))
    }
}

impl Clone for Events {
    fn clone(&self) -> Self {
        self.0.copy()
    }
}
