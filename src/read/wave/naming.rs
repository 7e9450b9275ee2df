//! From declarations to named signals: joins the pieces of a vector, and keeps names distinct.

use std::sync::Arc;

use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};
use itertools::Itertools;
use smallvec::{SmallVec, smallvec};

use super::header::{Header, Net, Variable};

/// A signal as the dump declares it.
#[derive(Debug)]
pub struct Declared {
    pub name: String,
    pub scope: Arc<[String]>,
    pub instance_depth: usize,
    pub is_port: bool,
    is_in_interface: bool,
    pub is_in_subroutine: bool,
    pub outer_path: Option<Arc<[String]>>,
    /// Its nets, from the low end.
    pub nets: SmallVec<[usize; 1]>,
    pub indices: Option<(i64, i64)>,
    pub signed: bool,
    pub valueless: bool,
}

impl Declared {
    /// Its scopes, and last its own name.
    fn path(&self) -> Arc<[String]> {
        let prefix: usize = self.scope.iter().map(|scope| scope.len() + 1).sum();
        self.scope.iter().cloned().chain([self.name[prefix..].to_owned()]).collect()
    }
}

/// A variable's name, taken apart.
struct Piece<'a> {
    variable: &'a Variable,
    /// The full name up to the last brackets.
    stem: String,
    /// Those brackets.
    select: &'a str,
    /// The bits of `stem` that the variable is, if the brackets say so.
    bits: Option<(i64, i64)>,
}

pub fn signals(header: &Header) -> Vec<Declared> {
    let mut pieces = header.variables.iter().map(|variable| Piece::new(variable, header)).collect_vec();
    let indexed: HashSet<&str> =
        pieces.iter().filter(|piece| piece.is_index()).map(|piece| &*piece.stem).collect();
    // The bits of a vector that is also dumped whole stay apart.
    let wholes = pieces.iter().filter(|piece| !piece.is_index() && indexed.contains(&*piece.stem));
    let wholes: HashSet<String> = wholes.map(|piece| piece.stem.clone()).collect();
    let mut signals = Vec::with_capacity(pieces.len());
    for group in pieces.chunk_by_mut(|a, b| a.bits.is_some() && b.bits.is_some() && a.stem == b.stem) {
        match joined(group)
            .filter(|vector| !(group.iter().all(Piece::is_index) && wholes.contains(&vector.name)))
        {
            Some(vector) => signals.push(vector),
            None => signals.extend(group.iter_mut().map(Piece::alone)),
        }
    }
    make_distinct(&mut signals);
    mark_ports(&mut signals, header.nets.len());
    signals
}

/// A dump gives no directions, but it gives a port the code of the net that it is connected to.
fn mark_ports(signals: &mut [Declared], nets: usize) {
    let mut outermost: Vec<Option<usize>> = vec![None; nets];
    for (index, signal) in signals.iter().enumerate() {
        let known = &mut outermost[signal.nets[0]];
        if known.is_none_or(|other| signal.instance_depth < signals[other].instance_depth) {
            *known = Some(index);
        }
    }
    for index in 0..signals.len() {
        let signal = &signals[index];
        let outer = &signals[outermost[signal.nets[0]].unwrap_or(index)];
        let is_outside = outer.instance_depth < signal.instance_depth;
        let is_port = is_outside && signal.scope.starts_with(&outer.scope[..outer.instance_depth]);
        let is_interface_port = is_outside && signal.is_in_interface && signal.nets == outer.nets;
        let outer_path = is_interface_port.then(|| outer.path());
        signals[index].is_port = is_port;
        signals[index].outer_path = outer_path;
    }
}

/// Drops a declaration that repeats another. If only the name repeats, it gains its range or a number.
fn make_distinct(signals: &mut Vec<Declared>) {
    let mut first_of: HashMap<&str, usize> = HashMap::with_capacity(signals.len());
    let repeats =
        (0..signals.len()).filter(|&index| *first_of.entry(&signals[index].name).or_insert(index) != index);
    let (mut seen, mut copies) = (HashSet::new(), HashMap::new());
    let (mut coined, mut renames) = (HashSet::new(), HashMap::new());
    for index in repeats.collect_vec() {
        let Declared { name, nets, indices, .. } = &signals[index];
        if *nets == signals[first_of[&**name]].nets || !seen.insert((name, nets)) {
            renames.insert(index, None);
            continue;
        }
        let copy = copies.entry(name).or_insert(1);
        let numbered = std::iter::repeat_with(|| {
            *copy += 1;
            format!("{name}#{copy}")
        });
        let mut names =
            indices.map(|(left, right)| format!("{name}[{left}:{right}]")).into_iter().chain(numbered);
        renames
            .insert(index, names.find(|name| !first_of.contains_key(&**name) && coined.insert(name.clone())));
    }
    let mut indices = 0..;
    signals.retain_mut(|signal| match indices.next().and_then(|index| renames.remove(&index)) {
        Some(rename) => rename.map(|name| signal.name = name).is_some(),
        None => true,
    });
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
        scope: group[0].variable.scope.clone(),
        instance_depth: group[0].variable.instance_depth,
        is_port: false,
        is_in_interface: group[0].variable.is_in_interface,
        is_in_subroutine: group[0].variable.is_in_subroutine,
        outer_path: None,
        signed: false,
        valueless: false,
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
        let mut words = stem.split(' ').filter(|word| !word.is_empty());
        full.extend(words.next());
        words.for_each(|word| full.extend([if word.starts_with('[') { "" } else { " " }, word]));
        Self { variable, stem: full, select, bits }
    }

    /// Whether the brackets hold one number, which stays in the name of a signal that stands alone.
    fn is_index(&self) -> bool {
        !self.select.is_empty() && !self.select.contains(':')
    }

    /// Takes the stem.
    fn alone(&mut self) -> Declared {
        let mut name = std::mem::take(&mut self.stem);
        if self.is_index() {
            name.extend(self.select.split(' '));
        }
        let Variable { scope, instance_depth, net, signed, valueless, .. } = self.variable;
        Declared {
            name,
            scope: scope.clone(),
            instance_depth: *instance_depth,
            is_port: false,
            is_in_interface: self.variable.is_in_interface,
            is_in_subroutine: self.variable.is_in_subroutine,
            outer_path: None,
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
