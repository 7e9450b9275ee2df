// The page of `check`.
import assert from "node:assert/strict";
import { test } from "node:test";
import { choose, example, formulas, mangrove, marked, press, range, rowOf, status, valuesUnder, visit, write, writeBusDump, writeDump, writeTable } from "./harness.js";

test("the page counts as the command does, with a row for each formula", async () => {
  const columns = (most) => ({ n: (at) => (at === 500 ? most : 2), lost: () => "" });
  writeTable("mild.csv", 1000, columns(5));
  writeTable("wild.csv", 1000, columns(9));
  write("rules.txt", ['# mangrove-invariants 1 {"tiers":true}', "n < 3", "n < 4  # tentative", "n < 5", "n < 7", "n < 10", "lost == 1"]);
  write("known.txt", ["n < 5"]);
  const run = mangrove(1, "check", "mild.csv", "wild.csv", "-i", "rules.txt", "--waive", "known.txt", "-o", "counts.html");
  const totals = "2 violated, 1 warning, 1 waived, 1 held, 1 untested";
  assert.ok(run.stderr.includes(totals), run.stderr);

  await visit("counts.html", async (page) => {
    assert.equal(await page.title(), `Mangrove: ${totals}`);
    assert.deepEqual(await formulas(page), ["n < 3", "n < 7", "n < 4", "n < 5"]);
    const verdicts = await page.getByRole("combobox", { name: "Verdict" }).locator("option").allTextContents();
    assert.deepEqual(verdicts, ["All verdicts", "violated (2)", "waived (1)", "warning (1)"]);

    const row = rowOf(page, "n < 3");
    assert.deepEqual(await valuesUnder(row, "failure", "n"), ["5"]);
    await row.getByRole("combobox").selectOption("wild.csv: violated, 1 time");
    assert.deepEqual(await valuesUnder(row, "failure", "n"), ["9"]);
    await choose(page, "Trace", "mild.csv");
    assert.equal(await status(page), "3 of 4");
    assert.deepEqual(await valuesUnder(row, "failure", "n"), ["5"]);
  });
});

test("every failing instant in view is marked", async () => {
  writeBusDump();
  write("rules.txt", ["low: core.level < 44", "req -> gnt", "gnt -> req", "rose(req) |-> ##[1:2] gnt"]);
  mangrove(1, "check", "bus.vcd", "--clock", "clk", "-i", "rules.txt", "-o", "marks.html");
  await visit("marks.html", async (page) => {
    assert.deepEqual(await marked(rowOf(page, "req -> gnt"), "failure"), range(24).filter((at) => at % 8 >= 2 && at % 8 < 6));
    assert.deepEqual(await marked(rowOf(page, "rose(req) |-> ##[1:2] gnt"), "failure"), [4, 12, 20]);
    const row = rowOf(page, "core.level < 44");
    assert.match(await row.textContent(), /low.*fails 8 times in bus.vcd.*165 ns \(instant 16\).*last right at 155 ns.*level = 44/);
    assert.deepEqual(await valuesUnder(row, "failure", "core.level"), ["44", "44", "44", "44", "45", "45", "45", "45"]);
  });
});

test("a failure is not marked where --when drops it, and a family shows the member that fails", async () => {
  const steady = Object.fromEntries(range(9).map((index) => [`m${index}`, [8, () => index]]));
  writeDump("family.vcd", 30, { on: [1, (at) => at !== 12], ...steady, slips: [8, (at) => [10, 12, 14].filter((slip) => slip <= at).length] });
  write("rules.txt", [`stable(${Object.keys(steady)}, slips)`]);
  mangrove(1, "check", "family.vcd", "--clock", "clk", "--when", "on", "-i", "rules.txt", "-o", "family.html");
  await visit("family.html", async (page) => {
    assert.deepEqual([await marked(page, "failure"), await marked(page, "when")], [[10, 14], [12]]);
    assert.equal(await page.locator(".name").first().textContent(), "slips");
  });
});

test("all failing rows of test vectors are listed", async () => {
  const isWrong = (row) => row % 7 === 3;
  writeTable("vectors.csv", 500, { name: (row) => `case${row}`, a: (row) => row, b: () => 2, out: (row) => row + 2 + isWrong(row) });
  write("model.txt", ["fn add(x, y) = x + y", "model: out == add(a, b)"]);
  const check = (...flags) => mangrove(1, "check", "vectors.csv", "-i", "model.txt", "--time", "name", ...flags);
  check("-o", "vectors.html");
  await visit("vectors.html", async (page) => {
    await press(page, "Show all 71 failures");
    const table = await page.locator(".failures tr").evaluateAll((lines) => lines.map((line) => [...line.cells].map((cell) => cell.textContent).join()));
    const expected = range(500).filter(isWrong).map((row) => `case${row} (instant ${row}),${row + 3},${row},2`);
    assert.deepEqual(table, ["at,out,a,b", ...expected]);
  });
  check("--list", "5", "-o", "few.html");
  await visit("few.html", async (page) => assert.ok(await page.getByText("and 66 more; --list N").isVisible()));
});

test("the example's bug is shown with short names, and a run that passes says so", async () => {
  mangrove(0, "mine", example("fifo/pass.vcd"), "--clock", "clk", "--reset", "rst", "-o", "fifo.json");
  mangrove(1, "check", example("fifo/fail.vcd"), "-i", "fifo.json", "-o", "fail.html");
  await visit("fail.html", async (page) => {
    const broken = await formulas(page);
    assert.ok(broken.some((formula) => formula.includes("count")) && !broken.join().includes("tb.dut"));
    assert.equal(await page.locator("#rows li", { has: page.locator(".failure") }).count(), broken.length);
  });
  mangrove(0, "check", example("fifo/pass.vcd"), "-i", "fifo.json", "-o", "pass.html");
  await visit("pass.html", async (page) => {
    await page.keyboard.press("End");
    assert.ok(await page.getByText("There are no violations.").isVisible());
  });
});
