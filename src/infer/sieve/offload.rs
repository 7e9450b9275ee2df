//! Hands a task to an engine that tries every binding, as a GPU does best.

use itertools::Itertools;

use super::{Sample, Strategy};
use crate::bits;
use crate::engine::bulk::{Bulk, Choices, Reading, Sifting};
use crate::error::Result;
use crate::space::{Candidate, Literal, Property, SieveTask, Slot};
use crate::template::{Lowered, Parameter};

/// Of one part. An engine takes large parts, and the memory that survivors take is looked at only between them.
const MOST_SURVIVORS: usize = 1 << 19;

impl Strategy<'_> {
    /// Whether its tasks can be put to an engine. Mined constants have to be fitted, which only the host does.
    pub fn can_offload(&self) -> bool {
        let others = self.order.len() - usize::from(self.solves_flag);
        self.dictionary.typed.fit.is_none() && (1..=Sifting::MOST_VARIABLES).contains(&others)
    }

    /// As [`Strategy::survivors`], unless the engine leaves the task.
    pub fn survivors_on(
        &self,
        bulk: &dyn Bulk,
        task: &SieveTask,
        sample: &Sample,
    ) -> Result<Option<Vec<Candidate<Slot>>>> {
        let Some(found) = bulk.sift(&self.sifting(task, sample))? else { return Ok(None) };
        let candidate = |choices: &[u32]| {
            let slot = |variable: usize| task.domains[variable][choices[self.depth_of(variable)] as usize];
            let variables = (0..self.order.len()).map(slot).collect();
            Candidate { dictionary: self.id, variables, constants: Box::default() }
        };
        // Pairs of variables cannot tell all of this.
        let is_allowed = |Candidate { variables, .. }: &Candidate<Slot>| {
            let uses = |slot: &Slot| variables.iter().filter(|&other| other == slot).count();
            variables.iter().all(|slot| uses(slot) <= task.region.uses[*slot])
                && self.dictionary.comes_first(variables, &self.order)
        };
        Ok(Some(found.chunks(self.order.len()).map(candidate).filter(is_allowed).collect()))
    }

    fn depth_of(&self, variable: usize) -> usize {
        self.order.iter().take_while(|&&other| other != variable).count()
    }

    fn sifting<'s>(&'s self, task: &SieveTask, sample: &'s Sample) -> Sifting<'s> {
        let formula = &self.dictionary.typed.formula;
        let inputs = formula.operands.iter().map(|operand| {
            let columns =
                task.domains[operand.variable].iter().map(|&slot| sample.layout.column(slot, operand.delay));
            Reading { variable: self.depth_of(operand.variable), columns: columns.collect() }
        });
        let widths = formula.parameters.iter().filter_map(|parameter| match *parameter {
            Parameter::Width { variable } => Some(self.depth_of(variable)),
            Parameter::Mined(_) => None,
        });
        let literals = Property::of(formula).literals;
        let choices = |(depth, &variable): (usize, &usize)| Choices {
            widths: task.domains[variable].iter().map(|&slot| sample.layout.widths[slot]).collect(),
            open: open_instants(sample, formula, &literals, variable, &task.domains[variable]),
            partners: self.order[..depth].iter().map(|&outer| self.partners(task, outer, variable)).collect(),
        };
        Sifting {
            program: &formula.program,
            inputs: inputs.collect(),
            widths: widths.collect(),
            len: sample.len,
            columns: &sample.columns,
            variables: self.order.iter().enumerate().map(choices).collect(),
            ends_in_flag: self.solves_flag,
            most_survivors: MOST_SURVIVORS,
        }
    }

    /// For each choice of `outer`, the choices of `inner` that go with it.
    fn partners(&self, task: &SieveTask, outer: usize, inner: usize) -> Vec<Vec<u64>> {
        let mut exchanged = (0..self.order.len()).collect_vec();
        exchanged.swap(outer, inner);
        let are_alike =
            self.dictionary.symmetries.iter().any(|symmetry| symmetry.variables[..] == exchanged[..]);
        let all = task.choices(inner);
        let row = |&slot: &Slot| {
            let mut allowed = all.clone();
            task.partners(inner, outer, slot).for_each(|partners| bits::retain(&mut allowed, partners));
            if task.region.uses[slot] < 2 {
                bits::clear(&mut allowed, slot.index());
            }
            let goes = |&other: &Slot| bits::get(&allowed, other.index()) && (!are_alike || slot <= other);
            bits::collect(task.domains[inner].iter().map(goes))
        };
        task.domains[outer].iter().map(row).collect()
    }
}

/// For each choice of a variable, the instants at which it is known and does not make the formula true by itself.
fn open_instants(
    sample: &Sample,
    formula: &Lowered,
    literals: &[Literal],
    variable: usize,
    domain: &[Slot],
) -> Vec<Vec<u64>> {
    let is_own = |part: &&Lowered| {
        let reads_own_width = |parameter: &Parameter| *parameter == Parameter::Width { variable };
        part.only_variable() == Some(variable) && part.parameters.iter().all(reads_own_width)
    };
    let own = literals.iter().map(|literal| &literal.formula).filter(is_own).collect_vec();
    let mut machine = sample.machine();
    let mut failures = Vec::new();
    let of_choice = |&slot: &Slot| {
        let mut open = Vec::new();
        machine.known(formula.delays(variable).map(|delay| sample.layout.column(slot, delay)), &mut open);
        for literal in &own {
            let binding = sample.layout.bind(literal, &vec![slot; variable + 1], &[]);
            machine.failures(&literal.program, binding.borrowed(), &mut failures);
            bits::retain(&mut open, &failures);
        }
        open
    };
    domain.iter().map(of_choice).collect()
}
