//! A location-based game: the scores of the players nearby, with a banner that warns of delays.
//!
//! The phone's link to the cloud gets slow. The banner warns, the operators move to a server at
//! the edge, and the banner clears.

use std::time::Duration;

use anyhow::Result;
use qcep::prelude::*;
use qcep::{Demands, Host, Link};
use serde::{Deserialize, Serialize};

#[derive(Record, Clone, Debug, Serialize, Deserialize)]
struct Player {
    id: u32,
    name: String,
    paused: bool,
}

#[derive(Record, Clone, Debug, Serialize, Deserialize)]
struct Score {
    player_id: u32,
    points: u32,
}

#[derive(Record, Clone, Debug, Serialize, Deserialize)]
struct Standing {
    name: String,
    points: u32,
}

fn standings(players: &Source<Player>, scores: &Source<Score>) -> Query<Standing> {
    let joined = query! {
        (players as p window 30s sliding demand latency < 50ms when proximity within 100m)
        join (scores as s window 30s sliding) on p.id == s.player_id
        where !p.paused
    };
    joined.convert()
}

fn banner(demands: Demands) -> Signal<&'static str> {
    Signal::new(move || match (demands.violated.get().is_empty(), demands.adapting.get()) {
        (true, _) => "(none)",
        (false, Some(_)) => "Optimizing the connection...",
        (false, None) => "Warning: the scores that you see may be out of date",
    })
}

fn main() -> Result<()> {
    let (players, scores) = (Source::new("players"), Source::new("scores"));
    let hosts = [
        Host::new("cloud"),
        Host::new("edge"),
        Host::device("my phone").at(Position::new(49.8728, 8.6512)),
        Host::device("Ada").at(Position::new(49.8731, 8.6515)),
        Host::device("Grace").at(Position::new(49.8725, 8.6508)),
    ];
    let simulation = qcep::simulation(0).hosts(hosts).links(|_, _| Link::delayed(Span::millis(10)));

    simulation.run(async |network| {
        let phone = network.host("my phone");
        let say = |text: String| println!("{:5.1} s  {text}", phone.now().millis() as f64 / 1e3);
        let mut running = phone.run(standings(&players, &scores)).await?;
        // The banner gets time to show before anything moves.
        running.demands().delay(Span::secs(1));
        let mut banners = banner(running.demands()).changes();

        let server = network.host("cloud").producer(&scores)?;
        let rivals = [(1, "Ada", false), (2, "Grace", true)];
        for (id, name, paused) in rivals {
            network
                .host(name)
                .producer(&players)?
                .fire(Player { id, name: name.into(), paused })
                .await?;
        }
        let mut clock = tokio::time::interval(Duration::from_secs(2));
        clock.tick().await;
        for round in 1..=8 {
            if round == 3 {
                say("the link to the cloud gets slow".into());
                network.set_link("my phone", "cloud", Link::delayed(Span::millis(120)));
            }
            server
                .fire_all(rivals.map(|(id, ..)| Score { player_id: id, points: round * 10 }))
                .await?;
            loop {
                tokio::select! {
                    biased;
                    Some(banner) = banners.next() => say(format!("banner: {banner}")),
                    Some(standing) = running.next() => {
                        let Standing { name, points } = standing?;
                        say(format!("{name} has {points} points"));
                    }
                    _ = clock.tick() => break,
                }
            }
        }
        Ok(())
    })
}
