//! Many guards are on at the same instants, and each would say the same of a signal again. Such a
//! finding is credited only for the instants that better ones leave unexplained.

use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;

use super::{Evidence, THRESHOLD};
use crate::engine::cpu::Machine;
use crate::error::Result;
use crate::search::Finding;
use crate::template::Program;
use crate::trace::ColumnId;
use crate::view::Bound;
use crate::{bits, parallel};

/// A finding that is new at a smaller share of its instants than this adds nothing.
const NEW_SHARE: f64 = 0.25;
/// Nor does a guard that widens what is known of the very same body by less than this.
const WIDENING: f64 = 0.03;
/// Findings whose instants are held at once.
const BATCH: usize = 256;
/// The findings that one is said to repeat, at most.
const NAMED: usize = 8;

/// What findings have in common when one can stand in for another.
#[derive(PartialEq, Eq, Hash)]
enum Topic {
    /// A template, and one signal of its body.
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

    /// For each of the findings, which come best first with their scores: nothing if it adds enough
    /// to those before it, and else the positions of those that it repeats.
    pub fn repeats(&self, findings: &[(&Finding, f64)]) -> Result<Vec<Vec<usize>>> {
        let (excerpt, mut repeats) = (self.guards.excerpt, Vec::new());
        let mut explained: HashMap<Topic, (Vec<u64>, Vec<usize>)> = HashMap::default();
        for batch in findings.chunks(BATCH) {
            let claims = parallel::in_order(
                batch.len(),
                || Machine::new(excerpt),
                |machine, at| self.claim(machine, batch[at].0),
            )?;
            for (&(_, score), claim) in batch.iter().zip(claims) {
                let Some((topics, tested)) = claim else {
                    repeats.push(Vec::new());
                    continue;
                };
                let earlier = topics.iter().filter_map(|topic| explained.get(topic));
                let instants = |topic: &Topic| explained.get(topic).map_or(&[][..], |(instants, _)| instants);
                // A formula still has news of a signal that its template has said nothing of.
                let (subjects, others): (Vec<_>, Vec<_>) =
                    topics.iter().partition(|topic| matches!(topic, Topic::Subject(..)));
                let mut of_all = tested.clone();
                for subject in subjects {
                    of_all.truncate(instants(subject).len());
                    bits::retain(&mut of_all, instants(subject));
                }
                let old =
                    bits::union(excerpt.blocks[0].len, others.into_iter().map(instants).chain([&of_all[..]]));
                let all = bits::count(&tested) as f64;
                let new = all - bits::count_both(&tested, &old) as f64;
                let widens = explained
                    .get(&topics[0])
                    .is_none_or(|(known, _)| new >= WIDENING * bits::count(known) as f64);
                if !widens || new < NEW_SHARE * all || score * new < THRESHOLD * all {
                    repeats.push(
                        earlier.flat_map(|(_, positions)| positions).copied().unique().take(NAMED).collect(),
                    );
                    continue;
                }
                for topic in topics {
                    let (instants, positions) = explained.entry(topic).or_default();
                    *instants = bits::union(excerpt.blocks[0].len, [&instants[..], &tested].into_iter());
                    positions.push(repeats.len());
                }
                repeats.push(Vec::new());
            }
        }
        Ok(repeats)
    }

    /// A guarded finding's topics, with its body first, and the instants at which it is tested.
    fn claim(&self, machine: &mut Machine<'_>, finding: &Finding) -> Result<Option<(Vec<Topic>, Vec<u64>)>> {
        let Some(guarded) = self.guards.of(finding.dictionary as usize) else { return Ok(None) };
        let (finding, body) = (self.led(finding), &guarded.body);
        let bound = self.space.view.bind(body, &finding.signals, &finding.constants);
        let columns = bound.columns.iter().copied().sorted().collect_vec();
        let template = self.space.dictionary(&finding).template;
        let mut subjects =
            body.operands.iter().map(|operand| finding.signals[operand.variable]).unique().collect_vec();
        // Two signals are each other's subject. Of more, the first is computed from the rest.
        subjects.truncate(if subjects.len() > 2 { 1 } else { 2 });
        let mut topics = vec![Topic::Body(body.program.clone(), bound)];
        topics.extend(subjects.into_iter().map(|signal| Topic::Subject(template, signal)));
        topics.extend((columns.len() > 1).then_some(Topic::Relation(columns)));
        Ok(Some((topics, self.tested(machine, &finding)?)))
    }
}
