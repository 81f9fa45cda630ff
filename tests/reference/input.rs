//! What producers fire.

use crate::event::Event;

pub const SOURCES: usize = 3;

#[derive(Clone, Debug)]
pub struct Input {
    /// In microseconds, like every time here, so that events often fall on a span's last instant.
    pub tolerance: i64,
    /// How many producers each source has.
    pub producers: usize,
    pub rounds: Vec<Round>,
}

/// Some events, and then one time mark from every producer.
#[derive(Clone, Debug)]
pub struct Round {
    pub firings: Vec<Firing>,
    pub mark: i64,
}

#[derive(Clone, Debug)]
pub struct Firing {
    pub source: usize,
    pub producer: usize,
    pub time: i64,
    pub event: Event,
}

impl Round {
    pub fn fired_by(&self, source: usize, producer: usize) -> impl Iterator<Item = &Firing> {
        self.firings.iter().filter(move |it| (it.source, it.producer) == (source, producer))
    }
}
