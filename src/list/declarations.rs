//! The signals of some lists, with no trace at hand: as their headers declare them, or else as their
//! formulas use them.

use std::cmp::Reverse;

use foldhash::HashMap;
use itertools::Itertools;

use super::{ListFile, UnknownAt, Unknowns};
use crate::error::{Error, Result};
use crate::schema::{Schema, SignalId, join_texts};
use crate::survey::Group;
use crate::template::syntax::{Expr, Function, Functions, Head, Infix, Prefix};
use crate::template::text::Uses;
use crate::template::{Definition, Scope};
use crate::trace::{LeftOut, Shape, Signal, TOP, Texts, is_time_unit, suffixes};
use crate::value::{Kind, Value};

pub struct Declarations {
    pub schema: Schema,
    pub unknowns: Unknowns,
    /// Rising: the signals that no header declares.
    pub undeclared: Vec<SignalId>,
}

impl Declarations {
    /// Those of a design, or of one program point. A signal that two lists declare holds the values of both.
    pub fn of(lists: &[&ListFile], point: &Option<String>) -> Result<Self> {
        let mut schema = Schema::new(point.clone(), Shape::Table);
        // Each signal, its group of unknowns in each list, and how long it is unknown at the start.
        let mut declared: Vec<(Signal, Vec<Option<u32>>, Option<u64>)> = Vec::new();
        let mut positions: HashMap<String, usize> = HashMap::default();
        for (index, list) in lists.iter().enumerate() {
            declare_waveform(&mut schema, list);
            let fault = |cause: String| Error::new(format!("{}: {cause}", list.origin));
            for scope in list.header.signals.iter().filter(|scope| scope.point == *point) {
                for (name, &own_type) in &scope.types {
                    let signal = scope.signal(name, own_type).map_err(fault)?;
                    let key =
                        signal.name.strip_prefix(TOP).filter(|_| lists.len() > 1).unwrap_or(&signal.name);
                    let position = *positions.entry(key.to_owned()).or_insert(declared.len());
                    match declared.get_mut(position) {
                        Some((known, ..)) => {
                            join_texts(known, &signal).map_err(fault)?;
                            widen(known, &signal);
                        }
                        None => declared.push((signal, vec![None; lists.len()], Some(0))),
                    }
                    let (_, numbers, until) = &mut declared[position];
                    if let Some(&number) = scope.unknown.get(name) {
                        numbers[index] = Some(number);
                        *until = until.zip(scope.unknown_until.get(name)).map(|(a, &b)| a.max(b));
                    }
                }
            }
        }

        let mut groups: HashMap<Vec<Option<u32>>, Group> = HashMap::default();
        let mut unknowns = Unknowns::new();
        for (signal, numbers, until) in declared {
            let next = Group::new(groups.len());
            let group = numbers.iter().any(Option::is_some).then(|| *groups.entry(numbers).or_insert(next));
            unknowns.push(group.map(|group| UnknownAt { group, until }));
            schema.push(signal);
        }
        let formulas = formulas(lists, point)?;
        let mut undeclared = Vec::new();
        for signal in guess(&schema, lists, &formulas) {
            undeclared.push(schema.signals.next_idx());
            unknowns.push(None);
            schema.push(signal);
        }
        guess_enumerations(&mut schema, &undeclared, &formulas);
        Ok(Self { schema, unknowns, undeclared })
    }
}

fn declare_waveform(schema: &mut Schema, list: &ListFile) {
    let options = &list.sampling.read;
    let domain = schema.point.as_ref().filter(|_| options.clocks.len() > 1);
    let mut clock = domain.or(options.clock()).map(|name| Signal::new(name, Kind::Boolean));
    if let Some(waveform) =
        domain.map_or(list.header.waveform.as_ref(), |clock| list.header.domains.get(clock))
    {
        schema.shape = Shape::Waveform;
        schema.verilator_top.clone_from(&waveform.verilator_top);
        schema.time_unit = waveform.time_unit.clone().filter(|unit| is_time_unit(unit));
        let name = waveform.clock.join(".");
        let names = waveform.clock_copies.iter().chain([&name]);
        // Someone may have chosen another clock since.
        let is_still_it = clock
            .as_ref()
            .is_some_and(|chosen| names.clone().flat_map(|name| suffixes(name)).contains(&&*chosen.name));
        if let Some((_, scope)) = waveform.clock.split_last().filter(|_| is_still_it) {
            schema.left_out = names.map(|name| (name.clone(), LeftOut::Clock)).collect();
            clock = Some(Signal { scope: scope.into(), ..Signal::new(name, Kind::Boolean) });
        }
    }
    if let Some(clock) = clock {
        schema.clock = Some((clock, options.edge.unwrap_or_default()));
    }
}

fn widen(signal: &mut Signal, other: &Signal) {
    // An unsigned value needs one more bit as a signed one.
    let is_signed = signal.signed || other.signed;
    let bits = |signal: &Signal| Some(signal.width? + u32::from(is_signed && !signal.signed));
    signal.width = bits(signal).zip(bits(other)).map(|(a, b)| a.max(b)).filter(|&width| width <= 64);
    signal.signed = is_signed;
    signal.kind = signal.kind.max(other.kind);
}

/// How the formulas use one name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Use {
    Any,
    BesideReal,
    AsBoolean,
}

/// All that the lists say of a program point, `--reset` and `--when` included.
fn formulas(lists: &[&ListFile], point: &Option<String>) -> Result<Vec<Definition>> {
    let mut formulas = Vec::new();
    for list in lists {
        let entries = list.entries.iter().filter(|entry| entry.point.is_none() || entry.point == *point);
        formulas.extend(entries.map(|entry| entry.definition.clone()));
        formulas
            .extend(list.sampling.conditions(&mut Functions::clone(&list.functions))?.into_iter().flatten());
    }
    Ok(formulas)
}

/// An `undeclared` signal is an enumeration if it is compared with a text, or with another enumeration.
fn guess_enumerations(schema: &mut Schema, undeclared: &[SignalId], formulas: &[Definition]) {
    if undeclared.is_empty() {
        return;
    }
    let names = schema.names();
    let signal = |value: &&Expr| match &value.head {
        Head::Name { text, .. } => names.find(text).ok().map(|(position, _)| SignalId::new(position)),
        _ => None,
    };
    // For each test of equality, whether it holds a text, and its signals.
    let mut tests: Vec<(bool, Vec<SignalId>)> = Vec::new();
    for test in formulas.iter().flat_map(|formula| Uses::of(formula.expr()).compared) {
        let has_text = test.iter().any(|value| matches!(value.head, Head::Text(_)));
        tests.push((has_text, test.iter().filter_map(signal).collect()));
    }
    loop {
        let is_text = |&signal: &SignalId| schema.signals[signal].is_text();
        let of_text = tests.iter().filter(|(has_text, signals)| *has_text || signals.iter().any(is_text));
        let compared = of_text.flat_map(|(_, signals)| signals.iter().copied());
        let found = compared.filter(|signal| !is_text(signal) && undeclared.binary_search(signal).is_ok());
        let found = found.collect_vec();
        if found.is_empty() {
            return;
        }
        for signal in found {
            schema.signals[signal] = schema.signals[signal].clone().with_texts(Texts::default());
        }
    }
}

/// The signals that the formulas name and the schema lacks. Each is a boolean if it is used as one, a real
/// if it is compared with one, and otherwise an integer.
fn guess(schema: &Schema, lists: &[&ListFile], formulas: &[Definition]) -> Vec<Signal> {
    let mut uses: HashMap<String, Use> = HashMap::default();
    for formula in formulas {
        note_uses(formula.expr(), Use::AsBoolean, &mut uses);
    }
    let names = schema.names();
    uses.retain(|name, _| !names.knows(name));

    // Longest first, so that `count` is taken for the end of `tb.dut.count`.
    let mut signals: Vec<(String, Use)> = Vec::new();
    let mut by_suffix: HashMap<&str, usize> = HashMap::default();
    for (name, &own) in uses.iter().sorted_by_key(|&(name, _)| (Reverse(name.len()), name)) {
        match by_suffix.get(name.as_str()) {
            Some(&longer) => signals[longer].1 = own.max(signals[longer].1),
            None => {
                by_suffix.extend(suffixes(name).map(|suffix| (suffix, signals.len())));
                signals.push((name.clone(), own));
            }
        }
    }
    let signal = |(name, own): (String, Use)| {
        let saved = lists.iter().filter_map(|list| list.header.types.get(&name).copied()).max();
        let kind = match own {
            Use::Any => Kind::Integer,
            Use::BesideReal => Kind::Real,
            Use::AsBoolean => Kind::Boolean,
        };
        Signal::new(name, saved.unwrap_or(kind))
    };
    signals.into_iter().map(signal).collect()
}

fn note_uses(expr: &Expr, context: Use, uses: &mut HashMap<String, Use>) {
    use Infix::*;
    if let Head::Name { text, .. } = &expr.head {
        let known = uses.entry(text.clone()).or_insert(context);
        *known = context.max(*known);
    }
    let has_real = |expr: &Expr| expr.walk().any(|node| matches!(node.head, Head::Literal(Value::Real(_))));
    for (place, operand) in expr.args.iter().enumerate() {
        let inner = match (&expr.head, place) {
            (Head::Prefix(Prefix::Not) | Head::Infix(Implies | ImpliesNext | Or | And), _) => Use::AsBoolean,
            (Head::Call(Function::Rose | Function::Fell), _) | (Head::Conditional, 0) => Use::AsBoolean,
            (Head::Window, 2) | (Head::Sequence, 0 | 3) => Use::AsBoolean,
            (Head::Call(Function::Times), _) | (Head::Call(Function::Last), 1) => Use::AsBoolean,
            (Head::Call(Function::Inorder), 0 | 2) => Use::AsBoolean,
            (Head::Call(Function::Onehot | Function::Onehot0), _) if expr.args.len() > 1 => Use::AsBoolean,
            (Head::Prefix(_) | Head::Call(Function::Past | Function::Last) | Head::Conditional, _) => context,
            (Head::Infix(BitOr | BitXor | BitAnd), _) if context == Use::AsBoolean => context,
            (Head::Infix(Equal | NotEqual | Less | LessEqual | Greater | GreaterEqual) | Head::In, _)
                if has_real(expr) =>
            {
                Use::BesideReal
            }
            (Head::Infix(Add | Subtract | Multiply | Divide), _) if context == Use::BesideReal => context,
            _ => Use::Any,
        };
        note_uses(operand, inner, uses);
    }
}
