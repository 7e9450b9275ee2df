//! The guards of a catalog that read only flags, and where they are on in the excerpt.

use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;

use crate::bits;
use crate::engine::cpu::Machine;
use crate::error::Result;
use crate::search::Space;
use crate::template::{Lowered, position_or_push};
use crate::trace::{Column, ColumnId, Table, match_values};
use crate::value::Kind;

/// A formula as `guard -> body`.
pub struct Guarded {
    pub guard: Lowered,
    pub body: Lowered,
    /// Equal guards share it.
    pub number: usize,
}

/// By column of numbers: the flags, as set bits, under which it takes more than one value.
pub type Varying = HashMap<ColumnId, Vec<u64>>;

/// A guard of one flag, worked out for every flag.
pub struct Switch {
    pub variable: usize,
    /// By leader: the instants at which the guard is known and on.
    pub on: HashMap<u32, Vec<u64>>,
    pub varies_under: Varying,
}

pub struct Guards<'a> {
    pub excerpt: &'a Table,
    /// The leaders that are booleans.
    pub flags: Vec<u32>,
    /// By column: the instants where it differs from the one before, and how many they are.
    pub changes: HashMap<ColumnId, (Vec<u64>, u64)>,
    by_dictionary: Vec<Option<Guarded>>,
    /// By a guard's number.
    switches: Vec<Option<Switch>>,
}

impl<'a> Guards<'a> {
    pub fn new(space: Space<'_>, excerpt: &'a Table) -> Result<Self> {
        let is_flag = |&leader: &u32| excerpt.kinds[leader as usize] == Kind::Boolean;
        let flags = space.classes.leaders().filter(is_flag).collect_vec();
        let changes = |column: ColumnId| {
            let changes = excerpt.blocks[0].chunks[column as usize].load()?.changes();
            let count = bits::count(&changes);
            Ok((column, (changes, count)))
        };
        let changes = space.columns().into_par_iter().map(changes).collect::<Result<_>>()?;
        let mut guards = Self { excerpt, flags, changes, by_dictionary: Vec::new(), switches: Vec::new() };
        let mut distinct = Vec::new();
        for dictionary in &space.catalog.dictionaries {
            let parts = space.catalog.templates[dictionary.template].guard_and_body(&dictionary.typed);
            let parts =
                parts.filter(|(guard, _)| guard.program.nodes.iter().all(|node| node.kind == Kind::Boolean));
            let guarded = parts.map(|(guard, body)| {
                let number = position_or_push(&mut distinct, (guard.program.clone(), guard.operands.clone()));
                Guarded { guard, body, number }
            });
            if let Some(new) = guarded.as_ref().filter(|guarded| guarded.number == guards.switches.len()) {
                let switch = guards.switch_of(space, &new.guard)?;
                guards.switches.push(switch);
            }
            guards.by_dictionary.push(guarded);
        }
        Ok(guards)
    }

    pub fn of(&self, dictionary: usize) -> Option<&Guarded> {
        self.by_dictionary[dictionary].as_ref()
    }

    pub fn switch(&self, guarded: &Guarded) -> Option<&Switch> {
        self.switches[guarded.number].as_ref()
    }

    /// A machine that has every flag at every delay, and the whole excerpt as its tile.
    pub fn machine(&self, space: Space<'_>) -> Result<Machine<'a>> {
        let mut machine = Machine::new(self.excerpt);
        let columns = space.view.delays.iter().cartesian_product(&self.flags);
        machine
            .load(&self.excerpt.blocks[0], columns.map(|(&delay, &flag)| space.view.column(flag, delay)))?;
        Ok(machine)
    }

    fn switch_of(&self, space: Space<'_>, guard: &Lowered) -> Result<Option<Switch>> {
        let Some(variable) = guard.only_variable() else { return Ok(None) };
        let mut machine = self.machine(space)?;
        let when_on = |&flag: &u32| {
            let (bound, mut on) = (space.view.bind(guard, &vec![flag; variable + 1], &[]), Vec::new());
            machine.successes(&guard.program, bound.candidate(), &mut on);
            (flag, on)
        };
        let on: HashMap<u32, Vec<u64>> = self.flags.iter().map(when_on).collect();
        let varying = |&column: &ColumnId| {
            // An instant that repeats the one before, and follows it, has nothing to add.
            let (changes, values) =
                (&self.changes[&column].0, self.excerpt.blocks[0].chunks[column as usize].load()?);
            let news = |(at, on): (usize, &u64)| {
                let tested = on & values.known().map_or(!0, |known| known[at]);
                tested & (changes[at] | !(tested << 1))
            };
            self.varying(
                space,
                column,
                on.iter().map(|(&flag, on)| (flag, bits::ones(on.iter().enumerate().map(news)))),
            )
        };
        let mut numbers = space.columns();
        numbers.retain(|&column| self.excerpt.kinds[column as usize] != Kind::Boolean);
        let varies_under = numbers.par_iter().map(varying).collect::<Result<_>>()?;
        Ok(Some(Switch { variable, on, varies_under }))
    }

    /// An entry of [`Varying`], from each flag's instants.
    pub fn varying(
        &self,
        space: Space<'_>,
        column: ColumnId,
        instants: impl Iterator<Item = (u32, impl Iterator<Item = usize>)>,
    ) -> Result<(ColumnId, Vec<u64>)> {
        let values = self.excerpt.blocks[0].chunks[column as usize].load()?;
        let mut flags = vec![0; bits::words(space.view.recording.signals.len())];
        for (flag, instants) in instants.filter(|_| values.summary().constant().is_none()) {
            if varies(&values, instants) {
                bits::set(&mut flags, flag as usize);
            }
        }
        Ok((column, flags))
    }
}

/// Whether the column has more than one value at those of `instants` where it is known.
fn varies(column: &Column, instants: impl Iterator<Item = usize>) -> bool {
    let instants = instants.filter(|&at| column.is_known(at));
    !match_values!(column.values(),
        Bits(words) => instants.map(|at| bits::get(words, at)).all_equal(),
        Ints(ints) => instants.map(|at| ints[at]).all_equal(),
        Real(reals) => instants.map(|at| reals[at]).all_equal(),
    )
}
