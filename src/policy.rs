//! Every threshold and weight of `--keep likely`, each with its reason.
//!
//! They choose among invariants that are true, so none of them can make a list wrong. Inference does not
//! import this file.

/// The violations that chance must be expected to give, for their absence to mean something. Chance gives
/// none about once in e^10, or 22,000, tries.
const EVIDENCE: f64 = 10.0;

/// Traces with fewer instants than this in all are *short*, as a directed test of a small block is. Nothing
/// in them could reach the usual bar, and a few rules to look over serve a user better than none.
const SHORT_BELOW: u64 = 100;
const EVIDENCE_IF_SHORT: f64 = 5.0;

/// Among this many candidates, luck seldom takes one past the bar.
const FEW_TRIES: f64 = 250.0;
/// What the bar against chance rises by, each time that the candidates grow e-fold beyond that. For
/// independent instants 1 would do, but signals come in bursts.
const PER_TRIES: f64 = 3.0;

/// Each signal of a relation must take a new value this often where the relation is tested. With one of
/// them at rest, `go -> sum == a + b` says no more than `go -> sum == a + 4` does.
const CHANGES_WHERE_TESTED: u32 = 3;

/// A bound, or a member of a set, that was reached less often than this may just be the rarest so far.
const ARRIVALS: f64 = 5.0;
/// In short traces a set also counts if it has this many arrivals for each member, however they are shared.
/// A counter that steps 25 times and then wraps once has shown all its steps.
const ARRIVALS_PER_MEMBER_IF_SHORT: f64 = 8.0;

/// A constant has no changes to count, so this many instants are taken for one piece of evidence.
pub const INSTANTS_OF_A_CONSTANT: f64 = 2.0;

/// Under a guard, a formula of this many numbers is searched only among signals of one width. A mined
/// constant counts as a number. Such formulas are most of a design's candidates, and the datapaths that
/// they describe have one width.
pub const NUMBERS_OF_ONE_WIDTH: usize = 3;

/// Where formulas of many signals are searched, in an instance too large for all to be tried.
pub mod neighbours {
    /// The work grows as the fourth power of the signals that vary. Up to this many, that takes seconds.
    pub const MOST_SIGNALS: usize = 512;
    /// Those of fewer signals are searched everywhere.
    pub const SIGNALS_OF_A_FORMULA: usize = 3;
    /// A signal's neighbours are this many on each side of it in the order of names, which keeps a flattened
    /// block together,
    pub const BY_NAME: usize = 64;
    /// and all that are with it among this many whose changes most coincide with those of some one signal.
    pub const BY_CHANGES: usize = 12;
}

/// The members of a family, at most. More would not be read.
pub const FAMILY_MEMBERS: usize = 128;
/// Exclusions that are each too weak may be part of a family if together they have this many times the bar.
pub const WEAK_PAIRS_TOGETHER: f64 = 2.0;

/// What learners look at, and what convinces them.
pub mod learn {
    /// Traces with fewer instants than this in all could convince no learner.
    pub const FEWEST_INSTANTS: u64 = 100;
    /// The study holds about this many values, within these bounds on its instants, in this many segments.
    pub const STUDIED_VALUES: usize = 1 << 24;
    pub const STUDIED_INSTANTS: (usize, usize) = (1 << 13, 1 << 16);
    pub const STUDIED_SEGMENTS: usize = 128;

    /// The separate occasions on which a rule must fire. One that fired less often is likely to meet an
    /// exception in the next run.
    pub const OCCASIONS: u64 = 10;
    /// Each condition of a guard must be this unlikely to fit by luck, as the negative of a logarithm, over and
    /// above the number of conditions that were tried.
    pub const SURPRISE: f64 = 7.0;

    /// The conditions of one instance, opposites included, at most. The simplest come first.
    pub const CONDITIONS: usize = 4096;
    /// A number with no more values than this is tested for each, as a state or an opcode is.
    pub const FEW_VALUES: usize = 32;
    /// Of a wider word, only the commonest values are.
    pub const VALUES_OF_A_WORD: usize = 2;
    /// A bus of up to this many bits may be flags that are packed together.
    pub const NARROW_BITS: u32 = 8;

    /// The partial guards that a search keeps at each step.
    pub const BEAM: usize = 4;
    pub const CONDITIONS_OF_A_GUARD: usize = 3;
    /// The least that a guard of so many conditions must cover, of all that its body is to be explained for.
    pub const SHARE_OF_A_LONG_GUARD: f64 = 0.15;
    /// The conditions in the whole formula of a flag, and in all the branches of a number. More would not be read.
    pub const CONDITIONS_OF_A_FLAG: usize = 4;
    pub const CONDITIONS_OF_A_LIST: usize = 8;
    pub const BRANCHES: usize = 6;
    /// What an instant is worth to a guard for each condition past the first. A list should be as short as
    /// the design's own, so there a condition costs more.
    pub const THRIFT: f64 = 0.8;
    pub const THRIFT_IN_A_LIST: f64 = 0.5;
    /// Likewise for a guard that reads a signal with unknown values, which a two-state tool cannot check.
    pub const WITH_UNKNOWNS: f64 = 0.7;
    /// The guards for one body in one tense, and the values that one signal may be set to.
    pub const RULES_OF_A_BODY: usize = 3;
    pub const VALUES_OF_A_SIGNAL: usize = 7;

    pub const MOST_STATES: usize = 64;
    /// Two events keep in step if one is never further ahead than this.
    pub const MOST_OUTSTANDING: usize = 1024;
    /// The flags of one instance that counts are tried to start anew at.
    pub const MOST_FLUSHES: usize = 2;
    pub const LONGEST_DELAY: usize = 32;
    /// The words of one width in an instance, at most, for a signal to be tried as a function of each pair.
    pub const WORDS_IN_PAIRS: usize = 16;
    /// In one sum, or one `^` of words.
    pub const MOST_OPERANDS: usize = 7;

    /// A flag with a smaller share of its changes foretold by the instant before is taken for an input, or for
    /// logic on one. Its waits are the testbench's.
    pub const FORETOLD_OF_AN_INPUT: f64 = 0.05;
    /// A wait is bounded only if every trace has this many, or a run with another stimulus may have far longer ones.
    pub const EPISODES_IN_EACH_TRACE: u64 = 5;
    /// The margin on a longest wait: this many times the mean excess of the longest few, each of which makes a
    /// longer wait e times less likely, or this many times the spread of the traces' own longest.
    pub const TAIL_MARGIN: f64 = 8.0;
    pub const SPREAD_MARGIN: f64 = 2.0;

    /// The chance at which an input's having one value after every reset is taken for no luck.
    pub const LUCK_AT_RESET: f64 = 0.002;
}

/// How long a list may be.
pub mod crowding {
    /// A decoder's flags imply each other in thousands of ways, and nobody reviews more than this.
    pub const LINES_OF_A_SIGNAL: usize = 10;
    /// A list of this many lines can be read however few its signals are.
    pub const LEAST_ROOM: usize = 200;
    /// The share of the room that a raised bar aims to fill. The rest is for facts that lose their premises.
    pub const FILL: f64 = 0.95;
}

/// What a firm line needs.
pub mod firm {
    /// For each mention of a signal past the first, as a longer formula has more ways to fit by luck.
    pub const EVIDENCE: f64 = 300.0;
    /// The chance that a new run breaks it, at most.
    pub const RISK: f64 = 0.01;
    /// So that a person can read the firm part.
    pub const LINES_OF_A_SIGNAL: usize = 3;
}

/// What `mine` says of runs to come.
pub mod forecast {
    /// Leaving one out of fewer runs than this tells nothing.
    pub const FEWEST_RUNS: usize = 3;
    /// More runs are called for if a new one is expected to break this many lines.
    pub const UNSETTLED: f64 = 3.0;
}

/// How `update` loosens a line.
pub mod update {
    /// A wait that has grown once will grow again, so a window gets this many times the longest.
    pub const WINDOW_MARGIN: f64 = 1.5;
    /// A wait of over this many times the window is another behaviour, and no longer the same rule.
    pub const WINDOW_GROWTH: usize = 4;
    /// A set may double, or grow to this many members. A longer one would not be read.
    pub const MEMBERS: usize = 8;
    /// The least share of its firings that a narrowed guard must keep.
    pub const KEPT_FIRINGS: f64 = 0.5;
}

/// When a run has tested far less of a list than the mined runs did.
pub mod firing {
    /// The least share of a mined list's guards that an ordinary run fires.
    pub const IN_A_USUAL_RUN: f64 = 0.7;
    /// A share of fewer guards than this tells nothing.
    pub const FEWEST_GUARDS: usize = 3;
}

/// How often a tentative line may be broken.
pub mod tolerance {
    /// The instants of the run that the figures are for. A longer one may have more in proportion.
    pub const RUN: f64 = 5000.0;
    /// Failures that are no further apart than this are one episode.
    pub const EPISODE_GAP: u64 = 8;
    /// The separate episodes that fail a run: so many, and so many more for each such length.
    pub const EPISODES: f64 = 4.8;
    pub const EPISODES_PER_RUN: f64 = 3.2;
    /// The failing instants that do, for each such length.
    pub const INSTANTS_PER_RUN: f64 = 60.0;
    /// However short the run, it fails if a line is broken at this share of its instants.
    pub const SHARE: f64 = 0.02;
}

/// The weights of the ranking, in doublings of evidence.
pub mod rank {
    /// Evidence past this is no more convincing.
    pub const CERTAIN: f64 = 4000.0;
    /// A designer names related signals alike.
    pub const RELATED_NAMES: f64 = 5.0;
    /// The share of that for a common word that is not the first, which is the one that names an interface.
    pub const LATER_WORD: f64 = 0.7;
    /// The share of it for a formula of one signal, which has no other to be like.
    pub const ALONE: f64 = 0.8;
    /// The rules of an interface matter to more people than those of an internal signal.
    pub const PORTS: f64 = 2.5;
    /// For each word of a name, up to a limit. The signals that matter most have the shortest names.
    pub const WORD: f64 = 0.8;
    pub const MOST_WORDS: usize = 5;
    /// For each operator, up to a limit. Simple formulas are recognised at a glance.
    pub const OPERATOR: f64 = 0.15;
    pub const MOST_OPERATORS: usize = 30;
    /// For a formula that is hardly ever tested, as its signals are unknown.
    pub const SELDOM_KNOWN: f64 = 2.5;
    /// For a bare comparison of signals of different widths, which is most often an accident of their ranges.
    pub const UNEQUAL_WIDTHS: f64 = 3.0;
    /// For a formula that reads a register's input, and so repeats what is said of the register.
    pub const NEXT_STATE: f64 = 6.0;
    /// For an equation that gives a signal at every instant. Chance seldom gets one right.
    pub const DEFINITION: f64 = 4.0;
    /// For each condition of a guard past the first.
    pub const CONDITION: f64 = 1.0;
    /// For a rule that only says that signals rest, as they do under many guards that have no hold on them.
    pub const ONLY_HOLDS: f64 = 3.0;
    /// For one that only compares counts of events, which is true of many that are loosely related.
    pub const ONLY_COUNTS: f64 = 4.0;
    /// For each doubling of the better lines of its template, and of those on its signals, so that the top
    /// of a list covers the design.
    pub const REPEATED_TEMPLATE: f64 = 1.2;
    pub const REPEATED_SIGNAL: f64 = 0.6;
    /// Scopes are ordered by the sum of this many of their best lines.
    pub const LINES_OF_A_SCOPE: usize = 20;
}

/// The bars for one job.
#[derive(Clone, Copy, Debug)]
pub struct Policy {
    pub is_short: bool,
}

impl Policy {
    /// `instants` are those of all the job's traces.
    pub fn for_length(instants: u64) -> Self {
        Self { is_short: instants < SHORT_BELOW }
    }

    /// The evidence that a formula needs.
    pub fn evidence(self) -> f64 {
        if self.is_short { EVIDENCE_IF_SHORT } else { EVIDENCE }
    }

    /// What it needs against chance, when so many like it were tried that some would pass by luck.
    pub fn evidence_among(self, tries: f64) -> f64 {
        self.evidence() + PER_TRIES * (tries / FEW_TRIES).ln().max(0.0)
    }

    /// The separate occasions on which it must be put to the test. One long stretch, such as the time before
    /// a design starts, is one occasion. A short trace has room for no more.
    pub fn occasions(self) -> f64 {
        if self.is_short { 1.0 } else { EVIDENCE }
    }

    pub fn changes_where_tested(self) -> u32 {
        if self.is_short { 1 } else { CHANGES_WHERE_TESTED }
    }

    /// The evidence for a bound or a set, given how often each of its values was reached.
    pub fn evidence_of_arrivals(self, arrivals: &[f64], is_set: bool) -> f64 {
        let rarest = arrivals.iter().copied().fold(f64::INFINITY, f64::min) / ARRIVALS;
        let mean = arrivals.iter().sum::<f64>() / arrivals.len() as f64 / ARRIVALS_PER_MEMBER_IF_SHORT;
        self.evidence() * if self.is_short && is_set { rarest.max(mean) } else { rarest }
    }
}
