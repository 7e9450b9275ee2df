//! `--keep likely`: the candidates with evidence, less those that follow from the rest.
//!
//! Weighing comes first, so only what has evidence can be a premise. Whatever is left out here follows from
//! lines of the list.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use index_vec::IndexVec;
use itertools::Itertools;
use rayon::prelude::*;

use super::thin::thin;
use super::{CrowdingBar, Line, families, forms, rank};
use crate::error::Result;
use crate::ledger::{Entry, EntryId, Fate, Ledger};
use crate::list::{Invariant, Wording};
use crate::logic::{Effort, Unknowns, Weakness};
use crate::naming::{by_preference, is_next_state, likeness, words};
use crate::policy::Policy;
use crate::propose::{Confirmed, Topic};
use crate::round::Tables;
use crate::schema::SignalId;
use crate::score::Score;
use crate::space::{
    Candidate, Class, ClassId, Covers, Hierarchy, Homes, InstanceId, Meanings, Reducer, Space, Stated,
    Vocabulary,
};
use crate::template::syntax::{Function, Head, Infix, Pattern};
use crate::template::{Binary, Comparison, Op};
use crate::trace::Shape;

/// The steps in which shares are told apart, where they decide an order.
const STEPS: f64 = 1e9;

/// A candidate that holds, and what weighing found of it.
pub struct Weighed {
    pub candidate: Candidate,
    pub score: Score,
    /// The instants at which just one of its literals is true.
    pub tight: u64,
}

pub struct Selection<'a> {
    pub space: &'a Space,
    pub vocabulary: &'a Vocabulary,
    pub hierarchy: &'a Hierarchy,
    pub homes: &'a Homes,
    pub policy: Policy,
    pub unknowns: &'a Unknowns,
    pub tolerance: f64,
    /// The signals that `--reset` and `--when` read. That they are constant where those allow is no news.
    pub conditions: &'a [SignalId],
}

pub struct Selected {
    pub ledger: Ledger,
    pub crowding: CrowdingBar,
    /// How many of the weighed candidates passed the usual bar, and not that one.
    pub crowded_out: usize,
}

/// What a list is chosen from.
struct Held<'a> {
    weighed: &'a IndexVec<EntryId, Weighed>,
    by_home: BTreeMap<Home, Vec<EntryId>>,
    covers: Covers<'a>,
    confirmed: &'a [Confirmed],
}

/// The instance that a candidate belongs to. Those of none, which relate distant signals, come last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Home {
    Instance(InstanceId),
    Design,
}

/// The best name that an instance has for each of its classes.
type BestNames = HashMap<ClassId, SignalId>;

/// One instance's lines, before they are thinned and merged into families.
struct Draft {
    names: BestNames,
    lines: Vec<Line>,
    exclusions: Vec<Line>,
}

impl Selection<'_> {
    /// Whether a candidate with too little evidence is still of use, as part of a family.
    pub fn may_join_family(&self, candidate: &Candidate) -> bool {
        Some(candidate.dictionary) == self.vocabulary.exclusion
    }

    /// `weighed` are the candidates with evidence, and those that may join a family. `confirmed` were proposed
    /// one by one, and have evidence too.
    pub fn select(
        &self,
        tables: &dyn Tables,
        mut weighed: Vec<Weighed>,
        confirmed: &[Confirmed],
    ) -> Result<Selected> {
        let catalog = &self.space.catalog;
        weighed.sort_unstable_by(|a, b| catalog.order(&a.candidate).cmp(&catalog.order(&b.candidate)));
        let weighed: IndexVec<EntryId, Weighed> = weighed.into();
        let covers =
            Covers::of_candidates(self.space, tables, weighed.iter().map(|weighed| &weighed.candidate))?;
        let home = |&id: &EntryId| self.home(&weighed[id].candidate.variables);
        let by_home = weighed.indices().into_group_map_by(home).into_iter().collect();
        let held = Held { weighed: &weighed, by_home, covers, confirmed };

        let signals = self.space.schema.signals.iter().filter(|signal| signal.mined).count();
        let mut crowding = CrowdingBar::default();
        let (mut fates, lines) = loop {
            let (fates, lines) = self.lines(&held, crowding)?;
            match crowding.raised(&lines, signals) {
                Some(higher) => crowding = higher,
                None => break (fates, lines),
            }
            tracing::info!("{} lines are too many; trying {crowding:?}", lines.len());
        };
        drop(held);

        let lines = rank::rank(self.space, self.hierarchy, lines);
        for (position, line) in lines.iter().enumerate() {
            line.entries.iter().for_each(|&id| fates[id] = Fate::Reported { line: position });
        }
        let crowded_out = weighed
            .iter()
            .filter(|weighed| weighed.score.shortfall.is_none() && !self.is_strong(weighed, crowding))
            .count();
        let mut candidates = weighed.into_iter().map(|weighed| weighed.candidate);
        let entries = fates.into_iter().map(|fate| Entry { candidate: candidates.next(), fate });
        let lines = lines.into_iter().map(|line| self.finished(line.invariant));
        Ok(Selected { ledger: Ledger::new(entries.collect(), lines.collect()), crowding, crowded_out })
    }

    fn is_strong(&self, Weighed { candidate, score, .. }: &Weighed, crowding: CrowdingBar) -> bool {
        score.shortfall.is_none() && crowding.admits(self.topic(candidate), score.evidence)
    }

    /// The fate of each entry, and the lines, which have no ranks yet.
    fn lines(&self, held: &Held<'_>, crowding: CrowdingBar) -> Result<(IndexVec<EntryId, Fate>, Vec<Line>)> {
        let Held { weighed, by_home, covers, confirmed } = held;
        let support =
            |id: EntryId| covers.support(covers.id(self.space.bind(&weighed[id].candidate).columns));
        let mut fates = self.reduce(held, crowding);

        let mut drafts: BTreeMap<Home, Draft> = BTreeMap::new();
        for (&home, ids) in by_home {
            let draft = drafts.entry(home).or_insert_with(|| self.draft(home));
            let line = |&id: &EntryId| self.line(id, &weighed[id], support(id), &draft.names);
            draft.lines =
                ids.iter().filter(|&&id| matches!(fates[id], Fate::Reported { .. })).map(line).collect();
            // A family also takes in the exclusions that are weak, or that follow from other lines.
            draft.exclusions =
                ids.iter().filter(|&&id| self.may_join_family(&weighed[id].candidate)).map(line).collect();
        }
        let mut unguarded = Vec::new();
        let has_room =
            |held: &&Confirmed| crowding.admits(held.proposal.topic, held.proposal.evidence.unwrap_or(0.0));
        for held in confirmed.iter().filter(has_room) {
            let id = fates.push(Fate::Reported { line: 0 });
            let classes =
                held.proposal.signals.iter().map(|&signal| self.space.classes.of(signal)).collect_vec();
            let home = self.home(&classes);
            let draft = drafts.entry(home).or_insert_with(|| self.draft(home));
            // That one name is known says nothing of another, so each has a line and none follows from others.
            let is_known = held.proposal.expr.head == Head::Call(Function::Known);
            let line = self.proposed_line(id, held, (!is_known).then_some(&draft.names));
            if is_known { &mut unguarded } else { &mut draft.lines }.push(line);
        }

        let drafts = drafts.into_values().collect_vec();
        let thinned = drafts
            .par_iter()
            .with_max_len(1)
            .map(|draft| thin(self.space, self.unknowns, self.tolerance, &draft.lines));
        let thinned: Vec<_> = thinned.collect::<Result<_>>()?;
        let mut lines = self.definitions();
        lines.extend(families::merge(&self.space.schema, self.policy, unguarded, &[]));
        for (draft, grounds) in drafts.into_iter().zip(thinned) {
            let mut kept = Vec::new();
            for (line, grounds) in draft.lines.iter().zip(grounds) {
                match grounds {
                    Some(by) => {
                        fates[line.entries[0]] =
                            Fate::Implied { by: by.iter().map(|&at| draft.lines[at].entries[0]).collect() }
                    }
                    None => kept.push(line.clone()),
                }
            }
            lines.extend(families::merge(&self.space.schema, self.policy, kept, &draft.exclusions));
        }
        // Only a family of exclusions, which may be made of weak ones, can be under the bar.
        lines.retain(|line| crowding.admits(line.topic, line.strength));
        Ok((fates, lines))
    }

    fn home(&self, classes: &[ClassId]) -> Home {
        self.homes.home(classes).map_or(Home::Design, Home::Instance)
    }

    fn draft(&self, home: Home) -> Draft {
        Draft { names: self.names_in(home), lines: Vec::new(), exclusions: Vec::new() }
    }

    fn name(&self, class: ClassId, names: &BestNames) -> SignalId {
        names.get(&class).copied().unwrap_or_else(|| self.best_name(class))
    }

    fn line(
        &self,
        id: EntryId,
        Weighed { candidate, score, .. }: &Weighed,
        support: u64,
        names: &BestNames,
    ) -> Line {
        let Space { catalog, schema, .. } = self.space;
        let named = catalog.canonical(candidate.map(|_, class| self.name(class, names)));
        let Invariant { wording, signals, support, .. } = Invariant::of(catalog, schema, named, support);
        let wording =
            Arc::new(Wording::new(&wording.template, forms::plainest(&wording.expr, schema, &signals)));
        let invariant =
            Invariant { evidence: Some(score.evidence), ..Invariant::new(wording, signals, support) };
        self.new_line(id, invariant, self.topic(candidate))
    }

    /// With no `names`, or for the rule of an interface, its signals stay as they were proposed.
    fn proposed_line(&self, id: EntryId, held: &Confirmed, names: Option<&BestNames>) -> Line {
        let Space { schema, classes, .. } = self.space;
        let mut proposal = held.proposal.clone();
        let topic = proposal.topic;
        if let Some(names) = names.filter(|_| topic != Topic::Interface) {
            let is_leader = |signal: &&mut SignalId| classes[classes.of(**signal)].leader() == **signal;
            proposal
                .signals
                .iter_mut()
                .filter(is_leader)
                .for_each(|signal| *signal = self.name(classes.of(*signal), names));
        }
        proposal.expr = forms::plainest(&proposal.expr, schema, &proposal.signals);
        self.new_line(id, Invariant::proposed(schema, proposal, held.support), topic)
    }

    fn new_line(&self, id: EntryId, invariant: Invariant, topic: Topic) -> Line {
        let expr = &invariant.wording.expr;
        let is_delay = expr.size() == 4
            && expr.head == Head::Infix(Infix::Equal)
            && expr.args[1].head == Head::Call(Function::Past);
        let takes_input = is_delay
            && invariant
                .signals
                .iter()
                .any(|&signal| is_next_state(self.space.schema.signals[signal].leaf()));
        let topic = if takes_input { Topic::Wiring } else { topic };
        Line { strength: invariant.evidence.unwrap_or(0.0), invariant, entries: [id].into(), topic }
    }

    /// A design's wide constants read best in hexadecimal.
    fn finished(&self, mut invariant: Invariant) -> Invariant {
        if self.space.schema.shape == Shape::Waveform {
            let Wording { template, expr, .. } = &*invariant.wording;
            invariant.wording = Arc::new(Wording {
                pattern: Pattern::in_hexadecimal(expr),
                ..Wording::new(template, expr.clone())
            });
        }
        invariant
    }

    /// Reduces each instance's candidates, with what deeper instances have kept about its signals as given.
    fn reduce(
        &self,
        Held { weighed, by_home, covers, .. }: &Held<'_>,
        crowding: CrowdingBar,
    ) -> IndexVec<EntryId, Fate> {
        let meanings = Meanings::plain(self.space);
        let mut reducer = Reducer::new(self.space, &meanings, covers, Effort::Thorough);
        let mut fates: IndexVec<EntryId, Fate> = weighed.iter().map(|_| Fate::Weak).collect();
        let words_of =
            |(class, _)| words(self.space.schema.signals[self.best_name(class)].leaf()).collect_vec();
        let words: IndexVec<ClassId, Vec<String>> = self.space.classes.iter().map(words_of).collect();
        let mut kept: Vec<(EntryId, Stated)> = Vec::new();
        // For each instance, the positions in `kept` of those whose signals it names too.
        let mut inherited: HashMap<InstanceId, Vec<usize>> = HashMap::default();

        for (&home, ids) in by_home {
            let strong = ids.iter().filter(|&&id| self.is_strong(&weighed[id], crowding));
            let open = strong.map(|&id| (id, reducer.state(weighed[id].candidate.clone()))).collect_vec();
            let given = match home {
                Home::Instance(instance) => inherited
                    .remove(&instance)
                    .unwrap_or_default()
                    .into_iter()
                    .map(|at| &kept[at])
                    .collect_vec(),
                Home::Design => kept.iter().collect(),
            };
            let numbered = given.iter().copied().chain(&open).map(|(id, _)| *id).collect_vec();
            open.iter().for_each(|(id, _)| fates[*id] = Fate::Reported { line: 0 });

            // Where `a -> b` and `b -> c` give `a -> c`, that has the slack of both, so it comes after them.
            let priority = |index: usize, weakness: Weakness| {
                let (id, stated) = &open[index];
                let slack = 1.0 - weighed[*id].tight as f64 / covers.support(stated.cover).max(1) as f64;
                // Of two that say the same, the one on ports, and then on like names, is an interface's rule.
                let classes = &stated.candidate.variables;
                let internals = classes.iter().filter(|&&class| !self.has_port(class)).count();
                let alike = likeness(&classes.iter().map(|&class| &words[class][..]).collect_vec());
                (weakness.with_span((slack * STEPS) as usize), internals, Reverse((alike * STEPS) as usize))
            };
            let given = given.iter().map(|(_, stated)| stated).collect_vec();
            reducer.reduce(
                &given,
                &open.iter().map(|(_, stated)| stated).collect_vec(),
                priority,
                |index, premises| {
                    fates[open[index].0] =
                        Fate::Implied { by: premises.iter().map(|claim| numbered[claim.index()]).collect() };
                },
            );

            for (id, stated) in open.into_iter().filter(|(id, _)| matches!(fates[*id], Fate::Reported { .. }))
            {
                let others = self.homes.naming(&stated.candidate.variables).skip(1);
                others.for_each(|instance| inherited.entry(instance).or_default().push(kept.len()));
                kept.push((id, stated));
            }
        }
        fates
    }

    fn has_port(&self, class: ClassId) -> bool {
        let is_port = |&signal: &SignalId| {
            self.space.schema.signals[signal].is_port || self.hierarchy.is_seen_outside(signal)
        };
        self.space.classes[class].members.iter().any(is_port)
    }

    fn names_in(&self, home: Home) -> BestNames {
        let Home::Instance(instance) = home else { return HashMap::default() };
        let by_class = self.hierarchy.instances[instance]
            .signals
            .iter()
            .copied()
            .into_group_map_by(|&signal| self.space.classes.of(signal));
        by_class
            .into_iter()
            .map(|(class, signals)| (class, by_preference(&self.space.schema, signals.into_iter())[0]))
            .collect()
    }

    fn best_name(&self, class: ClassId) -> SignalId {
        by_preference(&self.space.schema, self.space.classes[class].members.iter().copied())[0]
    }

    fn topic(&self, candidate: &Candidate) -> Topic {
        let typed = &self.space.dictionary(candidate).typed;
        let program = &typed.formula.program;
        // An equation of two signals that only shifts and cuts them by fixed amounts.
        let mut reads_signal: Vec<bool> = Vec::new();
        let mut only_selects = typed.fit.is_none() && typed.formula.depth() == 0 && program.inputs.len() == 2;
        for (id, node) in program.nodes.iter().enumerate() {
            reads_signal.push(
                matches!(node.op, Op::Input(_))
                    || node.op.operands().iter().any(|&operand| reads_signal[operand]),
            );
            only_selects &= match node.op {
                Op::Binary(Binary::Compare(Comparison::Equal), ..) => id == program.root(),
                Op::Binary(Binary::ShiftRight | Binary::Wrap | Binary::Signed, _, amount) => {
                    !reads_signal[amount]
                }
                Op::Input(_) => true,
                _ => !reads_signal[id],
            };
        }
        if !candidate.variables.iter().any(|&class| self.space.classes[class].varies()) {
            Topic::Constant
        } else if only_selects || self.vocabulary.is_link(candidate.dictionary) {
            Topic::Wiring
        } else {
            Topic::Behaviour
        }
    }

    /// The lines that say which signals are constant, and which are one class.
    fn definitions(&self) -> Vec<Line> {
        let mut lines = Vec::new();
        for (_, class) in self.space.classes.iter().filter(|(_, class)| class.is_mined) {
            let (candidates, score, topic) = match self.vocabulary.fixed_value(class) {
                Some(value) => {
                    let news = class.members.iter().filter(|member| !self.conditions.contains(member));
                    let constants = news.filter_map(|&member| self.vocabulary.constant(member, &value));
                    (constants.collect_vec(), Score::of_constant(class, self.policy), Topic::Constant)
                }
                None => {
                    let equalities = self
                        .links(class)
                        .into_iter()
                        .filter_map(|pair| self.vocabulary.relation(pair, class.kind, false));
                    (equalities.collect_vec(), Score::of_equality(class, self.policy), Topic::Wiring)
                }
            };
            let line = |candidate: Candidate<SignalId>| {
                let candidate = self.space.catalog.canonical(candidate);
                let invariant =
                    Invariant::of(&self.space.catalog, &self.space.schema, candidate, class.summary.known);
                Line {
                    invariant: Invariant { evidence: Some(score.evidence), ..invariant },
                    entries: Default::default(),
                    topic,
                    strength: score.evidence,
                }
            };
            lines.extend(candidates.into_iter().filter(|_| score.shortfall.is_none()).map(line));
        }
        lines
    }

    /// Pairs that tie all of a class's signals together: each to the best name of its instance, and that to
    /// the best name of the instance around it.
    fn links(&self, class: &Class) -> Vec<[SignalId; 2]> {
        let signals = by_preference(&self.space.schema, class.members.iter().copied());
        let mut best: HashMap<Option<InstanceId>, SignalId> = HashMap::default();
        let mut links = Vec::new();
        for &signal in &signals {
            let instance = self.hierarchy.instance(signal);
            let parent = instance.and_then(|instance| self.hierarchy.instances[instance].parent);
            let nearest = best.get(&instance).or(best.get(&parent)).copied().unwrap_or(signals[0]);
            links.extend((nearest != signal).then_some([nearest, signal]));
            best.entry(instance).or_insert(signal);
        }
        links
    }
}
