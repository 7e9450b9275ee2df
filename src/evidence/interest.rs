//! Candidates that would be dropped even if they held, and so need not be searched for.
//!
//! `minimal` has no use for a formula that one constant makes true. `likely` has none, besides, for
//! one that can gather no evidence, and a design has millions of those.

use std::sync::{Arc, Mutex, PoisonError};

use foldhash::HashMap;

use super::guards::{Guarded, Guards};
use super::{Evidence, THRESHOLD};
use crate::bits;
use crate::engine::cpu::Machine;
use crate::error::Result;
use crate::logic::Meaning;
use crate::search::{Finding, Meanings, Space};
use crate::template::Operand;
use crate::trace::ColumnId;
use crate::value::Kind;
use crate::view::{MaskSet, Signals};

/// A guard that is on at fewer instants than this has too little evidence.
const ACTIVE_INSTANTS: u64 = 8;

/// A guard, the free variable and its delays, the guard's other signals, and the other operands' masks.
type Situation = (usize, usize, Signals, Signals, MaskSet);
type Active = HashMap<Situation, Arc<[u64]>>;

pub struct Interest<'a> {
    space: Space<'a>,
    meanings: &'a Meanings,
    /// Present for `likely`.
    evidence: Option<&'a Evidence<'a>>,
    active: Mutex<Active>,
}

/// What one thread remembers, so that it seldom takes a lock.
#[derive(Default)]
pub struct Memo<'a> {
    active: Active,
    machine: Option<Machine<'a>>,
    flags: Vec<u64>,
}

impl<'a> Interest<'a> {
    pub fn new(space: Space<'a>, meanings: &'a Meanings, evidence: Option<&'a Evidence<'a>>) -> Self {
        Self { space, meanings, evidence, active: Mutex::default() }
    }

    fn guarded(&self, dictionary: usize) -> Option<(&'a Evidence<'a>, &'a Guarded)> {
        self.evidence.and_then(|evidence| Some((evidence, evidence.guards.of(dictionary)?)))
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
            operands
                .iter()
                .filter(|operand| !is_other(operand))
                .map(|operand| operand.delay as u32)
                .collect(),
            guarded.guard.operands.iter().filter(is_other).map(|operand| signals[operand.variable]).collect(),
            masks.set(others.clone()),
        );
        memo.flags.clear();
        match memo.active.get(&situation) {
            Some(active) => memo.flags.extend_from_slice(active),
            None => {
                let shared = || self.active.lock().unwrap_or_else(PoisonError::into_inner);
                let known = shared().get(&situation).cloned();
                let active = match known {
                    Some(active) => active,
                    None => self.active(guards, guarded, &situation, signals, &mut memo.machine)?,
                };
                shared().insert(situation.clone(), active.clone());
                memo.flags.extend_from_slice(&active);
                memo.active.insert(situation, active);
            }
        }
        for flags in others.filter_map(|column| self.varies_under(dictionary, variable, column)) {
            bits::retain(&mut memo.flags, flags);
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

    /// The flags with which the guard is on often enough where all operands are known.
    fn active(
        &self,
        guards: &Guards<'a>,
        guarded: &Guarded,
        &(_, variable, ref delays, _, ref masks): &Situation,
        signals: &[u32],
        machine: &mut Option<Machine<'a>>,
    ) -> Result<Arc<[u64]>> {
        let (view, block) = (self.space.view, &guards.excerpt.blocks[0]);
        let machine = match machine {
            Some(machine) => machine,
            unset => unset.insert(guards.machine(self.space)?),
        };
        let mut known = bits::full(block.len);
        for &column in masks {
            let column = self.led(column);
            bits::retain(&mut known, block.chunks[column as usize].load()?.known().unwrap_or(&[]));
        }
        let (mut signals, mut on, mut own) = (signals.to_vec(), Vec::new(), Vec::new());
        let mut active = vec![0; bits::words(view.recording.signals.len())];
        for &flag in &guards.flags {
            signals[variable] = flag;
            let on = match guards.switch(guarded) {
                Some(switch) => &switch.on[&signals[switch.variable]],
                None => {
                    let guard = &guarded.guard;
                    machine.successes(&guard.program, view.bind(guard, &signals, &[]).candidate(), &mut on);
                    &on
                }
            };
            // The guard's own instants already leave out where it is unknown.
            let unread = delays.iter().map(|&delay| delay as usize);
            let unread =
                unread.filter(|&delay| !guarded.guard.operands.contains(&Operand { variable, delay }));
            own.clear();
            if unread.clone().next().is_some() {
                machine.known(unread.map(|delay| view.column(flag, delay)), &mut own);
            }
            let tested = (0..on.len()).map(|at| on[at] & known[at] & own.get(at).unwrap_or(&!0));
            if bits::ones(tested).nth(ACTIVE_INSTANTS as usize - 1).is_some() {
                bits::set(&mut active, flag as usize);
            }
        }
        Ok(active.into())
    }

    /// The column of the same delay that the excerpt has for a signal: its leader's.
    fn led(&self, column: ColumnId) -> ColumnId {
        let signal = column % self.space.view.recording.signals.len() as ColumnId;
        column - signal + self.space.classes.leader(signal)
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
