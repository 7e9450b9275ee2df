//! Explains each signal: by a decision list that gives its value at every instant, or else by rules that each
//! give it under a guard.

use itertools::Itertools;
use rayon::prelude::*;

use super::conditions::{Condition, Conditions, Tense};
use super::search::{Guard, Problem, Searcher, count_occasions};
use super::signals::{Flag, Net, Number, Scope, of_past, spread};
use super::values::{Assignment, Form, assignments};
use crate::bits;
use crate::derive::Truth;
use crate::engine::bulk::{ConditionId, Ranker};
use crate::naming::is_next_state;
use crate::policy::learn::*;
use crate::propose::{Proposal, Topic};
use crate::schema::SignalId;
use crate::template::MAX_MEMBERS;
use crate::template::syntax::build::{self, Tree};
use crate::template::syntax::{Function, Head, Infix};
use crate::value::Value;

/// The rules for one signal.
#[derive(Default)]
pub struct Explanation {
    pub proposals: Vec<Proposal>,
    /// The share of its changes that follow from the instant before, as a register's do.
    pub foretold: f64,
    /// Whether it is another signal, an instant later.
    pub is_delayed_copy: bool,
}

#[derive(Clone, Copy)]
pub struct Explainer<'a> {
    pub scope: &'a Scope<'a>,
    pub conditions: &'a Conditions,
    pub ranker: &'a dyn Ranker,
}

/// A body, and the instants that rules for it are to cover.
pub struct Target<'a> {
    pub truth: &'a Truth,
    pub wanted: Vec<u64>,
    pub news: &'a [u64],
}

impl Explainer<'_> {
    /// For each signal that `is_wanted`.
    pub fn all(&self, is_wanted: impl Fn(&Net) -> bool + Sync) -> Vec<(SignalId, Explanation)> {
        let Scope { flags, numbers, .. } = self.scope;
        let flags = flags.par_iter().with_max_len(1).filter(|flag| is_wanted(&flag.net));
        let numbers = numbers.par_iter().with_max_len(1).filter(|number| is_wanted(&number.net));
        let flags = flags.map(|flag| (flag.net.id, self.flag(flag)));
        flags.chain(numbers.map(|number| (number.net.id, self.number(number)))).collect()
    }

    /// Guards that together cover as much as they can of what the target wants, which they leave uncovered.
    pub fn cover(&self, target: &mut Target<'_>, allowed: &[u64], most_conditions: usize) -> Vec<Guard> {
        let mut guards = Vec::new();
        let total = bits::count(&target.wanted) as f64;
        while guards.len() < RULES_OF_A_BODY {
            let Target { truth, wanted, news } = &*target;
            let problem = Problem {
                holds: &truth.yes,
                fails: &truth.no,
                wanted,
                news,
                allowed,
                most_conditions,
                thrift: THRIFT,
            };
            let Some(guard) = self.best(problem) else { break };
            // A long guard for a small share is most often one case of a rule that the conditions cannot say.
            let is_long = guard.conditions.len() >= CONDITIONS_OF_A_GUARD;
            if is_long && (bits::count_both(wanted, &guard.fires) as f64) < SHARE_OF_A_LONG_GUARD * total {
                break;
            }
            target.wanted = bits::without(&target.wanted, &guard.fires);
            guards.push(guard);
        }
        guards
    }

    fn best(&self, problem: Problem<'_>) -> Option<Guard> {
        Searcher { conditions: self.conditions, ranker: self.ranker, problem }.best()
    }

    /// The conditions of a tense, but for those that read the signal's present value.
    pub fn allowed(&self, tense: Tense, net: &Net) -> Vec<u64> {
        self.conditions.choose(tense, |condition| condition.delay > 0 || !condition.signals.contains(&net.id))
    }

    fn flag(&self, flag: &Flag) -> Explanation {
        let level = |value: bool, delay: usize| {
            let Truth { yes, no } = flag.now.clone();
            let truth = if value { Truth { yes, no } } else { Truth { yes: no, no: yes } };
            Assignment {
                value: build::literal(Value::Bool(value)),
                delay,
                form: Form::Constant,
                body: flag.literal(value),
                truth,
            }
        };
        let mut explanation =
            self.explain(&flag.net, None, [0, 1].map(|delay| vec![level(true, delay), level(false, delay)]));

        if flag.net.is_next_state {
            return explanation;
        }
        // One rule that it holds its value says as much as two for its two levels.
        let body = build::call(Function::Stable, [flag.net.tree()]);
        let truth = self.scope.study.truth(&body);
        let allowed =
            self.conditions.choose(Tense::Past, |condition| !condition.signals.contains(&flag.net.id));
        let mut target = Target { wanted: truth.yes.clone(), truth: &truth, news: &flag.net.changes };
        for guard in self.cover(&mut target, &allowed, 1) {
            let is_held_at = |level: &[u64]| {
                count_occasions(&bits::both(&guard.fires, level), &flag.net.changes) >= OCCASIONS as f64
            };
            if is_held_at(&flag.now.yes) && is_held_at(&flag.now.no) {
                explanation.proposals.push(self.rule(Form::Hold.template(), &guard, body.clone()));
            }
        }
        explanation
    }

    fn number(&self, number: &Number) -> Explanation {
        let mut explanation = self.explain(
            &number.net,
            Some(number),
            [0, 1].map(|delay| assignments(self.scope, number, delay)),
        );
        explanation.proposals.extend(self.legal_values(number).filter(|_| !number.net.is_next_state));
        if number.is_packed() && !self.scope.is_named(&number.net, super::machines::HINTS) {
            explanation.proposals.extend((0..number.width).flat_map(|bit| self.bit(number, bit)));
        }
        explanation
    }

    /// A set that is too large for a template, and is no mere range.
    fn legal_values(&self, number: &Number) -> Option<Proposal> {
        let rarest = number
            .values
            .last()
            .map(|&(_, arrivals)| arrivals)
            .filter(|&arrivals| arrivals >= 2 * OCCASIONS)?;
        let values = number.values.iter().map(|&(value, _)| value).sorted().collect_vec();
        let has_gaps = values[values.len() - 1] - values[0] >= values.len() as u64;
        let set = build::one_of(
            number.net.tree(),
            values.iter().map(|&value| number.literal(value, self.scope.study)),
        );
        (has_gaps && (MAX_MEMBERS + 1..=FEW_VALUES / 2).contains(&values.len()))
            .then(|| Proposal::over_signals("legal_values", Topic::Behaviour, &set, rarest as f64))
    }

    /// The rules for the two levels of one bit of a packed bus.
    fn bit(&self, number: &Number, bit: u32) -> Vec<Proposal> {
        let body = build::node(Head::Bits, [number.net.tree(), build::int(bit)]);
        let truth = self.scope.study.truth(&body);
        let changes = self.scope.study.truth(&build::call(Function::Stable, [body.clone()])).no;
        let opposite = Truth { yes: truth.no.clone(), no: truth.yes.clone() };
        let mut proposals = Vec::new();
        for (body, truth) in [(body.clone(), &truth), (build::not(body), &opposite)] {
            for tense in
                [Tense::Present, Tense::Past].into_iter().take(if number.net.is_next_state { 1 } else { 2 })
            {
                let mut target = Target { truth, wanted: truth.yes.clone(), news: &changes };
                // A guard that fixes the whole bus has a rule that says so.
                let guards = self.cover(&mut target, &self.allowed(tense, &number.net), 2);
                let is_of_flags =
                    |guard: &&Guard| guard.conditions.iter().all(|&id| self.conditions.get(id).is_bit());
                let own = guards
                    .iter()
                    .filter(is_of_flags)
                    .filter(|guard| variety(number, &guard.fires) > 2)
                    .take(2);
                proposals.extend(own.map(|guard| self.rule("bit_when", guard, body.clone())));
            }
        }
        proposals
    }

    /// `assignments` are those from the present, and those from the instant before.
    fn explain(&self, net: &Net, number: Option<&Number>, assignments: [Vec<Assignment>; 2]) -> Explanation {
        let mut explanation = Explanation::default();
        let mut unexplained = net.changes.clone();
        for (tense, assignments) in [Tense::Past, Tense::Present].into_iter().zip(assignments.iter().rev()) {
            if tense == Tense::Past && net.is_next_state {
                continue;
            }
            let allowed = self.allowed(tense, net);
            let mut left = net.changes.clone();
            if let Some(list) = self.decision_list(net, assignments, &allowed) {
                explanation.proposals.push(list);
                left.fill(0);
            } else {
                for assignment in assignments {
                    for guard in self.guards(net, number, assignment, tense, &allowed) {
                        left = bits::without(&left, &guard.fires);
                        explanation.proposals.push(self.rule(
                            assignment.form.template(),
                            &guard,
                            assignment.body.clone(),
                        ));
                    }
                }
            }
            if tense == Tense::Past {
                explanation.foretold = 1.0 - bits::count(&left) as f64 / net.change_count().max(1) as f64;
                explanation.is_delayed_copy = explanation.proposals.iter().any(is_delay);
            }
            bits::retain(&mut unexplained, &left);

            // A register that only takes its input has its rules on that wire.
            if tense == Tense::Past && explanation.proposals.iter().any(|proposal| self.only_delays(proposal))
            {
                return explanation;
            }
        }
        if net.is_next_state {
            return explanation;
        }

        // What neither instant explains alone, the two may together.
        let allowed = self.allowed(Tense::Both, net);
        for assignment in assignments[1].iter().filter(|assignment| assignment.form != Form::Hold) {
            let mut target = Target {
                truth: &assignment.truth,
                wanted: bits::both(&unexplained, &assignment.truth.yes),
                news: &net.changes,
            };
            let changes = bits::count_both(&net.changes, &assignment.truth.yes);
            let guards = self.cover(&mut target, &allowed, CONDITIONS_OF_A_GUARD);
            let is_major = |guard: &&Guard| 2 * bits::count_both(&guard.fires, &unexplained) > changes;
            let telling =
                guards.iter().filter(is_major).filter(|guard| is_telling(number, assignment, guard));
            explanation.proposals.extend(
                telling.map(|guard| self.rule(assignment.form.template(), guard, assignment.body.clone())),
            );
        }
        explanation
    }

    fn only_delays(&self, proposal: &Proposal) -> bool {
        let is_input = |signal: SignalId| is_next_state(self.scope.study.schema.signals[signal].leaf());
        is_delay(proposal) && is_input(proposal.signals[1])
    }

    fn guards(
        &self,
        net: &Net,
        number: Option<&Number>,
        assignment: &Assignment,
        tense: Tense,
        allowed: &[u64],
    ) -> Vec<Guard> {
        let truth = &assignment.truth;
        // What makes a signal change comes first, or the many instants at which it rests would drown that out.
        let changes = bits::both(&truth.yes, &net.changes);
        let focuses = match (assignment.form, tense) {
            (Form::Constant, Tense::Past) if number.is_none() => vec![changes, truth.yes.clone()],
            (Form::Hold, _) | (Form::Constant, Tense::Present) => vec![truth.yes.clone()],
            _ => vec![changes],
        };
        let mut guards: Vec<Guard> = Vec::new();
        for focus in focuses {
            let wanted = guards.iter().fold(focus, |wanted, guard| bits::without(&wanted, &guard.fires));
            let mut target = Target { truth, wanted, news: &net.changes };
            guards.extend(self.cover(&mut target, allowed, CONDITIONS_OF_A_GUARD));
        }
        guards.retain(|guard| is_telling(number, assignment, guard));
        guards
    }

    fn rule(&self, template: &str, guard: &Guard, body: Tree) -> Proposal {
        let is_of_flags =
            matches!(body.head, Head::Variable(_) | Head::Prefix(_)) && template == Form::Constant.template();
        let rule = self.conditions.rule(None, &guard.conditions, body);
        Proposal::over_signals(
            if is_of_flags { "flag_when" } else { template },
            Topic::Behaviour,
            &rule,
            guard.evidence,
        )
    }

    /// `net == (a ? x : b ? y : z)`, if a few branches account for every instant.
    fn decision_list(&self, net: &Net, assignments: &[Assignment], allowed: &[u64]) -> Option<Proposal> {
        let study = self.scope.study;
        let first = assignments.first()?;
        let is_flag = matches!(first.value.head, Head::Literal(Value::Bool(_)));
        let known =
            bits::union(study.len, assignments.iter().flat_map(|each| [&each.truth.yes[..], &each.truth.no]));
        let explained = bits::union(study.len, assignments.iter().map(|each| &each.truth.yes[..]));
        (explained == known).then_some(())?;

        let mut room = match (is_flag, first.delay) {
            (true, 0) => CONDITIONS_OF_A_FLAG,
            (true, _) => CONDITIONS_OF_A_FLAG + 2,
            _ => CONDITIONS_OF_A_LIST,
        };
        let mut left = known.clone();
        let mut branches: Vec<(Guard, &Assignment)> = Vec::new();
        let default = loop {
            if let Some(default) = assignments.iter().find(|each| !bits::meet(&left, &each.truth.no)) {
                break default;
            }
            // A branch is for the instants that no other value explains. It is worth the share of those that
            // it takes, so that a rare value such as that of a clear can lead.
            let branch = |place: usize| {
                let Assignment { truth, form, .. } = &assignments[place];
                let [holds, fails] = [&truth.yes, &truth.no].map(|instants| bits::both(instants, &left));
                let others = assignments.iter().enumerate().filter(|&(other, _)| other != place);
                let wanted =
                    others.fold(holds.clone(), |wanted, (_, other)| bits::without(&wanted, &other.truth.yes));
                let problem = Problem {
                    holds: &holds,
                    fails: &fails,
                    wanted: &wanted,
                    news: &net.changes,
                    allowed,
                    most_conditions: room.min(CONDITIONS_OF_A_GUARD),
                    thrift: THRIFT_IN_A_LIST,
                };
                let guard = self.best(problem)?;
                // To hold its value is what a register does when no branch applies.
                let worth = guard.merit / bits::count(&wanted) as f64
                    * if *form == Form::Hold { THRIFT } else { 1.0 };
                Some((worth, guard, &assignments[place]))
            };
            (branches.len() < BRANCHES).then_some(())?;
            let (_, guard, assignment) =
                (0..assignments.len()).rev().filter_map(branch).max_by(|a, b| a.0.total_cmp(&b.0))?;
            room -= guard.conditions.len();
            left = bits::without(&left, &guard.fires);
            guard.conditions.iter().for_each(|&id| self.retain_known(&mut left, id));
            branches.push((guard, assignment));
        };
        (count_occasions(&left, &net.changes) >= OCCASIONS as f64).then_some(())?;

        let mut value = default.value.clone();
        for alike in branches.chunk_by(|a, b| !is_flag && std::ptr::eq(a.1, b.1)).rev() {
            let guards = alike.iter().filter_map(|(guard, _)| self.conditions.conjunction(&guard.conditions));
            value = choice(build::chain(Infix::Or, guards)?, alike[0].1.value.clone(), value);
        }
        // Templates find a plain copy, and a constant.
        (!value.args.is_empty() || first.delay > 0 && value.variables().next().is_some()).then_some(())?;
        let topic = if branches.is_empty() && first.delay == 0 && value.head == Head::Bits {
            Topic::Wiring
        } else {
            Topic::Behaviour
        };
        let value =
            if branches.is_empty() { of_past(&value, first.delay) } else { build::past(value, first.delay) };
        let formula = build::equal(net.tree(), value);
        // With its signals seldom all known, it would say less than rules do.
        (10 * bits::count(&study.truth(&formula).yes) >= 9 * bits::count(&known)).then_some(())?;
        let template = match (first.delay, is_flag) {
            (0, true) => "formula",
            (0, false) => "multiplexer",
            _ => "next_value_of",
        };
        (net.change_count() >= OCCASIONS)
            .then(|| Proposal::over_signals(template, topic, &formula, net.change_count() as f64))
    }

    fn retain_known(&self, instants: &mut [u64], id: ConditionId) {
        let [Condition { holds: yes, .. }, Condition { holds: no, .. }] =
            [id, id ^ 1].map(|id| self.conditions.get(id));
        instants.iter_mut().zip(yes.iter().zip(no)).for_each(|(word, (yes, no))| *word &= yes | no);
    }
}

/// Whether a rule says more than that its signal has one value under the guard.
fn is_telling(number: Option<&Number>, assignment: &Assignment, guard: &Guard) -> bool {
    let least = |number: &Number| if number.values.is_empty() { 3 } else { number.values.len().min(3) };
    assignment.form == Form::Constant
        || number.is_none_or(|number| variety(number, &guard.fires) >= least(number))
}

/// How many values a number has at some of these instants.
fn variety(number: &Number, instants: &[u64]) -> usize {
    spread(instants, 64).into_iter().filter_map(|at| number.at(at, 0)).unique().count()
}

/// `condition ? a : b`, which for flags is written with `&&` and `||`.
fn choice(condition: Tree, a: Tree, b: Tree) -> Tree {
    let level =
        |tree: &Tree| if let Head::Literal(Value::Bool(level)) = tree.head { Some(level) } else { None };
    // Flattened, so that it prints with no brackets.
    let joined = |op: Infix, first: Tree, rest: &Tree| {
        let mut operands = vec![rest.clone()];
        while let Some(last) = operands.pop_if(|last| last.head == Head::Infix(op)) {
            operands.extend(last.args.iter().rev().cloned());
        }
        operands.into_iter().rev().fold(first, |a, b| build::infix(a, op, b))
    };
    match (level(&a), level(&b)) {
        (Some(true), Some(false)) => condition,
        (Some(false), Some(true)) => unless(&condition),
        (Some(_), Some(_)) => a,
        (Some(true), None) => joined(Infix::Or, condition, &b),
        (Some(false), None) => joined(Infix::And, unless(&condition), &b),
        _ => build::node(Head::Conditional, [condition, a, b]),
    }
}

/// The opposite of a conjunction, as the alternatives that it leaves.
fn unless(condition: &Tree) -> Tree {
    match (&condition.head, &condition.args[..]) {
        (Head::Infix(Infix::And), [a, b]) => build::infix(unless(a), Infix::Or, unless(b)),
        _ => build::not(condition.clone()),
    }
}

/// Whether it is as short as `y == past(x)`.
fn is_delay(proposal: &Proposal) -> bool {
    proposal.expr.size() <= 4
        && proposal.signals.len() == 2
        && proposal.expr.head == Head::Infix(Infix::Equal)
}
