//! The files through which a coordinator and its tasks talk.
//!
//! ```text
//! plan.json                    what the tasks need to keep in step
//! logs/JOB_TASK.log            what each task printed
//! present/TASK                 there while that task runs
//! rounds/NUMBER-QUESTION/      made by the coordinator, when it asks
//!     SHARE-of-SHARES.claim    the task that works on that share
//!     SHARE-of-SHARES.answers  one for each of its traces
//!     total                    written by the coordinator, which then removes the rest
//! ```
//!
//! Each file appears whole or not at all.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::error::{Error, Result, bail};
use crate::job::Pace;

const PLAN: &str = "plan.json";
const TOTAL: &str = "total";
const PARTS: [&str; 3] = ["logs", "present", "rounds"];

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Plan {
    /// A hash of the command and of the files that it names, the traces aside.
    pub command: u64,
    pub pace: Pace,
    /// There is one for each task. A trace's is its position, modulo this.
    pub shares: usize,
}

pub struct Folder(PathBuf);

/// The folder of one round.
pub struct RoundFolder {
    path: PathBuf,
    shares: usize,
}

/// Names the rounds of a run. A name depends on all the questions so far, so equal names mean equal totals.
pub struct RoundNames {
    pub count: usize,
    hash: u64,
}

/// Where one trace's answer lies in its share's file.
#[derive(Clone, Copy)]
pub struct Extent {
    offset: u64,
    pub length: u64,
}

impl RoundNames {
    pub fn new(plan: &Plan) -> Self {
        Self { count: 0, hash: plan.command }
    }

    pub fn next(&mut self, question: u64) -> String {
        self.count += 1;
        self.hash = xxh3_64(bytemuck::cast_slice(&[self.hash, question]));
        format!("{}{:016x}", self.prefix(), self.hash)
    }

    /// What the latest round's name starts with, whatever its question.
    pub fn prefix(&self) -> String {
        format!("{:05}-", self.count)
    }
}

impl Folder {
    pub fn at(path: &Path) -> Self {
        Self(path.to_owned())
    }

    /// Makes it, unless a run has left one. Its files are removed later, so it must hold no one else's.
    pub fn create(path: &Path) -> Result<Self> {
        fs::create_dir_all(path).map_err(failed("create", path))?;
        let folder = Self(fs::canonicalize(path).map_err(failed("find", path))?);
        if folder.plan().is_err() && !names_in(&folder.0)?.is_empty() {
            bail!("--work-dir {}: it holds other files; name a new or an empty folder", path.display());
        }
        Ok(folder)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn plan(&self) -> Result<Plan> {
        let path = self.0.join(PLAN);
        let text = fs::read(&path).map_err(failed("read", &path))?;
        serde_json::from_slice(&text).map_err(|cause| Error::new(format!("{}: {cause}", path.display())))
    }

    /// Held for as long as a coordinator runs.
    pub fn lock(&self) -> Result<File> {
        let path = self.0.join("lock");
        let lock = File::create(&path).map_err(failed("write", &path))?;
        // A file system with no locks gives another error, and is no reason to stop.
        if let Err(fs::TryLockError::WouldBlock) = lock.try_lock() {
            bail!("--work-dir {}: another run is using it", self.0.display());
        }
        Ok(lock)
    }

    /// Readies it for a new set of tasks.
    pub fn start(&self, plan: &Plan) -> Result<()> {
        publish(&self.0.join(PLAN), |out| Ok(serde_json::to_writer(out, plan)?))?;
        remove_folder(&self.0.join("present"))?;
        PARTS
            .iter()
            .map(|part| self.0.join(part))
            .try_for_each(|path| fs::create_dir_all(&path).map_err(failed("create", &path)))
    }

    /// After a run that succeeded. Whatever else someone has put there stays, and then the folder does too.
    pub fn remove(&self) {
        PARTS.iter().for_each(|part| drop(remove_folder(&self.0.join(part))));
        ["lock", super::slurm::SCRIPT, PLAN].iter().for_each(|name| drop(fs::remove_file(self.0.join(name))));
        _ = fs::remove_dir(&self.0);
    }

    pub fn set_present(&self, task: usize, is_present: bool) -> Result<()> {
        let path = self.0.join("present").join(task.to_string());
        if is_present { fs::write(&path, "").map_err(failed("write", &path)) } else { remove_file(&path) }
    }

    pub fn present_tasks(&self) -> Result<BTreeSet<usize>> {
        Ok(names_in(&self.0.join("present"))?.iter().filter_map(|name| name.parse().ok()).collect())
    }

    pub fn round_names(&self) -> Result<BTreeSet<String>> {
        names_in(&self.0.join("rounds"))
    }

    pub fn round(&self, name: &str, plan: &Plan) -> RoundFolder {
        RoundFolder { path: self.0.join("rounds").join(name), shares: plan.shares }
    }
}

impl RoundFolder {
    /// Asks the round's question. Claims that an earlier run left are void, and its answers still count.
    pub fn open(&self) -> Result<()> {
        fs::create_dir_all(&self.path).map_err(failed("create", &self.path))?;
        self.remove_files(|name| name.ends_with(".claim"))
    }

    pub fn remove(&self) -> Result<()> {
        remove_folder(&self.path)
    }

    fn file(&self, share: usize, kind: &str) -> PathBuf {
        self.path.join(format!("{share}-of-{}.{kind}", self.shares))
    }

    /// The shares that have a file of this kind.
    fn shares_with(&self, kind: &str) -> Result<BTreeSet<usize>> {
        let ending = format!("-of-{}.{kind}", self.shares);
        let names = names_in(&self.path)?;
        Ok(names.iter().filter_map(|name| name.strip_suffix(&ending)?.parse().ok()).collect())
    }

    pub fn answered(&self) -> Result<BTreeSet<usize>> {
        self.shares_with("answers")
    }

    pub fn claimed(&self) -> Result<BTreeSet<usize>> {
        self.shares_with("claim")
    }

    /// False if another task has claimed the share.
    pub fn claim(&self, share: usize, task: usize) -> Result<bool> {
        let path = self.file(share, "claim");
        let mut draft = draft_beside(&path)?;
        write!(draft, "{task}").map_err(failed("write", &path))?;
        match draft.persist_noclobber(&path) {
            Ok(_) => Ok(true),
            Err(refusal) if refusal.error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
            Err(refusal) => Err(Error::io("write", &path, &refusal.error)),
        }
    }

    /// Frees the shares of a task that has ended.
    pub fn release_claims_of(&self, task: usize) -> Result<()> {
        let claims = self.claimed()?.into_iter().map(|share| self.file(share, "claim"));
        let mut own =
            claims.filter(|path| fs::read_to_string(path).is_ok_and(|owner| owner == task.to_string()));
        own.try_for_each(|path| remove_file(&path))
    }

    /// Each answer follows its length.
    pub fn write_answers(&self, share: usize, answers: impl Iterator<Item = Result<Vec<u8>>>) -> Result<()> {
        publish(&self.file(share, "answers"), |out| {
            for answer in answers {
                let answer = answer.map_err(io::Error::other)?;
                out.write_all(&(answer.len() as u64).to_le_bytes())?;
                out.write_all(&answer)?;
            }
            Ok(())
        })
    }

    /// Those of the `count` answers of a share.
    pub fn extents(&self, share: usize, count: usize) -> Result<Vec<Extent>> {
        let path = self.file(share, "answers");
        let mut file = File::open(&path).map_err(failed("read", &path))?;
        let mut next = || {
            let mut length = [0; 8];
            file.read_exact(&mut length)?;
            let extent = Extent { offset: file.stream_position()?, length: u64::from_le_bytes(length) };
            file.seek(SeekFrom::Start(extent.offset.saturating_add(extent.length)))?;
            Ok(extent)
        };
        (0..count).map(|_| next()).collect::<io::Result<_>>().map_err(failed("read", &path))
    }

    pub fn read_answer(&self, share: usize, extent: Extent) -> Result<Vec<u8>> {
        let path = self.file(share, "answers");
        let mut answer = Vec::new();
        let mut file = File::open(&path).map_err(failed("read", &path))?;
        file.seek(SeekFrom::Start(extent.offset)).map_err(failed("read", &path))?;
        file.take(extent.length).read_to_end(&mut answer).map_err(failed("read", &path))?;
        Ok(answer)
    }

    /// So that a second run works the share out again.
    pub fn forget_answers(&self, share: usize) -> Result<()> {
        remove_file(&self.file(share, "answers"))
    }

    pub fn total(&self) -> Result<Option<Vec<u8>>> {
        // Listing a folder also makes a network file system look again for what it last found missing.
        if !self.path.is_dir() || !names_in(&self.path)?.contains(TOTAL) {
            return Ok(None);
        }
        let path = self.path.join(TOTAL);
        fs::read(&path).map(Some).map_err(failed("read", &path))
    }

    pub fn close(&self, total: &[u8]) -> Result<()> {
        publish(&self.path.join(TOTAL), |out| out.write_all(total))?;
        self.remove_files(|name| name.ends_with(".answers"))
    }

    fn remove_files(&self, is_removed: impl Fn(&str) -> bool) -> Result<()> {
        let names = names_in(&self.path)?.into_iter();
        names.filter(|name| is_removed(name)).try_for_each(|name| remove_file(&self.path.join(name)))
    }
}

fn failed(action: &str, path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| Error::io(action, path, &cause)
}

fn names_in(folder: &Path) -> Result<BTreeSet<String>> {
    let entries = fs::read_dir(folder).map_err(failed("read", folder))?;
    let names = entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
    names.collect::<io::Result<_>>().map_err(failed("read", folder))
}

fn draft_beside(path: &Path) -> Result<tempfile::NamedTempFile> {
    tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path)).map_err(failed("write", path))
}

fn publish(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let draft = draft_beside(path)?;
    let mut out = BufWriter::new(draft.as_file());
    write(&mut out).and_then(|()| out.flush()).map_err(failed("write", path))?;
    drop(out);
    // A node that loses power must not leave a name with half of its content.
    draft.as_file().sync_data().map_err(failed("write", path))?;
    draft.persist(path).map(drop).map_err(|refusal| Error::io("write", path, &refusal.error))
}

fn remove_file(path: &Path) -> Result<()> {
    unless_missing(fs::remove_file(path)).map_err(failed("remove", path))
}

fn remove_folder(path: &Path) -> Result<()> {
    unless_missing(fs::remove_dir_all(path)).map_err(failed("remove", path))
}

fn unless_missing(removal: io::Result<()>) -> io::Result<()> {
    removal.or_else(|cause| if cause.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(cause) })
}
