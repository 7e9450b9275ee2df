//! Where a formula may hold text, as in `state == "IDLE"`.
//!
//! A text is lowered to its integer code, which says nothing but which text it is. So it may only be tested
//! for equality with another text: by `==`, `!=`, `in`, `stable` and `inorder`, directly or through `past`,
//! `last` and `?:`.

use std::sync::Arc;

use itertools::Itertools;

use super::syntax::{Expr, Fault, Function, Head, Infix};
use crate::trace::Texts;

const NO_NUMBER: &str = "this is text, which only `==`, `!=`, `in` and `stable` take, and only beside text; \
    `--text GLOB` reads a signal's values as text even if they look like numbers";

/// The values of a formula, sorted by what is done with them.
#[derive(Default)]
pub struct Uses<'a> {
    /// For each test of equality, the values that it may compare.
    pub compared: Vec<Vec<&'a Expr>>,
    /// Those that must be booleans or numbers.
    computed: Vec<&'a Expr>,
}

impl<'a> Uses<'a> {
    pub fn of(formula: &'a Expr) -> Self {
        let mut uses = Self::default();
        uses.visit(formula, None);
        uses
    }

    /// `test` is the position of the test of equality that takes the value of `expr`, if one does.
    fn visit(&mut self, expr: &'a Expr, test: Option<usize>) {
        let passes_on = |place: usize| match expr.head {
            Head::Call(Function::Past | Function::Last) => place == 0,
            Head::Conditional => place > 0,
            _ => false,
        };
        if !(0..expr.args.len()).any(passes_on) {
            test.map_or(&mut self.computed, |test| &mut self.compared[test]).push(expr);
        }
        let is_queue = expr.head == Head::Call(Function::Inorder);
        let shared = (compares(expr) || is_queue).then(|| self.new_test());
        for (place, operand) in expr.args.iter().enumerate() {
            let inner = match expr.head {
                _ if passes_on(place) => test,
                Head::Call(Function::Stable | Function::Known) => Some(self.new_test()),
                _ if is_queue && place % 2 == 0 => None,
                _ => shared,
            };
            self.visit(operand, inner);
        }
    }

    fn new_test(&mut self) -> usize {
        self.compared.push(Vec::new());
        self.compared.len() - 1
    }
}

fn compares(expr: &Expr) -> bool {
    matches!(expr.head, Head::Infix(Infix::Equal | Infix::NotEqual) | Head::In)
}

/// Which of a formula's variables may be bound to text.
#[derive(Clone, Debug)]
pub struct TextRules {
    /// For each variable, a label that it shares with all that it is compared with, directly or not.
    labels: Vec<usize>,
    /// The labels of the formula's own numbers and texts.
    number: usize,
    text: usize,
}

impl TextRules {
    pub fn of(formula: &Expr, variables: usize) -> Self {
        let number = variables;
        let text = variables + 1;
        // A mined constant has no label: it becomes whatever it is compared with.
        let place = |value: &&Expr| match value.head {
            Head::Variable(variable) => Some(variable),
            Head::Text(_) => Some(text),
            Head::Constant(_) => None,
            _ => Some(number),
        };
        let uses = Uses::of(formula);
        let compared = uses.compared.iter().flat_map(|test| test.iter().filter_map(place).tuple_windows());
        let computed = uses.computed.iter().filter_map(place).map(|place| (place, number));

        let mut labels = (0..=text).collect_vec();
        for (a, b) in compared.chain(computed) {
            let [old, new] = [labels[a], labels[b]];
            if old != new {
                labels.iter_mut().filter(|label| **label == old).for_each(|label| *label = new);
            }
        }
        Self { number: labels[number], text: labels[text], labels }
    }

    /// Whether the formula itself lets a variable be text, or be none.
    pub fn allows(&self, variable: usize, is_text: bool) -> bool {
        self.labels[variable] != if is_text { self.number } else { self.text }
    }

    /// Whether two variables must both be text if one is.
    pub fn ties(&self, a: usize, b: usize) -> bool {
        self.labels[a] == self.labels[b]
    }

    /// Whether a binding keeps all the rules, given for each variable whether it is text.
    pub fn admit(&self, is_text: &[bool]) -> bool {
        let keeps = |(variable, &own): (usize, &bool)| {
            self.allows(variable, own)
                && is_text.iter().enumerate().all(|(other, &its)| its == own || !self.ties(variable, other))
        };
        is_text.iter().enumerate().all(keeps)
    }
}

/// Fails if a formula treats text as a number. `is_text` has each variable's answer, if that is known.
pub fn check(formula: &Expr, is_text: &[Option<bool>]) -> Result<(), Fault> {
    let holds_text = |node: &&Expr| match node.head {
        Head::Text(_) => true,
        Head::Variable(variable) => is_text[variable] == Some(true),
        _ => false,
    };
    let mut texts = formula.walk().filter(holds_text).peekable();
    if texts.peek().is_none() {
        return Ok(());
    }
    let rules = TextRules::of(formula, is_text.len());
    let numbers = is_text.iter().positions(|&is_text| is_text == Some(false));
    let numbers = numbers.map(|variable| rules.labels[variable]).chain([rules.number]).collect_vec();
    let label = |node: &Expr| match node.head {
        Head::Variable(variable) => rules.labels[variable],
        _ => rules.text,
    };
    // All written texts share a label, so one that is itself beside a number is the better culprit.
    let uses = Uses::of(formula);
    let is_number = |node: &&Expr| match node.head {
        Head::Variable(variable) => is_text[variable] == Some(false),
        Head::Text(_) | Head::Constant(_) => false,
        _ => true,
    };
    let mixed = uses.compared.iter().filter(|test| test.iter().any(is_number)).flatten();
    let plainly_wrong = mixed.chain(&uses.computed).copied().find(holds_text);
    let culprit = plainly_wrong.or_else(|| texts.find(|node| numbers.contains(&label(node))));
    culprit.map_or(Ok(()), |culprit| culprit.fault(NO_NUMBER))
}

/// The formula with each value that is compared with an enumeration written as that enumeration's text.
///
/// Mining gives codes for its constants. A person may write `"IDLE"` for the state that Amaranth dumps with
/// its number, as `IDLE/0`. `texts` are those of a variable that is an enumeration.
pub fn spelled<'t>(formula: &Arc<Expr>, texts: &impl Fn(usize) -> Option<&'t Texts>) -> Arc<Expr> {
    let of_variable =
        |node: &Expr| if let Head::Variable(variable) = node.head { texts(variable) } else { None };
    if !formula.walk().any(|node| of_variable(node).is_some()) {
        return formula.clone();
    }
    let mut args = formula.args.iter().map(|arg| spelled(arg, texts)).collect_vec();
    if compares(formula) {
        let uses = Uses::of(formula);
        let known = uses.compared[0].iter().filter_map(|value| of_variable(value)).collect_vec();
        let is_mined_set = formula.head == Head::In && matches!(args[1].head, Head::Literal(_));
        for arg in &mut args {
            if let Some(text) = text_for(arg, &known) {
                *arg = arg.with(Head::Text(text.into()), Vec::new());
            }
        }
        if is_mined_set && !known.is_empty() {
            args[1..]
                .sort_by_key(|arg| if let Head::Text(text) = &arg.head { Some(text.clone()) } else { None });
        }
    }
    formula.with(formula.head.clone(), args)
}

fn text_for<'t>(value: &Expr, known: &[&'t Texts]) -> Option<&'t str> {
    match &value.head {
        Head::Literal(code) => known.iter().find_map(|texts| texts.get(code)),
        Head::Text(name) if !known.iter().any(|texts| texts.contains(name)) => {
            let is_numbered_name = |text: &&str| {
                text.rsplit_once('/')
                    .is_some_and(|(stem, number)| stem == &**name && number.parse::<u64>().is_ok())
            };
            known.iter().flat_map(|texts| texts.iter()).filter(is_numbered_name).all_equal_value().ok()
        }
        _ => None,
    }
}
