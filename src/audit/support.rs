//! Refuses, by name, the kernels that the interpreter cannot run.

use std::fmt::Debug;

use naga::valid::FunctionInfo;
use naga::{AddressSpace, Expression, Function, ScalarKind, Span, TypeInner};

use super::layout::Layouts;
use super::scalar;
use super::source::Source;
use crate::error::{Error, Result};

const MAX_THREADS: usize = 1024;
/// What WGSL promises of every implementation.
const MAX_TYPE_DEPTH: usize = 15;
/// Both limits on memory: that of buffers and workgroup variables, and that of all threads' own values.
const MAX_MEBIBYTES: usize = 64;
const MAX_WORDS: usize = MAX_MEBIBYTES << 18;

/// The size of a buffer that ends in an array of no fixed length, when its contents are not given.
pub const DEFAULT_BUFFER_WORDS: usize = 1 << 18;

/// The name of an enum's variant.
pub fn variant(value: &impl Debug) -> String {
    format!("`{}`", format!("{value:?}").split(|c: char| !c.is_alphanumeric()).next().unwrap_or_default())
}

pub fn refuse(source: &Source, span: Span, what: &str) -> Error {
    source.error(span, format!("the audit does not cover {what}"))
}

/// Checks the module, and gives the number of threads in the entry point's workgroup.
pub fn check(source: &Source, layouts: &Layouts, entry: usize) -> Result<usize> {
    let module = &source.module;
    let size = module.entry_points[entry].workgroup_size;
    let threads = size.iter().fold(1, |all: usize, &side| all.saturating_mul(side as usize));
    if threads > MAX_THREADS {
        return Err(refuse(
            source,
            Span::UNDEFINED,
            &format!("workgroups of more than {MAX_THREADS} threads"),
        ));
    }
    if layouts.depth() > MAX_TYPE_DEPTH {
        return Err(refuse(
            source,
            Span::UNDEFINED,
            &format!("types that nest more than {MAX_TYPE_DEPTH} deep"),
        ));
    }
    let mut shared = Allowance { source, used: 0, what: "buffers and workgroup variables" };
    let mut own = Allowance { source, used: 0, what: "the threads' values" };
    for (handle, global) in module.global_variables.iter() {
        let span = module.global_variables.get_span(handle);
        let inner = &module.types[global.ty].inner;
        check_type(source, inner, span)?;
        let words = layouts.words(global.ty);
        match global.space {
            AddressSpace::Private => own.take(words, threads, span)?,
            AddressSpace::WorkGroup | AddressSpace::Uniform | AddressSpace::Storage { .. } => {
                let open = if inner.is_dynamically_sized(&module.types) { DEFAULT_BUFFER_WORDS } else { 0 };
                shared.take(words.saturating_add(open), 1, span)?;
            }
            space => return Err(refuse(source, span, &format!("the {} address space", variant(&space)))),
        }
    }
    for (handle, _) in module.global_expressions.iter() {
        let words = layouts.words_of(source.info[handle].inner_with(&module.types));
        own.take(words, threads, module.global_expressions.get_span(handle))?;
    }
    // WGSL has no recursion, so a function's values exist once at most.
    let called = module.functions.iter().map(|(handle, function)| (function, &source.info[handle]));
    let main = (&module.entry_points[entry].function, source.info.get_entry_point(entry));
    for (function, info) in called.chain([main]) {
        check_function(source, function, info)?;
        for (handle, local) in function.local_variables.iter() {
            own.take(layouts.words(local.ty), threads, function.local_variables.get_span(handle))?;
        }
        for (handle, _) in function.expressions.iter() {
            let words = layouts.words_of(info[handle].ty.inner_with(&module.types));
            own.take(words, threads, function.expressions.get_span(handle))?;
        }
    }
    module
        .types
        .iter()
        .try_for_each(|(handle, ty)| check_type(source, &ty.inner, module.types.get_span(handle)))?;
    Ok(threads)
}

struct Allowance<'a> {
    source: &'a Source,
    used: usize,
    what: &'a str,
}

impl Allowance<'_> {
    fn take(&mut self, words: usize, copies: usize, span: Span) -> Result<()> {
        self.used = self.used.saturating_add(words.saturating_mul(copies));
        if self.used > MAX_WORDS {
            let cause = format!("too large to audit: {} pass {MAX_MEBIBYTES} MiB", self.what);
            return Err(self.source.error(span, cause));
        }
        Ok(())
    }
}

fn check_function(source: &Source, function: &Function, info: &FunctionInfo) -> Result<()> {
    for (handle, expression) in function.expressions.iter() {
        let span = function.expressions.get_span(handle);
        check_type(source, info[handle].ty.inner_with(&source.module.types), span)?;
        if let Expression::Math { fun, .. } = *expression
            && !scalar::covers(fun)
        {
            return Err(refuse(
                source,
                span,
                &format!("the built-in function {}", variant(&fun).to_lowercase()),
            ));
        }
    }
    Ok(())
}

fn check_type(source: &Source, inner: &TypeInner, span: Span) -> Result<()> {
    let what = match *inner {
        TypeInner::Scalar(scalar)
        | TypeInner::Atomic(scalar)
        | TypeInner::Vector { scalar, .. }
        | TypeInner::ValuePointer { scalar, .. } => match scalar.kind {
            ScalarKind::Sint if scalar.width != 4 => format!("`i{}`", scalar.width * 8),
            ScalarKind::Uint if scalar.width != 4 => format!("`u{}`", scalar.width * 8),
            ScalarKind::Float if scalar.width != 4 => format!("`f{}`", scalar.width * 8),
            _ => return Ok(()),
        },
        TypeInner::Array { .. } | TypeInner::Struct { .. } | TypeInner::Pointer { .. } => return Ok(()),
        TypeInner::Matrix { .. } => "matrix types".into(),
        TypeInner::Image { .. } => "texture types".into(),
        _ => format!("{} types", variant(inner)),
    };
    Err(refuse(source, span, &what))
}
