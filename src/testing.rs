//! Seeded random templates and tables, rich in the values where arithmetic goes wrong.

use fastrand::Rng;
use itertools::Itertools;

use crate::binding::{Batch, Binding, Verdict};
use crate::engine::{Engine, Reference};
use crate::progress::Progress;
use crate::schema::{Points, Schema};
use crate::template::syntax::Functions;
use crate::template::{Definition, Lowered, Template};
use crate::trace::{Column, ColumnId, Shape, Signal, Store, Table, Trace};
use crate::value::{Kind, Value};

/// A small table of integers, 0s and 1s, reals and `x`, as a trace. Its first line names the signals.
pub fn trace(text: &str) -> Trace {
    let rows = text.lines().map(|line| line.split(',').collect_vec()).collect_vec();
    let mut trace = Trace::new("test", Shape::Table);
    let mut columns = Vec::new();
    for (at, name) in rows[0].iter().enumerate() {
        let value =
            |cell: &str| cell.parse::<i64>().map(Value::int).or_else(|_| cell.parse().map(Value::Real)).ok();
        let column = Column::from_values(&rows[1..].iter().map(|row| value(row[at])).collect_vec());
        let kind = match column.summary() {
            summary if summary.fits_bits() => Kind::Boolean,
            summary if summary.integer_range().is_some() => Kind::Integer,
            _ => Kind::Real,
        };
        trace.signals.push(Signal::new(*name, kind));
        columns.push((kind, column));
    }
    trace.table = Table::from_columns(&columns, 1024, &Store::scratch()).unwrap();
    trace
}

pub fn schema(trace: &Trace) -> Schema {
    let points = Points::of(std::iter::once(std::borrow::Cow::Borrowed(trace)));
    points.schemas(&Default::default()).unwrap().remove(0)
}

/// A column's values, with spaces between them.
pub fn cells(table: &Table, column: ColumnId) -> String {
    let values = table.stretches(column, std::slice::from_ref(&(0..table.instants()))).unwrap();
    let cell =
        |at| values.value(at, table.kinds[column as usize]).map_or("x".into(), |value| value.to_string());
    (0..values.len()).map(cell).join(" ")
}

/// A template's formula, for integers.
pub fn lowered(text: &str) -> Lowered {
    let definition = Definition::parse_one("test", text, &mut Functions::default()).unwrap();
    definition.resolve_alone().unwrap().concrete().unwrap()
}

/// A few values of one kind that fit one column.
pub fn pool(rng: &mut Rng, kind: Kind) -> Vec<Value> {
    let count = rng.usize(1..=5);
    match kind {
        Kind::Boolean => (0..count).map(|_| Value::Bool(rng.bool())).collect(),
        Kind::Integer => {
            let (signed, power) =
                (rng.bool(), *rng.choice(&[0, 1, 2, 2, 3, 8, 15, 16, 24, 31, 32, 53, 63, 64]).unwrap());
            let (min, max): (i128, i128) =
                if signed { (i64::MIN.into(), i64::MAX.into()) } else { (0, u64::MAX.into()) };
            let near = |rng: &mut Rng| (*rng.choice(&[-1, 0, 1, 1]).unwrap() << power) + rng.i128(-2..=2);
            (0..count).map(|_| Value::int(near(rng).clamp(min, max))).collect()
        }
        Kind::Real => {
            let plain = [0.0, 0.5, 1.0, 2.0, 3.0, 0.1, 0.2, 0.3];
            let awkward = [
                5e-324,
                1e-310,
                1e-40,
                16777216.0,
                16777217.0,
                9007199254740992.0,
                2f64.powi(63),
                2f64.powi(64),
                1e39,
                1e308,
                f64::INFINITY,
            ];
            let real = |rng: &mut Rng| {
                let real = *if rng.u8(..3) == 0 { rng.choice(&awkward) } else { rng.choice(&plain) }.unwrap();
                let real = if rng.u8(..8) == 0 { real.next_up() } else { real };
                if rng.u8(..4) == 0 { 0.0 - real } else { real }
            };
            (0..count).map(|_| Value::Real(real(rng))).collect()
        }
    }
}

/// A length at or next to a word or workgroup boundary.
pub fn length(rng: &mut Rng) -> usize {
    (rng.choice([2usize, 4, 32, 64, 128, 256, 512, 1024, 2048]).unwrap() + 1) - rng.usize(0..=2)
}

/// Columns of `kinds`. Many derive from earlier ones, some but for a lone first or last instant.
pub fn columns(rng: &mut Rng, kinds: &[Kind], len: usize) -> Vec<(Kind, Column)> {
    use crate::template::Binary::*;
    let mut made: Vec<Vec<Option<Value>>> = Vec::new();
    for (index, &kind) in kinds.iter().enumerate() {
        let pool = pool(rng, kind);
        let mut values = (0..len).map(|_| rng.choice(&pool).cloned()).collect_vec();
        let alike = (0..index).filter(|&other| kinds[other] == kind).collect_vec();
        if let Some((&a, &b)) = rng.choice(&alike).zip(rng.choice(&alike)).filter(|_| rng.u8(..3) > 0) {
            let ops = if kind == Kind::Boolean {
                &[And, Or, Xor][..]
            } else {
                &[Add, Multiply, Min, Max, Subtract]
            };
            let (op, negate, delay) =
                (*rng.choice(ops).unwrap(), rng.u8(..4) == 0, usize::from(rng.u8(..6) == 0));
            let signed = pool.iter().any(|value| value.to_real() < 0.0);
            let fits = |value: &Value| match value {
                Value::Int(int) if signed => i64::try_from(int).is_ok(),
                Value::Int(int) => u64::try_from(int).is_ok(),
                _ => true,
            };
            for at in delay..len {
                let derived = made[a][at - delay].as_ref().zip(made[b][at - delay].as_ref()).map(|(a, b)| {
                    match op.apply(a, b) {
                        Some(Value::Bool(flag)) => Value::Bool(flag != negate),
                        other => other.filter(fits).unwrap_or_else(|| Value::Bool(false).widen(kind)),
                    }
                });
                values[at] = derived;
            }
            if !signed {
                assert!(values.iter().flatten().all(|value| kind == Kind::Real || value.to_real() >= 0.0));
            } else {
                values.iter_mut().for_each(|value| *value = value.take().filter(fits));
            }
            if rng.u8(..3) == 0 {
                values[rng.choice([0, len - 1, len / 3]).unwrap()] = rng.choice(&pool).cloned().filter(fits);
            }
        }
        match rng.u8(..12) {
            0 => values[..rng.usize(..=len)].fill(None),
            1 => values.iter_mut().filter(|_| rng.u8(..4) == 0).for_each(|value| *value = None),
            _ => {}
        }
        made.push(values);
    }
    kinds.iter().zip(made).map(|(&kind, values)| (kind, Column::from_values(&values))).collect()
}

/// A table of booleans, integers and reals, in blocks of a random length.
pub fn table(rng: &mut Rng, len: usize) -> Table {
    let kinds = [[Kind::Boolean; 4].as_slice(), &[Kind::Integer; 6], &[Kind::Real; 3]].concat();
    let block_length = rng.choice([100, 1024, 1 << 16]).unwrap();
    Table::from_columns(&columns(rng, &kinds, len), block_length, &Store::new(u64::MAX)).unwrap()
}

/// A well-typed template of up to three variables, whose name is its text.
pub fn template(rng: &mut Rng, with_time: bool) -> Template {
    loop {
        let booleans = rng.usize(0..=3);
        let depth = rng.u8(1..=3);
        let text = Writer { booleans, numbers: 3 - booleans, with_time, rng }.boolean(depth);
        let definition = Definition::parse_one("random", &text, &mut Functions::default()).unwrap();
        if let Ok(template) = definition.resolve_alone() {
            return template;
        }
    }
}

struct Writer<'a> {
    booleans: usize,
    numbers: usize,
    with_time: bool,
    rng: &'a mut Rng,
}

impl Writer<'_> {
    fn boolean(&mut self, depth: u8) -> String {
        let logic = ["B && B", "B || B", "B -> B", "B == B", "B ^ B", "B & B", "B | B", "!B", "B ? B : B"];
        let tests = [
            "N == N",
            "N == N",
            "N != N",
            "N < N",
            "N <= N",
            "N >= N",
            "N > N",
            "N in {0, 1, N}",
            "N[1]",
            "onehot0(N)",
        ];
        let time = ["B |=> B", "stable(N)", "rose(B)", "fell(B)", "past(B, 2)"];
        match self.rng.usize(..7) {
            _ if depth == 0 && self.booleans > 0 => format!("bVar{}", self.rng.usize(..self.booleans)),
            0 if self.with_time => self.fill(&time, depth),
            roll if roll < 2 * self.booleans && depth > 0 => self.fill(&logic, depth),
            _ => self.fill(&tests, depth),
        }
    }

    fn number(&mut self, depth: u8) -> String {
        let common =
            ["N + N", "N - N", "N * N", "min(N, N)", "max(N, N)", "abs(N)", "-N", "B ? N : N", "B + N"];
        let rare = [
            "N / N",
            "N % N",
            "N & N",
            "N | N",
            "N ^ N",
            "~N",
            "N << N",
            "N >> N",
            "N << 3",
            "N >> 33",
            "popcount(N)",
            "wrap(N, 8)",
            "wrap(N, 64)",
            "signed(N, 32)",
            "wrap(N, N)",
            "signed(N, N)",
            "N[35:4]",
            "wrap(N, width(nVar0))",
            "sqrt(N)",
            "log(N)",
            "exp(N)",
            "pow(N, 2)",
            "pow(N, N)",
        ];
        let literals = ["0", "1", "2", "-1", "255", "4294967296", "9223372036854775807", "0.5", "16777217.0"];
        match self.rng.u8(..8) {
            0..3 if depth > 0 => self.fill(&common, depth),
            3..5 if depth > 0 => self.fill(&rare, depth),
            5 if self.with_time && depth > 0 => self.fill(&["past(N)"], depth),
            7 => self.rng.choice(literals).unwrap().to_owned(),
            _ if self.numbers == 0 => self.boolean(0),
            _ => format!("nVar{}", self.rng.usize(..self.numbers)),
        }
    }

    fn fill(&mut self, forms: &[&str], depth: u8) -> String {
        let form = self
            .rng
            .choice(forms)
            .unwrap()
            .replace("nVar0", if self.numbers == 0 { "bVar0" } else { "nVar0" });
        let part = |character: char| match character {
            'B' => format!("({})", self.boolean(depth.saturating_sub(1))),
            'N' => format!("({})", self.number(depth.saturating_sub(1))),
            other => other.to_string(),
        };
        form.chars().map(part).collect()
    }
}

/// `count` random programs, each with up to 60 candidates over `table`.
pub fn batches(rng: &mut Rng, table: &Table, count: usize) -> Vec<Batch> {
    let batch = |_| {
        let template = template(rng, false);
        let numbers = if rng.u8(..3) == 0 { &[Kind::Integer, Kind::Real][..] } else { &[Kind::Integer] };
        let program = rng.choice(template.typings(numbers)).unwrap().formula.program;
        let of_kind = |kind: &Kind| {
            table.kinds.iter().positions(|each| each == kind).map(|at| at as ColumnId).collect_vec()
        };
        let mut tuples = program.inputs.iter().map(of_kind).multi_cartesian_product().collect_vec();
        rng.shuffle(&mut tuples);
        let mut batch = Batch::new(program.clone());
        for columns in tuples.iter().take(60) {
            let parameters = program.parameters.iter().map(|_| Value::int(rng.u8(1..=64))).collect_vec();
            batch.push(Binding { columns, parameters: &parameters });
        }
        batch
    };
    (0..count).map(batch).collect()
}

/// Asserts that `engine` agrees with the reference, and that each counterexample is one.
#[track_caller]
pub fn assert_agrees(engine: &mut dyn Engine, table: &Table, batches: &[Batch]) {
    let scan = |engine: &mut dyn Engine| engine.scan(table, batches, &Progress::default()).unwrap().verdicts;
    let (found, expected) = (scan(engine), scan(&mut Reference));
    for (batch, (found, expected)) in batches.iter().zip_eq(found.iter().zip_eq(&expected)) {
        let program = batch.program();
        for (candidate, (&found, &expected)) in batch.iter().zip_eq(found.iter().zip_eq(expected)) {
            let row = |instant: u64| -> Option<Vec<Value>> {
                let (block, offset) = table.locate(instant);
                let value = |(&column, &kind): (&ColumnId, &Kind)| {
                    table.blocks[block].chunks[column as usize].load().unwrap().value(offset, kind)
                };
                candidate.columns.iter().zip(&program.inputs).map(value).collect()
            };
            match (found, expected) {
                (Verdict::Fails(instant), _) => {
                    let refutes = row(instant).is_some_and(|row| !program.holds(&row, candidate.parameters));
                    assert!(
                        refutes,
                        "{:?} is no counterexample to {candidate:?} of {program:?}",
                        row(instant)
                    );
                }
                (_, Verdict::Fails(instant)) => {
                    panic!("{:?} refutes {candidate:?} of {program:?}", row(instant))
                }
                _ => {}
            }
        }
    }
}
