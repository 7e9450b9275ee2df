//! From declarations to named signals: joins the pieces of a vector, and keeps names distinct.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use smallvec::{SmallVec, smallvec};

use super::header::{Header, Net, Variable};

/// A signal as the dump declares it.
#[derive(Debug)]
pub struct Declared {
    pub name: String,
    pub scope: Arc<[String]>,
    /// Its nets, from the low end.
    pub nets: SmallVec<[usize; 1]>,
    pub indices: Option<(i64, i64)>,
    pub signed: bool,
    pub valueless: bool,
}

/// A variable's name, taken apart.
struct Piece<'a> {
    variable: &'a Variable,
    /// The full name up to the last brackets.
    stem: String,
    /// Those brackets.
    select: String,
    /// The bits of `stem` that the variable is, if the brackets say so.
    bits: Option<(i64, i64)>,
}

pub fn signals(header: &Header) -> Vec<Declared> {
    let pieces = header.variables.iter().map(|variable| Piece::new(variable, header)).collect_vec();
    let wholes: HashSet<&str> =
        pieces.iter().filter(|piece| !piece.is_index()).map(|piece| &*piece.stem).collect();
    let mut signals = Vec::with_capacity(pieces.len());
    let mut seen: HashMap<String, SmallVec<[usize; 1]>> = HashMap::default();
    let mut copies: HashMap<String, usize> = HashMap::default();
    let mut add = |mut signal: Declared, select: &str| {
        let stem = signal.name.clone();
        let mut names = [stem.clone(), format!("{stem}{select}")].into_iter();
        while let Some(nets) = seen.get(&signal.name) {
            if *nets == signal.nets {
                return;
            }
            signal.name = names.next().unwrap_or_else(|| {
                format!("{stem}#{}", copies.entry(stem.clone()).and_modify(|count| *count += 1).or_insert(2))
            });
        }
        seen.insert(signal.name.clone(), signal.nets.clone());
        signals.push(signal);
    };
    for group in pieces.chunk_by(|a, b| a.bits.is_some() && b.bits.is_some() && a.stem == b.stem) {
        let has_whole = group.iter().all(Piece::is_index) && wholes.contains(&*group[0].stem);
        match joined(group) {
            Some(vector) if !has_whole => add(vector, ""),
            _ => group.iter().for_each(|piece| add(piece.alone(), &piece.select)),
        }
    }
    signals
}

/// The vector that the pieces make, if they fit together. Its highest index is its high bit.
fn joined(group: &[Piece]) -> Option<Declared> {
    let span = |piece: &Piece| piece.bits.map(|(left, right)| (right, left, piece.variable.net));
    let mut spans: Vec<_> = group.get(1).and_then(|_| group.iter().map(span).collect())?;
    spans.sort_unstable();
    let rising = spans.iter().all(|(low, high, _)| low <= high);
    let adjacent = spans.windows(2).all(|pair| pair[0].1.checked_add(1) == Some(pair[1].0));
    (rising && adjacent).then(|| Declared {
        name: group[0].stem.clone(),
        nets: spans.iter().map(|(.., net)| *net).collect(),
        indices: Some((spans[spans.len() - 1].1, spans[0].0)),
        ..group[0].alone()
    })
}

impl<'a> Piece<'a> {
    fn new(variable: &'a Variable, header: &Header) -> Self {
        let width = match header.nets[variable.net] {
            Net::Bits(width) if !variable.valueless => u64::from(width),
            _ => 0,
        };
        let reference = &variable.reference;
        let fits = |&(left, right): &(i64, i64)| left.abs_diff(right).checked_add(1) == Some(width);
        let (stem, select, bits) = match split_select(reference) {
            // The brackets of an escaped name are part of it, unless they give its width.
            Some((stem, select, bits))
                if !reference.starts_with('\\')
                    || stem.ends_with(' ')
                    || (select.contains(':') && fits(&bits)) =>
            {
                (stem, select, Some(bits).filter(fits))
            }
            _ => (&reference[..], "", None),
        };
        let mut full = String::with_capacity(
            variable.scope.iter().map(|scope| scope.len() + 1).sum::<usize>() + stem.len(),
        );
        variable.scope.iter().for_each(|scope| full.extend([scope, "."]));
        full.push_str(&stem.trim_end().replace(" [", "["));
        Self { variable, stem: full, select: select.replace(' ', ""), bits }
    }

    /// Whether the brackets hold one number, which stays in the name of a signal that stands alone.
    fn is_index(&self) -> bool {
        !self.select.is_empty() && !self.select.contains(':')
    }

    fn alone(&self) -> Declared {
        let Variable { scope, net, signed, valueless, .. } = self.variable;
        Declared {
            name: if self.is_index() { format!("{}{}", self.stem, self.select) } else { self.stem.clone() },
            scope: scope.clone(),
            nets: smallvec![*net],
            indices: self.bits.filter(|_| !self.is_index()),
            signed: *signed,
            valueless: *valueless,
        }
    }
}

/// Splits off a last `[index]` or `[left:right]`.
fn split_select(reference: &str) -> Option<(&str, &str, (i64, i64))> {
    let (stem, select) = reference.split_at(reference.rfind('[').filter(|&open| open > 0)?);
    let inside = select[1..].strip_suffix(']')?;
    let (left, right) = inside.split_once(':').unwrap_or((inside, inside));
    Some((stem, select, (left.trim().parse().ok()?, right.trim().parse().ok()?)))
}
