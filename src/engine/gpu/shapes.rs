//! The kernel shapes of an adapter.

use serde::{Deserialize, Serialize};

use crate::gpu::Adapter;
use crate::wgsl::{Lanes, Shape};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shapes {
    pub boolean: Shape,
    pub numeric: Shape,
}

impl Shapes {
    pub fn all(shape: Shape) -> Self {
        Self { boolean: shape, numeric: shape }
    }

    pub fn of(self, lanes: Lanes) -> Shape {
        if lanes == Lanes::Packed { self.boolean } else { self.numeric }
    }

    pub fn untuned(adapter: &Adapter) -> Self {
        let shape = if adapter.is_hardware() { Shape::HARDWARE } else { Shape::SOFTWARE };
        Self::all(Shape { subgroups: shape.subgroups && adapter.subgroups.is_some(), ..shape })
    }
}

pub fn suits(shape: Shape, adapter: &Adapter) -> bool {
    shape.is_valid()
        && shape.threads <= adapter.limits.threads
        && (adapter.subgroups.is_some() || !shape.subgroups)
}
