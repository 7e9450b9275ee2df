//! How to read and sample a trace.

use std::num::NonZeroU64;
use std::path::PathBuf;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::trace::Edge;

/// What an unknown value (`x`, `z`, an empty cell, NaN) means.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Unknown {
    /// Leave the instant out for the invariants that read the signal
    #[default]
    Skip,
    /// Read unknown bits as 0
    Zero,
    /// Stop with an error
    Fail,
}

/// The character between the whole part and the fraction of a number in a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Decimal {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}

/// The character between the cells of a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[repr(u8)]
pub enum Delimiter {
    #[value(aliases = ["\t", "\\t"])]
    Tab = b'\t',
    #[value(alias = ";")]
    Semicolon = b';',
    #[value(alias = ",")]
    Comma = b',',
    #[value(alias = "|")]
    Bar = b'|',
    #[value(alias = " ")]
    Space = b' ',
}

/// The base of the bare digits in the columns that a glob matches. It is written `GLOB=BASE`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Radix {
    pub glob: String,
    pub base: u32,
}

impl FromStr for Radix {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORM: &str = "expected GLOB=BASE, with a base of 2, 8, 10 or 16";
        let (glob, base) = text.rsplit_once('=').ok_or(FORM)?;
        match base.parse() {
            Ok(base @ (2 | 8 | 10 | 16)) if !glob.is_empty() => Ok(Self { glob: glob.to_owned(), base }),
            _ => Err(FORM),
        }
    }
}

impl TryFrom<String> for Radix {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<Radix> for String {
    fn from(radix: Radix) -> Self {
        format!("{}={}", radix.glob, radix.base)
    }
}

/// The options that decide a trace's signals and instants. They are flags of every command that
/// reads a trace, and are saved with the invariants; an unset one takes its default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, clap::Args)]
#[serde(default)]
#[command(next_help_heading = "Reading")]
pub struct ReadOptions {
    /// Take one instant per edge of this signal, with the values from just before it; auto guesses (repeats)
    #[arg(long = "clock", value_name = "NAME")]
    #[serde(rename = "clock", with = "one_or_many")]
    pub clocks: Vec<String>,
    /// With several clocks, mine the signals that match on this one, whichever they change with (repeats)
    #[arg(long, value_name = "GLOB=CLOCK")]
    pub domain: Vec<String>,
    /// The clock edge to sample on [default: rising]
    #[arg(long)]
    pub edge: Option<Edge>,
    /// Mine only the signals that match (repeats)
    #[arg(long, value_name = "GLOB")]
    pub signals: Vec<String>,
    /// Leave out the signals that match (repeats)
    #[arg(long, value_name = "GLOB")]
    pub exclude: Vec<String>,
    /// What an unknown value means [default: skip]
    #[arg(long)]
    pub unknown: Option<Unknown>,
    /// Read the vectors that match as two's complement (repeats)
    #[arg(long, value_name = "GLOB")]
    pub signed: Vec<String>,
    /// Read the vectors that match as unsigned, whatever they are declared as (repeats)
    #[arg(long, value_name = "GLOB")]
    pub unsigned: Vec<String>,
    /// The base (2, 8, 10 or 16) of the bare digits in a table's columns, as in 'bus=16' (repeats)
    #[arg(long, value_name = "GLOB=BASE")]
    pub radix: Vec<Radix>,
    /// Read the booleans that match as integers (repeats)
    #[arg(long, value_name = "GLOB")]
    pub numeric: Vec<String>,
    /// Read a dump's text signals that match as text, even if it looks like numbers (repeats)
    #[arg(long, value_name = "GLOB")]
    pub text: Vec<String>,
    /// The column of a table that labels its instants
    #[arg(long, value_name = "NAME")]
    pub time: Option<String>,
    /// Mine a bus of more than 64 bits as slices, such as data[127:64]
    #[arg(long)]
    pub split_wide: bool,
    // The rest describe one file rather than the design, so they are not saved.
    /// What separates a table's cells [default: told from the content]
    #[arg(long)]
    #[serde(skip)]
    pub delimiter: Option<Delimiter>,
    /// A table's decimal mark [default: told from the content]
    #[arg(long)]
    #[serde(skip)]
    pub decimal: Option<Decimal>,
    /// The line that names a table's columns [default: told from the content]
    #[arg(long, value_name = "N")]
    #[serde(skip)]
    pub header_line: Option<NonZeroU64>,
    /// The declarations of a Daikon trace (repeats) [default: the .decls file beside it]
    #[arg(long, value_name = "FILE")]
    #[serde(skip)]
    pub decls: Vec<PathBuf>,
}

impl ReadOptions {
    /// The one that a reader samples on. A run with several reads each file once for each.
    pub fn clock(&self) -> Option<&String> {
        self.clocks.first()
    }
}

/// One clock is saved as its name, and several as a list.
mod one_or_many {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Names {
        One(Option<String>),
        Many(Vec<String>),
    }

    pub fn serialize<S: Serializer>(names: &[String], serializer: S) -> Result<S::Ok, S::Error> {
        match names {
            [only] => only.serialize(serializer),
            _ => names.serialize(serializer),
        }
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
        Ok(match Names::deserialize(deserializer)? {
            Names::One(name) => name.into_iter().collect(),
            Names::Many(names) => names,
        })
    }
}
