//! Packs parsed columns where they are, on the device, so that the engine need not upload them.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashSet;

use super::kernels::{Job, NARROWED_TOGETHER, Status};
use super::queue::{Queue, Stage, Started};
use super::stop::Stop;
use super::tokens::Stretch;
use crate::error::Result;
use crate::gpu::{Gpu, Page, Piece, Place};
use crate::trace::Chunk;

/// A shorter chunk is cheaper to upload.
const LEAST_INSTANTS: usize = 256;
/// A page is closed once it has this many values.
const PAGE_VALUES: usize = 8 << 20;
/// A page's kernel runs behind the passages in flight, so the host waits for it only this many pages later.
const UNPROVED_PAGES: usize = 8;

pub type Part<'a> = (&'a Stretch, Range<usize>);

pub struct Resident {
    budget: u64,
    used: u64,
    kept: HashSet<u64>,
    /// The pages whose kernel has yet to prove that it finished, oldest first.
    unproved: VecDeque<(Started, Page)>,
}

impl Resident {
    pub fn new(budget: u64) -> Self {
        Self { budget, used: 0, kept: HashSet::default(), unproved: VecDeque::new() }
    }

    pub fn has_room(&self, bytes: u64) -> bool {
        self.used + bytes <= self.budget
    }

    pub fn add(&mut self, gpu: &Gpu, page: Page) {
        self.used += page.buffer().size();
        gpu.keep(Arc::new(page), self.budget);
    }

    /// Frees the device, and keeps nothing more.
    pub fn give_up(&mut self, gpu: &Gpu) {
        *self = Self::new(0);
        gpu.drop_pages();
    }

    /// Keeps those of `chunks` whose parts the device has just as the host does, while there is room.
    pub fn keep(&mut self, queue: &Queue, job: Job, chunks: &[Chunk], parts: &[Vec<Part>]) -> Result<()> {
        let (mut members, mut values, mut bytes) = (Vec::new(), 0, 0);
        for (chunk, parts) in chunks.iter().zip(parts).filter(|(chunk, _)| chunk.len() >= LEAST_INSTANTS) {
            let piece = Piece { chunk: chunk.clone(), range: 0..chunk.len() };
            let is_real = chunk.summary().known > 0 && chunk.summary().integer_range().is_none();
            let is_faithful = parts.iter().all(|(stretch, _)| {
                let origin = stretch.origin.as_ref();
                origin.is_some_and(|origin| {
                    origin.is_real == is_real && (piece.width() < 64 || origin.planes.high.is_some())
                })
            });
            if is_faithful && self.has_room(bytes + piece.bytes()) && self.kept.insert(chunk.id()) {
                (values, bytes) =
                    (values + chunk.len().next_multiple_of(NARROWED_TOGETHER), bytes + piece.bytes());
                members.push((piece, &parts[..]));
            }
            if values >= PAGE_VALUES {
                self.add_page(queue, job, &std::mem::take(&mut members))?;
                (values, bytes) = (0, 0);
            }
        }
        if members.is_empty() { Ok(()) } else { self.add_page(queue, job, &members) }
    }

    fn add_page(&mut self, queue: &Queue, job: Job, members: &[(Piece, &[Part])]) -> Result<()> {
        match pack(queue, job, members) {
            Ok((started, page)) => {
                self.used += page.buffer().size();
                self.unproved.push_back((started, page));
            }
            Err(Stop::Failed(error)) => return Err(error),
            Err(_) => {
                tracing::info!("the device is full, so no parsed column stays on it");
                self.give_up(&queue.gpu);
            }
        }
        self.settle(queue, UNPROVED_PAGES)
    }

    /// Hands all but the `latest` pages over to the engine.
    pub fn settle(&mut self, queue: &Queue, latest: usize) -> Result<()> {
        let due = self.unproved.len().saturating_sub(latest);
        for (started, page) in self.unproved.drain(..due) {
            queue.finish(started)?;
            queue.gpu.keep(Arc::new(page), self.budget);
        }
        Ok(())
    }
}

/// Copies each chunk's parts end to end: into the page if they are wide, and else to be narrowed.
fn pack(queue: &Queue, job: Job, members: &[(Piece, &[Part])]) -> Result<(Started, Page), Stop> {
    let (mut places, mut targets, mut end) = (Vec::new(), Vec::new(), 0);
    for (piece, _) in members {
        let (width, tiles) = (piece.width(), piece.range.len().div_ceil(NARROWED_TOGETHER));
        let (place, first_value) =
            (Place::at(end, width, tiles * NARROWED_TOGETHER), targets.len() * NARROWED_TOGETHER);
        if width < 32 {
            let words = NARROWED_TOGETHER as u32 * width / 32;
            targets.extend((0..tiles as u32).map(|tile| [(end / 4) as u32 + tile * words, width]));
        }
        places.push((place.0, first_value));
        end = place.1;
    }
    let page = queue.buffer(end as usize)?;
    let values = queue.scratch(4 * targets.len() * NARROWED_TOGETHER)?;
    let mut submission = queue.begin(job, queue.scratch(size_of::<Status>())?)?;
    let recording = &mut submission.recording;
    for ((_, parts), &(place, first_value)) in members.iter().zip(&places) {
        let mut done = 0;
        for (origin, range) in
            parts.iter().filter_map(|(stretch, range)| Some((stretch.origin.as_ref()?, range)))
        {
            let from = 4 * (origin.place + range.start) as u64..4 * (origin.place + range.end) as u64;
            let (to, offset) =
                if place.width < 32 { (&*values, 4 * first_value as u64) } else { (&page, place.low) };
            recording.copy(&origin.planes.low, from.clone(), to, offset + done);
            if let Some(high) = origin.planes.high.as_ref().filter(|_| place.width == 64) {
                recording.copy(high, from, &page, place.high + done);
            }
            done += 4 * range.len() as u64;
        }
    }
    let workgroups = targets.len();
    let targets = queue.upload(bytemuck::cast_slice(&targets))?;
    let buffers = [("targets", &*targets), ("values", &values), ("low", &page)];
    submission.dispatch(Stage::Keep, "narrow", workgroups, &buffers)?;
    let started = submission.start(Stage::Keep, &[])?;
    Ok((
        started,
        Page::new(page, members.iter().zip(places).map(|((piece, _), (place, _))| (&piece.chunk, place))),
    ))
}
