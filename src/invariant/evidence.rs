//! Scores an invariant against chance: how often would it have failed if its signals were unrelated?
//!
//! One signal at a time is moved in time against the others, which keeps its own habits and breaks
//! its ties. Failures are counted where some value changes, not per instant, so that a long idle
//! stretch is one piece of evidence. The signal whose move does the least harm sets the score.

use std::sync::Arc;

use fastrand::Rng;
use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;

use crate::candidate::Candidate;
use crate::engine::cpu::Machine;
use crate::error::Result;
use crate::search::{Finding, Space};
use crate::template::{Binary, Comparison, Fit, Goal, Lowered, Op, Program};
use crate::trace::{Column, ColumnId, Store, Table, match_values};
use crate::value::{Kind, Value};
use crate::view::{Bound, View};
use crate::{bits, parallel};

/// How far signals are moved, as shares of the window: irrational, so that no period lines up.
const MOVES: [f64; 3] = [0.381_966, 0.707_107, 0.141_593];
/// With this many failures, one move tells enough.
const PLENTY: f64 = 100.0;
/// Random values for a formula of one signal.
const DRAWS: usize = 512;
/// A bound or a member of a set that was met less often than this may just be the rarest seen so far.
const MEETINGS: f64 = 5.0;

/// The columns that findings read, as they are and under each move.
pub struct Window<'a> {
    space: Space<'a>,
    /// One block: the columns, then all of them again for each move.
    table: Table,
    places: HashMap<ColumnId, ColumnId>,
    /// For each column as it is, then under each move: the instants where it differs from the one before.
    changes: Vec<Vec<u64>>,
    threshold: f64,
}

struct Scorer<'a> {
    window: &'a Window<'a>,
    machine: Machine<'a>,
    is_loaded: bool,
}

impl<'a> Window<'a> {
    /// `source` is the excerpt. Scores below `threshold` need not be exact.
    pub fn new(space: Space<'a>, source: &Table, findings: &[Finding], threshold: f64) -> Result<Self> {
        let (len, store) = (source.blocks[0].len, Store::new(u64::MAX));
        let read = findings.iter().flat_map(|finding| space.bind(finding).columns);
        let columns = read.unique().sorted().collect_vec();
        let plain: Vec<Arc<Column>> =
            columns.iter().map(|&column| source.blocks[0].chunks[column as usize].load()).try_collect()?;
        let offsets = std::iter::once(0).chain(MOVES.map(|share| (share * len as f64) as usize));
        let moved = |(offset, column): (usize, &Arc<Column>)| {
            let moved = Column::join(&[(column, offset..len), (column, 0..offset)]);
            Ok((changes(&moved), store.put(moved)?))
        };
        let (changes, chunks) = offsets
            .cartesian_product(&plain)
            .collect_vec()
            .into_par_iter()
            .map(moved)
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .unzip();
        let kinds =
            columns.iter().map(|&column| source.kinds[column as usize]).collect_vec().repeat(MOVES.len() + 1);
        let mut table = Table { kinds, blocks: Vec::new() };
        table.push(len, chunks);
        Ok(Self { space, table, places: columns.into_iter().zip(0..).collect(), changes, threshold })
    }

    /// The evidence for each of `findings`, whose columns the window must have.
    pub fn evidence(&self, findings: &[Finding]) -> Result<Vec<f64>> {
        let shares = findings.chunks(16).collect_vec();
        let scorer = || Scorer { window: self, machine: Machine::new(&self.table), is_loaded: false };
        let scores = parallel::in_order(shares.len(), scorer, |scorer, share| {
            shares[share].iter().map(|finding| scorer.score(finding)).collect::<Result<Vec<f64>>>()
        })?;
        Ok(scores.concat())
    }

    fn bind(&self, formula: &Lowered, finding: &Finding) -> Bound {
        let mut bound = self.space.view.bind(formula, &finding.signals, &finding.constants);
        bound.columns.iter_mut().for_each(|column| *column = self.places[column]);
        bound
    }

    /// The instants at which any of `columns` changes.
    fn changes(&self, columns: impl IntoIterator<Item = ColumnId>) -> Vec<u64> {
        let mut any = vec![0; bits::words(self.table.blocks[0].len)];
        columns.into_iter().for_each(|column| {
            any.iter_mut().zip(&self.changes[column as usize]).for_each(|(any, word)| *any |= word)
        });
        any
    }
}

impl Scorer<'_> {
    fn score(&mut self, finding: &Finding) -> Result<f64> {
        let window = self.window;
        let typed = &window.space.dictionary(finding).typed;
        let (formula, bound) = (&typed.formula, window.bind(&typed.formula, finding));
        let changes = window.changes(bound.columns.iter().copied());
        if bound.columns.iter().all(|&column| window.table.summary(column).constant().is_some()) {
            // Nothing moves, so chance has no say. A constant that lasts is still worth knowing.
            return Ok((window.table.summary(bound.columns[0]).known as f64 / 2.0).min(window.threshold));
        }
        let mut evidence = self.occasions(formula, &bound)? - finding.constants.len().min(1) as f64;
        if let Some(fit) =
            typed.fit.as_ref().filter(|fit| matches!(fit.goal, Goal::AtMost | Goal::AtLeast | Goal::Set))
        {
            let met = self.meetings(finding, fit, &changes)?;
            evidence = evidence.min(met * window.threshold / MEETINGS);
        }
        if formula.operands.len() == 1 {
            let chance =
                chance_of_failing(window.space.view, finding.signals[0], &formula.program, &bound.parameters);
            return Ok(evidence.min(chance * bits::count(&changes) as f64));
        }
        // A formula of one signal at several instants has those moved against each other.
        let group =
            |input: usize| if finding.signals.len() == 1 { input } else { formula.operands[input].variable };
        let groups = (0..bound.columns.len()).map(group).dedup().collect_vec();
        for &moved in &groups[..if groups.len() == 2 { 1 } else { groups.len() }] {
            let (mut total, mut tries) = (0.0, 0.0);
            for copy in 1..=MOVES.len() as ColumnId {
                if evidence < window.threshold || total >= PLENTY {
                    break;
                }
                let shift = |(input, &column): (usize, &ColumnId)| {
                    column + if group(input) == moved { copy * window.places.len() as ColumnId } else { 0 }
                };
                let columns = bound.columns.iter().enumerate().map(shift).collect_vec();
                let mut failures = self.over_window(
                    &formula.program,
                    Candidate { columns: &columns, parameters: &bound.parameters },
                    |machine, out| machine.retain(formula.program.root(), false, out),
                )?;
                bits::retain(&mut failures, &window.changes(columns));
                (total, tries) = (total + bits::count(&failures) as f64, tries + 1.0);
            }
            evidence = if tries > 0.0 { evidence.min(total / tries) } else { evidence };
        }
        Ok(evidence)
    }

    /// How many separate times what a guard protects was tested: it must have changed in between.
    fn occasions(&mut self, formula: &Lowered, bound: &Bound) -> Result<f64> {
        let program = &formula.program;
        let is_numeric = program.inputs.iter().any(|&kind| kind != Kind::Boolean);
        let (Op::Binary(Binary::Or, off, body), true) = (&program.nodes[program.root()].op, is_numeric)
        else {
            return Ok(f64::INFINITY);
        };
        let inputs = program.needed_for(&[*body]).into_iter().filter_map(|node| {
            if let Op::Input(input) = program.nodes[node].op { Some(bound.columns[input]) } else { None }
        });
        let changes = self.window.changes(inputs);
        let on = self.nodes_over_window(
            program,
            &program.needed_for(&[*off]),
            bound.candidate(),
            |machine, out| machine.retain(*off, false, out),
        )?;
        let (mut count, mut is_fresh) = (0.0, true);
        for (&on, &changes) in on.iter().zip(&changes) {
            if on == 0 {
                is_fresh |= changes != 0;
                continue;
            }
            for bit in bits::ones([on | changes]) {
                is_fresh |= changes >> bit & 1 == 1;
                if on >> bit & 1 == 1 && std::mem::take(&mut is_fresh) {
                    count += 1.0;
                }
            }
        }
        Ok(count)
    }

    /// How often the term arrived at the rarest of the mined values.
    fn meetings(&mut self, finding: &Finding, fit: &Fit, changes: &[u64]) -> Result<f64> {
        let mut program = (*fit.lowered.program).clone();
        let mut bound = self.window.bind(&fit.lowered, finding);
        program.push(Op::Parameter(bound.parameters.len()), fit.kind);
        program.push(
            Op::Binary(Binary::Compare(Comparison::Equal), fit.terms[0], program.root()),
            Kind::Boolean,
        );
        let mut rarest = f64::INFINITY;
        for value in &finding.constants {
            bound.parameters.push(value.clone());
            let mut met = self.over_window(&program, bound.candidate(), |machine, out| {
                fit.guard
                    .into_iter()
                    .chain([program.root()])
                    .for_each(|node| machine.retain(node, true, out));
            })?;
            bits::retain(&mut met, changes);
            rarest = rarest.min(bits::count(&met) as f64);
            bound.parameters.pop();
        }
        Ok(rarest)
    }

    fn over_window(
        &mut self,
        program: &Program,
        candidate: Candidate<'_>,
        keep: impl Fn(&mut Machine<'_>, &mut [u64]),
    ) -> Result<Vec<u64>> {
        self.nodes_over_window(program, &(0..program.nodes.len()).collect_vec(), candidate, keep)
    }

    /// The instants at which the candidate's columns are known and that `keep` leaves.
    fn nodes_over_window(
        &mut self,
        program: &Program,
        nodes: &[usize],
        candidate: Candidate<'_>,
        keep: impl Fn(&mut Machine<'_>, &mut [u64]),
    ) -> Result<Vec<u64>> {
        let (block, mut all, mut part) = (&self.window.table.blocks[0], Vec::new(), Vec::new());
        if !std::mem::replace(&mut self.is_loaded, true) {
            self.machine.load(block, 0..block.chunks.len() as ColumnId)?;
        }
        let only_booleans = nodes.iter().all(|&node| program.nodes[node].kind == Kind::Boolean);
        for tile in Machine::tiles(block, block.chunks.len() / 4 + nodes.len(), only_booleans) {
            self.machine.set_tile(tile);
            self.machine.run_nodes(program, candidate, nodes.iter().copied());
            self.machine.known(candidate.columns.iter().copied(), &mut part);
            keep(&mut self.machine, &mut part);
            all.extend_from_slice(&part);
        }
        Ok(all)
    }
}

/// The share of random values that break a formula of one signal. They are drawn from its declared
/// type, or else from a range three times as wide as the one seen.
fn chance_of_failing(view: &View<'_>, signal: u32, program: &Program, parameters: &[Value]) -> f64 {
    let (declared, mut rng) = (&view.recording.signals[signal as usize], Rng::with_seed(0));
    let Some((low, high)) = view.table.summary(signal).range else { return 0.0 };
    let int = |value: &Value| value.to_int().and_then(|int| i128::try_from(int).ok()).unwrap_or(0);
    let mut draw = || match (declared.kind, declared.width) {
        (Kind::Boolean, _) => Value::Bool(rng.bool()),
        (Kind::Real, _) => Value::Real(
            low.to_real().max(-1e300) + (high.to_real() - low.to_real()).min(1e300) * (3.0 * rng.f64() - 1.0),
        ),
        (_, Some(width)) => Value::int(rng.i128(0..1 << width) - (i128::from(declared.signed) << width >> 1)),
        (_, None) => Value::int(rng.i128(2 * int(&low) - int(&high)..=2 * int(&high) - int(&low))),
    };
    (0..DRAWS).filter(|_| !program.holds(&[draw()], parameters)).count() as f64 / DRAWS as f64
}

/// The instants that differ from the one before, and the first.
fn changes(column: &Column) -> Vec<u64> {
    let len = column.len();
    let mut changes = match_values!(column.values(),
        Bits(words) => (0..words.len()).map(|at| words[at] ^ (words[at] << 1 | at.checked_sub(1).map_or(0, |before| words[before] >> 63))).collect(),
        Ints(ints) => bits::collect((0..len).map(|at| ints[at] != ints[at.saturating_sub(1)])),
        Real(reals) => bits::collect((0..len).map(|at| reals[at] != reals[at.saturating_sub(1)])),
    );
    bits::truncate(&mut changes, len);
    changes.iter_mut().take(1).for_each(|first| *first |= 1);
    changes
}
