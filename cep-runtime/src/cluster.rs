//! What the hosts of one runtime share: who they are, and which sources and queries exist.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use cep_dsl::{Fault, Timestamp};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::time::Instant;

use crate::clock::Clock;
use crate::control::Strategy;
use crate::deployment::{Deployment, QueryId};
use crate::fabric::{Fabric, Frame, InMemory, LinkMeter, LinkModel};
use crate::input::Sources;
use crate::worker::Message;
use crate::{Host, HostId, Limits, Links, Var};

pub(crate) struct Blueprint {
    pub hosts: Vec<Host>,
    pub links: LinkModel,
    pub seed: u64,
    pub simulated_date: Option<Timestamp>,
    pub strategies: Vec<Strategy>,
    pub limits: Limits,
}

pub(crate) struct Cluster {
    pub tokio: Handle,
    pub clock: Arc<Clock>,
    pub limits: Limits,
    pub strategies: Vec<Strategy>,
    pub hosts: Var<Arc<Vec<Host>>>,
    pub links: Var<Links>,
    pub link_meter: Mutex<LinkMeter>,
    pub sources: Sources,
    pub queries: Mutex<Queries>,
    /// For each simulated processor, when it will have done the work given to it.
    pub busy_until: Mutex<BTreeMap<HostId, Instant>>,
    fabric: Arc<dyn Fabric>,
    /// Dropped with the cluster, which ends a thread that was started for it.
    _thread: Option<futures::channel::oneshot::Sender<()>>,
}

#[derive(Default)]
pub(crate) struct Queries {
    pub started: u64,
    pub running: BTreeMap<QueryId, Weak<Deployment>>,
}

impl Cluster {
    /// Runs on the caller's tokio runtime, or else on a thread of its own.
    pub fn new(blueprint: Blueprint) -> (Arc<Self>, Arc<InMemory>) {
        // glibc hands free memory back to the system once it exceeds twice the largest block ever
        // freed. Below that of a few batches, every round of them would fault its pages in anew.
        drop(std::hint::black_box(Vec::<u8>::with_capacity(4 << 20)));
        let (tokio, thread) = match Handle::try_current() {
            Ok(current) => (current, None),
            Err(_) => {
                let own = tokio::runtime::Builder::new_current_thread().enable_time().build();
                let own = own.expect("a runtime with no I/O asks nothing of the system");
                let (handle, (alive, dropped)) =
                    (own.handle().clone(), futures::channel::oneshot::channel());
                std::thread::spawn(move || own.block_on(dropped));
                (handle, Some(alive))
            }
        };
        let Blueprint { hosts, links, seed, simulated_date, strategies, limits } = blueprint;
        let (hosts, mut network) = (Var::new(Arc::new(hosts)), None);
        let cluster = Arc::new_cyclic(|cluster: &Weak<Self>| {
            let cluster = cluster.clone();
            let receiver = Arc::new(move |from, to, frame: Vec<u8>| {
                if let Some(cluster) = cluster.upgrade() {
                    cluster.receive(from, to, &frame);
                }
            });
            let fabric = InMemory::new(tokio.clone(), hosts.signal(), (links, seed), receiver);
            Self {
                clock: Arc::new(Clock::new(tokio.clone(), simulated_date)),
                fabric: network.insert(Arc::new(fabric)).clone(),
                tokio,
                limits,
                strategies,
                hosts,
                links: Var::new(Links::default()),
                link_meter: Mutex::default(),
                sources: Sources::default(),
                queries: Mutex::default(),
                busy_until: Mutex::default(),
                _thread: thread,
            }
        });
        (cluster, network.expect("made with the cluster"))
    }

    pub fn send(&self, from: HostId, to: HostId, frame: &Frame) -> Result<(), Fault> {
        self.fabric.send(from, to, postcard::to_stdvec(frame)?);
        Ok(())
    }

    /// Sends a frame that holds none of the user's data.
    pub fn signal(&self, from: HostId, to: HostId, frame: &Frame) {
        self.send(from, to, frame).expect("the runtime's own types serialise");
    }

    fn receive(&self, from: HostId, at: HostId, frame: &[u8]) {
        match postcard::from_bytes(frame) {
            Ok(Frame::Ping(sent)) => self.signal(at, from, &Frame::Pong(sent)),
            Ok(Frame::Pong(sent)) => {
                self.link_meter.lock().record(from, at, sent, self.clock.moment())
            }
            Ok(Frame::Query(query, wire)) => {
                let running = self.queries.lock().running.get(&query).and_then(Weak::upgrade);
                if let Some(deployment) = running {
                    deployment.tell(at, Message::Wire(wire));
                }
            }
            Err(error) => tracing::error!(%error, "a frame from another host is malformed"),
        }
    }
}
