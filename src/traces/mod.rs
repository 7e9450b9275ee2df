//! The traces of a run. They are read once for their signals, and then visited one at a time.

mod file;
mod guesses;
mod opening;
mod warnings;

use std::borrow::Cow;
use std::hash::Hash;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use foldhash::HashMap;
use itertools::Itertools;

use crate::derive::{Conditions, View};
use crate::error::{Result, bail};
use crate::job::{Job, Sampling};
use crate::preview::Domains;
use crate::progress::Progress;
use crate::read::gpu::GpuParser;
use crate::read::{BodyParser, Input, IntoInput, ReadOptions, Reader, Reading, Reset, Unknown};
use crate::round::{Portable, Round, Tables};
use crate::schema::{Schema, SignalNames, Source};
use crate::template::syntax::Functions;
use crate::template::{Definition, Scope};
use crate::trace::{Names, Shape, Signal, Store, Table, Trace};
use crate::value::Kind;
use file::File;

/// Which signals a command needs, besides those that `--reset` and `--when` name.
#[derive(Default)]
pub struct Wanted {
    pub named: Vec<String>,
    pub only_named: bool,
    /// The least kind of each of these signals.
    pub kinds: HashMap<String, Kind>,
}

pub struct Traces<'j> {
    pub job: &'j Job,
    pub sampling: Sampling,
    pub warnings: Vec<String>,
    /// What `auto` chose.
    pub choices: Vec<String>,
    pub parsed_on_gpu: bool,
    /// What the first reading took.
    pub seconds: f64,
    wanted: Wanted,
    reset: Option<Definition>,
    /// Present if there are several clocks.
    domains: Option<Domains>,
    /// Whether Verilator's scope `TOP` is taken off names, so that they match those of other traces.
    drops_top: bool,
    parser: Option<GpuParser>,
    has_parser_failed: AtomicBool,
    /// As the user gave them, and what was found in each.
    given: Vec<Input>,
    files: Vec<File>,
    /// Their positions, in an order that their content decides, so that the user's order can decide nothing.
    order: Vec<usize>,
    /// One, or one for each program point.
    points: Vec<(Arc<Schema>, Conditions)>,
}

/// All the traces of a design, or of one program point.
#[derive(Clone, Copy)]
pub struct Recording<'t> {
    traces: &'t Traces<'t>,
    pub schema: &'t Arc<Schema>,
    pub conditions: &'t Conditions,
}

/// The selected signals of one trace, and a column for each at the chosen instants.
pub struct Sampled<'t> {
    pub signals: Vec<&'t Signal>,
    pub table: Table,
}

impl<'j> Traces<'j> {
    /// `functions` are those that `--reset` and `--when` may call.
    pub fn open(
        job: &'j Job,
        inputs: &[impl IntoInput],
        mut sampling: Sampling,
        mut wanted: Wanted,
        functions: &mut Functions,
    ) -> Result<Self> {
        let inputs = &Input::expand(inputs)?;
        if inputs.is_empty() {
            bail!("there is no trace to read");
        }
        let started = Instant::now();
        let (choices, domains) = guesses::settle(job, inputs, &mut sampling)?;
        let [reset, when] = sampling.conditions(functions)?;
        wanted.named.extend(reset.iter().chain(&when).flat_map(Definition::signal_names));
        wanted.named = wanted.named.into_iter().unique().collect();
        let bytes: u64 = inputs.iter().filter_map(Input::length).sum();
        let mut traces = Self {
            job,
            sampling,
            warnings: Vec::new(),
            choices,
            domains,
            parsed_on_gpu: false,
            seconds: 0.0,
            wanted,
            reset: reset.clone(),
            drops_top: false,
            // After a fault `auto` reads a file again, which it cannot do with a pipe.
            parser: job.parser(if inputs.iter().all(|input| input.path().is_some_and(Path::is_file)) {
                bytes
            } else {
                0
            })?,
            has_parser_failed: AtomicBool::new(false),
            given: inputs.clone(),
            files: Vec::new(),
            order: Vec::new(),
            points: Vec::new(),
        };

        let schemas = traces.read_schemas()?;
        traces.resolve_conditions(schemas, reset.as_ref(), when.as_ref())?;
        traces.warn_of_missing_signals()?;
        let between = traces.domains.iter().filter(|_| !traces.wanted.only_named).flat_map(guesses::warnings);
        traces.warnings.extend(between.collect_vec());
        traces.order = (0..inputs.len())
            .sorted_by_key(|&file| (traces.files[file].digest, inputs[file].name()))
            .collect();
        traces.seconds = started.elapsed().as_secs_f64();
        tracing::info!("read {bytes} bytes in {:.3} s", traces.seconds);
        Ok(traces)
    }

    /// Tells the job's watcher what reading had to say.
    pub fn announce(&self) {
        let progress = &self.job.progress;
        self.choices.iter().for_each(|choice| progress.note(choice));
        self.warnings.iter().for_each(|warning| progress.warn(warning));
        let schemas = self.recordings().map(|recording| recording.schema);
        let unclocked = schemas.filter(|schema| schema.shape == Shape::Waveform && schema.clock.is_none());
        if let Some(clock) = unclocked.flat_map(|schema| &schema.likely_clocks).next() {
            progress.hint(&format!(
                "every timestamp is an instant; `{clock}` looks like a clock, and --clock samples on it"
            ));
        }
    }

    pub fn recordings(&self) -> impl ExactSizeIterator<Item = Recording<'_>> + Clone {
        self.points.iter().map(|(schema, conditions)| Recording { traces: self, schema, conditions })
    }

    /// The files as the user named them, sorted.
    pub fn paths(&self) -> Vec<String> {
        self.files.iter().map(|file| file.name.clone()).sorted().dedup().collect()
    }

    /// The instants of all traces, before any is dropped.
    pub fn recorded_instants(&self) -> u64 {
        self.files.iter().map(|file| file.instants).sum()
    }

    /// A file of the wrong kind reads as a table of text, which must not pass for one with nothing to find.
    pub fn require_signals(&self) -> Result<()> {
        if !self.points.is_empty() && self.points.iter().all(|(schema, _)| schema.signals.is_empty()) {
            bail!("{}: no boolean or numeric signal is selected", self.paths()[0]);
        }
        Ok(())
    }

    /// In a run with several clocks, the one that a formula is tested on: that of its first signal that has one.
    pub fn domain_of(&self, formula: &Definition) -> Option<&Arc<Schema>> {
        let domains = self.domains.as_ref()?;
        let schemas = || self.points.iter().map(|(schema, _)| schema);
        let all = schemas().next()?.all_names().collect_vec();
        let names = Names::new(all.iter().copied());
        let clock =
            formula.plain_names().find_map(|name| domains.of(all[names.find(&name).ok()?])).unwrap_or(0);
        schemas().find(|schema| schema.has_clock(&self.sampling.read.clocks[clock]))
    }

    /// With several clocks, a trace for each.
    fn read(&self, input: &Input, store: &Store, progress: &Progress) -> Result<Reading> {
        let Some(domains) = &self.domains else {
            return self.read_as(input, store, &self.sampling.read, progress);
        };
        let named = |signal: &Signal| {
            let names = Names::new([&*signal.name]);
            self.wanted.named.iter().any(|name| !names.matches(name).is_empty())
        };
        let mut all = Reading::default();
        for (position, clock) in self.sampling.read.clocks.iter().enumerate() {
            let options = ReadOptions { clocks: vec![clock.clone()], ..self.sampling.read.clone() };
            let Reading { traces, warnings, .. } = self.read_as(input, store, &options, progress)?;
            all.warnings = all.warnings.into_iter().chain(warnings).unique().collect();
            for mut trace in traces {
                trace.point = trace.clock.as_ref().map(|(clock, _)| clock.name.clone());
                for signal in &mut trace.signals {
                    signal.mined &= domains.of(&signal.name) == Some(position);
                    signal.crossing = domains.crossing(&signal.name);
                }
                trace.retain(|signal| self.wanted.only_named || signal.mined || named(signal));
                all.traces.push(trace);
            }
        }
        Ok(all)
    }

    fn read_as(
        &self,
        input: &Input,
        store: &Store,
        options: &ReadOptions,
        progress: &Progress,
    ) -> Result<Reading> {
        let reader = Reader {
            options,
            named: &self.wanted.named,
            only_named: self.wanted.only_named,
            reset: self.reset.as_ref().map(|formula| Reset { formula, tolerance: self.sampling.tolerance() }),
            store,
            progress,
        };
        let parser = self.parser.as_ref().filter(|_| !self.has_parser_failed.load(Relaxed));
        match reader.read_input(input, parser.map(|parser| parser as &dyn BodyParser)) {
            Err(fault) if parser.is_some() && !self.job.insists_on_gpu_parser() => {
                // What fails on the CPU too was the file's fault.
                let reading = reader.read_input(input, None)?;
                self.has_parser_failed.store(true, Relaxed);
                self.job.progress.warn(&format!("reading goes on without the GPU: {fault}"));
                Ok(reading)
            }
            reading => reading,
        }
    }

    /// A program point that lacks a signal of `--reset` or `--when` has no instant left, and is dropped.
    fn resolve_conditions(
        &mut self,
        mut schemas: Vec<Schema>,
        reset: Option<&Definition>,
        when: Option<&Definition>,
    ) -> Result<()> {
        let has_both =
            |schema: &Schema| reset.iter().chain(&when).all(|formula| has_names(formula, &schema.names()));
        // With no point for both, all stay, so that the error shows.
        if schemas.iter().any(has_both) {
            schemas.retain(has_both);
        }
        for schema in schemas {
            let conditions = Conditions::resolve(reset, when, &schema, self.sampling.tolerance())?;
            self.points.push((Arc::new(schema), conditions));
        }
        Ok(())
    }

    fn warn_of_missing_signals(&mut self) -> Result<()> {
        let stand_in = if self.sampling.read.unknown == Some(Unknown::Zero) { "0" } else { "unknown" };
        let mut warnings = Vec::new();
        for recording in self.recordings().filter(|_| !self.wanted.only_named && !self.job.is_task) {
            let Schema { signals, point, .. } = &**recording.schema;
            for file in
                self.files.iter().filter(|file| file.signals(point).is_some_and(|own| own < signals.len()))
            {
                if let Some(view) = recording.view(file.position)? {
                    warnings.extend(view.missing.first().map(|&first| {
                        format!(
                            "{}: it lacks {} of the other traces' signals, such as `{}`; they count as {stand_in} there",
                            view.path,
                            view.missing.len(),
                            signals[first].name,
                        )
                    }));
                }
            }
        }
        self.warnings.append(&mut warnings);
        Ok(())
    }
}

impl<'t> Recording<'t> {
    /// That of `==` on a computed real.
    pub fn tolerance(&self) -> f64 {
        self.traces.sampling.tolerance()
    }

    pub fn reads_unknown_as_zero(&self) -> bool {
        self.traces.sampling.read.unknown == Some(Unknown::Zero)
    }

    fn round(&self) -> Round<'t> {
        let Traces { job, order, files, .. } = self.traces;
        let reaching =
            order.iter().copied().filter(|&file| files[file].signals(&self.schema.point).is_some());
        job.round(reaching).asking(&self.schema.point)
    }

    /// [`Round::fold`] over its traces. `work` is also told a trace's position among those that the user gave.
    pub fn fold<A: Portable, T: Portable>(
        &self,
        question: impl Hash,
        total: T,
        mut work: impl FnMut(usize, &View) -> Result<A>,
        mut take: impl FnMut(&mut T, A) -> Result<()>,
    ) -> Result<T> {
        let of_trace = |position: usize| self.view(position)?.map(|view| work(position, &view)).transpose();
        self.round().asking(question).fold(total, of_trace, |total, _, answer| take(total, answer))
    }

    /// Its traces, one at a time, read by this machine.
    pub fn views(&self) -> impl Iterator<Item = Result<Arc<View>>> {
        let with_instants =
            self.traces.order.iter().filter(|&&position| self.traces.files[position].instants > 0);
        with_instants.filter_map(|&position| self.view(position).transpose())
    }

    /// For a command that reads one trace: the selected signals that `is_wanted` accepts.
    pub fn sampled(&self, is_wanted: impl Fn(&Signal) -> bool) -> Result<Sampled<'t>> {
        let selected =
            self.schema.signals.iter_enumerated().filter(|(_, signal)| signal.mined && is_wanted(signal));
        let (sources, signals): (Vec<_>, Vec<_>) =
            selected.map(|(id, signal)| (Some(Source::now(id)), signal)).unzip();
        let table = self.view(0)?.map(|view| view.table(&sources)).transpose()?.unwrap_or_default();
        Ok(Sampled { signals, table })
    }

    /// The traces as tables with a column for each source.
    pub fn tables(self, sources: Vec<Option<Source>>) -> impl Tables + 't {
        Derived { recording: self, sources }
    }

    /// Whether a formula that belongs to no program point is meant for this one, whose `names` are given.
    /// It goes to each point that has its signals, or to all if none has, so that the error shows.
    pub fn is_place_for(&self, formula: &Definition, names: &SignalNames<'_>) -> bool {
        if let Some(domain) =
            self.traces.domain_of(formula).filter(|_| formula.plain_names().next().is_some())
        {
            return Arc::ptr_eq(domain, self.schema);
        }
        self.schema.point.is_none()
            || has_names(formula, names)
            || !self.traces.points.iter().any(|(other, _)| has_names(formula, &other.names()))
    }

    /// The trace that the user gave at `position`, if it reaches this program point.
    pub fn view(&self, position: usize) -> Result<Option<Arc<View>>> {
        let traces = self.traces;
        // Every round comes through here for each trace.
        traces.job.progress.go_on()?;
        let input = &traces.given[position];
        let unknown = traces.sampling.read.unknown.unwrap_or_default();
        let view = |trace: &Trace, store: Arc<Store>| {
            let trace = if traces.drops_top { trace.without_top() } else { Cow::Borrowed(trace) };
            View::new(&trace, self.schema, self.conditions, unknown, store)
        };
        let read = |store: &Store| Ok(traces.read(input, store, &traces.job.progress.within_step())?.traces);
        traces.files[position].view(input, &self.schema.point, traces.job.store.budget(), read, view)
    }
}

fn has_names(formula: &Definition, names: &SignalNames<'_>) -> bool {
    formula.plain_names().all(|name| names.knows(&name))
}

struct Derived<'t> {
    recording: Recording<'t>,
    sources: Vec<Option<Source>>,
}

impl Tables for Derived<'_> {
    fn round(&self) -> Round<'_> {
        self.recording.round().asking(&self.sources)
    }

    fn table(&self, trace: usize) -> Result<Option<Table>> {
        let table = self.recording.view(trace)?.map(|view| view.table(&self.sources)).transpose()?;
        Ok(table.filter(|table| table.instants() > 0))
    }
}
