//! Daikon's declarations, version 2: the variables of each program point.

use foldhash::HashMap;

use super::lines::Lines;
use crate::error::Result;
use crate::read::limits::{LONG_NAME, NAME};
use crate::read::text::{decode, quote};
use crate::value::Kind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holds {
    Number(Kind),
    /// Only its length is read.
    Array,
    Pointer,
    Text,
}

#[derive(Clone, Debug)]
pub struct Variable {
    /// As the trace spells it.
    pub name: Vec<u8>,
    pub holds: Holds,
    /// That of its index, for an array.
    pub comparability: Option<u32>,
    /// The value of a variable that the samples leave out.
    pub constant: Option<Vec<u8>>,
}

impl Variable {
    pub fn signal_name(&self) -> String {
        let name = unescape(&self.name).replace("[..]", "[]");
        if self.holds == Holds::Array { format!("size({name})") } else { name }
    }
}

#[derive(Default)]
pub struct Declarations {
    pub points: HashMap<Vec<u8>, Vec<Variable>>,
    /// Whether the file in hand has said `var-comparability none`.
    pub ignores_comparability: bool,
}

impl Declarations {
    /// Takes the record that starts with the current line, and tells whether it was a declaration.
    pub fn take(&mut self, lines: &mut Lines) -> Result<bool> {
        match split(lines.text()) {
            (b"decl-version", version) if version.starts_with(b"2") => {}
            (b"decl-version", _) | (b"DECLARE" | b"VarComparability", b"") => {
                return Err(lines.fault("only version 2 of Daikon's declarations is read"));
            }
            (b"input-language", _) => {}
            (b"var-comparability", how) => self.ignores_comparability = how == b"none",
            (b"ListImplementors", _) => while lines.advance()? && !lines.text().is_empty() {},
            (b"ppt", name) if name.len() > NAME => return Err(lines.fault(LONG_NAME)),
            (b"ppt", name) => {
                let name = name.to_vec();
                let variables = self.variables(lines)?;
                self.points.entry(name).or_insert(variables);
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn variables(&self, lines: &mut Lines) -> Result<Vec<Variable>> {
        let mut variables: Vec<Variable> = Vec::new();
        // The keys come in any order, and the comparability depends on the type.
        let mut comparabilities: Vec<Vec<u8>> = Vec::new();
        while lines.advance()? && !lines.text().is_empty() {
            match (split(lines.text()), variables.last_mut().zip(comparabilities.last_mut())) {
                ((b"variable", name), _) if name.len() > NAME => return Err(lines.fault(LONG_NAME)),
                ((b"variable", name), _) => {
                    variables.push(Variable {
                        name: name.to_vec(),
                        holds: Holds::Text,
                        comparability: None,
                        constant: None,
                    });
                    comparabilities.push(Vec::new());
                }
                ((b"rep-type", name), Some((variable, _))) => {
                    variable.holds =
                        holds(name).ok_or_else(|| lines.fault(format!("{} is no rep-type", quote(name))))?;
                }
                ((b"constant", value), Some((variable, _))) => variable.constant = Some(value.to_vec()),
                ((b"comparability", key), Some((_, held))) if !self.ignores_comparability => {
                    *held = key.to_vec()
                }
                ((b"ppt", _), _) => {
                    return Err(lines.fault("expected an empty line before this program point"));
                }
                _ => {}
            }
        }
        for (variable, key) in variables.iter_mut().zip(comparabilities) {
            // An array's is `ELEMENT[INDEX]`. A negative one goes with any other.
            let part =
                key.split(|byte| b"[]".contains(byte)).nth(usize::from(variable.holds == Holds::Array));
            variable.comparability = part.and_then(|part| decode(part).trim().parse().ok());
        }
        Ok(variables)
    }
}

fn holds(rep_type: &[u8]) -> Option<Holds> {
    Some(match rep_type {
        [.., b'[', b']'] | [.., b'[', b'.', b'.', b']'] => Holds::Array,
        b"boolean" => Holds::Number(Kind::Boolean),
        b"int" | b"long" | b"short" | b"byte" | b"char" | b"integer" => Holds::Number(Kind::Integer),
        b"double" | b"float" => Holds::Number(Kind::Real),
        b"hashcode" | b"address" | b"pointer" => Holds::Pointer,
        b"string" | b"String" | b"java.lang.String" => Holds::Text,
        _ => return None,
    })
}

/// A line's first word, and the rest.
fn split(line: &[u8]) -> (&[u8], &[u8]) {
    let (key, rest) = line.split_at(line.iter().position(u8::is_ascii_whitespace).unwrap_or(line.len()));
    (key, rest.trim_ascii_start())
}

/// In a name, `\_` is a space and `\\` a backslash.
pub fn unescape(name: &[u8]) -> String {
    decode(name).split("\\\\").map(|part| part.replace("\\_", " ")).collect::<Vec<_>>().join("\\")
}
