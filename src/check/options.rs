//! The flags of `check`, and a whole run under them.

use std::path::PathBuf;

use itertools::Itertools;

use super::checked::Checked;
use super::inputs::{read, require_formulas};
use super::settings::{Missing, Settings};
use super::tally::check;
use super::waivers::Waivers;
use crate::error::{Result, bail};
use crate::job::{Job, Sampling};
use crate::list::{Entry, ListFile, Mapping};
use crate::progress::Progress;
use crate::read::IntoInput;

#[derive(Clone, Debug, Default, clap::Args)]
pub struct CheckOptions {
    /// List up to this many failing instants of each violation [default: up to 10000 for a table, else only the first]
    #[arg(long, value_name = "N")]
    pub list: Option<usize>,
    /// Fail at the first violation of a tentative invariant, as of a firm one
    #[arg(long)]
    pub strict: bool,
    /// A list of formulas or labels whose violations are known, and do not fail the run (repeats)
    #[arg(long, value_name = "LIST")]
    pub waive: Vec<PathBuf>,
    /// Read the lists' names under the scope OLD as under NEW (repeats)
    #[arg(long, value_name = "OLD=NEW")]
    pub map: Vec<Mapping>,
    /// What becomes of a formula that names a signal which a trace lacks
    #[arg(long, value_enum, default_value_t)]
    pub missing: Missing,
}

/// What a run of `check` was given, with the names of the traces.
#[derive(Clone, Copy)]
pub struct Lists<'a> {
    pub tested: &'a ListFile,
    pub waived: &'a [Entry],
}

impl CheckOptions {
    /// Checks the traces against all the lists, and hands the result to `take`.
    pub fn run<T>(
        &self,
        job: &Job,
        inputs: &[impl IntoInput],
        sampling: &Sampling,
        lists: impl IntoIterator<Item = Result<ListFile>>,
        take: impl FnOnce(&Checked<'_>, Lists<'_>) -> Result<T>,
    ) -> Result<T> {
        let mut list = self.combine(lists, sampling, &job.progress)?;
        let waived = self.waived()?;
        let waivers = Waivers::new(&waived);
        let traces = read(job, inputs, sampling, &mut list)?;
        traces.announce();

        let settings = Settings {
            listed: self.list,
            missing: self.missing,
            waivers: (!waived.is_empty()).then_some(&waivers),
        };
        let mut checked = check(&traces, &list.entries, settings)?;
        let unused = waivers.unused(&list.entries).into_iter();
        checked
            .warnings
            .splice(..0, unused.map(|own| format!("the waiver `{}` matches nothing", own.text())));
        let result = take(&checked, Lists { tested: &list, waived: &waived })?;
        if checked.untested() == list.entries.len() && !job.is_task {
            job.progress.warn(&format!("no invariant of {} was tested", list.origin));
        }
        Ok(result)
    }

    /// All the lists as one, with the names of the traces.
    fn combine(
        &self,
        lists: impl IntoIterator<Item = Result<ListFile>>,
        sampling: &Sampling,
        progress: &Progress,
    ) -> Result<ListFile> {
        if let Some(old) = self.map.iter().map(|mapping| &mapping.old).duplicates().next() {
            bail!("--map moves `{old}` twice; to check several instances, run once for each");
        }
        let mut all: Option<ListFile> = None;
        let mut is_used = vec![false; self.map.len()];
        for list in lists {
            let mut list = list?;
            require_formulas(&list)?;
            is_used.iter_mut().zip(list.rename(&self.map)?).for_each(|(total, own)| *total |= own);
            match &mut all {
                Some(all) => all.append(list, sampling)?,
                None => all = Some(list),
            }
        }
        for (mapping, _) in self.map.iter().zip(is_used).filter(|(_, is_used)| !is_used) {
            progress.warn(&format!("--map: no name is moved from `{}`", mapping.old));
        }
        let Some(mut all) = all else { bail!("there is no list to check") };
        if self.strict {
            all.make_all_firm();
        }
        Ok(all)
    }

    fn waived(&self) -> Result<Vec<Entry>> {
        let mut waived = Vec::new();
        for path in &self.waive {
            let mut list = ListFile::read(path)?;
            list.rename(&self.map)?;
            waived.append(&mut list.entries);
        }
        Ok(waived)
    }
}
