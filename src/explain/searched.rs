//! Finds the templates that a formula is an instance of, by its meaning, and what the search made of them.

use itertools::Itertools;

use super::{Obstacle, Standing};
use crate::engine::Cpu;
use crate::error::Result;
use crate::infer::{Inference, Method, Scanner};
use crate::list::Invariant;
use crate::logic::Theory;
use crate::mine::Likely;
use crate::progress::Progress;
use crate::propose::Topic;
use crate::schema::{Formula, SignalId, Signals, Speller};
use crate::score::Scorer;
use crate::space::{Candidate, DictionaryId};
use crate::template::{Goal, Variable};
use crate::traces::Recording;

/// The candidates that hold on just a formula's signals, and say what it says.
pub struct Instances<'a> {
    recording: Recording<'a>,
    likely: &'a Likely,
    signals: Signals,
    /// Each with whether it says just that. A tighter bound or a smaller set says more.
    candidates: Vec<(Candidate, bool)>,
}

impl<'a> Instances<'a> {
    pub fn of(
        recording: Recording<'a>,
        likely: &'a Likely,
        theory: &Theory<'_>,
        goal: &Formula,
        tolerance: f64,
    ) -> Result<Self> {
        let space = &likely.space;
        let mut instances = Self { recording, likely, signals: goal.signals(), candidates: Vec::new() };
        let bindings = space
            .catalog
            .dictionaries
            .indices()
            .flat_map(|dictionary| instances.bindings(dictionary))
            .collect_vec();

        // Which of them hold, and with what constants, takes two rounds over just these signals.
        let over_classes = |binding: &Candidate<SignalId>| binding.map(|_, signal| space.classes.of(signal));
        let tables = recording.tables(space.sources.clone());
        let inference = Inference { space, tables: &tables, ranges: &likely.ranges, method: Method::Scan };
        let held = inference.holding(
            &mut Scanner::new(&mut Cpu, Progress::default()),
            bindings.iter().map(over_classes).unique().collect(),
        )?;

        for binding in bindings {
            let unfitted = over_classes(&binding);
            let is_it = |held: &&Candidate| {
                held.dictionary == unfitted.dictionary && held.variables == unfitted.variables
            };
            let Some(held) = held.iter().find(is_it) else { continue };
            let named = Candidate { constants: held.constants.clone(), ..binding };
            let formula =
                Invariant::of(&space.catalog, &space.schema, named, 0).template(&space.schema, tolerance);
            let [formula] = &Formula::members(&formula, &space.schema)?[..] else { continue };

            let is_equivalent = theory.are_equivalent(formula, goal);
            let is_range =
                space.dictionary(held).typed.fit.as_ref().is_some_and(|fit| fit.goal != Goal::Equation);
            if is_equivalent || is_range && theory.implies(formula, goal) {
                instances.candidates.push((space.catalog.canonical(held.clone()), is_equivalent));
            }
        }
        // An instance that says just the same gives the better reason.
        instances.candidates.sort_by_key(|&(_, is_equivalent)| !is_equivalent);
        Ok(instances)
    }

    pub fn equivalent(&self) -> impl Iterator<Item = &Candidate> {
        self.candidates.iter().filter(|(_, is_equivalent)| *is_equivalent).map(|(candidate, _)| candidate)
    }

    /// Why none of them is in the list.
    pub fn standing(&self, speller: &Speller<'_>) -> Result<Standing> {
        let Likely { space, vocabulary, policy, regions, crowding, .. } = self.likely;
        let name = |signal: SignalId| speller.name(signal).to_owned();
        if let Some(&signal) = self
            .signals
            .iter()
            .find(|&&signal| !space.classes[space.classes.of(signal)].is_mined && self.candidates.is_empty())
        {
            let is_selected = space.schema.signals[signal].mined;
            let obstacle = if is_selected { Obstacle::InSubroutine } else { Obstacle::NotSelected };
            return Ok(Standing::NotSearched(obstacle(name(signal))));
        }
        let scorer = Scorer::new(space, vocabulary, *policy, &Cpu);
        let tables = self.recording.tables(space.sources.clone());
        let mut standings = Vec::new();
        for (candidate, _) in &self.candidates {
            let region = regions.of(space, candidate);
            let bar = region.map_or(policy.evidence(), |region| scorer.bar(candidate.dictionary, region));
            let counts = scorer.weigh(&tables, &mut [candidate.clone()], &Progress::default())?.remove(0);
            let score = scorer.judge(candidate, &counts, bar);

            let mut pairs = self.signals.iter().copied().array_combinations();
            let equal = pairs.find(|&[a, b]| space.classes.of(a) == space.classes.of(b));
            let groups = candidate.variables.iter().filter_map(|&class| space.classes[class].comparability);
            let is_constant = candidate.variables.iter().any(|&class| !space.classes[class].varies());
            standings.push(match (score.shortfall, equal) {
                (Some(shortfall), _) if is_constant => Standing::Weak(shortfall),
                _ if region.is_none() => Standing::NotSearched(Obstacle::FarApart),
                _ if !groups.into_iter().all_equal() => Standing::NotSearched(Obstacle::Incomparable),
                (Some(shortfall), _) => Standing::Weak(shortfall),
                (None, Some([a, b])) => Standing::NotSearched(Obstacle::EqualSignals(name(a), name(b))),
                _ if !regions.is_across_scopes
                    && scorer.has_unequal_widths(candidate.dictionary, &candidate.variables) =>
                {
                    Standing::NotSearched(Obstacle::Widths)
                }
                _ if let Some(shortfall) = crowding.shortfall(Topic::Behaviour, score.evidence) => {
                    Standing::Weak(shortfall)
                }
                // All that is left is a constant that `--reset` or `--when` makes one.
                _ => Standing::NotSearched(Obstacle::FixedByConditions),
            });
        }
        Ok(standings.into_iter().next().unwrap_or(Standing::NoTemplate))
    }

    /// The ways to bind a dictionary's variables to the formula's signals, each of them once.
    fn bindings(&self, dictionary: DictionaryId) -> Vec<Candidate<SignalId>> {
        let space = &self.likely.space;
        let variables = &space.catalog.template(dictionary).variables;
        let kinds = &space.catalog.dictionaries[dictionary].typed.kinds;
        let choices = |(variable, kind)| {
            let suits = |&signal: &SignalId| match variable {
                &Variable::Pinned { signal: pinned, .. } => signal.index() == pinned,
                _ => {
                    space.classes[space.classes.of(signal)].is_mined
                        && &space.schema.signals[signal].kind == kind
                }
            };
            self.signals.iter().copied().filter(suits).collect_vec()
        };
        if variables.len() != self.signals.len() {
            return Vec::new();
        }
        let keeps_text_rules = |signals: &Vec<SignalId>| {
            let is_text = signals.iter().map(|&signal| space.schema.signals[signal].is_text());
            space.catalog.dictionaries[dictionary].text_rules.admit(&is_text.collect_vec())
        };
        let bindings = variables
            .iter()
            .zip(kinds)
            .map(choices)
            .multi_cartesian_product()
            .filter(|signals| signals.iter().all_unique() && keeps_text_rules(signals));
        bindings
            .map(|signals| Candidate { dictionary, variables: signals.into(), constants: Box::default() })
            .collect()
    }
}
