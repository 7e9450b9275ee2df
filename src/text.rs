//! Bytes as text. Lists, templates and tables are all decoded by these rules.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE, WINDOWS_1252};

/// The byte order, if `head` starts UTF-16 text, with or without a byte-order mark.
pub fn utf16_order(head: &[u8]) -> Option<&'static Encoding> {
    match head {
        [0xff, 0xfe, ..] | [1..=0x7f, 0, 1..=0x7f, 0, ..] => Some(UTF_16LE),
        [0xfe, 0xff, ..] | [0, 1..=0x7f, 0, 1..=0x7f, ..] => Some(UTF_16BE),
        _ => None,
    }
}

/// UTF-8 if it is that, else Windows-1252.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| WINDOWS_1252.decode_without_bom_handling(bytes).0, Cow::from)
}

/// The text of a whole file, with no byte-order mark, and lines that end in `\n`.
pub fn of_file(bytes: &[u8]) -> String {
    as_saved(bytes).replace("\r\n", "\n").replace('\r', "\n")
}

/// The same, with the line ends that it has.
pub fn as_saved(bytes: &[u8]) -> String {
    let text = match utf16_order(bytes) {
        Some(encoding) => encoding.decode(bytes).0,
        None => decode(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)),
    };
    text.trim_start_matches('\u{feff}').to_owned()
}
