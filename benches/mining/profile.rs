//! The CPU time that a program spends in its own code, from `perf`.
//!
//! A software adapter runs kernels on the same cores, in the driver's libraries and in code that it
//! generates. Leaving those out shows how much work would stay on the CPU beside a real GPU.

use std::path::Path;
use std::process::Command;

use crate::{Result, process};

const NANOSECONDS_PER_SAMPLE: u32 = 1_000_000;

/// Whether `perf` is installed, and the system lets it sample.
pub fn is_available(folder: &Path) -> bool {
    record(&Command::new("true"), &folder.join("perf.txt")).is_ok()
}

/// Runs `command` with its standard output in `output`. Its libraries and the system's time do not count.
pub fn own_seconds(command: &Command, output: &Path) -> Result<f64> {
    record(command, output)?;
    let listing = output.with_extension("samples");
    let mut script = Command::new("perf");
    script.args(["script", "--fields", "ip,dso", "--input"]).arg(output.with_extension("perf"));
    process::measure(&script, &listing)?;

    // A sample is a line such as "55d0c1a2b3c4 (/usr/bin/mangrove)".
    let own = format!("({})", Path::new(command.get_program()).canonicalize()?.display());
    let samples = std::fs::read_to_string(listing)?.lines().filter(|line| line.ends_with(&own)).count();
    if samples == 0 {
        return Err(format!("perf took no sample in {own}").into());
    }
    Ok(samples as f64 * f64::from(NANOSECONDS_PER_SAMPLE) / 1e9)
}

fn record(command: &Command, output: &Path) -> Result<()> {
    let mut perf = Command::new("perf");
    perf.args(["record", "--quiet", "--no-buildid-cache", "--event", "cpu-clock:u"]);
    perf.args(["--count", &NANOSECONDS_PER_SAMPLE.to_string(), "--output"])
        .arg(output.with_extension("perf"));
    perf.arg("--").arg(command.get_program()).args(command.get_args());
    process::measure(&perf, output).map(drop)
}
