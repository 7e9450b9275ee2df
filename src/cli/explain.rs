//! `mangrove explain`.

use std::io::{self, Write};
use std::path::PathBuf;

use super::traces::{TraceOptions, announce};
use super::{Outcome, console, output};
use crate::error::Result;
use crate::explain::{Explanation, Standing, explain};
use crate::inert;
use crate::invariant::THRESHOLD;
use crate::mine::{Miner, Search};
use crate::report::violations::{values, when};
use crate::report::{counted, grouped};
use crate::template::Definition;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The traces that were mined
    #[arg(required = true, value_name = "TRACE")]
    traces: Vec<PathBuf>,
    /// The formula that you expected, as in 'grant -> request'
    formula: String,
    #[command(flatten)]
    search: Search,
    #[command(flatten)]
    options: TraceOptions,
}

pub fn run(args: &Args) -> Result<Outcome> {
    args.options.run(|job| {
        let mut miner = Miner::new(job, &args.search)?;
        let formula = Definition::parse_one("formula", &args.formula, &mut miner.functions)?;
        formula.require_concrete()?;
        let input = miner.read(&args.traces, &args.options.sampling, formula.signal_names())?;
        announce(&input);
        let explanation = explain(job, &mut miner, &input, &formula)?;
        console::clear_progress();
        output::print(|out| write(out, &explanation))?;
        Ok(if matches!(explanation, Explanation::Fails(_)) { Outcome::Violated } else { Outcome::Done })
    })
}

fn write(out: &mut dyn Write, explanation: &Explanation) -> io::Result<()> {
    let lines = match explanation {
        Explanation::Fails(violations) => violations
            .iter()
            .flat_map(|violation| {
                let (count, first) = (counted(violation.count, "time"), &violation.first);
                let place = violation.point.as_ref().map_or_else(
                    || violation.trace.clone(),
                    |point| format!("{}, at {point}", violation.trace),
                );
                [
                    format!("It fails {count} in {place}, first at {}:", when(first)),
                    format!("  {}", values(first)),
                ]
            })
            .collect(),
        Explanation::Untested => {
            vec!["It was never tested: at no instant are all its values known.".to_owned()]
        }
        Explanation::Holds(support, standings) => {
            std::iter::once(format!("It holds, tested at {}.", counted(*support, "instant")))
                .chain(standings.iter().flat_map(describe))
                .collect()
        }
    };
    lines.iter().try_for_each(|line: &String| writeln!(out, "{}", inert::line(line)))
}

fn describe(standing: &Standing) -> Vec<String> {
    match standing {
        Standing::Reported { rank, of, formula } => vec![
            format!("It is reported, as number {rank} of {}:", grouped(*of as u64)),
            format!("  {formula}"),
        ],
        Standing::Follows(premises) if premises.is_empty() => {
            vec!["It is left out because it is true of any values.".into()]
        }
        Standing::Follows(premises) => std::iter::once("It is left out because it follows from:".into())
            .chain(premises.iter().map(|premise| format!("  {premise}")))
            .collect(),
        Standing::Weak { evidence } => vec![format!(
            "It is left out for too little evidence: chance alone would have broken it about {}, and {THRESHOLD} are needed.",
            counted(*evidence, "time")
        )],
        Standing::NoTemplate => {
            vec!["It is left out because no template has its form; give it to -t, or to `check`.".into()]
        }
    }
}
