//! What the interpreter shows to those who watch it.

use naga::{Barrier, Span};
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Space {
    Storage,
    Uniform,
    Workgroup,
    /// The private and function spaces.
    Thread,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Load,
    Store,
    /// An atomic read-modify-write.
    Update,
}

impl Action {
    pub fn verb(self) -> &'static str {
        match self {
            Self::Load => "loads",
            Self::Store => "stores",
            Self::Update => "updates",
        }
    }
}

/// One load, store or update, by all the threads that are active at it.
pub struct Access<'a> {
    pub span: Span,
    pub function: &'a str,
    pub variable: &'a str,
    /// Tells apart the variables that threads share.
    pub region: usize,
    pub space: Space,
    pub action: Action,
    /// Whether any thread could write the variable.
    pub writable: bool,
    pub atomic: bool,
    pub in_loop: bool,
    /// Each thread in bounds, in order, with the word where its access starts.
    pub starts: &'a [(usize, usize)],
    /// The words touched, counted from a start.
    pub words: &'a [usize],
}

/// An index that is outside its array or vector.
pub struct Overrun<'a> {
    pub span: Span,
    pub variable: &'a str,
    pub thread: usize,
    pub index: i64,
    pub length: usize,
}

pub trait Observer {
    /// A workgroup of so many threads starts, after the last has ended.
    fn workgroup(&mut self, threads: usize);

    fn access(&mut self, access: &Access);

    fn overrun(&mut self, _overrun: &Overrun) {}

    fn barrier(&mut self, _barrier: Barrier, _active: &[usize]) {}
}
