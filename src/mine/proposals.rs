//! The steps for what is tried one by one: the learners' proposals, and templates that no sieve can search.

use foldhash::HashSet;
use itertools::Itertools;

use super::{DEFAULT_MAX_CANDIDATES, Miner, Surveyed};
use crate::error::{Result, bail};
use crate::infer::Scanner;
use crate::list::Invariant;
use crate::propose::{Confirmed, Instances, Proposal, confirm};
use crate::schema::{SignalId, Signals};

/// One such candidate costs about as much as this many in the sieve.
const WORK_PER_CANDIDATE: f64 = 1000.0;
/// The bindings whose constants are found in the same rounds.
const BATCH: usize = 2048;

impl Miner<'_> {
    /// The instances that hold, of the templates that are tried one by one. The signals of each come from one of
    /// the `pools`.
    pub(super) fn one_by_one(
        &mut self,
        surveyed: &Surveyed<'_>,
        pools: &[Vec<SignalId>],
    ) -> Result<Vec<Confirmed>> {
        let recording = surveyed.recording;
        let limit = self.options.max_candidates.unwrap_or(DEFAULT_MAX_CANDIDATES);
        let mut confirmed = Vec::new();
        for template in &surveyed.one_by_one {
            let instances = Instances { recording, template };
            let of_pool = |pool: &Vec<SignalId>| {
                instances.choices(pool).iter().map(|choices| choices.len() as f64).product::<f64>()
            };
            let candidates: f64 = pools.iter().map(of_pool).sum();
            if candidates * WORK_PER_CANDIDATE > limit as f64 {
                bail!(
                    "`{}` has {candidates:.1e} candidates that each need columns of their own, which is more work than --max-candidates ({limit}) allows\n\
                     narrow it with --signals or --exclude, name some of its signals, or raise --max-candidates",
                    template.name
                );
            }
            self.stats.candidates = self.stats.candidates.saturating_add(candidates as u64);
            self.job.progress.begin("trying", None);

            let mut seen: HashSet<Signals> = HashSet::default();
            let bindings = pools.iter().flat_map(|pool| instances.bindings(pool));
            for batch in
                &bindings.filter(|binding| pools.len() == 1 || seen.insert(binding.clone())).chunks(BATCH)
            {
                confirmed.extend(self.confirm(surveyed, instances.proposals(batch)?)?);
            }
        }
        Ok(confirmed)
    }

    /// Those of `--keep all` and `minimal`.
    pub(super) fn every_one_by_one(&mut self, surveyed: &Surveyed<'_>) -> Result<Vec<Invariant>> {
        let schema = surveyed.recording.schema;
        let mined = schema.signals.indices().filter(|&signal| schema.signals[signal].mined).collect();
        let confirmed = self.one_by_one(surveyed, &[mined])?;
        let invariants = confirmed.into_iter().map(|it| Invariant::proposed(schema, it.proposal, it.support));
        Ok(invariants
            .unique_by(|invariant| (invariant.wording.pattern.clone(), invariant.signals.clone()))
            .collect())
    }

    pub(super) fn confirm(
        &mut self,
        surveyed: &Surveyed<'_>,
        proposals: Vec<Proposal>,
    ) -> Result<Vec<Confirmed>> {
        let Some(chosen) = &mut self.engine else { return Ok(Vec::new()) };
        let mut scanner = Scanner::new(&mut *chosen.engine, self.job.progress.clone());
        self.job.progress.begin("confirming", None);
        let confirmed = confirm(surveyed.recording, &mut scanner, proposals)?;
        self.stats.add(scanner.tally);
        Ok(confirmed)
    }
}
