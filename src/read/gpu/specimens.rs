//! The tokenizer's kernels with small inputs, for `audit`. No device is used.

use fastrand::Rng;
use itertools::Itertools;

use super::kernels::{self, Job, LEAD_BYTES, NARROWED_TOGETHER, RANKS_BYTES, SOURCE, Status, TILE_BYTES};
use crate::audit::{self, Options, Source, Specimen};
use crate::error::Result;
use crate::read::table::Layout;
use crate::wgsl::Shader;

const TILES: usize = 2;
const COLUMNS: usize = 12;
const ROWS: Layout = Layout::Mangrove { signals: 1, instants: 1 };

/// One dispatch of each kernel.
pub fn specimens() -> Result<Vec<Specimen>> {
    let mut rng = Rng::with_seed(1);
    let integers = (0..6000).map(|_| (rng.i32(..) >> rng.u32(12..32)).to_string()).join(" ") + "\n";
    let mut cell = |column: usize| match column % 4 {
        0 => format!("{:.4}", 100.0 * rng.f64()),
        1 => format!("{:e}", rng.f64()),
        2 => rng.i64(..).to_string(),
        _ => ["true", "0", ""][rng.usize(..3)].into(),
    };
    let csv: String = (0..180).map(|_| (0..COLUMNS).map(&mut cell).join(",") + "\r\n").collect();
    let flags = (0..TILES * TILE_BYTES / 4).map(|_| 0x2030_2030 | rng.u32(..) & 0x1_0001).collect_vec();
    let values = (0..3 * NARROWED_TOGETHER).map(|_| rng.u32(..)).collect_vec();

    let mut specimens = Vec::from(tokenizing(&integers, ROWS, "convert_short")?);
    let [_, _, convert] = tokenizing(&csv, Layout::Csv { delimiter: b',', columns: COLUMNS }, "convert")?;
    let (job, status) = (Job::new(ROWS, Default::default()), ("status", &[0; 8][..]));
    let packing = [status, ("text", &flags), ("low", &[0; TILES * TILE_BYTES / 64])];
    let narrowing = [status, ("values", &values), ("targets", &[0, 1, 32, 8, 288, 16]), ("low", &[0; 800])];
    specimens.extend([
        convert,
        specimen("pack_flags", TILES, job, &packing)?,
        specimen("narrow", 3, job, &narrowing)?,
    ]);
    Ok(specimens)
}

fn specimen(entry: &str, workgroups: usize, job: Job, buffers: &[(&str, &[u32])]) -> Result<Specimen> {
    let (shader, job) = (Shader::new("tokenizer", SOURCE)?, [job]);
    let buffers = [&[("parameters", bytemuck::cast_slice(&job))], buffers].concat();
    Specimen::new(format!("tokenizer.{entry}"), shader, entry, [workgroups as u32, 1], &buffers)
}

/// `count`, `scan` and a conversion, each given what the interpreter makes of the one before.
fn tokenizing(text: &str, layout: Layout, conversion: &str) -> Result<[Specimen; 3]> {
    let mut bytes = [&[b'\n'; LEAD_BYTES], text.as_bytes()].concat();
    bytes.resize(LEAD_BYTES + TILES * TILE_BYTES, 0);
    let (text, source) = (bytemuck::pod_collect_to_vec(&bytes), Source::parse("tokenizer", SOURCE)?);
    let outputs = |specimen: &Specimen, name: &str| -> Result<Vec<u32>> {
        let mut buffers =
            audit::audit(&source, &specimen.launch, Options { subgroup: 32, function: None })?.buffers;
        let binding =
            specimen.shader.bindings(&specimen.launch.entry)?.into_iter().find(|(of, _)| of == name);
        Ok(binding.and_then(|(_, binding)| buffers.remove(&(0, binding))).unwrap_or_default())
    };
    let mut job = Job::new(layout, Default::default());
    job.tiles = TILES as u32;

    let blank =
        [("status", &[0; 4 + 2 * TILES][..]), ("ranks", &[0; TILES * RANKS_BYTES / 4]), ("text", &text)];
    let count = specimen("count", TILES, job, &blank)?;
    let scan = specimen("scan", 1, job, &[("status", &outputs(&count, "status")?)])?;
    let (ranks, status) = (outputs(&count, "ranks")?, outputs(&scan, "status")?);
    let Status { tokens, lines, .. } = bytemuck::cast_slice(&status[..size_of::<Status>() / 4])[0];
    let job = job.transposing(tokens as usize, if layout == ROWS { 1 } else { COLUMNS });
    let plane = vec![0; job.places()];
    let buffers = [
        ("status", &status[..]),
        ("ranks", &ranks),
        ("text", &text),
        ("powers", kernels::powers_of_ten().as_flattened()),
        ("line_ends", &vec![0; lines as usize]),
        ("low", &plane),
        ("high", &plane),
        ("tags", &plane),
    ];
    Ok([count, scan, specimen(conversion, TILES, job, &buffers)?])
}
