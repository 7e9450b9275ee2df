//! The temporary files that results are written to, and the signals that would leave them behind.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, Once, OnceLock, PoisonError};

use tempfile::NamedTempFile;

/// The status of a process that Ctrl-C ended.
const INTERRUPTED: i32 = 130;

/// Whether the process is the command's. The signals of a program that calls the library are that program's.
static OWNS_SIGNALS: AtomicBool = AtomicBool::new(false);

/// The files being written, for an interrupt to remove.
static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// What else an interrupt must undo.
static CLEANUP: OnceLock<Box<dyn Fn() + Send + Sync>> = OnceLock::new();

/// The command's process has one such cleanup. Under the library an interrupt stops the job instead.
pub fn on_interrupt(cleanup: Box<dyn Fn() + Send + Sync>) {
    if OWNS_SIGNALS.load(Relaxed) {
        _ = CLEANUP.set(cleanup);
        listen();
    }
}

/// Set by the first interrupt, if some work has asked to hear of it.
static STOP: OnceLock<Arc<AtomicBool>> = OnceLock::new();

/// From now on the first interrupt only sets this flag, so that work can wind up. The second ends the process.
pub fn stop_flag() -> Arc<AtomicBool> {
    listen();
    STOP.get_or_init(Arc::default).clone()
}

fn listen() {
    static HANDLER: Once = Once::new();
    HANDLER.call_once(|| {
        if let Err(cause) = handle_interrupts() {
            tracing::debug!("an interrupt may leave a temporary file: {cause}");
        }
    });
}

/// A new file in `folder`, which an interrupt of the command removes.
pub fn create_in(folder: &Path) -> io::Result<NamedTempFile> {
    let create =
        || tempfile::Builder::new().prefix(".mangrove-").make_in(folder, |path| File::create_new(path));
    if !OWNS_SIGNALS.load(Relaxed) {
        return create();
    }
    listen();
    // Held while the file is made, so that an interrupt cannot miss it.
    let mut unfinished = unfinished();
    let draft = create()?;
    unfinished.push(draft.path().to_owned());
    Ok(draft)
}

/// Lets an interrupt remove the drafts, and makes a write past `ulimit -f` fail with an error. By default it kills
/// the process.
pub fn take_over_signals() {
    OWNS_SIGNALS.store(true, Relaxed);
    #[cfg(unix)]
    // SAFETY: ignoring a signal installs no code.
    unsafe {
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
    }
}

#[cfg(unix)]
fn handle_interrupts() -> io::Result<()> {
    // `nohup` ignores a hangup on our behalf, and a handler would undo that.
    let hangup = (!is_ignored(libc::SIGHUP)).then_some(libc::SIGHUP);
    let mut signals =
        signal_hook::iterator::Signals::new([libc::SIGINT, libc::SIGTERM].into_iter().chain(hangup))?;
    std::thread::Builder::new().spawn(move || {
        signals.forever().for_each(|_| interrupt());
    })?;
    Ok(())
}

#[cfg(windows)]
fn handle_interrupts() -> io::Result<()> {
    ctrlc::set_handler(interrupt).map_err(io::Error::other)
}

#[cfg(unix)]
fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: all zeros is a valid `sigaction`. Given no new action, the call only writes the current one.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut current) == 0 && current.sa_sigaction == libc::SIG_IGN
    }
}

fn interrupt() {
    if STOP.get().is_some_and(|flag| !flag.swap(true, Relaxed)) {
        return;
    }
    let unfinished = unfinished();
    // A draft that was finished is already gone.
    unfinished.iter().for_each(|path| drop(fs::remove_file(path)));
    CLEANUP.get().into_iter().for_each(|cleanup| cleanup());
    std::process::exit(INTERRUPTED);
}

fn unfinished() -> MutexGuard<'static, Vec<PathBuf>> {
    UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)
}
