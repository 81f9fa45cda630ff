//! Turns measurements into verdicts on demands.

use std::collections::BTreeMap;

use cep_dsl::{Span, Timestamp};

use super::demands::worst_first;
use super::{DemandState, DemandStatus, ProducerInfo, Violation};
use crate::Host;
use crate::clock::Moment;
use crate::deployment::Deployment;

/// Strategies hear of a lasting violation this often.
const REMINDER: Span = Span::secs(1);

#[derive(Default)]
pub(super) struct Judge {
    /// When strategies were last told, while any violation lasts.
    reported: Option<Moment>,
}

impl Judge {
    pub fn check(&mut self, query: &Deployment) {
        let (control, clock) = (&query.control, &query.cluster.clock);
        let (now, date) = (clock.moment(), clock.now());
        let measured = measure(query, now);
        control.producers.set(measured.iter().map(|(producer, _)| producer.clone()).collect());

        let hosts = query.cluster.hosts.get();
        let judge = |status| verdict(status, query, &hosts, &measured, date);
        let statuses: Vec<_> = control.statuses.get().into_iter().map(judge).collect();
        let violations = worst_first(&statuses);
        control.statuses.set(statuses);

        let is_new = violations.iter().any(|violation| violation.since == date);
        match violations.into_iter().next() {
            None => self.reported = None,
            Some(worst)
                if is_new || self.reported.is_none_or(|then| now.since(then) >= REMINDER) =>
            {
                self.reported = Some(now);
                control.events.emitters().violations.emit(worst);
            }
            Some(_) => {}
        }
    }
}

/// Each open producer, with its latency if a demand needs that and it is known.
fn measure(query: &Deployment, now: Moment) -> Vec<(ProducerInfo, Option<Span>)> {
    let has_demands = !query.plan.demands().is_empty();
    let unread = if has_demands { query.outlet.waiting() } else { Vec::new() };
    let oldest_unread: BTreeMap<_, _> =
        unread.iter().rev().map(|cause| ((cause.tap, cause.producer), cause.fired)).collect();
    let feeds = query.feeds.lock().clone();
    let open = feeds
        .iter()
        .filter(|it| !it.producer.about().stand_in && it.producer.reached() != Timestamp::END);
    open.map(|feed| {
        let (about, source) = (feed.producer.about(), feed.id.1);
        let latency = has_demands.then(|| {
            let unread = oldest_unread.get(&(source, about.id)).copied();
            let waiting = unread.or_else(|| feed.producer.oldest_unsent(feed.id));
            query.monitor.lock().judged((source, about.id), waiting, now)
        });
        (
            ProducerInfo { source, id: about.id, name: about.name.clone(), host: about.host },
            latency.flatten(),
        )
    })
    .collect()
}

fn verdict(
    before: DemandStatus,
    query: &Deployment,
    hosts: &[Host],
    measured: &[(ProducerInfo, Option<Span>)],
    date: Timestamp,
) -> DemandStatus {
    let DemandStatus { demand, on, .. } = before;
    let since: BTreeMap<_, _> = before
        .violations()
        .iter()
        .map(|old| ((old.producer.source, old.producer.id), old.since))
        .collect();
    let (mut status, mut violations, mut unknown) =
        (DemandStatus::unknown(&(on, demand)), Vec::new(), false);
    for (producer, latency) in
        measured.iter().filter(|(it, _)| query.plan[on].sources.contains(&it.source))
    {
        let qualifies = demand.proximity().map_or(Some(true), |limit| {
            let here = hosts[query.consumer.0].position.zip(hosts[producer.host.0].position);
            let distance = here.map(|(consumer, producer)| consumer.distance_to(producer));
            if producer.host == query.consumer { Some(true) } else { Some(distance? < limit) }
        });
        unknown |= qualifies.is_none_or(|qualifies| qualifies && latency.is_none());
        if qualifies != Some(true) {
            continue;
        }
        status.producers.push(producer.clone());
        status.measured = status.measured.max(*latency);
        if let Some(measured) = latency.filter(|latency| *latency >= demand.bound()) {
            let since = since.get(&(producer.source, producer.id)).copied().unwrap_or(date);
            violations.push(Violation { demand, producer: producer.clone(), measured, since });
        }
    }
    status.state = match () {
        () if !violations.is_empty() => DemandState::Violated(violations),
        () if unknown => DemandState::Unknown,
        () if status.producers.is_empty() => DemandState::Inactive,
        () => DemandState::Met,
    };
    status
}
