//! A scan kernel: `shaders/scan.wgsl`, completed for a few formulas of one class.

use std::collections::BTreeSet;
use std::fmt::{self, Write};

use itertools::Itertools;

use super::class::{Class, Lanes};
use super::formula::Formula;
use super::shader::Shader;
use super::shape::{Keep, Shape};
use crate::error::{Error, Result};

const SCAN: &str = include_str!("../../shaders/scan.wgsl");
pub const COLUMNS: &str = include_str!("../../shaders/columns.wgsl");
const ROUND: &str = include_str!("../../shaders/round.wgsl");
const COMPACT: &str = include_str!("../../shaders/compact.wgsl");
const STATISTICS: &str = include_str!("../../shaders/statistics.wgsl");
const TOGETHER: &str = include_str!("../../shaders/together.wgsl");
const ALONE: &str = include_str!("../../shaders/alone.wgsl");
const VOTE: &str = include_str!("../../shaders/vote.wgsl");
const SHELF: &str = include_str!("../../shaders/shelf.wgsl");
const WORDS: &str = include_str!("../../shaders/words.wgsl");
const REALS: &str = include_str!("../../shaders/reals.wgsl");
const STUBS: &str = "// The generator replaces all that follows.\n";

/// An entry has 16 bits for its live templates, and 16 for the slots of its inputs.
const MOST_TEMPLATES: usize = 16;
const MOST_SHARING_INPUTS: usize = 4;
/// As in the shader.
const MOST_ENTRIES: u32 = 128;
/// Formulas share a kernel up to this size. Mesa 22.3 runs even those that are not live.
const SHARED_SIZE: u32 = 320;
/// A software adapter computes a formula of this size faster than it branches around it.
const UNGUARDED_SIZE: u32 = 40;
/// A quarter of the loop iterations that Mesa 22.3 allows a thread.
const ITERATIONS: u32 = 1 << 14;
/// Workgroup memory besides the loaded quads.
const BOOKKEEPING_BYTES: u32 = 12 * MOST_ENTRIES + 256;

/// Changes when the scan kernel does.
pub fn fingerprint() -> u64 {
    xxhash_rust::xxh3::xxh3_64([COLUMNS, SCAN, TOGETHER, ALONE, VOTE, SHELF].concat().as_bytes())
}

pub fn compaction() -> Result<Shader> {
    Shader::new("compact", [ROUND, COMPACT].join("\n"))
}

pub fn statistics() -> Result<Shader> {
    Shader::new("statistics", [COLUMNS, STATISTICS].join("\n"))
}

#[derive(Debug)]
pub struct ScanKernel {
    pub class: Class,
    pub shape: Shape,
    pub formulas: Vec<Formula>,
}

impl ScanKernel {
    /// Puts formulas in as few kernels as serve, in order.
    pub fn group(class: Class, shape: Shape, workgroup_bytes: u32, formulas: Vec<Formula>) -> Vec<Self> {
        let mut kernels: Vec<Self> = Vec::new();
        for formula in formulas {
            let has_room = |kernel: &&mut Self| {
                let loops = formula.needs.iterations + kernel.iterations() > 0;
                let size = kernel.size() + formula.needs.size;
                !loops && size <= SHARED_SIZE && kernel.formulas.len() < MOST_TEMPLATES
            };
            match kernels.iter_mut().find(has_room) {
                Some(kernel) => kernel.formulas.push(formula),
                None => kernels.push(Self { class, shape, formulas: vec![formula] }.fitted(workgroup_bytes)),
            }
        }
        kernels
    }

    fn fitted(mut self, workgroup_bytes: u32) -> Self {
        let Class { lanes, masked, inputs } = self.class;
        let keeps_high = matches!(lanes, Lanes::Wide(_)) || (lanes == Lanes::Packed && masked);
        let quad_bytes = 16 + 16 * u32::from(keeps_high) + 4 * u32::from(self.keeps_flags());
        if !self.shares_columns() {
            self.shape.slots = inputs as u32;
        }
        let fits = self.shape.slots * self.shape.threads * quad_bytes + BOOKKEEPING_BYTES <= workgroup_bytes;
        if self.shape.keep == Keep::Workgroup && !(fits && self.shares_columns()) {
            self.shape.keep = Keep::Registers;
        }
        self
    }

    /// If not, all entries of a bundle have the same columns, and input `i` is in slot `i`.
    pub fn shares_columns(&self) -> bool {
        (2..=MOST_SHARING_INPUTS).contains(&self.class.inputs)
    }

    fn keeps_flags(&self) -> bool {
        self.class.lanes.has_mixed_signs() || (self.class.masked && self.class.lanes != Lanes::Packed)
    }

    fn size(&self) -> u32 {
        self.formulas.iter().map(|formula| formula.needs.size).sum()
    }

    fn iterations(&self) -> u32 {
        self.formulas.iter().map(|formula| formula.needs.iterations).sum()
    }

    /// Roughly, the operations that testing one entry on one quad takes.
    pub fn cost(&self) -> u64 {
        let per_formula =
            self.formulas.iter().map(|formula| formula.needs.size + 4 + 30 * formula.needs.iterations);
        u64::from(per_formula.sum::<u32>()) + 8 * self.class.inputs as u64
    }

    /// In a bundle. Threads that fail at different entries take turns, up to 16 of them.
    pub fn most_entries(&self) -> usize {
        (ITERATIONS / 16 / (1 + self.iterations())).clamp(1, MOST_ENTRIES) as usize
    }

    /// The instants that a workgroup's threads load together.
    pub fn tile_length(&self) -> u32 {
        self.shape.threads * self.class.lanes.quad_length()
    }

    /// The most instants that a workgroup may be given.
    pub fn stretch_length(&self) -> u32 {
        let per_tile = 3 + self.most_entries() as u32 * (1 + self.iterations());
        self.tile_length() << (ITERATIONS / per_tile).clamp(1, 16 * self.shape.loads).ilog2()
    }

    /// Where the parameters of a formula start, among those of an entry.
    pub fn parameter_offset(&self, formula: usize) -> usize {
        self.formulas[..formula].iter().map(Formula::parameter_words).sum()
    }

    pub fn parameter_words(&self) -> usize {
        self.parameter_offset(self.formulas.len())
    }

    pub fn name(&self) -> String {
        let lanes = match self.class.lanes {
            Lanes::Packed => "packed",
            Lanes::Narrow(_) => "narrow",
            Lanes::Wide(_) => "wide",
        };
        format!("scan-{lanes}-{}", self.class.inputs)
    }

    /// A kernel that is `wrong` overlooks the last instant of each stretch.
    pub fn shader(&self, wrong: bool) -> Result<Shader> {
        let team = if self.shape.keep == Keep::Thread { ALONE } else { TOGETHER };
        let mut source = [COLUMNS, ROUND, SCAN.split(STUBS).next().unwrap_or(SCAN), team].join("\n");
        self.write_settings(&mut source, wrong)
            .and_then(|()| self.write_loading(&mut source))
            .and_then(|()| self.write_test(&mut source))
            .map_err(Error::new)?;
        source += &formulas_source(&self.formulas);
        Shader::new(self.name(), source).map(Shader::without_zeroing)
    }

    fn write_settings(&self, out: &mut String, wrong: bool) -> fmt::Result {
        let Shape { threads, loads, slots, subgroups, .. } = self.shape;
        writeln!(out, "const THREADS = {threads}u;\nconst LOADS = {loads}u;\nconst SLOTS = {slots}u;")?;
        writeln!(out, "const TEMPLATES = {}u;", self.formulas.len())?;
        writeln!(out, "const PARAMETER_WORDS = {}u;", self.parameter_words())?;
        writeln!(out, "const PACKED = {};", self.class.lanes == Lanes::Packed)?;
        writeln!(out, "const WIDE = {};", matches!(self.class.lanes, Lanes::Wide(_)))?;
        writeln!(out, "const MASKED = {};", self.class.masked)?;
        writeln!(out, "const KEEPS_FLAGS = {};", self.keeps_flags())?;
        writeln!(out, "const OVERLOOKED = {}u;\n", u32::from(wrong))?;
        if subgroups {
            return writeln!(out, "{VOTE}");
        }
        writeln!(out, "fn vote(missed: bool) -> bool {{\n    return missed;\n}}\n")?;
        writeln!(out, "fn elect(ticket: u32) -> u32 {{\n    return ticket;\n}}\n")
    }

    /// Unrolled, since a driver keeps an array in registers only if it sees every index.
    fn write_loading(&self, out: &mut String) -> fmt::Result {
        let (slots, in_registers) = (0..self.shape.slots, self.shape.keep != Keep::Workgroup);
        for slot in slots.clone() {
            writeln!(out, "var<private> place_{slot}: Place;")?;
            if in_registers {
                writeln!(out, "var<private> slot_{slot}: Operand;")?;
            }
        }
        let read =
            (0..self.class.inputs).map(|input| format!("(1u << slot_of(entry, {input}u))")).join(" | ");
        let read = if self.shares_columns() { &read } else { "0u" };
        writeln!(out, "\nfn slots_of(entry: u32) -> u32 {{\n    return {read};\n}}\n")?;
        writeln!(out, "fn find_columns(row: u32, columns: u32) {{")?;
        for slot in slots.clone() {
            writeln!(out, "    place_{slot} = place_at(row + bundles[columns + {slot}u]);")?;
        }
        writeln!(out, "}}\n\nfn load_columns(wanted: u32, quad: u32, thread: u32) {{")?;
        for slot in slots.clone() {
            let keep = match in_registers {
                true => format!("slot_{slot} = load(place_{slot}, quad);"),
                false => format!("shelve({slot}u, thread, load(place_{slot}, quad));"),
            };
            match self.shares_columns() {
                true => writeln!(out, "    if (wanted & {}u) != 0u {{ {keep} }}", 1 << slot)?,
                false => writeln!(out, "    {keep}")?,
            }
        }
        writeln!(out, "}}\n")?;
        if !in_registers {
            writeln!(out, "{SHELF}")?;
        } else if self.shares_columns() {
            writeln!(out, "fn fetch(slot: u32, thread: u32) -> Operand {{")?;
            let mut level = slots.map(|slot| format!("slot_{slot}")).collect_vec();
            for bit in 0..self.shape.slots.ilog2() {
                let names = (0..level.len() / 2).map(|pair| format!("pick_{bit}_{pair}")).collect_vec();
                for (name, (first, second)) in names.iter().zip(level.iter().tuples()) {
                    writeln!(
                        out,
                        "    let {name} = either({first}, {second}, (slot & {}u) != 0u);",
                        1 << bit
                    )?;
                }
                level = names;
            }
            writeln!(out, "    return {};\n}}\n", level[0])?;
        }
        Ok(())
    }

    fn write_test(&self, out: &mut String) -> fmt::Result {
        let inputs = 0..self.class.inputs;
        writeln!(out, "fn test(entry: u32, index: u32, thread: u32) -> vec4u {{")?;
        for input in inputs.clone() {
            match self.shares_columns() {
                true => writeln!(out, "    let x{input} = fetch(slot_of(entry, {input}u), thread);")?,
                false => writeln!(out, "    let x{input} = slot_{input};")?,
            }
        }
        let at = if self.parameter_words() > 0 { "origins[index] * PARAMETER_WORDS" } else { "0u" };
        writeln!(out, "    let at = {at};\n    var misses = NONE;")?;
        let operands = inputs.clone().map(|input| format!("x{input}")).join(", ");
        for (number, formula) in self.formulas.iter().enumerate() {
            let holds = format!("formula_{number}({operands}, at + {}u)", self.parameter_offset(number));
            if self.shape.keep == Keep::Thread && formula.needs.size <= UNGUARDED_SIZE {
                writeln!(out, "    misses |= ~{holds} & is_live(entry, {number}u);")?;
            } else {
                writeln!(
                    out,
                    "    if (entry & {}u) != 0u {{\n        misses |= ~{holds};\n    }}",
                    1 << number
                )?;
            }
        }
        for input in inputs.filter(|_| self.class.masked) {
            writeln!(out, "    misses &= known(x{input});")?;
        }
        writeln!(out, "    return misses;\n}}")
    }
}

/// The functions `formula_0`, `formula_1`, … and all that they call. The formulas have the same lanes.
pub fn formulas_source(formulas: &[Formula]) -> String {
    let mut source = String::new();
    for (number, Formula { program, body, exact, .. }) in formulas.iter().enumerate() {
        let operands = (0..program.inputs.len()).map(|input| format!("x{input}: Operand")).join(", ");
        let meaning = if *exact { "is true" } else { "may be true; the CPU confirms" };
        source += &format!("\n// Where it {meaning}.\n");
        source += &format!("fn formula_{number}({operands}, at: u32) -> vec4u {{\n{body}}}\n");
    }
    let has_numbers = formulas.iter().any(|formula| formula.lanes != Lanes::Packed);
    let uses_reals = source.contains("real_");
    let functions: BTreeSet<_> = formulas.iter().flat_map(|formula| &formula.needs.functions).collect();
    let libraries = [has_numbers.then_some(WORDS), uses_reals.then_some(REALS)];
    for part in functions.into_iter().map(String::as_str).chain(libraries.into_iter().flatten()) {
        source = source + "\n" + part;
    }
    source
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shader_is_valid_with_its_stubs() {
        assert!(SCAN.contains(STUBS));
        Shader::new("scan", [COLUMNS, ROUND, SCAN, TOGETHER, WORDS, REALS].join("\n")).unwrap();
    }
}
