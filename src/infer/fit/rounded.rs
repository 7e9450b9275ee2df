//! Solves an equation over reals by least squares, one row at a time.

use crate::value::Value;

/// The constants of a template, and the free term.
const SIZE: usize = 5;
/// A column this nearly dependent on the others leaves the solution open.
const RANK_LIMIT: f64 = 1e-9;
/// A constant this near to a short decimal is taken to be that.
const SNAP: f64 = 1e-11;

/// Rows are weighted so that the residual is a relative error, and folded in by Givens rotations.
pub struct LeastSquares {
    constants: usize,
    tolerance: f64,
    /// Upper triangular. The column after the constants' is the free term.
    triangle: [[f64; SIZE]; SIZE],
    rows: f64,
    /// For a single constant, the value that every row gives exactly, while there is one.
    unanimous: Option<Option<f64>>,
}

impl LeastSquares {
    pub fn new(constants: usize, tolerance: f64) -> Self {
        Self { constants, tolerance, triangle: [[0.0; SIZE]; SIZE], rows: 0.0, unanimous: None }
    }

    /// `terms` is the free term, then each constant's coefficient. False if no solution can pass.
    pub fn add(&mut self, terms: &[f64], scale: f64) -> bool {
        if let [free, coefficient] = *terms {
            let value = -free / coefficient;
            self.unanimous = Some(self.unanimous.unwrap_or(Some(value)).filter(|&agreed| agreed == value));
        }
        let (last, mut row) = (self.constants, [0.0; SIZE]);
        let scale = if scale == 0.0 { 1.0 } else { scale.abs() };
        terms[1..].iter().chain(&terms[..1]).zip(&mut row).for_each(|(term, cell)| *cell = term / scale);
        if row.iter().any(|cell| !cell.is_finite()) {
            return true;
        }
        self.rows += 1.0;
        for (pivot, above) in self.triangle[..=last].iter_mut().enumerate() {
            let length = above[pivot].hypot(row[pivot]);
            if length > 0.0 {
                let (cosine, sine) = (above[pivot] / length, row[pivot] / length);
                for (upper, lower) in above.iter_mut().zip(&mut row).skip(pivot) {
                    (*upper, *lower) = (cosine * *upper + sine * *lower, cosine * *lower - sine * *upper);
                }
            }
        }
        // No solution leaves less than the least residual. The margin is for rounding.
        self.triangle[last][last] <= (1000.0 * self.tolerance + 1e-6) * self.rows.sqrt()
    }

    pub fn solution(&self) -> Option<Box<[Value]>> {
        if let Some(Some(value)) = self.unanimous {
            return Some([Value::Real(value + 0.0)].into());
        }
        let (last, mut solution) = (self.constants, [0.0; SIZE]);
        let norm = |column: usize| self.triangle.iter().fold(0.0, |norm: f64, row| norm.hypot(row[column]));
        for (at, row) in self.triangle[..last].iter().enumerate().rev() {
            (row[at] > RANK_LIMIT * norm(at)).then_some(())?;
            solution[at] = -(row[last]
                + (at + 1..last).map(|later| row[later] * solution[later]).sum::<f64>())
                / row[at];
        }
        let tidy = |at: usize| {
            // What a constant may move by without moving the sides by more than `SNAP` of their size.
            let (value, slack) = (solution[at], SNAP * self.rows.sqrt() / norm(at));
            let decimals = (0..12).filter_map(|digits| format!("{value:.digits$e}").parse::<f64>().ok());
            let short = std::iter::once(0.0).chain(decimals).find(|short| (short - value).abs() <= slack);
            value.is_finite().then(|| Value::Real(short.unwrap_or(value) + 0.0))
        };
        (0..last).map(tidy).collect()
    }
}
