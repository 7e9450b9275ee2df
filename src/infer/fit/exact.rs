//! Solves an equation that is linear in its constants, in exact integers.

use dashu_base::Gcd;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::value::{Int, Value};

pub type Vector = SmallVec<[Int; 5]>;

#[derive(Serialize, Deserialize)]
pub struct Solutions {
    /// A basis of the vectors `(1, constants…)`, up to scale, that every row so far is orthogonal to.
    basis: Vec<Vector>,
    /// The few rows that ruled some out. They say all that the rest do.
    telling_rows: Vec<Box<[Int]>>,
}

impl Solutions {
    pub fn all(constants: usize) -> Self {
        let unit = |axis: usize| (0..=constants).map(|at| Int::from(at == axis)).collect();
        Self { basis: (0..=constants).map(unit).collect(), telling_rows: Vec::new() }
    }

    /// Keeps the solutions that `other` has too. False if none is left.
    pub fn merge(&mut self, other: &Self) -> bool {
        other.telling_rows.iter().all(|row| self.restrict(row))
    }

    pub fn is_single(&self) -> bool {
        self.basis.len() == 1
    }

    /// The one solution, if there is just one and it is whole.
    pub fn integers(&self) -> Option<Box<[Value]>> {
        let [only] = &self.basis[..] else { return None };
        only[1..]
            .iter()
            .map(|part| (part % &only[0]).is_zero().then(|| Value::Int(part / &only[0])))
            .collect()
    }

    /// Keeps the solutions of `row` too. False if none is left.
    pub fn restrict(&mut self, row: &[Int]) -> bool {
        let mut products: Vector =
            self.basis.iter().map(|vector| vector.iter().zip(row).map(|(a, b)| a * b).sum()).collect();
        if let Some(at) = products.iter().rposition(|product| !product.is_zero()) {
            self.telling_rows.push(row.into());
            let pivot = self.basis.swap_remove(at);
            let scale = products.swap_remove(at);
            for (vector, product) in
                self.basis.iter_mut().zip(products).filter(|(_, product)| !product.is_zero())
            {
                vector
                    .iter_mut()
                    .zip(&pivot)
                    .for_each(|(part, pivot)| *part = &*part * &scale - pivot * &product);
                let divisor = vector.iter().fold(Int::ZERO, |divisor, part| {
                    if divisor.is_one() { divisor } else { gcd(&divisor, part) }
                });
                vector.iter_mut().for_each(|part| *part /= &divisor);
            }
        }
        self.basis.iter().any(|vector| !vector[0].is_zero())
    }

    /// The next lane that may rule out some solution.
    pub fn next_excluding(&self, terms: &[&[i64]], lanes: &mut impl Iterator<Item = usize>) -> Option<usize> {
        // Five products of these and 64-bit values cannot overflow.
        let small = |part: &Int| i64::try_from(part).ok().filter(|part| part.unsigned_abs() < 1 << 60);
        let Some(parts) = self.basis.iter().flatten().map(small).collect::<Option<SmallVec<[i64; 25]>>>()
        else {
            return lanes.next();
        };
        let product = |vector: &[i64], lane: usize| {
            vector
                .iter()
                .zip(terms)
                .map(|(&part, term)| i128::from(part) * i128::from(term[lane]))
                .sum::<i128>()
        };
        lanes.find(|&lane| parts.chunks_exact(terms.len()).any(|vector| product(vector, lane) != 0))
    }
}

/// Never negative, and 0 only for two zeros.
pub fn gcd(a: &Int, b: &Int) -> Int {
    if a.is_zero() && b.is_zero() { Int::ZERO } else { a.gcd(b).into() }
}
