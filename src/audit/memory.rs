//! The interpreter's values and variables.

use std::rc::Rc;

use super::observer::Space;

/// What an expression is in each thread of a workgroup: a row of words for each component.
///
/// A pointer is a region with three rows: see [`OFFSET`].
#[derive(Clone)]
pub struct Value {
    threads: usize,
    words: Rc<Vec<u32>>,
    pub region: usize,
}

/// A pointer's row of offsets in words. Where one is [`OUTSIDE`], the next two rows say why.
pub const OFFSET: usize = 0;
pub const BAD_INDEX: usize = 1;
pub const BAD_LENGTH: usize = 2;
pub const OUTSIDE: u32 = u32::MAX;

impl Value {
    pub fn new(threads: usize, words: Vec<u32>) -> Self {
        Self { threads, words: Rc::new(words), region: 0 }
    }

    pub fn zero(threads: usize, components: usize) -> Self {
        Self::new(threads, vec![0; threads * components])
    }

    /// Builds a value from a function of the component and the thread.
    pub fn from_fn(threads: usize, components: usize, mut word: impl FnMut(usize, usize) -> u32) -> Self {
        let mut words = Vec::with_capacity(threads * components);
        for component in 0..components {
            words.extend((0..threads).map(|thread| word(component, thread)));
        }
        Self::new(threads, words)
    }

    pub fn pointer(threads: usize, region: usize) -> Self {
        Self { region, ..Self::zero(threads, 3) }
    }

    pub fn components(&self) -> usize {
        self.words.len() / self.threads
    }

    /// A scalar stands for any component, as where it meets a vector.
    pub fn get(&self, component: usize, thread: usize) -> u32 {
        self.words[if self.words.len() == self.threads { thread } else { component * self.threads + thread }]
    }

    pub fn set(&mut self, component: usize, thread: usize, word: u32) {
        Rc::make_mut(&mut self.words)[component * self.threads + thread] = word;
    }

    /// Copies a whole value in, from a component on.
    pub fn place(&mut self, component: usize, part: &Self) {
        Rc::make_mut(&mut self.words)[component * self.threads..][..part.words.len()]
            .copy_from_slice(&part.words);
    }

    pub fn into_words(self) -> Vec<u32> {
        Rc::unwrap_or_clone(self.words)
    }
}

/// The memory of one variable.
pub struct Region<'a> {
    pub name: &'a str,
    pub space: Space,
    pub writable: bool,
    /// How many copies are interleaved: one for each thread, or one for all.
    pub copies: usize,
    pub words: Vec<u32>,
}

impl Region<'_> {
    pub fn len(&self) -> usize {
        self.words.len() / self.copies
    }

    pub fn word(&mut self, thread: usize, offset: usize) -> &mut u32 {
        &mut self.words[if self.copies == 1 { offset } else { offset * self.copies + thread }]
    }
}
