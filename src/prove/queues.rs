//! Candidates for the lemmas that `inorder` needs of a ring buffer. No list can state them, as they speak of a
//! memory's words and of the value that the monitor follows.

use itertools::Itertools;

use super::counts::number;
use super::model::Model;
use super::monitors::Queue;
use crate::logic::{Arithmetic, Bit, Gates, Word};
use crate::netlist::{Graph, Trit};
use crate::value::Int;

/// The bits of a register that may count what a queue holds.
const COUNTER_BITS: usize = 13;
/// Bounds on the work, which grows with the product of these.
const MOST_QUEUES: usize = 16;
const MOST_POINTERS: usize = 8;

/// A queue, and a memory that may hold its values.
struct Ring<'a> {
    queue: &'a Queue,
    words: &'a [Vec<Trit>],
    size: Word,
    address_bits: usize,
}

/// That a queue is empty or full, for pairs with the design's flags.
pub fn conditions(model: &mut Model) -> Vec<Bit> {
    let graph = &mut model.design.graph;
    let sizes = model.design.memories.iter().map(|memory| memory.words.len()).chain([0]).unique();
    let levels = model.monitors.queues.iter().take(MOST_QUEUES).cartesian_product(sizes.collect_vec());
    let are_equal = levels.map(|(queue, size)| graph.equal(&queue.pending, &graph.word_of(&size.into())));
    are_equal.flat_map(|is_equal| [is_equal, !is_equal]).collect()
}

/// Bits that are never true out of reset, if the design has such a buffer.
pub fn claims(model: &mut Model) -> Vec<Bit> {
    let graph = &mut model.design.graph;
    let registers = &model.design.registers;
    let mut claims = Vec::new();
    for queue in model.monitors.queues.iter().take(MOST_QUEUES) {
        let is_within = graph.less(&queue.ahead, &queue.pending);
        claims.extend([queue.pending.sign(), graph.and(queue.is_following, !is_within)]);
        for count in registers.iter().filter(|bits| bits.len() <= COUNTER_BITS) {
            claims.push(!graph.equal(&queue.pending, &number(graph, count)));
        }
        for words in model.design.memories.iter().map(|memory| &memory.words).filter(|words| words.len() > 1)
        {
            let address_bits = (words.len() - 1).ilog2() as usize + 1;
            let ring = Ring { queue, words, size: graph.word_of(&words.len().into()), address_bits };
            // A pointer may have one bit more, which tells a full buffer from an empty one.
            let pointers =
                registers.iter().filter(|bits| (address_bits..=address_bits + 1).contains(&bits.len()));
            claims.extend(ring.claims(graph, &pointers.take(MOST_POINTERS).collect_vec()));
        }
    }
    claims
}

impl Ring<'_> {
    fn claims(&self, graph: &mut Graph, pointers: &[&Vec<Trit>]) -> Vec<Bit> {
        let mut claims = vec![graph.less(&self.size, &self.queue.pending)];
        for read in pointers {
            let head = number(graph, &read[..self.address_bits]);
            claims.push(!graph.less(&head, &self.size));
            let (slot, slot_wraps) = self.beyond(graph, &head, &self.queue.ahead);
            claims.extend(self.misplaced(graph, &slot));
            // The values may be the write pointer's own.
            let lap = read.get(self.address_bits).map(|lap| graph.xor(lap.value, slot_wraps));
            let pointer = (0..self.address_bits).map(|bit| slot.bit(bit)).chain(lap);
            let pointer = Word::new(pointer.chain([graph.constant(false)]));
            let is_pointer = graph.equal(&pointer, &self.queue.value.word);
            claims.push(graph.and(self.queue.is_following, !is_pointer));

            let (tail, wraps) = self.beyond(graph, &head, &self.queue.pending);
            for write in pointers.iter().filter(|write| write != &read) {
                claims.push(!graph.equal(&tail, &number(graph, &write[..self.address_bits])));
                if let Some((a, b)) = read.get(self.address_bits).zip(write.get(self.address_bits)) {
                    let laps_differ = graph.xor(a.value, b.value);
                    claims.push(graph.xor(laps_differ, wraps));
                }
            }
        }
        claims
    }

    /// The address so far after `start`, and whether the way there passes the end.
    fn beyond(&self, graph: &mut Graph, start: &Word, distance: &Word) -> (Word, Bit) {
        let sum = graph.sum(start, &graph.wrapped(distance, self.address_bits + 1));
        let past_end = graph.difference(&sum, &self.size);
        (graph.select_word(past_end.sign(), &sum, &past_end), !past_end.sign())
    }

    /// That the followed value is not in this slot: at its low end, and at its high end.
    fn misplaced(&self, graph: &mut Graph, slot: &Word) -> Vec<Bit> {
        let Queue { value, is_following, .. } = self.queue;
        let width = value.word.len() - usize::from(graph.value(value.word.sign()).is_some());
        let Some(spare) = self.words[0].len().checked_sub(width) else { return Vec::new() };
        let at_offset = |offset: usize| {
            let differs = |(address, word): (usize, &Vec<Trit>)| {
                let stored = &word[offset..offset + width];
                let same = graph.equal(&number(graph, stored), &graph.wrapped(&value.word, width));
                let is_slot = graph.equal(slot, &graph.word_of(&Int::from(address)));
                let is_known = !Trit::any_unknown(graph, stored);
                let is_right = graph.and(same, is_known);
                graph.and(is_slot, !is_right)
            };
            let differences = self.words.iter().enumerate().map(differs).collect_vec();
            let is_wrong = graph.any(differences);
            graph.all([*is_following, value.is_known, is_wrong])
        };
        [0, spare].into_iter().dedup().map(at_offset).collect()
    }
}
