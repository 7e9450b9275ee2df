//! A literal's truth over one segment, as bits, and the counts that are taken of such bits.

use super::counts::Rates;
use crate::binding::OwnedBinding;
use crate::bits;
use crate::derive::Segment;
use crate::engine::cpu::Machine;
use crate::template::Program;
use crate::trace::ColumnId;

pub struct Predicate {
    /// The instants at which its operands are known and it is false.
    pub false_at: Vec<u64>,
    /// The instants that bring something new. For a test of one value, those at which its truth changes, so
    /// that `state == 3` counts just as a flag for that state would. Otherwise, those at which any operand does.
    pub news: Vec<u64>,
    pub rates: Rates,
}

impl Predicate {
    /// `machine` has taken up the segment's columns.
    pub fn evaluate(
        machine: &mut Machine<'_>,
        segment: &Segment,
        program: &Program,
        binding: &OwnedBinding,
    ) -> Self {
        let mut false_at = Vec::new();
        machine.failures(program, binding.borrowed(), &mut false_at);
        Self::new(segment, &binding.columns, false_at)
    }

    fn new(segment: &Segment, columns: &[ColumnId], false_at: Vec<u64>) -> Self {
        let mut news = changes(segment, columns);
        if columns.len() == 1 {
            // The instant before a segment is not at hand, so at its first the operand's change counts.
            let first = news[0] & 1;
            news = bits::flips(false_at.iter().copied()).collect();
            news[0] = news[0] & !1 | first;
        }
        let mut known_at = Vec::new();
        known(segment, columns.iter().copied(), &mut known_at);
        let failures = bits::count(&false_at);
        let rates = Rates::new(bits::count(&known_at), failures, bits::count_both(&false_at, &news));
        Self { false_at, news, rates }
    }
}

/// Sets `out` to the instants at which all of `columns` are known.
pub fn known(segment: &Segment, columns: impl IntoIterator<Item = ColumnId>, out: &mut Vec<u64>) {
    out.clear();
    out.resize(bits::words(segment.len), !0);
    bits::truncate(out, segment.len);
    let masks = columns.into_iter().filter_map(|column| segment.columns[column as usize].known());
    masks.for_each(|mask| bits::retain(out, mask));
}

/// The instants at which any of `columns` changes.
fn changes(segment: &Segment, columns: &[ColumnId]) -> Vec<u64> {
    bits::union(segment.len, columns.iter().map(|&column| &segment.changes[column as usize][..]))
}
