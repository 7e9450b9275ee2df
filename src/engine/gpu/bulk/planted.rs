//! Small cases from a fixed seed, which each kernel must get right before it is believed.

use std::sync::Arc;

use fastrand::Rng;
use itertools::Itertools;

use super::super::planted::{column_bounds, value};
use crate::binding::OwnedBinding;
use crate::bits;
use crate::engine::bulk::{
    Choices, MOST_SAMPLED, Reading, Rows, Set, Sifting, Step, Stretch, Weights, Worksheet, WorksheetBuilder,
};
use crate::template::Program;
use crate::trace::{Column, ColumnId};
use crate::value::{Kind, Value};
use crate::wgsl::{Bounds, Formula, Lanes, SieveInputs};

/// More than a quad of a set, and not a whole number of words.
const INSTANTS: usize = 161;

/// Random columns with some unknowns, whose values often repeat.
#[derive(Default)]
struct Columns {
    kinds: Vec<Kind>,
    columns: Vec<Arc<Column>>,
}

impl Columns {
    fn add(&mut self, rng: &mut Rng, kind: Kind, bounds: Bounds) -> ColumnId {
        let draw = |at: usize| (at + 1 == INSTANTS || rng.u8(..16) > 0).then(|| value(rng, kind, bounds));
        self.kinds.push(kind);
        self.columns.push(Column::from_values(&(0..INSTANTS).map(draw).collect_vec()).into());
        self.columns.len() as ColumnId - 1
    }
}

/// Every kind of set and of query, with a batch for each of some formulas, in their order.
pub struct PlantedWorksheet {
    columns: Columns,
    starts_anew: Vec<bool>,
    pub worksheet: Worksheet,
}

impl PlantedWorksheet {
    pub fn new<'a>(formulas: impl Iterator<Item = &'a Formula>) -> Self {
        let rng = &mut Rng::with_seed(1);
        let mut columns = Columns::default();
        let kinds = [
            (Kind::Boolean, 1, false),
            (Kind::Boolean, 1, false),
            (Kind::Integer, 7, false),
            (Kind::Integer, 15, true),
            (Kind::Integer, 63, true),
            (Kind::Real, 63, true),
        ];
        let all = kinds.map(|(kind, bits, signed)| columns.add(rng, kind, Bounds { bits, signed }));
        let mut builder = WorksheetBuilder::default();
        let levels = [Set::Level(all[0], true), Set::Level(all[1], false)].map(|set| builder.set(set));
        let flips = builder.set(Set::Flips(levels[0], all[0]));
        let known = builder.set(Set::Known(all[2]));
        let changes = all.map(|column| builder.set(Set::Changes(column)));
        builder.meetings(&[levels[0], levels[1], flips, known], &changes);
        builder.variations(&levels, &all, INSTANTS as u32);
        builder.variation(&[levels[0], known], all[3], 3);
        builder.occasions(&levels, &[flips, changes[4]], &changes);

        for formula in formulas {
            // Two kernels may be of one program, and each needs a batch of its own.
            let program = Arc::new(Program::clone(&formula.program));
            let inputs = program.inputs.iter().enumerate();
            let parameters = program.parameters.iter().zip(&formula.bounds);
            for _ in 0..3 {
                let column = |(input, &kind)| columns.add(rng, kind, column_bounds(formula.lanes, input));
                let columns = inputs.clone().map(column).collect();
                let parameters =
                    parameters.clone().map(|(&kind, &bounds)| value(rng, kind, bounds)).collect();
                let failures = builder.failures(&program, OwnedBinding { columns, parameters });
                builder.meetings(&[failures], &changes);
            }
        }
        let starts_anew = (0..columns.kinds.len()).map(|column| column % 2 == 0).collect();
        Self { columns, starts_anew, worksheet: builder.finish() }
    }

    pub fn stretch(&self) -> Stretch<'_> {
        let Columns { kinds, columns } = &self.columns;
        Stretch { len: INSTANTS, kinds, columns, starts_anew: &self.starts_anew }
    }
}

/// Steps whose shortlists are full, short and empty.
pub struct PlantedSteps {
    pub rows: Rows,
    allowed: Vec<u64>,
}

impl PlantedSteps {
    const WORDS: usize = 24;

    pub fn new() -> Self {
        let mut rng = Rng::with_seed(1);
        let mut words = |count: usize| (0..count).map(|_| rng.u64(..)).collect_vec();
        let rows = Rows {
            words: Self::WORDS,
            bits: words(Self::WORDS * INSTANTS),
            always_known: words(Self::WORDS),
        };
        Self { rows, allowed: words(Self::WORDS) }
    }

    pub fn steps(&self) -> Vec<Step<'_>> {
        let mut rng = Rng::with_seed(2);
        let step = |(sampled, totals): ([usize; 2], Option<[u64; 2]>)| {
            let [wanted, fails] = sampled.map(|count| rng.choose_multiple(0..INSTANTS as u32, count));
            Step {
                wanted,
                fails,
                allowed: &self.allowed,
                weights: totals.map(|totals| Weights::new(sampled, totals)),
            }
        };
        let sizes = [
            ([MOST_SAMPLED, 2], Some([60_000, 2])),
            ([10, 6], None),
            ([10, MOST_SAMPLED], Some([10, 60_000])),
            ([MOST_SAMPLED, MOST_SAMPLED], None),
        ];
        sizes.map(step).into()
    }
}

/// A few choices for each variable, which are open together so seldom that many bindings survive.
pub struct PlantedSifting<'a> {
    program: &'a Arc<Program>,
    inputs: &'a SieveInputs,
    columns: Columns,
}

impl<'a> PlantedSifting<'a> {
    const CHOICES: usize = 4;

    pub fn new(program: &'a Arc<Program>, lanes: Lanes, inputs: &'a SieveInputs) -> Self {
        let rng = &mut Rng::with_seed(1);
        let mut columns = Columns::default();
        for (input, &kind) in program.inputs.iter().enumerate() {
            (0..Self::CHOICES).for_each(|_| _ = columns.add(rng, kind, column_bounds(lanes, input)));
        }
        Self { program, inputs, columns }
    }

    pub fn sifting(&self) -> Sifting<'_> {
        let mut rng = Rng::with_seed(2);
        let columns = &self.columns.columns;
        let others = self.inputs.variables.iter().flatten().max().map_or(1, |last| last + 1);
        let ends_in_flag = self.inputs.variables.contains(&None);
        let reading = |(input, variable): (usize, &Option<usize>)| Reading {
            variable: variable.unwrap_or(others),
            columns: ((input * Self::CHOICES) as ColumnId..).take(Self::CHOICES).collect(),
        };
        let inputs = self.inputs.variables.iter().enumerate().map(reading).collect_vec();

        let choices = |variable: usize| {
            let open = |choice: usize| {
                // The first variable is open at up to three instants, and the others wherever they are known.
                let mut open = bits::full(INSTANTS);
                if variable == 0 {
                    open.fill(0);
                    (0..choice).for_each(|_| bits::set(&mut open, rng.usize(..INSTANTS - 1)));
                }
                for input in inputs.iter().filter(|input| input.variable == variable) {
                    bits::retain(&mut open, columns[input.columns[choice] as usize].known().unwrap_or(&[]));
                }
                open
            };
            let open = (0..Self::CHOICES).map(open).collect();
            let widths = (0..Self::CHOICES).map(|_| rng.u32(1..=32)).collect();
            let all_but = |choice: usize| bits::collect((0..Self::CHOICES).map(|other| other != choice));
            Choices { widths, open, partners: vec![(0..Self::CHOICES).map(all_but).collect(); variable] }
        };
        let variables = (0..others + usize::from(ends_in_flag)).map(choices).collect();
        let widths = self.inputs.widths.clone();
        Sifting {
            program: self.program,
            inputs,
            widths,
            len: INSTANTS,
            columns,
            variables,
            ends_in_flag,
            most_survivors: usize::MAX,
        }
    }

    /// By the scalar arithmetic, in order.
    pub fn survivors(sifting: &Sifting<'_>) -> Vec<Vec<u32>> {
        let survives = |chosen: &Vec<usize>| {
            let mut open = bits::full(sifting.len);
            for (choices, &choice) in sifting.variables.iter().zip(chosen) {
                bits::retain(&mut open, &choices.open[choice]);
                if !choices
                    .partners
                    .iter()
                    .zip(chosen)
                    .all(|(rows, &earlier)| bits::get(&rows[earlier], choice))
                {
                    return false;
                }
            }
            let width = |&variable: &usize| Value::int(sifting.variables[variable].widths[chosen[variable]]);
            let parameters = sifting.widths.iter().map(width).collect_vec();
            bits::ones(open).all(|instant| {
                let value = |(input, &kind): (&Reading, &Kind)| {
                    sifting.columns[input.columns[chosen[input.variable]] as usize].value(instant, kind)
                };
                let row: Option<Vec<Value>> =
                    sifting.inputs.iter().zip(&sifting.program.inputs).map(value).collect();
                row.is_none_or(|row| sifting.program.holds(&row, &parameters))
            })
        };
        let all = sifting.variables.iter().map(|choices| 0..choices.len()).multi_cartesian_product();
        all.filter(survives).map(|chosen| chosen.into_iter().map(|choice| choice as u32).collect()).collect()
    }
}
