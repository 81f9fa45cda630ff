//! The query, and a minute in which the quakes are replayed to it.

use std::collections::BTreeMap;
use std::pin::pin;
use std::time::Duration;

use anyhow::Result;
use qcep::prelude::*;
use qcep::{DemandState, DemandStatus, Demands, EventTime, Host, Simulation};

use crate::catalog::Quake;
use crate::world::{self, LAPTOP};

const STEP: Duration = Duration::from_millis(100);
const STEPS: i64 = 600;

/// A strong quake, then a stronger one nearby. Reports from near the reader must arrive fast.
fn escalations(quakes: &Source<Quake>) -> Query<(Quake, Quake)> {
    let strong = query! { quakes as q where q.kind == "earthquake" && q.mag >= Some(5.0) };
    query! {
        pattern within 3d {
            first: strong
            -> then: strong if then.mag > first.mag && then.position().distance_to(first.position()) < 50km
        }
        demand latency < 30ms when proximity within 300km
    }
}

/// Tells what happens, with the simulated second at which it does.
pub fn run(quakes: &[Quake], adaptive: bool, tell: impl Fn(f64, &str, String)) -> Result<()> {
    let networks = world::networks(quakes);
    let journey = world::journey(&networks);
    let simulation = if adaptive { qcep::simulation(0) } else { Simulation::new(0) };
    let hosts = networks.into_iter().chain([Host::device(LAPTOP)]);

    simulation.hosts(hosts).links(world::link).run(async |network| {
        let (laptop, source) = (network.host(LAPTOP), Source::recorded("quakes", Span::ZERO));
        let tell = |topic, text| tell(laptop.now().micros() as f64 / 1e6, topic, text);
        let mut alerts = laptop.run(escalations(&source)).await?;
        let demands = alerts.demands();
        let mut producers = BTreeMap::new();
        for quake in quakes {
            producers
                .insert(&quake.net, network.host(&world::host_name(&quake.net)).producer(&source)?);
        }

        let replay = async {
            let (start, end) = (quakes[0].event_time(), quakes[quakes.len() - 1].event_time());
            let stride = (end - start).as_micros() / STEPS + 1;
            let (mut quakes, mut stops) = (quakes.iter().peekable(), journey.iter());
            for step in 0..STEPS {
                if step % (STEPS / journey.len() as i64) == 0
                    && let Some(Host { name, position: Some(position), .. }) = stops.next()
                {
                    laptop.move_to(*position);
                    tell("travel", format!("{LAPTOP} is now beside {name}"));
                }
                let now = if step == STEPS - 1 {
                    end + Span::TICK
                } else {
                    start + Span::micros(stride * (step + 1))
                };
                while let Some(quake) = quakes.next_if(|quake| quake.event_time() < now) {
                    producers[&quake.net].fire(quake.clone()).await?;
                }
                producers.values().for_each(|producer| producer.mark(now));
                tokio::time::sleep(STEP).await;
            }
            producers.values().for_each(Producer::close);
            anyhow::Ok(())
        };
        let news = async {
            let mut news = pin!(news(demands));
            while let Some((topic, text)) = news.next().await {
                tell(topic, text);
            }
            anyhow::Ok(())
        };
        let alert = async {
            while let Some(pair) = alerts.next().await {
                tell("ALERT", describe(&pair?));
            }
            anyhow::Ok(())
        };
        futures::try_join!(replay, alert, news).map(drop)
    })
}

fn describe((first, then): &(Quake, Quake)) -> String {
    let [before, after] = [first, then].map(|quake| quake.mag.unwrap_or_default());
    let (date, hours) = (then.event_time().to_utc(), (then.time_ms - first.time_ms) as f64 / 3.6e6);
    format!("M{after:.1} {} on {}, {hours:.1} h after M{before:.1}", then.place, date.format("%F"))
}

/// What the runtime has to say about the demand.
fn news(demands: Demands) -> impl futures::Stream<Item = (&'static str, String)> {
    let mut was_violated = false;
    let verdicts = demands.all.changes().filter_map(move |all: Vec<DemandStatus>| {
        let DemandStatus { demand, state, measured, .. } = &all[0];
        let news = match state {
            DemandState::Violated(violations) if !was_violated => {
                ("violated", violations[0].to_string())
            }
            DemandState::Met if was_violated => {
                ("restored", format!("`{demand}` holds again: {:.0}", (*measured)?))
            }
            _ => return None,
        };
        was_violated = !was_violated;
        Some(news)
    });
    let plans = demands.planned().map(|plan| ("adapting", plan.reason));
    let moves = demands.migrations().map(|migration| ("moved", migration.to_string()));
    // Signals outlive their query, and events do not.
    let ended = demands.migrations().count();
    verdicts.merge(plans).merge(moves).take_until(ended)
}
