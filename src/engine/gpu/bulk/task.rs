//! A sifting as the words that `sieve.wgsl` reads, and its survivors as choices again.

use itertools::Itertools;

use crate::bits;
use crate::engine::bulk::{Choices, Sifting};
use crate::wgsl::SieveInputs;

const VARIABLES: usize = Sifting::MOST_VARIABLES;
/// The words of a survivor.
pub const RECORD: usize = 5;

pub struct Task {
    pub tables: Vec<u32>,
    pub flags: Vec<u64>,
    /// The fields of the kernel's `Task`, in its order.
    choices: [u32; 4],
    open: [u32; 4],
    widths: [u32; 4],
    pairs: [u32; 4],
    rows: [u32; 4],
    words: u32,
    quads: u32,
    values: u32,
    /// How many of the kernel's variables the sifting has, and whether it has the flag.
    variables: usize,
    has_flag: bool,
}

/// `None` if the formula reads the width of its flag.
pub fn inputs(sifting: &Sifting<'_>) -> Option<SieveInputs> {
    let others = sifting.variables.len() - usize::from(sifting.ends_in_flag);
    let variables = sifting.inputs.iter().map(|input| Some(input.variable).filter(|&variable| variable < others));
    let inputs = SieveInputs { variables: variables.collect(), widths: sifting.widths.clone() };
    inputs.widths.iter().all(|&variable| variable < others).then_some(inputs)
}

impl Task {
    pub fn new(sifting: &Sifting<'_>) -> Self {
        let everywhere = bits::full(sifting.len);
        let (given, flag) = sifting.variables.split_at(sifting.variables.len() - usize::from(sifting.ends_in_flag));
        let flag = flag.first();
        // What stands for a variable, or for the flag, that the formula lacks.
        let lone = Choices { widths: vec![1], open: vec![everywhere.clone()], partners: Vec::new() };
        let mut all = [&lone; VARIABLES + 1];
        given.iter().enumerate().for_each(|(variable, choices)| all[variable] = choices);
        all[VARIABLES] = flag.unwrap_or(&lone);
        let partners = |earlier: usize, later: usize| match all[later].partners.get(earlier) {
            Some(rows) if earlier < given.len() => rows.clone(),
            _ => vec![bits::full(all[later].len()); all[earlier].len()],
        };

        let mut tables = vec![0; sifting.inputs.len()];
        for (input, reading) in sifting.inputs.iter().enumerate() {
            tables[input] = append(&mut tables, &reading.columns);
        }
        let widths = all.map(|choices| append(&mut tables, &choices.widths));
        let mut append_sets = |sets: &[Vec<u64>]| append(&mut tables, bytemuck::cast_slice(&sets.concat()));
        let open = all.map(|choices| append_sets(&choices.open));
        append_sets(std::slice::from_ref(&everywhere));
        let [first, second, third] = [(0, 1), (0, 2), (1, 2)].map(|(a, b)| append_sets(&partners(a, b)));

        let row_words = bits::words(all[VARIABLES].len()).next_multiple_of(2);
        let mut flags = Vec::new();
        let mut rows = [0; 4];
        for (variable, start) in rows.iter_mut().enumerate().take(VARIABLES) {
            *start = flags.len() as u32 / 2;
            for mut row in partners(variable, VARIABLES) {
                row.resize(row_words, 0);
                flags.append(&mut row);
            }
        }
        rows[VARIABLES] = flags.len() as u32 / 2;
        let by_value = flag.map_or_else(|| vec![vec![everywhere.clone()]], |_| instants_by_value(sifting));
        let by_value = by_value.iter().map(|sets| bits::transposed(sets, row_words)).collect_vec();
        for instant in 0..sifting.len {
            by_value.iter().for_each(|rows| flags.extend_from_slice(&rows[instant * row_words..][..row_words]));
        }
        Self {
            tables,
            flags,
            choices: all.map(|choices| choices.len() as u32),
            open,
            widths,
            pairs: [first, second, third, 0],
            rows,
            words: 2 * everywhere.len() as u32,
            quads: row_words as u32 / 2,
            values: by_value.len() as u32,
            variables: given.len(),
            has_flag: flag.is_some(),
        }
    }

    /// `None` if they are too many to number.
    pub fn threads(&self) -> Option<u32> {
        self.choices[..VARIABLES].iter().try_fold(self.quads, |threads, &choices| threads.checked_mul(choices))
    }

    /// The kernel's `Task`, for one dispatch.
    pub fn uniform(&self, first: u32, count: u32, probes: bool) -> Vec<u32> {
        let vectors = [self.choices, self.open, self.widths, self.pairs, self.rows];
        [vectors.as_flattened(), &[self.words, self.quads, self.values, 2, first, count, probes.into()]].concat()
    }

    /// Adds the choices of each binding that a record stands for. False if it names one that does not exist.
    pub fn decode(&self, record: &[u32], out: &mut Vec<u32>) -> bool {
        let mut rest = record[0];
        let mut chosen = [0; VARIABLES];
        for (choice, &count) in chosen.iter_mut().zip(&self.choices).rev() {
            *choice = rest % count;
            rest /= count;
        }
        let alive = record[1..].chunks(2).map(|halves| u64::from(halves[0]) | u64::from(halves[1]) << 32);
        bits::ones(alive).all(|position| {
            let flag = 128 * u64::from(rest) + position as u64;
            out.extend_from_slice(&chosen[..self.variables]);
            out.extend(self.has_flag.then_some(flag as u32));
            flag < self.choices[VARIABLES].into()
        })
    }
}

/// Gives where the words start.
fn append(tables: &mut Vec<u32>, words: &[u32]) -> u32 {
    tables.extend_from_slice(words);
    (tables.len() - words.len()) as u32
}

/// For each way to give values to the flag's inputs, and each choice: the instants at which it has those values.
fn instants_by_value(sifting: &Sifting<'_>) -> Vec<Vec<Vec<u64>>> {
    let flag = sifting.variables.len() - 1;
    let inputs = sifting.inputs.iter().filter(|input| input.variable == flag).collect_vec();
    let instants = |values: usize, choice: usize| {
        let mut instants = bits::full(sifting.len);
        for (bit, input) in inputs.iter().enumerate() {
            let column = &sifting.columns[input.columns[choice] as usize];
            let keep = if values >> bit & 1 == 1 { bits::retain } else { bits::exclude };
            keep(&mut instants, column.words());
            bits::retain(&mut instants, column.known().unwrap_or(&[]));
        }
        instants
    };
    let of_values = |values: usize| (0..sifting.variables[flag].len()).map(|choice| instants(values, choice)).collect();
    (0..1 << inputs.len()).map(of_values).collect()
}
