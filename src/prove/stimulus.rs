//! A model with a random testbench around it, as one graph. Each of its inputs takes a fair coin, or a bit of the dump.
//!
//! Each test has habits of its own, which change now and then: an input replays the dump's values or takes random
//! ones, a flag is mostly on or mostly off, and a value lasts one cycle or several.

use itertools::Itertools;

use super::assume::{Assumptions, Repair};
use super::dump::{Drive, UnknownWhen};
use super::model::Model;
use crate::logic::{Bit, Gates};
use crate::netlist::{Graph, Node, Renaming, Trit};

pub struct Stimulus {
    /// The model's latches have the same positions in it.
    pub graph: Graph,
    /// For each bit of each input, the input of this graph that takes its value in a row of the dump.
    pub rows: Vec<Bit>,
    renaming: Renaming,
}

impl Stimulus {
    pub fn new(model: &Model, drive: &Drive, assumptions: &Assumptions) -> Self {
        let mut graph = model.graph().clone();
        let of_model = 0..graph.nodes().len();
        let rows = model.inputs.iter().flatten().map(|_| graph.input()).collect_vec();
        let mut renaming = Dice::new(&mut graph).draw(model, drive, &rows);
        model.pinned.iter().for_each(|&bit| renaming.insert(bit, graph.constant(true)));
        assumptions.repairs().for_each(|repair| mend(&mut graph, model, repair, &mut renaming));

        graph.substitute(of_model, &mut renaming);
        for position in 0..graph.nodes().len() {
            if let Node::Latch { next, .. } = graph.nodes()[position] {
                graph.drive(Graph::bit(position), renaming.get(next));
            }
        }
        Self { graph, rows, renaming }
    }

    /// What stands for a bit of the model.
    pub fn get(&self, bit: Bit) -> Bit {
        self.renaming.get(bit)
    }

    /// The same, but false once the test has broken a rule.
    pub fn while_legal(&mut self, model: &Model, bit: Bit) -> Bit {
        self.graph.and(self.get(bit), self.get(model.is_legal))
    }
}

/// Where the drawn inputs break the assumptions, the first response that keeps them takes their place.
fn mend(graph: &mut Graph, model: &Model, repair: &Repair, drawn: &mut Renaming) {
    let is_kept = !graph.any(repair.assumptions.iter().map(|&assumption| model.violations[assumption]));
    let cone = graph.present_cone([is_kept]);
    let works = |graph: &mut Graph, mut inputs: Renaming| {
        graph.substitute(cone.iter().copied(), &mut inputs);
        inputs.get(is_kept)
    };
    let mut is_mended = works(graph, drawn.clone());
    for response in &repair.responses {
        let mut offered = drawn.clone();
        response.apply(graph, &model.inputs, &mut offered);
        let would_mend = works(graph, offered.clone());
        let is_taken = graph.and(would_mend, !is_mended);
        for &((input, bit), _) in &response.0 {
            let own = model.inputs[input][bit].value;
            drawn.insert(own, graph.select(is_taken, offered.get(own), drawn.get(own)));
        }
        is_mended = graph.or(is_mended, would_mend);
    }
}

struct Dice<'g> {
    graph: &'g mut Graph,
    /// True in the cycles where a test takes on new habits.
    changes_habits: Bit,
}

impl<'g> Dice<'g> {
    fn new(graph: &'g mut Graph) -> Self {
        let mut dice = Self { changes_habits: graph.constant(false), graph };
        let is_restless = dice.for_whole_test(1);
        let is_due = dice.one_in(5);
        dice.changes_habits = dice.graph.and(is_restless, is_due);
        dice
    }

    /// True with a chance of one in 2^`power`, drawn anew in each cycle.
    fn one_in(&mut self, power: usize) -> Bit {
        let coins = (0..power).map(|_| self.graph.input()).collect_vec();
        self.graph.all(coins)
    }

    fn for_whole_test(&mut self, power: usize) -> Bit {
        let coins = (0..power).map(|_| self.graph.latch(None)).collect_vec();
        self.graph.all(coins)
    }

    fn habit(&mut self) -> Bit {
        let habit = self.graph.latch(None);
        let coin = self.graph.input();
        let next = self.graph.select(self.changes_habits, coin, habit);
        self.graph.drive(habit, next);
        habit
    }

    /// Renames both rails of each input.
    fn draw(&mut self, model: &Model, drive: &Drive, rows: &[Bit]) -> Renaming {
        let resets = self.resets(model);
        let is_wild = !self.for_whole_test(2);
        let has_unknowns = self.for_whole_test(2);
        let mut renaming = Renaming::default();
        let mut first = 0;
        for (position, bits) in model.inputs.iter().enumerate() {
            let own = first..first + bits.len();
            first = own.end;
            let values = match &drive.in_reset {
                _ if !drive.is_reset[position] => self.values(bits, &rows[own], is_wild),
                None => rows[own].to_vec(),
                Some(row) => own
                    .map(|bit| self.graph.select(resets, self.graph.constant(row[bit]), rows[bit]))
                    .collect(),
            };
            let coin = self.one_in(1);
            let is_allowed =
                if drive.unknowns[position] == UnknownWhen::InReset { model.must_reset } else { coin };
            let is_unknown = self.graph.and(has_unknowns, is_allowed);
            for (bit, value) in bits.iter().zip(values) {
                renaming.insert(bit.value, value);
                if self.graph.value(bit.unknown).is_none() {
                    renaming.insert(bit.unknown, is_unknown);
                }
            }
        }
        renaming
    }

    /// A reset tends to go on for a few cycles, and some tests have more of them in mid-run.
    fn resets(&mut self, model: &Model) -> Bit {
        let was_in_reset = self.graph.delayed(model.in_reset);
        let ends = self.one_in(2);
        let is_lengthy = self.for_whole_test(1);
        let goes_on = self.graph.all([was_in_reset, is_lengthy, !ends]);
        let is_rough = self.for_whole_test(2);
        let is_due = self.one_in(6);
        let begins = self.graph.and(is_rough, is_due);
        self.graph.any([model.must_reset, goes_on, begins])
    }

    /// One input's. A test that is not wild takes whole rows of the dump.
    fn values(&mut self, bits: &[Trit], row: &[Bit], is_wild: Bit) -> Vec<Bit> {
        let random = if bits.len() == 1 { vec![self.flag()] } else { self.number(row) };
        let is_random = self.habit();
        let is_random = self.graph.and(is_random, is_wild);
        let is_slow = [self.habit(), self.habit(), is_wild, !self.one_in(3)];
        let stays = self.graph.all(is_slow);
        let value = |((bit, random), &dumped): ((&Trit, Bit), &Bit)| {
            let fresh = self.graph.select(is_random, random, dumped);
            let before = self.graph.delayed(bit.value);
            self.graph.select(stays, before, fresh)
        };
        bits.iter().zip(random).zip(row).map(value).collect()
    }

    fn flag(&mut self) -> Bit {
        let is_biased = self.habit();
        let usual = self.habit();
        let is_exception = self.one_in(4);
        let biased = self.graph.xor(usual, is_exception);
        let fair = self.one_in(1);
        self.graph.select(is_biased, biased, fair)
    }

    /// Any bits, or the dump's with a few flipped. Now and then it is small, or nearly all ones.
    fn number(&mut self, row: &[Bit]) -> Vec<Bit> {
        let is_near_dump = self.habit();
        let is_extreme = self.one_in(2);
        let fill = self.one_in(2);
        let has_low_bits = self.one_in(1);
        let is_filled = self.graph.and(is_extreme, !has_low_bits);
        let bit = |(position, &dumped): (usize, &Bit)| {
            let coin = self.one_in(1);
            let seldom = self.one_in(2);
            let is_flipped = self.graph.and(coin, seldom);
            let near = self.graph.xor(dumped, is_flipped);
            let any = self.graph.select(if position < 3 { is_filled } else { is_extreme }, fill, coin);
            self.graph.select(is_near_dump, near, any)
        };
        row.iter().enumerate().map(bit).collect()
    }
}
