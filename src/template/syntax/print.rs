//! Writes a formula so that it parses back to the same tree.

use std::borrow::Cow;
use std::fmt::Write;
use std::sync::Arc;

use super::lexer::{escape, identifier_length, keyword};
use super::{CONDITIONAL, DELAY, Expr, Head, Infix, MEMBERSHIP, PREFIX};
use crate::inert;
use crate::value::Value;

const ATOM: u8 = PREFIX + 1;
/// The largest number that reads better in decimal, even as the value of a bus.
pub const MOST_IN_DECIMAL: u32 = 9999;

/// A formula's text with gaps for its variables, to be filled in millions of times.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Pattern {
    text: String,
    gaps: Vec<Gap>,
    is_hexadecimal: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Gap {
    offset: usize,
    variable: usize,
    indexed: bool,
}

impl Pattern {
    pub fn of(expr: &Expr) -> Self {
        let mut pattern = Self::default();
        pattern.write(expr);
        pattern
    }

    /// With its wide constants in hexadecimal.
    pub fn in_hexadecimal(expr: &Expr) -> Self {
        let mut pattern = Self { is_hexadecimal: true, ..Self::default() };
        pattern.write(expr);
        pattern
    }

    /// Appends the formula. `name` gets a variable and whether bits are selected from it.
    pub fn fill<S: AsRef<str>>(&self, out: &mut String, mut name: impl FnMut(usize, bool) -> S) {
        let mut written = 0;
        for gap in &self.gaps {
            out.push_str(&self.text[written..gap.offset]);
            out.push_str(name(gap.variable, gap.indexed).as_ref());
            written = gap.offset;
        }
        out.push_str(&self.text[written..]);
    }

    /// The text alone, with a `$` for each variable.
    pub fn outline(&self) -> String {
        let mut outline = String::new();
        self.fill(&mut outline, |_, _| "$");
        outline
    }

    /// The variable in each gap, from left to right.
    pub fn variables(&self) -> impl Iterator<Item = usize> {
        self.gaps.iter().map(|gap| gap.variable)
    }

    fn write(&mut self, expr: &Expr) {
        let args = &expr.args[..];
        match &expr.head {
            Head::Literal(Value::Bool(flag)) => self.show(flag),
            Head::Literal(Value::Int(int)) if self.is_hexadecimal && *int > MOST_IN_DECIMAL.into() => {
                self.show(format_args!("{int:#x}"))
            }
            Head::Literal(value) => self.show(value),
            Head::Text(text) => self.show(quote_text(text)),
            Head::Name { text, quoted } => self.show(if *quoted { quote(text, true) } else { text.into() }),
            &Head::Variable(variable) => {
                self.gaps.push(Gap { offset: self.text.len(), variable, indexed: false })
            }
            Head::Constant(index) => self.show(format_args!("const{index}")),
            Head::Prefix(op) => {
                self.show(op.symbol());
                self.operand(&args[0], ATOM);
            }
            &Head::Infix(op) => {
                let (left, right) = if op.is_implication() { (1, 0) } else { (0, 1) };
                self.operand(&args[0], if is_clear(op, &args[0]) { op.precedence() + left } else { ATOM });
                let is_temporal = args.iter().any(|arg| matches!(arg.head, Head::Window | Head::Sequence));
                let symbol = if op == Infix::Implies && is_temporal { "|->" } else { op.symbol() };
                self.show(format_args!(" {symbol} "));
                self.operand(&args[1], if is_clear(op, &args[1]) { op.precedence() + right } else { ATOM });
            }
            Head::Conditional => {
                self.operand(&args[0], CONDITIONAL + 1);
                self.show(" ? ");
                self.operand(&args[1], CONDITIONAL + 1);
                self.show(" : ");
                self.operand(&args[2], CONDITIONAL);
            }
            Head::Call(function) => {
                self.show(function.name());
                self.list("(", args, ", ", ")");
            }
            Head::Window => self.delayed(args),
            Head::Sequence => {
                self.operand(&args[0], DELAY);
                self.show(" ");
                self.delayed(&args[1..]);
            }
            Head::Bits => {
                self.operand(&args[0], ATOM);
                if let (Head::Variable(_), Some(gap)) = (&args[0].head, self.gaps.last_mut()) {
                    gap.indexed = true;
                }
                self.list("[", &args[1..], ":", "]");
            }
            Head::In => {
                self.operand(&args[0], MEMBERSHIP + 1);
                let is_mined = matches!(args, [_, set] if matches!(set.head, Head::Constant(_)));
                let (opening, closing) = if is_mined { (" in ", "") } else { (" in {", "}") };
                self.list(opening, &args[1..], ", ", closing);
            }
        }
    }

    /// `args` are the two ends of a delay, and what follows it.
    fn delayed(&mut self, args: &[Arc<Expr>]) {
        let is_hexadecimal = std::mem::take(&mut self.is_hexadecimal);
        if matches!(args[0].head, Head::Literal(_)) && args[0].head == args[1].head {
            self.list("##", &args[..1], "", " ");
        } else {
            self.list("##[", &args[..2], ":", "] ");
        }
        self.is_hexadecimal = is_hexadecimal;
        self.operand(&args[2], DELAY + 1);
    }

    fn show(&mut self, text: impl std::fmt::Display) {
        // Writing to a string cannot fail.
        let _ = write!(self.text, "{text}");
    }

    /// In brackets, if it binds less tightly than `least`.
    fn operand(&mut self, expr: &Arc<Expr>, least: u8) {
        let precedence = match &expr.head {
            Head::Infix(op) => op.precedence(),
            Head::Conditional => CONDITIONAL,
            Head::Window | Head::Sequence => DELAY,
            Head::In => MEMBERSHIP,
            Head::Prefix(_) => PREFIX,
            Head::Literal(value) if value.to_real() < 0.0 => PREFIX,
            _ => ATOM,
        };
        if precedence < least {
            self.list("(", std::slice::from_ref(expr), "", ")")
        } else {
            self.write(expr)
        }
    }

    fn list(&mut self, opening: &str, items: &[Arc<Expr>], separator: &str, closing: &str) {
        self.show(opening);
        for (index, item) in items.iter().enumerate() {
            self.show(if index == 0 { "" } else { separator });
            self.write(item);
        }
        self.show(closing);
    }
}

/// Whether a reader who does not know the precedence table by heart can do without brackets.
fn is_clear(outer: Infix, operand: &Expr) -> bool {
    use Infix::*;
    let inner = match operand.head {
        Head::Infix(inner) => inner,
        Head::In => Less,
        _ => return true,
    };
    let compares = |op: Infix| matches!(op, Equal | NotEqual | Less | LessEqual | Greater | GreaterEqual);
    match outer {
        Or => inner != And,
        BitOr | BitXor | BitAnd | ShiftLeft | ShiftRight => inner == outer,
        _ => !(compares(outer) && compares(inner)),
    }
}

/// A value of an enumeration as a formula spells it.
pub fn quote_text(text: &str) -> String {
    format!("\"{}\"", inert::line(&text.replace('\\', r"\\").replace('"', r#"\""#)))
}

/// A signal's name as a formula spells it: in backticks if it must be, or `always`.
pub fn quote(name: &str, always: bool) -> Cow<'_, str> {
    let is_identifier = |part: &str| !part.is_empty() && identifier_length(part) == part.len();
    let is_numbered = |stem: &str| {
        name.strip_prefix(stem).is_some_and(|number| number.bytes().all(|digit| digit.is_ascii_digit()))
    };
    let is_reserved = keyword(name).is_some() || ["bVar", "nVar", "const"].into_iter().any(is_numbered);
    if !always && !is_reserved && name.split('.').all(is_identifier) {
        return Cow::Borrowed(name);
    }
    let mut quoted = String::from('`');
    for (offset, character) in name.char_indices() {
        match character {
            '`' => quoted.push_str("``"),
            _ if inert::is_active(character) || escape(&name[offset..]).is_some() => {
                quoted.extend(character.escape_unicode())
            }
            _ => quoted.push(character),
        }
    }
    Cow::Owned(quoted + "`")
}
