//! A kernel's text with its validated IR.

use codespan_reporting::diagnostic::{Diagnostic, Label};
use codespan_reporting::files::SimpleFile;
use codespan_reporting::term::{self, Config};
use itertools::Itertools;
use naga::back::pipeline_constants::process_overrides;
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use naga::{Module, ShaderStage, Span};

use super::fault::{Fault, FaultKind};
use crate::error::{Error, Result, bail};

const ENABLE_SUBGROUPS: &str = "enable subgroups;";

pub struct Source {
    pub name: String,
    text: String,
    line_starts: Vec<usize>,
    pub(super) module: Module,
    pub(super) info: ModuleInfo,
}

impl Source {
    /// Parses and validates WGSL. Overridable constants take their defaults.
    pub fn parse(name: &str, text: &str) -> Result<Self> {
        let text = text.replace("\r\n", "\n");
        let invalid = |shown: String| Error::new(shown.trim_start_matches("error: ").trim_end());
        // naga has subgroups without the directive that WGSL asks for, and refuses that. Spaces keep the offsets.
        let without_directive = text.replacen(ENABLE_SUBGROUPS, &" ".repeat(ENABLE_SUBGROUPS.len()), 1);
        let module = naga::front::wgsl::parse_str(&without_directive)
            .map_err(|cause| invalid(cause.emit_to_string_with_path(&text, name)))?;
        let info = Validator::new(ValidationFlags::all(), Capabilities::all())
            .validate(&module)
            .map_err(|cause| invalid(cause.emit_to_string_with_path(&text, name)))?;
        let (module, info) = if module.overrides.is_empty() {
            (module, info)
        } else {
            let (module, info) = process_overrides(&module, &info, None, &Default::default())
                .map_err(|cause| Error::new(format!("{name}: {cause}")))?;
            (module.into_owned(), info.into_owned())
        };
        let line_starts = codespan_reporting::files::line_starts(&text).collect();
        let source = Self { name: name.to_owned(), text, line_starts, module, info };
        if source.entries().next().is_none() {
            bail!("{name} has no compute entry point");
        }
        Ok(source)
    }

    /// The names of the compute entry points.
    pub fn entries(&self) -> impl Iterator<Item = &str> {
        let compute = self.module.entry_points.iter().filter(|entry| entry.stage == ShaderStage::Compute);
        compute.map(|entry| entry.name.as_str())
    }

    /// The names of all functions, entry points included.
    pub fn functions(&self) -> impl Iterator<Item = &str> {
        self.module
            .functions
            .iter()
            .filter_map(|(_, function)| function.name.as_deref())
            .chain(self.entries())
    }

    pub(super) fn entry(&self, name: &str) -> Result<usize> {
        self.module.entry_points.iter().position(|entry| entry.name == name).ok_or_else(|| {
            Error::new(format!(
                "{} has no entry point `{name}`, only {}",
                self.name,
                self.entries().join(", ")
            ))
        })
    }

    /// The line where the span starts, counted from 1.
    pub fn line(&self, span: Span) -> usize {
        self.line_at(start(span))
    }

    /// The text of the line where the span starts, without its indentation.
    pub fn line_text(&self, span: Span) -> &str {
        self.text[self.line_starts[self.line(span) - 1]..].lines().next().unwrap_or_default().trim()
    }

    pub(super) fn line_at(&self, byte: usize) -> usize {
        self.line_starts.partition_point(|&line_start| line_start <= byte)
    }

    pub(super) fn error(&self, span: Span, cause: impl std::fmt::Display) -> Error {
        if span.is_defined() {
            Error::at_line(&self.name, self.line(span) as u64, cause)
        } else {
            Error::new(format!("{}: {cause}", self.name))
        }
    }

    /// A fault with its source lines underlined.
    pub fn show_fault(&self, fault: &Fault) -> String {
        let range = |span: Span| span.to_range().unwrap_or_default();
        let place = Label::primary((), range(fault.place.span)).with_message(&fault.place.label);
        let cause = fault.cause.iter().map(|at| Label::secondary((), range(at.span)).with_message(&at.label));
        let blank = if fault.kind == FaultKind::UnorderedAtomic {
            Diagnostic::warning()
        } else {
            Diagnostic::error()
        };
        self.show(&blank.with_message(&fault.message).with_label(place).with_labels_iter(cause))
    }

    /// Remarks, each under its piece of the source.
    pub fn show_remarks(&self, title: &str, remarks: impl Iterator<Item = (Span, String)>) -> String {
        let labels = remarks
            .map(|(span, text)| Label::primary((), span.to_range().unwrap_or_default()).with_message(text));
        self.show(&Diagnostic::note().with_message(title).with_labels_iter(labels))
    }

    fn show(&self, diagnostic: &Diagnostic<()>) -> String {
        term::emit_into_string(&Config::default(), &SimpleFile::new(&self.name, &self.text), diagnostic)
            .unwrap_or_else(|_| format!("{}\n", diagnostic.message))
    }
}

/// The byte of the source at which a span starts.
pub fn start(span: Span) -> usize {
    span.to_range().map_or(0, |range| range.start)
}
