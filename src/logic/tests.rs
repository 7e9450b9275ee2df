use itertools::Itertools;

use super::*;
use crate::template::syntax::Functions;
use crate::template::{Definition, Parameter, Program};
use crate::testing;
use crate::value::{Kind, Value};

struct Everywhere;

impl Covers for Everywhere {
    fn covers(&self, premise: u32, conclusion: u32) -> bool {
        premise <= conclusion
    }
}

fn group_size(formula: &str, number: Kind) -> usize {
    let definition = Definition::parse_one("test", formula, &mut Functions::default()).unwrap();
    symmetries(&definition.resolve_alone().unwrap(), number).len() + 1
}

#[test]
fn symmetries_come_from_the_meaning() {
    let cases = [
        ("bVar0 == (bVar1 && bVar2)", 2, 2),
        ("bVar0 == !(bVar1 ^ bVar2)", 6, 6),
        ("bVar0 == (bVar1 -> bVar2)", 1, 1),
        ("bVar0 + bVar1 + bVar2 + bVar3 <= 1", 24, 24),
        ("bVar0 && bVar1 |=> bVar2", 2, 2),
        ("bVar0 && past(bVar1)", 1, 1),
        ("nVar0 != nVar1", 2, 2),
        ("nVar0 <= nVar1", 1, 1),
        ("abs(nVar0 - nVar1) <= 1", 2, 2),
        ("nVar0 == min(nVar1, nVar2)", 2, 2),
        ("nVar0 == nVar1 * nVar2", 2, 2),
        ("nVar0 == nVar1 + nVar2 + nVar3", 6, 2),
        ("nVar0 - nVar1 == nVar2", 2, 1),
        ("nVar0 == (nVar1 ^ nVar2)", 6, 1),
        ("nVar0 == nVar1 + const0", 1, 1),
        ("nVar0 == const0 * nVar1 + const1 * nVar2 + const2", 2, 2),
        ("nVar0 == 0 || 1 / nVar1 == 0 || nVar1 == 0 || 1 / nVar0 == 0", 1, 1),
        ("bVar0 -> nVar0 == wrap(nVar1 + nVar2, width(nVar0))", 2, 1),
    ];
    for (formula, integers, reals) in cases {
        assert_eq!(
            [Kind::Integer, Kind::Real].map(|number| group_size(formula, number)),
            [integers, reals],
            "{formula}"
        );
    }
}

#[test]
fn no_symmetry_changes_a_verdict() {
    let (mut rng, mut tried) = (fastrand::Rng::with_seed(4), 0);
    for _ in 0..3000 {
        let template = testing::template(&mut rng, false);
        for typed in template.typings(&[Kind::Integer, Kind::Real]) {
            let number = typed.kinds.iter().copied().max().unwrap().max(Kind::Integer);
            for symmetry in
                symmetries(&template, number).iter().filter(|_| typed.formula.parameters.is_empty())
            {
                let row =
                    typed.kinds.iter().map(|&kind| testing::pool(&mut rng, kind)[0].clone()).collect_vec();
                let image = symmetry.variables.iter().map(|&at| row[at].clone()).collect_vec();
                let mirrored = template.typed(&image.iter().map(Value::kind).collect_vec()).unwrap();
                assert_eq!(
                    typed.formula.program.holds(&row, &[]),
                    mirrored.formula.program.holds(&image, &[]),
                    "{}",
                    template.name
                );
                tried += 1;
            }
        }
    }
    assert!(tried > 500);
}

/// Whether the last formula follows from the others. Each comes with its columns and its cover.
fn follows(formulas: &[(&str, &[u32], u32)]) -> bool {
    let (mut statements, mut knowledge, mut follows) =
        (Statements::default(), Knowledge::new(&Everywhere), false);
    for &(formula, columns, cover) in formulas {
        let (program, inputs) = (
            Program::parse(formula, &[]).unwrap(),
            columns.iter().copied().map(Meaning::itself).collect_vec(),
        );
        let claim = statements.claim(&program, &inputs, &[]).unwrap();
        let simpler = knowledge.under_guard(&mut statements, &claim, &program, (&inputs, &[]), cover);
        follows = knowledge.implies(&statements, simpler.as_ref().unwrap_or(&claim), cover);
        knowledge.learn(&statements, &claim, Origin { cover, claim: 0 });
    }
    follows
}

#[test]
fn the_rules_prove_what_they_should() {
    let (less, at_most, implies) = ("nVar0 < nVar1", "nVar0 <= nVar1", "bVar0 -> bVar1");
    assert!(follows(&[("nVar0 == min(nVar0, nVar1)", &[3, 1], 0), (at_most, &[3, 1], 0)]));
    assert!(follows(&[(less, &[2, 1], 0), (at_most, &[1, 3], 0), ("nVar0 != nVar1", &[2, 3], 0)]));
    assert!(!follows(&[(at_most, &[2, 1], 0), (at_most, &[1, 3], 0), (less, &[2, 3], 0)]));
    assert!(follows(&[("nVar0 <= 3", &[1], 0), ("nVar0 in {5, 9}", &[2], 0), (less, &[1, 2], 0)]));
    assert!(follows(&[
        (implies, &[1, 2], 0),
        ("!(bVar0 && bVar1)", &[2, 3], 0),
        ("bVar0 -> !bVar1", &[3, 1], 0)
    ]));
    assert!(follows(&[
        ("bVar0 -> nVar0 == 0", &[1, 2], 0),
        ("bVar0 -> nVar0 == nVar1", &[1, 3, 4], 0),
        ("bVar0 -> nVar0 == nVar1 + nVar2", &[1, 4, 2, 3], 0)
    ]));
    // A premise that skipped some of the conclusion's instants proves nothing.
    assert!(!follows(&[(implies, &[1, 2], 1), (implies, &[2, 3], 0), (implies, &[1, 3], 0)]));
}

/// On one row, whatever follows from true claims must be true.
#[test]
fn nothing_false_is_ever_proved() {
    let (mut rng, mut proved) = (fastrand::Rng::with_seed(5), 0);
    let kinds = [[Kind::Boolean; 3].as_slice(), &[Kind::Integer; 4], &[Kind::Real; 2]].concat();
    for _ in 0..150 {
        let row = kinds.iter().map(|&kind| testing::pool(&mut rng, kind)[0].clone()).collect_vec();
        let (mut statements, mut knowledge) = (Statements::default(), Knowledge::new(&Everywhere));
        for _ in 0..25 {
            let template = testing::template(&mut rng, false);
            let formula = rng.choice(template.typings(&[Kind::Integer, Kind::Real])).unwrap().formula;
            let parameters =
                formula.parameters.iter().map(|_: &Parameter| Value::int(rng.u8(1..=64))).collect_vec();
            for _ in 0..8 {
                let pick = |kind: &Kind| {
                    rng.choice(kinds.iter().positions(|each| each == kind).collect_vec()).unwrap()
                };
                let columns = formula.program.inputs.iter().map(pick).collect_vec();
                let values = columns.iter().map(|&at| row[at].clone()).collect_vec();
                let meaning = |&at: &usize| match &row[at] {
                    value if rng.u8(..4) == 0 => Meaning::Fixed(value.clone()),
                    Value::Int(int) => Meaning::Column {
                        column: at as u32,
                        negated: false,
                        bits: u8::try_from(int).ok().map(|_| 8),
                    },
                    _ => Meaning::itself(at as u32),
                };
                let inputs = columns.iter().map(meaning).collect_vec();
                let Some(claim) = statements.claim(&formula.program, &inputs, &parameters) else { continue };
                let simpler = knowledge.under_guard(
                    &mut statements,
                    &claim,
                    &formula.program,
                    (&inputs, &parameters),
                    0,
                );
                let holds = formula.program.holds(&values, &parameters);
                for claim in [Some(&claim), simpler.as_ref()].into_iter().flatten() {
                    let follows = knowledge.implies(&statements, claim, 0);
                    assert!(holds || !follows, "{} on {values:?} as {inputs:?}", template.name);
                    proved += usize::from(follows && !claim.is_tautology());
                    if holds {
                        knowledge.learn(&statements, claim, Origin { cover: 0, claim: 0 });
                    }
                }
            }
        }
    }
    assert!(proved > 1000, "{proved}");
}
