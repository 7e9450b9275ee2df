//! Writes the hierarchy of an FST or a GHW file as VCD declarations.

use std::error::Error;
use std::io::{self, BufRead, Seek, Write};

use fst_reader::{FstHierarchyEntry, FstReader, FstVarType, ReaderError};
use wellen::{Hierarchy, ItemRef, SignalEncoding, SignalRef, VarType};

use crate::read::wave::header::EXTENDED;

pub type Outcome<T = ()> = Result<T, Box<dyn Error>>;

/// A signal's number in base 94.
pub fn code(signal: SignalRef) -> String {
    let rests = std::iter::successors(Some(signal.index()), |rest| Some(rest / 94).filter(|&rest| rest > 0));
    rests.map(|rest| char::from(b'!' + (rest % 94) as u8)).collect()
}

pub fn signal_of(code: &[u8]) -> Option<SignalRef> {
    let index = code.iter().rfold(0, |index, digit| index * 94 + usize::from(digit - b'!'));
    SignalRef::from_index(index).filter(|_| !code.is_empty())
}

pub fn write_timescale(hierarchy: &Hierarchy, out: &mut impl Write) -> io::Result<()> {
    const UNITS: [&str; 8] = ["s", "ms", "us", "ns", "ps", "fs", "as", "zs"];
    let scale = hierarchy.timescale();
    let unit = scale.and_then(|scale| UNITS.get(usize::from(scale.unit.to_exponent()?.unsigned_abs() / 3)));
    writeln!(out, "$timescale {} {} $end", scale.map_or(1, |scale| scale.factor), unit.unwrap_or(&""))
}

/// The names come from the library beneath wellen, which has them as the simulator wrote them.
/// Wellen's own cannot tell `v [0:0]` from `v [0]`, nor an escaped name's brackets from an index.
pub fn write_fst<R: BufRead + Seek + Send + Sync + 'static>(
    mut file: R,
    spare_hierarchy: Option<R>,
    out: &mut impl Write,
) -> Outcome {
    let is_whole = !matches!(
        FstReader::open(&mut file),
        Err(ReaderError::MissingGeometry() | ReaderError::MissingHierarchy())
    );
    file.rewind()?;
    let mut reader = match spare_hierarchy {
        Some(hierarchy) if !is_whole => FstReader::open_incomplete(file, hierarchy)?,
        _ => FstReader::open(file)?,
    };
    let mut written = Ok(());
    let mut is_extended = false;
    reader.read_hierarchy(|entry| {
        let line = match entry {
            FstHierarchyEntry::Scope { tpe, name, .. } => writeln!(out, "$scope {tpe:?} {name} $end"),
            FstHierarchyEntry::UpScope => writeln!(out, "$upscope $end"),
            FstHierarchyEntry::Var { tpe, name, length, handle, .. } => {
                use FstVarType::*;
                let kind = match tpe {
                    Event | Parameter => "parameter",
                    RealParameter => "real_parameter",
                    Real | RealTime | ShortReal => "real",
                    GenericString => "string",
                    Port => {
                        is_extended = true;
                        "port"
                    }
                    // Wellen keeps no values for it.
                    _ if length == 0 => "parameter",
                    Integer | Int | ShortInt | LongInt | Byte => "integer",
                    _ => "wire",
                };
                let code = SignalRef::from_index(handle.get_index()).map(code).unwrap_or_default();
                writeln!(out, "$var {kind} {length} {code} {name} $end")
            }
            _ => Ok(()),
        };
        written = std::mem::replace(&mut written, Ok(())).and(line);
    })?;
    if is_extended {
        return Err(EXTENDED.into());
    }
    Ok(written?)
}

/// Wellen makes an array a scope, and names its elements `[0]` and so on; `array` is put back before those.
pub fn write_ghw(
    hierarchy: &Hierarchy,
    items: impl Iterator<Item = ItemRef>,
    array: &str,
    out: &mut impl Write,
) -> io::Result<()> {
    for item in items {
        let name = match item.name(hierarchy) {
            index if !array.is_empty() && !index.starts_with('[') => format!("{array}[{index}]"),
            name => format!("{array}{name}"),
        };
        match item {
            ItemRef::Scope(scope) => {
                let scope = &hierarchy[scope];
                let inner = scope.items(hierarchy).collect::<Vec<_>>().into_iter();
                if scope.is_array() {
                    write_ghw(hierarchy, inner, &name, out)?;
                } else {
                    writeln!(out, "$scope {:?} {name} $end", scope.scope_type())?;
                    write_ghw(hierarchy, inner, "", out)?;
                    writeln!(out, "$upscope $end")?;
                }
            }
            ItemRef::Var(variable) => {
                let variable = &hierarchy[variable];
                let (kind, width) = match (variable.signal_encoding(hierarchy), variable.var_type()) {
                    (SignalEncoding::String, _) => ("string", 0),
                    (SignalEncoding::Real, _) => ("real", 64),
                    (SignalEncoding::BitVector(width), VarType::Integer | VarType::Time) => {
                        ("integer", width)
                    }
                    (SignalEncoding::BitVector(width), _) => ("wire", width),
                };
                // With a range after it, an element's index is not taken for a bit's.
                let range = match variable.index() {
                    Some(index) => format!("[{}:{}]", index.msb(), index.lsb()),
                    None if width == 1 && !array.is_empty() => "[0:0]".to_owned(),
                    None => String::new(),
                };
                writeln!(out, "$var {kind} {width} {} {name} {range} $end", code(variable.signal_ref()))?;
            }
        }
    }
    Ok(())
}
