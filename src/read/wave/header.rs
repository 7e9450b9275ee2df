//! The declarations at the top of a VCD.

use std::sync::Arc;

use foldhash::HashMap;

use crate::error::{Error, Result};
use crate::read::limits::{LONG_NAME, LONG_TOKEN, NAME, SCOPES, TOKEN, TOO_DEEP};
use crate::read::source::Source;
use crate::read::text::{count_lines, decode, digits, quote};
use crate::trace::Timescale;

pub const EXTENDED: &str = "this is an extended VCD ($dumpports); dump with $dumpvars instead";

/// The values that an identifier code carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Net {
    Bits(u32),
    Real,
    Text,
}

/// One `$var`.
#[derive(Debug)]
pub struct Variable {
    pub scope: Arc<[String]>,
    /// How many of those scopes name the instance that declares it.
    pub instance_depth: usize,
    /// Whether one of them is an interface, or a port that stands for one. A dump shows both alike.
    pub is_in_interface: bool,
    pub is_in_subroutine: bool,
    /// The name and its indices, with the spaces between them.
    pub reference: String,
    pub net: usize,
    pub signed: bool,
    /// An event or a parameter.
    pub valueless: bool,
}

#[derive(Debug, Default)]
pub struct Header {
    pub variables: Vec<Variable>,
    pub nets: Vec<Net>,
    pub codes: HashMap<Box<[u8]>, usize>,
    pub timescale: Timescale,
    /// The line on which the body starts.
    pub line: u64,
}

/// A `$scope` whose `$upscope` is still to come.
struct OpenScope {
    name: String,
    is_instance: bool,
    is_interface: bool,
    is_subroutine: bool,
}

/// Whether a kind of scope is an instance of its own, and not a block, a subroutine or a compound
/// variable inside one. Tools coin kinds of their own, and those count as instances.
fn is_instance(kind: &str) -> bool {
    const PARTS: &str = "begin fork task function procedure process block generate forgenerate ifgenerate \
        struct union record array class interface clocking";
    let kind = kind.to_ascii_lowercase().replace('_', "");
    let kind = kind.trim_start_matches("vhdl").trim_start_matches("sv");
    !PARTS.split(' ').any(|part| part == kind)
}

pub fn is_vcd(head: &[u8]) -> bool {
    const OPENERS: [&str; 9] = [
        "date",
        "version",
        "timescale",
        "comment",
        "scope",
        "var",
        "enddefinitions",
        "timezero",
        "attrbegin",
    ];
    let opens = |line: &[u8]| {
        let word = line.trim_ascii_start().split(u8::is_ascii_whitespace).next().unwrap_or_default();
        word.strip_prefix(b"$").is_some_and(|word| OPENERS.iter().any(|opener| opener.as_bytes() == word))
    };
    let delimiters = |line: &[u8]| line.iter().filter(|byte| b",;\t|".contains(byte)).count();
    let mut lines = head.split(|&byte| byte == b'\n');
    let first = lines.next().unwrap_or_default();
    // A table's cell may hold `$var` too, but then no `$end` follows, or its row is split as the header is.
    let has_end = head.split(u8::is_ascii_whitespace).any(|word| word.ends_with(b"$end"));
    if opens(first) {
        // The first declaration may be very long, or cut off.
        return has_end || delimiters(first) == 0;
    }
    let is_row = |line: &[u8]| delimiters(line) > 0 && delimiters(line) == delimiters(first);
    // A simulator that dumps to its standard output prints a banner first.
    has_end && lines.any(|line| opens(line) && !is_row(line))
}

impl Header {
    /// Reads through `$enddefinitions`, or up to the first value if that is missing.
    pub fn read(source: &mut Source) -> Result<Self> {
        let mut words = Words { source, line: 1, word: Vec::new(), bytes: 0 };
        let mut header = Self::default();
        let mut scopes: Vec<OpenScope> = Vec::new();
        let mut scope: Option<Arc<[String]>> = None;
        let mut name_bytes = 0;
        while !words.next()?.starts_with(b"$") {}
        loop {
            match &words.word[..] {
                b"$enddefinitions" => break,
                b"$scope" => {
                    let text = words.text()?;
                    let (kind, name) = text.split_once(' ').unwrap_or((&text, ""));
                    scopes.push(OpenScope {
                        name: name.to_owned(),
                        is_instance: is_instance(kind),
                        is_interface: kind.eq_ignore_ascii_case("interface"),
                        is_subroutine: ["function", "task"].iter().any(|own| kind.eq_ignore_ascii_case(own)),
                    });
                    if scopes.len() > SCOPES {
                        return Err(words.fault(TOO_DEEP));
                    }
                    scope = None;
                }
                b"$upscope" => {
                    words.skip()?;
                    scopes.pop();
                    scope = None;
                }
                b"$var" => {
                    let named = scopes.iter().filter(|open| !open.name.is_empty());
                    let path =
                        scope.get_or_insert_with(|| named.clone().map(|open| open.name.clone()).collect());
                    let blocks = named.rev().take_while(|open| !open.is_instance).count();
                    let mut variable = header.declare(&mut words, path.clone(), path.len() - blocks)?;
                    variable.is_in_interface = scopes.iter().any(|open| open.is_interface);
                    variable.is_in_subroutine = scopes.iter().any(|open| open.is_subroutine);
                    let len = variable.scope.iter().map(|name| name.len() + 1).sum::<usize>()
                        + variable.reference.len();
                    name_bytes += len;
                    if len > NAME {
                        return Err(words.fault(LONG_NAME));
                    }
                    // Each name repeats its scopes, so a small header could spell gigabytes.
                    if name_bytes > (32 << 20) + 32 * words.bytes {
                        return Err(words.fault("the full names are over 32 times as long as the header"));
                    }
                    header.variables.push(variable);
                }
                b"$timescale" => header.timescale = timescale(&words.text()?),
                b"$end" => {}
                word if starts_body(word) => {
                    if header.variables.is_empty() {
                        return Err(words.fault("values start before any `$var`"));
                    }
                    words.source.put_back(words.word.len());
                    break;
                }
                [b'$', ..] => words.skip()?,
                other => return Err(words.fault(format!("expected a declaration, found {}", quote(other)))),
            }
            words.next()?;
        }
        header.line = words.line;
        Ok(header)
    }

    fn declare(
        &mut self,
        words: &mut Words,
        scope: Arc<[String]>,
        instance_depth: usize,
    ) -> Result<Variable> {
        const FORM: &str = "expected `$var KIND WIDTH CODE NAME $end`";
        let kind = words.next()?.to_ascii_lowercase();
        let width = digits(words.next()?).and_then(|width| u32::try_from(width).ok());
        // Some tools call a variable of an ordinary dump a `port`. An extended dump gives itself away
        // by a range in place of the width, or else by its first value.
        if kind == b"port" && words.word.starts_with(b"[") {
            return Err(words.fault(EXTENDED));
        }
        let width =
            width.ok_or_else(|| words.fault(format!("{FORM}, but {} is no width", quote(&words.word))))?;
        let code: Box<[u8]> = words.next()?.into();
        let reference = words.text()?;
        if reference.is_empty() {
            return Err(words.fault(FORM));
        }
        let carried = match &kind[..] {
            b"real" | b"realtime" | b"real_time" | b"shortreal" | b"real_parameter" => Net::Real,
            b"string" => Net::Text,
            _ => Net::Bits(width),
        };
        let net = *self.codes.entry(code).or_insert(self.nets.len());
        match (self.nets.get_mut(net), carried) {
            (None, _) => self.nets.push(carried),
            (Some(Net::Bits(known)), Net::Bits(width)) => *known = width.max(*known),
            (Some(known), _) if *known == carried => {}
            _ => {
                return Err(
                    words.fault(format!("`{reference}` shares its code with a signal of another type"))
                );
            }
        }
        let signed = matches!(&kind[..], b"integer" | b"int" | b"shortint" | b"longint" | b"byte");
        let valueless = matches!(&kind[..], b"event" | b"parameter" | b"real_parameter");
        Ok(Variable {
            scope,
            instance_depth,
            is_in_interface: false,
            is_in_subroutine: false,
            reference,
            net,
            signed,
            valueless,
        })
    }
}

/// Whether a word that stands where a declaration should is a timestamp or a value.
fn starts_body(word: &[u8]) -> bool {
    word.starts_with(b"$dump")
        || matches!(
            word,
            [b'#' | b'r', b'0'..=b'9', ..]
                | [b'b', b'0' | b'1' | b'x' | b'z', ..]
                | [b'0' | b'1' | b'x' | b'z', _, ..]
        )
}

fn timescale(text: &str) -> Timescale {
    let (number, unit) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    let factor = number.parse().ok().filter(|factor| *factor > 0.0 && *factor < 1e18);
    Timescale { factor: factor.unwrap_or(1.0), unit: unit.trim().to_owned() }
}

struct Words<'a> {
    source: &'a mut Source,
    line: u64,
    word: Vec<u8>,
    /// The length of all the words so far.
    bytes: usize,
}

impl Words<'_> {
    fn next(&mut self) -> Result<&[u8]> {
        let line = self.line;
        // Nearly always one space and the word are in sight.
        if let [space @ (b' ' | b'\n'), rest @ ..] = self.source.peek(1)?
            && let Some(len @ 1..=NAME) = rest.iter().position(u8::is_ascii_whitespace)
        {
            rest[..len].clone_into(&mut self.word);
            (self.line, self.bytes) = (line + u64::from(*space == b'\n'), self.bytes + len);
            self.source.consume(1 + len);
            return Ok(&self.word);
        }
        while let space @ [_, ..] =
            self.source.peek_until(TOKEN, |byte| byte > b' ' || !byte.is_ascii_whitespace())?
        {
            let len = space.len();
            self.line += count_lines(space);
            self.source.consume(len);
        }
        self.source.peek_until(TOKEN, |byte| byte.is_ascii_whitespace())?.clone_into(&mut self.word);
        self.source.consume(self.word.len());
        self.bytes += self.word.len();
        match self.word.len() {
            0 => Err(Error::at_line(&self.source.name, line, "the dump ends before `$enddefinitions`")),
            1..=TOKEN => Ok(&self.word),
            _ => Err(self.fault(LONG_TOKEN)),
        }
    }

    fn skip(&mut self) -> Result<()> {
        while !self.next()?.ends_with(b"$end") {}
        Ok(())
    }

    /// The words up to `$end`, one space apart.
    fn text(&mut self) -> Result<String> {
        let mut text = Vec::new();
        while self.next()? != b"$end" {
            if matches!(&self.word[..], b"$var" | b"$scope" | b"$upscope" | b"$enddefinitions") {
                return Err(self.fault(format!("expected `$end`, found {}", quote(&self.word))));
            }
            text.push(b' ');
            text.extend(&self.word);
            // The slack is for a scope's kind, and a name's indices.
            if text.len() > NAME + 64 {
                return Err(self.fault(LONG_NAME));
            }
        }
        Ok(decode(text.trim_ascii_start()).into_owned())
    }

    fn fault(&self, cause: impl std::fmt::Display) -> Error {
        Error::at_line(&self.source.name, self.line, cause)
    }
}
