//! How hard to try, and what that took.

use serde::Serialize;

use super::goals::Method;

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Proving")]
pub struct Settings {
    /// Stop after so long, and report what is settled by then
    #[arg(long, value_name = "SECONDS", default_value_t = 120.0, value_parser = parse_seconds)]
    pub time_limit: f64,
    /// The fewest cycles that a reset lasts
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=1000))]
    pub reset_cycles: u16,
    /// Simulate about so many cycles, over all random tests [default: by the design's size]
    #[arg(long, value_name = "N")]
    pub cycles: Option<u64>,
    /// What the random tests come from
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub seed: u32,
    /// Use only these methods, with commas between
    #[arg(
        long,
        value_name = "METHODS",
        value_delimiter = ',',
        default_value = "simulation,bmc,induction,lemmas,pdr"
    )]
    pub methods: Vec<Method>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Stats {
    /// The instants of the dump that the model was held against.
    pub compared_instants: u64,
    /// The signals that were unknown in only one of the two at some instant.
    pub signals_with_other_unknowns: usize,
    /// Those of the design, its checks and its random testbench.
    pub gates: usize,
    pub simulated_cycles: u64,
    pub simulation_seconds: f64,
    /// Present if a GPU ran the tests.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub adapter: Option<String>,
    /// Those that were proved.
    pub lemmas: usize,
    pub seconds: f64,
}

fn parse_seconds(text: &str) -> Result<f64, String> {
    const YEAR: f64 = 365.0 * 24.0 * 3600.0;
    let seconds = text.parse::<f64>().ok().filter(|&seconds| seconds > 0.0);
    seconds.map(|seconds| seconds.min(YEAR)).ok_or_else(|| "expected a number of seconds above 0".into())
}
