//! What the sieve is to search, as plain data: a dictionary, each variable's choices, and the allowed pairs.

use std::hash::Hash;
use std::sync::Arc;

use foldhash::HashMap;
use index_vec::{IndexVec, define_index_type};
use itertools::Itertools;

use super::{ClassId, DictionaryId, Overlaps, Space};
use crate::bits;
use crate::schema::SignalId;
use crate::template::Variable;

define_index_type! {
    /// A position among a region's classes.
    pub struct Slot = u32;
}

/// Classes that may be related to each other.
#[derive(Debug)]
pub struct Region {
    /// Rising.
    pub classes: IndexVec<Slot, ClassId>,
    /// How many variables of one formula each may be bound to.
    pub uses: IndexVec<Slot, usize>,
}

/// The candidates of one dictionary in one region.
#[derive(Clone)]
pub struct SieveTask {
    pub dictionary: DictionaryId,
    pub region: Arc<Region>,
    /// For each variable, what it may be bound to.
    pub domains: Vec<Vec<Slot>>,
    pub filters: Vec<PairFilter>,
    /// Whether it takes instants at which two conditions meet to refute a candidate. Few of a sample's do.
    pub needs_witnesses: bool,
}

/// What two different variables may be bound to together.
#[derive(Clone)]
pub struct PairFilter {
    pub variables: [usize; 2],
    pub pairs: Arc<Pairs>,
}

/// A relation between slots, which can be looked up from either side.
pub struct Pairs([Rows; 2]);

/// For each slot, its partners as set bits. Slots that are alike share a row.
struct Rows {
    row_of: IndexVec<Slot, usize>,
    rows: Vec<Vec<u64>>,
}

impl Pairs {
    /// The pairs of slots whose keys `allows` accepts. Each side has a key for each slot.
    pub fn new<A: Eq + Hash, B: Eq + Hash>(
        first: &[A],
        second: &[B],
        allows: impl Fn(&A, &B) -> bool,
    ) -> Arc<Self> {
        let forward = Rows::new(first, |a| bits::collect(second.iter().map(|b| allows(a, b))));
        let backward = Rows::new(second, |b| bits::collect(first.iter().map(|a| allows(a, b))));
        Arc::new(Self([forward, backward]))
    }

    /// As set bits, what the other side may be when this `side` is `slot`.
    pub fn partners(&self, side: usize, slot: Slot) -> &[u64] {
        let Rows { row_of, rows } = &self.0[side];
        &rows[row_of[slot]]
    }
}

impl Rows {
    fn new<K: Eq + Hash>(keys: &[K], row: impl Fn(&K) -> Vec<u64>) -> Self {
        let mut numbers = HashMap::default();
        let mut rows = Vec::new();
        let number = |key| {
            *numbers.entry(key).or_insert_with(|| {
                rows.push(row(key));
                rows.len() - 1
            })
        };
        Self { row_of: keys.iter().map(number).collect(), rows }
    }
}

impl Region {
    /// Every class. One may be bound as often as it has signals.
    pub fn whole(space: &Space) -> Arc<Self> {
        let (classes, uses) = space.classes.iter().map(|(id, class)| (id, class.members.len())).unzip();
        Arc::new(Self { classes, uses })
    }

    /// Each of `classes`, which rise, may be bound once.
    pub fn of_distinct(classes: Vec<ClassId>) -> Arc<Self> {
        Arc::new(Self { uses: classes.iter().map(|_| 1).collect(), classes: classes.into() })
    }

    /// A key for each slot.
    pub fn keys<K>(&self, key: impl Fn(ClassId) -> K) -> Vec<K> {
        self.classes.iter().map(|&class| key(class)).collect()
    }
}

impl SieveTask {
    /// A task for each of `dictionaries`, of all its candidates in `region` that could be tested at all.
    pub fn for_each(
        space: &Space,
        overlaps: &Overlaps,
        region: &Arc<Region>,
        dictionaries: impl Iterator<Item = DictionaryId>,
    ) -> Vec<Self> {
        let mut filters = SoundFilters::new(space, overlaps, region);
        let task = |dictionary: DictionaryId| {
            let variables = 0..space.catalog.dictionaries[dictionary].typed.kinds.len();
            let domains =
                variables.map(|variable| domain(space, overlaps, region, dictionary, variable)).collect();
            Self {
                dictionary,
                region: region.clone(),
                domains,
                filters: filters.of(dictionary),
                needs_witnesses: false,
            }
        };
        dictionaries.map(task).collect()
    }

    /// Keeps the choices of each variable that `is_wanted` accepts.
    pub fn retain(&mut self, is_wanted: impl Fn(usize, ClassId) -> bool) {
        for (variable, domain) in self.domains.iter_mut().enumerate() {
            domain.retain(|&slot| is_wanted(variable, self.region.classes[slot]));
        }
    }

    /// How many ways there are to bind the variables, whatever the filters say.
    pub fn bindings(&self) -> f64 {
        self.domains.iter().map(|domain| domain.len() as f64).product()
    }

    /// About what share of those the filters allow.
    pub fn density(&self) -> f64 {
        let share = |PairFilter { variables: [first, second], pairs }: &PairFilter| {
            let choices = self.choices(*second);
            let allowed =
                self.domains[*first].iter().map(|&slot| bits::count_both(pairs.partners(0, slot), &choices));
            allowed.sum::<u64>() as f64
                / (self.domains[*first].len() * self.domains[*second].len()).max(1) as f64
        };
        self.filters.iter().map(share).product()
    }

    /// A variable's domain, as set bits.
    pub fn choices(&self, variable: usize) -> Vec<u64> {
        let mut choices = vec![0; bits::words(self.region.classes.len())];
        self.domains[variable].iter().for_each(|slot| bits::set(&mut choices, slot.index()));
        choices
    }

    /// The rows of the filters between `variable` and `other`, when that is `slot`.
    pub fn partners(&self, variable: usize, other: usize, slot: Slot) -> impl Iterator<Item = &[u64]> {
        self.filters.iter().filter_map(move |PairFilter { variables, pairs }| {
            let side = [[other, variable], [variable, other]].iter().position(|order| order == variables)?;
            Some(pairs.partners(side, slot))
        })
    }
}

fn domain(
    space: &Space,
    overlaps: &Overlaps,
    region: &Region,
    dictionary: DictionaryId,
    variable: usize,
) -> Vec<Slot> {
    let typed = &space.catalog.dictionaries[dictionary].typed;
    let suits = |id: ClassId| match space.catalog.template(dictionary).variables[variable] {
        Variable::Pinned { signal, .. } => id == space.classes.of(SignalId::new(signal)),
        _ => space.classes[id].is_mined && space.classes[id].kind == typed.kinds[variable],
    };
    let is_ever_known = |id: ClassId| {
        let masks =
            typed.formula.delays(variable).map(|delay| space.masks.of(space.layout.column(id, delay)));
        masks.clone().cartesian_product(masks).all(|(a, b)| overlaps.meet(a, b))
    };
    let rules = &space.catalog.dictionaries[dictionary].text_rules;
    let may_bind = |id: ClassId| suits(id) && rules.allows(variable, is_text(space, id)) && is_ever_known(id);
    let slots = region.classes.iter_enumerated().filter(|&(_, &id)| may_bind(id));
    // Signals of one width come together, so that what reads the width is seldom worked out anew.
    slots.sorted_by_key(|&(_, &id)| space.layout.widths[id]).map(|(slot, _)| slot).collect()
}

fn is_text(space: &Space, class: ClassId) -> bool {
    space.schema.signals[space.classes[class].leader()].is_text()
}

/// The filters that lose no invariant, made once for all the dictionaries of a region.
struct SoundFilters<'a> {
    space: &'a Space,
    overlaps: &'a Overlaps,
    region: &'a Region,
    /// Present if some of the region's classes must not be related.
    comparable: Option<Arc<Pairs>>,
    /// Present if some of them are text, and others are not.
    alike_in_text: Option<Arc<Pairs>>,
    /// By the delays of two operands. `None` if all the region's classes are at some time known together.
    known_together: HashMap<[usize; 2], Option<Arc<Pairs>>>,
}

impl<'a> SoundFilters<'a> {
    fn new(space: &'a Space, overlaps: &'a Overlaps, region: &'a Region) -> Self {
        let groups = region.keys(|id| space.classes[id].comparability);
        let comparable = restriction(&groups, &groups, |a, b| a.zip(*b).is_none_or(|(a, b)| a == b));
        let texts = region.keys(|id| is_text(space, id));
        let alike_in_text = restriction(&texts, &texts, |a, b| a == b);
        Self { space, overlaps, region, comparable, alike_in_text, known_together: HashMap::default() }
    }

    fn of(&mut self, dictionary: DictionaryId) -> Vec<PairFilter> {
        let Self { space, overlaps, region, .. } = *self;
        let typed = &space.catalog.dictionaries[dictionary].typed;
        let mut filters = Vec::new();
        for variables in (0..typed.kinds.len()).array_combinations() {
            filters.extend(self.comparable.clone().map(|pairs| PairFilter { variables, pairs }));
            if space.catalog.dictionaries[dictionary].text_rules.ties(variables[0], variables[1]) {
                filters.extend(self.alike_in_text.clone().map(|pairs| PairFilter { variables, pairs }));
            }
        }
        for [a, b] in
            typed.formula.operands.iter().array_combinations().filter(|[a, b]| a.variable != b.variable)
        {
            let masks = |delay: usize| region.keys(|id| space.masks.of(space.layout.column(id, delay)));
            let make = || restriction(&masks(a.delay), &masks(b.delay), |&a, &b| overlaps.meet(a, b));
            let pairs = self.known_together.entry([a.delay, b.delay]).or_insert_with(make);
            filters
                .extend(pairs.clone().map(|pairs| PairFilter { variables: [a.variable, b.variable], pairs }));
        }
        filters
    }
}

/// `None` if it would allow every pair.
fn restriction<K: Eq + Hash>(
    first: &[K],
    second: &[K],
    allows: impl Fn(&K, &K) -> bool,
) -> Option<Arc<Pairs>> {
    let mut distinct = first.iter().unique().cartesian_product(second.iter().unique().collect_vec());
    distinct.any(|(a, b)| !allows(a, b)).then(|| Pairs::new(first, second, allows))
}
