//! What `prove` made of a line, and the words in a comment that give a line's tier and proof in the text form.

use serde::{Deserialize, Serialize};

use crate::tier::Tier;

/// The part that a line has in the proofs of its list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Proof {
    /// It holds in every run of the design that keeps the assumptions.
    Proved,
    /// It is a rule of the design's environment, on which the proofs rest.
    Assumed,
}

impl Proof {
    /// As lists spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Proved => "proved",
            Self::Assumed => "assumed",
        }
    }
}

/// The words with which a line's comment starts, in order.
pub fn marks(tier: Option<Tier>, proof: Option<Proof>) -> impl Iterator<Item = &'static str> {
    let tentative = tier.filter(|&tier| tier == Tier::Tentative);
    tentative.map(Tier::name).into_iter().chain(proof.map(Proof::name))
}

pub(super) fn take_tier(comment: &mut Option<String>) -> Tier {
    if take_word(comment, Tier::Tentative.name()) { Tier::Tentative } else { Tier::Firm }
}

pub(super) fn take_proof(comment: &mut Option<String>) -> Option<Proof> {
    [Proof::Proved, Proof::Assumed].into_iter().find(|proof| take_word(comment, proof.name()))
}

/// Removes `word` from the start of the comment, if it stands there. The rest stays.
fn take_word(comment: &mut Option<String>, word: &str) -> bool {
    let rest = comment.as_deref().and_then(|text| text.strip_prefix(word));
    let goes_on = |rest: &&str| rest.starts_with(|next: char| next.is_alphanumeric() || "-_".contains(next));
    let Some(rest) = rest.filter(|rest| !goes_on(rest)) else { return false };
    *comment = Some(rest.trim_start_matches([';', ',', ':', ' ']).to_owned()).filter(|rest| !rest.is_empty());
    true
}
