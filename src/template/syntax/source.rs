//! Places in a template's text, and errors that underline them.

use crate::error::Error;
use crate::inert;

/// Characters shown on each side of a fault, and of the fault itself.
const CONTEXT: usize = 70;

/// A range of bytes in a [`Source`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

impl Span {
    pub fn to(self, last: Self) -> Self {
        Self { start: self.start.min(last.start), end: self.end.max(last.end) }
    }
}

#[derive(Debug)]
pub struct Fault {
    span: Span,
    cause: String,
}

impl Fault {
    pub fn new(span: Span, cause: impl Into<String>) -> Self {
        Self { span, cause: cause.into() }
    }
}

/// Text in the language, and what to call it in a message.
#[derive(Debug)]
pub struct Source {
    pub name: String,
    pub text: String,
}

impl Source {
    pub fn error(&self, fault: Fault) -> Error {
        let Span { start, end } = fault.span;
        let line_start = self.text[..start].rfind('\n').map_or(0, |newline| newline + 1);
        let line_end =
            self.text[start..].find(['\r', '\n']).map_or(self.text.len(), |newline| start + newline);
        let end = end.clamp(start, line_end);
        let line = self.text[..start].matches('\n').count() + 1;
        let column = self.text[line_start..start].chars().count() + 1;

        let shown = |text: &str, skip: usize| {
            let excerpt: String = text.chars().skip(skip).take(CONTEXT).collect();
            inert::line(&excerpt.replace('\t', " ")).into_owned()
        };
        let before = shown(&self.text[line_start..start], (column - 1).saturating_sub(CONTEXT));
        let place = shown(&self.text[start..end], 0);
        let after =
            if place.chars().count() < CONTEXT { shown(&self.text[end..line_end], 0) } else { "…".into() };
        let (indent, marks) = (" ".repeat(before.chars().count()), "^".repeat(place.chars().count().max(1)));
        let Self { name, .. } = self;
        Error::new(format!(
            "{name}:{line}:{column}: {}\n    {before}{place}{after}\n    {indent}{marks}",
            fault.cause
        ))
    }
}
