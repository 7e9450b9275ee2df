//! `doctor`'s checks of these kernels. Each runs a planted case as real work, so all of it must go to the device.

use super::device::{Device, Stop};
use super::planted::{PlantedSifting, PlantedSteps, PlantedWorksheet};
use super::{Counting, Ranking, Sieve};
use crate::engine::Cpu;
use crate::engine::bulk::{Bulk, Ranker};
use crate::error::{Result, bail};
use crate::gpu::Gpu;
use crate::template::Program;
use crate::value::Kind;
use crate::wgsl::{Bounds, Formula, Lanes, SieveInputs};

const LANES: [Lanes; 2] =
    [Lanes::Narrow(Bounds { bits: 32, signed: false }), Lanes::Wide(Bounds { bits: 64, signed: true })];

pub fn counts(gpu: &Gpu) -> Result<()> {
    let program = Program::parse("nVar0 == nVar1 + nVar2", &[Kind::Integer; 3])?;
    let formulas = LANES.map(|lanes| Formula::new(&program, lanes, Vec::new()));
    let planted = PlantedWorksheet::new(formulas.iter().flatten());
    let worksheets = std::slice::from_ref(&planted.worksheet);
    let found = Counting::default().answers(&Device::new(gpu.clone()), planted.stretch(), worksheets, 0).map_err(Stop::into_error)?;
    if found != Cpu.count(planted.stretch(), worksheets)? {
        bail!("its counts differ from the CPU's");
    }
    Ok(())
}

pub fn steps(gpu: &Gpu) -> Result<()> {
    let planted = PlantedSteps::new();
    let mut found = Vec::new();
    let mut work = |ranker: &dyn Ranker| found = ranker.shortlists(&planted.steps());
    Ranking::default().with_ranker(&Device::new(gpu.clone()), &planted.rows, &mut work).map_err(Stop::into_error)?;
    if found != planted.rows.shortlists(&planted.steps()) {
        bail!("its shortlists differ from the CPU's");
    }
    Ok(())
}

pub fn sieve(gpu: &Gpu) -> Result<()> {
    let program = Program::parse("bVar0 -> nVar0 == nVar1 + nVar2", &[Kind::Integer; 3])?;
    let mut numbers = 0..;
    let variables = program.inputs.iter().map(|&kind| (kind != Kind::Boolean).then(|| numbers.next()).flatten());
    let inputs = SieveInputs { variables: variables.collect(), widths: Vec::new() };
    for lanes in LANES {
        let planted = PlantedSifting::new(&program, lanes, &inputs);
        let sifting = planted.sifting();
        let found = Sieve::default().survivors(&Device::new(gpu.clone()), &sifting).map_err(Stop::into_error)?;
        if !PlantedSifting::survivors(&sifting).iter().eq(itertools::sorted(found.chunks(sifting.variables.len()))) {
            bail!("its survivors differ from those of the scalar arithmetic");
        }
    }
    Ok(())
}
