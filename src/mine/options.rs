//! What to look for, and what to keep of it.

use serde::Serialize;

/// Which of the invariants that hold are reported.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Keep {
    /// Every instance of the templates that holds
    All,
    /// A subset from which all the others follow
    Minimal,
    /// Those of the minimal ones with evidence behind them, merged into families, best first
    #[default]
    Likely,
}

/// What to look for.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Mining")]
pub struct Search {
    /// A pack, a file of templates, or one formula (repeats) [default: paper, with hardware for waveforms or software for tables]
    #[arg(
        short,
        long = "templates",
        visible_alias = "template",
        value_name = "T",
        allow_hyphen_values = true
    )]
    pub templates: Vec<String>,
    /// Send every candidate to the engine: slow, and a check on inference
    #[arg(long)]
    pub no_inference: bool,
    /// Refuse a job whose estimated work passes this many candidates [default: 1000000000]
    #[arg(long, value_name = "N", value_parser = count)]
    pub max_candidates: Option<u64>,
    /// Lets tests make the sample small enough to miss counterexamples.
    #[arg(skip)]
    pub sample: Option<usize>,
    /// Lets tests treat a small job as one with a crowd of guarded candidates.
    #[arg(skip)]
    pub is_crowded: bool,
}

/// A whole number, which may be written as `1e10`.
fn count(text: &str) -> std::result::Result<u64, &'static str> {
    let number = text.parse::<f64>().ok().filter(|number| *number >= 0.0 && number.fract() == 0.0);
    number.map(|number| number as u64).ok_or("expected a whole number, such as 5000000 or 1e10")
}
