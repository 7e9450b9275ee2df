//! The methods at work on one list, and the order in which they get the time.

mod pdr;
mod proving;
mod refuting;
mod state;

pub use state::Prover;

use std::time::Instant;

use itertools::Itertools;

use super::goals::Method;
use super::induction::Effort;
use super::lemmas::Lemmas;
use crate::error::Result;
use crate::netlist::{Abc, Deadline};

/// The goals that are tried by themselves first, so that a short time limit leaves the best lines settled.
const BEST_GOALS: usize = 64;
/// Each round looks this many times further, and tries this many times harder.
const GROWTH: usize = 4;
const ROUNDS: u32 = 4;
const QUICK: Effort = Effort { depth: 1, conflicts: 5_000 };
const FIRST_CYCLES: usize = 8;
/// The time of one lemma is estimated from a first induction. That has a fixed cost of about this many lemmas, so
/// fewer count as this many.
const FEWEST_TIMED: usize = 1_000;

impl Prover<'_> {
    /// Cheap methods come first. Then all take turns, each round with more effort, while anything is open.
    pub fn settle(&mut self, deadline: &Deadline) -> Result<()> {
        self.check_bounded(FIRST_CYCLES, QUICK.conflicts, &deadline.share(0.05))?;
        let Lemmas { simple, mut exclusions, reached } = self.mine_lemmas(&deadline.share(0.1));
        self.reached = reached;
        let best = self.goals.open().into_iter().take(BEST_GOALS).collect_vec();
        self.induct(Method::Induction, &best, Effort { depth: 2, ..QUICK }, &deadline.share(0.05));
        self.deduce(Method::Induction, QUICK, &deadline.share(0.2));

        let method = if self.uses(Method::Lemmas) { Method::Lemmas } else { Method::Induction };
        let started = Instant::now();
        let tried = simple.len().max(FEWEST_TIMED);
        self.lemmas = simple;
        self.induct(Method::Lemmas, &[], QUICK, &deadline.share(0.2));
        // An induction that is cut short proves nothing, so it gets only as many lemmas as there is time for.
        let affordable = 0.4 * tried as f64 * deadline.left().div_duration_f64(started.elapsed());
        let later = exclusions.split_off(exclusions.len().min(affordable as usize));
        self.lemmas.extend(exclusions);
        self.induct_on_control(method, deadline);
        self.lemmas.extend(later);

        let mut effort = QUICK;
        for _ in 0..2 {
            self.induct_on_all(method, &mut effort, &deadline.share(0.1));
        }

        let abc = self.uses(Method::Pdr).then(Abc::find).flatten();
        self.lacks_abc = self.uses(Method::Pdr) && abc.is_none();
        for round in 1..=ROUNDS {
            let growth = GROWTH.pow(round);
            effort.conflicts = QUICK.conflicts * growth as u32;
            self.check_bounded(FIRST_CYCLES * growth, effort.conflicts, &deadline.share(0.08))?;
            if let Some(abc) = &abc {
                let known = self.facts.len();
                self.ask_pdr(abc, effort.conflicts, &deadline.share(0.4))?;
                if self.facts.len() > known {
                    self.induct_on_control(method, deadline);
                }
            }
            self.deduce(method, Effort { depth: 2 << round, ..effort }, &deadline.share(0.2));
            self.induct_on_all(method, &mut effort, &deadline.share(0.5));
        }
        Ok(())
    }

    /// The lemmas and the lines on narrow signals touch a small part of the model, so they are far cheaper by
    /// themselves. Most other lines then follow from them.
    fn induct_on_control(&mut self, method: Method, deadline: &Deadline) {
        let mut goals = self.goals.open();
        goals.retain(|&goal| self.is_on_control(goal));
        self.induct(method, &goals, QUICK, &deadline.share(0.8));
        for depth in [1, 2] {
            self.deduce(method, Effort { depth, ..QUICK }, &deadline.share(0.6));
        }
    }

    /// Doubles the depth for the next call if this one comes to an end. If not, the next needs far more time.
    fn induct_on_all(&mut self, method: Method, effort: &mut Effort, deadline: &Deadline) {
        let allowed = deadline.left();
        if allowed < self.too_short * GROWTH as u32 {
            return;
        }
        self.induct(method, &self.goals.open(), *effort, deadline);
        match deadline.has_passed() {
            true => self.too_short = allowed,
            false => effort.depth *= 2,
        }
    }
}
