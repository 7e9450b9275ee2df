//! Picks a few hundred instants that refute nearly every false candidate: each signal's extremes, then
//! instants where it changes, then any.

use fastrand::Rng;
use itertools::Itertools;
use rayon::prelude::*;

use crate::bits;
use crate::error::Result;
use crate::trace::{Block, Column, ColumnId, Table, match_values};
use crate::value::{Kind, Value};

/// Instants in a sample, before those for guards.
const SHORTEST: usize = 512;
const LONGEST: usize = 4096;
/// Changes are looked for in this many blocks, so that a spilled trace is not read whole.
const BLOCKS: usize = 8;

/// Masks that hide most instants, whose combinations the sample covers.
const SPARSE_MASKS: usize = 14;
/// Instants for each flag under each such combination.
const QUOTA: usize = 3;

/// A signal that seldom changes needs instants of its own to be told from others. Busy ones share theirs.
pub fn length(table: &Table, signals: &[ColumnId]) -> Result<usize> {
    if 4 * signals.len() <= SHORTEST {
        return Ok(SHORTEST);
    }
    let is_quiet = |&signal: &ColumnId| {
        let values = table.blocks[0].chunks[signal as usize].load()?;
        Ok(usize::from(bits::count(&values.changes()) < values.len() as u64 / 2))
    };
    let quiet: usize = signals.par_iter().map(is_quiet).sum::<Result<usize>>()?;
    Ok((4 * quiet).clamp(SHORTEST, LONGEST).next_multiple_of(64))
}

/// About `length` instants of `table`, in no order. `guards` are the columns that guarded formulas read.
pub fn choose(table: &Table, columns: &[ColumnId], guards: &[ColumnId], length: usize) -> Result<Vec<u64>> {
    let mut rng = Rng::with_seed(0);
    let mut instants: Vec<u64> = if table.instants() <= length as u64 {
        (0..table.instants()).collect()
    } else {
        let blocks = table.blocks.iter().step_by(table.blocks.len().div_ceil(BLOCKS)).collect_vec();
        let changes = (length / columns.len().max(1)).max(2);
        let of_column = |&column: &ColumnId| -> Result<Vec<u64>> {
            let mut rng = Rng::with_seed(column.into());
            let mut found = extremes(table, column)?;
            let varying = blocks
                .iter()
                .filter(|block| block.chunks[column as usize].summary().constant().is_none())
                .collect_vec();
            for block in &varying {
                let values = block.chunks[column as usize].load()?;
                for _ in 0..changes.div_ceil(2 * varying.len()) {
                    // Two in a row, so that a rare pulse is seen both on and off.
                    let first =
                        next_change(&values, rng.usize(..block.len)).or_else(|| next_change(&values, 0));
                    let second = first.and_then(|first| next_change(&values, first));
                    found.extend(first.into_iter().chain(second).map(|offset| block.start + offset as u64));
                }
            }
            Ok(found)
        };
        let lists: Vec<Vec<u64>> = columns.par_iter().map(of_column).collect::<Result<_>>()?;
        let in_turn = (0..changes + 2 * BLOCKS + 2)
            .flat_map(|turn| lists.iter().filter_map(move |list| list.get(turn).copied()));
        let any = (0..4 * length).map(|_| blocks[rng.usize(..blocks.len())]).collect_vec();
        let mut instants = in_turn
            .chain(any.into_iter().map(|block| block.start + rng.u64(..block.len as u64)))
            .unique()
            .take(length)
            .collect();
        cover_guards(table, &blocks, guards, &mut instants, 3 * length)?;
        instants
    };
    rng.shuffle(&mut instants);
    Ok(instants)
}

/// Adds instants until each flag is seen on while signals that are seldom known are known.
/// Otherwise a guard that the sample never tests lets a whole dictionary through.
fn cover_guards(
    table: &Table,
    blocks: &[&Block],
    columns: &[ColumnId],
    instants: &mut Vec<u64>,
    limit: usize,
) -> Result<()> {
    let known = |column: &ColumnId| table.summary(*column).known;
    let sparse = columns
        .iter()
        .copied()
        .filter(|column| (QUOTA as u64..table.instants() * 9 / 10).contains(&known(column)));
    let sparse = sparse.unique_by(known).sorted_by_key(known).take(SPARSE_MASKS).collect_vec();
    let combinations = (0..=3).flat_map(|size| sparse.iter().combinations(size)).collect_vec();
    let is_flag = |&&column: &&ColumnId| {
        table.kinds[column as usize] == Kind::Boolean && table.summary(column).ones > 0
    };
    let flags = columns.iter().filter(is_flag).collect_vec();
    let mut seen = vec![0; combinations.len() * flags.len()];
    let mut rng = Rng::with_seed(0);
    for block in blocks {
        let load = |column: &&ColumnId| block.chunks[**column as usize].load();
        let flags: Vec<_> = flags.iter().map(load).try_collect()?;
        let mut chosen = vec![0; bits::words(block.len)];
        let offsets = instants.iter().filter_map(|instant| instant.checked_sub(block.start));
        offsets.filter(|&at| at < block.len as u64).for_each(|at| bits::set(&mut chosen, at as usize));
        // The narrowest first, as their instants serve the wider ones too.
        for (combination, seen) in combinations.iter().zip(seen.chunks_mut(flags.len().max(1))).rev() {
            let mut joint = bits::full(block.len);
            for column in combination {
                if let Some(mask) = block.chunks[**column as usize].mask() {
                    bits::retain(&mut joint, mask.load()?.words());
                }
            }
            let mut sampled = joint.clone();
            bits::retain(&mut sampled, &chosen);
            for (flag, seen) in flags.iter().zip(seen).filter(|(_, seen)| **seen < QUOTA) {
                let on = flag.words();
                *seen += bits::count_both(on, &sampled) as usize;
                if *seen < QUOTA && instants.len() < limit && bits::meet(on, &joint) {
                    let open = on
                        .iter()
                        .zip(&joint)
                        .zip(&chosen)
                        .map(|((on, joint), chosen)| on & joint & !chosen)
                        .collect_vec();
                    let count = bits::count(&open) as usize;
                    let ranks = rng.choose_multiple(0..count, QUOTA - *seen).into_iter().sorted();
                    for at in bits::nth_ones(&open, ranks) {
                        bits::set(&mut chosen, at);
                        bits::set(&mut sampled, at);
                        instants.push(block.start + at as u64);
                        *seen += 1;
                    }
                }
            }
        }
    }
    Ok(())
}

/// The first instants at which a column is lowest and highest.
fn extremes(table: &Table, column: ColumnId) -> Result<Vec<u64>> {
    let mut found = Vec::new();
    let whole = table.summary(column);
    for extreme in whole.range.iter().flat_map(|(low, high)| [low, high]) {
        let reaches = |(low, high): &(Value, Value)| low == extreme || high == extreme;
        let Some(block) = table
            .blocks
            .iter()
            .find(|block| block.chunks[column as usize].summary().range.as_ref().is_some_and(reaches))
        else {
            continue;
        };
        let values = block.chunks[column as usize].load()?;
        let real = extreme.to_real();
        let int = extreme.to_int().and_then(|int| i128::try_from(int).ok());
        let offset = match_values!(values.values(),
            Bits(words) => bits::ones(words.iter().map(|word| if real == 0.0 { !word } else { *word })).find(|&at| at < block.len && values.is_known(at)),
            Ints(ints) => (0..block.len).find(|&at| Some(ints[at].into()) == int && values.is_known(at)),
            Real(reals) => (0..block.len).find(|&at| reals[at] == real && values.is_known(at)),
        );
        found.extend(offset.map(|offset| block.start + offset as u64));
    }
    Ok(found)
}

/// The first offset after `from` whose stored value differs from that at `from`.
fn next_change(column: &Column, from: usize) -> Option<usize> {
    let distance = match_values!(column.values(),
        Bits(words) => {
            let flip = if bits::get(words, from) { !0 } else { 0 };
            let differing = words[from / 64..].iter().map(|word| word ^ flip);
            bits::ones(differing).find_map(|at| at.checked_sub(from % 64))
        },
        Ints(ints) => ints[from..].iter().position(|int| *int != ints[from]),
        Real(reals) => reals[from..].iter().position(|real| *real != reals[from]),
    );
    distance.map(|distance| from + distance).filter(|&offset| offset < column.len())
}
