//! Invariants as JSON, one a line, streamed.

use std::io::{self, Write};

use serde::Serialize;

use crate::inert;
use crate::mine::Mined;
use crate::saved::{FORMAT, Header, VERSION};
use crate::spelling::Speller;

pub fn invariants(out: &mut dyn Write, mined: &Mined<'_>, with_stats: bool) -> io::Result<()> {
    let (Header { options, types }, instants) =
        (Header::of(mined.input), mined.sections.iter().map(|section| section.instants).sum::<u64>());
    writeln!(out, "{{\n  \"format\": \"{FORMAT}\", \"version\": {VERSION}, \"instants\": {instants},")?;
    let left_out: usize = mined.sections.iter().map(|section| section.left_out).sum();
    writeln!(out, "  \"keep\": {}, \"left_out\": {left_out},", text(&mined.keep)?)?;
    write!(out, "  \"options\": {},\n  \"types\": {},\n  \"invariants\": [", text(&options)?, text(&types)?)?;

    let (mut separator, mut formula, mut line) = ("", String::new(), Vec::new());
    for section in &mined.sections {
        let speller = Speller::full(section.recording);
        let names: Vec<String> =
            section.recording.signals.iter().map(|signal| text(&signal.name)).collect::<Result<_, _>>()?;
        let point = section
            .recording
            .point
            .as_ref()
            .map(text)
            .transpose()?
            .map_or_else(String::new, |point| format!("\"point\": {point}, "));
        section.invariants.each(|invariant| {
            line.clear();
            write!(line, "{}\n    {{{point}\"template\": ", std::mem::replace(&mut separator, ","))?;
            serde_json::to_writer(&mut line, &invariant.statement.template)?;
            for (place, &signal) in invariant.signals.iter().enumerate() {
                line.extend_from_slice(if place == 0 { b", \"variables\": [" } else { b", " });
                line.extend_from_slice(names[signal as usize].as_bytes());
            }
            line.extend_from_slice(b"], \"formula\": ");
            serde_json::to_writer(
                &mut line,
                speller.spell(&invariant.statement.pattern, &invariant.signals, &mut formula),
            )?;
            write!(line, ", \"support\": {}", invariant.support)?;
            if let Some(evidence) = invariant.evidence {
                write!(line, ", \"evidence\": {evidence:.0}")?;
            }
            line.push(b'}');
            out.write_all(&line)
        })?;
    }
    write!(out, "\n  ]")?;
    if with_stats {
        write!(out, ",\n  \"stats\": {}", text(&mined.stats)?)?;
    }
    writeln!(out, "\n}}")
}

/// A whole report, indented.
pub fn document(out: &mut dyn Write, report: &impl Serialize) -> io::Result<()> {
    writeln!(out, "{}", defused(serde_json::to_string_pretty(report)?))
}

/// On one line.
pub fn text(value: &impl Serialize) -> io::Result<String> {
    Ok(defused(serde_json::to_string(value)?))
}

/// JSON escapes only the ASCII controls, and a terminal acts on others too.
fn defused(json: String) -> String {
    let is_raw = |character: char| character != '\n' && inert::is_active(character);
    if !json.contains(is_raw) {
        return json;
    }
    let escape = |character: char| {
        if is_raw(character) { format!("\\u{:04x}", u32::from(character)) } else { character.to_string() }
    };
    json.chars().map(escape).collect()
}
