//! Holds a candidate's counts against the policy.

use fastrand::Rng;
use itertools::Itertools;

use super::Scorer;
use super::counts::{Counts, Measure};
use crate::policy::{INSTANTS_OF_A_CONSTANT, Policy};
use crate::schema::{Schema, Source, Stream};
use crate::space::{Candidate, Class, DictionaryId, Region};
use crate::template::{Goal, Operand, Program, Variable};
use crate::trace::Signal;
use crate::value::{Kind, Value};

/// The random values that a formula of one value is tried on.
const DRAWS: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Score {
    /// The least of the figures that speak for it.
    pub evidence: f64,
    /// `None` if it has enough.
    pub shortfall: Option<Shortfall>,
}

/// Why a formula that holds has too little evidence.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shortfall {
    /// Chance would have broken it only this often.
    Chance { found: f64, needed: f64 },
    /// It was put to the test on too few separate occasions.
    Occasions { found: f64, needed: f64 },
    /// One of its signals hardly changes where it is tested.
    IdleSignal,
    /// Two of its numbers are nearly always equal where it is tested.
    RestatesEquality,
    /// Its bound, or a member of its set, was reached only this often.
    RareValue { arrivals: f64 },
    /// It is about a constant that was seen at too few instants.
    BriefConstant,
    /// It tells how a value from another domain moves, which depends on the ratio of the clocks.
    ClockRatio,
    /// The list had no room at the usual bar, so that was raised.
    Crowded { found: f64, needed: f64 },
}

impl Score {
    /// That of a signal's only value, or of anything that follows from it.
    pub fn of_constant(class: &Class, policy: Policy) -> Self {
        let evidence = (class.summary.known as f64 / INSTANTS_OF_A_CONSTANT).min(policy.evidence());
        Self { evidence, shortfall: (evidence < policy.evidence()).then_some(Shortfall::BriefConstant) }
    }

    /// That of two signals being equal. Each time that they change together, chance would have parted them.
    pub fn of_equality(class: &Class, policy: Policy) -> Self {
        let mut score = Self { evidence: f64::INFINITY, shortfall: None };
        score.require_against_chance(class.changes as f64, policy.evidence());
        score
    }

    fn require(&mut self, found: f64, needed: f64, shortfall: Shortfall) {
        self.evidence = self.evidence.min(found);
        if found < needed {
            self.shortfall.get_or_insert(shortfall);
        }
    }

    fn require_against_chance(&mut self, found: f64, needed: f64) {
        self.require(found, needed, Shortfall::Chance { found, needed });
    }
}

impl Scorer<'_> {
    /// What the candidates of a dictionary need against chance, when it is searched in `region`.
    pub fn bar(&self, dictionary: DictionaryId, region: &Region) -> f64 {
        if !self.measures[dictionary].is_simple_clause() {
            return self.policy.evidence();
        }
        let classes =
            region.classes.iter().map(|&class| &self.space.classes[class]).filter(|class| class.varies());
        let choices = |(variable, &kind): (&Variable, &Kind)| match variable {
            Variable::Pinned { .. } => 1.0,
            _ => classes.clone().filter(|class| class.kind == kind).count() as f64,
        };
        let variables = self.space.catalog.template(dictionary).variables.iter();
        self.policy.evidence_among(
            variables.zip(&self.space.catalog.dictionaries[dictionary].typed.kinds).map(choices).product(),
        )
    }

    /// `bar` is that of the candidate's dictionary in the region where it was found.
    pub fn judge(&self, candidate: &Candidate, counts: &Counts, bar: f64) -> Score {
        let policy = self.policy;
        let typed = &self.space.dictionary(candidate).typed;
        let mut score = Score { evidence: f64::INFINITY, shortfall: None };
        let only_class = match typed.formula.operands[..] {
            [operand] => Some(&self.space.classes[candidate.variables[operand.variable]]),
            _ => None,
        };
        if let Some(class) = only_class.filter(|class| !class.varies()) {
            return Score::of_constant(class, policy);
        }

        let read = |operand: &Operand| {
            Source::at(self.space.classes[candidate.variables[operand.variable]].leader(), operand.delay)
        };
        if shows_clock_ratio(&self.space.schema, typed.formula.operands.iter().map(read)) {
            score.require(0.0, 1.0, Shortfall::ClockRatio);
        }
        let is_idle = |&class| !self.space.classes[class].varies();
        let changes = counts.variations.iter().map(|variation| variation.changes()).min();
        if candidate.variables.iter().any(is_idle)
            || changes.is_some_and(|changes| changes < policy.changes_where_tested())
        {
            score.require(0.0, 1.0, Shortfall::IdleSignal);
        }
        let mut arrivals = Vec::new();
        for (place, measure) in self.measures_of(candidate).enumerate() {
            let found = counts.figure(place);
            let needed = policy.occasions();
            match measure {
                Measure::Chance => score.require_against_chance(found, bar),
                Measure::Shuffled => score.require_against_chance(found, policy.evidence()),
                Measure::Occasions if policy.is_short && found >= needed => {}
                Measure::Occasions => score.require(found, needed, Shortfall::Occasions { found, needed }),
                Measure::Differing => score.require(found, policy.evidence(), Shortfall::RestatesEquality),
                Measure::Arrivals => arrivals.push(found),
            }
        }
        if let Some(rarest) = arrivals.iter().copied().reduce(f64::min) {
            let is_set = typed.fit.as_ref().is_some_and(|fit| fit.goal == Goal::Set);
            let found = policy.evidence_of_arrivals(&arrivals, is_set);
            score.require(found, policy.evidence(), Shortfall::RareValue { arrivals: rarest });
        }
        if let Some(class) = only_class.filter(|_| score.shortfall.is_none()) {
            let signal = &self.space.schema.signals[class.leader()];
            let share = share_that_fails(
                signal,
                class,
                &typed.formula.program,
                &self.space.bind(candidate).parameters,
            );
            score.require_against_chance(share * class.changes as f64, policy.evidence());
        }
        // A formula may be true whatever one of its signals is, and then nothing is measured of it.
        if score.evidence.is_infinite() {
            score.require_against_chance(0.0, policy.evidence());
        }
        score
    }
}

/// Whether a formula reads nothing but one synchronised value, and that at several ages. `second == past(first)`
/// reads it at one.
pub fn shows_clock_ratio(schema: &Schema, sources: impl Iterator<Item = Source>) -> bool {
    let stage = |source: Source| {
        let Stream::Signal(signal) = source.stream else { return None };
        let crossing = schema.signals[signal].crossing?;
        Some((crossing.origin, crossing.age + source.delay))
    };
    let Some(stages) = sources.map(stage).collect::<Option<Vec<_>>>() else { return false };
    stages.iter().map(|(origin, _)| origin).all_equal() && !stages.iter().all_equal()
}

/// The share of random values that break a formula of one value. They are drawn from the signal's declared
/// type, or else from a range three times as wide as the one seen.
fn share_that_fails(signal: &Signal, class: &Class, program: &Program, parameters: &[Value]) -> f64 {
    let Some((low, high)) = &class.summary.range else { return 0.0 };
    let mut rng = Rng::with_seed(0);
    let mut draw = || match (signal.kind, signal.width, class.summary.integer_range()) {
        (Kind::Boolean, ..) => Value::Bool(rng.bool()),
        (Kind::Integer, Some(width), _) => {
            Value::int(rng.i128(0..1 << width) - (i128::from(signal.signed) << width >> 1))
        }
        (Kind::Integer, None, Some((low, high))) => Value::int(rng.i128(2 * low - high..=2 * high - low)),
        _ => {
            let span = (high.to_real() - low.to_real()).min(1e300);
            Value::Real(low.to_real().max(-1e300) + span * (3.0 * rng.f64() - 1.0))
        }
    };
    (0..DRAWS).filter(|_| !program.holds(&[draw()], parameters)).count() as f64 / DRAWS as f64
}
