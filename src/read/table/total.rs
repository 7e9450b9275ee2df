//! The row of totals that a spreadsheet may have at its foot. It is no instant of the run.

use super::dialect::Dialect;
use super::record::records;
use crate::error::Result;
use crate::trace::{ColumnId, Table};
use crate::value::Kind;

/// Ends the warning on a row that may be a total.
pub const IS_KEPT: &str = "and is read as an instant; if it is a spreadsheet's sum, remove it";

/// A spreadsheet has no more rows than this.
const SHEET_ROWS: u64 = 1 << 20;
/// The sum of fewer values than this is too easily met by chance.
const LEAST_ROWS: u64 = 3;
/// A sheet adds up digits that it does not show.
const ROUNDING: f64 = 1e-3;

/// A row with a label such as `Total`.
pub struct LabelledRow {
    /// Its position in the text.
    pub start: usize,
    /// Whether the label is in a column of numbers, so that the row cannot be an instant. In a column
    /// of text it may be a value like any other.
    pub is_among_numbers: bool,
}

/// The last line of `text`, which ends in a newline, if it is labelled as a total.
pub fn labelled_row(text: &[u8], dialect: &Dialect) -> Option<LabelledRow> {
    const LABELS: [&str; 5] = ["total", "totals", "grand total", "summe", "gesamt"];
    let start = memchr::memrchr(b'\n', text.split_last()?.1).map_or(0, |newline| newline + 1);
    let row = records(&text[start..], dialect.delimiter).next()?;
    let (column, label) = row.cells.iter().enumerate().find(|(_, cell)| !cell.is_empty())?;
    let is = |known: &str| label.strip_suffix(b":").unwrap_or(label).eq_ignore_ascii_case(known.as_bytes());
    let is_among_numbers = dialect.holds_numbers.get(column) == Some(&true);
    // Among text, `sum` is more likely the name of an operation.
    (LABELS.into_iter().any(is) || (is_among_numbers && is("sum")))
        .then_some(LabelledRow { start, is_among_numbers })
}

/// Whether each number in the last row is the sum of those above it.
pub fn ends_in_sums(table: &Table) -> Result<bool> {
    let Some(foot) =
        table.blocks.last().filter(|_| (LEAST_ROWS + 1..=SHEET_ROWS).contains(&table.instants()))
    else {
        return Ok(false);
    };
    let mut adds_up = false;
    for (column, chunk) in foot.chunks.iter().enumerate() {
        let Some(total) = chunk.load()?.value(foot.len - 1, Kind::Real).map(|total| total.to_real()) else {
            continue;
        };
        // Nearly every table is cleared here, with no pass over its values.
        let range = table.summary(column as ColumnId).range;
        if range.is_some_and(|(min, max)| min.to_real() >= 0.0 && total < max.to_real()) {
            return Ok(false);
        }
        let mut above = Vec::new();
        for chunk in table.chunks(column as ColumnId) {
            let values = chunk.load()?;
            let known = (0..values.len()).filter_map(|row| values.value(row, Kind::Real));
            above.extend(known.map(|value| value.to_real()));
        }
        above.pop();
        let slack = if table.kinds[column] == Kind::Real { ROUNDING * total.abs() } else { 0.0 };
        if !total.is_finite() || (above.iter().sum::<f64>() - total).abs() > slack {
            return Ok(false);
        }
        adds_up |= total != 0.0 && above.iter().filter(|&&value| value != 0.0).count() > 1;
    }
    Ok(adds_up)
}
