//! A run's templates, each typed for the kinds of signal that the traces have.

use index_vec::{IndexVec, define_index_type};
use itertools::Itertools;
use smallvec::SmallVec;

use super::ClassId;
use crate::logic::{Symmetry, symmetries};
use crate::schema::{Schema, SignalId, pinned_signals};
use crate::template::syntax::Pattern;
use crate::template::text::TextRules;
use crate::template::{Lowered, Parameter, Template, Typed, Variable};
use crate::value::{Kind, Value};

define_index_type! {
    pub struct TemplateId = u32;
}

define_index_type! {
    pub struct DictionaryId = u32;
}

pub struct Catalog {
    pub templates: IndexVec<TemplateId, Template>,
    /// In the order of their templates.
    pub dictionaries: IndexVec<DictionaryId, Dictionary>,
    /// Whether some of the integer signals are enumerations.
    pub has_texts: bool,
}

/// The candidates of one template whose variables have given kinds.
pub struct Dictionary {
    pub template: TemplateId,
    pub typed: Typed,
    pub symmetries: Vec<Symmetry>,
    /// If the template states a family, its members, each of which must hold where it is known.
    pub members: Vec<Lowered>,
    pub text_rules: TextRules,
}

/// A template bound to classes, or to signals, with its mined constants once they are known.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Candidate<I = ClassId> {
    pub dictionary: DictionaryId,
    pub variables: SmallVec<[I; 4]>,
    pub constants: Box<[Value]>,
}

impl<I: Copy> Candidate<I> {
    /// The same formula over other things. `replace` is given each variable's place too.
    pub fn map<J>(&self, mut replace: impl FnMut(usize, I) -> J) -> Candidate<J> {
        let variables = self.variables.iter().enumerate().map(|(place, &old)| replace(place, old)).collect();
        Candidate { dictionary: self.dictionary, variables, constants: self.constants.clone() }
    }
}

impl Catalog {
    /// A template that repeats an earlier one, as happens between packs, is left out.
    pub fn new(templates: Vec<Template>, schema: &Schema) -> Self {
        let form = |template: &Template| (template.variables.clone(), Pattern::of(&template.expr));
        let templates: IndexVec<TemplateId, Template> = templates.into_iter().unique_by(form).collect();
        let is_present =
            |kind: &Kind| schema.signals.iter().any(|signal| signal.mined && signal.kind == *kind);
        let numbers = [Kind::Integer, Kind::Real].into_iter().filter(is_present).collect_vec();
        let has_flags = is_present(&Kind::Boolean);

        let mut dictionaries = IndexVec::new();
        for (id, template) in templates.iter_enumerated() {
            if template.variables.contains(&Variable::Boolean) && !has_flags {
                continue;
            }
            let members = template.members();
            let family = if members.len() > 1 { &members[..] } else { &[] };
            // Among integers, and among any mix of integers and reals.
            let mut groups = [None, None];
            for typed in template.typings(&numbers) {
                let has_real =
                    template.variables.iter().zip(&typed.kinds).contains(&(&Variable::Number, &Kind::Real));
                let number = if has_real { Kind::Real } else { Kind::Integer };
                let group = groups[usize::from(has_real)].get_or_insert_with(|| symmetries(template, number));
                let members =
                    family.iter().filter_map(|member| Some(member.typed(&typed.kinds)?.formula)).collect();
                let text_rules = TextRules::of(&template.expr, template.variables.len());
                dictionaries.push(Dictionary {
                    template: id,
                    symmetries: group.clone(),
                    members,
                    typed,
                    text_rules,
                });
            }
        }
        let has_texts = schema.signals.iter().any(|signal| signal.is_text());
        Self { templates, dictionaries, has_texts }
    }

    pub fn template(&self, dictionary: DictionaryId) -> &Template {
        &self.templates[self.dictionaries[dictionary].template]
    }

    /// Whether the dictionary's template names a signal.
    pub fn is_pinned(&self, dictionary: DictionaryId) -> bool {
        !pinned_signals(self.template(dictionary)).is_empty()
    }

    /// The delays at which the templates read signals, rising from 0.
    pub fn delays(&self) -> Vec<usize> {
        let read = self.formulas().flat_map(|formula| &formula.operands).map(|operand| operand.delay);
        read.chain([0]).sorted().dedup().collect()
    }

    pub fn reads_widths(&self) -> bool {
        let mut parameters = self.formulas().flat_map(|formula| &formula.parameters);
        parameters.any(|parameter| matches!(parameter, Parameter::Width { .. }))
    }

    /// How many ways there are to bind the templates to distinct signals, up to symmetry.
    pub fn candidates(&self, schema: &Schema) -> u64 {
        let mined = schema.signals.iter().filter(|signal| signal.mined).counts_by(|signal| signal.kind);
        let count = |dictionary: &Dictionary| {
            let template = &self.templates[dictionary.template];
            let mut unused = mined.clone();
            let mut take = |kind: Kind| {
                let left = unused.entry(kind).or_default();
                std::mem::replace(left, left.saturating_sub(1)) as f64
            };
            let named = pinned_signals(template).into_iter().map(|signal| &schema.signals[signal]);
            named.filter(|signal| signal.mined).for_each(|signal| _ = take(signal.kind));
            let variables = template.variables.iter().zip(&dictionary.typed.kinds);
            let free = variables.filter(|(variable, _)| !matches!(variable, Variable::Pinned { .. }));
            free.map(|(_, &kind)| take(kind)).product::<f64>() / (dictionary.symmetries.len() + 1) as f64
        };
        self.dictionaries.iter().map(count).sum::<f64>().round() as u64
    }

    /// The same formula with its variables exchanged by a symmetry.
    pub fn image<I: Copy>(&self, candidate: &Candidate<I>, symmetry: &Symmetry) -> Candidate<I> {
        // An integer and a real that change places make it a candidate of another dictionary.
        let own = &self.dictionaries[candidate.dictionary];
        let kinds = symmetry.variables.iter().map(|&variable| own.typed.kinds[variable]);
        let suits = |other: &Dictionary| {
            other.template == own.template && kinds.clone().eq(other.typed.kinds.iter().copied())
        };
        let other = if suits(own) { None } else { self.dictionaries.position(suits) };
        let constant = |index: usize| {
            candidate.constants[symmetry.constants.get(index).copied().unwrap_or(index)].clone()
        };
        Candidate {
            dictionary: other.unwrap_or(candidate.dictionary),
            variables: symmetry.variables.iter().map(|&variable| candidate.variables[variable]).collect(),
            constants: (0..candidate.constants.len()).map(constant).collect(),
        }
    }

    /// Of the ways to write a candidate, the one whose variables come first.
    pub fn canonical<I: Copy + Ord>(&self, candidate: Candidate<I>) -> Candidate<I> {
        let exchanged = |symmetry: &Symmetry| -> SmallVec<[I; 4]> {
            symmetry.variables.iter().map(|&variable| candidate.variables[variable]).collect()
        };
        match self.dictionaries[candidate.dictionary]
            .symmetries
            .iter()
            .min_by_key(|symmetry| exchanged(symmetry))
        {
            Some(symmetry) if exchanged(symmetry) < candidate.variables => self.image(&candidate, symmetry),
            _ => candidate,
        }
    }

    /// Orders candidates by template, then by variables.
    pub fn order<'c, I>(&self, candidate: &'c Candidate<I>) -> (TemplateId, &'c [I]) {
        (self.dictionaries[candidate.dictionary].template, &candidate.variables)
    }

    /// Each candidate once, in its canonical form and order, however the search came upon them.
    pub fn normalized<I: Copy + Ord>(
        &self,
        candidates: impl IntoIterator<Item = Candidate<I>>,
    ) -> Vec<Candidate<I>> {
        let mut candidates = candidates.into_iter().map(|candidate| self.canonical(candidate)).collect_vec();
        candidates.sort_unstable_by(|a, b| self.order(a).cmp(&self.order(b)));
        candidates.dedup_by(|a, b| self.order(a) == self.order(b));
        candidates
    }

    pub(super) fn pinned_signals(&self) -> impl Iterator<Item = SignalId> {
        self.templates.iter().flat_map(pinned_signals)
    }

    fn formulas(&self) -> impl Iterator<Item = &Lowered> {
        self.dictionaries.iter().map(|dictionary| &dictionary.typed.formula)
    }
}

impl Dictionary {
    /// Whether no symmetry gives a binding that comes before this one, reading the variables in `order`.
    /// Symmetries that move a variable outside `order` are not tried.
    pub fn comes_first<I: Copy + Ord>(&self, bound: &[I], order: &[usize]) -> bool {
        self.symmetries.iter().all(|Symmetry { variables: image, .. }| {
            let stays_inside =
                order.len() == bound.len() || order.iter().all(|&variable| order.contains(&image[variable]));
            let own = order.iter().map(|&variable| bound[variable]);
            !stays_inside || own.le(order.iter().map(|&variable| bound[image[variable]]))
        })
    }
}
