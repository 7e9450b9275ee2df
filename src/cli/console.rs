//! Standard error: messages, the log and the progress bar.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::inert;
use crate::progress::{Progress, Watcher};

/// Work that ends sooner than this shows no bar.
const PATIENCE: Duration = Duration::from_millis(400);

/// A log gets a line of progress each time that the run's length has doubled, within these bounds on the pause.
const QUIET: (Duration, Duration) = (Duration::from_secs(10), Duration::from_secs(60));

static BAR: LazyLock<ProgressBar> = LazyLock::new(ProgressBar::hidden);

pub fn error(message: impl Display) {
    say("error: ", message);
}

pub fn warning(message: impl Display) {
    say("warning: ", message);
}

pub fn hint(message: impl Display) {
    say("hint: ", message);
}

pub fn note(message: impl Display) {
    say("", message);
}

fn say(label: &str, message: impl Display) {
    clear_progress();
    // With standard error gone, there is nobody left to tell.
    let _ = writeln!(io::stderr(), "{label}{}", inert::lines(&message.to_string()));
}

/// Whether text on a terminal may use bold and dim.
pub fn is_styled() -> bool {
    std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
        && std::env::var_os("TERM").is_some_and(|name| name != "dumb")
}

/// Logs this crate's decisions at one `-v`, and their details at two.
pub fn start_log(verbosity: u8) {
    let targets = match verbosity {
        0 => return,
        1 => Targets::new().with_target("mangrove", Level::INFO),
        _ => Targets::new().with_target("mangrove", Level::DEBUG),
    };
    let timer = tracing_subscriber::fmt::time::uptime();
    let lines = tracing_subscriber::fmt::layer().with_writer(io::stderr).with_timer(timer).with_target(false);
    tracing_subscriber::registry().with(lines.log_internal_errors(false)).with(targets).init();
}

/// A watcher that draws a bar, if standard error is a terminal that the log is not using, and else writes lines.
pub fn progress() -> Progress {
    let started = Instant::now();
    if io::stderr().is_terminal() && !tracing::enabled!(Level::INFO) {
        Progress::to(Arc::new(Bar { started }))
    } else {
        Progress::to(Arc::new(Lines { started, stage: Mutex::default() }))
    }
}

pub fn clear_progress() {
    if !BAR.is_hidden() {
        BAR.finish_and_clear();
        BAR.set_draw_target(ProgressDrawTarget::hidden());
    }
}

struct Bar {
    started: Instant,
}

impl Watcher for Bar {
    fn begin(&self, stage: &str, total: Option<u64>) {
        let layout = if total.is_some() {
            "{msg:12} [{bar:32}] {percent:>3}% {elapsed}"
        } else {
            "{msg:12} {spinner} {elapsed}"
        };
        if let Ok(style) = ProgressStyle::with_template(layout) {
            BAR.set_style(style.progress_chars("=> "));
        }
        BAR.reset();
        BAR.set_length(total.unwrap_or(u64::MAX));
        BAR.set_message(stage.to_owned());
    }

    fn advance(&self, steps: u64) {
        if BAR.is_hidden() && self.started.elapsed() > PATIENCE {
            BAR.set_draw_target(ProgressDrawTarget::stderr());
        }
        BAR.inc(steps);
    }

    fn warn(&self, message: &str) {
        warning(message);
    }

    fn hint(&self, message: &str) {
        hint(message);
    }

    fn note(&self, message: &str) {
        note(message);
    }
}

struct Lines {
    started: Instant,
    stage: Mutex<Stage>,
}

#[derive(Default)]
struct Stage {
    name: String,
    total: Option<u64>,
    done: u64,
    /// When the latest line was written, from the start of the run.
    reported: Duration,
}

impl Stage {
    /// A line, if one is due.
    fn report(&mut self, elapsed: Duration) -> Option<String> {
        if elapsed < self.reported + self.reported.clamp(QUIET.0, QUIET.1) {
            return None;
        }
        self.reported = elapsed;
        let share = self
            .total
            .map(|total| format!(" {:.0}%", 100.0 * self.done.min(total) as f64 / total.max(1) as f64));
        Some(format!("after {} s: {}{}", elapsed.as_secs(), self.name, share.unwrap_or_default()))
    }
}

impl Lines {
    fn update(&self, change: impl FnOnce(&mut Stage)) {
        let mut stage = self.stage.lock().unwrap_or_else(PoisonError::into_inner);
        change(&mut stage);
        stage.report(self.started.elapsed()).into_iter().for_each(note);
    }
}

impl Watcher for Lines {
    fn begin(&self, name: &str, total: Option<u64>) {
        self.update(|stage| {
            *stage = Stage { name: name.to_owned(), total, done: 0, reported: stage.reported }
        });
    }

    fn advance(&self, steps: u64) {
        self.update(|stage| stage.done = stage.done.saturating_add(steps));
    }

    fn warn(&self, message: &str) {
        warning(message);
    }

    fn hint(&self, message: &str) {
        hint(message);
    }

    fn note(&self, message: &str) {
        note(message);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_hears_of_a_long_run_ever_less_often() {
        let mut stage = Stage { name: "scanning".into(), total: Some(200), done: 50, ..Stage::default() };
        let lines: Vec<String> =
            (0..150).filter_map(|second| stage.report(Duration::from_secs(second))).collect();
        assert_eq!(lines, [10, 20, 40, 80, 140].map(|second| format!("after {second} s: scanning 25%")));
    }
}
