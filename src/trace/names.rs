//! Finds the signal that a full name or a unique suffix means.

use foldhash::HashMap;
use itertools::Itertools;

use super::TOP;

/// How many alternatives a message lists.
const LISTED: usize = 6;

/// The name, then each shorter suffix of it that starts after a dot.
pub fn suffixes(name: &str) -> impl Iterator<Item = &str> {
    std::iter::once(name).chain(name.match_indices('.').map(|(dot, _)| &name[dot + 1..]))
}

/// An index over names, by their last dotted part.
pub struct Names<'a> {
    names: Vec<&'a str>,
    by_last_part: HashMap<&'a str, Vec<usize>>,
}

impl<'a> Names<'a> {
    pub fn new(names: impl IntoIterator<Item = &'a str>) -> Self {
        let names: Vec<&str> = names.into_iter().collect();
        let mut by_last_part: HashMap<&str, Vec<usize>> = HashMap::default();
        for (index, name) in names.iter().enumerate() {
            by_last_part.entry(last_part(name)).or_default().push(index);
        }
        Self { names, by_last_part }
    }

    /// The position of the name that is `wanted`, or else of all that end in it. A full name is
    /// the same with and without Verilator's [`TOP`].
    pub fn matches(&self, wanted: &str) -> Vec<usize> {
        let alike = self.by_last_part.get(last_part(wanted)).into_iter().flatten().copied();
        let those = |is_meant: &dyn Fn(&str) -> bool| {
            Some(alike.clone().filter(|&index| is_meant(self.names[index])).collect_vec())
                .filter(|found| !found.is_empty())
        };
        those(&|name| name == wanted)
            .or_else(|| those(&|name| name.strip_prefix(TOP) == Some(wanted)))
            .map(|exact| vec![exact[0]])
            .or_else(|| those(&|name| name.strip_suffix(wanted).is_some_and(|rest| rest.ends_with('.'))))
            .or_else(|| those(&|name| wanted.strip_prefix(TOP) == Some(name)))
            .unwrap_or_default()
    }

    /// The one match, or a message with the near ones.
    pub fn find(&self, wanted: &str) -> Result<usize, String> {
        match self.matches(wanted)[..] {
            [index] => Ok(index),
            [] => Err(match self.near(wanted) {
                near if near.is_empty() => format!("no signal is named `{wanted}`"),
                near => format!("no signal is named `{wanted}`; near matches: {}", self.list(&near)),
            }),
            ref several => Err(format!("`{wanted}` is ambiguous: {}", self.list(several))),
        }
    }

    /// The shortest suffix that finds the name at `index`.
    pub fn shortest(&self, index: usize) -> &'a str {
        let name = self.names[index];
        let shortest_first = suffixes(name).collect_vec().into_iter().rev();
        shortest_first.into_iter().find(|suffix| self.matches(suffix) == [index]).unwrap_or(name)
    }

    fn near(&self, wanted: &str) -> Vec<usize> {
        // The distance is quadratic in the length, and a name may be 64 KiB.
        let short = |name: &str| last_part(name).chars().take(80).collect::<String>().to_lowercase();
        let wanted = short(wanted);
        let distance = |name: &str| {
            let name = short(name);
            let edits = strsim::damerau_levenshtein(&name, &wanted);
            (edits <= wanted.len().div_ceil(3) || name.contains(&wanted)).then_some(edits)
        };
        let close = self.names.iter().enumerate().filter_map(|(index, name)| Some((distance(name)?, index)));
        close.sorted().map(|(_, index)| index).collect()
    }

    fn list(&self, indices: &[usize]) -> String {
        let listed = indices.iter().take(LISTED).map(|&index| self.names[index]).join(", ");
        match indices.len().saturating_sub(LISTED) {
            0 => listed,
            more => format!("{listed} and {more} more"),
        }
    }
}

fn last_part(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_unique_suffix_names_a_signal() {
        let names = Names::new(["tb.clk", "tb.dut.clk", "tb.dut.valid", "valid2", "dut.clk"]);
        assert_eq!(names.find("valid"), Ok(2));
        assert_eq!(names.find("dut.clk"), Ok(4));
        assert_eq!(names.find("clk").unwrap_err(), "`clk` is ambiguous: tb.clk, tb.dut.clk, dut.clk");
        assert_eq!(
            names.find("alid").unwrap_err(),
            "no signal is named `alid`; near matches: tb.dut.valid, valid2"
        );
        assert_eq!([0, 1, 2].map(|index| names.shortest(index)), ["tb.clk", "tb.dut.clk", "valid"]);
    }

    #[test]
    fn a_full_name_is_the_same_with_and_without_top() {
        let verilator = Names::new(["TOP.tb.u.tb.a", "TOP.tb.a"]);
        assert_eq!(verilator.find("tb.a"), Ok(1));
        let icarus = Names::new(["tb.u.tb.a", "tb.a"]);
        assert_eq!(icarus.find("TOP.tb.a"), Ok(1));
        assert!(icarus.find("TOP.a").is_err());
    }
}
