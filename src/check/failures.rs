//! Finds every instant at which a refuted formula fails, and the values there.

use itertools::Itertools;

use super::{Failure, Member, Place, Reading, Violation};
use crate::engine::cpu::Machine;
use crate::error::{Result, bail};
use crate::saved::Entry;
use crate::view::{Bound, View};
use crate::{bits, parallel};

pub struct Describer<'a> {
    pub view: &'a View<'a>,
    /// The position of the view's recording.
    pub recording: usize,
    pub entries: &'a [Entry],
    /// How many failing instants of each violation to keep.
    pub listed: usize,
}

impl Describer<'_> {
    /// A violation for each entry and trace among `failed`, which is in the order of the entries.
    pub fn describe(&self, failed: &[&Member]) -> Result<Vec<Violation>> {
        let families = failed.chunk_by(|a, b| a.entry == b.entry).collect_vec();
        let found = parallel::in_order(
            families.len(),
            || Machine::new(&self.view.table),
            |machine, family| self.violations(machine, families[family]),
        )?;
        Ok(found.into_iter().flatten().collect())
    }

    /// One for each trace in which any of an entry's `members` fails.
    fn violations(&self, machine: &mut Machine<'_>, members: &[&Member]) -> Result<Vec<Violation>> {
        let view = self.view;
        let bounds =
            members.iter().map(|member| view.bind(&member.formula, &member.signals, &[])).collect_vec();
        let (mut violations, mut of_member, mut last_part) =
            (Vec::new(), vec![Vec::new(); members.len()], None);
        for block in &view.table.blocks {
            // A block lies within one trace.
            let (part, _) = view.recording.locate(view.origin(block.start));
            machine.load(block, bounds.iter().flat_map(|bound| bound.columns.clone()))?;
            for tile in Machine::tiles(block, bounds.len() + members[0].formula.program.nodes.len(), false) {
                machine.set_tile(tile.clone());
                for ((member, bound), failures) in members.iter().zip(&bounds).zip(&mut of_member) {
                    machine.failures(&member.formula.program, bound.candidate(), failures);
                }
                let of_any = |word: usize| of_member.iter().fold(0, |any, failures| any | failures[word]);
                for lane in bits::ones((0..machine.words()).map(of_any)) {
                    let instant = block.start + (tile.start + lane) as u64;
                    let failure = || {
                        let culprit =
                            of_member.iter().position(|failures| bits::get(failures, lane)).unwrap_or(0);
                        self.failure(members[culprit], &bounds[culprit], instant)
                    };
                    if last_part.replace(part.start) != Some(part.start) {
                        violations.push(self.violation(members[0].entry, instant, failure()?));
                    }
                    if let Some(Violation { count, failures, .. }) = violations.last_mut() {
                        *count += 1;
                        failures.extend((failures.len() < self.listed).then(failure).transpose()?);
                    }
                }
            }
        }
        if violations.is_empty() {
            let formula = self.entries[members[0].entry].definition.text();
            bail!(
                "the engines disagree on `{formula}`; please report this with the output of `mangrove doctor`"
            );
        }
        Ok(violations)
    }

    /// With nothing counted yet.
    fn violation(&self, entry: usize, instant: u64, first: Failure) -> Violation {
        let (definition, instant) = (&self.entries[entry].definition, self.view.origin(instant));
        Violation {
            formula: definition.text().to_owned(),
            name: (definition.name != definition.text()).then(|| definition.name.clone()),
            trace: self.view.recording.locate(instant).0.path.clone(),
            point: self.view.recording.point.clone(),
            first,
            count: 0,
            failures: Vec::new(),
            entry,
            place: Place { recording: self.recording, instant },
        }
    }

    fn failure(&self, member: &Member, bound: &Bound, instant: u64) -> Result<Failure> {
        let View { table, recording, .. } = self.view;
        let ((block, offset), mut values) = (table.locate(instant), Vec::new());
        for (operand, &column) in member.formula.operands.iter().zip(&bound.columns) {
            let signal = member.signals[operand.variable];
            let declared = &recording.signals[signal as usize];
            let value = table.blocks[block].chunks[column as usize].load()?.value(offset, declared.kind);
            values.extend(value.map(|value| Reading {
                signal,
                name: declared.name.clone(),
                delay: operand.delay,
                is_bus: declared.width.is_some(),
                value,
            }));
        }
        let (part, instant) = recording.locate(self.view.origin(instant));
        Ok(Failure { instant, time: part.timeline.label(instant)?, values })
    }
}
