//! Relations of the datapath that have too many operands, or too long a delay, for a template.

use itertools::Itertools;
use rayon::prelude::*;

use super::handshakes::Handshake;
use super::signals::{Net, Number, Scope, spread};
use crate::bits;
use crate::policy::learn::{LONGEST_DELAY, OCCASIONS};
use crate::propose::{Proposal, Topic};
use crate::template::syntax::build::{self, Tree};
use crate::template::syntax::{Function, Infix};

pub fn datapath(scope: &Scope<'_>, handshakes: &[Handshake<'_>]) -> Vec<Proposal> {
    let flags = scope.flags.iter().map(|flag| flag.net.tree());
    let events = flags.chain(handshakes.iter().map(Handshake::transfer));
    let events =
        events.map(|tree| (scope.study.truth(&build::past(tree.clone(), 1)).yes, tree)).collect_vec();
    let of_number = |number: &Number| {
        let rules = [
            ("up_down", up_down(scope, number, &events)),
            ("gray_step", gray_step(number)),
            ("gray_code", gray_code(scope, number)),
        ];
        let evidence = number.net.change_count() as f64;
        let found = rules.into_iter().filter_map(|(name, rule)| {
            Some(Proposal::over_signals(name, Topic::Behaviour, &*rule?, evidence))
        });
        found.collect_vec()
    };
    let lively = scope
        .numbers
        .par_iter()
        .filter(|number| !number.is_text && number.net.change_count() >= 2 * OCCASIONS);
    let mut proposals: Vec<Proposal> = lively.flat_map_iter(of_number).collect();
    proposals.extend(delays(scope));
    proposals
}

/// `count == past(count) + past(push) - past(pop)`. Each event comes with the instants that follow it.
fn up_down(scope: &Scope<'_>, count: &Number, events: &[(Vec<u64>, Tree)]) -> Option<Tree> {
    count.is_counter.then_some(())?;
    let mut steps = [(); 2].map(|()| vec![0; bits::words(scope.study.len)]);
    for at in bits::ones(count.net.changes.iter().copied()) {
        let step = count.step(at).filter(|step| step.unsigned_abs() == 1)?;
        bits::set(&mut steps[usize::from(step < 0)], at);
    }
    let [ups, downs] = &steps;
    // An event must come with each step of its own, and with none the other way.
    let causes = |own: &[u64], opposite: &[u64]| {
        let is_cause = |(after, _): &&(Vec<u64>, Tree)| {
            bits::count_both(after, own) == bits::count(own) && !bits::meet(after, opposite)
        };
        events.iter().filter(is_cause).filter(|_| bits::count(own) >= OCCASIONS).collect_vec()
    };
    let mut pairs = causes(ups, downs).into_iter().cartesian_product(causes(downs, ups));
    let ((_, push), (_, pop)) =
        pairs.find(|((pushes, _), (pops, _))| bits::without(pushes, ups) == bits::without(pops, downs))?;

    let [before, pushed, popped] =
        [count.net.tree(), push.clone(), pop.clone()].map(|tree| build::past(tree, 1));
    let sum = build::infix(build::infix(before, Infix::Add, pushed), Infix::Subtract, popped);
    let plain = build::equal(count.net.tree(), sum.clone());
    let wraps = bits::first(&scope.study.truth(&plain).no).is_some();
    Some(if wraps { build::equal(count.net.tree(), count.wrapped(sum)) } else { plain })
}

/// That one bit changes at a time, in a number with too many values for that to be a state machine's doing.
fn gray_step(number: &Number) -> Option<Tree> {
    let flips_one =
        |at: usize| number.at(at, 0).zip(number.at(at, 1)).is_none_or(|(a, b)| (a ^ b).is_power_of_two());
    let has_enough = number.values.is_empty() || number.values.len() >= 6;
    let holds =
        has_enough && !number.is_signed && bits::ones(number.net.changes.iter().copied()).all(flips_one);
    let flipped = || build::infix(number.net.tree(), Infix::BitXor, build::past(number.net.tree(), 1));
    holds.then(|| build::call(Function::Onehot0, [flipped()]))
}

/// That it is the Gray code of another number, as that is now or was a cycle ago.
fn gray_code(scope: &Scope<'_>, gray: &Number) -> Option<Tree> {
    let sample = spread(&gray.net.changes, 24);
    (gray.width >= 3 && !gray.is_signed && (gray.values.is_empty() || gray.values.len() >= 6))
        .then_some(())?;
    let others = scope
        .numbers
        .iter()
        .filter(|other| other.width == gray.width && other.net.id != gray.net.id && !other.is_text);
    let (delay, binary) = [0, 1].into_iter().cartesian_product(others).find(|&(delay, binary)| {
        sample.iter().all(|&at| binary.at(at, delay).map(|value| value ^ value >> 1) == gray.at(at, 0))
    })?;
    let binary = build::past(binary.net.tree(), delay);
    let halved = build::infix(binary.clone(), Infix::ShiftRight, build::int(1));
    Some(build::equal(gray.net.tree(), build::infix(binary, Infix::BitXor, halved)))
}

/// `late == past(early, n)`, with the least `n` for each late signal. The stages between may not be dumped.
fn delays(scope: &Scope<'_>) -> Vec<Proposal> {
    let Some(history) = scope.study.histories.iter().max_by_key(|history| history.len()) else {
        return Vec::new();
    };
    let flags = scope.flags.iter().map(|flag| (&flag.net, None));
    let nets: Vec<(&Net, Option<&Number>)> =
        flags.chain(scope.numbers.iter().map(|number| (&number.net, Some(number)))).collect();
    let changes_in = |net: &Net| history.clone().filter(|&at| bits::get(&net.changes, at)).collect_vec();
    let changes: Vec<Vec<usize>> = nets.par_iter().map(|(net, _)| changes_in(net)).collect();
    let value = |place: usize, at: usize| match nets[place] {
        (_, Some(number)) => number.at(at, 0),
        (_, None) => scope.flags[place].now.at(at).map(u64::from),
    };

    let delay_of = |late: usize| {
        let settled =
            changes[late].iter().copied().filter(|&at| at > history.start + LONGEST_DELAY).collect_vec();
        let is_text = |place: usize| nets[place].1.map(|number| number.is_text);
        let sources = (0..nets.len()).filter(|&early| {
            early != late
                && is_text(early) == is_text(late)
                && changes[early].len().abs_diff(changes[late].len()) <= LONGEST_DELAY
        });
        let sources = sources.collect_vec();
        let (delay, &early) = (1..=LONGEST_DELAY).cartesian_product(&sources).find(|&(delay, &early)| {
            settled.iter().all(|&at| {
                bits::get(&nets[early].0.changes, at - delay) && value(early, at - delay) == value(late, at)
            })
        })?;
        let rule = build::equal(nets[late].0.tree(), build::past(nets[early].0.tree(), delay));
        let is_news = delay > 1 && settled.len() as u64 >= 2 * OCCASIONS;
        is_news.then(|| {
            Proposal::over_signals("delay", Topic::Behaviour, &rule, nets[late].0.change_count() as f64)
        })
    };
    (0..nets.len()).into_par_iter().filter_map(delay_of).collect()
}
