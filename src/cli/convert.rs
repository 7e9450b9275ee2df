//! `mangrove convert`.

use std::path::PathBuf;

use super::traces::TraceOptions;
use super::{Outcome, console};
use crate::error::{Result, bail};
use crate::output;
use crate::report::table;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Csv,
    Mangrove,
}

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The trace, or - for standard input
    trace: PathBuf,
    /// A .csv or .mangrove file; the latter gets a .variables file beside it [default: CSV on standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The format to write [default: from the extension of -o]
    #[arg(long)]
    format: Option<Format>,
    /// The program point to write, of a Daikon trace
    #[arg(long, value_name = "NAME")]
    point: Option<String>,
    #[command(flatten)]
    options: TraceOptions,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let path = output::file(args.output.as_deref());
    let format = match (args.format.or_else(|| output::format_of(path)), path) {
        (Some(format), _) => format,
        (None, Some(path)) if path.extension().is_some() => {
            bail!("{}: convert writes .csv or .mangrove; --format chooses one", path.display())
        }
        (None, _) => Format::Csv,
    };
    let traces = std::slice::from_ref(&args.trace);
    output::probe(path, traces, args.options.files())?;
    let names = path.filter(|_| format == Format::Mangrove).map(|path| path.with_extension("variables"));
    output::probe(names.as_deref(), traces, args.options.files())?;
    args.options.run(|job| {
        let traces = args.options.read(job, &args.trace)?;
        traces.announce();
        traces.require_signals()?;
        let Some(recording) = traces.recordings().find(|recording| recording.schema.point == args.point)
        else {
            bail!(
                "{}: --point must name one of a Daikon trace's program points, which `mangrove info` lists",
                args.trace.display()
            );
        };
        let sampled = recording.sampled(|signal| format == Format::Csv || !signal.is_text())?;
        console::clear_progress();
        if format == Format::Csv {
            return output::write(path, |out| table::csv(out, &sampled));
        }
        let mut texts = recording.schema.signals.iter().filter(|signal| signal.mined && signal.is_text());
        if let Some(signal) = texts.next() {
            if sampled.signals.is_empty() {
                bail!("a .mangrove file cannot hold text, and no other signal is selected; write .csv");
            }
            console::warning(format!(
                "left out the signals of text, such as `{}`, which only .csv holds",
                signal.name
            ));
        }
        table::check_mangrove(&sampled)?.into_iter().for_each(console::warning);
        output::write(path, |out| {
            table::mangrove(out, &sampled.table).and_then(|()| out.flush())?;
            // Inside, so that the table does not appear without its names.
            let names = path.map(|path| {
                output::write(Some(&path.with_extension("variables")), |out| {
                    table::variables(out, &sampled.signals)
                })
            });
            names.unwrap_or(Ok(())).map_err(std::io::Error::other)
        })
    })?;
    Ok(Outcome::Done)
}
