//! Holds the model against the user's dump, and learns from the dump how the design is driven.

use index_vec::{IndexVec, index_vec};
use itertools::Itertools;

use super::wiring::{Input, Wiring};
use crate::bits;
use crate::derive::View;
use crate::error::{Result, bail};
use crate::netlist::tape::{ROW_WORDS, mix};
use crate::netlist::{Deadline, Design, Replay, Trit, index, spread};
use crate::progress::Progress;
use crate::schema::{Formula, Schema, SignalId};
use crate::trace::Column;
use crate::value::Kind;

/// The instants at the dump's start whose inputs are kept.
const KEPT_INSTANTS: u64 = 1 << 20;
/// So many are compared even if that takes more than its share of the time.
const FEWEST_COMPARED: u64 = 1000;

/// When an input is unknown in the dump.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnknownWhen {
    Never,
    InReset,
    AtAnyTime,
}

/// A value for each bit of each input, in each cycle from the first.
#[derive(Clone, Debug, Default)]
pub struct Run {
    pub cycles: Vec<Vec<bool>>,
}

/// The dump's inputs.
pub struct Drive {
    /// For each input.
    pub unknowns: Vec<UnknownWhen>,
    /// For each input, whether `--reset` reads it.
    pub is_reset: Vec<bool>,
    /// Whether the dump begins with a reset, and so must every run.
    pub starts_in_reset: bool,
    /// The bits of all inputs at an instant in reset.
    pub in_reset: Option<Vec<bool>>,
    /// For each of those bits, [`ROW_WORDS`] words of its values at instants out of reset.
    pub rows: Vec<u32>,
    /// For each bit, its column and its place in it.
    bits: Vec<(usize, usize)>,
    columns: Vec<Column>,
}

/// How a signal's unknown values in the dump stand to those in the model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Agreement {
    Same,
    /// The simulator gave a value where Verilog has `x`, as Verilator does.
    DumpHasValue,
    /// It gave `x` where the model has a value.
    ModelHasValue,
}

pub struct Comparison {
    pub instants: u64,
    pub agreement: IndexVec<SignalId, Agreement>,
}

pub struct Dump<'a> {
    view: &'a View,
    schema: &'a Schema,
    wiring: &'a Wiring,
    /// The instants out of reset.
    live: Vec<u64>,
}

impl<'a> Dump<'a> {
    pub fn new(
        view: &'a View,
        schema: &'a Schema,
        wiring: &'a Wiring,
        reset: Option<&Formula>,
    ) -> Result<Self> {
        let live = match reset {
            Some(reset) => view.truths(&[reset])?.truths.swap_remove(0).no,
            None => bits::full(view.recorded().instants() as usize),
        };
        if bits::count(&live) == 0 {
            bail!("{}: it has no instant out of reset to hold the model against", view.path);
        }
        Ok(Self { view, schema, wiring, live })
    }

    /// Runs the dump's inputs through a design in which all of them may be unknown. It stops where the dump has
    /// a break, or at the deadline.
    pub fn compare(
        &self,
        design: &Design,
        has_two_state_types: bool,
        inputs: &[Vec<Trit>],
        signals: &IndexVec<SignalId, Result<Vec<Trit>, String>>,
        deadline: &Deadline,
        progress: &Progress,
    ) -> Result<Comparison> {
        let table = self.view.recorded();
        let end = self.view.first_break().unwrap_or(table.instants());
        progress.begin("comparing", Some(end));
        let modelled = signals.iter_enumerated().filter_map(|(id, bits)| Some((id, bits.as_ref().ok()?)));
        let modelled = modelled.collect_vec();
        let roots = modelled.iter().flat_map(|(_, bits)| bits.iter()).flat_map(|trit| trit.rails());
        let mut replay = Replay::new(design, roots, 1);
        let mut driven = vec![false; design.graph.nodes().len()];
        let sources = self.wiring.inputs.iter().flat_map(|input| &input.sources).zip(inputs.iter().flatten());

        let is_two_state = signals.indices().all(|id| table.summary(id.raw()).known == table.instants());
        let start =
            if is_two_state || has_two_state_types { Agreement::DumpHasValue } else { Agreement::Same };
        let mut comparison = Comparison { instants: 0, agreement: index_vec![start; signals.len()] };
        let mut values: IndexVec<SignalId, Option<u64>> = index_vec![None; signals.len()];
        for block in &table.blocks {
            let columns: Vec<_> =
                modelled.iter().map(|(id, _)| block.chunks[id.index()].load()).try_collect()?;
            for offset in 0..block.len {
                let instant = comparison.instants;
                let is_late =
                    instant >= FEWEST_COMPARED && deadline.has_passed() || deadline.is_interrupted();
                if instant == end || is_late {
                    return Ok(comparison);
                }
                for ((id, _), column) in modelled.iter().zip(&columns) {
                    values[*id] = low_bits(column, offset);
                }
                for (&(source, bit), trit) in sources.clone() {
                    driven[index(trit.value)] = values[source].is_some_and(|value| value >> bit & 1 == 1);
                    driven[index(trit.unknown)] = values[source].is_none();
                }
                replay.settle(|input| spread(driven[index(input)]));
                for &(id, bits) in modelled.iter().filter(|_| bits::get(&self.live, instant as usize)) {
                    let digits = bits.iter().map(|&trit| replay.digit(trit, 0));
                    let agreement = &mut comparison.agreement[id];
                    match agreement_of(values[id], digits.clone()) {
                        None => return self.difference(id, instant, values[id], digits.collect()),
                        Some(Agreement::Same) => {}
                        Some(other) if *agreement != Agreement::ModelHasValue => *agreement = other,
                        Some(_) => {}
                    }
                }
                replay.advance();
                comparison.instants += 1;
                progress.advance(1);
            }
        }
        Ok(comparison)
    }

    fn difference<T>(
        &self,
        signal: SignalId,
        instant: u64,
        value: Option<u64>,
        digits: Vec<Option<bool>>,
    ) -> Result<T> {
        let time = self.view.timeline.label(instant)?.unwrap_or_else(|| format!("instant {instant}"));
        let width = digits.len();
        let dumped = (0..width).rev().map(|bit| value.unwrap_or(0) >> bit & 1).join("");
        let modelled: String = digits.into_iter().rev().map(digit).collect();
        bail!(
            "{}: the design differs from the dump at {time}: `{}` is {width}'b{dumped} there, and {width}'b{modelled} in the design\n\
            the dump must be a run of these sources from its start, with the same -P and -D",
            self.view.path,
            self.schema.signals[signal].name,
        )
    }

    pub fn drive(&self, is_reset: Vec<bool>) -> Result<Drive> {
        let table = self.view.recorded();
        let kept = table.instants().min(KEPT_INSTANTS) as usize;
        let sources = self.wiring.inputs.iter().flat_map(|input| &input.sources);
        let signals = sources.clone().map(|&(signal, _)| signal).dedup().collect_vec();
        let start = 0..kept as u64;
        let columns =
            signals.iter().map(|signal| table.stretches(signal.raw(), std::slice::from_ref(&start)));
        let columns: Vec<Column> = columns.try_collect()?;
        let column_of = |signal: SignalId| signals.iter().position(|&own| own == signal).unwrap_or(0);

        let is_live = |&at: &usize| bits::get(&self.live, at);
        let unknown = |(Input { sources, .. }, &is_reset): (&Input, &bool)| {
            let count = |&(signal, _): &(SignalId, usize)| {
                let column = &columns[column_of(signal)];
                let in_reset = (0..kept).filter(|at| !is_live(at) && !column.is_known(*at)).count() as u64;
                (table.instants() - table.summary(signal.raw()).known, in_reset)
            };
            let counts = sources.iter().unique_by(|(signal, _)| signal).map(count).collect_vec();
            match counts.iter().all(|(all, in_reset)| all == in_reset) {
                false => UnknownWhen::AtAnyTime,
                // A reset that is unknown resets nothing.
                true if is_reset || counts.iter().all(|&(all, _)| all == 0) => UnknownWhen::Never,
                true => UnknownWhen::InReset,
            }
        };
        let unknowns = self.wiring.inputs.iter().zip(&is_reset).map(unknown).collect();

        let resets = self.wiring.inputs.iter().zip(&is_reset).filter(|(_, is_reset)| **is_reset);
        let resets =
            resets.flat_map(|(input, _)| &input.sources).map(|&(signal, _)| column_of(signal)).collect_vec();
        let is_driven_reset =
            |at: &usize| !is_live(at) && resets.iter().all(|&column| columns[column].is_known(*at));
        let first_reset = (0..kept).find(is_driven_reset).filter(|_| !resets.is_empty());
        let live = (0..kept).filter(is_live).collect_vec();
        let mut drive = Drive {
            unknowns,
            is_reset,
            starts_in_reset: first_reset.is_some_and(|at| live.first().is_none_or(|&first| at < first)),
            in_reset: None,
            rows: Vec::new(),
            bits: sources.map(|&(signal, bit)| (column_of(signal), bit)).collect(),
            columns,
        };
        drive.in_reset = first_reset.map(|at| drive.row(at));
        drive.rows = vec![0; drive.bits.len().max(1) * ROW_WORDS];
        for lane in (0..32 * ROW_WORDS).filter(|_| !live.is_empty()) {
            let row = drive.row(live[mix(lane as u32) as usize % live.len()]);
            for (words, value) in drive.rows.chunks_mut(ROW_WORDS).zip(row) {
                words[lane / 32] |= u32::from(value) << (lane % 32);
            }
        }
        Ok(drive)
    }
}

impl Drive {
    /// The dump up to an instant, with 0 for what is unknown. `None` if so many are not kept.
    pub fn until(&self, instant: u64) -> Option<Run> {
        (instant < KEPT_INSTANTS)
            .then(|| Run { cycles: (0..=instant as usize).map(|at| self.row(at)).collect() })
    }

    fn row(&self, at: usize) -> Vec<bool> {
        let values = self.columns.iter().map(|column| low_bits(column, at).unwrap_or(0)).collect_vec();
        self.bits.iter().map(|&(column, bit)| values[column] >> bit & 1 == 1).collect()
    }
}

/// As Verilog writes a bit.
pub fn digit(value: Option<bool>) -> char {
    value.map_or('x', |value| if value { '1' } else { '0' })
}

/// In two's complement. `None` where it is unknown.
fn low_bits(column: &Column, at: usize) -> Option<u64> {
    i128::try_from(column.value(at, Kind::Integer)?.to_int()?).ok().map(|int| int as u64)
}

/// `None` if some bit has one value in the dump and the other in the model.
fn agreement_of(value: Option<u64>, digits: impl Iterator<Item = Option<bool>>) -> Option<Agreement> {
    let mut is_known = true;
    for (bit, digit) in digits.enumerate() {
        is_known &= digit.is_some();
        if digit.zip(value).is_some_and(|(digit, value)| digit != (value >> bit & 1 == 1)) {
            return None;
        }
    }
    Some(match (value.is_some(), is_known) {
        (true, false) => Agreement::DumpHasValue,
        (false, true) => Agreement::ModelHasValue,
        _ => Agreement::Same,
    })
}
