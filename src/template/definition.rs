//! A template as its file gives it, and the step that resolves its names.

use std::sync::Arc;

use itertools::Itertools;

use super::lower::position_or_push;
use super::mined::MAX_CONSTANTS;
use super::resolved::{Template, Variable};
use super::syntax::{self, Expr, Fault, Functions, Head, Source, Span};
use super::text;
use crate::error::Result;
use crate::trace::Signal;
use crate::value::{Kind, Value};

const MAX_FREE_VARIABLES: usize = 4;

/// The signals that a formula may name.
pub trait Scope {
    /// Whether `name` is, or ends, the name of some signal.
    fn knows(&self, name: &str) -> bool;
    /// The position and kind of the one signal that `name` means, or why there is none.
    fn find(&self, name: &str) -> Result<(usize, Kind), String>;
    /// The signal at a position that `find` gave, unless its type is a guess.
    fn signal(&self, _position: usize) -> Option<&Signal> {
        None
    }
}

/// A parsed line, which needs no trace yet.
#[derive(Clone, Debug)]
pub struct Definition {
    /// The label, or else the formula as written.
    pub name: String,
    pub label: Option<String>,
    pub comment: Option<String>,
    expr: Arc<Expr>,
    span: Span,
    source: Arc<Source>,
}

/// What a name or a selection of bits may stand for.
#[derive(Clone, Copy, PartialEq)]
enum Meaning {
    Boolean(u32),
    Number(u32),
    Signal(usize, Kind),
}

impl Definition {
    /// Every line of `text`, which messages call `origin`.
    pub fn parse(origin: &str, text: String, functions: &mut Functions) -> Result<Vec<Self>> {
        let source = Arc::new(Source { name: origin.to_owned(), text });
        let lines = syntax::parse(&source.text, functions).map_err(|fault| source.error(fault))?;
        let define = |line: syntax::Line| {
            let syntax::Line { label, expr, span, comment } = line;
            let name = label.clone().unwrap_or_else(|| source.text[span.start..span.end].to_owned());
            Self { name, label, comment, expr, span, source: source.clone() }
        };
        Ok(lines.into_iter().map(define).collect())
    }

    /// `text` as exactly one formula.
    pub fn parse_one(origin: &str, text: &str, functions: &mut Functions) -> Result<Self> {
        let one = Self::parse(origin, text.to_owned(), functions)?.into_iter().exactly_one();
        one.map_err(|_| crate::error::Error::new(format!("{origin}: expected one formula")))
    }

    /// The names that may be signals', so that a reader can load them.
    pub fn signal_names(&self) -> impl Iterator<Item = String> {
        self.expr.walk().filter(|node| reserved(node).is_none()).filter_map(spelled_name)
    }

    /// The names as written, without any bits selected from them.
    pub fn plain_names(&self) -> impl Iterator<Item = String> {
        self.expr
            .walk()
            .filter(|node| node.args.is_empty() && reserved(node).is_none())
            .filter_map(spelled_name)
    }

    /// The formula, with its names not yet resolved.
    pub fn expr(&self) -> &Expr {
        &self.expr
    }

    /// Where the formula lies in the text that it was parsed from.
    pub fn span(&self) -> Span {
        self.span
    }

    /// Gives signals the names that `rename` has for them. [`Definition::text`] stays as it was written.
    pub fn rename(&mut self, rename: impl Fn(&str) -> Option<String>) {
        self.expr = self.expr.substitute(|node| match &node.head {
            Head::Name { text, quoted } => {
                let text = rename(text)?;
                let quoted = *quoted || syntax::quote(&text, false) != text;
                Some(node.with(Head::Name { text, quoted }, Vec::new()))
            }
            _ => None,
        });
    }

    /// The formula as written.
    pub fn text(&self) -> &str {
        &self.source.text[self.span.start..self.span.end]
    }

    /// Fails if the formula holds `bVar0` or the like, as only a template may.
    pub fn require_concrete(&self) -> Result<()> {
        match self.expr.walk().find(|node| reserved(node).is_some()) {
            Some(node) => Err(self.source.error(Fault::new(
                node.span,
                "only a template may hold this; name a signal or give a value",
            ))),
            None => Ok(()),
        }
    }

    /// Whether it writes some number in hexadecimal.
    pub fn has_hexadecimal(&self) -> bool {
        self.text().contains("0x")
    }

    pub fn resolve(&self, scope: &dyn Scope, tolerance: f64) -> Result<Template> {
        self.try_resolve(scope, tolerance).map_err(|fault| self.source.error(fault))
    }

    fn try_resolve(&self, scope: &dyn Scope, tolerance: f64) -> Result<Template, Fault> {
        let (mut meanings, mut constants) = (Vec::new(), Vec::new());
        let numbered = self.expr.rewrite(&mut |node| {
            let meaning = match (reserved(node), spelled_name(node)) {
                (Some(("const", number)), _) => {
                    let index = position_or_push(&mut constants, number);
                    if index == MAX_CONSTANTS {
                        return node.fault(format!("a template may hold {MAX_CONSTANTS} mined constants"));
                    }
                    return Ok(Some(node.with(Head::Constant(index), vec![])));
                }
                (Some(("bVar", number)), _) => Meaning::Boolean(number),
                (Some((_, number)), _) => Meaning::Number(number),
                (None, Some(name)) if node.args.is_empty() || scope.knows(&name) => {
                    let (signal, kind) = scope.find(&name).or_else(|cause| node.fault(cause))?;
                    Meaning::Signal(signal, kind)
                }
                _ => return Ok(None),
            };
            let index = position_or_push(&mut meanings, meaning);
            if meanings.iter().filter(|meaning| !matches!(meaning, Meaning::Signal(..))).count()
                > MAX_FREE_VARIABLES
            {
                return node.fault(format!("a template may hold {MAX_FREE_VARIABLES} variables"));
            }
            Ok(Some(node.with(Head::Variable(index), vec![])))
        })?;
        if meanings.is_empty() {
            return self.expr.fault("this reads no signal");
        }

        let ordered = in_numbered_order(&meanings);
        let expr = numbered.substitute(|node| match node.head {
            Head::Variable(index) => Some(
                node.with(Head::Variable(ordered.iter().position(|each| *each == meanings[index])?), vec![]),
            ),
            _ => None,
        });
        let expr = with_checked_texts(&expr, &ordered, scope)?;
        let variables = ordered.into_iter().map(|meaning| match meaning {
            Meaning::Boolean(_) => Variable::Boolean,
            Meaning::Number(_) => Variable::Number,
            Meaning::Signal(signal, kind) => Variable::Pinned { signal, kind },
        });
        Template::new(self.name.clone(), variables.collect(), expr, tolerance)
    }
}

/// Makes sure that text is compared only with text, and spells each as its signal does.
fn with_checked_texts(
    expr: &Arc<Expr>,
    variables: &[Meaning],
    scope: &dyn Scope,
) -> Result<Arc<Expr>, Fault> {
    let signal = |variable: usize| match variables[variable] {
        Meaning::Signal(position, _) => scope.signal(position),
        _ => None,
    };
    let is_text = |(variable, meaning): (usize, &Meaning)| match meaning {
        Meaning::Boolean(_) | Meaning::Signal(_, Kind::Boolean) => Some(false),
        _ => signal(variable).map(Signal::is_text),
    };
    text::check(expr, &variables.iter().enumerate().map(is_text).collect_vec())?;
    Ok(text::spelled(expr, &|variable| signal(variable)?.texts.as_deref()))
}

/// Keeps the places of each sort of variable, and fills them by rising number.
fn in_numbered_order(meanings: &[Meaning]) -> Vec<Meaning> {
    let numbers = |pick: fn(&Meaning) -> Option<u32>| meanings.iter().filter_map(pick).sorted();
    let mut booleans =
        numbers(|meaning| if let Meaning::Boolean(number) = meaning { Some(*number) } else { None });
    let mut others =
        numbers(|meaning| if let Meaning::Number(number) = meaning { Some(*number) } else { None });
    let next = |meaning: &Meaning| match meaning {
        Meaning::Boolean(_) => booleans.next().map(Meaning::Boolean),
        Meaning::Number(_) => others.next().map(Meaning::Number),
        signal => Some(*signal),
    };
    meanings.iter().filter_map(next).collect()
}

/// The stem and number of `bVar0`, `nVar0` or `const0`.
fn reserved(node: &Expr) -> Option<(&'static str, u32)> {
    let Head::Name { text, quoted: false } = &node.head else { return None };
    ["bVar", "nVar", "const"]
        .into_iter()
        .find_map(|stem| Some((stem, text.strip_prefix(stem)?.parse().ok()?)))
}

/// A name, or `x[3]` and `x[7:4]` as the name that a signal might have.
fn spelled_name(node: &Expr) -> Option<String> {
    let index = |arg: &Arc<Expr>| {
        if let Head::Literal(Value::Int(index)) = &arg.head { Some(index.to_string()) } else { None }
    };
    match (&node.head, node.args.split_first()) {
        (Head::Name { text, .. }, _) => Some(text.clone()),
        (Head::Bits, Some((base, indices)))
            if !matches!(base.head, Head::Name { quoted: true, .. }) && reserved(base).is_none() =>
        {
            Some(format!(
                "{}[{}]",
                spelled_name(base)?,
                indices.iter().map(index).collect::<Option<Vec<_>>>()?.join(":")
            ))
        }
        _ => None,
    }
}
