//! Where a claim comes from: the instants at which it was tested, and the claims that it rests on.

use foldhash::HashSet;
use index_vec::define_index_type;

define_index_type! {
    /// The caller's number for a set of instants.
    pub struct CoverId = u32;
}

define_index_type! {
    /// The caller's number for a claim, or the prover's for a step of a proof.
    pub struct ClaimId = u32;
}

/// The numbers from here on are those of steps.
const FIRST_STEP: usize = 1 << 31;

/// Compares the instants at which claims were tested.
///
/// A premise counts only if it was tested wherever the conclusion was. With unknown values, `a == b`,
/// `b == c` and `a != c` can all hold.
pub trait Coverage {
    fn covers(&self, premise: CoverId, conclusion: CoverId) -> bool;
}

#[derive(Clone, Copy, Debug)]
pub struct Origin {
    pub cover: CoverId,
    pub claim: ClaimId,
}

/// The steps of all proofs so far, each with the claims and earlier steps that it drew on.
#[derive(Clone, Default)]
pub struct Proofs(Vec<Box<[ClaimId]>>);

impl Proofs {
    pub fn add(&mut self, premises: &[ClaimId]) -> ClaimId {
        self.0.push(premises.into());
        ClaimId::new(FIRST_STEP + self.0.len() - 1)
    }

    /// The caller's claims at the bottom of a step, rising.
    pub fn premises(&self, step: ClaimId) -> Vec<ClaimId> {
        let mut pending = vec![step];
        let mut seen = HashSet::default();
        let mut premises = Vec::new();
        while let Some(claim) = pending.pop() {
            match claim.index().checked_sub(FIRST_STEP) {
                _ if !seen.insert(claim) => {}
                Some(step) => pending.extend_from_slice(&self.0[step]),
                None => premises.push(claim),
            }
        }
        premises.sort_unstable();
        premises
    }
}
