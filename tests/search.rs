//! What the sieve's filters may and may not leave out.

mod common;

use common::Sandbox;
use fastrand::Rng;
use itertools::Itertools;

fn table(names: &[String], rows: impl Iterator<Item = Vec<String>>) -> String {
    std::iter::once(names.join(",")).chain(rows.map(|row| row.join(","))).join("\n")
}

/// Operands that often rest, with results that are at times unknown, and one that is a function only under `on`.
#[test]
fn the_filters_lose_no_invariant() {
    const TEMPLATES: &str = "
        nVar0 == nVar1 + nVar2
        nVar0 == nVar1[3:1]
        bVar0 == (nVar0 < nVar1)
        nVar0 == const0 * nVar1 + const1
        nVar0 == const0 * nVar1 + const1 * nVar2 + const2
        nVar0 == past(nVar1)";
    let mut rng = Rng::with_seed(1);
    let mut operands = [0i64; 2];
    let row = |at: usize| {
        operands.iter_mut().for_each(|own| *own = if rng.u8(..4) == 0 { rng.i64(0..200) } else { *own });
        let [a, b] = operands;
        let on = rng.bool();
        let gated = if on { a + b } else { rng.i64(0..400) };
        let values =
            [a, b, a + b, a >> 1 & 7, (a < b).into(), 3 * a - (b << 40) + 7, 5 - b, on.into(), gated];
        let cell = |(place, value): (usize, i64)| {
            if place % 3 == 2 && at % 7 == place % 7 { "x".into() } else { value.to_string() }
        };
        values.into_iter().enumerate().map(cell).collect()
    };
    let names = ["a", "b", "sum", "field", "less", "line", "rest", "on", "gated"].map(String::from);
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", table(&names, (0..1500).map(row)));
    sandbox.write("own.tpl", TEMPLATES);

    let mine = |flags: &[&str]| {
        sandbox.run(&[&["mine", "t.csv", "-t", "own.tpl", "--keep", "all"], flags].concat()).text()
    };
    for when in [&[][..], &["--when", "on"]] {
        let list = mine(when);
        assert_eq!(list, mine(&[when, &["--no-inference"]].concat()));
        for formula in ["sum == a + b", "field == a[3:1]", "less == (a < b)", "\nline == ", "\nrest == "] {
            assert!(list.contains(formula), "{formula} is not in\n{list}");
        }
        assert_eq!(list.contains("gated == a + b"), !when.is_empty(), "{list}");
    }
}

/// All three sums are true. The signals of one are next to each other by name, those of the second change together,
/// and the third has an operand that changes too seldom to be noticed.
#[test]
fn a_wide_table_is_searched_among_neighbours() {
    let mut rng = Rng::with_seed(1);
    let mut values = [0u32; 600];
    let row = |at: usize| {
        let is_tick = rng.bool();
        for (signal, value) in values.iter_mut().enumerate() {
            let changes = match signal {
                10 | 11 | 100 | 300 => rng.u8(..4) == 0,
                550 => is_tick && at.is_multiple_of(20),
                _ => is_tick,
            };
            *value = if changes { rng.u32(..1 << 20) } else { *value };
        }
        for (sum, [a, b]) in [(12, [10, 11]), (500, [100, 300]), (200, [400, 550])] {
            values[sum] = values[a] + values[b];
        }
        values.iter().map(u32::to_string).collect()
    };
    let names = (0..600).map(|signal| format!("s{signal:03}")).collect_vec();
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", table(&names, (0..1000).map(row)));

    let job = ["t.csv", "-t", "nVar0 == nVar1 + nVar2"];
    let list = sandbox.run(&[&["mine"], &job[..]].concat()).text();
    let far = "s200 == s400 + s550";
    assert!(
        list.contains("s012 == s010 + s011") && list.contains("s500 == s100 + s300") && !list.contains(far),
        "{list}"
    );
    let reason = sandbox.run(&[&["explain"], &job[..], &[far]].concat()).stdout;
    assert!(reason.contains("not near each other"), "{reason}");
    for flag in [&["--across-scopes"][..], &["--keep", "minimal"]] {
        assert!(sandbox.run(&[&["mine"], &job[..], flag].concat()).text().contains(far), "{flag:?}");
    }
}
