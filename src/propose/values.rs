//! The round that finds the values that a term takes.

use foldhash::HashSet;
use itertools::Itertools;

use crate::bits;
use crate::derive::Columns;
use crate::error::Result;
use crate::round::{Merge, round};
use crate::schema::Formula;
use crate::trace::Table;
use crate::traces::Recording;
use crate::value::Value;

/// A term with more values than this has too many to list.
const MOST_VALUES: usize = 256;

impl Merge for HashSet<Value> {
    fn merge(&mut self, other: Self) {
        if self.len() <= MOST_VALUES {
            self.extend(other);
        }
    }
}

/// For each of `terms` its values, rising, unless they are too many.
pub fn values(recording: Recording<'_>, terms: &[&Formula]) -> Result<Vec<Option<Vec<Value>>>> {
    if terms.is_empty() {
        return Ok(Vec::new());
    }
    let columns = Columns::of_formulas(terms.iter().copied());
    let of_trace = |table: &Table| terms.iter().map(|term| values_in(term, &columns, table)).collect();
    let sets: Option<Vec<HashSet<Value>>> = round(&recording.tables(columns.wanted()), terms, of_trace)?;
    let listed = |set: HashSet<Value>| {
        (set.len() <= MOST_VALUES).then(|| set.into_iter().sorted_by(Value::compare).collect())
    };
    Ok(sets.unwrap_or_else(|| vec![HashSet::default(); terms.len()]).into_iter().map(listed).collect())
}

/// It stops once there are too many.
fn values_in(term: &Formula, columns: &Columns, table: &Table) -> Result<HashSet<Value>> {
    let mut values = HashSet::default();
    for block in &table.blocks {
        let load = |source| block.chunks[columns.of(source) as usize].load();
        let operands: Vec<_> = term.sources.iter().map(load).try_collect()?;
        let mut changes = vec![0; bits::words(block.len)];
        bits::set(&mut changes, 0);
        for operand in &operands {
            bits::include(&mut changes, &operand.changes());
            operand.known().into_iter().for_each(|known| {
                bits::include(&mut changes, &bits::flips(known.iter().copied()).collect_vec())
            });
        }
        for at in bits::ones(changes).take_while(|&at| at < block.len) {
            if values.len() > MOST_VALUES {
                return Ok(values);
            }
            let inputs =
                operands.iter().zip(&term.program.inputs).map(|(operand, &kind)| operand.value(at, kind));
            let Some(inputs) = inputs.collect::<Option<Vec<Value>>>() else { continue };
            values.extend(term.program.evaluate(&inputs, &term.parameters).pop().flatten());
        }
    }
    Ok(values)
}
