//! An engine that adds up the time that it takes.

use std::time::Instant;

use crate::candidate::Batch;
use crate::engine::{Engine, Scan};
use crate::error::Result;
use crate::job::Chosen;
use crate::progress::Progress;
use crate::trace::{ColumnId, Summary, Table};

pub struct Timed {
    pub chosen: Chosen,
    pub seconds: f64,
}

impl Timed {
    fn timed<T>(&mut self, work: impl FnOnce(&mut dyn Engine) -> T) -> T {
        let started = Instant::now();
        let result = work(&mut *self.chosen.engine);
        self.seconds += started.elapsed().as_secs_f64();
        result
    }
}

impl Engine for Timed {
    fn summarize(&mut self, table: &Table, columns: &[ColumnId]) -> Result<Vec<Summary>> {
        self.timed(|engine| engine.summarize(table, columns))
    }

    fn scan(&mut self, table: &Table, batches: &[Batch], progress: &Progress) -> Result<Scan> {
        self.timed(|engine| engine.scan(table, batches, progress))
    }
}
