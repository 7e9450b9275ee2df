//! The result of `check` as JUnit XML.

use std::io::{self, Write};

use itertools::Itertools;

use super::text::{describe, values, when};
use crate::check::{Checked, Severity, Violation};
use crate::inert::markup;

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
                let message = markup(&format!("fails in {trace} at {}: {}", when(&first.at), values(first)));
                let details = violations
                    .iter()
                    .map(|violation| describe(violation).lines().map(markup).join("\n"))
                    .join("\n");
                let element = match violations[0].severity {
                    Severity::Error => {
                        format!("<failure type=\"violation\" message=\"{message}\">{details}</failure>")
                    }
                    Severity::Warning | Severity::Waived => format!("<system-out>{details}</system-out>"),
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
