//! `--keep all`: findings over classes become invariants over signals only as they are written.

use std::sync::Arc;

use itertools::Itertools;

use super::{Invariant, Statement};
use crate::search::{Catalog, Classes, Finding};
use crate::view::Signals;

pub struct All {
    catalog: Catalog,
    classes: Classes,
    widths: Vec<u32>,
    /// With their support, in every spelling that symmetry gives, sorted by template and leaders.
    findings: Vec<(Finding, u64)>,
}

impl All {
    pub fn new(
        catalog: Catalog,
        classes: Classes,
        widths: Vec<u32>,
        mut findings: Vec<(Finding, u64)>,
    ) -> Self {
        for index in 0..findings.len() {
            for symmetry in &catalog.dictionaries[findings[index].0.dictionary as usize].symmetries {
                findings.push((catalog.image(&findings[index].0, symmetry), findings[index].1));
            }
        }
        findings.sort_by(|(a, _), (b, _)| catalog.order(a).cmp(&catalog.order(b)));
        findings.dedup_by(|(a, _), (b, _)| catalog.order(a) == catalog.order(b));
        Self { catalog, classes, widths, findings }
    }

    /// By template, then by signals.
    pub fn each<E>(&self, visit: &mut impl FnMut(&Invariant) -> Result<(), E>) -> Result<(), E> {
        for findings in
            self.findings.chunk_by(|(a, _), (b, _)| self.catalog.order(a).0 == self.catalog.order(b).0)
        {
            let (first, _) = &findings[0];
            let mut invariant = Invariant {
                statement: self.statement(first),
                signals: Signals::new(),
                support: 0,
                evidence: None,
            };
            self.descend(findings, &(0..first.signals.len()).collect_vec(), &mut invariant, visit)?;
        }
        Ok(())
    }

    fn statement(&self, finding: &Finding) -> Arc<Statement> {
        Statement::of(&self.catalog, finding, |signal| self.widths[signal as usize])
    }

    /// Binds the next variable. `findings` are those that the signals bound so far belong to.
    fn descend<E>(
        &self,
        findings: &[(Finding, u64)],
        variables: &[usize],
        invariant: &mut Invariant,
        visit: &mut impl FnMut(&Invariant) -> Result<(), E>,
    ) -> Result<(), E> {
        let depth = invariant.signals.len();
        if depth == variables.len() {
            let (finding, support) = &findings[0];
            let dictionary = &self.catalog.dictionaries[finding.dictionary as usize];
            if !dictionary.comes_first(&invariant.signals, variables) {
                return Ok(());
            }
            if !dictionary.typed.formula.parameters.is_empty() {
                invariant.statement = self.statement(finding);
            }
            invariant.support = *support;
            return visit(invariant);
        }
        let branches = findings.chunk_by(|(a, _), (b, _)| a.signals[depth] == b.signals[depth]);
        let choices = branches.flat_map(|branch| {
            self.classes.members(branch[0].0.signals[depth]).iter().map(move |&signal| (signal, branch))
        });
        for (signal, branch) in choices.sorted_by_key(|(signal, _)| *signal) {
            if !invariant.signals.contains(&signal) {
                invariant.signals.push(signal);
                self.descend(branch, variables, invariant, visit)?;
                invariant.signals.pop();
            }
        }
        Ok(())
    }
}
