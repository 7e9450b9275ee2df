//! What every command that reads a trace can be told.

use serde::{Deserialize, Serialize};

use crate::read::ReadOptions;
use crate::template::syntax::Functions;
use crate::template::{DEFAULT_TOLERANCE, Definition};

/// The options that decide what an invariant means. They are saved with it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, clap::Args)]
#[serde(default)]
pub struct Sampling {
    #[command(flatten)]
    #[serde(flatten)]
    pub read: ReadOptions,
    /// Drop the instants where this is true or unknown, as in '!rst_n'; `auto` guesses it
    #[arg(long, value_name = "FORMULA", allow_hyphen_values = true, help_heading = "Reading")]
    pub reset: Option<String>,
    /// Test invariants only where this is true; `past` still sees the other instants
    #[arg(long, value_name = "FORMULA", allow_hyphen_values = true, help_heading = "Reading")]
    pub when: Option<String>,
    /// The relative error that == allows a computed real [default: 1e-9]
    #[arg(long, value_name = "ERROR", value_parser = parse_tolerance, help_heading = "Reading")]
    pub tolerance: Option<f64>,
}

impl Sampling {
    pub fn tolerance(&self) -> f64 {
        self.tolerance.unwrap_or(DEFAULT_TOLERANCE)
    }

    /// The formulas of `--reset` and `--when`, which may call `functions`.
    pub fn conditions(&self, functions: &mut Functions) -> crate::Result<[Option<Definition>; 2]> {
        let mut parse = |flag: &str, text: &Option<String>| {
            let formula =
                text.as_ref().map(|text| Definition::parse_one(flag, text, functions)).transpose()?;
            formula.iter().try_for_each(Definition::require_concrete).map(|()| formula)
        };
        Ok([parse("--reset", &self.reset)?, parse("--when", &self.when)?])
    }

    /// The options that are set, by name.
    pub fn to_json(&self) -> serde_json::Map<String, serde_json::Value> {
        let as_map = |options: &Self| {
            serde_json::to_value(options).ok().and_then(|json| json.as_object().cloned()).unwrap_or_default()
        };
        let (mut set, defaults) = (as_map(self), as_map(&Self::default()));
        set.retain(|name, value| defaults.get(name) != Some(value));
        set
    }

    /// These options, with `saved` for those that are not set.
    pub fn or(&self, saved: &Self) -> Self {
        let mut merged = saved.to_json();
        merged.extend(self.to_json());
        let merged: Self = serde_json::from_value(merged.into()).unwrap_or_else(|_| self.clone());
        // What describes one file's dialect is never saved.
        let ReadOptions { delimiter, decimal, header_line, decls, .. } = self.read.clone();
        Self { read: ReadOptions { delimiter, decimal, header_line, decls, ..merged.read }, ..merged }
    }
}

/// Where some work is done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum Processor {
    /// The CPU, unless `tune` has measured the GPU to be faster for a job of this size
    #[default]
    Auto,
    /// Kernels on a GPU adapter, or an error if there is none
    Gpu,
    /// Native code on all cores
    Cpu,
}

/// The options that decide how fast a job runs. None changes its result.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Speed")]
pub struct Resources {
    /// What tests the candidates
    #[arg(long, value_enum, default_value_t, hide_possible_values = true, value_name = "auto|gpu|cpu")]
    pub engine: Processor,
    /// What parses the text
    #[arg(long, value_enum, default_value_t, hide_possible_values = true, value_name = "auto|gpu|cpu")]
    pub parser: Processor,
    /// Use the GPU adapter whose name holds this text
    #[arg(long, value_name = "NAME")]
    pub adapter: Option<String>,
    /// CPU threads [default: one a core, or fewer under a small --memory]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
    /// Memory for the trace, as in 512M or 8G; the rest spills to a temporary file [default: half of what is free]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    pub memory: Option<u64>,
}

fn parse_tolerance(text: &str) -> Result<f64, String> {
    text.parse()
        .ok()
        .filter(|share| (0.0..1.0).contains(share))
        .ok_or_else(|| "expected a number from 0 up to, but not, 1".into())
}

fn parse_size(text: &str) -> Result<u64, String> {
    let text = text.trim().to_ascii_lowercase();
    let text = text.strip_suffix("ib").or_else(|| text.strip_suffix('b')).unwrap_or(&text);
    let (number, power) = match "kmgt".find(|unit| text.ends_with(unit)) {
        Some(unit) => (&text[..text.len() - 1], unit as i32 + 1),
        None => (text, 0),
    };
    let bytes = number.trim().parse::<f64>().ok().map(|number| number * 1024f64.powi(power));
    bytes
        .filter(|bytes| bytes.is_finite() && *bytes >= 1.0)
        .map(|bytes| bytes as u64)
        .ok_or_else(|| "expected a size such as 512M or 8G".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_take_the_usual_units() {
        let sizes = ["4096", "64k", "512M", "512MB", "512 MiB", "1.5G"].map(|text| parse_size(text).unwrap());
        assert_eq!(sizes, [4096, 64 << 10, 512 << 20, 512 << 20, 512 << 20, 3 << 29]);
        assert!(["", "0", "-1G", "much", "inf", "1é"].iter().all(|text| parse_size(text).is_err()));
    }
}
