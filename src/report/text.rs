//! Invariants as text: whole for a file, and the best of them for a terminal.

use std::io::{self, Write};

use itertools::Itertools;

use super::{counted, grouped, json};
use crate::inert;
use crate::list::{
    CLOCK, FORMAT, Header, Invariant, Keep, List, POINT, Proof, SCOPE, Section, VERSION, marks,
};
use crate::mine::Stats;
use crate::schema::Speller;
use crate::tier::Tier;

/// The scopes that a terminal shows lines of.
const SCOPES_SHOWN: usize = 4;

/// A formula a line, which `check` reads back.
pub fn invariants(out: &mut dyn Write, list: &List) -> io::Result<()> {
    writeln!(out, "{}", header_line(&Header::of(list))?)?;
    let mut line = String::new();
    // Nothing ends a program point's formulas but the next point, so those of none come first.
    for section in list.sections.iter().sorted_by_key(|section| section.schema.point.is_some()) {
        let schema = &section.schema;
        if let Some(point) = &schema.point {
            writeln!(out, "\n{}", point_line(point, schema.domain().is_some())?)?;
        }
        let has_headings = list.keep == Some(Keep::Likely) && by_scope(section).len() > 1;
        let mut heading = None;
        let speller = Speller::full(schema);
        section.invariants.each(|Invariant { wording, signals, tier, proof, .. }| {
            if has_headings && heading.replace(schema.common_instance(signals)) != heading {
                writeln!(out, "{SCOPE}{}", json::text(&schema.common_instance(signals).join("."))?)?;
            }
            if let Some(label) = &wording.label {
                write!(out, "{label}: ")?;
            }
            speller.spell(&wording.pattern, signals, &mut line);
            line.push_str(&line_end(*tier, *proof, wording.comment.as_deref()));
            line.push('\n');
            out.write_all(line.as_bytes())
        })?;
    }
    Ok(())
}

/// The comment with which a list starts.
pub(super) fn header_line(header: &Header) -> io::Result<String> {
    let line = format!("# {FORMAT} {VERSION} {}", json::text(header)?);
    Ok(line.trim_end_matches(" {}").to_owned())
}

/// The comment above the formulas of a program point, or of one clock among several.
pub(super) fn point_line(point: &str, is_clock: bool) -> io::Result<String> {
    Ok(format!("{}{}", if is_clock { CLOCK } else { POINT }, json::text(&point)?))
}

/// What follows a formula on its line: a comment with its marks and what a person wrote, or nothing.
pub(super) fn line_end(tier: Option<Tier>, proof: Option<Proof>, comment: Option<&str>) -> String {
    let words = marks(tier, proof).map(|mark| mark as &str).chain(comment).join("; ");
    if words.is_empty() && comment.is_none() { words } else { format!("  # {}", inert::line(&words)) }
}

/// The runs of a section's lines that belong to one instance.
fn by_scope(section: &Section) -> Vec<&[Invariant]> {
    let scope = |invariant: &Invariant| section.schema.common_instance(&invariant.signals);
    section.invariants.listed().chunk_by(|a, b| scope(a) == scope(b)).collect()
}

/// About `best` lines of each section, from its best scopes, by template and with short names. Gives how
/// many it left out.
pub fn digest(out: &mut dyn Write, list: &List, best: usize, styled: bool) -> io::Result<usize> {
    let [bold, dim, plain] = if styled { ["\x1b[1m", "\x1b[2m", "\x1b[0m"] } else { [""; 3] };
    let mut hidden = 0;
    for section in &list.sections {
        let schema = &section.schema;
        let scopes = by_scope(section);
        let mut room = best;
        hidden += section.invariants.listed().len();
        for (place, lines) in scopes.iter().take(SCOPES_SHOWN).enumerate() {
            // What the later scopes will not use goes to this one.
            let later = scopes.iter().take(SCOPES_SHOWN).skip(place + 1);
            let reserved: usize = later.map(|lines| lines.len().min(best / SCOPES_SHOWN)).sum();
            let shown = &lines[..lines.len().min(room - reserved)];
            room -= shown.len();
            hidden -= shown.len();

            let instance = schema.common_instance(&lines[0].signals);
            let speller =
                if scopes.len() > 1 { Speller::local(schema, instance) } else { Speller::short(schema) };
            if let Some(heading) = schema.point.clone().or((scopes.len() > 1).then(|| instance.join("."))) {
                writeln!(out, "{bold}{}{plain}", inert::line(&heading))?;
            }
            let template = |invariant: &Invariant| inert::line(&invariant.wording.template).into_owned();
            let width =
                shown.iter().map(|invariant| template(invariant).chars().count()).max().unwrap_or(0).min(24);
            for name in shown.iter().map(template).unique() {
                for (place, invariant) in
                    shown.iter().filter(|invariant| template(invariant) == name).enumerate()
                {
                    let name = if place == 0 { &*name } else { "" };
                    writeln!(
                        out,
                        "{dim}{name:>width$}{plain}  {}{dim}{}{plain}",
                        speller.formula(&invariant.wording.pattern, &invariant.signals),
                        if invariant.tier == Some(Tier::Tentative) { "  # tentative" } else { "" }
                    )?;
                }
            }
        }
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
