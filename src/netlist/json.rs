//! The netlist that Yosys writes as JSON.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::error::{Error, Result, bail};

/// One bit of a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(untagged)]
pub enum Net {
    Wire(u32),
    /// `0`, `1`, `x` or `z`.
    Constant(char),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    Input,
    Output,
    Inout,
}

/// The top module, flattened.
#[derive(Debug, Deserialize)]
pub struct Netlist {
    #[serde(default)]
    attributes: BTreeMap<String, String>,
    pub ports: BTreeMap<String, Port>,
    pub(super) cells: BTreeMap<String, Cell>,
    #[serde(default)]
    pub(super) memories: BTreeMap<String, Dimensions>,
    /// By their paths from the top module.
    #[serde(rename = "netnames")]
    pub wires: BTreeMap<String, Wire>,
    /// Whether the sources have types such as `bit`, which a simulator starts at 0 and Yosys at `x`.
    #[serde(skip)]
    pub has_two_state_types: bool,
    /// Whether it lacks what the sources hide from synthesis.
    #[serde(skip)]
    pub is_abridged: bool,
}

#[derive(Debug, Deserialize)]
pub struct Port {
    pub direction: Direction,
    pub bits: Vec<Net>,
}

#[derive(Debug, Deserialize)]
pub struct Wire {
    /// From the low end.
    pub bits: Vec<Net>,
    /// Its lowest index.
    #[serde(default)]
    pub offset: i64,
    /// 1 if it is declared as `[low:high]`.
    #[serde(default)]
    pub upto: u8,
    /// 1 if Yosys made up its name.
    hide_name: u8,
    #[serde(default)]
    attributes: BTreeMap<String, String>,
}

#[derive(Debug, Deserialize)]
pub(super) struct Cell {
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(default)]
    parameters: BTreeMap<String, String>,
    #[serde(default)]
    attributes: BTreeMap<String, String>,
    #[serde(default)]
    port_directions: BTreeMap<String, Direction>,
    connections: BTreeMap<String, Vec<Net>>,
    /// Whether it is a latch only to a simulator: its `case` has no default, and is full or declared so.
    #[serde(skip)]
    pub is_unfilled_case: bool,
}

#[derive(Debug, Deserialize)]
pub(super) struct Dimensions {
    pub width: usize,
    pub start_offset: i64,
    pub size: usize,
}

impl Netlist {
    pub(super) fn parse(json: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct File {
            modules: BTreeMap<String, Netlist>,
        }
        let file: File = serde_json::from_slice(json)
            .map_err(|cause| Error::new(format!("cannot read the netlist that Yosys wrote: {cause}")))?;
        let top = file.modules.into_iter().find(|(_, module)| module.attributes.contains_key("top"));
        match top {
            Some((name, top)) if top.attributes.contains_key("blackbox") => bail!("`{name}` is a black box"),
            Some((_, top)) => Ok(top),
            None => bail!("the netlist that Yosys wrote has no top module"),
        }
    }

    /// The name that a message calls a net by: a port's if it has one, and else the nearest to the top.
    pub(super) fn name_of(&self, net: Net) -> Option<&str> {
        let names = self.wires.iter().filter(|(_, wire)| wire.hide_name == 0 && wire.bits.contains(&net));
        let best = names.min_by_key(|(name, _)| (!self.ports.contains_key(*name), name.matches('.').count()));
        best.map(|(name, _)| name.as_str())
    }

    /// Each latch's cell, with the name of what it holds.
    pub(super) fn latches(&self) -> impl Iterator<Item = (&String, Option<&str>)> {
        let latches = self.cells.iter().filter(|(_, cell)| cell.is_latch());
        latches.map(|(name, cell)| (name, cell.port("Q").first().and_then(|&net| self.name_of(net))))
    }

    /// Marks the latches that are not in the `synthesised` netlist of the same design.
    pub(super) fn excuse_latches(&mut self, synthesised: &Self) {
        let real: Vec<Option<&str>> = synthesised.latches().map(|(_, held)| held).collect();
        let excused = self.latches().filter(|(_, held)| !real.contains(held));
        let excused: Vec<String> = excused.map(|(name, _)| name.clone()).collect();
        for (name, cell) in &mut self.cells {
            cell.is_unfilled_case = excused.contains(name);
        }
    }

    /// The name of the memory that a cell reads or writes.
    pub(super) fn memory_of(cell: &Cell) -> &str {
        let name = cell.parameters.get("MEMID").map_or("", String::as_str);
        name.strip_prefix('\\').unwrap_or(name)
    }
}

impl Wire {
    /// The declared first values of its bits, from the low end.
    pub(super) fn initial(&self) -> impl Iterator<Item = Option<bool>> {
        self.attributes.get("init").into_iter().flat_map(|digits| digits.chars().rev().map(digit))
    }
}

impl Net {
    /// `None` unless it is the constant 0 or 1.
    pub(super) fn value(self) -> Option<bool> {
        if let Self::Constant(constant) = self { digit(constant) } else { None }
    }
}

impl Cell {
    pub fn is_latch(&self) -> bool {
        self.kind == "$dlatch"
    }

    /// Empty if it has no such port.
    pub fn port(&self, name: &str) -> &[Net] {
        self.connections.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn nets(&self, direction: Direction) -> impl Iterator<Item = Net> {
        let ports = self.port_directions.iter().filter(move |(_, own)| **own == direction);
        ports.flat_map(|(name, _)| self.port(name)).copied()
    }

    /// From the low end.
    pub fn digits(&self, parameter: &str) -> impl Iterator<Item = Option<bool>> {
        self.parameters.get(parameter).into_iter().flat_map(|digits| digits.chars().rev().map(digit))
    }

    pub fn number(&self, parameter: &str) -> u64 {
        number(self.digits(parameter))
    }

    pub fn flag(&self, parameter: &str) -> bool {
        self.number(parameter) != 0
    }

    /// As in ` (fifo.v:12)`, if Yosys tells.
    pub fn place(&self) -> String {
        // After the place of each instance around it comes its own, and that ends in columns.
        let own = self.attributes.get("src").and_then(|places| places.rsplit('|').next()?.rsplit_once(':'));
        own.map_or_else(String::new, |(file, span)| {
            format!(" ({file}:{})", span.split('.').next().unwrap_or(span))
        })
    }
}

fn digit(character: char) -> Option<bool> {
    character.to_digit(2).map(|digit| digit == 1)
}

/// The value of the first 64 digits, from the low end.
pub(super) fn number(digits: impl Iterator<Item = Option<bool>>) -> u64 {
    digits.zip(0..u64::BITS).map(|(digit, place)| u64::from(digit == Some(true)) << place).sum()
}
