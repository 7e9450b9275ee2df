//! Which instants each round of a job takes. No device is used.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::job::Job;
use super::room::{Room, WORK_PER_SUBMISSION};
use super::sheet::Span;

/// Most false candidates fail at once, so rounds start short, and grow by this.
const GROWTH: u64 = 16;

/// As in `shaders/round.wgsl`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Round {
    first_span: u32,
    spans: u32,
    start: u32,
    end: u32,
    shortest_stretch: u32,
    longest_stretch: u32,
    wanted_workgroups: u32,
    row_length: u32,
    bundles: u32,
    two: u32,
}

/// As in `shaders/compact.wgsl`, which completes it.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Grid {
    pub bundles: u32,
    pub stretches: u32,
    layers: u32,
    pub stretch_length: u32,
}

impl Round {
    /// For these `instants` of each of `spans`, in a pass over so many `columns`.
    pub fn new(job: &Job, spans: Range<usize>, instants: Range<u32>, columns: usize, room: &Room) -> Self {
        let mut round = Self {
            first_span: spans.start as u32,
            spans: spans.len() as u32,
            start: instants.start,
            end: instants.end,
            shortest_stretch: job.kernel.tile_length(),
            longest_stretch: job.kernel.stretch_length(),
            wanted_workgroups: room.wanted_workgroups(job.kernel.shape.threads),
            row_length: columns as u32 + 1,
            bundles: job.tallies.len() as u32,
            two: 2,
        };
        while round.grid().stretches > room.workgroups && round.shortest_stretch < round.longest_stretch {
            round.shortest_stretch *= 2;
        }
        round
    }

    /// The grid that compaction starts from.
    pub fn grid(&self) -> Grid {
        let stretches = self.spans * (self.end - self.start).div_ceil(self.shortest_stretch);
        Grid { bundles: 0, stretches, layers: 1, stretch_length: self.shortest_stretch }
    }
}

/// A job's way through a sheet, and then through the next.
pub struct Schedule<'a> {
    job: &'a Job,
    /// Of the pass.
    columns: usize,
    /// No fewer than the bundles that are still live.
    pub live: u64,
    /// The instants that the next round may take, as far as growth goes.
    reach: u64,
    /// The span, and the offset in it, that come next.
    next: (usize, u64),
}

impl<'a> Schedule<'a> {
    /// The first round takes a tile, or as many as fill the device: its idle threads cost nothing.
    pub fn new(job: &'a Job, columns: usize, room: &Room) -> Self {
        let live = job.tallies.len() as u64;
        let wanted = u64::from(room.wanted_workgroups(job.kernel.shape.threads));
        // A round takes whole spans, whose length is mostly a power of two.
        let tiles = wanted.div_ceil(live).next_power_of_two();
        Self { job, columns, live, reach: tiles * u64::from(job.kernel.tile_length()), next: (0, 0) }
    }

    pub fn begin_sheet(&mut self) {
        self.next = (0, 0);
    }

    /// The next round over a sheet's `spans`, and an upper bound on its operations.
    pub fn next_round(&mut self, spans: &[Span], room: &Room) -> Option<(Round, u64)> {
        let (first, start) = self.next;
        if first == spans.len() || self.live == 0 {
            return None;
        }
        let kernel = &self.job.kernel;
        let reach = self.next_reach(room);
        let length = |span: usize| spans[span].range.len() as u64;

        // A part of one span, or as many whole ones as are in reach.
        let mut taken = first..first + 1;
        let mut end = length(first).min(start + reach);
        while start == 0 && taken.end < spans.len() {
            let count = taken.len() as u64 + 1;
            let longest = end.max(length(taken.end)).max(length(first));
            let stretches = count * longest.div_ceil(kernel.stretch_length().into());
            if count * longest > reach || stretches > room.workgroups.into() {
                break;
            }
            taken.end += 1;
            end = longest;
        }
        self.next = if end < length(first) { (first, end) } else { (taken.end, 0) };

        let quads = taken.len() as u64 * (end - start).div_ceil(kernel.class.lanes.quad_length().into());
        let round = Round::new(self.job, taken, start as u32..end as u32, self.columns, room);
        Some((round, quads * self.work_per_quad()))
    }

    /// An upper bound on the operations that one quad of all live bundles takes.
    fn work_per_quad(&self) -> u64 {
        let entries = (self.live * self.job.kernel.most_entries() as u64).min(self.job.entries.len() as u64);
        entries.max(1) * self.job.kernel.cost()
    }

    /// The instants of the next round, in whole tiles.
    fn next_reach(&mut self, room: &Room) -> u64 {
        let kernel = &self.job.kernel;
        let tile = u64::from(kernel.tile_length());
        let quad = u64::from(kernel.class.lanes.quad_length());
        let most = (WORK_PER_SUBMISSION / self.work_per_quad() * quad)
            .min(u64::from(kernel.stretch_length()) * u64::from(room.workgroups));
        let reach = (self.reach.min(most) / tile).max(1) * tile;
        self.reach = reach * GROWTH;
        reach
    }
}
