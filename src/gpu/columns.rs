//! Brings columns to the device, and keeps their pages so as not to upload them twice.

use std::sync::Arc;

use foldhash::HashMap;
use rayon::prelude::*;

use super::device::{Gpu, lock};
use super::page::{Page, Piece, Place};
use super::recording::Recording;
use crate::error::Result;

impl Gpu {
    /// Keeps a page for later scans, if all that are kept then fit in `budget` bytes.
    pub fn keep(&self, page: Arc<Page>, budget: u64) {
        if page.buffer.size() > budget {
            return;
        }
        let pages = &mut lock(&self.0.columns).pages;
        let mut bytes = page.buffer.size() + pages.iter().map(|(page, _)| page.buffer.size()).sum::<u64>();
        while bytes > budget {
            let Some(unused) = pages.iter().rposition(|(_, used)| !used) else { return };
            bytes -= pages.remove(unused).0.buffer.size();
        }
        pages.push((page, true));
    }

    /// Lets the pages kept so far make way, unless they are used again.
    pub fn begin_pass(&self) {
        lock(&self.0.columns).pages.iter_mut().for_each(|(_, used)| *used = false);
    }

    /// Frees the pages that are kept, and the buffers that they go up through.
    pub fn drop_pages(&self) {
        lock(&self.0.columns).pages.clear();
        lock(&self.0.ring).clear();
    }

    /// The first kept page that holds all of `pieces`.
    pub fn kept_page(&self, pieces: &[Piece]) -> Option<Arc<Page>> {
        let pages = &mut lock(&self.0.columns).pages;
        let (page, used) = pages.iter_mut().find(|(page, _)| page.holds(pieces))?;
        *used = true;
        Some(page.clone())
    }

    /// Starts the upload of a page, or gives `None` if the device has no room. The pieces must be
    /// distinct. It takes over the buffer of `spare` if they fit, so all work on that must be submitted.
    pub fn new_page(&self, pieces: &[Piece], spare: Option<Page>) -> Result<Option<Page>> {
        let kept: Vec<Arc<Page>> = lock(&self.0.columns).pages.iter().map(|(page, _)| page.clone()).collect();
        let mut recent = 0;
        let mut find = |piece: &Piece| {
            let holds = |&index: &usize| kept[index].place(piece).is_some_and(|at| at.width == piece.width());
            recent = (recent..kept.len()).chain(0..recent).find(holds)?;
            Some((&kept[recent], kept[recent].place(piece)?))
        };
        // What the device lacks comes first, so that one copy moves it all.
        let mut pieces: Vec<_> = pieces.iter().map(|piece| (piece, find(piece))).collect();
        pieces.sort_by_key(|(_, source)| source.is_some());
        let bytes = pieces.iter().map(|(piece, _)| piece.bytes()).sum();
        let buffer = match spare.filter(|spare| spare.buffer.size() >= bytes) {
            Some(spare) => Some(spare.buffer),
            None => {
                self.count(|counts| counts.page_buffers += 1);
                self.try_buffer(bytes)?
            }
        };
        let Some(buffer) = buffer else { return Ok(None) };

        let mut recording = Recording::default();
        let mut places = HashMap::default();
        let mut lacking = Vec::new();
        let mut end = 0;
        for (piece, source) in pieces {
            let place;
            (place, end) = Place::at(end, piece.width(), piece.range.len());
            places.insert(piece.key(), place);
            if let Some((page, from)) = source {
                let plane = Place::plane_bytes(place.width, piece.range.len());
                recording.copy(&page.buffer, from.low..from.low + plane, &buffer, place.low);
                if place.width == 64 {
                    recording.copy(&page.buffer, from.high..from.high + plane, &buffer, place.high);
                }
            } else {
                lacking.push(piece);
            }
        }
        let uploaded = lacking.iter().map(|piece| piece.bytes()).sum();
        tracing::debug!("a page of {bytes} bytes, {uploaded} of them uploaded");
        let is_submitted =
            self.stage(recording, &buffer, uploaded, |target| write_pieces(&lacking, target))?;
        Ok(is_submitted.then_some(Page { buffer, places }))
    }
}

/// Lays pieces end to end. All cores take part, as a chunk may have to be expanded or read from disk.
fn write_pieces(pieces: &[&Piece], mut target: wgpu::WriteOnly<'_, [u8]>) -> Result<()> {
    let mut shares = Vec::with_capacity(pieces.len());
    for piece in pieces {
        let share;
        (share, target) = target.split_at(piece.bytes() as usize);
        shares.push((piece, share));
    }
    shares.into_par_iter().try_for_each(|(piece, mut share)| {
        let (place, _) = Place::at(0, piece.width(), piece.range.len());
        piece.planes(place, |offset, bytes| {
            share.slice(offset as usize..offset as usize + bytes.len()).copy_from_slice(bytes);
        })
    })
}
