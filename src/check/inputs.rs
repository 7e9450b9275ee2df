//! Opens the traces that a list is to be tested on.

use crate::error::{Result, bail};
use crate::job::{Job, Sampling};
use crate::list::ListFile;
use crate::read::IntoInput;
use crate::traces::{Traces, Wanted};

/// Reads just the signals that a list names. `sampling` overrides what was saved with it.
pub fn read<'j>(
    job: &'j Job,
    inputs: &[impl IntoInput],
    sampling: &Sampling,
    list: &mut ListFile,
) -> Result<Traces<'j>> {
    open(job, inputs, sampling, list, true)
}

/// Also reads the signals that the list was mined from, and does not name.
pub fn read_all<'j>(
    job: &'j Job,
    inputs: &[impl IntoInput],
    sampling: &Sampling,
    list: &mut ListFile,
) -> Result<Traces<'j>> {
    open(job, inputs, sampling, list, false)
}

fn open<'j>(
    job: &'j Job,
    inputs: &[impl IntoInput],
    sampling: &Sampling,
    list: &mut ListFile,
    only_named: bool,
) -> Result<Traces<'j>> {
    let mut sampling = sampling.or(&list.sampling);
    if only_named {
        sampling.read.signals.clear();
        sampling.read.exclude.clear();
    }
    // This trace may have only those of an enumeration's texts that look like numbers.
    sampling.read.text.extend(list.header.enumerations());
    let named = list.entries.iter().flat_map(|entry| entry.definition.signal_names()).collect();
    let wanted = Wanted { named, only_named, kinds: list.header.types.clone().into_iter().collect() };
    let traces = Traces::open(job, inputs, sampling, wanted, &mut list.functions)?;
    for entry in list.entries.iter_mut().filter(|entry| entry.point.is_none()) {
        entry.point = traces.domain_of(&entry.definition).and_then(|schema| schema.point.clone());
    }
    Ok(traces)
}

/// A list with no formula would pass every trace, as one that was cut short or misread would.
pub fn require_formulas(list: &ListFile) -> Result<()> {
    if list.entries.is_empty() {
        bail!("{}: the list is empty, so there is nothing to check", list.origin);
    }
    Ok(())
}
