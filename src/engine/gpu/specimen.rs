//! The kernels that programs become, with small inputs, for `shader` and `audit`. No device is used.

use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;

use super::job::Pass;
use super::plan::Planner;
use super::planted::Planted;
use super::room::Room;
use super::rounds::COMPACTION_THREADS;
use super::schedule::Round;
use super::shapes::Shapes;
use super::sheet::{Span, View};
use super::statistics::{self, Partial};
use crate::audit::Specimen;
use crate::error::{Error, Result};
use crate::gpu::{Limits, Place};
use crate::template::Program;
use crate::trace::{Column, Store, Table};
use crate::value::Kind;
use crate::wgsl::{self, Bounds, Class, Formula, Lanes, ScanKernel, Shape};

/// What a trace would otherwise decide about its kernels.
#[derive(Clone, Copy, Debug)]
pub struct Setting {
    pub shape: Shape,
    /// Signed and unsigned integers of 64 bits, instead of unsigned ones of 32.
    pub wide: bool,
    pub unknowns: bool,
}

impl Setting {
    /// The scan kernels of `programs`, for parameters below 128.
    pub fn kernels(self, programs: &[Arc<Program>]) -> Vec<Arc<ScanKernel>> {
        let variant = |program: &Arc<Program>| {
            let lanes = if Formula::is_boolean(program) {
                Lanes::Packed
            } else if self.wide {
                Lanes::Wide(Bounds { bits: 64, signed: true })
            } else if program.inputs.contains(&Kind::Real) {
                Lanes::Wide(Bounds { bits: 32, signed: false })
            } else {
                Lanes::Narrow(Bounds { bits: 32, signed: false })
            };
            let class = Class { lanes, inputs: program.inputs.len(), masked: self.unknowns };
            (program.clone(), class, vec![Bounds { bits: 7, signed: false }; program.parameters.len()])
        };
        // What all desktop GPUs offer a workgroup.
        let mut planner = Planner::new(Shapes::all(self.shape), 32 << 10);
        planner.place(programs.iter().map(variant).collect_vec().iter());
        planner.kernels
    }
}

/// Every kernel of the engine for `programs`: compaction, statistics, and the scans, these both as
/// a GPU runs them and without subgroups or workgroup memory, on 64-bit columns with unknowns. Then
/// those for its other work.
pub fn specimens(programs: &[Arc<Program>]) -> Result<Vec<Specimen>> {
    let mut specimens = vec![compaction()?, statistics()?];
    let settings = [
        ("", Setting { shape: Shape::HARDWARE, wide: false, unknowns: false }),
        ("-plain", Setting { shape: Shape { threads: 64, ..Shape::SOFTWARE }, wide: true, unknowns: true }),
    ];
    for (suffix, setting) in settings {
        for (number, kernel) in setting.kernels(programs).into_iter().enumerate() {
            specimens.extend(scan(format!("{}.{number}{suffix}", kernel.name()), kernel)?);
        }
    }
    specimens.extend(super::bulk::specimens(programs)?);
    Ok(specimens)
}

fn scan(name: String, kernel: Arc<ScanKernel>) -> Result<Option<Specimen>> {
    let instants = 2 * kernel.tile_length();
    let planted = Planted::new(std::slice::from_ref(&kernel), instants as usize)?;
    let room = Room::new(Limits::default(), u64::MAX, u64::MAX);
    let mut first = None;
    Pass::for_each(&planted.works, &planted.batches, instants.into(), &room, |pass| {
        first.get_or_insert(pass);
        Ok(())
    })?;
    let Some(Pass { columns, jobs, .. }) = first else { return Ok(None) };
    let job = &jobs[0];
    let bundles = job.tallies.len() as u32;
    let (page, places) = lay_out(View { table: &planted.table, columns: &columns })?;
    let round = Round::new(job, 0..1, 0..instants, columns.len(), &room);
    let stretch_length = kernel.stretch_length();
    let stretches = instants.div_ceil(stretch_length);
    let buffers: [(&str, &[u32]); _] = [
        ("page", &page),
        ("places", &places),
        ("this_round", bytemuck::cast_slice(std::slice::from_ref(&round))),
        ("grid", &[bundles, stretches, 1, stretch_length]),
        ("tallies", job.tallies.as_flattened()),
        ("worklist", &(0..bundles).collect_vec()),
        ("bundles", &job.bundles),
        ("entries", &job.entries),
        ("failures", &vec![0; job.failure_words()]),
        ("parameters", &job.parameters),
    ];
    Specimen::new(name, kernel.shader(false)?, "main", [bundles, stretches], &buffers).map(Some)
}

fn compaction() -> Result<Specimen> {
    const BUNDLES: u32 = 200;
    let tallies = (0..BUNDLES).flat_map(|bundle| [bundle % 3, 0]).collect_vec();
    // A span of 64 tiles, for a device that 1,000 workgroups fill.
    let round = [0, 1, 0, 64 * 256, 256, 64 * 256, 1000, 2, BUNDLES, 2];
    let buffers: [(&str, &[u32]); _] = [
        ("this_round", &round),
        ("grid", &[0, 64, 1, 256]),
        ("tallies", &tallies),
        ("worklist", &[0; BUNDLES as usize]),
    ];
    Specimen::new(
        "compact".into(),
        wgsl::compaction()?,
        "main",
        [BUNDLES.div_ceil(COMPACTION_THREADS), 1],
        &buffers,
    )
}

fn statistics() -> Result<Specimen> {
    const INSTANTS: usize = 1024;
    let mut rng = fastrand::Rng::with_seed(1);
    let ints = (0..INSTANTS).map(|_| rng.i64(..)).collect_vec();
    let mut bits = || (0..INSTANTS / 64).map(|_| rng.u64(..)).collect_vec();
    let columns = [
        (Kind::Boolean, Column::from_bits(INSTANTS, bits(), Some(bits()))),
        (Kind::Integer, Column::from_integers(&ints.iter().map(|&int| int as u16).collect_vec(), None)),
        (Kind::Integer, Column::from_integers(&ints, Some(bits()))),
        (Kind::Real, Column::from_reals(&ints.iter().map(|&int| int as f64 / 3.0).collect_vec(), None)),
    ];
    let table = Table::from_columns(&columns, INSTANTS, &Store::new(u64::MAX))?;
    let (page, places) = lay_out(View { table: &table, columns: &[0, 1, 2, 3] })?;
    let buffers: [(&str, &[u32]); _] = [
        ("page", &page),
        ("places", &places),
        ("grid", &statistics::grid(columns.len())),
        ("partials", &vec![0; columns.len() * size_of::<Partial>() / 4]),
        ("real_ranges", &vec![0; columns.len() * 2]),
    ];
    Specimen::new("statistics".into(), wgsl::statistics()?, "main", [columns.len() as u32, 1], &buffers)
}

/// The page and the places of a table's first block.
fn lay_out(view: View<'_>) -> Result<(Vec<u32>, Vec<u32>)> {
    let span = Span { block: 0, range: 0..view.table.blocks[0].len };
    let (mut page, mut places) = (Vec::<u8>::new(), HashMap::default());
    for piece in view.pieces(&span).into_iter().unique() {
        let (place, end) = Place::at(page.len() as u64, piece.width(), piece.range.len());
        page.resize(end as usize, 0);
        piece.planes(place, |offset, bytes| page[offset as usize..][..bytes.len()].copy_from_slice(bytes))?;
        places.insert(piece, place);
    }
    let rows = view.places(&[span], |piece| places.get(piece).copied());
    Ok((
        bytemuck::pod_collect_to_vec(&page),
        rows.ok_or_else(|| Error::new("a column has no place"))?.concat(),
    ))
}
