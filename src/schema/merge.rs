//! Makes one schema of the traces of a design, the same in whatever order they come.

use std::collections::BTreeSet;
use std::sync::Arc;

use dashu_base::{BitTest, UnsignedAbs};
use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::{Schema, verilator_top};
use crate::error::{Error, Result, bail};
use crate::trace::{ColumnId, LeftOut, Shape, Signal, Summary, Texts, Trace};
use crate::value::{Int, Kind, Value};

/// What the traces so far say of one name.
struct Sighting<T> {
    /// Its earliest place in any trace. Names are listed by this, so in the files' order if they agree.
    position: usize,
    facts: T,
}

/// The signals of each program point, or of the one design, in the traces so far.
#[derive(Default)]
pub struct Points(HashMap<Option<String>, Sighting<Merger>>);

impl Points {
    /// `position` is the trace's among those of its file.
    pub fn add(&mut self, position: usize, trace: &Trace) {
        let point = &trace.point;
        let known = self
            .0
            .entry(point.clone())
            .or_insert_with(|| Sighting { position, facts: Merger::new(point.clone()) });
        known.position = known.position.min(position);
        known.facts.add(trace);
    }

    /// `least_kinds` are those that a list saved, as a table may show narrower ones than were mined.
    pub fn schemas(self, least_kinds: &HashMap<String, Kind>) -> Result<Vec<Schema>> {
        if !self.0.keys().map(Option::is_some).all_equal() {
            bail!("Daikon traces cannot be read together with traces of another kind");
        }
        in_order(self.0).map(|(_, merger)| merger.finish(least_kinds)).collect()
    }
}

struct Merger {
    /// All but the names.
    schema: Schema,
    signals: HashMap<String, Sighting<(Signal, Summary)>>,
    left_out: HashMap<String, Sighting<LeftOut>>,
    /// The names that hold text which is no enumeration, in some trace.
    free_texts: HashSet<String>,
    /// Why the traces do not go together. The first is reported.
    faults: BTreeSet<String>,
}

impl Merger {
    fn new(point: Option<String>) -> Self {
        Self {
            schema: Schema::new(point, Shape::Table),
            signals: HashMap::default(),
            left_out: HashMap::default(),
            free_texts: HashSet::default(),
            faults: BTreeSet::new(),
        }
    }

    /// Matches the trace's signals to the others' by name.
    fn add(&mut self, trace: &Trace) {
        let schema = &mut self.schema;
        if trace.shape == Shape::Waveform {
            schema.shape = Shape::Waveform;
        }
        let clocks = schema.clock.iter().chain(&trace.clock);
        schema.clock = clocks.min_by_key(|(clock, _)| &clock.name).cloned();
        schema.time_unit = schema.time_unit.take().max(trace.timeline.time_unit());
        if trace.likely_clocks > schema.likely_clocks {
            schema.likely_clocks.clone_from(&trace.likely_clocks);
        }

        for (position, signal) in trace.signals.iter().enumerate() {
            let summary = trace.table.summary(position as ColumnId);
            match self.signals.get_mut(&signal.name) {
                Some(known) => {
                    known.position = known.position.min(position);
                    self.faults.extend(join_texts(&mut known.facts.0, signal).err());
                    widen(&mut known.facts.0, signal);
                    known.facts.1.merge(&summary);
                }
                None => {
                    let facts = (signal.clone(), summary);
                    self.signals.insert(signal.name.clone(), Sighting { position, facts });
                }
            }
        }
        for (position, (name, reason)) in trace.left_out.iter().enumerate() {
            self.free_texts.extend((*reason == LeftOut::Text).then(|| name.clone()));
            match self.left_out.get_mut(name) {
                Some(known) => known.position = known.position.min(position),
                None => _ = self.left_out.insert(name.clone(), Sighting { position, facts: *reason }),
            }
        }
    }

    fn finish(mut self, least_kinds: &HashMap<String, Kind>) -> Result<Schema> {
        if let Some(fault) = self.faults.first() {
            bail!("{fault}");
        }
        let mut schema = self.schema;
        // Where it has too many texts it would count as unknown, and false invariants would pass.
        self.signals.retain(|name, known| !(known.facts.0.is_text() && self.free_texts.contains(name)));
        self.left_out.retain(|name, _| !self.signals.contains_key(name));
        schema.left_out = in_order(self.left_out).collect();

        for (name, (mut signal, summary)) in in_order(self.signals) {
            signal.kind = signal.kind.max(least_kinds.get(&name).copied().unwrap_or(Kind::Boolean));
            let mut needed_bits = 1;
            if let (Some((Value::Int(low), Value::Int(high))), true) =
                (summary.range, signal.kind != Kind::Real)
            {
                let is_negative = low < Int::ZERO;
                if is_negative && i64::try_from(&high).is_err() {
                    bail!(
                        "`{name}` is {low} in one trace and {high} in another, and no 64-bit type holds both"
                    );
                }
                signal.signed |= is_negative;
                let magnitude = if is_negative { (!low).max(high) } else { high };
                needed_bits = (magnitude.unsigned_abs().bit_len() as u32 + u32::from(is_negative)).max(1);
            }
            schema.widths.push(signal.width.unwrap_or(needed_bits));
            schema.signals.push(signal);
        }
        // Enumerations are compared with each other, so all their codes must differ.
        let mut all_texts = Texts::default();
        let mut texts = schema.signals.iter().filter_map(|signal| signal.texts.as_deref());
        texts.try_for_each(|texts| all_texts.merge(texts)).map_err(Error::new)?;

        schema.verilator_top = verilator_top(schema.all_names());
        Ok(schema)
    }
}

/// Gives an enumeration the texts of `other`, which has its name in another trace or list.
pub fn join_texts(signal: &mut Signal, other: &Signal) -> Result<(), String> {
    match (&mut signal.texts, &other.texts) {
        (None, None) => Ok(()),
        (Some(own), Some(more)) => Arc::make_mut(own).merge(more),
        _ => Err(format!(
            "`{}` is text in one file, and a boolean or a number in another; --text reads a dump's text as text",
            signal.name
        )),
    }
}

/// Makes `signal` wide enough for the values of `other`, which has its name in another trace.
fn widen(signal: &mut Signal, other: &Signal) {
    // A table knows no scopes, and a waveform does.
    if (&other.scope, other.instance_depth) > (&signal.scope, signal.instance_depth) {
        signal.scope = other.scope.clone();
        signal.instance_depth = other.instance_depth;
    }
    signal.kind = signal.kind.max(other.kind);
    signal.width = signal.width.zip(other.width).map(|(a, b)| a.max(b));
    signal.signed |= other.signed;
    signal.mined |= other.mined;
    signal.is_port |= other.is_port;
    signal.outer_path = signal.outer_path.take().max(other.outer_path.clone());
    signal.indices = signal.indices.max(other.indices);
    signal.comparability = signal.comparability.filter(|&own| Some(own) == other.comparability);
}

fn in_order<K: Ord, T>(sightings: HashMap<K, Sighting<T>>) -> impl Iterator<Item = (K, T)> {
    let sorted =
        sightings.into_iter().sorted_unstable_by(|a, b| (a.1.position, &a.0).cmp(&(b.1.position, &b.0)));
    sorted.map(|(name, sighting)| (name, sighting.facts))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing;

    #[test]
    fn the_order_of_traces_changes_no_signal() {
        let traces = [testing::trace("b,a\n1,0\n"), testing::trace("a,c,b\n-3,1,0.5\n200,0,1\n")];
        let merged = |order: [usize; 2]| {
            let mut merger = Merger::new(None);
            order.iter().for_each(|&at| merger.add(&traces[at]));
            merger.finish(&HashMap::default()).unwrap()
        };
        let schema = merged([0, 1]);
        assert_eq!(schema.signals, merged([1, 0]).signals);
        let types =
            schema.signals.iter().map(|signal| (&*signal.name, signal.kind, signal.signed)).collect_vec();
        assert_eq!(
            types,
            [("a", Kind::Integer, true), ("b", Kind::Real, false), ("c", Kind::Boolean, false)]
        );
        assert_eq!(schema.widths[0], 9);
    }
}
