//! Many guards are on at the same instants, and each would say the same of a signal again. Such a
//! finding is credited only for the instants that better ones leave unexplained.

use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;

use super::{Evidence, THRESHOLD};
use crate::bits;
use crate::engine::cpu::Machine;
use crate::error::Result;
use crate::search::Finding;
use crate::template::Program;
use crate::trace::ColumnId;
use crate::view::Bound;

/// A finding that is new at a smaller share of its instants than this adds nothing.
const NEW_SHARE: f64 = 0.25;
/// Nor does a guard that widens what is known of the very same body by less than this.
const WIDENING: f64 = 0.03;

/// What findings have in common when one can stand in for another.
#[derive(PartialEq, Eq, Hash)]
enum Topic {
    /// A template, and the first signal of its body.
    Subject(usize, u32),
    /// All the columns of a body that relates several.
    Relation(Vec<ColumnId>),
    /// A body and its columns, whatever the guard.
    Body(Arc<Program>, Bound),
}

impl Evidence<'_> {
    /// The instants of the excerpt at which a finding over leaders is known, and its guard on.
    pub(super) fn tested(&self, machine: &mut Machine<'_>, finding: &Finding) -> Result<Vec<u64>> {
        let (columns, mut tested) = (self.space.bind(finding).columns, Vec::new());
        machine.load(&self.guards.excerpt.blocks[0], columns.iter().copied())?;
        machine.known(columns, &mut tested);
        if let Some(guarded) = self.guards.of(finding.dictionary as usize) {
            let guard = &guarded.guard;
            machine.run(&guard.program, self.space.view.bind(guard, &finding.signals, &[]).candidate());
            machine.retain(guard.program.root(), true, &mut tested);
        }
        Ok(tested)
    }

    /// Lowers the scores of findings, which come best first, to what each adds to those before it.
    pub fn discount<'f>(&self, findings: impl Iterator<Item = (&'f Finding, &'f mut f64)>) -> Result<()> {
        let (mut machine, mut explained) =
            (Machine::new(self.guards.excerpt), HashMap::<Topic, Vec<u64>>::default());
        let len = self.guards.excerpt.blocks[0].len;
        for (finding, score) in findings.filter(|(_, score)| **score >= THRESHOLD) {
            let Some(guarded) = self.guards.of(finding.dictionary as usize) else { continue };
            let (finding, body) = (self.led(finding), &guarded.body);
            let bound = self.space.view.bind(body, &finding.signals, &finding.constants);
            let columns = bound.columns.clone();
            let subject = finding.signals[body.operands[0].variable];
            let mut topics = vec![
                Topic::Body(body.program.clone(), bound),
                Topic::Subject(self.space.dictionary(&finding).template, subject),
            ];
            topics
                .extend((columns.len() > 1).then(|| Topic::Relation(columns.into_iter().sorted().collect())));

            let tested = self.tested(&mut machine, &finding)?;
            let old = bits::union(len, topics.iter().filter_map(|topic| Some(&explained.get(topic)?[..])));
            let (all, seen) = (bits::count(&tested) as f64, bits::count_both(&tested, &old) as f64);
            let share = 1.0 - seen / all.max(1.0);
            let widens = explained
                .get(&topics[0])
                .is_none_or(|known| all - seen >= WIDENING * bits::count(known) as f64);
            if !widens || share < NEW_SHARE || *score * share < THRESHOLD {
                *score = (*score * share).min(THRESHOLD - 1.0);
                continue;
            }
            for topic in topics {
                let known = explained.entry(topic).or_default();
                *known = bits::union(len, [&known[..], &tested].into_iter());
            }
        }
        Ok(())
    }
}
