//! The host's side of `shaders/tokenizer/`: its sizes, parameters and status.

use std::sync::LazyLock;

use bytemuck::{Pod, Zeroable};
use dashu_base::BitTest;
use dashu_int::UBig;

use crate::error::Result;
use crate::read::Decimal;
use crate::read::table::Layout;
use crate::read::table::cell::Notation;
use crate::wgsl::Shader;

pub const SOURCE: &str = concat!(
    include_str!("../../../shaders/tokenizer/common.wgsl"),
    include_str!("../../../shaders/tokenizer/find.wgsl"),
    include_str!("../../../shaders/tokenizer/short.wgsl"),
    include_str!("../../../shaders/tokenizer/convert.wgsl"),
    include_str!("../../../shaders/tokenizer/pack.wgsl")
);

/// The text that one workgroup takes.
pub const TILE_BYTES: usize = 16 << 10;
/// The newlines before a passage, which spare the kernels a test for its start.
pub const LEAD_BYTES: usize = 32;
/// What `count` writes for a tile.
pub const RANKS_BYTES: usize = 4096;
/// The values that one workgroup of `narrow` takes.
pub const NARROWED_TOGETHER: usize = 1024;

pub fn shader() -> Result<&'static Shader> {
    static SHADER: LazyLock<Result<Shader>> = LazyLock::new(|| Shader::new("tokenizer", SOURCE));
    SHADER.as_ref().map_err(Clone::clone)
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Job {
    delimiter: u32,
    spaced: u32,
    mark: u32,
    pub two: u32,
    columns: u32,
    pitch: u32,
    pub tiles: u32,
    reciprocal: u32,
}

impl Job {
    pub fn new(layout: Layout, notation: Notation) -> Self {
        let (delimiter, spaced) = match layout {
            Layout::Mangrove { .. } => (b' ', u32::MAX),
            Layout::Csv { delimiter, .. } => (delimiter, 0),
        };
        let mark = match notation.decimal {
            Some(Decimal::Comma) => b','.into(),
            None if notation.doubts_points => 256,
            _ => b'.'.into(),
        };
        let delimiter = u32::from_le_bytes([delimiter; 4]);
        Self { delimiter, spaced, mark, two: 2, columns: 1, pitch: 0, tiles: 0, reciprocal: u32::MAX }
    }

    /// Has `tokens` stored so that every `columns`th lie side by side.
    pub fn transposing(self, tokens: usize, columns: usize) -> Self {
        // An odd pitch spreads the columns over a cache's sets.
        let (pitch, columns) = (tokens.div_ceil(columns) as u32 | 1, columns as u32);
        Self { columns, pitch, reciprocal: u32::MAX / columns, ..self }
    }

    pub fn columns(&self) -> usize {
        self.columns as usize
    }

    pub fn places(&self) -> usize {
        self.columns() * self.pitch as usize
    }

    pub fn place(&self, token: usize) -> usize {
        token % self.columns() * self.pitch as usize + token / self.columns()
    }
}

/// The start of the buffer `status`, which two words for each tile follow.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Status {
    /// Those that proved that they finished.
    pub workgroups: u32,
    pub findings: u32,
    pub tokens: u32,
    pub lines: u32,
}

pub mod finding {
    pub const UNFINISHED: u32 = 1;
    /// The text is not of the kind that the kernel is for.
    pub const NOT_TAKEN: u32 = 2;
    pub const NEGATIVE: u32 = 4;
    pub const PAST_I32: u32 = 8;
}

pub mod tag {
    pub const FLAG: u32 = 0;
    pub const INTEGER: u32 = 1;
    pub const PAST_I64: u32 = 2;
    pub const REAL: u32 = 3;
    pub const EMPTY: u32 = 4;
}

/// The kernel's `powers`, from 10^-342 to 10^308.
pub fn powers_of_ten() -> &'static [[u32; 4]] {
    static POWERS: LazyLock<Vec<[u32; 4]>> = LazyLock::new(|| (-342..=308).map(leading_bits).collect());
    &POWERS
}

fn leading_bits(power: i32) -> [u32; 4] {
    /// Enough to leave 64 bits of the least power before the point.
    const SCALE: usize = 1280;
    let (one, ten) = (UBig::ONE << SCALE, UBig::from(10u8).pow(power.unsigned_abs() as usize));
    let scaled = if power < 0 { one / ten } else { one * ten };
    let length = scaled.bit_len();
    let bits = u64::try_from(scaled >> (length - 64)).unwrap_or_default();
    [bits as u32, (bits >> 32) as u32, (length as i32 - 1 - SCALE as i32).cast_unsigned(), 0]
}
