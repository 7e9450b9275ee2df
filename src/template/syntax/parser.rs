//! Parses lines of formulas, expanding the user's functions on the way.

use std::sync::Arc;

use foldhash::HashMap;

use super::lexer::{Lexer, Token, identifier_length};
use super::source::{Fault, Span};
use super::{CONDITIONAL, DELAY, Expr, Function, Head, Infix, MEMBERSHIP, PREFIX, Prefix};
use crate::value::Value;

const MAX_DEPTH: usize = 256;
/// Nodes in one formula, once its functions are expanded.
const MAX_SIZE: usize = 1 << 15;
/// Signals in one `onehot0`, which has a member for each pair of them.
const MAX_EXCLUSIVE: usize = 512;
/// Nodes that expansion may make in one text, besides a few for each of its bytes.
const EXPANSION_BUDGET: usize = 1 << 19;

/// SystemVerilog's names for functions that exist here.
const SYSTEM_FUNCTIONS: [(&str, Function); 7] = [
    ("$past", Function::Past),
    ("$stable", Function::Stable),
    ("$rose", Function::Rose),
    ("$fell", Function::Fell),
    ("$onehot", Function::Onehot),
    ("$onehot0", Function::Onehot0),
    ("$countones", Function::Popcount),
];

/// One template, or one formula of a file of invariants.
#[derive(Debug)]
pub struct Line {
    pub label: Option<String>,
    pub expr: Arc<Expr>,
    /// The formula with its outer brackets, which the root's span lacks.
    pub span: Span,
    /// The comment that ends the line.
    pub comment: Option<String>,
}

/// The user's functions: parameters and body, by name.
#[derive(Clone, Debug, Default)]
pub struct Functions(HashMap<String, (Vec<String>, Arc<Expr>)>);

impl Functions {
    /// Takes in those of `other`, which hide any of the same names.
    pub fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }
}

/// Parses `text`, adding its functions to those that earlier texts defined.
pub fn parse(text: &str, functions: &mut Functions) -> Result<Vec<Line>, Fault> {
    let mut lexer = Lexer::new(text);
    let (token, span) = lexer.next()?;
    let budget = EXPANSION_BUDGET + 4 * text.len();
    let mut parser =
        Parser { text, lexer, token, span, last: span, functions, brackets: 0, recursion: 0, budget };
    let mut lines = Vec::new();
    loop {
        if parser.token != Token::End {
            lines.extend(parser.line()?);
        }
        if parser.lexer.is_done() {
            return Ok(lines);
        }
        parser.advance()?;
    }
}

type Parsed = Result<Arc<Expr>, Fault>;

struct Parser<'a> {
    text: &'a str,
    lexer: Lexer<'a>,
    token: Token,
    span: Span,
    /// The span of the token before this one.
    last: Span,
    functions: &'a mut Functions,
    brackets: usize,
    recursion: usize,
    budget: usize,
}

impl Parser<'_> {
    fn advance(&mut self) -> Result<Token, Fault> {
        let (token, span) = self.lexer.next()?;
        self.last = std::mem::replace(&mut self.span, span);
        Ok(std::mem::replace(&mut self.token, token))
    }

    fn take(&mut self, symbol: &'static str) -> Result<bool, Fault> {
        let found = self.token == Token::Symbol(symbol);
        if found {
            self.advance()?;
        }
        Ok(found)
    }

    fn expect(&mut self, symbol: &'static str) -> Result<(), Fault> {
        if self.take(symbol)? { Ok(()) } else { Err(self.expected(&format!("`{symbol}`"))) }
    }

    fn expected(&self, what: &str) -> Fault {
        let rest = self.text.get(self.last.end..).unwrap_or_default();
        match self.token {
            Token::End if rest.trim_start_matches(' ').starts_with("##") => Fault::new(
                Span { start: self.last.end, ..self.last },
                format!(
                    "expected {what}; `##` starts a comment unless a digit or `[` follows, as in `##[const0:const0]`"
                ),
            ),
            Token::End => Fault::new(
                Span { start: self.last.end, ..self.last },
                format!("expected {what}, but the line ends"),
            ),
            Token::Symbol("=") => Fault::new(self.span, format!("expected {what}; equality is `==`")),
            _ => Fault::new(self.span, format!("expected {what}")),
        }
    }

    /// Takes the bracket that closes the one at `opening`.
    fn close(&mut self, symbol: &'static str, opening: Span) -> Result<(), Fault> {
        // Lines join inside brackets, so a forgotten one shows up far from its cause.
        let line_ended = self.token == Token::End || self.text[self.last.end..self.span.start].contains('\n');
        if line_ended && self.token != Token::Symbol(symbol) {
            return Err(Fault::new(opening, format!("this has no closing `{symbol}`")));
        }
        self.expect(symbol)
    }

    fn line(&mut self) -> Result<Option<Line>, Fault> {
        let label = self.label()?;
        let line = if label.is_none() && self.take("fn")? {
            self.define_function()?;
            None
        } else {
            let start = self.span;
            let expr = self.expression(0)?;
            let comment = self.lexer.rest_of_line(self.last).trim().strip_prefix('#');
            Some(Line {
                label,
                expr,
                span: start.to(self.last),
                comment: comment.map(|comment| comment.trim().to_owned()),
            })
        };
        self.take(";")?;
        if self.token == Token::End {
            Ok(line)
        } else {
            Err(self.expected("an operator or the end of the line"))
        }
    }

    /// Read from the text, as a label may be a keyword: `true: bVar0`.
    fn label(&mut self) -> Result<Option<String>, Fault> {
        let written = &self.text[self.span.start..self.span.end];
        if identifier_length(written) == 0
            || !self.text[self.span.end..].trim_start_matches([' ', '\t']).starts_with(':')
        {
            return Ok(None);
        }
        self.advance()?;
        self.advance()?;
        Ok(Some(written.to_owned()))
    }

    fn identifier(&mut self, what: &str) -> Result<String, Fault> {
        match &self.token {
            Token::Name { text, quoted: false } if identifier_length(text) == text.len() => {
                let text = text.clone();
                self.advance().map(|_| text)
            }
            _ => Err(self.expected(what)),
        }
    }

    fn define_function(&mut self) -> Result<(), Fault> {
        let name = self.identifier("the function's name")?;
        self.expect("(")?;
        let mut parameters: Vec<String> = Vec::new();
        while !self.take(")")? {
            if !parameters.is_empty() {
                self.expect(",")?;
            }
            let parameter = self.identifier("a parameter's name")?;
            if parameters.contains(&parameter) || parameters.len() == MAX_DEPTH {
                return Err(Fault::new(
                    self.last,
                    format!("a function takes up to {MAX_DEPTH} parameters, each named once"),
                ));
            }
            parameters.push(parameter);
        }
        self.expect("=")?;
        let body = self.expression(0)?;
        self.functions.0.insert(name, (parameters, body));
        Ok(())
    }

    /// An expression whose operators bind at least as tightly as `lowest`.
    fn expression(&mut self, lowest: u8) -> Parsed {
        // A level may take two calls: one for a right operand, one for its brackets.
        self.recursion += 1;
        if self.recursion > 2 * MAX_DEPTH + 2 {
            return Err(too_deep(self.span));
        }
        let start = self.span;
        let mut left = if self.take("##")? {
            let mut args = self.delay()?;
            args.push(self.expression(DELAY)?);
            self.node(Head::Window, args, start)?
        } else {
            self.operand()?
        };
        while let Some(symbol) = self.operator() {
            let (head, mut args) = match (symbol, Infix::from_symbol(symbol)) {
                (_, Some(op)) if op.precedence() >= lowest => {
                    self.advance()?;
                    let right = self.expression(op.precedence() + u8::from(!op.is_implication()))?;
                    (Head::Infix(op), vec![right])
                }
                ("?", _) if CONDITIONAL >= lowest => {
                    self.advance()?;
                    let chosen = self.expression(0)?;
                    self.expect(":")?;
                    (Head::Conditional, vec![chosen, self.expression(CONDITIONAL)?])
                }
                ("##", _) if DELAY >= lowest => {
                    self.advance()?;
                    let mut args = self.delay()?;
                    args.push(self.expression(DELAY + 1)?);
                    (Head::Sequence, args)
                }
                ("in", _) if MEMBERSHIP >= lowest => {
                    self.advance()?;
                    (Head::In, self.members()?)
                }
                _ => break,
            };
            args.insert(0, left);
            left = self.node(head, args, start)?;
        }
        self.recursion -= 1;
        Ok(left)
    }

    /// The token at hand, if it may follow an operand. `inside` is a keyword only there, so it can name a signal.
    fn operator(&self) -> Option<&'static str> {
        match &self.token {
            Token::Symbol(symbol) => Some(symbol),
            Token::Name { text, quoted: false } if text == "inside" => Some("in"),
            _ => None,
        }
    }

    /// The first and the last instant of the `n` or `[m:n]` after a `##`.
    fn delay(&mut self) -> Result<Vec<Arc<Expr>>, Fault> {
        if self.token != Token::Symbol("[") {
            return Ok(vec![self.primary()?; 2]);
        }
        let start = self.span;
        let ends = self.list(":", "]")?;
        if ends.len() != 2 {
            return Err(Fault::new(start.to(self.last), "expected `##n` or `##[first:last]`"));
        }
        Ok(ends)
    }

    fn members(&mut self) -> Result<Vec<Arc<Expr>>, Fault> {
        match &self.token {
            Token::Symbol("{") => self.list(",", "}"),
            Token::Name { text, quoted: false } if text.starts_with("const") => Ok(vec![self.operand()?]),
            _ => Err(self.expected("a set, such as `{1, 2}`")),
        }
    }

    /// One or more expressions between the bracket at hand and `closing`.
    fn list(&mut self, separator: &'static str, closing: &'static str) -> Result<Vec<Arc<Expr>>, Fault> {
        let opening = self.span;
        self.brackets += 1;
        if self.brackets > MAX_DEPTH {
            return Err(too_deep(opening));
        }
        self.advance()?;
        let mut items = vec![self.expression(0)?];
        while self.take(separator)? {
            if items.len() == MAX_SIZE {
                return Err(too_large(opening));
            }
            items.push(self.expression(0)?);
        }
        self.close(closing, opening)?;
        self.brackets -= 1;
        Ok(items)
    }

    fn operand(&mut self) -> Parsed {
        let start = self.span;
        let prefixes = [Prefix::Not, Prefix::Invert, Prefix::Minus];
        if let Some(op) = prefixes.into_iter().find(|op| self.token == Token::Symbol(op.symbol())) {
            self.advance()?;
            let operand = self.expression(PREFIX)?;
            return match (op, &operand.head) {
                (Prefix::Minus, Head::Literal(Value::Int(int))) => {
                    self.node(Head::Literal(Value::Int(-int)), vec![], start)
                }
                (Prefix::Minus, Head::Literal(Value::Real(real))) => {
                    self.node(Head::Literal(Value::Real(-real)), vec![], start)
                }
                _ => self.node(Head::Prefix(op), vec![operand], start),
            };
        }
        let mut operand = self.primary()?;
        while self.token == Token::Symbol("[") {
            let mut args = self.list(":", "]")?;
            if let Some(third) = args.get(2) {
                return third.fault("expected `x[bit]` or `x[high:low]`");
            }
            args.insert(0, operand);
            operand = self.node(Head::Bits, args, start)?;
        }
        Ok(operand)
    }

    fn primary(&mut self) -> Parsed {
        let start = self.span;
        match self.token.clone() {
            Token::Symbol("(") => match &self.list(",", ")")?[..] {
                [only] => Ok(only.clone()),
                _ => Err(Fault::new(start.to(self.last), "a list is not a value")),
            },
            Token::Literal(value) => {
                self.advance().and_then(|_| self.node(Head::Literal(value), vec![], start))
            }
            Token::Text(text) => {
                self.advance().and_then(|_| self.node(Head::Text(text.into()), vec![], start))
            }
            Token::Name { text, quoted } => {
                self.advance()?;
                if self.token == Token::Symbol("(") && !quoted {
                    self.call(&text, start)
                } else {
                    self.node(Head::Name { text, quoted }, vec![], start)
                }
            }
            _ => Err(self.expected("a value")),
        }
    }

    fn call(&mut self, name: &str, start: Span) -> Parsed {
        let args = if self.text[self.span.end..].trim_start().starts_with(')') {
            self.advance().and_then(|_| self.advance()).map(|_| Vec::new())?
        } else {
            self.list(",", ")")?
        };
        let span = start.to(self.last);
        let miscounted = |arity: std::ops::RangeInclusive<usize>| {
            let wanted = match arity.into_inner() {
                (1, 1) => "1 argument".to_owned(),
                (least, most) if least == most => format!("{least} arguments"),
                (least, usize::MAX) => format!("{least} or more arguments"),
                (least, most) => format!("{least} or {most} arguments"),
            };
            Err(Fault::new(span, format!("`{name}` takes {wanted}, not {}", args.len())))
        };
        if let Some(function) = built_in(name).filter(|_| !self.functions.0.contains_key(name)) {
            if function == Function::Onehot0 && args.len() > MAX_EXCLUSIVE {
                return Err(Fault::new(span, format!("`onehot0` takes {MAX_EXCLUSIVE} signals at most")));
            }
            return if function.arity().contains(&args.len()) {
                self.node(Head::Call(function), args, start)
            } else {
                miscounted(function.arity())
            };
        }
        let Some((parameters, body)) = self.functions.0.get(name) else {
            return Err(self.unknown_function(name, start));
        };
        if parameters.len() != args.len() {
            return miscounted(parameters.len()..=parameters.len());
        }
        self.budget = self.budget.checked_sub(body.size).ok_or_else(|| too_large(span))?;
        within_limits(expand(body, parameters, &args, span))
    }

    fn unknown_function(&self, name: &str, span: Span) -> Fault {
        let known = built_ins().map(|(name, _)| name).chain(self.functions.0.keys().map(String::as_str));
        let near = known
            .filter(|known| name.len() < 80 && strsim::damerau_levenshtein(known, name) <= name.len() / 3)
            .min();
        let advice = match near {
            Some(near) => format!("did you mean `{near}`?"),
            None => "a function is defined before its first use, and cannot call itself".to_owned(),
        };
        Fault::new(span, format!("no function is named `{name}`; {advice}"))
    }

    fn node(&self, head: Head, args: Vec<Arc<Expr>>, start: Span) -> Parsed {
        within_limits(Expr::new(head, args, start.to(self.last)))
    }
}

/// The body with arguments for parameters. A fault in it is shown at the call.
fn expand(body: &Expr, parameters: &[String], args: &[Arc<Expr>], call: Span) -> Arc<Expr> {
    if let Head::Name { text, quoted: false } = &body.head
        && let Some(position) = parameters.iter().position(|parameter| parameter == text)
    {
        return args[position].clone();
    }
    Expr::new(
        body.head.clone(),
        body.args.iter().map(|arg| expand(arg, parameters, args, call)).collect(),
        call,
    )
}

fn built_in(name: &str) -> Option<Function> {
    built_ins().find(|(own, _)| *own == name).map(|(_, function)| function)
}

fn built_ins<'a>() -> impl Iterator<Item = (&'a str, Function)> {
    let public = Function::ALL.iter().filter(|function| function.is_public());
    public.map(|&function| (function.name(), function)).chain(SYSTEM_FUNCTIONS)
}

fn within_limits(expr: Arc<Expr>) -> Parsed {
    match *expr {
        Expr { depth, span, .. } if depth > MAX_DEPTH => Err(too_deep(span)),
        Expr { size, span, .. } if size > MAX_SIZE => Err(too_large(span)),
        _ => Ok(expr),
    }
}

fn too_deep(span: Span) -> Fault {
    Fault::new(span, format!("too deep: a formula may have {MAX_DEPTH} levels of nesting"))
}

fn too_large(span: Span) -> Fault {
    Fault::new(
        span,
        format!("too deep: a formula may expand to {MAX_SIZE} operations, in {MAX_DEPTH} levels of nesting"),
    )
}
