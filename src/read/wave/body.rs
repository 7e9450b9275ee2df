//! Reads the value changes that follow a waveform's header.

use std::path::PathBuf;

use super::changes::{Changes, Lexicon};
use super::header::Header;
use super::plan::Plan;
use super::sampler::Sampler;
use crate::error::{Error, Result};
use crate::read::limits::{LONG_TOKEN, TOKEN};
use crate::read::pieces;
use crate::read::reader::{Reader, Reading, refuse_unknowns};
use crate::read::source::Source;
use crate::read::text::count_lines;

/// Reads the rest of `source`, and then the files that it was rolled over into.
pub fn read_body(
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
    refuse_unknowns(reader, &trace)?;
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
