//! How the module reaches the design's signals: by their paths, or through ports.

use super::identifiers::{Identifiers, components, hierarchical, verilator_top};
use crate::trace::Signal;
use crate::view::Recording;

pub struct Wiring<'a> {
    scope: Option<&'a str>,
    top: Option<&'a str>,
    names: Identifiers,
    pub ports: Vec<Port>,
}

pub struct Port {
    pub name: String,
    /// Its type, as in `wire [7:0]`.
    pub kind: String,
    /// The signal, as the scope that the module is bound to names it.
    pub connection: String,
}

impl<'a> Wiring<'a> {
    pub fn new(recording: &'a Recording, scope: Option<&'a str>) -> Self {
        let clock = recording.clock.as_ref().map(|(clock, _)| clock);
        let top = verilator_top(recording.signals.iter().chain(clock));
        Self { scope, top, names: Identifiers::default(), ports: Vec::new() }
    }

    /// The signal's full path, or a new port for one that has no path or if the module is to be bound.
    pub fn source(&mut self, signal: &Signal, kind: String) -> String {
        let mut path = components(signal);
        match self.top {
            Some(module) if path.len() == 2 => path[0] = module,
            Some(_) => path = path.split_off(1),
            None => {}
        }
        if self.scope.is_none() && path.len() > 1 {
            return hierarchical(&path);
        }
        let inside = self.scope.and_then(|scope| {
            (1..path.len())
                .find(|&depth| format!(".TOP.{}", path[..depth].join(".")).ends_with(&format!(".{scope}")))
        });
        let name = self.names.fresh(&path[inside.unwrap_or(path.len() - 1)..].join("_"));
        // Escaped, a port may be named like a keyword, as a table's column may be.
        let name = if signal.scope.is_empty() { format!("\\{name} ") } else { name };
        let connection = hierarchical(&path[inside.unwrap_or(0)..]);
        self.ports.push(Port { name: name.clone(), kind, connection });
        name
    }
}
