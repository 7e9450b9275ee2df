//! How to read and sample a trace.

use serde::{Deserialize, Serialize};

use crate::trace::Edge;

/// What an unknown value (`x`, `z`, an empty cell, NaN) means.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Unknown {
    /// Leave the instant out for the invariants that read the signal
    #[default]
    Skip,
    /// Read unknown bits as 0
    Zero,
    /// Stop with an error
    Fail,
}

/// The options that decide a trace's signals and instants. They are flags of every command that
/// reads a trace, and are saved with the invariants; an unset one takes its default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, clap::Args)]
#[serde(default)]
#[command(next_help_heading = "Reading")]
pub struct ReadOptions {
    /// Take one instant per edge of this signal, with the values from just before it
    #[arg(long, value_name = "NAME")]
    pub clock: Option<String>,
    /// The clock edge to sample on [default: rising]
    #[arg(long)]
    pub edge: Option<Edge>,
    /// Mine only the signals that match (repeats)
    #[arg(long, value_name = "GLOB")]
    pub signals: Vec<String>,
    /// Leave out the signals that match (repeats)
    #[arg(long, value_name = "GLOB")]
    pub exclude: Vec<String>,
    /// What an unknown value means [default: skip]
    #[arg(long)]
    pub unknown: Option<Unknown>,
    /// Read the vectors that match as two's complement (repeats)
    #[arg(long, value_name = "GLOB")]
    pub signed: Vec<String>,
    /// Read the booleans that match as integers (repeats)
    #[arg(long, value_name = "GLOB")]
    pub numeric: Vec<String>,
    /// The column of a table that labels its instants
    #[arg(long, value_name = "NAME")]
    pub time: Option<String>,
}
