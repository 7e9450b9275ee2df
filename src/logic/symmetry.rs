//! Derives which exchanges of a template's variables leave its meaning as it is.

use itertools::Itertools;

use super::translate::{Argument, Translator};
use crate::template::{Goal, Lowered, Operand, Parameter, Program, Template, Variable};
use crate::value::{Kind, Value};

/// In the image of an instance, variable `i` takes the signal of `variables[i]`. Constants likewise.
#[derive(Clone, Debug, PartialEq)]
pub struct Symmetry {
    pub variables: Vec<usize>,
    pub constants: Vec<usize>,
}

/// The symmetries other than the identity, when each `nVar` is a `number`.
///
/// Those for reals rest on commutation alone, so they hold for any mix of integers and reals.
pub fn symmetries(template: &Template, number: Kind) -> Vec<Symmetry> {
    let Some(typed) = template.typed(&template.kinds(number)) else { return Vec::new() };
    let count = template.variables.len();
    let free = template
        .variables
        .iter()
        .positions(|variable| !matches!(variable, Variable::Pinned { .. }))
        .collect_vec();
    let constants =
        typed.fit.as_ref().filter(|fit| fit.goal == Goal::Equation).map_or(0, |fit| fit.terms.len() - 1);
    let identity = Symmetry { variables: (0..count).collect(), constants: (0..constants).collect() };

    let mut translator = Translator::default();
    let mut meaning = |symmetry: &Symmetry| {
        let (inputs, parameters) = bindings(&typed.formula, symmetry)?;
        translator.translate(&typed.formula.program, &inputs, &parameters)
    };
    let Some(original) = (free.len() > 1).then(|| meaning(&identity)).flatten() else { return Vec::new() };
    let mut found = Vec::new();
    for order in free.iter().copied().permutations(free.len()).skip(1) {
        let mut variables = identity.variables.clone();
        free.iter().zip(order).for_each(|(&place, variable)| variables[place] = variable);
        if (0..count).all(|place| template.variables[place] == template.variables[variables[place]]) {
            let mut exchanges = (0..constants)
                .permutations(constants)
                .map(|constants| Symmetry { variables: variables.clone(), constants });
            found.extend(exchanges.find(|symmetry| meaning(symmetry).as_ref() == Some(&original)));
        }
    }
    // Equivalence is not always recognised, so what was found may fall short of a group.
    let is_found = |variables: Vec<usize>| {
        variables == identity.variables || found.iter().any(|symmetry| symmetry.variables == variables)
    };
    let composes = |(a, b): (&Symmetry, &Symmetry)| {
        is_found(a.variables.iter().map(|&place| b.variables[place]).collect())
    };
    if found.iter().cartesian_product(&found).all(composes) { found } else { Vec::new() }
}

/// `None` if the exchange needs an operand or a width that the formula does not read.
fn bindings(formula: &Lowered, symmetry: &Symmetry) -> Option<(Vec<Argument>, Vec<Argument>)> {
    let Lowered { operands, parameters, .. } = formula;
    let input = |operand: &Operand| {
        let image = Operand { variable: symmetry.variables[operand.variable], ..*operand };
        operands.iter().position(|other| *other == image).map(Argument::plain)
    };
    let parameter = |parameter: &Parameter| {
        let image = match *parameter {
            Parameter::Width { variable } => Parameter::Width { variable: symmetry.variables[variable] },
            Parameter::Mined(index) => {
                Parameter::Mined(symmetry.constants.get(index).copied().unwrap_or(index))
            }
        };
        parameters
            .iter()
            .position(|other| *other == image)
            .map(|index| Argument::plain(operands.len() + index))
    };
    Some((
        operands.iter().map(input).collect::<Option<_>>()?,
        parameters.iter().map(parameter).collect::<Option<_>>()?,
    ))
}

/// Whether two programs, each with its parameters, are known to say the same of the same inputs.
pub fn equivalent(a: (&Program, &[Value]), b: (&Program, &[Value])) -> bool {
    let mut translator = Translator::default();
    let mut meaning = |(program, parameters): (&Program, &[Value])| {
        let inputs = (0..program.inputs.len()).map(Argument::plain).collect_vec();
        translator.translate(program, &inputs, &parameters.iter().cloned().map(Argument::Fixed).collect_vec())
    };
    a.0.inputs == b.0.inputs && meaning(a).is_some_and(|first| Some(first) == meaning(b))
}
