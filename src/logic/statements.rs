//! Gives each candidate its clauses over real columns, translating each shape of binding once.

use std::hash::Hash;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;
use smallvec::SmallVec;

use super::set::Set;
use super::term::Term;
use super::translate::{Argument, Translator};
use crate::template::{Binary, Op, Program};
use crate::trace::ColumnId;
use crate::value::Value;

pub type TermId = u32;
pub type SetId = u32;
/// A term, and the set that it lies in.
pub type Literal = (TermId, SetId);
/// Literals by rising term, of which one at least is true.
pub type Clause = SmallVec<[Literal; 3]>;
type Columns = SmallVec<[ColumnId; 4]>;

/// What is known of a column wherever it has a value.
#[derive(Clone, Debug, PartialEq)]
pub enum Meaning {
    Fixed(Value),
    /// It equals `column`, or is its opposite. `bits` is its declared width, if it is unsigned.
    Column {
        column: ColumnId,
        negated: bool,
        bits: Option<u32>,
    },
}

/// What a candidate says. With no clause, it is always true.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Claim {
    pub(super) clauses: Box<[Clause]>,
    /// How many different columns it is about.
    pub columns: u8,
}

impl Claim {
    pub fn is_tautology(&self) -> bool {
        self.clauses.is_empty()
    }
}

/// Numbers values in the order in which it first meets them.
struct Numbering<T> {
    values: Vec<T>,
    numbers: HashMap<T, u32>,
}

impl<T> Default for Numbering<T> {
    fn default() -> Self {
        Self { values: Vec::new(), numbers: HashMap::default() }
    }
}

impl<T: Clone + Eq + Hash> Numbering<T> {
    fn number(&mut self, value: T) -> u32 {
        *self.numbers.entry(value).or_insert_with_key(|value| {
            self.values.push(value.clone());
            self.values.len() as u32 - 1
        })
    }
}

/// Clauses whose terms are patterns over the ranks of a candidate's columns.
struct Shape {
    terms: Vec<(u32, Columns)>,
    clauses: Vec<Vec<(usize, SetId)>>,
    columns: u8,
}

/// The address of a program, and its inputs and parameters.
type ShapeKey = (usize, SmallVec<[Argument; 6]>);

const VARIABLE: u32 = 0;
const DIFFERENCE: u32 = 1;

pub struct Statements {
    /// Each holds on to its program, so that no other gets that address.
    shapes: HashMap<ShapeKey, (Arc<Program>, Option<Rc<Shape>>)>,
    patterns: Numbering<Term>,
    terms: Numbering<(u32, Columns)>,
    /// A set at an even number is followed by its complement.
    sets: Numbering<Set>,
}

impl Default for Statements {
    fn default() -> Self {
        let mut patterns = Numbering::default();
        patterns.number(Term::variable(0));
        patterns.number(Term::variable(0).plus(-1, &Term::variable(1)));
        Self { shapes: HashMap::default(), patterns, terms: Numbering::default(), sets: Numbering::default() }
    }
}

impl Statements {
    /// `None` if the program is too large to reason about.
    pub fn claim(
        &mut self,
        program: &Arc<Program>,
        inputs: &[Meaning],
        parameters: &[Value],
    ) -> Option<Claim> {
        let column = |meaning: &Meaning| {
            if let Meaning::Column { column, .. } = meaning { Some(*column) } else { None }
        };
        let mut ranked: Columns = inputs.iter().filter_map(column).collect();
        ranked.sort_unstable();
        ranked.dedup();
        // Widths would multiply the shapes of programs that have no use for them.
        let cuts = program
            .nodes
            .iter()
            .any(|node| matches!(node.op, Op::Binary(Binary::Wrap | Binary::Signed | Binary::Remainder, ..)));
        let bind = |meaning: &Meaning| match *meaning {
            Meaning::Fixed(ref value) => Argument::Fixed(value.clone()),
            Meaning::Column { column, negated, bits } => Argument::Variable {
                index: ranked.partition_point(|&other| other < column) as u32,
                negated,
                bits: bits.filter(|_| cuts),
            },
        };
        let key: ShapeKey = (
            Arc::as_ptr(program).addr(),
            inputs.iter().map(bind).chain(parameters.iter().cloned().map(Argument::Fixed)).collect(),
        );
        let shape = match self.shapes.get(&key) {
            Some((_, shape)) => shape.clone()?,
            None => {
                let shape = self.shape(program, &key.1).map(Rc::new);
                self.shapes.insert(key, (program.clone(), shape.clone()));
                shape?
            }
        };
        let term = |(pattern, ranks): &(u32, Columns)| {
            self.terms.number((*pattern, ranks.iter().map(|&rank| ranked[rank as usize]).collect()))
        };
        let terms: SmallVec<[TermId; 8]> = shape.terms.iter().map(term).collect();
        let clause = |literals: &Vec<(usize, SetId)>| {
            let mut clause: Clause = literals.iter().map(|&(term, set)| (terms[term], set)).collect();
            clause.sort_unstable();
            clause
        };
        let mut clauses: Box<[Clause]> = shape.clauses.iter().map(clause).collect();
        clauses.sort_unstable();
        Some(Claim { clauses, columns: shape.columns })
    }

    fn shape(&mut self, program: &Program, bindings: &[Argument]) -> Option<Shape> {
        let mut translator = Translator::default();
        let (inputs, parameters) = bindings.split_at(program.inputs.len());
        let clauses = translator.translate(program, inputs, parameters)?.into_vec();
        let used = clauses.iter().flatten().map(|(term, _)| *term).sorted().dedup().collect_vec();
        let pattern = |&term: &usize| {
            let (term, mut ranks): (&Term, _) = (&translator.terms[term], Vec::new());
            term.collect_variables(&mut ranks);
            let ranks: Columns = ranks.into_iter().sorted().dedup().collect();
            (
                self.patterns
                    .number(term.renamed(&|rank| ranks.partition_point(|&other| other < rank) as u32)),
                ranks,
            )
        };
        let terms = used.iter().map(pattern).collect_vec();
        let mut literal = |(term, set): (usize, Set)| {
            let (complement, number) = (set.complement(), self.sets.number(set));
            self.sets.number(complement);
            (used.partition_point(|&other| other < term), number)
        };
        let clauses =
            clauses.into_iter().map(|clause| clause.into_iter().map(&mut literal).collect()).collect();
        let columns = terms.iter().flat_map(|(_, ranks)| ranks).unique().count().min(255) as u8;
        Some(Shape { terms, clauses, columns })
    }

    pub(super) fn set(&self, set: SetId) -> &Set {
        &self.sets.values[set as usize]
    }

    pub(super) fn negation((term, set): Literal) -> Literal {
        (term, set ^ 1)
    }

    /// The column that a term is.
    pub(super) fn variable(&self, term: TermId) -> Option<ColumnId> {
        let (pattern, columns) = &self.terms.values[term as usize];
        (*pattern == VARIABLE).then(|| columns[0])
    }

    /// The columns of a term `a - b`.
    pub(super) fn difference(&self, term: TermId) -> Option<(ColumnId, ColumnId)> {
        let (pattern, columns) = &self.terms.values[term as usize];
        (*pattern == DIFFERENCE).then(|| (columns[0], columns[1]))
    }

    /// The term that is a column, if any claim has used it.
    pub(super) fn term_of(&self, column: ColumnId) -> Option<TermId> {
        self.terms.numbers.get(&(VARIABLE, SmallVec::from_slice(&[column]))).copied()
    }
}
