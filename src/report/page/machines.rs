//! Finds the state machines that a list describes, from the shapes of its formulas alone.
//!
//! A list in text form names no templates, and a person may have written it. So a machine is any signal of
//! which the list says where some of its values lead.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Serialize;

use super::document::text;
use crate::list::Invariant;
use crate::policy::learn::MOST_STATES;
use crate::schema::{Schema, SignalId, Speller};
use crate::template::syntax::build::{self, Tree};
use crate::template::syntax::{Expr, Function, Head, Infix, Pattern};
use crate::value::{Int, Value};

#[derive(Serialize)]
pub struct Machine {
    /// The register, as formulas spell it.
    name: String,
    point: Option<String>,
    states: Vec<String>,
    /// The position of the one that a reset leaves, if the list says.
    initial: Option<usize>,
    steps: Vec<Step>,
    /// The positions of the rows that it is drawn from.
    rows: Vec<usize>,
}

/// What one row says of one pair of states.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Step {
    /// Positions among the states. With no `from`, it is taken from any state.
    from: Option<usize>,
    to: usize,
    /// The rest of the guard.
    condition: Option<String>,
    /// Whether the row only names `to` as one of several states that may come next.
    is_choice: bool,
    row: usize,
}

/// A value of a register. Numbers are ordered by value, and texts by the alphabet.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct State {
    number: Option<Int>,
    name: String,
}

/// What a row says of a register.
enum Claim {
    /// `s in {0, 1, 2}`.
    States(Vec<State>),
    /// `after_reset() -> s == 0`.
    Starts(State),
    /// `s == 0 && go |=> s in {1, 2}`. With no state to start from, it is `go |=> s in {1, 2}`.
    Leads { from: Vec<State>, condition: Option<String>, to: Vec<State> },
}

/// The claims so far on each signal of one schema, with their rows.
#[derive(Default)]
pub struct Claims(BTreeMap<SignalId, Vec<(usize, Claim)>>);

impl Claims {
    pub fn add(&mut self, row: usize, invariant: &Invariant, speller: &Speller<'_>) {
        let spell = |part: &Expr| speller.formula(&Pattern::of(part), &invariant.signals);
        if let Some((variable, claim)) = claim_of(&invariant.wording.expr, &spell) {
            self.0.entry(invariant.signals[variable]).or_default().push((row, claim));
        }
    }

    pub fn into_machines(self, schema: &Schema, speller: &Speller<'_>) -> Vec<Machine> {
        let point = schema.point.as_deref().map(text);
        let machine = |(signal, claims): (SignalId, Vec<(usize, Claim)>)| {
            let states = claims.iter().flat_map(|(_, claim)| claim.states()).sorted().dedup().collect_vec();
            (is_machine(&claims) && states.len() <= MOST_STATES).then(|| Machine {
                name: speller.name(signal).to_owned(),
                point: point.clone(),
                states: states.iter().map(|state| state.name.clone()).collect(),
                initial: states
                    .iter()
                    .position(|state| claims.iter().any(|(_, claim)| claim.starts_in(state))),
                steps: claims.iter().flat_map(|(row, claim)| claim.steps(*row, &states)).collect(),
                rows: claims.iter().map(|(row, _)| *row).collect(),
            })
        };
        self.0.into_iter().filter_map(machine).collect()
    }
}

/// A counter has a rule for its wrap, and a data register one for its clearing. A machine has a way out of
/// two states, or a way out of one and a set of legal states.
fn is_machine(claims: &[(usize, Claim)]) -> bool {
    let exits = claims.iter().flat_map(|(_, claim)| claim.exits()).unique().count();
    let has_legal_states = claims.iter().any(|(_, claim)| matches!(claim, Claim::States(_)));
    exits + usize::from(has_legal_states) >= 2
}

impl Claim {
    fn states(&self) -> Vec<&State> {
        match self {
            Self::States(states) => states.iter().collect(),
            Self::Starts(state) => vec![state],
            Self::Leads { from, to, .. } => from.iter().chain(to).collect(),
        }
    }

    fn starts_in(&self, state: &State) -> bool {
        matches!(self, Self::Starts(own) if own == state)
    }

    /// The states that it leads out of.
    fn exits(&self) -> Vec<&State> {
        let Self::Leads { from, to, .. } = self else { return Vec::new() };
        from.iter().filter(|&from| to.iter().any(|to| to != from)).collect()
    }

    /// `states` are sorted, and hold all of its own.
    fn steps(&self, row: usize, states: &[&State]) -> Vec<Step> {
        let Self::Leads { from, condition, to } = self else { return Vec::new() };
        let position = |state: &State| states.partition_point(|&other| other < state);
        let origins =
            if from.is_empty() { vec![None] } else { from.iter().map(position).map(Some).collect() };
        let step = |(from, state): (Option<usize>, &State)| Step {
            from,
            to: position(state),
            condition: condition.clone(),
            is_choice: to.len() > 1,
            row,
        };
        origins.into_iter().cartesian_product(to).map(step).collect()
    }
}

/// Also gives the variable that is the register. `spell` writes a part of the formula.
fn claim_of(formula: &Expr, spell: &impl Fn(&Expr) -> String) -> Option<(usize, Claim)> {
    match (&formula.head, &formula.args[..]) {
        (Head::Infix(Infix::Implies), [guard, body]) if guard.head == Head::Call(Function::AfterReset) => {
            let (register, states) = membership(body)?;
            Some((variable(register)?, Claim::Starts(states.into_iter().exactly_one().ok()?)))
        }
        (&Head::Infix(op), [guard, body]) if op.is_implication() => transition(guard, op, body, spell),
        _ => {
            let (register, states) = membership(formula)?;
            Some((variable(register)?, Claim::States(states)))
        }
    }
}

/// The claim of `guard op body`, if that says where a register goes next.
fn transition(
    guard: &Tree,
    op: Infix,
    body: &Expr,
    spell: &impl Fn(&Expr) -> String,
) -> Option<(usize, Claim)> {
    // `s == 0 && go |=> …` is also written `past(s) == 0 && go -> …`, if `go` is of the later instant.
    let origin = |part: &Expr| {
        let (term, states) = membership(part)?;
        let register = match (op, &term.head, &term.args[..]) {
            (Infix::ImpliesNext, ..) => term,
            (_, Head::Call(Function::Past), [register]) => register,
            _ => return None,
        };
        Some((variable(register)?, states))
    };
    let mut parts = conjuncts(guard);
    let origins = parts.iter().map(|part| origin(part)).collect_vec();
    let origin_of =
        |register: usize| origins.iter().position(|own| own.as_ref().is_some_and(|own| own.0 == register));

    let (register, target) = match (&body.head, &body.args[..]) {
        (Head::Call(Function::Stable), members) => {
            let mut registers = members.iter().filter_map(|member| variable(member));
            (registers.find(|&register| origin_of(register).is_some())?, None)
        }
        _ => {
            let (register, states) = membership(body)?;
            (variable(register)?, Some(states))
        }
    };
    let from = match origin_of(register) {
        Some(position) => {
            parts.remove(position);
            origins[position].clone()?.1
        }
        // `busy -> s in {1, 2}` is about an output, and `s != 0 |=> …` starts from states that are not named.
        None if op == Infix::Implies || guard.variables().contains(&register) => return None,
        None => Vec::new(),
    };
    let to = match target {
        Some(states) if states.len() == 1 || !from.is_empty() => states,
        None if from.len() == 1 => from.clone(),
        _ => return None,
    };

    let condition = build::chain(Infix::And, parts).map(|rest| spell(&rest));
    let tense = if op == Infix::Implies { " (on arrival)" } else { "" };
    Some((register, Claim::Leads { from, condition: condition.map(|words| words + tense), to }))
}

/// The term and the constants of `term == 3` or `term in {1, 2}`.
fn membership(formula: &Expr) -> Option<(&Expr, Vec<State>)> {
    let (Head::Infix(Infix::Equal) | Head::In, [term, members @ ..]) = (&formula.head, &formula.args[..])
    else {
        return None;
    };
    let state = |member: &Tree| match &member.head {
        Head::Literal(Value::Int(number)) => {
            Some(State { number: Some(number.clone()), name: number.to_string() })
        }
        Head::Text(name) => Some(State { number: None, name: text(name) }),
        _ => None,
    };
    Some((term, members.iter().map(state).collect::<Option<_>>()?))
}

fn variable(term: &Expr) -> Option<usize> {
    if let Head::Variable(variable) = term.head { Some(variable) } else { None }
}

fn conjuncts(formula: &Tree) -> Vec<Tree> {
    match formula.head {
        Head::Infix(Infix::And) => formula.args.iter().flat_map(conjuncts).collect(),
        _ => vec![formula.clone()],
    }
}
