//! A design's tape as kernels. One cycle is a few of them in a row, as drivers choke on very long ones.

use std::fmt::Write;

use foldhash::HashMap;

use super::Shader;
use crate::error::Result;
use crate::netlist::tape::{Draw, Gate, Operand, ROW_WORDS, Tape, ZERO};

const PRELUDE: &str = include_str!("simulation.wgsl");

#[derive(Clone, Copy)]
enum Statement {
    Draw(u32, Draw),
    Gate(Gate),
    Check(usize, Operand),
    Move(u32, Operand),
}

pub struct SimulationKernels<'t> {
    tape: &'t Tape,
    /// Each with whether another kernel reads what it writes.
    statements: Vec<(Statement, bool)>,
    part_length: usize,
}

impl Statement {
    fn output(self) -> Option<usize> {
        match self {
            Self::Draw(slot, _) | Self::Move(slot, _) | Self::Gate(Gate { output: slot, .. }) => {
                Some(slot as usize)
            }
            Self::Check(..) => None,
        }
    }

    fn reads(self) -> Vec<usize> {
        match self {
            Self::Draw(..) => Vec::new(),
            Self::Gate(Gate { condition, high, low, .. }) => {
                vec![condition as usize, high.slot(), low.slot()]
            }
            Self::Check(_, operand) | Self::Move(_, operand) => vec![operand.slot()],
        }
    }
}

impl<'t> SimulationKernels<'t> {
    pub const WORKGROUP: u32 = 64;
    /// With 4,096 cycles, a hit then fits a word and is never 0.
    pub const MOST_THREADS: u32 = 1 << 14;

    /// The first `checks` outputs are watched. A kernel has `part_length` statements.
    pub fn new(tape: &'t Tape, checks: usize, part_length: usize) -> Self {
        let mut statements =
            in_order(tape, checks).into_iter().map(|statement| (statement, false)).collect::<Vec<_>>();
        let mut writers: Vec<Option<usize>> = vec![None; tape.slots];
        for position in 0..statements.len() {
            let (statement, _) = statements[position];
            for writer in statement.reads().into_iter().filter_map(|slot| writers[slot]) {
                statements[writer].1 |= writer / part_length != position / part_length;
            }
            statement.output().into_iter().for_each(|slot| writers[slot] = Some(position));
            statements[position].1 = matches!(statement, Statement::Move(..));
        }
        Self { tape, statements, part_length }
    }

    /// The words of one thread's state. The last counts the cycles.
    pub fn slots(&self) -> usize {
        self.tape.slots + 1
    }

    pub fn parts(&self) -> usize {
        self.statements.len().div_ceil(self.part_length)
    }

    /// The cycle, the thread and the bit that a word of `hits` tells of.
    pub fn decode(code: u32) -> Option<[u32; 3]> {
        (code != 0).then_some([!code >> 20, !code >> 5 & 0x7fff, !code & 31])
    }

    /// Gives the latches their first values. The state starts as zeros.
    pub fn start(&self) -> Result<Shader> {
        let drawn = self.tape.initial.iter().filter(|(_, draw)| !matches!(draw, Draw::Constant(false)));
        let statements: Vec<_> = drawn.map(|&(slot, draw)| (Statement::Draw(slot, draw), true)).collect();
        kernel("start", "0xffffffffu", &statements, "")
    }

    pub fn part(&self, part: usize) -> Result<Shader> {
        let statements = self.statements.chunks(self.part_length).nth(part).unwrap_or_default();
        let cycle = place(self.tape.slots);
        let ending =
            if part + 1 == self.parts() { format!("    {cycle} = cycle + 1u;\n") } else { String::new() };
        kernel(&format!("cycle part {part}"), &cycle, statements, &ending)
    }
}

/// An input is drawn just before its first use, and a check follows its gate. So few values outlive their kernel.
fn in_order(tape: &Tape, checks: usize) -> Vec<Statement> {
    let last_writers: HashMap<usize, usize> =
        tape.gates.iter().map(|gate| gate.output as usize).zip(0..).collect();
    let mut after_gate: HashMap<Option<usize>, Vec<Statement>> = HashMap::default();
    for (check, &operand) in tape.outputs[..checks].iter().enumerate() {
        after_gate
            .entry(last_writers.get(&operand.slot()).copied())
            .or_default()
            .push(Statement::Check(check, operand));
    }
    let mut planned = after_gate.remove(&None).unwrap_or_default();
    for (position, &gate) in tape.gates.iter().enumerate() {
        planned.push(Statement::Gate(gate));
        planned.extend(after_gate.remove(&Some(position)).into_iter().flatten());
    }
    planned.extend(tape.moves.iter().map(|&(latch, next)| Statement::Move(latch, next)));

    let mut undrawn: HashMap<usize, Draw> =
        tape.inputs.iter().map(|&(slot, draw)| (slot as usize, draw)).collect();
    let mut statements = Vec::new();
    for statement in planned {
        let draw = |slot: usize| Some(Statement::Draw(slot as u32, undrawn.remove(&slot)?));
        statements.extend(statement.reads().into_iter().filter_map(draw));
        statements.push(statement);
    }
    statements
}

fn place(slot: usize) -> String {
    format!("state[({slot}u * threads) + thread]")
}

fn kernel(name: &str, cycle: &str, statements: &[(Statement, bool)], ending: &str) -> Result<Shader> {
    let mut body = Body::default();
    statements.iter().for_each(|&(statement, is_stored)| body.add(statement, is_stored));
    let workgroup = SimulationKernels::WORKGROUP;
    let source = format!(
        "{PRELUDE}
const ROW_WORDS = {ROW_WORDS}u;

@compute @workgroup_size({workgroup})
fn main(@builtin(global_invocation_id) id: vec3<u32>) {{
    let thread = id.x;
    let threads = batch.threads;
    if thread >= threads {{
        return;
    }}
    let cycle = {cycle};
    let key = cycle_key(thread, cycle);
    let row = row_word(thread, cycle);
{}{ending}}}
",
        body.text
    );
    Shader::new(name, source)
}

#[derive(Default)]
struct Body {
    text: String,
    /// The variable that has each slot's value.
    variables: HashMap<usize, usize>,
    count: usize,
}

impl Body {
    fn add(&mut self, statement: Statement, is_stored: bool) {
        let value = match statement {
            Statement::Draw(_, Draw::Constant(value)) => format!("{:#x}u", u32::from(value).wrapping_neg()),
            Statement::Draw(slot, Draw::Random) => format!("random_word(key, {slot}u)"),
            Statement::Draw(_, Draw::Row(bit)) => format!("rows[{}u + row]", bit * ROW_WORDS),
            Statement::Gate(Gate { condition, high, low, .. }) => {
                let condition = self.read(condition as usize);
                format!("({condition} & {}) | (~{condition} & {})", self.operand(high), self.operand(low))
            }
            Statement::Move(_, next) => self.operand(next),
            Statement::Check(check, operand) => {
                let word = self.operand(operand);
                _ = writeln!(self.text, "    report({check}u, {word}, thread, cycle);");
                return;
            }
        };
        for slot in statement.output().into_iter() {
            let variable = self.bind(slot, &value);
            if is_stored {
                _ = writeln!(self.text, "    {} = {variable};", place(slot));
            }
        }
    }

    fn operand(&mut self, operand: Operand) -> String {
        format!("{}{}", if operand.mask() == 0 { "" } else { "~" }, self.read(operand.slot()))
    }

    fn read(&mut self, slot: usize) -> String {
        match self.variables.get(&slot) {
            _ if slot == ZERO as usize => "0u".into(),
            Some(variable) => format!("v{variable}"),
            None => self.bind(slot, &place(slot)),
        }
    }

    fn bind(&mut self, slot: usize, value: &str) -> String {
        self.count += 1;
        self.variables.insert(slot, self.count);
        _ = writeln!(self.text, "    let v{} = {value};", self.count);
        format!("v{}", self.count)
    }
}
