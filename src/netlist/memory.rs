//! Memories: small ones as latches, and large ones as bare ports.

use foldhash::HashMap;
use itertools::Itertools;

use super::graph::Graph;
use super::json::{self, Netlist};
use super::ternary::{Trit, Unknowns};
use crate::logic::{Arithmetic, Bit, Gates, Word};

/// A memory's content before the first cycle, by address. What it lacks is unknown.
pub type Content = HashMap<u64, Vec<Option<bool>>>;

#[derive(Clone)]
pub struct Memory {
    pub name: String,
    pub first_address: i64,
    pub size: usize,
    pub width: usize,
    pub(super) initial: Content,
    /// Empty if it is too large. Then its read ports are inputs of the graph, which only a replay fills in.
    pub words: Vec<Vec<Trit>>,
    pub(super) reads: Vec<Access>,
    pub(super) writes: Vec<Access>,
}

#[derive(Clone)]
pub(super) struct Access {
    pub address: Vec<Trit>,
    pub data: Vec<Trit>,
    /// For each bit of a write.
    pub enable: Vec<Bit>,
}

impl Memory {
    /// It gets latches if it has at most `most_bits`.
    pub(super) fn new(
        graph: &mut Graph,
        unknowns: Unknowns,
        netlist: &Netlist,
        name: &str,
        most_bits: usize,
    ) -> Self {
        let (first_address, size, width) =
            netlist.memories.get(name).map_or((0, 0, 0), |own| (own.start_offset, own.size, own.width));
        let mut memory = Self {
            name: name.to_owned(),
            first_address,
            size,
            width,
            initial: initial_content(netlist, name, width),
            words: Vec::new(),
            reads: Vec::new(),
            writes: Vec::new(),
        };
        if size.saturating_mul(width) <= most_bits {
            let word = |address: u64| {
                let initial = memory.initial.get(&address);
                (0..width).map(|bit| unknowns.register(graph, initial.and_then(|word| word[bit]))).collect()
            };
            memory.words = memory.addresses().map(word).collect();
        }
        memory
    }

    fn addresses(&self) -> impl Iterator<Item = u64> + use<> {
        (self.first_address..).take(self.size).map(|address| address as u64)
    }

    pub(super) fn has(&self, address: u64) -> bool {
        address.wrapping_sub(self.first_address as u64) < self.size as u64
    }

    /// For each word, whether the address is its own.
    fn decode(&self, graph: &mut Graph, address: &[Trit]) -> Vec<Bit> {
        let address = Word::new(address.iter().map(|bit| bit.value).chain([graph.constant(false)]));
        self.addresses().map(|own| graph.equal(&address, &graph.word_of(&own.into()))).collect()
    }

    /// An address that is unknown or out of range gives `x`.
    pub(super) fn read(&mut self, graph: &mut Graph, unknowns: Unknowns, address: Vec<Trit>) -> Vec<Trit> {
        if self.words.is_empty() {
            let data =
                (0..self.width).map(|_| Trit { value: graph.input(), unknown: graph.input() }).collect_vec();
            self.reads.push(Access { address, data: data.clone(), enable: Vec::new() });
            return data;
        }
        let is_lost = Trit::any_unknown(graph, &address);
        let column = |bit: usize| {
            let outside = unknowns.fresh(graph);
            let words = self.addresses().zip(&self.words).map(|(own, word)| (own, word[bit]));
            let chosen = choose(graph, words.collect(), &address, outside);
            Trit { unknown: graph.or(chosen.unknown, is_lost), ..chosen }
        };
        (0..self.width).map(column).collect()
    }

    /// Gives the words their next values, once all write ports are known. A later port wins.
    pub(super) fn drive(&self, graph: &mut Graph) {
        let mut next = self.words.clone();
        for Access { address, data, enable } in self.writes.iter().filter(|_| !self.words.is_empty()) {
            for (word, is_addressed) in next.iter_mut().zip(self.decode(graph, address)) {
                for ((old, &new), &enable) in word.iter_mut().zip(data).zip(enable) {
                    let is_written = graph.and(is_addressed, enable);
                    *old = Trit::pick(graph, is_written, new, *old);
                }
            }
        }
        for (latch, next) in self.words.iter().flatten().zip(next.iter().flatten()) {
            graph.drive(latch.value, next.value);
            graph.drive(latch.unknown, next.unknown);
        }
    }

    pub(super) fn rename(&mut self, rename: impl Fn(Bit) -> Bit + Copy) {
        for Access { address, data, enable } in self.reads.iter_mut().chain(&mut self.writes) {
            address.iter_mut().chain(data).for_each(|trit| *trit = trit.map(rename));
            enable.iter_mut().for_each(|bit| *bit = rename(*bit));
        }
        self.words.iter_mut().flatten().for_each(|trit| *trit = trit.map(rename));
    }

    /// The bits that say that what a large memory's ports read is unknown.
    pub fn unknown_reads(&self) -> impl Iterator<Item = Bit> {
        self.reads.iter().flat_map(|read| &read.data).map(|trit| trit.unknown)
    }
}

/// A tree of multiplexers over `choices`, whose addresses rise. Each level halves them by one bit of the address.
fn choose(graph: &mut Graph, mut choices: Vec<(u64, Trit)>, address: &[Trit], outside: Trit) -> Trit {
    for bit in address {
        let merge = |pair: &[(u64, Trit)]| {
            let side =
                |parity: u64| pair.iter().find(|(own, _)| own & 1 == parity).map_or(outside, |own| own.1);
            (pair[0].0 >> 1, Trit::pick(graph, bit.value, side(1), side(0)))
        };
        choices = choices.chunk_by(|a, b| a.0 >> 1 == b.0 >> 1).map(merge).collect();
    }
    choices.iter().find(|(rest, _)| *rest == 0).map_or(outside, |own| own.1)
}

fn initial_content(netlist: &Netlist, name: &str, width: usize) -> Content {
    let cells = netlist.cells.values().filter(|cell| cell.kind.starts_with("$meminit"));
    let cells =
        cells.filter(|cell| Netlist::memory_of(cell) == name).sorted_by_key(|cell| cell.number("PRIORITY"));
    let mut content = Content::default();
    for cell in cells {
        let start = json::number(cell.port("ADDR").iter().map(|net| net.value()));
        for (offset, values) in (0..).zip(cell.port("DATA").chunks(width.max(1))) {
            let word = content.entry(start.wrapping_add(offset)).or_insert_with(|| vec![None; width]);
            for (bit, value) in values.iter().enumerate() {
                if cell.port("EN").get(bit).is_none_or(|enable| enable.value() == Some(true)) {
                    word[bit] = value.value();
                }
            }
        }
    }
    content
}
