//! Builds and runs the rival engines, each in a process of its own.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fmt, fs};

use anyhow::{Context, Result, bail, ensure};

use crate::workloads::input::{Checksum, Workload};

const FLINK_VERSION: &str = "2.3.0";

/// The fastest collector for a job on one thread, in huge pages where the system has them.
const JVM_OPTIONS: [&str; 3] =
    ["-XX:+IgnoreUnrecognizedVMOptions", "-XX:+UseSerialGC", "-XX:+UseTransparentHugePages"];

const NEEDS_CARGO: &str = "the Rust rivals are built with cargo";
const NEEDS_JDK: &str = "Flink needs a JDK, version 17 or later, on the PATH";
const NEEDS_PIP: &str = "Flink's jars come from PyPI, which needs python3 with pip on the PATH";

/// An engine that qcep is compared with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rival {
    /// Flink's own windows, join and CEP library, chained at parallelism 1. The JVM's
    /// background threads may use other cores.
    Flink,
    /// timely on one worker, with operators written by hand for each query.
    Timely,
    /// Renoir's own operators, in local mode, pinned to one core.
    Renoir,
}

/// What a rival computed, and its median rate once warm.
#[derive(Clone, Copy, Debug)]
pub struct Measured {
    pub checksum: Checksum,
    pub events_per_second: f64,
}

impl Rival {
    pub const ALL: [Self; 3] = [Self::Flink, Self::Timely, Self::Renoir];

    /// The workloads that this rival runs.
    pub fn workloads(self) -> &'static [Workload] {
        use Workload::{W1, W2, W4, W5, W6, W7};
        match self {
            Self::Flink => &[W1, W2, W4, W5, W6, W7],
            Self::Timely => &[W1, W2, W5],
            Self::Renoir => &[W1, W4],
        }
    }

    /// An input long enough to fill every window many times, and short enough to repeat.
    pub fn event_count(self, workload: Workload) -> usize {
        match (self, workload) {
            (Self::Flink, Workload::W2) | (Self::Renoir, Workload::W4) => 10_000_000,
            (Self::Flink, Workload::W4) => 5_000_000,
            (Self::Flink, Workload::W5 | Workload::W6 | Workload::W7) => 1_000_000,
            _ => 20_000_000,
        }
    }
}

impl fmt::Display for Rival {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Flink => "Flink",
            Self::Timely => "timely",
            Self::Renoir => "Renoir",
        })
    }
}

/// Fetches and builds what `rival` needs, under the target directory. Quick when done before.
pub fn prepare(rival: Rival) -> Result<()> {
    match rival {
        Rival::Flink => prepare_flink(),
        Rival::Timely | Rival::Renoir => build_rust_rivals(),
    }
    .with_context(|| format!("cannot prepare {rival}"))
}

/// Measures a [prepared](prepare) rival on `events` events over the standard keys.
pub fn run(rival: Rival, workload: Workload, events: usize, seed: u64) -> Result<Measured> {
    ensure!(rival.workloads().contains(&workload), "{rival} does not run {workload}");
    let (mut command, if_missing) = match rival {
        Rival::Flink => (flink_command(events)?, NEEDS_JDK),
        Rival::Timely => (rust_command("timely"), "prepare the rival first"),
        Rival::Renoir => (rust_command("renoir"), "prepare the rival first"),
    };
    command.args([workload.to_string(), events.to_string(), seed.to_string()]);
    let output = output_of(&mut command, if_missing)
        .with_context(|| format!("{rival} failed on {workload}"))?;
    // The JVM may print warnings around the report.
    output
        .lines()
        .find_map(parse_report)
        .with_context(|| format!("{rival} reported no result for {workload}:\n{output}"))
}

fn parse_report(line: &str) -> Option<Measured> {
    let report: serde_json::Value = serde_json::from_str(line).ok()?;
    Some(Measured {
        checksum: Checksum { count: report["count"].as_u64()?, sum: report["sum"].as_i64()? },
        events_per_second: report["events_per_second"].as_f64()?,
    })
}

fn source_dir(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/peers").join(name)
}

fn build_dir(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("rivals").join(name)
}

fn build_rust_rivals() -> Result<()> {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.args(["build", "--release", "--locked"]);
    cargo.arg("--manifest-path").arg(source_dir("rust").join("Cargo.toml"));
    cargo.arg("--target-dir").arg(build_dir("rust"));
    output_of(&mut cargo, NEEDS_CARGO).map(drop)
}

fn rust_command(rival: &str) -> Command {
    let mut command = Command::new(build_dir("rust").join("release/rust-rivals"));
    command.arg(rival);
    command
}

fn flink_jars_dir() -> PathBuf {
    build_dir(&format!("flink-{FLINK_VERSION}"))
}

fn flink_classes_dir() -> PathBuf {
    build_dir("flink-classes")
}

fn flink_class_path() -> Result<OsString> {
    Ok(env::join_paths([flink_classes_dir(), flink_jars_dir().join("*")])?)
}

fn prepare_flink() -> Result<()> {
    // Checked first, so that nobody downloads 330 MB in vain.
    for tool in ["java", "javac"] {
        output_of(Command::new(tool).arg("-version"), NEEDS_JDK)?;
    }
    if !flink_jars_dir().exists() {
        fetch_flink_jars()?;
    }

    let mut javac = Command::new("javac");
    javac.args(["--release", "17", "-proc:none", "-cp"]).arg(flink_jars_dir().join("*"));
    javac.arg("-d").arg(flink_classes_dir());
    for entry in fs::read_dir(source_dir("flink"))? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "java") {
            javac.arg(path);
        }
    }
    output_of(&mut javac, NEEDS_JDK).map(drop)
}

fn fetch_flink_jars() -> Result<()> {
    let pip = || {
        let mut python = Command::new("python3");
        python.args(["-m", "pip"]);
        python
    };
    ensure!(output_of(pip().arg("--version"), NEEDS_PIP).is_ok(), NEEDS_PIP);

    // The jars move into place last, so that an interrupted fetch never looks complete.
    let staging = build_dir("flink-download");
    let mut install = pip();
    install.args(["install", "--no-deps", "--upgrade", "--target"]).arg(&staging);
    install.arg(format!("apache-flink-libraries=={FLINK_VERSION}"));
    output_of(&mut install, NEEDS_PIP)?;
    fs::rename(staging.join("pyflink/lib"), flink_jars_dir())
        .context("cannot take the jars from pyflink/lib in the package")?;
    Ok(fs::remove_dir_all(staging)?)
}

fn flink_command(events: usize) -> Result<Command> {
    ensure!(flink_classes_dir().exists(), "prepare Flink first");
    let mut java = Command::new("java");
    // A fixed heap: 3 GiB for Flink, and 64 bytes for each event of the input.
    let heap_mib = 3072 + events / (1024 * 1024 / 64);
    java.args(JVM_OPTIONS).args([format!("-Xms{heap_mib}m"), format!("-Xmx{heap_mib}m")]);
    java.arg("-cp").arg(flink_class_path()?).arg("FlinkRival");
    Ok(java)
}

/// Runs `command` to its end and returns what it printed. Its errors show only if it fails.
fn output_of(command: &mut Command, if_missing: &str) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = match command.stdin(Stdio::null()).output() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            bail!("`{program}` was not found: {if_missing}")
        }
        output => output.with_context(|| format!("cannot start `{program}`"))?,
    };
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "`{program}` ended with {}:\n{errors}", output.status);
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
