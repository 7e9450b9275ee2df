//! A small prover: it remembers claims, and tells whether another follows from them.
//!
//! Its rules are subsumption with unit propagation, one step of transitivity for implications and
//! for orders, bounds on differences, and the substitution of what a guard makes equal. One step
//! is enough, as claims come strongest first and those that follow are remembered too.

use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;
use smallvec::SmallVec;

use super::origin::{ClaimId, CoverId, Coverage, Origin, Proofs};
use super::propagation::Propagator;
use super::set::{ABOVE_ALL, BELOW_ALL, Set};
use super::statements::{Claim, Clause, Literal, Meaning, Statements, TermId};
use crate::template::Program;
use crate::trace::ColumnId;
use crate::value::{Kind, Value};

/// Clauses of more terms than this are matched only whole.
const MAX_PROPAGATED: usize = 5;

/// An end of an implication, or of an order.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Point {
    Literal(Literal),
    Column(ColumnId),
}

/// `from` implies `to`, or is at most `to`.
#[derive(Clone, Copy)]
struct Edge {
    from: Point,
    to: Point,
    strict: bool,
}

/// Sorts claims so that each comes after those that it may follow from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Weakness {
    columns: u8,
    literals: usize,
    /// Negative: of two claims that are otherwise alike, the one that says more goes first.
    clauses: isize,
    open_sides: usize,
    span: usize,
    extent: i128,
}

impl Weakness {
    /// With a measure of the caller's for how far an implication reaches, in place of the guess that the
    /// claims themselves give. One that two others make up must not measure less than either.
    pub fn with_span(self, span: usize) -> Self {
        Self { span, ..self }
    }
}

/// The claims behind one edge, and whether each is strict.
type Orders = SmallVec<[(bool, Origin); 1]>;
/// Another column, or else a constant.
type Equal = Result<ColumnId, i128>;

#[derive(Clone)]
pub struct Knowledge<'a> {
    covers: &'a dyn Coverage,
    facts: HashMap<SmallVec<[TermId; 4]>, Vec<(Clause, Origin)>>,
    edges: HashMap<(Point, Point), Orders>,
    successors: HashMap<Point, Vec<Point>>,
    /// What a column is wherever a literal is false: a constant, or an earlier column.
    conditionals: HashMap<(Literal, ColumnId), Vec<(Equal, Origin)>>,
    /// The claims that the proof under way has drawn on.
    premises: Vec<ClaimId>,
    /// Present if the effort is thorough.
    thorough: Option<(Propagator, Proofs)>,
}

/// How hard the prover tries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    /// For millions of claims. It does not tell what a claim follows from.
    Quick,
    /// It also follows chains of any length, and names the premises.
    Thorough,
}

/// A claim, and the program that it was made from.
#[derive(Clone, Copy)]
pub struct Goal<'a> {
    pub claim: &'a Claim,
    pub program: &'a Arc<Program>,
    pub inputs: &'a [Meaning],
    pub parameters: &'a [Value],
    pub origin: Origin,
}

impl<'a> Knowledge<'a> {
    pub fn new(covers: &'a dyn Coverage, effort: Effort) -> Self {
        Self {
            covers,
            facts: HashMap::default(),
            edges: HashMap::default(),
            successors: HashMap::default(),
            conditionals: HashMap::default(),
            premises: Vec::new(),
            thorough: (effort == Effort::Thorough).then(Default::default),
        }
    }

    /// Takes in a claim that holds. If it follows from those before it, gives the origin that stands for
    /// its premises, which is what its consequences then rest on.
    pub fn consider(&mut self, statements: &mut Statements, goal: Goal<'_>) -> Option<Origin> {
        let cover = goal.origin.cover;
        self.premises.clear();
        if self.implies(statements, goal.claim, cover) {
            return Some(self.derived(cover));
        }
        self.premises.clear();
        if let Some(simpler) = self.under_guard(statements, goal) {
            let equalities = self.premises.len();
            let is_implied = self.implies(statements, &simpler, cover);
            if !is_implied {
                self.premises.truncate(equalities);
                self.premises.push(goal.origin.claim);
            }
            let origin = self.derived(cover);
            self.learn_link(statements, &simpler, origin);
            return is_implied.then_some(origin);
        }
        None
    }

    /// The claims that were taken as they are, and that `origin` rests on.
    pub fn premises(&self, origin: Origin) -> Vec<ClaimId> {
        self.thorough.as_ref().map_or_else(Vec::new, |(_, proofs)| proofs.premises(origin.claim))
    }

    fn derived(&mut self, cover: CoverId) -> Origin {
        let claim = self.thorough.as_mut().map_or(ClaimId::new(0), |(_, proofs)| proofs.add(&self.premises));
        Origin { cover, claim }
    }

    /// The weakness of each claim among all of them.
    pub fn weaknesses<'c>(
        statements: &Statements,
        claims: impl Iterator<Item = &'c Claim> + Clone,
    ) -> Vec<Weakness> {
        let all_edges = |claim: &'c Claim| claim.clauses.iter().flat_map(|clause| edges(statements, clause));
        let (mut leaving, mut arriving) =
            (HashMap::<Point, usize>::default(), HashMap::<Point, usize>::default());
        for Edge { from, to, .. } in claims.clone().flat_map(all_edges) {
            *leaving.entry(from).or_default() += 1;
            *arriving.entry(to).or_default() += 1;
        }
        let weakness = |claim: &'c Claim| {
            let measures = || claim.clauses.iter().flatten().map(|&(_, set)| statements.set(set).measure());
            Weakness {
                columns: claim.columns,
                literals: claim.clauses.iter().map(Clause::len).max().unwrap_or(0),
                clauses: -(claim.clauses.len() as isize),
                open_sides: measures().map(|(sides, _)| sides).sum(),
                // An edge that skips a point has more on both its sides than the two that it joins.
                span: all_edges(claim)
                    .map(|edge| leaving[&edge.from] + arriving[&edge.to])
                    .max()
                    .unwrap_or(0),
                extent: measures().fold(0, |sum, (_, extent)| sum.saturating_add(extent)),
            }
        };
        claims.map(weakness).collect()
    }

    /// Remembers a claim that follows from no others.
    pub fn learn(&mut self, statements: &Statements, claim: &Claim, origin: Origin) {
        if let Some((propagator, _)) = &mut self.thorough {
            claim.clauses.iter().for_each(|clause| propagator.add(statements, clause, origin));
        }
        self.learn_link(statements, claim, origin);
    }

    /// Remembers a claim that follows from others, as a link for the rules that take one step.
    pub fn learn_link(&mut self, statements: &Statements, claim: &Claim, origin: Origin) {
        for clause in &claim.clauses {
            let alike = self.facts.entry(clause.iter().map(|&(term, _)| term).collect()).or_default();
            let subsumes = |(known, from): &(Clause, Origin)| {
                known.iter().zip(clause).all(|(a, b)| statements.set(a.1).is_subset(statements.set(b.1)))
                    && self.covers.covers(from.cover, origin.cover)
            };
            if !alike.iter().any(subsumes) {
                // `g -> x == 1` and `g -> x == 2` say that `g` is never on.
                let resolvent = |(known, from): &(Clause, Origin)| {
                    let (&[a, b], &[c, d]) = (&known[..], &clause[..]) else { return None };
                    let clash = |x: Literal, y: Literal| !statements.set(x.1).meets(statements.set(y.1));
                    let unit =
                        (a == c && clash(b, d)).then_some(a).or((b == d && clash(a, c)).then_some(b))?;
                    self.covers.covers(from.cover, origin.cover).then_some((unit, from.claim))
                };
                let unit = alike.iter().find_map(resolvent);
                alike.push((clause.clone(), origin));
                if let Some((unit, other)) = unit {
                    self.premises = vec![origin.claim, other];
                    let both = self.derived(origin.cover);
                    let claim = Claim { clauses: [[unit].into_iter().collect()].into(), columns: 1 };
                    self.learn(statements, &claim, both);
                }
            }
            for Edge { from, to, strict } in edges(statements, clause) {
                let known = self.edges.entry((from, to)).or_default();
                if known.is_empty() {
                    self.successors.entry(from).or_default().push(to);
                }
                if !known.iter().any(|&(is_strict, other)| {
                    is_strict >= strict && self.covers.covers(other.cover, origin.cover)
                }) {
                    known.push((strict, origin));
                }
            }
            if let [a, b] = clause[..] {
                for (guard, (term, set)) in [(a, b), (b, a)] {
                    let equality = match (
                        statements.set(set).only_member(),
                        statements.variable(term),
                        statements.difference(term),
                    ) {
                        (Some(value), Some(column), _) => (column, Err(value)),
                        (Some(0), _, Some((earlier, column))) => (column, Ok(earlier)),
                        _ => continue,
                    };
                    self.conditionals.entry((guard, equality.0)).or_default().push((equality.1, origin));
                }
            }
        }
    }

    /// Whether the claim follows from what was learnt and tested wherever it was.
    fn implies(&mut self, statements: &Statements, claim: &Claim, cover: CoverId) -> bool {
        claim.clauses.iter().all(|clause| {
            // Bounds come last, so that they are named as premises only if they are needed.
            let has_difference = clause.iter().any(|&(term, _)| statements.difference(term).is_some());
            self.propagates(statements, clause, cover, false)
                || self.chains(statements, clause, cover)
                || has_difference && self.propagates(statements, clause, cover, true)
                || self.thorough.as_mut().is_some_and(|(propagator, _)| {
                    let is_usable = |premise: CoverId| self.covers.covers(premise, cover);
                    propagator.refutes_negation(statements, clause, is_usable, &mut self.premises)
                })
        })
    }

    /// The same claim, over the inputs as they are wherever its guard is on, if that makes any simpler.
    fn under_guard(&mut self, statements: &mut Statements, goal: Goal<'_>) -> Option<Claim> {
        let Goal { claim, program, inputs, parameters, origin: Origin { cover, .. } } = goal;
        let guards_all =
            |literal: &Literal, claim: &Claim| claim.clauses.iter().all(|clause| clause.contains(literal));
        let first = claim.clauses.first().filter(|clause| clause.len() > 1)?;
        let guards: Clause = first.iter().filter(|literal| guards_all(literal, claim)).copied().collect();
        let (mut simpler, mut used) = (None, Clause::new());
        for (index, input) in
            inputs.iter().enumerate().filter(|&(index, _)| program.inputs[index] == Kind::Integer)
        {
            let &Meaning::Column { column, bits, .. } = input else { continue };
            let known = guards.iter().flat_map(|&guard| {
                self.conditionals.get(&(guard, column)).into_iter().flatten().map(move |fact| (guard, fact))
            });
            let usable = known.filter(|(_, (_, origin))| self.covers.covers(origin.cover, cover));
            if let Some((guard, &(equal, origin))) = usable.min_by_key(|(_, (equal, _))| equal.ok()) {
                self.premises.push(origin.claim);
                used.push(guard);
                simpler.get_or_insert_with(|| inputs.to_vec())[index] = match equal {
                    Ok(column) => Meaning::Column { column, negated: false, bits },
                    Err(value) => Meaning::Fixed(Value::int(value)),
                };
            }
        }
        // Where a guard is off the equalities need not hold, so the new claim must keep it.
        statements
            .claim(program, &simpler?, parameters)
            .filter(|simpler| used.iter().all(|guard| guards_all(guard, simpler)))
    }

    /// Supposes the clause false, and looks for a contradiction among the facts on its own terms.
    fn propagates(
        &mut self,
        statements: &Statements,
        clause: &Clause,
        cover: CoverId,
        with_bounds: bool,
    ) -> bool {
        let (mut used, count) = (SmallVec::<[ClaimId; 8]>::new(), clause.len());
        let mut domains: SmallVec<[Set; 3]> = SmallVec::new();
        for &literal in clause {
            let supposed = statements.set(Statements::negation(literal).1);
            let bounds = with_bounds
                .then(|| self.bounds_of_difference(statements, literal.0, cover, &mut used))
                .flatten();
            domains.push(bounds.map_or_else(|| supposed.clone(), |bounds| bounds.intersection(supposed)));
        }
        let subsets = if count <= MAX_PROPAGATED { 1..1u64 << count } else { u64::MAX - 1..u64::MAX };
        let terms = |subset: u64| {
            (0..count)
                .filter(|&at| count > MAX_PROPAGATED || subset >> at & 1 == 1)
                .map(|at| clause[at].0)
                .collect::<SmallVec<[TermId; 4]>>()
        };
        let relevant: SmallVec<[&Vec<(Clause, Origin)>; 8]> =
            subsets.filter_map(|subset| self.facts.get(&terms(subset))).collect();

        let (mut narrowed, mut refuted) = (true, domains.iter().any(Set::is_empty));
        while std::mem::take(&mut narrowed) && !refuted {
            for (fact, origin) in relevant.iter().copied().flatten() {
                let placed = fact.iter().map(|&(term, set)| {
                    (clause.partition_point(|literal| literal.0 < term), statements.set(set))
                });
                let open = match placed.filter(|&(at, set)| domains[at].meets(set)).at_most_one() {
                    Ok(Some((at, set))) if domains[at].is_subset(set) => continue,
                    Ok(open) if self.covers.covers(origin.cover, cover) => open,
                    _ => continue,
                };
                used.push(origin.claim);
                let Some((at, set)) = open else {
                    refuted = true;
                    break;
                };
                (domains[at], narrowed) = (domains[at].intersection(set), true);
            }
        }
        if refuted {
            self.premises.extend(used);
        }
        refuted
    }

    fn bounds_of_difference(
        &self,
        statements: &Statements,
        term: TermId,
        cover: CoverId,
        used: &mut SmallVec<[ClaimId; 8]>,
    ) -> Option<Set> {
        let (a, b) = statements.difference(term)?;
        let facts = |column: ColumnId| self.facts.get(&[statements.term_of(column)?][..]);
        let mut bounds = |facts: &[(Clause, Origin)]| {
            let usable = facts.iter().filter(|(_, origin)| self.covers.covers(origin.cover, cover));
            usable.fold((BELOW_ALL, ABOVE_ALL), |(low, high), (fact, origin)| {
                used.push(origin.claim);
                let (from, to) = statements.set(fact[0].1).hull().unwrap_or((low, high));
                (low.max(from), high.min(to))
            })
        };
        let (a, b) = (facts(a)?, facts(b)?);
        let (a, b) = (bounds(a), bounds(b));
        let low = if a.0 == BELOW_ALL || b.1 == ABOVE_ALL { BELOW_ALL } else { a.0 - b.1 };
        let high = if a.1 == ABOVE_ALL || b.0 == BELOW_ALL { ABOVE_ALL } else { a.1 - b.0 };
        Some(Set::run(low, high))
    }

    /// Whether two known edges make up one that gives the clause.
    fn chains(&mut self, statements: &Statements, clause: &Clause, cover: CoverId) -> bool {
        let mut goals: SmallVec<[Edge; 4]> = SmallVec::new();
        if let [(term, set)] = clause[..] {
            let Some((a, b)) = statements.difference(term) else { return false };
            for (from, to, strict) in [(a, b, false), (a, b, true), (b, a, false), (b, a, true)] {
                let margin = i128::from(strict);
                let given =
                    if from == a { Set::run(BELOW_ALL, -margin) } else { Set::run(margin, ABOVE_ALL) };
                goals.extend(given.is_subset(statements.set(set)).then_some(Edge {
                    from: Point::Column(from),
                    to: Point::Column(to),
                    strict,
                }));
            }
        } else if clause.len() <= MAX_PROPAGATED {
            // An implication is stored both ways round, so start from the end with fewer edges.
            let fan_out = |edge: &Edge| self.successors.get(&edge.from).map_or(0, Vec::len);
            for pair in clause.iter().copied().array_combinations::<2>() {
                goals.extend(edges(statements, &pair).into_iter().min_by_key(fan_out));
            }
        }
        let step = |from: Point, to: Point| {
            let known = self
                .edges
                .get(&(from, to))?
                .iter()
                .filter(|(_, origin)| self.covers.covers(origin.cover, cover));
            known.max_by_key(|(strict, _)| *strict).copied()
        };
        let path = goals.iter().find_map(|goal| {
            self.successors.get(&goal.from)?.iter().find_map(|&middle| {
                let (second, first) = (step(middle, goal.to)?, step(goal.from, middle)?);
                (first.0 || second.0 || !goal.strict).then_some([first.1.claim, second.1.claim])
            })
        });
        self.premises.extend(path.into_iter().flatten());
        path.is_some()
    }
}

/// The implications or orders that a clause states.
fn edges(statements: &Statements, clause: &[Literal]) -> SmallVec<[Edge; 2]> {
    match *clause {
        [a, b] => {
            let implication = |a, b| Edge {
                from: Point::Literal(Statements::negation(a)),
                to: Point::Literal(b),
                strict: false,
            };
            SmallVec::from_buf([implication(a, b), implication(b, a)])
        }
        [(term, set)] => {
            let Some(((a, b), (low, high))) = statements.difference(term).zip(statements.set(set).hull())
            else {
                return SmallVec::new();
            };
            let order = |from, to, strict| Edge { from: Point::Column(from), to: Point::Column(to), strict };
            (high <= 0)
                .then(|| order(a, b, high < 0))
                .into_iter()
                .chain((low >= 0).then(|| order(b, a, low > 0)))
                .collect()
        }
        _ => SmallVec::new(),
    }
}
