//! Keeps columns in memory while they fit the budget, and in a temporary file after that.
//!
//! Equal columns are kept once. That saves memory, and makes the test for equal signals a
//! comparison of identities.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;
use smallvec::SmallVec;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::column::{Column, Values, match_values};
use super::summary::Summary;
use crate::bits;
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
}

#[derive(Debug)]
enum Place {
    Memory(Arc<Column>),
    /// `storage` is empty: it only tells the type.
    File {
        spill: Arc<Mutex<Option<File>>>,
        offset: u64,
        storage: Values,
    },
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

    pub fn load(&self) -> Result<Arc<Column>> {
        let Stored { len, summary, mask, place, .. } = &*self.0;
        let (spill, offset, mut values) = match place {
            Place::Memory(column) => return Ok(column.clone()),
            Place::File { spill, offset, storage } => (spill, *offset, storage.clone()),
        };
        let bytes: &mut [u8] = match_values!(&mut values,
            Bits(words) => zeroed(words, bits::words(*len)),
            Ints(ints) => zeroed(ints, len.next_multiple_of(64)),
            Real(reals) => zeroed(reals, len.next_multiple_of(64)),
        );
        with_file(spill, |file| {
            file.seek(SeekFrom::Start(offset))?;
            file.read_exact(bytes)
        })?;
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

/// Makes [`Chunk`]s, from any thread. They outlive it.
#[derive(Debug)]
pub struct Store {
    budget: u64,
    resident: AtomicU64,
    by_hash: Mutex<HashMap<u64, SmallVec<[Chunk; 1]>>>,
    spill: Arc<Mutex<Option<File>>>,
}

impl Store {
    /// Half of `budget` bytes holds columns; the rest is for whoever reads or scans them.
    pub fn new(budget: u64) -> Self {
        Self { budget, resident: AtomicU64::new(0), by_hash: Mutex::default(), spill: Arc::default() }
    }

    pub fn budget(&self) -> u64 {
        self.budget
    }

    /// Instants per block for a trace of `columns`: a power of two, such that a block on every
    /// thread still takes a small share of the budget.
    pub fn block_length(&self, columns: usize) -> usize {
        let blocks_in_budget = 8 * rayon::current_num_threads() as u64;
        let fitting = self.budget / (blocks_in_budget * 8 * columns.max(1) as u64);
        1 << fitting.clamp(1 << 10, 1 << 16).ilog2()
    }

    pub fn put(&self, column: Column) -> Result<Chunk> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let mask = match &column.known {
            Some(known) => Some(self.put(Column::from_bits(column.len, known.clone(), None))?),
            None => None,
        };
        let seed = column.len as u64 ^ mask.as_ref().map_or(0, |mask| (mask.id() + 1) << 32);
        let hash = xxh3_64_with_seed(column.values.bytes(), seed);

        // The hash only proposes a twin. It is compared outside the lock, so another thread may
        // add one meanwhile: hence the loop.
        let mut compared = 0;
        let mut by_hash = loop {
            let by_hash = lock(&self.by_hash);
            let Some(twin) = by_hash.get(&hash).and_then(|twins| twins.get(compared)).cloned() else {
                break by_hash;
            };
            drop(by_hash);
            let other = twin.load()?;
            let alike = other.len == column.len && other.summary == column.summary && twin.0.mask == mask;
            let same_type = std::mem::discriminant(&other.values) == std::mem::discriminant(&column.values);
            if alike && same_type && other.values.bytes() == column.values.bytes() {
                return Ok(twin);
            }
            compared += 1;
        };
        let (len, summary) = (column.len, column.summary.clone());
        let place = self.place(column)?;
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        let chunk = Chunk(Arc::new(Stored { id, len, summary, mask, place }));
        by_hash.entry(hash).or_default().push(chunk.clone());
        Ok(chunk)
    }

    fn place(&self, column: Column) -> Result<Place> {
        let size = (column.values.bytes().len() + column.known().map_or(0, size_of_val)) as u64;
        if self.resident.fetch_add(size, Ordering::Relaxed) + size <= self.budget / 2 {
            return Ok(Place::Memory(Arc::new(column)));
        }
        let offset = with_file(&self.spill, |file| {
            let offset = file.seek(SeekFrom::End(0))?;
            file.write_all(column.values.bytes())?;
            Ok(offset)
        })?;
        let mut storage = column.values;
        match_values!(&mut storage,
            Bits(words) => *words = Vec::new(),
            Ints(ints) => *ints = Vec::new(),
            Real(reals) => *reals = Vec::new(),
        );
        Ok(Place::File { spill: self.spill.clone(), offset, storage })
    }
}

fn zeroed<T: bytemuck::Pod>(items: &mut Vec<T>, len: usize) -> &mut [u8] {
    *items = bytemuck::zeroed_vec(len);
    bytemuck::cast_slice_mut(items)
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The file has no name, so the system removes it however the process ends.
fn with_file<T>(spill: &Mutex<Option<File>>, job: impl FnOnce(&mut File) -> io::Result<T>) -> Result<T> {
    let outcome = match &mut *lock(spill) {
        Some(file) => job(file),
        unopened => tempfile::tempfile().and_then(|file| job(unopened.insert(file))),
    };
    outcome.map_err(|cause| Error::io("spill the trace to", &std::env::temp_dir(), &cause))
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
        ];
        for budget in [0, 1 << 20] {
            let store = Store::new(budget);
            let chunks = columns.clone().map(|column| store.put(column).unwrap());
            for (index, column) in columns.iter().enumerate() {
                assert_eq!(*chunks[index].load().unwrap(), *column);
                let again = store.put(column.clone()).unwrap();
                assert_eq!(chunks.iter().position(|chunk| *chunk == again), Some(index));
            }
            assert_eq!(lock(&store.spill).is_some(), budget == 0);
        }
    }
}
