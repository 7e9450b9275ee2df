//! Takes the members that fail out of a family.

use itertools::Itertools;

use super::{Broken, with_body};
use crate::error::Result;
use crate::template::Template;
use crate::template::syntax::{Function, Head, build};
use crate::traces::Recording;

pub fn shrunk(_: Recording<'_>, lines: &[&Broken<'_>]) -> Result<Vec<Option<Template>>> {
    Ok(lines.iter().map(|line| without_failures(line)).collect())
}

fn without_failures(line: &Broken<'_>) -> Option<Template> {
    let family = line.formula.expr.body();
    let failed = line.violations.iter().flat_map(|violation| violation.members.iter().copied()).unique();
    let (left_out, fewest) = match family.head {
        Head::Call(Function::Stable | Function::Known) => (failed.collect(), 1),
        Head::Call(Function::Onehot0) if family.args.len() > 2 => {
            let pairs = (0..family.args.len()).array_combinations().collect_vec();
            (culprits(failed.map(|member| pairs[member]).collect()), 2)
        }
        _ => return None,
    };
    let kept = family.args.iter().enumerate().filter(|(place, _)| !left_out.contains(place));
    let kept = kept.map(|(_, member)| member.clone()).collect_vec();
    let formula = |kept| with_body(&line.formula.expr, build::node(family.head.clone(), kept));
    (kept.len() >= fewest).then(|| line.formula.with(formula(kept)))
}

/// Few flags among which is one of each pair that were high together. The one in most pairs goes first.
fn culprits(mut pairs: Vec<[usize; 2]>) -> Vec<usize> {
    let mut culprits = Vec::new();
    while let Some((flag, _)) =
        pairs.iter().flatten().copied().counts().into_iter().max_by_key(|&(flag, count)| (count, flag))
    {
        pairs.retain(|pair| !pair.contains(&flag));
        culprits.push(flag);
    }
    culprits
}
