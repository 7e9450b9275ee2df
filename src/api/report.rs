//! The result of checking traces against lists.

use std::path::Path;
use std::{fmt, io};

use super::{List, Options, Trace, trace};
use crate::check::{CheckOptions, Checked, Severity};
use crate::error::{Error, Result};
use crate::list::ListFile;
use crate::output::{self, ReportFormat};
use crate::read::Input;
use crate::report::violations;

/// What `mangrove check` finds. It displays as the command's text.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// Those that fail the run, earliest first.
    pub violations: Vec<Violation>,
    /// Those of tentative invariants that were seldom broken.
    pub warnings: Vec<Violation>,
    /// Those that `--waive` names.
    pub waived: Vec<Violation>,
    /// How many formulas were tested and never broken.
    pub held: usize,
    /// How many had no instant with all their values known.
    pub untested: usize,
    text: String,
    json: String,
}

/// How one formula fails on one trace.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Violation {
    /// The formula, as it was written.
    pub formula: String,
    /// The trace's path, or the table's name.
    pub trace: String,
    /// The first failing instant, counted from 0 in that trace.
    pub instant: u64,
    /// That instant's time, if the trace has times.
    pub time: Option<String>,
    /// The instants at which it fails.
    pub count: u64,
}

impl Report {
    /// Tests all the `lists` on `traces`, under the options saved with them unless `options` override those.
    /// With `--output` the report is also written there.
    pub fn check(
        traces: impl IntoIterator<Item = impl Into<Trace>>,
        lists: &[List],
        options: &Options,
    ) -> Result<Self> {
        let flags = &options.flags;
        let files: Vec<&Path> = match flags.cluster.slurm {
            true => lists.iter().map(List::saved).collect::<Result<_>>()?,
            false => lists.iter().filter_map(|list| list.path.as_deref()).collect(),
        };
        let read = || lists.iter().map(List::to_file);
        run_check(&trace::inputs(traces), &files, read, options, &flags.checking, Self::of)
    }

    /// Whether the run passes.
    pub fn is_ok(&self) -> bool {
        self.violations.is_empty()
    }

    /// The document of `check --format json`, which also has the values at each failure.
    pub fn json(&self) -> &str {
        &self.json
    }

    fn of(checked: &Checked<'_>) -> Result<Self> {
        Ok(Self {
            violations: Violation::all_of(checked, Severity::Error),
            warnings: Violation::all_of(checked, Severity::Warning),
            waived: Violation::all_of(checked, Severity::Waived),
            held: checked.held(),
            untested: checked.untested(),
            text: written(|out| violations::text(out, checked, usize::MAX))?,
            json: written(|out| violations::json(out, checked))?,
        })
    }
}

/// Checks the lists that `read` gives, writes `--output` if that is given, and hands the result to `take`. `files` are
/// those that the lists come from.
pub(super) fn run_check<T: Send, L: IntoIterator<Item = Result<ListFile>>>(
    inputs: &[Input],
    files: &[&Path],
    read: impl FnOnce() -> L + Send,
    options: &Options,
    checking: &CheckOptions,
    take: impl FnOnce(&Checked<'_>) -> Result<T> + Send,
) -> Result<T> {
    let flags = &options.flags;
    let path = flags.output.as_deref();
    let format = flags.format(path)?.unwrap_or(ReportFormat::Text);
    flags.probe(path, inputs, files)?;
    options.run_as("check", inputs, files, |job| {
        checking.run(job, inputs, &flags.sampling, read(), |checked, lists| {
            job.progress.go_on()?;
            if path.is_some() {
                output::write_report(path, format, checked, lists, usize::MAX)?;
            }
            violations::warn_of(checked);
            take(checked)
        })
    })
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.text.trim_end())
    }
}

impl Violation {
    pub(super) fn all_of(checked: &Checked<'_>, severity: Severity) -> Vec<Self> {
        let plain = |violation: &crate::check::Violation| Self {
            formula: violation.formula.clone(),
            trace: violation.trace.clone(),
            instant: violation.first.at.instant,
            time: violation.first.at.time.clone(),
            count: violation.count,
        };
        checked.of_severity(severity).map(plain).collect()
    }
}

fn written(write: impl FnOnce(&mut dyn io::Write) -> io::Result<()>) -> Result<String> {
    let mut bytes = Vec::new();
    write(&mut bytes).map_err(Error::new)?;
    String::from_utf8(bytes).map_err(Error::new)
}
