//! A sampled table as `.csv` or `.mangrove`.

use std::io::{self, Write};
use std::sync::Arc;

use itertools::Itertools;

use super::csv::io_error;
use crate::error::{Result, bail};
use crate::trace::{Column, Signal, Table, match_values};
use crate::traces::Sampled;
use crate::value::Kind;
use crate::{bits, inert};

fn spell(column: &Column, at: usize, out: &mut Vec<u8>) -> io::Result<()> {
    match_values!(column.values(),
        Bits(words) => out.push(b'0' + u8::from(bits::get(words, at))),
        Ints(ints) => out.extend_from_slice(itoa::Buffer::new().format(ints[at]).as_bytes()),
        Real(reals) => write!(out, "{:?}", reals[at])?,
    );
    Ok(())
}

pub fn csv(out: &mut dyn Write, Sampled { signals, table }: &Sampled<'_>) -> io::Result<()> {
    let mut rows = csv::Writer::from_writer(out);
    let mut cell = Vec::new();
    rows.write_record(signals.iter().map(|signal| inert::cell(&signal.name).into_owned()))
        .map_err(io_error)?;
    for block in &table.blocks {
        let columns: Vec<Arc<Column>> =
            block.chunks.iter().map(|chunk| chunk.load()).try_collect().map_err(io::Error::other)?;
        for at in 0..block.len {
            for (column, signal) in columns.iter().zip(signals) {
                cell.clear();
                if signal.is_text() {
                    let text = column.value(at, signal.kind).and_then(|code| signal.text(&code));
                    cell.extend_from_slice(inert::cell(text.unwrap_or_default()).as_bytes());
                } else if column.is_known(at) {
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
pub fn check_mangrove(Sampled { signals, table }: &Sampled<'_>) -> Result<Option<&'static str>> {
    if let Some((signal, _)) =
        signals.iter().zip(0..).find(|&(_, column)| table.summary(column).known < table.instants())
    {
        bail!(
            "`{}` has unknown values, which a .mangrove file cannot hold; use --unknown zero, or write .csv",
            signal.name
        );
    }
    let is_mixed = !signals.iter().map(|signal| signal.kind == Kind::Boolean).all_equal();
    Ok(is_mixed
        .then_some("a .mangrove file is numeric throughout, so the booleans will be read back as integers"))
}

pub fn mangrove(out: &mut dyn Write, table: &Table) -> io::Result<()> {
    let mut text = Vec::new();
    writeln!(out, "{} {}", table.kinds.len(), table.instants())?;
    for column in (0..).take(table.kinds.len()) {
        for chunk in table.chunks(column) {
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
pub fn variables(out: &mut dyn Write, signals: &[&Signal]) -> io::Result<()> {
    signals.iter().try_for_each(|signal| writeln!(out, "{}", inert::line(&signal.name)))
}
