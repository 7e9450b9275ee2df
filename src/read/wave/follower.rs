//! Follows a few words from timestamp to timestamp, for what the sampled instants do not show.

use foldhash::HashMap;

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
    /// For each word that any follower has, where it is among `words`.
    positions: Vec<Option<usize>>,
}

impl Follower {
    /// `words` are distinct, and among `followed`, which are those of all followers.
    pub fn new(words: Vec<usize>, followed: &[usize]) -> Self {
        let own: HashMap<usize, usize> = words.iter().copied().zip(0..).collect();
        let positions = followed.iter().map(|word| own.get(word).copied()).collect();
        let levels = vec![Level::default(); words.len()];
        Self { words, before: levels.clone(), now: levels, has_changed: false, positions }
    }

    /// Notes a value of the word that has this position among all that are followed.
    #[inline]
    pub fn note(&mut self, followed: usize, level: Level) {
        if let Some(&Some(position)) = self.positions.get(followed) {
            self.now[position] = level;
            self.has_changed = true;
        }
    }

    /// Makes all the words unknown.
    pub fn black_out(&mut self) {
        self.now.fill(Level::default());
        self.has_changed = !self.words.is_empty();
    }

    #[inline]
    pub fn close_timestamp(&mut self) {
        if std::mem::take(&mut self.has_changed) {
            self.before.copy_from_slice(&self.now);
        }
    }
}
