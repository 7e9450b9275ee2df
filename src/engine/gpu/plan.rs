//! Sorts candidates into as few kernels as will decide them.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;

use super::shapes::Shapes;
use crate::binding::{Batch, Binding};
use crate::template::Program;
use crate::trace::{ColumnId, Table};
use crate::value::{Kind, Value};
use crate::wgsl::{Bounds, Class, Formula, Lanes, ScanKernel};

/// A candidate of a scan.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Member {
    pub batch: u32,
    pub index: u32,
}

impl Member {
    pub fn of(self, batches: &[Batch]) -> Binding<'_> {
        batches[self.batch as usize].get(self.index as usize)
    }
}

/// A kernel, and the candidates of each of its formulas.
#[derive(Debug)]
pub struct Work {
    pub kernel: Arc<ScanKernel>,
    pub members: Vec<Vec<Member>>,
}

/// A program, for a class of columns and bounds on its parameters.
type Variant = (Arc<Program>, Class, Vec<Bounds>);

/// Remembers its kernels, so that a later scan compiles only what is new.
#[derive(Debug)]
pub struct Planner {
    shapes: Shapes,
    workgroup_bytes: u32,
    pub kernels: Vec<Arc<ScanKernel>>,
    /// The kernel and formula of each variant, unless it is too large for one.
    placed: HashMap<Variant, Option<(usize, usize)>>,
}

impl Planner {
    pub fn new(shapes: Shapes, workgroup_bytes: u32) -> Self {
        Self { shapes, workgroup_bytes, kernels: Vec::new(), placed: HashMap::default() }
    }

    /// Candidates that no kernel can take are left out.
    pub fn plan(&mut self, table: &Table, batches: &[Batch]) -> Vec<Work> {
        let groups = classify(table, batches);
        self.place(groups.iter().map(|(variant, _)| variant));
        let mut works: BTreeMap<usize, Work> = BTreeMap::new();
        for (variant, members) in groups {
            if let Some(&Some((number, formula))) = self.placed.get(&variant) {
                let kernel = self.kernels[number].clone();
                let empty = || Work { members: vec![Vec::new(); kernel.formulas.len()], kernel };
                works.entry(number).or_insert_with(empty).members[formula].extend(members);
            }
        }
        works.into_values().collect()
    }

    /// Adds kernels for the variants that are new.
    pub fn place<'a>(&mut self, variants: impl Iterator<Item = &'a Variant>) {
        let mut new: BTreeMap<Class, Vec<Formula>> = BTreeMap::new();
        for variant @ (program, class, bounds) in variants {
            if !self.placed.contains_key(variant) {
                self.placed.insert(variant.clone(), None);
                new.entry(*class).or_default().extend(Formula::new(program, class.lanes, bounds.clone()));
            }
        }
        for (class, formulas) in new {
            let shape = self.shapes.of(class.lanes);
            for kernel in ScanKernel::group(class, shape, self.workgroup_bytes, formulas) {
                for (number, Formula { program, bounds, .. }) in kernel.formulas.iter().enumerate() {
                    let place = Some((self.kernels.len(), number));
                    self.placed.insert((program.clone(), class, bounds.clone()), place);
                }
                self.kernels.push(Arc::new(kernel));
            }
        }
    }
}

/// What a kernel must allow for in a column.
struct Needs {
    wide: bool,
    masked: bool,
}

/// The needs of each column, and one narrow and one wide class that between them hold all.
fn survey(table: &Table) -> (Vec<Needs>, [Lanes; 2]) {
    let (mut needs, mut extremes) = (Vec::new(), [Vec::new(), Vec::new()]);
    for (column, &kind) in table.kinds.iter().enumerate() {
        let summary = table.summary(column as ColumnId);
        let range = summary.range.map_or_else(Vec::new, |(min, max)| vec![min, max]);
        let wide = kind == Kind::Real || Bounds::covering(&range).words() > 1;
        if !wide {
            extremes[0].extend(range.iter().cloned());
        }
        extremes[1].extend(range);
        needs.push(Needs { wide, masked: summary.known != table.instants() });
    }
    // Smaller bounds than these would save no word.
    let least = Value::int(i16::MAX);
    let [narrow, wide] = extremes.map(|extremes| Bounds::covering(extremes.iter().chain([&least])));
    (needs, [Lanes::Narrow(narrow), Lanes::Wide(wide)])
}

fn classify(table: &Table, batches: &[Batch]) -> Vec<(Variant, Vec<Member>)> {
    let (needs, [narrow, wide]) = survey(table);
    let mut groups: Vec<(Variant, Vec<Member>)> = Vec::new();
    for (number, batch) in batches.iter().enumerate() {
        let program = batch.program();
        // A kernel reads a column as what it is, or a boolean as an integer.
        let readable = |(&column, &input): (&ColumnId, &Kind)| {
            let kind = table.kinds[column as usize];
            kind == input || (kind, input) == (Kind::Boolean, Kind::Integer)
        };
        let mut sides = [(Vec::new(), false), (Vec::new(), false)];
        for (index, candidate) in batch.iter().enumerate() {
            let mut parameters = candidate.parameters.iter().zip(&program.parameters);
            let typed = parameters.all(|(value, &kind)| value.kind() == kind);
            if typed && candidate.columns.iter().zip(&program.inputs).all(readable) {
                let needs = || candidate.columns.iter().map(|&column| &needs[column as usize]);
                let (members, masked) = &mut sides[usize::from(needs().any(|needs| needs.wide))];
                members.push(Member { batch: number as u32, index: index as u32 });
                *masked |= needs().any(|needs| needs.masked);
            }
        }
        let narrow = if Formula::is_boolean(program) { Lanes::Packed } else { narrow };
        for (lanes, (members, masked)) in [narrow, wide].into_iter().zip(sides) {
            let bounds = |parameter| {
                Bounds::covering(members.iter().map(|member| &member.of(batches).parameters[parameter]))
            };
            let bounds = (0..program.parameters.len()).map(bounds).collect();
            let class = Class { lanes, inputs: program.inputs.len(), masked };
            groups.extend((!members.is_empty()).then(|| ((program.clone(), class, bounds), members)));
        }
    }
    // Masks cost less than a second kernel would.
    let masked =
        groups.iter().map(|((_, class, _), _)| *class).filter(|class| class.masked).unique().collect_vec();
    for ((_, class, _), _) in &mut groups {
        class.masked = masked.contains(&Class { masked: true, ..*class });
    }
    groups
}
