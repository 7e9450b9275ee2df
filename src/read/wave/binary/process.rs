//! The decoder as a process of its own.
//!
//! On a damaged file wellen may panic, print, spin or ask for terabytes, and only a process can
//! contain all four. The decoder is the command, started again. It writes the dump to its standard
//! error, since wellen prints to standard output. The first line there says that the decoder has
//! started on the file, and the last says why it failed.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{ChildStdout, Command, ExitStatus, Stdio};

use super::decoder;
use super::guard::Guard;
use super::handle::{Decoder, Failure};

/// The first argument of a decoder. The second is a path, or is missing if the file comes on
/// standard input.
const ARGUMENT: &str = "--decode-waveform";
const STARTED: &str = "started";
/// Starts the line that says why the decoder failed.
const FAILURE: &str = "failed: ";

/// Acts as the decoder and exits, if that is what the process was started for.
pub fn serve_if_asked(arguments: &[OsString]) {
    let mut arguments = arguments.iter();
    if arguments.next().is_none_or(|first| first != ARGUMENT) {
        return;
    }
    std::panic::set_hook(Box::new(|_| fail(decoder::NO_SENSE)));
    let guard = |bytes| {
        let guard = Guard::for_file_of(bytes, fail).unwrap_or_else(|cause| fail(&cause.to_string()));
        // If the reader has gone, the next write to the dump ends this process.
        let _ = writeln!(io::stdout(), "{STARTED}");
        guard
    };
    let path = arguments.next().map(PathBuf::from);
    match decoder::serve(path.as_deref(), io::stdin().lock(), io::stderr().lock(), guard) {
        Ok(()) => std::process::exit(0),
        Err(cause) => fail(&cause),
    }
}

fn fail(cause: &str) -> ! {
    let last_line = cause.trim_end().lines().last().unwrap_or_default();
    let _ = writeln!(io::stdout(), "\n{FAILURE}{}", last_line.chars().take(200).collect::<String>());
    std::process::exit(2)
}

pub(super) fn start(launcher: &[OsString], path: Option<&Path>) -> io::Result<Decoder> {
    let mut command = Command::new(&launcher[0]);
    command.args(&launcher[1..]);
    command.arg(ARGUMENT).args(path).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn()?;
    let requests = child.stdin.take().expect("it is piped");
    let chatter = child.stdout.take().expect("it is piped");
    let dump = child.stderr.take().expect("it is piped");
    let listener = std::thread::Builder::new().spawn(|| Report::read(chatter))?;
    let wait = move || {
        let status = child.wait().map_err(|cause| Failure::Stopped(cause.to_string()))?;
        listener.join().unwrap_or_default().verdict(status)
    };
    Ok(Decoder { requests: Box::new(requests), dump: Box::new(dump), wait: Box::new(wait) })
}

/// What a decoder said on its standard output.
#[derive(Default)]
struct Report {
    started: bool,
    cause: Option<String>,
}

impl Report {
    fn read(chatter: ChildStdout) -> Self {
        let mut report = Self::default();
        for line in BufReader::new(chatter).split(b'\n').map_while(Result::ok) {
            report.started |= line == STARTED.as_bytes();
            report.cause = String::from_utf8_lossy(&line).strip_prefix(FAILURE).map(str::to_owned);
        }
        report
    }

    fn verdict(self, status: ExitStatus) -> Result<(), Failure> {
        match self.cause {
            _ if status.success() => Ok(()),
            cause if !self.started => Err(Failure::NotStarted(cause.unwrap_or_else(|| status.to_string()))),
            Some(cause) => Err(Failure::BadFile(cause)),
            None if was_killed(status) => Err(Failure::Stopped(status.to_string())),
            None => Err(Failure::BadFile("the decoder ran out of memory".into())),
        }
    }
}

/// Whether the user or the system ended the process. One that is refused memory aborts by itself.
#[cfg(unix)]
fn was_killed(status: ExitStatus) -> bool {
    let signal = std::os::unix::process::ExitStatusExt::signal(&status);
    matches!(signal, Some(libc::SIGKILL | libc::SIGTERM | libc::SIGINT | libc::SIGHUP | libc::SIGXCPU))
}

#[cfg(not(unix))]
fn was_killed(_status: ExitStatus) -> bool {
    false
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use super::*;

    #[test]
    fn only_a_decoder_that_failed_on_the_file_blames_it() {
        let verdict = |started, status| Report { started, cause: None }.verdict(ExitStatus::from_raw(status));
        // The status of a program whose libraries could not be loaded.
        assert!(matches!(verdict(false, 127 << 8), Err(Failure::NotStarted(_))));
        assert!(matches!(verdict(false, libc::SIGABRT), Err(Failure::NotStarted(_))));
        assert!(matches!(verdict(true, libc::SIGKILL), Err(Failure::Stopped(_))));
        assert!(matches!(verdict(true, libc::SIGABRT), Err(Failure::BadFile(_))));
    }
}
