//! Writes a list of invariants, for `mine` and `export`.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use crate::error::{Result, bail};
use crate::list::{List, ListFile};
use crate::mine::Stats;
use crate::progress::Progress;
use crate::report::{self, counted, sva};
use crate::tier::Tier;
use crate::trace::Names;
use crate::traces::Traces;
use crate::value::Kind;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum ListFormat {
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
    pub output: Option<PathBuf>,
    /// The format of the result [default: from the extension of -o, else text]
    #[arg(long)]
    pub format: Option<ListFormat>,
    /// Write only the invariants of this tier
    #[arg(long)]
    pub tier: Option<Tier>,
    #[command(flatten)]
    pub sva: sva::Options,
}

impl ListOutput {
    /// All of a list, in the format that the extension names.
    pub fn to(path: &Path) -> Self {
        Self { output: Some(path.to_owned()), format: None, tier: None, sva: sva::Options::default() }
    }

    pub fn path(&self) -> Option<&Path> {
        self.output.as_deref()
    }

    pub fn format(&self) -> Result<ListFormat> {
        Ok(super::format(self.format, self.path())?.unwrap_or(ListFormat::Text))
    }

    /// The part of a list that is asked for.
    pub fn chosen(&self, mut list: List) -> List {
        if let Some(tier) = self.tier {
            list.retain_tier(tier);
        }
        list
    }

    /// Fails now, before they are mined, if the format cannot speak of these traces.
    pub fn require_fit(&self, traces: &Traces<'_>, scope: Option<&str>) -> Result<()> {
        if self.format()? == ListFormat::Sva {
            sva::check(&traces.recordings().map(|recording| &**recording.schema).collect_vec(), scope)?;
        }
        Ok(())
    }

    /// The part of a saved list that is asked for, if the format can say it. `traces` give what the file lacks.
    pub fn resolve(&self, file: &ListFile, traces: Option<&Traces<'_>>, scope: Option<&str>) -> Result<List> {
        let list = self.chosen(file.resolve(traces)?);
        if self.format()? == ListFormat::Sva {
            require_widths(file, &list)?;
            sva::check(&list.sections.iter().map(|section| &*section.schema).collect_vec(), scope)?;
        }
        Ok(list)
    }

    /// `traces` give a page its waveforms, `scope` gives assertions their ports, and `stats` go into JSON.
    pub fn write(
        &self,
        list: &List,
        traces: Option<&Traces<'_>>,
        scope: Option<&str>,
        stats: Option<&Stats>,
        progress: &Progress,
    ) -> Result<()> {
        let format = self.format()?;
        let mut omissions = sva::Omissions::default();
        super::write(self.path(), |out| match format {
            ListFormat::Text => report::text::invariants(out, list),
            ListFormat::Json => report::json::invariants(out, list, stats),
            ListFormat::Csv => report::csv::invariants(out, list),
            ListFormat::Html => report::page::invariants(out, list, traces),
            ListFormat::Sva => sva::module(out, list, self.sva, scope).map(|found| omissions = found),
        })?;
        warn_of(&omissions, progress);
        Ok(())
    }
}

/// An assertion that is silently missing would pass for one that holds.
fn warn_of(&sva::Omissions { inexact, unreachable, text, four_state }: &sva::Omissions, progress: &Progress) {
    let invariants = |count: usize| counted(count as u64, "invariant");
    if inexact > 0 {
        progress.warn(&format!("left out {} that SystemVerilog cannot say exactly", invariants(inexact)));
    }
    if unreachable > 0 {
        progress.warn(&format!(
            "left out {} on signals that SystemVerilog cannot name; --scope makes ports of all but those of unnamed blocks",
            invariants(unreachable)
        ));
    }
    if text > 0 {
        progress.warn(&format!(
            "left out {} on signals of text, as the dump does not tell how the design encodes them",
            invariants(text)
        ));
    }
    if four_state > 0 {
        progress.hint(&format!(
            "Verilator and Yosys skip {} on signals that were unknown in mid-run; mine Verilator's own dump \
            for them, or try --assume-known",
            invariants(four_state)
        ));
    }
}

/// An assertion with a guessed width would compile, and mean something else.
fn require_widths(file: &ListFile, list: &List) -> Result<()> {
    for section in &list.sections {
        let signals = &section.schema.signals;
        let declared = &signals.raw[..signals.len() - section.undeclared.len()];
        // Where a list declares its signals, one that it does not is most often misspelt.
        let mut lacking = section.undeclared.iter().map(|&signal| &signals[signal]);
        let Some(signal) = lacking.find(|signal| signal.kind != Kind::Boolean || !declared.is_empty()) else {
            continue;
        };
        let cause = match Names::new(declared.iter().map(|signal| &*signal.name)).find(&signal.name) {
            Err(cause) if !declared.is_empty() => format!("in this list {cause}"),
            _ => format!("the list does not give the width of `{}`", signal.name),
        };
        bail!(
            "{}: {cause}\nassertions need each signal's width, which --trace FILE takes from a trace",
            file.origin
        );
    }
    Ok(())
}
