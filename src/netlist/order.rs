//! Finds the part of a netlist that matters, refuses what one clock cannot model, and orders the rest.

use std::collections::hash_map::Entry;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::cells::{is_bitwise, is_combinational, operands_of_bit};
use super::json::{Cell, Direction, Net, Netlist};
use crate::error::{Error, Result, bail};
use crate::trace::Edge;

/// A cell, or one bit of a bitwise cell or a register.
#[derive(Clone, Copy)]
pub(super) struct Step<'n> {
    pub name: &'n str,
    pub cell: &'n Cell,
    pub bit: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Clock {
    /// An input of the top module.
    pub port: String,
    pub edge: Edge,
}

/// What is to be modelled of a netlist.
pub struct Plan<'n> {
    pub netlist: &'n Netlist,
    /// `None` if the design has no register.
    pub clock: Option<Clock>,
    /// Each comes after those that it reads within a cycle.
    pub(super) steps: Vec<Step<'n>>,
    /// The write ports of the memories that are read, in the order in which they take effect.
    pub(super) writes: Vec<&'n Cell>,
    drivers: HashMap<Net, Step<'n>>,
    is_planned: HashSet<Net>,
}

pub(super) fn is_register(cell: &Cell) -> bool {
    matches!(&*cell.kind, "$dff" | "$adff" | "$aldff")
}

pub(super) fn is_read_port(cell: &Cell) -> bool {
    matches!(&*cell.kind, "$memrd" | "$memrd_v2") && !cell.flag("CLK_ENABLE")
}

impl Step<'_> {
    pub fn outputs(&self) -> Vec<Net> {
        let outputs = self.cell.nets(Direction::Output);
        match self.bit {
            Some(bit) => outputs.skip(bit).take(1).collect(),
            None => outputs.collect(),
        }
    }

    /// What it reads within a cycle.
    fn operands(&self) -> Vec<Net> {
        let cell = self.cell;
        match self.bit {
            Some(bit) if is_register(cell) => {
                let loaded = cell.port("AD").get(bit);
                cell.port("ARST").iter().chain(cell.port("ALOAD")).chain(loaded).copied().collect()
            }
            Some(bit) => operands_of_bit(cell, bit).to_vec(),
            None if is_read_port(cell) => cell.port("ADDR").to_vec(),
            None => cell.nets(Direction::Input).collect(),
        }
    }
}

impl<'n> Plan<'n> {
    /// It covers the outputs, the `needed` nets, and each of the `welcome` signals that it can.
    pub fn new(netlist: &'n Netlist, needed: &[Net], welcome: &[&[Net]]) -> Result<Self> {
        if let Some((name, _)) = netlist.ports.iter().find(|(_, port)| port.direction == Direction::Inout) {
            bail!("the port `{name}` is an inout, which `prove` cannot model");
        }
        let mut plan = Self {
            netlist,
            clock: None,
            steps: Vec::new(),
            writes: Vec::new(),
            drivers: drivers(netlist)?,
            is_planned: HashSet::default(),
        };
        let outputs = netlist.ports.values().flat_map(|port| &port.bits);
        // A variable that only holds an intermediate value may look like a latch. It is refused only if it is read.
        let is_latch = |net: &Net| plan.drivers.get(net).is_some_and(|step| step.cell.is_latch());
        plan.extend(outputs.chain(needed.iter().filter(|net| !is_latch(net))).copied().collect())?;
        for nets in welcome {
            let before = (plan.steps.len(), plan.writes.len(), plan.clock.clone());
            if plan.extend(nets.to_vec()).is_err() {
                plan.steps.truncate(before.0);
                plan.writes.truncate(before.1);
                plan.clock = before.2;
                plan.is_planned = plan.steps.iter().flat_map(Step::outputs).collect();
            }
        }
        plan.writes.sort_by_key(|cell| cell.number("PORTID"));
        Ok(plan)
    }

    pub fn covers(&self, nets: &[Net]) -> bool {
        nets.iter().all(|net| self.is_planned.contains(net) || !self.drivers.contains_key(net))
    }

    /// Adds all that the roots depend on, in any number of cycles.
    fn extend(&mut self, mut roots: Vec<Net>) -> Result<()> {
        while let Some(root) = roots.pop() {
            let first = self.steps.len();
            self.add_present(root)?;
            for position in first..self.steps.len() {
                let Step { cell, bit, .. } = self.steps[position];
                if is_register(cell) {
                    self.add_clock(cell)?;
                    roots.extend(bit.and_then(|bit| cell.port("D").get(bit)));
                } else if is_read_port(cell) {
                    roots.extend(self.add_writes(Netlist::memory_of(cell))?);
                }
            }
        }
        Ok(())
    }

    /// Adds what the root depends on within one cycle. The stack is explicit, as logic may be very deep.
    fn add_present(&mut self, root: Net) -> Result<()> {
        let mut on_path = HashSet::default();
        let mut pending = vec![(root, false)];
        while let Some((net, has_operands)) = pending.pop() {
            let Some(&step) = self.drivers.get(&net).filter(|_| !self.is_planned.contains(&net)) else {
                continue;
            };
            if has_operands {
                self.is_planned.extend(step.outputs());
                self.steps.push(step);
                continue;
            }
            if !on_path.insert(net) {
                let path =
                    pending.iter().rev().filter(|(_, has_operands)| *has_operands).map(|&(net, _)| net);
                let name = path
                    .take_while_inclusive(|&other| other != net)
                    .find_map(|net| self.netlist.name_of(net));
                bail!("`{}` is in a combinational loop{}", name.unwrap_or(step.name), step.cell.place());
            }
            let cell = step.cell;
            if !(is_combinational(cell) || is_register(cell) || is_read_port(cell) || cell.is_unfilled_case) {
                return Err(self.refusal(step, net));
            }
            pending.push((net, true));
            pending.extend(step.operands().into_iter().map(|operand| (operand, false)));
        }
        Ok(())
    }

    fn refusal(&self, Step { name, cell, .. }: Step<'_>, net: Net) -> Error {
        let signal = self.netlist.name_of(net).unwrap_or(name);
        let what = match &*cell.kind {
            "$dlatch" | "$adlatch" | "$dlatchsr" | "$sr" => format!("`{signal}` is a latch"),
            "$dffsr" => format!("`{signal}` has more than one asynchronous set or reset"),
            kind if kind.starts_with('$') => format!("`{signal}` comes from a `{kind}` cell"),
            module => format!("`{name}` is an instance of the black box `{module}`"),
        };
        Error::new(format!("{what}{}, which `prove` cannot model", cell.place()))
    }

    /// Gives what the memory's write ports read.
    fn add_writes(&mut self, memory: &str) -> Result<Vec<Net>> {
        if self.writes.iter().any(|cell| Netlist::memory_of(cell) == memory) {
            return Ok(Vec::new());
        }
        let mut read = Vec::new();
        for cell in self.netlist.cells.values().filter(|cell| Netlist::memory_of(cell) == memory) {
            let operands = ["ADDR", "DATA", "EN"].into_iter().flat_map(|port| cell.port(port));
            if cell.kind.starts_with("$meminit") && operands.clone().any(|net| matches!(net, Net::Wire(_))) {
                bail!("the memory `{memory}` starts with values that are no constants{}", cell.place());
            }
            if cell.kind.starts_with("$memwr") {
                if !cell.flag("CLK_ENABLE") {
                    bail!(
                        "the memory `{memory}` is made of latches{}, which `prove` cannot model",
                        cell.place()
                    );
                }
                self.add_clock(cell)?;
                self.writes.push(cell);
                read.extend(operands);
            }
        }
        Ok(read)
    }

    fn add_clock(&mut self, cell: &Cell) -> Result<()> {
        let nets = cell.port("CLK");
        let edge = if cell.flag("CLK_POLARITY") { Edge::Rising } else { Edge::Falling };
        let mut inputs = self.netlist.ports.iter().filter(|(_, port)| port.direction == Direction::Input);
        let port = inputs.find(|(_, port)| port.bits == nets).map(|(name, _)| name.clone());
        let place = cell.place();
        let Some(port) = port else {
            let name = nets.first().and_then(|&net| self.netlist.name_of(net)).unwrap_or("an expression");
            bail!("`{name}` clocks a register{place}; `prove` takes one clock, which is an input of one bit");
        };
        match self.clock.get_or_insert_with(|| Clock { port: port.clone(), edge }) {
            Clock { port: first, .. } if *first != port => {
                bail!("the design has several clocks, `{first}` and `{port}`{place}; `prove` takes one")
            }
            Clock { edge: first, .. } if *first != edge => {
                bail!("the design uses both edges of the clock `{port}`{place}; `prove` takes one")
            }
            _ => Ok(()),
        }
    }
}

fn drivers(netlist: &Netlist) -> Result<HashMap<Net, Step<'_>>> {
    let inputs = netlist.ports.values().filter(|port| port.direction == Direction::Input);
    let inputs: HashSet<Net> = inputs.flat_map(|port| &port.bits).copied().collect();
    let mut drivers = HashMap::default();
    for (name, cell) in &netlist.cells {
        let is_split = is_bitwise(cell) || is_register(cell);
        // A black box may drive its inouts too.
        for (bit, net) in cell.nets(Direction::Output).chain(cell.nets(Direction::Inout)).enumerate() {
            match drivers.entry(net) {
                Entry::Vacant(free) if matches!(net, Net::Wire(_)) && !inputs.contains(&net) => {
                    free.insert(Step { name, cell, bit: is_split.then_some(bit) });
                }
                Entry::Vacant(_) if matches!(net, Net::Constant(_)) => {}
                // A loop's counter that several blocks share has a driver in each. That matters only if it is read.
                _ if !is_read(netlist, net) => _ = drivers.remove(&net),
                _ => bail!("`{}` has several drivers{}", netlist.name_of(net).unwrap_or(name), cell.place()),
            }
        }
    }
    Ok(drivers)
}

fn is_read(netlist: &Netlist, net: Net) -> bool {
    netlist.ports.values().any(|port| port.bits.contains(&net))
        || netlist.cells.values().any(|cell| cell.nets(Direction::Input).contains(&net))
}
