//! Takes a table through the device a page at a time.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashSet;

use super::room::{LEAST_SPAN, Room};
use crate::error::Result;
use crate::gpu::{Buffer, Gpu, Page, Piece, Place, Recording};
use crate::trace::{Chunk, ColumnId, Table};
use crate::value::{Int, Kind, Value};

/// So that a kernel can count a span's bits in a word, and loop over it.
const MOST_SPAN: usize = 1 << 19;

/// One is scanned while the next goes up.
const PAGES_IN_USE: usize = 2;

// The flags of a place, as in `shaders/columns.wgsl`.
pub const HAS_HIGH: u32 = 8;
pub const HAS_KNOWN: u32 = 16;
pub const IS_SIGNED: u32 = 32;
const IS_REAL: u32 = 64;

/// A block, or a part of one.
#[derive(Clone, Debug)]
pub struct Span {
    pub block: usize,
    pub range: Range<usize>,
}

/// Spans that follow each other, with their columns on the device.
pub struct Sheet {
    pub page: Arc<Page>,
    pub places: Buffer,
    pub spans: Vec<Span>,
}

impl Sheet {
    pub fn instants(&self) -> u64 {
        self.spans.iter().map(|span| span.range.len() as u64).sum()
    }
}

/// Some columns of a table.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub table: &'a Table,
    pub columns: &'a [ColumnId],
}

impl View<'_> {
    fn chunks(&self, span: &Span) -> impl Iterator<Item = &Chunk> {
        let chunks = &self.table.blocks[span.block].chunks;
        self.columns.iter().map(move |&column| &chunks[column as usize])
    }

    /// The values and masks of a span.
    pub fn pieces(&self, span: &Span) -> Vec<Piece> {
        let chunks = self.chunks(span).flat_map(|chunk| std::iter::once(chunk).chain(chunk.mask()));
        chunks.map(|chunk| Piece { chunk: chunk.clone(), range: span.range.clone() }).collect()
    }

    /// The kernels' `places`, where `place` finds each piece.
    pub fn places(&self, spans: &[Span], place: impl Fn(&Piece) -> Option<Place>) -> Option<Vec<[u32; 4]>> {
        let mut rows = Vec::with_capacity(spans.len() * (self.columns.len() + 1));
        for span in spans {
            // A block is numbered from 1, so that a counterexample that was never written shows.
            rows.push([span.range.len() as u32, span.block as u32 + 1, span.range.start as u32, 0]);
            let place = |chunk: &Chunk| place(&Piece { chunk: chunk.clone(), range: span.range.clone() });
            for chunk in self.chunks(span) {
                let Place { width, low, high } = place(chunk)?;
                let known = chunk.mask().map_or(Some(0), |mask| Some(place(mask)?.low))?;
                let least = chunk.summary().range.as_ref().map(|(least, _)| least);
                let is_real = least.is_some_and(|least| least.kind() == Kind::Real);
                let flags = [
                    (HAS_HIGH, width == 64),
                    (HAS_KNOWN, chunk.mask().is_some()),
                    (IS_SIGNED, is_signed(chunk)),
                    (IS_REAL, is_real),
                ];
                let flags: u32 = flags.into_iter().filter(|&(_, set)| set).map(|(flag, _)| flag).sum();
                let [low, high, known] = [low, high, known].map(|bytes| (bytes / 16) as u32);
                rows.push([low, high, known, flags | width.min(32).ilog2()]);
            }
        }
        Some(rows)
    }
}

/// Whether a chunk is stored in two's complement.
pub fn is_signed(chunk: &Chunk) -> bool {
    matches!(&chunk.summary().range, Some((Value::Int(least), _)) if *least < Int::ZERO)
}

pub struct Pager<'a> {
    gpu: &'a Gpu,
    view: View<'a>,
    /// The block and the offset in it that come next.
    next: (usize, usize),
    /// The last pages that were uploaded. Those that are not kept take turns in the same buffers.
    recent: VecDeque<Arc<Page>>,
}

impl<'a> Pager<'a> {
    pub fn new(gpu: &'a Gpu, view: View<'a>) -> Self {
        Self { gpu, view, next: (0, 0), recent: VecDeque::new() }
    }

    pub fn is_done(&self) -> bool {
        self.next.0 == self.view.table.blocks.len()
    }

    /// Starts the upload of the next sheet. A refused allocation shrinks `room`, and is tried again.
    /// The work on earlier sheets must have been submitted, as their buffers are used again.
    pub fn next(&mut self, room: &mut Room) -> Result<Option<Sheet>> {
        while !self.is_done() {
            if let Some(sheet) = self.try_next(room)? {
                self.next = sheet.spans.last().map_or(self.next, |span| self.after(span));
                return Ok(Some(sheet));
            }
            self.recent.clear();
            shrink(self.gpu, room)?;
        }
        Ok(None)
    }

    fn after(&self, span: &Span) -> (usize, usize) {
        let ends_block = span.range.end == self.view.table.blocks[span.block].len;
        if ends_block { (span.block + 1, 0) } else { (span.block, span.range.end) }
    }

    fn longest_span(&self, (block, start): (usize, usize)) -> Option<Span> {
        Some(Span { block, range: start..self.view.table.blocks.get(block)?.len.min(start + MOST_SPAN) })
    }

    /// The longest span from `at` that a page can hold, or else the shortest.
    fn fitting_span(&self, at: (usize, usize), room: &Room) -> Option<(Span, Vec<Piece>)> {
        let mut span = self.longest_span(at)?;
        loop {
            let pieces = self.view.pieces(&span);
            let bytes: u64 = pieces.iter().map(Piece::bytes).sum();
            if bytes <= room.page_bytes || span.range.len() <= LEAST_SPAN {
                return Some((span, pieces));
            }
            span.range.end = span.range.start + span.range.len().next_power_of_two() / 2;
        }
    }

    fn try_next(&mut self, room: &Room) -> Result<Option<Sheet>> {
        // A place is 16 bytes, and the statistics of one are 32.
        let row_bytes = 32 * (self.view.columns.len() as u64 + 1);
        let most_spans = (room.page_bytes / row_bytes).clamp(1, room.workgroups.into()) as usize;
        let (page, spans) = match self.kept(most_spans, room) {
            Some(kept) => kept,
            None => {
                let (pieces, spans) = self.gather(most_spans, room);
                let oldest = if self.recent.len() == PAGES_IN_USE { self.recent.pop_front() } else { None };
                let spare = oldest.and_then(Arc::into_inner);
                let Some(page) = self.gpu.new_page(&pieces, spare)?.map(Arc::new) else {
                    return Ok(None);
                };
                self.recent.push_back(page.clone());
                self.gpu.keep(page.clone(), room.kept_bytes);
                (page, spans)
            }
        };
        let Some(rows) = self.view.places(&spans, |piece| page.place(piece)) else { return Ok(None) };
        let places = self.gpu.try_upload(bytemuck::cast_slice(&rows))?;
        Ok(places.map(|places| Sheet { page, places, spans }))
    }

    /// A page that is on the device already, and the next spans that it holds.
    fn kept(&self, most_spans: usize, room: &Room) -> Option<(Arc<Page>, Vec<Span>)> {
        // A parser's page holds whole blocks, however large.
        let options = |at| {
            let whole = self.longest_span(at).map(|span| (span.clone(), self.view.pieces(&span)));
            whole.into_iter().chain(std::iter::once_with(move || self.fitting_span(at, room)).flatten())
        };
        let (page, first) =
            options(self.next).find_map(|(span, pieces)| Some((self.gpu.kept_page(&pieces)?, span)))?;
        let next = |span: &Span| options(self.after(span)).find(|(_, pieces)| page.holds(pieces));
        let spans = std::iter::successors(Some(first), |span| next(span).map(|(span, _)| span));
        let spans = spans.take(most_spans).collect();
        Some((page, spans))
    }

    /// The next spans that fill a page, and their distinct pieces.
    fn gather(&self, most_spans: usize, room: &Room) -> (Vec<Piece>, Vec<Span>) {
        let (mut all, mut spans, mut seen) = (Vec::new(), Vec::new(), HashSet::default());
        let (mut at, mut bytes) = (self.next, 0);
        while let Some((span, mut pieces)) = self.fitting_span(at, room).filter(|_| spans.len() < most_spans)
        {
            pieces.retain(|piece| seen.insert(piece.clone()));
            bytes += pieces.iter().map(Piece::bytes).sum::<u64>();
            if bytes > room.page_bytes && !spans.is_empty() {
                break;
            }
            at = self.after(&span);
            all.extend(pieces);
            spans.push(span);
        }
        (all, spans)
    }
}

/// Gives back what the device keeps, and asks for less from now on.
pub fn shrink(gpu: &Gpu, room: &mut Room) -> Result<()> {
    *room = room.halved().ok_or_else(|| gpu.out_of_memory(room.page_bytes))?;
    tracing::info!("the GPU refused an allocation; going on with pages of {} bytes", room.page_bytes);
    gpu.drop_pages();
    // Memory comes back only once the work that uses it is done.
    gpu.submit(Recording::default())?.wait().map(drop)
}
