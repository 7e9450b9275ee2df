//! Writes traces as `.mangrove` text. The same workload always gives the same bytes.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use crate::Result;

/// The bits of a random integer.
const WIDTH: u32 = 12;

#[derive(Clone)]
pub enum Source {
    /// Real signals, repeated for as long as needed.
    Tiled(Vec<Vec<u64>>),
    /// This many independent signals.
    Random(usize),
    /// This many integers in groups of four: two at random, their sum and their maximum. Some
    /// candidates hold, so the whole trace must be scanned.
    Planted(usize),
}

#[derive(Clone)]
pub struct Workload {
    pub source: Source,
    pub is_boolean: bool,
    pub instants: u64,
    /// Adds signals that spell a scrambled count of the instants, so that no two rows are alike.
    pub has_noise: bool,
}

/// A workload on disk, until it is dropped.
pub struct Written {
    pub path: PathBuf,
    pub megabytes: f64,
    pub is_boolean: bool,
    /// Each signal's largest value, or a bound on it.
    pub largest: Vec<u64>,
}

impl Drop for Written {
    fn drop(&mut self) {
        // The scratch folder is removed at the end in any case.
        let _ = std::fs::remove_file(&self.path);
    }
}

impl Source {
    /// The signals of a `.mangrove` file.
    pub fn tiled(path: &Path) -> Result<Self> {
        let text = std::fs::read_to_string(path)?;
        let signals = text.lines().skip(1).map(|line| line.split_whitespace().map(str::parse).collect());
        Ok(Self::Tiled(signals.collect::<std::result::Result<_, _>>()?))
    }

    fn len(&self) -> usize {
        match self {
            Self::Tiled(signals) => signals.len(),
            Self::Random(count) | Self::Planted(count) => *count,
        }
    }
}

impl Workload {
    pub fn planted(signals: usize, instants: u64) -> Self {
        Self { source: Source::Planted(signals), is_boolean: false, instants, has_noise: false }
    }

    pub fn with_instants(&self, instants: u64) -> Self {
        Self { instants: instants.max(1), ..self.clone() }
    }

    /// Each value is followed by a space, as the peer needs.
    pub fn write(&self, folder: &Path) -> Result<Written> {
        let (instants, width) = (self.instants, if self.is_boolean { 1 } else { WIDTH });
        let top = (1 << width) - 1;
        let count_bits = instants.next_power_of_two().ilog2().max(24);
        let noise = if self.has_noise { count_bits.div_ceil(width) } else { 0 };
        let path = folder.join("workload.mangrove");
        let mut out = BufWriter::with_capacity(1 << 20, File::create(&path)?);
        writeln!(out, "{} {instants}", self.source.len() + noise as usize)?;

        let random = |seed: usize| {
            let mut rng = fastrand::Rng::with_seed(seed as u64 + 1);
            move || rng.u64(..) & top
        };
        let mut largest = Vec::new();
        for signal in 0..self.source.len() {
            largest.push(match &self.source {
                Source::Tiled(signals) => tile(&mut out, &signals[signal], instants)?,
                Source::Planted(_) if signal % 4 >= 2 => {
                    let (mut left, mut right) = (random(signal / 4 * 4), random(signal / 4 * 4 + 1));
                    let combine = if signal % 4 == 2 { u64::wrapping_add } else { u64::max };
                    small_values(&mut out, instants, |_| combine(left(), right()))?
                }
                Source::Random(_) | Source::Planted(_) => {
                    let mut next = random(signal);
                    small_values(&mut out, instants, |_| next())?
                }
            });
        }
        for part in 0..noise {
            let value = |instant| scramble(instant, noise * width) >> (part * width) & top;
            largest.push(small_values(&mut out, instants, value)?);
        }
        // Otherwise the system writes the file out while a program is timed.
        let file = out.into_inner()?;
        file.sync_all()?;
        let megabytes = file.metadata()?.len() as f64 / 1e6;
        Ok(Written { path, megabytes, is_boolean: self.is_boolean, largest })
    }
}

/// Repeats `values` over a line, and gives the largest.
fn tile(out: &mut impl Write, values: &[u64], instants: u64) -> io::Result<u64> {
    let spell = |values: &[u64]| values.iter().map(|value| format!("{value} ")).collect::<String>();
    let (whole, period) = (spell(values), values.len() as u64);
    for _ in 0..instants / period {
        out.write_all(whole.as_bytes())?;
    }
    writeln!(out, "{}", spell(&values[..(instants % period) as usize]))?;
    Ok(values.iter().copied().max().unwrap_or(0))
}

/// Writes a line of values that have at most `WIDTH + 1` bits, and gives the largest.
fn small_values(out: &mut impl Write, instants: u64, mut value: impl FnMut(u64) -> u64) -> io::Result<u64> {
    // Copying eight bytes whatever the length is several times faster than formatting.
    static SPELLINGS: LazyLock<Vec<([u8; 8], usize)>> = LazyLock::new(|| {
        let spell = |number: u32| {
            let text = format!("{number:<8}");
            (std::array::from_fn(|index| text.as_bytes()[index]), text.trim_end().len() + 1)
        };
        (0..2 << WIDTH).map(spell).collect()
    });
    const STRETCH: usize = 1 << 12;
    let (spellings, mut text, mut largest) = (SPELLINGS.as_slice(), [0; 8 * STRETCH], 0);
    for start in (0..instants).step_by(STRETCH) {
        let mut len = 0;
        for instant in start..instants.min(start + STRETCH as u64) {
            let value = value(instant);
            let (spelling, used) = &spellings[value as usize];
            text[len..len + 8].copy_from_slice(spelling);
            len += used;
            largest = largest.max(value);
        }
        out.write_all(&text[..len])?;
    }
    writeln!(out)?;
    Ok(largest)
}

/// A permutation of the numbers of `bits` bits: each step can be undone.
fn scramble(number: u64, bits: u32) -> u64 {
    let mix = |number: u64, odd: u64| {
        let product = number.wrapping_mul(odd) & ((1 << bits) - 1);
        product ^ (product >> (bits / 2))
    };
    mix(mix(number, 0x9e37_79b9_7f4a_7c15), 0xbf58_476d_1ce4_e5b9)
}
