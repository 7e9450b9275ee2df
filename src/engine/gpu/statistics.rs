//! Counts and ranges, from `shaders/statistics.wgsl`.

use bytemuck::{Pod, Zeroable};

use super::room::Room;
use super::sheet::{Pager, Sheet, Span, View, is_signed};
use crate::error::{Result, bail};
use crate::gpu::{Gpu, Pending, Piece, Recording};
use crate::trace::{ColumnId, Summary, Table};
use crate::value::{Kind, Value};
use crate::wgsl;

/// As in the shader.
const THREADS: u32 = 64;
const TOP_BIT: u64 = 1 << 63;

/// One column over one span, as in the shader.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Partial {
    least: [u32; 2],
    most: [u32; 2],
    known: u32,
    ones: u32,
    finished: u32,
    unused: u32,
}

/// The kernel's `Grid`.
pub fn grid(columns: usize) -> [u32; 2] {
    [columns as u32 + 1, 2]
}

pub fn summarize(gpu: &Gpu, table: &Table, columns: &[ColumnId], room: &mut Room) -> Result<Vec<Summary>> {
    let pipeline = gpu.pipeline(&wgsl::statistics()?, "main")?;
    let mut summaries = Vec::with_capacity(columns.len());
    for columns in columns.chunks(room.columns().min(room.workgroups as usize)) {
        let view = View { table, columns };
        let mut totals = vec![Summary::default(); columns.len()];
        let grid = gpu.upload(bytemuck::cast_slice(&grid(columns.len())))?;
        let real_ranges = gpu.buffer(8 * columns.len() as u64)?;
        let (mut pager, mut running) = (Pager::new(gpu, view), None);
        while let Some(sheet) = pager.next(room)? {
            let bytes = (sheet.spans.len() * columns.len() * size_of::<Partial>()) as u64;
            let partials = gpu.buffer(bytes)?;
            let buffers = [
                ("page", sheet.page.buffer()),
                ("places", &sheet.places),
                ("grid", &grid),
                ("partials", &partials),
                ("real_ranges", &real_ranges),
            ];
            let mut recording = Recording::default();
            recording.dispatch(&pipeline, &buffers, [columns.len() as u32, sheet.spans.len() as u32, 1]);
            recording.read(&partials, 0..bytes);
            if let Some(earlier) = running.replace((gpu.submit(recording)?, sheet)) {
                merge(gpu, view, earlier, &mut totals)?;
            }
        }
        running.map_or(Ok(()), |last| merge(gpu, view, last, &mut totals))?;

        let mut recording = Recording::default();
        recording.read(&real_ranges, 0..real_ranges.size());
        let keys = gpu.submit(recording)?.wait()?.concat();
        for ((total, &column), keys) in totals.iter_mut().zip(columns).zip(keys.chunks(2)) {
            if table.kinds[column as usize] == Kind::Real && total.known > 0 {
                total.range = Some((real_of(!keys[0]), real_of(keys[1])));
            }
        }
        summaries.extend(totals);
    }
    Ok(summaries)
}

fn merge(
    gpu: &Gpu,
    view: View<'_>,
    (pending, sheet): (Pending, Sheet),
    totals: &mut [Summary],
) -> Result<()> {
    let words = pending.wait()?.concat();
    let rows = bytemuck::cast_slice::<_, Partial>(&words).chunks(view.columns.len());
    for (Span { block, range }, row) in sheet.spans.iter().zip(rows) {
        for ((total, &column), partial) in totals.iter_mut().zip(view.columns).zip(row) {
            if partial.finished != THREADS {
                bail!("the GPU ({}) cut a kernel short; run `mangrove doctor`", gpu.name());
            }
            let chunk = &view.table.blocks[*block].chunks[column as usize];
            let piece = Piece { chunk: chunk.clone(), range: range.clone() };
            let (known, ones) = (partial.known.into(), partial.ones.into());
            if sheet.page.place(&piece).is_some_and(|place| place.width == 1) {
                total.merge(&Summary::of_bits(known, ones));
                continue;
            }
            let signed = is_signed(chunk);
            let value = |[high, low]: [u32; 2]| {
                let key = u64::from(high) << 32 | u64::from(low);
                if signed { Value::int((key ^ TOP_BIT).cast_signed()) } else { Value::int(key) }
            };
            let range = (known > 0).then(|| (value(partial.least), value(partial.most)));
            total.merge(&Summary { known, ones, range });
        }
    }
    Ok(())
}

/// The real that the high word of a key stands for.
fn real_of(key: u32) -> Value {
    let high = if key >> 31 == 1 { key ^ 1 << 31 } else { !key };
    Value::Real(f64::from_bits(u64::from(high) << 32) + 0.0)
}
