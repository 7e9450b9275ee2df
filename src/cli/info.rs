//! `mangrove info`.

use std::fmt::{self, Display};
use std::io::{self, Write};
use std::path::PathBuf;

use itertools::Itertools;
use serde::Serialize;

use super::traces::TraceOptions;
use super::{Outcome, TextOrJson, console};
use crate::error::Result;
use crate::inert;
use crate::output;
use crate::report::{self, counted, grouped};
use crate::template::syntax::quote_text;
use crate::trace::LeftOut;
use crate::value::{Kind, Value};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The trace, or - for standard input
    trace: PathBuf,
    /// Write the result here
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The format of the result [default: from the extension of -o, else text]
    #[arg(long)]
    format: Option<TextOrJson>,
    #[command(flatten)]
    options: TraceOptions,
}

#[derive(Default, Serialize)]
struct Info<'a> {
    format: &'static str,
    version: u32,
    instants: u64,
    clock: Option<&'a str>,
    likely_clocks: &'a [String],
    signals: Vec<SignalInfo<'a>>,
    /// The signals that cannot be mined.
    skipped: Vec<&'a str>,
}

#[derive(Serialize)]
struct SignalInfo<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    point: Option<&'a str>,
    name: &'a str,
    #[serde(rename = "type")]
    kind: Type,
    width: Option<u32>,
    signed: bool,
    min: Option<Value>,
    max: Option<Value>,
    unknowns: u64,
    /// The values that an enumeration has anywhere in the file.
    #[serde(skip_serializing_if = "Option::is_none")]
    texts: Option<Vec<&'a str>>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
enum Type {
    Text,
    #[serde(untagged)]
    Of(Kind),
}

impl Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text => f.pad("text"),
            Self::Of(kind) => kind.fmt(f),
        }
    }
}

pub fn run(args: &Args) -> Result<Outcome> {
    let path = args.output.as_deref();
    let format = output::format(args.format, path)?.unwrap_or_default();
    output::probe(path, std::slice::from_ref(&args.trace), args.options.files())?;
    args.options.run(|job| {
        let traces = args.options.read(job, &args.trace)?;
        traces.choices.iter().for_each(console::note);
        traces.warnings.iter().for_each(console::warning);
        let mut info = Info { format: "mangrove-info", version: 1, ..Info::default() };
        for recording in traces.recordings() {
            let schema = recording.schema;
            let table = recording.sampled(|_| true)?.table;
            info.instants += table.instants();
            info.clock = schema.clock.as_ref().map(|(clock, _)| &*clock.name);
            info.likely_clocks = &schema.likely_clocks;
            let skipped = schema
                .left_out
                .iter()
                .filter(|(_, reason)| matches!(reason, LeftOut::TooWide | LeftOut::Text));
            info.skipped.extend(skipped.map(|(name, _)| &**name));
            let selected = schema.signals.iter().zip(&schema.widths).filter(|(signal, _)| signal.mined);
            for ((signal, &width), column) in selected.zip(0..) {
                let summary = table.summary(column);
                let (min, max) = summary.range.filter(|_| !signal.is_text()).unzip();
                info.signals.push(SignalInfo {
                    point: schema.point.as_deref(),
                    name: &signal.name,
                    kind: if signal.is_text() { Type::Text } else { Type::Of(signal.kind) },
                    width: (signal.kind != Kind::Real && !signal.is_text()).then_some(width),
                    signed: signal.signed || min.as_ref().is_some_and(|min| min.to_real() < 0.0),
                    min,
                    max,
                    unknowns: table.instants() - summary.known,
                    texts: signal.texts.as_ref().map(|texts| texts.iter().collect()),
                });
            }
        }
        console::clear_progress();
        output::write(path, |out| match format {
            TextOrJson::Text => write_text(out, &info),
            TextOrJson::Json => report::json::document(out, &info),
        })
    })?;
    Ok(Outcome::Done)
}

fn write_text(out: &mut dyn Write, info: &Info<'_>) -> io::Result<()> {
    let kinds = info.signals.iter().counts_by(|signal| signal.kind).into_iter().sorted();
    let kinds = kinds.map(|(kind, count)| counted(count as u64, &kind.to_string())).join(", ");
    writeln!(
        out,
        "{}, {}: {kinds}",
        counted(info.instants, "instant"),
        counted(info.signals.len() as u64, "signal")
    )?;
    match (info.clock, info.likely_clocks) {
        (Some(clock), _) => writeln!(out, "sampled on {}", inert::line(clock))?,
        (None, []) => {}
        (None, clocks) => writeln!(out, "likely clocks: {}", inert::line(&clocks.join(", ")))?,
    }
    let cells = |signal: &SignalInfo<'_>| {
        let sign = if signal.signed && signal.kind == Type::Of(Kind::Integer) { " signed" } else { "" };
        let range = match (&signal.min, &signal.max) {
            _ if let Some(texts) = &signal.texts => listed(texts),
            (Some(min), Some(max)) if min != max => format!("{min} to {max}"),
            (only, _) => only.as_ref().map_or_else(|| "-".into(), Value::to_string),
        };
        let bits = signal.width.map_or_else(|| "-".into(), |width| width.to_string());
        [
            inert::line(signal.name).into_owned(),
            format!("{}{sign}", signal.kind),
            bits,
            grouped(signal.unknowns),
            range,
        ]
    };
    for signals in info.signals.chunk_by(|a, b| a.point == b.point) {
        writeln!(out)?;
        if let Some(point) = signals[0].point {
            writeln!(out, "{}", inert::line(point))?;
        }
        let rows = std::iter::once(["signal", "type", "bits", "unknowns", "range"].map(String::from))
            .chain(signals.iter().map(cells))
            .collect_vec();
        let [a, b, c, d] = [0, 1, 2, 3]
            .map(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(80));
        rows.iter().try_for_each(|[name, kind, bits, unknowns, range]| {
            writeln!(out, "{name:a$}  {kind:b$}  {bits:>c$}  {unknowns:>d$}  {range}")
        })?;
    }
    Ok(())
}

/// The first few of an enumeration's values.
fn listed(texts: &[&str]) -> String {
    const SHOWN: usize = 6;
    let more = (texts.len() > SHOWN).then(|| format!("and {} more", texts.len() - SHOWN));
    texts.iter().take(SHOWN).map(|text| quote_text(text)).chain(more).join(", ")
}
