//! `mangrove completions` and `mangrove man`.

use clap::CommandFactory;
use clap_complete::Shell;
use clap_mangen::Man;

use super::{Cli, Outcome};
use crate::error::Result;
use crate::output;

#[derive(Debug, clap::Args)]
pub struct Completions {
    shell: Shell,
}

pub fn completions(args: &Completions) -> Result<Outcome> {
    // The generator panics if it cannot write, so it gets memory to write to.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "mangrove", &mut script);
    output::print(|out| out.write_all(&script)).map(|()| Outcome::Done)
}

/// One page, with a section for each command.
pub fn man() -> Result<Outcome> {
    let mut root = Cli::command().disable_help_subcommand(true);
    root.build();
    output::print(|out| {
        let page = Man::new(root.clone());
        for section in [
            Man::render_title,
            Man::render_name_section,
            Man::render_synopsis_section,
            Man::render_description_section,
        ] {
            section(&page, out)?;
        }
        for command in root.get_subcommands() {
            let (page, mut text) = (Man::new(command.clone()), Vec::new());
            for section in
                [Man::render_synopsis_section, Man::render_description_section, Man::render_options_section]
            {
                section(&page, &mut text)?;
            }
            writeln!(out, ".SH \"MANGROVE {}\"", command.get_name().to_uppercase())?;
            out.write_all(String::from_utf8_lossy(&text).replace("\n.SH ", "\n.SS ").as_bytes())?;
        }
        writeln!(
            out,
            ".SH \"EXIT STATUS\"\n0 when done, 1 when something that was checked does not hold, 2 on an error."
        )
    })?;
    Ok(Outcome::Done)
}
