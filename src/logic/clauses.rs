//! Formulas as conjunctions of clauses, each saying that some term lies in some set.

use itertools::{EitherOrBoth, Itertools};

use super::set::Set;

/// A formula of more clauses than this is not reasoned about.
const MAX_CLAUSES: usize = 48;

/// True where any of its terms, given by rising number, lies in the set beside it.
pub type Disjunction = Vec<(usize, Set)>;

/// True where all its clauses are. None of them implies another.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Clauses(Vec<Disjunction>);

impl Clauses {
    pub fn constant(truth: bool) -> Self {
        Self(if truth { Vec::new() } else { vec![Vec::new()] })
    }

    pub fn literal(term: usize, set: Set) -> Self {
        if set.is_all() || set.is_empty() {
            Self::constant(set.is_all())
        } else {
            Self(vec![vec![(term, set)]])
        }
    }

    pub fn into_vec(self) -> Vec<Disjunction> {
        self.0
    }

    /// `None` here and below means too large.
    pub fn and(mut self, other: &Self) -> Option<Self> {
        for clause in &other.0 {
            self.insert(clause.clone());
        }
        (self.0.len() <= MAX_CLAUSES).then_some(self)
    }

    pub fn or(&self, other: &Self) -> Option<Self> {
        let mut product = Self::default();
        for clause in self.0.iter().cartesian_product(&other.0).filter_map(|(a, b)| merge(a, b, None)) {
            product.insert(clause);
            (product.0.len() <= 2 * MAX_CLAUSES).then_some(())?;
        }
        Some(product)
    }

    /// Adds all that resolution derives, after which equivalent formulas have equal clauses.
    pub fn closed(mut self) -> Self {
        for _ in 0..MAX_CLAUSES {
            let pairs =
                self.0.iter().enumerate().flat_map(|(index, a)| self.0[..index].iter().map(move |b| (a, b)));
            let resolvents = pairs.flat_map(|(a, b)| {
                let shared = a.iter().filter(|(term, _)| b.iter().any(|(other, _)| other == term));
                shared.filter_map(|(term, _)| merge(a, b, Some(*term)))
            });
            let added = resolvents
                .collect_vec()
                .into_iter()
                .map(|clause| self.insert(clause))
                .filter(|&added| added)
                .count();
            if added == 0 || self.0.len() > MAX_CLAUSES {
                break;
            }
        }
        self.0.sort();
        self
    }

    fn insert(&mut self, clause: Disjunction) -> bool {
        let is_new = !self.0.iter().any(|known| implies(known, &clause));
        if is_new {
            self.0.retain(|known| !implies(&clause, known));
            self.0.push(clause);
        }
        is_new
    }
}

fn implies(a: &Disjunction, b: &Disjunction) -> bool {
    a.iter().all(|(term, set)| b.iter().any(|(other, wider)| term == other && set.is_subset(wider)))
}

/// `a || b`, but with `pivot` in both its sets. `None` if that is always true.
fn merge(a: &Disjunction, b: &Disjunction, pivot: Option<usize>) -> Option<Disjunction> {
    let literals = a.iter().merge_join_by(b, |a, b| a.0.cmp(&b.0)).map(|literals| match literals {
        EitherOrBoth::Both((term, a), (_, b)) => {
            (*term, if pivot == Some(*term) { a.intersection(b) } else { a.union(b) })
        }
        EitherOrBoth::Left(literal) | EitherOrBoth::Right(literal) => literal.clone(),
    });
    let clause: Disjunction = literals.filter(|(_, set)| !set.is_empty()).collect();
    (!clause.iter().any(|(_, set)| set.is_all())).then_some(clause)
}
