//! `mangrove explain`.

use std::path::PathBuf;

use super::traces::TraceOptions;
use super::{Outcome, TextOrJson, console};
use crate::error::{Result, bail};
use crate::explain::{Explanation, explain};
use crate::mine::{MineOptions, Miner};
use crate::output;
use crate::report::explanation;
use crate::template::Definition;

#[derive(Debug, clap::Args)]
#[command(override_usage = "mangrove explain [OPTIONS] <TRACE>... <FORMULA>")]
pub struct Args {
    /// The traces that were mined, and last the formula that you expected, as in 'grant -> request'
    // One list, as clap lets no option stand between a list and the argument after it.
    #[arg(required = true, value_name = "TRACE")]
    traces_and_formula: Vec<PathBuf>,
    /// The format of the answer
    #[arg(long, value_enum, default_value_t)]
    format: TextOrJson,
    /// The scope that was mined
    #[arg(long, value_name = "PATH")]
    scope: Option<String>,
    #[command(flatten)]
    mining: MineOptions,
    #[command(flatten)]
    options: TraceOptions,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let Some((formula, paths @ [_, ..])) = args.traces_and_formula.split_last() else {
        bail!("explain takes a trace and then a formula, as in: mangrove explain run.vcd 'grant -> request'");
    };
    args.options.run(|job| {
        let mut miner = Miner::new(job, &args.mining)?;
        let formula = Definition::parse_one("formula", &formula.to_string_lossy(), &mut miner.functions)?;
        formula.require_concrete()?;
        let traces = miner.read_scope(
            paths,
            &args.options.sampling,
            args.scope.as_deref(),
            formula.signal_names().collect(),
        )?;
        traces.announce();
        let answer = explain(&mut miner, &traces, &formula)?;
        console::clear_progress();
        output::print(|out| match args.format {
            TextOrJson::Text => explanation::text(out, &answer),
            TextOrJson::Json => explanation::json(out, &answer),
        })?;
        Ok(if matches!(answer, Explanation::Fails(_)) { Outcome::Violated } else { Outcome::Done })
    })
}
