//! Bounds what the decoder may spend on a damaged file.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

/// Ends the process, through `fail`, if it works for too long before this is dropped.
pub struct Guard {
    _alive: Sender<()>,
}

impl Guard {
    /// A few hundred bytes can hold millions of clock cycles, so the file's size is a poor bound.
    /// But real work fills memory, and earns time as it does.
    pub fn for_file_of(bytes: u64, fail: fn(&str) -> !) -> std::io::Result<Self> {
        limit_memory(bytes.saturating_mul(4096).saturating_add(4 << 30));
        let start = Instant::now();
        let (alive, watched) = mpsc::channel();
        std::thread::Builder::new().spawn(move || {
            while watched.recv_timeout(Duration::from_millis(100)) == Err(RecvTimeoutError::Timeout) {
                // Processor time does not run on while the machine is busy with something else.
                let (time, memory) = usage().unwrap_or_else(|| (start.elapsed(), 4 << 30));
                if time.as_secs() >= 2 + bytes / (20 << 10) + memory / (128 << 20) {
                    fail("decoding it does not end");
                }
            }
        })?;
        Ok(Self { _alive: alive })
    }
}

#[cfg(unix)]
fn limit_memory(bytes: u64) {
    // A refused allocation aborts, which is to leave no core file.
    for (resource, most) in [(libc::RLIMIT_DATA, bytes), (libc::RLIMIT_CORE, 0)] {
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: each call is given a valid `rlimit`, and keeps no pointer to it.
        unsafe {
            if libc::getrlimit(resource, &mut limit) == 0 {
                limit.rlim_cur =
                    limit.rlim_cur.min(libc::rlim_t::try_from(most).unwrap_or(libc::rlim_t::MAX));
                libc::setrlimit(resource, &limit);
            }
        }
    }
}

/// The processor time so far, and the peak of resident bytes.
#[cfg(unix)]
fn usage() -> Option<(Duration, u64)> {
    // SAFETY: all zeros is a valid `rusage`, and the call only writes to it.
    let (status, usage) = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        (libc::getrusage(libc::RUSAGE_SELF, &mut usage), usage)
    };
    let time = |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    let unit = if cfg!(target_os = "macos") { 1 } else { 1024 };
    (status == 0).then(|| (time(usage.ru_utime) + time(usage.ru_stime), usage.ru_maxrss as u64 * unit))
}

#[cfg(not(unix))]
fn limit_memory(_bytes: u64) {}

#[cfg(not(unix))]
fn usage() -> Option<(Duration, u64)> {
    None
}
