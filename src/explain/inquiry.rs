//! Places a formula that holds among the lines of a list: as one of them, or as following from some.

use itertools::Itertools;

use super::searched::Instances;
use super::{Spelled, Standing};
use crate::derive::Columns;
use crate::error::Result;
use crate::logic::{Premise, Theory};
use crate::mine::Likely;
use crate::schema::{Formula, Source, Speller};
use crate::score::Shortfall;
use crate::space::{ClassId, Covers, Masks};
use crate::traces::Recording;

pub struct Inquiry<'a> {
    recording: Recording<'a>,
    likely: &'a Likely,
    tolerance: f64,
    /// The members of all the lines, and the line of each.
    theory: Theory<'a>,
    lines: Vec<usize>,
    /// With full names, and with short ones.
    spellers: [Speller<'a>; 2],
}

impl<'a> Inquiry<'a> {
    pub fn new(recording: Recording<'a>, likely: &'a Likely, tolerance: f64) -> Result<Self> {
        let schema = recording.schema;
        let mut theory = Theory::new(schema, &likely.unknowns, likely.space.hides_instants);
        let mut lines = Vec::new();
        for (line, invariant) in likely.ledger.lines.iter().enumerate() {
            let members = Formula::members(&invariant.template(schema, tolerance), schema)?;
            members.into_iter().for_each(|member| theory.push(member));
            lines.resize(theory.formulas().len(), line);
        }
        Ok(Self {
            recording,
            likely,
            tolerance,
            theory,
            lines,
            spellers: [Speller::full(schema), Speller::short(schema)],
        })
    }

    /// `None` if the formula is never tested here.
    pub fn standing(&self, goal: &Formula) -> Result<Option<Standing>> {
        let mut prover = self.theory.prover();
        let Some(premises) = self.tested_with(goal, self.theory.near(goal))? else { return Ok(None) };

        if let Some(twin) = self.twin(goal) {
            let line = self.lines[twin];
            let links = premises
                .iter()
                .filter(|premise| premise.formula == twin || self.is_link(premise.formula))
                .copied()
                .collect_vec();
            let given = prover.grounds(goal, &links).unwrap_or_default();
            let given = self.spell_all(
                given.iter().map(|premise| self.lines[premise.formula]).filter(|&other| other != line),
            );
            return Ok(Some(Standing::Reported {
                rank: line + 1,
                of: self.likely.ledger.lines.len(),
                line: self.spell(line),
                given,
            }));
        }

        // The ledger has the reason why mining left it out. The solver trims that, and adds the equalities
        // between the names that those lines use and the goal's own.
        let instances = Instances::of(self.recording, self.likely, &self.theory, goal, self.tolerance)?;
        let recorded = instances.equivalent().find_map(|candidate| self.likely.ledger.grounds(candidate));
        let mut grounds = None;
        if let Some(recorded) = &recorded {
            let members =
                (0..self.theory.formulas().len()).filter(|&formula| recorded.contains(&self.lines[formula]));
            let classes = members
                .map(|formula| &self.theory.formulas()[formula])
                .chain([goal])
                .flat_map(|formula| self.classes(formula))
                .collect_vec();
            let is_named = |formula: usize| {
                recorded.contains(&self.lines[formula])
                    || self.is_link(formula)
                        && classes.contains(&self.classes(&self.theory.formulas()[formula])[0])
            };
            let named = premises.iter().filter(|premise| is_named(premise.formula)).copied().collect_vec();
            grounds = prover
                .grounds(goal, &named)
                .or_else(|| prover.grounds(goal, &premises))
                .map(|found| self.lines_of(&found));
            grounds.get_or_insert_with(|| {
                (0..self.theory.formulas().len())
                    .filter(|&formula| is_named(formula))
                    .map(|formula| self.lines[formula])
                    .collect()
            });
        }
        Ok(Some(match grounds.or_else(|| Some(self.lines_of(&prover.grounds(goal, &premises)?))) {
            Some(lines) => Standing::Implied(self.spell_all(lines.into_iter())),
            None if let Some(shortfall) = self.shortfall(goal) => Standing::Weak(shortfall),
            None => instances.standing(&self.spellers[1])?,
        }))
    }

    /// Why a formula is left out, if it is an instance of a template that is tried one by one.
    fn shortfall(&self, goal: &Formula) -> Option<Shortfall> {
        let classes = &self.likely.space.classes;
        let goal = goal.renamed(&|signal| classes[classes.of(signal)].leader());
        let mut alike =
            self.likely.weak_instances.iter().filter(|(formula, _)| formula.signals() == goal.signals());
        alike.find(|(formula, _)| self.theory.are_equivalent(formula, &goal)).map(|&(_, shortfall)| shortfall)
    }

    /// Those of `premises` that were tested wherever the goal was, or `None` if that is nowhere.
    fn tested_with(&self, goal: &Formula, mut premises: Vec<Premise>) -> Result<Option<Vec<Premise>>> {
        let formulas = self.theory.formulas();
        let read = |&Premise { formula, shift }: &Premise| {
            formulas[formula].sources.iter().map(move |source| source.earlier(shift))
        };
        let mut columns = Columns::of_formulas([goal]);
        premises.iter().flat_map(read).for_each(|source| _ = columns.add(&source));

        let tables = self.recording.tables(columns.wanted());
        let masks = Masks::one_for_each(columns.sources.len(), self.likely.space.instants);
        let own = columns.bind(goal).columns;
        let covers = Covers::count(&masks, &tables, [own.clone()].into_iter())?;
        let cover = covers.id(own);
        let is_known = |source: Source| covers.is_known_throughout(columns.of(&source), cover);
        premises.retain(|premise| read(premise).all(is_known));
        Ok((covers.support(cover) > 0).then_some(premises))
    }

    /// The member of a line that means the same as the goal, on its own signals or on others of their classes.
    fn twin(&self, goal: &Formula) -> Option<usize> {
        let classes = &self.likely.space.classes;
        let signals = goal.signals();
        let own_classes = self.classes(goal);
        let has_own_names =
            |formula: &Formula| formula.signals() == signals && self.theory.are_equivalent(formula, goal);

        // Every name of a constant has a line of its own, and so has each link within a class.
        let can_rename =
            own_classes.len() == signals.len() && own_classes.iter().all(|&class| classes[class].varies());
        let renamed = |formula: &Formula| {
            let own_name = |signal| {
                signals.iter().copied().find(|&own| classes.of(own) == classes.of(signal)).unwrap_or(signal)
            };
            formula.renamed(&own_name)
        };
        let has_other_names = |formula: &Formula| {
            can_rename && self.classes(formula) == own_classes && has_own_names(&renamed(formula))
        };
        self.theory
            .formulas()
            .iter()
            .position(has_own_names)
            .or_else(|| self.theory.formulas().iter().position(has_other_names))
    }

    /// Rising.
    fn classes(&self, formula: &Formula) -> Vec<ClassId> {
        formula
            .signals()
            .into_iter()
            .map(|signal| self.likely.space.classes.of(signal))
            .sorted()
            .dedup()
            .collect()
    }

    /// Whether a formula says that two signals of one class are equal.
    fn is_link(&self, formula: usize) -> bool {
        self.theory.formulas()[formula].signals().len() == 2
            && self.classes(&self.theory.formulas()[formula]).len() == 1
    }

    fn lines_of(&self, premises: &[Premise]) -> Vec<usize> {
        premises.iter().map(|premise| self.lines[premise.formula]).collect()
    }

    fn spell(&self, line: usize) -> Spelled {
        let invariant = &self.likely.ledger.lines[line];
        let [full, short] = self
            .spellers
            .each_ref()
            .map(|speller| speller.formula(&invariant.wording.pattern, &invariant.signals));
        Spelled { full, short }
    }

    /// In the order of the list.
    fn spell_all(&self, lines: impl Iterator<Item = usize>) -> Vec<Spelled> {
        lines.sorted().dedup().map(|line| self.spell(line)).collect()
    }
}
