//! Invariants as CSV, one a row.

use std::io::{self, Write};

use itertools::Itertools;

use crate::inert;
use crate::mine::Mined;
use crate::spelling::Speller;

pub fn invariants(out: &mut dyn Write, mined: &Mined<'_>) -> io::Result<()> {
    let mut rows = csv::Writer::from_writer(out);
    let has_points = mined.sections.iter().any(|section| section.recording.point.is_some());
    rows.write_record(
        ["template", "variables", "formula", "support", "evidence"]
            .into_iter()
            .chain(has_points.then_some("point")),
    )
    .map_err(io_error)?;
    let mut formula = String::new();
    for section in &mined.sections {
        let speller = Speller::full(section.recording);
        section.invariants.each(|invariant| {
            let variables = invariant.signals.iter().map(|&signal| speller.name(signal)).join(" ");
            let (support, evidence) = (
                invariant.support.to_string(),
                invariant.evidence.map_or_else(String::new, |evidence| format!("{evidence:.0}")),
            );
            let formula = speller.spell(&invariant.statement.pattern, &invariant.signals, &mut formula);
            let cells = [&invariant.statement.template, &variables, formula, &support, &evidence]
                .into_iter()
                .chain(section.recording.point.as_deref());
            rows.write_record(cells.map(|cell| inert::cell(cell).into_owned())).map_err(io_error)
        })?;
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
