//! Unit propagation over all the clauses that were learnt.
//!
//! To show a clause, it supposes each of its literals false and draws the consequences. From
//! `push == (valid && ready)` and `push |=> !empty` it thus gets `valid && ready |=> !empty`.

use foldhash::HashMap;
use index_vec::{IndexVec, define_index_type};
use smallvec::SmallVec;

use super::origin::{ClaimId, CoverId, Origin};
use super::statements::{Literal, Statements, TermId};

define_index_type! {
    struct LiteralId = u32;
}

define_index_type! {
    struct ClauseId = u32;
}

#[derive(Clone, Default)]
struct Entry {
    /// The clauses that have this literal.
    clauses: Vec<ClauseId>,
    /// The literals that cannot be true with it, as `x == 1` and `x > 4` cannot.
    excluded: Vec<LiteralId>,
    /// The latest proofs in which it was true, and false.
    true_in: u32,
    false_in: u32,
    /// In that proof, the clause that made it false, unless that was supposed.
    falsified_by: Option<ClauseId>,
}

#[derive(Clone, Default)]
pub struct Propagator {
    ids: HashMap<Literal, LiteralId>,
    by_term: HashMap<TermId, Vec<(Literal, LiteralId)>>,
    literals: IndexVec<LiteralId, Entry>,
    clauses: IndexVec<ClauseId, (SmallVec<[LiteralId; 4]>, Origin)>,
    /// Numbers the proofs, so that none has to clear the marks of the last.
    proof: u32,
}

impl Propagator {
    pub fn add(&mut self, statements: &Statements, clause: &[Literal], origin: Origin) {
        let literals: SmallVec<[LiteralId; 4]> =
            clause.iter().map(|&literal| self.id(statements, literal)).collect();
        let id = self.clauses.next_idx();
        literals.iter().for_each(|&literal| self.literals[literal].clauses.push(id));
        self.clauses.push((literals, origin));
    }

    /// Whether the usable clauses contradict the negation of `clause`. If so, adds them to `premises`.
    pub fn refutes_negation(
        &mut self,
        statements: &Statements,
        clause: &[Literal],
        is_usable: impl Fn(CoverId) -> bool,
        premises: &mut Vec<ClaimId>,
    ) -> bool {
        let supposed: SmallVec<[LiteralId; 4]> =
            clause.iter().map(|&literal| self.id(statements, Statements::negation(literal))).collect();
        self.proof += 1;
        let mut falsified = Vec::new();
        supposed.into_iter().for_each(|literal| self.make_true(literal, None, &mut falsified));

        // Breadth first, which finds short proofs.
        let mut next = 0;
        while let Some(&literal) = falsified.get(next) {
            next += 1;
            for at in 0..self.literals[literal].clauses.len() {
                let id = self.literals[literal].clauses[at];
                let (literals, origin) = &self.clauses[id];
                let mut open = literals.iter().filter(|&&other| self.literals[other].false_in != self.proof);
                let only_open = open.next().copied();
                let is_news = only_open.is_none_or(|only| self.literals[only].true_in != self.proof);
                if open.next().is_some() || !is_news || !is_usable(origin.cover) {
                    continue;
                }
                match only_open {
                    Some(only) => self.make_true(only, Some(id), &mut falsified),
                    None => {
                        self.collect_premises(id, premises);
                        return true;
                    }
                }
            }
        }
        false
    }

    fn make_true(&mut self, literal: LiteralId, reason: Option<ClauseId>, falsified: &mut Vec<LiteralId>) {
        self.literals[literal].true_in = self.proof;
        for at in 0..self.literals[literal].excluded.len() {
            let other = self.literals[literal].excluded[at];
            let entry = &mut self.literals[other];
            if entry.false_in != self.proof {
                entry.false_in = self.proof;
                entry.falsified_by = reason;
                falsified.push(other);
            }
        }
    }

    /// Walks back from the clause whose literals are all false.
    fn collect_premises(&self, conflict: ClauseId, premises: &mut Vec<ClaimId>) {
        let mut used = vec![conflict];
        let mut next = 0;
        while let Some(&id) = used.get(next) {
            next += 1;
            let (literals, origin) = &self.clauses[id];
            premises.push(origin.claim);
            let entries = literals.iter().map(|&literal| &self.literals[literal]);
            for reason in
                entries.filter(|entry| entry.false_in == self.proof).filter_map(|entry| entry.falsified_by)
            {
                if !used.contains(&reason) {
                    used.push(reason);
                }
            }
        }
    }

    fn id(&mut self, statements: &Statements, literal: Literal) -> LiteralId {
        if let Some(&id) = self.ids.get(&literal) {
            return id;
        }
        let id = self.literals.push(Entry::default());
        let same_term = self.by_term.entry(literal.0).or_default();
        for &(other, other_id) in &*same_term {
            if !statements.set(literal.1).meets(statements.set(other.1)) {
                self.literals[id].excluded.push(other_id);
                self.literals[other_id].excluded.push(id);
            }
        }
        same_term.push((literal, id));
        self.ids.insert(literal, id);
        id
    }
}
