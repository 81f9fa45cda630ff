//! The fabric within one process, over modelled links.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use cep_dsl::IntoSpan;
use parking_lot::Mutex;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tokio::sync::{Notify, mpsc};
use tokio::time::{Instant, sleep_until};
use uom::si::f64::InformationRate;
use uom::si::information_rate::byte_per_second;

use super::{Fabric, Receiver};
use crate::{Host, HostId, Signal};

/// A simulated link, in one direction.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Link {
    latency: Duration,
    jitter: Duration,
    bandwidth: Option<InformationRate>,
}

impl Link {
    /// A link that delays every frame this long. Simulated time has steps of 1 ms.
    pub fn delayed(latency: impl IntoSpan) -> Self {
        Self { latency: latency.into_span().to_duration(), ..Self::default() }
    }

    /// Adds a random delay of up to this much. Frames still arrive in order.
    pub fn jitter(self, most: impl IntoSpan) -> Self {
        Self { jitter: most.into_span().to_duration(), ..self }
    }

    /// Limits how fast bytes pass.
    pub fn bandwidth(self, rate: InformationRate) -> Self {
        Self { bandwidth: Some(rate), ..self }
    }

    fn time_to_send(&self, bytes: usize) -> Duration {
        const NEVER: Duration = Duration::from_secs(1 << 24);
        let seconds =
            self.bandwidth.map_or(0.0, |rate| bytes as f64 / rate.get::<byte_per_second>());
        Duration::try_from_secs_f64(seconds).map_or(NEVER, |time| time.min(NEVER))
    }
}

/// Gives the link from one host to another, as they are now.
pub(crate) type LinkModel = Arc<dyn Fn(&Host, &Host) -> Link + Send + Sync>;

pub(crate) struct InMemory {
    tokio: tokio::runtime::Handle,
    hosts: Signal<Arc<Vec<Host>>>,
    model: LinkModel,
    receiver: Receiver,
    state: Mutex<State>,
}

struct State {
    random: ChaCha8Rng,
    paths: BTreeMap<(HostId, HostId), Path>,
}

struct Path {
    /// Takes the place of the model.
    link: Option<Link>,
    busy_until: Instant,
    frames: mpsc::UnboundedSender<(Instant, Vec<u8>)>,
    outage: Arc<Outage>,
}

#[derive(Default)]
struct Outage {
    lasts: AtomicBool,
    over: Notify,
}

impl InMemory {
    pub fn new(
        tokio: tokio::runtime::Handle,
        hosts: Signal<Arc<Vec<Host>>>,
        (model, seed): (LinkModel, u64),
        receiver: Receiver,
    ) -> Self {
        let state = State { random: ChaCha8Rng::seed_from_u64(seed), paths: BTreeMap::new() };
        Self { tokio, hosts, model, receiver, state: Mutex::new(state) }
    }

    pub fn set_link(&self, from: HostId, to: HostId, link: Link) {
        self.path(&mut self.state.lock().paths, from, to).link = Some(link);
    }

    /// A cut link holds its frames back, as a connection does that later resumes.
    pub fn set_cut(&self, from: HostId, to: HostId, cut: bool) {
        let outage = self.path(&mut self.state.lock().paths, from, to).outage.clone();
        outage.lasts.store(cut, Relaxed);
        outage.over.notify_one();
    }

    fn path<'a>(
        &self,
        paths: &'a mut BTreeMap<(HostId, HostId), Path>,
        from: HostId,
        to: HostId,
    ) -> &'a mut Path {
        paths.entry((from, to)).or_insert_with(|| {
            let (frames, mut under_way) = mpsc::unbounded_channel();
            let path =
                Path { link: None, busy_until: Instant::now(), frames, outage: Arc::default() };
            let (outage, receiver) = (path.outage.clone(), self.receiver.clone());
            self.tokio.spawn(async move {
                while let Some((arrival, frame)) = under_way.recv().await {
                    if arrival > Instant::now() {
                        sleep_until(arrival).await;
                    }
                    while outage.lasts.load(Relaxed) {
                        outage.over.notified().await;
                    }
                    receiver(from, to, frame);
                }
            });
            path
        })
    }
}

impl Fabric for InMemory {
    fn send(&self, from: HostId, to: HostId, frame: Vec<u8>) {
        let hosts = self.hosts.get();
        let State { random, paths } = &mut *self.state.lock();
        let path = self.path(paths, from, to);
        let link = path.link.unwrap_or_else(|| (self.model)(&hosts[from.0], &hosts[to.0]));
        path.busy_until = path.busy_until.max(Instant::now()) + link.time_to_send(frame.len());
        let arrival = path.busy_until + link.latency + link.jitter.mul_f64(random.random());
        // The other end is gone only when the runtime is.
        let _ = path.frames.send((arrival, frame));
    }
}
