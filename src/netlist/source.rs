//! Rewrites preprocessed Verilog, so that Yosys reads it as a simulator does.

/// Hints for synthesis, which simulators ignore and Yosys obeys as it parses.
const ATTRIBUTES: [&str; 2] = ["full_case", "parallel_case"];
const QUALIFIERS: [&str; 3] = ["unique", "unique0", "priority"];
const PRAGMAS: [&str; 2] = ["translate_off", "translate_on"];
/// Yosys refuses these in an `always`. None of them changes a signal.
const CHECKS: [&str; 6] = ["$finish", "$stop", "$fatal", "$error", "$warning", "$info"];
const TWO_STATE_TYPES: [&str; 5] = ["bit", "byte", "shortint", "int", "longint"];

pub fn without_hints(text: &str) -> String {
    rewrite(text, |token, is_aside| match is_aside {
        true => ATTRIBUTES.contains(&token).then_some("ignored"),
        false => QUALIFIERS.contains(&token).then_some(""),
    })
}

/// With the code that is hidden from synthesis brought back.
pub fn without_pragmas(text: &str) -> String {
    rewrite(text, |token, is_aside| (is_aside && PRAGMAS.contains(&token)).then_some("ignored"))
}

pub fn without_checks(text: &str) -> String {
    rewrite(text, |token, _| CHECKS.contains(&token).then_some("$display"))
}

pub fn has_two_state_types(text: &str) -> bool {
    let mut has_any = false;
    rewrite(text, |token, is_aside| {
        has_any |= !is_aside && TWO_STATE_TYPES.contains(&token);
        None
    });
    has_any
}

pub fn is_in_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_$".contains(character)
}

/// Gives `replace` each token outside strings, and whether it is in an attribute or a comment. Every line stays where it was.
fn rewrite(text: &str, mut replace: impl FnMut(&str, bool) -> Option<&'static str>) -> String {
    let mut plain = String::with_capacity(text.len());
    let mut is_aside = false;
    let mut is_quoted = false;
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '\\' if is_quoted => 1 + rest[1..].chars().next().map_or(0, char::len_utf8),
            '\\' if !is_aside => rest.find(char::is_whitespace).unwrap_or(rest.len()),
            _ if is_in_word(first) => rest.find(|each| !is_in_word(each)).unwrap_or(rest.len()),
            _ => first.len_utf8(),
        };
        match first {
            '"' if !is_aside => is_quoted = !is_quoted,
            _ if is_quoted => {}
            '(' | '/' if rest[1..].starts_with('*') => is_aside = true,
            '*' if rest[1..].trim_start().starts_with([')', '/']) => is_aside = false,
            _ => {}
        }
        let token;
        (token, rest) = rest.split_at(length);
        plain.push_str(if is_quoted { token } else { replace(token, is_aside).unwrap_or(token) });
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hints_go_and_names_and_strings_stay() {
        let text = "always @(*) (* full_case, parallel_case *) unique case (full_case) /* synopsys full_case */\n\
            s = \"a \\\" priority (*\"; \\unique = priority_level;";
        let plain = "always @(*) (* ignored, ignored *)  case (full_case) /* synopsys ignored */\n\
            s = \"a \\\" priority (*\"; \\unique = priority_level;";
        assert_eq!(without_hints(text), plain);
    }
}
