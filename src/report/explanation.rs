//! The answer of `explain`, as sentences and as JSON.

use std::io::{self, Write};

use itertools::Itertools;
use serde::Serialize;

use super::violations::{JsonViolation, values, when};
use super::{counted, grouped};
use crate::check::Violation;
use crate::explain::{Explanation, Obstacle, Part, Spelled, Standing};
use crate::inert;
use crate::score::Shortfall;

/// The lines that the text lists under one sentence, at most.
const LISTED: usize = 12;

/// A sentence, and the lines that are listed under it.
type Paragraph = (String, Vec<String>);

pub fn text(out: &mut dyn Write, explanation: &Explanation) -> io::Result<()> {
    let paragraphs = match explanation {
        Explanation::Fails(violations) => violations.iter().map(failure).collect(),
        Explanation::Untested => {
            vec![("It was never tested: at no instant are all its values known.".into(), vec![])]
        }
        Explanation::Holds { support, parts } => {
            let holds = (format!("It holds, tested at {}.", counted(*support, "instant")), vec![]);
            std::iter::once(holds).chain(parts.iter().flat_map(standing)).collect()
        }
    };
    for (sentence, items) in paragraphs {
        writeln!(out, "{}", inert::line(&sentence))?;
        items.iter().try_for_each(|item| writeln!(out, "  {}", inert::line(item)))?;
    }
    Ok(())
}

fn failure(Violation { trace, point, first, count, .. }: &Violation) -> Paragraph {
    let point = point.as_ref().map_or_else(String::new, |point| format!(", at {point}"));
    (
        format!("It fails {} in {trace}{point}, first at {}:", counted(*count, "time"), when(&first.at)),
        vec![values(first)],
    )
}

fn standing(Part { point, members, standing }: &Part) -> Vec<Paragraph> {
    let subject = match &members[..] {
        [] => "It".to_owned(),
        [only] => format!("Its member {}", only.short),
        [first, more @ ..] => format!("Its member {}, like {} more,", first.short, more.len()),
    };
    let is =
        point.as_ref().map_or_else(|| format!("{subject} is"), |point| format!("{subject} is, at {point},"));
    match standing {
        Standing::Reported { rank, of, line, given } => {
            let place = (
                format!("{is} reported, as number {rank} of {}:", grouped(*of as u64)),
                vec![line.short.clone()],
            );
            let given = (!given.is_empty()).then(|| ("That says the same, given:".to_owned(), listed(given)));
            std::iter::once(place).chain(given).collect()
        }
        Standing::Implied(by) if !by.is_empty() => {
            vec![(format!("{is} left out because it follows from:"), listed(by))]
        }
        other => vec![(format!("{is} left out {}.", reason(other).unwrap_or_default()), vec![])],
    }
}

fn listed(lines: &[Spelled]) -> Vec<String> {
    let more =
        lines.len().checked_sub(LISTED).filter(|&more| more > 0).map(|more| format!("and {more} more"));
    lines.iter().take(LISTED).map(|line| line.short.clone()).chain(more).collect()
}

/// Completes "It is left out …". `None` if lines of the list are the answer.
fn reason(standing: &Standing) -> Option<String> {
    let times = |count: f64| counted(count as u64, "time");
    Some(match standing {
        Standing::Reported { .. } => return None,
        Standing::Implied(by) => by.is_empty().then(|| "because it is true of any values".to_owned())?,
        Standing::NoTemplate => "because no template has its form; give it to -t, or to `check`".into(),
        Standing::Weak(shortfall) => {
            let cause = match *shortfall {
                Shortfall::Chance { found, needed } => {
                    format!(
                        "chance alone would have broken it about {}, and {} are needed",
                        times(found),
                        needed.ceil()
                    )
                }
                Shortfall::Occasions { found, needed } => {
                    format!(
                        "it was put to the test on {}, and {needed} are needed",
                        counted(found as u64, "separate occasion")
                    )
                }
                Shortfall::IdleSignal => "one of its signals hardly changes where it is tested".into(),
                Shortfall::RestatesEquality => {
                    "two of its numbers are nearly always equal where it is tested".into()
                }
                Shortfall::RareValue { arrivals } => {
                    format!("its rarest value was reached only {}", times(arrivals))
                }
                Shortfall::ClockRatio => {
                    let cause = "it tells how a value from another clock moves, which changes with the clocks' periods";
                    return Some(format!("because {cause}"));
                }
                Shortfall::Crowded { found, needed } => format!(
                    "it has {}, and so many rules hold on these signals that the list has room only for those \
                     with {}",
                    found.floor(),
                    needed.ceil()
                ),
                Shortfall::BriefConstant => {
                    "its signal has one value, and is known at too few instants".into()
                }
            };
            format!("for too little evidence: {cause}")
        }
        Standing::NotSearched(obstacle) => match obstacle {
            Obstacle::NotSelected(signal) => {
                format!(
                    "because --scope, --signals or --exclude leaves out {signal}, or it is on another clock"
                )
            }
            Obstacle::InSubroutine(signal) => {
                format!("because {signal} is a variable of a function or a task")
            }
            Obstacle::FarApart => {
                "because no one instance names all its signals; --across-scopes searches for it".into()
            }
            Obstacle::Widths => "because its numbers differ in width; --across-scopes searches for it".into(),
            Obstacle::NotNeighbours => {
                "because in so large an instance its signals are not near each other, by name or by their changes; \
                 --across-scopes searches for it"
                    .into()
            }
            Obstacle::EqualSignals(a, b) => {
                format!("because {a} and {b} are equal throughout, and are mined as one")
            }
            Obstacle::Incomparable => {
                "because the declarations say that its signals are not comparable".into()
            }
            Obstacle::FixedByConditions => "because --reset or --when makes it true".into(),
        },
    })
}

#[derive(Serialize)]
struct Report<'a> {
    format: &'static str,
    version: u32,
    #[serde(flatten)]
    answer: Answer<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    support: Option<u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    violations: Vec<JsonViolation<'a>>,
    /// Present if the members of a family, or the program points, have different answers.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    parts: Vec<Answer<'a>>,
}

#[derive(Clone, Default, Serialize)]
struct Answer<'a> {
    fate: Fate,
    #[serde(skip_serializing_if = "Option::is_none")]
    point: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    members: Vec<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rank: Option<usize>,
    /// The line at that rank.
    #[serde(skip_serializing_if = "Option::is_none")]
    formula: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    given: Vec<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    by: Option<Vec<&'a str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
}

/// From best to worst.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
enum Fate {
    Reported,
    Implied,
    Weak,
    NotSearched,
    NoTemplate,
    #[default]
    Untested,
    Fails,
}

pub fn json(out: &mut dyn Write, explanation: &Explanation) -> io::Result<()> {
    let mut report = Report {
        format: "mangrove-explain",
        version: 1,
        answer: Answer::default(),
        support: None,
        violations: Vec::new(),
        parts: Vec::new(),
    };
    match explanation {
        Explanation::Untested => {}
        Explanation::Fails(violations) => {
            report.answer.fate = Fate::Fails;
            report.violations = violations.iter().map(JsonViolation::of).collect();
        }
        Explanation::Holds { support, parts } => {
            let answers = parts.iter().map(answer).collect_vec();
            report.support = Some(*support);
            report.answer = overall(&answers);
            report.parts = if answers.len() > 1 { answers } else { Vec::new() };
        }
    }
    super::json::document(out, &report)
}

fn answer(part: &Part) -> Answer<'_> {
    let in_full = |lines| -> Vec<&str> { <[Spelled]>::iter(lines).map(|line| &*line.full).collect() };
    let mut answer = Answer {
        point: part.point.as_deref(),
        members: in_full(&part.members),
        reason: reason(&part.standing),
        ..Answer::default()
    };
    answer.fate = match &part.standing {
        Standing::Reported { rank, line, given, .. } => {
            answer.rank = Some(*rank);
            answer.formula = Some(&line.full);
            answer.given = in_full(given);
            Fate::Reported
        }
        Standing::Implied(by) => {
            answer.by = Some(in_full(by));
            Fate::Implied
        }
        Standing::Weak(_) => Fate::Weak,
        Standing::NotSearched(_) => Fate::NotSearched,
        Standing::NoTemplate => Fate::NoTemplate,
    };
    answer
}

/// The worst part speaks for the whole. A family whose members are in several lines follows from those.
fn overall<'a>(parts: &[Answer<'a>]) -> Answer<'a> {
    let worst = parts.iter().rev().max_by_key(|part| part.fate).cloned().unwrap_or_default();
    let of_its_point = parts.iter().filter(|part| part.point == worst.point).collect_vec();
    let is_one_line = worst.fate == Fate::Reported && of_its_point.iter().all(|part| part.rank == worst.rank);
    if is_one_line {
        let given = of_its_point.iter().flat_map(|part| &part.given).copied().unique().collect();
        return Answer { members: Vec::new(), given, ..worst };
    }
    if worst.fate > Fate::Implied || of_its_point.len() == 1 {
        return Answer { members: Vec::new(), ..worst };
    }
    let lines = of_its_point
        .iter()
        .flat_map(|part| part.formula.iter().chain(&part.given).chain(part.by.iter().flatten()));
    Answer {
        fate: Fate::Implied,
        point: worst.point,
        by: Some(lines.copied().unique().collect()),
        ..Answer::default()
    }
}
