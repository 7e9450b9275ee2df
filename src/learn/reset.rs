//! The values that signals have after reset, and that they are known from then on.

use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;

use super::conditions::Tense;
use super::guards::{Explainer, Target};
use super::signals::{Net, Scope};
use crate::bits;
use crate::derive::Truth;
use crate::policy::learn::{LUCK_AT_RESET, OCCASIONS};
use crate::propose::{Proposal, Topic};
use crate::schema::SignalId;
use crate::template::syntax::build::{self, Tree};
use crate::template::syntax::{Function, Infix};

/// `foretold` has, for some signals, the share of their changes that follow from the instant before.
///
/// There are few resets, so an input may well have one value at all of them by luck. A signal counts if it
/// behaves as a register, or if luck is unlikely.
pub fn values(scope: &Scope<'_>, foretold: &HashMap<SignalId, f64>) -> Vec<Proposal> {
    let study = scope.study;
    let firsts = bits::ones(study.firsts.iter().copied()).collect_vec();
    let flags = scope.causes().filter_map(|flag| {
        let level = firsts.iter().map(|&at| flag.now.at(at)).all_equal_value().ok()??;
        Some((&flag.net, flag.literal(level), true))
    });
    let numbers = scope.numbers.iter().filter(|number| !number.net.is_next_state).filter_map(|number| {
        let value = firsts.iter().map(|&at| number.at(at, 0)).all_equal_value().ok()??;
        Some((&number.net, number.is(value, study), value == 0 || value == number.mask()))
    });
    let propose = |(net, body, is_usual): (&Net, Tree, bool)| {
        let share = bits::count(&study.truth(&body).yes) as f64 / study.len as f64;
        // Any value may be the first, unless it is one that resets are expected to give.
        let luck = share.powi((firsts.len() - usize::from(!is_usual)).min(1000) as i32);
        let is_register = foretold.get(&net.id).is_some_and(|&share| share >= 0.5);
        let rule = build::infix(build::call(Function::AfterReset, []), Infix::Implies, body);
        (is_register || luck < LUCK_AT_RESET)
            .then(|| Proposal::over_signals("after_reset", Topic::Reset, &rule, firsts.len() as f64))
    };
    flags.chain(numbers).filter_map(propose).collect()
}

/// For each signal that is at times unknown, the conditions under which it never is.
pub fn known_when(explainer: Explainer<'_>) -> Vec<Proposal> {
    let Explainer { scope, conditions, .. } = explainer;
    let study = scope.study;
    let nets = scope.flags.iter().map(|flag| &flag.net).chain(scope.numbers.iter().map(|number| &number.net));
    let masks = nets.filter_map(|net| Some((study.column(net.id, 0).known()?, net))).into_group_map();
    let allowed = conditions.choose(Tense::Present, |condition| !condition.has_unknowns);

    let of_mask = |(known, nets): (&[u64], Vec<&Net>)| {
        let truth = Truth { yes: known.to_vec(), no: bits::without(&bits::full(study.len), known) };
        let mut news = bits::flips(known.iter().copied()).collect_vec();
        bits::include(&mut news, &nets[0].changes);
        let mut target = Target { truth: &truth, wanted: bits::both(known, &news), news: &news };
        let guards = explainer.cover(&mut target, &allowed, 2);
        let rules = guards.iter().take(2).cartesian_product(&nets).map(|(guard, net)| {
            let rule = conditions.rule(None, &guard.conditions, build::call(Function::Known, [net.tree()]));
            Proposal::over_signals("known_when", Topic::Reset, &rule, guard.evidence)
        });
        rules.collect_vec()
    };
    let masks = masks.into_iter().sorted_by_key(|(_, nets)| nets[0].id).collect_vec();
    masks.into_par_iter().flat_map_iter(of_mask).collect()
}

pub fn always_known(signal: SignalId) -> Proposal {
    let rule = build::call(Function::Known, [build::variable(signal.index())]);
    Proposal::over_signals("known", Topic::Reset, &rule, OCCASIONS as f64)
}
