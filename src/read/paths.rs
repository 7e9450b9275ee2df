//! From the arguments that name traces to files: folders, `@FILE` and globs.

use std::path::{Path, PathBuf};

use foldhash::HashSet;
use walkdir::WalkDir;

use super::source::{beside, without_packing};
use super::wave::later_pieces;
use crate::error::{Error, Result, bail};

/// The extensions that mark a trace among a folder's other files.
const TRACES: [&str; 7] = ["vcd", "fst", "ghw", "csv", "tsv", "mangrove", "dtrace"];
/// The extensions of the files that are read along with a trace of the same stem.
const COMPANIONS: [&str; 3] = ["variables", "decls", "fst.hier"];
/// How deep `@FILE` may nest. Only a file that lists itself gets this far.
const NESTING: usize = 16;

/// The traces that `paths` stand for, in order. A folder stands for the traces under it, `@FILE`
/// for those that the file lists, and a glob for those that it matches, unless a file has that
/// very name. A dump that was rolled over is named once, by its first piece.
pub fn expand(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut traces = Expansion::of(paths)?.traces;
    let identity = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let mut continuations = HashSet::default();
    for trace in &traces {
        if !continuations.contains(&identity(trace)) {
            continuations.extend(later_pieces(trace).iter().map(|piece| identity(piece)));
        }
    }
    traces.retain(|trace| !continuations.contains(&identity(trace)));
    Ok(traces)
}

/// Every file that reading `paths` may open.
pub fn files_behind(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut files = Expansion::of(paths)?.listings;
    for trace in expand(paths)? {
        files.extend(later_pieces(&trace));
        files.extend(COMPANIONS.iter().filter_map(|extension| beside(&trace, extension)));
        files.push(trace);
    }
    Ok(files)
}

#[derive(Default)]
struct Expansion {
    traces: Vec<PathBuf>,
    /// The files that `@FILE` named.
    listings: Vec<PathBuf>,
}

impl Expansion {
    fn of(paths: &[PathBuf]) -> Result<Self> {
        let mut expansion = Self::default();
        paths.iter().try_for_each(|path| expansion.add(path, 0))?;
        Ok(expansion)
    }

    fn add(&mut self, path: &Path, depth: usize) -> Result<()> {
        let missing = path.to_str().filter(|_| !path.exists()).unwrap_or_default();
        if path != "-" && path.is_dir() {
            self.add_folder(path)
        } else if let Some(listing) = missing.strip_prefix('@') {
            self.add_listed(Path::new(listing), depth)
        } else if missing.contains(['*', '?', '[']) {
            self.add_matches(missing)
        } else {
            self.traces.push(path.to_owned());
            Ok(())
        }
    }

    fn add_folder(&mut self, folder: &Path) -> Result<()> {
        let traces = traces_under(folder)?;
        if traces.is_empty() {
            bail!("{}: the folder holds no trace: no .{} file", folder.display(), TRACES.join(", ."));
        }
        self.traces.extend(traces);
        Ok(())
    }

    fn add_listed(&mut self, listing: &Path, depth: usize) -> Result<()> {
        if depth == NESTING {
            bail!("{}: @FILE nests deeper than {NESTING}; does the file list itself?", listing.display());
        }
        let bytes = std::fs::read(listing).map_err(|cause| Error::io("read", listing, &cause))?;
        self.listings.push(listing.to_owned());

        let before = self.traces.len();
        for line in crate::text::of_file(&bytes).lines().map(str::trim) {
            if !line.is_empty() && !line.starts_with('#') {
                self.add(&locate(line, listing), depth + 1)?;
            }
        }
        if self.traces.len() == before {
            bail!("{}: the file lists no trace", listing.display());
        }
        Ok(())
    }

    fn add_matches(&mut self, pattern: &str) -> Result<()> {
        let before = self.traces.len();
        let matches = matches(pattern).map_err(|cause| Error::new(format!("{pattern}: {cause}")))?;
        for path in matches {
            let path = path.map_err(|cause| Error::io("read", cause.path(), cause.error()))?;
            let name = path.to_string_lossy();
            if path.is_dir() {
                self.traces.extend(traces_under(&path)?);
            } else if !COMPANIONS.iter().any(|extension| name.ends_with(&format!(".{extension}"))) {
                self.traces.push(path);
            }
        }
        // `**` matches both a folder and what it holds.
        let mut seen = HashSet::default();
        let mut found = self.traces.split_off(before);
        found.retain(|trace| seen.insert(trace.clone()));
        if found.is_empty() {
            bail!("cannot read {pattern}: no file has this name, and no trace matches it");
        }
        self.traces.extend(found);
        Ok(())
    }
}

/// As in a shell, a wildcard matches no hidden file.
fn matches(pattern: &str) -> Result<glob::Paths, glob::PatternError> {
    let options = glob::MatchOptions {
        case_sensitive: !cfg!(windows),
        require_literal_separator: true,
        require_literal_leading_dot: true,
    };
    glob::glob_with(pattern, options)
}

/// A line of `listing` counts from the working directory, as an argument does. If it names nothing
/// there, it counts from the listing's own folder.
fn locate(line: &str, listing: &Path) -> PathBuf {
    let names_something = |path: &Path| {
        path.exists() || matches(&path.to_string_lossy()).is_ok_and(|mut found| found.next().is_some())
    };
    let nested = line.strip_prefix('@').filter(|_| !Path::new(line).exists());
    let path = Path::new(nested.unwrap_or(line));
    let nearby = listing.with_file_name("").join(path);
    if names_something(path) || !names_something(&nearby) {
        line.into()
    } else if nested.is_some() {
        format!("@{}", nearby.display()).into()
    } else {
        nearby
    }
}

/// In the order of their names, at any depth. Hidden files and folders are passed over.
fn traces_under(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter();
    let mut traces = Vec::new();
    for entry in entries.filter_entry(|entry| !entry.file_name().as_encoded_bytes().starts_with(b".")) {
        let entry =
            entry.map_err(|cause| Error::new(format!("cannot read {}: {cause}", folder.display())))?;
        let unpacked = without_packing(entry.path());
        let extension = unpacked.extension().unwrap_or_default();
        if TRACES.iter().any(|known| extension.eq_ignore_ascii_case(known)) && !entry.path().is_dir() {
            traces.push(entry.into_path());
        }
    }
    Ok(traces)
}
