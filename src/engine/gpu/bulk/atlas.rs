//! Some columns as one page, with a place for each. `shaders/columns.wgsl` describes both.

use std::sync::Arc;

use super::super::sheet::{HAS_HIGH, HAS_KNOWN, IS_SIGNED};
use crate::template::Program;
use crate::trace::{Column, ColumnId, Values};
use crate::value::Kind;
use crate::wgsl::{Bounds, Lanes};

/// The words that each plane is padded to a multiple of: a cache line.
const ALIGNMENT: usize = 32;

pub struct Atlas {
    pub page: Vec<u32>,
    pub places: Vec<[u32; 4]>,
}

impl Atlas {
    /// Of the `wanted` columns, which may repeat. The others have places that no kernel may use.
    pub fn new(columns: &[Arc<Column>], wanted: impl IntoIterator<Item = ColumnId>) -> Self {
        let mut is_wanted = vec![false; columns.len()];
        wanted.into_iter().for_each(|column| is_wanted[column as usize] = true);
        let mut atlas = Self { page: Vec::new(), places: Vec::new() };
        for (column, is_wanted) in columns.iter().zip(is_wanted) {
            let place = if is_wanted && column.len() > 0 { atlas.add(column) } else { [0; 4] };
            atlas.places.push(place);
        }
        atlas
    }

    fn add(&mut self, column: &Column) -> [u32; 4] {
        let bytes = column.values().bytes();
        let width = 8 * bytes.len() / column.len().next_multiple_of(64);
        let mut format = width.min(32).ilog2();
        let [low, high] = if width == 64 {
            format |= HAS_HIGH;
            let halves: &[[u32; 2]] = bytemuck::cast_slice(bytes);
            [0, 1].map(|half| self.plane(bytemuck::cast_slice(&halves.iter().map(|it| it[half]).collect::<Vec<_>>())))
        } else {
            [self.plane(bytes); 2]
        };
        let known = column.known().map(|known| self.plane(bytemuck::cast_slice(known)));
        format |= known.map_or(0, |_| HAS_KNOWN);
        format |= if is_signed(column) { IS_SIGNED } else { 0 };
        [low, high, known.unwrap_or(0), format]
    }

    /// Gives the plane's position, in quads.
    fn plane(&mut self, bytes: &[u8]) -> u32 {
        let start = self.page.len();
        self.page.resize(start + bytes.len().div_ceil(4).next_multiple_of(ALIGNMENT), 0);
        bytemuck::cast_slice_mut(&mut self.page[start..])[..bytes.len()].copy_from_slice(bytes);
        (start / 4) as u32
    }
}

fn is_signed(column: &Column) -> bool {
    matches!(column.values(), Values::I16(_) | Values::I32(_) | Values::I64(_))
}

/// The narrowest of three classes that holds all these columns, each given with the input that reads it. `None`
/// if one is not stored as its input's kind, as happens to integers of both signs that need all 64 bits.
pub fn lanes<'a>(program: &Program, read: impl Iterator<Item = (usize, &'a Column)>) -> Option<Lanes> {
    let mut is_wide = program.inputs.contains(&Kind::Real);
    let mut signed = false;
    for (input, column) in read.filter(|(_, column)| column.summary().known > 0) {
        let is_real = matches!(column.values(), Values::Real(_));
        (is_real == (program.inputs[input] == Kind::Real)).then_some(())?;
        is_wide |= matches!(column.values(), Values::U64(_) | Values::I64(_));
        signed |= is_signed(column);
    }
    Some(if is_wide { Lanes::Wide(Bounds { bits: 64, signed: true }) } else { Lanes::Narrow(Bounds { bits: 32, signed }) })
}
