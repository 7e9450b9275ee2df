//! Work goes over the traces in rounds. Each trace gives a small answer of its own, and those make a total.
//!
//! So one trace at a time is enough to hold, and the traces of a round can be on different machines. The
//! answers are taken in one fixed order wherever they were worked out, so the total is the same to the bit.

use std::hash::{Hash, Hasher};

use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::Xxh3;

use crate::error::{Error, Result};
use crate::trace::Table;

/// What can travel between machines.
pub trait Portable: Serialize + DeserializeOwned {}

impl<T: Serialize + DeserializeOwned> Portable for T {}

/// What some traces say, which can take in what others say.
pub trait Merge {
    fn merge(&mut self, other: Self);
}

/// Results about the same things, in the same order.
impl<T: Merge> Merge for Vec<T> {
    fn merge(&mut self, other: Self) {
        self.iter_mut().zip(other).for_each(|(own, other)| own.merge(other));
    }
}

impl<T: Merge> Merge for Option<T> {
    fn merge(&mut self, other: Self) {
        match (self, other) {
            (Some(own), Some(other)) => own.merge(other),
            (own @ None, other) => *own = other,
            (Some(_), None) => {}
        }
    }
}

/// Machines that share the work of each round. All run the same command, and so ask the same questions.
pub trait Cluster: Send + Sync {
    /// Leaves `exchange` with the total of these `traces`. `question` is a hash of what is asked of them.
    fn run(&self, question: u64, traces: &[usize], exchange: &mut dyn Exchange) -> Result<()>;
}

/// One round, as bytes.
pub trait Exchange {
    /// What a trace answers, even if that is an error.
    fn answer(&mut self, trace: usize) -> Result<Vec<u8>>;
    /// Adds an answer to the total, or gives the error that it is.
    fn take(&mut self, trace: usize, answer: &[u8]) -> Result<()>;
    fn total(&self) -> Result<Vec<u8>>;
    fn set_total(&mut self, total: &[u8]) -> Result<()>;
}

/// A round that is yet to be run.
pub struct Round<'a> {
    /// The traces' positions among those that the user gave, in the order in which their answers are taken.
    traces: Vec<usize>,
    /// With the hash of the question so far.
    cluster: Option<(&'a dyn Cluster, Xxh3)>,
}

impl<'a> Round<'a> {
    pub fn new(traces: impl IntoIterator<Item = usize>, cluster: Option<&'a dyn Cluster>) -> Self {
        Self { traces: traces.into_iter().collect(), cluster: cluster.map(|cluster| (cluster, Xxh3::new())) }
    }

    /// Names something that the answers depend on. A machine that has come to another question than the rest
    /// then stops, where its answers would have passed for answers to theirs.
    pub fn asking(mut self, question: impl Hash) -> Self {
        self.cluster.iter_mut().for_each(|(_, hasher)| question.hash(hasher));
        self
    }

    pub fn only(mut self, is_asked: impl Fn(usize) -> bool) -> Self {
        self.traces.retain(|&trace| is_asked(trace));
        self
    }

    pub fn is_on_a_cluster(&self) -> bool {
        self.cluster.is_some()
    }

    /// `work` gives a trace's answer, if it has one, and `take` adds that to `total`. Each may run on another
    /// machine, so whatever they find must be in what they return.
    pub fn fold<A: Portable, T: Portable>(
        self,
        total: T,
        work: impl FnMut(usize) -> Result<Option<A>>,
        take: impl FnMut(&mut T, usize, A) -> Result<()>,
    ) -> Result<T> {
        let mut folding = Folding { total, work, take };
        if let Some((cluster, question)) = self.cluster {
            cluster.run(question.finish(), &self.traces, &mut folding)?;
            return Ok(folding.total);
        }
        for trace in self.traces {
            if let Some(answer) = (folding.work)(trace)? {
                (folding.take)(&mut folding.total, trace, answer)?;
            }
        }
        Ok(folding.total)
    }
}

struct Folding<T, Work, Take> {
    total: T,
    work: Work,
    take: Take,
}

impl<A: Portable, T: Portable, Work, Take> Exchange for Folding<T, Work, Take>
where
    Work: FnMut(usize) -> Result<Option<A>>,
    Take: FnMut(&mut T, usize, A) -> Result<()>,
{
    fn answer(&mut self, trace: usize) -> Result<Vec<u8>> {
        encode(&(self.work)(trace).map_err(|error| error.to_string()))
    }

    fn take(&mut self, trace: usize, answer: &[u8]) -> Result<()> {
        let answer: Result<Option<A>, String> = decode(answer)?;
        match answer.map_err(Error::new)? {
            Some(answer) => (self.take)(&mut self.total, trace, answer),
            None => Ok(()),
        }
    }

    fn total(&self) -> Result<Vec<u8>> {
        encode(&self.total)
    }

    fn set_total(&mut self, total: &[u8]) -> Result<()> {
        self.total = decode(total)?;
        Ok(())
    }
}

fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    postcard::to_stdvec(value).map_err(|cause| Error::new(format!("cannot pack a round's result: {cause}")))
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(|cause| Error::new(format!("a round's result is damaged: {cause}")))
}

/// The traces of a job, as tables with the same columns.
pub trait Tables {
    fn round(&self) -> Round<'_>;
    /// `None` for a trace with no instant.
    fn table(&self, trace: usize) -> Result<Option<Table>>;
}

impl Tables for Table {
    fn round(&self) -> Round<'_> {
        Round::new([0], None)
    }

    fn table(&self, _: usize) -> Result<Option<Table>> {
        Ok(Some(self.clone()))
    }
}

impl Tables for Vec<Table> {
    fn round(&self) -> Round<'_> {
        Round::new(0..self.len(), None)
    }

    fn table(&self, trace: usize) -> Result<Option<Table>> {
        Ok(self.get(trace).cloned())
    }
}

/// [`Round::fold`] over tables.
pub fn fold<A: Portable, T: Portable>(
    tables: &dyn Tables,
    question: impl Hash,
    total: T,
    mut work: impl FnMut(&Table) -> Result<A>,
    mut take: impl FnMut(&mut T, A) -> Result<()>,
) -> Result<T> {
    let of_trace = |trace: usize| tables.table(trace)?.map(|table| work(&table)).transpose();
    tables.round().asking(question).fold(total, of_trace, |total, _, answer| take(total, answer))
}

/// Does `work` on each trace, and merges the results. `None` if there is no trace.
pub fn round<T: Merge + Portable>(
    tables: &dyn Tables,
    question: impl Hash,
    work: impl FnMut(&Table) -> Result<T>,
) -> Result<Option<T>> {
    fold(tables, question, None, work, |total, answer| {
        total.merge(Some(answer));
        Ok(())
    })
}
