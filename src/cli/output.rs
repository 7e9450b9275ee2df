//! Where results go: standard output, or a file that is written whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use tempfile::NamedTempFile;

use crate::error::{Error, Result};

/// The status of a process that Ctrl-C ended.
const INTERRUPTED: i32 = 130;

/// The files being written, for an interrupt to remove.
static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// The path, unless it is `-`, which means standard output.
pub fn file(path: Option<&Path>) -> Option<&Path> {
    path.filter(|path| *path != Path::new("-"))
}

/// The format whose name, or alias, is the file's extension.
pub fn format_of<F: clap::ValueEnum>(path: Option<&Path>) -> Option<F> {
    F::from_str(path?.extension()?.to_str()?, true).ok()
}

/// Runs `write` on standard output.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    buffered(io::stdout().lock(), Path::new("standard output"), write)
}

/// Runs `write` on the file, or on standard output if there is none or it is `-`.
pub fn write(path: Option<&Path>, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let Some(path) = file(path) else { return print(write) };
    let failed = |cause: io::Error| Error::io("write", path, &cause);
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
        // A device or a pipe must not be replaced.
        return buffered(File::create(path).map_err(failed)?, path, write);
    }
    // Through a link, replace the file and not the link.
    let target = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let draft = draft_beside(&target).map_err(failed)?;
    if let Some(existing) = existing {
        draft.as_file().set_permissions(existing.permissions()).map_err(failed)?;
    }
    buffered(draft.as_file(), path, write)?;
    draft.persist(target).map_err(|refused| failed(refused.error))?;
    Ok(())
}

/// Fails now, before any long work, if `write` could not start on this path later.
pub fn probe(path: Option<&Path>) -> Result<()> {
    match file(path) {
        Some(path) if path.is_dir() => Err(Error::io("write", path, &io::ErrorKind::IsADirectory.into())),
        Some(path) if !path.exists() => {
            draft_beside(path).map(drop).map_err(|cause| Error::io("write", path, &cause))
        }
        _ => Ok(()),
    }
}

fn buffered(
    sink: impl Write,
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    let mut sink = BufWriter::with_capacity(1 << 16, sink);
    write(&mut sink).and_then(|()| sink.flush()).map_err(|cause| match cause.downcast::<Error>() {
        Ok(ours) => ours,
        Err(cause) => Error::io("write", path, &cause),
    })
}

fn draft_beside(target: &Path) -> io::Result<NamedTempFile> {
    static HANDLER: Once = Once::new();
    HANDLER.call_once(remove_drafts_on_signals);
    let folder = target.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    // Held while the file is made, so that an interrupt cannot miss it.
    let mut unfinished = unfinished();
    let draft =
        tempfile::Builder::new().prefix(".mangrove-").make_in(folder, |path| File::create_new(path))?;
    unfinished.push(draft.path().to_owned());
    Ok(draft)
}

fn remove_drafts_on_signals() {
    #[cfg(unix)]
    // SAFETY: ignoring a signal installs no code. A file size limit then fails the write.
    unsafe {
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
    }
    let handled = ctrlc::set_handler(|| {
        let unfinished = unfinished();
        // A draft that was finished is already gone.
        unfinished.iter().for_each(|path| drop(fs::remove_file(path)));
        std::process::exit(INTERRUPTED);
    });
    if let Err(cause) = handled {
        tracing::debug!("an interrupt may leave a temporary file: {cause}");
    }
}

fn unfinished() -> MutexGuard<'static, Vec<PathBuf>> {
    UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)
}
