//! Files of invariants: what `mine` saves beside its formulas, and how `check` reads it all back.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, bail};
use crate::job::{Input, Sampling};
use crate::template::syntax::Functions;
use crate::template::{Definition, read_text};
use crate::trace::Shape;
use crate::value::Kind;

pub const FORMAT: &str = "mangrove-invariants";
/// The version of both the JSON and the text form.
pub const VERSION: u32 = 1;
/// Starts the comment of the text form that names a program point, as a JSON string.
pub const POINT: &str = "# point ";

/// What gives the formulas their meaning. In the text form it is JSON in the first comment.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Header {
    #[serde(skip_serializing_if = "serde_json::Map::is_empty")]
    pub options: serde_json::Map<String, serde_json::Value>,
    /// A table's types come from its values, so another table may show narrower ones.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub types: BTreeMap<String, Kind>,
}

impl Header {
    pub fn of(input: &Input) -> Self {
        let tables = input
            .recordings
            .iter()
            .filter(|recording| recording.shape == Shape::Table && recording.point.is_none());
        let numbers =
            tables.flat_map(|recording| &recording.signals).filter(|signal| signal.kind != Kind::Boolean);
        Self {
            options: input.sampling.to_json(),
            types: numbers.map(|signal| (signal.name.clone(), signal.kind)).collect(),
        }
    }
}

/// A formula to check.
pub struct Entry {
    pub definition: Definition,
    pub point: Option<String>,
}

pub struct Saved {
    pub sampling: Sampling,
    pub types: BTreeMap<String, Kind>,
    pub entries: Vec<Entry>,
    pub functions: Functions,
}

#[derive(Deserialize)]
struct JsonFile {
    format: String,
    version: u32,
    #[serde(default)]
    options: serde_json::Map<String, serde_json::Value>,
    #[serde(default)]
    types: BTreeMap<String, Kind>,
    /// Optional only so that a file of another format is refused by its name.
    invariants: Option<Vec<JsonEntry>>,
}

#[derive(Deserialize)]
struct JsonEntry {
    formula: String,
    point: Option<String>,
}

impl Saved {
    /// Reads the JSON or text that `mine` wrote, or formulas written by hand.
    pub fn read(path: &Path) -> Result<Self> {
        let (text, origin, mut functions) =
            (read_text(path)?, path.display().to_string(), Functions::default());
        let (header, entries) = if text.trim_start().starts_with('{') {
            from_json(&origin, &text)?
        } else if text.starts_with("template,variables,formula,") {
            bail!("{origin}: CSV does not keep the options that invariants need; save them as .json or .txt");
        } else {
            from_text(&origin, text, &mut functions)?
        };
        entries.iter().try_for_each(|entry| entry.definition.require_concrete())?;
        let sampling: Sampling = serde_json::from_value(header.options.into())
            .map_err(|cause| Error::new(format!("{origin}: bad options: {cause}")))?;
        if !(0.0..1.0).contains(&sampling.tolerance()) {
            bail!("{origin}: bad options: the tolerance must be from 0 up to, but not, 1");
        }
        Ok(Self { sampling, types: header.types, entries, functions })
    }
}

fn require_known(origin: &str, version: u32) -> Result<()> {
    if version != VERSION {
        bail!("{origin}: this is version {version} of the format, and this release reads version {VERSION}");
    }
    Ok(())
}

fn from_json(origin: &str, text: &str) -> Result<(Header, Vec<Entry>)> {
    let file: JsonFile = serde_json::from_str(text).map_err(|cause| {
        Error::at_line(origin, cause.line() as u64, format!("not a file of invariants: {cause}"))
    })?;
    if file.format != FORMAT {
        bail!("{origin}: the format is `{}`, not `{FORMAT}`", file.format);
    }
    require_known(origin, file.version)?;
    let Some(invariants) = file.invariants else { bail!("{origin}: it has no list of `invariants`") };
    let entry = |(index, JsonEntry { formula, point })| {
        let definition = Definition::parse_one(
            &format!("{origin}, invariant {}", index + 1),
            &formula,
            &mut Functions::default(),
        )?;
        Ok(Entry { definition, point })
    };
    Ok((
        Header { options: file.options, types: file.types },
        invariants.into_iter().enumerate().map(entry).collect::<Result<_>>()?,
    ))
}

fn from_text(origin: &str, text: String, functions: &mut Functions) -> Result<(Header, Vec<Entry>)> {
    let (mut header, mut points, mut offset) = (Header::default(), Vec::new(), 0);
    for (line, number) in text.split_inclusive('\n').zip(1..) {
        let damaged = |cause: serde_json::Error| {
            Error::at_line(origin, number, format!("this line is damaged: {cause}"))
        };
        let after_format = line.strip_prefix("# ").and_then(|rest| rest.strip_prefix(FORMAT)).map(str::trim);
        if let Some((version, rest)) = after_format.map(|rest| rest.split_once(' ').unwrap_or((rest, "{}")))
            && let Ok(version) = version.parse()
        {
            require_known(origin, version)?;
            header = serde_json::from_str(rest).map_err(damaged)?;
        } else if let Some(name) = line.strip_prefix(POINT).filter(|name| name.starts_with('"')) {
            points.push((offset, serde_json::from_str::<String>(name).map_err(damaged)?));
        }
        offset += line.len();
    }
    let entry = |definition: Definition| {
        let point = points[..points.partition_point(|(start, _)| *start < definition.offset())]
            .last()
            .map(|(_, name)| name.clone());
        Entry { definition, point }
    };
    Ok((header, Definition::parse(origin, text, functions)?.into_iter().map(entry).collect()))
}
