//! Each operation on each pair of awkward values, against the result that `template::scalar` gives.

use super::*;
use crate::template::{Binary, Comparison, Node, Op, Unary};
use crate::value::Int;

/// `op(x0, x1)`, which is node 2, compared with a parameter.
fn program(inputs: [Kind; 2], op: Op, result: Kind, comparison: Comparison, swap: bool) -> Arc<Program> {
    let (left, right) = if swap { (3, 2) } else { (2, 3) };
    let nodes = [
        (Op::Input(0), inputs[0]),
        (Op::Input(1), inputs[1]),
        (op, result),
        (Op::Parameter(0), result),
        (Op::Binary(Binary::Compare(comparison), left, right), Kind::Boolean),
    ];
    let nodes = nodes.into_iter().map(|(op, kind)| Node { op, kind }).collect();
    Arc::new(Program { inputs: inputs.into(), parameters: vec![result], nodes })
}

/// One instant, with a column for each value.
fn table(values: &[Value]) -> Table {
    let columns = values.iter().map(|value| (value.kind(), Column::from_values(&[Some(value.clone())])));
    Table::from_columns(&columns.collect_vec(), 1, &Store::new(u64::MAX)).unwrap()
}

/// For each pair of values, a candidate with each of the parameters that `near` makes of the result.
fn batch(program: Arc<Program>, values: &[Value], near: impl Fn(Option<Value>) -> Vec<Value>) -> Batch {
    let mut batch = Batch::new(program.clone());
    let of_kind = |kind| (0..).zip(values).filter(move |(_, value)| value.kind() == kind);
    for ((a, left), (b, right)) in of_kind(program.inputs[0]).cartesian_product(of_kind(program.inputs[1])) {
        let result = program.evaluate(&[left.clone(), right.clone()], &[Value::int(0)]).swap_remove(2);
        for parameter in near(result) {
            batch.push(Binding { columns: &[a, b], parameters: &[parameter] });
        }
    }
    batch
}

fn integers(powers: &[u32], range: std::ops::RangeInclusive<i128>) -> Vec<Value> {
    let near = powers.iter().flat_map(|power| [-1, 0, 1].map(|step| (1i128 << power) + step));
    near.flat_map(|int| [int, -int])
        .chain([200, 0x5a5a_c3c3])
        .filter(|int| range.contains(int))
        .unique()
        .map(Value::int)
        .collect()
}

fn reals() -> Vec<Value> {
    let rng = &mut Rng::with_seed(1);
    let awkward = [
        0.0,
        5e-324,
        1e-310,
        2.3e-308,
        0.1,
        0.5,
        1.0,
        1.0000001,
        2.0,
        700.0,
        16777217.0,
        1e308,
        f64::INFINITY,
    ];
    let powers = [53, 63, 64].map(|power| 2f64.powi(power));
    let random = (0..16).map(|_| rng.f64() * 2f64.powi(rng.i32(-12..12))).collect_vec();
    awkward
        .into_iter()
        .chain(powers)
        .chain(random)
        .flat_map(|real| [real, 0.0 - real])
        .map(Value::Real)
        .collect()
}

fn assert_decided(engine: &mut GpuEngine, values: &[Value], batches: &[Batch]) {
    let table = table(values);
    testing::assert_agrees(engine, &table, batches);
    assert_eq!(
        scan(engine, &table, batches).on_gpu,
        batches.iter().map(|batch| batch.len() as u64).sum::<u64>()
    );
}

fn integer_operations_are_exact(values: &[Value]) {
    use {Binary::*, Unary::*};
    let binary = [
        Add, Subtract, Multiply, Divide, Remainder, Min, Max, BitAnd, BitOr, BitXor, ShiftLeft, ShiftRight,
        Wrap, Signed,
    ];
    let ops = binary
        .map(|op| Op::Binary(op, 0, 1))
        .into_iter()
        .chain([Negate, Abs, BitNot, Popcount].map(|op| Op::Unary(op, 0)));
    let near = |result: Option<Value>| {
        let int = result.and_then(|result| result.to_int()).unwrap_or_default();
        vec![Value::Int(&int ^ Int::ONE), Value::Int(int)]
    };
    let batch =
        |op| batch(program([Kind::Integer; 2], op, Kind::Integer, Comparison::Equal, false), values, near);
    assert_decided(&mut usual_engine(), values, &ops.map(batch).collect_vec());
}

#[test]
fn operations_on_32_bits_are_exact() {
    integer_operations_are_exact(&integers(&[0, 3, 5, 6, 8, 24, 31, 32], i32::MIN.into()..=u32::MAX.into()));
}

#[test]
fn operations_on_64_bits_are_exact() {
    let mut values = integers(&[0, 5, 6, 8, 31, 32, 53, 63, 64], i64::MIN.into()..=u64::MAX.into());
    values.push(Value::int(192));
    integer_operations_are_exact(&values);
}

#[test]
fn reals_compare_exactly_with_reals_and_integers() {
    let values =
        [reals(), integers(&[0, 24, 32, 53, 54, 63, 64], i64::MIN.into()..=u64::MAX.into())].concat();
    let near = |result: Option<Value>| {
        let real = result.unwrap().to_real();
        [real.next_down(), real, real.next_up()].map(Value::Real).into()
    };
    let ops = [
        (Kind::Integer, Op::Unary(Unary::ToReal, 0)),
        (Kind::Real, Op::Unary(Unary::Negate, 0)),
        (Kind::Real, Op::Unary(Unary::Abs, 0)),
        (Kind::Real, Op::Binary(Binary::Min, 0, 1)),
    ];
    let computed = |(kind, op)| {
        batch(program([kind, Kind::Real], op, Kind::Real, Comparison::Equal, false), &values, near)
    };
    let mut batches = ops.map(computed).to_vec();
    for formula in ["nVar0 == nVar1", "nVar0 < nVar1", "nVar0 <= nVar1"] {
        for kinds in [[Kind::Real; 2], [Kind::Integer, Kind::Real], [Kind::Real, Kind::Integer]] {
            let mut batch = Batch::new(Program::parse(formula, &kinds).unwrap());
            let columns = kinds.map(|kind| {
                values.iter().positions(move |value| value.kind() == kind).map(|at| at as ColumnId)
            });
            for columns in columns.into_iter().multi_cartesian_product() {
                batch.push(Binding { columns: &columns, parameters: &[] });
            }
            batches.push(batch);
        }
    }
    assert_decided(&mut usual_engine(), &values, &batches);
}

#[test]
fn computed_reals_are_bounded_safely_and_closely() {
    use {Binary::*, Unary::*};
    let binary = |op, slack| (Op::Binary(op, 0, 1), slack);
    let unary = |op, slack| (Op::Unary(op, 0), slack);
    let ops = [
        binary(Add, 1e-4),
        binary(Subtract, 1e-4),
        binary(Multiply, 1e-4),
        binary(Divide, 1e-4),
        binary(Remainder, 2.0),
        binary(Power, 0.5),
        unary(Sqrt, 1e-4),
        unary(Log, 0.2),
        unary(Exp, 0.2),
    ];
    let (values, mut engine) = (reals(), usual_engine());
    let plain = [1.5, 2.25, 2.7].map(Value::Real);
    for (op, slack) in ops {
        // `result <= parameter`, and the other way round.
        let [at_most, at_least] = [false, true]
            .map(|swap| program([Kind::Real; 2], op.clone(), Kind::Real, Comparison::LessEqual, swap));
        let tight = [&at_most, &at_least]
            .map(|program| batch(program.clone(), &values, |result| result.into_iter().collect()));
        let found = scan(&mut engine, &table(&values), &tight);
        for (batch, verdicts) in tight.iter().zip(&found.verdicts) {
            let refuted = batch.iter().zip(verdicts).find(|(_, verdict)| **verdict != Verdict::Holds);
            let operands = refuted
                .map(|(candidate, _)| candidate.columns.iter().map(|&at| &values[at as usize]).collect_vec());
            assert_eq!(operands, None, "{op:?}");
        }
        assert_eq!(found.on_gpu, 0, "{op:?}");

        let off = |sign: f64| {
            move |result: Option<Value>| {
                result
                    .iter()
                    .map(Value::to_real)
                    .map(|real| Value::Real(real + sign * slack * (1.0 + real.abs())))
                    .collect()
            }
        };
        assert_decided(
            &mut engine,
            &plain,
            &[batch(at_most, &plain, off(-1.5)), batch(at_least, &plain, off(1.5))],
        );
    }
}
