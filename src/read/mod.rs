//! Turns files into traces.

mod daikon;
pub mod gpu;
mod input;
mod limits;
mod options;
mod paths;
mod pieces;
mod reader;
mod reset;
mod select;
mod source;
pub mod table;
#[cfg(test)]
mod tests;
mod text;
mod wave;
mod zstd;

pub use input::{Input, IntoInput};
pub use options::{Decimal, Delimiter, ReadOptions, Unknown};
pub use paths::{expand, files_behind};
#[cfg(feature = "unstable")]
pub use pieces::FORCED_LENGTH;
pub use reader::{Reader, Reading};
pub use reset::Reset;
pub use select::Globs;
pub use source::Source;
pub use table::BodyParser;
pub use wave::{is_named_like_a_clock, serve_if_asked};

use std::path::Path;

use itertools::Itertools;

use crate::error::{Result, bail};
use crate::trace::{LeftOut, Shape, Trace};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Format {
    Vcd,
    /// FST or GHW.
    Binary(&'static str),
    Daikon,
    Mangrove,
    Csv,
}

impl Reader<'_> {
    /// Reads on the CPU alone.
    #[cfg(feature = "unstable")]
    pub fn read(&self, path: &Path) -> Result<Reading> {
        self.read_with(path, None)
    }

    /// A file's body is offered to `parser` first.
    pub fn read_input(&self, input: &Input, parser: Option<&dyn BodyParser>) -> Result<Reading> {
        match input {
            Input::File(path) => self.read_with(path, parser),
            Input::Frame(frame) => {
                let mut reading = table::read_frame(self, frame)?;
                reading.warnings.extend(unminable(&frame.name, &reading.traces));
                Ok(reading)
            }
        }
    }

    /// Reads a file of any format, or standard input for `-`. The body of a table is offered to `parser` first.
    pub fn read_with(&self, path: &Path, parser: Option<&dyn BodyParser>) -> Result<Reading> {
        self.read_source(Source::open(path)?, path, parser)
    }

    /// `path` is where to look for the files that go with a trace.
    pub fn read_source(
        &self,
        mut source: Source,
        path: &Path,
        parser: Option<&dyn BodyParser>,
    ) -> Result<Reading> {
        let format = match wave::binary_format(source.peek(9)?) {
            Some(name) => Format::Binary(name),
            None => {
                source = source.into_text()?;
                Format::of_text(&mut source)?
            }
        };
        tracing::info!("reading {} as {format:?}, going by its content", source.name);
        let is_table = matches!(format, Format::Mangrove | Format::Csv);
        if parser.is_some() && !is_table {
            let reason = "it takes only .mangrove files and plain CSV, not VCD, FST, GHW or Daikon's";
            return table::decline(&source.name, reason);
        }
        let reading = match format {
            Format::Vcd => wave::read_vcd(self, &mut source, path),
            Format::Binary(name) => wave::read_binary(self, &mut source, path, name),
            Format::Daikon => daikon::read_daikon(self, &mut source, path),
            Format::Mangrove => table::read_mangrove(self, &mut source, path, parser),
            Format::Csv => table::read_csv(self, &mut source, parser),
        };
        // A table's last number may have lost digits, and would not show it.
        if source.is_cut_short() && is_table {
            bail!("{}: the compressed data is cut off", source.name);
        }
        let mut reading = reading?;
        reading.warnings.extend(unminable(&source.name, &reading.traces));
        Ok(reading)
    }
}

impl Format {
    fn of_text(source: &mut Source) -> Result<Self> {
        const LOOKED_AT: usize = 4096;
        let name = source.name.clone();
        let head = source.peek(LOOKED_AT)?;
        let head = head[..head.len().min(LOOKED_AT)].trim_ascii_start();
        let first_line = head.split(|&byte| byte == b'\n').next().unwrap_or_default();
        if wave::is_vcd(head) {
            Ok(Self::Vcd)
        } else if wave::lacks_header(head) {
            bail!("{name}: this VCD has no header; if it goes on from another file, name the first piece")
        } else if head.starts_with(b"PK\x03\x04") || head.starts_with(b"\xd0\xcf\x11\xe0") {
            bail!("{name}: this is a workbook or an archive; save the table as CSV")
        } else if head.contains(&0) {
            bail!("{name}: not a trace: expected VCD, FST, GHW, CSV, .mangrove or Daikon's .dtrace")
        } else if daikon::is_daikon(head) {
            Ok(Self::Daikon)
        } else if table::mangrove_counts(first_line).is_some() {
            Ok(Self::Mangrove)
        } else {
            Ok(Self::Csv)
        }
    }
}

/// The one warning on signals that were selected but cannot be mined.
fn unminable(file: &str, traces: &[Trace]) -> Option<String> {
    const LISTED: usize = 5;
    let can_split = traces.iter().any(|trace| trace.shape == Shape::Waveform);
    let wide = if can_split {
        "wider than 64 bits (--split-wide mines them in slices)"
    } else {
        "wider than 64 bits"
    };
    let groups = [(LeftOut::TooWide, wide), (LeftOut::Text, "of text")].map(|(reason, what)| {
        let left_out = traces.iter().flat_map(|trace| &trace.left_out).filter(|(_, why)| *why == reason);
        let names = left_out.map(|(name, _)| name).unique().collect_vec();
        let more = names.len().checked_sub(LISTED + 1).map(|more| format!(" and {} more", more + 1));
        let listed = names.iter().take(LISTED).join(", ");
        let count = text::counted(names.len() as u64, "signal");
        (!names.is_empty()).then(|| format!("{count} {what}: {listed}{}", more.unwrap_or_default()))
    });
    let groups = groups.into_iter().flatten().join("; ");
    (!groups.is_empty()).then(|| format!("{file}: cannot mine {groups}"))
}
