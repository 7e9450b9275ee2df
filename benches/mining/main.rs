//! Times `mangrove mine` from end to end, against the original Mangrove, a release, `wc -l` and wellen.
//!
//!     cargo bench -F unstable --bench mining -- [--peer PATH] [--scale F] [--only NAME]
//!         [--release PATH] [--design NAME RUNS CLOCK RESET] [--simulate NAME COMMAND]
//!
//! `docs/performance.md` describes the workloads. A missed target is reported; an answer that
//! differs is an error.

mod answers;
mod cluster;
mod contest;
mod default_job;
mod flat;
mod peer;
mod plot;
mod process;
mod profile;
mod reference;
mod suite;
mod targets;
mod workload;

use std::ffi::OsString;
use std::num::NonZero;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

#[derive(Parser)]
struct Args {
    /// The original Mangrove's binary [default: compare with the scalar reference]
    #[arg(long, value_name = "PATH")]
    peer: Option<PathBuf>,
    /// The binary to time [default: the one built with this benchmark]
    #[arg(long, value_name = "PATH", default_value = env!("CARGO_BIN_EXE_mangrove"), hide_default_value = true)]
    mangrove: PathBuf,
    /// An earlier release's binary, to compare the default job and the reading of VCD with
    #[arg(long, value_name = "PATH")]
    release: Option<PathBuf>,
    /// Time the default job on the runs that the glob RUNS matches (repeats)
    #[arg(long, num_args = 4, value_names = ["NAME", "RUNS", "CLOCK", "RESET"])]
    design: Vec<String>,
    /// A shell command that simulates the runs of the design NAME, to time beside it (repeats)
    #[arg(long, num_args = 2, value_names = ["NAME", "COMMAND"])]
    simulate: Vec<String>,
    /// The signals of the narrower flat design; the other has five times as many
    #[arg(long, default_value = "400", value_name = "N")]
    signals: NonZero<usize>,
    /// Multiplies the instants of the generated workloads
    #[arg(long, default_value_t = 1.0)]
    scale: f64,
    /// Run only the workloads whose name holds this text (repeats)
    #[arg(long, value_name = "NAME")]
    only: Vec<String>,
    /// The fastest of this many runs counts
    #[arg(long, default_value = "3")]
    runs: NonZero<usize>,
    /// A VCD of picorv32, whose clock is tb.dut.clk
    #[arg(long, value_name = "PATH")]
    picorv32: Option<PathBuf>,
    /// The VCD of the SweRV core [default: made from the corpus with fst2vcd]
    #[arg(long, value_name = "PATH")]
    swerv: Option<PathBuf>,
    /// Also time `--slurm`, which needs a cluster that sees the temporary folder
    #[arg(long)]
    slurm: bool,
    /// Where to write the plot of the `scaling` workloads
    #[arg(long, value_name = "PATH", default_value = concat!(env!("CARGO_TARGET_TMPDIR"), "/performance.svg"))]
    plot: PathBuf,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
    #[command(subcommand)]
    child: Option<Child>,
}

impl Args {
    fn wants(&self, workload: &str) -> bool {
        self.only.is_empty() || self.only.iter().any(|part| workload.contains(part))
    }
}

/// What this program does when it is started by itself.
#[derive(Subcommand)]
enum Child {
    #[command(hide = true)]
    Launch { output: PathBuf, program: OsString, args: Vec<OsString> },
    #[command(hide = true)]
    Wellen { dump: PathBuf },
}

fn main() -> ExitCode {
    // SAFETY: no other thread has started.
    unsafe { mangrove::unstable::gpu::silence_loader() };
    let args = Args::parse();
    let outcome = match &args.child {
        Some(Child::Launch { output, program, args }) => process::launch(program, args, output),
        Some(Child::Wellen { dump }) => contest::load_with_wellen(dump),
        None => suite::run(&args),
    };
    outcome.map(|()| ExitCode::SUCCESS).unwrap_or_else(|cause| {
        eprintln!("error: {cause}");
        ExitCode::FAILURE
    })
}
