//! The result of `check`, as text, JSON and JUnit XML.

use std::io::{self, Write};

use itertools::Itertools;
use serde::Serialize;

use super::{counted, grouped};
use crate::check::{Checked, Failure, Reading, Severity, Violation};
use crate::inert::{self, markup};
use crate::template::syntax::quote_text;
use crate::value::Value;

pub fn json(out: &mut dyn Write, checked: &Checked<'_>) -> io::Result<()> {
    #[derive(Serialize)]
    struct Report<'a> {
        format: &'static str,
        version: u32,
        held: usize,
        untested: usize,
        violations: Vec<&'a Violation>,
        warnings: Vec<&'a Violation>,
    }
    let report = Report {
        format: "mangrove-check",
        version: 1,
        held: checked.held(),
        untested: checked.untested(),
        violations: checked.of_severity(Severity::Error).collect(),
        warnings: checked.of_severity(Severity::Warning).collect(),
    };
    super::json::document(out, &report)
}

/// The first `shown` violations, which are the nearest to their cause, and the totals.
pub fn text(out: &mut dyn Write, checked: &Checked<'_>, shown: usize) -> io::Result<()> {
    checked
        .violations
        .iter()
        .take(shown)
        .try_for_each(|violation| writeln!(out, "{}\n", describe(violation)))?;
    if let hidden @ 1.. = checked.violations.len().saturating_sub(shown) {
        writeln!(
            out,
            "and {} more; -o FILE (.txt, .json, .xml, .html) saves them all",
            grouped(hidden as u64)
        )?;
    }
    writeln!(out, "{}", summary(checked))
}

pub fn summary(checked: &Checked<'_>) -> String {
    format!("{} violated{}", grouped(checked.broken(Severity::Error) as u64), other_totals(checked))
}

/// What follows the number of formulas that fail the run.
pub fn other_totals(checked: &Checked<'_>) -> String {
    let warnings = match checked.broken(Severity::Warning) {
        0 => String::new(),
        count => format!(", {}", counted(count as u64, "warning")),
    };
    format!(
        "{warnings}, {} held, {} untested",
        grouped(checked.held() as u64),
        grouped(checked.untested() as u64)
    )
}

/// The formula, then where and how often it fails, on lines of their own.
pub fn describe(violation: &Violation) -> String {
    let Violation { formula, trace, first, count, failures, .. } = violation;
    let label = violation.name.as_ref().map_or_else(String::new, |name| format!("{name}: "));
    let point = violation.point.as_ref().map_or_else(String::new, |point| format!(", at {point}"));
    let verdict = match violation.severity {
        Severity::Error => "violated",
        Severity::Warning => "warning",
    };
    let mut lines = vec![format!("{verdict}: {label}{}", formula.lines().map(str::trim).join(" "))];
    if failures.is_empty() {
        lines.push(format!("  {} in {trace}{point}, first at {}", counted(*count, "time"), when(first)));
        lines.push(format!("  {}", values(first)));
    } else {
        lines.push(format!("  {} in {trace}{point}", counted(*count, "time")));
        lines.extend(failures.iter().map(|failure| format!("  at {}: {}", when(failure), values(failure))));
        let more = count - failures.len() as u64;
        lines
            .extend((more > 0).then(|| format!("  and {} more; --list N lists more of them", grouped(more))));
    }
    lines.iter().map(|line| inert::line(line)).join("\n")
}

pub fn when(failure: &Failure) -> String {
    failure.time.as_ref().map_or_else(
        || format!("instant {}", failure.instant),
        |time| format!("{time} (instant {})", failure.instant),
    )
}

pub fn values(failure: &Failure) -> String {
    failure.values.iter().map(|read| reading(read, &read.name)).join(", ")
}

/// As `past(name) = 7`. A large value on a bus is also given in hexadecimal, as waveform viewers show it.
pub fn reading(read: &Reading, name: &str) -> String {
    match &read.value {
        _ if let Some(text) = &read.text => format!("{} = {}", read.label(name), quote_text(text)),
        Value::Int(int) if read.is_bus && *int > 9999.into() => {
            format!("{} = {int} ({int:#x})", read.label(name))
        }
        value => format!("{} = {value}", read.label(name)),
    }
}

/// A name for each formula's test case. CI servers merge the cases of one class and name, which
/// hides a failure behind a pass. So a shared label gains its formula, and a repeated line a number.
fn case_names(checked: &Checked<'_>) -> Vec<String> {
    let uses = checked.entries.iter().counts_by(|entry| (&entry.point, &entry.definition.name));
    let mut taken = foldhash::HashSet::default();
    let mut names = Vec::new();
    for entry in checked.entries.iter() {
        let label = &entry.definition.name;
        let formula = entry.definition.text().split_whitespace().join(" ");
        let is_shared = uses[&(&entry.point, label)] > 1 && !label.split_whitespace().eq(formula.split(' '));
        let stem = if is_shared { format!("{label}: {formula}") } else { label.clone() };
        let mut name = stem.clone();
        let mut copy = 1;
        while !taken.insert((&entry.point, name.clone())) {
            copy += 1;
            name = format!("{stem} #{copy}");
        }
        names.push(name);
    }
    names
}

/// A test case for each formula.
pub fn junit(out: &mut dyn Write, checked: &Checked<'_>) -> io::Result<()> {
    let counts = format!(
        r#"tests="{}" failures="{}" errors="0" skipped="{}""#,
        checked.entries.len(),
        checked.broken(Severity::Error),
        checked.untested()
    );
    writeln!(
        out,
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"mangrove\" {counts}>\n  <testsuite name=\"mangrove check\" {counts}>"
    )?;
    let by_entry = checked.violations.iter().into_group_map_by(|violation| violation.entry);
    for (index, (entry, name)) in checked.entries.iter().zip(case_names(checked)).enumerate() {
        let class = markup(entry.point.as_deref().unwrap_or("invariants"));
        write!(out, "    <testcase classname=\"{class}\" name=\"{}\"", markup(&name))?;
        match by_entry.get(&index) {
            Some(violations) => {
                let Violation { trace, first, .. } = violations[0];
                let message = markup(&format!("fails in {trace} at {}: {}", when(first), values(first)));
                let details = violations
                    .iter()
                    .map(|violation| describe(violation).lines().map(markup).join("\n"))
                    .join("\n");
                let element = match violations[0].severity {
                    Severity::Error => {
                        format!("<failure type=\"violation\" message=\"{message}\">{details}</failure>")
                    }
                    Severity::Warning => format!("<system-out>{details}</system-out>"),
                };
                writeln!(out, ">\n      {element}\n    </testcase>")?;
            }
            None if checked.support[index] == 0 => writeln!(
                out,
                ">\n      <skipped message=\"no instant has all its values known\"/>\n    </testcase>"
            )?,
            None => writeln!(out, "/>")?,
        }
    }
    writeln!(out, "  </testsuite>\n</testsuites>")
}
