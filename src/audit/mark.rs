//! What the static analysis knows about a value, and about a path through a kernel.

use std::ops::{BitOr, BitOrAssign};

use naga::{Binding, BuiltIn, Span};

/// The widest set of threads that is sure to agree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Agreement {
    Workgroup,
    Subgroup,
    Thread,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mark {
    pub agreement: Agreement,
    /// Whether it depends on anything loaded from a buffer or from workgroup memory.
    pub loaded: bool,
    /// For control, the condition that narrowed the agreement.
    pub condition: Span,
}

impl Mark {
    pub const UNIFORM: Self =
        Self { agreement: Agreement::Workgroup, loaded: false, condition: Span::UNDEFINED };
    pub const LOADED: Self = Self { loaded: true, ..Self::UNIFORM };
    pub const VARYING: Self = Self { agreement: Agreement::Thread, ..Self::UNIFORM };

    pub fn per_subgroup(self) -> Self {
        Self { agreement: Agreement::Subgroup, ..self }
    }
}

impl BitOr for Mark {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        let narrower = if other.agreement > self.agreement { other } else { self };
        Self { loaded: self.loaded || other.loaded, ..narrower }
    }
}

impl BitOrAssign for Mark {
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

/// The mark of an entry point's input.
pub fn given(binding: Option<&Binding>) -> Mark {
    use BuiltIn::*;
    match binding {
        Some(Binding::BuiltIn(WorkGroupId | WorkGroupSize | NumWorkGroups | NumSubgroups | SubgroupSize)) => {
            Mark::UNIFORM
        }
        Some(Binding::BuiltIn(SubgroupId)) => Mark::UNIFORM.per_subgroup(),
        _ => Mark::VARYING,
    }
}

#[derive(Clone, Copy)]
pub enum Target {
    /// No pointer, or one into memory that no thread can write.
    ReadOnly,
    /// Memory that another thread may write at any time.
    Shared,
    /// A thread's own variable, by its place among the [`Variables`].
    Own { slot: usize, whole: bool },
}

#[derive(Clone, Copy)]
pub struct Marked {
    pub mark: Mark,
    pub target: Target,
}

impl Marked {
    pub fn plain(mark: Mark) -> Self {
        Self { mark, target: Target::ReadOnly }
    }
}

/// The marks of the globals, then of each open call's locals.
pub type Variables = Vec<Mark>;

/// All the ways of reaching one place, merged.
#[derive(Clone)]
pub struct Path {
    pub control: Mark,
    pub variables: Variables,
}

pub fn merge(into: &mut Option<Path>, path: Option<Path>) {
    match (into.as_mut(), path) {
        (Some(into), Some(path)) => {
            into.control |= path.control;
            into.variables.iter_mut().zip(path.variables).for_each(|(into, mark)| *into |= mark);
        }
        (None, path) => *into = path,
        (_, None) => {}
    }
}

/// The paths that leave a statement early.
#[derive(Default)]
pub struct Exits {
    pub broken: Option<Path>,
    pub continued: Option<Path>,
    pub returned: Option<Path>,
}

impl Exits {
    /// What decides which threads are gone.
    pub fn control(&self) -> Mark {
        [&self.broken, &self.continued, &self.returned]
            .into_iter()
            .flatten()
            .fold(Mark::UNIFORM, |all, path| all | path.control)
    }

    /// Adds the exits of an inner statement, and gives the path that goes on after it.
    pub fn absorb(&mut self, inner: Self, control: Mark, next: Option<Path>) -> Option<Path> {
        let control = control | inner.control();
        merge(&mut self.broken, inner.broken);
        merge(&mut self.continued, inner.continued);
        merge(&mut self.returned, inner.returned);
        next.map(|path| Path { control, ..path })
    }
}

pub fn own(slot: usize) -> Marked {
    Marked { mark: Mark::UNIFORM, target: Target::Own { slot, whole: true } }
}
