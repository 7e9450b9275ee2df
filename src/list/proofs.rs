//! Writes what `prove` found into a list's file, and leaves the rest as it was saved.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde_json::value::RawValue;

use super::edit::{Splice, header_line, json_of, lines_around, range_in};
use super::marks::take_proof;
use super::{Edit, Entry, Header, ListFile, Proof, marks};
use crate::error::Result;
use crate::tier::Tier;

type Object<'t> = BTreeMap<String, &'t RawValue>;

impl ListFile {
    /// The file with a mark or none for each entry, without those that are `refuted`, and with more `assumed`
    /// formulas at its end. It takes the options that the list now has, as the proofs rest on them.
    pub fn with_proofs(
        &self,
        proofs: &[Option<Proof>],
        refuted: &[usize],
        assumed: &[&str],
    ) -> Result<String> {
        let marked = Self::parse(self.origin.clone(), self.marked(proofs, assumed)?.into_bytes())?;
        marked.reworded(&refuted.iter().map(|&entry| Edit { entry, new: None }).collect_vec())
    }

    pub(super) fn marked(&self, proofs: &[Option<Proof>], assumed: &[&str]) -> Result<String> {
        let text = crate::text::of_file(&self.bytes);
        let header = Header { options: self.sampling.to_json(), proofs: true, ..self.header.clone() };
        let mark = if self.is_json() { Self::mark_json } else { Self::mark_lines };
        self.spliced(mark(self, &text, &header, proofs, assumed))
    }

    fn mark_lines(
        &self,
        text: &str,
        header: &Header,
        proofs: &[Option<Proof>],
        assumed: &[&str],
    ) -> serde_json::Result<Vec<Splice>> {
        let mut splices = vec![header_line(text, header)?];
        for (entry, &proof) in self.entries.iter().zip(proofs) {
            let mut comment = entry.definition.comment.clone();
            // In a list with no marks, a person's comment could start with any word.
            if proof.is_none() && take_proof(&mut comment.clone()).is_some() {
                comment = comment.map(|comment| format!("({comment})"));
            } else if proof == entry.findings.proof {
                continue;
            }
            let words = marks(tier_of(entry, proof), proof).map(String::from).chain(comment).join("; ");
            let end = entry.definition.span().end;
            let rest = text[end..lines_around(text, end..end).end].trim_end_matches('\n');
            splices
                .push((end..end + rest.len(), if words.is_empty() { words } else { format!("  # {words}") }));
        }
        let lines =
            assumed.iter().map(|formula| format!("{formula}  # {}\n", Proof::Assumed.name())).join("");
        if !lines.is_empty() {
            splices.push((
                text.len()..text.len(),
                [if text.ends_with('\n') { "" } else { "\n" }, &lines].concat(),
            ));
        }
        Ok(splices)
    }

    fn mark_json(
        &self,
        text: &str,
        header: &Header,
        proofs: &[Option<Proof>],
        assumed: &[&str],
    ) -> serde_json::Result<Vec<Splice>> {
        let whole: &RawValue = serde_json::from_str(text)?;
        let mut splices = Vec::from_iter(set_member(text, whole, "options", json_of(&header.options)?)?);
        let file: Object<'_> = serde_json::from_str(whole.get())?;
        let invariants: Vec<&RawValue> =
            serde_json::from_str(file.get("invariants").map_or("[]", |own| own.get()))?;
        for ((entry, &proof), invariant) in self.entries.iter().zip(proofs).zip(&invariants) {
            splices.extend(set_member(text, invariant, "tier", json_of(&tier_of(entry, proof))?)?);
            splices.extend(set_member(text, invariant, "proof", json_of(&proof)?)?);
        }
        if let Some(end) = invariants.last().map(|last| range_in(text, last).end) {
            let element = |formula: &&str| {
                Ok(format!(",\n    {{\"formula\": {}, \"proof\": \"assumed\"}}", json_of(formula)?))
            };
            splices.push((end..end, assumed.iter().map(element).collect::<serde_json::Result<String>>()?));
        }
        Ok(splices)
    }
}

/// A proved line cannot raise a false alarm, so it is firm.
fn tier_of(entry: &Entry, proof: Option<Proof>) -> Option<Tier> {
    entry.findings.tier.map(|tier| if proof == Some(Proof::Proved) { Tier::Firm } else { tier })
}

/// Gives a member of an object that has some a new value. It adds none that is `null`.
fn set_member(
    text: &str,
    object: &RawValue,
    name: &str,
    value: String,
) -> serde_json::Result<Option<Splice>> {
    let members: Object<'_> = serde_json::from_str(object.get())?;
    let end = members.values().map(|member| range_in(text, member).end).max().unwrap_or_default();
    Ok(match members.get(name) {
        Some(old) => Some((range_in(text, old), value)),
        None => (value != "null").then(|| (end..end, format!(", \"{name}\": {value}"))),
    })
}
