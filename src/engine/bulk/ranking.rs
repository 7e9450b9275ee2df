//! One step of a search for a guard: of thousands of conditions, which few are worth an exact count?

/// A position among the conditions.
pub type ConditionId = usize;

/// A key has 13 bits for one of these.
pub const MOST_CONDITIONS: usize = 1 << 13;
/// The instants of each kind in a step. Seven bits hold their count.
pub const MOST_SAMPLED: usize = 127;

/// The conditions that hold at each instant.
pub struct Rows {
    /// In a row. A multiple of 8.
    pub words: usize,
    /// A row for each instant.
    pub bits: Vec<u64>,
    /// A row of the conditions that are never unknown.
    pub always_known: Vec<u64>,
}

impl Rows {
    pub fn row(&self, instant: u32) -> &[u64] {
        &self.bits[self.words * instant as usize..][..self.words]
    }
}

pub struct Step<'a> {
    /// Some instants that the guard is to cover, and some that it must rule out. Neither is empty.
    pub wanted: Vec<u32>,
    pub fails: Vec<u32>,
    /// A row of the conditions that may be used.
    pub allowed: &'a [u64],
    /// `None` if the guard must end with this condition.
    pub weights: Option<Weights>,
}

/// How many instants each of a step's stands for, in proportion.
#[derive(Clone, Copy)]
pub struct Weights {
    pub wanted: u32,
    pub fails: u32,
}

/// The best come first, and of equals the first conditions.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Shortlist {
    /// They hold at no failure, and at most of the wanted instants.
    pub flawless: Vec<ConditionId>,
    /// They hold at some failures, and gain most.
    pub promising: Vec<ConditionId>,
}

impl Shortlist {
    pub const FLAWLESS: usize = 64;
    pub const PROMISING: usize = 5;
}

impl Weights {
    /// For `sampled` instants of each kind, out of `totals`.
    pub fn new(sampled: [usize; 2], totals: [u64; 2]) -> Self {
        // The rarer the failures, the smaller all gains, but in much the same order. This keeps them apart.
        let totals = [totals[0], totals[1].max(totals[0] / 16)];
        // Together they stay under the 24 bits that a logarithm is taken of.
        let weight = |side: usize| {
            let share = (totals[side] << 23) / (totals[0] + totals[1]);
            (share / sampled[side] as u64).max(1) as u32
        };
        Self { wanted: weight(0), fails: weight(1) }
    }
}

/// A condition's merit as one number, with its position in the low bits. 0 is for one that has none.
/// `shaders/bulk/ranking.wgsl` computes the same.
pub mod keys {
    use super::{ConditionId, MOST_CONDITIONS, Step, Weights};

    const LAST: u32 = MOST_CONDITIONS as u32 - 1;

    pub fn condition(key: u32) -> ConditionId {
        (LAST - (key & LAST)) as usize
    }

    /// For a condition that holds at no failure, and at some of the `wanted` instants.
    #[inline(always)]
    pub fn flawless(id: u32, wanted: u32, is_always_known: bool) -> u32 {
        wanted << 14 | u32::from(is_always_known) << 13 | (LAST - id)
    }

    /// The information that a condition gains on the instants that are wanted, as in Quinlan's FOIL.
    #[derive(Clone, Copy)]
    pub struct Gain {
        weights: Weights,
        all_wanted: u32,
        all_fails: u32,
        /// The bits that it takes to tell a wanted instant, with no condition.
        pub before: u32,
    }

    impl Gain {
        pub fn new(step: &Step<'_>, weights: Weights) -> Self {
            let all_wanted = step.wanted.len() as u32;
            let all_fails = step.fails.len() as u32;
            Self { weights, all_wanted, all_fails, before: information(all_wanted, all_fails, weights) }
        }

        /// Nothing here can overflow. The wrapping operations spare a debug build the checks that would keep
        /// it from vectorising.
        #[inline(always)]
        pub fn key(self, id: u32, wanted: u32, fails: u32) -> u32 {
            let gained = self.before.saturating_sub(information(wanted, fails, self.weights));
            let merit = (wanted.wrapping_mul(gained) >> 8).min(u32::MAX >> 13);
            // It must keep a greater share of the instants that are wanted than of the failures.
            let is_better = wanted.wrapping_mul(self.all_fails) > fails.wrapping_mul(self.all_wanted);
            if is_better & (fails > 0) { merit << 13 | LAST.wrapping_sub(id) } else { 0 }
        }
    }

    #[inline(always)]
    fn information(wanted: u32, fails: u32, weights: Weights) -> u32 {
        let wanted = wanted.wrapping_mul(weights.wanted);
        let all = wanted.wrapping_add(fails.wrapping_mul(weights.fails));
        logarithm(all).saturating_sub(logarithm(wanted))
    }

    /// To base 2, with 16 bits of fraction and within a hundredth, of a number under 2^24.
    #[inline(always)]
    pub(super) fn logarithm(number: u32) -> u32 {
        // The exponent and the mantissa are a straight line between powers of two, which a parabola corrects.
        let line = ((number.max(1).cast_signed() as f32).to_bits() >> 7).wrapping_sub(127 << 16);
        let fraction = line & 0xffff;
        let bulge = fraction.wrapping_mul(0x1_0000u32.wrapping_sub(fraction)) >> 16;
        line.wrapping_add(bulge.wrapping_mul(22_676) >> 16)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_logarithm_is_within_a_hundredth() {
        for number in (1..1 << 24).step_by(997) {
            let found = f64::from(super::keys::logarithm(number)) / 65536.0;
            assert!((found - f64::from(number).log2()).abs() < 0.01, "{number}");
        }
    }
}
