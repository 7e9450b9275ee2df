//! The static analysis: what each value, and control itself, may vary with.
//!
//! It follows data and control dependence through a kernel, entering each call with its caller's
//! marks and repeating each loop until nothing changes. The rules are WGSL's own, which naga does not
//! enforce for barriers.

use foldhash::HashSet;
use naga::{
    AddressSpace, Barrier, Block, CollectiveOperation, EntryPoint, Expression, Function, GatherMode, Handle,
    Module, Span, Statement, StorageAccess, SwitchCase, TypeInner,
};

use super::fault::{Fault, FaultKind, Place};
use super::mark::{Agreement, Exits, Mark, Marked, Path, Target, Variables, given, merge, own};
use super::source::start;
use crate::error::{Result, bail};

/// How deep blocks and calls may nest, which bounds the stack.
const MAX_DEPTH: usize = 256;

/// Calls are followed each time they are met, so a small source can ask for endless work.
const MAX_STEPS: usize = 1 << 26;

#[derive(Default)]
pub struct Analysis {
    pub faults: Vec<Fault>,
    pub barriers: Vec<Span>,
    /// Where the accesses start whose address, or whether they happen, depends on loaded data.
    pub data_dependent: HashSet<usize>,
}

/// Analyses an entry point. With `only`, reports on that function and all that it calls.
pub fn analyse(module: &Module, entry: &EntryPoint, only: Option<&str>) -> Result<Analysis> {
    let mut walk = Walk { module, only, analysis: Analysis::default(), steps: 0, depth: 0 };
    let arguments =
        entry.function.arguments.iter().map(|argument| Marked::plain(given(argument.binding.as_ref())));
    let mut variables = vec![Mark::UNIFORM; module.global_variables.len()];
    walk.call(&entry.function, arguments.collect(), Mark::UNIFORM, &mut variables, None)?;
    walk.analysis.barriers.sort_by_key(|&span| start(span));
    Ok(walk.analysis)
}

struct Activation<'a> {
    function: &'a Function,
    is_entry: bool,
    observed: bool,
    values: Vec<Marked>,
    result: Mark,
}

impl Activation<'_> {
    fn mark(&self, expression: Handle<Expression>) -> Mark {
        self.values[expression.index()].mark
    }

    fn condition(&self, expression: Handle<Expression>) -> Mark {
        Mark { condition: self.function.expressions.get_span(expression), ..self.mark(expression) }
    }

    fn set(&mut self, expression: Handle<Expression>, mark: Mark) {
        self.values[expression.index()] = Marked::plain(mark);
    }
}

struct Walk<'a> {
    module: &'a Module,
    only: Option<&'a str>,
    analysis: Analysis,
    steps: usize,
    depth: usize,
}

impl<'a> Walk<'a> {
    fn call(
        &mut self,
        function: &'a Function,
        arguments: Vec<Marked>,
        control: Mark,
        variables: &mut Variables,
        caller: Option<&Activation>,
    ) -> Result<Mark> {
        let first_local = variables.len();
        let values = function.expressions.iter().map(|(_, expression)| match *expression {
            Expression::FunctionArgument(index) => arguments[index as usize],
            Expression::LocalVariable(local) => own(first_local + local.index()),
            Expression::GlobalVariable(global) => match self.module.global_variables[global].space {
                AddressSpace::Private => own(global.index()),
                AddressSpace::Storage { access } if !access.contains(StorageAccess::STORE) => {
                    Marked::plain(Mark::UNIFORM)
                }
                AddressSpace::Uniform | AddressSpace::Immediate => Marked::plain(Mark::UNIFORM),
                _ => Marked { mark: Mark::UNIFORM, target: Target::Shared },
            },
            _ => Marked::plain(Mark::UNIFORM),
        });
        let observed = self.only.is_none_or(|only| function.name.as_deref() == Some(only))
            || caller.is_some_and(|caller| caller.observed);
        let (values, is_entry) = (values.collect(), caller.is_none());
        let mut frame = Activation { function, is_entry, observed, values, result: Mark::UNIFORM };
        self.steps += function.expressions.len();

        let mut start = Path { control, variables: variables.clone() };
        start.variables.resize(first_local + function.local_variables.len(), Mark::UNIFORM);
        let mut exits = Exits::default();
        let mut end = self.block(&mut frame, &function.body, Some(start), &mut exits)?;
        merge(&mut end, exits.returned);
        if let Some(end) = end {
            variables.copy_from_slice(&end.variables[..first_local]);
        }
        Ok(frame.result)
    }

    /// Follows a path through a block; `None` stands for no path at all.
    fn block(
        &mut self,
        frame: &mut Activation<'a>,
        block: &Block,
        mut path: Option<Path>,
        exits: &mut Exits,
    ) -> Result<Option<Path>> {
        self.depth += 1;
        self.steps += 1 + path.as_ref().map_or(0, |path| path.variables.len() / 4);
        if self.depth > MAX_DEPTH {
            bail!("the kernel's blocks and calls nest more than {MAX_DEPTH} deep");
        }
        if self.steps > MAX_STEPS {
            bail!("the kernel is too large to analyse once its calls and loops are expanded");
        }
        for (statement, &span) in block.span_iter() {
            let Some(here) = path else { break };
            self.steps += 1;
            path = self.statement(frame, statement, span, here, exits)?;
        }
        self.depth -= 1;
        Ok(path)
    }

    fn statement(
        &mut self,
        frame: &mut Activation<'a>,
        statement: &Statement,
        span: Span,
        mut path: Path,
        exits: &mut Exits,
    ) -> Result<Option<Path>> {
        let control = path.control;
        let exit = match *statement {
            Statement::Block(ref block) => return self.block(frame, block, Some(path), exits),
            Statement::If { condition, ref accept, ref reject } => {
                path.control |= frame.condition(condition);
                let mut inner = Exits::default();
                let mut next = self.block(frame, accept, Some(path.clone()), &mut inner)?;
                merge(&mut next, self.block(frame, reject, Some(path), &mut inner)?);
                return Ok(exits.absorb(inner, control, next));
            }
            Statement::Switch { selector, ref cases } => {
                path.control |= frame.condition(selector);
                let (inner, next) = self.switch(frame, cases, &path)?;
                return Ok(exits.absorb(inner, control, next));
            }
            Statement::Loop { ref body, ref continuing, break_if } => {
                let (inner, next) = self.repeat(frame, body, continuing, break_if, path)?;
                return Ok(exits.absorb(inner, control, next));
            }
            Statement::Break => &mut exits.broken,
            Statement::Continue => &mut exits.continued,
            Statement::Return { value } => {
                frame.result |= control | value.map_or(Mark::UNIFORM, |value| frame.mark(value));
                &mut exits.returned
            }
            _ => return self.straight(frame, statement, span, &mut path).map(|()| Some(path)),
        };
        merge(exit, Some(path));
        Ok(None)
    }

    fn switch(
        &mut self,
        frame: &mut Activation<'a>,
        cases: &[SwitchCase],
        path: &Path,
    ) -> Result<(Exits, Option<Path>)> {
        let (mut inner, mut next, mut fallen) = (Exits::default(), None, None);
        for case in cases {
            merge(&mut fallen, Some(path.clone()));
            let end = self.block(frame, &case.body, fallen.take(), &mut inner)?;
            merge(if case.fall_through { &mut fallen } else { &mut next }, end);
        }
        merge(&mut next, inner.broken.take());
        Ok((inner, next))
    }

    fn repeat(
        &mut self,
        frame: &mut Activation<'a>,
        body: &Block,
        continuing: &Block,
        break_if: Option<Handle<Expression>>,
        mut top: Path,
    ) -> Result<(Exits, Option<Path>)> {
        loop {
            let mut inner = Exits::default();
            let mut end = self.block(frame, body, Some(top.clone()), &mut inner)?;
            let gone = inner.control();
            merge(&mut end, inner.continued.take());
            let end = end.map(|end| Path { control: end.control | gone, ..end });
            let mut end = self.block(frame, continuing, end, &mut inner)?;
            if let (Some(end), Some(condition)) = (&mut end, break_if) {
                end.control |= frame.condition(condition);
                merge(&mut inner.broken, Some(end.clone()));
            }
            let mut again = Some(top.clone());
            merge(&mut again, end);
            match again.filter(|again| again.control != top.control || again.variables != top.variables) {
                Some(again) => top = again,
                None => {
                    let next = inner.broken.take();
                    return Ok((inner, next));
                }
            }
        }
    }

    /// A statement that always goes on to the next.
    fn straight(
        &mut self,
        frame: &mut Activation<'a>,
        statement: &Statement,
        span: Span,
        path: &mut Path,
    ) -> Result<()> {
        let control = path.control;
        match *statement {
            Statement::Emit(ref range) => {
                for expression in range.clone() {
                    self.steps += 1;
                    frame.values[expression.index()] = self.expression(frame, expression, path);
                }
            }
            Statement::ControlBarrier(barrier) | Statement::MemoryBarrier(barrier) => {
                let narrow = barrier == Barrier::SUB_GROUP;
                self.barrier(
                    frame,
                    span,
                    control,
                    if narrow { Agreement::Subgroup } else { Agreement::Workgroup },
                );
            }
            Statement::WorkGroupUniformLoad { pointer, result } => {
                self.access(span, control | frame.mark(pointer));
                self.barrier(frame, span, control | frame.condition(pointer), Agreement::Workgroup);
                frame.set(result, Mark::LOADED);
            }
            Statement::Store { pointer, value } => {
                self.access(span, control | frame.mark(pointer));
                if let Target::Own { slot, whole } = frame.values[pointer.index()].target {
                    let kept = if whole { Mark::UNIFORM } else { path.variables[slot] };
                    path.variables[slot] = kept | control | frame.mark(pointer) | frame.mark(value);
                }
            }
            Statement::Atomic { pointer, result, .. } => {
                self.access(span, control | frame.mark(pointer));
                result.into_iter().for_each(|result| frame.set(result, Mark::VARYING | Mark::LOADED));
            }
            Statement::Call { function, ref arguments, result } => {
                let arguments = arguments.iter().map(|argument| frame.values[argument.index()]).collect();
                let function = &self.module.functions[function];
                let mark = self.call(function, arguments, control, &mut path.variables, Some(frame))?;
                result.into_iter().for_each(|result| frame.set(result, mark));
            }
            Statement::SubgroupBallot { result, predicate } => {
                frame.set(
                    result,
                    (control | predicate.map_or(control, |vote| frame.mark(vote))).per_subgroup(),
                );
            }
            Statement::SubgroupBallotFindBit { argument, result, .. } => {
                frame.set(result, frame.mark(argument))
            }
            Statement::SubgroupCollectiveOperation { collective_op, argument, result, .. } => {
                let mark = (control | frame.mark(argument)).per_subgroup();
                frame.set(
                    result,
                    if collective_op == CollectiveOperation::Reduce { mark } else { mark | Mark::VARYING },
                );
            }
            Statement::SubgroupGather { mode, argument, result } => {
                let lane = super::subgroup::operand(mode).map_or(Mark::UNIFORM, |lane| frame.mark(lane));
                let mark = (control | lane | frame.mark(argument)).per_subgroup();
                let broadcast = matches!(mode, GatherMode::BroadcastFirst | GatherMode::Broadcast(_));
                frame.set(result, if broadcast { mark } else { mark | Mark::VARYING });
            }
            _ => bail!("the audit does not cover {} statements", super::support::variant(statement)),
        }
        Ok(())
    }

    fn expression(&mut self, frame: &Activation, handle: Handle<Expression>, path: &Path) -> Marked {
        let all = |operands: &[Handle<Expression>]| {
            operands.iter().fold(Mark::UNIFORM, |all, &operand| all | frame.mark(operand))
        };
        let part = |base: Handle<Expression>, mark| match frame.values[base.index()].target {
            Target::Own { slot, .. } => Marked { mark, target: Target::Own { slot, whole: false } },
            target => Marked { mark, target },
        };
        Marked::plain(match frame.function.expressions[handle] {
            Expression::Access { base, index } => return part(base, all(&[base, index])),
            Expression::AccessIndex { base, index } => {
                return part(base, self.input_member(frame, base, index).unwrap_or(frame.mark(base)));
            }
            Expression::Load { pointer } => {
                let Marked { mark, target } = frame.values[pointer.index()];
                self.access(frame.function.expressions.get_span(handle), path.control | mark);
                mark | match target {
                    Target::ReadOnly => Mark::LOADED,
                    Target::Shared => Mark::LOADED | Mark::VARYING,
                    // WGSL takes every private variable to vary, whatever was stored in it.
                    Target::Own { slot, .. } if slot < self.module.global_variables.len() => {
                        path.variables[slot] | Mark::VARYING
                    }
                    Target::Own { slot, .. } => path.variables[slot],
                }
            }
            Expression::ArrayLength(_) => Mark::LOADED,
            Expression::Compose { ref components, .. } => all(components),
            Expression::Splat { value: operand, .. }
            | Expression::Swizzle { vector: operand, .. }
            | Expression::Unary { expr: operand, .. }
            | Expression::Relational { argument: operand, .. }
            | Expression::As { expr: operand, .. }
            | Expression::Bitcast { expr: operand, .. } => frame.mark(operand),
            Expression::Binary { left, right, .. } => all(&[left, right]),
            Expression::Select { condition, accept, reject } => all(&[condition, accept, reject]),
            Expression::Math { arg, arg1, arg2, arg3, .. } => {
                all(&[arg, arg1.unwrap_or(arg), arg2.unwrap_or(arg), arg3.unwrap_or(arg)])
            }
            _ => Mark::LOADED | Mark::VARYING,
        })
    }

    /// The mark of one built-in value in a structure that the entry point takes.
    fn input_member(&self, frame: &Activation, base: Handle<Expression>, member: u32) -> Option<Mark> {
        let Expression::FunctionArgument(argument) = frame.function.expressions[base] else { return None };
        match &self.module.types[frame.function.arguments[argument as usize].ty].inner {
            TypeInner::Struct { members, .. } if frame.is_entry => {
                Some(given(members[member as usize].binding.as_ref()))
            }
            _ => None,
        }
    }

    fn access(&mut self, span: Span, mark: Mark) {
        if mark.loaded {
            self.analysis.data_dependent.insert(start(span));
        }
    }

    fn barrier(&mut self, frame: &Activation, span: Span, control: Mark, needed: Agreement) {
        let Analysis { faults, barriers, .. } = &mut self.analysis;
        self.steps += barriers.len() / 4;
        if !barriers.contains(&span) {
            barriers.push(span);
        }
        if !frame.observed
            || control.agreement <= needed
            || faults.iter().any(|fault| fault.place.span == span)
        {
            return;
        }
        let unit = if control.agreement == Agreement::Subgroup { "subgroup" } else { "thread" };
        faults.push(Fault {
            kind: FaultKind::DivergentBarrier,
            message: format!("divergent barrier: control here varies by {unit}"),
            place: Place { span, label: "some threads may never get here".into() },
            cause: Some(Place { span: control.condition, label: format!("this varies by {unit}") }),
        });
    }
}
