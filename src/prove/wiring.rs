//! Where each of the dump's signals lies in the netlist.

use index_vec::IndexVec;
use itertools::Itertools;

use crate::error::{Result, bail};
use crate::netlist::{Clock, Design, Direction, Net, Netlist, Plan, Trit};
use crate::schema::{Schema, SignalId};
use crate::trace::{Edge, Shape, Signal, TOP, Table};
use crate::value::Kind;

#[derive(Clone)]
pub enum Place {
    /// From the low end.
    Nets(Vec<Net>),
    /// A flag outside the module, such as a testbench's reset, that the dump shows to drive this input.
    Outside { input: usize, is_opposite: bool },
    /// A word of a memory, by a name such as `slots[3]`.
    Word(String),
}

/// An input port, other than the clock.
pub struct Input {
    pub name: String,
    pub nets: Vec<Net>,
    /// For each net, the dump's signal and its bit.
    pub sources: Vec<(SignalId, usize)>,
}

pub struct Wiring {
    /// The instance's path, without Verilator's `TOP`.
    pub scope: String,
    /// The port that the dump is sampled on.
    pub clock: Option<Clock>,
    pub inputs: Vec<Input>,
    /// Where a signal has no place, why not.
    pub places: IndexVec<SignalId, Result<Place, String>>,
}

impl Wiring {
    pub fn new(netlist: &Netlist, schema: &Schema, scope: &str) -> Result<Self> {
        let scope = scope.strip_prefix(TOP).unwrap_or(scope).to_owned();
        let mut wiring = Self { scope, clock: None, inputs: Vec::new(), places: IndexVec::new() };
        wiring.places =
            schema.signals.iter().map(|signal| wiring.place(netlist, signal)).collect::<Result<_>>()?;
        Ok(wiring)
    }

    /// Plans the model of the `needed` signals and of as many others as can be, and finds its inputs in the dump.
    pub fn plan<'n>(
        &mut self,
        netlist: &'n Netlist,
        schema: &Schema,
        dump: &Table,
        needed: impl Iterator<Item = SignalId>,
    ) -> Result<Plan<'n>> {
        let needed = needed.flat_map(|signal| self.nets(signal)).copied().collect_vec();
        let welcome = self.places.indices().map(|signal| self.nets(signal)).collect_vec();
        let plan = Plan::new(netlist, &needed, &welcome)?;
        for (signal, place) in schema.signals.iter().zip(&mut self.places) {
            if matches!(place, Ok(Place::Nets(nets)) if !plan.covers(nets)) {
                *place = Err(format!("`{}` is a latch, or comes from logic that is refused", signal.name));
            }
        }

        self.clock = plan.clock.clone();
        let ports = netlist.ports.iter().filter(|(_, port)| port.direction == Direction::Input);
        for (name, port) in ports {
            let edge =
                schema.clock.as_ref().filter(|_| self.is_sampled_on(schema, name)).map(|(_, edge)| *edge);
            let is_clock = match (&self.clock, edge) {
                (None, Some(edge)) => self.clock.insert(Clock { port: name.clone(), edge }).port == *name,
                (clock, _) => clock.as_ref().is_some_and(|clock| clock.port == *name),
            };
            if !is_clock {
                let sources = port.bits.iter().map(|&net| self.source(schema, name, net)).try_collect()?;
                self.inputs.push(Input { name: name.clone(), nets: port.bits.clone(), sources });
            }
        }
        self.require_clock(schema, dump)?;
        Ok(plan)
    }

    /// Gives a place to a flag outside the module if one input has its values, or their opposites.
    pub fn find_outside(&mut self, signal: SignalId, schema: &Schema, dump: &Table) -> Result<()> {
        if self.places[signal].is_ok() || schema.signals[signal].kind != Kind::Boolean {
            return Ok(());
        }
        let instants = 0..dump.instants();
        let whole = std::slice::from_ref(&instants);
        let own = dump.stretches(signal.raw(), whole)?;
        let mut found = Vec::new();
        for (input, Input { sources, .. }) in self.inputs.iter().enumerate() {
            let &[(source, _)] = &sources[..] else { continue };
            let column = dump.stretches(source.raw(), whole)?;
            let differ = |at: usize| Some(own.value(at, Kind::Boolean)? != column.value(at, Kind::Boolean)?);
            let is_opposite = (0..own.len()).filter_map(differ).all_equal_value();
            found.extend(is_opposite.ok().map(|is_opposite| Place::Outside { input, is_opposite }));
        }
        if let Ok(place) = found.into_iter().exactly_one() {
            self.places[signal] = Ok(place);
        }
        Ok(())
    }

    /// Empty for a signal with no place, and for a word of a memory.
    pub fn nets(&self, signal: SignalId) -> &[Net] {
        match &self.places[signal] {
            Ok(Place::Nets(nets)) => nets,
            Ok(Place::Outside { input, .. }) => &self.inputs[*input].nets,
            _ => &[],
        }
    }

    /// Each signal's bits in a design, or why it has none.
    pub fn signals_in(
        &self,
        design: &mut Design,
        schema: &Schema,
    ) -> IndexVec<SignalId, Result<Vec<Trit>, String>> {
        let bits = |(signal, place): (SignalId, &Result<Place, String>)| {
            let Signal { name, width, .. } = &schema.signals[signal];
            match place.as_ref()? {
                Place::Word(word) => {
                    let bits = design.word(word).filter(|bits| Some(bits.len() as u32) == *width);
                    bits.map(<[Trit]>::to_vec).ok_or_else(|| format!("the model has no `{name}`"))
                }
                Place::Outside { is_opposite: true, .. } => Ok(vec![!design.get(self.nets(signal))[0]]),
                _ => Ok(design.get(self.nets(signal))),
            }
        };
        self.places.iter_enumerated().map(bits).collect()
    }

    /// The name from the module down.
    fn inner<'s>(&self, name: &'s str) -> Option<&'s str> {
        let name = name.strip_prefix(TOP).unwrap_or(name);
        if self.scope.is_empty() { Some(name) } else { name.strip_prefix(&self.scope)?.strip_prefix('.') }
    }

    fn full(&self, port: &str) -> String {
        [&*self.scope, port].iter().filter(|part| !part.is_empty()).join(".")
    }

    /// The outer error says that the dump is of another design.
    fn place(&self, netlist: &Netlist, signal: &Signal) -> Result<Result<Place, String>> {
        let name = &signal.name;
        let Some(inner) = self.inner(name) else { return Ok(Err(format!("`{name}` lies outside --scope"))) };
        if signal.kind == Kind::Real || signal.is_text() || signal.is_in_subroutine {
            return Ok(Err(format!("`{name}` is no wire or register of bits")));
        }
        let nets = match (netlist.wires.get(inner), slice_of(netlist, inner, signal)) {
            (Some(wire), _) => &wire.bits[..],
            (None, Some(nets)) => nets,
            (None, None) if inner.ends_with(']') => return Ok(Ok(Place::Word(inner.to_owned()))),
            (None, None) => return Ok(Err(format!("the netlist has no `{name}`"))),
        };
        // The netlist has the last value of one loop, and a simulator that of whichever loop ran last.
        if signal.signed && nets.len() == 32 && nets.iter().all(|net| matches!(net, Net::Constant(_))) {
            return Ok(Err(format!("`{name}` is a loop's counter")));
        }
        match signal.width {
            Some(width) if width as usize != nets.len() => bail!(
                "`{name}` has {width} bits in the dump and {} in the design\n\
                -P and -D must give the parameters and macros of the simulation",
                nets.len()
            ),
            None if nets.len() > 1 && (signal.kind == Kind::Boolean || nets.len() > 64) => {
                Ok(Err(format!("the table does not show that `{name}` has {} bits", nets.len())))
            }
            _ => Ok(Ok(Place::Nets(nets.to_vec()))),
        }
    }

    fn source(&self, schema: &Schema, port: &str, net: Net) -> Result<(SignalId, usize)> {
        let is_of_port = |signal: &Signal| {
            let rest = self.inner(&signal.name).and_then(|inner| inner.strip_prefix(port));
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('['))
        };
        let mut signals = schema.signals.iter_enumerated().filter(|(_, signal)| is_of_port(signal));
        let found = signals.find_map(|(id, _)| Some((id, self.nets(id).iter().position(|&own| own == net)?)));
        if let Some(source) = found {
            return Ok(source);
        }
        let elsewhere =
            schema.signals.iter().filter(|signal| signal.leaf() == port && !signal.scope.is_empty());
        let scopes = elsewhere.map(|signal| format!("`{}`", signal.scope.join("."))).take(4).join(", ");
        if scopes.is_empty() {
            bail!("the dump has no `{}`, and the model needs each input", self.full(port));
        }
        bail!(
            "the dump has no `{}`; --scope says where the module lies, and `{port}` is in {scopes}",
            self.full(port)
        )
    }

    fn is_sampled_on(&self, schema: &Schema, port: &str) -> bool {
        schema.has_clock(&self.full(port))
    }

    /// The dump's instants must be the model's cycles. A table's rows are taken to be.
    fn require_clock(&self, schema: &Schema, dump: &Table) -> Result<()> {
        let Some(Clock { port, edge }) = &self.clock else { return Ok(()) };
        let name = self.full(port);
        let Some((sampled, sampled_edge)) = &schema.clock else {
            if schema.shape == Shape::Table {
                return Ok(());
            }
            bail!("the design has a clock, and the list has none; give --clock {name}");
        };
        // A copy of the clock on a net of its own is at rest just before each edge.
        let is_at_rest = |(id, signal): (SignalId, &Signal)| {
            let summary = dump.summary(id.raw());
            self.inner(&signal.name) == Some(port)
                && summary.ones == if *edge == Edge::Rising { 0 } else { summary.known }
        };
        if !self.is_sampled_on(schema, port) && !schema.signals.iter_enumerated().any(is_at_rest) {
            bail!("the list is sampled on `{}`, and the design's clock is `{name}`", sampled.name);
        }
        if sampled_edge != edge {
            bail!("the list is sampled on one edge of `{name}`, and the design's registers take the other");
        }
        Ok(())
    }
}

/// The nets of a part of a wide bus, whose name is as in `data[127:64]`.
fn slice_of<'n>(netlist: &'n Netlist, name: &str, signal: &Signal) -> Option<&'n [Net]> {
    let (left, right) = signal.indices?;
    let wire = netlist.wires.get(name.strip_suffix(&format!("[{left}:{right}]"))?)?;
    let from_offset = usize::try_from(right.checked_sub(wire.offset)?).ok()?;
    let low = if wire.upto == 1 { wire.bits.len().checked_sub(from_offset + 1)? } else { from_offset };
    wire.bits.get(low..low + signal.width? as usize)
}
