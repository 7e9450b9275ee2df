//! Times a program and takes its peak memory.

use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use itertools::Itertools;

use crate::Result;

#[derive(Clone, Copy)]
pub struct Run {
    /// From start to exit.
    pub seconds: f64,
    /// On all cores together. NaN where the system does not tell.
    pub cpu_seconds: f64,
    /// Peak resident memory in MB, mapped files included. NaN where the system does not tell.
    pub peak: f64,
    pub stages: Stages,
}

/// Seconds, by the program's own account. Zero for a stage that it does not time.
#[derive(Clone, Copy, Default)]
pub struct Stages {
    pub read: f64,
    /// Everything between reading and writing.
    pub mine: f64,
    /// The part of `mine` that passes over the whole trace.
    pub scan: f64,
}

impl Run {
    pub fn print(&self, program: &str) {
        let Stages { read, mine, scan } = self.stages;
        print!("  {program:9} {:7.3} s {:6.0} MB peak", self.seconds, self.peak);
        for (stage, seconds) in [("read", read), ("mine", mine), ("of which scan", scan)] {
            if seconds > 0.0 {
                print!("   {stage} {seconds:.3}");
            }
        }
        println!();
    }
}

/// Runs `command` with its standard output in `output`, and its standard error in [`log_of`] that.
///
/// A child inherits its parent's peak memory, so a fresh copy of this program starts it.
pub fn measure(command: &Command, output: &Path) -> Result<Run> {
    let mut launcher = Command::new(std::env::current_exe()?);
    launcher.arg("launch").arg(output).arg("--").arg(command.get_program()).args(command.get_args());
    let run = launcher.output()?;
    if !run.status.success() {
        return Err(format!("{command:?} failed: {}", String::from_utf8_lossy(&run.stderr).trim()).into());
    }
    std::fs::write(log_of(output), run.stderr)?;
    let figures: Vec<f64> =
        String::from_utf8(run.stdout)?.split_whitespace().map(str::parse).try_collect()?;
    let [seconds, cpu_seconds, peak] = figures[..] else { return Err("the launcher gave no figures".into()) };
    Ok(Run { seconds, cpu_seconds, peak, stages: Stages::default() })
}

pub fn log_of(output: &Path) -> PathBuf {
    output.with_extension("stderr")
}

/// The other end of [`measure`].
pub fn launch(program: &OsString, args: &[OsString], output: &Path) -> Result<()> {
    let output = File::create(output)?;
    let started = Instant::now();
    let status = Command::new(program).args(args).stdout(output).status()?;
    if !status.success() {
        return Err(status.to_string().into());
    }
    let (cpu_seconds, peak) = usage_of_children();
    println!("{} {cpu_seconds} {}", started.elapsed().as_secs_f64(), peak / 1e6);
    Ok(())
}

/// Their CPU seconds, and their peak in bytes.
#[cfg(unix)]
fn usage_of_children() -> (f64, f64) {
    let mut usage = std::mem::MaybeUninit::<libc::rusage>::zeroed();
    // SAFETY: the call only writes to `usage`, for which all zeros is a valid value too.
    let usage = unsafe {
        libc::getrusage(libc::RUSAGE_CHILDREN, usage.as_mut_ptr());
        usage.assume_init()
    };
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    let peak = usage.ru_maxrss as f64 * if cfg!(target_os = "macos") { 1.0 } else { 1024.0 };
    (seconds(usage.ru_utime) + seconds(usage.ru_stime), peak)
}

#[cfg(not(unix))]
fn usage_of_children() -> (f64, f64) {
    (f64::NAN, f64::NAN)
}
