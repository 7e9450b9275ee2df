//! Follows a few words from timestamp to timestamp, for what the sampled instants do not show.

use super::changes::Changes;

/// A word's value. Unknown bits are 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Level {
    pub known: bool,
    pub bits: u64,
}

#[derive(Default)]
pub struct Follower {
    pub words: Vec<usize>,
    /// For each word, its value as the open timestamp began.
    pub before: Vec<Level>,
    pub now: Vec<Level>,
    /// Whether any of them was given a value in the open timestamp. In most, none is.
    pub has_changed: bool,
    /// The changes still to come in the current piece, last first: step, position in `words`, value.
    coming: Vec<(u32, usize, Level)>,
}

impl Follower {
    pub fn new(words: Vec<usize>) -> Self {
        let levels = vec![Level::default(); words.len()];
        Self { words, before: levels.clone(), now: levels, ..Self::default() }
    }

    pub fn begin_piece(&mut self, piece: &Changes) {
        for (position, &word) in self.words.iter().enumerate() {
            let changes = piece.words[word].iter();
            self.coming
                .extend(changes.map(|run| (run.start, position, Level { known: run.known, bits: run.bits })));
        }
        // The sort is stable, so the last of a word's changes in one step stays last.
        self.coming.sort_by_key(|(step, ..)| *step);
        self.coming.reverse();
    }

    #[inline]
    pub fn take_step(&mut self, step: usize) {
        while let Some((_, position, level)) = self.coming.pop_if(|(start, ..)| *start as usize == step) {
            self.now[position] = level;
            self.has_changed = true;
        }
    }

    #[inline]
    pub fn close_timestamp(&mut self) {
        if std::mem::take(&mut self.has_changed) {
            self.before.copy_from_slice(&self.now);
        }
    }
}
