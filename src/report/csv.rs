//! Invariants as CSV, one a row.

use std::io::{self, Write};

use itertools::Itertools;

use crate::inert;
use crate::list::{Invariant, List, Proof};
use crate::schema::Speller;
use crate::tier::Tier;

pub fn invariants(out: &mut dyn Write, list: &List) -> io::Result<()> {
    let mut rows = csv::Writer::from_writer(out);
    let has_points = list.sections.iter().any(|section| section.schema.point.is_some());
    let has_domains = list.sections.iter().any(|section| section.schema.domain().is_some());
    let has_tiers = list.has_tiers();
    let has_proofs = list.has_proofs();
    let has_labels = list
        .sections
        .iter()
        .flat_map(|section| section.invariants.listed())
        .any(|line| line.wording.label.is_some());
    let optional = [
        has_points.then_some(if has_domains { "clock" } else { "point" }),
        has_labels.then_some("name"),
        has_tiers.then_some("tier"),
        has_proofs.then_some("proof"),
    ]
    .into_iter()
    .flatten();
    rows.write_record(
        ["template", "variables", "formula", "support", "evidence"].into_iter().chain(optional),
    )
    .map_err(io_error)?;

    let mut formula = String::new();
    for section in &list.sections {
        let speller = Speller::full(&section.schema);
        let point = has_points.then(|| section.schema.point.as_deref().unwrap_or(""));
        section.invariants.each(
            |Invariant { wording, signals, support, evidence, tier, proof, .. }| {
                let variables = signals.iter().map(|&signal| speller.name(signal)).join(" ");
                let formula = speller.spell(&wording.pattern, signals, &mut formula);
                let support = support.map_or_else(String::new, |support| support.to_string());
                let evidence = evidence.map_or_else(String::new, |evidence| format!("{evidence:.0}"));
                let label = has_labels.then(|| wording.label.as_deref().unwrap_or(""));
                let cells = [&wording.template, &variables, formula, &support, &evidence]
                    .into_iter()
                    .chain(point)
                    .chain(label)
                    .chain(has_tiers.then(|| tier.unwrap_or(Tier::Firm).name()))
                    .chain(has_proofs.then(|| proof.map_or("", Proof::name)));
                rows.write_record(cells.map(|cell| inert::cell(cell).into_owned())).map_err(io_error)
            },
        )?;
    }
    rows.flush()
}

/// Keeps the cause's kind, which the crate's own conversion hides, so that a closed pipe stays quiet.
pub fn io_error(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(cause) => cause,
        other => io::Error::other(format!("{other:?}")),
    }
}
