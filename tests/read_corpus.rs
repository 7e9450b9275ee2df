//! The readers on third-party traces, against other readers and stated results.

mod common;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use common::{Sandbox, corpus};
use itertools::Itertools;
use wellen::{SignalValueRef, VarType};

fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let all = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let files =
        all.filter(|path| path.extension().is_some_and(|found| found == extension)).sorted().collect_vec();
    assert!(!files.is_empty());
    files
}

/// The sampled table, by column.
fn table(path: &Path, flags: &[&str]) -> Vec<(String, Vec<String>)> {
    let text = Sandbox::new().run(&[&["convert", path.to_str().unwrap()], flags].concat()).text();
    let mut rows = csv::Reader::from_reader(text.as_bytes());
    let mut columns = rows.headers().unwrap().iter().map(|name| (name.to_owned(), Vec::new())).collect_vec();
    for row in rows.records() {
        columns.iter_mut().zip(&row.unwrap()).for_each(|((_, column), cell)| column.push(cell.to_owned()));
    }
    columns
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs MANGROVE_CORPUS")]
fn the_papers_traces_have_their_instants_and_signals() {
    let folder = corpus("paper");
    let expected: serde_json::Value =
        serde_json::from_slice(&std::fs::read(folder.join("expected.json")).unwrap()).unwrap();
    for (file, counts) in expected.as_object().unwrap() {
        let info =
            Sandbox::new().run(&["info", folder.join(file).to_str().unwrap(), "--format", "json"]).json();
        let of_type = |name: &str| {
            info["signals"].as_array().unwrap().iter().filter(|signal| signal["type"] == name).count()
        };
        assert_eq!(info["instants"], counts["instants"], "{file}");
        assert_eq!(counts["booleans"], of_type("boolean"), "{file}");
        assert_eq!(counts["numbers"], of_type("integer"), "{file}");
    }
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs MANGROVE_CORPUS")]
fn each_report_gives_its_stated_result() {
    let folder = corpus("reports");
    let cases = [
        ("cut-timestamp", "top.n\n1\n2\n", ":17: the dump is cut off"),
        ("dumpall", "top.n\n1\n6\n6\n", ""),
        ("value-too-wide", "top.n\n5\n3\n", "more bits than the 4 declared"),
        ("odd-timescale", "top.a\n1\n0\n", ""),
        ("array-words", "top.lane[2].fifo[0],top.lane[2].fifo[1]\n1,2\n3,4\n", ""),
        ("escaped-name", "top.\\u0/sum.q[1],top.ok\n1,1\n0,0\n", ""),
        ("vhdl-values", "top.a,top.n\n,\n1,5\n0,\n", ""),
        ("zero-width", "top.a\n1\n0\n", ""),
        ("clock-in-subscope", "bench.core.a\n1\n0\n", ""),
    ];
    let convert = |name: &str| {
        Sandbox::new().run(&[
            "convert",
            folder.join(name).with_extension("vcd").to_str().unwrap(),
            "--clock",
            "clk",
        ])
    };
    for (name, table, warning) in cases {
        let run = convert(name).exits(0);
        assert_eq!(run.stdout, table, "{name}");
        assert!(
            run.stderr.contains(warning) && run.stderr.contains("warning") != warning.is_empty(),
            "{name}: {}",
            run.stderr
        );
    }
    convert("clock-never-moves").refuses("has no rising edge");
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs MANGROVE_CORPUS")]
fn every_dump_opens_and_an_fst_holds_what_its_vcd_does() {
    let folder = corpus("simulators");
    let mut clocked = 0;
    for dump in ["vcd", "fst", "ghw"].into_iter().flat_map(|extension| files(&folder, extension)) {
        let run = Sandbox::new().run(&["info", dump.to_str().unwrap(), "--format", "json"]);
        // An FST counts its blocks of values in these bytes. One in the corpus was abandoned before its first.
        if std::fs::read(&dump).unwrap()[65..73] == [0; 8] && dump.extension().unwrap() == "fst" {
            run.refuses("its writer never finished it");
            continue;
        }
        let run = run.exits(0);
        assert!(run.stderr.lines().all(|line| line.starts_with("warning: ")), "{}", run.stderr);
        let (info, vcd) = (run.json(), dump.with_extension("vcd"));
        assert!(!info["signals"].as_array().unwrap().is_empty(), "{dump:?}");
        if vcd != dump && vcd.exists() {
            let clock = info["likely_clocks"][0].as_str().map(|clock| ["--clock", clock]);
            let flags = clock.into_iter().flatten().chain(["--split-wide"]).collect_vec();
            clocked += usize::from(clock.is_some());
            // A writer of FST may leave out a timestamp at which nothing changes.
            let changes = |path| {
                let columns = table(path, &flags).into_iter();
                columns
                    .map(|(name, cells)| {
                        (name, if clock.is_some() { cells } else { cells.into_iter().dedup().collect() })
                    })
                    .collect_vec()
            };
            for pair in changes(&dump).into_iter().zip_eq(changes(&vcd)) {
                assert_eq!(pair.0, pair.1, "{dump:?}");
            }
        }
    }
    assert!(clocked >= 15, "{clocked}");
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs MANGROVE_CORPUS")]
fn the_library_reads_fst_and_ghw_as_the_command_does() {
    let options = mangrove::Options::default().templates("nVar0 <= const0").keep(mangrove::Keep::All);
    for name in ["nvc-manytypes2.fst", "ghdl-tb_recv.ghw"] {
        let dump = corpus("simulators").join(name);
        let flags = ["-t", "nVar0 <= const0", "--keep", "all"];
        let list = Sandbox::new().run(&[&["mine", dump.to_str().unwrap()], &flags[..]].concat()).text();
        let found = mangrove::mine(&[dump], &options).unwrap();
        assert!(!found.is_empty());
        assert_eq!(
            found.iter().map(|found| &found.formula).collect_vec(),
            list.lines().skip(1).collect_vec()
        );
    }
}

/// A value as `convert` writes it.
fn spell(value: SignalValueRef, signed: bool) -> String {
    match value {
        SignalValueRef::Real(real) => format!("{:?}", real + 0.0),
        SignalValueRef::BitVec(bits) => match i128::from_str_radix(
            &format!("0{}", bits.bit_string().replace('h', "1").replace('l', "0")),
            2,
        ) {
            Ok(int) if signed && bits.width() > 1 && int >> (bits.width() - 1) == 1 => {
                (int - (1 << bits.width())).to_string()
            }
            Ok(int) => int.to_string(),
            Err(_) => String::new(),
        },
        SignalValueRef::String(flag @ ("true" | "false")) => u8::from(flag == "true").to_string(),
        SignalValueRef::String("x") => String::new(),
        SignalValueRef::String(text) => text.replace(r"\040", " ").trim().to_owned(),
        other => panic!("{other:?} is no value"),
    }
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs MANGROVE_CORPUS")]
fn our_vcd_reader_agrees_with_wellen_value_for_value() {
    let folder = corpus("simulators");
    // Wellen makes an array a scope, and keeps or drops brackets by rules of its own.
    let key = |name: &str| name.replace(".[", "[").replace(' ', "");
    for dump in files(&folder, "vcd") {
        let options = wellen::LoadOptions { multi_thread: false, remove_scopes_with_empty_name: true };
        let mut waveform = match wellen::simple::read_with_options(&dump, &options) {
            Ok(waveform) => waveform,
            Err(_)
                if std::fs::read_to_string(&dump)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && line.contains('.')) =>
            {
                continue;
            }
            Err(cause) => panic!("{dump:?}: {cause}"),
        };
        let (hierarchy, mut theirs) = (waveform.hierarchy(), HashMap::<_, Vec<_>>::new());
        for variable in hierarchy.all_vars().map(|variable| &hierarchy[variable]) {
            let name = key(&variable.full_name(hierarchy));
            let indexed = variable.index().map(|index| format!("{name}[{}]", index.lsb()));
            let bare = name
                .rsplit_once('[')
                .filter(|(_, range)| range.contains(':'))
                .map(|(stem, _)| stem.to_owned());
            for name in indexed.into_iter().chain(bare).chain([name]) {
                theirs
                    .entry(name)
                    .or_default()
                    .push((variable.signal_ref(), variable.var_type() == VarType::Integer));
            }
        }
        waveform.load_signals(&theirs.values().flatten().map(|(signal, _)| *signal).collect_vec());
        for (name, ours) in table(&dump, &[]) {
            let values = |&(signal, signed): &(_, bool)| {
                let signal = waveform.get_signal(signal).unwrap();
                let at = |time| {
                    signal
                        .get_offset(time)
                        .map(|offset| spell(signal.get_value_at(&offset, offset.elements - 1), signed))
                };
                (0..waveform.time_table().len() as u32).map(|time| at(time).unwrap_or_default()).collect_vec()
            };
            let namesakes =
                theirs.get(&key(&name)).unwrap_or_else(|| panic!("{dump:?}: wellen has no {name}"));
            assert!(namesakes.iter().map(values).contains(&ours), "{dump:?}: {name}");
        }
    }
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs MANGROVE_CORPUS")]
fn a_damaged_fst_or_ghw_gives_a_result_or_one_clean_error() {
    let folder = corpus("simulators");
    let (sandbox, mut rng) = (Sandbox::new(), fastrand::Rng::with_seed(8));
    for name in ["amaranth-up_counter.fst", "sigrok-libsigrok.fst", "nvc-manytypes2.fst", "ghdl-tb_recv.ghw"]
    {
        let (whole, mut refused) = (std::fs::read(folder.join(name)).unwrap(), 0);
        for round in 0..40 {
            let (mut bytes, at) = (whole.clone(), rng.usize(9..whole.len()));
            if round % 4 == 0 {
                bytes.truncate(at)
            } else {
                bytes[at] = rng.u8(..)
            }
            let run = sandbox.write(name, bytes).run(&["info", name]);
            assert!(!run.stderr.contains("panicked") && !run.stderr.contains("allocation"), "{}", run.stderr);
            if run.status != Some(0) {
                run.refuses(name);
                refused += 1;
            }
        }
        assert!(refused > 0);
    }
}

/// Each relation that Daikon prints over signals of ours is true of every row of values that our
/// invariants allow.
#[test]
#[cfg_attr(not(corpus), ignore = "needs MANGROVE_CORPUS")]
fn daikons_scalar_relations_follow_from_ours() {
    let folder = corpus("daikon");
    let mut compared = 0;
    for program in ["replace", "print_tokens2"] {
        let trace = folder.join(format!("{program}.dtrace.gz"));
        let mined = Sandbox::new()
            .run(&["mine", trace.to_str().unwrap(), "-t", "software", "--keep", "all", "--format", "json"])
            .json();
        let expected = std::fs::read_to_string(folder.join(format!("{program}.expected.txt"))).unwrap();
        let mut ours = Vec::new();
        for line in expected.lines() {
            if line.contains(":::") {
                let all = mined["invariants"].as_array().unwrap().iter();
                ours = all.filter(|invariant| invariant["point"] == line).map(Found::of).collect();
            } else if let Some(theirs) = Found::of_daikon(line, &ours) {
                assert_follows(&theirs, &ours);
                compared += 1;
            }
        }
    }
    assert_eq!(compared, 59);
}

/// A formula, and the signals that it reads.
struct Found {
    formula: String,
    signals: Vec<String>,
}

impl Found {
    fn of(invariant: &serde_json::Value) -> Self {
        let signals = serde_json::from_value(invariant["variables"].clone()).unwrap();
        Self { formula: invariant["formula"].as_str().unwrap().to_owned(), signals }
    }

    /// A line of Daikon's in our language, if it reads only signals that `ours` do.
    fn of_daikon(line: &str, ours: &[Self]) -> Option<Self> {
        let (mut rest, mut formula, mut signals) =
            (&*line.replace("one of", "in"), String::new(), Vec::new());
        let names = ours.iter().flat_map(|found| &found.signals);
        while let Some(first) = rest.chars().next() {
            let taken =
                match names.clone().filter(|name| rest.starts_with(*name)).max_by_key(|name| name.len()) {
                    _ if rest.starts_with(" in {") => " in {".to_owned(),
                    Some(name) => {
                        signals.push(name.clone());
                        (formula, rest) = (format!("{formula}`{name}`"), &rest[name.len()..]);
                        continue;
                    }
                    None if first.is_alphabetic() || "[\"".contains(first) => return None,
                    None => first.to_string(),
                };
            (formula, rest) = (formula + &taken, &rest[taken.len()..]);
        }
        (!signals.is_empty()).then(|| Self { formula, signals: signals.into_iter().unique().collect() })
    }
}

fn assert_follows(theirs: &Found, ours: &[Found]) {
    let premises = ours.iter().filter(|found| found.signals.iter().all(|name| theirs.signals.contains(name)));
    let premises = premises.map(|found| &found.formula).collect_vec();
    let bare = premises.iter().map(|formula| formula.replace('`', "")).collect_vec();
    let rows = theirs.signals.iter().map(|name| allowed(name, &bare)).multi_cartesian_product();
    let table =
        format!("{}\n{}\n", theirs.signals.join(","), rows.map(|row| row.iter().join(",")).join("\n"));
    let when = premises.iter().map(|formula| format!("({formula})")).join(" && ");
    let run = Sandbox::new().write("rows.csv", table).write("theirs", &theirs.formula).run(&[
        "check",
        "rows.csv",
        "-i",
        "theirs",
        "--numeric",
        "*",
        "--when",
        &when,
        "--format",
        "json",
    ]);
    assert_eq!(run.json()["held"], 1, "{}", theirs.formula);
}

/// The values of a signal that its value set, or else its bounds, allow.
fn allowed(signal: &str, formulas: &[String]) -> Vec<i64> {
    let numbers = |operator: &str| {
        let rests =
            formulas.iter().filter_map(|formula| formula.strip_prefix(&format!("{signal} {operator} ")));
        rests
            .flat_map(|rest| rest.trim_matches(['{', '}']).split(", "))
            .filter_map(|number| number.parse().ok())
            .collect_vec()
    };
    match numbers("in") {
        set if set.is_empty() => (numbers(">=")[0]..=numbers("<=")[0]).collect(),
        set => set,
    }
}
