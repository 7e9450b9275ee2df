//! Runs each of the tokenizer's kernels on text whose values are known.

use std::io::Cursor;
use std::path::Path;

use itertools::Itertools;

use super::parser::GpuParser;
use crate::error::{Result, bail};
use crate::gpu::{Gpu, Piece, Recording};
use crate::progress::Progress;
use crate::read::reader::Reader;
use crate::read::{ReadOptions, Source};
use crate::trace::{Chunk, Column, Store};

/// Enough for several workgroups, and no multiple of anything.
const INSTANTS: u64 = 9001;

/// Fails unless the device parses booleans, integers and reals rightly, and packs them rightly.
pub fn self_test(gpu: &Gpu) -> Result<()> {
    let noise =
        |bits: u32| (0..INSTANTS).map(move |at| at.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - bits));
    let unsigned = |bits| Column::from_integers(&noise(bits).collect_vec(), None);
    let signed = |bits: u32| {
        let ints = noise(bits).map(|int| i128::from(int) - (1 << (bits - 1)));
        Column::from_integers(&ints.collect_vec(), None)
    };
    let reals = noise(52)
        .zip((1..2046).cycle())
        .map(|(fraction, exponent)| f64::from_bits(exponent << 52 | fraction));
    let gappy = Column::from_integers(&noise(8).collect_vec(), Some(noise(64).collect()));

    let cases = [
        ("booleans", as_mangrove as fn(&[Column]) -> String, vec![unsigned(1), unsigned(1)]),
        ("short integers", as_mangrove, vec![unsigned(1), unsigned(8), signed(16), signed(32)]),
        (
            "a CSV",
            as_csv,
            vec![unsigned(64), signed(64), Column::from_reals(&reals.collect_vec(), None), gappy],
        ),
    ];
    for (what, write, columns) in cases {
        let (options, store, progress) = (ReadOptions::default(), Store::new(1 << 30), Progress::default());
        let reader = Reader {
            options: &options,
            named: &[],
            only_named: false,
            reset: None,
            store: &store,
            progress: &progress,
        };
        let parser = GpuParser::new(gpu).keeping_columns(u64::MAX);
        let source = Source::stream(what, Cursor::new(write(&columns)));
        let reading = reader.read_source(source, Path::new("-"), Some(&parser))?;
        let blocks = || reading.traces.iter().flat_map(|trace| &trace.table.blocks);
        let mut is_right = reading.parsed_on_gpu && blocks().all(|block| block.chunks.len() == columns.len());
        for block in blocks() {
            for (chunk, column) in block.chunks.iter().zip(&columns) {
                let range = block.start as usize..column.len().min(block.start as usize + block.len);
                is_right &=
                    *chunk.load()? == *column.slice(range) && kept_rightly(gpu, chunk)? != Some(false);
            }
        }
        gpu.drop_pages();
        if !is_right {
            bail!("the GPU ({}) parsed {what} wrongly; --parser cpu does without it", gpu.name());
        }
    }
    Ok(())
}

/// Whether the device's copy of a chunk has the host's values, if there is a copy.
pub(super) fn kept_rightly(gpu: &Gpu, chunk: &Chunk) -> Result<Option<bool>> {
    let piece = Piece { chunk: chunk.clone(), range: 0..chunk.len() };
    let Some(page) = gpu.kept_page(std::slice::from_ref(&piece)) else { return Ok(None) };
    let Some(place) = page.place(&piece) else { return Ok(None) };
    let mut recording = Recording::default();
    recording.read(page.buffer(), 0..page.buffer().size());
    let words = gpu.submit(recording)?.wait()?.concat();
    let (column, width, mut is_right) = (chunk.load()?, place.width.min(32) as usize, true);
    piece.planes(place, |offset, expected| {
        let found = &bytemuck::cast_slice::<_, u8>(&words)[offset as usize..];
        let bits = (0..chunk.len() * width).filter(|bit| column.is_known(bit / width));
        is_right &= bits.into_iter().all(|bit| (found[bit / 8] ^ expected[bit / 8]) >> (bit % 8) & 1 == 0);
    })?;
    Ok(Some(is_right))
}

fn spell(column: &Column, instant: usize) -> String {
    column.value(instant, crate::value::Kind::Integer).map(|value| value.to_string()).unwrap_or_default()
}

fn as_mangrove(columns: &[Column]) -> String {
    let rows = columns.iter().map(|column| (0..column.len()).map(|instant| spell(column, instant)).join(" "));
    format!("{} {INSTANTS}\n{}\n", columns.len(), rows.format("\n"))
}

fn as_csv(columns: &[Column]) -> String {
    let header = (0..columns.len()).map(|column| format!("c{column}")).join(",");
    let rows =
        (0..INSTANTS as usize).map(|instant| columns.iter().map(|column| spell(column, instant)).join(","));
    format!("{header}\r\n{}", rows.format("\r\n"))
}
