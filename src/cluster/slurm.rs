//! Slurm's commands.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use itertools::Itertools;
use xxhash_rust::xxh3::xxh3_64;

use crate::error::{Error, Result, bail};

pub const SCRIPT: &str = "task.sh";
/// Holds the work folder, in a process that is a task.
pub const FOLDER_VARIABLE: &str = "MANGROVE_TASK_FOLDER";
pub const TASK_VARIABLE: &str = "SLURM_ARRAY_TASK_ID";

/// The jobs of one work folder. They are told from all others by their name.
pub struct Jobs {
    folder: PathBuf,
    name: String,
}

impl Jobs {
    pub fn of(folder: &Path) -> Self {
        let name = format!("mangrove-{:016x}", xxh3_64(folder.as_os_str().as_encoded_bytes()));
        Self { folder: folder.to_owned(), name }
    }

    /// Submits an array that runs `command` in the current folder, and gives its job's number.
    pub fn submit(&self, tasks: &[usize], options: &[String], command: &[OsString]) -> Result<String> {
        // Paths and flags reach the script as arguments, so no shell ever reads them.
        let text = format!(
            "#!/bin/sh\nexport {FOLDER_VARIABLE}=\"$1\"\ncd \"$2\" || exit 2\nshift 2\nexec \"$@\"\n"
        );
        let script = self.folder.join(SCRIPT);
        std::fs::write(&script, text).map_err(|cause| Error::io("write", &script, &cause))?;
        let current = std::env::current_dir().map_err(|cause| Error::io("find", Path::new("."), &cause))?;

        let mut sbatch = Command::new("sbatch");
        // Ours come last, and so win.
        sbatch.args(options).args(["--parsable", "--no-requeue", "--output=logs/%A_%a.log"]);
        sbatch.arg(format!("--job-name={}", self.name)).arg(format!("--array={}", tasks.iter().join(",")));
        sbatch.arg("--chdir").arg(&self.folder).arg(&script).arg(&self.folder).arg(current).args(command);
        let reply = output_of(&mut sbatch)?;
        // After the number may come the name of a cluster.
        match reply.trim().split(';').next().filter(|job| job.parse::<u64>().is_ok()) {
            Some(job) => Ok(job.to_owned()),
            None => bail!("sbatch submitted no job; it said `{}`", reply.trim()),
        }
    }

    /// The tasks that wait or run, as `JOB_TASK`.
    pub fn live(&self) -> Result<BTreeSet<String>> {
        let listing = ["--noheader", "--array", "--all", "--me", "--format=%i", "--name", &self.name];
        Ok(output_of(Command::new("squeue").args(listing))?.split_whitespace().map(String::from).collect())
    }

    pub fn cancel(&self) -> Result<()> {
        let live = self.live()?;
        let jobs = live.iter().filter_map(|task| task.split('_').next()).dedup().collect_vec();
        if !jobs.is_empty() {
            output_of(Command::new("scancel").arg("--quiet").args(jobs))?;
        }
        Ok(())
    }

    /// `task` is as [`Jobs::live`] gives it.
    pub fn log(&self, task: &str) -> PathBuf {
        self.folder.join("logs").join(format!("{task}.log"))
    }
}

/// Fails unless Slurm is installed.
pub fn require() -> Result<()> {
    output_of(Command::new("sbatch").arg("--version")).map(drop)
}

fn output_of(command: &mut Command) -> Result<String> {
    let program = command.get_program().to_string_lossy().into_owned();
    let output = match command.stdin(Stdio::null()).output() {
        Ok(output) => output,
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
            bail!(
                "--slurm needs Slurm, and `{program}` is not on the PATH; without the flag, this machine does the job"
            )
        }
        Err(cause) => bail!("cannot run {program}: {cause}"),
    };
    if !output.status.success() {
        bail!("{program} failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
