//! Taking batches from the producers on this host.

use cep_dsl::{Fault, Timestamp};

use super::edge::{Sender, weight};
use super::wire::{Cause, EdgeId, Packet, Payload};
use super::{IntakeId, Worker};
use crate::input::{FeedHandle, Pulled};

/// With up to this many live producers on a host, an event does not wait for the others' next marks.
const FEW_PRODUCERS: usize = 16;

pub(super) struct Intake {
    feed: FeedHandle,
    sender: Sender,
    /// The time up to which it has told the query.
    sent: Timestamp,
}

impl Worker {
    pub(super) fn add_intake(&mut self, feed: FeedHandle) {
        let id = (feed.id.1, feed.producer.about().id);
        if feed.producer.about().source.timing.follows_clock() {
            self.live.insert(id);
        }
        self.intakes
            .insert(id, Intake { feed, sender: Sender::default(), sent: Timestamp::BEGINNING });
    }

    pub(super) fn credit_intake(&mut self, id: IntakeId, admitted: u64) {
        if let Some(intake) = self.intakes.get_mut(&id) {
            intake.sender.credit(admitted);
        }
        self.fed.extend(self.held.take(&id));
    }

    pub(super) fn take_in(&mut self, id: IntakeId) -> Result<(), Fault> {
        let ((tap, producer), query) = (id, &self.query);
        let intake = self.intakes.get_mut(&id).expect("a feed is announced before it is fed");
        if !intake.sender.has_credit(query.cluster.limits.edge_credit)
            || query.holds_back(tap, intake.sent)
        {
            self.held.insert(id);
            return Ok(());
        }
        let Some(Pulled { batch, fired, seal }) = intake.feed.producer.pull(intake.feed.id) else {
            return Ok(());
        };
        intake.sent = batch.header.own_frontier.time;
        let seq = intake.sender.send(weight(batch.events.len(), true));
        let cause = Cause { tap, producer, producer_host: self.host, seq, fired };
        query.monitor.lock().departed(cause, seal);
        self.fed.push_back(id);

        let has_events = !batch.events.is_empty();
        if batch.header.own_frontier.time == Timestamp::END {
            self.live.remove(&id);
        }
        if has_events && self.live.len() <= FEW_PRODUCERS {
            let feeds = self.live.iter().map(|id| &self.intakes[id].feed);
            feeds.for_each(|feed| feed.producer.tick(feed.id));
        }
        self.busy_with = tap;
        let payload = if has_events { Payload::Typed(batch.events) } else { Payload::None };
        let edge = EdgeId { to: tap, inlet: producer.0 };
        self.deliver(Packet { edge, seq, cause, header: batch.header, payload })
    }
}
