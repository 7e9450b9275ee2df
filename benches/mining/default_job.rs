//! `mangrove mine` with no option but the clock and the reset, as most users run it.

use std::path::{Path, PathBuf};
use std::process::Command;

use itertools::Itertools;

use crate::contest::Contest;
use crate::process::{self, Run};
use crate::targets::{Figure, Figures};
use crate::{Args, Result, flat, profile};

/// The wider flat design has this many times the signals of the other.
const WIDENING: usize = 5;

/// Traces, and the options that say how to read them.
pub struct Input {
    pub name: String,
    pub traces: Vec<PathBuf>,
    pub options: Vec<String>,
}

impl Input {
    pub fn new(name: &str, traces: Vec<PathBuf>, options: &[&str]) -> Self {
        Self { name: name.to_owned(), traces, options: options.iter().map(ToString::to_string).collect() }
    }

    /// The sets of runs that `--design` names.
    pub fn designs(args: &Args) -> Result<Vec<Self>> {
        let design = |(name, runs, clock, reset): (&String, &String, &String, &String)| {
            let traces: Vec<PathBuf> = glob::glob(runs)?.try_collect()?;
            if traces.is_empty() {
                return Err(format!("no file matches `{runs}`").into());
            }
            Ok(Self::new(name, traces, &["--clock", clock, "--reset", reset]))
        };
        let designs: Vec<Self> = args.design.iter().tuples().map(design).collect::<Result<_>>()?;
        let is_design = |name: &String| designs.iter().any(|design| design.name == *name);
        match args.simulate.iter().step_by(2).find(|name| !is_design(name)) {
            Some(name) => Err(format!("--simulate names `{name}`, which no --design does").into()),
            None => Ok(designs),
        }
    }

    fn mine(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.arg("mine").args(&self.traces).args(&self.options);
        command
    }
}

/// Mining a design's runs, beside the release and beside the simulator that made them.
pub fn design(contest: &Contest<'_>, design: &Input, figures: &mut Figures) -> Result<()> {
    let args = contest.args;
    let simulation = args.simulate.iter().tuples().find(|(name, _)| **name == design.name);
    let simulation = simulation.map(|(_, line)| shell(line));
    let log = contest.folder.join("simulation.txt");
    let runs = contest.fastest(|_| {
        let mut runs = vec![contest.with_stages(design.mine(&args.mangrove))?];
        if let Some(release) = &args.release {
            runs.push(contest.with_stages(design.mine(release))?);
        }
        if let Some(simulation) = &simulation {
            runs.push(process::measure(simulation, &log)?);
        }
        Ok(runs)
    })?;

    println!("\ndefault-{}: {} runs, {}", design.name, design.traces.len(), design.options.join(" "));
    let ours = runs[0];
    ours.print("mangrove");
    if args.release.is_some() {
        runs[1].print("release");
        let speed = figures.add(Figure::ReleaseTime, &design.name, runs[1].seconds / ours.seconds);
        println!("  {speed:.2} times as fast as the release");
    }
    if let Some(simulation) = simulation.and(runs.last()) {
        simulation.print("simulator");
        println!("  {:.2} times the time of the simulation", ours.seconds / simulation.seconds);
    }
    Ok(())
}

fn shell(line: &str) -> Command {
    let [program, flag] = if cfg!(windows) { ["cmd", "/C"] } else { ["sh", "-c"] };
    let mut command = Command::new(program);
    command.args([flag, line]);
    command
}

/// A whole core with all the default templates, beside the release with only the paper's.
pub fn core(contest: &Contest<'_>, core: &Input, release: &Path, figures: &mut Figures) -> Result<()> {
    let [ours, theirs] = contest.fastest(|_| {
        let mut paper = core.mine(release);
        paper.args(["-t", "paper", "--keep", "minimal"]);
        Ok([contest.with_stages(core.mine(&contest.args.mangrove))?, contest.with_stages(paper)?])
    })?;
    println!("\ndefault-{}: the defaults, and the release with -t paper --keep minimal", core.name);
    ours.print("mangrove");
    theirs.print("release");
    let time = figures.add(Figure::CoreDefaults, &core.name, ours.seconds / theirs.seconds);
    println!("  {time:.2} times the release's time");
    Ok(())
}

/// Reading alone, by each program's own account, in a job that has next to nothing else to do.
pub fn reading(contest: &Contest<'_>, dumps: &Input, release: &Path, figures: &mut Figures) -> Result<()> {
    let read = |program: &Path| -> Result<Run> {
        let mut command = dumps.mine(program);
        command.args(["-t", "bVar0", "--keep", "all"]);
        let run = contest.with_stages(command)?;
        Ok(Run { seconds: run.stages.read, stages: Default::default(), ..run })
    };
    let [ours, theirs] = contest.fastest(|_| Ok([read(&contest.args.mangrove)?, read(release)?]))?;
    let bytes: u64 = dumps.traces.iter().map(|path| Ok(path.metadata()?.len())).sum::<Result<_>>()?;
    println!("\nreading-{}: {:.0} MB", dumps.name, bytes as f64 / 1e6);
    ours.print("mangrove");
    theirs.print("release");
    let speed = figures.add(Figure::ReleaseReading, &dumps.name, theirs.seconds / ours.seconds);
    println!("  {speed:.2} times as fast as the release");
    Ok(())
}

/// The work that stays on the CPU under `--engine gpu`. It fails unless both engines give one list.
pub fn offload(contest: &Contest<'_>, design: &Input, figures: &mut Figures) -> Result<()> {
    let profile = |engine: &str| -> Result<(f64, Vec<u8>)> {
        let mut command = design.mine(&contest.args.mangrove);
        command.args(["--engine", engine]);
        let list = contest.folder.join("list.txt");
        let seconds = profile::own_seconds(&command, &list)?;
        Ok((seconds, std::fs::read(list)?))
    };
    let mut least_on_cpu = f64::INFINITY;
    let mut least_on_gpu = f64::INFINITY;
    for _ in 0..contest.args.runs.get() {
        let (on_cpu, expected) = profile("cpu")?;
        let (on_gpu, list) = profile("gpu")?;
        if list != expected {
            return Err(format!("the engines give different lists for {}", design.name).into());
        }
        least_on_cpu = least_on_cpu.min(on_cpu);
        least_on_gpu = least_on_gpu.min(on_gpu);
    }
    println!("\noffload-{}: CPU time in Mangrove's own code; the lists are the same", design.name);
    let share = figures.add(Figure::Offload, &design.name, least_on_gpu / least_on_cpu);
    println!(
        "  {least_on_gpu:.2} s with --engine gpu, {share:.2} of the {least_on_cpu:.2} s with --engine cpu"
    );
    Ok(())
}

#[derive(Clone, Copy)]
pub enum Flat {
    Table,
    Dump,
}

impl Flat {
    pub fn name(self) -> &'static str {
        match self {
            Self::Table => "flat-table",
            Self::Dump => "flat-dump",
        }
    }

    fn write(self, signals: usize, instants: u64, folder: &Path) -> Result<Input> {
        let design = flat::Design::new(signals);
        let path = folder.join(format!("flat{signals}"));
        match self {
            Self::Table => {
                let path = path.with_extension("csv");
                design.write_csv(instants, &path)?;
                Ok(Input::new(self.name(), vec![path], &[]))
            }
            Self::Dump => {
                let path = path.with_extension("vcd");
                design.write_vcd(instants, &path)?;
                Ok(Input::new(self.name(), vec![path], &["--clock", flat::CLOCK]))
            }
        }
    }
}

/// How the time grows with the signals of one scope. A job that is refused counts as taking forever.
pub fn widening(contest: &Contest<'_>, flat: Flat, instants: u64, figures: &mut Figures) -> Result<()> {
    println!("\n{}: {instants} instants", flat.name());
    let time = |signals: usize| -> Result<Option<f64>> {
        let input = flat.write(signals, instants, contest.folder)?;
        let outcome = contest.fastest(|_| Ok([contest.with_stages(input.mine(&contest.args.mangrove))?]));
        match &outcome {
            Ok([run]) => run.print(&format!("{signals} wide")),
            Err(cause) => println!("  {signals} wide: {cause}"),
        }
        Ok(outcome.ok().map(|[run]| run.seconds))
    };
    let narrow = time(contest.args.signals.get())?;
    let wide = time(WIDENING * contest.args.signals.get())?;
    let growth = narrow.zip(wide).map_or(f64::INFINITY, |(narrow, wide)| wide / narrow);
    figures.add(Figure::FiveTimes, flat.name(), growth);
    println!("  {growth:.1} times the time for {WIDENING} times the signals");
    Ok(())
}
