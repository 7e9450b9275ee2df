//! The workloads, and what is printed for each.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::contest::Contest;
use crate::default_job::{self, Flat, Input};
use crate::plot::{self, Panel, abridge};
use crate::process::{self, Run};
use crate::targets::{Figure, Figures};
use crate::workload::{Source, Workload};
use crate::{Args, Result, answers, cluster, profile};

/// Those that are not random are traces of the paper, tiled.
const TEXTS: [&str; 6] =
    ["jpeg_enc_bool", "jpeg_rle_bool", "random_bool", "uart_numeric", "jpeg_qnr_numeric", "random_numeric"];

const BOOLEAN_INSTANTS: u64 = 20_000_000;
const NUMERIC_INSTANTS: u64 = 5_000_000;
const FLAT_INSTANTS: u64 = 5_000;
const SIGNALS: usize = 64;

const PICORV32_CLOCK: &str = "tb.dut.clk";
const SWERV_CLOCK: &str = "TOP.core_clk";

const NO_RELEASE: &str = "--release names no binary";

struct Suite<'a> {
    args: &'a Args,
    contest: Contest<'a>,
    corpus: Option<PathBuf>,
    figures: Figures,
}

pub fn run(args: &Args) -> Result<()> {
    let designs = Input::designs(args)?;
    let folder = tempfile::tempdir()?;
    let contest = Contest { args, folder: folder.path() };
    let corpus = std::env::var_os("MANGROVE_CORPUS").filter(|root| !root.is_empty()).map(PathBuf::from);
    let mut suite = Suite { args, contest, corpus, figures: Figures::default() };
    println!(
        "{} threads, scale {}, fastest of {} runs",
        std::thread::available_parallelism()?,
        args.scale,
        args.runs
    );

    for (text, has_noise) in itertools::iproduct!(TEXTS, [false, true]) {
        let name = format!("{text}{}", if has_noise { "+noise" } else { "" });
        if args.wants(&name) {
            suite.text(&name, text, has_noise)?;
        }
    }
    type Part<'a> = fn(&mut Suite<'a>) -> Result<()>;
    let parts: [(&str, Part<'_>); 6] = [
        ("picorv32", Suite::picorv32),
        ("swerv", Suite::swerv),
        ("default-swerv", Suite::swerv_defaults),
        ("memory", Suite::memory),
        ("scaling", Suite::scaling),
        ("cluster", Suite::cluster),
    ];
    for (_, part) in parts.into_iter().filter(|(name, _)| args.wants(name)) {
        part(&mut suite)?;
    }
    for design in &designs {
        suite.design(design)?;
    }
    if let Some(dump) = &args.picorv32 {
        suite.reading(&Input::new("long-picorv32", vec![dump.clone()], &["--clock", PICORV32_CLOCK]))?;
    }
    for flat in [Flat::Table, Flat::Dump].into_iter().filter(|flat| args.wants(flat.name())) {
        default_job::widening(&suite.contest, flat, suite.scaled(FLAT_INSTANTS), &mut suite.figures)?;
    }
    suite.figures.print();
    Ok(())
}

impl Suite<'_> {
    fn scaled(&self, instants: u64) -> u64 {
        ((instants as f64 * self.args.scale).round() as u64).max(1)
    }

    fn text(&mut self, name: &str, text: &str, has_noise: bool) -> Result<()> {
        let (is_boolean, is_real) = (text.ends_with("bool"), !text.starts_with("random"));
        let source = match &self.corpus {
            _ if !is_real => Source::Random(SIGNALS),
            Some(corpus) => self.tile(&corpus.join("paper").join(text).with_extension("vcd"))?,
            None => return skip(name, "MANGROVE_CORPUS is not set"),
        };
        let instants = self.scaled(if is_boolean { BOOLEAN_INSTANTS } else { NUMERIC_INSTANTS });
        let workload = Workload { source, is_boolean, instants, has_noise };
        let outcome = self.contest.hold(&workload)?;
        let (ours, figures) = (outcome.ours, &mut self.figures);
        println!("\n{name}: {} instants, {:.0} MB, {}", abridge(instants), outcome.megabytes, outcome.check);
        ours.print("mangrove");

        if let Some(peer) = outcome.peer {
            peer.print("peer");
            let time = figures.add(Figure::PeerTime, name, peer.seconds / ours.seconds);
            let memory = figures.add(Figure::PeerMemory, name, ours.peak / peer.peak);
            let mining = peer.stages.mine / ours.stages.mine;
            if is_real && has_noise {
                figures.add(Figure::PeerMining, name, mining);
            }
            println!("  {time:.1} times as fast, {mining:.1} times in mining, in {memory:.3} of the memory");
        } else {
            println!("  {}", self.contest.against_reference(&workload)?);
        }
        if let Some(wc) = outcome.wc {
            let figure = if is_boolean { Figure::BooleanText } else { Figure::NumericText };
            println!("  {:.2} times wc -l ({wc:.3} s)", figures.add(figure, name, ours.seconds / wc));
        }
        let tenth = workload.with_instants(instants / 10).write(self.contest.folder)?;
        let [tenth] = self.contest.fastest(|_| Ok([self.contest.mine_all(&tenth)?]))?;
        let growth = figures.add(Figure::TenTimes, name, ours.seconds / tenth.seconds);
        println!("  {growth:.1} times the time of a tenth of the instants");
        Ok(())
    }

    fn tile(&self, dump: &Path) -> Result<Source> {
        let table = self.contest.folder.join("tile.mangrove");
        let mut command = Command::new(&self.args.mangrove);
        command.arg("convert").arg(dump).args(["--unknown", "zero", "-o"]).arg(&table);
        process::measure(&command, &table.with_extension("log"))?;
        Source::tiled(&table)
    }

    fn picorv32(&mut self) -> Result<()> {
        match &self.args.picorv32 {
            Some(dump) => {
                self.dump("picorv32", dump, &["--clock", PICORV32_CLOCK, "--keep", "all"]).map(drop)
            }
            None => skip("picorv32", "--picorv32 names no dump"),
        }
    }

    /// The VCD of SweRV, or why there is none.
    fn swerv_dump(&self) -> Result<PathBuf> {
        if let Some(dump) = &self.args.swerv {
            return Ok(dump.clone());
        }
        let corpus = self.corpus.as_ref().ok_or("--swerv names no dump, and MANGROVE_CORPUS is not set")?;
        let made = self.contest.folder.join("swerv.vcd");
        process::measure(Command::new("fst2vcd").arg(corpus.join("simulators/verilator-swerv1.fst")), &made)?;
        Ok(made)
    }

    fn swerv(&mut self) -> Result<()> {
        let dump = match self.swerv_dump() {
            Ok(dump) => dump,
            Err(cause) => return skip("swerv", &cause.to_string()),
        };
        let (peak, time) = self.dump("swerv", &dump, &["--clock", SWERV_CLOCK, "--keep", "minimal"])?;
        self.figures.add(Figure::CoreMemory, "swerv", peak);
        self.figures.add(Figure::CoreTime, "swerv", time);
        Ok(())
    }

    fn swerv_defaults(&mut self) -> Result<()> {
        let Some(release) = &self.args.release else { return skip("default-swerv", NO_RELEASE) };
        let core = match self.swerv_dump() {
            Ok(dump) => Input::new("swerv", vec![dump], &["--clock", SWERV_CLOCK]),
            Err(cause) => return skip("default-swerv", &cause.to_string()),
        };
        default_job::core(&self.contest, &core, release, &mut self.figures)
    }

    fn design(&mut self, design: &Input) -> Result<()> {
        if self.args.wants(&format!("default-{}", design.name)) {
            default_job::design(&self.contest, design, &mut self.figures)?;
        }
        self.reading(design)?;
        self.offload(design)
    }

    fn reading(&mut self, dumps: &Input) -> Result<()> {
        let name = format!("reading-{}", dumps.name);
        match &self.args.release {
            _ if !self.args.wants(&name) => Ok(()),
            Some(release) => default_job::reading(&self.contest, dumps, release, &mut self.figures),
            None => skip(&name, NO_RELEASE),
        }
    }

    fn offload(&mut self, design: &Input) -> Result<()> {
        let name = format!("offload-{}", design.name);
        if !self.args.wants(&name) {
            Ok(())
        } else if mangrove::unstable::gpu::adapters().is_empty() {
            skip(&name, "there is no GPU adapter")
        } else if !profile::is_available(self.contest.folder) {
            skip(&name, "perf is not installed, or may not sample")
        } else {
            default_job::offload(&self.contest, design, &mut self.figures)
        }
    }

    /// Gives the peak memory, and the time as a multiple of wellen's to load the dump.
    fn dump(&self, name: &str, dump: &Path, options: &[&str]) -> Result<(f64, f64)> {
        let contest = &self.contest;
        let [ours, wellen] =
            contest.fastest(|_| Ok([contest.mine(dump, options)?, contest.wellen(dump)?]))?;
        let megabytes = |path: &Path| path.metadata().map(|file| file.len() as f64 / 1e6);
        let (size, report) = (megabytes(dump)?, megabytes(&contest.report())?);
        println!("\n{name}: {size:.0} MB of VCD, {}, {report:.0} MB of JSON", options.join(" "));
        ours.print("mangrove");
        wellen.print("wellen");
        let time = ours.seconds / wellen.seconds;
        println!("  {time:.2} times the time that wellen takes to load it");
        Ok((ours.peak, time))
    }

    /// A trace whose columns are ten times the budget.
    fn memory(&mut self) -> Result<()> {
        let (contest, instants) = (&self.contest, self.scaled(NUMERIC_INSTANTS));
        let trace = Workload::planted(SIGNALS, instants).write(contest.folder)?;
        let budget = instants * (SIGNALS * size_of::<u16>()) as u64 / 10;
        let options = ["--keep", "all", "--engine", "cpu", "--memory", &budget.to_string()];
        let [free, limited] = contest.fastest(|_| {
            let free = contest.mine(&trace.path, &options[..4])?;
            let expected = answers::from_json(&contest.report())?;
            let limited = contest.mine(&trace.path, &options)?;
            answers::agree(&answers::from_json(&contest.report())?, &expected, "the unlimited run")?;
            Ok([free, limited])
        })?;
        let budget = budget as f64 / 1e6;
        println!(
            "\nmemory: {:.0} MB of text, {:.0} MB of columns, a budget of {budget:.0} MB",
            trace.megabytes,
            budget * 10.0
        );
        free.print("unlimited");
        limited.print("limited");
        self.figures.add(Figure::BudgetMemory, "memory", limited.peak - budget);
        self.figures.add(Figure::BudgetTime, "memory", limited.seconds / free.seconds);
        Ok(())
    }

    fn cluster(&mut self) -> Result<()> {
        if self.args.slurm { cluster::run(&self.contest) } else { skip("cluster", "--slurm is not given") }
    }

    fn scaling(&mut self) -> Result<()> {
        let instants = self.scaled(100_000);
        let longer = [5_000, 50_000, 500_000, NUMERIC_INSTANTS].map(|count| self.scaled(count));
        let wider = [16, 32, 64, 128, 256, 512, 1024, 2048];
        let panels = [
            self.panel(format!("{SIGNALS} integer signals"), "instants", &longer, |count| {
                Workload::planted(SIGNALS, count)
            })?,
            self.panel(format!("{} instants", abridge(instants)), "signals", &wider, |count| {
                Workload::planted(count as usize, instants)
            })?,
        ];
        std::fs::write(&self.args.plot, plot::svg(&panels))?;
        println!("  the plot is in {}", self.args.plot.display());
        Ok(())
    }

    fn panel(
        &self,
        title: String,
        axis: &'static str,
        sizes: &[u64],
        workload: impl Fn(u64) -> Workload,
    ) -> Result<Panel> {
        println!("\nscaling: {title}");
        let point = |&size: &u64| {
            let outcome = self.contest.hold(&workload(size))?;
            println!("  {} {axis}, {}", abridge(size), outcome.check);
            outcome.ours.print("mangrove");
            outcome.peer.inspect(|peer| peer.print("peer"));
            let seconds = |run: Run| run.seconds;
            Ok((size, [Some(seconds(outcome.ours)), outcome.peer.map(seconds), outcome.wc]))
        };
        Ok(Panel { points: sizes.iter().map(point).collect::<Result<_>>()?, title, axis })
    }
}

fn skip(name: &str, why: &str) -> Result<()> {
    println!("\n{name}: skipped, as {why}");
    Ok(())
}
