//! These kernels on their planted cases, for `audit`. No device is used.

use std::sync::Arc;

use itertools::Itertools;

use super::atlas::Atlas;
use super::planted::{PlantedSifting, PlantedSteps, PlantedWorksheet};
use super::ranking::{SHORTLIST_WORDS, Steps};
use super::sheet::PackedWorksheet;
use super::sifting::WIDTH;
use super::task::{RECORD, Task};
use crate::audit::Specimen;
use crate::engine::bulk::Sifting;
use crate::error::Result;
use crate::template::Program;
use crate::value::Kind;
use crate::wgsl::{Bounds, BulkKernels, Formula, Lanes, SieveInputs};

const LANES: Lanes = Lanes::Narrow(Bounds { bits: 32, signed: false });

/// The fixed kernels, and the two that are completed for a formula, for the largest of `programs` that suits
/// them. What the others would add is in their scan kernels too. Each comes with and without subgroups, if it votes.
pub fn specimens(programs: &[Arc<Program>]) -> Result<Vec<Specimen>> {
    let suits = |program: &&Arc<Program>| {
        let kinds = program.inputs.iter().chain(&program.parameters);
        program.inputs.len() <= Sifting::MOST_VARIABLES + 1 && !kinds.into_iter().contains(&Kind::Real)
    };
    let formula =
        |program: &Arc<Program>| Formula::new(program, LANES, vec![WIDTH; program.parameters.len()]);
    let formulas = programs.iter().filter(suits).filter_map(formula).filter(|formula| formula.exact);
    let formula = formulas.max_by_key(|formula| formula.program.nodes.len());

    let mut specimens = worksheet(formula.as_ref())?;
    for (suffix, subgroups) in [("", true), ("-plain", false)] {
        let kernels = BulkKernels { subgroups, wrong: false };
        specimens.push(ranking(kernels, format!("ranking{suffix}"))?);
        if let Some(formula) = &formula {
            specimens.push(sieve(kernels, format!("sieve{suffix}"), formula)?);
        }
    }
    Ok(specimens)
}

fn grid(threads: usize) -> [u32; 2] {
    [threads.div_ceil(BulkKernels::THREADS as usize) as u32, 1]
}

fn worksheet(formula: Option<&Formula>) -> Result<Vec<Specimen>> {
    let kernels = BulkKernels { subgroups: false, wrong: false };
    let planted = PlantedWorksheet::new(formula.into_iter());
    let worksheet = &planted.worksheet;
    let atlas = Atlas::new(planted.stretch().columns, worksheet.columns());
    let sheet = PackedWorksheet::new(planted.stretch(), worksheet);
    let mut rng = fastrand::Rng::with_seed(1);
    let sets = (0..sheet.words * sheet.recipes.len()).map(|_| rng.u32(..)).collect_vec();
    let shared: [(&str, &[u32]); _] = [
        ("page", &atlas.page),
        ("places", atlas.places.as_flattened()),
        ("sets", &sets),
        ("recipes", sheet.recipes.as_flattened()),
        ("queries", sheet.queries.as_flattened()),
        ("operands", &sheet.operands),
        ("answers", &vec![0; worksheet.answer_words]),
    ];
    let specimen = |name: &str, shader, threads: usize, own: &[(&str, &[u32])]| {
        Specimen::new(name.into(), shader, "main", grid(threads), &[&shared, own].concat())
    };
    let threads = sheet.threads(sheet.recipes.len());
    let mut specimens = vec![
        specimen("sets", kernels.sets()?, threads, &[("job", &sheet.sets_job(false))])?,
        specimen("sets-flips", kernels.sets()?, threads, &[("job", &sheet.sets_job(true))])?,
        specimen("queries", kernels.queries()?, sheet.cells, &[("job", &sheet.queries_job())])?,
    ];
    if let Some((formula, (batch, sets))) = formula.zip(worksheet.formulas.first()) {
        let (job, rows) = sheet.failures_job(formula, batch, sets);
        let own: [(&str, &[u32]); _] = [("job", &job), ("parameters", &rows)];
        specimens.push(specimen("failures", kernels.failures(formula)?, sheet.threads(batch.len()), &own)?);
    }
    Ok(specimens)
}

fn ranking(kernels: BulkKernels, name: String) -> Result<Specimen> {
    let planted = PlantedSteps::new();
    let mut steps = Steps::new(&planted.rows);
    planted.steps().iter().take(2).for_each(|step| steps.push(step));
    let buffers: [(&str, &[u32]); _] = [
        ("rows", bytemuck::cast_slice(&planted.rows.bits)),
        ("steps", steps.steps.as_flattened()),
        ("instants", &steps.instants),
        ("masks", bytemuck::cast_slice(&steps.masks)),
        ("shortlists", &vec![0; steps.steps.len() * SHORTLIST_WORDS]),
    ];
    Specimen::new(name, kernels.ranking()?, "main", [steps.steps.len() as u32, 1], &buffers)
}

fn sieve(kernels: BulkKernels, name: String, formula: &Formula) -> Result<Specimen> {
    let program = &formula.program;
    // Its first boolean input is taken for the flag, unless that is its only input.
    let flag =
        program.inputs.iter().position(|&kind| kind == Kind::Boolean).filter(|_| program.inputs.len() > 1);
    let mut others = (0..Sifting::MOST_VARIABLES).cycle();
    let variables =
        (0..program.inputs.len()).map(|input| if Some(input) == flag { None } else { others.next() });
    let inputs = SieveInputs { variables: variables.collect(), widths: vec![0; program.parameters.len()] };

    let planted = PlantedSifting::new(program, LANES, &inputs);
    let sifting = planted.sifting();
    let task = Task::new(&sifting);
    let threads = task.threads().unwrap_or(0);
    let atlas = Atlas::new(sifting.columns, 0..sifting.columns.len() as u32);
    let buffers: [(&str, &[u32]); _] = [
        ("page", &atlas.page),
        ("places", atlas.places.as_flattened()),
        ("task", &task.uniform(0, threads, true)),
        ("tables", &task.tables),
        ("flags", bytemuck::cast_slice(&task.flags)),
        ("survivors", &vec![0; RECORD * threads as usize]),
    ];
    Specimen::new(name, kernels.sieve(formula, &inputs)?, "main", grid(threads as usize), &buffers)
}
