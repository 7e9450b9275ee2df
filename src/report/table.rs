//! A sampled table as `.csv` or `.mangrove`.

use std::io::{self, Write};
use std::sync::Arc;

use itertools::Itertools;

use super::csv::io_error;
use crate::error::{Result, bail};
use crate::trace::{Column, ColumnId, match_values};
use crate::value::Kind;
use crate::view::View;
use crate::{bits, inert};

/// The columns of the selected signals.
fn selected(view: &View<'_>) -> Vec<ColumnId> {
    view.recording.signals.iter().positions(|signal| signal.mined).map(|signal| signal as ColumnId).collect()
}

fn spell(column: &Column, at: usize, out: &mut Vec<u8>) -> io::Result<()> {
    match_values!(column.values(),
        Bits(words) => out.push(b'0' + u8::from(bits::get(words, at))),
        Ints(ints) => out.extend_from_slice(itoa::Buffer::new().format(ints[at]).as_bytes()),
        Real(reals) => write!(out, "{:?}", reals[at])?,
    );
    Ok(())
}

pub fn csv(out: &mut dyn Write, view: &View<'_>) -> io::Result<()> {
    let (selected, mut rows, mut cell) = (selected(view), csv::Writer::from_writer(out), Vec::new());
    rows.write_record(
        selected
            .iter()
            .map(|&column| inert::cell(&view.recording.signals[column as usize].name).into_owned()),
    )
    .map_err(io_error)?;
    for block in &view.table.blocks {
        let columns: Vec<Arc<Column>> = selected
            .iter()
            .map(|&column| block.chunks[column as usize].load())
            .try_collect()
            .map_err(io::Error::other)?;
        for at in 0..block.len {
            for column in &columns {
                cell.clear();
                if column.is_known(at) {
                    spell(column, at, &mut cell)?;
                }
                rows.write_field(&cell).map_err(io_error)?;
            }
            rows.write_record(None::<&[u8]>).map_err(io_error)?;
        }
    }
    rows.flush()
}

/// Fails on an unknown value, which the paper's format cannot hold. Gives a warning if types will change.
pub fn check_mangrove(view: &View<'_>) -> Result<Option<&'static str>> {
    let (selected, signals) = (selected(view), &view.recording.signals);
    if let Some(&column) =
        selected.iter().find(|&&column| view.table.summary(column).known < view.table.instants())
    {
        bail!(
            "`{}` has unknown values, which a .mangrove file cannot hold; use --unknown zero, or write .csv",
            signals[column as usize].name
        );
    }
    let is_mixed = !selected.iter().map(|&column| signals[column as usize].kind == Kind::Boolean).all_equal();
    Ok(is_mixed
        .then_some("a .mangrove file is numeric throughout, so the booleans will be read back as integers"))
}

pub fn mangrove(out: &mut dyn Write, view: &View<'_>) -> io::Result<()> {
    let (selected, mut text) = (selected(view), Vec::new());
    writeln!(out, "{} {}", selected.len(), view.table.instants())?;
    for column in selected {
        for chunk in view.table.chunks(column) {
            let values = chunk.load().map_err(io::Error::other)?;
            text.clear();
            for at in 0..values.len() {
                spell(&values, at, &mut text)?;
                text.push(b' ');
            }
            out.write_all(&text)?;
        }
        writeln!(out)?;
    }
    Ok(())
}

/// The names that go with [`mangrove`], one a line.
pub fn variables(out: &mut dyn Write, view: &View<'_>) -> io::Result<()> {
    selected(view).into_iter().try_for_each(|column| {
        writeln!(out, "{}", inert::line(&view.recording.signals[column as usize].name))
    })
}
