//! Guesses what a number is set to: a constant, another signal, a step from where it was, a shift or a slice.
//!
//! Each guess is tried on some instants at which the number changes, and the few that explain most are kept.

use std::cmp::Reverse;

use itertools::Itertools;

use super::signals::{Number, Scope, of_past, offset, spread};
use crate::bits;
use crate::derive::Truth;
use crate::policy::learn::{FEW_VALUES, OCCASIONS, VALUES_OF_A_SIGNAL, WORDS_IN_PAIRS};
use crate::template::syntax::build::{self, Tree};
use crate::template::syntax::{Function, Infix};

/// The changes that guesses are tried on at one time. A word holds a bit for each.
const SAMPLE: usize = 48;
/// Later rounds look at the changes that earlier ones left unexplained.
const ROUNDS: usize = 3;

type Operation = (Infix, fn(u64, u64) -> u64);
const OPERATIONS: [Operation; 3] =
    [(Infix::Add, u64::wrapping_add), (Infix::Subtract, u64::wrapping_sub), (Infix::BitXor, |a, b| a ^ b)];

/// Something that a signal may equal.
pub struct Assignment {
    /// It is read `delay` instants ago.
    pub value: Tree,
    pub delay: usize,
    pub form: Form,
    /// The formula that the signal equals it, and the truth of that.
    pub body: Tree,
    pub truth: Truth,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Constant,
    /// It keeps its value.
    Hold,
    Step,
    /// It is another signal, or a function of one or two.
    Data,
}

impl Form {
    /// The name of a rule with such a body.
    pub fn template(self) -> &'static str {
        match self {
            Self::Constant => "value_when",
            Self::Hold => "held_when",
            Self::Step => "step_when",
            Self::Data => "data_when",
        }
    }
}

struct Guess {
    value: Tree,
    /// Whether the value may pass the ends of the number's type.
    may_wrap: bool,
    form: Form,
    /// A bit for each instant of the sample that it explains.
    explains: u64,
}

struct Guesser<'a> {
    scope: &'a Scope<'a>,
    target: &'a Number,
    delay: usize,
    instants: Vec<usize>,
    /// The target's value at each.
    results: Vec<u64>,
    guesses: Vec<Guess>,
}

/// What the target is set to, from signals as they were `delay` instants ago.
pub fn assignments(scope: &Scope<'_>, target: &Number, delay: usize) -> Vec<Assignment> {
    let study = scope.study;
    let mut found = Vec::new();
    if delay == 1 {
        let body = build::call(Function::Stable, [target.net.tree()]);
        found.push(Assignment {
            value: target.net.tree(),
            delay,
            form: Form::Hold,
            truth: study.truth(&body),
            body,
        });
    }
    let mut unexplained = target.net.changes.clone();
    for _ in 0..ROUNDS {
        let instants = spread(&unexplained, SAMPLE);
        let results = instants.iter().map(|&at| target.at(at, 0).unwrap_or(0)).collect();
        let mut guesser = Guesser { scope, target, delay, instants, results, guesses: Vec::new() };
        guesser.guess();
        let chosen = guesser.chosen(VALUES_OF_A_SIGNAL - found.len());
        if chosen.is_empty() {
            break;
        }
        for guess in chosen {
            let assignment = assignment(scope, target, delay, guess);
            unexplained = bits::without(&unexplained, &assignment.truth.yes);
            found.push(assignment);
        }
    }
    found
}

fn assignment(scope: &Scope<'_>, target: &Number, delay: usize, guess: Guess) -> Assignment {
    let of = |value: Tree| {
        let body = build::equal(target.net.tree(), of_past(&value, delay));
        Assignment { value, delay, form: guess.form, truth: scope.study.truth(&body), body }
    };
    let plain = of(guess.value.clone());
    if !guess.may_wrap {
        return plain;
    }
    // Where the number only happens to be what a wrap would give, as after a reset to 0, there is no wrap.
    let wrapped = of(target.wrapped(guess.value.clone()));
    if wrapped.truth.yes == plain.truth.yes && target.stays_in_range() { plain } else { wrapped }
}

impl Guesser<'_> {
    /// The simplest come first, and win a tie.
    fn guess(&mut self) {
        let Self { scope, target, delay, .. } = *self;
        for constant in self.frequent(|place| Some(self.results[place])) {
            self.add(Form::Constant, false, |_| Some(constant), || target.literal(constant, scope.study));
        }
        let others = scope.numbers.iter().filter(|other| {
            // A register's input may be the value of that register, an instant later.
            other.net.id != target.net.id
                && other.is_text == target.is_text
                && (delay == 1 || !other.net.is_next_state)
        });
        for other in
            others.clone().filter(|other| other.width <= target.width && other.is_signed == target.is_signed)
        {
            self.add(Form::Data, false, |at| other.at(at, delay), || other.net.tree());
        }
        if target.is_text {
            return;
        }
        if delay == 1 {
            self.guess_offsets(target, Form::Step);
            self.guess_shifts();
        }
        if target.width >= 4 && !target.has_few_values() {
            let words = others.clone().filter(|other| other.width == target.width && !other.has_few_values());
            self.guess_operations(&words.collect_vec());
        }
        for other in others.filter(|_| target.width >= 4) {
            if other.width == target.width {
                self.guess_offsets(other, Form::Data);
            }
            if other.width > target.width && !target.is_signed {
                self.guess_slices(other);
            }
            if other.width <= target.width && delay == 1 && !target.has_few_values() {
                self.guess_accumulations(other);
            }
        }
    }

    fn guess_offsets(&mut self, base: &Number, form: Form) {
        let Self { target, delay, .. } = *self;
        let difference = |place: usize| {
            Some(self.results[place].wrapping_sub(base.at(self.instants[place], delay)?) & target.mask())
        };
        for amount in self.frequent(difference) {
            let step = target.as_signed(amount);
            if step != 0 && (step.unsigned_abs() <= 8 || form == Form::Step && !target.has_few_values()) {
                self.add(
                    form,
                    true,
                    |at| Some(base.at(at, delay)?.wrapping_add(amount)),
                    || offset(base.net.tree(), step),
                );
            }
        }
    }

    /// By one bit, with a constant or a flag shifted in.
    fn guess_shifts(&mut self) {
        let Self { scope, target, .. } = *self;
        if target.width < 4 || target.is_signed {
            return;
        }
        let top = target.width - 1;
        let shifted = |op: Infix| build::infix(target.net.tree(), op, build::int(1));
        let or = |a: Tree, b: Tree| build::infix(a, Infix::BitOr, b);
        let right = |at: usize| Some(target.at(at, 1)? >> 1);
        let left = |at: usize| Some(target.at(at, 1)? << 1);
        self.add(Form::Data, false, right, || shifted(Infix::ShiftRight));
        self.add(Form::Data, true, left, || shifted(Infix::ShiftLeft));
        self.add(
            Form::Data,
            false,
            |at| Some(right(at)? | 1 << top),
            || or(shifted(Infix::ShiftRight), build::int(1u64 << top)),
        );
        self.add(Form::Data, true, |at| Some(left(at)? | 1), || or(shifted(Infix::ShiftLeft), build::int(1)));
        let shifts = |shift: &dyn Fn(usize) -> Option<u64>, free: u64| {
            let pairs = self.instants.iter().zip(&self.results);
            pairs
                .filter(|&(&at, result)| {
                    shift(at).is_some_and(|value| (value ^ result) & target.mask() & !free == 0)
                })
                .count()
        };
        let [goes_right, goes_left] =
            [shifts(&right, 1 << top), shifts(&left, 1)].map(|count| 2 * count > self.instants.len());
        for flag in scope.causes() {
            let bit = |at: usize| flag.before.at(at).map(u64::from);
            if goes_right {
                let fed = || build::infix(flag.net.tree(), Infix::ShiftLeft, build::int(top));
                self.add(
                    Form::Data,
                    false,
                    |at| Some(right(at)? | bit(at)? << top),
                    || or(shifted(Infix::ShiftRight), fed()),
                );
            }
            if goes_left {
                self.add(
                    Form::Data,
                    true,
                    |at| Some(left(at)? | bit(at)?),
                    || or(shifted(Infix::ShiftLeft), flag.net.tree()),
                );
            }
        }
    }

    fn guess_slices(&mut self, word: &Number) {
        let Self { target, delay, .. } = *self;
        let words = self.instants.iter().map(|&at| word.at(at, delay)).collect_vec();
        let matches = |&low: &u32| {
            let pairs = words.iter().zip(&self.results);
            pairs
                .filter(|&(word, &result)| word.is_some_and(|word| word >> low & target.mask() == result))
                .count()
        };
        // The lowest of equals is the likeliest.
        if let Some(low) = (0..=word.width - target.width).rev().max_by_key(matches) {
            self.add(
                Form::Data,
                false,
                |at| Some(word.at(at, delay)? >> low),
                || word.slice(low + target.width - 1, low),
            );
        }
    }

    fn guess_accumulations(&mut self, other: &Number) {
        let target = self.target;
        for (op, apply) in OPERATIONS {
            let value = |at: usize| Some(apply(target.at(at, 1)?, other.at(at, 1)?));
            self.add(Form::Data, true, value, || build::infix(target.net.tree(), op, other.net.tree()));
        }
    }

    /// Of two other words. Among many words the pairs would take too long, and are left to the templates.
    fn guess_operations(&mut self, words: &[&Number]) {
        let delay = self.delay;
        for (a, b) in words.iter().cartesian_product(words).filter(|_| words.len() <= WORDS_IN_PAIRS) {
            for (op, apply) in OPERATIONS {
                if a.net.id < b.net.id || op == Infix::Subtract && a.net.id != b.net.id {
                    let value = |at: usize| Some(apply(a.at(at, delay)?, b.at(at, delay)?));
                    self.add(Form::Data, true, value, || build::infix(a.net.tree(), op, b.net.tree()));
                }
            }
        }
    }

    /// The values that a function of the place in the sample gives often enough.
    fn frequent(&self, value: impl Fn(usize) -> Option<u64>) -> Vec<u64> {
        let mut values = (0..self.instants.len()).filter_map(value).collect_vec();
        values.sort_unstable();
        values
            .chunk_by(|a, b| a == b)
            .filter(|equal| equal.len() >= self.least())
            .map(|equal| equal[0])
            .collect()
    }

    /// The instants of the sample that a guess must explain.
    fn least(&self) -> usize {
        OCCASIONS as usize / 2
    }

    fn add(
        &mut self,
        form: Form,
        may_wrap: bool,
        value: impl Fn(usize) -> Option<u64>,
        tree: impl FnOnce() -> Tree,
    ) {
        let mask = self.target.mask();
        let hits = self
            .instants
            .iter()
            .zip(&self.results)
            .map(|(&at, &result)| value(at).is_some_and(|value| value & mask == result));
        let explains =
            hits.enumerate().fold(0, |explains, (place, is_hit)| explains | u64::from(is_hit) << place);
        let count = explains.count_ones() as usize;
        // Two signals of few values are often equal by accident, and any two are where both are 0.
        let is_likely = match form {
            _ if count < self.least() => false,
            Form::Constant => true,
            _ if self.target.values.len().wrapping_sub(1) < FEW_VALUES / 4
                && 2 * count <= self.instants.len() =>
            {
                false
            }
            _ => {
                bits::ones([explains]).map(|place| self.results[place]).unique().count()
                    >= self.target.values.len().clamp(2, 3)
            }
        };
        if is_likely {
            self.guesses.push(Guess { value: tree(), may_wrap, form, explains });
        }
    }

    /// Again and again, the guess that explains most of what is left.
    fn chosen(mut self, most: usize) -> Vec<Guess> {
        let mut chosen = Vec::new();
        let mut explained = 0;
        while chosen.len() < most {
            let news = |guess: &Guess| (guess.explains & !explained).count_ones() as usize;
            let best = self.guesses.iter().position_min_by_key(|guess| Reverse(news(guess)));
            let Some(best) = best.filter(|&best| news(&self.guesses[best]) >= self.least()) else { break };
            let guess = self.guesses.remove(best);
            explained |= guess.explains;
            chosen.push(guess);
        }
        chosen
    }
}
