//! The packs that are searches, and no lists of templates. `learn` has the searches themselves.

use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Learner {
    Guards,
    Machines,
    Protocols,
    Datapath,
    Reset,
}

impl Learner {
    pub const ALL: [Self; 5] = [Self::Guards, Self::Machines, Self::Protocols, Self::Datapath, Self::Reset];

    /// The one that a `-t` names. A file of that name comes first.
    pub fn named(source: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|learner| learner.name() == source && !Path::new(source).is_file())
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Guards => "guards",
            Self::Machines => "machines",
            Self::Protocols => "protocols",
            Self::Datapath => "datapath",
            Self::Reset => "reset",
        }
    }

    /// The names that its results carry in place of a template's, each with an example.
    pub fn forms(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Guards => &[
                ("decoded", "full == (count == 8)"),
                ("legal_values", "pointer in {0, 1, 2, 3, 4, 8, 9, 10, 11, 12}"),
                ("formula", "push == (valid && !full && !flush)"),
                ("multiplexer", "y == (select ? a : b)"),
                ("next_value_of", "count == past(clear ? 0 : enable ? count + 1 : count)"),
                ("flag_when", "full && !pop && !clear |=> full"),
                ("bit_when", "request[2] && !busy |=> grant[2]"),
                ("value_when", "state == 5 && last -> left == 0"),
                ("held_when", "left != 0 && timer <= period |=> stable(line)"),
                ("step_when", "left != 0 && timer > period |=> left == past(left) - 1"),
                ("data_when", "empty && push |=> head == past(data)"),
            ],
            Self::Machines => &[
                ("states", "state in {0, 1, 2, 4}"),
                ("next_states", "state == 1 |=> state in {1, 2}"),
                ("transition", "state == 0 && start |=> state == 1"),
                ("stays", "state == 0 && !start |=> state == 0"),
                ("state_output", "state in {1, 2} -> busy"),
            ],
            Self::Protocols => &[
                ("handshake", "valid && !ready |=> stable(data)"),
                ("longest_wait", "busy |-> ##[1:40] !busy"),
                ("latency", "start |-> ##66 done"),
                ("response", "request |-> ##[1:12] grant"),
                ("outstanding", "times(request) - times(response) <= 4"),
                ("counter", "count == times(push) - times(pop)"),
                ("in_order", "inorder(push, in_data, pop, out_data)"),
                ("result", "done -> y == wrap(last(a, start) * last(b, start), 32)"),
            ],
            Self::Datapath => &[
                ("up_down", "count == past(count) + past(push) - past(pop)"),
                ("gray_step", "onehot0(gray ^ past(gray))"),
                ("gray_code", "gray == (binary ^ (binary >> 1))"),
                ("delay", "late == past(early, 3)"),
                ("long_sum", "y == wrap(a + b + c - d, 32)"),
                ("bitwise", "y == ((a & b) ^ (a & c) ^ (b & c))"),
            ],
            Self::Reset => &[
                ("after_reset", "after_reset() -> count == 0"),
                ("known", "known(valid, count)"),
                ("known_when", "valid -> known(data)"),
            ],
        }
    }
}
