//! The models of one list, and what is known of its goals so far.

use std::time::Duration;

use foldhash::HashSet;

use crate::error::Result;
use crate::job::Job;
use crate::logic::Bit;
use crate::prove::assume::Assumptions;
use crate::prove::dump::{Agreement, Comparison};
use crate::prove::goals::{Goal, Goals, Method};
use crate::prove::line::Line;
use crate::prove::model::{Model, NARROW_BITS, Purpose};
use crate::prove::settings::{Settings, Stats};
use crate::prove::subject::Subject;
use crate::prove::verdict::{Status, Verdict};
use crate::schema::SignalId;

const UNPROVABLE: &str =
    "some run breaks it, but that may take certain values in unknown state or a large memory";

pub struct Prover<'a> {
    pub(super) job: &'a Job,
    pub(super) subject: &'a Subject<'a>,
    pub(super) settings: &'a Settings,
    pub(super) assumptions: &'a Assumptions,
    pub(super) lines: &'a [Line],
    pub search: Model,
    pub(super) proof: Model,
    pub(super) goals: Goals,
    /// Bits of the proof's model that are never true, and those that may yet be shown so.
    pub(super) facts: Vec<Bit>,
    pub(super) lemmas: Vec<Bit>,
    /// Bits of that model that random tests have made true.
    pub(super) reached: HashSet<Bit>,
    /// A time in which induction on all goals did not come to an end.
    pub(super) too_short: Duration,
    pub stats: Stats,
    pub lacks_abc: bool,
}

impl<'a> Prover<'a> {
    pub fn new(
        job: &'a Job,
        subject: &'a Subject<'a>,
        settings: &'a Settings,
        assumptions: &'a Assumptions,
        lines: &'a [Line],
        is_assumed: &[bool],
    ) -> Result<Self> {
        let model = |purpose: Purpose| Model::new(subject, purpose, &assumptions.lines, lines);
        let (search, proof) = rayon::join(|| model(Purpose::Search), || model(Purpose::Proof));
        let search = search?;
        let proof = proof?;
        tracing::info!(
            "the models have {} and {} nodes",
            search.graph().nodes().len(),
            proof.graph().nodes().len()
        );
        let goals = Goals::new(&search, is_assumed);
        let Comparison { instants, agreement } = &subject.comparison;
        let stats = Stats {
            compared_instants: *instants,
            signals_with_other_unknowns: agreement.iter().filter(|&&own| own != Agreement::Same).count(),
            ..Stats::default()
        };
        Ok(Self {
            job,
            subject,
            settings,
            assumptions,
            lines,
            search,
            proof,
            goals,
            facts: Vec::new(),
            lemmas: Vec::new(),
            reached: HashSet::default(),
            too_short: Duration::ZERO,
            stats,
            lacks_abc: false,
        })
    }

    /// Of a line that is not assumed.
    pub fn verdict(&self, line: usize) -> Verdict {
        if let Err(reason) = &self.search.checks[line] {
            return Verdict { reason: Some(reason.clone()), ..Verdict::plain(Status::Unsupported) };
        }
        match (&self.goals.refutations[line], self.goals.proved_by(line)) {
            (Some((run, method)), _) => Verdict {
                method: Some(*method),
                counterexample: Some(run.clone()),
                ..Verdict::plain(Status::Refuted)
            },
            (None, method @ Some(_)) => {
                Verdict { method, is_vacuous: self.goals.is_vacuous(line), ..Verdict::plain(Status::Proved) }
            }
            (None, None) => {
                let reason = self.goals.is_unprovable(line).then(|| UNPROVABLE.to_owned());
                Verdict { reason, ..Verdict::plain(Status::Open) }
            }
        }
    }

    pub(super) fn uses(&self, method: Method) -> bool {
        self.settings.methods.contains(&method)
    }

    pub(super) fn is_on_control(&self, goal: usize) -> bool {
        let Goal { line, member, .. } = self.goals.all[goal];
        let Some(formula) = member.map(|member| &self.lines[line].members[member]) else { return false };
        let is_narrow = |signal: SignalId| self.subject.wiring.nets(signal).len() <= NARROW_BITS;
        formula.monitors().next().is_none() && formula.signals().into_iter().all(is_narrow)
    }

    pub(super) fn log(&self, after: &str) {
        let lines = 0..self.lines.len();
        let proved = lines.clone().filter(|&line| self.goals.proved_by(line).is_some()).count();
        let refuted = self.goals.refutations.iter().flatten().count();
        tracing::info!("after {after}: {proved} proved, {refuted} refuted, {} facts", self.facts.len());
    }
}
