//! Bounds what the decoder may spend, in proportion to the file.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

/// Ends the process if it works for too long before this is dropped.
pub struct Guard {
    _alive: Sender<()>,
}

impl Guard {
    /// The allowances are far above what the most repetitive real dump needs.
    pub fn for_file_of(bytes: u64) -> Self {
        limit_memory((200 << 20) + bytes.saturating_mul(4096));
        let (allowed, start) = (Duration::from_secs(2 + bytes / (20 << 10)), Instant::now());
        let (alive, watched) = mpsc::channel();
        std::thread::spawn(move || {
            while watched.recv_timeout(Duration::from_millis(100)) == Err(RecvTimeoutError::Timeout) {
                // Processor time does not run on while the machine is busy with something else.
                if processor_time().unwrap_or_else(|| start.elapsed()) > allowed {
                    super::decoder::fail("decoding it does not end");
                }
            }
        });
        Self { _alive: alive }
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

#[cfg(unix)]
fn processor_time() -> Option<Duration> {
    // SAFETY: all zeros is a valid `timespec`, and the call only writes to it.
    let (status, time) = unsafe {
        let mut time: libc::timespec = std::mem::zeroed();
        (libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time), time)
    };
    (status == 0).then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
}

#[cfg(not(unix))]
fn limit_memory(_bytes: u64) {}

#[cfg(not(unix))]
fn processor_time() -> Option<Duration> {
    None
}
