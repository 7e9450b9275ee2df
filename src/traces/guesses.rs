//! Settles the options that take a look at a trace: `auto`, and the domains of several clocks.

use itertools::Itertools;

use crate::error::{Result, bail};
use crate::job::{Job, Sampling};
use crate::preview::{AUTO, Domains, Preview};
use crate::read::Input;

/// Replaces each `auto` by its choice, so that a list saves that. Gives a line on each choice, and the domains
/// if there are several clocks.
pub fn settle(
    job: &Job,
    inputs: &[Input],
    sampling: &mut Sampling,
) -> Result<(Vec<String>, Option<Domains>)> {
    let Sampling { read, reset, .. } = sampling;
    read.clocks = read.clocks.iter().unique().cloned().collect();
    let purpose = match (&read.clocks[..], reset.as_deref()) {
        ([only], _) if only == AUTO => "--clock auto",
        ([_, _, ..], _) => "a second --clock",
        _ if !read.domain.is_empty() => bail!("--domain chooses among several clocks; give --clock for each"),
        (_, Some(AUTO)) => "--reset auto",
        _ => return Ok((Vec::new(), None)),
    };
    let preview = Preview::read(job, inputs, read, purpose)?;
    let guesses = !preview.has_signal(AUTO);

    let mut choices = Vec::new();
    if guesses && read.clocks == [AUTO] {
        read.clocks = preview.clocks()?;
        choices.push(format!("--clock auto chose {}", read.clocks.join(" and ")));
    }
    if let Some(reset) = reset.as_mut().filter(|reset| guesses && *reset == AUTO) {
        *reset = preview.reset()?;
        choices.push(format!("--reset auto chose {reset}"));
    }
    let domains = (read.clocks.len() > 1).then(|| preview.domains(&read.clocks, &read.domain));
    Ok((choices, domains.transpose()?))
}

pub fn warnings(domains: &Domains) -> Vec<String> {
    const NAMED: usize = 4;
    let mut warnings = Vec::new();
    // A signal that changes with two clocks would show the ratio of their periods, and not the design.
    if !domains.between.is_empty() {
        let more = if domains.between.len() > NAMED { ", …" } else { "" };
        warnings.push(format!(
            "left out the signals that keep step with no one clock; --domain GLOB=CLOCK mines them: {}{more}",
            domains.between.iter().take(NAMED).join(", ")
        ));
    }
    if let Some([a, b]) = &domains.locked {
        warnings.push(format!(
            "`{a}` and `{b}` keep step, so a signal may be put with the wrong one; --domain GLOB=CLOCK settles that"
        ));
    }
    warnings
}
