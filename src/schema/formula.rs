//! A formula bound to a design's signals: a program, and the columns that it reads.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use itertools::Itertools;

use super::{Schema, SignalId, Signals, pinned_signals};
use crate::error::Result;
use crate::template::syntax::Pattern;
use crate::template::{Lowered, Program, Template, Watch};
use crate::value::{Kind, Value};

/// It is no family. Only the argument of a monitor may be a number.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Formula {
    pub program: Arc<Program>,
    /// One for each of the program's inputs.
    pub sources: Vec<Source>,
    pub parameters: Vec<Value>,
}

/// What a derived column holds: a stream's value, `delay` instants ago.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Source {
    pub stream: Stream,
    pub delay: usize,
}

/// A value for each instant.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Stream {
    Signal(SignalId),
    Monitor(Arc<Monitor>),
}

/// One of a formula's monitors, over signals.
#[derive(Debug)]
pub struct Monitor {
    pub watch: Watch,
    pub kind: Kind,
    pub args: Vec<Formula>,
    /// How it is written, which is also what tells it from others.
    pub pattern: Pattern,
    pub signals: Signals,
}

impl Formula {
    /// `signals` are those of its variables, and `constants` its mined ones.
    pub fn bind(lowered: &Lowered, signals: &[SignalId], constants: &[Value], schema: &Schema) -> Self {
        let source = |operand: &crate::template::Operand| {
            let Some(monitor) = lowered.monitor(operand) else {
                return Source::at(signals[operand.variable], operand.delay);
            };
            let signals: Signals = monitor.variables.iter().map(|&variable| signals[variable]).collect();
            let bound = Monitor {
                watch: monitor.watch,
                kind: monitor.kind,
                args: monitor.args.iter().map(|arg| Self::bind(arg, &signals, &[], schema)).collect(),
                pattern: monitor.pattern.clone(),
                signals,
            };
            Source { stream: Stream::Monitor(Arc::new(bound)), delay: operand.delay }
        };
        Self {
            program: lowered.program.clone(),
            sources: lowered.operands.iter().map(source).collect(),
            parameters: lowered.arguments(constants, |variable| schema.widths[signals[variable]]).into_vec(),
        }
    }

    /// The whole of a formula whose variables are all pinned, even if it states a family.
    pub fn of(template: &Template, schema: &Schema) -> Result<Self> {
        Ok(Self::bind(&template.concrete()?, &pinned_signals(template), &[], schema))
    }

    /// One for each member of the family that it states.
    pub fn members(template: &Template, schema: &Schema) -> Result<Vec<Self>> {
        let signals = pinned_signals(template);
        let bind = |member: &Template| Ok(Self::bind(&member.concrete()?, &signals, &[], schema));
        template.members().iter().map(bind).collect()
    }

    /// The signals that it reads, directly or through monitors. Rising.
    pub fn signals(&self) -> Signals {
        self.sources.iter().flat_map(|source| source.stream.signals()).sorted().dedup().collect()
    }

    /// How many instants out of reset must come before one at which it is tested.
    pub fn depth(&self) -> usize {
        self.sources.iter().map(Source::depth).max().unwrap_or(0)
    }

    pub fn monitors(&self) -> impl Iterator<Item = &Arc<Monitor>> {
        self.sources.iter().filter_map(|source| source.stream.monitor())
    }

    /// The same formula over other signals of the same types.
    pub fn renamed(&self, rename: &impl Fn(SignalId) -> SignalId) -> Self {
        let stream = |stream: &Stream| match stream {
            &Stream::Signal(signal) => Stream::Signal(rename(signal)),
            Stream::Monitor(monitor) => Stream::Monitor(Arc::new(Monitor {
                args: monitor.args.iter().map(|arg| arg.renamed(rename)).collect(),
                pattern: monitor.pattern.clone(),
                signals: monitor.signals.iter().copied().map(rename).collect(),
                ..**monitor
            })),
        };
        let source = |source: &Source| Source { stream: stream(&source.stream), delay: source.delay };
        Self { sources: self.sources.iter().map(source).collect(), ..self.clone() }
    }
}

impl Source {
    pub fn now(signal: SignalId) -> Self {
        Self::at(signal, 0)
    }

    pub fn at(signal: SignalId, delay: usize) -> Self {
        Self { stream: Stream::Signal(signal), delay }
    }

    /// The same, so many instants before that.
    pub fn earlier(&self, instants: usize) -> Self {
        Self { stream: self.stream.clone(), delay: self.delay + instants }
    }

    fn depth(&self) -> usize {
        match self.stream.monitor().map(|monitor| (monitor.watch, &monitor.args)) {
            Some((Watch::Within(span), args)) => self.delay + span + args[0].depth(),
            _ => self.delay,
        }
    }
}

impl Stream {
    pub fn monitor(&self) -> Option<&Arc<Monitor>> {
        if let Self::Monitor(monitor) = self { Some(monitor) } else { None }
    }

    /// The signal itself, or those that the monitor reads.
    pub fn signals(&self) -> Signals {
        match self {
            &Self::Signal(signal) => [signal].into_iter().collect(),
            Self::Monitor(monitor) => monitor.signals.clone(),
        }
    }

    /// The signal whose type its values have, if it only hands on that signal's values.
    pub fn carried_signal(&self) -> Option<SignalId> {
        match self {
            &Self::Signal(signal) => Some(signal),
            Self::Monitor(monitor) if matches!(monitor.watch, Watch::Last | Watch::Oldest) => {
                monitor.args[0].sources[0].stream.carried_signal()
            }
            Self::Monitor(_) => None,
        }
    }
}

impl PartialEq for Monitor {
    fn eq(&self, other: &Self) -> bool {
        self.signals == other.signals && self.pattern == other.pattern
    }
}

impl Eq for Monitor {}

impl Hash for Monitor {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.signals, &self.pattern).hash(state);
    }
}
