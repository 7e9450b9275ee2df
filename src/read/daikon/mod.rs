//! Daikon's `.dtrace`: samples of variables at program points, each of which becomes a trace.

mod decls;
mod lines;
mod point;
#[cfg(test)]
pub(super) mod tests;

use std::collections::BTreeMap;
use std::path::Path;

use foldhash::HashMap;
use itertools::Itertools;

use super::Decimal;
use super::reader::{Reader, Reading, refuse_unknowns};
use super::select::Selection;
use super::source::{Source, beside};
use super::table::cell::{Cell, Notation};
use super::text::{decode, quote};
use crate::error::{Result, bail};
use crate::value::Kind;
use decls::{Declarations, Holds, Variable, unescape};
use lines::{Lines, is_comment};
use point::Point;

pub fn is_daikon(head: &[u8]) -> bool {
    const OPENERS: [&str; 3] = ["decl-version ", "input-language ", "var-comparability "];
    let lines = head.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
    let mut lines = lines.filter(|line| !line.is_empty() && !is_comment(line));
    let first = lines.next().unwrap_or_default();
    // A trace with no declarations starts with a point's name, and a variable's name follows. A
    // table's header may hold `:::` too, but its next line is a row of cells.
    let is_row = |line: &[u8]| {
        let has_cells = line.iter().any(|byte| b",;\t| ".contains(byte)) && !line.contains(&b'(');
        has_cells || !matches!(Notation::default().read(line), Cell::Word | Cell::Unknown)
    };
    matches!(first, b"DECLARE" | b"VarComparability")
        || OPENERS.iter().any(|opener| first.starts_with(opener.as_bytes()))
        || (first.windows(3).any(|three| three == b":::") && !lines.next().is_some_and(is_row))
}

pub fn read_daikon(reader: &Reader, source: &mut Source, path: &Path) -> Result<Reading> {
    let mut declarations = Declarations::default();
    let found = beside(path, "decls").filter(|_| reader.options.decls.is_empty());
    for path in reader.options.decls.iter().chain(&found) {
        let mut source = Source::open(path)?.into_text()?;
        let mut lines = Lines::new(&mut source);
        declarations.ignores_comparability = false;
        while lines.next_record()? {
            if !declarations.take(&mut lines)? {
                return Err(lines.fault(format!("expected a declaration, found {}", quote(lines.text()))));
            }
        }
    }
    let file = source.name.clone();
    let (sites, points, by_nonce, stack) = Default::default();
    let mut run = Run {
        reader,
        selection: Selection::new(reader)?,
        declarations,
        sites,
        points,
        by_nonce,
        stack,
        columns: 0,
    };
    let mut warnings = Vec::new();
    reader.progress.begin("reading", None);
    let mut lines = Lines::new(source);
    while lines.next_record()? {
        let line = lines.number;
        match run.record(&mut lines) {
            Err(_) if lines.at_end && !run.points.is_empty() => {
                warnings
                    .push(format!("{file}:{line}: the trace is cut off here, and is read up to this line"));
            }
            done => done?,
        }
    }
    if source.is_cut_short() && warnings.is_empty() {
        warnings.push(format!("{file}: the compressed data is cut off, and is read up to there"));
    }
    if reader.options.clock().is_some() || reader.options.time.is_some() {
        warnings.push(format!("{file}: --clock and --time are ignored, since each sample is an instant"));
    }
    let names = run.points.values().flat_map(Point::names).unique().collect_vec();
    run.selection.review(&file, &names, &mut warnings)?;
    let mut traces: Vec<_> = run.points.into_values().map(|point| point.finish(reader)).try_collect()?;
    traces.retain(|trace| trace.table.instants() > 0);
    if traces.is_empty() {
        bail!(
            "{file}: there is no sample here; give the .dtrace file as the trace, and declarations with --decls"
        );
    }
    traces.iter().try_for_each(|trace| refuse_unknowns(reader, trace))?;
    Ok(Reading { traces, warnings, parsed_on_gpu: false })
}

/// A program point as it is declared: one of a function's numbered exits, say.
struct Site {
    variables: Vec<Variable>,
    point: String,
    /// For each variable, its signal at the point.
    columns: Vec<Option<usize>>,
    role: Role,
    function: Vec<u8>,
}

enum Role {
    Entry,
    /// For each variable of the entry, the signal for its original value.
    Exit(Vec<Option<usize>>),
    Other,
}

struct Run<'a> {
    reader: &'a Reader<'a>,
    selection: Selection<'a>,
    declarations: Declarations,
    sites: HashMap<Vec<u8>, Site>,
    points: BTreeMap<String, Point>,
    /// The values at the entries whose exits are still to come, by function and nonce.
    by_nonce: HashMap<(Vec<u8>, Vec<u8>), Vec<Cell>>,
    /// The same for entries with no nonce.
    stack: Vec<(Vec<u8>, Vec<Cell>)>,
    /// The number of signals at all points.
    columns: usize,
}

impl Run<'_> {
    fn record(&mut self, lines: &mut Lines) -> Result<()> {
        if !self.sites.contains_key(lines.text()) {
            if self.declarations.take(lines)? {
                return Ok(());
            }
            let site = self.site(lines)?;
            self.sites.insert(lines.text().to_vec(), site);
        }
        let (site, line) = (&self.sites[lines.text()], lines.number);
        let mut nonce = None;
        if lines.advance()? && lines.text() == b"this_invocation_nonce" {
            nonce = Some((site.function.clone(), lines.expect("a nonce")?.to_vec()));
        } else {
            lines.put_back();
        }
        let cells: Vec<Cell> =
            site.variables.iter().map(|variable| read_variable(variable, lines)).try_collect()?;
        let (original, original_columns) = match (&site.role, &nonce) {
            (Role::Exit(columns), Some(nonce)) => (self.by_nonce.remove(nonce), &columns[..]),
            // The calls above this one's entry were left by an exception.
            (Role::Exit(columns), None) => {
                let entry = self.stack.iter().rposition(|(function, _)| *function == site.function);
                (
                    entry.and_then(|entry| self.stack.drain(entry..).next()).map(|(_, cells)| cells),
                    &columns[..],
                )
            }
            _ => (None, &[][..]),
        };
        let row =
            site.columns.iter().zip(&cells).chain(original_columns.iter().zip(original.iter().flatten()));
        let row = row.filter_map(|(column, cell)| Some(((*column)?, *cell)));
        if let Some(point) = self.points.get_mut(&site.point) {
            point.push(line, row, self.reader.store.block_length(self.columns), self.reader)?;
        }
        match (&site.role, nonce) {
            (Role::Entry, Some(nonce)) => drop(self.by_nonce.insert(nonce, cells)),
            (Role::Entry, None) => self.stack.push((site.function.clone(), cells)),
            _ => {}
        }
        Ok(())
    }

    /// Sets up the program point that the current line names.
    fn site(&mut self, lines: &Lines) -> Result<Site> {
        let name = lines.text();
        // A sample may spell a space that its declaration escapes.
        let declared = |name: &[u8]| {
            let escaped = || decode(name).replace('\\', "\\\\").replace(' ', "\\_");
            self.declarations.points.get(name).or_else(|| self.declarations.points.get(escaped().as_bytes()))
        };
        let Some(variables) = declared(name).cloned() else {
            return Err(lines.fault(format!(
                "the program point {} is not declared; name its .decls file with --decls",
                quote(name)
            )));
        };
        let (function, tag) = name.split_at(memchr::memmem::rfind(name, b":::").unwrap_or(name.len()));
        let is_exit =
            tag.strip_prefix(b":::EXIT").is_some_and(|number| number.iter().all(u8::is_ascii_digit));
        let point_name = if is_exit { unescape(function) + ":::EXIT" } else { unescape(name) };
        let point = self
            .points
            .entry(point_name.clone())
            .or_insert_with(|| Point::new(&lines.source.name, point_name.clone()));
        let mut column = |name, variable: &Variable| {
            self.columns += 1;
            point.column(name, variable, &self.selection, self.reader)
        };
        let columns =
            variables.iter().map(|variable| column(variable.signal_name(), variable)).try_collect()?;
        let role = if is_exit {
            // Comparability is numbered per point, so an original value takes that of the final one.
            let finals: HashMap<&[u8], _> =
                variables.iter().map(|variable| (&*variable.name, variable.comparability)).collect();
            let original = |variable: &Variable| {
                let comparability = finals.get(&*variable.name).copied().flatten();
                match variable.constant {
                    Some(_) => Ok(None),
                    None => column(
                        format!("orig({})", variable.signal_name()),
                        &Variable { comparability, ..variable.clone() },
                    ),
                }
            };
            Role::Exit(
                declared(&[function, b":::ENTER"].concat())
                    .into_iter()
                    .flatten()
                    .map(original)
                    .try_collect()?,
            )
        } else if tag == b":::ENTER" {
            Role::Entry
        } else {
            Role::Other
        };
        Ok(Site { variables, point: point_name, columns, role, function: function.to_vec() })
    }
}

/// A sample has three lines for a variable: its name, its value, and whether it was modified.
fn read_variable(variable: &Variable, lines: &mut Lines) -> Result<Cell> {
    let refuse = |lines: &Lines, text: &[u8]| {
        lines.fault(format!("{} is no value for {}", quote(text), quote(&variable.name)))
    };
    if let Some(constant) = &variable.constant {
        return value(variable.holds, constant).ok_or_else(|| refuse(lines, constant));
    }
    let name = lines.expect("a variable")?;
    if name != variable.name && unescape(name) != unescape(&variable.name) {
        return Err(lines.fault(format!(
            "expected the variable {}, found {}",
            quote(&variable.name),
            quote(lines.text())
        )));
    }
    let cell = value(variable.holds, lines.expect("a value")?).ok_or_else(|| refuse(lines, lines.text()))?;
    match lines.expect("a modified bit")? {
        b"0" | b"1" => Ok(cell),
        b"2" => Ok(Cell::Unknown),
        _ => Err(lines.fault(format!("expected 0, 1 or 2, found {}", quote(lines.text())))),
    }
}

fn value(holds: Holds, text: &[u8]) -> Option<Cell> {
    let cell = match (holds, text) {
        (Holds::Pointer | Holds::Text, _) | (_, b"nonsensical" | b"uninit" | b"missing" | b"null") => {
            Cell::Unknown
        }
        (Holds::Array, [b'[', elements @ .., b']']) => Cell::Int(count_elements(elements).into()),
        (Holds::Array, _) | (_, b"") => return None,
        (Holds::Number(_), _) => Notation { decimal: Some(Decimal::Point), ..Notation::default() }.read(text),
    };
    match (holds, cell) {
        (_, Cell::Word | Cell::Ambiguous) => None,
        (Holds::Number(Kind::Integer | Kind::Boolean), Cell::Real(_)) => None,
        // C counts any number but 0 as true.
        (Holds::Number(Kind::Boolean), Cell::Int(int) | Cell::Sized(int, _)) => Some(Cell::Flag(int != 0)),
        _ => Some(cell),
    }
}

/// Spaces separate elements, except within a string.
fn count_elements(elements: &[u8]) -> u64 {
    let (mut count, mut after_space, mut quoted, mut escaped) = (0, true, false, false);
    for &byte in elements {
        let is_space = byte.is_ascii_whitespace() && !quoted;
        count += u64::from(after_space && !is_space);
        quoted ^= byte == b'"' && !escaped;
        (after_space, escaped) = (is_space, byte == b'\\' && !escaped);
    }
    count
}
