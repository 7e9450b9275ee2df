//! When work must stop, and other programs that are held to that.

use std::io;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// How often a running program is looked at.
const POLL: Duration = Duration::from_millis(3);

/// A time, and a flag that brings it forward to now.
#[derive(Clone, Debug)]
pub struct Deadline {
    end: Instant,
    is_interrupted: Arc<AtomicBool>,
}

impl Deadline {
    pub fn new(limit: Duration, is_interrupted: Arc<AtomicBool>) -> Self {
        Self { end: Instant::now() + limit, is_interrupted }
    }

    pub fn is_interrupted(&self) -> bool {
        self.is_interrupted.load(Relaxed)
    }

    pub fn has_passed(&self) -> bool {
        self.is_interrupted() || Instant::now() >= self.end
    }

    pub fn left(&self) -> Duration {
        self.end.saturating_duration_since(Instant::now())
    }

    /// One that comes after this share of the time that is left.
    pub fn share(&self, share: f64) -> Self {
        self.within(self.left().mul_f64(share))
    }

    /// The sooner of this one and `limit` from now.
    pub fn within(&self, limit: Duration) -> Self {
        Self::new(self.left().min(limit), self.is_interrupted.clone())
    }
}

/// `None` if the program was stopped before it had finished.
pub fn run_until(command: &mut Command, deadline: &Deadline) -> io::Result<Option<ExitStatus>> {
    let mut child = command.stdin(Stdio::null()).spawn()?;
    loop {
        if let Some(status) = child.try_wait()? {
            // A terminal's Ctrl-C reaches the child too, and may reach it first.
            if !status.success() {
                std::thread::sleep(10 * POLL);
            }
            return Ok((status.success() || !deadline.is_interrupted()).then_some(status));
        }
        if deadline.has_passed() {
            child.kill()?;
            return child.wait().map(|_| None);
        }
        std::thread::sleep(POLL);
    }
}
