//! `mangrove templates`.

use itertools::Itertools;

use super::Outcome;
use crate::error::Result;
use crate::inert;
use crate::output;
use crate::template::syntax::{Functions, Pattern};
use crate::template::{self, Definition, Learner, PACKS};
use crate::value::{Kind, Value};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Packs or files of templates to list [default: every pack]
    #[arg(value_name = "T")]
    sources: Vec<String>,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let sources = if args.sources.is_empty() {
        PACKS.iter().map(|(name, _)| *name).chain(Learner::ALL.map(Learner::name)).map(String::from).collect()
    } else {
        args.sources.clone()
    };
    let (mut lines, mut functions) = (Vec::new(), Functions::default());
    for source in &sources {
        let definitions = template::load(std::slice::from_ref(source), &mut functions)?;
        lines.push(format!("{}{source}", if lines.is_empty() { "" } else { "\n" }));
        for (name, example) in Learner::named(source).map_or(&[][..], Learner::forms) {
            lines.push(format!("  {name:14}  learnt, e.g. {example}"));
        }
        let width = definitions.iter().map(|definition| definition.name.len()).max().unwrap_or(0).min(26);
        for alike in definitions.chunk_by(|a, b| a.name == b.name) {
            let (first, more) = (&alike[alike.len() / 2], alike.len() - 1);
            let others = if more > 0 { format!(", and {more} more like it") } else { String::new() };
            lines.push(format!("  {:width$}  {}{others}", first.name, first.text()));
            lines.push(format!("  {:width$}    e.g. {}", "", example(first)?));
        }
    }
    output::print(|out| writeln!(out, "{}", inert::lines(&lines.join("\n"))))?;
    Ok(Outcome::Done)
}

/// The line's own comment, or else the formula with made-up names and numbers.
fn example(definition: &Definition) -> Result<String> {
    if let Some(comment) = &definition.comment {
        return Ok(comment.clone());
    }
    let template = definition.resolve_alone()?;
    let (mut flags, mut numbers) =
        (["a", "b", "c", "d"].into_iter().cycle(), ["x", "y", "z", "w"].into_iter().cycle());
    let names = template
        .kinds(Kind::Integer)
        .iter()
        .filter_map(|&kind| if kind == Kind::Boolean { flags.next() } else { numbers.next() })
        .collect_vec();
    let mut text = String::new();
    Pattern::of(&template.instantiate(&[4, 2, 7, 5].map(Value::int), |_| 8))
        .fill(&mut text, |variable, _| names[variable]);
    Ok(text)
}
