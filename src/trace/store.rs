//! Keeps columns in memory while they fit the budget, and in a temporary file after that.
//!
//! Equal columns are kept once. That saves memory, and makes the test for equal signals a
//! comparison of identities. A column that seldom changes is kept without its repeats.

use std::borrow::Cow;
use std::fs::File;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};

use foldhash::HashMap;
use smallvec::SmallVec;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::column::{Column, Values, match_values};
use super::positional::{read_at, write_at};
use super::runs::Runs;
use super::squeeze::{Packed, expand_values};
use super::summary::Summary;
use crate::error::{Error, Result};

/// A column in the store. Two chunks of one store are equal exactly when their columns are.
#[derive(Clone, Debug)]
pub struct Chunk(Arc<Stored>);

#[derive(Debug)]
struct Stored {
    id: u64,
    len: usize,
    summary: Summary,
    mask: Option<Chunk>,
    place: Place,
    space: Arc<Space>,
    /// The bytes that count against the budget.
    resident: u64,
}

#[derive(Debug)]
enum Place {
    Memory(Arc<Column>),
    Squeezed {
        marks: Vec<u64>,
        values: Values,
    },
    /// The marks, if it is squeezed, then the values. `storage` is empty: it only tells the type.
    File {
        offset: u64,
        marks: usize,
        bytes: usize,
        storage: Values,
    },
}

/// What a store shares with its chunks.
#[derive(Debug, Default)]
struct Space {
    resident: AtomicU64,
    /// It has no name, so the system removes it however the process ends.
    spill: OnceLock<File>,
    spilled: AtomicU64,
}

impl Stored {
    /// The marks and the values, as [`Packed`] has them.
    fn content(&self) -> Result<(Cow<'_, [u64]>, Cow<'_, Values>)> {
        match &self.place {
            Place::Memory(column) => Ok((Cow::default(), Cow::Borrowed(&column.values))),
            Place::Squeezed { marks, values } => Ok((marks.into(), Cow::Borrowed(values))),
            Place::File { offset, marks, bytes, storage } => {
                let mut marks = vec![0; *marks];
                let mut values = storage.clone();
                self.space.read(*offset, bytemuck::cast_slice_mut(&mut marks))?;
                self.space.read(
                    offset + size_of_val(&marks[..]) as u64,
                    match_values!(&mut values,
                        Bits(words) => zeroed(words, *bytes),
                        Ints(ints) => zeroed(ints, *bytes),
                        Real(reals) => zeroed(reals, *bytes),
                    ),
                )?;
                Ok((marks.into(), Cow::Owned(values)))
            }
        }
    }

    /// Equal columns are packed alike, so neither needs to be expanded.
    fn equals(&self, other: &Self) -> Result<bool> {
        let is_alike = self.len == other.len && self.mask == other.mask && self.summary == other.summary;
        Ok(is_alike && self.content()? == other.content()?)
    }
}

impl Drop for Stored {
    fn drop(&mut self) {
        self.space.resident.fetch_sub(self.resident, Relaxed);
    }
}

impl Chunk {
    /// Unique in this process, so that it can key a cache.
    pub fn id(&self) -> u64 {
        self.0.id
    }

    pub fn len(&self) -> usize {
        self.0.len
    }

    pub fn summary(&self) -> &Summary {
        &self.0.summary
    }

    /// The known instants as a boolean column, or `None` when all are.
    pub fn mask(&self) -> Option<&Chunk> {
        self.0.mask.as_ref()
    }

    /// The column. It may have to be read or expanded, so keep it while it is needed.
    pub fn load(&self) -> Result<Arc<Column>> {
        let Stored { len, summary, mask, place, .. } = &*self.0;
        if let Place::Memory(column) = place {
            return Ok(column.clone());
        }
        let (marks, values) = self.0.content()?;
        let values = if marks.is_empty() { values.into_owned() } else { expand_values(&marks, &values) };
        let known = match mask {
            Some(mask) => Some(bytemuck::pod_collect_to_vec(mask.load()?.values.bytes())),
            None => None,
        };
        Ok(Arc::new(Column { len: *len, values, known, summary: summary.clone() }))
    }
}

impl PartialEq for Chunk {
    fn eq(&self, other: &Self) -> bool {
        self.id() == other.id()
    }
}

impl Eq for Chunk {}

impl std::hash::Hash for Chunk {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.id().hash(state);
    }
}

type ByHash = HashMap<u64, SmallVec<[Weak<Stored>; 1]>>;

/// Makes [`Chunk`]s, from any thread. They outlive it, and each frees its memory when it is dropped.
#[derive(Debug)]
pub struct Store {
    budget: u64,
    squeezes: bool,
    by_hash: Mutex<ByHash>,
    space: Arc<Space>,
}

impl Store {
    /// Half of `budget` bytes holds columns; the rest is for whoever reads or scans them.
    pub fn new(budget: u64) -> Self {
        Self { budget, squeezes: true, by_hash: Mutex::default(), space: Arc::default() }
    }

    /// For a small table that is read over and over: every column stays in memory as it is.
    pub fn scratch() -> Self {
        Self { squeezes: false, ..Self::new(u64::MAX) }
    }

    pub fn budget(&self) -> u64 {
        self.budget
    }

    /// Instants per block for a trace of `columns`: a power of two, such that a block on every
    /// thread still takes a small share of the budget.
    pub fn block_length(&self, columns: usize) -> usize {
        let blocks_in_budget = 8 * rayon::current_num_threads() as u64;
        // Each chunk has an entry that never spills, so a small budget must not make chunks tiny.
        let values = (self.budget / (blocks_in_budget * 8)).max((self.budget / 4).min(1 << 20));
        let fitting = values / columns.max(1) as u64;
        1 << fitting.clamp(1 << 10, 1 << 16).ilog2()
    }

    pub fn put(&self, column: Column) -> Result<Chunk> {
        self.put_packed(Packed::new(column, self.squeezes))
    }

    /// The same chunk as [`Self::put`] gives for the column that the runs spell.
    pub fn put_runs(&self, runs: Runs) -> Result<Chunk> {
        self.put_packed(runs.pack(self.squeezes))
    }

    fn put_packed(&self, packed: Packed) -> Result<Chunk> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let Packed { len, summary, known, marks, values } = packed;
        let mask = match &known {
            Some(known) => Some(self.put(Column::from_bits(len, known.clone(), None))?),
            None => None,
        };
        let seed = len as u64 ^ mask.as_ref().map_or(0, |mask| (mask.id() + 1) << 32);
        let hash = xxh3_64_with_seed(values.bytes(), xxh3_64_with_seed(bytemuck::cast_slice(&marks), seed));
        let place = if marks.is_empty() {
            Place::Memory(Arc::new(Column { len, values, known, summary: summary.clone() }))
        } else {
            Place::Squeezed { marks, values }
        };
        let id = NEXT_ID.fetch_add(1, Relaxed);
        let mut stored = Stored { id, len, summary, mask, place, space: self.space.clone(), resident: 0 };

        let mut compared = 0;
        if let Ok(twin) = self.find(hash, &stored, &mut compared)? {
            return Ok(twin);
        }
        self.admit_or_spill(&mut stored)?;
        let chunk = Chunk(Arc::new(stored));
        // Another thread may have put a twin meanwhile.
        Ok(self.find(hash, &chunk.0, &mut compared)?.unwrap_or_else(|mut by_hash| {
            by_hash.entry(hash).or_default().push(Arc::downgrade(&chunk.0));
            chunk
        }))
    }

    /// The chunk that equals `new`, or else the lock under which there is none. The hash only
    /// proposes twins, of which the first `compared` are known to differ.
    fn find(
        &self,
        hash: u64,
        new: &Stored,
        compared: &mut usize,
    ) -> Result<Result<Chunk, MutexGuard<'_, ByHash>>> {
        loop {
            let by_hash = self.by_hash.lock().unwrap_or_else(PoisonError::into_inner);
            let Some(twin) = by_hash.get(&hash).and_then(|twins| twins.get(*compared)).map(Weak::upgrade)
            else {
                return Ok(Err(by_hash));
            };
            drop(by_hash);
            *compared += 1;
            if let Some(twin) = twin
                && twin.equals(new)?
            {
                return Ok(Ok(Chunk(twin)));
            }
        }
    }

    /// Counts a new column against the budget, or moves it to the file if it does not fit.
    fn admit_or_spill(&self, stored: &mut Stored) -> Result<()> {
        let (marks, values) = stored.content()?;
        let bytes = values.bytes().len();
        let own_mask = if let Place::Memory(column) = &stored.place { column.known() } else { None };
        let size = (size_of_val(&*marks) + bytes + own_mask.map_or(0, size_of_val)) as u64;
        let admit = |resident: u64| Some(resident + size).filter(|total| *total <= self.budget / 2);
        if self.space.resident.fetch_update(Relaxed, Relaxed, admit).is_ok() {
            stored.resident = size;
            return Ok(());
        }
        let offset = self.space.write(bytemuck::cast_slice(&marks), values.bytes()).map_err(spill_error)?;
        stored.place = Place::File { offset, marks: marks.len(), bytes, storage: values.emptied() };
        Ok(())
    }
}

impl Space {
    /// Appends both parts to the file, and returns where they start.
    fn write(&self, first: &[u8], second: &[u8]) -> io::Result<u64> {
        let file = match self.spill.get() {
            Some(file) => file,
            None => tempfile::tempfile().map(|file| self.spill.get_or_init(|| file))?,
        };
        let offset = self.spilled.fetch_add((first.len() + second.len()) as u64, Relaxed);
        write_at(file, first, offset)?;
        write_at(file, second, offset + first.len() as u64)?;
        Ok(offset)
    }

    fn read(&self, offset: u64, target: &mut [u8]) -> Result<()> {
        let read =
            self.spill.get().map_or(Ok(0), |file| read_at(file, target, offset)).map_err(spill_error)?;
        if read < target.len() { Err(spill_error(io::ErrorKind::UnexpectedEof.into())) } else { Ok(()) }
    }
}

fn spill_error(cause: io::Error) -> Error {
    Error::io("spill the trace to", &std::env::temp_dir(), &cause)
}

fn zeroed<T: bytemuck::Pod>(items: &mut Vec<T>, bytes: usize) -> &mut [u8] {
    *items = bytemuck::zeroed_vec(bytes / size_of::<T>());
    bytemuck::cast_slice_mut(items)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_columns_are_one_chunk_in_memory_or_spilled() {
        let columns = [
            Column::from_integers(&[65535u16, 2], None),
            Column::from_integers(&[-1i16, 2], None),
            Column::from_integers(&[0u8, 2], None),
            Column::from_integers(&[0u8, 2], Some(vec![2])),
            Column::from_reals(&[0.5, f64::NAN], None),
            Column::from_bits(2, vec![1], None),
            Column::from_bits(3, vec![1], None),
            Column::from_integers(&(0..1000).map(|at| at / 37 * 9000 - 5).collect::<Vec<i32>>(), None),
            Column::from_integers(&(0..1000).map(|at| at * 9000).collect::<Vec<u64>>(), Some(vec![!4; 16])),
        ];
        for budget in [0, 1 << 20] {
            let store = Store::new(budget);
            let chunks = columns.clone().map(|column| store.put(column).unwrap());
            for (index, column) in columns.iter().enumerate() {
                assert_eq!(*chunks[index].load().unwrap(), *column);
                let again = store.put(column.clone()).unwrap();
                assert_eq!(chunks.iter().position(|chunk| *chunk == again), Some(index));
            }
            assert_eq!(store.space.spill.get().is_some(), budget == 0);
            drop(chunks);
            assert_eq!(store.space.resident.load(Relaxed), 0);
        }
    }
}
