//! Writes a list of invariants, for `mine` and `export`.

use std::path::{Path, PathBuf};

use super::{console, output};
use crate::error::Result;
use crate::list::List;
use crate::mine::Stats;
use crate::report::{self, counted, sva};
use crate::tier::Tier;
use crate::traces::Traces;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    Csv,
    #[value(alias = "sv", alias = "svh", alias = "v")]
    Sva,
    #[value(alias = "htm")]
    Html,
}

#[derive(Debug, clap::Args)]
pub struct ListOutput {
    /// Write the result here, whole or not at all
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The format of the result [default: from the extension of -o, else text]
    #[arg(long)]
    format: Option<Format>,
    /// Write only the invariants of this tier
    #[arg(long)]
    tier: Option<Tier>,
    #[command(flatten)]
    sva: sva::Options,
}

impl ListOutput {
    /// All of a list, in the format that the extension names.
    pub fn to(path: &Path) -> Self {
        Self { output: Some(path.to_owned()), format: None, tier: None, sva: sva::Options::default() }
    }

    pub fn path(&self) -> Option<&Path> {
        self.output.as_deref()
    }

    pub fn format(&self) -> Result<Format> {
        Ok(output::format(self.format, self.path())?.unwrap_or(Format::Text))
    }

    /// The part of a list that is asked for.
    pub fn chosen(&self, mut list: List) -> List {
        if let Some(tier) = self.tier {
            list.retain_tier(tier);
        }
        list
    }

    /// `traces` give a page its waveforms, `scope` gives assertions their ports, and `stats` go into JSON.
    pub fn write(
        &self,
        list: &List,
        traces: Option<&Traces<'_>>,
        scope: Option<&str>,
        stats: Option<&Stats>,
    ) -> Result<()> {
        let format = self.format()?;
        let mut omissions = sva::Omissions::default();
        output::write(self.path(), |out| match format {
            Format::Text => report::text::invariants(out, list),
            Format::Json => report::json::invariants(out, list, stats),
            Format::Csv => report::csv::invariants(out, list),
            Format::Html => report::page::invariants(out, list, traces),
            Format::Sva => sva::module(out, list, self.sva, scope).map(|found| omissions = found),
        })?;
        warn_of(&omissions);
        Ok(())
    }
}

/// An assertion that is silently missing would pass for one that holds.
fn warn_of(&sva::Omissions { inexact, unreachable, text, four_state }: &sva::Omissions) {
    let invariants = |count: usize| counted(count as u64, "invariant");
    if inexact > 0 {
        console::warning(format!("left out {} that SystemVerilog cannot say exactly", invariants(inexact)));
    }
    if unreachable > 0 {
        console::warning(format!(
            "left out {} on signals that SystemVerilog cannot name; --scope makes ports of all but those of unnamed blocks",
            invariants(unreachable)
        ));
    }
    if text > 0 {
        console::warning(format!(
            "left out {} on signals of text, as the dump does not tell how the design encodes them",
            invariants(text)
        ));
    }
    if four_state > 0 {
        console::hint(format!(
            "Verilator and Yosys skip {} on signals that were unknown in mid-run; mine Verilator's own dump \
            for them, or try --assume-known",
            invariants(four_state)
        ));
    }
}
