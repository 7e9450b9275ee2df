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
use super::source::{has_two_state_types, is_in_word, without_checks, without_hints, without_pragmas};
use crate::error::{Error, Result, bail};

const INSTALL_ADVICE: &str = "`prove` needs Yosys, and there is no `yosys` on the PATH\n\
    install it with `apt install yosys`, `brew install yosys` or `conda install -c conda-forge yosys`";

/// The steps of `proc`, but for those that optimise: they would lose names and change what becomes of `x`. Even
/// `proc_rmdead` does, as it drops the `default` of a full `case`.
const AS_SIMULATED: &str =
    "proc_clean; proc_prune; proc_init; proc_arst; proc_mux; proc_dlatch; proc_dff; proc_memwr; proc_clean";
const AS_SYNTHESISED: &str = "proc -noopt -norom";
const FLATTEN: &str = "setattr -unset keep_hierarchy; setattr -mod -unset keep_hierarchy; flatten";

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
        let convert = |text: &str, passes: &str| self.convert(text, passes, folder, deadline);
        // Where Yosys refuses the text, it gets one with less of what only simulators run.
        let quiet = without_checks(&hinted);
        let texts = [without_pragmas(&hinted), without_pragmas(&quiet), hinted.clone(), quiet];
        let mut texts = texts.iter().unique();
        let mut text = texts.next().unwrap_or(&hinted);
        let mut netlist = loop {
            match convert(&without_hints(text), AS_SIMULATED) {
                Ok(Some(netlist)) => break netlist,
                Ok(None) => return Ok(None),
                Err(error) => text = texts.next().ok_or(error)?,
            }
        };
        netlist.has_two_state_types = has_two_state_types(text);
        netlist.is_abridged = *text != without_pragmas(text);
        if netlist.latches().next().is_some() {
            let Some(synthesised) = convert(text, AS_SYNTHESISED)? else { return Ok(None) };
            netlist.excuse_latches(&synthesised);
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

    fn convert(
        &self,
        text: &str,
        passes: &str,
        folder: &Path,
        deadline: &Deadline,
    ) -> Result<Option<Netlist>> {
        let source = folder.join("design.sv");
        let netlist = folder.join("netlist.json");
        fs::write(&source, text).map_err(unwritable)?;
        let settings =
            self.parameters.iter().map(|Parameter { name, value }| format!(" -chparam {name} {value}"));
        let script =
            format!("hierarchy -check -top {}{}; {passes}; {FLATTEN}", self.top, settings.format(""));
        let mut yosys = Command::new("yosys");
        yosys.args(["-q", "-f", "verilog -sv -nosynthesis -defer -nopp", "-p", &script]);
        yosys.args(["-b", "json", "-o"]).arg(&netlist).arg(&source);
        if run(yosys, &folder.join("log"), deadline)?.is_none() {
            return Ok(None);
        }
        Netlist::parse(&fs::read(&netlist).map_err(|cause| Error::io("read", &netlist, &cause))?).map(Some)
    }

    /// A file that defines the simulation's macros alone, and includes the sources.
    fn directives(&self) -> Result<String> {
        let mut lines =
            self.definitions.iter().map(|definition| format!("`define {definition}\n")).collect_vec();
        lines.insert(0, "`undef YOSYS\n".into());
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_parameter_is_a_name_and_a_number() {
        let value = |text: &str| text.parse::<Parameter>().map(|parameter| parameter.value);
        assert_eq!(value("N=4'hf").unwrap(), "4'hf");
        assert_eq!(value("N=-2").unwrap(), "32'shfffffffe");
        assert_eq!(value("N=\"a; b\"").unwrap(), "32'h613b2062");
        assert!(["N", "N=1; stat", "N M=1", "N=", "N=fast"].iter().all(|text| value(text).is_err()));
    }
}
