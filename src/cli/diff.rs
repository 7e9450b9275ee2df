//! `mangrove diff`.

use std::io::{self, Write};
use std::path::PathBuf;

use itertools::Itertools;
use serde::Serialize;

use super::{Outcome, TextOrJson, console};
use crate::diff::{Difference, diff};
use crate::error::Result;
use crate::inert;
use crate::job::{Job, Resources};
use crate::list::{Entry, ListFile};
use crate::output;
use crate::progress::Progress;
use crate::report::{self, counted};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A list: what `mine` saved as JSON or text, or formulas of your own
    a: PathBuf,
    /// The list to compare it with
    b: PathBuf,
    /// Write the result here, whole or not at all
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The format of the result [default: from the extension of -o, else text]
    #[arg(long)]
    format: Option<TextOrJson>,
}

#[derive(Serialize)]
struct Report<'a> {
    format: &'static str,
    version: u32,
    only_in_a: Vec<&'a str>,
    only_in_b: Vec<&'a str>,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let path = args.output.as_deref();
    let format = output::format(args.format, path)?.unwrap_or_default();
    output::probe(path, &[], [&*args.a, &args.b])?;
    // A job's threads have the stack that the deepest formula needs.
    Job::run(&Resources::default(), Progress::default(), |_| {
        let a = ListFile::read(&args.a)?;
        let b = ListFile::read(&args.b)?;
        warn_of_options(&a, &b);
        let difference = diff(&a, &b)?;
        let written = output::write(path, |out| match format {
            TextOrJson::Text => text(out, &a, &b, &difference),
            TextOrJson::Json => json(out, &difference),
        });
        // A reader that stops early must not make the lists the same.
        written.or_else(|error| if error.is_closed_pipe() { Ok(()) } else { Err(error) })?;
        let is_same = difference.only_in_a.is_empty() && difference.only_in_b.is_empty();
        Ok(if is_same { Outcome::Done } else { Outcome::Violated })
    })
}

/// The comparison takes both lists to be about the same instants.
fn warn_of_options(a: &ListFile, b: &ListFile) {
    for option in ["clock", "edge", "reset", "unknown"] {
        if let (Some(first), Some(second)) = (a.header.options.get(option), b.header.options.get(option))
            && first != second
        {
            console::warning(format!(
                "--{option} is {first} in {} and {second} in {}; they are compared as if it were the same",
                a.origin, b.origin
            ));
        }
    }
}

fn text(out: &mut dyn Write, a: &ListFile, b: &ListFile, difference: &Difference<'_>) -> io::Result<()> {
    let sides = [(a, b, &difference.only_in_a), (b, a, &difference.only_in_b)];
    if sides.iter().all(|(.., only)| only.is_empty()) {
        return writeln!(out, "The lists mean the same: each follows from the other.");
    }
    for (own, other, only) in sides {
        let [own, other] = [own, other].map(|list| inert::line(&list.origin));
        match only.len() {
            0 => writeln!(out, "All of {own} follows from {other}.")?,
            1 => writeln!(out, "1 formula of {own} does not follow from {other}:")?,
            count => {
                writeln!(out, "{} of {own} do not follow from {other}:", counted(count as u64, "formula"))?
            }
        }
        for Entry { definition, point, .. } in only {
            let label = definition.label.as_ref().map_or_else(String::new, |label| format!("{label}: "));
            let point = point.as_ref().map_or_else(String::new, |point| format!("  # at {point}"));
            let formula = definition.text().lines().map(str::trim).join(" ");
            writeln!(out, "  {}", inert::line(&format!("{label}{formula}{point}")))?;
        }
    }
    Ok(())
}

fn json(out: &mut dyn Write, difference: &Difference<'_>) -> io::Result<()> {
    let [only_in_a, only_in_b] = [&difference.only_in_a, &difference.only_in_b]
        .map(|only| only.iter().map(|entry| entry.definition.text()).collect());
    report::json::document(out, &Report { format: "mangrove-diff", version: 1, only_in_a, only_in_b })
}
