//! Known answers for each family of kernels, among them those that drivers have got wrong.

use itertools::Itertools;

use super::workload::Workload;
use super::{GpuEngine, Shapes, bulk};
use crate::binding::{Batch, Binding, Verdict};
use crate::bits;
use crate::engine::{Cpu, Engine};
use crate::error::{Result, bail};
use crate::gpu::Gpu;
use crate::progress::Progress;
use crate::template::Program;
use crate::trace::{Column, ColumnId, Store, Summary, Table};
use crate::value::{Kind, Value};
use crate::wgsl::Shape;

/// What is checked, and a function that fails if the adapter gets it wrong.
pub type Check = (&'static str, fn(&Gpu) -> Result<()>);

pub const CHECKS: [Check; 13] = [
    ("packed booleans, at word and workgroup boundaries", boundaries),
    ("a lone counterexample after 20 million instants", long_trace),
    ("32-bit integers", narrow_integers),
    ("64-bit integers", wide_integers),
    ("reals, denormals and integers among them", exact_reals),
    ("refuting computed reals", computed_reals),
    ("unknown values", unknowns),
    ("compaction, with a workgroup flag and any subgroups", |gpu| dictionary(gpu, Shape::HARDWARE)),
    ("compaction, without subgroups or barriers", |gpu| dictionary(gpu, Shape::SOFTWARE)),
    ("counts and ranges", statistics),
    ("sifting a dictionary on a sample", bulk::sieve),
    ("counts of evidence, pairs and changes", bulk::counts),
    ("ranking the conditions of a guard", bulk::steps),
];

const MEMORY: u64 = 1 << 30;

/// Formulas, each on columns of its own and with its verdict.
#[derive(Default)]
struct Cases {
    columns: Vec<(Kind, Column)>,
    batches: Vec<Batch>,
    expected: Vec<(&'static str, Verdict)>,
}

impl Cases {
    fn add(&mut self, formula: &'static str, columns: Vec<(Kind, Column)>, verdict: Verdict) -> Result<()> {
        let numbers =
            columns.iter().map(|&(kind, _)| kind).filter(|&kind| kind != Kind::Boolean).collect_vec();
        let mut batch = Batch::new(Program::parse(formula, &numbers)?);
        let ids = (self.columns.len() as ColumnId..).take(columns.len()).collect_vec();
        batch.push(Binding { columns: &ids, parameters: &[] });
        self.columns.extend(columns);
        self.batches.push(batch);
        self.expected.push((formula, verdict));
        Ok(())
    }

    /// Every verdict must be right, and must come from a kernel.
    fn run(self, gpu: &Gpu, block_length: usize) -> Result<()> {
        let table = Table::from_columns(&self.columns, block_length, &Store::new(u64::MAX))?;
        let scan = GpuEngine::new(gpu.clone(), MEMORY)?.scan(&table, &self.batches, &Progress::default())?;
        for ((formula, expected), found) in self.expected.iter().zip(scan.verdicts.concat()) {
            if found != *expected {
                bail!("`{formula}` on {} instants gave {found:?}, not {expected:?}", table.instants());
            }
        }
        if scan.on_gpu != self.batches.len() as u64 {
            bail!("kernels decided only {} of {} candidates", scan.on_gpu, self.batches.len());
        }
        Ok(())
    }
}

/// Tests formulas on single rows. A value is an integer, a real with a point or an exponent, or `x`.
fn rows(gpu: &Gpu, rows: &[(&'static str, &str, bool)]) -> Result<()> {
    let column = |text: &str| {
        let value = text.parse::<i128>().map(Value::int).or_else(|_| text.parse().map(Value::Real)).ok();
        (value.as_ref().map_or(Kind::Integer, Value::kind), Column::from_values(&[value]))
    };
    let mut cases = Cases::default();
    for &(formula, row, holds) in rows {
        cases.add(
            formula,
            row.split(' ').map(column).collect(),
            if holds { Verdict::Holds } else { Verdict::Fails(0) },
        )?;
    }
    cases.run(gpu, 1)
}

/// `a == (b ^ c)`, true throughout or but for one of `instants`.
fn lone_counterexamples(gpu: &Gpu, len: usize, instants: &[usize]) -> Result<()> {
    let mut rng = fastrand::Rng::with_seed(1);
    let [b, c] = [(); 2].map(|()| (0..bits::words(len)).map(|_| rng.u64(..)).collect_vec());
    let mut cases = Cases::default();
    for instant in instants.iter().copied().map(Some).chain([None]) {
        let mut a = b.iter().zip(&c).map(|(b, c)| b ^ c).collect_vec();
        instant.inspect(|instant| a[instant / 64] ^= 1 << (instant % 64));
        let columns =
            [a, b.clone(), c.clone()].map(|words| (Kind::Boolean, Column::from_bits(len, words, None)));
        let verdict = instant.map_or(Verdict::Holds, |instant| Verdict::Fails(instant as u64));
        cases.add("bVar0 == (bVar1 ^ bVar2)", columns.into(), verdict)?;
    }
    cases.run(gpu, len)
}

fn boundaries(gpu: &Gpu) -> Result<()> {
    let lengths = [1, 32, 128, 4096, 8192, 32768].into_iter().flat_map(|len| [len, len + 1]);
    lengths.into_iter().try_for_each(|len| lone_counterexamples(gpu, len, &[0, len / 2, len - 1]))
}

fn long_trace(gpu: &Gpu) -> Result<()> {
    lone_counterexamples(gpu, 20_000_000, &[19_999_999])
}

const EQUAL: &str = "nVar0 == nVar1";
const LESS: &str = "nVar0 < nVar1";
const SUM: &str = "nVar0 == nVar1 + nVar2";
const PRODUCT: &str = "nVar0 == nVar1 * nVar2";
const QUOTIENT: &str = "nVar0 == nVar1 / nVar2";

fn narrow_integers(gpu: &Gpu) -> Result<()> {
    rows(
        gpu,
        &[
            (EQUAL, "16777216 16777217", false),
            (EQUAL, "-1 4294967295", false),
            (LESS, "-2147483648 2147483648", true),
            (LESS, "255 -300", false),
            (SUM, "0 4294967295 1", false),
            (SUM, "2147483647 4294967295 -2147483648", true),
            (PRODUCT, "0 65536 65536", false),
            (PRODUCT, "2147483648 -2147483648 -1", true),
            (QUOTIENT, "-3 -7 2", true),
            (QUOTIENT, "0 0 0", false),
        ],
    )
}

fn wide_integers(gpu: &Gpu) -> Result<()> {
    rows(
        gpu,
        &[
            (EQUAL, "9007199254740992 9007199254740993", false),
            (EQUAL, "-1 18446744073709551615", false),
            (LESS, "-9223372036854775808 9223372036854775808", true),
            (SUM, "0 18446744073709551615 1", false),
            (SUM, "4294967296 4294967295 1", true),
            (PRODUCT, "0 4294967296 4294967296", false),
            (PRODUCT, "18446744073709551615 4294967295 4294967297", true),
            (QUOTIENT, "9223372036854775808 -9223372036854775808 -1", true),
            ("nVar0 == popcount(nVar1)", "64 18446744073709551615", true),
            ("nVar0 == nVar1 >> 33", "-2 -8589934593", true),
        ],
    )
}

fn exact_reals(gpu: &Gpu) -> Result<()> {
    rows(
        gpu,
        &[
            (EQUAL, "5e-324 0.0", false),
            (EQUAL, "-0.0 0.0", true),
            (EQUAL, "0.1 0.10000000000000002", false),
            (LESS, "-1e-310 -5e-324", true),
            (LESS, "1e308 inf", true),
            (EQUAL, "9007199254740993 9007199254740992.0", false),
            (EQUAL, "-9223372036854775808 -9223372036854775808.0", true),
            (LESS, "18446744073709551615 18446744073709551616.0", true),
        ],
    )
}

fn computed_reals(gpu: &Gpu) -> Result<()> {
    rows(
        gpu,
        &[
            (SUM, "0.3001 0.1 0.2", false),
            (SUM, "1e300 1e300 1e296", false),
            (PRODUCT, "0.0 1e-155 1e-155", false),
            (PRODUCT, "6.0 -2.0 3.0", false),
        ],
    )
}

fn unknowns(gpu: &Gpu) -> Result<()> {
    rows(gpu, &[(EQUAL, "1 x", true), (LESS, "x 0", true), (EQUAL, "1 0", false), (LESS, "0 1", true)])
}

/// Thousands of candidates, of which most fail at once and some at the end.
fn dictionary(gpu: &Gpu, shape: Shape) -> Result<()> {
    let shapes = Shapes::all(Shape { subgroups: shape.subgroups && gpu.has_subgroups(), ..shape });
    let mut engine = GpuEngine::with_shapes(gpu.clone(), MEMORY, shapes)?;
    let workload = Workload::generate(Kind::Integer, 70_001)?;
    let (found, expected) = (workload.answers(&mut engine)?, workload.answers(&mut Cpu)?);
    match found.iter().zip(&expected).filter(|(found, expected)| found != expected).count() {
        0 => Ok(()),
        wrong => bail!("{wrong} of {} verdicts differ from the CPU's", expected.len()),
    }
}

fn statistics(gpu: &Gpu) -> Result<()> {
    const LEN: usize = 1001;
    let pairs = [
        [Value::Bool(false), Value::Bool(true)],
        [Value::int(-300), Value::int(7)],
        [Value::int(i64::MIN), Value::int(i64::MAX)],
        [Value::int((1u64 << 53) + 1), Value::int(u64::MAX)],
        [Value::Real(-5e-324), Value::Real(1e-310)],
        [Value::Real(0.1), Value::Real(1e300)],
    ];
    let column = |[usual, last]: &[Value; 2]| {
        let values = (1..LEN).map(|at| (at % 7 != 0).then(|| usual.clone())).chain([Some(last.clone())]);
        (usual.kind(), Column::from_values(&values.collect_vec()))
    };
    let table = Table::from_columns(&pairs.each_ref().map(column), 600, &Store::new(u64::MAX))?;
    let columns = (0..pairs.len() as ColumnId).collect_vec();
    for (found, column) in GpuEngine::new(gpu.clone(), MEMORY)?.summarize(&table, &columns)?.iter().zip(0..) {
        let expected = rounded_outward(table.summary(column));
        if *found != expected {
            bail!("got {found:?}, not {expected:?}");
        }
    }
    Ok(())
}

/// With a range of reals widened to the nearest of 21 bits' precision, as the kernel gives it.
pub fn rounded_outward(mut summary: Summary) -> Summary {
    let low_word = u64::from(u32::MAX);
    let up = |real: f64| f64::from_bits((real.to_bits() + if real > 0.0 { low_word } else { 0 }) & !low_word);
    if let Some((Value::Real(least), Value::Real(most))) = &mut summary.range {
        (*least, *most) = (-up(-*least), up(*most));
    }
    summary
}
