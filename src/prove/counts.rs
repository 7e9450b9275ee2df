//! Candidates for the lemmas that lines with `times` need. Such lines mostly speak of the gap between two counts.
//!
//! A solver is slow on two wide counters. So each gap gets a narrow register, one lemma ties that to the counters, and
//! all other lemmas speak of the register.

use itertools::Itertools;

use super::model::Model;
use super::monitors::Counter;
use crate::logic::{Arithmetic, Bit, Gates, Word};
use crate::netlist::{Graph, Trit};

/// The bits of a gap's register, with its sign.
const GAP_BITS: usize = 8;
/// The gaps that each get a condition.
const LEAST_GAP: i64 = -1;
const GREATEST_GAP: i64 = 3;
/// Bounds on the work.
const MOST_GAPS: usize = 16;
const MOST_COUNTERS: usize = 64;
const MOST_ERAS: usize = 2;

#[derive(Default)]
pub struct Candidates {
    pub conditions: Vec<Bit>,
    /// Bits that may be never true.
    pub claims: Vec<Bit>,
}

struct Gap {
    value: Word,
    /// With the present cycle's events. Flags that are set by those events agree with this one.
    next: Word,
    has_overflowed: Bit,
}

/// The spans in which a lemma may be claimed: out of reset, and before the first of an event that a guard counts.
pub fn eras(model: &mut Model) -> Vec<Bit> {
    let graph = &mut model.design.graph;
    let live = !model.in_reset;
    let mut eras = vec![live];
    for counter in model.monitors.guarding.iter().unique().take(MOST_ERAS) {
        let is_zero = graph.equal(&model.monitors.counters[*counter].count, &graph.word_of(&0.into()));
        eras.push(graph.and(live, is_zero));
    }
    eras
}

/// Adds the registers of the gaps to the model. Nothing else reads them.
pub fn candidates(model: &mut Model, eras: &[Bit]) -> Candidates {
    let graph = &mut model.design.graph;
    let counters = &model.monitors.counters;
    let mut found = Candidates::default();
    // Two `times` may count one event under two names.
    for [a, b] in counters.iter().take(MOST_COUNTERS).array_combinations() {
        found.claims.push(!graph.equal(&a.count, &b.count));
    }

    for &[more, fewer] in model.monitors.compared.iter().unique().take(MOST_GAPS) {
        let gap = Gap::new(graph, &counters[more], &counters[fewer], !model.in_reset);
        let difference = graph.difference(&counters[more].count, &counters[fewer].count);
        let is_right = graph.equal(&difference, &gap.value);
        found.claims.push(graph.and(!is_right, !gap.has_overflowed));

        let narrow = model.design.registers.iter().filter(|bits| bits.len() < GAP_BITS);
        let mut claims = narrow.map(|bits| !graph.equal(&gap.value, &number(graph, bits))).collect_vec();
        claims.push(gap.has_overflowed);
        let conditions = [levels(graph, &gap.value), levels(graph, &gap.next)].concat();
        found.claims.extend(within(graph, eras, &claims));
        found.conditions.extend(within(graph, eras, &conditions));
    }
    found
}

/// Each bit, in each era.
pub fn within(graph: &mut Graph, eras: &[Bit], bits: &[Bit]) -> Vec<Bit> {
    eras.iter().cartesian_product(bits).map(|(&era, &bit)| graph.and(era, bit)).collect()
}

/// What the bits hold, as a number with no sign.
pub fn number(graph: &Graph, bits: &[Trit]) -> Word {
    Word::new(bits.iter().map(|bit| bit.value).chain([graph.constant(false)]))
}

/// Conditions of which just one is true of a gap.
fn levels(graph: &mut Graph, gap: &Word) -> Vec<Bit> {
    let is_below = graph.less(gap, &graph.word_of(&LEAST_GAP.into()));
    let is_above = graph.less(&graph.word_of(&GREATEST_GAP.into()), gap);
    let are_equal = (LEAST_GAP..=GREATEST_GAP).map(|level| graph.equal(gap, &graph.word_of(&level.into())));
    are_equal.chain([is_below, is_above]).collect()
}

impl Gap {
    fn new(graph: &mut Graph, more: &Counter, fewer: &Counter, live: Bit) -> Self {
        let latches = (0..GAP_BITS).map(|_| graph.latch(Some(false))).collect_vec();
        let value = Word::new(latches.iter().copied());
        let raised = graph.sum(&value, &graph.word_of_bit(more.event));
        let next = graph.difference(&raised, &graph.word_of_bit(fewer.event));
        let fits = graph.equal(&next, &next.signed(GAP_BITS));
        let has_overflowed = graph.latch(Some(false));
        let stays_overflowed = graph.or(has_overflowed, !fits);

        let steps = latches.into_iter().enumerate().map(|(position, latch)| (latch, next.bit(position)));
        for (latch, step) in steps.chain([(has_overflowed, stays_overflowed)]) {
            let unless_reset = graph.and(step, live);
            graph.drive(latch, unless_reset);
        }
        Self { value, next, has_overflowed }
    }
}
