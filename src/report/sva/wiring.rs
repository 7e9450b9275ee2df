//! How the module reaches the design's signals: by their paths, or through ports.

use itertools::Itertools;

use super::identifiers::{Identifiers, can_spell, components, hierarchical, is_unnamed_block, spelled};
use crate::error::{Result, bail};
use crate::schema::Schema;
use crate::trace::{LeftOut, Signal};

pub struct Wiring<'a> {
    /// The path of the scope that the module is to be bound to.
    scope: Option<Vec<&'a str>>,
    /// The top module, if the dump is Verilator's.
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
    /// `scope` is a scope's path, or a suffix that only one has.
    pub fn new(schemas: &[&'a Schema], scope: Option<&str>) -> Result<Self> {
        let top = schemas.iter().find_map(|schema| schema.verilator_top.as_deref());
        let mut wiring = Self { scope: None, top, names: Identifiers::default(), ports: Vec::new() };
        if let Some(scope) = scope {
            let mut path = find_scope(schemas, scope)?;
            if let Some(top) = top {
                path = if path.len() == 1 { vec![top] } else { path.split_off(1) };
            }
            wiring.scope = Some(path);
        }
        Ok(wiring)
    }

    /// The path by which a simulator knows the signal.
    fn path<'s>(&'s self, mut components: Vec<&'s str>) -> Vec<&'s str> {
        match self.top {
            Some(module) if components.len() == 2 => components[0] = module,
            Some(_) if components.len() > 2 => components = components.split_off(1),
            _ => {}
        }
        components
    }

    /// Only the instance that has an interface as a port may name its members through that port.
    fn path_of<'s>(&'s self, signal: &'s Signal) -> Vec<&'s str> {
        let own = self.path(components(signal));
        let blocks = signal.scope.len() - signal.instance_depth;
        let is_in_own_instance = self.inside(&own).is_some_and(|local| local.len() == blocks + 1);
        match &signal.outer_path {
            Some(outer) if !is_in_own_instance => self.path(outer.iter().map(String::as_str).collect()),
            _ => own,
        }
    }

    /// Whether the module can read the signal. Verilator dumps a package as if it were an instance.
    pub fn reaches(&self, signal: &Signal) -> bool {
        let path = self.path_of(signal);
        let is_spelled = path.iter().all(|name| can_spell(name)) && self.top.is_none_or(|top| path[0] == top);
        !path[..path.len() - 1].iter().any(|scope| is_unnamed_block(scope))
            && (self.scope.is_some() || path.len() == 1 || is_spelled)
    }

    /// The signal's full path, or a new port for one that has no path or if the module is to be bound.
    pub fn source(&mut self, signal: &Signal, kind: String) -> String {
        let path = self.path_of(signal);
        if self.scope.is_none() && path.len() > 1 {
            return hierarchical(&path);
        }
        let (like, connection) = match self.inside(&path) {
            Some(local) => (local.join("_"), hierarchical(local)),
            None => (path[path.len() - 1].to_owned(), hierarchical(&path)),
        };
        self.port(&like, kind, connection)
    }

    /// Prefers the scope's own name for the clock, so that the module binds to any instance.
    pub fn clock(&mut self, schema: &Schema, clock: &Signal) -> String {
        let aliases = schema.left_out.iter().filter(|(_, reason)| *reason == LeftOut::Clock);
        let mut paths = aliases.map(|(name, _)| self.path(name.split('.').collect()));
        let own =
            paths.find_map(|path| self.inside(&path)?.iter().exactly_one().ok().map(|name| name.to_string()));
        match own {
            Some(name) => self.port(&name, "wire".to_owned(), spelled(&name)),
            None => self.source(clock, "wire".to_owned()),
        }
    }

    fn inside<'p>(&self, path: &'p [&'p str]) -> Option<&'p [&'p str]> {
        let scope = self.scope.as_ref()?;
        path.split_at_checked(scope.len())
            .filter(|(outer, local)| outer == scope && !local.is_empty())
            .map(|(_, local)| local)
    }

    fn port(&mut self, like: &str, kind: String, connection: String) -> String {
        // Two clock domains may read one signal, as they do a reset.
        if let Some(port) = self.ports.iter().find(|port| port.connection == connection && can_spell(like)) {
            return port.name.clone();
        }
        const ENDINGS: [&str; 5] = ["__now", "__past", "__latest", "__raw", "__written"];
        let mut name = self.names.fresh(like);
        let is_ours = ["mangrove_", "invariant_"].iter().any(|stem| name.starts_with(stem))
            || ENDINGS.iter().any(|ending| name.contains(ending));
        if is_ours {
            name = self.names.fresh(&format!("{name}_port"));
        }
        let name = spelled(&name);
        self.ports.push(Port { name: name.clone(), kind, connection });
        name
    }
}

/// Two instances would share the module's ports, so a scope must be one.
fn find_scope<'a>(schemas: &[&'a Schema], scope: &str) -> Result<Vec<&'a str>> {
    let (ending, mut found) = (format!(".{scope}"), Vec::new());
    for signal in schemas.iter().flat_map(|schema| &schema.signals) {
        let path = components(signal);
        let ends_in_it = |depth: &usize| format!(".{}", path[..*depth].join(".")).ends_with(&ending);
        found.extend((1..path.len()).filter(ends_in_it).map(|depth| path[..depth].to_vec()));
    }
    let mut found = found.into_iter().unique().collect_vec();
    if let Some(exact) = found.iter().position(|path| path.join(".") == scope) {
        return Ok(found.swap_remove(exact));
    }
    match found.len() {
        0 => bail!("--scope `{scope}` holds none of the mined signals"),
        1 => Ok(found.swap_remove(0)),
        _ => bail!(
            "--scope `{scope}` is ambiguous: {}",
            found.iter().take(6).map(|path| path.join(".")).join(", ")
        ),
    }
}
