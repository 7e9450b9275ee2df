//! Inputs that are easy to misread, each with its right result, through the command and the library.

mod common;

use std::fmt::Write;
use std::path::Path;

use common::{Run, Sandbox};
use itertools::Itertools;

/// A sandbox that holds the files of `fixtures/faults`.
fn faults() -> Sandbox {
    let sandbox = Sandbox::new();
    for entry in Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/faults").read_dir().unwrap() {
        let entry = entry.unwrap();
        sandbox.write(entry.file_name().to_str().unwrap(), std::fs::read(entry.path()).unwrap());
    }
    sandbox
}

/// Runs a command line whose arguments hold no space.
fn run(sandbox: &Sandbox, line: &str) -> Run {
    sandbox.run(&line.split(' ').collect_vec())
}

/// The output of a run that succeeds with no warning.
#[track_caller]
fn quietly(sandbox: &Sandbox, line: &str) -> String {
    let run = run(sandbox, line).exits(0);
    assert!(!run.stderr.contains("warning"), "{}", run.stderr);
    run.stdout
}

fn formulas(list: &str) -> Vec<&str> {
    list.lines().filter(|line| !line.starts_with('#')).collect()
}

#[test]
fn an_integer_is_never_rounded_to_join_another_traces_reals() {
    let sandbox = faults();
    for line in ["mine int.csv real.csv", "mine real.csv int.csv"] {
        run(&sandbox, line).refuses("int.csv: `a` is 9007199254740993 at instant 0");
    }
    quietly(&sandbox, "mine real.csv --keep all -t nVar0==nVar1 -o list.txt");
    run(&sandbox, "check int.csv -i list.txt").refuses("`a` is 9007199254740993");
    sandbox.write("even.csv", "a,b\n9007199254740994,9007199254740992\n");
    run(&sandbox, "check even.csv -i list.txt").exits(1);
}

#[test]
fn a_reset_between_edges_is_a_reset() {
    let sandbox = faults();
    let check = "check async-reset.vcd -i count-steps.txt --clock clk --reset";
    assert_eq!(quietly(&sandbox, &format!("{check} !rst_n")), "0 violated, 1 held, 0 untested\n");
    // The formula decides, and not the mere change of a signal that it reads.
    run(&sandbox, &format!("{check} !rst_n&&run")).exits(1);
}

/// The same random run as a dump and as a logic analyser's table, against a count of the pairs of
/// instants that have no reset at or between them.
#[test]
fn past_reaches_over_no_reset_in_random_runs() {
    let sandbox = Sandbox::new();
    let mut rng = fastrand::Rng::with_seed(11);
    for round in 0..12 {
        let mut dump = "$var wire 1 ! clk $end $var wire 1 a a $end $var integer 4 m m $end \
            $var wire 1 k k $end $enddefinitions $end\n"
            .to_owned();
        let mut table = "clk,a,logic signed [3:0] m,k\n".to_owned();
        let mut clock = false;
        let mut a = Some(false);
        let mut m = 0i8;
        let mut is_calm_since_instant = false;
        let mut pairs = 0;
        for time in 0..if round == 0 { 100_000 } else { 300 } {
            let was_reset = a.is_none_or(|a| a && m < 0);
            if time > 0 && rng.bool() {
                clock = !clock;
                if clock {
                    pairs += u64::from(is_calm_since_instant);
                    is_calm_since_instant = !was_reset;
                }
            }
            if rng.u8(..4) == 0 {
                a = (rng.u8(..10) > 0).then(|| rng.bool());
            }
            if rng.u8(..4) == 0 {
                m = rng.i8(-8..8);
            }
            is_calm_since_instant &= a.is_some_and(|a| !(a && m < 0));
            let a = a.map_or('x', |a| if a { '1' } else { '0' });
            writeln!(dump, "#{time}\n{}!\n{a}a\nb{:b} m\n1k", u8::from(clock), m & 15).unwrap();
            writeln!(table, "{},{a},{m},1", u8::from(clock)).unwrap();
        }
        sandbox.write("t.vcd", dump).write("t.csv", table);
        for file in ["t.vcd", "t.csv"] {
            let flags = "--clock clk --reset a&&m<0 -t past(k) --keep all --memory 64K --format json";
            let mined = run(&sandbox, &format!("mine {file} {flags}")).exits(0).json();
            assert_eq!(mined["invariants"][0]["support"], pairs, "{file}, round {round}");
        }
    }
}

#[test]
fn a_harness_that_sets_inputs_with_the_clock_is_told_the_cure() {
    let sandbox = faults();
    let warning = run(&sandbox, "mine same-step.vcd --clock clk").exits(0).stderr;
    assert!(warning.contains("`TOP.d` and `TOP.q` change only in the same time step"), "{warning}");
    assert!(warning.contains("in a time step before the edge"), "{warning}");

    let dump = sandbox.read("same-step.vcd");
    let cured = with_inputs_set_early(&dump);
    sandbox.write("cured.vcd", cured);
    quietly(&sandbox, "mine cured.vcd --clock clk");
    // A Verilog testbench assigns after the edge, so there the same picture is sound.
    sandbox.write("bench.vcd", dump.replace("TOP", "tb"));
    quietly(&sandbox, "mine bench.vcd --clock clk");
}

/// Moves each change of the input, whose code is `$`, from a rising edge to the timestamp before.
fn with_inputs_set_early(dump: &str) -> String {
    let mut lines = dump.lines().collect_vec();
    for at in 2..lines.len() {
        if lines[at].ends_with(" $") && lines[at - 1] == "1#" {
            lines[at - 2..=at].rotate_right(1);
        }
    }
    lines.join("\n") + "\n"
}

#[test]
fn unsigned_overrides_a_declared_sign_and_is_saved() {
    let sandbox = faults();
    let convert = "convert int-unsigned.fst --clock clk --signals b";
    let values = |line: &str| quietly(&sandbox, line).lines().skip(1).join(" ");
    assert_eq!(values(convert), "126 127 -128 -127 -126");
    assert_eq!(values(&format!("{convert} --unsigned b")), "126 127 128 129 130");
    assert_eq!(values(&format!("{convert} --unsigned b --signed *")), "126 127 128 129 130");
    quietly(&sandbox, "mine int-unsigned.fst --clock clk --unsigned b -t b>=126 --keep all -o list.txt");
    assert_eq!(quietly(&sandbox, "check int-unsigned.fst -i list.txt"), "0 violated, 1 held, 0 untested\n");
}

#[test]
fn copies_of_the_clock_are_not_mined_but_a_list_may_name_them() {
    let sandbox = faults();
    for clock in ["clk", "tb.clk", "u1.clk"] {
        let list = quietly(&sandbox, &format!("mine clock-copies.vcd --clock {clock} --keep all"));
        assert!(!formulas(&list).is_empty() && !formulas(&list).concat().contains("clk"), "{list}");
    }
    sandbox.write("old.txt", "!tb.u0.clk\n");
    let checked = quietly(&sandbox, "check clock-copies.vcd --clock tb.clk -i old.txt");
    assert_eq!(checked, "0 violated, 1 held, 0 untested\n");
}

#[test]
fn pythons_prefix_on_a_binary_value_is_dropped() {
    let table = quietly(&faults(), "convert prefixed-binary.vcd --clock clk");
    assert_eq!(table.lines().join(" "), "top.count 0 1 2 3 4 5 6 7");
}

#[test]
fn a_dump_that_was_rolled_over_is_one_trace() {
    let sandbox = faults();
    let table = quietly(&sandbox, "convert roll_cat0000.vcd --clock clk");
    assert_eq!(table.lines().skip(1).join(" "), (0..12).join(" "));
    for traces in ["roll_cat0000.vcd", "roll_cat*.vcd", "roll_cat0002.vcd roll_cat0000.vcd roll_cat0001.vcd"]
    {
        let line = format!("mine {traces} --clock clk -t count==past(count)+1 --keep all --format json");
        assert_eq!(run(&sandbox, &line).exits(0).json()["invariants"][0]["support"], 11, "{traces}");
    }
    run(&sandbox, "info roll_cat0001.vcd").refuses("roll_cat0001.vcd: this VCD has no header");
    sandbox.write("roll_cat0003.vcd", "#120\n0!\n1?\n#125\n");
    run(&sandbox, "info roll_cat0000.vcd").refuses("roll_cat0003.vcd:3: no $var declares");
}

#[test]
fn names_match_with_and_without_top() {
    let sandbox = faults();
    let flags = "-t nVar0==nVar1 --keep all";
    for (mined, checked, top) in [("with", "without", "TOP."), ("without", "with", "")] {
        let named = format!("--clock {top}tb.clk --signals {top}tb.*");
        quietly(&sandbox, &format!("mine {mined}-TOP.vcd {named} {flags} -o list.txt"));
        let verdict = quietly(&sandbox, &format!("check {checked}-TOP.vcd -i list.txt"));
        assert_eq!(verdict, "0 violated, 1 held, 0 untested\n");
        let both = quietly(&sandbox, &format!("mine {mined}-TOP.vcd {checked}-TOP.vcd {named} {flags}"));
        assert_eq!(formulas(&both), ["tb.a == tb.b"]);
    }
}

#[test]
fn instruments_tables_give_their_values() {
    let sandbox = faults();
    let head = |line: &str| quietly(&sandbox, line).lines().take(3).join(" ");
    assert_eq!(head("convert ila-digits.csv"), "u/cnt,u/mode,u/valid 16,0,0 17,1,1");
    assert_eq!(head("convert sigrok.csv"), "SCK,MOSI,CS 0,0,0 1,0,0");
    assert_eq!(head("convert scope-units.csv"), "x-axis,CH1,CH2 -0.001,0.0,0.0 -0.0009,0.25,0.5");
    assert_eq!(
        head("convert c-types.csv"),
        "ok,code,n,total,s,f,big,c,k,z 1,1,0,5,1,0.5,1,1,1,1 0,9,1,6,2,1.5,2,2,2,2"
    );
    assert_eq!(head("convert neg.csv"), "a,b -1,3 -2,4");
    assert_eq!(head("convert colons.csv"), "ns:::a,b 1,2");
}

#[test]
fn radix_gives_the_base_of_bare_digits_and_is_saved() {
    let sandbox = faults();
    let table = quietly(&sandbox, "convert bare-hex.csv --radix bus=16 --signals bus");
    assert_eq!(table.lines().join(" "), "bus 0 9 16 483 32 737");
    assert!(run(&sandbox, "convert bare-hex.csv").exits(0).stderr.contains("give --radix 'bus=16'"));
    quietly(&sandbox, "mine bare-hex.csv --radix bus=16 -t bus<=737 --keep all -o list.json");
    assert_eq!(quietly(&sandbox, "check bare-hex.csv -i list.json"), "0 violated, 1 held, 0 untested\n");
    run(&sandbox, "convert bare-hex.csv --radix bus=7").refuses("a base of 2, 8, 10 or 16");
}

#[test]
fn a_list_is_decoded_as_a_table_is() {
    let sandbox = faults();
    run(&sandbox, "check broken-handshake.csv -i cr-rules.txt").exits(1);
    let rules = "# réglé\r\n\r\n`é` > 1\r\n";
    let utf16 = |mark: &str| format!("{mark}{rules}").encode_utf16().flat_map(u16::to_le_bytes).collect_vec();
    let western = encoding_rs::WINDOWS_1252.encode(rules).0.to_vec();
    sandbox.write("t.csv", "é\n2\n1\n");
    for bytes in [utf16("\u{feff}"), utf16(""), western, format!("\u{feff}{rules}").into_bytes()] {
        sandbox.write("rules.txt", bytes);
        assert!(run(&sandbox, "check t.csv -i rules.txt").exits(1).stdout.contains("é = 1"));
    }
}

#[test]
fn each_junit_case_has_a_name_of_its_own() {
    let sandbox = Sandbox::new();
    sandbox
        .write("t.csv", "n\n5\n")
        .write("rules.txt", "range: n > 1\nrange: n < 3\nn > 2\nn > 2\nlone: n > 0\n");
    let report = run(&sandbox, "check t.csv -i rules.txt --format junit").exits(1).stdout;
    let cases = report.split("<testcase classname=\"invariants\" name=\"").skip(1);
    assert_eq!(
        cases.map(|case| case.split('"').next().unwrap()).collect_vec(),
        ["range: n &gt; 1", "range: n &lt; 3", "n &gt; 2", "n &gt; 2 #2", "lone"]
    );
}

#[test]
fn folders_lists_and_globs_stand_for_traces() {
    let sandbox = Sandbox::new();
    for folder in ["runs/deep", "runs/.cache", "empty"] {
        std::fs::create_dir_all(sandbox.path(folder)).unwrap();
    }
    sandbox
        .write("runs/a.csv", "n\n2\n")
        .write("runs/deep/b.CSV", "n\n3\n")
        .write("runs/.cache/c.csv", "n\n4\n");
    sandbox.write("runs/notes.txt", "Nightly runs\n").write("x[1].csv", "n\n5\n").write("x1.csv", "n\n6\n");
    sandbox
        .write("all.f", "# nightly\r\n\r\nx1.csv\r\n@runs/own.f\r\n")
        .write("runs/own.f", "a.csv\ndeep/*\n");
    let values = |traces: &str| {
        let list = sandbox.run(&["mine", traces, "-t", "nVar0 in const0", "--keep", "all"]).text();
        formulas(&list).concat().chars().filter(char::is_ascii_digit).collect::<String>()
    };
    sandbox.write("@odd", "n\n7\n");
    let cases = [
        ("runs", "23"),
        ("runs/*.csv", "2"),
        ("runs/**/[ab].*", "23"),
        ("@all.f", "236"),
        ("x[1].csv", "5"),
        ("x[0-9].csv", "6"),
        ("@odd", "7"),
    ];
    for (traces, expected) in cases {
        assert_eq!(values(traces), expected, "{traces}");
    }
    sandbox.write("loop.f", "@loop.f\n").write("none.f", "# none\n");
    run(&sandbox, "mine empty").refuses("empty: the folder holds no trace");
    run(&sandbox, "mine *.vcd").refuses("no trace matches it");
    run(&sandbox, "mine @loop.f").refuses("does the file list itself?");
    run(&sandbox, "mine @none.f").refuses("none.f: the file lists no trace");
    run(&sandbox, "mine @gone.f").refuses("cannot read gone.f");
}

#[test]
fn the_library_reads_fst() {
    let sandbox = faults();
    let options = mangrove::Options::default().clock("clk").templates("b == 126").keep(mangrove::Keep::All);
    let options = options.templates("addr != 0").engine(mangrove::Processor::Cpu);
    let found = mangrove::mine(&[sandbox.path("int-unsigned.fst")], &options).unwrap();
    assert_eq!(
        found.iter().map(|found| (&*found.formula, found.support)).collect_vec(),
        [("TOP.tb.addr != 0", 5)]
    );

    let whole = std::fs::read(sandbox.path("int-unsigned.fst")).unwrap();
    sandbox.write("cut.fst", &whole[..whole.len() - 40]);
    let error = mangrove::mine(&[sandbox.path("cut.fst")], &options).unwrap_err();
    assert!(error.to_string().contains("this FST file is damaged"), "{error}");
}
