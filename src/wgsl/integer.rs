//! Exact integers of as many words as their bounds need.

use itertools::Itertools;

use super::code::Word::Constant;
use super::code::{Code, NONE, Needs, Word};
use crate::value::Int;

/// Words from low to high, in two's complement if `signed`.
#[derive(Clone, Debug)]
pub struct Integer {
    pub words: Vec<Word>,
    pub signed: bool,
    /// The words that hold its magnitude.
    pub magnitude_words: usize,
}

impl Integer {
    pub fn new(words: Vec<Word>, signed: bool) -> Self {
        Self { magnitude_words: words.len(), words, signed }
    }

    pub fn unsigned(words: Vec<Word>) -> Self {
        Self::new(words, false)
    }

    pub fn constant(int: &Int) -> Self {
        let signed = *int < Int::ZERO;
        let rest = if signed { !int } else { int.clone() };
        let bits = dashu_base::BitTest::bit_len(&rest) + usize::from(signed);
        Self::new(words_of(int, bits.div_ceil(32).max(1)).map(Constant).collect(), signed)
    }

    /// The words that hold it in two's complement.
    pub fn signed_words(&self) -> usize {
        self.words.len() + usize::from(!self.signed)
    }
}

/// The low words of an integer, in two's complement.
pub fn words_of(int: &Int, count: usize) -> impl Iterator<Item = u32> {
    let low = int & ((Int::ONE << (32 * count)) - 1);
    (0..count).map(move |index| u32::try_from((&low >> (32 * index)) & Int::from(u32::MAX)).unwrap_or(0))
}

/// Results are lists of words, right in as many low words as were asked for.
impl Code {
    /// A mask.
    pub fn is_negative(&mut self, a: &Integer) -> Word {
        a.words.last().filter(|_| a.signed).map_or(NONE, |&top| self.sign(top))
    }

    pub fn resize(&mut self, a: &Integer, count: usize) -> Vec<Word> {
        let fill = self.is_negative(a);
        a.words.iter().copied().pad_using(count, |_| fill).take(count).collect()
    }

    pub fn word_by_word(
        &mut self,
        a: &Integer,
        b: &Integer,
        count: usize,
        mut op: impl FnMut(&mut Self, Word, Word) -> Word,
    ) -> Vec<Word> {
        let (a, b) = (self.resize(a, count), self.resize(b, count));
        a.into_iter().zip(b).map(|(a, b)| op(self, a, b)).collect()
    }

    pub fn sum(&mut self, a: &Integer, b: &Integer, count: usize) -> Vec<Word> {
        // The carry is a mask, so taking it away adds one.
        let mut carry = NONE;
        self.word_by_word(a, b, count, |code, a, b| {
            let plain = code.add(a, b);
            let total = code.subtract(plain, carry);
            let first = if a == NONE { NONE } else { code.less(plain, a) };
            let second = code.less(total, plain);
            carry = code.or(first, second);
            total
        })
    }

    pub fn difference(&mut self, a: &Integer, b: &Integer, count: usize) -> Vec<Word> {
        let mut borrow = NONE;
        self.word_by_word(a, b, count, |code, a, b| {
            let plain = code.subtract(a, b);
            let total = code.add(plain, borrow);
            let (first, second) = (code.less(a, b), code.less(plain, total));
            borrow = code.or(first, second);
            total
        })
    }

    /// `-a` in the lanes of the mask, and `a` in the others.
    pub fn negate_where(&mut self, mask: Word, a: &Integer, count: usize) -> Vec<Word> {
        let mask = Integer::unsigned(vec![mask; count]);
        let flipped = self.word_by_word(a, &mask, count, Self::xor);
        self.difference(&Integer::unsigned(flipped), &mask, count)
    }

    pub fn magnitude(&mut self, a: &Integer) -> Integer {
        let negative = self.is_negative(a);
        Integer::unsigned(self.negate_where(negative, a, a.magnitude_words))
    }

    pub fn product(&mut self, a: &Integer, b: &Integer, count: usize) -> Vec<Word> {
        if count == 1 {
            return vec![self.multiply(a.words[0], b.words[0]).0];
        }
        let (left, right) = (self.magnitude(a), self.magnitude(b));
        let length = count.min(left.words.len() + right.words.len());
        let mut total = vec![NONE; length];
        for (row, &factor) in left.words.iter().enumerate().take(length) {
            // A word, plus a product of two, plus a carry, always fits in two.
            let mut carry = NONE;
            for (place, word) in total.iter_mut().skip(row).enumerate().take(right.words.len() + 1) {
                let (low, high) = self.multiply(factor, right.words.get(place).copied().unwrap_or(NONE));
                let mut pair = vec![low, high];
                for addend in [*word, carry] {
                    pair = self.sum(&Integer::unsigned(pair), &Integer::unsigned(vec![addend]), 2);
                }
                (*word, carry) = (pair[0], pair[1]);
            }
        }
        let signs = (self.is_negative(a), self.is_negative(b));
        let negative = self.xor(signs.0, signs.1);
        self.negate_where(negative, &Integer::unsigned(total), count)
    }

    /// The quotient and remainder of magnitudes. They are arbitrary where `b` is zero.
    pub fn divide(&mut self, a: &Integer, b: &Integer) -> (Integer, Integer) {
        let (a, b) = (self.magnitude(a).words, self.magnitude(b).words);
        if let (&[a], &[b]) = (&a[..], &b[..]) {
            let divisor = self.line(format!("max({b}, vec4u(1u))"), &[b]);
            let needs = Needs { size: 8, ..Needs::default() };
            let quotient = self.costly_line(format!("{a} / {divisor}"), &[a, divisor], needs);
            let taken = self.multiply(quotient, b).0;
            return (Integer::unsigned(vec![quotient]), Integer::unsigned(vec![self.subtract(a, taken)]));
        }
        let (name, needs) = long_division(a.len(), b.len());
        let call = format!("{name}(array({}), array({}))", a.iter().format(", "), b.iter().format(", "));
        let both = self.costly_line(call, &[&a[..], &b[..]].concat(), needs);
        let mut words = (0..a.len() + b.len()).map(|index| self.line(format!("{both}[{index}]"), &[both]));
        (Integer::unsigned(words.by_ref().take(a.len()).collect()), Integer::unsigned(words.collect()))
    }

    /// A mask.
    pub fn is_equal(&mut self, a: &Integer, b: &Integer) -> Word {
        let differences = self.word_by_word(a, b, common_words(a, b), Self::xor);
        let any = self.any(&differences);
        self.equal(any, NONE)
    }

    /// A mask.
    pub fn is_less(&mut self, a: &Integer, b: &Integer) -> Word {
        let count = common_words(a, b);
        let (signed, a, b) = (a.signed || b.signed, self.resize(a, count), self.resize(b, count));
        (0..count).fold(NONE, |below, index| {
            let (a, b) = (a[index], b[index]);
            let less = if signed && index == count - 1 {
                self.call("less_signed", &[a, b], 1)
            } else {
                self.less(a, b)
            };
            let tie = self.equal(a, b);
            let lower = self.and(tie, below);
            self.or(less, lower)
        })
    }

    /// A count that is not negative, as one word of at most `most`.
    pub fn clamp_count(&mut self, count: &Integer, most: u32) -> Word {
        let mut beyond = count.words[1..].to_vec();
        beyond.push(self.less(Constant(most), count.words[0]));
        let beyond = self.any(&beyond);
        self.pick(beyond, Constant(most), count.words[0])
    }

    /// Moves words by the whole words in `bits`, which is at most `most`. `from` gives the source
    /// of a word for a step.
    fn move_words(
        &mut self,
        mut words: Vec<Word>,
        (bits, most): (Word, u32),
        fill: Word,
        from: impl Fn(usize, usize) -> Option<usize>,
    ) -> Vec<Word> {
        for step in std::iter::successors(Some(1), |step| Some(step * 2)).take_while(|step| step * 32 <= most)
        {
            let taken = self.and(bits, Constant(step * 32));
            let source =
                |index| from(index, step as usize).and_then(|at| words.get(at)).map_or(fill, |&word| word);
            words = (0..words.len()).map(|index| self.pick(taken, source(index), words[index])).collect();
        }
        words
    }

    /// The high word of `high:low << bits`, by the low five bits.
    pub fn funnel_left(&mut self, high: Word, low: Word, bits: Word) -> Word {
        // In two steps, since a shift by 32 would be one by 0.
        let (halved, rest) = (self.shift_right(low, Constant(1)), self.not(bits));
        let parts = [self.shift_left(high, bits), self.shift_right(halved, rest)];
        self.any(&parts)
    }

    pub fn shifted_left(&mut self, a: &Integer, bits: &Integer, most: u32, count: usize) -> Vec<Word> {
        let (bits, words) = (self.clamp_count(bits, most), self.resize(a, count));
        let below = std::iter::once(NONE).chain(words.iter().copied());
        let shifted =
            words.iter().zip(below).map(|(&word, below)| self.funnel_left(word, below, bits)).collect();
        self.move_words(shifted, (bits, most), NONE, usize::checked_sub)
    }

    pub fn shifted_right(&mut self, a: &Integer, bits: &Integer, most: u32) -> Integer {
        let most = most.min(32 * a.words.len() as u32);
        let (bits, fill) = (self.clamp_count(bits, most), self.is_negative(a));
        let (words, rest) = (self.resize(a, a.words.len() + 1), self.not(bits));
        let shift = |(&word, &above): (&Word, &Word)| {
            let doubled = self.shift_left(above, Constant(1));
            let parts = [self.shift_right(word, bits), self.shift_left(doubled, rest)];
            self.any(&parts)
        };
        let shifted = words.iter().tuple_windows().map(shift).collect();
        Integer::new(self.move_words(shifted, (bits, most), fill, usize::checked_add), a.signed)
    }

    /// `2^bits - 1`.
    pub fn low_ones(&mut self, bits: Word, count: usize) -> Integer {
        let power = self.shift_left(Constant(1), bits);
        let (partial, whole) = (self.subtract(power, Constant(1)), self.and(bits, Constant(!31)));
        let word = |index: usize| {
            let start = Constant(32 * index as u32);
            let (full, last) = (self.less(start, whole), self.equal(start, whole));
            let part = self.and(last, partial);
            self.or(full, part)
        };
        Integer::unsigned((0..count).map(word).collect())
    }

    /// The low `bits` of `a`, read as two's complement.
    pub fn sign_extended(&mut self, a: &Integer, bits: &Integer) -> Integer {
        let count = a.signed_words();
        let bits = self.clamp_count(bits, 32 * count as u32);
        let below = self.subtract(bits, Constant(1));
        let (kept, value) = (self.low_ones(bits, count), self.low_ones(below, count));
        let sign_bit = Integer::unsigned(self.word_by_word(&kept, &value, count, Self::xor));
        let found = self.word_by_word(a, &sign_bit, count, Self::and);
        let negative = self.any(&found);
        let extend = |code: &mut Self, word, value| {
            let above = code.not(value);
            let (ones, zeros) = (code.or(word, above), code.and(word, value));
            code.pick(negative, ones, zeros)
        };
        Integer::new(self.word_by_word(a, &value, count, extend), true)
    }

    pub fn count_ones(&mut self, a: &Integer) -> Word {
        a.words.iter().fold(NONE, |total, &word| {
            let ones = self.call("countOneBits", &[word], 4);
            self.add(total, ones)
        })
    }

    /// `a` in the lanes of the mask, and `b` in the others.
    pub fn pick_integer(&mut self, mask: Word, a: &Integer, b: &Integer) -> Integer {
        let words = self.word_by_word(a, b, common_words(a, b), |code, a, b| code.pick(mask, a, b));
        Integer::new(words, a.signed || b.signed)
    }
}

/// The words of a type that holds both.
fn common_words(a: &Integer, b: &Integer) -> usize {
    if a.signed || b.signed {
        a.signed_words().max(b.signed_words())
    } else {
        a.words.len().max(b.words.len())
    }
}

/// The name of a function that divides a bit at a time, and gives quotient and remainder end to end.
fn long_division(dividend: usize, divisor: usize) -> (String, Needs) {
    let (name, both) = (format!("divide_{dividend}_by_{divisor}"), dividend + divisor);
    let mut code = Code::default();
    let mut read =
        |array: &str, count| (0..count).map(|at| code.line(format!("{array}[{at}]"), &[])).collect();
    let (state, b) = (Integer::unsigned(read("state", both)), Integer::unsigned(read("b", divisor)));
    let mut doubled = code.shifted_left(&state, &Integer::unsigned(vec![Constant(1)]), 1, both + 1);
    let rest = Integer::unsigned(doubled.split_off(dividend));
    let (short, reduced) = (code.is_less(&rest, &b), Integer::unsigned(code.difference(&rest, &b, divisor)));
    let bit = code.and_not(Constant(1), short);
    doubled[0] = code.or(doubled[0], bit);
    doubled.extend(&code.pick_integer(short, &rest, &reduced).words[..divisor]);

    let (body, mut needs) = code.finish(&doubled, "        ");
    let start =
        (0..both).map(|at| if at < dividend { format!("a[{at}]") } else { NONE.to_string() }).join(", ");
    needs.iterations = 32 * dividend as u32;
    needs.functions.insert(format!(
        "fn {name}(a: array<vec4u, {dividend}>, b: array<vec4u, {divisor}>) -> array<vec4u, {both}> {{
    var state = array({start});
    for (var bit = 0u; bit < {}u; bit++) {{
{body}        state = array({});
    }}
    return state;
}}
",
        needs.iterations,
        doubled.iter().format(", "),
    ));
    (name, needs)
}
