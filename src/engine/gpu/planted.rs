//! Candidates with known verdicts, which each kernel must get right before it is believed.

use fastrand::Rng;
use itertools::Itertools;

use super::plan::{Member, Work};
use crate::binding::{Batch, Binding, Verdict};
use crate::error::Result;
use crate::trace::{Column, ColumnId, Store, Table};
use crate::value::{Int, Kind, Value};
use crate::wgsl::{Bounds, Formula, Lanes, ScanKernel};

/// How many random rows are tried for each formula.
const TRIES: usize = 96;

/// For each formula of a kernel, where random rows allow: a candidate that holds, one that fails
/// at the last instant alone, and one whose counterexample is hidden by an unknown.
pub struct Planted {
    pub table: Table,
    pub batches: Vec<Batch>,
    /// For each batch.
    pub expected: Vec<Vec<Verdict>>,
}

impl Planted {
    pub fn new(kernel: &ScanKernel, instants: usize) -> Result<Self> {
        let (mut columns, mut batches, mut expected) = (Vec::new(), Vec::new(), Vec::new());
        let mut rng = Rng::with_seed(1);
        for formula in &kernel.formulas {
            let program = &formula.program;
            let (parameters, good, bad) = rows(&mut rng, formula, kernel.class.lanes);
            let last = instants - 1;
            let mut cases = Vec::new();
            if !good.is_empty() {
                cases.push((&good[0], true, Verdict::Holds));
            }
            if let Some(bad) = bad.first() {
                if !good.is_empty() || kernel.class.masked {
                    cases.push((bad, true, Verdict::Fails(last as u64)));
                }
                cases.extend(kernel.class.masked.then_some((bad, false, Verdict::Holds)));
            }
            let mut batch = Batch::new(program.clone());
            for &(last_row, last_known, _) in &cases {
                let first = columns.len() as ColumnId;
                for (input, &kind) in program.inputs.iter().enumerate() {
                    let usual = |at: usize| good.get(at % good.len().max(1)).map(|row| row[input].clone());
                    let end = Some(last_row[input].clone()).filter(|_| last_known || input > 0);
                    columns
                        .push((kind, Column::from_values(&(0..last).map(usual).chain([end]).collect_vec())));
                }
                let columns = (first..columns.len() as ColumnId).collect_vec();
                batch.push(Binding { columns: &columns, parameters: &parameters });
            }
            batches.push(batch);
            expected.push(cases.into_iter().map(|(.., verdict)| verdict).collect());
        }
        Ok(Self { table: Table::from_columns(&columns, instants, &Store::new(u64::MAX))?, batches, expected })
    }

    pub fn work(&self, kernel: std::sync::Arc<ScanKernel>) -> Work {
        let members = |(batch, all): (usize, &Batch)| {
            (0..all.len() as u32).map(|index| Member { batch: batch as u32, index }).collect()
        };
        Work { kernel, members: self.batches.iter().enumerate().map(members).collect() }
    }

    /// Whether a kernel's verdicts are right. An inexact formula may leave any in doubt.
    pub fn accepts(&self, kernel: &ScanKernel, found: &[Vec<Option<Verdict>>]) -> bool {
        kernel.formulas.iter().zip(self.expected.iter().zip(found)).all(|(formula, (expected, found))| {
            let right = |(&expected, found): (&Verdict, &Option<Verdict>)| {
                found.map_or(!formula.exact, |found| found == expected)
            };
            expected.iter().zip(found).all(right)
        })
    }
}

type Row = Vec<Value>;

/// Parameters, with rows for which the formula is then true, and rows for which it is false.
fn rows(rng: &mut Rng, formula: &Formula, lanes: Lanes) -> (Row, Vec<Row>, Vec<Row>) {
    let program = &formula.program;
    let (bounds, column_bits) = match lanes {
        Lanes::Packed => (Bounds { bits: 1, signed: false }, 1),
        Lanes::Narrow(bounds) => (bounds, 32),
        Lanes::Wide(bounds) => (bounds, 64),
    };
    // A column's type has room for the sign or for the top digit, not for both.
    let column = |input: usize| match bounds.signed && input.is_multiple_of(2) {
        true => Bounds { bits: bounds.bits.min(column_bits - 1), signed: true },
        false => Bounds { signed: false, ..bounds },
    };
    let attempt = |_| {
        let parameters = program.parameters.iter().zip(&formula.bounds);
        let parameters = parameters.map(|(&kind, &bounds)| value(rng, kind, bounds)).collect_vec();
        let mut row = || {
            program.inputs.iter().enumerate().map(|(at, &kind)| value(rng, kind, column(at))).collect_vec()
        };
        let (good, bad) = (0..TRIES).map(|_| row()).partition(|row| program.holds(row, &parameters));
        (parameters, good, bad)
    };
    let variety = |(_, good, bad): &(Row, Vec<Row>, Vec<Row>)| good.len().min(bad.len());
    (0..1 + 2 * program.parameters.len().min(2)).map(attempt).max_by_key(variety).unwrap_or_default()
}

/// Mostly small, so that equations are often true, and otherwise extreme.
fn value(rng: &mut Rng, kind: Kind, bounds: Bounds) -> Value {
    let negative = rng.u8(..4) == 0;
    match kind {
        Kind::Boolean => Value::Bool(rng.bool()),
        Kind::Real => {
            let magnitude = [0.0, 0.0, 1.0, 1.0, 2.0, 0.5, 5e-324, 16777217.0][rng.usize(..8)];
            Value::Real(if negative { 0.0 - magnitude } else { magnitude })
        }
        Kind::Integer => {
            let extreme = rng.u8(..4) == 0;
            let int = if extreme { (Int::ONE << bounds.bits as usize) - 1 } else { Int::from(rng.u8(..3)) };
            Value::Int(if negative && bounds.signed { -int } else { int })
        }
    }
}
