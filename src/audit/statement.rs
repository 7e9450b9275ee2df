//! Runs a kernel's statements, a workgroup at a time, with all its threads in lockstep.

use naga::valid::FunctionInfo;
use naga::{
    AddressSpace, AtomicFunction, Barrier, Binding, Block, BuiltIn, Expression, Function, GlobalVariable,
    Handle, Span, Statement, StorageAccess, SwitchCase, SwitchValue, Type, TypeInner,
};

use super::expression::Frame;
use super::launch::{Buffers, Launch, Options};
use super::layout::Layouts;
use super::machine::{Machine, OVERHEAD};
use super::memory::{Region, Value};
use super::observer::{Action, Observer, Space};
use super::scalar;
use super::source::Source;
use super::subgroup::{self, Subgroups};
use super::support::{self, DEFAULT_BUFFER_WORDS};
use crate::error::{Result, bail};

/// The work that a run may do, in words computed: a few seconds' worth.
const MAX_WORK: usize = 1 << 30;

pub struct Outcome {
    pub buffers: Buffers,
    pub phases: u32,
}

/// Runs an entry point, which the static analysis has already found not to nest too deeply.
pub fn run(
    source: &Source,
    entry: usize,
    launch: &Launch,
    options: Options,
    observers: &mut [&mut dyn Observer],
) -> Result<Outcome> {
    let (module, layouts) = (&source.module, Layouts::of(&source.module));
    let threads = support::check(source, &layouts, entry)?;
    let mut machine = Machine {
        source,
        layouts,
        options,
        observers: observers.iter_mut().map(|observer| &mut **observer as &mut dyn Observer).collect(),
        threads,
        regions: Vec::new(),
        constants: Vec::new(),
        open_loops: 0,
        work: 0,
        phases: 0,
    };
    machine.evaluate_constants()?;
    for (_, global) in module.global_variables.iter() {
        let region = machine.global(global, launch)?;
        machine.regions.push(region);
    }
    let mut phases = 0;
    let [xs, ys, zs] = launch.workgroups;
    for (z, y, x) in itertools::iproduct!(0..zs, 0..ys, 0..xs) {
        machine.workgroup(entry, [x, y, z], launch.workgroups)?;
        phases = phases.max(machine.phases);
    }
    let mut buffers = launch.buffers.clone();
    for ((handle, global), region) in module.global_variables.iter().zip(machine.regions) {
        // Variables of different entry points may share a binding.
        if let Some(at) = global.binding.filter(|_| !source.info.get_entry_point(entry)[handle].is_empty()) {
            buffers.insert((at.group, at.binding), region.words);
        }
    }
    Ok(Outcome { buffers, phases })
}

/// Active threads, in order.
type Threads = Vec<usize>;

/// The threads that wait for the end of the innermost loop or switch, and of the loop's body.
#[derive(Default)]
struct Waiting {
    broken: Threads,
    continued: Threads,
}

fn union(mut some: Threads, others: Threads) -> Threads {
    some.extend(others);
    some.sort();
    some
}

impl<'a> Machine<'a> {
    fn global(&self, global: &'a GlobalVariable, launch: &Launch) -> Result<Region<'a>> {
        let name = global.name.as_deref().unwrap_or_default();
        let (space, writable, copies) = match global.space {
            AddressSpace::Storage { access } => (Space::Storage, access.contains(StorageAccess::STORE), 1),
            AddressSpace::Uniform => (Space::Uniform, false, 1),
            AddressSpace::WorkGroup => (Space::Workgroup, true, 1),
            _ => (Space::Thread, true, self.threads),
        };
        let (types, fixed) = (&self.source.module.types, self.layouts.words(global.ty));
        let open = types[global.ty].inner.is_dynamically_sized(types);
        let words = match global.binding.and_then(|at| launch.buffers.get(&(at.group, at.binding))) {
            Some(given) if given.len() < fixed && !open => bail!("the buffer for `{name}` is too short"),
            Some(given) => given.clone(),
            None if open => vec![0; DEFAULT_BUFFER_WORDS.max(fixed)],
            None => vec![0; fixed * copies],
        };
        Ok(Region { name, space, writable, copies, words })
    }

    fn workgroup(&mut self, entry: usize, id: [u32; 3], count: [u32; 3]) -> Result<()> {
        let source = self.source;
        for ((_, global), region) in source.module.global_variables.iter().zip(&mut self.regions) {
            match global.init {
                Some(init) => region.words = self.constants[init.index()].clone().into_words(),
                None if global.binding.is_none() => region.words.fill(0),
                None => {}
            }
        }
        self.phases = 1;
        self.observers.iter_mut().for_each(|observer| observer.workgroup(self.threads));
        let (point, info) = (&source.module.entry_points[entry], source.info.get_entry_point(entry));
        let grid = Grid { size: point.workgroup_size, id, count };
        let inputs =
            point.function.arguments.iter().map(|input| self.input(input.ty, input.binding.as_ref(), &grid));
        let inputs = inputs.collect::<Result<_>>()?;
        self.call(&point.function, info, inputs, (0..self.threads).collect(), false).map(drop)
    }

    fn input(&self, ty: Handle<Type>, binding: Option<&Binding>, grid: &Grid) -> Result<Value> {
        let (inner, components) = (&self.source.module.types[ty].inner, self.layouts.words(ty));
        if let TypeInner::Struct { members, .. } = inner {
            let mut whole = Value::zero(self.threads, components);
            for (member, offset) in members.iter().zip(self.layouts.steps(inner)) {
                whole.place(offset, &self.input(member.ty, member.binding.as_ref(), grid)?);
            }
            return Ok(whole);
        }
        let Some(&Binding::BuiltIn(built_in)) = binding else {
            bail!("an input of the kernel is no built-in value")
        };
        let (Grid { size, id, count }, lanes) = (grid, self.options.subgroup as u32);
        let local = |axis: usize, thread: u32| thread / size[..axis].iter().product::<u32>() % size[axis];
        let word: &dyn Fn(usize, u32) -> u32 = match built_in {
            BuiltIn::LocalInvocationId => &local,
            BuiltIn::LocalInvocationIndex => &|_, thread| thread,
            BuiltIn::GlobalInvocationId => &|axis, thread| id[axis] * size[axis] + local(axis, thread),
            BuiltIn::WorkGroupId => &|axis, _| id[axis],
            BuiltIn::NumWorkGroups => &|axis, _| count[axis],
            BuiltIn::SubgroupSize => &|_, _| lanes,
            BuiltIn::NumSubgroups => &|_, _| (self.threads as u32).div_ceil(lanes),
            BuiltIn::SubgroupId => &|_, thread| thread / lanes,
            BuiltIn::SubgroupInvocationId => &|_, thread| thread % lanes,
            other => return Err(support::refuse(self.source, Span::UNDEFINED, &support::variant(&other))),
        };
        Ok(Value::from_fn(self.threads, components, |axis, thread| word(axis, thread as u32)))
    }

    fn call(
        &mut self,
        function: &'a Function,
        info: &'a FunctionInfo,
        arguments: Vec<Value>,
        active: Threads,
        observed: bool,
    ) -> Result<Value> {
        let name = function.name.as_deref().unwrap_or_default();
        let result_words = function.result.as_ref().map_or(0, |result| self.layouts.words(result.ty));
        let mut frame = Frame {
            name,
            expressions: &function.expressions,
            info: Some(info),
            observed: observed || self.options.function.is_none_or(|only| only == name),
            arguments,
            first_local: self.regions.len(),
            values: vec![None; function.expressions.len()],
            result: Value::zero(self.threads, result_words),
        };
        self.work += function.expressions.len() + result_words * self.threads;
        for (_, local) in function.local_variables.iter() {
            let words = match local.init {
                Some(init) => self.value(&mut frame, init)?.into_words(),
                None => vec![0; self.layouts.words(local.ty) * self.threads],
            };
            self.work += OVERHEAD + words.len();
            let name = local.name.as_deref().unwrap_or_default();
            self.regions.push(Region {
                name,
                space: Space::Thread,
                writable: true,
                copies: self.threads,
                words,
            });
        }
        self.block(&mut frame, &function.body, active, &mut Waiting::default())?;
        self.regions.truncate(frame.first_local);
        Ok(frame.result)
    }

    /// Runs a block, and gives the threads that come out at its end.
    fn block(
        &mut self,
        frame: &mut Frame<'a>,
        block: &Block,
        mut active: Threads,
        waiting: &mut Waiting,
    ) -> Result<Threads> {
        for (statement, &span) in block.span_iter() {
            if active.is_empty() {
                break;
            }
            self.spend(span, active.len())?;
            active = self.statement(frame, statement, span, active, waiting)?;
        }
        Ok(active)
    }

    fn spend(&mut self, span: Span, words: usize) -> Result<()> {
        self.work += OVERHEAD + words;
        if self.work > MAX_WORK {
            return Err(self
                .source
                .error(span, "the kernel is still running at the audit's limit; it may never end"));
        }
        Ok(())
    }

    fn statement(
        &mut self,
        frame: &mut Frame<'a>,
        statement: &Statement,
        span: Span,
        mut active: Threads,
        waiting: &mut Waiting,
    ) -> Result<Threads> {
        match *statement {
            Statement::Block(ref block) => return self.block(frame, block, active, waiting),
            Statement::If { condition, ref accept, ref reject } => {
                let (yes, no) = self.split(frame, condition, active)?;
                return Ok(union(
                    self.block(frame, accept, yes, waiting)?,
                    self.block(frame, reject, no, waiting)?,
                ));
            }
            Statement::Switch { selector, ref cases } => {
                let selector = self.value(frame, selector)?;
                return self.switch(frame, &selector, cases, &active, waiting);
            }
            Statement::Loop { ref body, ref continuing, break_if } => {
                let mut inner = Waiting::default();
                self.open_loops += 1;
                while !active.is_empty() {
                    self.spend(span, active.len())?;
                    active = self.block(frame, body, active, &mut inner)?;
                    active = union(active, std::mem::take(&mut inner.continued));
                    active = self.block(frame, continuing, active, &mut inner)?;
                    if let Some(condition) = break_if.filter(|_| !active.is_empty()) {
                        let (done, rest) = self.split(frame, condition, active)?;
                        inner.broken.extend(done);
                        active = rest;
                    }
                }
                self.open_loops -= 1;
                return Ok(union(active, inner.broken));
            }
            Statement::Break => waiting.broken.append(&mut active),
            Statement::Continue => waiting.continued.append(&mut active),
            Statement::Return { value } => {
                if let Some(value) = value {
                    let value = self.value(frame, value)?;
                    for (component, &thread) in itertools::iproduct!(0..value.components(), &active) {
                        frame.result.set(component, thread, value.get(component, thread));
                    }
                }
                active.clear();
            }
            _ => self.straight(frame, statement, span, &active)?,
        }
        Ok(active)
    }

    fn split(
        &mut self,
        frame: &mut Frame<'a>,
        condition: Handle<Expression>,
        active: Threads,
    ) -> Result<(Threads, Threads)> {
        let condition = self.value(frame, condition)?;
        Ok(active.into_iter().partition(|&thread| condition.get(0, thread) != 0))
    }

    fn switch(
        &mut self,
        frame: &mut Frame<'a>,
        selector: &Value,
        cases: &[SwitchCase],
        active: &[usize],
        waiting: &mut Waiting,
    ) -> Result<Threads> {
        self.work += cases.len() * (OVERHEAD + active.len());
        let default = cases.iter().position(|case| case.value == SwitchValue::Default);
        let choose = |word: u32| {
            let labels = [SwitchValue::U32(word), SwitchValue::I32(word.cast_signed())];
            cases.iter().position(|case| labels.contains(&case.value)).or(default)
        };
        let chosen: Vec<_> = active.iter().map(|&thread| (thread, choose(selector.get(0, thread)))).collect();
        let (mut inner, mut fallen) = (Waiting::default(), Threads::new());
        for (index, case) in cases.iter().enumerate() {
            let entering = chosen.iter().filter(|(_, case)| *case == Some(index)).map(|&(thread, _)| thread);
            fallen = self.block(frame, &case.body, union(fallen, entering.collect()), &mut inner)?;
            if !case.fall_through {
                inner.broken.append(&mut fallen);
            }
        }
        waiting.continued.extend(inner.continued);
        Ok(union(fallen, inner.broken))
    }

    /// A statement that every active thread comes out of.
    fn straight(
        &mut self,
        frame: &mut Frame<'a>,
        statement: &Statement,
        span: Span,
        active: &[usize],
    ) -> Result<()> {
        let subgroups = Subgroups { size: self.options.subgroup, threads: self.threads, active };
        let (result, value) = match *statement {
            Statement::Emit(ref range) => {
                for expression in range.clone() {
                    frame.values[expression.index()] = Some(self.evaluate(frame, expression, active)?);
                }
                return Ok(());
            }
            Statement::ControlBarrier(barrier) => {
                self.barrier(barrier, active);
                return Ok(());
            }
            Statement::Store { pointer, value } => {
                let value = self.value(frame, value)?;
                return self.touch(frame, pointer, span, Action::Store, active, |word, component, thread| {
                    *word = value.get(component, thread);
                });
            }
            Statement::Atomic { pointer, fun, value, result } => {
                let (combine, value) =
                    (scalar::atomic(fun, self.kind(frame, value)), self.value(frame, value)?);
                let expected = match fun {
                    AtomicFunction::Exchange { compare: Some(expected) } => {
                        Some(self.value(frame, expected)?)
                    }
                    _ => None,
                };
                let mut seen = Value::zero(self.threads, 1 + usize::from(expected.is_some()));
                self.touch(frame, pointer, span, Action::Update, active, |word, _, thread| {
                    seen.set(0, thread, *word);
                    let matches = expected.as_ref().map(|expected| expected.get(0, thread) == *word);
                    matches.into_iter().for_each(|matches| seen.set(1, thread, matches.into()));
                    if matches != Some(false) {
                        *word = combine(*word, value.get(0, thread));
                    }
                })?;
                (result, seen)
            }
            Statement::WorkGroupUniformLoad { pointer, result } => {
                self.barrier(Barrier::WORK_GROUP, active);
                let value = self.load(frame, pointer, result, span, active)?;
                self.barrier(Barrier::WORK_GROUP, active);
                (Some(result), value)
            }
            Statement::Call { function, ref arguments, result } => {
                let arguments =
                    arguments.iter().map(|&argument| self.value(frame, argument)).collect::<Result<_>>()?;
                let (function, info) = (&self.source.module.functions[function], &self.source.info[function]);
                (result, self.call(function, info, arguments, active.to_vec(), frame.observed)?)
            }
            Statement::SubgroupBallot { result, predicate } => {
                let votes = predicate.map(|votes| self.value(frame, votes)).transpose()?;
                (Some(result), subgroups.ballot(votes.as_ref()))
            }
            Statement::SubgroupBallotFindBit { order, argument, result } => {
                (Some(result), subgroups.find_bit(order, &self.value(frame, argument)?))
            }
            Statement::SubgroupCollectiveOperation { op, collective_op, argument, result } => {
                let kind = self.kind(frame, argument);
                (Some(result), subgroups.collect(op, collective_op, kind, &self.value(frame, argument)?))
            }
            Statement::SubgroupGather { mode, argument, result } => {
                let lane = subgroup::operand(mode).map(|lane| self.value(frame, lane)).transpose()?;
                (Some(result), subgroups.gather(mode, lane.as_ref(), &self.value(frame, argument)?))
            }
            _ => return Err(support::refuse(self.source, span, &support::variant(statement))),
        };
        self.work += 4 * value.components() * self.threads;
        if let Some(result) = result {
            frame.values[result.index()] = Some(value);
        }
        Ok(())
    }

    fn barrier(&mut self, barrier: Barrier, active: &[usize]) {
        self.phases += u32::from(barrier != Barrier::SUB_GROUP);
        self.observers.iter_mut().for_each(|observer| observer.barrier(barrier, active));
    }
}

/// A workgroup's place in its dispatch.
struct Grid {
    size: [u32; 3],
    id: [u32; 3],
    count: [u32; 3],
}
