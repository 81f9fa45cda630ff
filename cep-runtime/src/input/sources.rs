//! Which producers and listeners each source has.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use cep_dsl::engine::{ProducerId, Timeline};
use cep_dsl::{Data, OperatorId, Source, SourceInfo, Timestamp};
use parking_lot::Mutex;

use super::Producer;
use super::feed::{About, AnyProducer, Core, Listener};
use crate::cluster::Cluster;
use crate::deployment::Deployment;
use crate::{Error, HostId};

#[derive(Default)]
pub(crate) struct Sources(Mutex<BTreeMap<Arc<str>, Hub>>);

struct Hub {
    info: Arc<SourceInfo>,
    producers: Vec<Arc<dyn AnyProducer>>,
    /// Those that were open when last looked at.
    open: Vec<Arc<dyn AnyProducer>>,
    by_name: BTreeMap<(HostId, Arc<str>), usize>,
    listeners: Vec<Listener>,
}

fn hub<'a>(
    hubs: &'a mut BTreeMap<Arc<str>, Hub>,
    info: &Arc<SourceInfo>,
) -> Result<&'a mut Hub, Error> {
    info.flaw().map_or(Ok(()), |flaw| Err(Error::Source(flaw)))?;
    let hub = hubs.entry(info.name.clone()).or_insert_with(|| Hub {
        info: info.clone(),
        producers: Vec::new(),
        open: Vec::new(),
        by_name: BTreeMap::new(),
        listeners: Vec::new(),
    });
    hub.info.conflict_with(info).map_or(Ok(hub), |conflict| Err(Error::Source(conflict)))
}

impl Hub {
    fn add<T: Data>(
        &mut self,
        cluster: &Cluster,
        (host, name): (HostId, Option<&str>),
        timeline: impl FnOnce(Timestamp) -> Timeline<T>,
    ) -> Arc<Core<T>> {
        // Queries learn of the newcomer first, so that none passes the time at which it begins.
        self.listeners.iter().for_each(|listener| _ = listener.roster.fetch_add(1, SeqCst));
        let about = About {
            id: ProducerId(self.producers.len() as u32),
            name: name.unwrap_or("clock").into(),
            host,
            source: self.info.clone(),
            stand_in: name.is_none(),
        };
        let timeline = timeline(self.reached());
        let core = Arc::new(Core::new(about, timeline, cluster.clock.clone(), cluster.limits));
        for Listener { deployment, tap, roster } in &self.listeners {
            core.clone().attach(deployment, *tap, roster);
        }
        self.producers.push(core.clone());
        self.open.push(core.clone());
        core
    }

    /// The stream's current time.
    fn reached(&mut self) -> Timestamp {
        if self.open.last().is_some_and(|newest| newest.reached() == Timestamp::BEGINNING) {
            return Timestamp::BEGINNING;
        }
        self.open.retain(|producer| producer.reached() != Timestamp::END);
        let unless_open =
            if self.producers.is_empty() { Timestamp::BEGINNING } else { Timestamp::END };
        self.open.iter().map(|producer| producer.reached()).min().unwrap_or(unless_open)
    }
}

impl Sources {
    pub fn producer<T: Data>(
        &self,
        cluster: &Arc<Cluster>,
        source: &Source<T>,
        host: HostId,
        name: &str,
    ) -> Result<Producer<T>, Error> {
        let hubs = &mut *self.0.lock();
        let hub = hub(hubs, source.info())?;
        if let Some(&known) = hub.by_name.get(&(host, name.into())) {
            let core = (hub.producers[known].clone() as Arc<dyn Any + Send + Sync>).downcast();
            return Ok(Producer::new(core.expect("a source has one type")));
        }
        if hub.reached() == Timestamp::END {
            return Err(Error::Closed(hub.info.name.to_string()));
        }
        hub.by_name.insert((host, name.into()), hub.producers.len());
        let core = hub.add(cluster, (host, Some(name)), |start| source.timeline(start));
        if hub.producers[0].about().stand_in {
            hub.producers[0].mark(Timestamp::END);
        }
        Ok(Producer::new(core))
    }

    pub fn listen(&self, deployment: &Arc<Deployment>, tap: OperatorId) -> Result<(), Error> {
        let info = &deployment.plan[tap].tap().expect("only sources listen").source;
        let hubs = &mut *self.0.lock();
        let hub = hub(hubs, info)?;
        if hub.producers.is_empty() && info.timing.follows_clock() {
            let timeline = |start| Timeline::<()>::silent(info.timing, start);
            hub.add(&deployment.cluster, (deployment.consumer, None), timeline);
        }
        let roster = Arc::new(AtomicU32::new(hub.producers.len() as u32));
        for producer in &hub.producers {
            producer.clone().attach(deployment, tap, &roster);
        }
        hub.listeners.push(Listener { deployment: deployment.clone(), tap, roster });
        Ok(())
    }

    /// New producers no longer feed this query.
    pub fn forget(&self, deployment: &Deployment) {
        let hubs = &mut *self.0.lock();
        for tap in deployment.plan.operators().filter_map(|(_, planned)| planned.tap()) {
            let Some(hub) = hubs.get_mut(&tap.source.name) else { continue };
            hub.listeners.retain(|listener| listener.deployment.id != deployment.id);
            if hub.listeners.is_empty() && hub.by_name.is_empty() {
                hubs.remove(&tap.source.name);
            }
        }
    }
}
