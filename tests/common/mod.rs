//! Runs the binary as a user would.
#![allow(dead_code, reason = "each test file uses its own part")]

pub mod proofs;
pub mod tools;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

/// A folder of third-party traces. A test that calls this is marked
/// `#[cfg_attr(not(corpus), ignore = "needs MANGROVE_CORPUS")]`.
pub fn corpus(folder: &str) -> PathBuf {
    let root = std::env::var_os("MANGROVE_CORPUS").expect("MANGROVE_CORPUS is set");
    std::fs::canonicalize(Path::new(&root).join(folder)).unwrap()
}

/// A scratch folder that is the working directory, and holds the cache, of each run.
pub struct Sandbox(TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        std::fs::write(self.path(name), content).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_mangrove"));
        command.current_dir(self.0.path()).env("MANGROVE_CACHE", self.path("cache"));
        command
    }

    pub fn run(&self, args: &[impl AsRef<OsStr>]) -> Run {
        self.command().args(args).output().unwrap().into()
    }
}

#[derive(Debug)]
pub struct Run {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self { status: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

impl Run {
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{}{}", self.stderr, self.stdout);
        self
    }

    /// The output of a run that succeeded.
    #[track_caller]
    pub fn text(self) -> String {
        self.exits(0).stdout
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|cause| panic!("{cause}: {self:?}"))
    }

    /// Asserts a clean refusal: status 2, no result, and one error that holds `cause`.
    #[track_caller]
    pub fn refuses(self, cause: &str) {
        let run = self.exits(2);
        assert!(run.stderr.contains(cause), "no {cause:?} in {:?}", run.stderr);
        assert_eq!(run.stderr.lines().filter(|line| line.starts_with("error:")).count(), 1, "{}", run.stderr);
        assert_eq!(run.stdout, "");
    }
}
