//! Tests given formulas on traces. The engine gives the verdicts; the CPU then describes each failure.

mod answer;
mod checked;
mod checklist;
mod events;
mod failures;
mod inputs;
mod options;
mod settings;
mod tally;
mod violation;
mod waivers;

pub use checked::{Checked, IdleRun};
pub use checklist::opposite_of_guard;
pub use events::{Alike, Event};
pub use inputs::{read, read_all, require_formulas};
pub use options::{CheckOptions, Lists};
pub use settings::Settings;
pub use tally::check;
pub use violation::{Failure, Moment, Reading, Severity, Violation};
