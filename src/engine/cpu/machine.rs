//! Interprets programs over one tile of a block at a time.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::operate::operate;
use super::register::{Form, Register};
use crate::binding::Binding;
use crate::bits;
use crate::error::Result;
use crate::template::{NodeId, Op, Program};
use crate::trace::{Block, Column, ColumnId, Table};
use crate::value::Kind;

/// The instants in a tile of numbers: enough to hide the interpreter, few enough to stay in cache.
const TILE: usize = 4096;
/// Lanes that one machine may hold, over all its registers.
const LANE_BUDGET: usize = 1 << 21;

/// A thread's registers: one for each column of a table, then one for each node.
///
/// A column is converted once per tile, however many candidates read it.
pub struct Machine<'a> {
    kinds: &'a [Kind],
    columns: Vec<Option<Arc<Column>>>,
    /// The chunk that each column came from.
    sources: Vec<u64>,
    /// Whether each column's register stands for the current tile.
    current: Vec<bool>,
    tile: Range<usize>,
    registers: Vec<Register>,
    /// The register of each node of the last program.
    slots: Vec<usize>,
}

impl<'a> Machine<'a> {
    pub fn new(table: &'a Table) -> Self {
        Self::of_kinds(&table.kinds)
    }

    pub fn of_kinds(kinds: &'a [Kind]) -> Self {
        let count = kinds.len();
        let registers = vec![Register::default(); count];
        let (columns, current) = (vec![None; count], vec![false; count]);
        Self {
            kinds,
            columns,
            sources: vec![u64::MAX; count],
            current,
            tile: 0..0,
            registers,
            slots: Vec::new(),
        }
    }

    /// A machine that has taken up these columns.
    pub fn over(kinds: &'a [Kind], columns: &[Arc<Column>], len: usize) -> Self {
        let mut machine = Self::of_kinds(kinds);
        machine.take_up(columns.iter().cloned(), len);
        machine
    }

    /// The tiles of a block, for `registers` columns and nodes in use.
    pub fn tiles(
        block: &Block,
        registers: usize,
        only_booleans: bool,
    ) -> impl Iterator<Item = Range<usize>> + use<> {
        let scale = if only_booleans { 16 } else { 1 };
        let (length, len) = (scale << (LANE_BUDGET / registers.max(1)).clamp(64, TILE).ilog2(), block.len);
        (0..len).step_by(length).map(move |start| start..len.min(start + length))
    }

    /// Takes up these columns of `block`, with all its instants as the tile.
    pub fn load(&mut self, block: &Block, columns: impl IntoIterator<Item = ColumnId>) -> Result<()> {
        // What this block shares with the last need not be expanded again.
        for ((column, source), chunk) in self.columns.iter_mut().zip(&mut self.sources).zip(&block.chunks) {
            if std::mem::replace(source, chunk.id()) != chunk.id() {
                *column = None;
            }
        }
        for column in columns {
            if let unloaded @ None = &mut self.columns[column as usize] {
                *unloaded = Some(block.chunks[column as usize].load()?);
            }
        }
        self.set_tile(0..block.len);
        Ok(())
    }

    /// Takes up columns that belong to no table, with their `len` instants as the tile.
    pub fn take_up(&mut self, columns: impl Iterator<Item = Arc<Column>>, len: usize) {
        self.columns.iter_mut().zip(columns).for_each(|(slot, column)| *slot = Some(column));
        self.sources.fill(u64::MAX);
        self.set_tile(0..len);
    }

    /// `tile` starts at a multiple of 64.
    pub fn set_tile(&mut self, tile: Range<usize>) {
        self.tile = tile;
        self.current.fill(false);
    }

    pub fn words(&self) -> usize {
        bits::words(self.tile.len())
    }

    pub fn run(&mut self, program: &Program, candidate: Binding<'_>) {
        self.run_nodes(program, candidate, 0..program.nodes.len());
    }

    /// [`Machine::run`] just after it has run the same program for `previous` on this tile. Neighbours in a
    /// dictionary mostly differ in one signal, such as their guard, and what does not read that is kept.
    pub fn run_after(&mut self, program: &Program, candidate: Binding<'_>, previous: Binding<'_>) {
        let mut is_stale: SmallVec<[bool; 32]> = SmallVec::new();
        for node in &program.nodes {
            is_stale.push(match &node.op {
                &Op::Input(input) => candidate.columns[input] != previous.columns[input],
                &Op::Parameter(index) => candidate.parameters[index] != previous.parameters[index],
                op => op.operands().iter().any(|&operand| is_stale[operand]),
            });
        }
        self.run_nodes(program, candidate, (0..is_stale.len()).filter(|&node| is_stale[node]));
    }

    /// Computes only `nodes`. Their other operands keep what this program's last run gave them.
    pub fn run_nodes(
        &mut self,
        program: &Program,
        candidate: Binding<'_>,
        nodes: impl IntoIterator<Item = NodeId>,
    ) {
        let words = self.words();
        self.reserve(program);
        for id in nodes {
            let (node, own) = (&program.nodes[id], self.kinds.len() + id);
            self.slots[id] = own;
            match &node.op {
                &Op::Input(input) => self.slots[id] = self.column_slot(candidate.columns[input]),
                &Op::Parameter(index) => {
                    self.registers[own].set_constant(&candidate.parameters[index], words)
                }
                Op::Literal(value) => self.registers[own].set_constant(value, words),
                op => {
                    let (operands, rest) = self.registers.split_at_mut(own);
                    operate(
                        &op.map_operands(|operand| self.slots[operand]),
                        node.kind,
                        operands,
                        &mut rest[0],
                        words,
                    );
                }
            }
        }
    }

    /// Gives a node a value of the caller's choosing, in place of its own.
    pub fn assume(&mut self, program: &Program, node: NodeId, value: &crate::value::Value) {
        self.reserve(program);
        let (own, words) = (self.kinds.len() + node, self.words());
        self.slots[node] = own;
        self.registers[own].set_constant(value, words);
    }

    fn reserve(&mut self, program: &Program) {
        if self.slots.len() < program.nodes.len() {
            self.slots.resize(program.nodes.len(), 0);
            self.registers.resize_with(self.kinds.len() + program.nodes.len(), Register::default);
        }
    }

    fn column_slot(&mut self, column: ColumnId) -> usize {
        let (slot, words) = (column as usize, self.words());
        if let (false, Some(column)) = (std::mem::replace(&mut self.current[slot], true), &self.columns[slot])
        {
            self.registers[slot].set_column(column.clone(), self.kinds[slot], self.tile.start, words);
        }
        slot
    }

    pub fn register(&self, node: NodeId) -> &Register {
        &self.registers[self.slots[node]]
    }

    /// The node's register, with the buffer of `form` current.
    pub fn register_as(&mut self, node: NodeId, form: Form) -> &Register {
        let register = &mut self.registers[self.slots[node]];
        register.prepare(form);
        register
    }

    /// Sets `out` to the tile's instants at which all of `columns` are known.
    pub fn known(&self, columns: impl IntoIterator<Item = ColumnId>, out: &mut Vec<u64>) {
        out.clear();
        out.resize(self.words(), !0);
        bits::truncate(out, self.tile.len());
        for known in columns.into_iter().filter_map(|column| self.columns[column as usize].as_ref()?.known())
        {
            bits::retain(out, &known[self.tile.start / 64..]);
        }
    }

    /// Keeps those of `instants` at which a boolean node is `wanted`. With no value it is false.
    pub fn retain(&mut self, node: NodeId, wanted: bool, instants: &mut [u64]) {
        let Register { bits, void, .. } = self.register_as(node, Form::Bits);
        let flip = if wanted { 0 } else { !0 };
        if void.is_empty() {
            let keep = if wanted { bits::retain } else { bits::exclude };
            keep(instants, bits);
        } else {
            instants
                .iter_mut()
                .zip(bits)
                .zip(void)
                .for_each(|((word, bits), void)| *word &= (bits & !void) ^ flip);
        }
    }

    /// Runs the program, and sets `out` to the tile's instants at which it is known to be true.
    pub fn successes(&mut self, program: &Program, candidate: Binding<'_>, out: &mut Vec<u64>) {
        self.instants_where(program, candidate, true, out);
    }

    /// Runs the program, and sets `out` to the tile's instants that refute the candidate.
    pub fn failures(&mut self, program: &Program, candidate: Binding<'_>, out: &mut Vec<u64>) {
        self.instants_where(program, candidate, false, out);
    }

    /// Runs the program, and sets `out` to the tile's instants at which it is known and `wanted`.
    pub fn instants_where(
        &mut self,
        program: &Program,
        candidate: Binding<'_>,
        wanted: bool,
        out: &mut Vec<u64>,
    ) {
        self.run(program, candidate);
        self.known(candidate.columns.iter().copied(), out);
        self.retain(program.root(), wanted, out);
    }
}
