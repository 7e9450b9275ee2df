//! `mangrove explain`.

use std::io::{self, Write};
use std::path::PathBuf;

use super::traces::{TraceOptions, announce};
use super::{Outcome, console, output};
use crate::check::Violation;
use crate::error::{Result, bail};
use crate::evidence::THRESHOLD;
use crate::explain::{Explanation, Part, Premise, Standing, explain};
use crate::inert;
use crate::mine::{Miner, Search};
use crate::report::violations::{values, when};
use crate::report::{counted, grouped};
use crate::template::Definition;

/// Premises shown, at most.
const PREMISES: usize = 12;

#[derive(Debug, clap::Args)]
#[command(override_usage = "mangrove explain [OPTIONS] <TRACE>... <FORMULA>")]
pub struct Args {
    /// The traces that were mined, and last the formula that you expected, as in 'grant -> request'
    // One list, as clap lets no option stand between a list and the argument after it.
    #[arg(required = true, value_name = "TRACE")]
    traces_and_formula: Vec<PathBuf>,
    #[command(flatten)]
    search: Search,
    #[command(flatten)]
    options: TraceOptions,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let Some((formula, traces @ [_, ..])) = args.traces_and_formula.split_last() else {
        bail!("explain takes a trace and then a formula, as in: mangrove explain run.vcd 'grant -> request'");
    };
    args.options.run(|job| {
        let mut miner = Miner::new(job, &args.search)?;
        let formula = Definition::parse_one("formula", &formula.to_string_lossy(), &mut miner.functions)?;
        formula.require_concrete()?;
        let input = miner.read(traces, &args.options.sampling, formula.signal_names())?;
        announce(&input);
        let explanation = explain(job, &mut miner, &input, &formula)?;
        console::clear_progress();
        output::print(|out| write(out, &explanation))?;
        Ok(if matches!(explanation, Explanation::Fails(_)) { Outcome::Violated } else { Outcome::Done })
    })
}

fn write(out: &mut dyn Write, explanation: &Explanation) -> io::Result<()> {
    let paragraphs = match explanation {
        Explanation::Fails(violations) => violations.iter().map(failure).collect(),
        Explanation::Untested => {
            vec![("It was never tested: at no instant are all its values known.".into(), vec![])]
        }
        Explanation::Holds { support, parts } => {
            let holds = (format!("It holds, tested at {}.", counted(*support, "instant")), vec![]);
            std::iter::once(holds).chain(parts.iter().flat_map(standing)).collect()
        }
    };
    for (sentence, items) in paragraphs {
        writeln!(out, "{}", inert::line(&sentence))?;
        items.iter().try_for_each(|item| writeln!(out, "  {}", inert::line(item)))?;
    }
    Ok(())
}

/// A sentence, and the lines that are listed under it.
type Paragraph = (String, Vec<String>);

fn failure(Violation { trace, point, first, count, .. }: &Violation) -> Paragraph {
    let point = point.as_ref().map_or_else(String::new, |point| format!(", at {point}"));
    (
        format!("It fails {} in {trace}{point}, first at {}:", counted(*count, "time"), when(first)),
        vec![values(first)],
    )
}

fn standing(Part { point, members, standing }: &Part) -> Vec<Paragraph> {
    let subject = match &members[..] {
        [] => "It".to_owned(),
        [only] => format!("Its member {only}"),
        [first, more @ ..] => format!("Its member {first}, like {} more,", more.len()),
    };
    let is =
        point.as_ref().map_or_else(|| format!("{subject} is"), |point| format!("{subject} is, at {point},"));
    let (reason, items) = match standing {
        Standing::Reported { rank, of, formula, given } => {
            let place = (
                format!("{is} reported, as number {rank} of {}:", grouped(*of as u64)),
                vec![formula.clone()],
            );
            let given = (!given.is_empty()).then(|| ("That says the same, given:".to_owned(), given.clone()));
            return std::iter::once(place).chain(given).collect();
        }
        Standing::Follows(premises) if premises.is_empty() => {
            ("because it is true of any values.".into(), vec![])
        }
        Standing::Follows(premises) => ("because it follows from:".into(), listed(premises)),
        Standing::Repeats(better) => {
            ("because in this trace it adds next to nothing to:".into(), better.clone())
        }
        Standing::Weak { evidence } => {
            let chance = format!("chance alone would have broken it about {}", counted(*evidence, "time"));
            (format!("for too little evidence: {chance}, and {THRESHOLD} are needed."), vec![])
        }
        Standing::NotSelected(signal) => {
            (format!("because --signals or --exclude leaves out {signal}."), vec![])
        }
        Standing::NoTemplate => {
            ("because no template has its form; give it to -t, or to `check`.".into(), vec![])
        }
    };
    vec![(format!("{is} left out {reason}"), items)]
}

fn listed(premises: &[Premise]) -> Vec<String> {
    let line = |Premise { formula, is_weak }: &Premise| {
        format!(
            "{formula}{}",
            if *is_weak { "  (itself left out, for too little evidence of its own)" } else { "" }
        )
    };
    let more = premises.len().checked_sub(PREMISES).filter(|&more| more > 0);
    premises.iter().take(PREMISES).map(line).chain(more.map(|more| format!("and {more} more"))).collect()
}
