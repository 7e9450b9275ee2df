//! The result of `check` for a person: each event, earliest first.

use std::io::{self, Write};

use itertools::Itertools;

use crate::check::{Alike, Checked, Event, Failure, IdleRun, Moment, Reading, Severity, Violation};
use crate::inert;
use crate::report::{counted, grouped};
use crate::template::syntax::{MOST_IN_DECIMAL, quote_text};
use crate::value::Value;

/// How many of the traces that fail alike are named.
const TRACES_NAMED: usize = 5;

/// The first `shown` violations, which are the nearest to their cause, and the totals.
pub fn text(out: &mut dyn Write, checked: &Checked<'_>, shown: usize) -> io::Result<()> {
    let events = checked.events();
    write_alike(out, &Alike::among(&events), shown)?;
    let mut room = shown;
    for event in &events {
        if room == 0 {
            break;
        }
        if event.violations.len() > 1 {
            writeln!(out, "{}\n", inert::line(&heading(event)))?;
        }
        for (_, violation) in event.violations.iter().take(room) {
            writeln!(out, "{}\n", describe(violation))?;
            room -= 1;
        }
    }
    if let hidden @ 1.. = checked.violations.len().saturating_sub(shown) {
        let hidden = grouped(hidden as u64);
        writeln!(out, "and {hidden} more; -o FILE (.txt, .json, .xml, .html) saves them all")?;
    }
    if !checked.never_fired.is_empty() {
        let count = counted(checked.never_fired.len() as u64, "formula");
        writeln!(out, "{count} held without firing; --format json lists the guards that were never true")?;
    }
    writeln!(out, "{}", summary(checked))
}

fn write_alike(out: &mut dyn Write, groups: &[Alike<'_>], shown: usize) -> io::Result<()> {
    let failing: usize = groups.iter().map(|group| group.traces.len()).sum();
    if failing < 2 {
        return Ok(());
    }
    writeln!(out, "{} fail, in {}:", counted(failing as u64, "trace"), counted(groups.len() as u64, "way"))?;
    for Alike { formula, traces } in groups.iter().take(shown) {
        let mut named = traces.iter().take(TRACES_NAMED).join(", ");
        if let more @ 1.. = traces.len().saturating_sub(TRACES_NAMED) {
            named += &format!(" and {} more", grouped(more as u64));
        }
        let count = grouped(traces.len() as u64);
        writeln!(
            out,
            "  {count} first at {}\n    {}",
            inert::line(&on_one_line(formula)),
            inert::line(&named)
        )?;
    }
    writeln!(out)
}

fn heading(event: &Event<'_>) -> String {
    let Violation { trace, first, .. } = event.first();
    let count = counted(event.violations.len() as u64, "invariant");
    let mut heading = format!("== {count} break together in {trace}, from {}", when(&first.at));
    if !event.scope.is_empty() {
        heading += &format!(", in {}", event.scope);
    }
    if !event.shared.is_empty() {
        let prefix = format!("{}.", event.scope);
        let local = |&(name, readers): &(&str, usize)| {
            format!("{} ({readers})", name.strip_prefix(&prefix).unwrap_or(name))
        };
        heading += &format!("; they share {}", event.shared.iter().map(local).join(", "));
    }
    heading
}

pub fn idle_run(IdleRun { trace, fired, guards }: &IdleRun) -> String {
    format!(
        "{trace} tests little of the list: it fires {} of the {} guards that the mined runs fired",
        grouped(*fired as u64),
        grouped(*guards as u64)
    )
}

pub fn summary(checked: &Checked<'_>) -> String {
    let mut totals = format!("{} violated", grouped(checked.broken(Severity::Error) as u64));
    if let count @ 1.. = checked.broken(Severity::Warning) {
        totals += &format!(", {}", counted(count as u64, "warning"));
    }
    if let count @ 1.. = checked.broken(Severity::Waived) {
        totals += &format!(", {} waived", grouped(count as u64));
    }
    format!(
        "{totals}, {} held, {} untested",
        grouped(checked.held() as u64),
        grouped(checked.untested() as u64)
    )
}

/// The formula, then where and how often it fails, on lines of their own.
pub fn describe(violation: &Violation) -> String {
    let Violation { formula, trace, first, count, failures, .. } = violation;
    let label = violation.name.as_ref().map_or_else(String::new, |name| format!("{name}: "));
    let point = violation.point.as_ref().map_or_else(String::new, |point| format!(", at {point}"));
    let mut lines = vec![format!("{}: {label}{}", verdict(violation.severity), on_one_line(formula))];
    if failures.is_empty() {
        lines.push(format!("  {} in {trace}{point}, first at {}", counted(*count, "time"), when(&first.at)));
        lines.push(format!("  {}", values(first)));
        lines.push(match &violation.last_right {
            Some(moment) => format!("  last right at {}", when(moment)),
            None => "  wrong from its first test".to_owned(),
        });
    } else {
        lines.push(format!("  {} in {trace}{point}", counted(*count, "time")));
        lines.extend(
            failures.iter().map(|failure| format!("  at {}: {}", when(&failure.at), values(failure))),
        );
        let more = count - failures.len() as u64;
        lines
            .extend((more > 0).then(|| format!("  and {} more; --list N lists more of them", grouped(more))));
    }
    lines.iter().map(|line| inert::line(line)).join("\n")
}

pub fn verdict(severity: Severity) -> &'static str {
    match severity {
        Severity::Error => "violated",
        Severity::Warning => "warning",
        Severity::Waived => "waived",
    }
}

pub fn on_one_line(formula: &str) -> String {
    formula.lines().map(str::trim).join(" ")
}

pub fn when(Moment { instant, time }: &Moment) -> String {
    time.as_ref().map_or_else(|| format!("instant {instant}"), |time| format!("{time} (instant {instant})"))
}

pub fn values(failure: &Failure) -> String {
    failure.values.iter().map(|read| reading(read, &read.name)).join(", ")
}

/// As `past(name) = 7`.
pub fn reading(read: &Reading, name: &str) -> String {
    format!("{} = {}", read.label(name), value(read))
}

/// A large value on a bus is also given in hexadecimal, as waveform viewers show it.
pub fn value(read: &Reading) -> String {
    match &read.value {
        _ if let Some(text) = &read.text => quote_text(text),
        Value::Int(int) if read.is_bus && *int > MOST_IN_DECIMAL.into() => format!("{int} ({int:#x})"),
        value => value.to_string(),
    }
}
