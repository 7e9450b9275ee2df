//! Notices a C++ harness that sets a Verilator model's inputs and raises its clock in one `eval()`.
//!
//! The design then takes in the new inputs at that edge, while the dump shows them only from the
//! edge on. So `q <= d` looks like `q == d`, and an assertion that says so fails on the very run.
//! A dump does not tell inputs from outputs, but such a run has a mark: no port moves between edges.

use std::hash::BuildHasher;

use itertools::Itertools;

use super::follower::Follower;
use super::plan::Plan;

/// How many edges are looked at.
const EDGES: u32 = 1000;
/// A port that changes at this many edges carries data.
const BUSY: u32 = 4;
/// A port that changes between edges no more often than this may be a reset.
const RARE: u32 = 2;

pub struct Harness {
    pub ports: Follower,
    activity: Vec<Activity>,
    edges: u32,
}

#[derive(Clone, Copy, Default)]
struct Activity {
    at_edges: u32,
    between_edges: u32,
    /// A hash of the port's values after each edge.
    history: u64,
}

impl Harness {
    pub fn new(ports: Follower) -> Self {
        Self { activity: vec![Activity::default(); ports.words.len()], ports, edges: 0 }
    }

    /// Counts the changes of the timestamp that ends.
    #[inline]
    pub fn note(&mut self, is_edge: bool) {
        if self.ports.words.is_empty() {
            return;
        }
        self.edges += u32::from(is_edge);
        if self.edges == 0 {
            return;
        }
        let levels = self.ports.before.iter().zip(&self.ports.now);
        for (activity, (before, now)) in self.activity.iter_mut().zip(levels) {
            if is_edge {
                activity.at_edges += u32::from(before != now);
                activity.history = foldhash::quality::FixedState::default().hash_one((activity.history, now));
            } else {
                activity.between_edges = activity.between_edges.saturating_add((before != now).into());
            }
        }
        if self.edges == EDGES {
            self.ports = Follower::default();
        }
    }

    pub fn warning(&self, plan: &Plan, file: &str) -> Option<String> {
        let busy = self.activity.iter().positions(|port| port.at_edges >= BUSY).collect_vec();
        let has_twins = !busy.iter().map(|&port| self.activity[port].history).all_unique();
        // A design whose only input is a reset is as quiet between edges. So a port that moves there
        // at all is excused only by the plainer sign, an output that copies an input with no delay.
        let excused = if has_twins { RARE } else { 0 };
        if self.activity.iter().any(|port| port.between_edges > excused) {
            return None;
        }
        let (first, second) = busy.iter().map(|&port| &plan.ports[port].0).next_tuple()?;
        Some(format!(
            "{file}: ports such as `{first}` and `{second}` change only in the same time step as the clock's edge. \
             If the harness sets inputs and the clock in one eval(), the dump shows the inputs a cycle late, and \
             assertions mined from it fail on the very run. Set the inputs, eval() and dump in a time step before \
             the edge, such as at the opposite edge"
        ))
    }
}
