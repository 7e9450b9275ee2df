//! Invariants as text: whole for a file, and the best of them for a terminal.

use std::io::{self, Write};

use itertools::Itertools;

use super::{counted, grouped, json};
use crate::inert;
use crate::invariant::{Invariant, Invariants};
use crate::mine::{Mined, Section, Stats};
use crate::saved::{FORMAT, Header, POINT, VERSION};
use crate::spelling::Speller;

/// A formula a line, which `check` reads back.
pub fn invariants(out: &mut dyn Write, mined: &Mined<'_>) -> io::Result<()> {
    let header = json::text(&Header::of(mined.input))?;
    writeln!(out, "{}", format!("# {FORMAT} {VERSION} {header}").trim_end_matches(" {}"))?;
    let mut formula = String::new();
    for section in &mined.sections {
        if let Some(point) = &section.recording.point {
            writeln!(out, "\n{POINT}{}", json::text(point)?)?;
        }
        let speller = Speller::full(section.recording);
        section.invariants.each(|invariant| {
            speller.spell(&invariant.statement.pattern, &invariant.signals, &mut formula);
            formula.push('\n');
            out.write_all(formula.as_bytes())
        })?;
    }
    Ok(())
}

/// The `best` first invariants of each section, by template, with short names. Gives how many it left out.
pub fn digest(out: &mut dyn Write, mined: &Mined<'_>, best: usize, styled: bool) -> io::Result<usize> {
    let ((bold, dim, plain), mut hidden) =
        (if styled { ("\x1b[1m", "\x1b[2m", "\x1b[0m") } else { ("", "", "") }, 0);
    for Section { recording, invariants, .. } in &mined.sections {
        let Invariants::Listed(invariants) = invariants else { continue };
        if let Some(point) = recording.point.as_ref().filter(|_| !invariants.is_empty()) {
            writeln!(out, "{bold}{}{plain}", inert::line(point))?;
        }
        let (speller, shown) = (Speller::short(recording), &invariants[..best.min(invariants.len())]);
        let label = |invariant: &Invariant| inert::line(&invariant.statement.template).into_owned();
        let width = shown.iter().map(|invariant| label(invariant).chars().count()).max().unwrap_or(0).min(24);
        for template in shown.iter().map(label).unique() {
            for (place, invariant) in
                shown.iter().filter(|invariant| label(invariant) == template).enumerate()
            {
                let label = if place == 0 { &*template } else { "" };
                writeln!(
                    out,
                    "{dim}{label:>width$}{plain}  {}",
                    speller.formula(&invariant.statement.pattern, &invariant.signals)
                )?;
            }
        }
        hidden += invariants.len() - shown.len();
    }
    Ok(hidden)
}

pub fn stats(stats: &Stats) -> String {
    let Stats { engine, parser, candidates, scanned, scanned_on_gpu, seconds, .. } = stats;
    let adapter = stats.adapter.as_ref().map_or_else(String::new, |name| format!(" ({name})"));
    format!(
        "engine {engine}{adapter}, parser {parser}\n{}, {} scanned, {} of them on the GPU\n\
         seconds: read {:.3}, infer {:.3}, scan {:.3}, reduce {:.3}, total {:.3}",
        counted(*candidates, "candidate"),
        grouped(*scanned),
        grouped(*scanned_on_gpu),
        seconds.read,
        seconds.infer,
        seconds.scan,
        seconds.reduce,
        seconds.total,
    )
}
