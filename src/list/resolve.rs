//! From a list's file to a list that reports can write: each formula's names are resolved to signals.

use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;

use super::{Declarations, Entry, Invariant, Invariants, List, ListFile, Section, UnknownAt, Wording};
use crate::derive::Conditions;
use crate::error::{Result, bail};
use crate::schema::{Schema, SignalNames, pinned_signals};
use crate::survey::{Questions, Survey};
use crate::template::syntax::Pattern;
use crate::traces::Traces;

impl ListFile {
    /// Takes the signals from `traces` if they are given, and else from the list itself.
    pub fn resolve(&self, traces: Option<&Traces<'_>>) -> Result<List> {
        let mut blanks: HashMap<Option<String>, Section> = HashMap::default();
        let mut sections = Vec::new();
        let mut runs = self.entries.chunk_by(|a, b| a.point == b.point).collect_vec();
        // An empty list still has its signals.
        runs.extend(runs.is_empty().then_some(&[][..]));
        for entries in runs {
            let point = entries.first().and_then(|entry| entry.point.clone());
            if !blanks.contains_key(&point) {
                blanks.insert(point.clone(), self.blank_section(&point, traces)?);
            }
            let Section { schema, conditions, unknowns, undeclared, .. } = &blanks[&point];
            let names = schema.names();
            let invariants = entries.iter().map(|entry| self.invariant(entry, &names)).try_collect()?;
            sections.push(Section {
                schema: schema.clone(),
                conditions: conditions.clone(),
                unknowns: unknowns.clone(),
                undeclared: undeclared.clone(),
                invariants: Invariants::Listed(invariants),
            });
        }
        let totals = &self.totals;
        Ok(List {
            sampling: self.sampling.clone(),
            keep: totals.keep,
            instants: totals.instants,
            left_out: totals.left_out,
            sections,
        })
    }

    /// The signals of a program point, or of the design, with no invariant.
    fn blank_section(&self, point: &Option<String>, traces: Option<&Traces<'_>>) -> Result<Section> {
        let Declarations { schema, unknowns, undeclared } = Declarations::of(&[self], point)?;
        let is_its_own = |schema: &Schema| {
            schema.point == *point || point.as_ref().is_some_and(|clock| schema.has_clock(clock))
        };
        let Some(recording) =
            traces.and_then(|traces| traces.recordings().find(|recording| is_its_own(recording.schema)))
        else {
            if traces.is_some() && point.is_none() {
                bail!(
                    "{}: its formulas name no program point, so a Daikon trace cannot give their signals",
                    self.origin
                );
            }
            let [reset, when] = self.sampling.conditions(&mut self.functions.clone())?;
            let conditions =
                Conditions::resolve(reset.as_ref(), when.as_ref(), &schema, self.sampling.tolerance())?;
            let invariants = Invariants::Listed(Vec::new());
            return Ok(Section { schema: Arc::new(schema), conditions, unknowns, undeclared, invariants });
        };
        let survey = Survey::of(recording, Questions { delays: &[0], counts_changes: false })?;
        let mut section = Section::surveyed(recording, survey.as_ref(), Invariants::Listed(Vec::new()));

        // What was unknown when the list was mined may be so again, though this trace does not show it.
        let signals = schema.signals.iter().zip(&unknowns);
        let saved: HashMap<&str, UnknownAt> =
            signals.filter_map(|(signal, at)| Some((&*signal.name, (*at)?))).collect();
        let past_own = section.unknowns.len();
        for (signal, own) in section.schema.signals.iter().zip(&mut section.unknowns) {
            if let Some(saved) = saved.get(&*signal.name) {
                let until = own.map_or(Some(0), |own| own.until).zip(saved.until).map(|(a, b)| a.max(b));
                *own = Some(UnknownAt { group: (past_own + saved.group.index()).into(), until });
            }
        }
        Ok(section)
    }

    fn invariant(&self, entry: &Entry, names: &SignalNames<'_>) -> Result<Invariant> {
        let Entry { definition, findings, .. } = entry;
        let formula = definition.resolve(names, self.sampling.tolerance())?;
        let mut wording = Wording {
            label: definition.label.clone(),
            comment: definition.comment.clone(),
            ..Wording::new(entry.template(), formula.expr.clone())
        };
        if definition.has_hexadecimal() {
            wording.pattern = Pattern::in_hexadecimal(&wording.expr);
        }
        Ok(Invariant {
            wording: Arc::new(wording),
            signals: pinned_signals(&formula),
            support: findings.support,
            evidence: findings.evidence,
            tier: findings.tier,
            risk: findings.risk,
            proof: findings.proof,
        })
    }
}
