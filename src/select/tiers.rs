//! Chooses the firm lines of a list: the few for each signal that a good run is least likely to break.

use foldhash::HashMap;

use crate::list::Invariant;
use crate::policy::firm::*;
use crate::schema::SignalId;
use crate::template::syntax::{Function, Head};
use crate::tier::Tier;

/// Gives each of `lines`, which are in the order of their ranks, its tier. `risks` are the chances that a new
/// run breaks them, where those are known.
pub fn assign_tiers(lines: &mut [Invariant], risks: &[Option<f64>]) {
    let mut firm_lines: HashMap<SignalId, usize> = HashMap::default();
    for (line, &risk) in lines.iter_mut().zip(risks) {
        let taken = firm_lines.entry(subject(line)).or_default();
        let is_firm = *taken < LINES_OF_A_SIGNAL && is_safe(line, risk);
        *taken += usize::from(is_firm);
        line.tier = Some(if is_firm { Tier::Firm } else { Tier::Tentative });
    }
}

/// The signal that a line is about: the first of its body.
fn subject(line: &Invariant) -> SignalId {
    line.signals[line.wording.expr.body().variables().next().unwrap_or(0)]
}

fn is_safe(line: &Invariant, risk: Option<f64>) -> bool {
    let expr = &line.wording.expr;
    let calls = |function: Function| expr.walk().any(|node| node.head == Head::Call(function));
    let has_margin =
        expr.walk().any(|node| node.head == Head::Window && node.args[0].head != node.args[1].head);
    // A family's evidence is the sum of its members', and that of `inorder` counts whole words that matched.
    let mentions = expr.walk().filter(|node| matches!(node.head, Head::Variable(_))).count();
    let shares = if calls(Function::Inorder) { 1 } else { mentions.saturating_sub(1).max(1) };
    let evidence = line.evidence.unwrap_or(0.0) / shares as f64;
    if expr.head == Head::Call(Function::Known) || calls(Function::AfterReset) {
        return true;
    }
    !has_margin && evidence >= EVIDENCE && risk.is_none_or(|risk| risk <= RISK)
}
