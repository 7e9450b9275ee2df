//! Formulas that are tried one by one: those that learners find, and the instances of templates that no sieve
//! can search. Whoever proposes one may be wrong, as an engine then tests it on every trace.

mod instances;
mod values;
mod waits;

pub use instances::Instances;
pub use values::values;
pub use waits::{Awaited, LONGEST_MINED, Waits, waits};

use std::sync::Arc;
use std::time::Instant;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::infer::Scanner;
use crate::round::{Merge, round};
use crate::schema::{Formula, Schema, SignalId, Signals};
use crate::template::Template;
use crate::template::syntax::Expr;
use crate::trace::Table;
use crate::traces::Recording;
use crate::trial::Trial;

/// The proposals of one round. Each may need a few columns of its own.
const BATCH: usize = 4096;

#[derive(Clone, Debug)]
pub struct Proposal {
    /// The name of its template, or of the form that a learner gave it.
    pub template: String,
    pub expr: Arc<Expr>,
    pub signals: Signals,
    pub topic: Topic,
    /// `None` if it has yet to be weighed.
    pub evidence: Option<f64>,
}

/// What a formula is about. Within a scope, lines come in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Topic {
    /// A rule of a handshake. It is stated on the handshake's own names, even if other lines imply it.
    Interface,
    /// The states of a state machine, and its transitions.
    Machine,
    Behaviour,
    /// A value after reset, or that a signal is known.
    Reset,
    /// How long something may take.
    Timing,
    /// One signal is a copy, the opposite or a slice of another.
    Wiring,
    Constant,
}

/// A proposal that holds, and is tested.
pub struct Confirmed {
    pub proposal: Proposal,
    /// Itself, or the members of its family.
    pub members: Vec<Formula>,
    pub support: u64,
}

impl Proposal {
    /// The number of each of `tree`'s variables is that of a signal.
    pub fn over_signals(template: &str, topic: Topic, tree: &Expr, evidence: f64) -> Self {
        let (expr, signals) = tree.renumbered();
        let signals = signals.into_iter().map(SignalId::new).collect();
        Self { template: template.to_owned(), expr, signals, topic, evidence: Some(evidence) }
    }

    pub fn pinned(&self, schema: &Schema, tolerance: f64) -> Template {
        let pins = self.signals.iter().map(|&signal| (signal.index(), schema.signals[signal].kind));
        Template::pinned(self.expr.clone(), pins, tolerance)
    }
}

/// Those of `proposals` that no trace refutes and some trace tests.
pub fn confirm(
    recording: Recording<'_>,
    scanner: &mut Scanner<'_>,
    proposals: Vec<Proposal>,
) -> Result<Vec<Confirmed>> {
    let schema = recording.schema;
    let mut confirmed = Vec::new();
    for batch in &proposals.into_iter().chunks(BATCH) {
        let bind = |proposal: Proposal| {
            let members = Formula::members(&proposal.pinned(schema, recording.tolerance()), schema)?;
            Ok(Confirmed { proposal, members, support: 0 })
        };
        let batch: Vec<Confirmed> = batch.map(bind).collect::<Result<_>>()?;
        let members = batch.iter().flat_map(|open| &open.members);
        let mut supports = supports(recording, scanner, members)?.into_iter();
        for open in batch {
            let own = supports.by_ref().take(open.members.len()).collect_vec();
            let support = own.into_iter().min().unwrap_or(0);
            confirmed.extend((support > 0).then_some(Confirmed { support, ..open }));
        }
    }
    Ok(confirmed)
}

/// The instants at which each formula is tested, or 0 if it fails.
fn supports<'f>(
    recording: Recording<'_>,
    scanner: &mut Scanner<'_>,
    formulas: impl Iterator<Item = &'f Formula> + Clone,
) -> Result<Vec<u64>> {
    let question = formulas.clone().collect_vec();
    let trial = Trial::new(formulas);
    let count = trial.bindings.len();
    let of_trace = |table: &Table| {
        let mut supports = vec![0; count];
        trial.add_support(table, &mut supports)?;
        let started = Instant::now();
        let outcome = trial.run(scanner.engine, table, &scanner.progress)?;
        scanner.tally.seconds += started.elapsed().as_secs_f64();
        let mut supports = supports.into_iter().map(Some).collect_vec();
        outcome.failed.into_iter().for_each(|position| supports[position] = None);
        Ok(Tested { supports, on_gpu: outcome.on_gpu })
    };
    let tested = round(&recording.tables(trial.columns.wanted()), question, of_trace)?;
    let Tested { supports, on_gpu } = tested.unwrap_or(Tested { supports: vec![None; count], on_gpu: 0 });
    scanner.tally.scanned += count as u64;
    scanner.tally.on_gpu += on_gpu;
    Ok(supports.into_iter().map(Option::unwrap_or_default).collect())
}

/// What some traces say of some formulas.
#[derive(Serialize, Deserialize)]
struct Tested {
    /// `None` for one that fails.
    supports: Vec<Option<u64>>,
    /// The fewest verdicts that kernels gave on a trace.
    on_gpu: u64,
}

impl Merge for Tested {
    fn merge(&mut self, other: Self) {
        for (own, more) in self.supports.iter_mut().zip(other.supports) {
            *own = own.zip(more).map(|(own, more)| own + more);
        }
        self.on_gpu = self.on_gpu.min(other.on_gpu);
    }
}
