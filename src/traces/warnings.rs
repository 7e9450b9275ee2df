//! Says once what reading has to say of many traces alike, as it has of all the runs of one design.

use std::path::Path;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
pub struct Warnings {
    /// Each as it was first given, and how many more traces it was given for.
    distinct: Vec<(String, usize)>,
    /// By a warning's text without its trace's name.
    positions: HashMap<String, usize>,
}

impl Warnings {
    pub fn add(&mut self, trace: &Path, warnings: Vec<String>) {
        let name = trace.display().to_string();
        for warning in warnings {
            let text = warning.strip_prefix(&name).unwrap_or(&warning).to_owned();
            let position = *self.positions.entry(text).or_insert(self.distinct.len());
            match self.distinct.get_mut(position) {
                Some((_, more)) => *more += 1,
                None => self.distinct.push((warning, 0)),
            }
        }
    }

    pub fn finish(self) -> Vec<String> {
        let worded = |(warning, more): (String, usize)| match more {
            0 => warning,
            1 => format!("{warning} (and likewise in 1 more trace)"),
            _ => format!("{warning} (and likewise in {more} more traces)"),
        };
        self.distinct.into_iter().map(worded).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn traces_share_a_warning_only_if_all_but_their_names_agree() {
        let mut warnings = Warnings::default();
        for (trace, cause) in
            [("a", ": too wide"), ("b", ":7: cut off"), ("c", ": too wide"), ("d", ":9: cut off")]
        {
            warnings.add(Path::new(trace), vec![format!("{trace}{cause}")]);
        }
        assert_eq!(
            warnings.finish(),
            ["a: too wide (and likewise in 1 more trace)", "b:7: cut off", "d:9: cut off"]
        );
    }
}
