//! Verilator puts a scope `TOP` around a design, and other simulators do not.

use super::{Signal, Trace};

/// What that scope adds to each name.
pub const TOP: &str = "TOP.";

/// Takes `TOP` off the traces that have it, if others lack it, so that their signals match by name.
pub fn align_top_scopes(traces: &mut [Trace]) {
    if traces.iter().all(is_inside_top) {
        return;
    }
    for trace in traces.iter_mut().filter(|trace| is_inside_top(trace)) {
        let clock = trace.clock.iter_mut().map(|(clock, _)| clock);
        trace.signals.iter_mut().chain(clock).for_each(leave_top);
        let left_out = trace.left_out.iter_mut().map(|(name, _)| name);
        left_out.chain(&mut trace.likely_clocks).for_each(shorten);
    }
}

fn is_inside_top(trace: &Trace) -> bool {
    let left_out = trace.left_out.iter().map(|(name, _)| name);
    trace.signals.iter().map(|signal| &signal.name).chain(left_out).all(|name| name.starts_with(TOP))
}

fn leave_top(signal: &mut Signal) {
    shorten(&mut signal.name);
    // A table's names have dots, but no scopes.
    if let [_, inner @ ..] = &*signal.scope {
        signal.instance_depth = signal.instance().iter().skip(1).count();
        signal.scope = inner.into();
    }
}

fn shorten(name: &mut String) {
    if let Some(rest) = name.strip_prefix(TOP) {
        *name = rest.to_owned();
    }
}
