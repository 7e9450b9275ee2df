//! A trace: a column per signal, a row per instant.

mod column;
mod join;
mod names;
mod positional;
mod runs;
mod signal;
mod squeeze;
mod store;
mod summary;
mod table;
mod texts;
mod timeline;
mod top;
mod widen;

pub(crate) use column::match_values;
pub use column::{Column, Integer, Values};
pub use names::{Names, suffixes};
pub use positional::read_at;
pub use runs::{Encoding, Runs, running_parity};
pub use signal::{Crossing, Signal};
pub use store::{Chunk, Store};
pub use summary::Summary;
pub use table::{Block, ColumnId, Table};
pub use texts::{MOST_TEXTS, Texts, text_code};
pub use timeline::{Labels, Time, Timeline, Times, Timescale, is_time_unit};
pub use top::TOP;
pub use widen::{EXACT, is_exact_as_real};

use serde::{Deserialize, Serialize};

/// The sampled content of one file, or of one program point in it.
#[derive(Clone, Debug)]
pub struct Trace {
    /// The file, as the user named it.
    pub path: String,
    /// What tells it from the others of its file: a program point, or in a run with several clocks, its clock.
    pub point: Option<String>,
    pub shape: Shape,
    /// In the file's order, with distinct names. Signal `i` is column `i` of `table`.
    pub signals: Vec<Signal>,
    pub table: Table,
    pub timeline: Timeline,
    /// The instants, rising, that come after a pause in the recording.
    pub gaps: Vec<u64>,
    /// Those that come after a reset which no instant saw. `past` reaches over neither.
    pub resets: Vec<u64>,
    /// The signal that was sampled on, which is not among `signals`.
    pub clock: Option<(Signal, Edge)>,
    /// The names of signals that look like clocks, likeliest first.
    pub likely_clocks: Vec<String>,
    /// The file's other signals.
    pub left_out: Vec<(String, LeftOut)>,
}

impl Trace {
    /// A trace of no signals and no instants.
    pub fn new(path: &str, shape: Shape) -> Self {
        Self {
            path: path.to_owned(),
            point: None,
            shape,
            signals: Vec::new(),
            table: Table::default(),
            timeline: Timeline::Unlabelled,
            gaps: Vec::new(),
            resets: Vec::new(),
            clock: None,
            likely_clocks: Vec::new(),
            left_out: Vec::new(),
        }
    }

    pub fn names(&self) -> Names<'_> {
        Names::new(self.signals.iter().map(|signal| &*signal.name))
    }

    /// Keeps the signals that `is_kept` accepts, and their columns.
    pub fn retain(&mut self, is_kept: impl Fn(&Signal) -> bool) {
        let kept: Vec<bool> = self.signals.iter().map(is_kept).collect();
        fn filter<T>(items: &mut Vec<T>, kept: &[bool]) {
            let mut kept = kept.iter();
            items.retain(|_| kept.next() == Some(&true));
        }
        let dropped = self.signals.iter().zip(&kept).filter(|(_, is_kept)| !**is_kept);
        self.left_out.extend(dropped.map(|(signal, _)| (signal.name.clone(), LeftOut::NotSelected)));
        filter(&mut self.signals, &kept);
        filter(&mut self.table.kinds, &kept);
        self.table.blocks.iter_mut().for_each(|block| filter(&mut block.chunks, &kept));
    }
}

/// The sort of file, which picks the default packs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Shape {
    Waveform,
    Table,
}

/// The clock edge that makes an instant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Edge {
    /// From 0 to 1
    #[default]
    Rising,
    /// From 1 to 0
    Falling,
}

/// Why a signal of the file is not in the trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum LeftOut {
    NotSelected,
    /// The clock, or an alias of it.
    Clock,
    TooWide,
    Text,
    /// An event, a parameter, a vector of no bits, or a pointer.
    NoValue,
}
