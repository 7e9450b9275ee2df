//! The design, its environment and the lines, all in one graph.

use foldhash::HashSet;
use index_vec::IndexVec;
use itertools::Itertools;

use super::dump::{Agreement, UnknownWhen};
use super::line::Line;
use super::monitors::{Checks, Monitors, Reading, State};
use super::subject::{MEMORY_BITS, Subject};
use super::xors::XorNetwork;
use crate::error::{Error, Result};
use crate::logic::{Bit, COUNT_BITS, Gates};
use crate::netlist::{Design, Graph, Net, Style, Trit};
use crate::schema::SignalId;

/// A register of at most so many bits is taken to control the design, and not to hold its data.
pub const NARROW_BITS: usize = 8;
/// Enough for the longest run that is searched.
const SEARCH_COUNT_BITS: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// It has only runs that a Verilog simulator would give, from inputs that are known.
    Search,
    /// It has those, and all that hardware or a two-state simulator may do with what Verilog leaves unknown.
    Proof,
}

pub struct Model {
    pub design: Design,
    /// The bits of each input.
    pub inputs: Vec<Vec<Trit>>,
    pub signals: IndexVec<SignalId, Result<Vec<Trit>, String>>,
    /// A latch that is false in the first cycle alone.
    pub started: Bit,
    pub in_reset: Bit,
    /// It depends on latches alone.
    pub must_reset: Bit,
    /// For each assumption, where it is violated.
    pub violations: Vec<Bit>,
    /// Whether the run has kept every rule, up to and in this cycle.
    pub is_legal: Bit,
    /// Inputs of the graph that are true in every cycle.
    pub pinned: Vec<Bit>,
    /// For each line, its bits or why it is unsupported.
    pub checks: Vec<Result<Checks, String>>,
    pub monitors: State,
    /// Only a model for proofs has any.
    pub xor_networks: Vec<XorNetwork>,
}

impl Model {
    pub fn new(
        subject: &Subject<'_>,
        purpose: Purpose,
        assumptions: &[Line],
        lines: &[Line],
    ) -> Result<Self> {
        let Subject { wiring, drive, schema, .. } = subject;
        let is_proof = purpose == Purpose::Proof;
        let vague = wiring
            .inputs
            .iter()
            .zip(&drive.unknowns)
            .filter(|(_, own)| is_proof && **own != UnknownWhen::Never);
        let vague: HashSet<Net> = vague.flat_map(|(input, _)| input.nets.iter().copied()).collect();
        let style = Style {
            clock: wiring.clock.as_ref(),
            covers_hardware: is_proof,
            memory_bits: MEMORY_BITS,
            may_be_unknown: &|net| vague.contains(&net),
        };
        let mut design = Design::new(&subject.plan, &style)?;
        let inputs = wiring.inputs.iter().map(|input| design.get(&input.nets)).collect_vec();
        let signals = wiring.signals_in(&mut design, schema);

        let readings =
            signals.indices().map(|id| reading(subject, &mut design, id, signals[id].as_ref()?)).collect();
        let counter_bits = if is_proof { COUNT_BITS } else { SEARCH_COUNT_BITS };
        let mut monitors = Monitors::new(std::mem::take(&mut design.graph), readings, counter_bits);
        let unmodelled = |what: &str, cause: String| Error::new(format!("cannot model {what}: {cause}"));
        let live = match &subject.reset {
            Some(reset) => monitors.is(reset, false).map_err(|cause| unmodelled("--reset", cause))?,
            None => monitors.graph().constant(true),
        };
        monitors.set_live(live);
        if let Some(when) = &subject.when {
            let chosen = monitors.is(when, true).map_err(|cause| unmodelled("--when", cause))?;
            monitors.choose_instants(chosen);
        }
        let violation = |line: &Line| monitors.violation(line).map_err(|cause| unmodelled(&line.text, cause));
        let violations: Vec<Bit> = assumptions.iter().map(violation).try_collect()?;
        let checks = lines.iter().map(|line| monitors.checks(line)).collect();
        let (mut graph, monitors) = monitors.finish();

        let started = graph.delayed(graph.constant(true));
        let must_reset = must_reset(&mut graph, subject, started, live);
        let mut breaches = violations.clone();
        breaches.push(graph.and(must_reset, live));
        for (bits, _) in inputs.iter().zip(&drive.unknowns).filter(|(_, own)| **own == UnknownWhen::InReset) {
            let is_unknown = Trit::any_unknown(&mut graph, bits);
            breaches.push(graph.and(is_unknown, live));
        }
        // No simulation is long enough to fill a counter.
        breaches.extend(monitors.counters.iter().map(|counter| counter.count.bit(counter_bits - 1)));
        let was_broken = graph.latch(Some(false));
        let is_broken = graph.any(breaches.into_iter().chain([was_broken]));
        graph.drive(was_broken, is_broken);

        // A search knows nothing of what a large memory holds, and a replay then fills that in.
        let pinned =
            design.memories.iter().flat_map(|memory| memory.unknown_reads()).filter(|_| !is_proof).collect();
        let modelled = signals.iter().flatten().filter(|_| is_proof);
        let xor_networks = modelled.unique().filter_map(|bits| XorNetwork::of(&graph, bits)).collect();
        design.graph = graph;
        let is_legal = !is_broken;
        Ok(Self {
            design,
            inputs,
            signals,
            started,
            in_reset: !live,
            must_reset,
            violations,
            is_legal,
            pinned,
            checks,
            monitors,
            xor_networks,
        })
    }

    pub fn graph(&self) -> &Graph {
        &self.design.graph
    }
}

/// What `check` would read of a signal.
fn reading(
    subject: &Subject<'_>,
    design: &mut Design,
    id: SignalId,
    bits: &[Trit],
) -> Result<Reading, String> {
    let signal = &subject.schema.signals[id];
    let graph = &mut design.graph;
    let shows_hardware = match subject.comparison.agreement[id] {
        Agreement::Same => graph.constant(false),
        Agreement::DumpHasValue => design.is_hardware,
        Agreement::ModelHasValue => {
            return Err(format!(
                "the dump shows `{}` as unknown where the design gives it a value",
                signal.name
            ));
        }
    };
    let shown = |&bit: &Trit| {
        let bit = Trit { unknown: graph.and(bit.unknown, !shows_hardware), ..bit };
        if !subject.meaning.reads_unknown_as_zero {
            return bit;
        }
        let value = bit.is_high(graph);
        Trit::known(graph, value)
    };
    let bits = bits.iter().map(shown).collect_vec();
    Ok(Reading::of(graph, signal, &bits))
}

/// True in the first cycle if runs start with a reset, and until each reset has lasted long enough.
fn must_reset(graph: &mut Graph, subject: &Subject<'_>, started: Bit, live: Bit) -> Bit {
    let mut causes = vec![!started; usize::from(subject.drive.starts_in_reset)];
    let was_in_reset = graph.delayed(!live);
    let mut began = graph.and(!live, !was_in_reset);
    for _ in (1..subject.meaning.reset_cycles).filter(|_| subject.drive.in_reset.is_some()) {
        began = graph.delayed(began);
        causes.push(began);
    }
    graph.any(causes)
}
