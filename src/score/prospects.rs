//! Narrows the search to the candidates that could gather enough evidence.
//!
//! A design has millions of formulas that hold only because their guard is rare. Each rule here bounds a
//! figure of [`Scorer::judge`] from above, so it drops only what would be dropped later. The one exception
//! is the rule on widths, which is a choice of what to search.

use std::hash::Hash;
use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;

use super::Scorer;
use super::census::{Asked, Census, Conditions, FormId, MOST_WITNESSES, Numbers, Plan, Questions};
use crate::error::Result;
use crate::infer::{Pool, gather};
use crate::policy::{NUMBERS_OF_ONE_WIDTH, Policy};
use crate::round::{Merge, Tables, fold};
use crate::space::{ClassId, DictionaryId, Literal, PairFilter, Pairs, Region, SieveTask};
use crate::template::{Lowered, Parameter, position_or_push};
use crate::trace::Table;
use crate::value::Kind;

/// The narrowed tasks, and a sample for those that need witnesses.
pub struct Prospects {
    pub tasks: Vec<SieveTask>,
    pub witnesses: Table,
}

/// A literal of one variable and no mined constant, as the census knows it.
#[derive(Clone, Copy)]
struct Condition {
    variable: usize,
    form: FormId,
}

/// A filter that waits for one table of the census.
struct Pending {
    variables: [usize; 2],
    table: Asked,
}

/// Numbers each question once, however many tasks ask it.
#[derive(Default)]
struct Asking {
    questions: Questions,
    meetings: HashMap<[Conditions; 2], usize>,
    variations: HashMap<(Conditions, Numbers), usize>,
}

impl Scorer<'_> {
    /// With `any_widths`, signals of different widths are tried in every formula.
    pub fn prospects(
        &self,
        tables: &dyn Tables,
        mut tasks: Vec<SieveTask>,
        any_widths: bool,
    ) -> Result<Prospects> {
        for task in &mut tasks {
            // A constant leaves chance nothing to do in a relation, and its own line says all about it.
            let is_of_one_value =
                self.space.catalog.dictionaries[task.dictionary].typed.formula.operands.len() == 1;
            task.retain(|_, class| is_of_one_value || self.space.classes[class].varies());
        }
        tasks.retain(|task| task.bindings() > 0.0 && task.domains.len() <= task.region.classes.len());

        let mut asking = Asking::default();
        let conditions =
            self.measures.indices().map(|dictionary| self.conditions(dictionary, &mut asking)).collect_vec();
        let pending = tasks
            .iter()
            .map(|task| self.ask(task, &conditions[task.dictionary.index()], &mut asking))
            .collect_vec();
        let questions = asking.questions;
        let (census, witnesses) = self.take_census(tables, &questions)?;
        let Some(census) = census else { return Ok(Prospects { tasks, witnesses }) };

        let mut shared: HashMap<(*const Region, Option<Asked>, u8), Arc<Pairs>> = HashMap::default();
        for (task, pending) in tasks.iter_mut().zip(pending) {
            let region = task.region.clone();
            let bar = self.bar(task.dictionary, &region);
            self.narrow_domains(task, &conditions[task.dictionary.index()], &census, bar);
            for Pending { variables, table } in pending {
                let meetings = bar.ceil().min(255.0) as u8;
                let make = || filter(&region, &questions, &census, table, meetings, self.policy);
                let pairs =
                    shared.entry((Arc::as_ptr(&region), Some(table), meetings)).or_insert_with(make).clone();
                task.filters.push(PairFilter { variables, pairs });
                task.needs_witnesses |= matches!(table, Asked::Meetings(_));
            }
            for variables in
                self.of_one_width(task.dictionary).into_iter().filter(|_| !any_widths).array_combinations()
            {
                let widths = || region.keys(|class| self.declared_width(class));
                let make = || Pairs::new(&widths(), &widths(), |a, b| a == b);
                let pairs = shared.entry((Arc::as_ptr(&region), None, 0)).or_insert_with(make).clone();
                task.filters.push(PairFilter { variables, pairs });
            }
        }
        Ok(Prospects { tasks, witnesses })
    }

    /// Whether the rule on widths keeps a dictionary from being tried on these classes.
    pub fn has_unequal_widths(&self, dictionary: DictionaryId, classes: &[ClassId]) -> bool {
        !self
            .of_one_width(dictionary)
            .into_iter()
            .map(|variable| self.declared_width(classes[variable]))
            .all_equal()
    }

    fn declared_width(&self, class: ClassId) -> Option<u32> {
        self.space.schema.signals[self.space.classes[class].leader()].width
    }

    /// The variables of a dictionary that must have one width.
    fn of_one_width(&self, dictionary: DictionaryId) -> Vec<usize> {
        let typed = &self.space.catalog.dictionaries[dictionary].typed;
        let literals = &self.measures[dictionary].literals;
        let relation = literals.last().map(|measures| &measures.literal).filter(|_| literals.len() > 1);
        let variables = relation.into_iter().flat_map(|relation| relation.formula.variables());
        let numbers = variables.filter(|&variable| typed.kinds[variable] == Kind::Integer).collect_vec();
        let applies = numbers.len() + usize::from(typed.fit.is_some()) >= NUMBERS_OF_ONE_WIDTH;
        if applies && !self.space.catalog.is_pinned(dictionary) { numbers } else { Vec::new() }
    }

    fn conditions(&self, dictionary: DictionaryId, asking: &mut Asking) -> Vec<Condition> {
        let literals = &self.measures[dictionary].literals;
        let simple =
            literals.iter().map(|measures| &measures.literal).filter(|literal| !literal.has_constants());
        let condition = |literal: &Literal| {
            let variable = literal.formula.only_variable()?;
            let form = position_or_push(
                &mut asking.questions.forms.raw,
                of_first_variable(&literal.formula, variable)?,
            );
            Some(Condition { variable, form: FormId::new(form) })
        };
        // A template that names signals has few candidates.
        let applies = literals.len() > 1 && !self.space.catalog.is_pinned(dictionary);
        simple.filter(|_| applies).filter_map(condition).collect()
    }

    fn ask(&self, task: &SieveTask, conditions: &[Condition], asking: &mut Asking) -> Vec<Pending> {
        let literals = &self.measures[task.dictionary].literals;
        let classes = |variable: usize| {
            task.domains[variable].iter().map(|&slot| task.region.classes[slot]).sorted().collect()
        };
        let over_domain =
            |condition: &Condition| Conditions { form: condition.form, classes: classes(condition.variable) };
        let mut pending = Vec::new();

        // With a third literal, two must be false together for that one to be tested.
        for [a, b] in conditions
            .iter()
            .array_combinations()
            .filter(|[a, b]| literals.len() > 2 && a.variable != b.variable)
        {
            let table = number(&mut asking.meetings, &mut asking.questions.meetings, [a, b].map(over_domain));
            pending.push(Pending { variables: [a.variable, b.variable], table: Asked::Meetings(table) });
        }
        // Each signal of a relation must change where the relation is tested.
        let relations =
            literals.iter().map(|measures| &measures.literal).filter(|literal| literal.is_relation());
        for (operand, condition) in
            relations.flat_map(|literal| &literal.formula.operands).cartesian_product(conditions)
        {
            if operand.variable != condition.variable {
                let numbers = Numbers { delay: operand.delay, classes: classes(operand.variable) };
                let table = number(
                    &mut asking.variations,
                    &mut asking.questions.variations,
                    (over_domain(condition), numbers),
                );
                pending.push(Pending {
                    variables: [condition.variable, operand.variable],
                    table: Asked::Variations(table),
                });
            }
        }
        pending
    }

    fn take_census(&self, tables: &dyn Tables, questions: &Questions) -> Result<(Option<Census>, Table)> {
        let columns = self.space.columns();
        let plan = Plan::new(self, questions);
        let choose = |table: &Table| Ok(plan.census(table)?.1);
        let of_trace = |table: &Table| {
            let (census, witnesses) = plan.census(table)?;
            let witnesses = (!questions.meetings.is_empty()).then(|| gather(table, &columns, &witnesses));
            Ok((census, witnesses.transpose()?))
        };
        let take = |(all, pool): &mut (Option<Census>, Pool),
                    (census, witnesses): (Census, Option<Table>)| {
            all.merge(Some(census));
            witnesses.map_or(Ok(()), |witnesses| pool.add(witnesses, choose))
        };
        let pool = Pool::new(&columns, 2 * MOST_WITNESSES as u64);
        let (census, pool) = fold(tables, questions, (None, pool), of_trace, take)?;
        Ok((census, pool.finish(choose)?))
    }

    fn narrow_domains(&self, task: &mut SieveTask, conditions: &[Condition], census: &Census, bar: f64) {
        let literals = &self.measures[task.dictionary].literals;
        task.retain(|variable, class| {
            // The other literals are tested only where this one is false.
            let own_conditions = conditions.iter().filter(|condition| condition.variable == variable);
            let occurs_enough =
                own_conditions.into_iter().all(|own| census.occurrences[own.form][class] as f64 >= bar);
            // Each occasion takes a change, or the start of a trace, or an unknown that comes or goes.
            let changes = |formula: &Lowered| -> u64 {
                formula
                    .delays(variable)
                    .map(|delay| census.changes[self.space.layout.column(class, delay) as usize])
                    .sum()
            };
            let is_always_known = self.space.classes[class].summary.known == self.space.instants;
            let counted = literals
                .iter()
                .filter(|own| own.needs_occasions && is_always_known)
                .map(|own| &own.literal.formula);
            let mut own_literals =
                counted.filter(|formula| formula.only_variable() == Some(variable) && formula.depth() == 0);
            occurs_enough && own_literals.all(|formula| changes(formula) as f64 >= self.policy.occasions())
        });
    }
}

/// The formula with variable 0 for its only one. `None` if it reads the width of another.
fn of_first_variable(formula: &Lowered, variable: usize) -> Option<Lowered> {
    let mut form = formula.clone();
    form.operands.iter_mut().for_each(|operand| operand.variable = 0);
    for parameter in &mut form.parameters {
        (*parameter == Parameter::Width { variable }).then_some(())?;
        *parameter = Parameter::Width { variable: 0 };
    }
    Some(form)
}

fn number<T: Clone + Eq + Hash>(
    numbers: &mut HashMap<T, usize>,
    questions: &mut Vec<T>,
    question: T,
) -> usize {
    *numbers.entry(question).or_insert_with_key(|question| {
        questions.push(question.clone());
        questions.len() - 1
    })
}

/// The pairs of a region that one table of the census allows. `meetings` is how often conditions must meet.
fn filter(
    region: &Region,
    questions: &Questions,
    census: &Census,
    table: Asked,
    meetings: u8,
    policy: Policy,
) -> Arc<Pairs> {
    let over = |rows: &[ClassId], columns: &[ClassId], allows: &dyn Fn(usize) -> bool| {
        let [row_of, column_of] =
            [rows, columns].map(|classes| region.keys(|class| classes.binary_search(&class).ok()));
        Pairs::new(&row_of, &column_of, |row, column| {
            row.zip(*column).is_some_and(|(row, column)| allows(row * columns.len() + column))
        })
    };
    match table {
        Asked::Meetings(table) => {
            let [rows, columns] = &questions.meetings[table];
            over(&rows.classes, &columns.classes, &|cell| census.meetings[table][cell] >= meetings)
        }
        Asked::Variations(table) => {
            let (rows, columns) = &questions.variations[table];
            over(&rows.classes, &columns.classes, &|cell| census.variations[table][cell].changes() >= policy.changes_where_tested())
        }
    }
}
