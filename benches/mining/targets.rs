//! Gathers the workloads' ratios, and sets them against the targets.

use itertools::Itertools;

#[derive(Clone, Copy, PartialEq)]
pub enum Figure {
    PeerTime,
    PeerMining,
    PeerMemory,
    BooleanText,
    NumericText,
    TenTimes,
    CoreMemory,
    CoreTime,
    BudgetMemory,
    BudgetTime,
    ReleaseTime,
    ReleaseReading,
    CoreDefaults,
    FiveTimes,
    Offload,
}

#[derive(Clone, Copy)]
enum Target {
    MeanAtLeast(f64),
    EachAtLeast(f64),
    EachAtMost(f64),
    /// For the workload of this name alone.
    OneAtLeast(&'static str, f64),
}

impl Target {
    fn covers(self, workload: &str) -> bool {
        match self {
            Self::OneAtLeast(name, _) => name == workload,
            Self::MeanAtLeast(_) | Self::EachAtLeast(_) | Self::EachAtMost(_) => true,
        }
    }
}

const TARGETS: [(Figure, &str, Target); 17] = [
    (Figure::PeerTime, "times as fast as the peer", Target::MeanAtLeast(6.0)),
    (Figure::PeerTime, "times as fast as the peer", Target::EachAtLeast(3.0)),
    (Figure::PeerMining, "mining stage, real traces with noise", Target::MeanAtLeast(20.0)),
    (Figure::BooleanText, "boolean text, times wc -l", Target::EachAtMost(1.0)),
    (Figure::NumericText, "numeric text, times wc -l", Target::EachAtMost(3.0)),
    (Figure::PeerMemory, "share of the peer's memory", Target::EachAtMost(0.25)),
    (Figure::TenTimes, "time for ten times the instants", Target::EachAtMost(12.0)),
    (Figure::CoreMemory, "SweRV, peak MB", Target::EachAtMost(2000.0)),
    (Figure::CoreTime, "SweRV, times wellen's loading", Target::EachAtMost(200.0)),
    (Figure::BudgetMemory, "peak MB above --memory", Target::EachAtMost(64.0)),
    (Figure::BudgetTime, "time under --memory, times unlimited", Target::EachAtMost(2.0)),
    (Figure::ReleaseTime, "default job, times the release's speed", Target::OneAtLeast("vexriscv", 8.0)),
    (Figure::ReleaseTime, "default job, times the release's speed", Target::OneAtLeast("picorv32", 3.0)),
    (Figure::CoreDefaults, "SweRV's defaults, times the release", Target::EachAtMost(2.0)),
    (Figure::FiveTimes, "time for five times the signals", Target::EachAtMost(25.0)),
    (Figure::Offload, "own CPU time, GPU over CPU engine", Target::EachAtMost(0.25)),
    (Figure::ReleaseReading, "reading VCD, times the release's speed", Target::EachAtLeast(2.0)),
];

#[derive(Default)]
pub struct Figures(Vec<(Figure, String, f64)>);

impl Figures {
    /// Gives `value` back. One that could not be measured (NaN) is left out.
    pub fn add(&mut self, figure: Figure, workload: &str, value: f64) -> f64 {
        if !value.is_nan() {
            self.0.push((figure, workload.to_owned(), value));
        }
        value
    }

    pub fn print(&self) {
        println!("\n{:38} {:>13} {:>9}", "figure", "target", "measured");
        for (figure, label, target) in TARGETS {
            let values = self.0.iter().filter(|(kind, name, _)| *kind == figure && target.covers(name));
            let values = values.sorted_by(|left, right| left.2.total_cmp(&right.2)).collect_vec();
            let (Some((_, first, least)), Some((_, last, most))) = (values.first(), values.last()) else {
                continue;
            };
            let count = values.len();
            let mean = (values.iter().map(|(.., value)| value.ln()).sum::<f64>() / count as f64).exp();
            let (wanted, value, is_met, source) = match target {
                Target::MeanAtLeast(bound) => {
                    (format!("mean >= {bound}"), mean, mean >= bound, format!("geometric mean of {count}"))
                }
                Target::EachAtLeast(bound) => (
                    format!("each >= {bound}"),
                    *least,
                    *least >= bound,
                    format!("worst of {count}: {first}"),
                ),
                Target::OneAtLeast(name, bound) => {
                    (format!(">= {bound}"), *least, *least >= bound, name.into())
                }
                Target::EachAtMost(bound) => {
                    (format!("each <= {bound}"), *most, *most <= bound, format!("worst of {count}: {last}"))
                }
            };
            let verdict = if is_met { "met" } else { "MISSED" };
            println!("{label:38} {wanted:>13} {value:9.2}  {verdict:6}  {source}");
        }
    }
}
