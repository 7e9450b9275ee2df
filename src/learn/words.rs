//! Sums and bitwise functions of three or more words.
//!
//! There are too many of them to try. But a sum is linear modulo 2^n, and `^` of shifted words is linear over
//! bits, so elimination on a sample finds them all at once.

use itertools::Itertools;
use rayon::prelude::*;

use super::signals::{Number, Scope, spread};
use crate::bits;
use crate::policy::learn::{MOST_OPERANDS, NARROW_BITS, OCCASIONS};
use crate::propose::{Proposal, Topic};
use crate::template::syntax::Infix;
use crate::template::syntax::build::{self, Tree};

/// The words of one width that are tried together, at most.
const MOST_WORDS: usize = 96;
/// The likeliest operands of one result that are tried in threes.
const TRIED_IN_THREES: usize = 20;

pub fn words(scope: &Scope<'_>) -> Vec<Proposal> {
    let is_word = |number: &&Number| {
        number.width >= NARROW_BITS
            && !number.is_text
            && !number.has_few_values()
            && number.net.change_count() >= 8 * OCCASIONS
    };
    let by_width = scope.numbers.iter().filter(is_word).into_group_map_by(|number| number.width);
    let mut rules = Vec::new();
    for (_, mut words) in by_width.into_iter().sorted_by_key(|(width, _)| *width) {
        words.truncate(MOST_WORDS);
        rules.extend(sums(scope, &words).into_iter().map(|rule| ("long_sum", rule)));
        let bitwise = words.par_iter().filter_map(|result| {
            let operands = operands(result, &words);
            let value = of_shifts(result, &operands).or_else(|| of_three(result, &operands))?;
            Some(("bitwise", (*result, value)))
        });
        rules.par_extend(bitwise);
    }
    let propose = |(name, (result, value)): (&str, (&Number, Tree))| {
        Proposal::over_signals(
            name,
            Topic::Behaviour,
            &build::equal(result.net.tree(), value),
            result.net.change_count() as f64,
        )
    };
    rules.into_iter().map(propose).collect()
}

/// Each result that is a sum or difference of three or more others.
fn sums<'a>(scope: &Scope<'_>, words: &[&'a Number]) -> Vec<(&'a Number, Tree)> {
    // One that is unknown where the others move would leave no instants for them.
    let len = scope.study.len;
    let words = words
        .iter()
        .copied()
        .filter(|word| word.known().is_none_or(|known| 10 * bits::count(known) >= 9 * len as u64))
        .collect_vec();
    let is_known = |&at: &usize| words.iter().all(|word| word.at(at, 0).is_some());
    let instants = words
        .iter()
        .flat_map(|word| spread(&word.net.changes, 24 + 256 / words.len()))
        .unique()
        .filter(is_known)
        .collect_vec();
    let Some(mask) = words.first().map(|word| word.mask()).filter(|_| words.len() > 3) else {
        return Vec::new();
    };

    // Each column is a word's values, and then its coefficients in terms of the words.
    let mut pivots: Vec<(usize, Vec<u64>)> = Vec::new();
    let mut relations: Vec<Vec<i64>> = Vec::new();
    for (place, word) in words.iter().enumerate() {
        let values = instants.iter().map(|&at| word.at(at, 0).unwrap_or(0));
        let mut column = values.chain((0..words.len()).map(|other| u64::from(other == place))).collect_vec();
        for (row, pivot) in &pivots {
            let factor = column[*row];
            column
                .iter_mut()
                .zip(pivot)
                .for_each(|(own, pivot)| *own = own.wrapping_sub(factor.wrapping_mul(*pivot)) & mask);
        }
        let (values, coefficients) = column.split_at(instants.len());
        if values.iter().all(|&value| value == 0) {
            relations.push(coefficients.iter().map(|&coefficient| word.as_signed(coefficient)).collect());
        } else if let Some(row) = values.iter().position(|value| value % 2 == 1) {
            let inverse = inverse(column[row]);
            pivots.push((row, column.iter().map(|value| value.wrapping_mul(inverse) & mask).collect()));
        }
    }
    shorten(&mut relations);
    relations.iter().filter_map(|relation| sum(&words, relation)).collect()
}

/// Of an odd number modulo 2^64. Each step of Newton's method doubles the bits that are right.
fn inverse(odd: u64) -> u64 {
    (0..6).fold(odd, |guess, _| guess.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(guess))))
}

/// Adds relations to each other for as long as that leaves fewer terms.
fn shorten(relations: &mut [Vec<i64>]) {
    let terms = |relation: &[i64]| relation.iter().filter(|&&coefficient| coefficient != 0).count();
    for (_, (own, other)) in
        (0..2).cartesian_product((0..relations.len()).cartesian_product(0..relations.len()))
    {
        for sign in [1, -1].into_iter().filter(|_| own != other) {
            let sum = relations[own]
                .iter()
                .zip(&relations[other])
                .map(|(a, b)| a.wrapping_add(b.wrapping_mul(sign)))
                .collect_vec();
            if terms(&sum) < terms(&relations[own]) {
                relations[own] = sum;
            }
        }
    }
}

/// The relation solved for the word whose sign the fewest others share.
fn sum<'a>(words: &[&'a Number], relation: &[i64]) -> Option<(&'a Number, Tree)> {
    let terms = words.iter().zip(relation).filter(|(_, coefficient)| **coefficient != 0).collect_vec();
    ((4..=MOST_OPERANDS + 1).contains(&terms.len())
        && terms.iter().all(|(_, coefficient)| coefficient.unsigned_abs() == 1))
    .then_some(())?;
    let (mut fewer, mut more): (Vec<_>, Vec<_>) =
        terms.into_iter().partition(|(_, coefficient)| **coefficient > 0);
    if fewer.len() > more.len() {
        std::mem::swap(&mut fewer, &mut more);
    }
    let (&result, _) = fewer.pop()?;
    let added = build::chain(Infix::Add, more.iter().map(|(word, _)| word.net.tree()))?;
    let total =
        fewer.iter().fold(added, |total, (word, _)| build::infix(total, Infix::Subtract, word.net.tree()));
    Some((result, result.wrapped(total)))
}

/// The other words, first those whose changes most often show in the result.
fn operands<'a>(result: &Number, words: &[&'a Number]) -> Vec<&'a Number> {
    let others =
        words.iter().filter(|word| word.net.id != result.net.id && !word.is_signed && !result.is_signed);
    let shown = others.map(|&word| {
        (1000 * bits::count_both(&word.net.changes, &result.net.changes) / word.net.change_count(), word)
    });
    let closeness = |&(share, word): &(u64, &Number)| {
        (std::cmp::Reverse(share / 100), word.net.change_count().abs_diff(result.net.change_count()))
    };
    shown.filter(|(share, _)| *share >= 500).sorted_by_key(closeness).map(|(_, word)| word).collect()
}

/// Known values of the result and some operands, at instants where the result changes.
fn rows(result: &Number, operands: &[&Number], count: usize) -> Vec<Vec<u64>> {
    let row = |at: usize| std::iter::once(&result).chain(operands).map(|word| word.at(at, 0)).collect();
    spread(&result.net.changes, count).into_iter().filter_map(row).collect()
}

/// The result as `^` of two to four shifts or rotations of one operand, or of three or more operands as they are.
fn of_shifts(result: &Number, operands: &[&Number]) -> Option<Tree> {
    const ROWS: usize = 16;
    let width = result.width;
    let solve = |rows: &[Vec<u64>], terms: &[(usize, i32)]| {
        let shifted = |value: u64, by: i32| if by < 0 { value >> -by } else { value << by & result.mask() };
        let columns = terms
            .iter()
            .map(|&(operand, by)| rows.iter().map(|row| shifted(row[1 + operand], by)).collect_vec());
        let chosen = combination(columns, rows.iter().map(|row| row[0]).collect())
            .filter(|_| rows.len() * width as usize > terms.len() + 64)?;
        Some(bits::ones(chosen).map(|term| terms[term]).collect_vec())
    };
    for operand in operands.iter().filter(|operand| operand.net.changes == result.net.changes) {
        let shifts = (1 - width as i32..width as i32).map(|by| (0, by)).collect_vec();
        if let Some(terms) =
            solve(&rows(result, &[operand], ROWS), &shifts).filter(|terms| (2..=8).contains(&terms.len()))
        {
            let term = |&(_, by): &(usize, i32)| match by {
                0 => operand.net.tree(),
                _ => build::infix(
                    operand.net.tree(),
                    if by < 0 { Infix::ShiftRight } else { Infix::ShiftLeft },
                    build::int(by.abs()),
                ),
            };
            return Some(result.wrapped(build::chain(Infix::BitXor, terms.iter().map(term))?));
        }
    }
    let plain = (0..operands.len()).map(|operand| (operand, 0)).collect_vec();
    let terms = solve(&rows(result, operands, 2 * ROWS), &plain)
        .filter(|terms| (3..=MOST_OPERANDS).contains(&terms.len()))?;
    build::chain(Infix::BitXor, terms.iter().map(|&(operand, _)| operands[operand].net.tree()))
}

/// A bit for each of some columns whose `^` is the target. They are 128 at most.
fn combination(columns: impl Iterator<Item = Vec<u64>>, target: Vec<u64>) -> Option<[u64; 2]> {
    let mut pivots: Vec<(usize, Vec<u64>, u128)> = Vec::new();
    let reduce = |mut column: Vec<u64>, mut used: u128, pivots: &[(usize, Vec<u64>, u128)]| {
        for (bit, pivot, its_used) in pivots {
            if bits::get(&column, *bit) {
                column.iter_mut().zip(pivot).for_each(|(own, pivot)| *own ^= pivot);
                used ^= its_used;
            }
        }
        (column, used)
    };
    for (place, column) in columns.enumerate().take(128) {
        let (column, used) = reduce(column, 1 << place, &pivots);
        pivots.extend(bits::first(&column).map(|bit| (bit, column, used)));
    }
    let (rest, used) = reduce(target, 0, &pivots);
    bits::first(&rest).is_none().then_some([used as u64, (used >> 64) as u64])
}

/// The result as one function of the same bit of three operands, which is not linear, as a majority or a choice is.
fn of_three(result: &Number, operands: &[&Number]) -> Option<Tree> {
    let operands = &operands[..operands.len().min(TRIED_IN_THREES)];
    let rows = rows(result, operands, 24);
    for places in (1..=operands.len()).array_combinations::<3>().filter(|_| rows.len() >= 12) {
        // For each level of the result, a bit for each pattern of the three that gave it.
        let mut seen = [0u8; 2];
        let is_function = rows.iter().all(|row| {
            for pattern in 0..8 {
                let level = |input: usize| {
                    if pattern >> input & 1 == 1 { row[places[input]] } else { !row[places[input]] }
                };
                let matching = level(0) & level(1) & level(2) & result.mask();
                seen[0] |= u8::from(matching & !row[0] != 0) << pattern;
                seen[1] |= u8::from(matching & row[0] != 0) << pattern;
            }
            seen[0] & seen[1] == 0
        });
        if is_function
            && seen[0] | seen[1] == u8::MAX
            && let Some(tree) = polynomial(seen[1], places.map(|place| operands[place - 1]))
        {
            return Some(if seen[1] & 1 == 1 { result.wrapped(tree) } else { tree });
        }
    }
    None
}

/// A truth table as `^` of products. `None` unless it needs all three inputs.
fn polynomial(table: u8, inputs: [&Number; 3]) -> Option<Tree> {
    let has_term = |&term: &u8| {
        (0..8).filter(|&pattern| pattern & !term == 0 && table >> pattern & 1 == 1).count() % 2 == 1
    };
    let terms = (1..8).filter(has_term).collect_vec();
    (terms.iter().fold(0, |all, term| all | term) == 7).then_some(())?;
    let product = |&term: &u8| {
        build::chain(Infix::BitAnd, bits::ones([u64::from(term)]).map(|input| inputs[input].net.tree()))
    };
    let sum = build::chain(Infix::BitXor, terms.iter().filter_map(product))?;
    Some(if table & 1 == 1 {
        build::node(crate::template::syntax::Head::Prefix(crate::template::syntax::Prefix::Invert), [sum])
    } else {
        sum
    })
}
