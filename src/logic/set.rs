//! Sets of integers, as runs.

use smallvec::SmallVec;

/// Stand for no bound. Every real bound is far inside them.
pub const BELOW_ALL: i128 = i128::MIN;
pub const ABOVE_ALL: i128 = i128::MAX;

/// Inclusive runs, rising, with a gap between each two.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Set(SmallVec<[(i128, i128); 2]>);

impl Set {
    pub fn run(low: i128, high: i128) -> Self {
        Self((low <= high).then_some((low, high)).into_iter().collect())
    }

    /// The values that make a boolean true. Those that make it false are the complement.
    pub fn truth() -> Self {
        Self::run(1, ABOVE_ALL)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn is_all(&self) -> bool {
        self.0[..] == [(BELOW_ALL, ABOVE_ALL)]
    }

    /// The lowest and highest member.
    pub fn hull(&self) -> Option<(i128, i128)> {
        Some((self.0.first()?.0, self.0.last()?.1))
    }

    pub fn only_member(&self) -> Option<i128> {
        self.hull().filter(|(low, high)| low == high).map(|(low, _)| low)
    }

    pub fn complement(&self) -> Self {
        let (mut gaps, mut next) = (SmallVec::new(), Some(BELOW_ALL));
        for &(low, high) in &self.0 {
            gaps.extend(next.filter(|&next| next < low).map(|next| (next, low - 1)));
            next = high.checked_add(1);
        }
        gaps.extend(next.map(|next| (next, ABOVE_ALL)));
        Self(gaps)
    }

    pub fn intersection(&self, other: &Self) -> Self {
        Self(self.overlaps(other).collect())
    }

    pub fn union(&self, other: &Self) -> Self {
        self.complement().intersection(&other.complement()).complement()
    }

    pub fn meets(&self, other: &Self) -> bool {
        self.overlaps(other).next().is_some()
    }

    pub fn is_subset(&self, other: &Self) -> bool {
        self.0.iter().all(|(low, high)| other.0.iter().any(|(from, to)| from <= low && high <= to))
    }

    fn overlaps<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = (i128, i128)> + 'a {
        let pairs = self.0.iter().flat_map(|a| other.0.iter().map(move |b| (a.0.max(b.0), a.1.min(b.1))));
        pairs.filter(|(low, high)| low <= high)
    }

    /// Its unbounded sides, and its extent. A subset never measures more than its superset.
    pub fn measure(&self) -> (usize, i128) {
        let bound = |end: i128| if end == BELOW_ALL || end == ABOVE_ALL { 0 } else { end };
        let (low, high) = self.hull().unwrap_or_default();
        let extent =
            self.0.iter().fold(0i128, |sum, &(low, high)| sum.saturating_add(bound(high) - bound(low) + 1));
        (usize::from(low == BELOW_ALL) + usize::from(high == ABOVE_ALL), extent)
    }
}
