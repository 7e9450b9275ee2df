//! What a list saves beside its formulas: the options that give them their meaning, and its signals' types.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::str::FromStr;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{List, Section, UnknownAt};
use crate::schema::SignalId;
use crate::trace::{LeftOut, Shape, Signal, TOP, Texts};
use crate::value::Kind;

pub const FORMAT: &str = "mangrove-invariants";
/// The version of both the JSON and the text form.
pub const VERSION: u32 = 1;
/// Starts the comment of the text form that names a program point, as a JSON string.
pub const POINT: &str = "# point ";
/// Likewise a clock, in a list with several.
pub const CLOCK: &str = "# clock ";
/// Starts the comment above the invariants of one scope. It is there for people, and is not read back.
pub const SCOPE: &str = "# scope ";

/// In the text form it is JSON in the first comment.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Header {
    #[serde(skip_serializing_if = "serde_json::Map::is_empty")]
    pub options: serde_json::Map<String, serde_json::Value>,
    /// Whether a comment can make a line of the text form tentative. In older lists a comment meant nothing.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub tiers: bool,
    /// Likewise, whether a comment can mark a line as proved or assumed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub proofs: bool,
    /// A table's types come from its values, so another table may show narrower ones.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub types: BTreeMap<String, Kind>,
    /// Present if the list was mined from waveforms.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waveform: Option<Waveform>,
    /// The same for each clock, if there are several.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub domains: BTreeMap<String, Waveform>,
    /// All that were mined, and not only those that the formulas name, so that a person can add formulas.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub signals: Vec<Scope>,
}

/// What it takes to reach a design's signals from an assertion.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Waveform {
    /// The clock's scopes, and last its own name.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub clock: Vec<String>,
    /// The clock's names in other instances.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub clock_copies: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verilator_top: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_unit: Option<String>,
}

/// The signals of one scope, by their own names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Scope {
    /// Their program point, or their clock among several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub point: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub scope: Vec<String>,
    /// How many of the last scopes are blocks or structures inside an instance.
    #[serde(skip_serializing_if = "is_zero")]
    pub blocks: usize,
    pub types: BTreeMap<String, Type>,
    /// The values that each enumeration had.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub texts: BTreeMap<String, Vec<String>>,
    /// Those that were ever unknown. Equal numbers mean the same instants.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub unknown: BTreeMap<String, u32>,
    /// Those of them that were unknown only at the start of traces, and for how many instants at most.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub unknown_until: BTreeMap<String, u64>,
    /// Where the members of an interface port are declared.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub outer_paths: BTreeMap<String, Vec<String>>,
}

/// Written `bool`, `real`, `text`, `u8` or `s8`. A table declares no widths, and has `u` and `s` alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Type {
    pub kind: Kind,
    pub width: Option<u32>,
    pub signed: bool,
    pub is_text: bool,
}

impl Header {
    pub fn of(list: &List) -> Self {
        let mut header = Self {
            options: list.sampling.to_json(),
            tiers: list.has_tiers(),
            proofs: list.has_proofs(),
            ..Self::default()
        };
        for section in list.sections.iter().unique_by(|section| &section.schema.point) {
            header.add(section);
        }
        header
    }

    /// The full names of the signals of one program point or clock.
    pub fn names_at<'h>(&'h self, point: &'h str) -> impl Iterator<Item = String> {
        let scopes = self.signals.iter().filter(move |scope| scope.point.as_deref() == Some(point));
        scopes.flat_map(|scope| scope.types.keys().map(|name| scope.full_name(name)))
    }

    /// The full names of all its signals and clocks.
    pub fn names(&self) -> impl Iterator<Item = String> {
        let signals =
            self.signals.iter().flat_map(|scope| scope.types.keys().map(|name| scope.full_name(name)));
        let waveforms = self.waveform.iter().chain(self.domains.values());
        signals.chain(waveforms.flat_map(|own| own.clock_copies.iter().cloned().chain([own.clock.join(".")])))
    }

    /// The full names of the enumerations.
    pub fn enumerations(&self) -> impl Iterator<Item = String> {
        self.signals.iter().flat_map(|scope| {
            scope.types.iter().filter(|(_, own)| own.is_text).map(|(name, _)| scope.full_name(name))
        })
    }

    /// Makes room for the values that `signal` has in other traces, if the list declares its signals at all.
    pub(super) fn widen(&mut self, point: &Option<String>, signal: &Signal) {
        if let Some(kind) = self.types.get_mut(&signal.name) {
            *kind = signal.kind.max(*kind);
        }
        let is_its_scope = |scope: &&mut Scope| {
            let [own, its] = [scope.full_name(signal.leaf()), signal.name.clone()];
            scope.point == *point && own.trim_start_matches(TOP) == its.trim_start_matches(TOP)
        };
        let Some(scope) = self.signals.iter_mut().find(is_its_scope) else { return };
        let declared = scope.types.entry(signal.leaf().to_owned()).or_insert(Type::of(signal));
        // A table's types come from its values.
        if declared.width.is_none() {
            declared.kind = declared.kind.max(signal.kind);
            declared.signed |= signal.signed && declared.kind == Kind::Integer;
        }
        if let Some(texts) = &signal.texts {
            let known = scope.texts.entry(signal.leaf().to_owned()).or_default();
            let new = texts.iter().map(String::from).filter(|text| !known.contains(text)).collect_vec();
            known.extend(new);
        }
    }

    fn add(&mut self, section: &Section) {
        let schema = &section.schema;
        let declared =
            schema.signals.indices().filter(|signal| section.undeclared.binary_search(signal).is_err());
        if schema.shape == Shape::Table && schema.program_point().is_none() {
            let numbers = declared
                .clone()
                .map(|signal| &schema.signals[signal])
                .filter(|signal| signal.kind != Kind::Boolean);
            self.types.extend(numbers.map(|signal| (signal.name.clone(), signal.kind)));
        }
        if schema.shape == Shape::Waveform {
            let clock = schema.clock.iter().map(|(clock, _)| clock);
            let copies =
                schema.left_out.iter().filter(|(_, reason)| *reason == LeftOut::Clock).map(|(name, _)| name);
            let waveform = Waveform {
                clock: clock
                    .clone()
                    .flat_map(|clock| clock.scope.iter().cloned().chain([clock.leaf().to_owned()]))
                    .collect(),
                clock_copies: copies
                    .filter(|&name| clock.clone().all(|clock| clock.name != *name))
                    .cloned()
                    .collect(),
                verilator_top: schema.verilator_top.clone(),
                time_unit: schema.time_unit.clone(),
            };
            match schema.domain() {
                Some(clock) => _ = self.domains.insert(clock.to_owned(), waveform),
                None => self.waveform = Some(waveform),
            }
        }

        let place =
            |&signal: &SignalId| (&schema.signals[signal].scope, schema.signals[signal].instance_depth);
        for ((path, instance_depth), signals) in &declared.sorted_by_key(place).chunk_by(place) {
            let mut scope = Scope {
                point: schema.point.clone(),
                scope: path.to_vec(),
                blocks: path.len() - instance_depth,
                ..Scope::default()
            };
            for id in signals {
                let signal = &schema.signals[id];
                scope.types.insert(signal.leaf().to_owned(), Type::of(signal));
                if let Some(texts) = &signal.texts {
                    scope.texts.insert(signal.leaf().to_owned(), texts.iter().map(String::from).collect());
                }
                if let Some(path) = &signal.outer_path {
                    scope.outer_paths.insert(signal.leaf().to_owned(), path.to_vec());
                }
                if let Some(UnknownAt { group, until }) = section.unknowns[id] {
                    scope.unknown.insert(signal.leaf().to_owned(), group.raw());
                    scope.unknown_until.extend(until.map(|until| (signal.leaf().to_owned(), until)));
                }
            }
            self.signals.push(scope);
        }
    }
}

impl Scope {
    fn full_name(&self, own_name: &str) -> String {
        self.scope.iter().map(String::as_str).chain([own_name]).join(".")
    }

    pub fn signal(
        &self,
        own_name: &str,
        Type { kind, width, signed, is_text }: Type,
    ) -> Result<Signal, String> {
        let name = self.full_name(own_name);
        let instance_depth = self.scope.len().saturating_sub(self.blocks);
        let outer_path = self.outer_paths.get(own_name).filter(|path| !path.is_empty());
        let signal = Signal {
            scope: self.scope[..].into(),
            instance_depth,
            outer_path: outer_path.map(|path| path[..].into()),
            width,
            signed,
            ..Signal::new(name, kind)
        };
        if !is_text {
            return Ok(signal);
        }
        let mut texts = Texts::default();
        for text in self.texts.get(own_name).into_iter().flatten() {
            texts.insert(text)?;
        }
        Ok(signal.with_texts(texts))
    }
}

impl Type {
    pub fn of(signal: &Signal) -> Self {
        Self {
            kind: signal.kind,
            width: signal.width.filter(|_| signal.kind == Kind::Integer),
            signed: signal.signed,
            is_text: signal.is_text(),
        }
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            _ if self.is_text => f.write_str("text"),
            Kind::Boolean => f.write_str("bool"),
            Kind::Real => f.write_str("real"),
            Kind::Integer => {
                write!(f, "{}{}", if self.signed { 's' } else { 'u' }, self.width.iter().format(""))
            }
        }
    }
}

impl FromStr for Type {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let plain = |kind: Kind| Some(Self { kind, width: None, signed: false, is_text: text == "text" });
        let parsed = match (text, text.split_at_checked(1)) {
            ("bool", _) => plain(Kind::Boolean),
            ("text", _) => plain(Kind::Integer),
            ("real", _) => plain(Kind::Real),
            (_, Some((sign @ ("u" | "s"), bits))) => {
                let width = bits.parse().ok().filter(|width| (1..=64).contains(width));
                (width.is_some() || bits.is_empty()).then_some(Self {
                    kind: Kind::Integer,
                    width,
                    signed: sign == "s",
                    is_text: false,
                })
            }
            _ => None,
        };
        parsed.ok_or_else(|| {
            format!("`{text}` is no type; expected bool, real, text, or u or s with up to 64 bits, as in u8")
        })
    }
}

impl From<Type> for String {
    fn from(own: Type) -> Self {
        own.to_string()
    }
}

impl TryFrom<String> for Type {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}
