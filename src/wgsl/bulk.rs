//! The kernels of `shaders/bulk/`, two of which are completed for one formula.

use itertools::Itertools;

use super::formula::Formula;
use super::scan::{COLUMNS, formulas_source};
use super::shader::Shader;
use crate::error::Result;

const COMMON: &str = include_str!("../../shaders/bulk/common.wgsl");
const VALUES: &str = include_str!("../../shaders/bulk/values.wgsl");
const WORKSHEET: &str = include_str!("../../shaders/bulk/worksheet.wgsl");
const SLAB: &str = include_str!("../../shaders/bulk/slab.wgsl");
const FAILURES: &str = include_str!("../../shaders/bulk/failures.wgsl");
const SETS: &str = include_str!("../../shaders/bulk/sets.wgsl");
const QUERIES: &str = include_str!("../../shaders/bulk/queries.wgsl");
const RANKING: &str = include_str!("../../shaders/bulk/ranking.wgsl");
const SIEVE: &str = include_str!("../../shaders/bulk/sieve.wgsl");
const SUBGROUPS: &str = include_str!("../../shaders/bulk/subgroups.wgsl");
const NO_SUBGROUPS: &str = include_str!("../../shaders/bulk/no_subgroups.wgsl");

/// Most of the loop iterations that Mesa 22.3 allows a thread.
const ITERATIONS: u32 = 60_000;
/// What one step of the sieve takes of those, besides its formula's.
const ITERATIONS_OF_A_STEP: u32 = 6;

/// How these kernels are made for an adapter.
#[derive(Clone, Copy, Debug)]
pub struct BulkKernels {
    pub subgroups: bool,
    /// Whether they overlook an instant, to show that planted cases catch that.
    pub wrong: bool,
}

/// What a sieve's formula reads.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SieveInputs {
    /// For each input, its variable, or `None` for the flag.
    pub variables: Vec<Option<usize>>,
    /// For each parameter, the variable whose width it is.
    pub widths: Vec<usize>,
}

impl BulkKernels {
    /// In a workgroup, as in the shaders.
    pub const THREADS: u32 = 64;

    pub fn sets(self) -> Result<Shader> {
        self.shader("sets", &[COLUMNS, VALUES, WORKSHEET, SLAB, SETS])
    }

    pub fn queries(self) -> Result<Shader> {
        self.shader("queries", &[COLUMNS, VALUES, WORKSHEET, QUERIES])
    }

    pub fn ranking(self) -> Result<Shader> {
        self.shader("ranking", &[self.votes(), RANKING])
    }

    /// The formula's lanes are not packed.
    pub fn failures(self, formula: &Formula) -> Result<Shader> {
        let inputs = 0..formula.program.inputs.len();
        let finding =
            inputs.clone().map(|input| format!("    place_{input} = place_at(parameters[at + {input}u]);\n"));
        let known = inputs.clone().map(|input| format!("known_word(place_{input}, word)"));
        let operands = inputs.clone().map(|input| format!("operand_of_quad(place_{input}, quad)"));
        let parts = [
            format!("const INPUTS = {}u;\n{}", inputs.len(), places(inputs)),
            format!("fn find_columns(at: u32) {{\n{}}}\n", finding.format("")),
            format!("fn all_known(word: u32) -> u32 {{\n    return {};\n}}\n", known.format(" & ")),
            format!(
                "fn formula_at(quad: u32, at: u32) -> vec4u {{\n    return formula_0({}, at);\n}}",
                operands.format(", ")
            ),
            formulas_source(std::slice::from_ref(formula)),
        ];
        self.shader("failures", &[COLUMNS, VALUES, WORKSHEET, SLAB, FAILURES, &parts.join("\n")])
    }

    /// The formula's lanes are not packed, and each of its parameters takes one word.
    pub fn sieve(self, formula: &Formula, inputs: &SieveInputs) -> Result<Shader> {
        let mut finding = String::new();
        let mut operands = Vec::new();
        let mut flag_inputs = 0;
        for (input, variable) in inputs.variables.iter().enumerate() {
            if let Some(variable) = variable {
                finding +=
                    &format!("    place_{input} = place_at(tables[tables[{input}] + chosen[{variable}]]);\n");
                operands.push(format!("operand_at(place_{input}, instant)"));
            } else {
                // Bit `i` of a lane's number is the flag's value at the `i`th of its delays.
                operands.push(format!("Operand((LANES >> vec4u({flag_inputs}u)) & vec4u(1u), NONE, 0u)"));
                flag_inputs += 1;
            }
        }
        for (parameter, variable) in inputs.widths.iter().enumerate() {
            finding += &format!(
                "    parameters[{parameter}] = tables[task.widths[{variable}] + chosen[{variable}]];\n"
            );
        }
        let steps = ITERATIONS / (ITERATIONS_OF_A_STEP + formula.needs.iterations);
        let parts = [
            format!("const MOST_STEPS = {steps}u;\n{}", places(0..inputs.variables.len())),
            format!("var<private> parameters: array<u32, {}>;\n", inputs.widths.len().max(1)),
            format!("fn find_columns(chosen: vec4u) {{\n{finding}}}\n"),
            format!(
                "fn formula_at(instant: u32) -> vec4u {{\n    return formula_0({}, 0u);\n}}",
                operands.join(", ")
            ),
            formulas_source(std::slice::from_ref(formula)),
        ];
        self.shader("sieve", &[COLUMNS, VALUES, self.votes(), SIEVE, &parts.join("\n")])
    }

    fn votes(self) -> &'static str {
        if self.subgroups { SUBGROUPS } else { NO_SUBGROUPS }
    }

    fn shader(self, name: &str, parts: &[&str]) -> Result<Shader> {
        let overlooked = format!("const OVERLOOKED = {}u;\n", u32::from(self.wrong));
        Shader::new(name, [&[COMMON, &overlooked], parts].concat().join("\n"))
    }
}

fn places(inputs: std::ops::Range<usize>) -> String {
    inputs.map(|input| format!("var<private> place_{input}: Place;\n")).collect()
}
