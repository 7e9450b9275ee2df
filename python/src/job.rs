//! Runs a job without the GIL, in such a way that Ctrl-C stops it.
//!
//! Python runs a signal's handler only on its main thread, and only when that asks. So the job has a thread of
//! its own, and the caller's does nothing but wait, pass messages on and ask.

use std::ffi::OsString;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use mangrove::{Options, Watcher};
use pyo3::prelude::*;

use crate::to_python;

/// How often the caller looks for a signal.
const POLL: Duration = Duration::from_millis(50);

/// How long a job that was told to stop is waited for. It owns all that it works on, so one that is in a long
/// step can be left to end by itself.
const GRACE: Duration = Duration::from_secs(1);

enum Event {
    /// Its kind, and its text.
    Message(&'static str, String),
    Ended,
}

/// The job's end of the line to its caller.
struct Line {
    events: Sender<Event>,
    is_stopped: AtomicBool,
}

impl Line {
    fn send(&self, event: Event) {
        // A caller that was interrupted has gone, and wants no more.
        _ = self.events.send(event);
    }
}

impl Watcher for Line {
    fn warn(&self, message: &str) {
        self.send(Event::Message("warning", message.to_owned()));
    }

    fn hint(&self, message: &str) {
        self.send(Event::Message("hint", message.to_owned()));
    }

    fn note(&self, message: &str) {
        self.send(Event::Message("note", message.to_owned()));
    }

    fn wants_to_stop(&self) -> bool {
        self.is_stopped.load(Relaxed)
    }
}

/// Runs `work` under `flags`. `tell` is called with the kind and the text of each message, and what it raises
/// stops the job.
pub fn run<T: Send + 'static>(
    flags: Vec<OsString>,
    tell: &Bound<'_, PyAny>,
    work: impl FnOnce(&Options) -> mangrove::Result<T> + Send + 'static,
) -> PyResult<T> {
    let (sender, events) = mpsc::channel();
    let line = Arc::new(Line { events: sender, is_stopped: AtomicBool::new(false) });
    let options = Options::from_flags(flags).map_err(to_python)?.watcher(line.clone());
    let own_line = line.clone();
    let thread = std::thread::Builder::new().name("mangrove".into()).spawn(move || {
        let result = work(&options);
        own_line.send(Event::Ended);
        result
    })?;

    if let Err(interruption) = relay(events, &thread, tell) {
        line.is_stopped.store(true, Relaxed);
        tell.py().detach(|| wait_a_little(&thread));
        return Err(interruption);
    }
    match tell.py().detach(|| thread.join()) {
        Ok(result) => result.map_err(to_python),
        Err(panic) => std::panic::resume_unwind(panic),
    }
}

/// Passes messages on until the job ends, or Python raises something.
fn relay<T>(mut events: Receiver<Event>, thread: &JoinHandle<T>, tell: &Bound<'_, PyAny>) -> PyResult<()> {
    loop {
        // Asked before the wait, so that no last message is missed. A job that panics sends no `Ended`.
        let was_finished = thread.is_finished();
        // A receiver may not be shared, so it goes without the GIL by an exclusive borrow.
        let events = &mut events;
        let event = tell.py().detach(move || events.recv_timeout(POLL).ok());
        tell.py().check_signals()?;
        match event {
            Some(Event::Message(kind, text)) => _ = tell.call1((kind, text))?,
            Some(Event::Ended) => return Ok(()),
            None if was_finished => return Ok(()),
            None => {}
        }
    }
}

fn wait_a_little<T>(thread: &JoinHandle<T>) {
    let started = Instant::now();
    while !thread.is_finished() && started.elapsed() < GRACE {
        std::thread::sleep(POLL / 10);
    }
}
