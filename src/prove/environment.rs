//! Shows that assumptions leave a legal input in every state, whatever the design's outputs do.
//!
//! The evidence is a few *responses*, of which one always works. Random tests then use them to keep the rules.

use foldhash::HashMap;
use index_vec::IndexVec;
use itertools::Itertools;

use super::line::Line;
use super::monitors::{Monitors, Reading};
use super::subject::Subject;
use crate::logic::{Bit, COUNT_BITS, Gates};
use crate::netlist::{Answer, Deadline, Graph, Net, Node, Renaming, Sat, Start, Trit, Unrolling, index};
use crate::schema::SignalId;

/// Rules that need more responses than this are refused, though they may be harmless.
const MOST_RESPONSES: usize = 64;
const CONFLICTS: u32 = 20_000;

/// An input, and one of its bits.
pub type InputBit = (usize, usize);

/// A value for some bits of the inputs, or `None` for the one that a bit had in the cycle before.
#[derive(Clone, Debug)]
pub struct Response(pub Vec<(InputBit, Option<bool>)>);

/// A rule, as far as it bears on the present cycle.
#[derive(Clone)]
pub struct Rule {
    violation: Bit,
    /// What the environment may choose, rising.
    pub inputs: Vec<InputBit>,
    /// The signals that it reads in the present cycle and cannot choose.
    pub observed: Vec<SignalId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// In some state no input keeps the rules.
    DeadEnd,
    Undecided,
}

/// The rules over signals that are all free.
pub struct Environment {
    monitors: Monitors,
    inputs: Vec<Vec<Trit>>,
    /// By their nodes.
    chosen: HashMap<usize, InputBit>,
    /// For each signal, the nodes that the environment does not choose.
    observed: IndexVec<SignalId, Vec<usize>>,
}

impl Response {
    /// Renames the bits of the inputs to what it gives them.
    pub fn apply(&self, graph: &mut Graph, inputs: &[Vec<Trit>], renaming: &mut Renaming) {
        for &((input, bit), choice) in &self.0 {
            let own = inputs[input][bit].value;
            let value = match choice {
                Some(value) => graph.constant(value),
                None => graph.delayed(own),
            };
            renaming.insert(own, value);
        }
    }
}

impl Environment {
    pub fn new(subject: &Subject<'_>) -> Self {
        let Subject { wiring, schema, drive, .. } = subject;
        let mut graph = Graph::default();
        let mut nets: HashMap<Net, Trit> = HashMap::default();
        let mut chosen = HashMap::default();
        let mut inputs = vec![Vec::new(); wiring.inputs.len()];
        for (position, input) in wiring.inputs.iter().enumerate().filter(|&(own, _)| !drive.is_reset[own]) {
            for (bit, &net) in input.nets.iter().enumerate() {
                let value = graph.input();
                chosen.insert(index(value), (position, bit));
                inputs[position].push(*nets.entry(net).or_insert(Trit::known(&graph, value)));
            }
        }

        let mut observed = IndexVec::new();
        let mut readings = IndexVec::new();
        for (id, signal) in schema.signals.iter_enumerated() {
            let free = |graph: &mut Graph| Trit { value: graph.input(), unknown: graph.input() };
            let bits = match wiring.nets(id) {
                [] => (0..signal.width.unwrap_or(1)).map(|_| free(&mut graph)).collect_vec(),
                // A constant is free too, for nothing that the design does may count.
                own => {
                    let bit = |&net: &Net| match net {
                        Net::Wire(_) => *nets.entry(net).or_insert_with(|| free(&mut graph)),
                        Net::Constant(_) => free(&mut graph),
                    };
                    own.iter().map(bit).collect()
                }
            };
            let unchosen = bits.iter().filter(|bit| !chosen.contains_key(&index(bit.value)));
            observed.push(unchosen.flat_map(|bit| bit.rails()).map(index).collect());
            let place = wiring.places[id].as_ref().map_err(String::clone);
            readings.push(place.map(|_| Reading::of(&mut graph, signal, &bits)));
        }

        // A reset, or an instant that `--when` passes over, must not be the only way out.
        let live = graph.input();
        let is_chosen = graph.input();
        let mut monitors = Monitors::new(graph, readings, COUNT_BITS);
        monitors.set_live(live);
        monitors.choose_instants(is_chosen);
        Self { monitors, inputs, chosen, observed }
    }

    /// The error says why it cannot be modelled.
    pub fn rule(&mut self, line: &Line) -> Result<Rule, String> {
        let violation = self.monitors.violation(line)?;
        let cone = self.monitors.graph().present_cone([violation]);
        let is_read =
            |&signal: &SignalId| self.observed[signal].iter().any(|node| cone.binary_search(node).is_ok());
        Ok(Rule {
            violation,
            inputs: cone.iter().filter_map(|node| self.chosen.get(node).copied()).sorted().collect(),
            observed: line.signals().filter(is_read).collect(),
        })
    }

    /// Responses of which one keeps all the rules, in the first cycle and after each cycle that kept them.
    pub fn responses(&mut self, rules: &[&Rule], deadline: &Deadline) -> Result<Vec<Response>, Obstacle> {
        let graph = self.monitors.graph();
        let is_kept = !graph.any(rules.iter().map(|rule| rule.violation));
        let bits = rules.iter().flat_map(|rule| rule.inputs.iter().copied()).sorted().dedup().collect_vec();
        let cone = graph.present_cone([is_kept]);
        let mut responses = Vec::new();
        let mut successes: Vec<Bit> = Vec::new();
        for (start, cycle) in [(Start::Anywhere, 1), (Start::Initial, 0)] {
            let mut search = Search::new(graph, &self.inputs, &bits, is_kept, start, cycle, deadline);
            while search.finds_state(graph, &successes)? {
                if responses.len() == MOST_RESPONSES {
                    return Err(Obstacle::Undecided);
                }
                let response = search.response()?;
                let mut renaming = Renaming::default();
                response.apply(graph, &self.inputs, &mut renaming);
                graph.substitute(cone.iter().copied(), &mut renaming);
                successes.push(renaming.get(is_kept));
                responses.push(response);
            }
        }
        Ok(responses)
    }
}

/// Looks for states that have no response yet, and for a response to each.
struct Search {
    unrolling: Unrolling,
    sat: Sat,
    cycle: usize,
    /// These are bits of the unrolling.
    is_kept: Bit,
    /// For each input: whether it is as it was, and its bits.
    inputs: Vec<(Bit, Vec<(InputBit, Bit)>)>,
}

impl Search {
    fn new(
        graph: &mut Graph,
        inputs: &[Vec<Trit>],
        bits: &[InputBit],
        is_kept: Bit,
        start: Start,
        cycle: usize,
        deadline: &Deadline,
    ) -> Self {
        let mut unrolling = Unrolling::new(start);
        let mut sat = Sat::new(deadline);
        for earlier in 0..cycle {
            let was_kept = unrolling.at(graph, is_kept, earlier);
            sat.require(&unrolling.graph, was_kept);
        }
        let is_kept = unrolling.at(graph, is_kept, cycle);
        sat.load(&unrolling.graph, is_kept);
        let of_input = |bits: &[InputBit]| {
            let values = bits.iter().map(|&(input, bit)| inputs[input][bit].value).collect_vec();
            let change = |&value: &Bit| {
                let before = graph.delayed(value);
                graph.xor(value, before)
            };
            let changes = values.iter().map(change).collect_vec();
            let is_held = !graph.any(changes);
            let is_held = unrolling.at(graph, is_held, cycle);
            sat.load(&unrolling.graph, is_held);
            (
                is_held,
                bits.iter()
                    .copied()
                    .zip(values.iter().map(|&value| unrolling.at(graph, value, cycle)))
                    .collect(),
            )
        };
        let inputs = bits.chunk_by(|a, b| a.0 == b.0).map(of_input).collect();
        Self { unrolling, sat, cycle, is_kept, inputs }
    }

    fn finds_state(&mut self, graph: &Graph, successes: &[Bit]) -> Result<bool, Obstacle> {
        let failures =
            successes.iter().map(|&success| !self.unrolling.at(graph, success, self.cycle)).collect_vec();
        self.is_possible(&failures)
    }

    /// For the state that was just found. It holds as many inputs as it can, which suits the most other states.
    fn response(&mut self) -> Result<Response, Obstacle> {
        let is_chosen =
            |leaf: &Bit| self.inputs.iter().flat_map(|(_, bits)| bits).any(|(_, bit)| bit == leaf);
        let leaves =
            self.unrolling.graph.nodes().iter().positions(|node| *node == Node::Input).map(Graph::bit);
        let state =
            leaves.filter(|leaf| !is_chosen(leaf)).filter_map(|leaf| Some(leaf ^ !self.sat.value(leaf)?));
        let mut demands = state.chain([self.is_kept]).collect_vec();
        for position in 0..self.inputs.len() {
            demands.push(self.inputs[position].0);
            if !self.is_possible(&demands)? {
                demands.pop();
            }
        }
        if !self.is_possible(&demands)? {
            return Err(Obstacle::DeadEnd);
        }
        let choices = self.inputs.iter().flat_map(|(is_held, bits)| {
            let is_held = self.sat.value(*is_held) == Some(true);
            bits.iter().map(move |&(place, bit)| (place, is_held, bit))
        });
        let choice = |(place, is_held, bit): (InputBit, bool, Bit)| {
            (place, (!is_held).then(|| self.sat.value(bit) == Some(true)))
        };
        Ok(Response(choices.map(choice).collect()))
    }

    fn is_possible(&mut self, bits: &[Bit]) -> Result<bool, Obstacle> {
        match self.sat.solve(&self.unrolling.graph, bits, CONFLICTS) {
            Answer::Undecided => Err(Obstacle::Undecided),
            answer => Ok(answer == Answer::Possible),
        }
    }
}
