//! File access at an offset, which threads can do side by side.

use std::fs::File;
use std::io::{self, ErrorKind};

/// Fills `buffer` from `offset`, or as much of it as the file has, and returns how much that is.
pub fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    #[cfg(unix)]
    let read = std::os::unix::fs::FileExt::read_at;
    #[cfg(windows)]
    let read = std::os::windows::fs::FileExt::seek_read;
    repeat(buffer.len(), |done| read(file, &mut buffer[done..], offset + done as u64))
}

pub fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    #[cfg(unix)]
    let write = std::os::unix::fs::FileExt::write_at;
    #[cfg(windows)]
    let write = std::os::windows::fs::FileExt::seek_write;
    let done = repeat(bytes.len(), |done| write(file, &bytes[done..], offset + done as u64))?;
    if done < bytes.len() { Err(ErrorKind::WriteZero.into()) } else { Ok(()) }
}

fn repeat(len: usize, mut transfer: impl FnMut(usize) -> io::Result<usize>) -> io::Result<usize> {
    let mut done = 0;
    while done < len {
        match transfer(done) {
            Ok(0) => break,
            Ok(more) => done += more,
            Err(cause) if cause.kind() == ErrorKind::Interrupted => {}
            Err(cause) => return Err(cause),
        }
    }
    Ok(done)
}
