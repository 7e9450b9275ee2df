//! `--keep all`: candidates over classes become invariants over signals only as they are written.

use std::sync::Arc;

use foldhash::HashSet;
use itertools::Itertools;

use super::{Invariant, Wording};
use crate::schema::{Schema, Signals};
use crate::space::{Candidate, Catalog, Classes, Space};

/// A candidate that holds, and its support.
type Held = (Candidate, u64);

pub struct Every {
    schema: Arc<Schema>,
    catalog: Arc<Catalog>,
    classes: Classes,
    /// In every spelling that symmetry gives, sorted by template and classes.
    held: Vec<Held>,
    /// The outlines that more than one template comes to, as `x == const0 * y + const1` comes to `x == y`.
    shared_outlines: HashSet<String>,
}

/// The invariant being built, as its variables are bound one after another.
struct Expansion<'a, 'w, V> {
    every: &'a Every,
    /// All the template's variables, in order.
    variables: Vec<usize>,
    invariant: Invariant,
    /// The invariant's outline, if another template shares it.
    shared_outline: Option<&'a str>,
    /// The lines with a shared outline so far.
    written: &'w mut HashSet<(&'a str, Signals)>,
    visit: V,
}

impl Every {
    pub fn new(space: Space, mut held: Vec<Held>) -> Self {
        let Space { schema, catalog, classes, .. } = space;
        for index in 0..held.len() {
            for symmetry in &catalog.dictionaries[held[index].0.dictionary].symmetries {
                held.push((catalog.image(&held[index].0, symmetry), held[index].1));
            }
        }
        held.sort_unstable_by(|(a, _), (b, _)| catalog.order(a).cmp(&catalog.order(b)));
        held.dedup_by(|(a, _), (b, _)| catalog.order(a) == catalog.order(b));

        let mut every = Self { schema, catalog, classes, held, shared_outlines: HashSet::default() };
        let outlines = every.by_template().flat_map(|held| {
            let distinct = if every.has_parameters(&held[0].0) { held } else { &held[..1] };
            distinct.iter().map(|(candidate, _)| every.wording(candidate).pattern.outline()).unique()
        });
        every.shared_outlines = outlines.duplicates().collect();
        every
    }

    /// By template, then by signals. No line comes twice.
    pub fn each<E>(&self, visit: &mut impl FnMut(&Invariant) -> Result<(), E>) -> Result<(), E> {
        let mut written = HashSet::default();
        for held in self.by_template() {
            let (first, _) = &held[0];
            let wording = self.wording(first);
            let mut expansion = Expansion {
                every: self,
                variables: (0..first.variables.len()).collect(),
                shared_outline: self.shared_outline(&wording),
                invariant: Invariant::new(wording, Signals::new(), None),
                written: &mut written,
                visit: &mut *visit,
            };
            expansion.descend(held)?;
        }
        Ok(())
    }

    fn by_template(&self) -> impl Iterator<Item = &[Held]> {
        self.held.chunk_by(|(a, _), (b, _)| self.catalog.order(a).0 == self.catalog.order(b).0)
    }

    fn has_parameters(&self, candidate: &Candidate) -> bool {
        !self.catalog.dictionaries[candidate.dictionary].typed.formula.parameters.is_empty()
    }

    fn wording(&self, candidate: &Candidate) -> Arc<Wording> {
        Wording::of(&self.catalog, &self.schema, &candidate.map(|_, class| self.classes[class].leader()))
    }

    fn shared_outline(&self, wording: &Wording) -> Option<&str> {
        (!self.shared_outlines.is_empty())
            .then(|| self.shared_outlines.get(&wording.pattern.outline()))?
            .map(String::as_str)
    }
}

impl<E, V: FnMut(&Invariant) -> Result<(), E>> Expansion<'_, '_, V> {
    /// Binds the next variable. `held` are the candidates that the signals bound so far belong to.
    fn descend(&mut self, held: &[Held]) -> Result<(), E> {
        let depth = self.invariant.signals.len();
        if depth == self.variables.len() {
            return self.write(&held[0]);
        }
        let classes = &self.every.classes;
        let branches = held.chunk_by(|(a, _), (b, _)| a.variables[depth] == b.variables[depth]);
        let choices = branches.flat_map(|branch| {
            classes[branch[0].0.variables[depth]].members.iter().map(move |&signal| (signal, branch))
        });
        for (signal, branch) in choices.sorted_by_key(|(signal, _)| *signal) {
            if !self.invariant.signals.contains(&signal) {
                self.invariant.signals.push(signal);
                self.descend(branch)?;
                self.invariant.signals.pop();
            }
        }
        Ok(())
    }

    fn write(&mut self, (candidate, support): &Held) -> Result<(), E> {
        let Self { every, invariant, .. } = self;
        if !every.catalog.dictionaries[candidate.dictionary].comes_first(&invariant.signals, &self.variables)
        {
            return Ok(());
        }
        if every.has_parameters(candidate) {
            invariant.wording = every.wording(candidate);
            self.shared_outline = every.shared_outline(&invariant.wording);
        }
        let as_written =
            || invariant.wording.pattern.variables().map(|variable| invariant.signals[variable]).collect();
        if self.shared_outline.is_some_and(|outline| !self.written.insert((outline, as_written()))) {
            return Ok(());
        }
        invariant.support = Some(*support);
        (self.visit)(invariant)
    }
}
