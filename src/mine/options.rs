//! What to look for.

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Mining")]
pub struct MineOptions {
    /// A pack, a file of templates, or one formula (repeats) [default: paper, with software for tables, or with hardware and the learners for waveforms]
    #[arg(
        short,
        long = "templates",
        visible_alias = "template",
        value_name = "T",
        allow_hyphen_values = true
    )]
    pub templates: Vec<String>,
    /// Under --keep likely, search everything: also signals that no one instance names together
    #[arg(long)]
    pub across_scopes: bool,
    /// Mine only the signals that cross the boundary of --scope
    #[arg(long)]
    pub ports: bool,
    /// Send every candidate to the engine: slow, and a check on inference
    #[arg(long)]
    pub no_inference: bool,
    /// Refuse a job whose estimated work passes this many candidates [default: 1000000000]
    #[arg(long, value_name = "N", value_parser = count)]
    pub max_candidates: Option<u64>,
    /// The instants in the sample. Tests make it small enough to miss counterexamples.
    #[arg(skip)]
    pub sample: Option<usize>,
}

/// A whole number, which may be written as `1e10`.
fn count(text: &str) -> Result<u64, &'static str> {
    let number = text.parse::<f64>().ok().filter(|number| *number >= 0.0 && number.fract() == 0.0);
    number.map(|number| number as u64).ok_or("expected a whole number, such as 5000000 or 1e10")
}
