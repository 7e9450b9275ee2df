//! Chooses the rules that the design's environment is taken to keep.

use foldhash::HashSet;
use itertools::Itertools;

use super::environment::{Environment, Obstacle, Response, Rule};
use super::line::Line;
use super::subject::Subject;
use crate::error::{Result, bail};
use crate::netlist::{Deadline, Net};
use crate::schema::SignalId;

#[derive(Default)]
pub struct Assumptions {
    pub lines: Vec<Line>,
    rules: Vec<Rule>,
    /// One for each line.
    own: Vec<Repair>,
    /// One for each group of lines that share inputs.
    joint: Vec<Repair>,
}

/// What to do with inputs that break some assumptions.
#[derive(Clone)]
pub struct Repair {
    /// Their positions.
    pub assumptions: Vec<usize>,
    pub responses: Vec<Response>,
}

impl Assumptions {
    /// The rules among ports that hold an input to something, as far as they leave the design free. Those that
    /// read only the past of outputs come first, and then the better ranked.
    pub fn pick<'l>(
        subject: &Subject<'_>,
        lines: impl Iterator<Item = &'l Line>,
        deadline: &Deadline,
    ) -> Self {
        let ports: HashSet<Net> =
            subject.plan.netlist.ports.values().flat_map(|port| &port.bits).copied().collect();
        let is_port = |signal: SignalId| {
            let nets = subject.wiring.nets(signal);
            !nets.is_empty() && nets.iter().all(|net| ports.contains(net))
        };
        // An input that must match a number from the design is more often an accident than a protocol.
        let is_steady_flag =
            |&signal: &SignalId| subject.wiring.nets(signal).len() == 1 && !subject.follows_inputs[signal];

        let mut environment = Environment::new(subject);
        let candidates = lines.filter(|line| line.signals().all(is_port));
        let candidates = candidates.filter_map(|line| Some((line, environment.rule(line).ok()?)));
        let candidates = candidates
            .filter(|(_, rule)| !rule.inputs.is_empty() && rule.observed.iter().all(is_steady_flag));
        let order = |(line, rule): &(&Line, Rule)| {
            (line.members.iter().any(|member| member.monitors().next().is_some()), !rule.observed.is_empty())
        };
        let mut assumptions = Self::default();
        for (line, rule) in candidates.sorted_by_key(order).take_while(|_| !deadline.has_passed()) {
            if let Err(obstacle) = assumptions.add(&mut environment, line, rule, deadline) {
                tracing::debug!("not assumed ({obstacle:?}): {}", line.text);
            }
        }
        assumptions
    }

    /// The user's own, from the file `origin`. One that might hide a fault of the design is an error.
    pub fn given(subject: &Subject<'_>, lines: &[Line], origin: &str, deadline: &Deadline) -> Result<Self> {
        let mut environment = Environment::new(subject);
        let mut assumptions = Self::default();
        for line in lines {
            let cause = match environment.rule(line) {
                Err(cause) => cause,
                Ok(rule)
                    if let Some(&signal) = rule.observed.iter().find(|&&own| subject.follows_inputs[own]) =>
                {
                    let name = &subject.schema.signals[signal].name;
                    format!(
                        "`{name}` follows the inputs within a cycle, so the rule may constrain the design"
                    )
                }
                Ok(rule) if rule.inputs.is_empty() => "it reads no input in the present cycle".into(),
                Ok(rule) => match assumptions.add(&mut environment, line, rule, deadline) {
                    Ok(()) => continue,
                    // The run is over, and nothing will be proved.
                    Err(_) if deadline.has_passed() => break,
                    Err(Obstacle::DeadEnd) => {
                        "with the rules before it, some state has no legal input".into()
                    }
                    Err(Obstacle::Undecided) => {
                        "no constant or held values of the inputs were found that keep it in every state"
                            .into()
                    }
                },
            };
            bail!("{origin}: cannot assume `{}`: {cause}", line.text);
        }
        Ok(assumptions)
    }

    /// In the order in which they apply. Each line's own disturbs few inputs, and the joint ones always work.
    pub fn repairs(&self) -> impl Iterator<Item = &Repair> {
        self.own.iter().chain(self.joint.iter().filter(|repair| repair.assumptions.len() > 1))
    }

    fn add(
        &mut self,
        environment: &mut Environment,
        line: &Line,
        rule: Rule,
        deadline: &Deadline,
    ) -> Result<(), Obstacle> {
        let position = self.lines.len();
        let shares_inputs = |repair: &Repair| {
            let mut inputs = repair.assumptions.iter().flat_map(|&other| &self.rules[other].inputs);
            inputs.any(|input| rule.inputs.binary_search(input).is_ok())
        };
        let (linked, mut joint): (Vec<Repair>, Vec<Repair>) =
            self.joint.iter().cloned().partition(shares_inputs);
        let mut group = linked.into_iter().flat_map(|repair| repair.assumptions).collect_vec();
        let rules = group.iter().map(|&other| &self.rules[other]).chain([&rule]).collect_vec();
        let together = environment.responses(&rules, deadline)?;
        let alone = environment.responses(&[&rule], deadline).unwrap_or_default();

        group.push(position);
        joint.push(Repair { assumptions: group, responses: together });
        self.joint = joint;
        self.own.push(Repair { assumptions: vec![position], responses: alone });
        self.rules.push(rule);
        self.lines.push(line.clone());
        Ok(())
    }
}
