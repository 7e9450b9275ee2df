//! The templates, if there are any, that state the simplest facts. They are told by their meaning.
//!
//! A list may lean on such a fact only if it reports it, and so only if a template states it.

use super::{Candidate, Catalog, Class, DictionaryId};
use crate::error::Result;
use crate::logic::equivalent;
use crate::schema::SignalId;
use crate::template::{Goal, Program};
use crate::value::{Kind, Value};

pub struct Vocabulary {
    /// For booleans, integers and reals.
    equal: [Option<DictionaryId>; 3],
    opposite: Option<DictionaryId>,
    /// For false, true, integers and reals.
    constant: [Option<DictionaryId>; 4],
    /// That two flags are never both true.
    pub exclusion: Option<DictionaryId>,
}

impl Vocabulary {
    pub fn of(catalog: &Catalog) -> Result<Self> {
        let of_flags = |formula: &str| find(catalog, formula, Kind::Integer);
        let of_numbers = |formula: &str| -> Result<_> {
            Ok([find(catalog, formula, Kind::Integer)?, find(catalog, formula, Kind::Real)?])
        };
        let [equal_integers, equal_reals] = of_numbers("nVar0 == nVar1")?;
        let [constant_integer, constant_real] = of_numbers("nVar0 == const0")?;
        Ok(Self {
            equal: [of_flags("bVar0 == bVar1")?, equal_integers, equal_reals],
            opposite: of_flags("bVar0 != bVar1")?,
            constant: [of_flags("!bVar0")?, of_flags("bVar0")?, constant_integer, constant_real],
            exclusion: of_flags("!(bVar0 && bVar1)")?,
        })
    }

    /// The invariant that `signal` is `value`.
    pub fn constant(&self, signal: SignalId, value: &Value) -> Option<Candidate<SignalId>> {
        let (index, constants) = match value {
            Value::Bool(flag) => (usize::from(*flag), Vec::new()),
            number => (number.kind() as usize + 1, vec![number.clone()]),
        };
        let variables = [signal].into_iter().collect();
        Some(Candidate { dictionary: self.constant[index]?, variables, constants: constants.into() })
    }

    /// The invariant that two signals of `kind` are equal, or opposite.
    pub fn relation(&self, signals: [SignalId; 2], kind: Kind, negated: bool) -> Option<Candidate<SignalId>> {
        let dictionary = if negated { self.opposite } else { self.equal[kind as usize] }?;
        Some(Candidate { dictionary, variables: signals.into_iter().collect(), constants: Box::default() })
    }

    pub fn can_equate(&self, kind: Kind) -> bool {
        self.equal[kind as usize].is_some()
    }

    pub fn can_oppose(&self) -> bool {
        self.opposite.is_some()
    }

    /// The class's value, if it is constant and a template can say so.
    pub fn fixed_value(&self, class: &Class) -> Option<Value> {
        class.constant().filter(|value| self.constant(class.leader(), value).is_some())
    }

    /// Whether the dictionary says that two signals are equal, or opposite.
    pub fn is_link(&self, dictionary: DictionaryId) -> bool {
        self.equal.contains(&Some(dictionary)) || self.opposite == Some(dictionary)
    }
}

/// The first dictionary that means the same as `formula`, whose numbers are of `kind`.
fn find(catalog: &Catalog, formula: &str, kind: Kind) -> Result<Option<DictionaryId>> {
    let wanted = Program::parse(formula, &[kind; 2])?;
    let says_it = |&id: &DictionaryId| {
        let typed = &catalog.dictionaries[id].typed;
        let program = &typed.formula.program;
        let reads_each_once = typed.formula.depth() == 0 && program.inputs.len() == typed.kinds.len();
        let mines_alike = match &typed.fit {
            Some(fit) => !wanted.parameters.is_empty() && (fit.goal == Goal::Set || fit.terms.len() == 2),
            None => wanted.parameters.is_empty(),
        };
        // Two values, so that no literal can pass for the constant.
        let agrees = |int: i8| {
            let parameters = |program: &Program| vec![Value::int(int).widen(kind); program.parameters.len()];
            equivalent((program, &parameters(program)), (&wanted, &parameters(&wanted)))
        };
        // `nVar0 - nVar1 == 0` says that integers are equal, but cannot say it of enumerations.
        let suits_texts = !catalog.has_texts
            || wanted.inputs[0] != Kind::Integer
            || catalog.dictionaries[id].text_rules.admit(&vec![true; typed.kinds.len()]);
        !catalog.is_pinned(id) && suits_texts && reads_each_once && mines_alike && agrees(3) && agrees(-8)
    };
    Ok(catalog.dictionaries.indices().find(says_it))
}
