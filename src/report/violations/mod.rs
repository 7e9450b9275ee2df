//! The result of `check`, as text, JSON and JUnit XML.

mod json;
mod junit;
mod text;

pub use json::{JsonViolation, json};
pub use junit::junit;
pub use text::{describe, idle_run, on_one_line, reading, summary, text, value, values, verdict, when};

use itertools::Itertools;

use super::grouped;
use crate::check::Checked;

/// How many warnings of one kind are given. A regression of thousands of traces may have one for each.
const MOST_WARNINGS: usize = 10;

/// Tells the job's watcher what was not tested, or hardly.
pub fn warn_of(checked: &Checked<'_>) {
    let progress = &checked.traces.job.progress;
    for warnings in [&checked.warnings, &checked.idle_runs.iter().map(idle_run).collect_vec()] {
        warnings.iter().take(MOST_WARNINGS).for_each(|warning| progress.warn(warning));
        if let more @ 1.. = warnings.len().saturating_sub(MOST_WARNINGS) {
            progress.warn(&format!("and {} more like those", grouped(more as u64)));
        }
    }
}
