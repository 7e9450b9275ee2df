//! Waveforms: a header of declarations, then value changes, which are sampled into instants.

mod binary;
mod changes;
mod header;
mod naming;
mod plan;
mod sampler;
#[cfg(test)]
pub(super) mod tests;
mod track;

pub use binary::{binary_format, read_binary, serve_if_asked};
pub use header::is_vcd;

use super::limits::{LONG_TOKEN, TOKEN};
use super::source::Source;
use super::text::count_lines;
use super::{Reader, Reading, pieces};
use crate::error::{Error, Result};
use changes::{Changes, Lexicon};
use header::Header;
use plan::Plan;
use sampler::Sampler;

pub fn read_vcd(reader: &Reader, source: &mut Source) -> Result<Reading> {
    let mut warnings = Vec::new();
    let header = Header::read(source)?;
    let plan = Plan::new(reader, &source.name, &header, &mut warnings)?;
    read_body(reader, source, &header, plan, warnings)
}

fn read_body(
    reader: &Reader,
    source: &mut Source,
    header: &Header,
    plan: Plan,
    mut warnings: Vec<String>,
) -> Result<Reading> {
    let file = source.name.clone();
    let lexicon = Lexicon::new(header, &plan);
    let mut sampler = Sampler::new(reader, &file, header, &plan);
    // Each piece has a list per word, which its text should outweigh.
    let least = 128 * plan.words.len();
    let absorb = |batch: Vec<Changes>| {
        sampler.absorb(&batch)?;
        batch.into_iter().for_each(|changes| lexicon.recycle(changes));
        Ok(())
    };
    let rest = pieces::parse_all(reader, source, least, |text| lexicon.parse(text), absorb)?;
    if rest.len() > TOKEN {
        return Err(Error::at_line(&file, sampler.line, LONG_TOKEN));
    }
    if rest.trim_ascii().is_empty() && !source.is_cut_short() {
        // The dump ends cleanly.
    } else if let Some(last) = whole_ending(&lexicon, &rest, &sampler).filter(|_| !source.is_cut_short()) {
        sampler.absorb(&[last])?;
    } else {
        let line = sampler.line + count_lines(&rest[..rest.len() - rest.trim_ascii_start().len()]);
        warnings.push(format!("{file}:{line}: the dump is cut off here, and is read up to this line"));
    }
    let trace = sampler.finish(&mut warnings)?;
    super::refuse_unknowns(reader, &trace)?;
    Ok(Reading { traces: vec![trace], warnings, parsed_on_gpu: false })
}

/// The changes in a last line that has no newline, unless the line shows signs of being cut.
fn whole_ending(lexicon: &Lexicon, rest: &[u8], sampler: &Sampler) -> Option<Changes> {
    let (changes, taken) = lexicon.parse(&[rest, b"\n"].concat());
    let goes_back = changes.first_time().is_some_and(|time| Some(time) < sampler.now);
    (taken > rest.len() && changes.fault.is_none() && !goes_back && !lexicon.may_go_on(rest))
        .then_some(changes)
}
