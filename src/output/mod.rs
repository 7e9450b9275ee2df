//! Where results go: standard output, or a file that is written whole or not at all.

mod lists;
mod reports;

pub use lists::{ListFormat, ListOutput};
pub use reports::{ReportFormat, write_report};

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use itertools::Itertools;
use same_file::Handle;

use crate::drafts;
use crate::error::{Error, Result, bail};

/// The extensions of the formats that some command writes or reads, plain text aside.
const FORMATS: [&str; 17] = [
    "json", "csv", "tsv", "xml", "junit", "html", "htm", "sv", "svh", "sva", "v", "mangrove", "vcd", "fst",
    "ghw", "dtrace", "decls",
];

/// How many links are followed in a row, as on Linux.
const LINKS: usize = 40;

/// The path, unless it is `-`, which means standard output.
pub fn file(path: Option<&Path>) -> Option<&Path> {
    path.filter(|path| *path != Path::new("-"))
}

/// The format whose name, or alias, is the file's extension.
pub fn format_of<F: clap::ValueEnum>(path: Option<&Path>) -> Option<F> {
    F::from_str(path?.extension()?.to_str()?, true).ok()
}

/// The format that `--format` gave, or else the one that the extension names.
///
/// The extension of a format that this command cannot write is an error: whoever asks `check` for
/// `rules.sv` does not want a report in place of their SystemVerilog.
pub fn format<F: clap::ValueEnum>(given: Option<F>, path: Option<&Path>) -> Result<Option<F>> {
    let format = given.or_else(|| format_of(path));
    if format.is_none()
        && let Some(path) = path
        && let Some(extension) = path.extension()
        && let Some(foreign) = FORMATS.iter().find(|known| extension.eq_ignore_ascii_case(known))
    {
        let names = names::<F>();
        bail!("{}: this command writes no .{foreign} file; --format chooses among {names}", path.display());
    }
    Ok(format)
}

/// Those of the formats, with commas between.
pub fn names<F: clap::ValueEnum>() -> String {
    let formats = F::value_variants().iter().filter_map(F::to_possible_value);
    formats.map(|format| format.get_name().to_owned()).join(", ")
}

/// Runs `write` on standard output.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    buffered(io::stdout().lock(), Path::new("standard output"), write)
}

/// Runs `write` on the file, or on standard output if there is none or it is `-`.
pub fn write(path: Option<&Path>, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let Some(path) = file(path) else { return print(write) };
    let failed = |cause: io::Error| Error::io("write", path, &cause);
    match Target::of(path).map_err(failed)? {
        Target::Stdout => buffered(io::stdout().lock(), path, write),
        Target::Stderr => buffered(io::stderr(), path, write),
        Target::Stream => buffered(File::options().append(true).open(path).map_err(failed)?, path, write),
        Target::File(target) => {
            let draft = drafts::create_in(folder_of(&target)).map_err(failed)?;
            if let Ok(existing) = fs::metadata(&target) {
                draft.as_file().set_permissions(existing.permissions()).map_err(failed)?;
            }
            buffered(draft.as_file(), path, write)?;
            draft.persist(target).map(drop).map_err(|refused| failed(refused.error))
        }
    }
}

/// Fails now, before any long work, if `write` could not start on this path later, or would
/// destroy an input: a file that `traces` stand for, or one of `others`.
pub fn probe<'a>(
    path: Option<&Path>,
    traces: &[PathBuf],
    others: impl IntoIterator<Item = &'a Path>,
) -> Result<()> {
    let Some(path) = file(path) else { return Ok(()) };
    let failed = |cause: io::Error| Error::io("write", path, &cause);
    if path.is_dir() {
        return Err(failed(io::ErrorKind::IsADirectory.into()));
    }
    if let Some(output) = regular_file(path) {
        let mut inputs = crate::read::files_behind(traces)?;
        inputs.extend(others.into_iter().map(Path::to_owned));
        let handle = |input: &Path| if input == "-" { Handle::stdin().ok() } else { regular_file(input) };
        if inputs.iter().any(|input| handle(input).is_some_and(|input| input == output)) {
            bail!("cannot write {}: it is an input of this command", path.display());
        }
    }
    match Target::of(path).map_err(failed)? {
        Target::File(target) => drafts::create_in(folder_of(&target)).map(drop).map_err(failed),
        _ => Ok(()),
    }
}

/// What identifies a file under any of its names. A pipe has none here, as opening one may wait forever.
fn regular_file(path: &Path) -> Option<Handle> {
    path.is_file().then(|| Handle::from_path(path).ok()).flatten()
}

/// What a path leads to.
enum Target {
    Stdout,
    Stderr,
    /// A device, a pipe or an open descriptor, which is added to and must not be replaced.
    Stream,
    /// A file to make or replace. It is no link, so a link to it stays a link.
    File(PathBuf),
}

impl Target {
    fn of(path: &Path) -> io::Result<Self> {
        let mut path = path.to_owned();
        // One link at a time: `/dev/stdout` leads through a descriptor to the file that the shell
        // opened, and that file may be a log which the shell is appending to.
        for _ in 0..LINKS {
            if holds_descriptors(folder_of(&path)) {
                return Ok(match path.file_name().and_then(|name| name.to_str()) {
                    Some("1") => Self::Stdout,
                    Some("2") => Self::Stderr,
                    _ => Self::Stream,
                });
            }
            match fs::read_link(&path) {
                Ok(next) => path = folder_of(&path).join(next),
                Err(_) if path.exists() && !path.is_file() => return Ok(Self::Stream),
                Err(_) => return Ok(Self::File(path)),
            }
        }
        Err(io::Error::other("its links go round in a circle"))
    }
}

/// Whether this is the folder that names the process's open files by number.
fn holds_descriptors(folder: &Path) -> bool {
    let descriptors = fs::canonicalize("/dev/fd");
    descriptors.is_ok_and(|descriptors| folder.canonicalize().is_ok_and(|folder| folder == descriptors))
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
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
