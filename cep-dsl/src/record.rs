//! What can flow through a query.

use std::hash::Hash;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Timestamp;

/// An event, a result or a piece of state. Any of them may have to move to another host.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot flow through a query",
    label = "must be `Clone + Serialize + Deserialize`, and own its data",
    note = "add `#[derive(Clone, Serialize, Deserialize)]` to it; in place of a reference, clone the value"
)]
pub trait Data: Clone + Send + Serialize + DeserializeOwned + 'static {}

#[diagnostic::do_not_recommend]
impl<T: Clone + Send + Serialize + DeserializeOwned + 'static> Data for T {}

/// What events are grouped or joined by.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a key",
    label = "must be `Clone + Eq + Ord + Hash + Serialize + Deserialize`",
    note = "a float has no exact equality: round it to an integer first"
)]
pub trait Key: Data + Ord + Hash {}

#[diagnostic::do_not_recommend]
impl<T: Data + Ord + Hash> Key for T {}

/// A value whose fields a join can merge with another's: a tuple, or a struct with
/// `#[derive(Record)]`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a record",
    note = "add `#[derive(Record)]` to it, or give the join a `select`"
)]
pub trait Record: Data {
    /// The fields, as a labelled `frunk` list.
    type Fields;
    /// Takes the value apart.
    fn into_fields(self) -> Self::Fields;
    /// Puts the value together.
    fn from_fields(fields: Self::Fields) -> Self;
}

/// An event that says when it happened.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no time field",
    note = "derive `Record` and mark a field `#[record(time)]`, or use `Source::new` to time events as they are fired"
)]
pub trait EventTime {
    /// When it happened.
    fn event_time(&self) -> Timestamp;
}

/// A value of one of two types.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Either<L, R> {
    /// From the stream named first.
    Left(L),
    /// From the stream named second.
    Right(R),
}
