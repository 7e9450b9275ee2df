//! Solves an equation that is linear in its constants, in exact integers.

use smallvec::SmallVec;

use super::gcd;
use crate::value::{Int, Value};

pub type Vector = SmallVec<[Int; 5]>;

/// A basis of the vectors `(1, constants…)`, up to scale, that every row so far is orthogonal to.
pub struct Solutions(Vec<Vector>);

impl Solutions {
    pub fn all(constants: usize) -> Self {
        Self((0..=constants).map(|axis| (0..=constants).map(|at| Int::from(at == axis)).collect()).collect())
    }

    pub fn is_single(&self) -> bool {
        self.0.len() == 1
    }

    /// The one solution, if there is just one and it is whole.
    pub fn integers(&self) -> Option<Box<[Value]>> {
        let [only] = &self.0[..] else { return None };
        only[1..]
            .iter()
            .map(|part| (part % &only[0]).is_zero().then(|| Value::Int(part / &only[0])))
            .collect()
    }

    /// Keeps the solutions of `row` too. False if none is left.
    pub fn restrict(&mut self, row: &[Int]) -> bool {
        let mut products: Vector =
            self.0.iter().map(|vector| vector.iter().zip(row).map(|(a, b)| a * b).sum()).collect();
        if let Some(at) = products.iter().rposition(|product| !product.is_zero()) {
            let (pivot, scale) = (self.0.swap_remove(at), products.swap_remove(at));
            for (vector, product) in self.0.iter_mut().zip(products).filter(|(_, product)| !product.is_zero())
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
        self.0.iter().any(|vector| !vector[0].is_zero())
    }

    /// The next lane that may rule out some solution.
    pub fn next_excluding(&self, terms: &[&[i64]], lanes: &mut impl Iterator<Item = usize>) -> Option<usize> {
        // Five products of these and 64-bit values cannot overflow.
        let small = |part: &Int| i64::try_from(part).ok().filter(|part| part.unsigned_abs() < 1 << 60);
        let Some(parts) = self.0.iter().flatten().map(small).collect::<Option<SmallVec<[i64; 25]>>>() else {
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
