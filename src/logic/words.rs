//! Exact integer arithmetic as gates. A result has as many bits as it may need, so nothing wraps.

use dashu_base::{BitTest, Signed};
use itertools::Itertools;
use smallvec::SmallVec;

use super::gates::{Bit, Gates};
use crate::value::Int;

/// Two's complement from the low end. The last bit is the sign, and stands for all the bits above it too.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Word(SmallVec<[Bit; 4]>);

impl Word {
    /// `bits` are at least one.
    pub fn new(bits: impl IntoIterator<Item = Bit>) -> Self {
        let mut bits: SmallVec<_> = bits.into_iter().collect();
        while matches!(bits[..], [.., below, top] if below == top) {
            bits.pop();
        }
        Self(bits)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn bit(&self, index: usize) -> Bit {
        self.0[index.min(self.len() - 1)]
    }

    pub fn sign(&self) -> Bit {
        self.bit(usize::MAX)
    }

    /// `-word - 1`.
    pub fn inverted(&self) -> Self {
        Self(self.0.iter().map(|&bit| !bit).collect())
    }

    /// The word over 2^`count`, rounded down.
    pub fn shifted_right(&self, count: usize) -> Self {
        Self::new((count.min(self.len() - 1)..self.len()).map(|index| self.bit(index)))
    }

    /// The low `count` bits, at least one, as a signed number.
    pub fn signed(&self, count: usize) -> Self {
        Self::new((0..count).map(|index| self.bit(index)))
    }
}

impl<G: Gates> Arithmetic for G {}

pub trait Arithmetic: Gates {
    fn word_of(&self, int: &Int) -> Word {
        if let Ok(small) = i64::try_from(int) {
            let length = 65 - small.max(!small).leading_zeros();
            return Word::new((0..length).map(|index| self.constant(small >> index & 1 == 1)));
        }
        let magnitude = if int.is_negative() { !int } else { int.clone() };
        Word::new(
            (0..=magnitude.bit_len()).map(|index| self.constant(magnitude.bit(index) != int.is_negative())),
        )
    }

    /// 1 where `bit` is true, and else 0.
    fn word_of_bit(&self, bit: Bit) -> Word {
        Word::new([bit, self.constant(false)])
    }

    /// Any number of `bits` bits.
    fn input_word(&mut self, bits: usize, is_signed: bool) -> Word {
        let sign = (!is_signed).then(|| self.constant(false));
        Word::new((0..bits).map(|_| self.input()).chain(sign))
    }

    /// The low `count` bits, as an unsigned number.
    fn wrapped(&self, word: &Word, count: usize) -> Word {
        Word::new((0..count).map(|index| word.bit(index)).chain([self.constant(false)]))
    }

    fn shifted_left(&self, word: &Word, count: usize) -> Word {
        Word::new(std::iter::repeat_n(self.constant(false), count).chain(word.0.iter().copied()))
    }

    fn bitwise(&mut self, a: &Word, b: &Word, mut gate: impl FnMut(&mut Self, Bit, Bit) -> Bit) -> Word {
        Word::new((0..a.len().max(b.len())).map(|index| gate(self, a.bit(index), b.bit(index))))
    }

    /// `condition ? a : b`.
    fn select_word(&mut self, condition: Bit, a: &Word, b: &Word) -> Word {
        self.bitwise(a, b, |circuit, a, b| circuit.select(condition, a, b))
    }

    fn sum(&mut self, a: &Word, b: &Word) -> Word {
        self.sum_with_carry(a, b, self.constant(false))
    }

    fn difference(&mut self, a: &Word, b: &Word) -> Word {
        self.sum_with_carry(a, &b.inverted(), self.constant(true))
    }

    fn negated(&mut self, word: &Word) -> Word {
        self.difference(&self.word_of(&Int::ZERO), word)
    }

    fn magnitude(&mut self, word: &Word) -> Word {
        let negated = self.negated(word);
        self.select_word(word.sign(), &negated, word)
    }

    fn sum_with_carry(&mut self, a: &Word, b: &Word, mut carry: Bit) -> Word {
        let add = |index: usize| {
            let differ = self.xor(a.bit(index), b.bit(index));
            let sum = self.xor(differ, carry);
            carry = self.select(differ, carry, a.bit(index));
            sum
        };
        Word::new((0..=a.len().max(b.len())).map(add))
    }

    /// About how many adder cells [`Arithmetic::product`] takes.
    fn cost_of_product(&self, a: &Word, b: &Word) -> usize {
        self.partial_products(a).min(self.partial_products(b)) * (a.len() + b.len())
    }

    fn partial_products(&self, word: &Word) -> usize {
        word.0.iter().filter(|&&bit| self.value(bit) != Some(false)).count()
    }

    fn product(&mut self, a: &Word, b: &Word) -> Word {
        // One order for both `a * b` and `b * a`, so that they share their gates.
        let mut factors = [a, b];
        factors.sort_by_key(|&word| (self.partial_products(word), word));
        let [multiplier, multiplicand] = factors;
        let mut total = self.word_of(&Int::ZERO);
        for (index, &bit) in multiplier.0.iter().enumerate() {
            let partial = self.bitwise(multiplicand, &Word::new([bit]), Self::and);
            let partial = self.shifted_left(&partial, index);
            // The sign bit weighs negatively.
            total = if index + 1 == multiplier.len() {
                self.difference(&total, &partial)
            } else {
                self.sum(&total, &partial)
            };
            total = total.signed(a.len() + b.len());
        }
        total
    }

    /// The quotient, rounded toward zero, and the remainder. They are any numbers where `b` is 0.
    fn division(&mut self, a: &Word, b: &Word) -> [Word; 2] {
        if let Some(count) = self.logarithm(b).filter(|_| self.value(a.sign()) == Some(false)) {
            return [a.shifted_right(count), self.wrapped(a, count)];
        }
        let dividend = self.magnitude(a);
        let divisor = self.magnitude(b);
        let mut quotient = vec![self.constant(false); dividend.len()];
        let mut rest = self.word_of(&Int::ZERO);
        for index in (0..dividend.len() - 1).rev() {
            rest = Word::new([dividend.bit(index)].into_iter().chain(rest.0));
            let less = self.difference(&rest, &divisor);
            quotient[index] = !less.sign();
            let next = self.select_word(less.sign(), &rest, &less);
            rest = self.wrapped(&next, divisor.len());
        }
        let signs_differ = self.xor(a.sign(), b.sign());
        [(Word::new(quotient), signs_differ), (rest, a.sign())].map(|(magnitude, is_negative)| {
            let negated = self.negated(&magnitude);
            self.select_word(is_negative, &negated, &magnitude)
        })
    }

    /// If a word is a constant power of two, which one.
    fn logarithm(&self, word: &Word) -> Option<usize> {
        let position = word.0.iter().positions(|&bit| self.value(bit) != Some(false)).exactly_one().ok()?;
        (self.value(word.bit(position)) == Some(true) && position + 1 < word.len()).then_some(position)
    }

    /// `shift` moves a word by a fixed count. The bits of `count` but its sign each add one such stage.
    fn barrel(&mut self, word: &Word, count: &Word, shift: impl Fn(&Self, &Word, usize) -> Word) -> Word {
        (0..count.len() - 1).fold(word.clone(), |word, stage| {
            let moved = shift(self, &word, 1 << stage.min(16));
            self.select_word(count.bit(stage), &moved, &word)
        })
    }

    /// The set bits of a word that is not negative.
    fn ones(&mut self, word: &Word) -> Word {
        let bits = word.0.iter().map(|&bit| self.word_of_bit(bit)).collect_vec();
        bits.into_iter().tree_reduce(|a, b| self.sum(&a, &b)).unwrap_or_else(|| word.clone())
    }

    fn equal(&mut self, a: &Word, b: &Word) -> Bit {
        let same = (0..a.len().max(b.len())).map(|index| !self.xor(a.bit(index), b.bit(index))).collect_vec();
        self.all(same)
    }

    fn less(&mut self, a: &Word, b: &Word) -> Bit {
        // The highest bit that differs decides, and the sign bit the other way round.
        let top = a.len().max(b.len()) - 1;
        (0..=top).fold(self.constant(false), |is_less, index| {
            let differ = self.xor(a.bit(index), b.bit(index));
            self.select(differ, if index == top { a.bit(index) } else { b.bit(index) }, is_less)
        })
    }
}
