//! Finds every instant of one trace at which a refuted formula fails, and the values there.

use itertools::Itertools;

use super::{Failure, Member, Place, Reading, Violation};
use crate::derive::View;
use crate::engine::cpu::Machine;
use crate::error::{Result, bail};
use crate::list::Entry;
use crate::schema::Schema;
use crate::trace::Table;
use crate::{bits, parallel};

pub struct Describer<'a> {
    pub schema: &'a Schema,
    pub view: &'a View,
    /// The view's columns that the members read.
    pub table: &'a Table,
    pub place: Place,
    pub entries: &'a [Entry],
    /// How many failing instants of each violation to keep.
    pub listed: usize,
}

impl Describer<'_> {
    /// A violation for each entry among `failed`, which is in the order of the entries.
    pub fn describe(&self, failed: &[&Member]) -> Result<Vec<Violation>> {
        let families = failed.chunk_by(|a, b| a.entry == b.entry).collect_vec();
        parallel::in_order(
            families.len(),
            || Machine::new(self.table),
            |machine, family| self.violation(machine, families[family]),
        )
    }

    /// `members` are those of one entry.
    fn violation(&self, machine: &mut Machine<'_>, members: &[&Member]) -> Result<Violation> {
        let mut failures = Vec::new();
        let mut count = 0;
        let mut of_member = vec![Vec::new(); members.len()];
        let registers = members.len() + members[0].formula.lowered.program.nodes.len();
        for (index, block) in self.table.blocks.iter().enumerate() {
            machine.load(block, members.iter().flat_map(|member| member.binding.columns.iter().copied()))?;
            for tile in Machine::tiles(block, registers, false) {
                machine.set_tile(tile.clone());
                for (member, failures) in members.iter().zip(&mut of_member) {
                    machine.failures(&member.formula.lowered.program, member.binding.borrowed(), failures);
                }
                let of_any = bits::union(tile.len(), of_member.iter().map(Vec::as_slice));
                count += bits::count(&of_any);
                for lane in bits::ones(of_any).take(self.listed.max(1) - failures.len()) {
                    let culprit =
                        of_member.iter().position(|failures| bits::get(failures, lane)).unwrap_or(0);
                    failures.push(self.failure(members[culprit], index, tile.start + lane)?);
                }
            }
        }

        let entry = members[0].entry;
        let definition = &self.entries[entry].definition;
        let formula = definition.text().to_owned();
        let Some(first) = failures.first().cloned() else {
            bail!(
                "the engines disagree on `{formula}`; please report this with the output of `mangrove doctor`"
            );
        };
        failures.truncate(self.listed);
        Ok(Violation {
            name: (definition.name != formula).then(|| definition.name.clone()),
            formula,
            trace: self.view.path.clone(),
            point: self.schema.point.clone(),
            first,
            count,
            failures,
            entry,
            place: self.place,
        })
    }

    fn failure(&self, member: &Member, block: usize, offset: usize) -> Result<Failure> {
        let mut values = Vec::new();
        for ((signal, delay), &column) in member.formula.operands(0).zip(&member.binding.columns) {
            let declared = &self.schema.signals[signal];
            let value = self.table.blocks[block].chunks[column as usize].load()?.value(offset, declared.kind);
            let is_bus = declared.width.is_some();
            values.extend(value.map(|value| Reading {
                signal,
                name: declared.name.clone(),
                delay,
                is_bus,
                text: declared.text(&value).map(String::from),
                value,
            }));
        }
        let instant = self.view.origin(block, offset);
        Ok(Failure { instant, time: self.view.timeline.label(instant)?, values })
    }
}
