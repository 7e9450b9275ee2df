//! Cuts text into tokens.

use dashu_base::{BitTest, UnsignedAbs};

use super::source::{Fault, Span};
use crate::template::scalar::MAX_BITS;
use crate::value::{Int, Value};

const MAX_NAME_BYTES: usize = 64 << 10;

/// Longer ones first, so that the first match is the right one.
const SYMBOLS: [&str; 34] = [
    "|=>", "##", "->", "||", "&&", "==", "!=", "<=", ">=", "<<", ">>", "|", "^", "&", "<", ">", "+", "-",
    "*", "/", "%", "!", "~", "?", ":", ",", "(", ")", "[", "]", "{", "}", "=", ";",
];

/// Other spellings: the paper's, and SystemVerilog's for an implication.
const SYNONYMS: [(&str, &str); 9] = [
    ("¬", "!"),
    ("∧", "&&"),
    ("∨", "||"),
    ("⊕", "^"),
    ("→", "->"),
    ("≠", "!="),
    ("≤", "<="),
    ("≥", ">="),
    ("|->", "->"),
];

#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    Literal(Value),
    Text(String),
    Name {
        text: String,
        quoted: bool,
    },
    Symbol(&'static str),
    /// The end of a line, outside brackets, or of the text.
    End,
}

pub struct Lexer<'a> {
    text: &'a str,
    position: usize,
    open_brackets: usize,
    /// Whether the last token was an operand or an operator. Only there may `##` be a delay.
    is_in_expression: bool,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str) -> Self {
        let position = text.len() - text.trim_start_matches('\u{feff}').len();
        Self { text, position, open_brackets: 0, is_in_expression: false }
    }

    pub fn is_done(&self) -> bool {
        self.rest().is_empty()
    }

    /// What follows the last token on its line.
    pub fn rest_of_line(&self, last: Span) -> &'a str {
        self.text[last.end..].lines().next().unwrap_or("")
    }

    pub fn next(&mut self) -> Result<(Token, Span), Fault> {
        self.skip_blanks();
        let start = self.position;
        let token = self.token();
        let span = Span { start, end: self.position };
        self.is_in_expression = !matches!(token, Ok(Token::End | Token::Symbol(";" | "," | "(" | "[" | "{")));
        match token {
            Ok(Token::Name { text, .. }) if text.len() > MAX_NAME_BYTES => {
                Err(Fault::new(span, "a name may be 64 KiB at most"))
            }
            Ok(token) => Ok((token, span)),
            Err(cause) => Err(Fault::new(span, cause)),
        }
    }

    fn rest(&self) -> &'a str {
        &self.text[self.position..]
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let rest = self.rest();
        let taken = &rest[..rest.find(|character| !wanted(character)).unwrap_or(rest.len())];
        self.position += taken.len();
        taken
    }

    fn take(&mut self, prefix: &str) -> bool {
        let found = self.rest().starts_with(prefix);
        self.position += if found { prefix.len() } else { 0 };
        found
    }

    fn skip_blanks(&mut self) {
        let inside = self.open_brackets > 0;
        loop {
            self.take_while(|character| character.is_whitespace() && (inside || character != '\n'));
            let after_hashes = self.rest().strip_prefix("##").filter(|_| self.is_in_expression);
            let is_delay =
                after_hashes.is_some_and(|rest| rest.starts_with(|next| matches!(next, '0'..='9' | '[')));
            if is_delay || !self.take("#") {
                return;
            }
            self.take_while(|character| character != '\n');
        }
    }

    fn token(&mut self) -> Result<Token, String> {
        let Some(first) = self.rest().chars().next() else { return Ok(Token::End) };
        let starts_fraction =
            first == '.' && self.rest()[1..].starts_with(|next: char| next.is_ascii_digit());
        if self.take("\n") {
            Ok(Token::End)
        } else if self.take("`") {
            self.quoted_name()
        } else if self.take("\"") {
            self.quoted_text()
        } else if first.is_ascii_digit() || first == '\'' || starts_fraction {
            self.number().map(Token::Literal)
        } else if let Some(length @ 1..) = self.rest().strip_prefix('$').map(identifier_length) {
            let name = &self.rest()[..=length];
            self.position += name.len();
            if self.rest().trim_start().starts_with('(') {
                Ok(Token::Name { text: name.to_owned(), quoted: false })
            } else {
                Err("unexpected '$'; backticks quote a name that is no plain identifier".into())
            }
        } else if starts_identifier(first) {
            let name = &self.rest()[..plain_name_length(self.rest())];
            self.position += name.len();
            Ok(keyword(name).unwrap_or_else(|| Token::Name { text: name.to_owned(), quoted: false }))
        } else {
            let mut spellings = SYNONYMS.into_iter().chain(SYMBOLS.map(|symbol| (symbol, symbol)));
            let Some((_, symbol)) = spellings.find(|(spelling, _)| self.take(spelling)) else {
                self.position += first.len_utf8();
                return Err(format!(
                    "unexpected {first:?}; backticks quote a name that is no plain identifier"
                ));
            };
            match symbol {
                "(" | "[" | "{" => self.open_brackets += 1,
                ")" | "]" | "}" => self.open_brackets = self.open_brackets.saturating_sub(1),
                _ => {}
            }
            Ok(Token::Symbol(symbol))
        }
    }

    fn quoted_name(&mut self) -> Result<Token, String> {
        let mut text = String::new();
        loop {
            text.push_str(self.take_while(|character| !matches!(character, '`' | '\\' | '\n')));
            if self.take("``") {
                text.push('`');
            } else if self.take("`") {
                return Ok(Token::Name { text, quoted: true });
            } else if let Some((character, length)) = escape(self.rest()) {
                text.push(character);
                self.position += length;
            } else if self.take("\\") {
                text.push('\\');
            } else {
                return Err("this name has no closing backtick".into());
            }
        }
    }

    fn quoted_text(&mut self) -> Result<Token, String> {
        let mut text = String::new();
        loop {
            text.push_str(self.take_while(|character| !matches!(character, '"' | '\\' | '\n')));
            if self.take("\"") {
                return Ok(Token::Text(text));
            } else if let Some((character, length)) = escape(self.rest()) {
                text.push(character);
                self.position += length;
            } else if self.take(r#"\""#) {
                text.push('"');
            } else if self.take(r"\\") {
                text.push('\\');
            } else if self.take(r"\") {
                return Err(r#"the escapes in a text are \", \\ and \u{…}"#.into());
            } else {
                return Err("this text has no closing quote".into());
            }
        }
    }

    fn number(&mut self) -> Result<Value, String> {
        let start = self.position;
        let part =
            |character: char| character.is_ascii_alphanumeric() || matches!(character, '_' | '.' | '\'');
        let mantissa = self.take_while(part);
        let is_decimal = !mantissa.contains(['\'', 'x', 'X']);
        if is_decimal && mantissa.ends_with(['e', 'E']) && (self.take("+") || self.take("-")) {
            self.take_while(part);
        }
        let text = self.text[start..self.position].replace('_', "").to_ascii_lowercase();
        let int = match (text.split_once('\''), text.split_at_checked(2)) {
            (Some((width, digits)), _) => verilog_integer(width, digits),
            (_, Some(("0x", digits))) => integer(digits, 16),
            (_, Some(("0b", digits))) => integer(digits, 2),
            (_, Some(("0o", digits))) => integer(digits, 8),
            _ if text.contains(['.', 'e']) => {
                return text.parse().map(Value::Real).map_err(|_| MALFORMED.into());
            }
            _ => integer(&text, 10),
        };
        int.map(Value::Int)
    }
}

const MALFORMED: &str = "this is not a number";

fn integer(digits: &str, radix: u32) -> Result<Int, String> {
    let too_large = || format!("an integer may have {MAX_BITS} bits at most");
    // Refused before parsing, which is slow for a very long one.
    if digits.trim_start_matches('0').len() > MAX_BITS {
        return Err(too_large());
    }
    let int = Int::from_str_radix(digits, radix).map_err(|_| MALFORMED)?;
    if (&int).unsigned_abs().bit_len() > MAX_BITS { Err(too_large()) } else { Ok(int) }
}

/// As in `8'hff`.
fn verilog_integer(width: &str, rest: &str) -> Result<Int, String> {
    let int = match rest.split_at_checked(1) {
        Some(("h", digits)) => integer(digits, 16),
        Some(("d", digits)) => integer(digits, 10),
        Some(("o", digits)) => integer(digits, 8),
        Some(("b", digits)) => integer(digits, 2),
        _ => Err(MALFORMED.into()),
    }?;
    let width = if width.is_empty() { MAX_BITS } else { width.parse().map_err(|_| MALFORMED)? };
    if (&int).unsigned_abs().bit_len() > width {
        Err(format!("this does not fit {width} bits"))
    } else {
        Ok(int)
    }
}

/// The character that `\u{1b}` at the start of `text` stands for, and the length of that spelling.
pub fn escape(text: &str) -> Option<(char, usize)> {
    let rest = text.strip_prefix("\\u{")?;
    let digits = &rest[..rest.bytes().take(7).position(|byte| byte == b'}')?];
    Some((char::from_u32(u32::from_str_radix(digits, 16).ok()?)?, digits.len() + 4))
}

pub fn keyword(name: &str) -> Option<Token> {
    match name {
        "true" => Some(Token::Literal(Value::Bool(true))),
        "false" => Some(Token::Literal(Value::Bool(false))),
        "inf" => Some(Token::Literal(Value::Real(f64::INFINITY))),
        "in" => Some(Token::Symbol("in")),
        "fn" => Some(Token::Symbol("fn")),
        _ => None,
    }
}

fn starts_identifier(character: char) -> bool {
    character.is_ascii_alphabetic() || character == '_'
}

/// The length of the identifier that starts `text`, or 0.
pub fn identifier_length(text: &str) -> usize {
    let continues = |character: char| character.is_ascii_alphanumeric() || matches!(character, '_' | '$');
    if text.starts_with(starts_identifier) {
        text.find(|character| !continues(character)).unwrap_or(text.len())
    } else {
        0
    }
}

/// The length of the dotted name that starts `text`. A scope in it may be indexed: `lane[2].valid`.
fn plain_name_length(text: &str) -> usize {
    let mut length = identifier_length(text);
    loop {
        let mut rest = &text[length..];
        while let Some(index) = rest.strip_prefix('[') {
            let Some(after) =
                index.trim_start_matches(|digit: char| digit.is_ascii_digit()).strip_prefix(']')
            else {
                break;
            };
            rest = after;
        }
        match rest.strip_prefix('.').map(|part| (part, identifier_length(part))) {
            Some((part, more @ 1..)) => length = text.len() - part.len() + more,
            _ => return length,
        }
    }
}
