//! Finds earthquakes that are followed by a stronger one nearby.
//!
//! Each seismic network fires its reports on its own simulated host. A seismologist reads the alerts
//! on a laptop and travels, and the operators follow to keep the latency demand.

mod catalog;
mod replay;
mod world;

use std::fs::File;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Parser;

/// Finds earthquakes that are followed by a stronger one nearby.
#[derive(Parser)]
struct Arguments {
    /// A CSV file with the columns time_ms, net, type, mag, lat, lon and place. By default, one week
    /// of 2018 from the U.S. Geological Survey.
    file: Option<PathBuf>,
    /// Leaves the operators where they start.
    #[arg(long = "static")]
    fixed: bool,
}

fn main() -> Result<()> {
    let Arguments { file, fixed } = Arguments::parse();
    let quakes = match &file {
        Some(path) => (File::open(path).map_err(Into::into).and_then(catalog::read))
            .with_context(|| format!("cannot read {}", path.display()))?,
        None => catalog::read(catalog::BUNDLED)?,
    };
    let networks = world::networks(&quakes).len();
    println!(
        "Replaying {} quakes from {networks} networks in one simulated minute.\n",
        quakes.len()
    );
    replay::run(&quakes, !fixed, |second, topic, text| {
        println!("{second:5.1} s  {topic:<9} {text}")
    })
}
