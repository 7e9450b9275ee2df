//! Invariants as JSON, one a line, streamed.

use std::io::{self, Write};

use index_vec::IndexVec;
use serde::Serialize;

use crate::inert;
use crate::list::{FORMAT, Header, Invariant, Keep, List, VERSION};
use crate::mine::Stats;
use crate::schema::{SignalId, Speller};

pub fn invariants(out: &mut dyn Write, list: &List, stats: Option<&Stats>) -> io::Result<()> {
    write!(out, "{{\n  \"format\": \"{FORMAT}\", \"version\": {VERSION},")?;
    if let Some(instants) = list.instants {
        write!(out, " \"instants\": {instants},")?;
    }
    if let Some(keep) = list.keep {
        write!(out, "\n  \"keep\": {}, \"left_out\": {},", text(&keep)?, list.left_out)?;
    }
    let Header { options, types, waveform, domains, signals, .. } = Header::of(list);
    writeln!(out, "\n  \"options\": {},\n  \"types\": {},", text(&options)?, text(&types)?)?;
    if let Some(waveform) = waveform {
        writeln!(out, "  \"waveform\": {},", text(&waveform)?)?;
    }
    if !domains.is_empty() {
        writeln!(out, "  \"domains\": {},", text(&domains)?)?;
    }
    write!(out, "  \"signals\": {},\n  \"invariants\": [", text(&signals)?)?;

    let has_scopes = !matches!(list.keep, Some(Keep::All | Keep::Minimal));
    let mut separator = "";
    let mut formula = String::new();
    let mut line = Vec::new();
    for section in &list.sections {
        let schema = &section.schema;
        let speller = Speller::full(schema);
        let names: IndexVec<SignalId, String> =
            schema.signals.iter().map(|signal| text(&signal.name)).collect::<Result<_, _>>()?;
        let point = match (schema.program_point(), &schema.clock) {
            (Some(point), _) => format!("\"point\": {}, ", text(&point)?),
            (None, Some((clock, _))) => {
                format!("\"clock\": {}, ", text(&schema.domain().unwrap_or(&clock.name))?)
            }
            (None, None) => String::new(),
        };
        section.invariants.each(|Invariant { wording, signals, support, evidence, tier, risk, proof }| {
            line.clear();
            write!(line, "{}\n    {{{point}", std::mem::replace(&mut separator, ","))?;
            if let Some(label) = &wording.label {
                write!(line, "\"name\": {}, ", text(label)?)?;
            }
            line.extend_from_slice(b"\"template\": ");
            serde_json::to_writer(&mut line, &wording.template)?;
            for (place, &signal) in signals.iter().enumerate() {
                line.extend_from_slice(if place == 0 { b", \"variables\": [" } else { b", " });
                line.extend_from_slice(names[signal].as_bytes());
            }
            line.extend_from_slice(b"], \"formula\": ");
            serde_json::to_writer(&mut line, speller.spell(&wording.pattern, signals, &mut formula))?;
            if let Some(support) = support {
                write!(line, ", \"support\": {support}")?;
            }
            if let Some(evidence) = evidence {
                write!(line, ", \"evidence\": {evidence:.0}")?;
            }
            if let Some(tier) = tier {
                write!(line, ", \"tier\": \"{}\"", tier.name())?;
            }
            if let Some(risk) = risk {
                write!(line, ", \"risk\": {risk:.4}")?;
            }
            if let Some(proof) = proof {
                write!(line, ", \"proof\": \"{}\"", proof.name())?;
            }
            if has_scopes {
                write!(line, ", \"scope\": {}", text(&schema.common_instance(signals).join("."))?)?;
            }
            line.push(b'}');
            out.write_all(&line)
        })?;
    }
    write!(out, "\n  ]")?;
    if let Some(stats) = stats {
        write!(out, ",\n  \"stats\": {}", text(stats)?)?;
    }
    writeln!(out, "\n}}")
}

/// A whole report, indented.
pub fn document(out: &mut dyn Write, report: &impl Serialize) -> io::Result<()> {
    writeln!(out, "{}", inert::json(serde_json::to_string_pretty(report)?))
}

/// On one line.
pub fn text(value: &impl Serialize) -> io::Result<String> {
    Ok(inert::json(serde_json::to_string(value)?))
}
