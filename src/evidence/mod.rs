//! Scores a formula against chance: how often would it have failed if its signals were unrelated?
//!
//! Failures are counted where some value changes, not per instant, so that a long idle stretch is
//! one piece of evidence. Only the instants at which all its signals are known are looked at, or
//! else a signal that is seldom known would pass for a guard. The guard and each signal of the body
//! are cut loose in turn, and the one that does the least harm sets the score.

mod excerpt;
mod guards;
mod interest;
mod of_guard;
mod of_operands;
mod overlap;

pub use excerpt::excerpt;
pub use interest::{Interest, Memo};

use std::sync::{Mutex, PoisonError};

use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;

use crate::error::Result;
use crate::search::{Finding, Space, Vocabulary};
use crate::trace::Table;
use crate::value::Kind;
use crate::view::{Masks, Signals};
use guards::Guards;

/// The violations that chance must be expected to give, for their absence to mean something.
pub const THRESHOLD: f64 = 10.0;

/// Findings of fewer operands are few, and the prover needs them all as premises.
const SCREENED_OPERANDS: usize = 3;

/// Guarded candidates that the prover could take in a second or two.
const CROWD: f64 = 100_000.0;

pub struct Evidence<'a> {
    space: Space<'a>,
    /// Those of the excerpt.
    masks: Masks<'a>,
    guards: Guards<'a>,
    /// Whether some template says that two integers are equal.
    can_equate: bool,
    /// The scores of the findings that passed the screen, by dictionary and leaders.
    screened: Mutex<HashMap<(u32, Signals), f64>>,
}

impl<'a> Evidence<'a> {
    pub fn new(space: Space<'a>, vocabulary: &Vocabulary, excerpt: &'a Table) -> Result<Self> {
        let can_equate = vocabulary.relation([0, 0], Kind::Integer, false).is_some();
        Ok(Self {
            space,
            masks: Masks::new(excerpt),
            guards: Guards::new(space, excerpt)?,
            can_equate,
            screened: Mutex::default(),
        })
    }

    pub fn excerpt(&self) -> &'a Table {
        self.guards.excerpt
    }

    /// Whether there are so many guarded candidates that the weak ones must go before the prover sees
    /// them. What only they imply is then reported, so smaller jobs are weighed afterwards.
    pub fn is_crowded(&self) -> bool {
        let dictionaries = self.space.catalog.dictionaries.iter().enumerate();
        let guarded = dictionaries.filter(|&(index, _)| self.guards.of(index).is_some());
        let size = |dictionary| {
            self.space.domains(dictionary).iter().map(|domain| domain.len() as f64).product::<f64>()
        };
        guarded.map(|(_, dictionary)| size(dictionary)).sum::<f64>() > CROWD
    }

    /// The score of each finding. One below the threshold may be too high, and a false finding may get 0.
    pub fn weigh(&self, findings: &[Finding]) -> Result<Vec<f64>> {
        let findings = findings.iter().map(|finding| self.led(finding)).collect_vec();
        let screened = self.screened.lock().unwrap_or_else(PoisonError::into_inner);
        let known = |finding: &Finding| screened.get(&(finding.dictionary, finding.signals.clone())).copied();
        let others = findings.iter().filter(|finding| known(finding).is_none()).cloned().collect_vec();
        let mut others = self.weigh_leaders(&others)?.into_iter();
        Ok(findings.iter().filter_map(|finding| known(finding).or_else(|| others.next())).collect())
    }

    /// Drops the findings of many operands that have too little evidence. Most do, and they would
    /// take most of the prover's time.
    pub fn screen(&self, findings: Vec<Finding>) -> Result<Vec<Finding>> {
        let (screened, mut kept): (Vec<_>, Vec<_>) = findings.into_iter().partition(|finding| {
            self.space.dictionary(finding).typed.formula.operands.len() >= SCREENED_OPERANDS
        });
        let screened =
            screened.into_iter().map(|finding| self.space.catalog.canonical(finding)).collect_vec();
        let scores = self.weigh_leaders(&screened)?;
        let mut known = self.screened.lock().unwrap_or_else(PoisonError::into_inner);
        for (finding, score) in screened.into_iter().zip(scores).filter(|(_, score)| *score >= THRESHOLD) {
            known.insert((finding.dictionary, finding.signals.clone()), score);
            kept.push(finding);
        }
        Ok(kept)
    }

    /// The excerpt has only the leaders' columns, and a score must not depend on the spelling.
    fn led(&self, finding: &Finding) -> Finding {
        let signals = finding.signals.iter().map(|&signal| self.space.classes.leader(signal));
        self.space.catalog.canonical(Finding { signals: signals.collect(), ..finding.clone() })
    }

    fn weigh_leaders(&self, findings: &[Finding]) -> Result<Vec<f64>> {
        // The cheaper test goes first. Bodies of one signal are few, and shared by many guards.
        let has_shared_body = |finding: &Finding| {
            let guarded = self.guards.of(finding.dictionary as usize);
            guarded.map(|guarded| guarded.body.only_variable().is_some())
        };
        let mut scores = vec![f64::INFINITY; findings.len()];
        type Test = fn(&Evidence<'_>, &[&Finding]) -> Result<Vec<f64>>;
        let mut apply = |test: Test, applies: &dyn Fn(&Finding) -> bool| -> Result<()> {
            let open = (0..findings.len())
                .filter(|&at| scores[at] >= THRESHOLD && applies(&findings[at]))
                .collect_vec();
            if !open.is_empty() {
                let found = test(self, &open.iter().map(|&at| &findings[at]).collect_vec())?;
                open.into_iter().zip(found).for_each(|(at, score)| scores[at] = score.min(scores[at]));
            }
            Ok(())
        };
        apply(of_guard::weigh, &|finding| has_shared_body(finding) == Some(true))?;
        apply(of_operands::weigh, &|_| true)?;
        apply(of_guard::weigh, &|finding| has_shared_body(finding) == Some(false))?;
        Ok(scores)
    }
}

/// Positions among `items`, in runs that share a key.
fn runs<T: Sync, K: Ord + Send>(items: &[T], key: impl Fn(&T) -> K + Sync + Send) -> Vec<Vec<usize>> {
    let mut keyed: Vec<(K, usize)> = items.par_iter().map(key).zip(0..items.len()).collect();
    keyed.par_sort_unstable();
    keyed.chunk_by(|a, b| a.0 == b.0).map(|run| run.iter().map(|(_, at)| *at).collect()).collect()
}

/// Scores by position, of `len` in all. One that is missing is 0.
fn scatter(len: usize, found: Vec<Vec<(usize, f64)>>) -> Vec<f64> {
    let mut scores = vec![0.0; len];
    found.into_iter().flatten().for_each(|(at, score)| scores[at] = score);
    scores
}
