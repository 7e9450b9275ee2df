//! The choices in a scan kernel that change its speed and never its answers.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

/// Where a thread keeps the quads that it has loaded, and the entries that it tests on them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Keep {
    /// Both in workgroup memory, where an index picks an operand.
    Workgroup,
    /// The quads in registers, where a tree of selects picks an operand.
    Registers,
    /// Both in its own variables, so that the kernel has no barrier.
    Thread,
}

impl Display for Keep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Workgroup => "workgroup",
            Self::Registers => "registers",
            Self::Thread => "thread",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Shape {
    /// In a workgroup.
    pub threads: u32,
    /// Quads that a thread loads from each column between two looks at the workgroup's flag.
    pub loads: u32,
    /// Columns that the entries of a bundle share.
    pub slots: u32,
    pub keep: Keep,
    /// Whether threads vote on a failure.
    pub subgroups: bool,
}

impl Shape {
    pub const HARDWARE: Self =
        Self { threads: 64, loads: 4, slots: 8, keep: Keep::Workgroup, subgroups: true };
    pub const SOFTWARE: Self = Self { threads: 8, loads: 8, slots: 8, keep: Keep::Thread, subgroups: false };

    pub fn is_valid(self) -> bool {
        let within = |value: u32, least, most| value.is_power_of_two() && (least..=most).contains(&value);
        within(self.threads, 8, 256) && within(self.loads, 1, 64) && within(self.slots, 4, 16)
    }
}

impl Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { threads, loads, slots, keep, subgroups } = self;
        let vote = if *subgroups { "with" } else { "no" };
        write!(f, "{threads} threads, {loads} loads, {slots} columns kept in {keep}, {vote} subgroups")
    }
}
