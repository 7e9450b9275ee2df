//! Which columns are constant, equal or opposite, for the prover to put into each formula.

use foldhash::HashMap;

use super::{Class, ClassId, Dictionary, Space, Vocabulary};
use crate::logic::Meaning;
use crate::survey::Group;
use crate::template::Interval;
use crate::trace::ColumnId;
use crate::value::Kind;

/// The meaning of each of a space's columns.
pub struct Meanings(Vec<Meaning>);

impl Meanings {
    /// Nothing is known but the declared widths.
    pub fn plain(space: &Space) -> Self {
        let meaning = |(id, delay): (ClassId, usize)| Meaning::Column {
            column: space.layout.column(id, delay),
            negated: false,
            bits: unsigned_bits(space, &space.classes[id]),
        };
        Self(space.layout.columns().map(meaning).collect())
    }

    /// With a vocabulary, only what it can state is used. Without one, all that is true.
    pub fn new(space: &Space, vocabulary: Option<&Vocabulary>) -> Self {
        let Self(mut meanings) = Self::plain(space);
        // For each set of values, the first class that has them or their opposite, and which of the two.
        let mut roots: HashMap<(Group, Kind, Option<u32>), (ClassId, bool)> = HashMap::default();
        for (id, class) in space.classes.iter().filter(|(_, class)| class.is_mined) {
            let value = vocabulary.map_or_else(|| class.constant(), |words| words.fixed_value(class));
            let mut root = (id, false);
            if value.is_none() && class.summary.known > 0 {
                let key = |values: Group| (values, class.kind, class.comparability);
                let can_equate = vocabulary.is_none_or(|words| words.can_equate(class.kind));
                let can_oppose = class.kind == Kind::Boolean && vocabulary.is_none_or(Vocabulary::can_oppose);
                let equal = roots.get(&key(class.values)).filter(|_| can_equate);
                let opposite =
                    class.opposite.and_then(|values| roots.get(&key(values))).filter(|_| can_oppose);
                let opposite = opposite.filter(|(_, negated)| !negated).map(|&(other, _)| (other, true));
                root = equal.copied().or(opposite).unwrap_or(root);
                roots.entry(key(class.values)).or_insert(root);
            }
            let (root, negated) = root;
            for &delay in space.layout.delays.iter().filter(|&&delay| delay == 0 || !space.hides_instants) {
                let column = space.layout.column(root, delay);
                let same = Meaning::Column { column, negated, bits: unsigned_bits(space, class) };
                meanings[space.layout.column(id, delay) as usize] =
                    value.clone().map_or(same, Meaning::Fixed);
            }
        }
        Self(meanings)
    }

    pub fn of(&self, column: ColumnId) -> &Meaning {
        &self.0[column as usize]
    }

    /// Whether binding `class` to this variable makes the formula true whatever the others are, as a
    /// guard that is never on does.
    pub fn is_vacuous(
        &self,
        space: &Space,
        dictionary: &Dictionary,
        variable: usize,
        class: ClassId,
    ) -> bool {
        if !matches!(self.of(space.layout.column(class, 0)), Meaning::Fixed(_)) {
            return false;
        }
        let formula = &dictionary.typed.formula;
        let program = &formula.program;
        let range = |input: usize| {
            let operand = formula.operands[input];
            match self.of(space.layout.column(class, operand.delay)) {
                Meaning::Fixed(value) if operand.variable == variable => Interval::of(value),
                _ => Interval::of_any(program.inputs[input]),
            }
        };
        let intervals =
            program.intervals(range, |index| Interval::of_any_parameter(program.parameters[index]));
        intervals[program.root()].verdict() == Some(true)
    }
}

fn unsigned_bits(space: &Space, class: &Class) -> Option<u32> {
    let signal = &space.schema.signals[class.leader()];
    signal.width.filter(|_| signal.kind == Kind::Integer && !signal.signed)
}
