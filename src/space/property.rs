//! A formula as a clause, which is the same however the formula is spelled.
//!
//! `go -> y == 5`, `!go || y == 5` and `!(go && y != 5)` all have the literals `!go` and `y == 5`. None
//! is the guard: the formula fails where all are false, and evidence treats them alike.

use std::collections::BTreeMap;

use crate::template::{Binary, Lowered, Node, NodeId, Op, Parameter, Unary};
use crate::value::Kind;

pub struct Property {
    /// At least one. No two read just the same operands.
    pub literals: Vec<Literal>,
}

/// One of the ways in which a formula can be true.
pub struct Literal {
    /// Over the variables of the whole formula.
    pub formula: Lowered,
    /// If it only reads a flag, the value of the flag that makes it false.
    pub false_when: Option<bool>,
}

impl Property {
    pub fn of(formula: &Lowered) -> Self {
        let mut nodes = formula.program.nodes.clone();
        // `x == 1 || x == 2` is one literal, as it is when written `x in {1, 2}`.
        let mut roots: BTreeMap<Vec<_>, NodeId> = BTreeMap::new();
        for (node, is_positive) in alternatives(formula) {
            let mut root = if is_positive { node } else { push(&mut nodes, Op::Unary(Unary::Not, node)) };
            let operands = formula.part(&nodes, root).operands;
            if let Some(&earlier) = roots.get(&operands) {
                root = push(&mut nodes, Op::Binary(Binary::Or, earlier, root));
            }
            roots.insert(operands, root);
        }
        // A formula that holds by an alternative with no signal in it has nothing to take apart.
        let parts = roots.values().map(|&root| formula.part(&nodes, root));
        let mut literals: Vec<Literal> =
            parts.filter(|part| !part.operands.is_empty()).map(Literal::new).collect();
        if literals.is_empty() {
            literals.push(Literal::new(formula.clone()));
        }
        Self { literals }
    }
}

impl Literal {
    fn new(formula: Lowered) -> Self {
        Self { false_when: Self::level(&formula), formula }
    }

    /// If a formula only reads a flag, the value of the flag that makes it false.
    pub fn level(formula: &Lowered) -> Option<bool> {
        match &formula.program.nodes[..] {
            [Node { op: Op::Input(_), .. }] => Some(false),
            [Node { op: Op::Input(_), .. }, Node { op: Op::Unary(Unary::Not, _), .. }] => Some(true),
            _ => None,
        }
    }

    pub fn has_constants(&self) -> bool {
        self.formula.parameters.iter().any(|parameter| matches!(parameter, Parameter::Mined(_)))
    }

    /// Whether it relates several signals, as `u == v + w` does and `stable(x)` does not.
    pub fn is_relation(&self) -> bool {
        self.formula.only_variable().is_none()
    }
}

/// The nodes whose disjunction the formula is, and whether each is taken as it is or negated.
fn alternatives(formula: &Lowered) -> Vec<(NodeId, bool)> {
    let mut pending = vec![(formula.program.root(), true)];
    let mut found = Vec::new();
    let mut seen = foldhash::HashSet::default();
    while let Some((node, is_positive)) = pending.pop() {
        match (&formula.program.nodes[node].op, is_positive) {
            _ if !seen.insert((node, is_positive)) => {}
            (&Op::Unary(Unary::Not, operand), _) => pending.push((operand, !is_positive)),
            (&Op::Binary(Binary::Or, a, b), true) | (&Op::Binary(Binary::And, a, b), false) => {
                pending.extend([(b, is_positive), (a, is_positive)]);
            }
            _ => found.push((node, is_positive)),
        }
    }
    found
}

fn push(nodes: &mut Vec<Node>, op: Op) -> NodeId {
    nodes.push(Node { op, kind: Kind::Boolean });
    nodes.len() - 1
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;
    use crate::testing;

    fn literals(text: &str) -> Vec<Lowered> {
        Property::of(&testing::lowered(text)).literals.into_iter().map(|literal| literal.formula).collect()
    }

    #[test]
    fn spellings_of_one_clause_have_the_same_literals() {
        let expected = literals("bVar0 -> nVar0 == 5");
        assert_eq!(expected.len(), 2);
        assert_eq!(literals("!bVar0 || nVar0 == 5"), expected);
        assert_eq!(literals("!(bVar0 && nVar0 != 5)"), expected);
        assert_eq!(literals("bVar0 && !bVar1 |=> bVar0"), literals("!past(bVar0) || past(bVar1) || bVar0"));
    }

    #[test]
    fn alternatives_on_the_same_operands_are_one_literal() {
        assert_eq!(
            literals("nVar0 == 1 || bVar0 || nVar0 == 2").iter().map(|it| it.operands.len()).collect_vec(),
            [1, 1]
        );
        assert_eq!(literals("bVar0 == (bVar1 || bVar2)").len(), 1);
    }
}
