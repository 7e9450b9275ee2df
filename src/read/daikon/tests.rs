use itertools::Itertools;

use crate::read::tests::{assert_says, content, read};

pub const SAMPLE: &str = "// made for this test
decl-version 2.0
var-comparability implicit

ppt f(int,\\_char):::ENTER
  ppt-type enter
  variable n
    rep-type int
    comparability 7
  variable a[..]
    comparability 3[7]
    rep-type java.lang.String[]

ppt f(int,\\_char):::EXIT4
  variable n
    rep-type int
    comparability 1
  variable a[..]
    rep-type java.lang.String[]
    comparability 3[2]
  variable p
    rep-type hashcode
  variable LIMIT
    rep-type int
    constant 9
    comparability -1

ppt f(int,\\_char):::EXIT9
  variable return
    rep-type double

f(int,\\_char):::ENTER
this_invocation_nonce
1
n
5
1
a[..]
[\"x y\" \"\\\" \" null]
1

f(int,\\_char):::ENTER
this_invocation_nonce
2
n
6
1
a[..]
nonsensical
2

f(int,\\_char):::EXIT4
this_invocation_nonce
1
n
-5
1
a[..]
[]
1
p
0xfe
1

f(int,\\_char):::EXIT9
this_invocation_nonce
2
return
2
1
";

const ENTRY: &str = "f(int, char):::ENTER\nn i: 5 6\nsize(a[]) i: 3 ?\nf(int, char):::EXIT\n";

#[test]
fn exits_merge_and_find_their_entries_by_nonce() {
    let exit =
        "n i: -5 ?\nsize(a[]) i: 0 ?\nLIMIT i: 9 ?\norig(n) i: 5 6\norig(size(a[])) i: 3 ?\nreturn r: ? 2.0";
    assert_eq!(content(SAMPLE, ""), format!("{ENTRY}{exit}"));
    assert_eq!(content(SAMPLE.replace('\n', "\r\n"), ""), format!("{ENTRY}{exit}"));
}

#[test]
fn without_nonces_an_exit_belongs_to_the_innermost_entry() {
    let text = SAMPLE.replace("this_invocation_nonce\n1\n", "").replace("this_invocation_nonce\n2\n", "");
    assert_says(text, "", "orig(n) i: 6 5\n");
}

#[test]
fn a_size_is_comparable_as_an_index_and_an_original_as_its_variable() {
    let numbers = |text: &str| {
        read(text, "").unwrap().traces[1].signals.iter().map(|signal| signal.comparability).collect_vec()
    };
    assert_eq!(numbers(SAMPLE), [Some(1), Some(2), None, Some(1), Some(2), None]);
    assert_eq!(numbers(&SAMPLE.replace("implicit", "none")), [None; 6]);
}

#[test]
fn a_cut_is_a_warning_and_a_fault_an_error() {
    assert_says(&SAMPLE[..SAMPLE.len() - 3], "", "warning: t:65: the trace is cut off here");
    assert_says(SAMPLE.replace("\n6\n", "\nsix\n"), "", "error: t:46: `six` is no value for `n`");
    assert_says(SAMPLE.replace("\np\n", "\nq\n"), "", "error: t:61: expected the variable `p`, found `q`");
    assert_says("g():::ENTER\n\n", "", "t:1: the program point `g():::ENTER` is not declared");
    assert_says("DECLARE\ng():::ENTER\n", "", "only version 2");
    assert_says("decl-version 2.0\n", "", "there is no sample here");
}
