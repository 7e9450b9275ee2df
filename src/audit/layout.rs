//! Where the parts of each type lie, in 32-bit words.

use naga::{ArraySize, Handle, Module, Type, TypeInner};

#[derive(Clone, Default)]
struct Layout {
    /// Saturates, as sizes are checked against a limit afterwards.
    words: usize,
    /// A structure's member offsets, or an array's stride alone.
    steps: Vec<usize>,
    depth: usize,
}

/// naga's layouts, but with a word for each boolean.
pub struct Layouts<'a> {
    module: &'a Module,
    types: Vec<Layout>,
}

impl<'a> Layouts<'a> {
    pub fn of(module: &'a Module) -> Self {
        let mut layouts = Self { module, types: Vec::new() };
        // A type comes after those that it is made of.
        for (_, ty) in module.types.iter() {
            let layout = layouts.lay_out(&ty.inner);
            layouts.types.push(layout);
        }
        layouts
    }

    fn lay_out(&self, inner: &TypeInner) -> Layout {
        match *inner {
            TypeInner::Array { base, size, stride } => {
                let stride = self.words(base).max(stride as usize / 4);
                let length = if let ArraySize::Constant(length) = size { length.get() as usize } else { 0 };
                Layout {
                    words: stride.saturating_mul(length),
                    steps: vec![stride],
                    depth: self.types[base.index()].depth + 1,
                }
            }
            TypeInner::Struct { ref members, span } => {
                let (mut end, mut steps) = (0, Vec::new());
                for member in members {
                    let offset = end.max(member.offset as usize / 4);
                    steps.push(offset);
                    end = offset.saturating_add(self.words(member.ty));
                }
                let depth =
                    members.iter().fold(0, |depth, member| self.types[member.ty.index()].depth.max(depth));
                Layout { words: end.max(span as usize / 4), steps, depth: depth + 1 }
            }
            TypeInner::Vector { size, .. } => Layout { words: size as usize, ..Layout::default() },
            _ => Layout { words: 1, ..Layout::default() },
        }
    }

    /// How deep arrays and structures nest in the deepest type.
    pub fn depth(&self) -> usize {
        self.types.iter().map(|layout| layout.depth).max().unwrap_or(0)
    }

    pub fn words(&self, ty: Handle<Type>) -> usize {
        self.types[ty.index()].words
    }

    pub fn words_of(&self, inner: &TypeInner) -> usize {
        self.lay_out(inner).words
    }

    /// The offsets of a structure's members, or an array's stride alone.
    pub fn steps(&self, inner: &TypeInner) -> Vec<usize> {
        self.lay_out(inner).steps
    }

    /// The offsets of the words that are not padding.
    pub fn used_words(&self, inner: &TypeInner) -> Vec<usize> {
        let Layout { words, steps, .. } = self.lay_out(inner);
        let within = |ty: Handle<Type>| self.used_words(&self.module.types[ty].inner);
        match *inner {
            TypeInner::Array { base, .. } => {
                let element = within(base);
                (0..words)
                    .step_by(steps[0])
                    .flat_map(|start| element.iter().map(move |word| start + word))
                    .collect()
            }
            TypeInner::Struct { ref members, .. } => std::iter::zip(members, steps)
                .flat_map(|(member, start)| within(member.ty).into_iter().map(move |word| start + word))
                .collect(),
            _ => (0..words).collect(),
        }
    }
}
