//! What `prove` found, as text and as JSON, and its counterexamples as files.

mod testbench;
mod vcd;

pub use testbench::testbench;
pub use vcd::waveforms;

use std::io::{self, Write};

use itertools::Itertools;
use serde::Serialize;

use super::{counted, grouped, json};
use crate::inert;
use crate::list::{Entry, FORMAT, Header, ListFile, VERSION};
use crate::prove::{Method, Proofs, Stats, Status, Verdict};

/// Half of a cycle of a counterexample, in nanoseconds.
const HALF_CYCLE: usize = 5;

/// What needs the reader's eye comes last, where a terminal still shows it.
const ORDER: [(Status, &str); 5] = [
    (Status::Proved, "proved"),
    (Status::Unsupported, "unsupported"),
    (Status::Open, "open"),
    (Status::Assumed, "assumed"),
    (Status::Refuted, "refuted"),
];

pub struct Report<'a> {
    pub entries: &'a [Entry],
    pub proofs: &'a Proofs,
    /// For each entry, the waveform of its counterexample if that was written.
    pub files: &'a [Option<String>],
}

impl Report<'_> {
    pub fn text(&self, out: &mut dyn Write) -> io::Result<()> {
        for (status, word) in ORDER {
            for (entry, verdict, file) in self.rows().filter(|(_, verdict, _)| verdict.status == status) {
                let label = entry.definition.label.iter().map(|label| format!("{label}: ")).join("");
                let remark = remark(verdict, file).map(|remark| format!("  # {remark}")).unwrap_or_default();
                writeln!(
                    out,
                    "{word:>11}  {}",
                    inert::line(&format!("{label}{}{remark}", entry.definition.text()))
                )?;
            }
            let unlisted = self
                .proofs
                .assumptions
                .iter()
                .filter(|(_, is_listed)| !is_listed && status == Status::Assumed);
            for (formula, _) in unlisted {
                writeln!(out, "{word:>11}  {}  # not in the list", inert::line(formula))?;
            }
        }
        writeln!(out, "{}", summary(self.proofs))
    }

    pub fn json(&self, out: &mut dyn Write) -> io::Result<()> {
        #[derive(Serialize)]
        struct Document<'a> {
            format: &'static str,
            version: u32,
            results: Vec<Row<'a>>,
            assumptions: Vec<&'a str>,
            stats: &'a Stats,
        }
        #[derive(Serialize)]
        struct Row<'a> {
            formula: &'a str,
            #[serde(skip_serializing_if = "Option::is_none")]
            name: Option<&'a str>,
            status: Status,
            #[serde(skip_serializing_if = "Option::is_none")]
            method: Option<Method>,
            #[serde(skip_serializing_if = "std::ops::Not::not")]
            vacuous: bool,
            #[serde(skip_serializing_if = "Option::is_none")]
            reason: Option<&'a str>,
            #[serde(skip_serializing_if = "Option::is_none")]
            cycles: Option<usize>,
            #[serde(skip_serializing_if = "Option::is_none")]
            counterexample: Option<&'a str>,
        }
        let results = self.rows().map(|(entry, verdict, file)| Row {
            formula: entry.definition.text(),
            name: entry.definition.label.as_deref(),
            status: verdict.status,
            method: verdict.method,
            vacuous: verdict.is_vacuous,
            reason: verdict.reason.as_deref(),
            cycles: verdict.counterexample.as_ref().map(|run| run.cycles.len()),
            counterexample: file,
        });
        let assumptions = self.proofs.assumptions.iter().map(|(formula, _)| formula.as_str()).collect();
        let stats = &self.proofs.stats;
        json::document(
            out,
            &Document {
                format: "mangrove-proof",
                version: 1,
                results: results.collect(),
                assumptions,
                stats,
            },
        )
    }

    fn rows(&self) -> impl Iterator<Item = (&Entry, &Verdict, Option<&str>)> {
        itertools::izip!(self.entries, &self.proofs.verdicts, self.files.iter().map(Option::as_deref))
    }
}

fn remark(verdict: &Verdict, file: Option<&str>) -> Option<String> {
    let length = verdict
        .counterexample
        .as_ref()
        .map(|run| format!("in {}", counted(run.cycles.len() as u64, "cycle")));
    let length = length.map(|length| [&*length].into_iter().chain(file).join(": "));
    let vacuous = verdict.is_vacuous.then(|| "vacuous: no run puts it to the test".to_owned());
    length.or(vacuous).or_else(|| verdict.reason.clone())
}

/// As in `30 proved, 0 refuted, 0 open, 2 assumed`.
pub fn summary(proofs: &Proofs) -> String {
    let count = |status: Status| grouped(proofs.count(status) as u64);
    let vacuous = match proofs.verdicts.iter().filter(|verdict| verdict.is_vacuous).count() {
        0 => String::new(),
        count => format!(" ({} vacuous)", grouped(count as u64)),
    };
    let unsupported = match proofs.count(Status::Unsupported) {
        0 => String::new(),
        _ => format!(", {} unsupported", count(Status::Unsupported)),
    };
    let [proved, refuted, open, assumed] =
        [Status::Proved, Status::Refuted, Status::Open, Status::Assumed].map(count);
    format!("{proved} proved{vacuous}, {refuted} refuted, {open} open, {assumed} assumed{unsupported}")
}

/// The assumptions as a list of their own, with the options and the signals of `list`.
pub fn assumptions(out: &mut dyn Write, list: &ListFile, proofs: &Proofs) -> io::Result<()> {
    let header =
        Header { options: list.sampling.to_json(), tiers: false, proofs: false, ..list.header.clone() };
    writeln!(out, "# {FORMAT} {VERSION} {}", json::text(&header)?)?;
    proofs.assumptions.iter().try_for_each(|(formula, _)| writeln!(out, "{formula}"))
}
