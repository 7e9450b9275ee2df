//! What one trace answers to a checklist.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::checklist::Checklist;
use super::failures::Describer;
use super::settings::Missing;
use super::violation::{Place, Violation};
use crate::derive::View;
use crate::engine::Engine;
use crate::error::{Result, bail};
use crate::progress::Progress;

/// What one trace shows.
#[derive(Serialize, Deserialize)]
pub struct Answer {
    /// For each entry, the instants at which it was tested, and whether its guard was ever true.
    pub support: Vec<u64>,
    pub fired: Vec<bool>,
    pub violations: Vec<Violation>,
    /// What the user should hear of formulas that were skipped.
    pub warning: Option<String>,
}

impl Checklist<'_> {
    /// `listed` tells how many failing instants to keep of each violation, given how many violations there are.
    pub fn answer(
        &self,
        place: Place,
        view: &View,
        engine: &mut dyn Engine,
        progress: &Progress,
        listed: impl Fn(usize) -> usize,
    ) -> Result<Answer> {
        let (is_skipped, warning) = self.lacking_signals(view)?;
        let entries = self.entries.len();
        let mut answer = Answer {
            support: vec![0; entries],
            fired: vec![false; entries],
            violations: Vec::new(),
            warning,
        };
        let table = view.table(&self.trial.columns.wanted())?;
        if table.instants() == 0 {
            return Ok(answer);
        }

        let mut support = vec![0; self.trial.bindings.len()];
        self.trial.add_support(&table, &mut support)?;
        for (member, support) in self.members.iter().zip(support).filter(|(own, _)| !is_skipped[own.entry]) {
            answer.support[member.entry] = answer.support[member.entry].max(support);
        }

        let guarded = self.untriggered.iter().positions(Option::is_some).collect_vec();
        let mut failed = Vec::new();
        for position in self.trial.run(engine, &table, progress)?.failed {
            match position.checked_sub(self.members.len()) {
                Some(guard) => answer.fired[guarded[guard]] = !is_skipped[guarded[guard]],
                None => failed.push(&self.members[position]),
            }
        }
        failed.retain(|member| !is_skipped[member.entry]);
        let listed = listed(failed.chunk_by(|a, b| a.entry == b.entry).count());
        answer.violations = Describer::new(self, view, place, listed, &failed)?.describe(&failed)?;
        Ok(answer)
    }

    /// For each entry, whether it names a signal that other traces have and this one lacks; and a warning if any does.
    fn lacking_signals(&self, view: &View) -> Result<(Vec<bool>, Option<String>)> {
        let mut is_skipped = vec![false; self.entries.len()];
        let mut example = None;
        for member in self.members.iter().filter(|_| !view.missing.is_empty()) {
            let mut signals = member.formula.signals().into_iter();
            let Some(signal) = signals.find(|signal| view.missing.contains(signal)) else { continue };
            let name = &self.schema.signals[signal].name;
            if self.missing == Missing::Error {
                let formula = self.entries[member.entry].definition.text();
                bail!("{}: it has no signal `{name}`, which `{formula}` names", view.path);
            }
            is_skipped[member.entry] = true;
            example.get_or_insert(name);
        }
        let count = is_skipped.iter().filter(|&&is_skipped| is_skipped).count();
        let warning = example.map(|name| format!("{}: {}", view.path, untested_for_want_of(name, count)));
        Ok((is_skipped, warning))
    }
}

pub fn untested_for_want_of(signal: &str, formulas: usize) -> String {
    match formulas {
        1 => format!("1 formula is untested, as there is no signal `{signal}`"),
        _ => format!("{formulas} formulas are untested, as signals such as `{signal}` are missing"),
    }
}
