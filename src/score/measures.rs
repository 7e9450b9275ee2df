//! What is counted for the candidates of one dictionary. That follows from the literals of its clause.

use itertools::Itertools;

use crate::space::{Candidate, Literal, Property};
use crate::template::{Binary, Comparison, Fit, Goal, Lowered, Op, Parameter, Typed, Unary};
use crate::value::Kind;

pub struct Measures {
    /// Those that relate several signals come last, as they cost the most to evaluate.
    pub literals: Vec<LiteralMeasures>,
}

/// A literal is *tested* at the instants where all the others are false, so that it alone must be true.
pub struct LiteralMeasures {
    pub literal: Literal,
    /// Whether it reads several signals.
    pub is_relation: bool,
    /// Whether it must be tested on enough separate occasions.
    pub needs_occasions: bool,
    /// Sets of operands, each of which is given values from other instants to see how often that breaks it.
    pub shuffled: Vec<Vec<usize>>,
    /// Pairs of operands that must differ, or else it only restates that they are equal.
    pub differing: Vec<[usize; 2]>,
    /// For a bound or a set: a formula that is false just where its term is the first mined constant.
    pub elsewhere: Option<Lowered>,
}

impl LiteralMeasures {
    /// How many of a candidate's constants have their arrivals counted.
    pub fn arrivals(&self, candidate: &Candidate) -> usize {
        if self.elsewhere.is_some() { candidate.constants.len() } else { 0 }
    }
}

impl Measures {
    /// `can_equate` says whether some template states that two integers are equal.
    pub fn of(typed: &Typed, can_equate: bool) -> Self {
        let mut literals = Property::of(&typed.formula).literals;
        literals.sort_by_key(|literal| {
            (literal.is_relation(), literal.formula.operands.len(), literal.has_constants())
        });
        let is_alone = literals.len() == 1;
        // New values that pass a test are new occasions, though the guard stays on. Without any such test,
        // only episodes are.
        let compares_values = |literal: &Literal| literal.formula.operands.len() > 1;
        let any_compares_values = literals.iter().any(compares_values);
        let measures = |literal: Literal| LiteralMeasures {
            needs_occasions: !is_alone && (compares_values(&literal) || !any_compares_values),
            shuffled: shuffled(&literal, is_alone),
            differing: if can_equate { differing(&literal.formula) } else { Vec::new() },
            is_relation: literal.is_relation(),
            elsewhere: typed.fit.as_ref().filter(|_| literal.has_constants()).and_then(elsewhere),
            literal,
        };
        Self { literals: literals.into_iter().map(measures).collect() }
    }

    pub fn has_relation(&self) -> bool {
        self.literals.iter().any(|measures| measures.literal.is_relation())
    }

    /// Whether the formula has alternatives, and none of them relates several signals. So many such
    /// formulas are tried, and each instant says so little, that some pass by luck.
    pub fn is_simple_clause(&self) -> bool {
        self.literals.len() > 1 && !self.has_relation()
    }
}

fn shuffled(literal: &Literal, is_alone: bool) -> Vec<Vec<usize>> {
    let operands = &literal.formula.operands;
    if literal.is_relation() {
        let of_variable =
            |variable: usize| operands.iter().positions(|operand| operand.variable == variable).collect();
        literal.formula.variables().map(of_variable).collect()
    } else if is_alone && operands.len() > 1 {
        // A formula of one signal at several instants has those set against each other.
        (0..operands.len()).map(|operand| vec![operand]).collect()
    } else {
        Vec::new()
    }
}

/// While `v` is always the larger, `u == max(v, w)` says only that `u == v`.
fn differing(formula: &Lowered) -> Vec<[usize; 2]> {
    const MOST_NUMBERS: usize = 4;
    let program = &formula.program;
    let numbers = program.inputs.iter().positions(|&kind| kind == Kind::Integer).collect_vec();
    let is_equality = matches!(program.nodes[..], [_, _, ref root] if matches!(root.op, Op::Binary(Binary::Compare(Comparison::Equal), ..)));
    if is_equality || numbers.len() > MOST_NUMBERS {
        return Vec::new();
    }
    let are_apart = |&[a, b]: &[usize; 2]| formula.operands[a].variable != formula.operands[b].variable;
    numbers.into_iter().array_combinations().filter(are_apart).collect()
}

fn elsewhere(fit: &Fit) -> Option<Lowered> {
    if !matches!(fit.goal, Goal::AtMost | Goal::AtLeast | Goal::Set) {
        return None;
    }
    let mut program = (*fit.lowered.program).clone();
    let mut parameters = fit.lowered.parameters.clone();
    program.push(Op::Parameter(parameters.len()), fit.kind);
    program.parameters.push(fit.kind);
    parameters.push(Parameter::Mined(0));
    program.push(Op::Binary(Binary::Compare(Comparison::Equal), fit.terms[0], program.root()), Kind::Boolean);
    program.push(Op::Unary(Unary::Not, program.root()), Kind::Boolean);
    Some(Lowered { program: program.into(), parameters, ..fit.lowered.clone() })
}
