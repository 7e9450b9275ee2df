//! State machines: their legal states, their transitions, and the outputs that each state fixes.

use itertools::Itertools;
use rayon::prelude::*;

use super::conditions::Tense;
use super::guards::{Explainer, Target};
use super::search::{count_occasions, surprise};
use super::signals::{Net, Number, Scope};
use crate::bits;
use crate::derive::Truth;
use crate::policy::learn::*;
use crate::propose::{Proposal, Topic};
use crate::schema::SignalId;
use crate::template::syntax::build::{self, Tree};
use crate::template::syntax::{Function, Infix};

/// The words that the name of a state register often has.
pub const HINTS: &[&str] = &["state", "fsm", "phase"];

pub struct Machine {
    pub register: SignalId,
    pub proposals: Vec<Proposal>,
}

struct State {
    code: u64,
    /// The instants in it, and those that follow one.
    now: Vec<u64>,
    before: Vec<u64>,
    visits: u64,
}

/// A number that may be a state register.
struct Register<'a> {
    explainer: Explainer<'a>,
    number: &'a Number,
    states: Vec<State>,
}

pub fn machines(explainer: Explainer<'_>) -> Vec<Machine> {
    let scope = explainer.scope;
    let candidates = scope.numbers.iter().filter(|number| {
        !number.net.is_next_state
            && (2..=MOST_STATES).contains(&number.values.len())
            && number.net.change_count() >= OCCASIONS
    });
    let candidates = candidates.collect_vec();
    // The input of a register, and a copy that lags behind it, go through the same states.
    let lags = |late: &Number, early: &Number| {
        late.values.len() == early.values.len()
            && bits::ones(late.net.changes.iter().copied()).all(|at| late.at(at, 0) == early.at(at, 1))
    };
    let is_echo = |number: &Number| {
        candidates.iter().filter(|other| other.net.id != number.net.id).any(|other| {
            let is_only_named = is_named(scope, other) && !is_named(scope, number);
            lags(other, number)
                && (is_named(scope, other) || !is_named(scope, number))
                && !scope.is_named(&other.net, &["prev", "last", "dbg"])
                || lags(number, other) && is_only_named
        })
    };
    let registers = candidates.par_iter().filter(|number| !is_echo(number));
    registers.filter_map(|number| Register::new(explainer, number).machine()).collect()
}

fn is_named(scope: &Scope<'_>, number: &Number) -> bool {
    number.is_text || scope.is_named(&number.net, HINTS)
}

impl<'a> Register<'a> {
    fn new(explainer: Explainer<'a>, number: &'a Number) -> Self {
        let study = explainer.scope.study;
        let state = |&(code, visits): &(u64, u64)| {
            let [now, before] =
                [0, 1].map(|delay| study.truth(&build::past(number.is(code, study), delay)).yes);
            State { code, now, before, visits }
        };
        Self { explainer, number, states: number.values.iter().sorted().map(state).collect() }
    }

    /// `None` unless it is named as a state register, or behaves as one: each state leads to few others, which
    /// are not just the next in a count, and the instant before tells which.
    fn machine(&self) -> Option<Machine> {
        let scope = self.explainer.scope;
        let count = self.states.len();
        let edges =
            self.states.iter().map(|from| self.successors(from).filter(|to| to.code != from.code).count());
        let edges: usize = edges.sum();
        let is_sparse = count >= 3 && edges <= 2 * count && 2 * edges <= count * (count - 1);
        let is_named = is_named(scope, self.number);
        let dwells = 4 * self.number.net.change_count() < 3 * scope.study.len as u64;
        // A counter in Gray's or another code goes round one ring, or takes every value that its bits allow.
        let is_ring = edges == count || count >= 16 && count == 1 << self.number.width.min(16);
        let counts_far = (self.number.is_counter || is_ring) && count > 4;
        (is_named
            || is_sparse
                && dwells
                && !counts_far
                && count <= FEW_VALUES / 2
                && self.number.width <= count.max(4) as u32)
            .then_some(())?;

        let mut unexplained = self.number.net.changes.clone();
        let mut proposals = Vec::from_iter(self.legal_states());
        for from in &self.states {
            proposals.extend(self.transitions(from, &mut unexplained));
        }
        (is_named || 10 * bits::count(&unexplained) <= self.number.net.change_count()).then_some(())?;
        proposals.extend(self.outputs());
        Some(Machine { register: self.number.net.id, proposals })
    }

    fn successors(&self, from: &State) -> impl Iterator<Item = &State> + Clone {
        self.states.iter().filter(|to| bits::meet(&from.before, &to.now))
    }

    /// That it is in one of these states, or in none of the others where that is shorter.
    fn is_in<'s>(&self, states: impl Iterator<Item = &'s State>) -> Tree {
        let study = self.explainer.scope.study;
        build::one_of(self.number.net.tree(), states.map(|state| self.number.literal(state.code, study)))
    }

    fn legal_states(&self) -> Option<Proposal> {
        let is_every_code = self.number.width < 32 && self.states.len() == 1 << self.number.width;
        let evidence = self.number.net.change_count() as f64;
        (!is_every_code).then(|| {
            Proposal::over_signals("states", Topic::Machine, &self.is_in(self.states.iter()), evidence)
        })
    }

    fn transitions(&self, from: &State, unexplained: &mut Vec<u64>) -> Vec<Proposal> {
        let Self { explainer, number, .. } = self;
        let mut proposals = Vec::new();
        let context = self.is_in([from].into_iter());
        let successors = self.successors(from).collect_vec();
        if successors.len() == 1 {
            *unexplained = bits::without(unexplained, &from.before);
        }
        if from.visits >= OCCASIONS / 2 && (1..self.states.len()).contains(&successors.len()) {
            let rule =
                build::infix(context.clone(), Infix::ImpliesNext, self.is_in(successors.iter().copied()));
            proposals.push(Proposal::over_signals("next_states", Topic::Machine, &rule, from.visits as f64));
        }

        let allowed =
            explainer.conditions.choose(Tense::Past, |condition| !condition.signals.contains(&number.net.id));
        let known = bits::union(explainer.scope.study.len, self.states.iter().map(|state| &state.now[..]));
        let taken = bits::both(&from.before, &known);
        // Staying comes last, as its rules follow from the others' less often than the reverse.
        for to in successors.iter().sorted_by_key(|to| to.code == from.code) {
            let truth = Truth { yes: bits::both(&taken, &to.now), no: bits::without(&taken, &to.now) };
            let mut target = Target { truth: &truth, wanted: truth.yes.clone(), news: &number.net.changes };
            let guards = explainer.cover(&mut target, &allowed, CONDITIONS_OF_A_GUARD + 1);
            // Guards that leave some of the edge unexplained may be no more than symptoms of its real condition.
            let is_whole = 50 * bits::count(&target.wanted) <= bits::count(&truth.yes) && guards.len() <= 2;
            let topic = if is_whole && to.code != from.code { Topic::Machine } else { Topic::Behaviour };
            for guard in guards {
                *unexplained = bits::without(unexplained, &guard.fires);
                let rule = explainer.conditions.rule(
                    Some(context.clone()),
                    &guard.conditions,
                    self.is_in([*to].into_iter()),
                );
                let template = if to.code == from.code { "stays" } else { "transition" };
                proposals.push(Proposal::over_signals(template, topic, &rule, guard.evidence));
            }
        }
        proposals
    }

    fn outputs(&self) -> Vec<Proposal> {
        let scope = self.explainer.scope;
        let study = scope.study;
        let mut proposals = Vec::new();
        let mut add = |rule: Tree, evidence: f64| {
            proposals.push(Proposal::over_signals("state_output", Topic::Behaviour, &rule, evidence))
        };
        for flag in scope.causes() {
            let opposite = Truth { yes: flag.now.no.clone(), no: flag.now.yes.clone() };
            let [high, low] = [&flag.now, &opposite].map(|truth| self.fixing(&flag.net, truth, 0));
            if let (Some((high, evidence)), Some((low, _))) = (&high, &low)
                && high.len() + low.len() == self.states.len()
            {
                let test = if high.len() <= low.len() {
                    self.is_in(high.iter().copied())
                } else {
                    build::not(self.is_in(low.iter().copied()))
                };
                add(build::equal(flag.net.tree(), test), *evidence);
                continue;
            }
            for (level, (states, evidence)) in
                [(true, high), (false, low)].into_iter().filter_map(|(level, fixing)| Some((level, fixing?)))
            {
                let others =
                    self.states.iter().filter(|state| states.iter().all(|fixing| fixing.code != state.code));
                let rule = if 2 * states.len() <= self.states.len() {
                    build::infix(self.is_in(states.iter().copied()), Infix::Implies, flag.literal(level))
                } else {
                    build::infix(flag.literal(!level), Infix::Implies, self.is_in(others))
                };
                add(rule, evidence);
            }
        }
        for other in scope
            .numbers
            .iter()
            .filter(|other| other.net.id != self.number.net.id && !other.net.is_next_state)
        {
            let firsts =
                self.states.iter().filter_map(|state| other.at(bits::first(&state.now)?, 0)).unique();
            let mut fixed = Vec::new();
            for body in firsts.map(|value| other.is(value, study)) {
                if let Some((states, evidence)) = self.fixing(&other.net, &study.truth(&body), 0) {
                    add(build::infix(self.is_in(states.iter().copied()), Infix::Implies, body), evidence);
                    fixed.extend(states);
                }
            }
            let body = build::call(Function::Stable, [other.net.tree()]);
            if let Some((states, evidence)) = self.fixing(&other.net, &study.truth(&body), 1) {
                add(build::infix(self.is_in(states.into_iter()), Infix::ImpliesNext, body), evidence);
            }
        }
        proposals
    }

    /// The states in which, or after which, a body never fails, if that is no accident.
    fn fixing(&self, net: &Net, truth: &Truth, delay: usize) -> Option<(Vec<&State>, f64)> {
        let len = self.explainer.scope.study.len;
        let instants = |state: &'_ State| if delay == 0 { state.now.clone() } else { state.before.clone() };
        let flawless = self.states.iter().filter(|state| {
            state.visits >= OCCASIONS
                && !bits::meet(&instants(state), &truth.no)
                && bits::meet(&instants(state), &truth.yes)
        });
        let flawless = flawless.collect_vec();
        (1..self.states.len()).contains(&flawless.len()).then_some(())?;
        let sets = flawless.iter().map(|state| instants(state)).collect_vec();
        let inside = bits::union(len, sets.iter().map(Vec::as_slice));
        let mut news = bits::flips(inside.iter().copied()).collect_vec();
        bits::include(&mut news, &net.changes);
        let [kept, ruled_out, failures] =
            [&bits::both(&truth.yes, &inside), &bits::without(&truth.yes, &inside), &truth.no]
                .map(|set| count_occasions(set, &news));
        let is_surprising = surprise(kept, ruled_out, failures) >= SURPRISE + self.states.len() as f64;
        is_surprising.then(|| (flawless, (kept * failures / (kept + ruled_out + failures)).max(SURPRISE)))
    }
}
