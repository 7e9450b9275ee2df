//! A template with every type settled: the only form of it that an engine sees.
//!
//! Names, functions, time and mined constants are gone. `past(x)` is just another input, which a
//! candidate binds to a delayed column, and a mined constant or `width(x)` is a parameter.

use std::cmp::Ordering;

use smallvec::SmallVec;

use crate::value::{Kind, Value};

/// A position in [`Program::nodes`].
pub type NodeId = usize;

/// A boolean expression as a flat list: operands first, shared where equal, the root last.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Program {
    /// The kinds of the columns that a candidate binds; at least one.
    pub inputs: Vec<Kind>,
    /// The kinds of the values that a candidate binds: integers or reals.
    pub parameters: Vec<Kind>,
    pub nodes: Vec<Node>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    pub op: Op,
    pub kind: Kind,
}

/// A node has no value when an operand has none, except as [`Binary::And`], [`Binary::Or`] and
/// [`Op::Select`] say. `template::scalar` specifies each operation.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Input(usize),
    Parameter(usize),
    Literal(Value),
    Unary(Unary, NodeId),
    Binary(Binary, NodeId, NodeId),
    /// `condition ? a : b`, where only the chosen side needs a value. The sides are of one kind.
    Select(NodeId, NodeId, NodeId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Unary {
    // On a boolean.
    Not,
    ToInteger,
    // On an integer or a real.
    Negate,
    Abs,
    // On an integer.
    BitNot,
    Popcount,
    ToReal,
    // On a real.
    Sqrt,
    Log,
    Exp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Binary {
    // On booleans. The right side of `And` and `Or` needs no value when the left decides.
    And,
    Or,
    Xor,
    // On two integers or two reals.
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Power,
    Min,
    Max,
    // On integers. `Wrap` and `Signed` keep as many low bits as their right side says.
    BitAnd,
    BitOr,
    BitXor,
    ShiftLeft,
    ShiftRight,
    Wrap,
    Signed,
    /// Exact, on two numbers of which either may be real.
    Compare(Comparison),
    /// Equality of two reals within a relative tolerance, held as the bits of an `f64`.
    Close(u64),
}

/// `>`, `>=` and `!=` are written with these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Comparison {
    Equal,
    Less,
    LessEqual,
}

impl Comparison {
    pub fn accepts(self, order: Ordering) -> bool {
        match self {
            Self::Equal => order.is_eq(),
            Self::Less => order.is_lt(),
            Self::LessEqual => order.is_le(),
        }
    }
}

impl Op {
    pub fn operands(&self) -> SmallVec<[NodeId; 3]> {
        match *self {
            Self::Input(_) | Self::Parameter(_) | Self::Literal(_) => SmallVec::new(),
            Self::Unary(_, a) => SmallVec::from_slice(&[a]),
            Self::Binary(_, a, b) => SmallVec::from_slice(&[a, b]),
            Self::Select(condition, a, b) => SmallVec::from_slice(&[condition, a, b]),
        }
    }

    /// The same operation on other operands.
    pub fn map_operands(&self, mut renumber: impl FnMut(NodeId) -> NodeId) -> Self {
        match *self {
            Self::Unary(op, a) => Self::Unary(op, renumber(a)),
            Self::Binary(op, a, b) => Self::Binary(op, renumber(a), renumber(b)),
            Self::Select(condition, a, b) => Self::Select(renumber(condition), renumber(a), renumber(b)),
            _ => self.clone(),
        }
    }
}

impl Program {
    /// That two inputs of one kind are exactly equal.
    pub fn equality(kind: Kind) -> Self {
        let mut program = Self { inputs: vec![kind; 2], parameters: Vec::new(), nodes: Vec::new() };
        program.push(Op::Input(0), kind);
        program.push(Op::Input(1), kind);
        if kind == Kind::Boolean {
            program.push(Op::Binary(Binary::Xor, 0, 1), kind);
            program.push(Op::Unary(Unary::Not, 2), kind);
        } else {
            program.push(Op::Binary(Binary::Compare(Comparison::Equal), 0, 1), Kind::Boolean);
        }
        program
    }

    pub fn root(&self) -> NodeId {
        self.nodes.len() - 1
    }

    /// The program with parameters for its numbers, whose values it adds to `parameters`. Counts of
    /// bits stay, as they decide how wide the arithmetic is.
    pub fn with_literals_as(&self, parameters: &mut impl Extend<Value>) -> Self {
        use Binary::*;
        let (mut general, mut is_count) = (self.clone(), vec![false; self.nodes.len()]);
        for node in &self.nodes {
            if let Op::Binary(ShiftLeft | ShiftRight | Wrap | Signed | Power, _, count) = node.op {
                is_count[count] = true;
            }
        }
        for (node, is_count) in general.nodes.iter_mut().zip(is_count) {
            if let (Op::Literal(value), false) = (&node.op, is_count || node.kind == Kind::Boolean) {
                parameters.extend([value.clone()]);
                node.op = Op::Parameter(general.parameters.len());
                general.parameters.push(node.kind);
            }
        }
        general
    }

    /// Adds a node, which becomes the root.
    pub fn push(&mut self, op: Op, kind: Kind) {
        self.nodes.push(Node { op, kind });
    }

    /// The nodes that `roots` need, themselves included, rising.
    pub fn needed_for(&self, roots: &[NodeId]) -> Vec<NodeId> {
        needed_for(&self.nodes, roots)
    }
}

pub(super) fn needed_for(nodes: &[Node], roots: &[NodeId]) -> Vec<NodeId> {
    let mut needed = vec![false; nodes.len()];
    roots.iter().for_each(|&root| needed[root] = true);
    for (id, node) in nodes.iter().enumerate().rev() {
        if needed[id] {
            node.op.operands().into_iter().for_each(|operand| needed[operand] = true);
        }
    }
    (0..nodes.len()).filter(|&id| needed[id]).collect()
}
