//! Reads earthquakes from a CSV file.

use std::io::Read;

use anyhow::{Context, Result, anyhow, ensure};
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
    let text = std::io::read_to_string(DecodeReaderBytes::new(file))?;
    let delimiter = csv_nose::Sniffer::new().sniff_bytes(text.as_bytes())?.dialect.delimiter;
    let mut format = csv::ReaderBuilder::new();
    let mut reader = format
        .delimiter(delimiter)
        .trim(csv::Trim::All)
        .flexible(true)
        .from_reader(text.as_bytes());
    let headers: csv::StringRecord = reader.headers()?.iter().map(str::to_lowercase).collect();
    for column in ["time_ms", "net", "type", "mag", "lat", "lon", "place"] {
        let count = headers.iter().filter(|header| *header == column).count();
        ensure!(count == 1, "the first line must name one column `{column}`");
    }
    let mut quakes = Vec::new();
    for row in reader.records() {
        let row = row?;
        if row.iter().any(|field| !field.is_empty()) {
            let line = row.position().map_or(0, csv::Position::line);
            quakes.push(parse(&row, &headers).with_context(|| format!("line {line}"))?);
        }
    }
    ensure!(!quakes.is_empty(), "it has no earthquakes");
    quakes.sort_by_key(|quake| quake.time_ms);
    Ok(quakes)
}

fn parse(row: &csv::StringRecord, headers: &csv::StringRecord) -> Result<Quake> {
    ensure!(row.len() == headers.len(), "it has {} fields, not {}", row.len(), headers.len());
    let quake: Quake = row.deserialize(Some(headers)).map_err(|error| match error.kind() {
        csv::ErrorKind::Deserialize { err, .. } if let Some(at) = err.field() => {
            anyhow!("{:?} in column `{}`: {}", &row[at as usize], &headers[at as usize], err.kind())
        }
        _ => error.into(),
    })?;
    let Quake { time_ms, lat, lon, mag, .. } = quake;
    ensure!(quake.position().is_on_earth(), "latitude {lat}, longitude {lon} is not on Earth");
    ensure!(mag.is_none_or(f64::is_finite), "the magnitude is not a number");
    let dates = Timestamp::EARLIEST..Timestamp::LATEST;
    ensure!(dates.contains(&quake.event_time()), "{time_ms} is not a time in milliseconds");
    Ok(quake)
}
