//! Which columns are constant, equal or opposite, and which templates can say so.

use foldhash::HashMap;
use itertools::Itertools;

use super::{Catalog, Classes, Dictionary, Finding};
use crate::error::Result;
use crate::logic::{Meaning, equivalent};
use crate::template::{Goal, Interval, Program, Variable};
use crate::trace::{Chunk, ColumnId, Summary};
use crate::value::{Kind, Value};
use crate::view::View;

/// The dictionaries, if there are any, that state the simplest facts. They are told by meaning.
///
/// `minimal` may lean on such a fact only if it reports it, so only if a template states it.
pub struct Vocabulary {
    /// For booleans, integers and reals.
    equal: [Option<u32>; 3],
    opposite: Option<u32>,
    /// For false, true, integers and reals.
    constant: [Option<u32>; 4],
}

impl Vocabulary {
    pub fn of(catalog: &Catalog) -> Result<Self> {
        let find = |formula: &str, kind: Kind| -> Result<Option<u32>> {
            let wanted = Program::parse(formula, &[kind; 2])?;
            let says_it = |dictionary: &Dictionary| {
                let (formula, variables) =
                    (&dictionary.typed.formula, &catalog.templates[dictionary.template].variables);
                let is_plain = formula.operands.iter().all(|operand| operand.delay == 0)
                    && formula.operands.len() == variables.len();
                let is_free = variables.iter().all(|variable| !matches!(variable, Variable::Pinned { .. }));
                let takes_one_value = dictionary
                    .typed
                    .fit
                    .as_ref()
                    .is_none_or(|fit| fit.goal == Goal::Set || fit.terms.len() == 2);
                // Two values, so that no literal can pass for the constant.
                let alike = [3, -8].map(|int| Value::int(int).widen(kind)).iter().all(|value| {
                    let parameters = |program: &Program| vec![value.clone(); program.parameters.len()];
                    is_plain
                        && equivalent(
                            (&formula.program, &parameters(&formula.program)),
                            (&wanted, &parameters(&wanted)),
                        )
                });
                is_free
                    && takes_one_value
                    && alike
                    && dictionary.typed.fit.is_some() != wanted.parameters.is_empty()
            };
            Ok(catalog.dictionaries.iter().position(says_it).map(|index| index as u32))
        };
        let (integer, real) = (Kind::Integer, Kind::Real);
        Ok(Self {
            equal: [
                find("bVar0 == bVar1", integer)?,
                find("nVar0 == nVar1", integer)?,
                find("nVar0 == nVar1", real)?,
            ],
            opposite: find("bVar0 != bVar1", integer)?,
            constant: [
                find("!bVar0", integer)?,
                find("bVar0", integer)?,
                find("nVar0 == const0", integer)?,
                find("nVar0 == const0", real)?,
            ],
        })
    }

    /// The invariant that `signal` is `value`.
    pub fn constant(&self, signal: u32, value: &Value) -> Option<Finding> {
        let (index, constants) = match value {
            Value::Bool(flag) => (usize::from(*flag), Vec::new()),
            number => (number.kind() as usize + 1, vec![number.clone()]),
        };
        Some(Finding {
            dictionary: self.constant[index]?,
            signals: [signal].into_iter().collect(),
            constants: constants.into(),
        })
    }

    /// The invariant that two signals of `kind` are equal, or opposite.
    pub fn relation(&self, signals: [u32; 2], kind: Kind, negated: bool) -> Option<Finding> {
        let dictionary = if negated { self.opposite } else { self.equal[kind as usize] }?;
        Some(Finding { dictionary, signals: signals.into_iter().collect(), constants: Box::default() })
    }

    /// Whether the reported invariants can show that the signal is as good as its equals.
    pub fn can_merge(&self, view: &View<'_>, signal: u32) -> bool {
        let kind = view.recording.signals[signal as usize].kind;
        let is_fixed = || {
            constant(&view.table.summary(signal), kind)
                .is_some_and(|value| self.constant(signal, &value).is_some())
        };
        self.equal[kind as usize].is_some() || is_fixed()
    }
}

/// The meaning of each of a view's columns that belongs to a leader.
pub struct Meanings(Vec<Meaning>);

impl Meanings {
    /// With a vocabulary, only what it can state is used; without one, all that is true.
    pub fn new(
        view: &View<'_>,
        classes: &Classes,
        summary: impl Fn(ColumnId) -> Summary,
        vocabulary: Option<&Vocabulary>,
    ) -> Result<Self> {
        let mut meanings = (0..view.table.kinds.len() as ColumnId).map(Meaning::itself).collect_vec();
        let mut roots = HashMap::default();
        let mut by_counts: HashMap<(u64, u64), Vec<u32>> = HashMap::default();
        for leader in classes.leaders().filter(|&leader| view.recording.signals[leader as usize].mined) {
            let signal = &view.recording.signals[leader as usize];
            let can_relate = |negated: bool| {
                vocabulary.is_none_or(|words| words.relation([0, 0], signal.kind, negated).is_some())
            };
            let (own, mut root) = (summary(leader), (leader, false));
            let value = constant(&own, signal.kind)
                .filter(|value| vocabulary.is_none_or(|words| words.constant(leader, value).is_some()));
            if value.is_none() && own.known > 0 {
                let identity = view.identity(leader);
                if let Some(&twin) = roots.get(&identity).filter(|_| can_relate(false)) {
                    root = twin;
                } else if signal.kind == Kind::Boolean && can_relate(true) {
                    // Opposites are true on complementary numbers of instants, which few pairs are.
                    for &other in by_counts.get(&(own.known, own.known - own.ones)).into_iter().flatten() {
                        if are_opposite(view, leader, other)? {
                            root = (other, true);
                            break;
                        }
                    }
                    by_counts
                        .entry((own.known, own.ones))
                        .or_default()
                        .extend((root.0 == leader).then_some(leader));
                }
                roots.entry(identity).or_insert(root);
            }
            let bits = signal.width.filter(|_| signal.kind == Kind::Integer && !signal.signed);
            // Under `--when`, no reported invariant speaks of the instants that `past` alone sees.
            for &delay in
                view.delays.iter().filter(|&&delay| delay == 0 || vocabulary.is_none() || !view.guarded)
            {
                let column = view.column(leader, delay);
                let is_fixed = |value: &&Value| {
                    delay == 0 || constant(&summary(column), signal.kind).as_ref() == Some(*value)
                };
                meanings[column as usize] = match value.as_ref().filter(is_fixed) {
                    Some(value) => Meaning::Fixed(value.clone()),
                    None => Meaning::Column { column: view.column(root.0, delay), negated: root.1, bits },
                };
            }
        }
        Ok(Self(meanings))
    }

    pub fn of(&self, column: ColumnId) -> &Meaning {
        &self.0[column as usize]
    }

    /// Whether binding `leader` to this variable makes the formula true whatever the others are, as a
    /// guard that is never on does.
    pub fn is_vacuous(&self, view: &View<'_>, dictionary: &Dictionary, variable: usize, leader: u32) -> bool {
        let formula = &dictionary.typed.formula;
        let range = |input: usize| match (formula.operands[input], formula.program.inputs[input]) {
            (operand, _)
                if operand.variable == variable
                    && let Meaning::Fixed(value) = self.of(view.column(leader, operand.delay)) =>
            {
                Interval::of(value)
            }
            (_, kind) => Interval::of_any(kind),
        };
        matches!(self.of(leader), Meaning::Fixed(_))
            && formula.program.intervals(range, |index| Interval::of_any(formula.program.parameters[index]))
                [formula.program.root()]
            .verdict()
                == Some(true)
    }
}

fn constant(summary: &Summary, kind: Kind) -> Option<Value> {
    summary.constant().map(|value| {
        if kind == Kind::Boolean { Value::Bool(value.to_real() != 0.0) } else { value.clone().widen(kind) }
    })
}

fn are_opposite(view: &View<'_>, a: u32, b: u32) -> Result<bool> {
    let ((first, group), (second, other_group)) = (view.identity(a), view.identity(b));
    let counts_agree = |(a, b): (&&Chunk, &&Chunk)| {
        a.mask() == b.mask() && a.summary().ones + b.summary().ones == a.summary().known
    };
    if group != other_group || !first.iter().zip(&second).all(counts_agree) {
        return Ok(false);
    }
    for (a, b) in first.iter().zip(&second) {
        // The counts add up, so the two are opposite if they are never both true.
        let (a, b) = (a.load()?, b.load()?);
        if a.values().bytes().iter().zip(b.values().bytes()).fold(0, |both, (a, b)| both | a & b) != 0 {
            return Ok(false);
        }
    }
    Ok(true)
}
