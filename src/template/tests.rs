use itertools::Itertools;

use super::syntax::{Functions, Pattern, quote};
use super::*;
use crate::value::{Kind, Value};

fn define(text: &str) -> crate::Result<Template> {
    Definition::parse("my.tpl", text.to_owned(), &mut Functions::default())?.pop().unwrap().resolve_alone()
}

fn fault(text: &str) -> String {
    define(text).unwrap_err().to_string()
}

fn spell(expr: &syntax::Expr) -> String {
    let mut text = String::new();
    Pattern::of(expr).fill(&mut text, |variable, _| ["a", "b", "c", "d"][variable]);
    text
}

/// Whether a formula of literals is true. A formula must read a signal, so one is added.
fn holds(formula: &str) -> bool {
    Program::parse(&format!("bVar0 -> ({formula})"), &[]).unwrap().holds(&[Value::Bool(true)], &[])
}

#[test]
fn arithmetic_follows_the_rules() {
    let truths = [
        "1 + 2 * 3 == 7 && 1 << 2 + 1 == 8 && (6 & 3 | 8) == 10 && -2 * -3 == 6",
        "18446744073709551615 + 1 == 0x1_0000_0000_0000_0000",
        "-7 / 2 == -3 && -7 % 2 == -1 && 7 % -2 == 1 && -7 >> 1 == -4 && ~5 == -6 && (-1 & 0xff) == 255",
        "-1 >> 1000 == -1 && 5 >> 1000 == 0 && 0 << 1000 == 0 && (-4 ^ 1) == -3",
        "wrap(-1, 8) == 255 && signed(255, 8) == -1 && signed(127, 8) == 127 && wrap(5, 0) == 0",
        "true + true == 2 && ~true == false && (true ^ true) == false && (true & 3) == 1",
        "0xf0[7:4] == 15 && 0b100[2] && !4'd11[2] && (-1)[200]",
        "popcount(7) == 3 && onehot(8) && !onehot(0) && onehot0(0) && !onehot0(true, false, true)",
        "9007199254740993 > 9007199254740992.0 && 9007199254740993 != 9007199254740992.0",
        "0.1 + 0.2 == 0.3 && 0.1 + 0.2 > 0.3 && 0.30000000000000004 != 0.3 && 1.0 / 3 != 0.3333",
        "1e308 * 10 != 1e308 && 1e308 * 10 == inf && min(1.0, 2.0) != 1.0000000000000002",
        "pow(3, 40) == 12157665459056928801 && pow(-1, 1001) == -1 && pow(2.0, -1) == 0.5 && sqrt(9) == 3",
        "(false -> 1 / 0 == 0) && (true || 1 / 0 == 0) && !(false && 1 / 0 == 0) && (true ? 1 : 1 / 0) == 1",
        "1 << 255 > 0 && 2 in {1, 2} && !(3 in {1, 2}) && max(1, 5, 3) == 5",
        "¬(1 ≠ 1) ∧ (false ∨ 1 ≤ 2) ∧ (2 ≥ 3 → false) ∧ (true ⊕ false)",
        "false -> false -> false",
    ];
    truths.iter().for_each(|formula| assert!(holds(formula), "{formula}"));
}

#[test]
fn without_a_value_a_formula_and_its_negation_are_false() {
    let valueless = [
        "1 / 0",
        "1 % 0",
        "1.0 / 0",
        "1 << -1",
        "1 >> -1",
        "popcount(-1)",
        "sqrt(-1)",
        "1 << 256",
        "inf - inf",
        "pow(2, -1)",
    ];
    for term in valueless {
        for formula in ["E == 0", "!(E == 0)", "E == 0 || true", "true | E == 0", "!(false & E == 0)"] {
            assert!(!holds(&formula.replace('E', term)), "{formula} with {term}");
        }
    }
}

#[test]
fn a_fault_is_underlined() {
    let message = fault("# two lines\nok: bVar0 && nVar0 + 1");
    let expected = "my.tpl:2:14: expected a boolean, but this is a number; compare it, as in `x != 0`\n    \
                    ok: bVar0 && nVar0 + 1\n                 ^^^^^^^^^";
    assert_eq!(message, expected);
}

#[test]
fn each_fault_names_its_cause() {
    let cases = [
        ("nVar0 = 1", "equality is `==`"),
        ("nVar0 ==", "expected a value, but the line ends"),
        ("a: (bVar0 && bVar1\nb: bVar0", "1:4: this has no closing `)`"),
        ("popcnt(nVar0) == 1", "did you mean `popcount`?"),
        ("fn f(a) = f(a)", "cannot call itself"),
        ("fn f(a) = a\nf(bVar0, bVar1)", "takes 1 argument, not 2"),
        ("nVar0 & 1.5 == 1 -> (nVar0 & 1.5) == 1", "expected a boolean"),
        ("(nVar0 & 1.5) == 1", "`&` needs integers"),
        ("nVar0 + nVar1 + nVar2 + nVar3 == nVar4", "4 variables"),
        ("nVar0 < const0", "a mined constant fits only"),
        ("nVar0 == const0 * const1", "a mined constant fits only"),
        ("nVar0 < const0 -> bVar0", "a mined constant fits only"),
        ("nVar0[0:3] == 1", "`[high:low]`"),
        ("past(bVar0, 2000)", "1024 instants"),
        ("past(bVar0, nVar0)", "a fixed number"),
        ("`open && bVar0", "no closing backtick"),
        ("nVar0 == 4'hff", "does not fit 4 bits"),
        ("1 == 1", "reads no signal"),
    ];
    cases.iter().for_each(|(text, cause)| assert!(fault(text).contains(cause), "{text}: {}", fault(text)));
}

#[test]
fn depth_and_expansion_are_limited() {
    let nested = |levels: usize| format!("{}bVar0{}", "(".repeat(levels), ")".repeat(levels));
    assert!(define(&nested(256)).is_ok());
    assert!(define(&format!("{}bVar0{}", "(bVar1 && ".repeat(256), ")".repeat(256))).is_ok());
    let doubling = (1..60).map(|level| format!("fn f{level}(x) = f{0}(x) + f{0}(x)\n", level - 1)).join("");
    let too_deep = [
        nested(257),
        nested(100_000),
        format!("{}bVar0", "!".repeat(100_000)),
        format!("{}bVar0", "bVar0 -> ".repeat(100_000)),
        format!("{}bVar0", "bVar0 && ".repeat(100_000)),
        format!("{}bVar0{}", "stable(".repeat(100), ")".repeat(100)),
        format!("fn f0(x) = x\n{doubling}f59(nVar0) == 0"),
    ];
    too_deep
        .iter()
        .map(|text| fault(text))
        .for_each(|message| assert!(message.contains("too deep") && message.len() < 800));
}

#[test]
fn constants_print_as_a_person_would_write_them() {
    let cases: [(&str, &[i32], &str); 5] = [
        ("nVar0 == nVar1 + const0", &[-3], "a == b - 3"),
        ("nVar0 == const0 * nVar1 + const1 * nVar2 + const2", &[1, -2, 0], "a == b - 2 * c"),
        ("nVar1 == const0 * nVar0 + const1", &[-1, 4], "b == -a + 4"),
        ("bVar0 |=> nVar0 in const0", &[1, 2, 2, 2], "a |=> b in {1, 2}"),
        ("nVar0 == wrap(nVar1, width(nVar0))", &[], "a == wrap(b, 8)"),
    ];
    for (text, constants, expected) in cases {
        let constants: Vec<Value> = constants.iter().map(|&int| Value::int(int)).collect();
        assert_eq!(spell(&define(text).unwrap().instantiate(&constants, |_| 8)), expected);
    }
}

#[test]
fn a_printed_formula_parses_to_the_same_program() {
    let mut rng = fastrand::Rng::with_seed(2);
    for _ in 0..1000 {
        let template = crate::testing::template(&mut rng, true);
        let sorts = template.kinds(Kind::Integer);
        let mut text = String::new();
        let name = |variable: usize, _| {
            format!("{}Var{variable}", if sorts[variable] == Kind::Boolean { 'b' } else { 'n' })
        };
        Pattern::of(&template.expr).fill(&mut text, name);
        assert_eq!(
            Program::parse(&text, &[]).unwrap(),
            template.typed(&sorts).unwrap().formula.program,
            "{text}"
        );
    }
}

#[test]
fn any_name_reads_back() {
    let names = [
        "top.a",
        "a`b",
        "\\u0/sum.q[1]",
        "\\u{41}",
        "a\u{1b}[31m\n",
        "in",
        "bVar0",
        "x[3]",
        "# no",
        "",
        "é",
        "1a",
        "``",
    ];
    for name in names {
        let definition =
            Definition::parse_one("text", &quote(name, false), &mut Functions::default()).unwrap();
        assert_eq!(definition.signal_names().collect_vec(), [name]);
        assert!(!quote(name, false).contains(char::is_control));
    }
    assert_eq!(quote("\\u0/sum.q[1]", false), "`\\u0/sum.q[1]`");
}

#[test]
fn a_family_stands_for_its_members() {
    let members =
        |text: &str| define(text).unwrap().members().iter().map(|member| spell(&member.expr)).join("; ");
    assert_eq!(members("onehot0(bVar0, bVar1, bVar2)"), "!(a && b); !(a && c); !(b && c)");
    assert_eq!(members("bVar0 |=> stable(nVar0, bVar1)"), "a |=> stable(b); a |=> stable(c)");
    assert_eq!(members("onehot0(nVar0)"), "onehot0(a)");
}

#[test]
fn intervals_hold_every_value() {
    let mut rng = fastrand::Rng::with_seed(3);
    for _ in 0..3000 {
        let template = crate::testing::template(&mut rng, false);
        let typed = rng.choice(template.typings(&[Kind::Integer, Kind::Real])).unwrap();
        let program = typed.formula.program;
        let pools = program.inputs.iter().map(|&kind| crate::testing::pool(&mut rng, kind)).collect_vec();
        let parameters = program.parameters.iter().map(|_| Value::int(rng.u8(1..=64))).collect_vec();
        let bounds = |input: usize| pools[input].iter().map(Interval::of).reduce(Interval::hull).unwrap();
        let intervals = program.intervals(bounds, |index| Interval::of(&parameters[index]));
        for _ in 0..12 {
            let row = pools.iter().map(|pool| rng.choice(pool).unwrap().clone()).collect_vec();
            for (value, interval) in program.evaluate(&row, &parameters).into_iter().zip(&intervals) {
                let inside = |value: Value| {
                    value.compare(&Value::Real(interval.low)).is_ge()
                        && value.compare(&Value::Real(interval.high)).is_le()
                };
                assert!(value.map_or(interval.partial, inside), "{}: {row:?} {interval:?}", template.name);
            }
        }
    }
}
