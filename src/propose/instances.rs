//! The instances of a template that holds a monitor, a case or a window with a mined end.
//!
//! Each binding of its variables is taken through the same steps: a formula for each case, then the window's
//! ends, then the constants that are fitted.

use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;

use super::waits::{Awaited, LONGEST_MINED, Waits, waits};
use super::{Proposal, Topic, values};
use crate::derive::Columns;
use crate::error::Result;
use crate::infer::{Problem, fit_constants};
use crate::schema::{Formula, SignalId, Signals};
use crate::template::choices::{self, OpenWindow};
use crate::template::syntax::{Expr, Head};
use crate::template::text::TextRules;
use crate::template::{Template, Variable, windows};
use crate::traces::Recording;
use crate::value::{Kind, Value};

/// A template, some of whose constants may have been chosen, on its signals.
#[derive(Clone)]
struct Instance {
    template: Template,
    signals: Signals,
}

pub struct Instances<'a> {
    pub recording: Recording<'a>,
    pub template: &'a Template,
}

impl Instances<'_> {
    /// For each variable, those of `pool` that it may take.
    pub fn choices(&self, pool: &[SignalId]) -> Vec<Vec<SignalId>> {
        let signals = &self.recording.schema.signals;
        let choices = |variable: &Variable| match *variable {
            Variable::Pinned { signal, .. } => vec![SignalId::new(signal)],
            _ => {
                let suits = |&signal: &SignalId| {
                    (signals[signal].kind == Kind::Boolean) == (*variable == Variable::Boolean)
                };
                pool.iter().copied().filter(suits).collect()
            }
        };
        self.template.variables.iter().map(choices).collect()
    }

    /// The ways to bind its variables to distinct signals of `pool`.
    pub fn bindings(&self, pool: &[SignalId]) -> impl Iterator<Item = Signals> {
        let signals = &self.recording.schema.signals;
        let rules = TextRules::of(&self.template.expr, self.template.variables.len());
        let bindings = self.choices(pool).into_iter().multi_cartesian_product();
        let suitable = bindings.filter(move |binding| {
            let is_text = binding.iter().map(|&signal| signals[signal].is_text()).collect_vec();
            let mut groups = binding.iter().filter_map(|&signal| signals[signal].comparability);
            binding.iter().all_unique()
                && rules.admit(&is_text)
                && (is_text.contains(&true) || groups.all_equal())
        });
        suitable.map(Signals::from_vec)
    }

    /// The formulas that the traces suggest for these bindings.
    pub fn proposals(&self, bindings: impl Iterator<Item = Signals>) -> Result<Vec<Proposal>> {
        let instance = |signals: Signals| Instance { template: self.template.clone(), signals };
        let mut instances = bindings.map(instance).collect_vec();
        while instances.first().is_some_and(|first| choices::case(&first.template.expr).is_some()) {
            instances = self.with_cases(&instances)?;
        }
        if instances.first().is_some_and(|first| choices::window(&first.template.expr).is_some()) {
            instances = self.with_windows(&instances)?;
        }
        self.fitted(instances)
    }

    fn kinds(&self, instance: &Instance) -> Vec<Kind> {
        instance.signals.iter().map(|&signal| self.recording.schema.signals[signal].kind).collect()
    }

    fn part(&self, instance: &Instance, expr: &Arc<Expr>) -> Option<Formula> {
        let lowered = instance.template.part(expr, &self.kinds(instance))?;
        Some(Formula::bind(&lowered, &instance.signals, &[], self.recording.schema))
    }

    fn with_cases(&self, instances: &[Instance]) -> Result<Vec<Instance>> {
        let cases = instances.iter().filter_map(|instance| {
            let case = choices::case(&instance.template.expr)?;
            Some((instance, case.constant, self.part(instance, &case.term)?))
        });
        let cases = cases.collect_vec();
        let terms = cases.iter().map(|(.., term)| term).unique().collect_vec();
        let values: HashMap<&Formula, _> =
            terms.iter().copied().zip(values(self.recording, &terms)?).collect();

        let mut chosen = Vec::new();
        for (instance, constant, term) in &cases {
            for value in values[term].iter().flatten().cloned() {
                let template = instance.template.chosen(&[(*constant, value)]);
                chosen.extend(
                    template.map(|template| Instance { template, signals: instance.signals.clone() }),
                );
            }
        }
        Ok(chosen)
    }

    fn with_windows(&self, instances: &[Instance]) -> Result<Vec<Instance>> {
        let request = |instance: &'_ Instance| {
            let window = choices::window(&instance.template.expr)?;
            let [first, last] = &window.ends;
            let awaited = Awaited {
                trigger: self.part(instance, &window.trigger)?,
                response: self.part(instance, &window.response)?,
                first: windows::count(first).unwrap_or(0),
                wants_latencies: first.head == last.head,
            };
            Some(((instance.clone(), window), awaited))
        };
        let (open, awaited): (Vec<_>, Vec<_>) = instances.iter().filter_map(request).unzip();
        let closed = open.into_iter().zip(waits(self.recording, &awaited)?).filter_map(
            |((instance, window), waits)| {
                Some(Instance { template: instance.template.chosen(&ends(&window, &waits)?)?, ..instance })
            },
        );
        Ok(closed.collect())
    }

    fn fitted(&self, instances: Vec<Instance>) -> Result<Vec<Proposal>> {
        let schema = self.recording.schema;
        let typed =
            |instance: Instance| Some((instance.template.typed(&self.kinds(&instance))?.fit, instance));
        let instances = instances.into_iter().filter_map(typed).collect_vec();
        let fits = instances.iter().filter_map(|(fit, instance)| {
            fit.as_ref().map(|fit| (fit, Formula::bind(&fit.lowered, &instance.signals, &[], schema)))
        });
        let fits = fits.collect_vec();
        let columns = Columns::of_formulas(fits.iter().map(|(_, formula)| formula));
        let problems = fits.iter().map(|(fit, formula)| Problem { fit, binding: columns.bind(formula) });
        let mut fitted =
            fit_constants(&self.recording.tables(columns.wanted()), &problems.collect_vec())?.into_iter();

        let proposals = instances.iter().filter_map(|(fit, Instance { template, signals })| {
            let constants = if fit.is_some() { fitted.next()?? } else { Box::default() };
            Some(Proposal {
                template: template.name.clone(),
                expr: template.instantiate(&constants, |variable| schema.widths[signals[variable]]),
                signals: signals.clone(),
                topic: Topic::Behaviour,
                evidence: None,
            })
        });
        Ok(proposals.collect())
    }
}

/// The narrowest window that the waits allow, as a value for each of its mined ends.
fn ends(window: &OpenWindow, waits: &Waits) -> Option<Vec<(usize, Value)>> {
    let longest = waits.longest.first().copied().filter(|&longest| longest <= LONGEST_MINED);
    let ends = match [&window.ends[0].head, &window.ends[1].head] {
        [&Head::Constant(first), &Head::Constant(last)] if first == last => {
            vec![(first, waits.latencies().next()?)]
        }
        [&Head::Constant(first), &Head::Constant(last)] => vec![(first, waits.shortest?), (last, longest?)],
        [&Head::Constant(first), _] => vec![(first, waits.shortest?)],
        [_, &Head::Constant(last)] => vec![(last, waits.shortest.and(longest)?)],
        _ => return None,
    };
    Some(ends.into_iter().map(|(constant, end)| (constant, Value::int(end))).collect())
}
