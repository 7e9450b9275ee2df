//! Asks ABC's `pdr` whether a bit can ever be true. Nothing that it says is trusted: its clauses are only candidates.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::process::Command;
use std::time::Duration;

use itertools::Itertools;

use super::graph::{Graph, Node, index};
use super::process::{Deadline, run_until};
use crate::logic::Bit;

/// As Yosys installs it, as Debian does, and as its own build does.
const PROGRAMS: [&str; 3] = ["yosys-abc", "berkeley-abc", "abc"];
/// What `pdr` may take beyond its own limit, to write its clauses.
const GRACE: Duration = Duration::from_secs(1);

pub struct Abc {
    program: &'static str,
}

#[derive(Debug, Default)]
pub struct Findings {
    /// The first cycle in which it found the bit true, counted from 0.
    pub failure: Option<usize>,
    /// Whether it claims that the bit is never true, and that the cubes show it.
    pub is_complete: bool,
    /// Sets of latches, or their opposites, that it holds to be never all true.
    pub cubes: Vec<Vec<Bit>>,
}

/// A graph as AIGER has it: two-input gates, and latches that start as 0.
struct Aiger {
    /// For each of its latches, the bit of ours that it is.
    latches: Vec<Bit>,
    bytes: Vec<u8>,
}

impl Abc {
    /// `None` if it is not installed.
    pub fn find() -> Option<Self> {
        let knows_pdr = |program: &&str| {
            let help = Command::new(program).args(["-s", "-c", "pdr -h"]).output();
            help.is_ok_and(|help| {
                [help.stdout, help.stderr]
                    .iter()
                    .any(|text| text.windows(10).any(|part| part == b"usage: pdr"))
            })
        };
        PROGRAMS.into_iter().find(knows_pdr).map(|program| Self { program })
    }

    /// `started` is a latch that is false in the first cycle alone. In that cycle, the cubes take a latch that
    /// has no initial value as false.
    pub fn pdr(
        &self,
        graph: &Graph,
        bad: Bit,
        started: Bit,
        seconds: u64,
        deadline: &Deadline,
    ) -> io::Result<Findings> {
        let folder = tempfile::Builder::new().prefix("mangrove-").tempdir()?;
        let aiger = Aiger::of(graph, bad, started);
        fs::write(folder.path().join("model.aig"), &aiger.bytes)?;
        let log = File::create(folder.path().join("log"))?;
        let mut command = Command::new(self.program);
        command.args(["-s", "-c", &format!("read model.aig; pdr -d -I cubes.pla -T {seconds}")]);
        command.current_dir(folder.path()).stdout(log.try_clone()?).stderr(log);
        run_until(&mut command, &deadline.within(Duration::from_secs(seconds) + GRACE))?;

        let log = crate::text::of_file(&fs::read(folder.path().join("log"))?);
        let after_frame = log.split_once("was asserted in frame ").map(|(_, rest)| rest);
        let cubes = match fs::read(folder.path().join("cubes.pla")) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Vec::new(),
            table => aiger.cubes(&crate::text::of_file(&table?)).unwrap_or_default(),
        };
        Ok(Findings {
            failure: after_frame.and_then(|rest| rest.split('.').next()?.parse().ok()),
            is_complete: log.contains("Property proved"),
            cubes,
        })
    }
}

impl Aiger {
    fn of(graph: &Graph, bad: Bit, started: Bit) -> Self {
        let cone = graph.cone([bad, started]);
        let nodes = || cone.iter().map(|&position| (position, graph.nodes()[position]));
        let is_free = |node: Node| matches!(node, Node::Input | Node::Latch { initial: None, .. });
        let inputs = nodes().filter(|&(_, node)| is_free(node)).map(|(position, _)| position).collect_vec();
        let latch = |(position, node): (usize, Node)| match node {
            Node::Latch { initial, next } => Some((position, initial, next)),
            _ => None,
        };
        let latches = nodes().filter_map(latch).collect_vec();

        // A literal is twice its variable, and one more for the opposite. Inputs come first, then latches, then gates.
        let mut gates = AndGates { first: 1 + inputs.len() + latches.len(), operands: Vec::new() };
        let mut literals = vec![1; graph.nodes().len()];
        inputs.iter().zip(1..).for_each(|(&position, variable)| literals[position] = 2 * variable);
        let numbered = latches.iter().zip(1 + inputs.len()..);
        let literal_in = |literals: &[usize], bit: Bit| literals[index(bit)] ^ usize::from(!bit.sign());
        for (&(position, initial, _), variable) in numbered.clone() {
            initial.into_iter().for_each(|value| literals[position] = 2 * variable + usize::from(value));
        }
        for (&(position, ..), variable) in numbered.filter(|((_, initial, _), _)| initial.is_none()) {
            literals[position] =
                gates.select(literal_in(&literals, started), 2 * variable, literals[position]);
        }
        for (position, node) in nodes() {
            let literal = |bit: Bit| literal_in(&literals, bit);
            literals[position] = match node {
                Node::And(a, b) => gates.and(literal(a), literal(b)),
                Node::Xor(a, b) => gates.select(literal(a), literal(!b), literal(b)),
                Node::Select(condition, a, b) => gates.select(literal(condition), literal(a), literal(b)),
                _ => continue,
            };
        }

        let variables = gates.first + gates.operands.len() - 1;
        let header = format!("aig {variables} {} {} 1 {}", inputs.len(), latches.len(), gates.operands.len());
        let nexts = latches.iter().map(|&(_, initial, next)| next ^ (initial == Some(true)));
        let lines = nexts.chain([bad]).map(|bit| literal_in(&literals, bit));
        let mut bytes = format!("{header}\n{}\n", lines.format("\n")).into_bytes();
        gates.write(&mut bytes);
        let latches =
            latches.iter().map(|&(position, initial, _)| Graph::bit(position) ^ (initial == Some(true)));
        Self { latches: latches.collect(), bytes }
    }

    /// Reads a PLA whose columns are named by their latches' numbers.
    fn cubes(&self, table: &str) -> Option<Vec<Vec<Bit>>> {
        let names = table.lines().find_map(|line| line.strip_prefix(".ilb"))?.split_whitespace();
        let latch = |name: &str| self.latches.get(name.strip_prefix("lo")?.parse::<usize>().ok()?).copied();
        let columns: Vec<Bit> = names.map(latch).collect::<Option<_>>()?;
        let cube = |row: &str| {
            let cells = row.chars().zip(&columns).filter(|(cell, _)| *cell != '-');
            cells.map(|(cell, &latch)| latch ^ (cell == '0')).collect()
        };
        Some(table.lines().filter(|line| line.starts_with(['0', '1', '-'])).map(cube).collect())
    }
}

struct AndGates {
    /// The variable of the first.
    first: usize,
    /// The greater literal first.
    operands: Vec<[usize; 2]>,
}

impl AndGates {
    fn and(&mut self, a: usize, b: usize) -> usize {
        self.operands.push([a.max(b), a.min(b)]);
        2 * (self.first + self.operands.len() - 1)
    }

    fn select(&mut self, condition: usize, a: usize, b: usize) -> usize {
        let first = self.and(condition, a);
        let second = self.and(condition ^ 1, b);
        self.and(first ^ 1, second ^ 1) ^ 1
    }

    /// Each gate is two differences, in groups of seven bits from the low end.
    fn write(&self, bytes: &mut Vec<u8>) {
        for (&[high, low], variable) in self.operands.iter().zip(self.first..) {
            for mut difference in [2 * variable - high, high - low] {
                while difference >= 0x80 {
                    bytes.push(difference as u8 | 0x80);
                    difference >>= 7;
                }
                bytes.push(difference as u8);
            }
        }
    }
}
