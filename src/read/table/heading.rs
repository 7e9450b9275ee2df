//! A column's name, and the type that a header such as `logic [7:0] v` gives it.

use crate::value::Kind;

#[derive(Clone, Debug, PartialEq)]
pub struct Heading {
    /// Empty for a column with no name, which is skipped.
    pub name: String,
    /// The column is of this kind at least.
    pub kind: Kind,
    pub width: Option<u32>,
    pub indices: Option<(i64, i64)>,
    pub signed: bool,
    /// Whether its plain digits are binary.
    pub binary: bool,
}

impl Heading {
    pub fn plain(name: String) -> Self {
        Self { name, kind: Kind::Boolean, width: None, indices: None, signed: false, binary: false }
    }

    pub fn parse(cell: &str) -> Self {
        let cell = cell.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        // An apostrophe keeps a spreadsheet from running a name as a formula.
        let unguarded =
            cell.strip_prefix('\'').filter(|name| name.trim_start().starts_with(['=', '+', '-', '@']));
        Self::typed(cell).unwrap_or_else(|| Self::plain(unguarded.unwrap_or(cell).to_owned()))
    }

    fn typed(cell: &str) -> Option<Self> {
        let (mut declaration, name) = cell.split_at(cell.rfind([' ', ']'])? + 1);
        let mut heading = Self::plain(Some(name).filter(|name| !name.is_empty())?.to_owned());
        if let Some((words, range)) = declaration.split_once('[') {
            let (left, right) = range.trim_end().strip_suffix(']')?.split_once(':')?;
            let (left, right): (i64, i64) = (left.trim().parse().ok()?, right.trim().parse().ok()?);
            heading.width = Some(u32::try_from(left.abs_diff(right)).ok()?.checked_add(1)?);
            (heading.indices, declaration) = (Some((left, right)), words);
        }
        let mut words = declaration.split_whitespace().peekable();
        words.peek()?;
        for word in words {
            match word {
                "logic" | "wire" | "reg" | "bool" => {}
                // Alone, these also start names, such as `bit rate` and `real power`.
                "bit" | "input" | "output" | "inout" | "real"
                    if heading.width.is_none() && declaration.trim() == word =>
                {
                    return None;
                }
                "bit" | "input" | "output" | "inout" => {}
                "signed" | "unsigned" => (heading.kind, heading.signed) = (Kind::Integer, word == "signed"),
                "int" | "integer" | "shortint" | "longint" => heading.kind = Kind::Integer,
                "real" | "double" | "float" | "shortreal" => heading.kind = Kind::Real,
                _ => return None,
            }
        }
        if heading.width > Some(1) {
            heading.kind = heading.kind.max(Kind::Integer);
        }
        Some(heading)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_type_comes_off_a_name_and_nothing_else_does() {
        let cases = [
            ("logic [7:0] v", "v", Kind::Integer, Some(8), false),
            ("input logic signed[0:3]top.v", "top.v", Kind::Integer, Some(4), true),
            ("bool ok", "ok", Kind::Boolean, None, false),
            ("unsigned int n", "n", Kind::Integer, None, false),
            ("double x", "x", Kind::Real, None, false),
            ("bit rate", "bit rate", Kind::Boolean, None, false),
            ("data[127:64]", "data[127:64]", Kind::Boolean, None, false),
            ("lane[1:0].x", "lane[1:0].x", Kind::Boolean, None, false),
            ("'=1+1", "=1+1", Kind::Boolean, None, false),
        ];
        for (cell, name, kind, width, signed) in cases {
            let heading = Heading::parse(cell);
            assert_eq!(
                (&*heading.name, heading.kind, heading.width, heading.signed),
                (name, kind, width, signed)
            );
        }
    }
}
