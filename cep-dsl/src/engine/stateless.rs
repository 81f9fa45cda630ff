//! Operators that look at each event alone.

use std::sync::Arc;

use super::{Batch, Events, Stage};
use crate::Fault;

type Transform = Arc<dyn Fn(Events) -> Events + Send + Sync>;

/// Transforms the events of each input, and keeps their places. With several inputs it is a union.
#[derive(Clone)]
pub(crate) struct Stateless {
    /// For each input: how many paths the inputs before it have, and what to do with its events.
    pub inputs: Vec<(u16, Transform)>,
}

impl Stage for Stateless {
    fn push(&mut self, port: usize, mut batch: Batch) -> Result<Batch, Fault> {
        let (first_path, transform) = &self.inputs[port];
        batch.header.path += first_path;
        Ok(Batch { header: batch.header, events: transform(batch.events) })
    }
}
