//! Two whole queries over live sources, as an application would write them.

use chrono::{DateTime, Utc};
use qcep::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Record, Clone, Debug, Serialize, Deserialize)]
struct Player {
    id: u32,
    paused: bool,
    #[record(time)]
    at: DateTime<Utc>,
}

#[derive(Record, Clone, Debug, Serialize, Deserialize)]
struct Score {
    player_id: u32,
    points: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Standing {
    id: u32,
    points: u32,
}

#[test]
fn standings_of_active_players_come_at_once() {
    let tolerance = Span::secs(1);
    let players = Source::<Player>::live("players", tolerance);
    let scores = Source::<Score>::new("scores");

    let standings: Query<Standing> = query! {
        (players as p window 30s sliding demand latency < 50ms when proximity within 100m)
        join (scores as s window 30s sliding) on p.id == s.player_id
        where !p.paused
        select Standing { id: p.id, points: s.points }
    };

    let mut harness = Harness::new(standings).unwrap();
    let player = |id, paused| Player { id, paused, at: DateTime::UNIX_EPOCH };
    harness.fire_all(&players, [player(1, false), player(2, true)]).unwrap();
    harness.fire_all(&scores, [1, 2].map(|player_id| Score { player_id, points: 5 })).unwrap();
    assert_eq!(harness.results(), [Standing { id: 1, points: 5 }]);
    harness.advance(Span::secs(30)).unwrap();
    harness.fire(&scores, Score { player_id: 1, points: 6 }).unwrap();
    assert_eq!(harness.close().unwrap(), []);
}

#[derive(Record, Clone, Debug, Serialize, Deserialize)]
struct Order {
    id: u32,
    customer: String,
    total: f64,
}

#[derive(Record, Clone, Debug, Serialize, Deserialize)]
struct Payment {
    order: u32,
    customer: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Unpaid {
    order: u32,
}

#[test]
fn a_large_order_is_unpaid_when_its_time_is_up() {
    let (orders, payments) = (Source::<Order>::new("orders"), Source::<Payment>::new("payments"));
    let limit = 100.0;

    let unpaid = query! {
        pattern by customer within 15min { o: orders if o.total > limit -> not p: payments if p.order == o.id }
        select Unpaid { order: o.id }
    };

    let mut harness = Harness::new(unpaid).unwrap();
    let order = |(id, total)| Order { id, customer: "ada".into(), total };
    harness.fire_all(&orders, [(1, 50.0), (2, 200.0), (3, 300.0)].map(order)).unwrap();
    harness.fire(&payments, Payment { order: 2, customer: "ada".into() }).unwrap();
    harness.advance(Span::minutes(15) - Span::TICK).unwrap();
    assert_eq!(harness.results(), []);
    harness.advance(Span::TICK).unwrap();
    assert_eq!(harness.results(), [Unpaid { order: 3 }]);
}
