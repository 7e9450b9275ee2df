//! Finds for each invariant the instant that shows it best: where its guard fires, or else where its signals move.

use std::ops::Range;

use itertools::Itertools;

use super::probe::{Probe, length};
use super::subject::Subject;
use crate::bits;
use crate::error::Result;
use crate::traces::Recording;

/// The instants that are searched at a time.
const PIECE: u64 = 2048;
/// The search ends after so many tries of a subject on a piece. Under `--keep all` there may be thousands of
/// guards that never fire, and to try each on the whole of long traces would take longer than the mining did.
const MOST_TRIES: usize = 1 << 20;

/// An instant at which a formula is decided.
#[derive(Clone, Copy)]
pub struct Spot {
    /// A position among the recording's views.
    pub view: usize,
    pub instant: u64,
}

/// One for each subject, unless the recording has no instant. Where no instant tells anything, it is one at which
/// the formula has a value, and failing that any.
pub fn find(recording: Recording<'_>, subjects: &[Subject]) -> Result<Vec<Option<Spot>>> {
    let mut spots: Vec<Option<Spot>> = vec![None; subjects.len()];
    let mut anywhere = None;
    let mut pending = (0..subjects.len()).collect_vec();
    let mut tries = 0;

    'search: for (position, view) in recording.views().enumerate() {
        let view = view?;
        let spot = |instant: u64| Spot { view: position, instant };
        let mut probe = Probe::new(&view, pending.iter().map(|&index| &subjects[index]))?;
        for start in (0..probe.instants()).step_by(PIECE as usize) {
            let piece = start..probe.instants().min(start + PIECE);
            anywhere.get_or_insert(spot(piece.start.midpoint(piece.end)));
            tries += pending.len();

            for index in std::mem::take(&mut pending) {
                let subject = &subjects[index];
                if let Some(instant) = telling_instant(&mut probe, subject, &piece)? {
                    spots[index] = Some(spot(instant));
                    continue;
                }
                if spots[index].is_none() {
                    spots[index] = most_central(&probe.tests(subject, &piece)?, &piece).map(spot);
                }
                pending.push(index);
            }
            if pending.is_empty() || tries > MOST_TRIES {
                break 'search;
            }
            probe.move_on();
        }
    }
    Ok(spots.into_iter().map(|spot| spot.or(anywhere)).collect())
}

fn telling_instant(probe: &mut Probe<'_>, subject: &Subject, piece: &Range<u64>) -> Result<Option<u64>> {
    let mut changes: Vec<_> =
        subject.lanes.iter().map(|lane| probe.changes(&lane.source, piece)).try_collect()?;
    let mut choices = match &subject.guard {
        Some(guard) => probe.guarded_tests(subject, guard, piece)?,
        None => {
            let mut moves = bits::union(length(piece), changes.iter().map(|changes| &changes[..]));
            if bits::first(&moves).is_some() {
                bits::retain(&mut moves, &probe.tests(subject, piece)?);
            }
            moves
        }
    };
    if bits::first(&choices).is_none() {
        return Ok(None);
    }

    if let Some(limit) = &subject.limit {
        prefer(&mut choices, &probe.truth(limit, piece)?.yes);
    }
    if subject.guard.is_some() {
        let first_of_a_run = bits::flips(choices.iter().copied()).collect_vec();
        prefer(&mut choices, &first_of_a_run);
    }
    // A busy signal moves in any picture, so the quietest has the first say.
    changes.sort_by_cached_key(|changes| bits::count(changes));
    changes.iter().for_each(|changes| prefer(&mut choices, changes));
    Ok(most_central(&choices, piece))
}

/// Keeps only the `better` choices, if there are any.
fn prefer(choices: &mut [u64], better: &[u64]) {
    if bits::meet(choices, better) {
        bits::retain(choices, better);
    }
}

/// The middle of a piece is clear of a reset at its start. Rows that all choose it also share their waves.
fn most_central(choices: &[u64], piece: &Range<u64>) -> Option<u64> {
    let middle = length(piece) / 2;
    let offset = bits::ones(choices.iter().copied()).min_by_key(|offset| offset.abs_diff(middle))?;
    Some(piece.start + offset as u64)
}
