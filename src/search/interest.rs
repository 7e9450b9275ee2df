//! Candidates that would be dropped even if they held, and so need not be searched for.
//!
//! `minimal` has no use for a formula that one constant makes true. `likely` has none, besides, for
//! a guarded formula that can gather no evidence, and a design has millions of those.

use std::sync::{Arc, Mutex, PoisonError};

use foldhash::HashMap;
use itertools::Itertools;

use super::{Finding, Meanings, Space};
use crate::bits;
use crate::candidate::Candidate;
use crate::engine::cpu::Machine;
use crate::error::Result;
use crate::logic::Meaning;
use crate::template::{Lowered, Op, Program, position_or_push};
use crate::trace::{Block, Table};
use crate::value::{Kind, Value};
use crate::view::{Cover, Masks, Signals};

/// A guard that is on at fewer instants than this has too little evidence.
const ACTIVE_INSTANTS: u64 = 8;

/// A guard, the free variable and its delays, the guard's other signals, and the other operands' cover.
type Situation = (usize, usize, Signals, Signals, Cover);

pub struct Interest<'a> {
    space: Space<'a>,
    meanings: &'a Meanings,
    masks: &'a Masks<'a>,
    /// Present for `likely`.
    excerpt: Option<&'a Table>,
    /// For each dictionary, its guard if that reads only booleans, and a number that equal guards share.
    guards: Vec<Option<(Lowered, usize)>>,
    active: Mutex<HashMap<Situation, Arc<[u64]>>>,
    /// By dictionary and signals, with one flag left out.
    matters: Mutex<HashMap<(u32, Signals), bool>>,
}

impl<'a> Interest<'a> {
    pub fn new(
        space: Space<'a>,
        meanings: &'a Meanings,
        masks: &'a Masks<'a>,
        excerpt: Option<&'a Table>,
    ) -> Self {
        let mut distinct = Vec::new();
        let guard = |dictionary: &super::Dictionary| {
            let guard = excerpt
                .and(space.catalog.templates[dictionary.template].guard())?
                .typed(&dictionary.typed.kinds)?
                .formula;
            let number = position_or_push(&mut distinct, (guard.program.clone(), guard.operands.clone()));
            guard.program.nodes.iter().all(|node| node.kind == Kind::Boolean).then_some((guard, number))
        };
        let guards = space.catalog.dictionaries.iter().map(guard).collect();
        Self { space, meanings, masks, excerpt, guards, active: Mutex::default(), matters: Mutex::default() }
    }

    /// Whether a variable is worth binding to `leader`, whatever the others are.
    pub fn wants_signal(&self, dictionary: usize, variable: usize, leader: u32) -> bool {
        let is_idle =
            self.guards[dictionary].is_some() && matches!(self.meanings.of(leader), Meaning::Fixed(_));
        !is_idle
            && !self.meanings.is_vacuous(
                self.space.view,
                &self.space.catalog.dictionaries[dictionary],
                variable,
                leader,
            )
    }

    /// Whether a guarded formula's numbers all differ. With two alike, it restates a simpler one.
    pub fn wants_together(&self, dictionary: usize, leaders: &[u32]) -> bool {
        let kinds = &self.space.catalog.dictionaries[dictionary].typed.kinds;
        let root = |place: usize| {
            if let Meaning::Column { column, .. } = self.meanings.of(leaders[place]) {
                Some(*column)
            } else {
                None
            }
        };
        let is_repeat = |place: usize| {
            kinds[place] != Kind::Boolean && (0..place).any(|earlier| root(earlier) == root(place))
        };
        self.guards[dictionary].is_none() || !(0..leaders.len()).any(is_repeat)
    }

    /// The leaders, as set bits, that a boolean variable may take for the guard to be on often enough
    /// where all operands are known. `None` means any.
    pub fn active(&self, dictionary: usize, signals: &[u32], variable: usize) -> Result<Option<Arc<[u64]>>> {
        let (Some((guard, number)), Some(excerpt)) = (&self.guards[dictionary], self.excerpt) else {
            return Ok(None);
        };
        let (view, operands) =
            (self.space.view, &self.space.catalog.dictionaries[dictionary].typed.formula.operands);
        let others = operands
            .iter()
            .filter(|operand| operand.variable != variable)
            .map(|operand| view.column(signals[operand.variable], operand.delay));
        let delays: Signals = operands
            .iter()
            .filter(|operand| operand.variable == variable)
            .map(|operand| operand.delay as u32)
            .collect();
        let fixed = guard
            .operands
            .iter()
            .filter(|operand| operand.variable != variable)
            .map(|operand| signals[operand.variable])
            .collect();
        let key = (*number, variable, delays, fixed, self.masks.cover(others.clone()));
        let cache = || self.active.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = cache().get(&key) {
            return Ok(Some(known.clone()));
        }

        let flags = self
            .space
            .classes
            .leaders()
            .filter(|&leader| view.table.kinds[leader as usize] == Kind::Boolean)
            .collect_vec();
        let own = |leader: u32| key.2.iter().map(move |&delay| view.column(leader, delay as usize));
        let (mut machine, mut signals, mut known, mut on) =
            (Machine::new(excerpt), signals.to_vec(), Vec::new(), Vec::new());
        machine
            .load(&excerpt.blocks[0], others.clone().chain(flags.iter().flat_map(|&leader| own(leader))))?;
        machine.known(others, &mut known);
        let mut active = vec![0; bits::words(view.recording.signals.len())];
        for &leader in &flags {
            signals[variable] = leader;
            machine.run(&guard.program, view.bind(guard, &signals, &[]).candidate());
            machine.known(own(leader), &mut on);
            bits::retain(&mut on, &known);
            machine.retain(guard.program.root(), true, &mut on);
            if bits::count(&on) >= ACTIVE_INSTANTS {
                bits::set(&mut active, leader as usize);
            }
        }
        Ok(Some(cache().entry(key).or_insert(active.into()).clone()))
    }

    /// Whether each of a guard's several flags matters. If the formula holds whatever one of them is,
    /// moving that one breaks nothing, and there is no evidence.
    pub fn needs_whole_guard(
        &self,
        machine: &mut Option<Machine<'a>>,
        Finding { dictionary, signals, constants }: &Finding,
    ) -> Result<bool> {
        let (Some((guard, _)), Some(excerpt)) = (&self.guards[*dictionary as usize], self.excerpt) else {
            return Ok(true);
        };
        let own = &self.space.catalog.dictionaries[*dictionary as usize].typed;
        if own.fit.is_some() || guard.operands.iter().map(|operand| operand.variable).all_equal() {
            return Ok(true);
        }
        let Lowered { program, operands, .. } = &own.formula;
        for flag in guard
            .operands
            .iter()
            .filter(|flag| operands.iter().filter(|operand| operand.variable == flag.variable).count() == 1)
        {
            let mut key = (*dictionary, signals.clone());
            key.1[flag.variable] = u32::MAX;
            let cache = || self.matters.lock().unwrap_or_else(PoisonError::into_inner);
            let known = cache().get(&key).copied();
            let matters = match known {
                Some(matters) => matters,
                None => {
                    let input = operands.iter().position(|operand| operand == flag).unwrap_or(0);
                    let (machine, bound) = (
                        machine.get_or_insert_with(|| Machine::new(excerpt)),
                        self.space.view.bind(&own.formula, signals, constants),
                    );
                    let matters = can_fail(machine, &excerpt.blocks[0], program, bound.candidate(), input)?;
                    *cache().entry(key).or_insert(matters)
                }
            };
            if !matters {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// All of the above, for one finding over leaders.
    pub fn wants(
        &self,
        machine: &mut Option<Machine<'a>>,
        finding @ Finding { dictionary, signals, .. }: &Finding,
    ) -> Result<bool> {
        let dictionary = *dictionary as usize;
        if !self.wants_together(dictionary, signals)
            || !signals
                .iter()
                .enumerate()
                .all(|(variable, &leader)| self.wants_signal(dictionary, variable, leader))
        {
            return Ok(false);
        }
        let Some(variable) = self.guards[dictionary].as_ref().map(|(guard, _)| guard.operands[0].variable)
        else {
            return Ok(true);
        };
        let is_active = self
            .active(dictionary, signals, variable)?
            .is_none_or(|active| bits::get(&active, signals[variable] as usize));
        Ok(is_active && self.needs_whole_guard(machine, finding)?)
    }
}

/// Whether some value of a boolean input breaks the formula at some instant.
fn can_fail(
    machine: &mut Machine<'_>,
    block: &Block,
    program: &Program,
    candidate: Candidate<'_>,
    input: usize,
) -> Result<bool> {
    let others =
        || candidate.columns.iter().enumerate().filter(|&(at, _)| at != input).map(|(_, &column)| column);
    let Some(node) = program.nodes.iter().position(|node| node.op == Op::Input(input)) else {
        return Ok(false);
    };
    machine.load(block, others())?;
    let mut failures = Vec::new();
    let tiles =
        Machine::tiles(block, program.nodes.len(), program.inputs.iter().all(|&kind| kind == Kind::Boolean));
    Ok(tiles.cartesian_product([false, true]).any(|(tile, value)| {
        machine.set_tile(tile);
        machine.assume(program, node, &Value::Bool(value));
        machine.run_nodes(program, candidate, (0..program.nodes.len()).filter(|&other| other != node));
        machine.known(others(), &mut failures);
        machine.retain(program.root(), false, &mut failures);
        bits::first(&failures).is_some()
    }))
}
