//! The flags that put a command on a Slurm cluster.

use std::ffi::OsString;
use std::hash::{Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use xxhash_rust::xxh3::Xxh3;

use super::coordinator::{Coordinator, Request};
use super::task::Task;
use crate::error::{Result, bail};
use crate::job::{Job, Pace, Processor, Resources};
use crate::progress::Progress;
use crate::{drafts, launcher, read};

const DEFAULT_TASKS: u16 = 16;
const DEFAULT_FOLDER: &str = "mangrove-work";

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct ClusterOptions {
    /// Share the traces among the tasks of a Slurm job array; the result is that of one machine
    #[arg(long)]
    pub slurm: bool,
    /// The tasks of the array [default: 16, or one a trace if that is fewer]
    #[arg(long, value_name = "N", requires = "slurm", value_parser = clap::value_parser!(u16).range(1..))]
    jobs: Option<u16>,
    /// A folder that all nodes see; a run that was cut short resumes from it [default: mangrove-work]
    #[arg(long, value_name = "DIR", requires = "slurm")]
    work_dir: Option<PathBuf>,
    /// Pass this to sbatch, as in --slurm-option=--mem=8G (repeats)
    #[arg(long, value_name = "OPTION", requires = "slurm", allow_hyphen_values = true)]
    slurm_option: Vec<String>,
}

/// A command, as each task runs it.
pub struct Invocation<'a> {
    /// Those after the program's name.
    pub arguments: &'a [OsString],
    pub traces: &'a [PathBuf],
    /// What it reads besides its traces.
    pub files: &'a [&'a Path],
}

impl ClusterOptions {
    /// Runs `work`, here or on the cluster.
    ///
    /// Tasks run `work` too, and it must give no result where [`Job::is_task`].
    pub fn run<T: Send>(
        &self,
        Invocation { arguments, traces, files }: Invocation<'_>,
        resources: &Resources,
        progress: Progress,
        work: impl FnOnce(&Job) -> Result<T> + Send,
    ) -> Result<T> {
        if !self.slurm {
            return Job::run(resources, progress, work);
        }
        let Some(launcher) = launcher::launcher() else {
            bail!(
                "--slurm starts the `mangrove` command on the nodes, and this program does not know where that is"
            );
        };
        let command = hash_of_command(launcher, arguments, files);
        if let Some(task) = Task::of_this_process(command)? {
            let pace = task.pace();
            return Job::run_as_task(resources, progress, Arc::new(task), pace, work);
        }

        let traces = read::expand(traces)?;
        if let Some(pipe) =
            traces.iter().map(PathBuf::as_path).chain(files.iter().copied()).find(|path| is_pipe(path))
        {
            bail!("{}: --slurm needs files that the nodes can read, and this is a stream", pipe.display());
        }
        let coordinator = Arc::new(Coordinator::new(Request {
            folder: self.work_dir.as_deref().unwrap_or(Path::new(DEFAULT_FOLDER)),
            command_line: [launcher, arguments].concat(),
            command,
            tasks: usize::from(self.jobs.unwrap_or(DEFAULT_TASKS)).min(traces.len()).max(1),
            pace: Pace::of(resources),
            sbatch_options: self.slurm_option.clone(),
            progress: progress.clone(),
        })?);
        let interrupted = coordinator.clone();
        drafts::on_interrupt(Box::new(move || interrupted.cancel()));

        // The nodes may have an adapter that this machine lacks, and only they need it.
        let resources =
            Resources { engine: Processor::Cpu, parser: Processor::Cpu, adapter: None, ..*resources };
        let result =
            Job::run_as_coordinator(&resources, progress, coordinator.clone(), coordinator.pace(), work);
        if result.is_ok() {
            coordinator.finish();
        } else {
            coordinator.cancel();
        }
        result
    }
}

fn is_pipe(path: &Path) -> bool {
    path == "-"
        || path.starts_with("/dev") && !path.starts_with("/dev/shm")
        || path.exists() && !path.is_file()
}

/// It leaves out the flags that a user changes to get a failed run through.
fn hash_of_command(launcher: &[OsString], arguments: &[OsString], files: &[&Path]) -> u64 {
    const FREE: [&str; 2] = ["--jobs", "--slurm-option"];
    let mut hasher = Xxh3::new();
    let program = launcher.last().and_then(|program| std::fs::metadata(program).ok());
    (env!("CARGO_PKG_VERSION"), program.map(|file| file.len())).hash(&mut hasher);
    let mut arguments = arguments.iter().map(|argument| argument.to_string_lossy());
    while let Some(argument) = arguments.next() {
        if FREE.contains(&&*argument) {
            arguments.next();
        } else if !argument.split_once('=').is_some_and(|(flag, _)| FREE.contains(&flag)) {
            argument.hash(&mut hasher);
        }
    }
    let plain_files = files.iter().filter(|path| !is_pipe(path));
    plain_files.for_each(|path| std::fs::read(path).ok().hash(&mut hasher));
    hasher.finish()
}
