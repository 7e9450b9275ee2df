//! A line of a list, bound to the dump's signals.

use itertools::Itertools;

use crate::error::Result;
use crate::list::Entry;
use crate::schema::{Formula, Schema, SignalId, Speller, pinned_signals};
use crate::template::syntax::Pattern;

#[derive(Clone)]
pub struct Line {
    /// With full names and no function of the user's, so that it means the same in any file.
    pub text: String,
    /// One, unless it states a family. None if it belongs to another clock.
    pub members: Vec<Formula>,
    /// True where it is put to the test.
    pub guard: Option<Formula>,
}

impl Line {
    pub fn all(entries: &[Entry], schema: &Schema, tolerance: f64) -> Result<Vec<Self>> {
        let names = schema.names();
        let speller = Speller::full(schema);
        let line = |Entry { definition, point, .. }: &Entry| {
            if point.as_ref().is_some_and(|clock| !schema.has_clock(clock)) {
                return Ok(Self { text: definition.text().to_owned(), members: Vec::new(), guard: None });
            }
            let template = definition.resolve(&names, tolerance)?;
            Ok(Self {
                text: speller.formula(&Pattern::of(&template.expr), &pinned_signals(&template)),
                members: Formula::members(&template, schema)?,
                guard: template.guard().and_then(|guard| Formula::of(&guard, schema).ok()),
            })
        };
        entries.iter().map(line).collect()
    }

    pub fn signals(&self) -> impl Iterator<Item = SignalId> {
        self.members.iter().flat_map(Formula::signals).unique()
    }
}
