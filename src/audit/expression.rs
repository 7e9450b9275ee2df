//! Evaluates a kernel's expressions, and makes its accesses to memory.

use naga::valid::FunctionInfo;
use naga::{
    Arena, ArraySize, BinaryOperator, Expression, Handle, Literal, MathFunction, RelationalFunction,
    ScalarKind, Span, TypeInner,
};

use super::machine::{Machine, OVERHEAD};
use super::memory::{BAD_INDEX, BAD_LENGTH, OFFSET, OUTSIDE, Region, Value};
use super::observer::{Access, Action, Overrun, Space};
use super::{scalar, support};
use crate::error::Result;

/// What observing one word of one thread's access costs, against computing one. A word that threads
/// share and write is remembered, so this also bounds the observers' memory.
fn observing(region: &Region) -> usize {
    match region.space {
        Space::Thread => 2,
        _ if region.writable => 128,
        _ => 16,
    }
}

/// One call of a function.
pub struct Frame<'a> {
    pub name: &'a str,
    pub expressions: &'a Arena<Expression>,
    /// `None` for the module's own constant expressions.
    pub info: Option<&'a FunctionInfo>,
    pub observed: bool,
    pub arguments: Vec<Value>,
    pub first_local: usize,
    pub values: Vec<Option<Value>>,
    pub result: Value,
}

impl<'a> Machine<'a> {
    pub fn evaluate_constants(&mut self) -> Result<()> {
        let expressions = &self.source.module.global_expressions;
        let mut frame = Frame {
            name: "",
            expressions,
            info: None,
            observed: false,
            arguments: Vec::new(),
            first_local: 0,
            values: vec![None; expressions.len()],
            result: Value::zero(self.threads, 0),
        };
        for (handle, _) in expressions.iter() {
            let value = self.value(&mut frame, handle)?;
            self.constants.push(value);
        }
        Ok(())
    }

    /// An expression's value. Only those that no statement computes, like literals, can be missing.
    pub fn value(&mut self, frame: &mut Frame<'a>, handle: Handle<Expression>) -> Result<Value> {
        if let Some(value) = &frame.values[handle.index()] {
            return Ok(value.clone());
        }
        let value = self.evaluate(frame, handle, &[])?;
        Ok(frame.values[handle.index()].insert(value).clone())
    }

    fn type_of(&self, frame: &Frame<'a>, handle: Handle<Expression>) -> &'a TypeInner {
        let resolution = frame.info.map_or_else(|| &self.source.info[handle], |info| &info[handle].ty);
        resolution.inner_with(&self.source.module.types)
    }

    pub fn kind(&self, frame: &Frame<'a>, handle: Handle<Expression>) -> ScalarKind {
        self.type_of(frame, handle).scalar_kind().unwrap_or(ScalarKind::Uint)
    }

    /// The type that an expression points to, if it is a pointer.
    fn pointee(&self, frame: &Frame<'a>, handle: Handle<Expression>) -> Option<TypeInner> {
        let base = self.type_of(frame, handle).pointer_base_type()?;
        Some(base.inner_with(&self.source.module.types).clone())
    }

    /// Computes in every thread, as no operator can fail, but touches memory only in the active ones.
    pub fn evaluate(
        &mut self,
        frame: &mut Frame<'a>,
        handle: Handle<Expression>,
        active: &[usize],
    ) -> Result<Value> {
        let (threads, ty, span) =
            (self.threads, self.type_of(frame, handle), frame.expressions.get_span(handle));
        let components = self.layouts.words_of(ty);
        self.work += OVERHEAD + components * threads;
        let expressions = frame.expressions;
        Ok(match expressions[handle] {
            Expression::Literal(literal) => Value::new(threads, vec![word_of(literal); threads]),
            Expression::Constant(constant) => {
                self.constants[self.source.module.constants[constant].init.index()].clone()
            }
            Expression::ZeroValue(_) => Value::zero(threads, components),
            Expression::FunctionArgument(index) => frame.arguments[index as usize].clone(),
            Expression::GlobalVariable(global) => Value::pointer(threads, global.index()),
            Expression::LocalVariable(local) => Value::pointer(threads, frame.first_local + local.index()),
            Expression::Load { pointer } => self.load(frame, pointer, handle, span, active)?,
            Expression::Compose { components: ref parts, .. } => self.compose(frame, ty, parts)?,
            Expression::Access { base, index } => {
                let index = self.value(frame, index)?;
                self.element(frame, handle, base, &index, active)?
            }
            Expression::AccessIndex { base, index } => {
                self.element(frame, handle, base, &Value::new(threads, vec![index; threads]), active)?
            }
            Expression::ArrayLength(array) => {
                let pointer = self.value(frame, array)?;
                let stride = self.pointee(frame, array).map_or(1, |array| self.layouts.steps(&array)[0]);
                Value::new(threads, vec![self.open_length(&pointer, stride) as u32; threads])
            }
            Expression::Splat { value, .. } | Expression::Bitcast { expr: value, .. } => {
                self.map(frame, components, [value], |[a]| a)?
            }
            Expression::Swizzle { vector, pattern, .. } => {
                let vector = self.value(frame, vector)?;
                Value::from_fn(threads, components, |component, thread| {
                    vector.get(pattern[component] as usize, thread)
                })
            }
            Expression::Unary { op, expr } => {
                let operator = scalar::unary(op, self.kind(frame, expr));
                self.map(frame, components, [expr], |[a]| operator(a))?
            }
            Expression::As { expr, target } => {
                let convert = scalar::convert(self.kind(frame, expr), target.kind);
                self.map(frame, components, [expr], |[a]| convert(a))?
            }
            Expression::Binary { op, left, right } => {
                let operator = scalar::binary(op, self.kind(frame, left));
                self.map(frame, components, [left, right], |[a, b]| operator(a, b))?
            }
            Expression::Select { condition, accept, reject } => self.map(
                frame,
                components,
                [condition, accept, reject],
                |[which, a, b]| if which != 0 { a } else { b },
            )?,
            Expression::Relational { fun: RelationalFunction::All, argument } => {
                fold(threads, &self.value(frame, argument)?, |a, b| a & b)
            }
            Expression::Relational { fun: RelationalFunction::Any, argument } => {
                fold(threads, &self.value(frame, argument)?, |a, b| a | b)
            }
            Expression::Math { fun, arg, arg1, arg2, arg3 } => {
                let arguments = [arg, arg1.unwrap_or(arg), arg2.unwrap_or(arg), arg3.unwrap_or(arg)];
                self.math(frame, fun, components, arguments, span)?
            }
            ref other => return Err(support::refuse(self.source, span, &support::variant(other))),
        })
    }

    fn map<const N: usize>(
        &mut self,
        frame: &mut Frame<'a>,
        components: usize,
        operands: [Handle<Expression>; N],
        operator: impl Fn([u32; N]) -> u32,
    ) -> Result<Value> {
        let values =
            operands.iter().map(|&operand| self.value(frame, operand)).collect::<Result<Vec<_>>>()?;
        Ok(Value::from_fn(self.threads, components, |component, thread| {
            operator(std::array::from_fn(|operand| values[operand].get(component, thread)))
        }))
    }

    fn math(
        &mut self,
        frame: &mut Frame<'a>,
        function: MathFunction,
        components: usize,
        arguments: [Handle<Expression>; 4],
        span: Span,
    ) -> Result<Value> {
        let (threads, kind, first) =
            (self.threads, self.kind(frame, arguments[0]), self.value(frame, arguments[0])?);
        self.work += 2 * first.components() * threads;
        Ok(match function {
            MathFunction::Dot => {
                let multiply = scalar::binary(BinaryOperator::Multiply, kind);
                let products = self.map(frame, first.components(), arguments, |[a, b, ..]| multiply(a, b))?;
                fold(threads, &products, scalar::binary(BinaryOperator::Add, kind))
            }
            MathFunction::Pack4xU8 => Value::from_fn(threads, 1, |_, thread| {
                u32::from_le_bytes(std::array::from_fn(|byte| first.get(byte, thread) as u8))
            }),
            MathFunction::Unpack4xU8 => {
                Value::from_fn(threads, 4, |byte, thread| first.get(0, thread) >> (8 * byte) & 0xff)
            }
            _ => {
                let refused = || support::refuse(self.source, span, &support::variant(&function));
                let built_in = scalar::built_in(function, kind).ok_or_else(refused)?;
                self.map(frame, components, arguments, built_in)?
            }
        })
    }

    fn compose(
        &mut self,
        frame: &mut Frame<'a>,
        ty: &TypeInner,
        parts: &[Handle<Expression>],
    ) -> Result<Value> {
        let (mut whole, steps) =
            (Value::zero(self.threads, self.layouts.words_of(ty)), self.layouts.steps(ty));
        let mut end = 0;
        for (index, &part) in parts.iter().enumerate() {
            let part = self.value(frame, part)?;
            let start = match ty {
                TypeInner::Struct { .. } => steps[index],
                TypeInner::Array { .. } => index * steps[0],
                _ => end,
            };
            whole.place(start, &part);
            end = start + part.components();
        }
        Ok(whole)
    }

    /// The length of an array that runs to the end of its buffer.
    fn open_length(&self, array: &Value, stride: usize) -> usize {
        self.regions[array.region].len().saturating_sub(array.get(OFFSET, 0) as usize) / stride
    }

    /// An element or member of a value, or a pointer to one of a variable.
    fn element(
        &mut self,
        frame: &mut Frame<'a>,
        handle: Handle<Expression>,
        base: Handle<Expression>,
        index: &Value,
        active: &[usize],
    ) -> Result<Value> {
        let (mut whole, pointee) = (self.value(frame, base)?, self.pointee(frame, base));
        let ty = pointee.as_ref().unwrap_or(self.type_of(frame, base));
        let steps = self.layouts.steps(ty);
        self.work += OVERHEAD * steps.len() + 4 * self.threads;
        let length = match *ty {
            TypeInner::Struct { .. } => steps.len(),
            TypeInner::Array { size: ArraySize::Constant(length), .. } => length.get() as usize,
            TypeInner::Array { .. } => self.open_length(&whole, steps[0]),
            _ => self.layouts.words_of(ty),
        };
        let start = |thread: usize| {
            Some(index.get(0, thread) as usize).filter(|&index| index < length).map(|index| match ty {
                TypeInner::Struct { .. } => steps[index],
                TypeInner::Array { .. } => index * steps[0],
                _ => index,
            })
        };
        if pointee.is_none() {
            if let Some(&thread) = active.iter().find(|&&thread| start(thread).is_none()) {
                let span = frame.expressions.get_span(handle);
                self.overrun(frame, span, "a value", thread, index.get(0, thread), length);
            }
            let components = self.layouts.words_of(self.type_of(frame, handle));
            return Ok(Value::from_fn(self.threads, components, |component, thread| {
                start(thread).map_or(0, |start| whole.get(start + component, thread))
            }));
        }
        for thread in 0..self.threads {
            match (whole.get(OFFSET, thread), start(thread)) {
                (OUTSIDE, _) => {}
                (offset, Some(start)) => whole.set(OFFSET, thread, offset + start as u32),
                (_, None) => {
                    whole.set(OFFSET, thread, OUTSIDE);
                    whole.set(BAD_INDEX, thread, index.get(0, thread));
                    whole.set(BAD_LENGTH, thread, length as u32);
                }
            }
        }
        Ok(whole)
    }

    fn overrun(
        &mut self,
        frame: &Frame,
        span: Span,
        variable: &str,
        thread: usize,
        index: u32,
        length: usize,
    ) {
        if frame.observed {
            // An unsigned index this large has wrapped below zero too.
            let overrun = Overrun { span, variable, thread, index: index.cast_signed().into(), length };
            self.observers.iter_mut().for_each(|observer| observer.overrun(&overrun));
        }
    }

    pub fn load(
        &mut self,
        frame: &mut Frame<'a>,
        pointer: Handle<Expression>,
        result: Handle<Expression>,
        span: Span,
        active: &[usize],
    ) -> Result<Value> {
        let threads = self.threads;
        let mut words = vec![0; threads * self.layouts.words_of(self.type_of(frame, result))];
        self.touch(frame, pointer, span, Action::Load, active, |word, component, thread| {
            words[component * threads + thread] = *word;
        })?;
        Ok(Value::new(threads, words))
    }

    /// Shows an access to the observers, then visits each word with its component and thread.
    /// A thread that is out of bounds visits none.
    pub fn touch(
        &mut self,
        frame: &mut Frame<'a>,
        pointer: Handle<Expression>,
        span: Span,
        action: Action,
        active: &[usize],
        mut visit: impl FnMut(&mut u32, usize, usize),
    ) -> Result<()> {
        let pointee = self.pointee(frame, pointer);
        let words = pointee.as_ref().map(|ty| self.layouts.used_words(ty)).unwrap_or_default();
        let pointer = self.value(frame, pointer)?;
        let (variable, length) = (self.regions[pointer.region].name, self.regions[pointer.region].len());
        let extent = words.last().map_or(0, |last| last + 1);
        let mut starts = Vec::with_capacity(active.len());
        for &thread in active {
            match pointer.get(OFFSET, thread) {
                OUTSIDE => {
                    let length = pointer.get(BAD_LENGTH, thread) as usize;
                    self.overrun(frame, span, variable, thread, pointer.get(BAD_INDEX, thread), length);
                }
                start if start as usize + extent > length => {
                    self.overrun(frame, span, variable, thread, start, length)
                }
                start => starts.push((thread, start as usize)),
            }
        }
        let region = &mut self.regions[pointer.region];
        self.work += OVERHEAD + words.len() * active.len() * observing(region);
        if frame.observed {
            let access = Access {
                span,
                function: frame.name,
                variable,
                region: pointer.region,
                space: region.space,
                action,
                writable: region.writable,
                atomic: matches!(pointee, Some(TypeInner::Atomic(_))),
                in_loop: self.open_loops > 0,
                starts: &starts,
                words: &words,
            };
            self.observers.iter_mut().for_each(|observer| observer.access(&access));
        }
        for &component in &words {
            starts.iter().for_each(|&(thread, start)| {
                visit(region.word(thread, start + component), component, thread)
            });
        }
        Ok(())
    }
}

/// Combines a vector's components.
fn fold(threads: usize, vector: &Value, combine: scalar::Binary) -> Value {
    Value::from_fn(threads, 1, |_, thread| {
        (1..vector.components())
            .fold(vector.get(0, thread), |all, component| combine(all, vector.get(component, thread)))
    })
}

fn word_of(literal: Literal) -> u32 {
    match literal {
        Literal::U32(word) => word,
        Literal::I32(word) => word.cast_unsigned(),
        Literal::F32(real) => real.to_bits(),
        Literal::Bool(truth) => truth.into(),
        // Only a constant that nothing uses can have another type: the rest were refused.
        _ => 0,
    }
}
