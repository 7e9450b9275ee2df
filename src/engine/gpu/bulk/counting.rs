//! Answers worksheets on the device. The sets never leave it: only the counts come back.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

use itertools::Itertools;
use rayon::prelude::*;

use super::atlas::{self, Atlas};
use super::device::{Cache, Device, Kernel, Stop};
use super::planted::PlantedWorksheet;
use super::sheet::PackedWorksheet;
use crate::binding::Batch;
use crate::engine::Cpu;
use crate::engine::bulk::{Bulk, Stretch, Worksheet};
use crate::engine::cpu::Machine;
use crate::error::Result;
use crate::gpu::{Buffer, Pending, Recording};
use crate::template::Program;
use crate::wgsl::{Bounds, Formula, Lanes};

/// The worksheets that are on the device at one time. The host lays out the next while those run.
const IN_FLIGHT: usize = 3;
/// The sets of one query, at most, so that its thread keeps within Mesa's loop iterations.
const MOST_OPERANDS: usize = 1000;

pub struct FormulaKernel {
    pub formula: Formula,
    kernel: Kernel,
}

/// For each batch of a worksheet, its kernel, unless the host is to evaluate it.
type Assignment = Vec<Option<Arc<FormulaKernel>>>;
type MaybeFormulaKernel = Result<Option<Arc<FormulaKernel>>>;

#[derive(Default)]
pub struct Counting {
    /// Those of `sets.wgsl` and `queries.wgsl`.
    fixed: OnceLock<Result<[Kernel; 2]>>,
    formulas: Cache<(Arc<Program>, Lanes, Vec<Bounds>), MaybeFormulaKernel>,
}

/// A stretch on the device.
struct ResidentStretch<'a> {
    device: &'a Device,
    fixed: &'a [Kernel; 2],
    stretch: Stretch<'a>,
    page: Buffer,
    places: Buffer,
}

impl Counting {
    /// A formula gets a kernel if its bindings times the instants are `least_evaluations` or more.
    pub fn answers(
        &self,
        device: &Device,
        stretch: Stretch<'_>,
        worksheets: &[Worksheet],
        least_evaluations: usize,
    ) -> Result<Vec<Vec<u32>>, Stop> {
        let mut queries = worksheets.iter().flat_map(|worksheet| &worksheet.queries);
        if queries.any(|query| !query.is_table && (query.among.start..query.marks.end).len() > MOST_OPERANDS)
        {
            return Err(Stop::Unfit("a formula has too many parts"));
        }
        let compile =
            || Ok([device.compile(device.kernels.sets())?, device.compile(device.kernels.queries())?]);
        let fixed = self.fixed.get_or_init(compile).as_ref().map_err(Clone::clone)?;
        let assign = |worksheet: &Worksheet| {
            let kernel = |(batch, _): &(Batch, _)| {
                let is_worth_it = batch.len() * stretch.len >= least_evaluations;
                if is_worth_it { self.kernel(device, stretch, batch) } else { Ok(None) }
            };
            worksheet.formulas.par_iter().map(kernel).collect()
        };
        let assignments: Vec<Assignment> = worksheets.par_iter().map(assign).collect::<Result<_>>()?;

        let used = assignments.iter().flatten().flatten().unique_by(|kernel| Arc::as_ptr(kernel));
        let new = used.filter(|own| !own.kernel.is_trusted()).cloned().collect_vec();
        let is_anything_new = !new.is_empty() || !fixed[0].is_trusted();
        let trial = is_anything_new.then(|| Trial::start(device, fixed, new)).transpose()?;

        let resident = ResidentStretch::new(device, fixed, stretch, worksheets)?;
        let mut answers = Vec::new();
        let mut running = VecDeque::new();
        for (worksheet, assignment) in worksheets.iter().zip(&assignments) {
            if let Some(earliest) = (running.len() == IN_FLIGHT).then(|| running.pop_front()).flatten() {
                answers.push(finish(device, earliest)?);
            }
            running.push_back(resident.start(worksheet, assignment)?);
        }
        for pending in running {
            answers.push(finish(device, pending)?);
        }
        trial.map_or(Ok(()), |trial| trial.judge(device, fixed))?;
        Ok(answers)
    }

    /// `None` if no kernel could be exact.
    fn kernel(&self, device: &Device, stretch: Stretch<'_>, batch: &Batch) -> MaybeFormulaKernel {
        let program = batch.program();
        let read = batch.iter().flat_map(|binding| binding.columns.iter().enumerate());
        let read = read.map(|(input, &column)| (input, &*stretch.columns[column as usize]));
        let is_typed = batch.iter().all(|binding| {
            binding.parameters.iter().zip(&program.parameters).all(|(value, &kind)| value.kind() == kind)
        });
        let Some(lanes) = atlas::lanes(program, read).filter(|_| is_typed) else { return Ok(None) };
        let bounds =
            |parameter: usize| Bounds::covering(batch.iter().map(|binding| &binding.parameters[parameter]));
        let bounds = (0..program.parameters.len()).map(bounds).collect_vec();
        self.formulas.get((program.clone(), lanes, bounds.clone()), || {
            let Some(formula) = Formula::new(program, lanes, bounds).filter(|formula| formula.exact) else {
                return Ok(None);
            };
            let kernel = device.compile(device.kernels.failures(&formula))?;
            Ok(Some(Arc::new(FormulaKernel { formula, kernel })))
        })
    }
}

impl<'a> ResidentStretch<'a> {
    fn new(
        device: &'a Device,
        fixed: &'a [Kernel; 2],
        stretch: Stretch<'a>,
        worksheets: &[Worksheet],
    ) -> Result<Self, Stop> {
        let Atlas { page, places } =
            Atlas::new(stretch.columns, worksheets.iter().flat_map(Worksheet::columns));
        Ok(Self { device, fixed, stretch, page: device.upload(&page)?, places: device.upload(&places)? })
    }

    fn start(&self, worksheet: &Worksheet, assignment: &Assignment) -> Result<Pending, Stop> {
        let Self { device, fixed: [sets_kernel, queries_kernel], stretch, .. } = *self;
        let mut sheet = PackedWorksheet::new(stretch, worksheet);
        let sets = device.zeros(sheet.words * sheet.recipes.len())?;
        let mut recording = Recording::default();
        let mut dispatch = |kernel: &Kernel, job: [u32; 6], own: &[(&str, &Buffer)], threads: usize| {
            let job = device.upload(&job)?;
            let shared = [("page", &self.page), ("places", &self.places), ("job", &job), ("sets", &sets)];
            recording.dispatch(&kernel.pipeline, &[&shared, own].concat(), device.grid(threads));
            Ok::<(), Stop>(())
        };

        let mut machine = None;
        for ((batch, own_sets), kernel) in worksheet.formulas.iter().zip(assignment) {
            let Some(FormulaKernel { formula, kernel }) = kernel.as_deref() else {
                let make = || Machine::over(stretch.kinds, stretch.columns, stretch.len);
                sheet.give(machine.get_or_insert_with(make), batch, own_sets);
                continue;
            };
            let (job, rows) = sheet.failures_job(formula, batch, own_sets);
            dispatch(kernel, job, &[("parameters", &device.upload(&rows)?)], sheet.threads(batch.len()))?;
        }
        let recipes = device.upload(&sheet.recipes)?;
        let given = device.upload(&sheet.given)?;
        for makes_flips in [false, true] {
            let own = [("recipes", &recipes), ("given", &given)];
            dispatch(sets_kernel, sheet.sets_job(makes_flips), &own, sheet.threads(sheet.recipes.len()))?;
        }
        let answers = device.zeros(worksheet.answer_words)?;
        let cut_short = device.zeros(1)?;
        let own = [
            ("recipes", &recipes),
            ("queries", &device.upload(&sheet.queries)?),
            ("operands", &device.upload(&sheet.operands)?),
            ("answers", &answers),
            ("cut_short", &cut_short),
        ];
        dispatch(queries_kernel, sheet.queries_job(), &own, sheet.cells)?;
        recording.read(&cut_short, 0..4);
        recording.read(&answers, 0..4 * worksheet.answer_words as u64);
        device.submit(recording)
    }
}

fn finish(device: &Device, pending: Pending) -> Result<Vec<u32>> {
    let mut read = pending.wait()?;
    if read[0] != [0] {
        return Err(device.distrust("cut a kernel short"));
    }
    Ok(read.remove(1))
}

/// A planted worksheet on its way through the kernels that are new.
struct Trial {
    new: Vec<Arc<FormulaKernel>>,
    planted: PlantedWorksheet,
    pending: Pending,
}

impl Trial {
    fn start(device: &Device, fixed: &[Kernel; 2], new: Vec<Arc<FormulaKernel>>) -> Result<Self, Stop> {
        let planted = PlantedWorksheet::new(new.iter().map(|own| &own.formula));
        let resident =
            ResidentStretch::new(device, fixed, planted.stretch(), std::slice::from_ref(&planted.worksheet))?;
        let pending = resident.start(&planted.worksheet, &new.iter().cloned().map(Some).collect())?;
        Ok(Self { new, planted, pending })
    }

    fn judge(self, device: &Device, fixed: &[Kernel; 2]) -> Result<()> {
        let expected = Cpu.count(self.planted.stretch(), std::slice::from_ref(&self.planted.worksheet))?;
        let kernels = fixed.iter().chain(self.new.iter().map(|own| &own.kernel)).collect_vec();
        device.judge(&kernels, finish(device, self.pending)? == expected[0])
    }
}
