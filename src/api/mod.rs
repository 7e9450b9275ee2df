//! The library's public face. It is small on purpose: all that is here stays in every later release.

mod invariant;
mod list;
mod options;
mod report;
mod trace;

pub use invariant::Invariant;
pub use list::List;
pub use options::Options;
pub use report::{Report, Violation};
pub use trace::{Table, Trace};

use std::path::Path;

use crate::check::Severity;
use crate::error::Result;
use crate::list::ListFile;
use crate::report::violations::describe;

/// The invariants of `traces`, as `mangrove mine` reports them. Warnings go to the `tracing` log.
/// With `--output` the list is also written there.
pub fn mine(traces: &[impl AsRef<Path>], options: &Options) -> Result<Vec<Invariant>> {
    let inputs = trace::inputs(traces);
    options.run_as("mine", &inputs, &[], |job| Ok(Invariant::all_of(&list::mine(job, &inputs, options)?)))
}

/// Where `traces` break the formulas in the file `invariants`, earliest first, as `mangrove check` reports it.
/// A tentative invariant that is seldom broken is a warning, which goes to the `tracing` log.
/// With `--output` the whole report is also written there.
pub fn check(
    traces: &[impl AsRef<Path>],
    invariants: impl AsRef<Path>,
    options: &Options,
) -> Result<Vec<Violation>> {
    let invariants = invariants.as_ref();
    let mut checking = options.flags.checking.clone();
    if options.flags.output.is_none() {
        // A violation has only its first failure.
        checking.list = Some(0);
    }
    let read = || [ListFile::read(invariants)];
    report::run_check(&trace::inputs(traces), &[invariants], read, options, &checking, |checked| {
        let progress = &checked.traces.job.progress;
        checked.of_severity(Severity::Warning).for_each(|warning| progress.warn(&describe(warning)));
        Ok(Violation::all_of(checked, Severity::Error))
    })
}
