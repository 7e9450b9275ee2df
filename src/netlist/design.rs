//! A netlist as one graph, whose cycles are the edges of its clock.

use std::collections::BTreeMap;

use foldhash::HashMap;
use itertools::Itertools;

use super::cells::{Builder, operands_of_bit};
use super::graph::Graph;
use super::json::{Cell, Direction, Net, Netlist};
use super::memory::{Access, Memory};
use super::merge::Merged;
use super::order::{Clock, Plan, Step, is_read_port, is_register};
use super::ternary::{Trit, Unknowns};
use crate::error::{Result, bail};
use crate::logic::{Bit, Gates};
use crate::trace::Edge;

/// What the graph stands for.
pub struct Style<'a> {
    pub clock: Option<&'a Clock>,
    /// Whether some runs follow the hardware where a simulator would ignore an `x`. Proofs must cover both.
    pub covers_hardware: bool,
    /// A memory of more bits gets no latches.
    pub memory_bits: usize,
    /// Whether a bit of an input may be unknown.
    pub may_be_unknown: &'a dyn Fn(Net) -> bool,
}

#[derive(Clone)]
pub struct Design {
    pub graph: Graph,
    /// True throughout the runs that follow the hardware.
    pub is_hardware: Bit,
    /// The state of each of the source's registers, from the low end.
    pub registers: Vec<Vec<Trit>>,
    pub memories: Vec<Memory>,
    nets: HashMap<Net, Trit>,
}

impl Design {
    pub fn new(plan: &Plan<'_>, style: &Style<'_>) -> Result<Self> {
        let mut graph = Graph::default();
        let is_hardware = if style.covers_hardware { graph.latch(None) } else { graph.constant(false) };
        let mut design = Self {
            graph,
            is_hardware,
            registers: Vec::new(),
            memories: Vec::new(),
            nets: HashMap::default(),
        };
        design.add_inputs(plan.netlist, style);

        let wires = plan.netlist.wires.values();
        let initial = wires.flat_map(|wire| wire.bits.iter().zip(wire.initial()));
        let initial: HashMap<Net, bool> = initial.filter_map(|(&net, value)| Some((net, value?))).collect();
        let mut states = Vec::new();
        for &step in &plan.steps {
            let outputs = step.outputs();
            let values = match step.bit {
                Some(bit) if is_register(step.cell) => {
                    let state =
                        design.unknowns().register(&mut design.graph, initial.get(&outputs[0]).copied());
                    states.push((step, bit, state));
                    vec![design.unless_reset(plan.netlist, step.cell, bit, state)?]
                }
                None if is_read_port(step.cell) => design.read_memory(plan.netlist, step.cell, style),
                None if step.cell.is_unfilled_case => design.fill_case(step.cell, style),
                _ => design.combine(step),
            };
            design.nets.extend(outputs.into_iter().zip(values));
        }

        let mut registers: BTreeMap<&str, BTreeMap<usize, Trit>> = BTreeMap::new();
        for (Step { name, cell, .. }, bit, state) in states {
            let data = design.read(cell.port("D")[bit]);
            let next = design.unless_reset(plan.netlist, cell, bit, data)?;
            design.graph.drive(state.value, next.value);
            design.graph.drive(state.unknown, next.unknown);
            registers.entry(name).or_default().insert(bit, state);
        }
        design.registers = registers.into_values().map(|bits| bits.into_values().collect()).collect();
        design.write_memories(&plan.writes);
        Ok(design.merged())
    }

    /// The values of nets that the plan covers.
    pub fn get(&mut self, nets: &[Net]) -> Vec<Trit> {
        nets.iter().map(|&net| self.read(net)).collect()
    }

    /// A word of a memory that has latches, by a name such as `slots[3]`.
    pub fn word(&self, name: &str) -> Option<&[Trit]> {
        let (name, address) = name.strip_suffix(']')?.rsplit_once('[')?;
        let memory = self.memories.iter().find(|memory| memory.name == name)?;
        let position = address.parse::<i64>().ok()?.checked_sub(memory.first_address)?;
        memory.words.get(usize::try_from(position).ok()?).map(Vec::as_slice)
    }

    fn unknowns(&self) -> Unknowns {
        Unknowns { is_hardware: self.is_hardware }
    }

    /// A net with no driver is `x`.
    fn read(&mut self, net: Net) -> Trit {
        let unknowns = self.unknowns();
        match (net, net.value()) {
            (_, Some(value)) => Trit::constant(&self.graph, value),
            (Net::Constant(_), None) => unknowns.fresh(&mut self.graph),
            (Net::Wire(_), None) => *self.nets.entry(net).or_insert_with(|| unknowns.fresh(&mut self.graph)),
        }
    }

    fn add_inputs(&mut self, netlist: &Netlist, style: &Style<'_>) {
        let graph = &mut self.graph;
        for (name, port) in netlist.ports.iter().filter(|(_, port)| port.direction == Direction::Input) {
            for &net in &port.bits {
                // Values are those from just before the edge.
                if let Some(clock) = style.clock.filter(|clock| clock.port == *name) {
                    self.nets.insert(net, Trit::constant(graph, clock.edge == Edge::Falling));
                    continue;
                }
                let unknown = if (style.may_be_unknown)(net) { graph.input() } else { graph.constant(false) };
                self.nets.insert(net, Trit { value: graph.input(), unknown });
            }
        }
    }

    fn combine(&mut self, Step { name, cell, bit }: Step<'_>) -> Vec<Trit> {
        let unknowns = self.unknowns();
        if let Some(bit) = bit {
            let operands = operands_of_bit(cell, bit).map(|net| self.read(net));
            return vec![Builder { graph: &mut self.graph, unknowns, name, cell }.bitwise(operands)];
        }
        let [a, b, cases, enable] = ["A", "B", "S", "EN"].map(|port| self.get(cell.port(port)));
        Builder { graph: &mut self.graph, unknowns, name, cell }.whole(&a, &b, &[cases, enable].concat())
    }

    /// Where no item matches, a simulator keeps the last value. A proof takes any, as the hardware has no latch, and as
    /// the last value may be one from between two edges.
    fn fill_case(&mut self, cell: &Cell, style: &Style<'_>) -> Vec<Trit> {
        let unknowns = self.unknowns();
        let [data, level] = ["D", "EN"].map(|port| self.get(cell.port(port)));
        let graph = &mut self.graph;
        let level = Trit::all(graph, &level);
        let is_matched = unknowns.is_taken(graph, if cell.flag("EN_POLARITY") { level } else { !level });
        let bit = |data: Trit| {
            if style.covers_hardware {
                let any = Trit { value: graph.input(), unknown: graph.input() };
                return Trit::pick(graph, is_matched, data, any);
            }
            let last = unknowns.register(graph, None);
            let output = Trit::pick(graph, is_matched, data, last);
            graph.drive(last.value, output.value);
            graph.drive(last.unknown, output.unknown);
            output
        };
        data.into_iter().map(bit).collect()
    }

    /// An asynchronous reset shows at once, and lasts through the next edge.
    fn unless_reset(&mut self, netlist: &Netlist, cell: &Cell, bit: usize, otherwise: Trit) -> Result<Trit> {
        let (control, value) = match &*cell.kind {
            "$adff" => {
                let value = cell.digits("ARST_VALUE").nth(bit).flatten();
                ("ARST", Net::Constant(value.map_or('x', |value| if value { '1' } else { '0' })))
            }
            "$aldff" => ("ALOAD", cell.port("AD")[bit]),
            _ => return Ok(otherwise),
        };
        let value = self.read(value);
        if self.graph.value(value.unknown).is_none()
            || self.graph.value(value.unknown) == Some(false) && self.graph.value(value.value).is_none()
        {
            let name = netlist.name_of(cell.port("Q")[bit]).unwrap_or("a register");
            bail!("`{name}` is reset asynchronously to a value that is no constant{}", cell.place());
        }
        let level = self.get(cell.port(control));
        let level = Trit::all(&mut self.graph, &level);
        let is_active = if cell.flag(&format!("{control}_POLARITY")) { level } else { !level };
        let is_reset = self.unknowns().is_taken(&mut self.graph, is_active);
        Ok(Trit::pick(&mut self.graph, is_reset, value, otherwise))
    }

    fn read_memory(&mut self, netlist: &Netlist, cell: &Cell, style: &Style<'_>) -> Vec<Trit> {
        let name = Netlist::memory_of(cell);
        let unknowns = self.unknowns();
        let address = self.get(cell.port("ADDR"));
        let position = self.memories.iter().position(|memory| memory.name == name).unwrap_or_else(|| {
            self.memories.push(Memory::new(&mut self.graph, unknowns, netlist, name, style.memory_bits));
            self.memories.len() - 1
        });
        self.memories[position].read(&mut self.graph, unknowns, address)
    }

    fn write_memories(&mut self, ports: &[&Cell]) {
        let unknowns = self.unknowns();
        for cell in ports {
            let [address, data, enable] = ["ADDR", "DATA", "EN"].map(|port| self.get(cell.port(port)));
            let graph = &mut self.graph;
            // A simulator drops a write to an unknown address.
            let is_lost = Trit::any_unknown(graph, &address);
            let is_written = |enable: Trit| {
                let unknown = graph.or(enable.unknown, is_lost);
                unknowns.is_taken(graph, Trit { unknown, ..enable })
            };
            let enable = enable.into_iter().map(is_written).collect_vec();
            let memory = self.memories.iter_mut().find(|memory| memory.name == Netlist::memory_of(cell));
            if let Some(memory) = memory {
                memory.writes.push(Access { address, data, enable });
            }
        }
        self.memories.iter().for_each(|memory| memory.drive(&mut self.graph));
    }

    fn merged(mut self) -> Self {
        let merged = Merged::of(&self.graph);
        let rename = |bit: Bit| merged.get(bit);
        let trits = self.nets.values_mut().chain(self.registers.iter_mut().flatten());
        trits.for_each(|trit| *trit = trit.map(rename));
        self.memories.iter_mut().for_each(|memory| memory.rename(rename));
        self.is_hardware = rename(self.is_hardware);
        Self { graph: merged.graph, ..self }
    }
}
