//! Finds every instant of one trace at which a refuted formula fails, and the values there.

use itertools::Itertools;

use super::{Failure, Member, Place, Reading, Severity, Violation};
use crate::derive::{Columns, View};
use crate::engine::cpu::Machine;
use crate::error::{Result, bail};
use crate::list::Entry;
use crate::policy::tolerance::EPISODE_GAP;
use crate::schema::{Formula, Schema, Source, Speller, Stream};
use crate::template::Watch;
use crate::template::syntax::{Function, Head};
use crate::tier::{Tier, is_tolerated};
use crate::trace::Table;
use crate::{bits, parallel};

pub struct Describer<'a> {
    schema: &'a Schema,
    view: &'a View,
    /// What the failed members read, and what is shown of them.
    columns: Columns,
    table: Table,
    /// Present if a monitor has to be named.
    speller: Option<Speller<'a>>,
    place: Place,
    entries: &'a [Entry],
    /// How many failing instants of each violation to keep.
    listed: usize,
}

/// The values that tell why a formula fails. Of a window or a queue those are the ones inside it.
fn shown(formula: &Formula) -> Vec<Source> {
    let opened = |source: &Source| match source.stream.monitor() {
        Some(monitor) if matches!(monitor.watch, Watch::Within(_) | Watch::Gated) => {
            monitor.args.iter().flat_map(shown).map(|inner| inner.earlier(source.delay)).collect()
        }
        _ => vec![source.clone()],
    };
    formula.sources.iter().flat_map(opened).unique().collect()
}

impl<'a> Describer<'a> {
    pub fn new(
        schema: &'a Schema,
        view: &'a View,
        place: Place,
        entries: &'a [Entry],
        listed: usize,
        failed: &[&Member],
    ) -> Result<Self> {
        let mut columns = Columns::of_formulas(failed.iter().map(|member| &member.formula));
        failed.iter().flat_map(|member| shown(&member.formula)).for_each(|source| _ = columns.add(&source));
        let table = view.table(&columns.wanted())?;
        let has_monitors = columns.sources.iter().any(|source| source.stream.monitor().is_some());
        let speller = has_monitors.then(|| Speller::full(schema));
        Ok(Self { schema, view, columns, table, speller, place, entries, listed })
    }

    /// A violation for each entry among `failed`, which is in the order of the entries.
    pub fn describe(&self, failed: &[&Member]) -> Result<Vec<Violation>> {
        let families = failed.chunk_by(|a, b| a.entry == b.entry).collect_vec();
        parallel::in_order(
            families.len(),
            || Machine::new(&self.table),
            |machine, family| self.violation(machine, families[family]),
        )
    }

    /// `members` are those of one entry.
    fn violation(&self, machine: &mut Machine<'_>, members: &[&Member]) -> Result<Violation> {
        let mut failures = Vec::new();
        let mut count = 0;
        let mut episodes = 0;
        let mut latest: Option<u64> = None;
        let mut of_member = vec![Vec::new(); members.len()];
        let registers = members.len() + members[0].formula.program.nodes.len();
        let bindings = members.iter().map(|member| self.columns.bind(&member.formula)).collect_vec();
        for (index, block) in self.table.blocks.iter().enumerate() {
            machine.load(block, bindings.iter().flat_map(|binding| binding.columns.iter().copied()))?;
            for tile in Machine::tiles(block, registers, false) {
                machine.set_tile(tile.clone());
                for ((member, binding), failures) in members.iter().zip(&bindings).zip(&mut of_member) {
                    machine.failures(&member.formula.program, binding.borrowed(), failures);
                }
                let of_any = bits::union(tile.len(), of_member.iter().map(Vec::as_slice));
                count += bits::count(&of_any);
                for instant in
                    bits::ones(of_any.iter().copied()).map(|lane| block.start + (tile.start + lane) as u64)
                {
                    episodes += u64::from(
                        latest.replace(instant).is_none_or(|before| instant - before > EPISODE_GAP),
                    );
                }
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
        let tier = self.entries[entry].findings.tier;
        // A count that has slipped once stays wrong until the next reset, and that is one accident.
        let is_count = definition.expr().walk().any(|node| node.head == Head::Call(Function::Times));
        let instants = if is_count { episodes } else { count };
        let is_warning =
            tier == Some(Tier::Tentative) && is_tolerated(instants, episodes, self.table.instants());
        Ok(Violation {
            name: (definition.name != formula).then(|| definition.name.clone()),
            formula,
            trace: self.view.path.clone(),
            point: self.schema.program_point().map(String::from),
            clock: self.schema.domain().map(String::from),
            first,
            count,
            episodes,
            tier,
            failures,
            entry,
            place: self.place,
            severity: if is_warning { Severity::Warning } else { Severity::Error },
        })
    }

    fn failure(&self, member: &Member, block: usize, offset: usize) -> Result<Failure> {
        let mut values = Vec::new();
        for source in shown(&member.formula) {
            let column = self.columns.of(&source) as usize;
            let chunk = &self.table.blocks[block].chunks[column];
            let Some(value) = chunk.load()?.value(offset, self.table.kinds[column]) else { continue };
            let declared = source.stream.carried_signal().map(|signal| &self.schema.signals[signal]);
            let name = match (&source.stream, &self.speller) {
                (Stream::Monitor(monitor), Some(speller)) => {
                    speller.formula(&monitor.pattern, &monitor.signals)
                }
                _ => declared.map(|signal| signal.name.clone()).unwrap_or_default(),
            };
            values.push(Reading {
                stream: source.stream,
                name,
                delay: source.delay,
                is_bus: declared.is_some_and(|signal| signal.width.is_some()),
                text: declared.and_then(|signal| signal.text(&value)).map(String::from),
                value,
            });
        }
        let instant = self.view.origin(block, offset);
        Ok(Failure { instant, time: self.view.timeline.label(instant)?, values })
    }
}
