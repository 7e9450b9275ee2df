//! Reads a list: the JSON or text that `mine` wrote, or formulas written by hand.

use std::path::Path;

use itertools::Itertools;
use serde::Deserialize;

use super::marks::{take_proof, take_tier};
use super::{CLOCK, FORMAT, Header, Keep, POINT, Proof, VERSION};
use crate::error::{Error, Result, bail};
use crate::job::Sampling;
use crate::template::Definition;
use crate::template::syntax::{Functions, is_label};
use crate::tier::Tier;
use crate::trace::Names;

/// The template of a formula that a person wrote, or that a list in text form holds.
const NO_TEMPLATE: &str = "formula";

/// A list whose formulas are parsed, and whose names are not yet resolved.
pub struct ListFile {
    /// The file, as the user named it.
    pub origin: String,
    pub header: Header,
    pub sampling: Sampling,
    pub entries: Vec<Entry>,
    pub functions: Functions,
    pub totals: Totals,
    /// The file as it was saved, for edits to leave the rest alone.
    pub(super) bytes: Vec<u8>,
}

/// One formula of a list.
pub struct Entry {
    pub definition: Definition,
    /// Its program point, or its clock among several.
    pub point: Option<String>,
    pub findings: Findings,
}

/// What the JSON form says of the run that made it.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Totals {
    pub keep: Option<Keep>,
    pub instants: Option<u64>,
    pub left_out: u64,
}

/// What a list says of one invariant.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Findings {
    pub template: Option<String>,
    pub support: Option<u64>,
    pub evidence: Option<f64>,
    pub tier: Option<Tier>,
    pub risk: Option<f64>,
    pub proof: Option<Proof>,
}

#[derive(Deserialize)]
struct JsonFile {
    format: String,
    version: u32,
    /// Optional only so that a file of another format is refused by its name.
    invariants: Option<Vec<JsonEntry>>,
}

#[derive(Deserialize)]
struct JsonEntry {
    formula: String,
    point: Option<String>,
    /// What may be passed over is taken if it is well formed, as other programs write lists too.
    #[serde(flatten)]
    rest: serde_json::Value,
}

impl Entry {
    pub fn new(definition: Definition, point: Option<String>) -> Self {
        Self { definition, point, findings: Findings::default() }
    }

    pub fn template(&self) -> &str {
        self.findings.template.as_deref().or(self.definition.label.as_deref()).unwrap_or(NO_TEMPLATE)
    }

    /// Whether `likely` found it, and so saw its guard fire.
    pub fn has_evidence(&self) -> bool {
        self.findings.tier.is_some() || self.findings.evidence.is_some()
    }
}

impl ListFile {
    pub fn read(path: &Path) -> Result<Self> {
        let bytes = std::fs::read(path).map_err(|cause| Error::io("read", path, &cause))?;
        Self::parse(path.display().to_string(), bytes)
    }

    /// The content of a file that messages call `origin`.
    pub fn parse(origin: String, bytes: Vec<u8>) -> Result<Self> {
        let text = crate::text::of_file(&bytes);
        let mut list = Self {
            origin,
            header: Header::default(),
            sampling: Sampling::default(),
            entries: Vec::new(),
            functions: Functions::default(),
            totals: Totals::default(),
            bytes,
        };
        if is_json(&text) {
            list.read_json(&text)?;
        } else if text.starts_with("template,variables,formula,") {
            bail!(
                "{}: CSV does not keep the options that invariants need; save them as .json or .txt",
                list.origin
            );
        } else {
            list.read_lines(text)?;
        }
        list.entries.iter().try_for_each(|entry| entry.definition.require_concrete())?;

        let origin = &list.origin;
        list.sampling = serde_json::from_value(list.header.options.clone().into())
            .map_err(|cause| Error::new(format!("{origin}: bad options: {cause}")))?;
        if !(0.0..1.0).contains(&list.sampling.tolerance()) {
            bail!("{origin}: bad options: the tolerance must be from 0 up to, but not, 1");
        }
        list.place_in_domains();
        Ok(list)
    }

    pub fn make_all_firm(&mut self) {
        for entry in &mut self.entries {
            entry.findings.tier = entry.findings.tier.and(Some(Tier::Firm));
        }
    }

    /// A line that someone adds at the end of a file is tested on the clock of its signals, and not on the last.
    pub(super) fn place_in_domains(&mut self) {
        let domains = self
            .header
            .domains
            .keys()
            .map(|clock| (clock, self.header.names_at(clock).collect_vec()))
            .collect_vec();
        let domains = domains
            .iter()
            .map(|(clock, names)| (*clock, Names::new(names.iter().map(String::as_str))))
            .collect_vec();
        for Entry { definition, point, .. } in &mut self.entries {
            let has_all =
                |names: &Names<'_>| definition.plain_names().all(|name| !names.matches(&name).is_empty());
            let homes =
                domains.iter().filter(|(_, names)| has_all(names)).map(|(clock, _)| *clock).collect_vec();
            if !homes.is_empty() && point.as_ref().is_none_or(|own| !homes.contains(&own)) {
                *point = Some(homes[0].clone());
            }
        }
    }

    fn require_known(&self, version: u32) -> Result<()> {
        if version != VERSION {
            bail!(
                "{}: this is version {version} of the format, and this release reads version {VERSION}",
                self.origin
            );
        }
        Ok(())
    }

    fn read_json(&mut self, text: &str) -> Result<()> {
        let origin = &self.origin;
        let damaged = |cause: serde_json::Error| {
            Error::at_line(origin, cause.line() as u64, format!("not a file of invariants: {cause}"))
        };
        let file: JsonFile = serde_json::from_str(text).map_err(damaged)?;
        if file.format != FORMAT {
            bail!("{origin}: the format is `{}`, not `{FORMAT}`", file.format);
        }
        self.require_known(file.version)?;
        let Some(invariants) = file.invariants else { bail!("{origin}: it has no list of `invariants`") };
        self.header = serde_json::from_str(text).map_err(damaged)?;
        self.totals = serde_json::from_str(text).unwrap_or_default();

        for (JsonEntry { formula, point, rest }, number) in invariants.into_iter().zip(1..) {
            let place = format!("{origin}, invariant {number}");
            let mut definition = Definition::parse_one(&place, &formula, &mut Functions::default())?;
            if let Some(label) = rest["name"].as_str().filter(|name| is_label(name)) {
                definition.name = label.to_owned();
                definition.label = Some(label.to_owned());
            }
            let has_domains = self.header.options.get("clock").is_some_and(serde_json::Value::is_array);
            self.entries.push(Entry {
                definition,
                point: point.or_else(|| rest["clock"].as_str().filter(|_| has_domains).map(String::from)),
                findings: serde_json::from_value(rest).unwrap_or_default(),
            });
        }
        Ok(())
    }

    fn read_lines(&mut self, text: String) -> Result<()> {
        // Each program point, with the offset from which it applies.
        let mut points: Vec<(usize, String)> = Vec::new();
        let mut offset = 0;
        for (line, number) in text.split_inclusive('\n').zip(1..) {
            let damaged = |cause: serde_json::Error| {
                Error::at_line(&self.origin, number, format!("this line is damaged: {cause}"))
            };
            let after_format =
                line.strip_prefix("# ").and_then(|rest| rest.strip_prefix(FORMAT)).map(str::trim);
            if let Some((version, rest)) =
                after_format.map(|rest| rest.split_once(' ').unwrap_or((rest, "{}")))
                && let Ok(version) = version.parse()
            {
                self.require_known(version)?;
                self.header = serde_json::from_str(rest).map_err(damaged)?;
            } else if let Some(name) = line
                .strip_prefix(POINT)
                .or_else(|| line.strip_prefix(CLOCK).filter(|_| !self.header.domains.is_empty()))
                .filter(|name| name.starts_with('"'))
            {
                points.push((offset, serde_json::from_str(name).map_err(damaged)?));
            }
            offset += line.len();
        }
        for mut definition in Definition::parse(&self.origin, text, &mut self.functions)? {
            let above = &points[..points.partition_point(|(start, _)| *start < definition.span().start)];
            let point = above.last().map(|(_, name)| name.clone());
            let tier = self.header.tiers.then(|| take_tier(&mut definition.comment));
            let proof = self.header.proofs.then(|| take_proof(&mut definition.comment)).flatten();
            self.entries.push(Entry {
                definition,
                point,
                findings: Findings { tier, proof, ..Findings::default() },
            });
        }
        Ok(())
    }
}

pub(super) fn is_json(text: &str) -> bool {
    text.trim_start().starts_with('{')
}
