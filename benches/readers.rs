//! Reads VCD with Mangrove and with wellen, and compares their time and peak memory.
//!
//!     cargo bench -F unstable --bench readers -- [--clock NAME] [FILE...]
//!
//! Without a file it generates a dump from a seed. Each reading is a process of its own. A file
//! that is not a VCD is read by Mangrove alone.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use clap::{Parser, ValueEnum};
use mangrove::unstable::progress::Progress;
use mangrove::unstable::read::{ReadOptions, Reader};
use mangrove::unstable::trace::Store;

#[derive(Parser)]
struct Args {
    files: Vec<PathBuf>,
    #[arg(long)]
    clock: Option<String>,
    /// Mangrove's memory budget, in MB
    #[arg(long, default_value_t = 8000)]
    memory: u64,
    /// The best of this many runs counts
    #[arg(long, default_value_t = 3)]
    runs: usize,
    /// Read the first file, and print the seconds and the peak bytes
    #[arg(long, hide = true)]
    measure: Option<Contender>,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Contender {
    Mangrove,
    Wellen,
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut args = Args::parse();
    if let Some(contender) = args.measure {
        let start = Instant::now();
        read(contender, &args)?;
        println!("{} {}", start.elapsed().as_secs_f64(), peak_bytes());
        return Ok(());
    }
    let folder = tempfile::tempdir()?;
    if args.files.is_empty() {
        args.files.push(folder.path().join("generated.vcd"));
        args.clock = Some("clk".into());
        generate(&args.files[0], 500_000)?;
    }
    for file in &args.files {
        let megabytes = file.metadata()?.len() as f64 / 1e6;
        println!("{}: {megabytes:.0} MB, {} threads", file.display(), rayon::current_num_threads());
        let show = |name: &str| {
            let (seconds, peak) = measure(name, file, &args)?;
            println!(
                "  {name:9} {seconds:7.3} s {:7.0} MB/s {:7.0} MB peak",
                megabytes / seconds,
                peak / 1e6
            );
            io::Result::Ok((seconds, peak))
        };
        let ours = show("mangrove")?;
        if file.extension().is_some_and(|extension| extension == "vcd") {
            let theirs = show("wellen")?;
            println!("  {:.2} times as fast, in {:.2} of the memory", theirs.0 / ours.0, ours.1 / theirs.1);
        }
    }
    Ok(())
}

fn measure(contender: &str, file: &Path, args: &Args) -> io::Result<(f64, f64)> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["--measure", contender, "--memory", &args.memory.to_string()]).arg(file);
    command.args(args.clock.iter().flat_map(|clock| ["--clock", clock]));
    let mut best = (f64::INFINITY, f64::INFINITY);
    for _ in 0..args.runs {
        let output = command.output()?;
        let text = String::from_utf8_lossy(&output.stdout);
        let figures = text.lines().last().and_then(|line| line.split_once(' '));
        let Some((Ok(seconds), Ok(peak))) = figures.map(|(seconds, peak)| (seconds.parse(), peak.parse()))
        else {
            return Err(io::Error::other(String::from_utf8_lossy(&output.stderr)));
        };
        best = (best.0.min(seconds), best.1.min(peak));
    }
    Ok(best)
}

/// Loads all signals. What was loaded is leaked, so that freeing it is not timed.
fn read(contender: Contender, args: &Args) -> Result<(), Box<dyn std::error::Error>> {
    match contender {
        Contender::Mangrove => {
            let options = ReadOptions {
                clocks: args.clock.iter().cloned().collect(),
                split_wide: true,
                ..ReadOptions::default()
            };
            let (store, progress) = (&Store::new(args.memory * 1_000_000), &Progress::default());
            let reader =
                Reader { options: &options, named: &[], only_named: false, reset: None, store, progress };
            std::mem::forget(reader.read(&args.files[0])?);
        }
        Contender::Wellen => {
            let mut waveform = wellen::simple::read(&args.files[0])?;
            let signals: Vec<_> = waveform.hierarchy().signals().collect();
            waveform.load_signals_multi_threaded(&signals);
            std::mem::forget(waveform);
        }
    }
    Ok(())
}

/// A processor's mix of signals: flags, small fields and words, each busy to its own degree.
fn generate(path: &Path, cycles: u64) -> io::Result<()> {
    let (mut rng, mut out) = (fastrand::Rng::with_seed(1), BufWriter::new(File::create(path)?));
    writeln!(out, "$timescale 1ns $end\n$scope module top $end\n$var wire 1 ! clk $end")?;
    let mut signals = Vec::new();
    for number in 0..220u8 {
        let width = [1, 1, 1, 1, 1, 4, 32, 32][usize::from(number % 8)];
        let code = format!("{}{}", char::from(b'%' + number % 64), char::from(b'!' + number / 64));
        writeln!(out, "$var wire {width} {code} s{number} $end")?;
        signals.push((code, width, 0.5 * rng.f64().powi(3), 0));
    }
    writeln!(out, "$upscope $end\n$enddefinitions $end")?;
    for cycle in 0..cycles {
        writeln!(out, "#{}\n0!\n#{}\n1!", 10 * cycle, 10 * cycle + 5)?;
        for (code, width, activity, value) in &mut signals {
            if cycle == 0 || rng.f64() < *activity {
                *value ^= rng.u64(1..1 << *width);
                if *width == 1 {
                    writeln!(out, "{value}{code}")
                } else {
                    writeln!(out, "b{value:b} {code}")
                }?;
            }
        }
    }
    out.flush()
}

#[cfg(unix)]
fn peak_bytes() -> f64 {
    // SAFETY: all zeros is a valid `rusage`, and the call only writes to it.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &mut usage);
        usage
    };
    usage.ru_maxrss as f64 * if cfg!(target_os = "macos") { 1.0 } else { 1024.0 }
}

#[cfg(not(unix))]
fn peak_bytes() -> f64 {
    f64::NAN
}
