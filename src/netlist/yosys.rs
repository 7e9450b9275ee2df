//! Has the user's Yosys turn Verilog into a netlist.
//!
//! No text of the user's reaches Yosys's script. Files and macros go into a Verilog file of directives, folders
//! are reached through links, and the rest is checked to be an identifier or rewritten as a number.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::str::FromStr;

use itertools::Itertools;

use super::json::Netlist;
use super::process::{Deadline, run_until};
use crate::error::{Error, Result, bail};

const INSTALL_ADVICE: &str = "`prove` needs Yosys, and there is no `yosys` on the PATH\n\
    install it with `apt install yosys`, `brew install yosys` or `conda install -c conda-forge yosys`";

/// No pass may optimise, as that would lose names and change what becomes of `x`.
const PASSES: &str =
    "proc -noopt -norom; setattr -unset keep_hierarchy; setattr -mod -unset keep_hierarchy; flatten";

/// Hints for synthesis, which simulators ignore and Yosys obeys as it parses.
const ATTRIBUTES: [&str; 2] = ["full_case", "parallel_case"];
const QUALIFIERS: [&str; 3] = ["unique", "unique0", "priority"];

/// What Yosys prints around the text that its preprocessor gives.
const DUMP: [&str; 2] = ["-- Verilog code after preprocessor --\n", "-- END OF DUMP --"];

/// A design's source code, and how to elaborate it.
#[derive(Clone, Debug, clap::Args)]
pub struct Sources {
    /// The design's Verilog files
    #[arg(required = true, value_name = "VERILOG")]
    pub files: Vec<PathBuf>,
    /// The module to prove the invariants of
    #[arg(long, value_name = "MODULE", value_parser = identifier)]
    pub top: String,
    /// Set a parameter of that module, as the testbench does (repeats)
    #[arg(short = 'P', long = "parameter", value_name = "NAME=VALUE")]
    pub parameters: Vec<Parameter>,
    /// Look for included files in this folder (repeats)
    #[arg(short = 'I', long = "include", value_name = "DIR")]
    pub includes: Vec<PathBuf>,
    /// Define a macro (repeats)
    #[arg(short = 'D', long = "define", value_name = "NAME[=VALUE]", value_parser = definition)]
    pub definitions: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    pub name: String,
    /// A Verilog number.
    pub value: String,
}

impl FromStr for Parameter {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE")?;
        let string = value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
        let is_number = value.starts_with(|first: char| first.is_ascii_digit() || first == '\'')
            && value.chars().all(|each| each.is_ascii_alphanumeric() || "'_".contains(each));
        let value = match (string, value.parse::<i32>()) {
            (Some(""), _) => "8'h0".to_owned(),
            (Some(string), _) => format!("{}'h{:02x}", 8 * string.len(), string.bytes().format("")),
            (_, Ok(negative @ ..0)) => format!("32'sh{negative:x}"),
            _ if is_number => value.to_owned(),
            _ => {
                return Err(
                    "the value must be a whole number, as in 8 or 4'hf, or a string in double quotes".into(),
                );
            }
        };
        Ok(Self { name: identifier(name)?, value })
    }
}

/// Whether Verilog takes it as a name with no escape.
pub fn is_identifier(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && text.chars().all(is_in_word)
}

fn is_in_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_$".contains(character)
}

fn identifier(text: &str) -> Result<String, String> {
    if is_identifier(text) { Ok(text.to_owned()) } else { Err("expected a plain Verilog name".into()) }
}

/// What follows `` `define ``.
fn definition(text: &str) -> Result<String, String> {
    let (name, value) = text.split_once('=').unwrap_or((text, "1"));
    if value.contains(char::is_control) || value.ends_with('\\') {
        return Err("the value must be one line".into());
    }
    Ok(format!("{} {value}", identifier(name)?))
}

impl Sources {
    /// `None` if the deadline came first.
    pub fn elaborate(&self, deadline: &Deadline) -> Result<Option<Netlist>> {
        let folder = tempfile::Builder::new().prefix("mangrove-").tempdir().map_err(unwritable)?;
        let folder = folder.path();
        let Some(hinted) = self.preprocess(folder, deadline)? else { return Ok(None) };
        let plain = without_hints(&hinted);
        let Some(mut netlist) = self.convert(&plain, folder, deadline)? else { return Ok(None) };
        if plain != hinted && netlist.latches().next().is_some() {
            let Some(hinted) = self.convert(&hinted, folder, deadline)? else { return Ok(None) };
            netlist.excuse_latches(&hinted);
        }
        Ok(Some(netlist))
    }

    /// All sources as one text, with no macro left.
    fn preprocess(&self, folder: &Path, deadline: &Deadline) -> Result<Option<String>> {
        let source = folder.join("sources.sv");
        fs::write(&source, self.directives()?).map_err(unwritable)?;
        let front_end = format!("verilog -sv -nosynthesis -defer -ppdump{}", self.include_flags(folder)?);
        let mut yosys = Command::new("yosys");
        yosys.args(["-f", &front_end, "-p", "design -reset"]).arg(&source);
        let Some(printed) = run(yosys, &folder.join("log"), deadline)? else { return Ok(None) };
        let text = printed.split_once(DUMP[0]).and_then(|(_, rest)| rest.rsplit_once(DUMP[1]));
        let Some((text, _)) = text else { bail!("this Yosys does not print what its preprocessor gives") };
        Ok(Some(text.to_owned()))
    }

    fn convert(&self, text: &str, folder: &Path, deadline: &Deadline) -> Result<Option<Netlist>> {
        let source = folder.join("design.sv");
        let netlist = folder.join("netlist.json");
        fs::write(&source, text).map_err(unwritable)?;
        let settings =
            self.parameters.iter().map(|Parameter { name, value }| format!(" -chparam {name} {value}"));
        let script = format!("hierarchy -check -top {}{}; {PASSES}", self.top, settings.format(""));
        let mut yosys = Command::new("yosys");
        yosys.args(["-q", "-f", "verilog -sv -nosynthesis -defer -nopp", "-p", &script]);
        yosys.args(["-b", "json", "-o"]).arg(&netlist).arg(&source);
        if run(yosys, &folder.join("log"), deadline)?.is_none() {
            return Ok(None);
        }
        Netlist::parse(&fs::read(&netlist).map_err(|cause| Error::io("read", &netlist, &cause))?).map(Some)
    }

    /// A file that defines the macros, and includes the sources.
    fn directives(&self) -> Result<String> {
        let mut lines =
            self.definitions.iter().map(|definition| format!("`define {definition}\n")).collect_vec();
        for path in &self.files {
            fs::read(path).map_err(|cause| Error::io("read", path, &cause))?;
            let is_quotable = |name: &&str| !name.contains(|each: char| each == '"' || each.is_control());
            let Some(name) = path.to_str().filter(is_quotable) else {
                bail!(
                    "{}: Yosys cannot read a file with a quote or a control character in its path",
                    path.display()
                );
            };
            lines.push(format!("`include \"{}\"\n", name.replace(std::path::MAIN_SEPARATOR, "/")));
        }
        Ok(lines.concat())
    }

    fn include_flags(&self, scratch: &Path) -> Result<String> {
        let mut flags = String::new();
        for (number, folder) in self.includes.iter().enumerate() {
            let target = folder.canonicalize().map_err(|cause| Error::io("read", folder, &cause))?;
            let link = scratch.join(format!("include{number}"));
            link_folder(&target, &link).map_err(|cause| Error::io("make the link", &link, &cause))?;
            let Some(link) = link.to_str().filter(|link| !link.contains([' ', '\t', '\n', '"', ';', '#']))
            else {
                bail!(
                    "{}: -I needs a temporary folder with a plain path; set TMPDIR to one",
                    scratch.display()
                );
            };
            flags.extend([" -I", link]);
        }
        Ok(flags)
    }
}

#[cfg(unix)]
use std::os::unix::fs::symlink as link_folder;
#[cfg(windows)]
use std::os::windows::fs::symlink_dir as link_folder;

fn unwritable(cause: io::Error) -> Error {
    Error::io("write in", &std::env::temp_dir(), &cause)
}

/// What Yosys printed, or `None` if the deadline came first.
fn run(mut yosys: Command, log: &Path, deadline: &Deadline) -> Result<Option<String>> {
    let errors = log.with_extension("errors");
    let create = |path: &Path| File::create(path).map_err(|cause| Error::io("write", path, &cause));
    let read = |path: &Path| {
        let bytes = fs::read(path).map_err(|cause| Error::io("read", path, &cause))?;
        Ok(crate::text::of_file(&bytes))
    };
    match run_until(yosys.stdout(create(log)?).stderr(create(&errors)?), deadline) {
        Ok(None) => Ok(None),
        Ok(Some(status)) if status.success() => read(log).map(Some),
        Ok(Some(status)) => {
            let printed = [read(&errors)?, read(log)?].concat();
            let cause = printed.lines().find(|line| line.contains("ERROR: "));
            let cause = cause.map_or_else(|| status.to_string(), |line| line.replacen("ERROR: ", "", 1));
            bail!("Yosys cannot read the design: {cause}")
        }
        Err(cause) if cause.kind() == ErrorKind::NotFound => bail!("{INSTALL_ADVICE}"),
        Err(cause) => Err(Error::io("run", Path::new("yosys"), &cause)),
    }
}

/// The text with the hints renamed or blanked, and every line where it was.
fn without_hints(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    // Whether the place is in an attribute or a comment. Elsewhere `full_case` is a name like any other.
    let mut is_aside = false;
    let mut is_quoted = false;
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '\\' if is_quoted => 1 + rest[1..].chars().next().map_or(0, char::len_utf8),
            '\\' if !is_aside => rest.find(char::is_whitespace).unwrap_or(rest.len()),
            _ if is_in_word(first) => rest.find(|each| !is_in_word(each)).unwrap_or(rest.len()),
            _ => first.len_utf8(),
        };
        match first {
            '"' if !is_aside => is_quoted = !is_quoted,
            _ if is_quoted => {}
            '(' | '/' if rest[1..].starts_with('*') => is_aside = true,
            '*' if rest[1..].trim_start().starts_with([')', '/']) => is_aside = false,
            _ => {}
        }
        let token;
        (token, rest) = rest.split_at(length);
        plain.push_str(match token {
            _ if is_aside && ATTRIBUTES.contains(&token) => "ignored",
            _ if !is_quoted && QUALIFIERS.contains(&token) => "",
            _ => token,
        });
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hints_go_and_names_and_strings_stay() {
        let text = "always @(*) (* full_case, parallel_case *) unique case (full_case) /* synopsys full_case */\n\
            s = \"a \\\" priority (*\"; \\unique = priority_level;";
        let plain = "always @(*) (* ignored, ignored *)  case (full_case) /* synopsys ignored */\n\
            s = \"a \\\" priority (*\"; \\unique = priority_level;";
        assert_eq!(without_hints(text), plain);
    }

    #[test]
    fn a_parameter_is_a_name_and_a_number() {
        let value = |text: &str| text.parse::<Parameter>().map(|parameter| parameter.value);
        assert_eq!(value("N=4'hf").unwrap(), "4'hf");
        assert_eq!(value("N=-2").unwrap(), "32'shfffffffe");
        assert_eq!(value("N=\"a; b\"").unwrap(), "32'h613b2062");
        assert!(["N", "N=1; stat", "N M=1", "N=", "N=fast"].iter().all(|text| value(text).is_err()));
    }
}
