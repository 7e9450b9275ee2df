//! Decodes all the frames of a zstd stream; the library's own reader stops after the first.

use std::io::{self, BufRead, ErrorKind, Read};

use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

pub struct Frames<R> {
    packed: R,
    /// The frame that is being decoded.
    frame: Option<FrameDecoder>,
}

impl<R: BufRead> Frames<R> {
    pub fn new(packed: R) -> Self {
        Self { packed, frame: None }
    }

    fn at_end(&mut self) -> io::Result<bool> {
        Ok(self.packed.fill_buf()?.is_empty())
    }

    fn open_frame(&mut self) -> io::Result<()> {
        let mut frame = FrameDecoder::new();
        match frame.init(&mut self.packed) {
            Ok(()) => self.frame = Some(frame),
            Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame {
                length, ..
            })) => {
                io::copy(&mut (&mut self.packed).take(length.into()), &mut io::sink())?;
            }
            Err(cause) => return Err(damaged(cause)),
        }
        Ok(())
    }
}

impl<R: BufRead> Read for Frames<R> {
    fn read(&mut self, target: &mut [u8]) -> io::Result<usize> {
        loop {
            match &mut self.frame {
                Some(frame) if frame.can_collect() > 0 => return frame.read(target),
                Some(frame) if frame.is_finished() => {
                    let stated = frame.get_checksum_from_data();
                    if stated.is_some() && stated != frame.get_calculated_checksum() {
                        return Err(damaged("the checksum is wrong"));
                    }
                    self.frame = None;
                }
                Some(frame) => {
                    frame
                        .decode_blocks(&mut self.packed, BlockDecodingStrategy::UptoBlocks(1))
                        .map_err(damaged)?;
                }
                None => match self.at_end()? {
                    true => return Ok(0),
                    false => self.open_frame()?,
                },
            }
        }
    }
}

fn damaged(cause: impl std::fmt::Display) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, format!("damaged or incomplete zstd data ({cause})"))
}
