//! Lists of invariants: as mining gives them, as files keep them, and as reports take them.

mod combine;
mod declarations;
mod edit;
mod every;
mod file;
mod header;
mod marks;
mod proofs;
mod rename;
mod resolve;

pub use declarations::Declarations;
pub use edit::{Edit, Rewording};
pub use every::Every;
pub use file::{Entry, ListFile};
pub use header::{CLOCK, FORMAT, Header, POINT, SCOPE, VERSION};
pub use marks::{Proof, marks};
pub use rename::Mapping;

use std::sync::Arc;

use index_vec::IndexVec;
use serde::{Deserialize, Serialize};

use crate::derive::Conditions;
use crate::job::Sampling;
use crate::propose::Proposal;
use crate::schema::{Schema, SignalId, Signals};
use crate::space::{Candidate, Catalog};
use crate::survey::{Group, Survey};
use crate::template::syntax::{Expr, Pattern};
use crate::template::{self, Template, text};
use crate::tier::Tier;
use crate::traces::Recording;

/// Which of the invariants that hold are reported.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Keep {
    /// Every instance of the templates that holds
    All,
    /// A subset from which all the others follow
    Minimal,
    /// Those with evidence behind them, less what follows from the rest, by scope and best first
    #[default]
    Likely,
}

pub struct List {
    /// The options under which the invariants hold.
    pub sampling: Sampling,
    /// `None` if the list does not say how it was made.
    pub keep: Option<Keep>,
    /// The instants of all traces that `--reset` and `--when` leave, if the list says.
    pub instants: Option<u64>,
    /// How many invariants `likely` found and left out for too little evidence.
    pub left_out: u64,
    pub sections: Vec<Section>,
}

impl List {
    pub fn has_tiers(&self) -> bool {
        self.lines().any(|line| line.tier.is_some())
    }

    pub fn has_proofs(&self) -> bool {
        self.lines().any(|line| line.proof.is_some())
    }

    /// Those that are not made only as they are written.
    pub fn lines(&self) -> impl Iterator<Item = &Invariant> + Clone {
        self.sections.iter().flat_map(|section| section.invariants.listed())
    }

    /// If an assumption goes, so do the marks of the proofs that rest on it.
    pub fn retain_tier(&mut self, tier: Tier) {
        let is_kept = |line: &Invariant| line.tier.unwrap_or(Tier::Firm) == tier;
        let loses_ground = self.lines().any(|line| line.proof == Some(Proof::Assumed) && !is_kept(line));
        for section in &mut self.sections {
            match &mut section.invariants {
                Invariants::Listed(lines) => {
                    lines.retain(is_kept);
                    lines.iter_mut().filter(|_| loses_ground).for_each(|line| line.proof = None);
                }
                Invariants::Every(..) if tier == Tier::Firm => {}
                every => *every = Invariants::Listed(Vec::new()),
            }
        }
    }
}

/// `None` for a signal that was never unknown.
pub type Unknowns = IndexVec<SignalId, Option<UnknownAt>>;

#[derive(Clone, Copy, Debug)]
pub struct UnknownAt {
    /// A number that it shares with the signals that were unknown at the same instants.
    pub group: Group,
    /// If it was unknown only at the start of traces, as before a first write: for how many instants at most.
    pub until: Option<u64>,
}

/// The invariants of a design, or of one program point.
pub struct Section {
    pub schema: Arc<Schema>,
    pub conditions: Conditions,
    pub unknowns: Unknowns,
    /// Signals that a list names without declaring them. Their kinds are told from how formulas use them.
    pub undeclared: Vec<SignalId>,
    pub invariants: Invariants,
}

impl Section {
    /// With no survey, the traces had no instant.
    pub fn surveyed(recording: Recording<'_>, survey: Option<&Survey>, invariants: Invariants) -> Self {
        let unknown_at = |signal: SignalId| {
            let survey = survey.filter(|survey| survey.has_unknowns(signal))?;
            Some(UnknownAt { group: survey.mask(signal), until: survey.unknown_until[signal] })
        };
        Self {
            schema: recording.schema.clone(),
            conditions: recording.conditions.clone(),
            unknowns: recording.schema.signals.indices().map(unknown_at).collect(),
            undeclared: Vec::new(),
            invariants,
        }
    }
}

pub enum Invariants {
    /// Those that the sieve found, and those that were tried one by one.
    Every(Every, Vec<Invariant>),
    Listed(Vec<Invariant>),
}

impl Invariants {
    /// Visits them in the order in which they are reported.
    pub fn each<E>(&self, mut visit: impl FnMut(&Invariant) -> Result<(), E>) -> Result<(), E> {
        match self {
            Self::Every(every, rest) => every.each(&mut visit).and_then(|()| rest.iter().try_for_each(visit)),
            Self::Listed(list) => list.iter().try_for_each(visit),
        }
    }

    /// Empty for those that are made only as they are written.
    pub fn listed(&self) -> &[Invariant] {
        if let Self::Listed(list) = self { list } else { &[] }
    }
}

#[derive(Clone, Debug)]
pub struct Invariant {
    pub wording: Arc<Wording>,
    pub signals: Signals,
    /// The instants at which it was tested, unless it comes from a list that does not say.
    pub support: Option<u64>,
    /// How many violations chance alone would have given, if that was worked out.
    pub evidence: Option<f64>,
    /// Only a `likely` list has tiers. A line with none is firm.
    pub tier: Option<Tier>,
    /// The chance that a run like the mined ones breaks it, if that was worked out.
    pub risk: Option<f64>,
    /// Only a list that `prove` saved has proofs.
    pub proof: Option<Proof>,
}

impl Invariant {
    pub fn new(wording: Arc<Wording>, signals: Signals, support: Option<u64>) -> Self {
        Self { wording, signals, support, evidence: None, tier: None, risk: None, proof: None }
    }

    pub fn of(catalog: &Catalog, schema: &Schema, candidate: Candidate<SignalId>, support: u64) -> Self {
        Self::new(Wording::of(catalog, schema, &candidate), candidate.variables, Some(support))
    }

    pub fn proposed(schema: &Schema, proposal: Proposal, support: u64) -> Self {
        let Proposal { template, expr, signals, evidence, .. } = proposal;
        let expr = text::spelled(&expr, &|variable| schema.signals[signals[variable]].texts.as_deref());
        Self { evidence, ..Self::new(Arc::new(Wording::new(&template, expr)), signals, Some(support)) }
    }

    /// A family as smaller ones, in each of which `key` is the same for all members' signals. Any other
    /// formula stays whole.
    pub fn split_by<K: Ord>(&self, key: impl Fn(SignalId) -> K) -> Vec<Self> {
        let parts = template::split_family(&self.wording.expr, &|variable| key(self.signals[variable]));
        if parts.len() == 1 {
            return vec![self.clone()];
        }
        let part = |expr: Arc<Expr>| {
            let (expr, variables) = expr.renumbered();
            let wording =
                Wording { label: self.wording.label.clone(), ..Wording::new(&self.wording.template, expr) };
            let signals = variables.into_iter().map(|variable| self.signals[variable]).collect();
            Self { wording: Arc::new(wording), signals, ..*self }
        };
        parts.into_iter().map(part).collect()
    }

    /// The formula with its variables pinned to its signals.
    pub fn template(&self, schema: &Schema, tolerance: f64) -> Template {
        let pins = self.signals.iter().map(|&signal| (signal.index(), schema.signals[signal].kind));
        Template::pinned(self.wording.expr.clone(), pins, tolerance)
    }
}

/// A formula over numbered variables, with its constants filled in. Many invariants may share one.
#[derive(Debug)]
pub struct Wording {
    pub template: String,
    pub expr: Arc<Expr>,
    pub pattern: Pattern,
    /// What a person wrote before and after the formula.
    pub label: Option<String>,
    pub comment: Option<String>,
}

impl Wording {
    pub fn new(template: &str, expr: Arc<Expr>) -> Self {
        Self { template: template.to_owned(), pattern: Pattern::of(&expr), expr, label: None, comment: None }
    }

    fn of(catalog: &Catalog, schema: &Schema, candidate: &Candidate<SignalId>) -> Arc<Self> {
        let template = catalog.template(candidate.dictionary);
        let expr = template
            .instantiate(&candidate.constants, |variable| schema.widths[candidate.variables[variable]]);
        let texts = |variable: usize| schema.signals[candidate.variables[variable]].texts.as_deref();
        Arc::new(Self::new(&template.name, text::spelled(&expr, &texts)))
    }
}
