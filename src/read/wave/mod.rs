//! Waveforms: a header of declarations, then value changes, which are sampled into instants.

mod binary;
mod changes;
mod follower;
mod harness;
mod header;
mod lines;
mod naming;
mod plan;
mod rollover;
mod sampler;
mod shard;
mod strings;
#[cfg(test)]
pub(super) mod tests;
mod track;

pub use binary::{binary_format, read_binary, serve_if_asked};
pub use header::is_vcd;
pub use plan::is_named_like_a_clock;
pub use rollover::{lacks_header, later_pieces};

use std::path::{Path, PathBuf};

use super::limits::{LONG_TOKEN, TOKEN};
use super::source::Source;
use super::text::count_lines;
use super::{Reader, Reading, pieces};
use crate::error::{Error, Result};
use changes::{Changes, Lexicon};
use header::Header;
use plan::Plan;
use sampler::Sampler;

pub fn read_vcd(reader: &Reader, source: &mut Source, path: &Path) -> Result<Reading> {
    let mut warnings = Vec::new();
    let header = Header::read(source)?;
    let plan = Plan::new(reader, &source.name, &header, &mut warnings)?;
    read_body(reader, source, &later_pieces(path), &header, plan, warnings)
}

/// Reads the rest of `source`, and then the files that it was rolled over into.
fn read_body(
    reader: &Reader,
    source: &mut Source,
    later: &[PathBuf],
    header: &Header,
    plan: Plan,
    mut warnings: Vec<String>,
) -> Result<Reading> {
    let file = source.name.clone();
    let mut sampler = Sampler::new(reader, &file, header, &plan);
    let lexicon = Lexicon::new(header, &plan, &sampler.slots, sampler.shard_count());
    let mut cut = read_changes(reader, source, &lexicon, &mut sampler)?;
    for path in later {
        if cut.is_some() {
            break;
        }
        let mut source = Source::open(path)?.into_text()?;
        tracing::info!("{file} goes on in {}", source.name);
        sampler.go_on_in(&source.name);
        cut = read_changes(reader, &mut source, &lexicon, &mut sampler)?;
    }
    warnings.extend(cut);
    let trace = sampler.finish(&mut warnings)?;
    super::refuse_unknowns(reader, &trace)?;
    Ok(Reading { traces: vec![trace], warnings, parsed_on_gpu: false })
}

/// Hands one file's changes to the sampler, and returns a warning if the file is cut off.
fn read_changes(
    reader: &Reader,
    source: &mut Source,
    lexicon: &Lexicon,
    sampler: &mut Sampler,
) -> Result<Option<String>> {
    // A piece may have notes on every word, which its text should outweigh.
    let least = 32 * lexicon.words;
    let absorb = |batch: Vec<Changes>| {
        sampler.absorb(&batch)?;
        batch.into_iter().for_each(|changes| lexicon.recycle(changes));
        Ok(())
    };
    let rest = pieces::parse_all(reader, source, least, |text| lexicon.parse(text), absorb)?;
    if rest.len() > TOKEN {
        return Err(Error::at_line(&source.name, sampler.line, LONG_TOKEN));
    }
    if !source.is_cut_short() {
        if rest.trim_ascii().is_empty() {
            return Ok(None);
        }
        if let Some(last) = whole_ending(lexicon, &rest, sampler) {
            sampler.absorb(&[last])?;
            return Ok(None);
        }
    }
    let line = sampler.line + count_lines(&rest[..rest.len() - rest.trim_ascii_start().len()]);
    Ok(Some(format!("{}:{line}: the dump is cut off here, and is read up to this line", source.name)))
}

/// The changes in a last line that has no newline, unless the line shows signs of being cut.
fn whole_ending(lexicon: &Lexicon, rest: &[u8], sampler: &Sampler) -> Option<Changes> {
    let (changes, taken) = lexicon.parse(&[rest, b"\n"].concat());
    let goes_back = changes.first_time().is_some_and(|time| Some(time) < sampler.now);
    (taken > rest.len() && changes.fault.is_none() && !goes_back && !lexicon.may_go_on(rest))
        .then_some(changes)
}
