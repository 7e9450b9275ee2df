//! Columns side by side, cut into blocks of instants: what an engine scans.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize, de, ser};

use super::column::Column;
use super::store::{Chunk, Store};
use super::summary::Summary;
use crate::error::Result;
use crate::value::Kind;

/// A position among a [`Table`]'s columns.
pub type ColumnId = u32;

/// A run of instants, never empty, with a chunk for each column.
#[derive(Clone, Debug)]
pub struct Block {
    /// The number of instants in the blocks before this one.
    pub start: u64,
    pub len: usize,
    pub chunks: Vec<Chunk>,
}

/// Blocks may differ in length. The chunks of a real column are stored as reals, unless they are
/// wholly unknown; those of an integer column may be stored as bits.
#[derive(Clone, Debug, Default)]
pub struct Table {
    pub kinds: Vec<Kind>,
    pub blocks: Vec<Block>,
}

impl Table {
    /// Cuts columns of one length into blocks.
    pub fn from_columns(columns: &[(Kind, Column)], block_length: usize, store: &Store) -> Result<Self> {
        let mut table = Self { kinds: columns.iter().map(|(kind, _)| *kind).collect(), blocks: Vec::new() };
        let instants = columns.first().map_or(0, |(_, column)| column.len());
        for start in (0..instants).step_by(block_length) {
            let range = start..instants.min(start + block_length);
            let chunk = |(kind, column): &(Kind, Column)| {
                let piece = Column::join(&[(column, range.clone())]);
                store.put(if *kind == Kind::Real { piece.to_reals() } else { piece })
            };
            table.push(range.len(), columns.iter().map(chunk).collect::<Result<_>>()?);
        }
        Ok(table)
    }

    /// A table of the same columns and `len` instants, all unknown but for `chunks`.
    pub fn with_one_block(
        &self,
        len: usize,
        chunks: impl IntoIterator<Item = (ColumnId, Chunk)>,
        store: &Store,
    ) -> Result<Self> {
        let mut all = vec![store.put(Column::unknown(len))?; self.kinds.len()];
        chunks.into_iter().for_each(|(column, chunk)| all[column as usize] = chunk);
        let mut table = Self { kinds: self.kinds.clone(), blocks: Vec::new() };
        table.push(len, all);
        Ok(table)
    }

    pub fn push(&mut self, len: usize, chunks: Vec<Chunk>) {
        if len > 0 {
            self.blocks.push(Block { start: self.instants(), len, chunks });
        }
    }

    pub fn instants(&self) -> u64 {
        self.blocks.last().map_or(0, |block| block.start + block.len as u64)
    }

    pub fn chunks(&self, column: ColumnId) -> impl Iterator<Item = &Chunk> + Clone {
        self.blocks.iter().map(move |block| &block.chunks[column as usize])
    }

    /// Stretches of a column, none of them empty, end to end.
    pub fn stretches(&self, column: ColumnId, stretches: &[Range<u64>]) -> Result<Column> {
        let mut pieces = Vec::new();
        for stretch in stretches {
            for block in self.blocks[self.locate(stretch.start).0..]
                .iter()
                .take_while(|block| block.start < stretch.end)
            {
                let range = stretch.start.saturating_sub(block.start) as usize
                    ..block.len.min((stretch.end - block.start) as usize);
                pieces.push((block.chunks[column as usize].load()?, range));
            }
        }
        Ok(Column::join(&pieces.iter().map(|(column, range)| (&**column, range.clone())).collect::<Vec<_>>()))
    }

    pub fn summary(&self, column: ColumnId) -> Summary {
        self.chunks(column).map(Chunk::summary).collect()
    }

    /// The position of the block that holds `instant`, and the instant's offset in it.
    pub fn locate(&self, instant: u64) -> (usize, usize) {
        let block = self.blocks.partition_point(|block| block.start <= instant) - 1;
        (block, (instant - self.blocks[block].start) as usize)
    }
}

/// A table travels as its kinds, and the length and the columns of each block. Only small ones do.
type Unpacked<C> = (Vec<Kind>, Vec<(usize, Vec<C>)>);

impl Serialize for Table {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let load =
            |block: &Block| Ok((block.len, block.chunks.iter().map(Chunk::load).collect::<Result<_>>()?));
        let blocks = self.blocks.iter().map(load).collect::<Result<_>>().map_err(ser::Error::custom)?;
        let unpacked: Unpacked<Arc<Column>> = (self.kinds.clone(), blocks);
        unpacked.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Table {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (kinds, blocks) = Unpacked::<Column>::deserialize(deserializer)?;
        let store = Store::scratch();
        let mut table = Self { kinds, blocks: Vec::new() };
        for (len, columns) in blocks {
            let chunks = columns.into_iter().map(|column| store.put(column));
            table.push(len, chunks.collect::<Result<_>>().map_err(de::Error::custom)?);
        }
        Ok(table)
    }
}
