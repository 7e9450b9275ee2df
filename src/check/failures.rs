//! Finds every instant at which a refuted formula fails, and the values there.

use itertools::Itertools;

use super::{Failure, Member, Violation};
use crate::engine::cpu::Machine;
use crate::error::{Result, bail};
use crate::saved::Entry;
use crate::view::{Bound, View};
use crate::{bits, parallel};

/// A violation for each entry and trace among `failed`, which is in the order of the entries.
pub fn describe(
    view: &View<'_>,
    recording: usize,
    entries: &[Entry],
    failed: &[&Member],
    listed: usize,
) -> Result<Vec<Violation>> {
    let families = failed.chunk_by(|a, b| a.entry == b.entry).collect_vec();
    let found = parallel::in_order(
        families.len(),
        || Machine::new(&view.table),
        |machine, family| {
            let (members, definition) = (families[family], &entries[families[family][0].entry].definition);
            let bounds =
                members.iter().map(|member| view.bind(&member.formula, &member.signals, &[])).collect_vec();
            let (mut violations, mut of_member): (Vec<Violation>, _) =
                (Vec::new(), vec![Vec::new(); members.len()]);
            let mut last_part = None;
            for block in &view.table.blocks {
                // A block lies within one trace.
                let (part, _) = view.recording.locate(view.origin(block.start));
                machine.load(block, bounds.iter().flat_map(|bound| bound.columns.clone()))?;
                for tile in
                    Machine::tiles(block, bounds.len() + members[0].formula.program.nodes.len(), false)
                {
                    machine.set_tile(tile.clone());
                    for ((member, bound), failures) in members.iter().zip(&bounds).zip(&mut of_member) {
                        machine.failures(&member.formula.program, bound.candidate(), failures);
                    }
                    for lane in bits::ones(
                        (0..machine.words())
                            .map(|word| of_member.iter().fold(0, |any, failures| any | failures[word])),
                    ) {
                        let culprit =
                            || of_member.iter().position(|failures| bits::get(failures, lane)).unwrap_or(0);
                        let instant = block.start + (tile.start + lane) as u64;
                        let failure = || failure(view, members[culprit()], &bounds[culprit()], instant);
                        if last_part.replace(part.start) != Some(part.start) {
                            let Member { entry, formula, signals } = members[culprit()];
                            violations.push(Violation {
                                formula: definition.text().to_owned(),
                                name: (definition.name != definition.text()).then(|| definition.name.clone()),
                                trace: part.path.clone(),
                                point: view.recording.point.clone(),
                                first: failure()?,
                                count: 0,
                                failures: Vec::new(),
                                entry: *entry,
                                place: (
                                    recording,
                                    view.origin(instant),
                                    formula
                                        .operands
                                        .iter()
                                        .map(|operand| signals[operand.variable])
                                        .unique()
                                        .collect(),
                                ),
                            });
                        }
                        if let Some(violation) = violations.last_mut() {
                            violation.count += 1;
                            violation
                                .failures
                                .extend((violation.failures.len() < listed).then(failure).transpose()?);
                        }
                    }
                }
            }
            if violations.is_empty() {
                bail!(
                    "the engines disagree on `{}`; please report this with the output of `mangrove doctor`",
                    definition.text()
                );
            }
            Ok(violations)
        },
    )?;
    Ok(found.into_iter().flatten().collect())
}

fn failure(view: &View<'_>, member: &Member, bound: &Bound, instant: u64) -> Result<Failure> {
    let ((block, offset), mut values) = (view.table.locate(instant), Vec::new());
    for (operand, &column) in member.formula.operands.iter().zip(&bound.columns) {
        let signal = &view.recording.signals[member.signals[operand.variable] as usize];
        let name = match operand.delay {
            0 => signal.name.clone(),
            1 => format!("past({})", signal.name),
            delay => format!("past({}, {delay})", signal.name),
        };
        values.extend(
            view.table.blocks[block].chunks[column as usize]
                .load()?
                .value(offset, signal.kind)
                .map(|value| (name, value)),
        );
    }
    let (part, instant) = view.recording.locate(view.origin(instant));
    Ok(Failure { instant, time: part.timeline.label(instant)?, values })
}
