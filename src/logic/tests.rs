use itertools::Itertools;

use super::*;
use crate::template::syntax::Functions;
use crate::template::{Definition, Parameter, Program};
use crate::testing;
use crate::value::{Kind, Value};

struct Everywhere;

impl Coverage for Everywhere {
    fn covers(&self, premise: CoverId, conclusion: CoverId) -> bool {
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

fn itself(column: u32) -> Meaning {
    Meaning::Column { column, negated: false, bits: None }
}

/// The formulas that the last follows from, if it does. Each comes with its columns and its cover.
fn premises(formulas: &[(&str, &[u32], u32)], effort: Effort) -> Option<Vec<usize>> {
    let mut statements = Statements::default();
    let mut knowledge = Knowledge::new(&Everywhere, effort);
    let mut premises = None;
    for (index, &(formula, columns, cover)) in formulas.iter().enumerate() {
        let program = &Program::parse(formula, &[]).unwrap();
        let inputs = &columns.iter().copied().map(itself).collect_vec();
        let claim = &statements.claim(program, inputs, &[]).unwrap();
        let origin = Origin { cover: CoverId::from_raw(cover), claim: ClaimId::new(index) };
        let proof =
            knowledge.consider(&mut statements, Goal { claim, program, inputs, parameters: &[], origin });
        premises = proof.map(|proof| knowledge.premises(proof).iter().map(|claim| claim.index()).collect());
        knowledge.learn(&statements, claim, proof.unwrap_or(origin));
    }
    premises
}

fn follows(formulas: &[(&str, &[u32], u32)]) -> bool {
    premises(formulas, Effort::Quick).is_some()
}

#[test]
fn a_thorough_proof_goes_through_other_signals_and_names_its_premises() {
    let formulas: [(&str, &[u32], u32); 4] = [
        ("bVar0 == (bVar1 && bVar2)", &[1, 2, 3], 0),
        ("bVar0 -> bVar1", &[7, 8], 0),
        ("bVar0 -> nVar0 == 5", &[1, 4], 0),
        ("bVar0 && bVar1 -> nVar0 > 2", &[2, 3, 4], 0),
    ];
    assert_eq!(premises(&formulas, Effort::Thorough), Some(vec![0, 2]));
    // Two values under one guard say that it is never on, which takes both.
    let clash: [(&str, &[u32], u32); 3] = [
        ("bVar0 -> nVar0 == 1", &[1, 2], 0),
        ("bVar0 -> nVar0 == 2", &[1, 2], 0),
        ("bVar0 -> bVar1", &[1, 3], 0),
    ];
    assert_eq!(premises(&clash, Effort::Thorough), Some(vec![0, 1]));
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
    for effort in [Effort::Quick, Effort::Thorough].repeat(100) {
        let row = kinds.iter().map(|&kind| testing::pool(&mut rng, kind)[0].clone()).collect_vec();
        let mut statements = Statements::default();
        let mut knowledge = Knowledge::new(&Everywhere, effort);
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
                    _ => itself(at as u32),
                };
                let inputs = columns.iter().map(meaning).collect_vec();
                let Some(claim) = statements.claim(&formula.program, &inputs, &parameters) else { continue };
                let holds = formula.program.holds(&values, &parameters);
                let origin = Origin { cover: CoverId::new(0), claim: ClaimId::new(0) };
                let goal = Goal {
                    claim: &claim,
                    program: &formula.program,
                    inputs: &inputs,
                    parameters: &parameters,
                    origin,
                };
                // Considering a claim teaches its simpler forms, so a false one is tried on a copy.
                let follows = if holds {
                    knowledge.consider(&mut statements, goal)
                } else {
                    knowledge.clone().consider(&mut statements, goal)
                };
                assert!(holds || follows.is_none(), "{} on {values:?} as {inputs:?}", template.name);
                proved += usize::from(follows.is_some() && !claim.is_tautology());
                if holds {
                    knowledge.learn(&statements, &claim, origin);
                }
            }
        }
    }
    assert!(proved > 1000, "{proved}");
}
