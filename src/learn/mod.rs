//! Learners: searches for the rules that no short list of templates could spell out.
//!
//! They work on a [study](study) of the traces, an instance at a time, and only propose. What they find is
//! tested on every trace before it is reported, so a learner can miss a rule but cannot make a list wrong.

mod conditions;
mod counts;
mod datapath;
mod events;
mod guards;
mod handshakes;
mod machines;
mod reset;
mod risk;
mod search;
mod signals;
mod study;
mod timing;
mod transfers;
mod values;
mod words;

pub use risk::risks;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use rayon::prelude::*;

use crate::bits;
use crate::engine::bulk::Bulk;
use crate::error::Result;
use crate::policy::learn::{FEWEST_INSTANTS, FORETOLD_OF_AN_INPUT, MOST_FLUSHES, OCCASIONS};
use crate::progress::Progress;
use crate::propose::Proposal;
use crate::schema::SignalId;
use crate::space::{Class, Classes};
use crate::template::Learner;
use crate::template::syntax::Pattern;
use crate::trace::Shape;
use crate::traces::Recording;
use crate::value::Kind;
use conditions::Conditions;
use events::{Balance, Period};
use guards::Explainer;
use signals::{Flag, Scope};
use study::Study;
use timing::Question;

/// The classes that one instance names, each with its names there, best first.
pub type Instance<'a> = Vec<(&'a Class, Vec<SignalId>)>;

pub struct Learning<'a> {
    pub recording: Recording<'a>,
    pub learners: &'a [Learner],
    pub classes: &'a Classes,
    pub instants: u64,
    pub progress: &'a Progress,
    pub bulk: &'a dyn Bulk,
}

#[derive(Default)]
struct Explained {
    proposals: Vec<Proposal>,
    /// Those of state machines.
    registers: Vec<SignalId>,
    /// The signals whose waits are not the design's own.
    untimed: Vec<SignalId>,
}

impl Learning<'_> {
    pub fn proposals(&self, instances: &[Instance<'_>]) -> Result<Vec<Proposal>> {
        let studied = studied(instances);
        if self.learners.is_empty() || studied.is_empty() || self.instants < FEWEST_INSTANTS {
            return Ok(Vec::new());
        }
        self.progress.begin("learning", Some(instances.iter().map(|instance| instance.len() as u64).sum()));
        let study = Study::of(self.recording, &studied)?;
        let found = instances.par_iter().with_max_len(1).map(|instance| {
            self.progress.go_on()?;
            let lively = instance.iter().filter(|(class, _)| is_studied(class)).cloned().collect_vec();
            let found = self.of_scope(&Scope::new(&study, &lively));
            self.progress.advance(instance.len() as u64);
            found
        });
        let (proposals, questions): (Vec<Vec<Proposal>>, Vec<Vec<Question>>) =
            found.collect::<Result<_>>()?;

        let mut proposals = proposals.concat();
        proposals.extend(timing::answers(
            self.recording,
            &study,
            &questions.into_iter().flatten().collect_vec(),
        )?);
        proposals.extend(self.always_known().map(reset::always_known));
        // A port is named on both sides, so the same rule may have been found on each. The first topic stays.
        proposals.sort_by_key(|proposal| proposal.topic);
        Ok(proposals
            .into_iter()
            .unique_by(|proposal| (Pattern::of(&proposal.expr), proposal.signals.clone()))
            .collect())
    }

    fn has(&self, learner: Learner) -> bool {
        self.learners.contains(&learner)
    }

    /// The learners that search for guards.
    fn explain(&self, explainer: Explainer<'_>) -> Explained {
        let machines = machines::machines(explainer);
        let registers = machines.iter().map(|machine| machine.register).collect_vec();
        let mut foretold: HashMap<SignalId, f64> =
            registers.iter().map(|&register| (register, 1.0)).collect();
        let mut proposals = Vec::new();
        if self.has(Learner::Machines) {
            proposals.extend(machines.into_iter().flat_map(|machine| machine.proposals));
        }
        let mut untimed = Vec::new();
        if self.has(Learner::Guards) || self.has(Learner::Reset) {
            for (signal, explanation) in
                explainer.all(|net| !registers.contains(&net.id) || !self.has(Learner::Machines))
            {
                foretold.entry(signal).or_insert(explanation.foretold);
                let is_driven_from_outside = explanation.foretold < FORETOLD_OF_AN_INPUT;
                untimed.extend((is_driven_from_outside || explanation.is_delayed_copy).then_some(signal));
                proposals.extend(explanation.proposals.into_iter().filter(|_| self.has(Learner::Guards)));
            }
        }
        if self.has(Learner::Guards) {
            proposals.extend(explainer.conditions.decodings.iter().cloned());
        }
        // With no reset, a trace's first values are those from before the design has started.
        if self.has(Learner::Reset) && self.recording.conditions.reset.is_some() {
            proposals.extend(reset::values(explainer.scope, &foretold));
            proposals.extend(reset::known_when(explainer));
        }
        Explained { proposals, registers, untimed }
    }

    fn of_scope(&self, scope: &Scope<'_>) -> Result<(Vec<Proposal>, Vec<Question>)> {
        let conditions = Conditions::of(scope);
        let mut explained = Explained::default();
        self.bulk.with_ranker(&conditions.rows, &mut |ranker| {
            explained = self.explain(Explainer { scope, conditions: &conditions, ranker });
        })?;
        drop(conditions);
        let Explained { mut proposals, registers, untimed } = explained;
        let mut questions = Vec::new();

        let handshakes = handshakes::handshakes(scope);
        if self.has(Learner::Protocols) {
            proposals.extend(handshakes.iter().flat_map(|handshake| handshake.rules(scope)));
            questions.extend(timing::stays(scope, &registers, &untimed));
            let always = Period::new(scope, &handshakes, None);
            let balances = always.balances();
            questions.extend(timing::responses(&always, &balances));
            proposals.extend(counts::counts(scope, &always, &balances));
            proposals.extend(transfers::transfers(scope, &always, &balances));

            // What holds with or without a flush has been said.
            let key = |period: &Period, balance: &Balance| {
                [balance.leader, balance.follower]
                    .map(|event| period.events[event].tree.variables().collect_vec())
            };
            let said: HashSet<_> = balances.iter().map(|balance| key(&always, balance)).collect();
            for flush in flushes(scope) {
                let period = Period::new(scope, &handshakes, Some(flush));
                let mut balances = period.balances();
                balances.retain(|balance| balance.most > 1 && !said.contains(&key(&period, balance)));
                if !balances.is_empty() {
                    proposals.extend(counts::counts(scope, &period, &balances));
                    proposals.extend(transfers::transfers(scope, &period, &balances));
                }
            }
        }
        if self.has(Learner::Datapath) {
            proposals.extend(datapath::datapath(scope, &handshakes));
            proposals.extend(words::words(scope));
        }
        Ok((proposals, questions))
    }

    /// The signals that were never unknown after a reset, in a dump that could have shown it.
    fn always_known(&self) -> impl Iterator<Item = SignalId> {
        let Recording { schema, conditions, .. } = self.recording;
        let has_four_states = schema.shape == Shape::Waveform && schema.verilator_top.is_none();
        let applies = self.has(Learner::Reset)
            && conditions.reset.is_some()
            && has_four_states
            && !self.recording.reads_unknown_as_zero();
        let classes = self.classes.iter().map(|(_, class)| class);
        let known =
            classes.filter(move |class| applies && class.is_mined && class.summary.known == self.instants);
        known.flat_map(|class| class.members.iter().copied())
    }
}

fn is_studied(class: &Class) -> bool {
    class.varies() && class.kind != Kind::Real
}

fn studied<'a>(instances: &[Instance<'a>]) -> Vec<&'a Class> {
    let classes = instances.iter().flatten().map(|&(class, _)| class);
    classes.filter(|class| is_studied(class)).unique_by(|class| class.leader()).collect()
}

/// The rare flags after which two or more counters are 0, as they are after a queue is cleared.
fn flushes<'a>(scope: &'a Scope<'a>) -> Vec<&'a Flag> {
    let clears = |flag: &Flag| {
        let after = || bits::ones(flag.before.yes.iter().copied());
        let counters = scope.numbers.iter().filter(|number| number.is_counter);
        counters
            .filter(|counter| {
                after().all(|at| counter.at(at, 0) == Some(0))
                    && after().any(|at| bits::get(&counter.net.changes, at))
            })
            .count()
    };
    let is_rare =
        |flag: &&Flag| (OCCASIONS / 2..scope.study.len as u64 / 32).contains(&bits::count(&flag.now.yes));
    scope.flags.iter().filter(is_rare).filter(|flag| clears(flag) >= 2).take(MOST_FLUSHES).collect()
}
