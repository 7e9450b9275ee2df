//! Changes some lines of a list's file, and leaves the rest as it was saved.

use std::ops::Range;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::file::is_json;
use super::{FORMAT, Header, ListFile, VERSION};
use crate::error::{Error, Result};
use crate::inert;
use crate::trace::Signal;

const BYTE_ORDER_MARK: &str = "\u{feff}";

pub struct Edit {
    /// A position among the list's entries.
    pub entry: usize,
    /// `None` drops the line.
    pub new: Option<Rewording>,
}

pub struct Rewording {
    pub formula: String,
    /// Those that it names, with their types in the runs that it now holds on.
    pub signals: Vec<Signal>,
}

/// A range of the text, and what takes its place.
pub(super) type Splice = (Range<usize>, String);

impl ListFile {
    pub fn is_json(&self) -> bool {
        is_json(&crate::text::of_file(&self.bytes))
    }

    /// The file with the `edits`, which are in the order of their entries. If one touches a line that is proved or
    /// assumed, the proofs no longer speak of these runs, and all their marks go.
    pub fn edited(&self, edits: &[Edit]) -> Result<String> {
        let text = self.reworded(edits)?;
        if edits.iter().all(|edit| self.entries[edit.entry].findings.proof.is_none()) {
            return Ok(text);
        }
        let list = Self::parse(self.origin.clone(), text.into_bytes())?;
        list.marked(&vec![None; list.entries.len()], &[])
    }

    pub(super) fn reworded(&self, edits: &[Edit]) -> Result<String> {
        let text = crate::text::of_file(&self.bytes);
        let mut header = self.header.clone();
        for Edit { entry, new } in edits {
            let signals = new.iter().flat_map(|new| &new.signals);
            signals.for_each(|signal| header.widen(&self.entries[*entry].point, signal));
        }
        let header = (header != self.header).then_some(&header);
        let splices =
            if is_json(&text) { in_json(&text, edits, header) } else { self.in_lines(&text, edits, header) };
        self.spliced(splices)
    }

    /// The ranges are those of the text that was parsed, and do not overlap.
    pub(super) fn spliced(&self, splices: serde_json::Result<Vec<Splice>>) -> Result<String> {
        let mut splices = splices.map_err(|cause| Error::new(format!("{}: {cause}", self.origin)))?;
        splices.sort_by_key(|(range, _)| (range.start, range.end));

        // Offsets count each line's end as one byte, which in the file may be two.
        let mut saved = crate::text::as_saved(&self.bytes);
        let long_ends =
            saved.match_indices("\r\n").enumerate().map(|(before, (at, _))| at - before).collect_vec();
        let in_file = |offset: usize| offset + long_ends.partition_point(|&at| at < offset);
        let line_end = if long_ends.is_empty() { "\n" } else { "\r\n" };
        for (range, replacement) in splices.into_iter().rev() {
            saved.replace_range(
                in_file(range.start)..in_file(range.end),
                &replacement.replace('\n', line_end),
            );
        }
        if self.bytes.starts_with(BYTE_ORDER_MARK.as_bytes()) {
            saved.insert_str(0, BYTE_ORDER_MARK);
        }
        Ok(saved)
    }

    fn in_lines(
        &self,
        text: &str,
        edits: &[Edit],
        header: Option<&Header>,
    ) -> serde_json::Result<Vec<Splice>> {
        let mut splices = Vec::new();
        if let Some(header) = header.filter(|_| text.contains(&opening())) {
            splices.push(header_line(text, header)?);
        }
        for Edit { entry, new } in edits {
            let definition = &self.entries[*entry].definition;
            let span = definition.span();
            let lines = lines_around(text, span.start..span.end);
            // What a person wrote inside a formula, or beside one that is dropped, outlives it.
            let inner = definition.text().lines().filter(|_| has_comments(definition.text()));
            let comments = inner.chain(definition.comment.as_deref().filter(|_| new.is_none()));
            let comments = comments.map(|comment| format!("# {comment}\n")).collect();
            match new {
                Some(new) => splices.extend([
                    (lines.start..lines.start, comments),
                    (span.start..span.end, new.formula.clone()),
                ]),
                None => splices.push((lines, comments)),
            }
        }
        Ok(splices)
    }
}

fn opening() -> String {
    format!("# {FORMAT} {VERSION}")
}

/// Replaces the header of the text form, or gives it one.
pub(super) fn header_line(text: &str, header: &Header) -> serde_json::Result<Splice> {
    let old = text.find(&opening()).map_or(0..0, |at| lines_around(text, at..at));
    Ok((old, format!("{} {}\n", opening(), json_of(header)?)))
}

/// With the end of the last.
pub(super) fn lines_around(text: &str, range: Range<usize>) -> Range<usize> {
    let start = text[..range.start].rfind('\n').map_or(0, |newline| newline + 1);
    start..text[range.end..].find('\n').map_or(text.len(), |newline| range.end + newline + 1)
}

/// Raw values are slices of the text, so their addresses tell where they lie.
pub(super) fn range_in(text: &str, value: &RawValue) -> Range<usize> {
    let start = value.get().as_ptr().addr() - text.as_ptr().addr();
    start..start + value.get().len()
}

fn has_comments(formula: &str) -> bool {
    formula.contains('\n') && formula.contains('#')
}

pub(super) fn json_of(value: &impl Serialize) -> serde_json::Result<String> {
    serde_json::to_string(value).map(inert::json)
}

fn in_json(text: &str, edits: &[Edit], header: Option<&Header>) -> serde_json::Result<Vec<Splice>> {
    #[derive(Deserialize)]
    struct File<'t> {
        #[serde(borrow)]
        invariants: Vec<&'t RawValue>,
        #[serde(borrow)]
        types: Option<&'t RawValue>,
        #[serde(borrow)]
        signals: Option<&'t RawValue>,
    }
    #[derive(Deserialize)]
    struct Invariant<'t> {
        #[serde(borrow)]
        formula: &'t RawValue,
        #[serde(borrow)]
        variables: Option<&'t RawValue>,
    }
    let range = |value: &RawValue| range_in(text, value);

    let File { invariants, types, signals } = serde_json::from_str(text)?;
    let mut splices = Vec::new();
    if let Some(header) = header {
        splices.extend(types.map(range).zip(Some(json_of(&header.types)?)));
        splices.extend(signals.map(range).zip(Some(json_of(&header.signals)?)));
    }
    let mut dropped = 0;
    for Edit { entry, new } in edits {
        let own = range(invariants[*entry]);
        if let Some(new) = new {
            let Invariant { formula, variables } = serde_json::from_str(invariants[*entry].get())?;
            let names: Vec<String> =
                new.signals.iter().map(|signal| json_of(&signal.name)).collect::<Result<_, _>>()?;
            splices.push((range(formula), json_of(&new.formula)?));
            splices.extend(variables.map(|variables| (range(variables), format!("[{}]", names.join(", ")))));
            continue;
        }
        // An element goes with the comma before it, or with the one after it if nothing is kept before it.
        let with_comma = if dropped == *entry {
            own.start..invariants.get(entry + 1).map_or(own.end, |next| range(next).start)
        } else {
            range(invariants[entry - 1]).end..own.end
        };
        splices.push((with_comma, String::new()));
        dropped += 1;
    }
    Ok(splices)
}
