//! Mines candidates for lemmas from random tests of the model. Each is a bit that was never true.
//!
//! They say that a latch is constant, that two are equal, or that two simple conditions exclude each other.

use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;

use super::assume::Assumptions;
use super::dump::Drive;
use super::model::Model;
use super::queues;
use super::simulate::{Group, Program, Words};
use super::stimulus::Stimulus;
use crate::logic::{Arithmetic, Bit, Gates, Word};
use crate::netlist::{Deadline, Graph, Trit};

/// The bits of a register up to which each is a condition, and up to which each of its values is.
const NARROW_BITS: usize = 8;
const ENUMERATED_BITS: usize = 4;
/// Bounds on the work, which grows with the square of the conditions.
const MOST_CONDITIONS: usize = 1500;
const MOST_PAIRS: usize = 40_000;
const MOST_COUNTERS: usize = 64;
/// The cycles of each group of 512 tests.
const LENGTHS: [u32; 5] = [16, 16, 96, 128, 768];

/// The candidates, those that cost a solver least first.
#[derive(Default)]
pub struct Lemmas {
    pub simple: Vec<Bit>,
    pub pairs: Vec<Bit>,
}

/// Where a bit was true.
#[derive(Clone, Default)]
struct Signature {
    /// 0 if it never was.
    hash: u64,
    /// For a condition, every word.
    words: Vec<u32>,
}

/// Adds the candidates' gates to the model.
pub fn mine(
    model: &mut Model,
    drive: &Drive,
    assumptions: &Assumptions,
    seed: u32,
    deadline: &Deadline,
) -> Lemmas {
    let mut conditions = queues::conditions(model);
    conditions.extend(narrow_conditions(model));
    let graph = model.graph();
    let conditions = conditions
        .into_iter()
        .filter(|&bit| graph.value(bit).is_none())
        .unique()
        .take(MOST_CONDITIONS)
        .collect_vec();
    let states = conditions.iter().copied().chain(register_bits(model)).unique().collect_vec();
    let claims = [queues::claims(model), unequal_counters(model), falsehoods(model)].concat();
    let bits = [&states[..], &claims].concat();
    let program = Program::new(model, Stimulus::new(model, drive, assumptions), drive, &bits);
    let signatures = observe(&program, bits.len(), conditions.len(), seed, deadline);

    let graph = &mut model.design.graph;
    let mut simple =
        bits.iter().zip(&signatures).filter(|(_, own)| own.hash == 0).map(|(&bit, _)| bit).collect_vec();
    let mut leaders = HashMap::default();
    let mut distinct = Vec::new();
    for (&bit, signature) in states.iter().zip(&signatures).filter(|(_, own)| own.hash != 0) {
        match *leaders.entry(signature.hash).or_insert(bit) {
            leader if leader != bit => simple.push(graph.xor(leader, bit)),
            _ if !signature.words.is_empty() => distinct.push((bit, &signature.words)),
            _ => {}
        }
    }
    let exclusive = |position: usize| {
        let (bit, words) = distinct[position];
        let never_with = |(_, others): &&(Bit, &Vec<u32>)| words.iter().zip(*others).all(|(a, b)| a & b == 0);
        distinct[..position].iter().filter(never_with).map(move |&(other, _)| (other, bit)).collect_vec()
    };
    let pairs: Vec<(Bit, Bit)> = (0..distinct.len()).into_par_iter().flat_map_iter(exclusive).collect();
    let pairs = pairs.into_iter().take(MOST_PAIRS).map(|(a, b)| graph.and(a, b)).collect_vec();
    let worthwhile =
        |bits: Vec<Bit>| bits.into_iter().filter(|&bit| graph.value(bit).is_none()).unique().collect_vec();
    let lemmas = Lemmas { simple: worthwhile(simple), pairs: worthwhile(pairs) };
    tracing::info!(
        "{} conditions give {} simple lemmas and {} pairs",
        conditions.len(),
        lemmas.simple.len(),
        lemmas.pairs.len()
    );
    lemmas
}

/// Those on the narrowest state come first.
fn narrow_conditions(model: &mut Model) -> Vec<Bit> {
    let flags = model.monitors.flags.iter().copied().chain([model.started, model.design.is_hardware]);
    let mut conditions = flags.flat_map(|flag| [flag, !flag]).collect_vec();
    let graph = &mut model.design.graph;
    let signals = model.signals.iter().flatten().filter(|bits| bits.len() == 1);
    for bits in model.design.registers.iter().chain(signals).sorted_by_key(|bits| bits.len()) {
        if let Ok(is_unknown) = bits.iter().map(|bit| bit.unknown).all_equal_value() {
            conditions.extend([is_unknown, !is_unknown]);
        }
        for &bit in bits.iter().filter(|_| bits.len() <= NARROW_BITS) {
            conditions.extend([bit.is_high(graph), (!bit).is_high(graph)]);
        }
        if (2..=ENUMERATED_BITS).contains(&bits.len()) {
            conditions.extend((0..1 << bits.len()).map(|value| has_value(graph, bits, value)));
        }
    }
    conditions
}

fn has_value(graph: &mut Graph, bits: &[Trit], value: usize) -> Bit {
    let digit = |(position, &bit): (usize, &Trit)| if value >> position & 1 == 1 { bit } else { !bit };
    Trit::all(graph, &bits.iter().enumerate().map(digit).collect_vec()).is_high(graph)
}

/// These are only tried for being constant or equal.
fn register_bits(model: &mut Model) -> Vec<Bit> {
    let graph = &mut model.design.graph;
    let bits = model.design.registers.iter().flatten();
    bits.flat_map(|&bit| [bit.is_high(graph), (!bit).is_high(graph), bit.unknown]).collect()
}

/// Two `times` may count one event under two names.
fn unequal_counters(model: &mut Model) -> Vec<Bit> {
    let counters = model.monitors.counters.iter().take(MOST_COUNTERS);
    counters.array_combinations().map(|[a, b]: [&Word; 2]| !model.design.graph.equal(a, b)).collect()
}

/// What a line says of a register that no reset clears must hold through a reset too, or it is not inductive.
fn falsehoods(model: &Model) -> Vec<Bit> {
    model.checks.iter().flatten().flat_map(|checks| checks.falsehoods.iter().copied()).collect()
}

/// The signatures of the program's first `count` outputs. The first `kept` of them have all their words.
fn observe(program: &Program, count: usize, kept: usize, seed: u32, deadline: &Deadline) -> Vec<Signature> {
    let of_group = |(number, &length): (usize, &u32)| {
        let mut group = Group::new(program, seed.wrapping_add(number as u32), 0);
        let mut signatures = vec![Signature::default(); count];
        for cycle in (0..length).take_while(|_| !deadline.has_passed()) {
            group.step(cycle);
            for (position, signature) in signatures.iter_mut().enumerate() {
                let words: Words = group.output(position);
                if words != Words::default() {
                    signature.hash = xxhash_rust::xxh3::xxh3_64_with_seed(
                        bytemuck::cast_slice(&words),
                        signature.hash ^ u64::from(cycle),
                    );
                }
                signature.words.extend(words.iter().filter(|_| position < kept));
            }
        }
        signatures
    };
    let join = |first: Vec<Signature>, second: Vec<Signature>| {
        let both = |(a, b): (Signature, Signature)| Signature {
            hash: a.hash.rotate_left(7).wrapping_add(b.hash),
            words: [a.words, b.words].concat(),
        };
        first.into_iter().zip(second).map(both).collect()
    };
    LENGTHS.par_iter().enumerate().map(of_group).reduce_with(join).unwrap_or_default()
}
