use std::fmt::Write;

use itertools::Itertools;

use crate::read::tests::{assert_says, content, read, values};
use crate::trace::LeftOut;
use crate::value::Value;

pub const SAMPLE: &str = "$comment a $scope here means nothing $end $timescale 10 ns $end
$scope module top $end $var wire 1 ! clk $end $var integer 8 # n [7:0] $end $var real 64 $ r $end
$scope module u $end $var wire 1 ! clk $end $var wire 1 a v [1] $end $var wire 1 bc v [0] $end
$var wire 70 w bus [69:0] $end $upscope $end $upscope $end $enddefinitions $end
#0 $dumpvars 0! bx # r0.5 $ 0a 1bc b1 w $end
#5\n1!\nb11111110\n#\n$comment\n#99\n1a\n$end\n#10\n0!\n1a\n#15\n1!\nr-2e3 $\n#20\n$dumpoff x! $end
#30\n$dumpon 0! b11 # r1 $ 0a 0bc bx1 w $end\n#35\n1!\n";

/// A dump of `clk`, with code `!`, and these variables, all in the scope `t`.
fn dump(variables: &[&str], body: &str) -> String {
    let variables = variables.iter().map(|variable| format!("$var {variable} $end\n")).join("");
    format!(
        "$scope module t $end $var wire 1 ! clk $end\n{variables}$upscope $end $enddefinitions $end\n{body}"
    )
}

/// A body in which each of these changes is followed by a rising edge.
fn cycles(changes: &[&str]) -> String {
    let cycle = |(n, change)| format!("#{}\n0!\n{change}\n#{}\n1!\n", 10 * n, 10 * n + 5);
    changes.iter().enumerate().map(cycle).collect()
}

#[track_caller]
fn sampled(variables: &[&str], changes: &[&str], flags: &str) -> String {
    content(dump(variables, &cycles(changes)), &format!("--clock clk {flags}"))
}

#[test]
fn an_edge_sees_the_values_from_before_its_timestamp() {
    let flags = "--exclude bus";
    assert_eq!(
        content(SAMPLE, &format!("{flags} --clock clk")),
        "top.n i: ? -2 3\ntop.r r: 0.5 0.5 1.0\ntop.u.v i: 1 3 0\ngaps: [2]"
    );
    assert_eq!(content(SAMPLE, "--signals n --clock clk --edge falling"), "top.n i: -2");
    assert_eq!(
        content(SAMPLE, "--signals top.?"),
        "top.n i: ? -2 -2 -2 ? 3 3\ntop.r r: 0.5 0.5 0.5 -2000.0 ? 1.0 1.0\ngaps: [5]"
    );
    let trace = read(SAMPLE, "--clock clk").unwrap().traces.remove(0);
    assert_eq!([0, 2].map(|instant| trace.timeline.label(instant).unwrap().unwrap()), ["50 ns", "350 ns"]);
    assert_eq!(
        trace.left_out.iter().map(|(_, why)| *why).collect_vec(),
        [LeftOut::Clock, LeftOut::Clock, LeftOut::TooWide]
    );
    assert_eq!(read(SAMPLE, "--signals n").unwrap().traces[0].likely_clocks, ["top.clk"]);
}

#[test]
fn a_timestamp_that_repeats_is_one_instant_and_a_glitch_is_no_edge() {
    let body = "b1 n\n#0\n0!\n#1\n1!\n0!\n#2\nb10 n\n#2\n1!\n$dumpall 1! b11 n $end\n#2.5\n0!\n#3\n1!\n";
    assert_eq!(content(dump(&["reg 2 n n"], body), "--signals n"), "t.n i: 1 1 3 3 3");
    assert_eq!(content(dump(&["reg 2 n n"], body), "--clock clk"), "t.n i: 1 3");
}

#[test]
fn unknown_bits_follow_the_flag() {
    let (variables, changes) = (["reg 1 a a", "reg 4 n n[3:0]"], ["", "Ha bLH01 n", "-a bx1 n", "la b1Z0 n"]);
    assert_eq!(sampled(&variables, &changes, ""), "t.a b: ? 1 ? 0\nt.n i: ? 5 ? ?");
    assert_eq!(sampled(&variables, &changes, "--unknown zero"), "t.a b: 0 1 0 0\nt.n i: 0 5 1 4");
    assert_eq!(
        sampled(&variables, &changes[1..], "--unknown fail"),
        "error: t: `t.a` is unknown at instant 1 (15), which --unknown fail forbids"
    );
}

#[test]
fn names_lose_their_range_and_keep_the_rest() {
    let variables = [
        "wire 4 a q[0] [3:0]",
        "wire 4 b q[1][-1:-4]",
        "wire 1 c \\u0/s.q[1]",
        "wire 1 d \\u0/s.q[0]",
        "wire 1 e lone [3]",
        "wire 2 f up [0:1]",
        "wire 2 f up [0:1]",
        "wire 2 g up [0:1]",
        "wire 2 h up [0:1]",
        "wire 1 i r [4]",
        "wire 2 j r [6:5]",
        "wire 1 k odd [0]",
        "wire 1 l odd [2]",
        "wire 0 m none",
        "event 1 n fire",
        "parameter 8 o P",
    ];
    let trace = read(dump(&variables, &cycles(&["1i b10 j b m"])), "--clock clk").unwrap().traces.remove(0);
    assert_eq!(
        trace.signals.iter().map(|signal| signal.leaf()).join(" "),
        "q[0] q[1] \\u0/s.q[1] \\u0/s.q[0] lone[3] up up[0:1] up#2 r odd[0] odd[2]"
    );
    assert_eq!(
        [1, 5, 8].map(|signal| trace.signals[signal].indices),
        [Some((-1, -4)), Some((0, 1)), Some((6, 4))]
    );
    assert_eq!(values(&trace, 8), [Some(Value::int(5))]);
}

#[test]
fn globs_select_and_retype() {
    let (variables, changes) = (["wire 4 a q[0]", "wire 4 a q0", "wire 1 b a/b"], ["b1100 a 1b"]);
    assert_eq!(
        sampled(&variables, &changes, "--signed t.q0 --numeric a/*"),
        "t.q[0] i: 12\nt.q0 i: -4\nt.a/b i: 1"
    );
    assert_eq!(sampled(&variables, &changes, "--signals *.q[0] --exclude q0"), "t.q[0] i: 12");
    assert_eq!(
        sampled(&variables, &changes, "--signals Q0"),
        "error: t: --signals `Q0` matches no signal; near matches: t.q0"
    );
    assert!(
        sampled(&variables, &changes, "--exclude zzz")
            .ends_with("warning: t: --exclude `zzz` matches no signal")
    );
}

#[test]
fn a_wide_bus_is_skipped_or_sliced() {
    let (variables, high) =
        (["wire 130 w d [129:0]", "string 1 s state", "real 1 e enum"], format!("b11{:064b}{:064b} w", 7, 9));
    let changes = [&high, "b101 w sidle s sRUN e", "bx1 w"];
    assert_eq!(
        sampled(&variables, &changes, "--signals d"),
        "warning: t: cannot mine 1 signal wider than 64 bits (--split-wide mines them in slices): t.d"
    );
    assert_eq!(
        sampled(&variables, &changes, "--split-wide --signals d --signed d"),
        "t.d[129:128] i: -1 0 ?\nt.d[127:64] i: 7 0 ?\nt.d[63:0] i: 9 5 ?"
    );
}

#[test]
fn a_dump_that_is_cut_off_is_read_up_to_there() {
    let whole = dump(&["reg 4 n n", "reg 4 nn m"], &cycles(&["b1 n", "b10 n"]));
    let clean = content(&whole, "--signals n");
    assert_eq!(content(whole.trim_end(), "--signals n"), clean);
    for ending in ["#1", "#", "b11", "b11 ", "b11 n", "1", "$dumpa", "$comment more", "\0\0\0"] {
        let expected =
            format!("{clean}\nwarning: t:15: the dump is cut off here, and is read up to this line");
        assert_eq!(content(format!("{whole}{ending}"), "--signals n"), expected, "{ending}");
    }
}

#[test]
fn a_value_with_too_many_bits_keeps_the_low_ones() {
    assert_eq!(
        sampled(&["reg 4 n n"], &["b11110101 n", "b11 n"], ""),
        "t.n i: 5 3\nwarning: t:6: a value has more bits than the 4 declared for `n`; the low bits are kept"
    );
}

#[test]
fn a_fault_is_reported_with_its_line() {
    let cases = [
        ("#1\n1?\n#2\n", "error: t:5: no $var declares the code `?`"),
        ("#1\nb12 n\n", "error: t:5: `12` is no binary value"),
        ("#1\nr1.5 n\n", "error: t:5: the real `1.5` is given to a vector"),
        ("#7\n1!\n#6\n0!\n", "error: t:6: time goes back from #7 to #6"),
        ("#1x\n", "error: t:4: `#1x` is no timestamp"),
        ("#1\n\njunk\n", "error: t:6: expected a timestamp or a value change, found `junk`"),
        ("", "error: t: the dump has no timestamp and no value, so there is no instant"),
    ];
    for (body, message) in cases {
        assert_eq!(content(dump(&["reg 4 n n"], body), ""), message);
    }
    let still = dump(&["reg 4 n n", "reg 1 a u.clk"], "#0\n1!\n#1\n");
    assert_says(&still, "--clock t.clk", "the clock `t.clk` has no rising edge");
    assert_says(&still, "--clock clk", "`clk` is ambiguous: t.clk, t.u.clk");
    assert_says(&still, "--clock n", "`t.n` is not a one-bit signal");
    assert_says(
        dump(&["reg wide n n"], ""),
        "",
        "t:2: expected `$var KIND WIDTH CODE NAME $end`, but `wide` is no width",
    );
    assert_says("$scope module t\n$var wire 1 ! a $end", "", "t:2: expected `$end`, found `$var`");
    assert_says("$scope module t $end\n$var wire 1", "", "t:2: the dump ends before `$enddefinitions`");
}

#[test]
fn random_dumps_give_the_values_that_were_written() {
    let mut rng = fastrand::Rng::with_seed(5);
    for _ in 0..30 {
        let widths =
            (0..rng.usize(1..8)).map(|_| rng.choice([1, 1, 2, 8, 33, 63, 64]).unwrap()).collect_vec();
        let codes = (0..widths.len())
            .map(|net| ["#", "b", "$", "0"][net % 4].repeat(1 + net * rng.usize(1..3)) + "~")
            .collect_vec();
        let variables =
            (0..widths.len()).map(|net| format!("reg {} {} s{net}", widths[net], codes[net])).collect_vec();
        let (ending, calm) = (rng.choice(["\n", "\r\n", " "]).unwrap(), rng.u32(2..3000));
        let (mut body, mut state, mut clock) = (String::new(), vec![None; widths.len()], false);
        let (mut each, mut clocked) = (Vec::new(), Vec::new());
        for time in 0..rng.usize(5..4000) {
            let before = (clock, state.clone());
            clock = time % 2 == 1 && (time == 1 || rng.u8(..) > 30);
            write!(body, "#{time}{ending}{}!{ending}", u8::from(clock)).unwrap();
            for net in (0..widths.len())
                .cycle()
                .take(2 * widths.len())
                .filter(|&net| rng.u32(..if net == 0 { calm } else { 4 }) == 0)
                .collect_vec()
            {
                state[net] = (rng.u8(..) > 10).then(|| rng.u64(..) >> (64 - rng.u32(1..=widths[net])));
                let digits = state[net].map_or("x".into(), |bits| format!("{bits:b}"));
                let (open, close) = if widths[net] == 1 { ("", "") } else { ("b", " ") };
                write!(body, "{open}{digits}{close}{}{ending}", codes[net]).unwrap();
            }
            clocked.extend((clock && !before.0).then_some(before.1));
            each.push(state.clone());
        }
        let text = dump(&variables.iter().map(String::as_str).collect_vec(), &body);
        for (flags, rows) in [("--exclude clk", each), ("--clock clk", clocked)] {
            let line = |net: usize| {
                let mut values = rows.iter().map(|row| row[net].map_or("?".into(), |bits| bits.to_string()));
                format!("t.s{net} {}: {}", if widths[net] == 1 { 'b' } else { 'i' }, values.join(" "))
            };
            assert_eq!(content(&text, flags), (0..widths.len()).map(line).join("\n"));
        }
    }
}

/// A line of any kind, for the nets of the test below. Few are faulty.
fn any_line(rng: &mut fastrand::Rng, nets: &[(String, usize)], time: &mut u64) -> String {
    let (code, width) = &nets[rng.usize(..nets.len())];
    let letters = rng.choice(["01", "01", "01", "0", "01xz", "x", "01XZLH-"]).unwrap().as_bytes();
    let len = if rng.u8(..50) == 0 { width + 1 } else { rng.usize(1..=*width) };
    let digits: String = (0..len).map(|_| char::from(*rng.choice(letters).unwrap())).collect();
    match rng.u32(..3000) {
        0 => rng.choice(["b12 a", "1?", "#0", "b1", "#1x", "2a", "b a\x01", "b1\x01a"]).unwrap().into(),
        1..10 => "$dumpoff $end".into(),
        10..20 => "$comment\n#1\n1a\nb1 a $end".into(),
        20..30 => format!("b{digits}\n{code}"),
        30..40 => format!("{} {code}", &digits[..1]),
        40..50 => String::new(),
        50..800 => {
            *time += rng.u64(..3);
            format!("#{time}\n{}!", rng.u8(..2))
        }
        800..1600 => format!("{}{code}", &digits[..1]),
        _ => format!("b{digits} {code}"),
    }
}

#[test]
fn plain_lines_give_what_the_same_items_give_one_at_a_time() {
    let mut rng = fastrand::Rng::with_seed(6);
    let codes = ["a", "b", "#", "1", "b1", "é", "x0z", "seven77", "sixsix", "eight888"];
    let mut errors = 0;
    for _ in 0..60 {
        let nets = codes.map(|code| (code.to_owned(), rng.choice([1, 1, 2, 32, 57, 64, 65, 130]).unwrap()));
        let variables =
            nets.iter().enumerate().map(|(net, (code, width))| format!("reg {width} {code} s{net}"));
        let variables = variables.collect_vec();
        let variables = variables.iter().map(String::as_str).collect_vec();
        let mut time = rng.choice([1, 99_999_990, 9_999_999_999_999_990]).unwrap();
        let body = (0..1000).map(|_| any_line(&mut rng, &nets, &mut time) + "\n").join("");
        let flags = rng.choice(["", "--clock clk", "--clock clk --split-wide --unknown zero"]).unwrap();

        // A space at the end of each line keeps it from the fast path.
        let expected = content(dump(&variables, &body.replace('\n', " \n")), flags);
        let ending = rng.choice(["\n", "\r\n"]).unwrap();
        assert_eq!(content(dump(&variables, &body.replace('\n', ending)), flags), expected);
        errors += usize::from(expected.starts_with("error"));
    }
    assert!((5..30).contains(&errors), "{errors}");
}

#[test]
fn a_vector_in_pieces_is_the_vector_that_they_spell() {
    let mut rng = fastrand::Rng::with_seed(7);
    let pieces = [("a", 1), ("b", 3), ("c", 1), ("d", 9)];
    let mut state = pieces.map(|(_, width)| "x".repeat(width));
    let mut apart = Vec::new();
    let mut together = Vec::new();
    for cycle in 0..3000 {
        let mut changes = String::new();
        // A whole block passes with no change.
        for _ in 0..if (900..2100).contains(&cycle) { 0 } else { rng.usize(..3) } {
            let piece = rng.usize(..pieces.len());
            let (code, width) = pieces[piece];
            let digit = |_| if rng.u8(..40) == 0 { 'x' } else { rng.digit(2) };
            state[piece] = (0..width).map(digit).collect();
            writeln!(changes, "b{} {code}", state[piece]).unwrap();
        }
        apart.push(changes);
        together.push(format!("b{} w", state.concat()));
    }
    let [apart, together] = [&apart, &together].map(|all| all.iter().map(String::as_str).collect_vec());
    let variables = ["reg 1 a r [13]", "reg 3 b r [12:10]", "reg 1 c r [9]", "reg 9 d r [8:0]"];
    for flags in ["", "--signed r", "--unknown zero"] {
        assert_eq!(sampled(&variables, &apart, flags), sampled(&["reg 14 w r [13:0]"], &together, flags));
    }
}

#[test]
fn signals_that_change_in_different_blocks_do_not_disturb_each_other() {
    let mut rng = fastrand::Rng::with_seed(8);
    let count = 200;
    let variables = (0..count).map(|net| format!("reg {} n{net} s{net}", 1 + net % 2)).collect_vec();
    let mut changes = vec![String::new(); 3000];
    let mut expected = vec![vec!["?"; changes.len()]; count];
    let nets = [0, 1, 2, 3, count - 1];
    for cycle in (0..changes.len()).step_by(150) {
        let net = rng.choice(nets).unwrap();
        let digit = rng.choice(["0", "1", "x"]).unwrap();
        changes[cycle] = format!("b{digit} n{net}");
        expected[net][cycle..].fill(if digit == "x" { "?" } else { digit });
    }
    let [variables, changes] = [&variables, &changes].map(|all| all.iter().map(String::as_str).collect_vec());
    let found = sampled(&variables, &changes, "");
    for (line, values) in found.lines().zip_eq(expected) {
        assert!(line.ends_with(&values.join(" ")), "{line}");
    }
}

#[test]
fn text_that_is_all_booleans_or_all_numbers_is_those() {
    let variables = ["string 0 f flag", "real 1 r real", "real 1 i int", "wire 0 w wire", "reg 2 b bits"];
    let changes = [
        "strue f s1 r s0x1f i s7 w s3 b",
        "sFalse f s-0.5 r s-2 i s18446744073709551615 w sz b",
        "sNone r sz i",
    ];
    assert_eq!(
        sampled(&variables, &changes, ""),
        "t.flag b: 1 0 0\nt.real r: 1.0 -0.5 ?\nt.int i: 31 -2 ?\n\
         t.wire i: 7 18446744073709551615 18446744073709551615\nt.bits i: 3 ? ?"
    );
    assert_eq!(sampled(&variables[..1], &["strue f"], "--numeric flag"), "t.flag i: 1");
    assert_eq!(sampled(&["real 64 r r"], &["r-1.#IND r", "r-nan(ind) r", "r2 r"], ""), "t.r r: ? ? 2.0");
}

#[test]
fn any_other_text_is_an_enumeration() {
    let pairs = [["1", "IDLE"], ["true", "2"], ["0011", "1010"], ["0.5", "9007199254740993"]];
    for (declaration, pair) in
        ["string 1 s s", "wire 0 s s", "real 1 s s"].into_iter().cartesian_product(pairs)
    {
        let changes = pair.map(|text| format!("s{text} s"));
        assert_eq!(
            sampled(&[declaration], &[&changes[0], &changes[1]], ""),
            format!("t.s i: {:?} {:?}", pair[0], pair[1])
        );
    }
    assert_eq!(sampled(&["wire 0 s s"], &["b s", "b0 s"], ""), "");
}

#[test]
fn an_enumerations_texts_are_unescaped_and_only_x_is_unknown() {
    let changes = ["sNONE s", "sx s", r"s50\040NS\040 s", r"s\'a\\\x41\n\q s", "s s"];
    assert_eq!(sampled(&["string 1 s s"], &changes, ""), r#"t.s i: "NONE" ? "50 NS" "'a\\A\n\\q" ?"#);
    assert_eq!(sampled(&["string 1 s s"], &changes[..2], "--unknown zero"), r#"t.s i: "NONE" """#);
    assert_eq!(sampled(&["string 1 s s"], &["s1 s", "s0x1 s"], "--text s"), r#"t.s i: "1" "0x1""#);
}

#[test]
fn text_of_many_values_or_mixed_with_bits_is_left_out_by_name() {
    let left_out = "warning: t: cannot mine 1 signal of text: t.s";
    let changes = (0..257).map(|number| format!("sm{number} s")).collect_vec();
    let changes = changes.iter().map(String::as_str).collect_vec();
    assert!(sampled(&["string 1 s s"], &changes[..256], "").ends_with(r#""m254" "m255""#));
    assert_eq!(sampled(&["string 1 s s"], &changes, ""), left_out);
    assert_eq!(sampled(&["string 1 s s"], &["sA s", "b01 s"], ""), left_out);
    assert_eq!(sampled(&["real 1 s s"], &["sA s", "r0.5 s"], ""), left_out);
}

#[test]
fn a_header_may_lack_its_end_and_call_a_wire_a_port() {
    for start in ["#0\n", "$dumpvars\n", ""] {
        let text =
            format!("$scope module t $end $var port 4 n n $end $upscope $end\n{start}b101 n\n#1\nb0b11 n\n");
        assert_eq!(content(text, ""), "t.n i: 5 3");
    }
    assert_says("$var wire 1 ! a $end\n#0\n1!\n1?\n#1\n", "", "t:4: no $var declares the code `?`");
    assert_says("$var port [3:0] <0 n $end $enddefinitions $end", "", "t:1: this is an extended VCD");
    assert_says(
        "$var port 1 <0 a $end $enddefinitions $end\n#0\npD 6 0 <0\n",
        "",
        "t:3: this is an extended VCD",
    );
}

#[test]
fn only_what_pulses_with_the_clock_is_taken_for_its_copy() {
    let variables =
        ["wire 1 c u.clk", "wire 1 i inverse", "wire 1 d delayed", "wire 1 g gated.clk", "wire 1 t tied"];
    let cycle = |n: u8| {
        let time = 10 * n;
        format!(
            "#{time} 0! 0c 1i 0g 0t #{} 0d #{} 1! 1c 0i {}g #{} 1d\n",
            time + 1,
            time + 5,
            n % 2,
            time + 6
        )
    };
    let body: String = (0..8).map(cycle).collect();
    let text = dump(&variables, &body);
    let trace = read(&text, "--clock t.clk").unwrap().traces.remove(0);
    let mut mined = trace.signals.iter().filter(|signal| signal.mined).map(|signal| signal.leaf());
    assert_eq!(mined.join(" "), "gated.clk tied");
    assert_says(&text, "--clock clk", "`clk` is ambiguous: t.clk, t.u.clk, t.gated.clk");
    assert_says(text.replace("gated.clk", "gated"), "--clock clk", "t.tied b: 0 0 0 0 0 0 0 0");
}
