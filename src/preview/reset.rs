//! Guesses the reset: a flag that is active briefly at the start of the run, and seldom after.

use itertools::Itertools;

use super::Preview;
use crate::bits;
use crate::error::{Result, bail};
use crate::naming::words;
use crate::template::syntax::quote;

/// A reset is active for less than this share of a run, and first within this share of it.
const BRIEF: f64 = 0.3;
const EARLY: f64 = 0.1;

struct Candidate {
    signal: usize,
    is_named: bool,
    active_level: bool,
    /// The times that it became active.
    pulses: usize,
}

impl Preview {
    /// A formula for `--reset`. A design with several resets is in reset while any is active.
    pub fn reset(&self) -> Result<String> {
        let mut candidates = Vec::new();
        for flag in self.flags() {
            candidates.extend(self.as_reset(flag)?);
        }
        let (named, unnamed): (Vec<_>, Vec<_>) =
            candidates.into_iter().partition(|candidate| candidate.is_named);
        let distinct = |candidates: Vec<Candidate>| {
            candidates.into_iter().unique_by(|it| self.identity(it.signal)).collect_vec()
        };
        let mut resets = distinct(named);
        if resets.is_empty() {
            // With no name to go by, it must be the only flag that changes once.
            resets = distinct(unnamed.into_iter().filter(|candidate| candidate.pulses == 1).collect());
            resets.truncate(usize::from(resets.len() == 1));
        }
        // A counter's own `clear_rst` is also on at the start, but far more often.
        let Some(fewest) = resets.iter().map(|reset| reset.pulses).min() else {
            bail!(
                "{}: --reset auto: no signal looks like a reset; give its formula, as in --reset '!rst_n'",
                self.trace.path
            );
        };
        resets.retain(|reset| reset.pulses <= 2 * fewest);
        // Those of inner instances come from those of the outermost.
        let depth = |reset: &Candidate| self.trace.signals[reset.signal].scope.len();
        let outermost = resets.iter().min_set_by_key(|reset| depth(reset));
        let spelled = outermost.iter().map(|reset| {
            format!(
                "{}{}",
                if reset.active_level { "" } else { "!" },
                quote(&self.trace.signals[reset.signal].name, false)
            )
        });
        Ok(spelled.format(" || ").to_string())
    }

    fn as_reset(&self, signal: usize) -> Result<Option<Candidate>> {
        let column = self.column(signal)?;
        let summary = column.summary();
        let active_level = 2 * summary.ones < summary.known;
        let is_active = |at: usize| column.is_known(at) && bits::get(column.words(), at) == active_level;
        let active = if active_level { summary.ones } else { summary.known - summary.ones };
        let first = (0..self.times.len()).find(|&at| is_active(at));
        let is_named = words(self.trace.signals[signal].leaf()).any(|word| {
            let stem = word.trim_end_matches(['n', 'b', 'i']);
            stem.ends_with("reset")
                || stem.ends_with("rst") && !stem.ends_with("first") && !stem.ends_with("burst")
        });
        // Only a name makes a reset of a flag that starts idle.
        let latest_start = if is_named { (EARLY * self.times.len() as f64) as usize } else { 0 };
        let looks_like_one = (active as f64) < BRIEF * summary.known as f64
            && first.is_some_and(|first| first <= latest_start);
        let pulses =
            usize::from(is_active(0)) + self.changes(&column).into_iter().filter(|&at| is_active(at)).count();
        Ok(looks_like_one.then_some(Candidate { signal, is_named, active_level, pulses }))
    }
}
