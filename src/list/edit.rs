//! Changes some lines of a list's file, and leaves the rest as it was saved.

use std::ops::Range;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::ListFile;
use super::file::is_json;
use crate::error::{Error, Result};

const BYTE_ORDER_MARK: &str = "\u{feff}";

pub struct Edit {
    /// A position among the list's entries.
    pub entry: usize,
    /// `None` drops the line.
    pub new: Option<Rewording>,
}

pub struct Rewording {
    pub formula: String,
    /// The full names of its signals.
    pub signals: Vec<String>,
}

/// A range of the text, and what takes its place.
type Splice = (Range<usize>, String);

impl ListFile {
    pub fn is_json(&self) -> bool {
        is_json(&crate::text::of_file(&self.bytes))
    }

    /// The file with the `edits`, which are in the order of their entries.
    pub fn edited(&self, edits: &[Edit]) -> Result<String> {
        let mut text = crate::text::of_file(&self.bytes);
        let mut splices = if is_json(&text) {
            in_json(&text, edits).map_err(|cause| Error::new(format!("{}: {cause}", self.origin)))?
        } else {
            edits.iter().map(|edit| self.in_lines(&text, edit)).collect()
        };
        splices.sort_by_key(|(range, _)| range.start);
        for (range, replacement) in splices.into_iter().rev() {
            text.replace_range(range, &replacement);
        }

        if memchr::memmem::find(&self.bytes, b"\r\n").is_some() {
            text = text.replace('\n', "\r\n");
        }
        if self.bytes.starts_with(BYTE_ORDER_MARK.as_bytes()) {
            text.insert_str(0, BYTE_ORDER_MARK);
        }
        Ok(text)
    }

    fn in_lines(&self, text: &str, edit: &Edit) -> Splice {
        let definition = &self.entries[edit.entry].definition;
        let span = definition.span();
        if let Some(new) = &edit.new {
            return (span.start..span.end, new.formula.clone());
        }
        let start = text[..span.start].rfind('\n').map_or(0, |newline| newline + 1);
        let end = text[span.end..].find('\n').map_or(text.len(), |newline| span.end + newline + 1);
        // What a person wrote beside the formula outlives it.
        (start..end, definition.comment.iter().map(|comment| format!("# {comment}\n")).collect())
    }
}

fn in_json(text: &str, edits: &[Edit]) -> serde_json::Result<Vec<Splice>> {
    #[derive(Deserialize)]
    struct File<'t> {
        #[serde(borrow)]
        invariants: Vec<&'t RawValue>,
    }
    #[derive(Deserialize)]
    struct Invariant<'t> {
        #[serde(borrow)]
        formula: &'t RawValue,
        #[serde(borrow)]
        variables: Option<&'t RawValue>,
    }
    // Raw values are slices of the text, so their addresses tell where they lie.
    let range = |value: &RawValue| {
        let start = value.get().as_ptr().addr() - text.as_ptr().addr();
        start..start + value.get().len()
    };

    let File { invariants } = serde_json::from_str(text)?;
    let mut splices = Vec::new();
    let mut dropped = 0;
    for Edit { entry, new } in edits {
        let own = range(invariants[*entry]);
        if let Some(new) = new {
            let Invariant { formula, variables } = serde_json::from_str(invariants[*entry].get())?;
            let names: Vec<String> =
                new.signals.iter().map(serde_json::to_string).collect::<Result<_, _>>()?;
            splices.push((range(formula), serde_json::to_string(&new.formula)?));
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
