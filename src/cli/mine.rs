//! `mangrove mine`.

use std::ffi::OsString;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::traces::TraceOptions;
use super::{Outcome, console};
use crate::cluster::{ClusterOptions, Invocation};
use crate::error::Result;
use crate::list::{Keep, List};
use crate::mine::{MineOptions, Miner};
use crate::output::{self, ListFormat, ListOutput};
use crate::policy::forecast::{FEWEST_RUNS, UNSETTLED};
use crate::report::{self, counted, grouped};
use crate::tier::Tier;

/// How many invariants a terminal shows of each recording.
const SHOWN: usize = 40;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Traces to mine together, or - for standard input
    #[arg(required = true, value_name = "TRACE")]
    traces: Vec<PathBuf>,
    #[command(flatten)]
    output: ListOutput,
    /// Which of the invariants that hold to report
    #[arg(long, value_enum, default_value_t)]
    keep: Keep,
    /// Report the candidates scanned and the time of each stage
    #[arg(long)]
    stats: bool,
    /// Mine this scope, and export a module that takes its signals as ports, ready to bind
    #[arg(long, value_name = "PATH")]
    scope: Option<String>,
    #[command(flatten)]
    mining: MineOptions,
    #[command(flatten)]
    options: TraceOptions,
    #[command(flatten)]
    cluster: ClusterOptions,
}

pub fn run(args: &Args, arguments: &[OsString]) -> Result<Outcome> {
    let path = args.output.path();
    let format = args.output.format()?;
    let scope = args.scope.as_deref();
    let templates = args.mining.templates.iter().map(Path::new).filter(|path| !path.is_dir());
    let files = templates.chain(args.options.files()).collect_vec();
    output::probe(path, &args.traces, files.iter().copied())?;
    let invocation = Invocation { arguments, traces: &args.traces, files: &files };
    args.options.run_on(&args.cluster, invocation, |job| {
        let mut miner = Miner::new(job, &args.mining)?;
        let traces = miner.read_scope(&args.traces, &args.options.sampling, scope, Vec::new())?;
        traces.announce();
        args.output.require_fit(&traces, scope)?;
        let (list, stats) = miner.mine(&traces, args.keep)?;
        if job.is_task {
            return Ok(Outcome::Done);
        }
        let list = args.output.chosen(list);
        console::clear_progress();

        let mut hidden = 0;
        if format == ListFormat::Text
            && path.is_none()
            && args.keep == Keep::Likely
            && std::io::stdout().is_terminal()
        {
            output::print(|out| {
                report::text::digest(out, &list, SHOWN, console::is_styled()).map(|count| hidden = count)
            })?;
        } else {
            args.output.write(&list, Some(&traces), scope, args.stats.then_some(&stats), &job.progress)?;
        }
        if args.keep == Keep::Likely {
            summarize(&list, hidden);
            forecast(&list, traces.paths().len());
        }
        if args.stats && format != ListFormat::Json {
            console::note(report::text::stats(&stats));
        }
        Ok(Outcome::Done)
    })
}

fn summarize(list: &List, hidden: usize) {
    let found: usize = list.sections.iter().map(|section| section.invariants.listed().len()).sum();
    let mut summary = format!(
        "{} in {}",
        counted(found as u64, "likely invariant"),
        counted(list.instants.unwrap_or(0), "instant")
    );
    let firm = list.lines().filter(|line| line.tier != Some(Tier::Tentative)).count();
    if firm < found {
        summary += &format!(", {} of them firm", grouped(firm as u64));
    }
    if hidden > 0 {
        let shown = grouped((found - hidden) as u64);
        summary +=
            &format!("; these are the best {shown}, and -o FILE (.txt, .json, .html, .sv) saves them all");
    }
    if list.left_out > 0 {
        let weak = grouped(list.left_out);
        summary += &format!(
            "\nleft out {weak} with too little evidence of their own; `mangrove explain` tells why one is missing"
        );
    }
    console::note(summary);
}

/// Leaving runs out tells what a new one will do, if there are enough to leave out.
fn forecast(list: &List, runs: usize) {
    let risks = list.lines().filter_map(|line| line.risk).collect_vec();
    if runs < FEWEST_RUNS || risks.is_empty() {
        return;
    }
    let broken: f64 = risks.iter().sum();
    console::note(match broken.round() as u64 {
        0 => "a new good run is likely to break none of them".to_owned(),
        count => format!("a new good run is likely to break about {} of them", grouped(count)),
    });
    if broken >= UNSETTLED {
        console::hint(
            "these runs are too few to settle the list; mine more, or give more to `mangrove update`",
        );
    }
}
