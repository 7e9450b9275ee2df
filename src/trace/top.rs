//! Verilator puts a scope `TOP` around a design, and other simulators do not.

use std::borrow::Cow;

use super::{Signal, Trace};

/// What that scope adds to each name.
pub const TOP: &str = "TOP.";

impl Trace {
    pub fn is_inside_top(&self) -> bool {
        let left_out = self.left_out.iter().map(|(name, _)| name);
        self.signals.iter().map(|signal| &signal.name).chain(left_out).all(|name| name.starts_with(TOP))
    }

    /// The trace as another simulator would name its signals.
    pub fn without_top(&self) -> Cow<'_, Self> {
        if !self.is_inside_top() {
            return Cow::Borrowed(self);
        }
        let mut trace = self.clone();
        let clock = trace.clock.iter_mut().map(|(clock, _)| clock);
        trace.signals.iter_mut().chain(clock).for_each(leave_top);
        let left_out = trace.left_out.iter_mut().map(|(name, _)| name);
        left_out.chain(&mut trace.likely_clocks).chain(&mut trace.point).for_each(shorten);
        Cow::Owned(trace)
    }
}

fn leave_top(signal: &mut Signal) {
    shorten(&mut signal.name);
    // A table's names have dots, but no scopes.
    if let [_, inner @ ..] = &*signal.scope {
        signal.instance_depth = signal.instance().iter().skip(1).count();
        signal.scope = inner.into();
        signal.outer_path = signal.outer_path.take().map(|path| path[1..].into());
    }
}

fn shorten(name: &mut String) {
    if let Some(rest) = name.strip_prefix(TOP) {
        *name = rest.to_owned();
    }
}
