//! Candidates that would be dropped even if they held, and so need not be searched for.
//!
//! `minimal` has no use for a formula that one constant makes true. `likely` has none, besides, for
//! one that can gather no evidence, and a design has millions of those.

use std::collections::hash_map::Entry;
use std::sync::{Arc, Mutex, PoisonError};

use foldhash::HashMap;

use super::guards::{Guarded, Guards, Varying};
use super::{Evidence, THRESHOLD};
use crate::bits;
use crate::engine::cpu::Machine;
use crate::error::Result;
use crate::logic::Meaning;
use crate::search::{Finding, Meanings, Space};
use crate::template::Operand;
use crate::trace::{ColumnId, Table};
use crate::value::Kind;
use crate::view::{MaskSet, Signals};

/// A guard that is on at fewer instants than this has too little evidence.
const ACTIVE_INSTANTS: usize = 8;

/// A mask that hides a smaller share of the instants than this is passed over, which spares the
/// cache the many that differ only in how a trace starts.
const SPARSE: f64 = 0.05;
/// Where masks narrow a guard, this many of its instants tell whether a number varies.
const SPREAD: usize = 48;

/// A guard, the free variable, the guard's other signals, and the other operands' sparse masks.
type Situation = (usize, usize, Signals, MaskSet);
type Cache = HashMap<Situation, Arc<Active>>;

/// What a situation leaves to the free variable.
struct Active {
    /// As set bits: the flags with which the guard is on often enough.
    flags: Vec<u64>,
    /// Empty if there is no mask.
    varies_under: Varying,
}

pub struct Interest<'a> {
    space: Space<'a>,
    meanings: &'a Meanings,
    /// Present for `likely`, on a crowded job.
    evidence: Option<&'a Evidence<'a>>,
    /// By column.
    is_sparse: Vec<bool>,
    active: Mutex<Cache>,
}

/// What one thread remembers, so that it seldom takes a lock.
#[derive(Default)]
pub struct Memo<'a> {
    active: Cache,
    machine: Option<Machine<'a>>,
    flags: Vec<u64>,
}

impl<'a> Interest<'a> {
    pub fn new(space: Space<'a>, meanings: &'a Meanings, evidence: Option<&'a Evidence<'a>>) -> Self {
        let chunks = evidence.iter().flat_map(|evidence| &evidence.excerpt().blocks[0].chunks);
        let is_sparse = chunks
            .map(|chunk| (chunk.summary().known as f64) < (1.0 - SPARSE) * chunk.len() as f64)
            .collect();
        Self { space, meanings, evidence, is_sparse, active: Mutex::default() }
    }

    fn guarded(&self, dictionary: usize) -> Option<(&'a Evidence<'a>, &'a Guarded)> {
        self.evidence.and_then(|evidence| Some((evidence, evidence.guards.of(dictionary)?)))
    }

    pub fn excerpt(&self) -> Option<&'a Table> {
        self.evidence.map(Evidence::excerpt)
    }

    /// The fewest instants at which a candidate's operands must all be known.
    pub fn least_support(&self) -> u64 {
        // On a short trace nothing has much support, and what is left out can still be counted.
        let least = (THRESHOLD as u64).min(self.space.view.table.instants() / 8);
        if self.evidence.is_some() { least.max(1) } else { 1 }
    }

    /// Whether a variable is worth binding to `leader`, whatever the others are.
    pub fn wants_signal(&self, dictionary: usize, variable: usize, leader: u32) -> bool {
        let is_idle =
            self.guarded(dictionary).is_some() && matches!(self.meanings.of(leader), Meaning::Fixed(_));
        let own = &self.space.catalog.dictionaries[dictionary];
        !is_idle && !self.meanings.is_vacuous(self.space.view, own, variable, leader)
    }

    /// Whether a guarded formula's numbers all differ. With two alike, it restates a simpler one.
    pub fn wants_together(&self, dictionary: usize, leaders: &[u32]) -> bool {
        let kinds = &self.space.catalog.dictionaries[dictionary].typed.kinds;
        let root = |place: usize| match self.meanings.of(leaders[place]) {
            Meaning::Column { column, .. } => Some(*column),
            Meaning::Fixed(_) => None,
        };
        let is_repeat = |place: usize| {
            kinds[place] != Kind::Boolean && (0..place).any(|earlier| root(earlier) == root(place))
        };
        self.guarded(dictionary).is_none() || !(0..leaders.len()).any(is_repeat)
    }

    /// The leaders, as set bits, that a boolean variable may take for a guard to put the formula to
    /// the test, whatever the `unbound` variable comes to be. `None` means any.
    pub fn flags<'m>(
        &self,
        memo: &'m mut Memo<'a>,
        dictionary: usize,
        signals: &[u32],
        variable: usize,
        unbound: Option<usize>,
    ) -> Result<Option<&'m [u64]>> {
        let Some((Evidence { guards, masks, .. }, guarded)) = self.guarded(dictionary) else {
            return Ok(None);
        };
        let operands = &self.space.catalog.dictionaries[dictionary].typed.formula.operands;
        let column = |operand: &Operand| self.space.view.column(signals[operand.variable], operand.delay);
        let is_other = |operand: &&Operand| operand.variable != variable;
        let others =
            operands.iter().filter(is_other).filter(|operand| Some(operand.variable) != unbound).map(column);
        let situation: Situation = (
            guarded.number,
            variable,
            guarded.guard.operands.iter().filter(is_other).map(|operand| signals[operand.variable]).collect(),
            masks.set(others.clone().filter(|&column| self.is_sparse[column as usize])),
        );
        let active = match memo.active.entry(situation) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let shared = || self.active.lock().unwrap_or_else(PoisonError::into_inner);
                let known = shared().get(new.key()).cloned();
                let active = known.map_or_else(
                    || self.active(guards, guarded, new.key(), signals, &mut memo.machine),
                    Ok,
                )?;
                shared().insert(new.key().clone(), active.clone());
                new.insert(active)
            }
        };
        memo.flags.clone_from(&active.flags);
        for column in others {
            if let Some(flags) = self.varies_under(dictionary, variable, column) {
                bits::retain(&mut memo.flags, flags);
                // With a variable unbound, masks may be missing, and other instants would be looked at.
                let narrower = active.varies_under.get(&column).filter(|_| unbound.is_none());
                bits::retain(&mut memo.flags, narrower.map_or(&[], Vec::as_slice));
            }
        }
        Ok(Some(&memo.flags))
    }

    /// The leaders, as set bits, that the guard's only `variable` may take for a relation to be about
    /// `column`. It says nothing of a number that keeps one value under the guard. `None` means any.
    pub fn varies_under(&self, dictionary: usize, variable: usize, column: ColumnId) -> Option<&[u64]> {
        let (evidence, guarded) =
            self.guarded(dictionary).filter(|(_, guarded)| guarded.body.operands.len() > 1)?;
        let switch = evidence.guards.switch(guarded).filter(|switch| switch.variable == variable)?;
        switch.varies_under.get(&column).map(Vec::as_slice)
    }

    fn active(
        &self,
        guards: &Guards<'a>,
        guarded: &Guarded,
        &(_, variable, _, ref masks): &Situation,
        signals: &[u32],
        machine: &mut Option<Machine<'a>>,
    ) -> Result<Arc<Active>> {
        let (view, block) = (self.space.view, &guards.excerpt.blocks[0]);
        let machine = match machine {
            Some(machine) => machine,
            unset => unset.insert(guards.machine(self.space)?),
        };
        let mut known = bits::full(block.len);
        for &column in masks {
            bits::retain(&mut known, block.chunks[column as usize].load()?.known().unwrap_or(&[]));
        }
        let (mut signals, mut on, mut spread) = (signals.to_vec(), Vec::new(), Vec::new());
        let (mut flags, switch) =
            (vec![0; bits::words(view.recording.signals.len())], guards.switch(guarded));
        let is_narrowed = !masks.is_empty() && switch.is_some_and(|switch| switch.variable == variable);
        for &flag in &guards.flags {
            signals[variable] = flag;
            match switch {
                Some(switch) => on.clone_from(&switch.on[&signals[switch.variable]]),
                None => {
                    let guard = &guarded.guard;
                    machine.successes(&guard.program, view.bind(guard, &signals, &[]).candidate(), &mut on);
                }
            }
            bits::retain(&mut on, &known);
            let count = bits::count(&on) as usize;
            if count >= ACTIVE_INSTANTS {
                bits::set(&mut flags, flag as usize);
                if is_narrowed {
                    let ranks = (0..count).step_by(count.div_ceil(SPREAD));
                    spread.push((flag, bits::select(&on, ranks.map(|rank| rank..rank + 1))));
                }
            }
        }
        let varying = |(&column, anywhere): (&ColumnId, &Vec<u64>)| {
            let spread = spread.iter().filter(|(flag, _)| bits::get(anywhere, *flag as usize));
            guards.varying(
                self.space,
                column,
                spread.map(|(flag, instants)| (*flag, instants.iter().copied())),
            )
        };
        let mask = |column: ColumnId| block.chunks[column as usize].mask();
        let may_be_asked = |(column, _): &(&ColumnId, _)| {
            !self.is_sparse[**column as usize] || masks.iter().any(|&other| mask(other) == mask(**column))
        };
        let numbers = switch.iter().filter(|_| is_narrowed).flat_map(|switch| &switch.varies_under);
        let varies_under = numbers.filter(may_be_asked).map(varying).collect::<Result<_>>()?;
        Ok(Arc::new(Active { flags, varies_under }))
    }

    /// All of the above but the support, for one finding over leaders.
    pub fn wants(&self, memo: &mut Memo<'a>, finding: &Finding) -> Result<bool> {
        let (dictionary, signals) = (finding.dictionary as usize, &finding.signals);
        let wants_signal = |(variable, &leader)| self.wants_signal(dictionary, variable, leader);
        if !self.wants_together(dictionary, signals) || !signals.iter().enumerate().all(wants_signal) {
            return Ok(false);
        }
        let Some((_, guarded)) = self.guarded(dictionary) else { return Ok(true) };
        let Some(&Operand { variable, .. }) = guarded.guard.operands.first() else { return Ok(true) };
        let flags = self.flags(memo, dictionary, signals, variable, None)?;
        Ok(flags.is_none_or(|flags| bits::get(flags, signals[variable] as usize)))
    }

    /// Drops the findings that are wanted, but turn out to have too little evidence.
    pub fn screen(&self, findings: Vec<Finding>) -> Result<Vec<Finding>> {
        match self.evidence {
            Some(evidence) => evidence.screen(findings),
            None => Ok(findings),
        }
    }
}
