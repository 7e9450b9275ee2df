//! `prove` against independent answers, on seeded random designs: a search of all states, `check`, and Icarus.

mod common;

use std::collections::BTreeSet;

use common::proofs::{PROVE, bench, proofs, record, results, statuses};
use common::tools::mangrove;
use fastrand::Rng;

/// Three registers and an input, of three bits each.
const NAMES: [&str; 4] = ["p", "q", "r", "go"];
type Values = [u8; 4];

enum Expr {
    Signal(usize),
    Constant(u8),
    Binary(&'static str, Box<[Expr; 2]>),
    Select(Test, Box<[Expr; 2]>),
}

/// A signal, compared with a constant.
#[derive(Clone, Copy)]
struct Test(usize, &'static str, u8);

impl Test {
    fn random(rng: &mut Rng) -> Self {
        Self(rng.usize(..4), rng.choice(["==", "!=", "<=", ">="]).unwrap(), rng.u8(..8))
    }

    fn holds(self, values: Values) -> bool {
        let Self(signal, op, constant) = self;
        match op {
            "==" => values[signal] == constant,
            "!=" => values[signal] != constant,
            "<=" => values[signal] <= constant,
            _ => values[signal] >= constant,
        }
    }

    fn text(self) -> String {
        format!("{} {} {}", NAMES[self.0], self.1, self.2)
    }
}

impl Expr {
    fn random(rng: &mut Rng, depth: u8) -> Self {
        let pair = |rng: &mut Rng| Box::new([Self::random(rng, depth - 1), Self::random(rng, depth - 1)]);
        match if depth == 0 { rng.u8(..2) } else { rng.u8(2..4) } {
            0 => Self::Signal(rng.usize(..3)),
            1 => Self::Constant(rng.u8(..8)),
            2 => Self::Binary(rng.choice(["+", "-", "&", "|", "^", "*"]).unwrap(), pair(rng)),
            _ => Self::Select(Test::random(rng), pair(rng)),
        }
    }

    fn value(&self, values: Values) -> u8 {
        match self {
            Self::Signal(signal) => values[*signal],
            Self::Constant(constant) => *constant,
            Self::Select(test, sides) => sides[usize::from(!test.holds(values))].value(values),
            Self::Binary(op, sides) => {
                let [a, b] = [0, 1].map(|side| sides[side].value(values));
                let whole = match *op {
                    "+" => a + b,
                    "-" => a.wrapping_sub(b),
                    "&" => a & b,
                    "|" => a | b,
                    "^" => a ^ b,
                    _ => a * b,
                };
                whole % 8
            }
        }
    }

    fn text(&self) -> String {
        match self {
            Self::Signal(signal) => NAMES[*signal].to_owned(),
            Self::Constant(constant) => format!("3'd{constant}"),
            Self::Binary(op, sides) => format!("({} {op} {})", sides[0].text(), sides[1].text()),
            Self::Select(test, sides) => {
                format!("({} ? {} : {})", test.text(), sides[0].text(), sides[1].text())
            }
        }
    }
}

/// Each pair of instants that can follow one another after a reset.
fn steps(first: [u8; 3], nexts: &[Expr; 3]) -> BTreeSet<[Values; 2]> {
    let with_inputs = |[p, q, r]: [u8; 3]| (0..8).map(move |input| [p, q, r, input]);
    let mut steps = BTreeSet::new();
    let mut pending: Vec<Values> = with_inputs(first).collect();
    while let Some(now) = pending.pop() {
        let following = with_inputs(nexts.each_ref().map(|next| next.value(now)));
        pending.extend(following.filter(|&next| steps.insert([now, next])));
    }
    steps
}

#[test]
fn verdicts_agree_with_a_search_of_all_states() {
    let mut counts = [0; 2];
    for seed in 0..8 {
        let rng = &mut Rng::with_seed(seed);
        let first = [0; 3].map(|_| rng.u8(..8));
        let nexts = [0; 3].map(|_| Expr::random(rng, 3));
        let updates =
            (0..3).map(|at| format!("{} <= rst ? 3'd{} : {};\n", NAMES[at], first[at], nexts[at].text()));
        let design = format!(
            "module top (input clk, rst, input [2:0] go, output reg [2:0] p, q, r);\nalways @(posedge clk) begin\n{}end\nendmodule",
            updates.collect::<String>()
        );
        let steps = steps(first, &nexts);
        let line = |_| {
            let [a, b, c] = [0; 3].map(|_| Test::random(rng));
            let later = rng.usize(..2);
            let holds =
                steps.iter().all(|step| !(a.holds(step[0]) && b.holds(step[0])) || c.holds(step[later]));
            (format!("{} && {} {} {}\n", a.text(), b.text(), ["->", "|=>"][later], c.text()), holds)
        };
        let (list, truths): (String, Vec<bool>) = (0..60).map(line).unzip();
        // The dump is too short to refute much.
        let sandbox = bench(&design, &["[2:0] go"], 2, &list);

        let expected: Vec<&str> =
            truths.iter().map(|&holds| if holds { "proved" } else { "refuted" }).collect();
        let line = format!("{PROVE} --assume none --cycles 20000");
        assert_eq!(statuses(&proofs(&sandbox, &line)), expected, "{design}\n{list}");
        // With nothing refuted first, the false lines are among the hypotheses.
        let report = proofs(&sandbox, &format!("{line} --methods induction,lemmas"));
        assert!(
            statuses(&report).iter().zip(&truths).all(|(&status, &holds)| holds || status == "open"),
            "{design}"
        );
        truths.iter().for_each(|&holds| counts[usize::from(holds)] += 1);
    }
    assert!(counts.iter().all(|&count| count > 100), "{counts:?}");
}

fn temporal_formula(rng: &mut Rng) -> String {
    let forms = [
        "A |=> B",
        "A && B |-> ##[1:3] C",
        "A && B |-> ##[0:5] C",
        "A ##2 B |=> C",
        "A && B -> past(n, 2) != K",
        "A && B -> last(n, C) != K",
        "A && B -> known(last(n, C))",
        "times(A && B) <= K",
        "times(A) - times(B) <= K",
        "A && times(rose(b)) == K -> C",
        "after_reset() -> A",
        "A && B -> known(n) || known(past(c))",
        "A && B -> 6 / n != K",
        "inorder(A, n, A && B, n)",
        "inorder(A, n, past(A), past(n))",
        "inorder(A || B, n, A && C, m)",
    ];
    let mut formula = rng.choice(forms).unwrap().replace('K', &rng.u8(..4).to_string());
    for name in ['A', 'B', 'C'] {
        formula = formula.replace(
            name,
            rng.choice(["a", "b", "c", "!a", "!b", "(m == 1)", "past(c)", "stable(m)"]).unwrap(),
        );
    }
    formula + "\n"
}

/// The design plays one fixed sequence, so a dump of all that shows which lines hold.
#[test]
fn delays_and_monitors_fail_just_where_check_finds_a_violation() {
    const LENGTH: usize = 14;
    let mut counts = [0; 2];
    for seed in 0..6 {
        let rng = &mut Rng::with_seed(seed);
        let mut digit =
            |_| if seed % 2 == 1 && rng.u8(..25) == 0 { 'x' } else { rng.choice(['0', '1']).unwrap() };
        let row = |step| format!("step == {step} ? 7'b{} : ", (0..7).map(&mut digit).collect::<String>());
        let design = format!(
            "module top (input clk, rst, output a, b, c, output [1:0] n, m);
  reg [3:0] step;
  always @(posedge clk) step <= rst ? 0 : step + (step != {LENGTH});
  assign {{a, b, c, n, m}} = {}7'bx;
endmodule",
            (0..LENGTH).map(row).collect::<String>()
        );
        let list: BTreeSet<String> = (0..70).map(|_| temporal_formula(rng)).collect();
        let sandbox = bench(&design, &[], 2, &list.into_iter().collect::<String>());
        record(&sandbox, &[], 2 * LENGTH, "whole.vcd");
        let checked =
            mangrove(&sandbox, "check whole.vcd -i list.txt --clock clk --reset rst --format json").json();
        let violations = checked["violations"].as_array().unwrap();

        let report = proofs(&sandbox, &format!("{PROVE} --cycles 100000 --methods simulation"));
        let unrefuted = proofs(&sandbox, &format!("{PROVE} --methods induction --time-limit 3"));
        for (result, status) in results(&report).iter().zip(statuses(&unrefuted)) {
            let fails = violations.iter().any(|violation| violation["formula"] == result["formula"]);
            assert_eq!(result["status"], if fails { "refuted" } else { "open" }, "{result}\n{design}");
            assert!(!fails || status == "open", "{result}\n{design}");
            counts[usize::from(fails)] += 1;
        }
    }
    assert!(counts.iter().all(|&count| count > 80), "{counts:?}");
}

/// A wrong value would stop the run, and a wrong `x` would leave a line unproved.
#[test]
fn every_operator_treats_values_and_unknowns_as_icarus_does() {
    let binary = "+ - * / % & | ^ ~^ << >> <<< >>> < <= > >= == != && ||".split(' ');
    let operands = [("a", "b"), ("$signed(a)", "$signed(b)"), ("$signed(a)", "b")];
    let mut values: Vec<String> =
        binary.flat_map(|op| operands.map(|(a, b)| format!("{a} {op} {b}"))).collect();
    values.extend(
        "- ~ ! & | ^ ~& ~| ~^".split(' ').flat_map(|op| [format!("{op}a"), format!("{op}$signed(b)")]),
    );
    values.extend(
        [
            "a[b]",
            "a[b +: 2]",
            "b[0] ? a : b",
            "2 ** b",
            "$signed(a) ** $signed(b)",
            "{2{b}}",
            "words[b]",
            "chosen",
        ]
        .map(String::from),
    );
    let wires: String =
        values.iter().enumerate().map(|(at, value)| format!("  wire [7:0] y{at} = {value};\n")).collect();
    let design = format!(
        "module top (input clk, rst, input [4:0] left, input [2:0] right, input [5:0] dice);
  wire [4:0] a = {{left[4:2], dice[2:0] == 0 ? 1'bx : left[1], left[0]}};
  wire [2:0] b = {{right[2:1], dice[5:3] == 0 ? 1'bx : right[0]}};
  reg [4:0] words[1:6], chosen;
  always @(posedge clk) begin
    if (a[1]) words[b] <= a;
    casez (b) 3'b1?1: chosen <= 1; 3'b010: chosen <= a; default: if (a[1]) chosen <= 2; else chosen <= 3; endcase
  end
{wires}endmodule"
    );
    let list: String = (0..values.len()).map(|at| format!("y{at} < 256\n")).collect();
    let sandbox = bench(&design, &["[4:0] left", "[2:0] right", "[5:0] dice"], 900, &list);
    let report = proofs(&sandbox, &format!("{PROVE} --methods induction"));
    let unproved = statuses(&report).into_iter().zip(&values).filter(|(status, _)| *status != "proved");
    assert_eq!(unproved.collect::<Vec<_>>(), []);
    assert_eq!(
        (&report["stats"]["compared_instants"], &report["stats"]["signals_with_other_unknowns"]),
        (&900.into(), &0.into())
    );
}
