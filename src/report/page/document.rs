//! Writes a page's file: the fixed parts, and between them the data, whose rows stream.

use std::io::{self, Write};

use foldhash::HashMap;
use serde::Serialize;
use xxhash_rust::xxh3::Xxh3;

use super::machines::Machine;
use super::row::Row;
use super::waves::Waves;
use crate::inert;
use crate::report::text::point_line;
use crate::schema::{Schema, SignalId};
use crate::traces::Traces;

const MARKUP: &str = include_str!("page.html");
const STYLE: &str = include_str!("page.css");
/// A page is one file, so these share one scope. Each uses only those before it.
const SCRIPT: &str = concat!(
    include_str!("script/data.js"),
    include_str!("script/dom.js"),
    include_str!("script/review.js"),
    include_str!("script/lists.js"),
    include_str!("script/search.js"),
    include_str!("script/filters.js"),
    include_str!("script/waveform.js"),
    include_str!("script/row.js"),
    include_str!("script/scroller.js"),
    include_str!("script/machines.js"),
    include_str!("script/controls.js"),
    include_str!("script/main.js"),
);

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum PageKind {
    Invariants,
    Violations,
}

/// What a page says besides its rows.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Overview {
    pub kind: PageKind,
    pub title: String,
    pub traces: Vec<String>,
    /// Each flag under which the formulas hold, and its value.
    pub flags: Vec<(String, String)>,
    /// The first line of a list that is saved from the page.
    pub header: String,
    /// Whether that list has a comment above the lines of each scope.
    pub has_scope_lines: bool,
    /// The waivers that `check` was given, which a file of waivers from the page keeps.
    pub waivers: Vec<Waiver>,
    pub machines: Vec<Machine>,
}

#[derive(Serialize)]
pub struct Waiver {
    pub line: String,
    pub point: Option<usize>,
}

/// What rows refer to by position, so that each is written once.
#[derive(Default, Serialize)]
pub struct Shared {
    /// The names of templates and scopes.
    words: Vec<String>,
    points: Vec<Point>,
    signals: Vec<SignalEntry>,
    #[serde(flatten)]
    pub waves: Waves,
    #[serde(skip)]
    word_positions: HashMap<String, usize>,
    #[serde(skip)]
    point_positions: HashMap<String, usize>,
    #[serde(skip)]
    signal_positions: HashMap<(Option<String>, String), usize>,
}

/// A program point, or one clock among several.
#[derive(Serialize)]
struct Point {
    name: String,
    /// The comment that starts its formulas in a list.
    line: String,
}

#[derive(Serialize)]
struct SignalEntry {
    name: String,
    leaf: String,
    /// Its scope, or its program point.
    scope: String,
}

impl Shared {
    pub fn word(&mut self, word: &str) -> usize {
        if let Some(&position) = self.word_positions.get(word) {
            return position;
        }
        self.word_positions.insert(word.to_owned(), self.words.len());
        self.words.push(text(word));
        self.words.len() - 1
    }

    pub fn point(&mut self, name: &str, is_clock: bool) -> io::Result<usize> {
        if let Some(&position) = self.point_positions.get(name) {
            return Ok(position);
        }
        self.point_positions.insert(name.to_owned(), self.points.len());
        self.points.push(Point { name: text(name), line: point_line(name, is_clock)? });
        Ok(self.points.len() - 1)
    }

    /// A signal that is sampled on two clocks is one signal, but each program point has its own.
    pub fn signal(&mut self, schema: &Schema, signal: SignalId) -> usize {
        let signal = &schema.signals[signal];
        let point = schema.program_point();
        let key = (point.map(String::from), signal.name.clone());
        *self.signal_positions.entry(key).or_insert_with(|| {
            let scope = point.map_or_else(|| text(&signal.scope.join(".")), text);
            self.signals.push(SignalEntry { name: text(&signal.name), leaf: text(signal.leaf()), scope });
            self.signals.len() - 1
        })
    }
}

/// A page whose rows are being written.
pub struct Document<'o> {
    pub shared: Shared,
    out: &'o mut dyn Write,
    rows: usize,
    /// Of the rows' formulas. The browser keeps a review under it, so no other list inherits that review.
    digest: Xxh3,
}

impl<'o> Document<'o> {
    pub fn begin(out: &'o mut dyn Write) -> io::Result<Self> {
        write!(out, r#"{}{{"rows":["#, markup_around_data().0)?;
        Ok(Self { shared: Shared::default(), out, rows: 0, digest: Xxh3::new() })
    }

    /// How many rows have been added, which is also the position of the next.
    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn add(&mut self, row: &Row) -> io::Result<()> {
        let separator = if self.rows == 0 { "" } else { "," };
        self.rows += 1;
        self.digest.update(row.saved.as_ref().unwrap_or(&row.formula).as_bytes());
        self.digest.update(if row.violations.is_empty() { b"\n" } else { b"!" });
        write!(self.out, "{separator}\n{}", json(row)?)
    }

    pub fn end(self, overview: &Overview) -> io::Result<()> {
        let digest = self.digest.digest();
        write!(self.out, "],\n\"digest\":\"{digest:x}\",\n\"overview\":{},", json(overview)?)?;
        write!(self.out, "\n\"shared\":{}}}", json(&self.shared)?)?;

        let rest = markup_around_data().1.replacen("{style}", STYLE, 1).replacen("{script}", SCRIPT, 1);
        self.out.write_all(rest.as_bytes())
    }
}

fn markup_around_data() -> (&'static str, &'static str) {
    MARKUP.split_once("{data}").unwrap_or((MARKUP, ""))
}

/// JSON that cannot end the script element around it. Formulas are full of `<`, so it is escaped only where
/// it could start a tag or a comment.
fn json(value: &impl Serialize) -> io::Result<String> {
    let json = serde_json::to_string(value)?;
    let mut parts = json.split('<');
    let mut safe = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        safe.push_str(if part.starts_with([' ', '=']) { "<" } else { "\\u003c" });
        safe.push_str(part);
    }
    Ok(safe)
}

/// Text from a trace or a list, as the page may show it.
pub fn text(text: &str) -> String {
    inert::line(text).into_owned()
}

pub fn trace_names(traces: &Traces<'_>) -> Vec<String> {
    traces.paths().iter().map(|path| text(path)).collect()
}
