//! A `.mangrove` file of booleans with single spaces, in which each value's place is known unread.
//!
//! It is read a block at a time across all rows, and one kernel packs it, so the buffer that comes
//! back is also a page that the engine scans in place.

use rayon::prelude::*;

use super::Stop;
use super::kernels::{Status, TILE_BYTES, finding};
use super::passage::Text;
use super::session::{Dispatch, Session, Stage, Started};
use crate::error::Result;
use crate::gpu::{Buffer, Page, Place, Recording};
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

struct Batch {
    slots: Vec<Slot>,
    bits: Buffer,
    started: Started,
}

/// The cells, unless the file turns out to be of another kind.
pub fn parse(session: &mut Session, text: &Text, signals: u64, instants: u64) -> Result<Option<Cells>, Stop> {
    let Some(row_bytes) = row_bytes(text, signals, instants)? else { return Ok(None) };
    let block_length = block_length(session.reader, signals) as u64;
    let grid = Grid { text, signals, instants, row_bytes, block_length };
    let slots = signals * instants.div_ceil(block_length);
    session.reader.progress.begin("reading", Some(slots));

    let (mut absorbed, mut chunks) = (0, Vec::new());
    let is_flags = session.shrinking(|session| {
        let (mut sent, mut bytes, mut running) = (absorbed, Vec::new(), None);
        while absorbed < slots {
            let next = (sent < slots).then(|| grid.start(session, sent..slots, &mut bytes)).transpose()?;
            sent += next.as_ref().map_or(0, |batch| batch.slots.len() as u64);
            if let Some(batch) = std::mem::replace(&mut running, next) {
                absorbed += batch.slots.len() as u64;
                let Some(more) = finish(session, batch)? else { return Ok(false) };
                chunks.extend(more);
            }
        }
        Ok(true)
    });
    // The other kernels can cut a row anywhere, so they may fit where a block does not.
    if matches!(is_flags, Ok(false) | Err(Stop::NoRoom)) {
        return Ok(None);
    }
    is_flags?;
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
    /// Starts on the first of the slots with these numbers: whole blocks, if one fits.
    fn start(
        &self,
        session: &mut Session,
        numbers: std::ops::Range<u64>,
        bytes: &mut Vec<u8>,
    ) -> Result<Batch, Stop> {
        let (mut slots, mut end) = (Vec::new(), 0);
        for number in numbers {
            let (first, row) = (number / self.signals * self.block_length, number % self.signals);
            // Bits are so much smaller than tokens that more text is affordable.
            if end >= session.passage_bytes * if row == 0 { 1 } else { 8 } {
                break;
            }
            let len = self.block_length.min(self.instants - first) as usize;
            slots.push(Slot {
                row,
                offset: self.text.range.start + row * self.row_bytes + 2 * first,
                len,
                start: end,
            });
            end += (2 * len).next_multiple_of(UNIT_BYTES);
        }
        let tiles = end.div_ceil(TILE_BYTES);
        bytes.resize(tiles * TILE_BYTES, 0);
        session.timed(Stage::Read, |_| self.read(&slots, bytes))?;
        let (text, status) = (session.upload_text(bytes)?, session.scratch(size_of::<Status>())?);
        let (bits, job) = (session.buffer(bytes.len() / 16)?, session.job);
        let (buffers, reads) = (&[("text", &*text), ("low", &bits)], &[(&bits, bytes.len() / 64)]);
        let dispatch = Dispatch {
            stage: Stage::Convert,
            entry: "pack_flags",
            workgroups: tiles,
            job,
            status: &status,
            buffers,
            reads,
        };
        let started = session.start(Recording::default(), dispatch)?;
        Ok(Batch { slots, bits, started })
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

/// The chunks of a batch's wanted rows, if it was all booleans.
fn finish(session: &mut Session, batch: Batch) -> Result<Option<Vec<Chunk>>> {
    let (status, reads) = session.finish(batch.started)?;
    if status.findings & finding::NOT_TAKEN != 0 {
        return Ok(None);
    }
    let (store, wanted) = (session.reader.store, session.body.wanted);
    let slots: Vec<_> = batch.slots.iter().filter(|slot| wanted(slot.row as usize)).collect();
    let chunks = slots.par_iter().map(|slot| {
        let words = &reads[0][slot.start / 64..][..slot.len.div_ceil(32)];
        store.put(Column::from_bits(slot.len, bytemuck::pod_collect_to_vec(words), None))
    });
    let chunks = session.timed(Stage::Columns, |_| chunks.collect::<Result<Vec<_>>>())?;
    if session.resident.has_room(batch.bits.size()) {
        let places = slots.iter().map(|slot| Place::at(slot.start as u64 / 16, 1, slot.len).0);
        session.resident.add(session.gpu, Page::new(batch.bits, chunks.iter().zip(places)));
    }
    session.reader.progress.advance(batch.slots.len() as u64);
    Ok(Some(chunks))
}
