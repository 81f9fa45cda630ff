//! Runs one query of the catalogue over a file of events, and prints a JSON array for each result.

mod queries;
mod runner;

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Parser;
use clap::builder::PossibleValuesParser;
use encoding_rs_io::DecodeReaderBytes;

/// Runs one query of the catalogue over a file of events.
#[derive(Parser)]
struct Arguments {
    #[arg(value_parser = PossibleValuesParser::new(queries::NAMES))]
    query: String,
    /// One JSON object a line: id, stream, ts, key, kind, value.
    file: PathBuf,
    /// Runs on simulated hosts, under disturbances that follow from this seed.
    #[arg(long, value_name = "SEED")]
    chaos: Option<u64>,
}

fn read(file: &Path) -> Result<Vec<queries::Event>> {
    let text = std::io::read_to_string(DecodeReaderBytes::new(File::open(file)?))?;
    Ok(serde_json::Deserializer::from_str(&text).into_iter().collect::<Result<_, _>>()?)
}

fn main() -> Result<()> {
    let Arguments { query, file, chaos } = Arguments::parse();
    let query = queries::by_name(&query).context("no such query")?;
    let events = read(&file).with_context(|| format!("cannot read {}", file.display()))?;
    let outcome = match chaos {
        Some(seed) => runner::run_in_chaos(&query, &events, seed)?,
        None => runner::run(&query, &events)?,
    };
    let mut out = BufWriter::new(std::io::stdout().lock());
    outcome.results.iter().try_for_each(|result| writeln!(out, "{result}"))?;
    out.flush()?;
    if chaos.is_some() {
        // The runtime neither rescales operators nor survives crashes, so chaos has none of those.
        eprintln!("cuts={}\nmigrations={} rescales=0 crashes=0", outcome.cuts, outcome.migrations);
    }
    Ok(())
}
