//! `mangrove mine`.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use super::traces::{TraceOptions, announce};
use super::{Outcome, console, output};
use crate::error::{Error, Result};
use crate::invariant::Invariants;
use crate::job::Input;
use crate::mine::{Keep, Mined, Miner, Search};
use crate::report::{self, counted, grouped, sva};

/// How many invariants a terminal shows of each recording.
const SHOWN: usize = 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Csv,
    #[value(alias = "sv", alias = "svh", alias = "v")]
    Sva,
    #[value(alias = "htm")]
    Html,
}

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Traces to mine together, or - for standard input
    #[arg(required = true, value_name = "TRACE")]
    traces: Vec<PathBuf>,
    /// Write the result here, whole or not at all
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The format of the result [default: from the extension of -o, else text]
    #[arg(long)]
    format: Option<Format>,
    /// Which of the invariants that hold to report
    #[arg(long, value_enum, default_value_t)]
    keep: Keep,
    /// Report the candidates scanned and the time of each stage
    #[arg(long)]
    stats: bool,
    /// The style of exported assertions
    #[arg(long, value_enum, default_value_t, value_name = "STYLE")]
    sva: sva::Style,
    /// Mine this scope, and export a module that takes its signals as ports, ready to bind
    #[arg(long, value_name = "PATH")]
    scope: Option<String>,
    #[command(flatten)]
    search: Search,
    #[command(flatten)]
    options: TraceOptions,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let path = args.output.as_deref();
    let format = output::format(args.format, path)?.unwrap_or(Format::Text);
    output::probe(
        path,
        &args.traces,
        args.search.templates.iter().map(Path::new).chain(args.options.files()),
    )?;
    args.options.run(|job| {
        let mut miner = Miner::new(job, &args.search)?;
        let input = read(args, &mut miner)?;
        announce(&input);
        if format == Format::Sva {
            sva::check(&input.recordings, args.scope.as_deref())?;
        }
        let mined = miner.mine(&input, args.keep)?;
        console::clear_progress();

        let (is_digest, mut hidden) =
            (path.is_none() && args.keep == Keep::Likely && std::io::stdout().is_terminal(), 0);
        let mut omissions = sva::Omissions::default();
        output::write(path, |out| match format {
            Format::Text if is_digest => {
                report::text::digest(out, &mined, SHOWN, console::is_styled()).map(|count| hidden = count)
            }
            Format::Text => report::text::invariants(out, &mined),
            Format::Json => report::json::invariants(out, &mined, args.stats),
            Format::Csv => report::csv::invariants(out, &mined),
            Format::Html => report::page::invariants(out, &mined),
            Format::Sva => {
                sva::module(out, &mined, args.sva, args.scope.as_deref()).map(|found| omissions = found)
            }
        })?;
        confess(&omissions);
        if args.keep == Keep::Likely {
            summarize(&mined, hidden);
        }
        if args.stats && format != Format::Json {
            console::note(report::text::stats(&mined.stats));
        }
        Ok(Outcome::Done)
    })
}

/// `--scope` selects its own signals, unless `--signals` does.
fn read(args: &Args, miner: &mut Miner<'_>) -> Result<Input> {
    let mut sampling = args.options.sampling.clone();
    let Some(scope) = args.scope.as_ref().filter(|_| sampling.read.signals.is_empty()) else {
        return miner.read(&args.traces, &sampling, []);
    };
    let glob = format!("{}.*", globset::escape(scope));
    sampling.read.signals.push(glob.clone());
    // The reader would blame a flag that was not given.
    let reword = |error: Error| {
        error.to_string().replace(&format!("--signals `{glob}`"), &format!("--scope `{scope}`"))
    };
    miner.read(&args.traces, &sampling, []).map_err(|error| Error::new(reword(error)))
}

/// An assertion that is silently missing would pass for one that holds.
fn confess(&sva::Omissions { inexact, unreachable, four_state }: &sva::Omissions) {
    let invariants = |count: usize| counted(count as u64, "invariant");
    if inexact > 0 {
        console::warning(format!("left out {} that SystemVerilog cannot say exactly", invariants(inexact)));
    }
    if unreachable > 0 {
        console::warning(format!(
            "left out {} on signals that SystemVerilog cannot name; --scope makes them ports",
            invariants(unreachable)
        ));
    }
    if four_state > 0 {
        console::hint(format!(
            "Verilator and Yosys skip {} on signals with unknown values; mine Verilator's own dump for them",
            invariants(four_state)
        ));
    }
}

fn summarize(mined: &Mined<'_>, hidden: usize) {
    let (mut found, mut instants, mut weak) = (0, 0, 0);
    for section in &mined.sections {
        found += if let Invariants::Listed(list) = &section.invariants { list.len() as u64 } else { 0 };
        (instants, weak) = (instants + section.instants, weak + section.left_out as u64);
    }
    let mut lines =
        vec![format!("{} in {}", counted(found, "likely invariant"), counted(instants, "instant"))];
    if hidden > 0 {
        lines[0] += &format!(
            "; these are the best {}, and -o FILE (.txt, .json, .html, .sv) saves them all",
            grouped(found - hidden as u64)
        );
    }
    if weak > 0 {
        lines.push(format!(
            "left out {} with too little evidence of their own; `mangrove explain` tells why one is missing",
            grouped(weak)
        ));
    }
    console::note(lines.join("\n"));
}
