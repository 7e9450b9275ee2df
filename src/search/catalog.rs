//! A run's templates, each typed for the kinds of signal that the trace has.

use itertools::Itertools;

use crate::logic::{Symmetry, symmetries};
use crate::template::{Lowered, Parameter, Template, Typed, Variable};
use crate::trace::Signal;
use crate::value::{Kind, Value};
use crate::view::Signals;

pub struct Catalog {
    pub templates: Vec<Template>,
    /// In the order of their templates.
    pub dictionaries: Vec<Dictionary>,
}

/// The candidates of one template whose variables have given kinds.
pub struct Dictionary {
    pub template: usize,
    pub typed: Typed,
    pub symmetries: Vec<Symmetry>,
    /// If the template states a family, its members, each of which must hold where it is known.
    pub members: Vec<Lowered>,
}

/// A template bound to signals, or to the classes that they lead, with its mined constants.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub dictionary: u32,
    pub signals: Signals,
    pub constants: Box<[Value]>,
}

impl Catalog {
    pub fn new(templates: Vec<Template>, signals: &[Signal]) -> Self {
        let present = |kind: &Kind| signals.iter().any(|signal| signal.mined && signal.kind == *kind);
        let numbers = [Kind::Integer, Kind::Real].into_iter().filter(present).collect_vec();
        let mut dictionaries = Vec::new();
        for (index, template) in templates.iter().enumerate() {
            if template.variables.contains(&Variable::Boolean) && !present(&Kind::Boolean) {
                continue;
            }
            let (members, mut groups) = (template.members(), [None, None]);
            for typed in template.typings(&numbers) {
                let has_real =
                    template.variables.iter().zip(&typed.kinds).contains(&(&Variable::Number, &Kind::Real));
                let number = if has_real { Kind::Real } else { Kind::Integer };
                let symmetries =
                    groups[usize::from(has_real)].get_or_insert_with(|| symmetries(template, number)).clone();
                let family = members.iter().filter(|_| members.len() > 1);
                let members = family.filter_map(|member| Some(member.typed(&typed.kinds)?.formula)).collect();
                dictionaries.push(Dictionary { template: index, typed, symmetries, members });
            }
        }
        Self { templates, dictionaries }
    }

    pub fn formulas(&self) -> impl Iterator<Item = &Lowered> {
        self.dictionaries.iter().map(|dictionary| &dictionary.typed.formula)
    }

    pub fn reads_widths(&self) -> bool {
        self.formulas()
            .flat_map(|formula| &formula.parameters)
            .any(|parameter| matches!(parameter, Parameter::Width { .. }))
    }

    pub fn pinned_signals(&self) -> impl Iterator<Item = u32> {
        self.templates.iter().flat_map(crate::view::pinned_signals)
    }

    /// How many ways there are to bind the templates to distinct signals, up to symmetry.
    pub fn candidates(&self, signals: &[Signal]) -> u64 {
        let mined = signals.iter().filter(|signal| signal.mined).counts_by(|signal| signal.kind);
        let count = |dictionary: &Dictionary| {
            let variables = self.templates[dictionary.template].variables.iter().zip(&dictionary.typed.kinds);
            let (mut left, mut ways) = (mined.clone(), 1.0);
            for (variable, kind) in
                variables.sorted_by_key(|(variable, _)| !matches!(variable, Variable::Pinned { .. }))
            {
                let left = left.entry(*kind).or_default();
                match variable {
                    Variable::Pinned { signal, .. } if !signals[*signal].mined => continue,
                    Variable::Pinned { .. } => {}
                    _ => ways *= *left as f64,
                }
                *left = left.saturating_sub(1);
            }
            ways / (dictionary.symmetries.len() + 1) as f64
        };
        self.dictionaries.iter().map(count).sum::<f64>().round() as u64
    }

    /// The same instance with its signals exchanged by a symmetry.
    pub fn image(&self, finding: &Finding, symmetry: &Symmetry) -> Finding {
        let own = &self.dictionaries[finding.dictionary as usize];
        let kinds = symmetry.variables.iter().map(|&variable| own.typed.kinds[variable]);
        let is_typed_so = |other: &Dictionary| {
            other.template == own.template && kinds.clone().eq(other.typed.kinds.iter().copied())
        };
        let dictionary = if is_typed_so(own) { None } else { self.dictionaries.iter().position(is_typed_so) };
        let constant =
            |index: usize| finding.constants[symmetry.constants.get(index).copied().unwrap_or(index)].clone();
        Finding {
            dictionary: dictionary.map_or(finding.dictionary, |index| index as u32),
            signals: symmetry.variables.iter().map(|&variable| finding.signals[variable]).collect(),
            constants: (0..finding.constants.len()).map(constant).collect(),
        }
    }

    /// The spelling of an instance whose signals come first.
    pub fn canonical(&self, finding: Finding) -> Finding {
        let symmetries = &self.dictionaries[finding.dictionary as usize].symmetries;
        let exchanged = |symmetry: &Symmetry| -> Signals {
            symmetry.variables.iter().map(|&variable| finding.signals[variable]).collect()
        };
        match symmetries.iter().min_by_key(|symmetry| exchanged(symmetry)) {
            Some(symmetry) if exchanged(symmetry) < finding.signals => self.image(&finding, symmetry),
            _ => finding,
        }
    }

    /// Orders findings by template, then by signals.
    pub fn order<'f>(&self, finding: &'f Finding) -> (usize, &'f [u32]) {
        (self.dictionaries[finding.dictionary as usize].template, &finding.signals)
    }
}

impl Dictionary {
    /// Whether no symmetry gives a binding that comes before this one, reading the variables in `order`.
    /// Symmetries that move a variable outside `order` are not tried.
    pub fn comes_first(&self, signals: &[u32], order: &[usize]) -> bool {
        self.symmetries.iter().all(|Symmetry { variables, .. }| {
            let stays_inside = order.len() == signals.len()
                || order.iter().all(|&variable| order.contains(&variables[variable]));
            !stays_inside
                || order
                    .iter()
                    .map(|&variable| signals[variable])
                    .le(order.iter().map(|&variable| signals[variables[variable]]))
        })
    }
}
