//! What formulas are built from: wires, and the gates between them.

use batsat::Lit;

/// A wire. `!bit` is its negation.
pub type Bit = Lit;

/// A maker of gates. It makes equal gates once, and folds constants away.
pub trait Gates: Sized {
    fn constant(&self, value: bool) -> Bit;

    /// A bit that may have either value.
    fn input(&mut self) -> Bit;

    fn and(&mut self, a: Bit, b: Bit) -> Bit;

    fn xor(&mut self, a: Bit, b: Bit) -> Bit;

    /// `condition ? a : b`.
    fn select(&mut self, condition: Bit, a: Bit, b: Bit) -> Bit;

    fn all(&mut self, bits: impl IntoIterator<Item = Bit>) -> Bit;

    /// The bit's value, if it is a constant.
    fn value(&self, bit: Bit) -> Option<bool> {
        let one = self.constant(true);
        (bit.var() == one.var()).then_some(bit == one)
    }

    fn or(&mut self, a: Bit, b: Bit) -> Bit {
        !self.and(!a, !b)
    }

    fn any(&mut self, bits: impl IntoIterator<Item = Bit>) -> Bit {
        !self.all(bits.into_iter().map(|bit| !bit))
    }
}
