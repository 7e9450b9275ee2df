//! Checks a formula's types, and lowers it to a program.

use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;
use smallvec::SmallVec;

use super::monitor::{self, Monitor, Watch};
use super::program::{Binary, Comparison, Node, NodeId, Op, Program, Unary, needed_for};
use super::syntax::{Expr, Fault, Function, Head, Infix, Pattern, Prefix, build};
use crate::trace::text_code;
use crate::value::{Kind, Value};

/// How far back a formula may look.
pub const MAX_DELAY: usize = 1024;
/// Values in a mined set.
pub const MAX_MEMBERS: usize = 8;
/// Monitors inside the arguments of monitors, and theirs in turn.
const MAX_NESTED_MONITORS: usize = 8;
/// The `variable` of an operand that reads the first of a formula's monitors.
const FIRST_MONITOR: usize = 1 << 30;
/// Nodes that lowering may visit. Nested `stable` and `rose` double the count at each level.
const MAX_VISITS: usize = 1 << 20;

/// A program's input: the value of a variable or a monitor, `delay` instants ago.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Operand {
    pub variable: usize,
    pub delay: usize,
}

/// Where a program's parameter comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Parameter {
    Width {
        variable: usize,
    },
    /// A mined constant, or a member of the mined set.
    Mined(usize),
}

/// A program, and what its inputs and parameters stand for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Lowered {
    pub program: Arc<Program>,
    pub operands: Vec<Operand>,
    pub parameters: Vec<Parameter>,
    pub monitors: Vec<Monitor>,
}

impl Lowered {
    /// The monitor that an operand reads, unless it reads a variable.
    pub fn monitor(&self, operand: &Operand) -> Option<&Monitor> {
        self.monitors.get(operand.variable.checked_sub(FIRST_MONITOR)?)
    }

    /// The variable that every operand reads, if there is just one.
    pub fn only_variable(&self) -> Option<usize> {
        self.variables().exactly_one().ok()
    }

    /// The variables that it reads, rising.
    pub fn variables(&self) -> impl Iterator<Item = usize> + Clone {
        self.operands.iter().map(|operand| operand.variable).dedup()
    }

    /// The delays at which it reads a variable, rising.
    pub fn delays(&self, variable: usize) -> impl Iterator<Item = usize> + Clone {
        self.operands.iter().filter(move |operand| operand.variable == variable).map(|operand| operand.delay)
    }

    /// How many instants it looks back.
    pub fn depth(&self) -> usize {
        self.operands.iter().map(|operand| operand.delay).max().unwrap_or(0)
    }

    /// The values of its parameters, given the mined constants and each variable's width.
    pub fn arguments(&self, constants: &[Value], width: impl Fn(usize) -> u32) -> SmallVec<[Value; 2]> {
        let value = |parameter: &Parameter| match *parameter {
            Parameter::Width { variable } => Value::int(width(variable)),
            // A set with room to spare repeats its last member.
            Parameter::Mined(index) => constants[index.min(constants.len() - 1)].clone(),
        };
        self.parameters.iter().map(value).collect()
    }

    /// The formula that ends in `root`, a node of `nodes`, with only the operands and parameters that it
    /// needs. `nodes` are this program's, with any more after them.
    pub fn part(&self, nodes: &[Node], root: NodeId) -> Self {
        let needed = needed_for(nodes, &[root]);
        let input = |&id: &NodeId| if let Op::Input(input) = nodes[id].op { Some(input) } else { None };
        let inputs = needed.iter().filter_map(input).sorted().collect_vec();
        let mut parameters = Vec::new();
        let mut kept = Vec::new();
        for &id in &needed {
            let op = match nodes[id].op {
                Op::Input(input) => Op::Input(inputs.partition_point(|&other| other < input)),
                Op::Parameter(index) => Op::Parameter(position_or_push(&mut parameters, index)),
                ref op => op.map_operands(|operand| needed.partition_point(|&other| other < operand)),
            };
            kept.push(Node { op, kind: nodes[id].kind });
        }
        let program = Program {
            inputs: inputs.iter().map(|&input| self.program.inputs[input]).collect(),
            parameters: parameters.iter().map(|&index| self.program.parameters[index]).collect(),
            nodes: kept,
        };
        Self {
            program: Arc::new(program),
            operands: inputs.iter().map(|&input| self.operands[input]).collect(),
            parameters: parameters.iter().map(|&index| self.parameters[index]).collect(),
            monitors: self.monitors.clone(),
        }
    }
}

/// Builds one program from any number of expressions over the same variables.
pub struct Lowering<'a> {
    kinds: &'a [Kind],
    /// The kind of every mined constant.
    mined: Kind,
    tolerance: f64,
    nodes: Vec<Node>,
    shared: HashMap<Node, NodeId>,
    operands: Vec<Operand>,
    parameters: Vec<Parameter>,
    monitors: Vec<Monitor>,
    delay: usize,
    /// The part of all delays so far that `past` and its kin make up, and not windows.
    looked_back: usize,
    /// The calls of `last` around the expression at hand, outermost first, each with the delay outside it.
    captures: Vec<(Arc<Expr>, usize)>,
    /// How many monitors the whole program is an argument of.
    nesting: usize,
    visits: usize,
}

type MaybeNode = Result<NodeId, Fault>;

impl<'a> Lowering<'a> {
    pub fn new(kinds: &'a [Kind], mined: Kind, tolerance: f64) -> Self {
        Self {
            kinds,
            mined,
            tolerance,
            nodes: Vec::new(),
            shared: HashMap::default(),
            operands: Vec::new(),
            parameters: Vec::new(),
            monitors: Vec::new(),
            delay: 0,
            looked_back: 0,
            captures: Vec::new(),
            nesting: 0,
            visits: 0,
        }
    }

    pub fn kind(&self, node: NodeId) -> Kind {
        self.nodes[node].kind
    }

    /// The program that computes `roots` and ends in the last of them, and where they are in it.
    pub fn finish(&self, roots: &[NodeId]) -> (Lowered, Vec<NodeId>) {
        let mut operands = self.operands.clone();
        operands.sort();
        let (mut nodes, mut moved) = (Vec::new(), vec![0; self.nodes.len()]);
        for id in needed_for(&self.nodes, roots) {
            let node = &self.nodes[id];
            let op = match node.op {
                Op::Input(input) => {
                    Op::Input(operands.partition_point(|operand| *operand < self.operands[input]))
                }
                ref op => op.map_operands(|operand| moved[operand]),
            };
            moved[id] = nodes.len();
            nodes.push(Node { op, kind: node.kind });
        }
        let kind_of = |parameter: &Parameter| {
            if let Parameter::Mined(_) = parameter { self.mined } else { Kind::Integer }
        };
        let program = Program {
            inputs: operands.iter().map(|operand| self.kind_of(operand.variable)).collect(),
            parameters: self.parameters.iter().map(kind_of).collect(),
            nodes,
        };
        let lowered = Lowered {
            program: Arc::new(program),
            operands,
            parameters: self.parameters.clone(),
            monitors: self.monitors.clone(),
        };
        (lowered, roots.iter().map(|&root| moved[root]).collect())
    }

    pub fn boolean(&mut self, expr: &Expr) -> MaybeNode {
        let node = self.value(expr)?;
        match (self.kind(node), &expr.head) {
            (Kind::Boolean, _) => Ok(node),
            (Kind::Integer, Head::Literal(value)) if [0.0, 1.0].contains(&value.to_real()) => {
                Ok(self.literal(Value::Bool(value.to_real() == 1.0)))
            }
            _ => expr.fault("expected a boolean, but this is a number; compare it, as in `x != 0`"),
        }
    }

    pub fn number(&mut self, expr: &Expr) -> MaybeNode {
        self.value(expr).map(|node| self.widen(node, Kind::Integer))
    }

    pub fn integer(&mut self, expr: &Expr) -> MaybeNode {
        let node = self.number(expr)?;
        if self.kind(node) == Kind::Real {
            expr.fault("expected an integer, but this is a real")
        } else {
            Ok(node)
        }
    }

    pub fn widen(&mut self, node: NodeId, kind: Kind) -> NodeId {
        match self.kind(node) {
            Kind::Boolean if kind > Kind::Boolean => {
                let integer = self.unary(Unary::ToInteger, node, Kind::Integer);
                self.widen(integer, kind)
            }
            Kind::Integer if kind == Kind::Real => self.unary(Unary::ToReal, node, Kind::Real),
            _ => node,
        }
    }

    pub fn value(&mut self, expr: &Expr) -> MaybeNode {
        self.visits += 1;
        if self.visits > MAX_VISITS {
            return expr.fault("too deep: this formula expands to too many operations");
        }
        let args = &expr.args[..];
        match expr.head {
            Head::Literal(ref value) => Ok(self.literal(value.clone())),
            Head::Text(ref text) => Ok(self.literal(Value::int(text_code(text)))),
            Head::Name { .. } => expr.fault("this name is not resolved"),
            Head::Variable(_) => self.column(expr),
            Head::Window | Head::Sequence => expr.fault("this window is not rewritten"),
            Head::Constant(index) => Ok(self.parameter(Parameter::Mined(index), self.mined)),
            Head::Prefix(op) => self.prefix(op, &args[0]),
            Head::Infix(op) => self.infix(op, &args[0], &args[1]),
            Head::Conditional => {
                let (condition, a, b) =
                    (self.boolean(&args[0])?, self.value(&args[1])?, self.value(&args[2])?);
                let kind = self.kind(a).max(self.kind(b));
                let op = Op::Select(condition, self.widen(a, kind), self.widen(b, kind));
                Ok(self.add(op, kind))
            }
            Head::Call(function) => self.call(function, expr),
            Head::Bits => self.bits(expr),
            Head::In => {
                let value = self.value(&args[0])?;
                let members: Vec<NodeId> = match args[1].head {
                    Head::Constant(_) => (0..MAX_MEMBERS)
                        .map(|index| self.parameter(Parameter::Mined(index), self.mined))
                        .collect(),
                    _ => args[1..].iter().map(|member| self.value(member)).collect::<Result<_, _>>()?,
                };
                let tests: Vec<NodeId> =
                    members.into_iter().map(|member| self.equal(value, member)).collect();
                Ok(self.chain(Binary::Or, &tests))
            }
        }
    }

    fn prefix(&mut self, op: Prefix, operand: &Expr) -> MaybeNode {
        let node = if op == Prefix::Not { self.boolean(operand)? } else { self.value(operand)? };
        Ok(match (op, self.kind(node)) {
            (Prefix::Minus, kind) => {
                let number = self.widen(node, Kind::Integer);
                self.unary(Unary::Negate, number, kind.max(Kind::Integer))
            }
            (_, Kind::Boolean) => self.not(node),
            (_, Kind::Integer) => self.unary(Unary::BitNot, node, Kind::Integer),
            (_, Kind::Real) => return operand.fault("expected an integer, but this is a real"),
        })
    }

    fn infix(&mut self, op: Infix, left: &Expr, right: &Expr) -> MaybeNode {
        use Infix::*;
        let (a, b) = match op {
            ImpliesNext => (self.earlier(1, left, Self::boolean)?, self.boolean(right)?),
            Implies | Or | And => (self.boolean(left)?, self.boolean(right)?),
            _ => (self.value(left)?, self.value(right)?),
        };
        let kind = self.kind(a).max(self.kind(b));
        if kind == Kind::Real && matches!(op, BitOr | BitXor | BitAnd | ShiftLeft | ShiftRight) {
            let real = if self.kind(a) == Kind::Real { left } else { right };
            return real.fault(format!("`{}` needs integers, but this is a real", op.symbol()));
        }
        Ok(match op {
            Implies | ImpliesNext => {
                let unless = self.not(a);
                self.logic(Binary::Or, unless, b)
            }
            Or => self.logic(Binary::Or, a, b),
            And => self.logic(Binary::And, a, b),
            BitXor if kind == Kind::Boolean => self.logic(Binary::Xor, a, b),
            BitOr | BitAnd if kind == Kind::Boolean => {
                // These do not short-circuit. Each order of `&&` or `||` needs one side's value.
                let lazy = if op == BitOr { Binary::Or } else { Binary::And };
                let (forward, backward) = (self.logic(lazy, a, b), self.logic(lazy, b, a));
                if self.is_total(a) && self.is_total(b) {
                    forward
                } else {
                    let other = if op == BitOr { Binary::And } else { Binary::Or };
                    self.logic(other, forward, backward)
                }
            }
            BitOr => self.arithmetic(Binary::BitOr, a, b),
            BitXor => self.arithmetic(Binary::BitXor, a, b),
            BitAnd => self.arithmetic(Binary::BitAnd, a, b),
            Equal => self.equal(a, b),
            NotEqual => {
                let equal = self.equal(a, b);
                self.not(equal)
            }
            Less => self.compare(Comparison::Less, a, b),
            LessEqual => self.compare(Comparison::LessEqual, a, b),
            Greater => self.compare(Comparison::Less, b, a),
            GreaterEqual => self.compare(Comparison::LessEqual, b, a),
            ShiftLeft => self.arithmetic(Binary::ShiftLeft, a, b),
            ShiftRight => self.arithmetic(Binary::ShiftRight, a, b),
            Add => self.arithmetic(Binary::Add, a, b),
            Subtract => self.arithmetic(Binary::Subtract, a, b),
            Multiply => self.arithmetic(Binary::Multiply, a, b),
            Divide => self.arithmetic(Binary::Divide, a, b),
            Remainder => self.arithmetic(Binary::Remainder, a, b),
        })
    }

    fn call(&mut self, function: Function, expr: &Expr) -> MaybeNode {
        let args = &expr.args[..];
        let each =
            |this: &mut Self, lower: fn(&mut Self, &Expr) -> MaybeNode| -> Result<Vec<NodeId>, Fault> {
                args.iter().map(|arg| lower(this, arg)).collect()
            };
        let on_real = |this: &mut Self, op: Unary| {
            let real = this.value(&args[0]).map(|node| this.widen(node, Kind::Real))?;
            Ok(this.unary(op, real, Kind::Real))
        };
        let mut fold = |op: Binary, lower| each(self, lower).map(|nodes| self.chain(op, &nodes));
        match function {
            Function::Min => fold(Binary::Min, Self::number),
            Function::Max => fold(Binary::Max, Self::number),
            Function::Pow => fold(Binary::Power, Self::number),
            Function::Wrap => fold(Binary::Wrap, Self::integer),
            Function::Signed => fold(Binary::Signed, Self::integer),
            Function::Abs => self.number(&args[0]).map(|node| self.unary(Unary::Abs, node, self.kind(node))),
            Function::Popcount => self.popcount(&args[0]),
            Function::Onehot | Function::Onehot0 => {
                let ones = match args {
                    [bits] => self.popcount(bits)?,
                    _ => each(self, Self::boolean).map(|flags| self.chain(Binary::Add, &flags))?,
                };
                let one = self.literal(Value::int(1));
                Ok(self.compare(
                    if function == Function::Onehot { Comparison::Equal } else { Comparison::LessEqual },
                    ones,
                    one,
                ))
            }
            Function::Width => match args[0].head {
                Head::Variable(variable) if self.kinds[variable] != Kind::Real => {
                    self.column(&args[0])?;
                    Ok(self.parameter(Parameter::Width { variable }, Kind::Integer))
                }
                _ => args[0].fault("`width` takes a boolean or integer signal"),
            },
            Function::Sqrt => on_real(self, Unary::Sqrt),
            Function::Log => on_real(self, Unary::Log),
            Function::Exp => on_real(self, Unary::Exp),
            Function::Past => {
                let delay = args.get(1).map_or(Ok(1), |count| self.fixed_count(count))?;
                self.earlier(delay, &args[0], Self::value)
            }
            Function::Rose | Function::Fell => {
                let (before, now) = (self.earlier(1, &args[0], Self::boolean)?, self.boolean(&args[0])?);
                let (high, low) = if function == Function::Rose { (now, before) } else { (before, now) };
                let low = self.not(low);
                Ok(self.logic(Binary::And, high, low))
            }
            Function::Stable => {
                let stable = |this: &mut Self, arg: &Expr| {
                    let (now, before) = (this.value(arg)?, this.earlier(1, arg, Self::value)?);
                    Ok(this.equal(now, before))
                };
                each(self, stable).map(|tests| self.chain(Binary::And, &tests))
            }
            Function::Ago => {
                let instants = self.fixed_count(&args[1])?;
                self.delayed(instants, &args[0], Self::boolean)
            }
            Function::Last | Function::Oldest => self.captured(expr),
            Function::Inorder => self.value(&monitor::inorder(expr)),
            Function::Known if args.len() > 1 => {
                let known = |this: &mut Self, arg: &Expr| {
                    this.column(&arg.with(Head::Call(Function::Known), vec![Arc::new(arg.clone())]))
                };
                each(self, known).map(|tests| self.chain(Binary::And, &tests))
            }
            Function::Times | Function::Within | Function::Known | Function::AfterReset | Function::Gated => {
                self.column(expr)
            }
        }
    }

    fn popcount(&mut self, bits: &Expr) -> MaybeNode {
        self.integer(bits).map(|node| self.unary(Unary::Popcount, node, Kind::Integer))
    }

    fn bits(&mut self, expr: &Expr) -> MaybeNode {
        let (value, high) = (self.integer(&expr.args[0])?, self.integer(&expr.args[1])?);
        let low = expr.args.get(2).map_or(Ok(high), |low| self.integer(low))?;
        let fixed = |node: NodeId| self.fixed(node).map(Value::to_real);
        if fixed(low).is_some_and(|low| low < 0.0 || fixed(high).is_some_and(|high| high < low)) {
            return expr.fault("bits count from 0 at the low end, and a range is written `[high:low]`");
        }
        let one = self.literal(Value::int(1));
        let shifted = if self.fixed(low) == Some(&Value::int(0)) {
            value
        } else {
            self.arithmetic(Binary::ShiftRight, value, low)
        };
        if expr.args.len() == 2 {
            let bit = self.arithmetic(Binary::BitAnd, shifted, one);
            return Ok(self.equal(bit, one));
        }
        let span = self.arithmetic(Binary::Subtract, high, low);
        let count = self.arithmetic(Binary::Add, span, one);
        Ok(self.arithmetic(Binary::Wrap, shifted, count))
    }

    fn fixed_count(&mut self, expr: &Expr) -> Result<usize, Fault> {
        let node = self.integer(expr)?;
        let count = self.fixed(node).and_then(Value::to_int).and_then(|int| u32::try_from(int).ok());
        count.map_or_else(|| expr.fault("expected a fixed number of instants"), |count| Ok(count as usize))
    }

    fn earlier(
        &mut self,
        instants: usize,
        expr: &Expr,
        lower: fn(&mut Self, &Expr) -> MaybeNode,
    ) -> MaybeNode {
        if instants > MAX_DELAY - self.looked_back {
            return expr.fault(format!("a formula may look back {MAX_DELAY} instants at most"));
        }
        self.looked_back += instants;
        let node = self.delayed(instants, expr, lower);
        self.looked_back -= instants;
        node
    }

    fn delayed(
        &mut self,
        instants: usize,
        expr: &Expr,
        lower: fn(&mut Self, &Expr) -> MaybeNode,
    ) -> MaybeNode {
        require_column(expr)?;
        self.delay += instants;
        let node = lower(self, expr);
        self.delay -= instants;
        node
    }

    /// `last(a + b, go)` becomes `last(a, go) + last(b, go)`, so that a monitor holds only what fits a column.
    fn captured(&mut self, call: &Expr) -> MaybeNode {
        require_column(&call.args[0])?;
        self.captures.push((Arc::new(call.clone()), std::mem::take(&mut self.delay)));
        let node = self.value(&call.args[0]);
        self.delay = self.captures.pop().map_or(0, |(_, delay)| delay);
        node
    }

    /// Reads a variable or a monitor, through the delays and the calls of `last` around it.
    fn column(&mut self, expr: &Expr) -> MaybeNode {
        let mut read = Arc::new(expr.clone());
        let mut delay = self.delay;
        for (call, outer_delay) in self.captures.iter().rev() {
            let conditions = call.args[1..].iter().cloned();
            read = call
                .with(call.head.clone(), [build::past(read, delay)].into_iter().chain(conditions).collect());
            delay = *outer_delay;
        }
        let variable = match read.head {
            Head::Variable(variable) => variable,
            _ => {
                let monitor = self.monitor(&read)?;
                FIRST_MONITOR + position_or_push(&mut self.monitors, monitor)
            }
        };
        let index = position_or_push(&mut self.operands, Operand { variable, delay });
        Ok(self.add(Op::Input(index), self.kind_of(variable)))
    }

    fn monitor(&mut self, call: &Expr) -> Result<Monitor, Fault> {
        if self.nesting == MAX_NESTED_MONITORS {
            return call
                .fault("too deep: `times`, `last` and their kin may be nested 8 deep, and `inorder` 4");
        }
        let (call, variables) = call.renumbered();
        let (watch, values) = match call.head {
            Head::Call(Function::Times) => (Watch::Times, 0),
            Head::Call(Function::Last) => (Watch::Last, 1),
            Head::Call(Function::Oldest) => (Watch::Oldest, 1),
            Head::Call(Function::Within) => (Watch::Within(self.fixed_count(&call.args[1])?), 0),
            Head::Call(Function::Known) => (Watch::Known, 1),
            Head::Call(Function::Gated) => (Watch::Gated, 0),
            _ => (Watch::AfterReset, 0),
        };
        let count = if let Watch::Within(_) = watch { 1 } else { call.args.len() };

        let kinds = variables.iter().map(|&variable| self.kinds[variable]).collect_vec();
        let mut args = Vec::new();
        for (place, arg) in call.args[..count].iter().enumerate() {
            let mut inner = Lowering::new(&kinds, self.mined, self.tolerance);
            inner.nesting = self.nesting + 1;
            inner.visits = self.visits;
            let root = if place < values { inner.value(arg) } else { inner.boolean(arg) }?;
            self.visits = inner.visits;
            args.push(inner.finish(&[root]).0);
        }
        let kind = match watch {
            Watch::Times => Kind::Integer,
            Watch::Last | Watch::Oldest => args[0].program.inputs[0],
            _ => Kind::Boolean,
        };
        Ok(Monitor { watch, kind, args, pattern: Pattern::of(&call), variables })
    }

    fn kind_of(&self, variable: usize) -> Kind {
        variable
            .checked_sub(FIRST_MONITOR)
            .map_or_else(|| self.kinds[variable], |index| self.monitors[index].kind)
    }

    fn parameter(&mut self, parameter: Parameter, kind: Kind) -> NodeId {
        let index = position_or_push(&mut self.parameters, parameter);
        self.add(Op::Parameter(index), kind)
    }

    fn equal(&mut self, a: NodeId, b: NodeId) -> NodeId {
        if self.kind(a).max(self.kind(b)) == Kind::Boolean {
            let differ = self.logic(Binary::Xor, a, b);
            self.not(differ)
        } else if self.tolerance > 0.0 && (self.is_computed_real(a) || self.is_computed_real(b)) {
            let (a, b) = (self.widen(a, Kind::Real), self.widen(b, Kind::Real));
            self.logic(Binary::Close(self.tolerance.to_bits()), a, b)
        } else {
            self.compare(Comparison::Equal, a, b)
        }
    }

    fn compare(&mut self, comparison: Comparison, a: NodeId, b: NodeId) -> NodeId {
        let (a, b) = (self.widen(a, Kind::Integer), self.widen(b, Kind::Integer));
        self.logic(Binary::Compare(comparison), a, b)
    }

    /// Whether the node is a real that arithmetic may have rounded. Choosing among reals does not.
    fn is_computed_real(&self, node: NodeId) -> bool {
        self.any_below(node, |node| match node.op {
            _ if node.kind != Kind::Real => Some(false),
            Op::Unary(Unary::Negate | Unary::Abs | Unary::ToReal, _) => None,
            Op::Binary(Binary::Min | Binary::Max, ..) | Op::Select(..) => None,
            Op::Unary(..) | Op::Binary(..) => Some(true),
            _ => Some(false),
        })
    }

    /// Whether the node plainly always has a value.
    fn is_total(&self, node: NodeId) -> bool {
        !self.any_below(node, |node| match node.op {
            Op::Unary(..) | Op::Binary(..) if node.kind != Kind::Boolean => Some(true),
            _ => None,
        })
    }

    /// Searches down from `root`, into the operands of each node on which `decide` gives `None`.
    fn any_below(&self, root: NodeId, decide: impl Fn(&Node) -> Option<bool>) -> bool {
        let (mut pending, mut seen) = (vec![root], foldhash::HashSet::default());
        while let Some(id) = pending.pop() {
            match decide(&self.nodes[id]) {
                Some(true) => return true,
                Some(false) => {}
                None => pending
                    .extend(self.nodes[id].op.operands().into_iter().filter(|&operand| seen.insert(operand))),
            }
        }
        false
    }

    fn chain(&mut self, op: Binary, nodes: &[NodeId]) -> NodeId {
        let is_logic = matches!(op, Binary::And | Binary::Or);
        nodes[1..]
            .iter()
            .fold(nodes[0], |a, &b| if is_logic { self.logic(op, a, b) } else { self.arithmetic(op, a, b) })
    }

    fn arithmetic(&mut self, op: Binary, a: NodeId, b: NodeId) -> NodeId {
        let kind = self.kind(a).max(self.kind(b)).max(Kind::Integer);
        let op = Op::Binary(op, self.widen(a, kind), self.widen(b, kind));
        self.add(op, kind)
    }

    fn logic(&mut self, op: Binary, a: NodeId, b: NodeId) -> NodeId {
        self.add(Op::Binary(op, a, b), Kind::Boolean)
    }

    fn not(&mut self, node: NodeId) -> NodeId {
        match self.nodes[node].op {
            Op::Unary(Unary::Not, operand) => operand,
            _ => self.unary(Unary::Not, node, Kind::Boolean),
        }
    }

    fn unary(&mut self, op: Unary, operand: NodeId, kind: Kind) -> NodeId {
        self.add(Op::Unary(op, operand), kind)
    }

    fn literal(&mut self, value: Value) -> NodeId {
        let kind = value.kind();
        self.add(Op::Literal(value), kind)
    }

    fn fixed(&self, node: NodeId) -> Option<&Value> {
        if let Op::Literal(value) = &self.nodes[node].op { Some(value) } else { None }
    }

    /// Folds constants, and shares equal nodes. A real is not folded: it must still count as computed.
    fn add(&mut self, op: Op, kind: Kind) -> NodeId {
        let folded = match op {
            Op::Unary(op, a) if kind != Kind::Real || op == Unary::ToReal => {
                self.fixed(a).and_then(|a| op.apply(a))
            }
            Op::Binary(op, a, b) if kind != Kind::Real => {
                self.fixed(a).zip(self.fixed(b)).and_then(|(a, b)| op.apply(a, b))
            }
            _ => None,
        };
        let node = Node { op: folded.map_or(op, Op::Literal), kind };
        *self.shared.entry(node).or_insert_with_key(|node| {
            self.nodes.push(node.clone());
            self.nodes.len() - 1
        })
    }
}

fn require_column(expr: &Expr) -> Result<(), Fault> {
    let is_column = |node: &Expr| match node.head {
        Head::Call(function) => function.is_monitor(),
        ref head => matches!(head, Head::Variable(_)),
    };
    if expr.walk().any(is_column) { Ok(()) } else { expr.fault("this reads no signal, so it has no past") }
}

pub fn position_or_push<T: PartialEq>(items: &mut Vec<T>, item: T) -> usize {
    items.iter().position(|other| *other == item).unwrap_or_else(|| {
        items.push(item);
        items.len() - 1
    })
}
