//! The steps of `--keep likely`: search each instance, weigh what holds, and reduce what has evidence.

use std::sync::Arc;
use std::time::Instant;

use foldhash::HashMap;
use itertools::Itertools;

use super::{Miner, Plan, Surveyed};
use crate::error::Result;
use crate::infer::Overview;
use crate::learn::{Instance, Learning, risks};
use crate::ledger::Ledger;
use crate::logic::Unknowns;
use crate::naming::by_preference;
use crate::policy::Policy;
use crate::propose::Confirmed;
use crate::schema::{Formula, SignalId, pinned_signals};
use crate::score::{Prospects, Score, Scorer, Shortfall, shows_clock_ratio, weigh_proposals};
use crate::select::{CrowdingBar, Selected, Selection, Weighed, assign_tiers};
use crate::space::{
    Candidate, Class, ClassId, Hierarchy, Homes, InstanceId, Region, SieveTask, Space, Vocabulary,
};
use crate::template::Interval;

/// Each may need a few columns of its own.
const WEIGHED_TOGETHER: usize = 4096;

/// A formula that holds, and what its evidence lacks.
type Weak = (Formula, Shortfall);

/// What mining found, with all that it takes to say why a formula is or is not among it.
pub struct Likely {
    pub space: Space,
    pub vocabulary: Vocabulary,
    pub policy: Policy,
    pub crowding: CrowdingBar,
    pub regions: Regions,
    /// The range of each of the space's columns.
    pub ranges: Vec<Interval>,
    pub ledger: Ledger,
    pub unknowns: Unknowns,
    /// The formulas that were tried one by one and hold, but were not judged fit for the list.
    pub weak_instances: Vec<Weak>,
    /// How many candidates were found to hold, and have too little evidence.
    pub weak: u64,
}

/// Where each candidate is searched for.
pub struct Regions {
    homes: Homes,
    /// For templates that name signals, and for all under `--across-scopes`.
    design: Arc<Region>,
    pub is_across_scopes: bool,
}

impl Regions {
    /// `None` if no instance names all its signals.
    pub fn of(&self, space: &Space, candidate: &Candidate) -> Option<&Arc<Region>> {
        if self.is_across_scopes || space.catalog.is_pinned(candidate.dictionary) {
            return Some(&self.design);
        }
        self.homes.region(self.homes.home(&candidate.variables)?)
    }

    /// The classes of each region, with their names there.
    fn instances<'s>(&self, space: &'s Space, hierarchy: &Hierarchy) -> Vec<Instance<'s>> {
        let named = |region: &Region, instance: Option<InstanceId>| {
            let classes =
                region.classes.iter().map(|&class| &space.classes[class]).filter(|class| class.is_mined);
            let with_names = classes.map(|class| {
                let own = class
                    .members
                    .iter()
                    .copied()
                    .filter(|&name| instance.is_none() || hierarchy.instance(name) == instance);
                (class, by_preference(&space.schema, own))
            });
            with_names.collect()
        };
        if self.is_across_scopes {
            return vec![named(&self.design, None)];
        }
        self.homes.regions().map(|(instance, region)| named(region, Some(instance))).collect()
    }

    fn tasks(&self, space: &Space, overview: &Overview) -> Vec<SieveTask> {
        let catalog = &space.catalog;
        let (everywhere, by_instance): (Vec<_>, Vec<_>) = catalog
            .dictionaries
            .indices()
            .partition(|&dictionary| self.is_across_scopes || catalog.is_pinned(dictionary));
        let searches = self
            .homes
            .regions()
            .map(|(_, region)| (region, &by_instance))
            .chain([(&self.design, &everywhere)]);
        let searches = searches.filter(|(_, dictionaries)| !dictionaries.is_empty());
        searches
            .flat_map(|(region, dictionaries)| {
                SieveTask::for_each(space, &overview.overlaps, region, dictionaries.iter().copied())
            })
            .collect()
    }
}

impl Miner<'_> {
    pub fn likely(&mut self, surveyed: &Surveyed<'_>) -> Result<Likely> {
        let Surveyed { recording, catalog, survey, .. } = surveyed;
        let policy = Policy::for_length(survey.instants);
        let vocabulary = Vocabulary::of(catalog)?;
        let hierarchy = Hierarchy::new(recording.schema, survey);
        let is_across_scopes = self.options.across_scopes;

        // Signals are one class only if the list will say why: that they are constant, or that they are equal.
        let space = surveyed.space(|class: &Class| {
            if vocabulary.fixed_value(class).is_some() {
                return Some(None);
            }
            let is_listed =
                vocabulary.can_equate(class.kind) && Score::of_equality(class, policy).shortfall.is_none();
            is_listed.then(|| hierarchy.reach(class.leader()).filter(|_| !is_across_scopes))
        });
        let pinned = catalog
            .templates
            .iter()
            .flat_map(pinned_signals)
            .map(|signal| space.classes.of(signal))
            .collect_vec();
        let takes_part = |class: ClassId| {
            vocabulary.fixed_value(&space.classes[class]).is_none() || pinned.contains(&class)
        };
        let regions = Regions {
            homes: Homes::new(&hierarchy, &space.classes, takes_part),
            design: Region::of_distinct(
                space.classes.iter().map(|(id, _)| id).filter(|&id| takes_part(id)).collect(),
            ),
            is_across_scopes,
        };
        tracing::info!(
            "{} classes, in {} instances that are searched",
            space.classes.len(),
            regions.homes.regions().count()
        );

        let tables = &recording.tables(space.sources.clone());
        let overview = self.overview(&space, tables)?;
        let bulk = self.bulk();
        let scorer = Scorer::new(&space, &vocabulary, policy, &*bulk);
        let Prospects { tasks, witnesses } =
            scorer.prospects(tables, regions.tasks(&space, &overview), is_across_scopes)?;
        let conditions = recording
            .conditions
            .reset
            .iter()
            .chain(&recording.conditions.when)
            .flat_map(pinned_signals)
            .collect_vec();
        let group = |signal: SignalId| survey.has_unknowns(signal).then(|| survey.mask(signal).index());
        let unknowns = Unknowns(recording.schema.signals.indices().map(group).collect());
        let selection = Selection {
            unknowns: &unknowns,
            tolerance: recording.tolerance(),
            space: &space,
            vocabulary: &vocabulary,
            hierarchy: &hierarchy,
            homes: &regions.homes,
            policy,
            conditions: &conditions,
        };

        let progress = self.job.progress.clone();
        let mut weighed = Vec::new();
        let mut weak = 0;
        let mut weighing = 0.0;
        let mut bars = HashMap::default();
        // A port is named on both sides, and what holds of ports alone is searched on one.
        let is_at_home = |region: &Region, candidate: &Candidate| {
            regions.of(&space, candidate).is_some_and(|home| std::ptr::eq(&**home, region))
        };
        let plan = Plan {
            space: &space,
            tables,
            overview: &overview,
            tasks,
            witnesses: Some(&witnesses),
            scorer: Some(&scorer),
            is_one_batch: false,
        };
        self.search(plan, is_at_home, |held| {
            let started = Instant::now();
            let mut held = catalog.normalized(held);
            let counts = scorer.weigh(tables, &mut held, &progress)?;
            for (candidate, counts) in held.into_iter().zip(counts) {
                let region = regions.of(&space, &candidate).unwrap_or(&regions.design);
                let bar = *bars
                    .entry((candidate.dictionary, Arc::as_ptr(region)))
                    .or_insert_with(|| scorer.bar(candidate.dictionary, region));
                let score = scorer.judge(&candidate, &counts, bar);
                // One that is never tested is no invariant.
                if counts.tight > 0 {
                    weak += u64::from(score.shortfall.is_some());
                    if score.shortfall.is_none() || selection.may_join_family(&candidate) {
                        weighed.push(Weighed { candidate, score, tight: counts.tight });
                    }
                }
            }
            weighing += started.elapsed().as_secs_f64();
            Ok(())
        })?;
        tracing::info!(
            "{} candidates go on to be reduced, and {weak} have too little evidence",
            weighed.len()
        );

        let instances = regions.instances(&space, &hierarchy);
        let (mut confirmed, mut weak_instances) =
            self.weighed_one_by_one(surveyed, &space, &instances, policy)?;
        let learning = Learning {
            recording: *recording,
            learners: &self.learners,
            classes: &space.classes,
            instants: space.instants,
            progress: &progress,
            bulk: &*bulk,
        };
        let proposals = learning.proposals(&instances)?;
        tracing::info!("the learners propose {} formulas", proposals.len());
        confirmed.extend(self.confirm(surveyed, proposals)?);
        let is_of_ratio = |member: &Formula| shows_clock_ratio(&space.schema, member.sources.iter().cloned());
        for held in confirmed.extract_if(.., |held| held.members.iter().any(is_of_ratio)) {
            weak_instances.extend(held.members.into_iter().map(|member| (member, Shortfall::ClockRatio)));
        }
        tracing::info!("{} that were tried one by one hold", confirmed.len());

        progress.begin("reducing", None);
        let started = Instant::now();
        let Selected { mut ledger, crowding, crowded_out } = selection.select(tables, weighed, &confirmed)?;
        for Confirmed { proposal, members, .. } in confirmed {
            if let Some(shortfall) = crowding.shortfall(proposal.topic, proposal.evidence.unwrap_or(0.0)) {
                weak_instances.extend(members.into_iter().map(|member| (member, shortfall)));
            }
        }
        weak += (crowded_out + weak_instances.len()) as u64;
        let risks = risks(*recording, &space.classes, &instances, &ledger.lines.iter().collect_vec())?;
        assign_tiers(&mut ledger.lines, &risks);
        ledger.lines.iter_mut().zip(&risks).for_each(|(line, risk)| line.risk = *risk);
        self.stats.seconds.reduce += weighing + started.elapsed().as_secs_f64();
        Ok(Likely {
            ranges: overview.ranges,
            space,
            vocabulary,
            policy,
            crowding,
            regions,
            ledger,
            unknowns,
            weak_instances,
            weak,
        })
    }

    /// The instances that hold of the templates that are tried one by one: those with evidence, and the rest.
    fn weighed_one_by_one(
        &mut self,
        surveyed: &Surveyed<'_>,
        space: &Space,
        instances: &[Instance<'_>],
        policy: Policy,
    ) -> Result<(Vec<Confirmed>, Vec<Weak>)> {
        let leaders = |instance: &Instance<'_>| instance.iter().map(|(class, _)| class.leader()).collect();
        let held = self.one_by_one(surveyed, &instances.iter().map(leaders).collect_vec())?;
        let mut strong = Vec::new();
        let mut weak = Vec::new();
        for batch in &held.into_iter().chunks(WEIGHED_TOGETHER) {
            let batch = batch.collect_vec();
            let proposals = batch.iter().map(|held| &held.proposal).collect_vec();
            let scores = weigh_proposals(surveyed.recording, &space.classes, policy, &proposals)?;
            for (mut held, score) in batch.into_iter().zip(scores) {
                held.proposal.evidence = Some(score.evidence);
                match score.shortfall {
                    Some(shortfall) => {
                        weak.extend(held.members.into_iter().map(|member| (member, shortfall)))
                    }
                    None => strong.push(held),
                }
            }
        }
        Ok((strong, weak))
    }
}
