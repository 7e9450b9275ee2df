//! `mangrove audit`.

#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use itertools::Itertools;
use serde_json::{Value, json};

use super::{Outcome, TextOrJson};
use crate::audit::{self, Cost, Fault, Launch, Options, Report, Source, Space, Specimen};
use crate::error::{Error, Result, bail};
use crate::output;
use crate::{engine, inert, read, template};

const MAX_SOURCE_BYTES: usize = 256 << 10;
/// naga recurses along a chain of operators, which may be as long as the source allows.
const STACK_BYTES: usize = 1 << 30;

#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("kernels").required(true))]
pub struct Args {
    /// Audit these templates' kernels, and all other kernels that mining runs: a pack's name, a
    /// file of templates, or one formula (repeatable)
    #[arg(short, long = "templates", value_name = "T", allow_hyphen_values = true, group = "kernels")]
    templates: Vec<String>,
    /// Audit each compute entry point of a WGSL file, as one workgroup on zeroed buffers
    #[arg(long, value_name = "FILE", group = "kernels")]
    wgsl: Option<PathBuf>,
    /// Threads in a subgroup
    #[arg(long, value_name = "N", default_value = "32",
        value_parser = PossibleValuesParser::new(["8", "16", "32", "64"]).try_map(|size| size.parse::<usize>()))]
    subgroup: usize,
    /// Observe only this function and all that it calls
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// How to write the report
    #[arg(long, value_enum, default_value_t)]
    format: TextOrJson,
}

struct Audited<'a> {
    name: &'a str,
    source: &'a Source,
    report: Report,
}

pub fn run(args: &Args) -> Result<Outcome> {
    std::thread::scope(|scope| {
        let thread =
            std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, || run_here(args));
        let thread = thread.map_err(|cause| Error::new(format!("cannot start the audit: {cause}")))?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn run_here(args: &Args) -> Result<Outcome> {
    let (sources, launches): (Vec<Source>, Vec<Launch>) = match &args.wgsl {
        Some(path) => (vec![Source::parse(&path.display().to_string(), &read_source(path)?)?], Vec::new()),
        None => {
            let parse =
                |Specimen { name, shader, launch }| Ok((Source::parse(&name, &shader.source)?, launch));
            shipped(&args.templates)?.into_iter().map(parse).collect::<Result<_>>()?
        }
    };
    let kernels = match &args.wgsl {
        Some(_) => {
            sources[0].entries().map(|entry| (entry, &sources[0], Launch::zeroed(entry))).collect_vec()
        }
        None => {
            sources.iter().zip(launches).map(|(source, launch)| (&*source.name, source, launch)).collect()
        }
    };

    let functions = || sources.iter().flat_map(Source::functions).sorted().dedup();
    if let Some(name) = args.function.as_deref().filter(|name| !functions().contains(name)) {
        bail!("there is no function `{name}`, only {}", functions().join(", "));
    }
    let options = Options { subgroup: args.subgroup, function: args.function.as_deref() };
    let mut audited = Vec::new();
    for (name, source, launch) in kernels {
        let report = Report { buffers: Default::default(), ..audit::audit(source, &launch, options)? };
        audited.push(Audited { name, source, report });
    }
    output::print(|out| match args.format {
        TextOrJson::Text => write_text(out, &audited, args),
        TextOrJson::Json => writeln!(out, "{:#}", to_json(&audited, args.subgroup)),
    })?;
    let sound = audited.iter().all(|kernel| kernel.report.faults.is_empty());
    Ok(if sound { Outcome::Done } else { Outcome::Violated })
}

/// The engine's kernels for the templates, and the tokenizer's.
fn shipped(templates: &[String]) -> Result<Vec<Specimen>> {
    let programs = template::programs(templates)?.into_iter().map(|(_, program)| program).collect_vec();
    Ok(engine::gpu::specimens(&programs)?.into_iter().chain(read::gpu::specimens()?).collect())
}

fn read_source(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_SOURCE_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|cause| Error::io("read", path, &cause))?;
    if bytes.len() > MAX_SOURCE_BYTES {
        bail!("{} is too large to audit: the limit is {} KiB", path.display(), MAX_SOURCE_BYTES >> 10);
    }
    String::from_utf8(bytes).map_err(|_| Error::new(format!("{} is not UTF-8 text", path.display())))
}

fn write_text(out: &mut dyn Write, audited: &[Audited], args: &Args) -> io::Result<()> {
    // All the lines of all our own kernels would bury the few that matter.
    let shows_all = args.wgsl.is_some() || args.function.is_some();
    for Audited { name, source, report } in audited {
        let costs =
            report.costs.iter().filter(|cost| shows_all || cost.sector_ratio() > 1.1 || cost.bank_ways > 1);
        let remarks = costs.map(|cost| (cost.span, describe(cost))).collect_vec();
        if !remarks.is_empty() {
            let title = format!("{} of `{name}`", if shows_all { "costs" } else { "wasteful accesses" });
            out.write_all(inert::lines(&source.show_remarks(&title, remarks.into_iter())).as_bytes())?;
        }
    }
    write_summary(out, audited)?;
    // Last, where a long report leaves them on the screen.
    let show = |of: fn(&Report) -> &[Fault]| {
        let shown = audited
            .iter()
            .flat_map(|kernel| of(&kernel.report).iter().map(|fault| kernel.source.show_fault(fault)));
        shown.unique().collect_vec()
    };
    let faults = show(|report| &report.faults);
    out.write_all(inert::lines(&(show(|report| &report.warnings).concat() + &faults.concat())).as_bytes())?;
    let count = |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    let (faults, kernels) = (count(faults.len(), "fault"), count(audited.len(), "kernel"));
    writeln!(out, "{faults} in {kernels}, with subgroups of {}", args.subgroup)
}

fn write_summary(out: &mut dyn Write, audited: &[Audited]) -> io::Result<()> {
    let width = audited.iter().fold("kernel".len(), |width, kernel| width.max(kernel.name.chars().count()));
    writeln!(out, "{:width$}  phases  load sectors  store sectors  bank ways  idle lanes", "kernel")?;
    for Audited { name, report, .. } in audited {
        let (loads, stores, idle) =
            (report.sector_ratio(true), report.sector_ratio(false), 100.0 * report.idle_share());
        let (phases, ways) = (report.phases, report.bank_ways());
        writeln!(out, "{name:width$}  {phases:6}  {loads:11.2}x  {stores:12.2}x  {ways:9}  {idle:9.0}%")?;
    }
    writeln!(out)
}

fn describe(cost: &Cost) -> String {
    let memory = match (cost.space, cost.bank_ways) {
        (Space::Workgroup, 1) => "no bank conflict".to_owned(),
        (Space::Workgroup, ways) => format!("{ways}-way bank conflict"),
        _ => format!("{} sectors for {} ({:.2}x)", cost.sectors, cost.fewest_sectors, cost.sector_ratio()),
    };
    let scope = if cost.exact { "exact for all inputs" } else { "this input only" };
    format!("{} {}, {memory}, {} idle lanes; {scope}", cost.accesses, cost.action.verb(), cost.idle_lanes)
}

fn to_json(audited: &[Audited], subgroup: usize) -> Value {
    let (mut kernels, mut faults, mut warnings, mut costs) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for Audited { name, source, report } in audited {
        let barriers: Vec<_> = report.barriers.iter().map(|&span| source.line(span)).collect();
        kernels.push(json!({"name": name, "barriers": barriers, "phases": report.phases}));
        let fields = |fault: &Fault| {
            let cause =
                fault.cause.as_ref().map(|at| json!({"line": source.line(at.span), "detail": at.label}));
            json!({
                "kernel": name, "kind": fault.kind, "line": source.line(fault.place.span),
                "source": source.line_text(fault.place.span), "message": fault.message, "detail": fault.place.label, "cause": cause,
            })
        };
        faults.extend(report.faults.iter().map(fields));
        warnings.extend(report.warnings.iter().map(fields));
        costs.extend(report.costs.iter().map(|cost| {
            let mut fields = json!(cost);
            (fields["kernel"], fields["source"]) = (json!(name), json!(source.line_text(cost.span)));
            fields
        }));
    }
    json!({
        "format": "mangrove-audit", "version": 1, "subgroup": subgroup,
        "kernels": kernels, "faults": faults, "warnings": warnings, "costs": costs,
    })
}
