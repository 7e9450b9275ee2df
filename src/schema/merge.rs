//! Makes one schema of the traces of a design, the same in whatever order they come.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::hash::Hash;
use std::sync::Arc;

use dashu_base::{BitTest, UnsignedAbs};
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Schema, verilator_top};
use crate::error::{Error, Result, bail};
use crate::round::Merge;
use crate::trace::{ColumnId, LeftOut, Shape, Signal, Summary, Texts, Trace};
use crate::value::{Int, Kind, Value};

/// What the traces so far say of one name.
#[derive(Serialize, Deserialize)]
struct Sighting<T> {
    /// Its earliest place in any trace. Names are listed by this, so in the files' order if they agree.
    position: usize,
    facts: T,
}

/// The signals of each program point, or of the one design, in the traces so far.
#[derive(Default, Serialize, Deserialize)]
pub struct Points(HashMap<Option<String>, Sighting<Merger>>);

impl Points {
    /// Those of one file's traces.
    pub fn of<'t>(traces: impl Iterator<Item = Cow<'t, Trace>>) -> Self {
        let sighting = |(position, trace): (usize, Cow<'t, Trace>)| {
            (trace.point.clone(), Sighting { position, facts: Merger::of(&trace) })
        };
        Self(traces.enumerate().map(sighting).collect())
    }

    /// `least_kinds` are those that a list saved, as a table may show narrower ones than were mined.
    pub fn schemas(self, least_kinds: &HashMap<String, Kind>) -> Result<Vec<Schema>> {
        if !self.0.keys().map(Option::is_some).all_equal() {
            bail!("Daikon traces cannot be read together with traces of another kind");
        }
        in_order(self.0).map(|(_, merger)| merger.finish(least_kinds)).collect()
    }
}

impl Merge for Points {
    fn merge(&mut self, other: Self) {
        merge_sightings(&mut self.0, other.0, Merger::merge);
    }
}

#[derive(Serialize, Deserialize)]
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
    fn of(trace: &Trace) -> Self {
        let schema = Schema {
            clock: trace.clock.clone(),
            time_unit: trace.timeline.time_unit(),
            likely_clocks: trace.likely_clocks.clone(),
            ..Schema::new(trace.point.clone(), trace.shape)
        };
        let signals = trace.signals.iter().enumerate().map(|(position, signal)| {
            let facts = (signal.clone(), trace.table.summary(position as ColumnId));
            (signal.name.clone(), Sighting { position, facts })
        });
        // Of two entries with one name, the earlier stays.
        let left_out = trace.left_out.iter().enumerate().rev();
        let left_out =
            left_out.map(|(position, (name, reason))| (name.clone(), Sighting { position, facts: *reason }));
        let free_texts = trace.left_out.iter().filter(|(_, reason)| *reason == LeftOut::Text);
        Self {
            schema,
            signals: signals.collect(),
            left_out: left_out.collect(),
            free_texts: free_texts.map(|(name, _)| name.clone()).collect(),
            faults: BTreeSet::new(),
        }
    }

    /// Matches the other's signals to its own by name.
    fn merge(&mut self, other: Self) {
        let schema = &mut self.schema;
        if other.schema.shape == Shape::Waveform {
            schema.shape = Shape::Waveform;
        }
        let clocks = schema.clock.iter().chain(&other.schema.clock);
        schema.clock = clocks.min_by_key(|(clock, _)| &clock.name).cloned();
        schema.time_unit = schema.time_unit.take().max(other.schema.time_unit);
        schema.likely_clocks = std::mem::take(&mut schema.likely_clocks).max(other.schema.likely_clocks);

        self.faults.extend(other.faults);
        merge_sightings(&mut self.signals, other.signals, |known, (signal, summary)| {
            self.faults.extend(join_texts(&mut known.0, &signal).err());
            widen(&mut known.0, &signal);
            known.1.merge(&summary);
        });
        merge_sightings(&mut self.left_out, other.left_out, |_, _| {});
        self.free_texts.extend(other.free_texts);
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
    signal.is_in_subroutine |= other.is_in_subroutine;
    signal.outer_path = signal.outer_path.take().max(other.outer_path.clone());
    signal.indices = signal.indices.max(other.indices);
    signal.comparability = signal.comparability.filter(|&own| Some(own) == other.comparability);
}

fn merge_sightings<K: Eq + Hash, T>(
    own: &mut HashMap<K, Sighting<T>>,
    others: HashMap<K, Sighting<T>>,
    mut merge_facts: impl FnMut(&mut T, T),
) {
    for (name, other) in others {
        match own.get_mut(&name) {
            Some(known) => {
                known.position = known.position.min(other.position);
                merge_facts(&mut known.facts, other.facts);
            }
            None => _ = own.insert(name, other),
        }
    }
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
            let mut merger = Merger::of(&traces[order[0]]);
            merger.merge(Merger::of(&traces[order[1]]));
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
