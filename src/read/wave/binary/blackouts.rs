//! Finds where dumping was switched off in an FST file, which wellen does not tell.

use std::io::{self, BufRead, Read};

const BLACKOUT: u8 = 2;
const GZIP_WRAPPER: u8 = 254;

/// The times at which dumping went on (`true`) or off, rising.
pub fn blackouts(file: &mut (impl BufRead + io::Seek)) -> io::Result<Vec<(u64, bool)>> {
    if file.fill_buf()?.first() != Some(&GZIP_WRAPPER) {
        return search(file, |file, len| file.seek_relative(len.min(1 << 60).cast_signed()));
    }
    // The wrapper's kind, its length, and the length of what it holds.
    file.read_exact(&mut [0; 17])?;
    let mut unwrapped = io::BufReader::new(flate2::bufread::GzDecoder::new(file));
    search(&mut unwrapped, |file, len| io::copy(&mut file.take(len), &mut io::sink()).map(drop))
}

/// A block is its kind in one byte, then its length in eight, which count themselves.
fn search<R: Read>(
    file: &mut R,
    skip: impl Fn(&mut R, u64) -> io::Result<()>,
) -> io::Result<Vec<(u64, bool)>> {
    let (mut head, mut switches) = ([0; 9], Vec::new());
    while file.read_exact(&mut head).is_ok() {
        let [kind, len @ ..] = head;
        let Some(len) = u64::from_be_bytes(len).checked_sub(8) else { break };
        if kind != BLACKOUT {
            skip(file, len)?;
            continue;
        }
        let mut time = 0u64;
        for _ in 0..varint(file)? {
            let is_on = varint(file)? != 0;
            time = time.saturating_add(varint(file)?);
            switches.push((time, is_on));
        }
        break;
    }
    Ok(switches)
}

fn varint(file: &mut impl Read) -> io::Result<u64> {
    let (mut value, mut byte) = (0, [0]);
    for shift in (0..64).step_by(7) {
        file.read_exact(&mut byte)?;
        value |= u64::from(byte[0] & 0x7f) << shift;
        if byte[0] < 0x80 {
            break;
        }
    }
    Ok(value)
}
