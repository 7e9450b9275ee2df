//! The signals of a design, or of one program point, apart from any trace's values.

mod formula;
mod merge;
mod spelling;

pub use formula::{Formula, Monitor, Source, Stream};
pub use merge::{Points, join_texts};
pub use spelling::Speller;

use index_vec::{IndexVec, define_index_type};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::template::{Scope, Template, Variable};
use crate::trace::{Edge, LeftOut, Names, Shape, Signal};
use crate::value::Kind;

define_index_type! {
    /// A position among a schema's signals.
    pub struct SignalId = u32;
}

/// A signal for each variable of a formula.
pub type Signals = SmallVec<[SignalId; 4]>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Schema {
    /// What tells it from the others of its run: a program point, or in a run with several clocks, its clock.
    pub point: Option<String>,
    pub shape: Shape,
    /// A table's column counts as signed if it has a negative value.
    pub signals: IndexVec<SignalId, Signal>,
    /// What `width(x)` gives: the declared width, or else the fewest bits that hold the signal's values.
    pub widths: IndexVec<SignalId, u32>,
    pub clock: Option<(Signal, Edge)>,
    pub likely_clocks: Vec<String>,
    /// The names that were not read.
    pub left_out: Vec<(String, LeftOut)>,
    /// The top module, if the names lie under the extra scope `TOP` of Verilator's dumps.
    pub verilator_top: Option<String>,
    /// The step of the waveforms' times, as in `10ps`.
    pub time_unit: Option<String>,
}

impl Schema {
    /// One with no signal.
    pub fn new(point: Option<String>, shape: Shape) -> Self {
        Self {
            point,
            shape,
            signals: IndexVec::new(),
            widths: IndexVec::new(),
            clock: None,
            likely_clocks: Vec::new(),
            left_out: Vec::new(),
            verilator_top: None,
            time_unit: None,
        }
    }

    pub fn program_point(&self) -> Option<&str> {
        self.point.as_deref().filter(|_| self.clock.is_none())
    }

    /// The name of its clock, in a run with several.
    pub fn domain(&self) -> Option<&str> {
        self.point.as_deref().filter(|_| self.clock.is_some())
    }

    /// Whether it is sampled on the clock that a list calls `name`.
    pub fn has_clock(&self, name: &str) -> bool {
        let copies =
            self.left_out.iter().filter(|(_, reason)| *reason == LeftOut::Clock).map(|(name, _)| name);
        let names = self.clock.iter().map(|(clock, _)| &clock.name).chain(copies);
        !Names::new(names.map(String::as_str)).matches(name).is_empty()
    }

    /// Adds a signal whose values are not at hand. With no declared width it may need 64 bits.
    pub fn push(&mut self, signal: Signal) {
        self.widths.push(signal.width.unwrap_or(if signal.kind == Kind::Boolean { 1 } else { 64 }));
        self.signals.push(signal);
    }

    /// The names of the signals, and then those that were left out.
    pub fn all_names(&self) -> impl Iterator<Item = &str> + Clone {
        let left_out = self.left_out.iter().map(|(name, _)| name.as_str());
        self.signals.iter().map(|signal| signal.name.as_str()).chain(left_out)
    }

    pub fn names(&self) -> SignalNames<'_> {
        SignalNames { schema: self, all: Names::new(self.all_names()) }
    }

    /// The path of the innermost instance that holds all of `signals`.
    pub fn common_instance(&self, signals: &[SignalId]) -> &[String] {
        let instances = signals.iter().map(|&signal| self.signals[signal].instance());
        let common = instances.reduce(|a, b| &a[..a.iter().zip(b).take_while(|(a, b)| a == b).count()]);
        common.unwrap_or_default()
    }
}

/// The signals that a formula names, in the order of its variables.
pub fn pinned_signals(formula: &Template) -> Signals {
    let signal = |variable: &Variable| match *variable {
        Variable::Pinned { signal, .. } => Some(SignalId::new(signal)),
        _ => None,
    };
    formula.variables.iter().filter_map(signal).collect()
}

/// Finds a schema's signals by the names that formulas give them.
pub struct SignalNames<'a> {
    schema: &'a Schema,
    all: Names<'a>,
}

impl<'a> SignalNames<'a> {
    /// The shortest name that means this signal whatever is selected.
    pub fn shortest(&self, signal: SignalId) -> &'a str {
        self.all.shortest(signal.index())
    }
}

impl Scope for SignalNames<'_> {
    fn knows(&self, name: &str) -> bool {
        !self.all.matches(name).is_empty()
    }

    fn find(&self, name: &str) -> Result<(usize, Kind), String> {
        let Schema { signals, left_out, .. } = self.schema;
        let position = self.all.find(name)?;
        let Some(past_the_end) = position.checked_sub(signals.len()) else {
            return Ok((position, signals[position].kind));
        };
        let (name, reason) = &left_out[past_the_end];
        let reason = match reason {
            LeftOut::Clock => "it is the clock",
            LeftOut::TooWide => "it is wider than 64 bits; --split-wide reads it as slices",
            LeftOut::Text => {
                "it holds text, which is read only from a waveform, and only if it has few values"
            }
            _ => "it has no value to mine",
        };
        Err(format!("`{name}` cannot be used: {reason}"))
    }

    fn signal(&self, position: usize) -> Option<&Signal> {
        self.schema.signals.raw.get(position)
    }
}

/// Verilator dumps a design under an extra scope `TOP`, which only repeats the top module's ports.
/// If the names look like that, gives the top module's.
fn verilator_top<'a>(names: impl Iterator<Item = &'a str>) -> Option<String> {
    let names: foldhash::HashSet<&str> =
        names.map(|name| name.strip_prefix("TOP.")).collect::<Option<_>>()?;
    let modules = names.iter().filter_map(|name| Some(name.split_once('.')?.0)).counts();
    let (top, _) = modules.into_iter().max_by_key(|&(name, count)| (count, name))?;
    let mut ports = names.iter().filter(|name| !name.contains('.'));
    ports.all(|port| names.contains(&*format!("{top}.{port}"))).then(|| top.to_owned())
}
