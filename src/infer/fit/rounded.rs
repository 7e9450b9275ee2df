//! Solves an equation over reals by least squares, one row at a time.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::value::Value;

/// The constants of a template, and the free term.
const SIZE: usize = 5;
/// The relative error that rounding leaves in a row, with a margin.
const NOISE: f64 = 8.0 * f64::EPSILON;
/// A column that is this few times the noise away from the others leaves the solution open.
const INDEPENDENT: f64 = 16.0;
/// The largest denominator that a constant is taken to have, as 5/9 has.
const MAX_DENOMINATOR: u32 = 100;

type Row = [f64; SIZE];

/// Rows are weighted so that the residual is a relative error, and folded in by Givens rotations.
#[derive(Serialize, Deserialize)]
pub struct LeastSquares {
    constants: usize,
    tolerance: f64,
    /// Upper triangular. The column after the constants' is the free term.
    triangle: [Row; SIZE],
    rows: f64,
    /// For a single constant, the value that every row gives exactly, while there is one.
    unanimous: Option<Option<f64>>,
    /// A row whose side without constants is 0. No tolerance helps there, so it must come out exactly.
    zero_row: Option<Row>,
}

/// Constants, and how many digits it takes to write them.
struct Solution {
    values: Row,
    digits: usize,
}

impl LeastSquares {
    pub fn new(constants: usize, tolerance: f64) -> Self {
        Self {
            constants,
            tolerance,
            triangle: [[0.0; SIZE]; SIZE],
            rows: 0.0,
            unanimous: None,
            zero_row: None,
        }
    }

    /// `terms` is the free term, then each constant's coefficient. False if no solution can pass.
    pub fn add(&mut self, terms: &[f64], scale: f64) -> bool {
        if let [free, coefficient] = *terms {
            self.agree(Some(-free / coefficient));
        }
        let mut row = [0.0; SIZE];
        terms[1..].iter().chain(&terms[..1]).zip(&mut row).for_each(|(term, cell)| *cell = *term);
        if scale == 0.0 {
            self.zero_row.get_or_insert(row);
        } else {
            row.iter_mut().for_each(|cell| *cell /= scale.abs());
        }
        if row.iter().all(|cell| cell.is_finite()) {
            self.rows += 1.0;
            rotate_in(&mut self.triangle[..=self.constants], row);
        }
        self.is_solvable()
    }

    /// Takes in the rows of another trace. False if no solution can pass.
    pub fn merge(&mut self, other: &Self) -> bool {
        other.unanimous.into_iter().for_each(|value| self.agree(value));
        self.zero_row = self.zero_row.or(other.zero_row);
        self.rows += other.rows;
        other.triangle.iter().for_each(|&row| rotate_in(&mut self.triangle[..=self.constants], row));
        self.is_solvable()
    }

    /// The simplest constants that fit about as well as the best.
    pub fn solution(&self) -> Option<Box<[Value]>> {
        if let Some(Some(value)) = self.unanimous {
            return Some([Value::Real(value + 0.0)].into());
        }
        let orders = (0..self.constants).permutations(self.constants);
        let solutions: Vec<Solution> = orders.map(|order| self.rounded_in(&order)).collect::<Option<_>>()?;
        let mut values = solutions.into_iter().min_by_key(|solution| solution.digits)?.values;
        if let Some(row) = &self.zero_row {
            cancel(row, &mut values[..self.constants]);
        }
        values[..self.constants]
            .iter()
            .map(|&value| value.is_finite().then_some(Value::Real(value + 0.0)))
            .collect()
    }

    fn agree(&mut self, value: Option<f64>) {
        self.unanimous = Some(self.unanimous.unwrap_or(value).filter(|&agreed| Some(agreed) == value));
    }

    /// No solution leaves less than the least residual. The margin is for rounding.
    fn is_solvable(&self) -> bool {
        self.residual() <= (1000.0 * self.tolerance + 1e-6) * self.rows.sqrt()
    }

    fn residual(&self) -> f64 {
        self.triangle[self.constants][self.constants]
    }

    /// Rounds the last constant of `order`, solves for the one before given that, and so on. With a large
    /// offset, as in `2.0 * time + 1.0`, constants that were each rounded alone would no longer fit together.
    fn rounded_in(&self, order: &[usize]) -> Option<Solution> {
        let last = self.constants;
        let mut triangle = [[0.0; SIZE]; SIZE];
        for row in &self.triangle[..=last] {
            let mut reordered = *row;
            order.iter().enumerate().for_each(|(place, &constant)| reordered[place] = row[constant]);
            rotate_in(&mut triangle[..=last], reordered);
        }
        let norm = |column: usize| triangle.iter().fold(0.0, |norm: f64, row| norm.hypot(row[column]));
        // Errors grow with the root of the number of rotations.
        let noise = NOISE * (1.0 + self.rows.sqrt() / 8.0);
        // What rounding a constant may add to the residual: as much as the data's own errors leave.
        let allowed = (noise * self.rows.sqrt()).max(3.0 * self.residual() / self.rows.sqrt());

        let mut ordered = [0.0; SIZE];
        let mut solution = Solution { values: [0.0; SIZE], digits: 0 };
        for (place, row) in triangle[..last].iter().enumerate().rev() {
            (row[place] > INDEPENDENT * noise * norm(place)).then_some(())?;
            let later: f64 = (place + 1..last).map(|later| row[later] * ordered[later]).sum();
            let (value, digits) = simplest(-(row[last] + later) / row[place], allowed / row[place]);
            ordered[place] = value;
            solution.values[order[place]] = value;
            solution.digits += digits;
        }
        Some(solution)
    }
}

fn rotate_in(triangle: &mut [Row], mut row: Row) {
    for (pivot, above) in triangle.iter_mut().enumerate() {
        let length = above[pivot].hypot(row[pivot]);
        if length > 0.0 {
            let cosine = above[pivot] / length;
            let sine = row[pivot] / length;
            for (upper, lower) in above.iter_mut().zip(&mut row).skip(pivot) {
                let old_upper = std::mem::replace(upper, cosine * *upper + sine * *lower);
                *lower = cosine * *lower - sine * old_upper;
            }
        }
    }
}

/// The shortest decimal or small fraction within `slack` of `value`, and its length in digits.
fn simplest(value: f64, slack: f64) -> (f64, usize) {
    let decimals =
        (0..15).filter_map(|places| Some((format!("{value:.places$e}").parse().ok()?, places + 1)));
    let fractions = (3..=MAX_DENOMINATOR).map(|denominator| {
        let numerator = (value * f64::from(denominator)).round();
        let digits =
            numerator.abs().clamp(1.0, f64::MAX).log10() as usize + denominator.ilog10() as usize + 3;
        (numerator / f64::from(denominator), digits)
    });
    let near = std::iter::once((0.0, 0))
        .chain(decimals)
        .chain(fractions)
        .filter(|(short, _)| (short - value).abs() <= slack);
    near.min_by_key(|&(_, digits)| digits).unwrap_or((value, 17))
}

/// Moves the last constant by its last bits, if that makes the terms of `row` cancel exactly.
fn cancel(row: &Row, values: &mut [f64]) {
    let Some((last, others)) = values.split_last_mut() else { return };
    let rest = others.iter().zip(row).fold(row[others.len() + 1], |sum, (value, term)| sum + value * term);
    let exact = -rest / row[others.len()];
    if (exact - *last).abs() <= 1e-12 * last.abs() {
        *last = exact;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The constants of `y == const0 * x + const1`, with the points dealt out to two traces.
    fn line(points: impl Iterator<Item = (f64, f64)>) -> Vec<f64> {
        let mut halves = [(); 2].map(|()| LeastSquares::new(2, 1e-9));
        for (index, (x, y)) in points.enumerate() {
            assert!(halves[index % 2].add(&[y, -x, -1.0], y));
        }
        let [mut first, second] = halves;
        assert!(first.merge(&second));
        first.solution().unwrap().iter().map(Value::to_real).collect()
    }

    #[test]
    fn a_large_offset_and_a_repeating_slope_are_fitted() {
        let times = (0..20).map(|step| 1.7e9 + f64::from(step) / 8.0);
        assert_eq!(line(times.map(|time| (time, 2.0 * time + 1.0))), [2.0, 1.0]);
        let fahrenheit = (0..200).map(f64::from);
        assert_eq!(
            line(fahrenheit.map(|degrees| (degrees, (degrees - 32.0) * 5.0 / 9.0))),
            [5.0 / 9.0, -160.0 / 9.0]
        );
    }
}
