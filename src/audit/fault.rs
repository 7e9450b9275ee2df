//! What an audit finds wrong, and where.

use naga::Span;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FaultKind {
    Race,
    DivergentBarrier,
    OutOfBounds,
    /// WGSL allows it, so it is only a warning. It is what a missing barrier between atomics looks like.
    UnorderedAtomic,
}

#[derive(Clone, Debug)]
pub struct Fault {
    pub kind: FaultKind,
    pub message: String,
    pub place: Place,
    /// The other access of a race, or the condition that makes a barrier divergent.
    pub cause: Option<Place>,
}

/// A piece of the source, and what happens there.
#[derive(Clone, Debug)]
pub struct Place {
    pub span: Span,
    pub label: String,
}
