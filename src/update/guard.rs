//! Adds a condition to a guard: a flag of the same instance that tells the failures from the other firings.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::Broken;
use crate::bits;
use crate::check::opposite_of_guard;
use crate::derive::{Truth, View};
use crate::error::Result;
use crate::policy::learn::SURPRISE;
use crate::policy::update::KEPT_FIRINGS;
use crate::round::Merge;
use crate::schema::{Formula, Schema, SignalId, pinned_signals};
use crate::template::Template;
use crate::template::syntax::{Head, Infix, build};
use crate::traces::Recording;
use crate::value::Kind;

/// The formulas whose truth over a whole trace is held at once.
const BATCH: usize = 128;

/// Lines whose guards may take the same flags.
#[derive(Default, Hash)]
struct Group {
    /// Each line's position, its formula and the opposite of its guard.
    lines: Vec<(usize, [Formula; 2])>,
    /// Each flag, and its value at the instant of the guards.
    flags: Vec<(SignalId, Formula)>,
}

/// For one line and one flag: how often the line held and failed, where the flag was low and where it was high.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Split {
    held: [u64; 2],
    failed: [u64; 2],
}

impl Merge for Split {
    fn merge(&mut self, other: Self) {
        for level in 0..2 {
            self.held[level] += other.held[level];
            self.failed[level] += other.failed[level];
        }
    }
}

pub fn narrowed(recording: Recording<'_>, lines: &[&Broken<'_>]) -> Result<Vec<Option<Template>>> {
    let mut narrowed = vec![None; lines.len()];
    let groups = groups(recording.schema, lines)?;
    if groups.is_empty() {
        return Ok(narrowed);
    }
    let of_trace = |_, view: &View| groups.iter().map(|group| group.splits(view)).collect();
    let take = |total: &mut Option<Vec<Vec<Vec<Split>>>>, own| {
        total.merge(Some(own));
        Ok(())
    };
    let splits = recording.fold(&groups, None, of_trace, take)?.unwrap_or_default();

    for (group, splits) in groups.iter().zip(splits) {
        for (&(position, _), splits) in group.lines.iter().zip(splits) {
            let line = lines[position];
            narrowed[position] = best_condition(line, &splits).map(|(flag, is_high)| {
                with_condition(&line.formula, group.flags[flag].0, is_high, recording)
            });
        }
    }
    Ok(narrowed)
}

fn groups(schema: &Schema, lines: &[&Broken<'_>]) -> Result<Vec<Group>> {
    let mut groups: BTreeMap<(&[String], usize), Group> = BTreeMap::new();
    for (position, Broken { formula, .. }) in lines.iter().enumerate() {
        let delay = match formula.expr.head {
            Head::Infix(Infix::Implies) => 0,
            Head::Infix(Infix::ImpliesNext) => 1,
            _ => continue,
        };
        let is_temporal = formula.expr.walk().any(|node| matches!(node.head, Head::Window | Head::Sequence));
        if let Some(at_rest) = opposite_of_guard(formula, schema).filter(|_| !is_temporal) {
            let group = groups.entry((schema.common_instance(&pinned_signals(formula)), delay)).or_default();
            group.lines.push((position, [Formula::of(formula, schema)?, at_rest]));
        }
    }
    for (&(instance, delay), group) in &mut groups {
        for (flag, signal) in schema.signals.iter_enumerated() {
            if signal.mined && signal.kind == Kind::Boolean && signal.instance() == instance {
                let pins = [(flag.index(), Kind::Boolean)].into_iter();
                let then = Template::pinned(build::past(build::variable(0), delay), pins, 0.0);
                group.flags.push((flag, Formula::of(&then, schema)?));
            }
        }
    }
    Ok(groups.into_values().collect())
}

impl Group {
    /// For each line, one for each flag.
    fn splits(&self, view: &View) -> Result<Vec<Vec<Split>>> {
        let mut all = Vec::new();
        for lines in self.lines.chunks(BATCH / 2) {
            let truths = view.truths(&lines.iter().flat_map(|(_, formulas)| formulas).collect_vec())?.truths;
            let outcomes =
                truths.iter().tuples().map(|(line, at_rest)| (bits::both(&line.yes, &at_rest.no), &line.no));
            let outcomes = outcomes.collect_vec();
            let mut splits = vec![Vec::new(); lines.len()];
            for flags in self.flags.chunks(BATCH) {
                let flags = view.truths(&flags.iter().map(|(_, formula)| formula).collect_vec())?.truths;
                for ((held, failed), splits) in outcomes.iter().zip(&mut splits) {
                    splits.extend(flags.iter().map(|Truth { yes, no }| Split {
                        held: [no, yes].map(|level| bits::count_both(level, held)),
                        failed: [no, yes].map(|level| bits::count_both(level, failed)),
                    }));
                }
            }
            all.append(&mut splits);
        }
        Ok(all)
    }
}

/// The flag, and its level, that keeps the most firings and no failure, if luck would seldom give one so good.
fn best_condition(line: &Broken<'_>, splits: &[Split]) -> Option<(usize, bool)> {
    let firings = splits.iter().map(|split| split.held.iter().chain(&split.failed).sum::<u64>()).max()?;
    let failures = splits.iter().map(|split| split.failed.iter().sum::<u64>()).max()?;
    let conditions = (0..splits.len()).cartesian_product([true, false]);
    let parting =
        conditions.filter(|&(flag, is_high)| splits[flag].failed[usize::from(!is_high)] == failures);
    let kept = |&(flag, is_high): &(usize, bool)| splits[flag].held[usize::from(is_high)];
    let best = parting.min_by_key(|condition| std::cmp::Reverse(kept(condition)))?;

    let share = kept(&best) as f64 / firings as f64;
    let episodes: u64 = line.violations.iter().map(|violation| violation.episodes).sum();
    let surprise = -(episodes as f64) * (1.0 - share).ln();
    (share >= KEPT_FIRINGS && surprise >= (2.0 * splits.len() as f64).ln() + SURPRISE).then_some(best)
}

fn with_condition(formula: &Template, flag: SignalId, is_high: bool, recording: Recording<'_>) -> Template {
    let mut signals = pinned_signals(formula);
    let condition = build::variable(signals.len());
    signals.push(flag);
    let condition = if is_high { condition } else { build::not(condition) };
    let guard = build::infix(formula.expr.args[0].clone(), Infix::And, condition);
    let narrowed = build::node(formula.expr.head.clone(), [guard, formula.expr.args[1].clone()]);
    let pins = signals.iter().map(|&signal| (signal.index(), recording.schema.signals[signal].kind));
    Template::pinned(narrowed, pins, recording.tolerance())
}
