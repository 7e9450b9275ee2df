//! Times `mangrove prove`: its random tests beside Icarus and Verilator, and its proofs beside ABC's `pdr` alone.
//!
//!     cargo bench --bench proving -- [--design NAME 'FLAGS OF PROVE' 'SOURCES OF A TESTBENCH']
//!
//! With no `--design` it takes the examples. A testbench's top is `tb`, and `+cycles=N` sets its length.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::Instant;

use clap::Parser;
use serde_json::Value;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// A simulator's run is made longer until it takes so many seconds.
const LONG_ENOUGH: f64 = 1.0;

#[derive(Parser)]
struct Args {
    /// The binary to time [default: the one built with this benchmark]
    #[arg(long, value_name = "PATH", default_value = env!("CARGO_BIN_EXE_mangrove"), hide_default_value = true)]
    mangrove: PathBuf,
    /// A design to time, with spaces between the words of each part (repeats)
    #[arg(long, num_args = 3, value_names = ["NAME", "FLAGS", "SOURCES"], allow_hyphen_values = true)]
    design: Vec<String>,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

struct Design {
    name: String,
    flags: Vec<String>,
    sources: Vec<String>,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let scratch = tempfile::tempdir()?;
    let words = |text: &str| text.split_whitespace().map(String::from).collect();
    let given = |parts: &[String]| Design {
        name: parts[0].clone(),
        flags: words(&parts[1]),
        sources: words(&parts[2]),
    };
    let mut designs: Vec<Design> = args.design.chunks(3).map(given).collect();
    for name in ["fifo", "arbiter"].into_iter().filter(|_| args.design.is_empty()) {
        designs.push(example(&args.mangrove, name, scratch.path())?);
    }
    for design in &designs {
        println!("{}", design.name);
        time_simulation(&args.mangrove, design, &scratch.path().join(&design.name))?;
        time_proofs(&args.mangrove, design)?;
    }
    Ok(())
}

fn example(mangrove: &Path, name: &str, scratch: &Path) -> Result<Design> {
    let file = |file: &str| format!("{}/examples/{name}/{file}", env!("CARGO_MANIFEST_DIR"));
    let source = file(&format!("{name}.v"));
    let dump = file("pass.vcd");
    let list = scratch.join(format!("{name}.txt")).display().to_string();
    run(Command::new(mangrove).args(["mine", &dump, "--clock", "clk", "--reset", "rst", "-o", &list]))?;
    let flags = [&source, "-i", &list, "--top", name, "--scope", "tb.dut", "--trace", &dump];
    Ok(Design {
        name: name.to_owned(),
        flags: flags.map(String::from).to_vec(),
        sources: vec![file("tb.v"), source],
    })
}

/// Status 1 is how `prove` says that it refuted a line.
fn run(command: &mut Command) -> Result<Output> {
    let output = command.output().map_err(|cause| format!("cannot run {command:?}: {cause}"))?;
    if !output.status.success() && !output.stdout.starts_with(b"{") {
        return Err(format!("{command:?} failed: {}", String::from_utf8_lossy(&output.stderr).trim()).into());
    }
    Ok(output)
}

fn prove(mangrove: &Path, design: &Design, more: &[&str]) -> Result<Value> {
    let output =
        run(Command::new(mangrove).arg("prove").args(&design.flags).args(more).args(["--format", "json"]))?;
    Ok(serde_json::from_slice(&output.stdout)?)
}

/// The engines also check every line in each cycle, and the simulators check none.
fn time_simulation(mangrove: &Path, design: &Design, folder: &Path) -> Result<()> {
    std::fs::create_dir(folder)?;
    let compiled = folder.join("icarus");
    run(Command::new("iverilog").args(["-g2012", "-s", "tb", "-o"]).arg(&compiled).args(&design.sources))?;
    let icarus = cycles_a_second(Path::new("vvp"), Some(&compiled))?;
    let options = ["--binary", "-O3", "-Wno-fatal", "--top-module", "tb", "-o", "verilated", "--Mdir"];
    run(Command::new("verilator").args(options).arg(folder).args(&design.sources))?;
    let verilator = cycles_a_second(&folder.join("verilated"), None)?;

    let print = |name: &str, rate: f64| {
        println!(
            "  {name:9} {:10.3} M cycles a second, {:7.2} times Verilator's",
            rate / 1e6,
            rate / verilator
        );
    };
    print("Icarus", icarus);
    print("Verilator", verilator);
    let mut verdicts = Vec::new();
    for engine in ["cpu", "gpu"] {
        let mut report = prove(
            mangrove,
            design,
            &["--methods", "simulation", "--engine", engine, "--time-limit", "3600"],
        )?;
        let figure = |name: &str| report["stats"][name].as_f64().unwrap_or(f64::NAN);
        print(engine, figure("simulated_cycles") / figure("simulation_seconds"));
        if let Some(adapter) = report["stats"]["adapter"].as_str() {
            println!(
                "            on {adapter}; {} gates, and {:.1} s with compiling",
                figure("gates"),
                figure("seconds")
            );
        }
        verdicts.push(report["results"].take());
    }
    if verdicts[0] != verdicts[1] {
        return Err("the engines' verdicts differ".into());
    }
    Ok(())
}

fn cycles_a_second(program: &Path, file: Option<&Path>) -> Result<f64> {
    for cycles in (4..10).flat_map(|power| [1, 3].map(|factor| factor * 10u64.pow(power))) {
        let started = Instant::now();
        run(Command::new(program).args(file).arg(format!("+cycles={cycles}")))?;
        let seconds = started.elapsed().as_secs_f64();
        if seconds >= LONG_ENOUGH {
            return Ok(cycles as f64 / seconds);
        }
    }
    Err(format!("{} does not obey +cycles", program.display()).into())
}

/// `pdr` alone gets the same model, assumptions and time limit. It is spared the lines that random tests refute.
fn time_proofs(mangrove: &Path, design: &Design) -> Result<()> {
    for (name, flags) in [("prove", &[][..]), ("pdr alone", &["--methods", "simulation,pdr"])] {
        let report = prove(mangrove, design, flags)?;
        let results = report["results"].as_array().ok_or("the report has no results")?;
        let count = |status: &str| {
            format!("{} {status}", results.iter().filter(|result| result["status"] == status).count())
        };
        let counts = ["proved", "refuted", "open", "assumed", "unsupported"].map(count).join(", ");
        println!("  {name:9} {:10.2} s: {counts}", report["stats"]["seconds"].as_f64().unwrap_or(f64::NAN));
    }
    Ok(())
}
