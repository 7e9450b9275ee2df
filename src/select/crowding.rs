//! Keeps a list short enough to review, by asking more evidence of a design that has too many rules.
//!
//! The lines are not simply cut off. A weak line may be the premise of a strong fact, so the candidates that pass
//! the higher bar are reduced anew.

use itertools::Itertools;

use super::Line;
use crate::policy::crowding::*;
use crate::propose::Topic;
use crate::score::Shortfall;

/// The evidence that a rule of behaviour needs for want of room. At first that is none.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct CrowdingBar(f64);

impl CrowdingBar {
    /// Other topics are exempt, as their lines grow only in step with the signals.
    pub fn shortfall(self, topic: Topic, evidence: f64) -> Option<Shortfall> {
        (topic == Topic::Behaviour && evidence < self.0)
            .then_some(Shortfall::Crowded { found: evidence, needed: self.0 })
    }

    pub(super) fn admits(self, topic: Topic, evidence: f64) -> bool {
        self.shortfall(topic, evidence).is_none()
    }

    /// The next bar to try, if this one gave more `lines` than there is room for, and a higher one can help.
    pub(super) fn raised(self, lines: &[Line], signals: usize) -> Option<Self> {
        let room = (signals * LINES_OF_A_SIGNAL).max(LEAST_ROOM);
        if lines.len() <= room {
            return None;
        }
        let at_stake = lines.iter().filter(|line| line.topic == Topic::Behaviour);
        let strengths = at_stake.map(|line| line.strength).sorted_by(f64::total_cmp).collect_vec();
        let excess = lines.len() - (room as f64 * FILL) as usize;
        // There is none if the exempt lines alone fill the list. Lines that tie with it stay too.
        let &weakest_to_stay = strengths.get(excess)?;
        (weakest_to_stay > self.0).then_some(Self(weakest_to_stay))
    }
}
