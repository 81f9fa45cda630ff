//! The way in: producers, and their queues to the queries that listen.

mod feed;
mod producer;
mod sources;

pub(crate) use feed::{FeedHandle, Pulled};
pub use producer::Producer;
pub(crate) use sources::Sources;
