//! Finds every instant of one trace at which a refuted formula fails, and the values there.

use std::cell::LazyCell;

use itertools::Itertools;

use super::checklist::{Checklist, Member};
use super::violation::{Failure, Moment, Place, Reading, Severity, Violation};
use crate::derive::{Columns, Truth, View};
use crate::engine::cpu::Machine;
use crate::error::{Result, bail};
use crate::policy::tolerance::EPISODE_GAP;
use crate::schema::{Formula, Schema, Source, Speller, Stream};
use crate::template::syntax::{Function, Head};
use crate::template::{Watch, windows};
use crate::tier::{Tier, is_tolerated};
use crate::trace::Table;
use crate::{bits, parallel};

pub struct Describer<'a> {
    checklist: &'a Checklist<'a>,
    view: &'a View,
    /// What the failed members and their guards read, and what is shown of them.
    columns: Columns,
    table: Table,
    /// The full and the short name of each column's stream.
    names: Vec<[String; 2]>,
    place: Place,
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

fn names_of(columns: &Columns, schema: &Schema) -> Vec<[String; 2]> {
    let all = schema.names();
    let spellers = LazyCell::new(|| [Speller::full(schema), Speller::short(schema)]);
    let names = |source: &Source| match &source.stream {
        &Stream::Signal(signal) => [&*schema.signals[signal].name, all.shortest(signal)].map(String::from),
        Stream::Monitor(monitor) => {
            spellers.each_ref().map(|speller| speller.formula(&monitor.pattern, &monitor.signals))
        }
    };
    columns.sources.iter().map(names).collect()
}

impl<'a> Describer<'a> {
    pub fn new(
        checklist: &'a Checklist<'a>,
        view: &'a View,
        place: Place,
        listed: usize,
        failed: &[&Member],
    ) -> Result<Self> {
        let guards = failed.iter().filter_map(|member| checklist.at_rest[member.entry].as_ref());
        let mut columns = Columns::of_formulas(failed.iter().map(|member| &member.formula).chain(guards));
        failed.iter().flat_map(|member| shown(&member.formula)).for_each(|source| _ = columns.add(&source));
        let table = view.table(&columns.wanted())?;
        let names = if failed.is_empty() { Vec::new() } else { names_of(&columns, checklist.schema) };
        Ok(Self { checklist, view, columns, table, names, place, listed })
    }

    /// A violation for each entry among `failed`, which is in the order of the checklist. The waived
    /// members of a family make one of their own.
    pub fn describe(&self, failed: &[&Member]) -> Result<Vec<Violation>> {
        let families = failed.chunk_by(|a, b| (a.entry, a.is_waived) == (b.entry, b.is_waived)).collect_vec();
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
        let mut first_place = None;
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
                    first_place.get_or_insert((members[culprit], index, tile.start + lane));
                    failures.push(self.failure(members[culprit], index, tile.start + lane)?);
                }
            }
        }

        let entry = members[0].entry;
        let Checklist { schema, entries, .. } = self.checklist;
        let definition = &entries[entry].definition;
        let formula = definition.text().to_owned();
        let Some((first, (culprit, block, offset))) = failures.first().cloned().zip(first_place) else {
            bail!(
                "the engines disagree on `{formula}`; please report this with the output of `mangrove doctor`"
            );
        };
        failures.truncate(self.listed);
        let tier = entries[entry].findings.tier;
        // A count that has slipped once stays wrong until the next reset, and that is one accident.
        let is_count = definition.expr().body().walk().any(|node| node.head == Head::Call(Function::Times));
        let instants = if is_count { episodes } else { count };
        let is_warning =
            tier == Some(Tier::Tentative) && is_tolerated(instants, episodes, self.table.instants());
        Ok(Violation {
            name: (definition.name != formula).then(|| definition.name.clone()),
            formula,
            trace: self.view.path.clone(),
            point: schema.program_point().map(String::from),
            clock: schema.domain().map(String::from),
            first,
            last_right: self.last_test(machine, culprit, block, offset)?,
            count,
            episodes,
            tier,
            failures,
            entry,
            members: members.iter().map(|member| member.position).collect(),
            place: self.place,
            severity: match (members[0].is_waived, is_warning) {
                (true, _) => Severity::Waived,
                (_, true) => Severity::Warning,
                _ => Severity::Error,
            },
        })
    }

    /// The latest instant before `offset` in `block` at which the member's values are known and its guard is true.
    /// Of a window, it is that of the trigger.
    fn last_test(
        &self,
        machine: &mut Machine<'_>,
        member: &Member,
        block: usize,
        offset: usize,
    ) -> Result<Option<Moment>> {
        for (index, earlier) in self.table.blocks[..=block].iter().enumerate().rev() {
            let mut tests = Truth::of(machine, earlier, &member.formula, &self.columns)?.yes;
            if let Some(at_rest) = &self.checklist.at_rest[member.entry] {
                bits::retain(&mut tests, &Truth::of(machine, earlier, at_rest, &self.columns)?.no);
            }
            let before = bits::ones(tests).take_while(|&at| index < block || at < offset);
            if let Some(at) = before.last() {
                let wait = windows::wait(self.checklist.entries[member.entry].definition.expr());
                return self.moment(self.view.origin(index, at).saturating_sub(wait as u64)).map(Some);
            }
        }
        Ok(None)
    }

    fn failure(&self, member: &Member, block: usize, offset: usize) -> Result<Failure> {
        let mut values = Vec::new();
        for source in shown(&member.formula) {
            let column = self.columns.of(&source) as usize;
            let chunk = &self.table.blocks[block].chunks[column];
            let Some(value) = chunk.load()?.value(offset, self.table.kinds[column]) else { continue };
            let declared =
                source.stream.carried_signal().map(|signal| &self.checklist.schema.signals[signal]);
            let [name, short_name] = self.names[column].clone();
            values.push(Reading {
                name,
                short_name,
                signals: source.stream.signals(),
                delay: source.delay,
                is_bus: declared.is_some_and(|signal| signal.width.is_some()),
                text: declared.and_then(|signal| signal.text(&value)).map(String::from),
                value,
            });
        }
        Ok(Failure { at: self.moment(self.view.origin(block, offset))?, values })
    }

    fn moment(&self, instant: u64) -> Result<Moment> {
        Ok(Moment { instant, time: self.view.timeline.label(instant)? })
    }
}
