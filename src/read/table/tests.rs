use itertools::Itertools;

use crate::read::tests::{assert_says, content, read, values};

const CLEAN: &str = "ok,n,é\n1,10,0.5\n0,-3,\n1,255,2.25\n";
const VALUES: &str = "ok b: 1 0 1\nn i: 10 -3 255\né r: 0.5 ? 2.25";

#[test]
fn a_table_reads_the_same_however_it_was_saved() {
    let semicolons = CLEAN.replace(',', ";");
    let texts = [
        CLEAN.to_owned(),
        semicolons.clone(),
        semicolons.replace('.', ","),
        CLEAN.replace(',', "\t").replace('.', ","),
        CLEAN.replace(',', "|"),
        format!("sep=;\n{semicolons}"),
        format!("\u{feff}{CLEAN}"),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', ",\n"),
        CLEAN.trim_end().to_owned(),
        format!("{CLEAN},,\n, ,\r\n,,"),
        CLEAN.replace(',', " ,  "),
        CLEAN.replace('\n', "\n\n  \n"),
        CLEAN.lines().map(|line| format!("\"{}\"\n", line.replace(',', "\", \""))).collect(),
        CLEAN.replace("0.5", "\"0,5\"").replace("2.25", "\"2,25\""),
        format!("Run 7 of the bench\n\n{CLEAN}"),
        format!("Bench, run 7, at noon\n\n{CLEAN}"),
        format!("Title,,\nrun 7,,\n,,\n{CLEAN}"),
        format!("# made by a script, for a test, in 2024\n{CLEAN}"),
        format!("# {CLEAN}"),
        CLEAN.replace("\n1", "\nTRUE").replace("\n0", "\nFalse"),
        CLEAN.replace("10", "0xA").replace("-3", "-0b11").replace("255", "16'hff"),
        CLEAN.replace(",\n", ",NaN\n"),
        CLEAN.replace(",\n", ",NA\n"),
        CLEAN.replace(",\n", ",x\n"),
        CLEAN.replace("ok,n,é", "bool ok,logic signed [15:0] n,double é"),
        "  ok   n  é\n   1  10  0.5 \n   0  -3  nan\n   1 255  2.25\n".to_owned(),
    ];
    for text in texts {
        assert_eq!(content(&text, ""), VALUES, "{text:?}");
    }
    let wide = |bytes: fn(u16) -> [u8; 2], mark| {
        format!("{mark}{CLEAN}").encode_utf16().flat_map(bytes).collect_vec()
    };
    let western = encoding_rs::WINDOWS_1252.encode(CLEAN).0.to_vec();
    for bytes in [
        wide(u16::to_le_bytes, "\u{feff}"),
        wide(u16::to_be_bytes, "\u{feff}"),
        wide(u16::to_le_bytes, ""),
        western,
    ] {
        assert_eq!(content(&bytes, ""), VALUES, "{bytes:?}");
    }
}

#[test]
fn text_and_dates_are_skipped_by_name() {
    assert_eq!(
        content(
            "day,note,n,big\n2024-01-02,\"a, \"\"b\"\"\n7,8\",1,-1\n2024-01-03,x,2,18446744073709551615\n",
            ""
        ),
        "n i: 1 2\nwarning: t: cannot mine 1 signal wider than 64 bits: big; 2 signals of text: day, note"
    );
    assert_eq!(content(",n\n0,5\n1,6\n", ""), "n i: 5 6\nwarning: t: column 1 has no name, and is skipped");
}

#[test]
fn a_column_is_of_the_widest_kind_among_its_cells() {
    assert_eq!(
        content("a,b,c,d,e\n0,01,true,1,\n1,00,2,1.0,\n", ""),
        "a b: 0 1\nb i: 1 0\nc i: 1 2\nd r: 1.0 1.0\ne b: ? ?"
    );
    assert_eq!(content("x,z\nx,x\n1,x\n", "--numeric x --unknown zero"), "x i: 0 1\nz b: 0 0");
    assert_eq!(content("logic [3:0] a,b\n0101,8'hff\n1111,8'h01\n", "--signed *"), "a i: 5 -1\nb i: -1 1");
    assert_eq!(content("v\n1,5\n2\n", ""), "v r: 1.5 2.0");
    assert_eq!(content("a,b\n1,2\n,\n3,4\n", ""), "a i: 1 ? 3\nb i: 2 ? 4");
}

#[test]
fn what_is_ambiguous_names_the_flag_that_settles_it() {
    let thousands = "a;b\n1,234;1\n";
    assert_eq!(
        content(thousands, ""),
        "error: t:2: column 1: `1,234` may or may not have a fraction; give --decimal point or --decimal comma"
    );
    assert_eq!(content(thousands, "--decimal point"), "a i: 1234\nb b: 1");
    assert_eq!(content(thousands, "--decimal comma"), "a r: 1.234\nb b: 1");
    assert_says(
        "7,8\n1,2\n",
        "",
        "t:1: expected the columns' names, found values; if these are names, give --header-line",
    );
    assert_eq!(content("7,8\n1,2\n", "--header-line 1"), "7 b: 1\n8 i: 2");
    assert_says("by,me\na,b\n1,2\n3,4\n", "", "or give --header-line 2");
    assert_eq!(content("by,me\na,b\n1,2\n", "--header-line 2"), "a b: 1\nb i: 2");
    assert_says(
        "a,n\n0,0011\n1,1010\n",
        "",
        "`n` looks binary, but is read as decimal; head such a column `logic [3:0] n`",
    );
    assert_eq!(content("int n,m\n0011,10\n1010,11\n", ""), "n i: 11 1010\nm i: 10 11");
    assert_eq!(content("a,b;c\n1,5;2\n", "--delimiter semicolon"), "a,b r: 1.5\nc i: 2");
}

#[test]
fn a_fault_is_reported_with_its_line() {
    let cases = [
        ("a,b\n\"1\n\",2\n3,4\n\n5,oops\n", "t:6: column 2 (`b`): `oops` is not a number; correct it"),
        ("a,b\n1,2\n3\n4,5\n", "t:3: the row has 1 cell, but the header on line 1 has 2"),
        ("a,b\n1,2,3\n4,5,6\n", "t:2: the row has 3 cells, but the header on line 1 has 2"),
        ("a,b\n1,2\n\"3,4\n5,6\n", "t:3: a quote opens here and never closes"),
        ("DECLARED\noops\n1\n2\n", "t:2: column 1 (`DECLARED`): `oops` is not a number"),
        ("a,a\n1,2\n", "t:1: two columns are named `a`"),
        ("a,b\n", "t: the table has no rows"),
        ("logic [1:0] a\n4\n", "t:2: column 1 (`a`): `4` does not fit the declared type"),
        ("2 3\n1 2 3\n4 5\n", "t:3: the row has 2 values, not the 3 declared"),
        ("2 3\n1 2 3 4\n", "t:2: the row has more values than the 3 declared"),
        ("2 3\n1 2 3\n", "t:2: the file ends after 1 row of the 2 declared"),
        ("1 1\n1\n\n2\n", "t:4: there are more rows than the 1 declared"),
        ("1 3\n1 2 3x\n", "t:2: column 3: `3x` is not a number"),
        ("99999999999 99999999999\n1\n", "t:2: the row has 1 value, not the 99999999999 declared"),
        ("0 5\n", "t:1: expected the numbers of signals and of instants, both above 0"),
    ];
    for (text, message) in cases {
        assert_says(text, "", message);
        assert!(read(text, "").is_err());
    }
    assert_says("a,b\n1,2\n3,\n", "--unknown fail", "error: t:3: a value of `b` is unknown");
    assert_eq!(content("a,b\n1,2\n3,oops\n", "--exclude b"), "a i: 1 3");
    assert_eq!(
        content("a,b\n1,2\n3", ""),
        "a b: 1\nb i: 2\nwarning: t:3: the table is cut off here, and is read up to this line"
    );
}

#[test]
fn a_column_can_label_or_clock_the_instants() {
    let text = "log.when,clk,n\n10:00,0,5\n10:01,1,6\n10:02,0,7\n10:03,1,8\n";
    assert_eq!(content(text, "--time when --clock clk"), "n i: 5 7");
    let label = |text, flags| read(text, flags).unwrap().traces[0].timeline.label(1).unwrap().unwrap();
    assert_eq!(label(text, "--time when"), "10:01");
    assert_eq!(label(text, "--time when --clock clk"), "10:03");
    assert_eq!(label("2 2\n70 80\n1 2\n", "--time v0"), "80");
}

#[test]
fn one_number_makes_all_of_a_mangrove_file_numeric() {
    assert_eq!(content("2 2\n0 1 \n1 1", ""), "v0 b: 0 1\nv1 b: 1 1");
    assert_eq!(content("2 2\r\n0\t1\r\n1  2 \r\n", "--signals v0"), "v0 i: 0 1");
}

#[test]
fn random_tables_give_the_values_that_were_written() {
    let mut rng = fastrand::Rng::with_seed(6);
    for round in 0..60 {
        let all_flags = round % 3 == 0;
        let (signals, instants) = if round % 2 == 0 {
            (rng.usize(1..5), rng.usize(2..5000))
        } else {
            (rng.usize(30..70), rng.usize(2..200))
        };
        let mut column = || {
            let (shift, form, calm) =
                (rng.u32(0..63), if all_flags { 0 } else { rng.u8(..4) }, rng.usize(..instants));
            let mut value = |instant| match form {
                0 => (rng.u8(..2).to_string(), 0),
                _ if instant < calm => ("0".to_owned(), 0),
                _ if instant > calm && rng.u8(..) == 0 => ("?".to_owned(), 0),
                1 => ((rng.u64(..) >> shift).max(2).to_string(), 1),
                2 => ((rng.i64(..) >> shift | 2).to_string(), 1),
                _ => (format!("{:?}", rng.f64() * 1e9 - 1e6), 2),
            };
            let (values, kinds): (Vec<_>, Vec<_>) = (0..instants).map(&mut value).unzip();
            (values, kinds.into_iter().max().unwrap())
        };
        let columns = (0..signals).map(|_| column()).collect_vec();
        let expected = |least: usize| {
            let line = |(signal, (values, kind)): (usize, &(Vec<String>, usize))| {
                let mut values =
                    values.iter().map(|value| if *kind == 2 && value == "0" { "0.0" } else { value });
                format!("v{signal} {}: {}", ["b", "i", "r"][least.max(*kind)], values.join(" "))
            };
            columns.iter().enumerate().map(line).join("\n")
        };
        let ending = rng.choice(["\n", "\r\n"]).unwrap();
        let rows = (0..instants)
            .map(|instant| columns.iter().map(|(values, _)| &values[instant]).join(",") + ending);
        let header = (0..signals).map(|signal| format!("v{signal}")).join(",");
        assert_eq!(content(format!("{header}{ending}{}", rows.collect::<String>()), ""), expected(0));
        let rows = columns.iter().map(|(values, _)| values.join(" ") + ["", " "][round / 2 % 2] + ending);
        let numeric = columns.iter().any(|(_, kind)| *kind > 0);
        assert_eq!(
            content(format!("{signals} {instants}{ending}{}", rows.collect::<String>()), ""),
            expected(numeric.into())
        );
    }
}

#[test]
fn a_real_column_holds_an_integer_exactly_or_refuses_it() {
    let mut rng = fastrand::Rng::with_seed(12);
    for _ in 0..200 {
        let int = ((1i128 << rng.u32(52..70)) + rng.i128(-2..3) * (1 << rng.u32(..13)))
            * rng.choice([1, -1]).unwrap();
        let row = rng.usize(..3);
        let mut cells = ["7".to_owned(), "0.5".to_owned()].to_vec();
        cells.insert(row, int.to_string());
        let as_rows = (format!("v0\n{}\n", cells.join("\n")), row + 2);
        let as_line = (format!("1 3\n{}\n", cells.join(" ")), 2);
        for (text, line) in [as_rows, as_line] {
            if int as f64 as i128 == int {
                assert_says(text, "", &crate::value::Value::Real(int as f64).to_string());
            } else {
                let cause = format!("the column is real, and no real holds the integer `{int}` exactly");
                assert_says(text, "", &format!("error: t:{line}: column 1 (`v0`): {cause}"));
            }
        }
    }
    assert_says("double x\n9007199254740993\n", "", "t:2: column 1 (`x`): the column is real");
}

#[test]
fn a_declared_type_is_enforced() {
    let types = [
        ("bool", "0", "1", ["2", "-1"]),
        ("unsigned char", "0", "255", ["256", "-1"]),
        ("char", "-128", "255", ["256", "-129"]),
        ("short int", "-32768", "32767", ["32768", "0.5"]),
        ("int", "-2147483648", "2147483647", ["2147483648", "inf"]),
        ("std::uint16_t", "0", "65535", ["65536", "-1"]),
        ("unsigned long long", "0", "18446744073709551615", ["18446744073709551616", "-1"]),
        (
            "long",
            "-9223372036854775808",
            "9223372036854775807",
            ["9223372036854775808", "9007199254740993.0"],
        ),
        ("logic unsigned [3:0]", "0", "15", ["16", "-1"]),
    ];
    for (declared, min, max, misfits) in types {
        let table = format!("{declared} v,k\n{min},0\n{max},0\n1.0,0\n");
        let kind = if declared == "bool" { 'b' } else { 'i' };
        assert_eq!(content(&table, "--signals v"), format!("v {kind}: {min} {max} 1"));
        for misfit in misfits {
            assert_says(format!("{table}\n{misfit},0\n"), "", "error: t:6: column 1 (`v`): ");
        }
    }
    assert_eq!(content("long double x,byte count\n1,300\n", ""), "x r: 1.0\nbyte count i: 300");
    assert_eq!(content("logic signed [7:0] a\n-1\n-128\n", ""), "a i: -1 -128");
    assert_eq!(content("logic signed [7:0] a\n-1\n-128\n", "--unsigned a"), "a i: 255 128");
}

#[test]
fn a_radix_applies_to_bare_digits_only() {
    let table = "h,o,b\n1e3,17,10\n0b1,-10,1x\n0xff,0x10,4'd9\nxx,,1\n";
    assert_eq!(
        content(table, "--radix *=16 --radix o=8 --radix b=2"),
        "h i: 483 177 255 ?\no i: 15 -8 16 ?\nb i: 2 ? 9 1"
    );
    assert_says("o\n7\n6\n8\n", "--radix o=8", "error: t:4: column 1 (`o`): `8` is not a number in base 8");
    assert_says(
        "n\n9\n10\n1f\n",
        "",
        "`1f` is not a number; correct it, give the column's base with --radix",
    );
    assert_says("n\n09\n10\n", "", "warning: t: `n` is padded with zeros");
    assert_eq!(content("n\n09\n10\n", "--radix n=10"), "n i: 9 10");
    assert_says("n\n9\n", "--radix m=16", "warning: t: --radix `m` matches no signal");
}

#[test]
fn an_ila_capture_has_radixes_and_windows() {
    let capture = "Sample in Buffer,Sample in Window,TRIGGER,s[3:0],d[7:4],d[3:0],ok\n\
        Radix - UNSIGNED,UNSIGNED,UNSIGNED,SIGNED,OCTAL,HEX,HEX\n0,0,1,-8,17,a,1\n1,1,0,7,00,1,0\n2,0,1,0,01,f,1\n";
    assert_eq!(
        content(capture, ""),
        "s i: -8 7 0\nd[7:4] i: 15 0 1\nd[3:0] i: 10 1 15\nok b: 1 0 1\ngaps: [2]"
    );
}

#[test]
fn sigroks_comments_name_its_channels() {
    let comments = "; CSV generated by libsigrok 0.5.2\n; Channels (2/8): CS, A0\n; Samplerate: 1 MHz\n";
    for header in ["logic,V\n", "\nlogic,V\n", "CS,A0\n", ""] {
        let text = format!("{comments}{header}1,0.5\n; a \"note\n0,1.5\n");
        assert_eq!(content(text, ""), "CS b: 1 0\nA0 r: 0.5 1.5");
    }
    let timed = format!("{comments}microseconds,logic,V,Trigger\n7,1,0.5,0\n");
    assert_eq!(content(timed, "--time microseconds"), "CS b: 1\nA0 r: 0.5\nTrigger b: 0");
    assert_eq!(content("; one, two\na,b\n1,2\n", ""), "a b: 1\nb i: 2");
    assert_eq!(
        content("; a\n0; 5\n1; 6\n", ""),
        "a i: 5 6\nwarning: t: column 1 has no name, and is skipped"
    );
}

#[test]
fn an_oscilloscopes_settings_and_units_are_skipped() {
    let heads = [
        "X,CH1\nsecond,Volt\n",
        "X,CH1\n(ms),(mV)\n\n",
        "X,CH1\ns,W\n",
        "X,CH1\n-,V\n",
        "X,CH1,Start,Increment,\nSequence,Volt,-1.4e-03,2.0e-06,\n",
        "Model,MDO3024\nFirmware Version,1.26\n\nRecord Length,2\nVertical Units,V\nLabel,\nX,CH1\n",
        "Record Length,2\nX,CH1\ns,V\n",
    ];
    for head in heads {
        assert_eq!(content(format!("{head}2,0.5\n3,1.5\n"), ""), "X i: 2 3\nCH1 r: 0.5 1.5", "{head}");
    }
}

#[test]
fn rows_of_unknowns_and_text_are_not_taken_for_settings() {
    assert_eq!(content("a,b,note\nx,1,up\nx,x,down\n2,3,up\n", "--exclude note"), "a i: ? ? 2\nb i: 1 ? 3");
}

#[test]
fn a_cell_may_look_like_another_format() {
    assert_eq!(content("b,ns:::ENTER\n3,2\n", ""), "b i: 3\nns:::ENTER i: 2");
    assert_eq!(content("ns:::a\n2\n", ""), "ns:::a i: 2");
    assert_eq!(content("note,n\n$var x,2\n$date ,3\n", "--signals n"), "n i: 2 3");
    assert_eq!(content("$var\tn\n2\t3\n", ""), "$var i: 2\nn i: 3");
    assert_eq!(content("note\tn\n$var x $end\t2\n", "--signals n"), "n i: 2");
    assert_eq!(content("#1\nx,y\n2,3\n", ""), "x i: 2\ny i: 3");
}

#[test]
fn a_row_of_totals_gets_a_warning() {
    let rows = "k,ok,n\n5,1,10\n6,0,20\n7,1,40\n";
    assert_eq!(
        content(format!("{rows}\nTotal:,2,70\n,,\n"), ""),
        "k i: 5 6 7\nok b: 1 0 1\nn i: 10 20 40\nwarning: t:6: the last row is labelled as a total, and is left out"
    );
    assert_says(
        format!("{rows}Total,2,70\n8,0,1\n"),
        "",
        "error: t:5: column 1 (`k`): `Total` is not a number",
    );
    assert_says(format!("{rows},2,70\n"), "", "n i: 10 20 40 70\nwarning: t: the last row is the total");
    assert_says("op,n\na,1.5\nb,-2\nc,3\nall,2.5\n", "", "warning: t: the last row is the total");
    assert_eq!(
        content("op,n\na,1\nb,2\nc,3\nTotal,6\n", "--signals n"),
        "n i: 1 2 3 6\nwarning: t:5: the last row is labelled as a total, and is read as an instant; if it is a spreadsheet's sum, remove it"
    );
    assert_eq!(content("op,n\ntotal,5\nsum,2\n", "--signals n"), "n i: 5 2");
    assert_eq!(content(format!("{rows}8,2,70\n"), ""), "k i: 5 6 7 8\nok i: 1 0 1 2\nn i: 10 20 40 70");
}

#[test]
fn long_rows_of_naturals_give_what_they_give_a_token_at_a_time() {
    let mut rng = fastrand::Rng::with_seed(9);
    for _ in 0..40 {
        let instants = rng.choice([600, 3000, 20_000]).unwrap();
        let mut row = |_| {
            let bound = 10u64.pow(rng.choice([1, 4, 5, 8, 9, 15, 16]).unwrap());
            let calm = rng.choice([1, 5, 2000]).unwrap();
            let mut token = rng.choice(["0", "1", "07", "9007199254740993"]).unwrap().to_owned();
            let mut next = |_| {
                if rng.u32(..calm) == 0 {
                    token = rng.u64(..bound).to_string();
                }
                match rng.u32(..30_000) {
                    0 => rng.choice(["x", "-3", "0.5", "00", "word"]).unwrap().to_owned(),
                    _ => token.clone(),
                }
            };
            (0..instants).map(&mut next).join(" ")
        };
        let text = format!("3 {instants}\n{}\n", (0..3).map(&mut row).join("\n"));
        // A tab after each token keeps it from the fast paths.
        let outcome = |text: &str| {
            let trace = read(text, "").map_err(|error| error.to_string())?.traces.remove(0);
            Ok::<_, String>(
                [0, 1, 2].map(|signal| (trace.signals.get(signal).map(|it| it.kind), values(&trace, signal))),
            )
        };
        assert!(outcome(&text) == outcome(&text.replace(' ', "\t")));
    }
}
