//! Regroups parsed stretches of any length into blocks of one length.

use std::ops::Range;
use std::sync::Arc;

/// The parts of stretches that make one block.
pub type Parts<T> = Vec<(Arc<T>, Range<usize>)>;

pub struct Cutter<T> {
    block_length: usize,
    open: Parts<T>,
    open_length: usize,
    full: Vec<Parts<T>>,
}

impl<T> Cutter<T> {
    pub fn new(block_length: usize) -> Self {
        Self { block_length, open: Vec::new(), open_length: 0, full: Vec::new() }
    }

    pub fn block_length(&self) -> usize {
        self.block_length
    }

    pub fn push(&mut self, stretch: T, len: usize) {
        let (stretch, mut start) = (Arc::new(stretch), 0);
        while start < len {
            let end = len.min(start + self.block_length - self.open_length);
            self.open.push((stretch.clone(), start..end));
            self.open_length += end - start;
            start = end;
            if self.open_length == self.block_length {
                self.cut();
            }
        }
    }

    /// Ends the open block, however short.
    pub fn cut(&mut self) {
        if std::mem::take(&mut self.open_length) > 0 {
            self.full.push(std::mem::take(&mut self.open));
        }
    }

    pub fn take_full(&mut self) -> Vec<Parts<T>> {
        std::mem::take(&mut self.full)
    }
}
