//! Candidates with known verdicts, which each kernel must get right before it is believed.

use std::sync::Arc;

use fastrand::Rng;
use itertools::Itertools;
use rayon::prelude::*;

use super::plan::{Member, Work};
use crate::binding::{Batch, Binding, Verdict};
use crate::error::Result;
use crate::trace::{Column, ColumnId, Store, Table};
use crate::value::{Int, Kind, Value};
use crate::wgsl::{Bounds, Formula, Lanes, ScanKernel};

/// How many random rows are tried for each formula.
const TRIES: usize = 96;

/// For each formula of some kernels, where random rows allow: a candidate that holds, one that fails
/// at the last instant alone, and one whose counterexample is hidden by an unknown.
pub struct Planted {
    pub table: Table,
    /// One for each formula of each kernel.
    pub batches: Vec<Batch>,
    pub works: Vec<Work>,
    /// For each batch.
    expected: Vec<Vec<Verdict>>,
}

/// A candidate, on columns of its own.
struct Case {
    columns: Vec<(Kind, Column)>,
    parameters: Row,
    verdict: Verdict,
}

impl Planted {
    pub fn new(kernels: &[Arc<ScanKernel>], instants: usize) -> Result<Self> {
        let of_kernel = |kernel: &Arc<ScanKernel>| {
            let mut rng = Rng::with_seed(1);
            kernel.formulas.iter().map(|formula| cases(&mut rng, kernel, formula, instants)).collect_vec()
        };
        let all_cases: Vec<_> = kernels.par_iter().map(of_kernel).collect();

        let mut columns = Vec::new();
        let mut batches = Vec::new();
        let mut works = Vec::new();
        let mut expected = Vec::new();
        for (kernel, cases) in kernels.iter().zip(all_cases) {
            let mut members = Vec::new();
            for (formula, cases) in kernel.formulas.iter().zip(cases) {
                let member = |index| Member { batch: batches.len() as u32, index };
                members.push((0..cases.len() as u32).map(member).collect());
                expected.push(cases.iter().map(|case| case.verdict).collect());
                let mut batch = Batch::new(formula.program.clone());
                for case in cases {
                    let ids = (columns.len() as ColumnId..).take(case.columns.len()).collect_vec();
                    batch.push(Binding { columns: &ids, parameters: &case.parameters });
                    columns.extend(case.columns);
                }
                batches.push(batch);
            }
            works.push(Work { kernel: kernel.clone(), members });
        }
        let table = Table::from_columns(&columns, instants, &Store::new(u64::MAX))?;
        Ok(Self { table, batches, works, expected })
    }

    /// The first kernel that gave a wrong verdict. An inexact formula may leave any in doubt.
    pub fn wrong_kernel(&self, found: &[Vec<Option<Verdict>>]) -> Option<&ScanKernel> {
        let kernels = self.works.iter().map(|work| &*work.kernel);
        let formulas =
            kernels.flat_map(|kernel| kernel.formulas.iter().map(move |formula| (kernel, formula)));
        itertools::izip!(formulas, &self.expected, found).find_map(|((kernel, formula), expected, found)| {
            let is_right = |(&expected, found): (&Verdict, &Option<Verdict>)| {
                found.map_or(!formula.exact, |found| found == expected)
            };
            (!expected.iter().zip(found).all(is_right)).then_some(kernel)
        })
    }
}

fn cases(rng: &mut Rng, kernel: &ScanKernel, formula: &Formula, instants: usize) -> Vec<Case> {
    let (parameters, good, bad) = rows(rng, formula, kernel.class.lanes);
    let last = instants - 1;
    let case = |last_row: &Row, is_last_known: bool, verdict: Verdict| {
        let column = |(input, &kind): (usize, &Kind)| {
            let usual = |at: usize| good.get(at % good.len().max(1)).map(|row| row[input].clone());
            let end = Some(last_row[input].clone()).filter(|_| is_last_known || input > 0);
            (kind, Column::from_values(&(0..last).map(usual).chain([end]).collect_vec()))
        };
        let columns = formula.program.inputs.iter().enumerate().map(column).collect();
        Case { columns, parameters: parameters.clone(), verdict }
    };

    let mut cases = Vec::new();
    if let Some(good) = good.first() {
        cases.push(case(good, true, Verdict::Holds));
    }
    if let Some(bad) = bad.first() {
        if !good.is_empty() || kernel.class.masked {
            cases.push(case(bad, true, Verdict::Fails(last as u64)));
        }
        if kernel.class.masked {
            cases.push(case(bad, false, Verdict::Holds));
        }
    }
    cases
}

type Row = Vec<Value>;

/// Parameters, with rows for which the formula is then true, and rows for which it is false.
fn rows(rng: &mut Rng, formula: &Formula, lanes: Lanes) -> (Row, Vec<Row>, Vec<Row>) {
    let program = &formula.program;
    let column = |input: usize| column_bounds(lanes, input);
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

/// What a planted column of these lanes holds, for one of a formula's inputs.
pub fn column_bounds(lanes: Lanes, input: usize) -> Bounds {
    let (bounds, column_bits) = match lanes {
        Lanes::Packed => (Bounds { bits: 1, signed: false }, 1),
        Lanes::Narrow(bounds) => (bounds, 32),
        Lanes::Wide(bounds) => (bounds, 64),
    };
    // A column's type has room for the sign or for the top digit, not for both.
    match bounds.signed && input.is_multiple_of(2) {
        true => Bounds { bits: bounds.bits.min(column_bits - 1), signed: true },
        false => Bounds { signed: false, ..bounds },
    }
}

/// Mostly small, so that equations are often true, and otherwise extreme.
pub fn value(rng: &mut Rng, kind: Kind, bounds: Bounds) -> Value {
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
