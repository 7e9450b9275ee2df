//! What became of each candidate with evidence. A `likely` list is the part of it that is reported.

use index_vec::{IndexVec, define_index_type};
use itertools::Itertools;

use crate::list::Invariant;
use crate::space::Candidate;

define_index_type! {
    pub struct EntryId = u32;
}

pub struct Entry {
    /// In its canonical form. `None` for a formula that was proposed on its own.
    pub candidate: Option<Candidate>,
    pub fate: Fate,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fate {
    /// It is this line of the list, counted from 0, or a member of the family there.
    Reported { line: usize },
    /// It follows from these entries, each of which is reported or follows from some that are.
    Implied { by: Box<[EntryId]> },
    /// It has too little evidence, and was kept at hand only for a family that did not come about.
    Weak,
}

pub struct Ledger {
    entries: IndexVec<EntryId, Entry>,
    pub lines: Vec<Invariant>,
}

impl Ledger {
    pub fn new(entries: IndexVec<EntryId, Entry>, lines: Vec<Invariant>) -> Self {
        Self { entries, lines }
    }

    /// The lines that state a candidate, or that it follows from. `None` if it is in neither case.
    pub fn grounds(&self, candidate: &Candidate) -> Option<Vec<usize>> {
        self.lines_behind(self.entries.position(|entry| entry.candidate.as_ref() == Some(candidate))?)
    }

    fn lines_behind(&self, id: EntryId) -> Option<Vec<usize>> {
        match &self.entries[id].fate {
            Fate::Reported { line } => Some(vec![*line]),
            Fate::Implied { by } => {
                Some(by.iter().filter_map(|&id| self.lines_behind(id)).flatten().sorted().dedup().collect())
            }
            Fate::Weak => None,
        }
    }
}
