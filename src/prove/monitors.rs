//! Formulas as gates and latches, which fail in just the cycles where `check` would find a violation.
//!
//! `derive` specifies the delays and monitors, and the engines' `Program` gives the rest.

use foldhash::HashMap;
use index_vec::IndexVec;
use itertools::Itertools;

use super::line::Line;
use crate::logic::{Arithmetic, Bit, Blaster, Gates, Word};
use crate::netlist::{Graph, Trit};
use crate::schema::{Formula, Monitor, SignalId, Source, Stream};
use crate::template::Watch;
use crate::trace::Signal;
use crate::value::Int;

/// The latches that one delayed value may take.
const MOST_DELAYED_BITS: usize = 1 << 16;

/// What goes wrong in here is the reason why a formula is unsupported.
type Built<T> = Result<T, String>;

/// A signal's or a monitor's value in the present cycle.
#[derive(Clone)]
pub struct Reading {
    pub word: Word,
    pub is_known: Bit,
}

/// A line's bits.
#[derive(Clone)]
pub struct Checks {
    /// For each member, where `check` would find it violated.
    pub failures: Vec<Bit>,
    /// The same, but also in reset and whatever `--when` says. These make stronger hypotheses.
    pub falsehoods: Vec<Bit>,
    /// Where it is tested with its guard true.
    pub fires: Bit,
}

/// `inorder` follows one value from its put to its get. A free input picks which, so all are covered.
#[derive(Clone)]
pub struct Queue {
    /// The puts less the gets.
    pub pending: Word,
    pub is_following: Bit,
    /// The gets that must come before its own.
    pub ahead: Word,
    pub value: Reading,
}

/// A `times`.
pub struct Counter {
    pub count: Word,
    pub event: Bit,
}

/// The monitors' state, which lemmas speak of.
#[derive(Default)]
pub struct State {
    pub flags: Vec<Bit>,
    pub counters: Vec<Counter>,
    /// The positions of counters that one formula reads together, and of those that a guard reads.
    pub compared: Vec<[usize; 2]>,
    pub guarding: Vec<usize>,
    pub queues: Vec<Queue>,
}

pub struct Monitors {
    blaster: Blaster<Graph>,
    signals: IndexVec<SignalId, Built<Reading>>,
    /// True out of reset, and true where lines are tested.
    live: Bit,
    tested: Bit,
    counter_bits: usize,
    outputs: HashMap<Stream, Reading>,
    counters: HashMap<Trit, Reading>,
    state: State,
}

impl Reading {
    pub fn of(graph: &mut Graph, signal: &Signal, bits: &[Trit]) -> Self {
        let sign = (!signal.signed).then(|| graph.constant(false));
        Self {
            word: Word::new(bits.iter().map(|bit| bit.value).chain(sign)),
            is_known: !Trit::any_unknown(graph, bits),
        }
    }
}

impl Monitors {
    /// Until [`Monitors::choose_instants`], no cycle is in reset and lines are tested in all.
    pub fn new(graph: Graph, signals: IndexVec<SignalId, Built<Reading>>, counter_bits: usize) -> Self {
        let always = graph.constant(true);
        let mut blaster = Blaster::default();
        blaster.circuit = graph;
        Self {
            blaster,
            signals,
            live: always,
            tested: always,
            counter_bits,
            outputs: HashMap::default(),
            counters: HashMap::default(),
            state: State::default(),
        }
    }

    pub fn graph(&mut self) -> &mut Graph {
        &mut self.blaster.circuit
    }

    pub fn finish(self) -> (Graph, State) {
        (self.blaster.circuit, self.state)
    }

    /// It comes before anything that has a monitor.
    pub fn set_live(&mut self, live: Bit) {
        self.live = live;
        self.tested = live;
        let follows = self.history(1);
        self.state.flags.extend([live, follows]);
    }

    pub fn choose_instants(&mut self, chosen: Bit) {
        self.tested = self.blaster.circuit.and(self.live, chosen);
    }

    /// A formula that is known, and has the `wanted` value.
    pub fn is(&mut self, formula: &Formula, wanted: bool) -> Built<Bit> {
        require_exact(formula, false)?;
        let truth = self.truth(formula)?;
        Ok((if wanted { truth } else { !truth }).is_high(self.graph()))
    }

    /// Where any member is violated. Unlike [`Monitors::checks`], it misses none in any run.
    pub fn violation(&mut self, line: &Line) -> Built<Bit> {
        line.members.iter().try_for_each(|member| require_exact(member, false))?;
        let failures = self.checks(line)?.failures;
        Ok(self.graph().any(failures))
    }

    pub fn checks(&mut self, line: &Line) -> Built<Checks> {
        if line.members.is_empty() {
            return Err("it belongs to another clock".into());
        }
        line.members.iter().try_for_each(|member| require_exact(member, true))?;
        let truths: Vec<Trit> = line.members.iter().map(|member| self.truth(member)).collect::<Built<_>>()?;
        let guard = line.guard.as_ref().map(|guard| self.truth(guard)).transpose()?;
        for member in &line.members {
            let counters = self.counters_in(member);
            self.state.compared.extend(counters.into_iter().array_combinations::<2>());
        }
        let guarding = line.guard.iter().flat_map(|guard| self.counters_in(guard)).collect_vec();
        self.state.guarding.extend(guarding);
        let tested = self.tested;
        let graph = self.graph();
        let falsehoods: Vec<Bit> = truths.iter().map(|&truth| (!truth).is_high(graph)).collect();
        let failures = falsehoods.iter().map(|&is_false| graph.and(is_false, tested)).collect();
        let is_known = graph.any(truths.iter().map(|truth| !truth.unknown));
        let is_triggered = guard.map(|guard| guard.is_high(graph));
        Ok(Checks {
            failures,
            falsehoods,
            fires: graph.all([tested, is_known].into_iter().chain(is_triggered)),
        })
    }

    /// The positions of those that it reads, once it is built.
    fn counters_in(&self, formula: &Formula) -> Vec<usize> {
        let outputs = formula.sources.iter().filter_map(|source| self.outputs.get(&source.stream));
        let position = |output: &Reading| {
            self.state.counters.iter().position(|counter| counter.count.bit(0) == output.word.bit(0))
        };
        outputs.filter_map(position).unique().collect()
    }

    fn truth(&mut self, formula: &Formula) -> Built<Trit> {
        let readings: Vec<Reading> =
            formula.sources.iter().map(|source| self.read(source)).collect::<Built<_>>()?;
        let typed = readings.iter().zip(&formula.program.inputs);
        let inputs: Vec<_> =
            typed.map(|(reading, &kind)| self.blaster.total(reading.word.clone(), kind)).collect();
        let before = self.blaster.approximations;
        let value = self.blaster.holds(&formula.program, &inputs, &formula.parameters);
        if self.blaster.approximations > before {
            return Err("it has arithmetic on reals, or on numbers too wide for gates".into());
        }
        Ok(Trit { value, unknown: !self.graph().all(readings.iter().map(|reading| reading.is_known)) })
    }

    /// False, and not unknown, where it would look back past a reset.
    fn condition(&mut self, formula: &Formula) -> Built<Trit> {
        let truth = self.truth(formula)?;
        let has_history = self.history(formula.depth());
        let graph = self.graph();
        Ok(Trit { value: truth.is_high(graph), unknown: graph.and(truth.unknown, has_history) })
    }

    /// Whether so many cycles before this one were all out of reset.
    fn history(&mut self, depth: usize) -> Bit {
        let live = self.live;
        let graph = self.graph();
        (0..depth).fold(graph.constant(true), |history, _| {
            let longer = graph.and(history, live);
            graph.delayed(longer)
        })
    }

    fn read(&mut self, source: &Source) -> Built<Reading> {
        let Reading { word, is_known } = match (&source.stream, self.outputs.get(&source.stream)) {
            (&Stream::Signal(signal), _) => self.signals[signal].clone()?,
            (_, Some(output)) => output.clone(),
            (Stream::Monitor(monitor), None) => {
                let output = self.watch(monitor)?;
                self.outputs.entry(source.stream.clone()).or_insert(output).clone()
            }
        };
        if word.len().saturating_mul(source.delay) > MOST_DELAYED_BITS {
            return Err("it looks back too far".into());
        }
        let has_history = self.history(source.delay);
        let graph = self.graph();
        // What a latch holds before it is filled does not matter, so a constant needs none.
        let mut delayed = |bit: Bit| {
            (0..source.delay)
                .fold(bit, |bit, _| if graph.value(bit).is_some() { bit } else { graph.delayed(bit) })
        };
        let word = Word::new((0..word.len()).map(|position| delayed(word.bit(position))));
        let was_known = !delayed(!is_known);
        Ok(Reading { word, is_known: graph.and(was_known, has_history) })
    }

    fn watch(&mut self, monitor: &Monitor) -> Built<Reading> {
        let args = &monitor.args;
        let flag = match monitor.watch {
            Watch::Times => return self.condition(&args[0]).map(|event| self.times(event)),
            Watch::Last => return self.last(&args[0].sources[0], &args[1]),
            Watch::Oldest => return self.oldest(&args[0].sources[0], &args[1], &args[2]),
            Watch::Within(span) => self.within(span, &args[0])?,
            Watch::Known => {
                let are_known = args[0].sources.iter().map(|source| Ok(self.read(source)?.is_known));
                let are_known: Vec<Bit> = are_known.collect::<Built<_>>()?;
                let value = self.graph().all(are_known);
                Trit::known(self.graph(), value)
            }
            Watch::AfterReset => {
                let follows = self.history(1);
                Trit::known(self.graph(), !follows)
            }
            Watch::Gated => {
                let gate = self.condition(&args[0])?;
                let body = self.truth(&args[1])?;
                let graph = self.graph();
                let passed = Trit::pick(graph, gate.value, body, Trit::constant(graph, true));
                Trit { unknown: graph.or(passed.unknown, gate.unknown), ..passed }
            }
        };
        Ok(Reading { word: self.graph().word_of_bit(flag.value), is_known: !flag.unknown })
    }

    /// Latches that start as 0, with a sign that stays so.
    fn register(&mut self, bits: usize) -> Word {
        let graph = self.graph();
        let sign = graph.constant(false);
        Word::new((0..bits).map(|_| graph.latch(Some(false))).chain([sign]))
    }

    /// Latches for whatever `word` may be.
    fn register_like(&mut self, word: &Word) -> Word {
        let graph = self.graph();
        let bits = (0..word.len()).map(|position| word.bit(position));
        Word::new(bits.map(|bit| if graph.value(bit).is_some() { bit } else { graph.latch(Some(false)) }))
    }

    fn flag(&mut self) -> Bit {
        let flag = self.graph().latch(Some(false));
        self.state.flags.push(flag);
        flag
    }

    /// A reset clears it.
    fn drive(&mut self, register: &Word, next: &Word) {
        (0..register.len()).for_each(|position| self.drive_bit(register.bit(position), next.bit(position)));
    }

    fn drive_bit(&mut self, latch: Bit, next: Bit) {
        let next = self.blaster.circuit.and(next, self.live);
        self.graph().drive(latch, next);
    }

    fn times(&mut self, event: Trit) -> Reading {
        if let Some(counter) = self.counters.get(&event) {
            return counter.clone();
        }
        let count = self.register(self.counter_bits);
        let step = self.graph().word_of_bit(event.value);
        let next = self.graph().sum(&count, &step);
        self.drive(&count, &next);
        let is_lost = self.flag();
        let stays_lost = self.graph().or(is_lost, event.unknown);
        self.drive_bit(is_lost, stays_lost);
        self.state.counters.push(Counter { count: count.clone(), event: event.value });
        self.counters.entry(event).or_insert(Reading { word: count, is_known: !is_lost }).clone()
    }

    fn last(&mut self, source: &Source, capture: &Formula) -> Built<Reading> {
        let value = self.read(source)?;
        let capture = self.condition(capture)?;
        let held = Reading { word: self.register_like(&value.word), is_known: self.flag() };
        let graph = self.graph();
        let word = graph.select_word(capture.value, &value.word, &held.word);
        let is_kept = graph.and(held.is_known, !capture.unknown);
        let is_known = graph.select(capture.value, value.is_known, is_kept);
        self.drive(&held.word, &word);
        self.drive_bit(held.is_known, is_known);
        Ok(held)
    }

    /// It is unknown unless it is the value that is followed, or there is none to get. `inorder` asks the counts
    /// itself, so it is skipped where they are unknown, and false where nothing is pending.
    fn oldest(&mut self, source: &Source, put: &Formula, get: &Formula) -> Built<Reading> {
        let value = self.read(source)?;
        let put = self.condition(put)?;
        let get = self.condition(get)?;
        let puts = self.times(put).word;
        let gets = self.times(get).word;
        let queue = Queue {
            pending: self.graph().difference(&puts, &gets),
            is_following: self.flag(),
            ahead: self.register(self.counter_bits),
            value: Reading { word: self.register_like(&value.word), is_known: self.flag() },
        };

        let graph = self.graph();
        let is_picked = graph.input();
        let starts = graph.all([is_picked, put.value, !queue.pending.sign()]);
        let follows = graph.or(queue.is_following, starts);
        let ahead = graph.select_word(queue.is_following, &queue.ahead, &queue.pending);
        let word = graph.select_word(queue.is_following, &queue.value.word, &value.word);
        let is_known = graph.select(queue.is_following, queue.value.is_known, value.is_known);
        let is_first = graph.equal(&ahead, &graph.word_of(&Int::ZERO));
        let available = graph.sum(&queue.pending, &graph.word_of_bit(put.value));
        let has_any = graph.less(&graph.word_of(&Int::ZERO), &available);
        let is_next = graph.all([follows, is_first, is_known]);
        let output = Reading { word, is_known: graph.or(is_next, !has_any) };

        let leaves = graph.and(is_first, get.value);
        let stays = graph.and(follows, !leaves);
        let nearer = graph.difference(&ahead, &graph.word_of_bit(get.value));
        self.drive_bit(queue.is_following, stays);
        self.drive(&queue.ahead, &nearer);
        self.drive(&queue.value.word, &output.word);
        self.drive_bit(queue.value.is_known, is_known);
        self.state.queues.push(queue);
        Ok(output)
    }

    fn within(&mut self, span: usize, event: &Formula) -> Built<Trit> {
        let event = self.truth(event)?;
        let is_true = event.is_high(self.graph());
        let value = self.lately(is_true, span);
        let was_unknown = self.lately(event.unknown, span);
        let has_history = self.history(span);
        Ok(Trit { value, unknown: self.graph().or(was_unknown, !has_history) })
    }

    /// Whether `bit` is true now, or was within so many cycles.
    fn lately(&mut self, bit: Bit, span: usize) -> Bit {
        if span == 0 || self.graph().value(bit).is_some() {
            return bit;
        }
        let left = self.register(span.ilog2() as usize + 1);
        let graph = self.graph();
        let is_running = !graph.equal(&left, &graph.word_of(&Int::ZERO));
        let less = graph.difference(&left, &graph.word_of_bit(is_running));
        let next = graph.select_word(bit, &graph.word_of(&span.into()), &less);
        self.drive(&left, &next);
        self.state.flags.push(is_running);
        self.graph().or(bit, is_running)
    }
}

/// In any one run, an `inorder` is unknown for the values that it does not follow. That does no harm only where
/// an unknown skips the test, which is where `may_skip`.
fn require_exact(formula: &Formula, may_skip: bool) -> Built<()> {
    for source in &formula.sources {
        let Some(monitor) = source.stream.monitor() else { continue };
        let may_skip = may_skip && source.delay == 0;
        if monitor.watch == Watch::Oldest && !may_skip {
            return Err(
                "`inorder` is modelled only in a line to prove, and outside `past` and other monitors".into(),
            );
        }
        for (position, arg) in monitor.args.iter().enumerate() {
            require_exact(arg, may_skip && monitor.watch == Watch::Gated && position == 1)?;
        }
    }
    Ok(())
}
