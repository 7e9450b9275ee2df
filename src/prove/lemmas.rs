//! Mines candidates for lemmas from random tests of the model. Each is a bit that was never true.
//!
//! They say that a latch is constant, that two are equal, or that a few simple conditions exclude each other.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use rayon::prelude::*;

use super::assume::Assumptions;
use super::counts::{self, number};
use super::dump::Drive;
use super::exclusions::{self, Condition};
use super::model::{Model, NARROW_BITS};
use super::queues;
use super::simulate::{Group, Program, Words};
use super::stimulus::Stimulus;
use crate::logic::{Arithmetic, Bit, Gates};
use crate::netlist::{Deadline, Graph, Trit};

/// The bits of a register up to which each of its values is a condition.
const ENUMERATED_BITS: usize = 4;
/// Bounds on the work, which grows with the square of the conditions.
const MOST_CONDITIONS: usize = 1500;
/// The registers of one width that are compared, and the words of a memory that each get a condition.
const MOST_COMPARED: usize = 6;
const MOST_WORDS: usize = 64;
/// The cycles of each group of 512 tests.
const LENGTHS: [u32; 5] = [16, 16, 96, 128, 768];

/// The candidates, those that cost a solver least first.
#[derive(Default)]
pub struct Lemmas {
    pub simple: Vec<Bit>,
    pub exclusions: Vec<Bit>,
    /// The bits that were to be watched, and were true in some test.
    pub reached: HashSet<Bit>,
}

/// Where a bit was true.
#[derive(Clone, Default)]
struct Signature {
    /// 0 if it never was.
    hash: u64,
    /// For a condition, every word.
    words: Vec<u32>,
}

/// Adds the candidates' gates to the model. The `watched` bits are those that are still to be proved.
pub fn mine(
    model: &mut Model,
    drive: &Drive,
    assumptions: &Assumptions,
    watched: &[Bit],
    seed: u32,
    deadline: &Deadline,
) -> Lemmas {
    let eras = counts::eras(model);
    let mut of_counts = counts::candidates(model, &eras);
    let levels = queues::conditions(model);
    let of_queues = queues::claims(model);
    let of_design = [narrow_conditions(model, watched), memory_conditions(model), orders(model)].concat();
    let graph = &mut model.design.graph;
    of_counts.conditions.extend(counts::within(graph, &eras, &levels));
    of_counts.claims.extend(counts::within(graph, &eras, &of_queues));

    let of_design = of_design.into_iter().filter(|&bit| graph.value(bit).is_none());
    let of_design = of_design.unique().take(MOST_CONDITIONS);
    let conditions = of_design.chain(of_counts.conditions.iter().copied()).unique().collect_vec();
    let states = conditions.iter().copied().chain(register_bits(model)).unique().collect_vec();
    let bits = [&states[..], &of_counts.claims, watched].concat();
    let program = Program::new(model, Stimulus::new(model, drive, assumptions), drive, &bits);
    let signatures = observe(&program, bits.len(), conditions.len(), seed, deadline);

    let graph = &mut model.design.graph;
    let mut observed = bits.iter().zip(&signatures).map(|(&bit, own)| (bit, own.hash != 0));
    let candidates = observed.by_ref().take(bits.len() - watched.len());
    let mut simple = candidates.filter(|(_, was_true)| !was_true).map(|(bit, _)| bit).collect_vec();
    let reached = observed.filter(|&(_, was_true)| was_true).map(|(bit, _)| bit).collect();
    let mut leaders = HashMap::default();
    let mut distinct = Vec::new();
    for (&bit, signature) in states.iter().zip(&signatures).filter(|(_, own)| own.hash != 0) {
        match *leaders.entry(signature.hash).or_insert(bit) {
            leader if leader != bit => simple.push(graph.xor(leader, bit)),
            _ if !signature.words.is_empty() => distinct.push(Condition { bit, words: &signature.words }),
            _ => {}
        }
    }
    let is_count = |own: &Condition<'_>| of_counts.conditions.contains(&own.bit);
    let design_conditions = distinct.iter().take_while(|own| !is_count(own)).count();
    let sets = exclusions::find(&distinct, design_conditions);
    let exclusions = sets.into_iter().map(|bits| graph.all(bits)).collect_vec();
    let worthwhile =
        |bits: Vec<Bit>| bits.into_iter().filter(|&bit| graph.value(bit).is_none()).unique().collect_vec();
    let lemmas = Lemmas { simple: worthwhile(simple), exclusions: worthwhile(exclusions), reached };
    tracing::info!(
        "{} conditions give {} simple lemmas and {} exclusions",
        conditions.len(),
        lemmas.simple.len(),
        lemmas.exclusions.len()
    );
    lemmas
}

/// Those on the narrowest state come first.
fn narrow_conditions(model: &mut Model, watched: &[Bit]) -> Vec<Bit> {
    let cone = model.graph().cone(watched.iter().copied().chain([model.is_legal]));
    let matters =
        |&flag: &Bit| model.graph().present_cone([flag]).iter().all(|node| cone.binary_search(node).is_ok());
    let flags =
        model.monitors.flags.iter().copied().filter(matters).chain([model.started, model.design.is_hardware]);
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

/// That a word was never written.
fn memory_conditions(model: &mut Model) -> Vec<Bit> {
    let graph = &mut model.design.graph;
    let small = model.design.memories.iter().filter(|memory| memory.words.len() <= MOST_WORDS);
    small.flat_map(|memory| &memory.words).map(|word| Trit::any_unknown(graph, word)).collect()
}

/// That one narrow register is below another of its width, as a read pointer is until the first wrap.
fn orders(model: &mut Model) -> Vec<Bit> {
    let graph = &mut model.design.graph;
    let mut conditions = Vec::new();
    for width in 2..=NARROW_BITS {
        let registers = model.design.registers.iter().filter(|bits| bits.len() == width);
        for [a, b] in registers.take(MOST_COMPARED).array_combinations() {
            let is_known = !Trit::any_unknown(graph, &[&a[..], b].concat());
            for [low, high] in [[a, b], [b, a]] {
                let is_less = graph.less(&number(graph, low), &number(graph, high));
                conditions.push(graph.and(is_less, is_known));
            }
        }
    }
    conditions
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
