//! Runs a design as a Verilog simulator would, with even its large memories exact.

use foldhash::HashMap;

use super::design::Design;
use super::graph::index;
use super::memory::{Access, Content, Memory};
use super::stepper::{Stepper, Values};
use super::ternary::Trit;
use crate::logic::Bit;

/// Up to 64 runs from the initial state.
pub struct Replay<'d> {
    stepper: Stepper<'d>,
    large: Vec<&'d Memory>,
    /// For each of those memories, the words that each run has written.
    written: Vec<Vec<Content>>,
    /// For each input that a read port drives: the memory, the port, and the bit of its data.
    reads: HashMap<usize, (usize, &'d Access, usize)>,
}

impl<'d> Replay<'d> {
    /// Only what the `roots` depend on has a value.
    pub fn new(design: &'d Design, roots: impl IntoIterator<Item = Bit>, runs: usize) -> Self {
        let large: Vec<&Memory> = design.memories.iter().filter(|memory| memory.words.is_empty()).collect();
        let ports = large.iter().flat_map(|memory| memory.reads.iter().chain(&memory.writes));
        let trits = ports.clone().flat_map(|port| port.address.iter().chain(&port.data));
        let of_ports =
            trits.flat_map(|trit| trit.rails()).chain(ports.flat_map(|port| port.enable.iter().copied()));
        let mut stepper = Stepper::new(&design.graph, roots.into_iter().chain(of_ports));
        stepper.restart(|| 0);

        let mut reads = HashMap::default();
        for (position, memory) in large.iter().enumerate() {
            for port in &memory.reads {
                for (bit, trit) in port.data.iter().enumerate() {
                    reads.extend(trit.rails().map(|rail| (index(rail), (position, port, bit))));
                }
            }
        }
        Self { stepper, written: vec![vec![Content::default(); runs]; large.len()], large, reads }
    }

    /// Works out the present cycle, with a word for each input.
    pub fn settle(&mut self, mut input: impl FnMut(Bit) -> u64) {
        self.stepper.settle(|asked, values| {
            let Some(&(position, port, bit)) = self.reads.get(&index(asked)) else { return input(asked) };
            let wanted = if asked == port.data[bit].unknown { None } else { Some(true) };
            let in_run = |(run, written): (usize, &Content)| {
                let address =
                    address_in(values, &port.address, run).filter(|&at| self.large[position].has(at));
                let word = address.and_then(|at| written.get(&at).or(self.large[position].initial.get(&at)));
                u64::from(word.and_then(|word| word[bit]) == wanted) << run
            };
            self.written[position].iter().enumerate().map(in_run).sum()
        });
    }

    /// The clock's edge.
    pub fn advance(&mut self) {
        let values = self.stepper.values();
        for (memory, runs) in self.large.iter().zip(&mut self.written) {
            for (run, written) in runs.iter_mut().enumerate() {
                for Access { address, data, enable } in &memory.writes {
                    let is_enabled = |&bit: &usize| values.get(enable[bit]) >> run & 1 == 1;
                    let Some(address) = address_in(values, address, run) else { continue };
                    for bit in (0..enable.len().min(memory.width)).filter(is_enabled) {
                        let initial =
                            || memory.initial.get(&address).cloned().unwrap_or(vec![None; memory.width]);
                        written.entry(address).or_insert_with(initial)[bit] =
                            digit_in(values, data[bit], run);
                    }
                }
            }
        }
        self.stepper.advance();
    }

    /// `None` where it is unknown.
    pub fn digit(&self, trit: Trit, run: usize) -> Option<bool> {
        digit_in(self.stepper.values(), trit, run)
    }
}

fn digit_in(values: &Values, trit: Trit, run: usize) -> Option<bool> {
    (values.get(trit.unknown) >> run & 1 == 0).then(|| values.get(trit.value) >> run & 1 == 1)
}

/// `None` if it is unknown, or beyond any memory.
fn address_in(values: &Values, address: &[Trit], run: usize) -> Option<u64> {
    address
        .iter()
        .rev()
        .try_fold(0u64, |high, &trit| Some(high.checked_mul(2)? + u64::from(digit_in(values, trit, run)?)))
}
