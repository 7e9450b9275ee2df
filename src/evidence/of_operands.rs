//! The failures that come of moving one signal in time against the others, among the instants at
//! which a formula is tested. That keeps the signal's own habits and breaks its ties.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use fastrand::Rng;
use foldhash::HashMap;
use itertools::Itertools;
use smallvec::SmallVec;

use super::of_guard::occasions;
use super::{Evidence, THRESHOLD, runs, scatter};
use crate::candidate::Candidate;
use crate::engine::cpu::Machine;
use crate::error::Result;
use crate::search::Finding;
use crate::template::{Binary, Comparison, Fit, Goal, Lowered, Op, Program};
use crate::trace::{Column, ColumnId};
use crate::value::{Kind, Value};
use crate::view::{Bound, Signals, View};
use crate::{bits, parallel};

/// How far signals are moved, as shares of the window: irrational, so that no period lines up.
const MOVES: [f64; 3] = [0.381_966, 0.732_051, 0.141_593];
/// The windows that are tried in turn, until one shows enough failures to scale up from.
const WINDOWS: [usize; 3] = [256, 4096, usize::MAX];
const WHOLE: usize = WINDOWS.len() - 1;
const STRETCHES: usize = 8;
const ENOUGH: u64 = 16;
/// Random values for a formula of one signal.
const DRAWS: usize = 512;
/// A bound or a member of a set that was met less often than this may just be the rarest seen so far.
const MEETINGS: f64 = 5.0;
/// Fewer runs of instants than this are copied whole.
const FEW_RUNS: usize = 16;
/// A larger lane is made anew each time, to bound memory.
const KEPT_BYTES: usize = 32 << 10;
/// Findings in one task, at most.
const SHARE: usize = 1024;

/// A column at the instants of a window, and where it changes.
struct Lane {
    values: Arc<Column>,
    changes: OnceCell<Vec<u64>>,
    moved: [OnceCell<Box<Lane>>; MOVES.len()],
}

impl Lane {
    fn new(values: Arc<Column>) -> Self {
        Self { values, changes: OnceCell::new(), moved: Default::default() }
    }

    fn changes(&self) -> &[u64] {
        self.changes.get_or_init(|| self.values.changes())
    }

    fn moved(&self, way: usize) -> &Self {
        self.moved[way].get_or_init(|| {
            let (values, len) = (&*self.values, self.values.len());
            let offset = (MOVES[way] * len as f64) as usize;
            Box::new(Self::new(Arc::new(Column::join(&[(values, offset..len), (values, 0..offset)]))))
        })
    }

    fn is_constant(&self) -> bool {
        self.values.summary().constant().is_some()
    }
}

/// The instants at which some findings are tested, and windows on them.
struct Trial<'a> {
    evidence: &'a Evidence<'a>,
    tested: Vec<u64>,
    count: usize,
    windows: [OnceCell<Vec<usize>>; WINDOWS.len()],
    lanes: RefCell<HashMap<(usize, ColumnId), Rc<Lane>>>,
}

/// `findings` are over leaders.
pub fn weigh(evidence: &Evidence<'_>, findings: &[&Finding]) -> Result<Vec<f64>> {
    let Evidence { space, guards, masks, .. } = evidence;
    let alike = runs(findings, |finding| {
        let guard = guards.of(finding.dictionary as usize).map(|guarded| {
            let flags = guarded.guard.operands.iter().map(|operand| finding.signals[operand.variable]);
            (guarded.number, flags.collect::<Signals>())
        });
        (guard, masks.set(space.bind(finding).columns))
    });
    let shares = alike.iter().flat_map(|run| run.chunks(SHARE)).collect_vec();
    let machines = || (Machine::new(guards.excerpt), (usize::MAX, Machine::of_kinds(&[])));
    let found = parallel::in_order(shares.len(), machines, |(whole, (latest, machine)), share| {
        let tested = evidence.tested(whole, findings[shares[share][0]])?;
        let count = bits::count(&tested) as usize;
        let trial = Trial { evidence, tested, count, windows: Default::default(), lanes: RefCell::default() };
        let weigh = |&at: &usize| {
            let (finding, dictionary) = (findings[at], findings[at].dictionary as usize);
            let formula = &space.dictionary(finding).typed.formula;
            let body = guards.of(dictionary).map_or(formula, |guarded| &guarded.body);
            if std::mem::replace(latest, dictionary) != dictionary {
                *machine = Machine::of_kinds(&body.program.inputs);
            }
            Ok((at, trial.score(machine, body, finding)?))
        };
        shares[share].iter().map(weigh).collect()
    })?;
    Ok(scatter(findings.len(), found))
}

impl Trial<'_> {
    fn score(&self, machine: &mut Machine<'_>, body: &Lowered, finding: &Finding) -> Result<f64> {
        let Evidence { space, guards, can_equate, .. } = self.evidence;
        let (bound, program) = (space.view.bind(body, &finding.signals, &finding.constants), &body.program);
        let (typed, count) = (&space.dictionary(finding).typed, self.count as f64);
        let is_guarded = guards.of(finding.dictionary as usize).is_some();
        if self.count == 0 {
            return Ok(0.0);
        }
        if let (false, &[column]) = (is_guarded, &bound.columns[..])
            && space.view.table.summary(column).constant().is_some()
        {
            // Nothing moves, so chance has no say. A constant that lasts is still worth knowing.
            return Ok((count / 2.0).min(THRESHOLD));
        }
        let mut score = f64::INFINITY;
        if let Some(fit) =
            typed.fit.as_ref().filter(|fit| matches!(fit.goal, Goal::AtMost | Goal::AtLeast | Goal::Set))
        {
            score = self.meetings(finding, fit, &bound)? * THRESHOLD / MEETINGS;
        }
        if let [column] = bound.columns[..] {
            if is_guarded {
                return Ok(score);
            }
            let chance = chance_of_failing(space.view, finding.signals[0], program, &bound.parameters);
            return Ok(score.min(chance * bits::count(self.lane(WHOLE, column)?.changes()) as f64));
        }
        let lanes = self.lanes(0, &bound)?;
        if self.has_idle_flag(program, &bound)?
            || is_refuted(machine, program, &bound.parameters, &lanes)
            || *can_equate && self.restates_equality(program, &bound)?
        {
            return Ok(0.0);
        }
        // A formula of one signal at several instants has those moved against each other.
        let is_of_one = body.only_variable().is_some();
        let group = |input: usize| if is_of_one { input } else { body.operands[input].variable };
        let groups = (0..bound.columns.len()).map(group).dedup().collect_vec();
        // Formulas of several numbers are legion, and what is rare in them is not worth a pass each.
        let is_legion = typed.formula.operands.len() >= 3 && !program.inputs.contains(&Kind::Boolean);
        let is_busy = bits::count(&changes(lanes.iter().map(|lane| &**lane))) >= 4 * ENOUGH;
        let last = if is_legion { usize::from(!is_guarded || !is_busy || groups.len() < 3) } else { WHOLE };
        if last == 0 && lanes.iter().any(|lane| lane.is_constant()) {
            return Ok(0.0);
        }
        for &moved in &groups[..if groups.len() == 2 { 1 } else { groups.len() }] {
            if score >= THRESHOLD {
                score = score.min(self.harm(machine, program, &bound, last, |input| group(input) == moved)?);
            }
        }
        Ok(score)
    }

    /// The failures over all tested instants when some inputs are moved, judged on windows up to `last`.
    fn harm(
        &self,
        machine: &mut Machine<'_>,
        program: &Program,
        bound: &Bound,
        last: usize,
        is_moved: impl Fn(usize) -> bool,
    ) -> Result<f64> {
        let mut window = 0;
        loop {
            let (lanes, len) = (self.lanes(window, bound)?, WINDOWS[window].min(self.count));
            let is_last = window == last || len == self.count;
            let (mut failures, mut tries) = (0, 0);
            let is_idle =
                (0..lanes.len()).filter(|&input| is_moved(input)).all(|input| lanes[input].is_constant());
            while !is_idle && failures < 4 * ENOUGH && tries < if is_last { MOVES.len() } else { 1 } {
                let lanes = lanes.iter().enumerate();
                let lanes =
                    lanes.map(|(input, lane)| if is_moved(input) { lane.moved(tries) } else { &**lane });
                failures += fresh_failures(machine, program, &bound.parameters, &lanes.collect_vec());
                tries += 1;
                if failures == 0 && len >= WINDOWS[0] && last != WHOLE {
                    break;
                }
            }
            if is_last || failures >= ENOUGH {
                return Ok(failures as f64 / tries.max(1) as f64 * self.count as f64 / len as f64);
            }
            window += 1;
        }
    }

    /// Whether some flag has one value wherever the formula is tested.
    fn has_idle_flag(&self, program: &Program, bound: &Bound) -> Result<bool> {
        for (&column, _) in
            bound.columns.iter().zip(&program.inputs).filter(|(_, kind)| **kind == Kind::Boolean)
        {
            let flag = self.evidence.guards.excerpt.blocks[0].chunks[column as usize].load()?;
            let ones = bits::count_both(bytemuck::cast_slice(flag.values().bytes()), &self.tested);
            if ones == 0 || ones == self.count as u64 {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether the first number just equals another, as `u == max(v, w)` does while `v` always wins.
    fn restates_equality(&self, program: &Program, bound: &Bound) -> Result<bool> {
        let is_equality =
            matches!(program.nodes[program.root()].op, Op::Binary(Binary::Compare(Comparison::Equal), ..));
        let mut numbers =
            bound.columns.iter().zip(&program.inputs).filter(|(_, kind)| **kind == Kind::Integer);
        let Some((&first, _)) = numbers.next().filter(|_| !is_equality || program.nodes.len() > 3) else {
            return Ok(false);
        };
        for (&other, _) in numbers {
            let are_equal = |window| -> Result<bool> {
                Ok(self.lane(window, first)?.values == self.lane(window, other)?.values)
            };
            if are_equal(0)? && are_equal(1)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// How often the term arrived at the rarest of the mined values.
    fn meetings(&self, finding: &Finding, fit: &Fit, body: &Bound) -> Result<f64> {
        let mut program = (*fit.lowered.program).clone();
        let mut bound = self.evidence.space.view.bind(&fit.lowered, &finding.signals, &[]);
        program.push(Op::Parameter(bound.parameters.len()), fit.kind);
        program.push(
            Op::Binary(Binary::Compare(Comparison::Equal), fit.terms[0], program.root()),
            Kind::Boolean,
        );
        if let Some(guard) = fit.guard {
            program.push(Op::Binary(Binary::And, guard, program.root()), Kind::Boolean);
        }
        let (lanes, mut machine) = (self.lanes(WHOLE, &bound)?, Machine::of_kinds(&program.inputs));
        // It arrives anew if it was elsewhere in between, though the guard was off then.
        let fresh = occasions(&self.tested, &self.evidence.any_changes(body.columns.iter().copied()));
        let fresh = bits::collect(bits::ones(self.tested.iter().copied()).map(|at| bits::get(&fresh, at)));
        let met = |value: &Value| {
            bound.parameters.push(value.clone());
            run(&mut machine, &program, &bound.parameters, lanes.iter().map(|lane| lane.values.clone()));
            let mut met = fresh.clone();
            machine.retain(program.root(), true, &mut met);
            bound.parameters.pop();
            bits::count(&met)
        };
        Ok(finding.constants.iter().map(met).min().unwrap_or(0) as f64)
    }

    fn lanes(&self, window: usize, bound: &Bound) -> Result<Vec<Rc<Lane>>> {
        bound.columns.iter().map(|&column| self.lane(window, column)).collect()
    }

    fn lane(&self, window: usize, column: ColumnId) -> Result<Rc<Lane>> {
        let count = self.count;
        let window = if WINDOWS[window] >= count { WHOLE } else { window };
        if let Some(lane) = self.lanes.borrow().get(&(window, column)) {
            return Ok(lane.clone());
        }
        let instants = || {
            let (stretches, length) =
                if window == WHOLE { (1, count) } else { (STRETCHES, WINDOWS[window] / STRETCHES) };
            let starts = (0..stretches).map(|index| index * (count - length) / (STRETCHES - 1));
            bits::select(&self.tested, starts.map(|start| start..start + length))
        };
        let mut values = self.evidence.guards.excerpt.blocks[0].chunks[column as usize].load()?;
        if window != WHOLE || count < values.len() {
            let runs = bits::runs(&self.tested).take(if window == WHOLE { FEW_RUNS } else { 0 });
            let runs = runs.map(|run| (&*values, run)).collect_vec();
            values = Arc::new(match runs.len() {
                1..FEW_RUNS => Column::join(&runs),
                _ => values.pick_known(self.windows[window].get_or_init(instants)),
            });
        }
        let is_small = values.values().bytes().len() <= KEPT_BYTES;
        let lane = Rc::new(Lane::new(values));
        self.lanes.borrow_mut().extend(is_small.then(|| ((window, column), lane.clone())));
        Ok(lane)
    }
}

/// The instants at which any of the lanes changes.
fn changes<'a>(lanes: impl Iterator<Item = &'a Lane> + Clone) -> Vec<u64> {
    bits::union(lanes.clone().next().map_or(0, |lane| lane.values.len()), lanes.map(Lane::changes))
}

fn run(
    machine: &mut Machine<'_>,
    program: &Program,
    parameters: &[Value],
    lanes: impl Iterator<Item = Arc<Column>>,
) {
    let columns: SmallVec<[ColumnId; 6]> = (0..program.inputs.len() as ColumnId).collect();
    machine.take_up(lanes);
    machine.run(program, Candidate { columns: &columns, parameters });
}

/// The sieve lets many false formulas through when their result has few bits.
fn is_refuted(
    machine: &mut Machine<'_>,
    program: &Program,
    parameters: &[Value],
    lanes: &[Rc<Lane>],
) -> bool {
    run(machine, program, parameters, lanes.iter().map(|lane| lane.values.clone()));
    let mut failures = bits::full(lanes[0].values.len());
    machine.retain(program.root(), false, &mut failures);
    bits::first(&failures).is_some()
}

/// At how many of the instants where some lane changes the program is false.
fn fresh_failures(
    machine: &mut Machine<'_>,
    program: &Program,
    parameters: &[Value],
    lanes: &[&Lane],
) -> u64 {
    run(machine, program, parameters, lanes.iter().map(|lane| lane.values.clone()));
    let mut found = changes(lanes.iter().copied());
    machine.retain(program.root(), false, &mut found);
    bits::count(&found)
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
