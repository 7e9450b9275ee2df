//! The wide, regular work of `mine` besides the scan, as plain data that either engine takes.
//!
//! | Work | Data | Asked by |
//! |---|---|---|
//! | Counts over sets of instants | [`Worksheet`] | The census, the screen and the weighing of evidence |
//! | One step of a search for a guard | [`Step`] | The learners |
//! | Trying a whole dictionary on a sample | [`Sifting`] | The sieve |
//!
//! Counts and steps are whole numbers throughout, so all engines give the very same answers.

mod ranking;
mod sifting;
mod worksheet;

pub use ranking::{ConditionId, MOST_CONDITIONS, MOST_SAMPLED, Rows, Shortlist, Step, Weights, keys};
pub use sifting::{Choices, Reading, Sifting};
pub use worksheet::{
    Answer, LONGEST_STRETCH, Query, Question, Set, SetId, Stretch, Variation, Worksheet, WorksheetBuilder,
};

use crate::error::Result;

/// Many threads may ask at once.
pub trait Bulk: Send + Sync {
    /// About how many candidates a worksheet should be for.
    fn worksheet_size(&self) -> usize;

    /// The words of each worksheet's answers.
    fn count(&self, stretch: Stretch<'_>, worksheets: &[Worksheet]) -> Result<Vec<Vec<u32>>>;

    /// Runs `work` with a ranker of these conditions. After an error, whatever `work` found is void.
    fn with_ranker(&self, rows: &Rows, work: &mut (dyn FnMut(&dyn Ranker) + Send)) -> Result<()>;

    /// Whether [`Bulk::sift`] is worth asking of a dictionary that has so many bindings in a job.
    fn sifts(&self, bindings: f64) -> bool;

    /// The choices of each binding that the sample does not refute, and perhaps of some that it does. They come
    /// one binding after another. `None` leaves the work to the caller.
    fn sift(&self, sifting: &Sifting<'_>) -> Result<Option<Vec<u32>>>;
}

pub trait Ranker: Sync {
    fn shortlists(&self, steps: &[Step<'_>]) -> Vec<Shortlist>;
}
