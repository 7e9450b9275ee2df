//! The design, once it is tied to the dump and has been seen to behave as the dump does.

use foldhash::HashSet;
use index_vec::IndexVec;
use itertools::Itertools;

use super::dump::{Comparison, Drive, Dump};
use super::wiring::Wiring;
use crate::derive::View;
use crate::error::Result;
use crate::logic::Bit;
use crate::netlist::{Deadline, Design, Netlist, Plan, Style, Trit, index};
use crate::progress::Progress;
use crate::schema::{Formula, Schema, SignalId};
use crate::template::Template;
use crate::traces::Recording;

/// A larger memory gets no latches, and a proof takes it to give any value.
pub const MEMORY_BITS: usize = 4096;
/// Of the time that is left, what the comparison with the dump may take.
const COMPARISON_SHARE: f64 = 0.2;

/// What the list's options and the user's flags say of runs.
#[derive(Clone, Copy)]
pub struct Meaning<'a> {
    pub scope: &'a str,
    pub reads_unknown_as_zero: bool,
    /// The fewest cycles that a reset lasts.
    pub reset_cycles: usize,
}

pub struct Subject<'a> {
    pub recording: Recording<'a>,
    pub schema: &'a Schema,
    pub meaning: Meaning<'a>,
    pub reset: Option<Formula>,
    pub when: Option<Formula>,
    pub plan: Plan<'a>,
    pub wiring: Wiring,
    pub drive: Drive,
    pub comparison: Comparison,
    /// For each signal, whether it answers to an input other than the reset within one cycle.
    pub follows_inputs: IndexVec<SignalId, bool>,
}

impl<'a> Subject<'a> {
    /// The `named` signals are those of the formulas.
    pub fn new(
        netlist: &'a Netlist,
        recording: Recording<'a>,
        view: &View,
        meaning: Meaning<'a>,
        named: impl Iterator<Item = SignalId>,
        deadline: &Deadline,
        progress: &Progress,
    ) -> Result<Self> {
        let schema = &**recording.schema;
        let formula =
            |condition: &Option<Template>| condition.as_ref().map(|own| Formula::of(own, schema)).transpose();
        let reset = formula(&recording.conditions.reset)?;
        let when = formula(&recording.conditions.when)?;
        let of_conditions = reset.iter().chain(&when).flat_map(Formula::signals).collect_vec();
        let of_reset = reset.iter().flat_map(Formula::signals).collect_vec();

        let mut wiring = Wiring::new(netlist, schema, meaning.scope)?;
        let plan = wiring.plan(netlist, schema, view.recorded(), named.chain(of_conditions))?;
        of_reset.iter().try_for_each(|&signal| wiring.find_outside(signal, schema, view.recorded()))?;

        let style = Style {
            clock: wiring.clock.as_ref(),
            covers_hardware: false,
            memory_bits: MEMORY_BITS,
            may_be_unknown: &|_| true,
        };
        let mut design = Design::new(&plan, &style)?;
        let inputs = wiring.inputs.iter().map(|input| design.get(&input.nets)).collect_vec();
        let signals = wiring.signals_in(&mut design, schema);
        let dump = Dump::new(view, schema, &wiring, reset.as_ref())?;
        let comparison = dump.compare(
            &design,
            netlist.has_two_state_types,
            &inputs,
            &signals,
            &deadline.share(COMPARISON_SHARE),
            progress,
        )?;

        let reset_bits = of_reset.iter().flat_map(|&signal| signals[signal].iter().flatten());
        let reset_cone = design.graph.present_cone(reset_bits.map(|trit| trit.value));
        let is_reset =
            |bits: &Vec<Trit>| bits.iter().any(|bit| reset_cone.binary_search(&index(bit.value)).is_ok());
        let drive = dump.drive(inputs.iter().map(is_reset).collect())?;

        let free = inputs.iter().filter(|bits| !is_reset(bits)).flatten().map(|trit| trit.value);
        // What a large memory gives may follow its address, which the graph does not show.
        let free = free.chain(design.memories.iter().flat_map(|memory| memory.unknown_reads()));
        let follows_inputs = following(&design, &signals, free);
        Ok(Self { recording, schema, meaning, reset, when, plan, wiring, drive, comparison, follows_inputs })
    }

    /// What the user should know of the dump, which has so many instants.
    pub fn warnings(&self, instants: u64) -> Vec<String> {
        let compared = self.comparison.instants;
        let partly =
            format!("the model was held against the first {compared} of the dump's {instants} instants");
        let unreset = match self.reset {
            None => "there is no --reset, so runs start from the design's initial values, with any inputs",
            Some(_) => "the dump does not start with a reset through an input, so runs need not either",
        };
        let is_stateful = self.plan.clock.is_some();
        let abridged = "Yosys cannot read the code under `translate_off`, so the proofs leave it out";
        let warnings = [
            (compared < instants, partly),
            (is_stateful && !self.drive.starts_in_reset, unreset.into()),
            (self.plan.netlist.is_abridged, abridged.into()),
        ];
        warnings.into_iter().filter(|(applies, _)| *applies).map(|(_, warning)| warning).collect()
    }
}

/// For each signal, whether some bit of it reads one of the `free` bits within one cycle.
fn following(
    design: &Design,
    signals: &IndexVec<SignalId, Result<Vec<Trit>, String>>,
    free: impl Iterator<Item = Bit>,
) -> IndexVec<SignalId, bool> {
    let free: HashSet<usize> = free.map(index).collect();
    let mut follows = Vec::new();
    for (position, node) in design.graph.nodes().iter().enumerate() {
        follows.push(free.contains(&position) || node.operands().into_iter().any(|bit| follows[index(bit)]));
    }
    let has_any = |bits: &Vec<Trit>| bits.iter().flat_map(|trit| trit.rails()).any(|bit| follows[index(bit)]);
    signals.iter().map(|bits| bits.as_ref().is_ok_and(has_any)).collect()
}
