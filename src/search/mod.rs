//! The space that mining searches: templates over classes of signals, and what is found in it.

mod catalog;
mod classes;
mod meanings;
mod reducer;

pub use catalog::{Catalog, Dictionary, Finding};
pub use classes::Classes;
pub use meanings::{Meanings, Vocabulary};
pub use reducer::{Reducer, Stated};

use itertools::Itertools;

use crate::candidate::{Batch, Verdict};
use crate::engine::Engine;
use crate::error::Result;
use crate::progress::Progress;
use crate::template::Variable;
use crate::trace::{ColumnId, Table};
use crate::view::{Bound, View};

/// Templates over the leaders of classes.
#[derive(Clone, Copy)]
pub struct Space<'a> {
    pub view: &'a View<'a>,
    pub catalog: &'a Catalog,
    pub classes: &'a Classes,
}

impl<'a> Space<'a> {
    pub fn dictionary(&self, finding: &Finding) -> &'a Dictionary {
        &self.catalog.dictionaries[finding.dictionary as usize]
    }

    pub fn bind(&self, finding: &Finding) -> Bound {
        self.view.bind(&self.dictionary(finding).typed.formula, &finding.signals, &finding.constants)
    }

    /// The leaders' columns, at every delay.
    pub fn columns(&self) -> Vec<ColumnId> {
        self.view
            .delays
            .iter()
            .flat_map(|&delay| self.classes.leaders().map(move |leader| self.view.column(leader, delay)))
            .collect()
    }

    /// For each variable, the leaders that it may be bound to.
    pub fn domains(&self, dictionary: &Dictionary) -> Vec<Vec<u32>> {
        let signals = &self.view.recording.signals;
        let variables =
            self.catalog.templates[dictionary.template].variables.iter().zip(&dictionary.typed.kinds);
        let domain = |(variable, &kind)| match variable {
            &Variable::Pinned { signal, .. } => vec![signal as u32],
            _ => self
                .classes
                .leaders()
                .filter(|&leader| signals[leader as usize].mined && signals[leader as usize].kind == kind)
                .collect(),
        };
        variables.map(domain).collect()
    }

    /// Whether distinct signals that may be related can stand behind these leaders.
    pub fn admits(&self, leaders: &[u32]) -> bool {
        let groups =
            leaders.iter().filter_map(|&leader| self.view.recording.signals[leader as usize].comparability);
        let has_enough = |leader: &u32| {
            leaders.iter().filter(|other| *other == leader).count() <= self.classes.members(*leader).len()
        };
        leaders.iter().all(has_enough) && groups.into_iter().all_equal()
    }

    /// The verdict of `engine` on each finding, and how many came from kernels. `table` has the view's columns.
    pub fn scan<'f>(
        &self,
        engine: &mut dyn Engine,
        table: &Table,
        findings: impl Iterator<Item = &'f Finding>,
        progress: &Progress,
    ) -> Result<(Vec<Verdict>, u64)> {
        let (mut batches, mut places): (Vec<Batch>, Vec<(u32, u32)>) = Default::default();
        let mut batch_of = vec![None; self.catalog.dictionaries.len()];
        for finding in findings {
            let batch = *batch_of[finding.dictionary as usize].get_or_insert_with(|| {
                batches.push(Batch::new(self.dictionary(finding).typed.formula.program.clone()));
                batches.len() - 1
            });
            places.push((batch as u32, batches[batch].len() as u32));
            batches[batch].push(self.bind(finding).candidate());
        }
        if places.is_empty() {
            return Ok((Vec::new(), 0));
        }
        progress.begin("scanning", Some(table.instants()));
        let scan = engine.scan(table, &batches, progress)?;
        Ok((
            places.into_iter().map(|(batch, index)| scan.verdicts[batch as usize][index as usize]).collect(),
            scan.on_gpu,
        ))
    }
}
