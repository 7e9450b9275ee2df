//! Where a formula may be skipped for an unknown value.
//!
//! A formula says nothing at such an instant. So it can serve in a proof only if it is tested wherever the
//! goal is: each of its *masks*, the causes for being skipped, must be one of the goal's.

use foldhash::HashSet;
use index_vec::IndexVec;

use super::context::Twins;
use crate::schema::{Formula, SignalId, Source, Stream};
use crate::template::{Interval, Watch};
use crate::value::Value;

/// For each signal that may be unknown, a number that it shares with those unknown at the same instants.
#[derive(Default)]
pub struct Unknowns(pub IndexVec<SignalId, Option<usize>>);

/// The instants at which some columns are unknown.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Mask {
    Group { number: usize, delay: usize },
    Of(Source),
}

impl Unknowns {
    /// One that stands for just where this column is unknown, even if that has been nowhere so far.
    pub fn own_mask(&self, source: &Source) -> Mask {
        match source.stream {
            Stream::Signal(signal) if let Some(number) = self.group(signal) => {
                Mask::Group { number, delay: source.delay }
            }
            _ => Mask::Of(source.clone()),
        }
    }

    /// All that may cause a formula to be skipped, as it stood `shift` instants ago.
    pub fn of_premise(&self, formula: &Formula, shift: usize, twins: &Twins) -> HashSet<Mask> {
        let mut masks = HashSet::default();
        formula.sources.iter().for_each(|source| self.add(&source.earlier(shift), twins, &mut masks));
        masks
    }

    /// Those that hide none of the instants at which the formula fails.
    pub fn of_goal(&self, goal: &Formula, twins: &Twins) -> HashSet<Mask> {
        let mut masks = HashSet::default();
        for (input, source) in goal.sources.iter().enumerate() {
            // Where its gate is shut, such a monitor is true though all else is unknown.
            let is_gated = source.stream.monitor().is_some_and(|monitor| monitor.watch == Watch::Gated);
            if !is_gated || holds_if_true(goal, input) {
                self.add(source, twins, &mut masks);
            }
        }
        masks
    }

    fn group(&self, signal: SignalId) -> Option<usize> {
        self.0.get(signal).copied().flatten()
    }

    fn add(&self, source: &Source, twins: &Twins, masks: &mut HashSet<Mask>) {
        let Some(monitor) = source.stream.monitor() else {
            masks.extend(Some(self.own_mask(source)).filter(|mask| matches!(mask, Mask::Group { .. })));
            return;
        };
        let monitor = twins.get(monitor).unwrap_or(monitor);
        let of_args =
            |shift: usize| monitor.args.iter().flat_map(move |arg| self.of_premise(arg, shift, twins));
        let can_be_unknown = || of_args(0).next().is_some();
        match monitor.watch {
            Watch::Known | Watch::AfterReset => {}
            Watch::Gated => masks.extend(of_args(source.delay)),
            Watch::Within(span) if can_be_unknown() => {
                masks.extend((source.delay..=source.delay + span).flat_map(of_args));
            }
            Watch::Within(_) => {}
            Watch::Times if !can_be_unknown() => {}
            Watch::Times | Watch::Last | Watch::Oldest => {
                masks.insert(Mask::Of(Source {
                    stream: Stream::Monitor(monitor.clone()),
                    delay: source.delay,
                }));
            }
        }
    }
}

fn holds_if_true(formula: &Formula, flag: usize) -> bool {
    let program = &formula.program;
    let range = |input: usize| {
        if input == flag { Interval::of(&Value::Bool(true)) } else { Interval::of_any(program.inputs[input]) }
    };
    program.bounds(range, &formula.parameters).verdict() == Some(true)
}
