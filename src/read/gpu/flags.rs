//! A `.mangrove` file of booleans with single spaces, in which each value's place is known unread.
//!
//! It is read a block at a time across all rows, and one kernel packs it, so the buffer that comes
//! back is also a page that the engine scans in place.

use std::ops::Range;

use rayon::prelude::*;

use super::flight::longest_passage;
use super::kernels::{Job, Status, TILE_BYTES, finding};
use super::passage::Text;
use super::queue::{Queue, Stage};
use super::session::Session;
use super::stop::Stop;
use crate::error::Result;
use crate::gpu::{Buffer, Page, Place};
use crate::read::table::{Cells, Tally, block_length};
use crate::trace::{Chunk, Column, Table};

/// The text that packs into one unit of a page's alignment.
const UNIT_BYTES: usize = 16 * Place::ALIGNMENT as usize;
/// Shorter rows would be mostly padding.
const LEAST_INSTANTS: u64 = 512;
const ENDINGS: [&[u8]; 4] = [b"\n", b" \n", b"\r\n", b" \r\n"];

/// Where the rows are.
struct Grid<'a> {
    text: &'a Text<'a>,
    signals: u64,
    instants: u64,
    /// With its ending.
    row_bytes: u64,
    block_length: u64,
}

/// One row's share of one block.
struct Slot {
    row: u64,
    /// Where it is in the file.
    offset: u64,
    len: usize,
    /// Where it is in its batch of text.
    start: usize,
}

/// Slots that were packed together.
struct Batch {
    slots: Vec<Slot>,
    bits: Buffer,
    /// The same bits, on the host.
    words: Vec<u32>,
}

/// The cells, unless the file turns out to be of another kind.
pub fn parse(session: &mut Session, text: &Text, signals: u64, instants: u64) -> Result<Option<Cells>, Stop> {
    let Some(row_bytes) = row_bytes(text, signals, instants)? else { return Ok(None) };
    let block_length = block_length(session.reader, signals) as u64;
    let grid = Grid { text, signals, instants, row_bytes, block_length };
    let slots = signals * instants.div_ceil(block_length);
    session.reader.progress.begin("reading", Some(slots));

    let Session { queue, job, .. } = *session;
    let mut absorbed = 0;
    let mut chunks = Vec::new();
    let outcome = session.shrinking(|session| {
        let flight = session.flight;
        // Bits are so much smaller than tokens that more text is affordable, to finish a block.
        let most = (8 * flight.passage_bytes).min(longest_passage(queue.gpu.limits()) as usize);
        let batches = grid.batches(absorbed..slots, flight.passage_bytes, most);
        flight.run(
            batches,
            |slots| grid.pack(queue, job, slots),
            |batch| {
                absorbed += batch.slots.len() as u64;
                chunks.extend(store(session, batch)?);
                Ok(())
            },
        )
    });
    // The other kernels take any token, and can cut a row anywhere, so they may fit where a block does not.
    if matches!(outcome, Err(Stop::Malformed | Stop::NoRoom)) {
        return Ok(None);
    }
    outcome?;
    let (mut table, kept) = (Table::default(), chunks.len() / (slots / signals) as usize);
    let mut chunks = chunks.into_iter();
    while table.instants() < instants {
        table.push(
            block_length.min(instants - table.instants()) as usize,
            chunks.by_ref().take(kept).collect(),
        );
    }
    Ok(Some(Cells { table, tallies: vec![Tally::default(); signals as usize] }))
}

/// The length of a row, if the body is as long as rows of booleans, and they all end alike.
fn row_bytes(text: &Text, signals: u64, instants: u64) -> Result<Option<u64>> {
    let len = text.range.end - text.range.start;
    let (row_bytes, values) = (len / signals, instants.saturating_mul(2) - 1);
    let ending_bytes = row_bytes.saturating_sub(values) as usize;
    if instants < LEAST_INSTANTS || !len.is_multiple_of(signals) || !(1..=3).contains(&ending_bytes) {
        return Ok(None);
    }
    let ending = &mut [0; 3][..ending_bytes];
    for row in 0..signals {
        text.read(text.range.start + row * row_bytes + values, ending)?;
        if !ENDINGS.contains(&&*ending) {
            return Ok(None);
        }
    }
    Ok(Some(row_bytes))
}

impl Grid<'_> {
    /// The slots with these numbers in batches. One ends with the block that brings it to `least`
    /// bytes of text, or at `most`.
    fn batches(&self, mut numbers: Range<u64>, least: usize, most: usize) -> impl Iterator<Item = Vec<Slot>> {
        std::iter::from_fn(move || {
            let mut slots = Vec::new();
            let mut start = 0;
            for number in numbers.by_ref() {
                let first = number / self.signals * self.block_length;
                let row = number % self.signals;
                let len = self.block_length.min(self.instants - first) as usize;
                let offset = self.text.range.start + row * self.row_bytes + 2 * first;
                slots.push(Slot { row, offset, len, start });
                start += (2 * len).next_multiple_of(UNIT_BYTES);
                if start >= if row + 1 == self.signals { least } else { most } {
                    break;
                }
            }
            (!slots.is_empty()).then_some(slots)
        })
    }

    /// Takes the slots through the kernel. Text that is not all booleans is malformed.
    fn pack(&self, queue: &Queue, job: Job, slots: Vec<Slot>) -> Result<Batch, Stop> {
        let tiles = slots.last().map_or(0, |last| last.start + 2 * last.len).div_ceil(TILE_BYTES);
        let len = tiles * TILE_BYTES;
        let mut bytes = queue.spare_bytes();
        bytes.resize(len, 0);
        queue.timed(Stage::Read, || self.read(&slots, &mut bytes))?;
        let text = queue.upload_text(&bytes)?;
        queue.recycle(bytes);

        let bits = queue.buffer(len / 16)?;
        let mut submission = queue.begin(job, queue.scratch(size_of::<Status>())?)?;
        submission.dispatch(Stage::Convert, "pack_flags", tiles, &[("text", &text), ("low", &bits)])?;
        let started = submission.start(Stage::ReadBack, &[(&bits, len / 64)])?;
        let (status, mut reads) = queue.finish(started)?;
        if status.findings & finding::NOT_TAKEN != 0 {
            return Err(Stop::Malformed);
        }
        Ok(Batch { slots, bits, words: reads.pop().unwrap_or_default() })
    }

    /// Reads each slot's text, and fills the gaps with zeros and spaces.
    fn read(&self, slots: &[Slot], bytes: &mut [u8]) -> Result<()> {
        for (index, slot) in slots.iter().enumerate() {
            let end = slots.get(index + 1).map_or(bytes.len(), |next| next.start);
            let (values, gap) = bytes[slot.start..end].split_at_mut(2 * slot.len);
            self.text.read(slot.offset, values)?;
            let row_end = self.text.range.start + slot.row * self.row_bytes + 2 * self.instants;
            if slot.offset + values.len() as u64 == row_end {
                values[2 * slot.len - 1] = b' ';
            }
            gap.as_chunks_mut().0.fill(*b"0 ");
        }
        Ok(())
    }
}

/// The chunks of a batch's wanted rows.
fn store(session: &mut Session, batch: Batch) -> Result<Vec<Chunk>> {
    let (store, wanted) = (session.reader.store, session.body.wanted);
    let slots: Vec<_> = batch.slots.iter().filter(|slot| wanted(slot.row as usize)).collect();
    let chunks = slots.par_iter().map(|slot| {
        let words = &batch.words[slot.start / 64..][..slot.len.div_ceil(32)];
        store.put(Column::from_bits(slot.len, bytemuck::pod_collect_to_vec(words), None))
    });
    let chunks = session.queue.timed(Stage::Columns, || chunks.collect::<Result<Vec<_>>>())?;
    if session.resident.has_room(batch.bits.size()) {
        let places = slots.iter().map(|slot| Place::at(slot.start as u64 / 16, 1, slot.len).0);
        session.resident.add(&session.queue.gpu, Page::new(batch.bits, chunks.iter().zip(places)));
    }
    session.reader.progress.advance(batch.slots.len() as u64);
    Ok(chunks)
}
