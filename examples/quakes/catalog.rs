//! Reads earthquakes from a CSV file.

use std::io::Read;

use anyhow::{Context, Result, ensure};
use encoding_rs_io::DecodeReaderBytes;
use qcep::EventTime;
use qcep::prelude::*;
use serde::{Deserialize, Serialize};

/// One week of the U.S. Geological Survey's feed, which is in the public domain.
pub const BUNDLED: &[u8] = include_bytes!("earthquakes.csv");

#[derive(Record, Clone, Debug, Serialize, Deserialize)]
pub struct Quake {
    #[record(time = "ms")]
    pub time_ms: i64,
    /// The seismic network that reported it.
    pub net: String,
    /// `earthquake`, or such as `quarry blast`.
    #[serde(rename = "type")]
    pub kind: String,
    /// Networks leave it empty until they have worked it out.
    pub mag: Option<f64>,
    pub lat: f64,
    pub lon: f64,
    pub place: String,
}

impl Quake {
    pub fn position(&self) -> Position {
        Position::new(self.lat, self.lon)
    }
}

/// The quakes in order of time.
pub fn read(file: impl Read) -> Result<Vec<Quake>> {
    let mut reader =
        csv::ReaderBuilder::new().trim(csv::Trim::All).from_reader(DecodeReaderBytes::new(file));
    let headers = reader.headers()?.clone();
    for column in ["time_ms", "net", "type", "mag", "lat", "lon", "place"] {
        let count = headers.iter().filter(|header| *header == column).count();
        ensure!(
            count == 1,
            "the first line must name one column `{column}`, with commas between columns"
        );
    }
    let mut quakes = Vec::new();
    for row in reader.records() {
        let row = row?;
        if row.iter().any(|field| !field.is_empty()) {
            let line = row.position().map_or(0, csv::Position::line);
            quakes.push(
                check(row.deserialize(Some(&headers))?).with_context(|| format!("line {line}"))?,
            );
        }
    }
    ensure!(!quakes.is_empty(), "it has no earthquakes");
    quakes.sort_by_key(|quake| quake.time_ms);
    Ok(quakes)
}

fn check(quake: Quake) -> Result<Quake> {
    let Quake { time_ms, lat, lon, mag, .. } = quake;
    ensure!(quake.position().is_on_earth(), "latitude {lat}, longitude {lon} is not on Earth");
    ensure!(mag.is_none_or(f64::is_finite), "the magnitude is not a number");
    let dates = Timestamp::EARLIEST..Timestamp::LATEST;
    ensure!(dates.contains(&quake.event_time()), "{time_ms} is not a time in milliseconds");
    Ok(quake)
}
