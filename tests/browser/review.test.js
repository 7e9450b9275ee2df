// Ticking and waiving, and that `check` reads what the page saves.
import assert from "node:assert/strict";
import { test } from "node:test";
import { choose, download, example, exportLines, formulas, mangrove, mineBusDump, press, read, rowOf, searchBox, visit, write, writeBusDump, writeDump, writeTable } from "./harness.js";

const untick = (page, formula) => rowOf(page, formula).getByRole("checkbox").uncheck();
const waive = (page, formula) => press(rowOf(page, formula), "Waive");
const checked = (status, ...args) => JSON.parse(mangrove(status, "check", ...args, "--format", "json").stdout);
const body = (text) => text.trimEnd().split("\n").slice(1);

async function copied(page, button) {
  await press(page, button);
  await page.getByText("Copied the").waitFor();
  return page.evaluate(() => navigator.clipboard.readText());
}

test("with every row ticked, the download is the list that `mine` writes", async () => {
  for (const output of ["fifo.txt", "fifo.html"]) {
    mangrove(0, "mine", example("fifo/pass.vcd"), "--clock", "clk", "--reset", "rst", "-o", output);
  }
  await visit("fifo.html", async (page) => {
    await searchBox(page).fill("count");
    assert.equal(await download(page, "Download list", "saved.txt"), read("fifo.txt"));
    assert.equal(await copied(page, "Copy list"), read("fifo.txt"));
  });
});

test("`check` reads a reviewed list, with its options, tiers, proofs, labels and waivers", async () => {
  // `n` is wild in reset and where `on` is low, so the lines hold only under the saved options.
  const signals = (spike) => ({
    rst: [1, (at) => at < 2],
    on: [1, (at) => at % 10 !== 5],
    n: [8, (at) => (at < 2 || at % 10 === 5 ? 200 : at === 303 ? spike : at % 4)],
  });
  writeDump("good.vcd", 400, signals(3));
  writeDump("bad.vcd", 400, signals(9));
  const header = '# mangrove-invariants 1 {"options":{"clock":"clk","reset":"rst","when":"on"},"tiers":true,"proofs":true}';
  const lines = ["small: n <= 3  # proved; by design", "n <= 4  # tentative", "n <= 5", "n <= 6", "n <= 20  # assumed"];

  await visit(exportLines("marks", [header, ...lines], "--trace", "good.vcd"), async (page) => {
    await untick(page, "n <= 5");
    await waive(page, "n <= 6");
    assert.equal(await page.locator("#ticked").textContent(), "4 of 5 lines ticked");
    const saved = await download(page, "Download list", "saved.txt");
    assert.deepEqual(body(saved), ["small: top.n <= 3  # proved; by design", "top.n <= 4  # tentative", "top.n <= 6", "top.n <= 20  # assumed"]);
    write("waivers.txt", [await copied(page, "Copy waivers")]);
  });

  assert.equal(mangrove(0, "check", "good.vcd", "-i", "saved.txt").stdout, "0 violated, 4 held, 0 untested\n");
  const report = mangrove(1, "check", "bad.vcd", "-i", "saved.txt", "--waive", "waivers.txt");
  const verdicts = report.stdout.split("\n").filter((line) => /^\w+:/.test(line));
  assert.deepEqual(verdicts, ["violated: small: top.n <= 3", "warning: top.n <= 4", "waived: top.n <= 6"]);
  assert.equal(report.stderr, "");
  const { invariants } = JSON.parse(mangrove(0, "export", "saved.txt", "--format", "json").stdout);
  assert.deepEqual(invariants.map((line) => line.proof), ["proved", undefined, undefined, "assumed"]);
});

test("a list that loses an assumption calls no line proved", async () => {
  const lines = ["a -> b  # proved", "b -> c  # proved; proved by hand too", "c -> d  # proved", "go  # assumed", "!stop  # assumed"];
  const proofs = () => JSON.parse(mangrove(0, "export", "saved.txt", "--format", "json").stdout).invariants.map((line) => line.proof);
  await visit(exportLines("proofs", ['# mangrove-invariants 1 {"proofs":true}', ...lines]), async (page) => {
    await untick(page, "c -> d");
    await download(page, "Download list", "saved.txt");
    assert.deepEqual(proofs(), ["proved", "proved", "assumed", "assumed"]);
    assert.equal(await page.getByRole("alert").count(), 0);

    await untick(page, "go");
    assert.match(await page.getByRole("alert").textContent(), /marks no line as proved/);
    assert.deepEqual(body(await download(page, "Download list", "saved.txt")), ["a -> b", "b -> c  # (proved by hand too)", lines[4]]);
    assert.deepEqual(proofs(), [undefined, undefined, "assumed"]);
  });
});

test("the page of `check` saves the whole list, and waives only the members that fail", async () => {
  const columns = (slips) => ({ off: (at) => at === 0, hold: () => 1, a: (at) => 5 + (at === 4), b: (at) => 7 + (slips && at === 6), c: (at) => at });
  writeTable("first.csv", 10, columns(false));
  writeTable("later.csv", 10, columns(true));
  write("rules.txt", ["fn idle(x) = x", "fn under(x, n) = x < n", "keep: hold |=> stable(a, b)", "under(c, 3)", "under(c, 8)", "sane: under(c, 50)"]);
  write("known.txt", ["c < 8  # an old bug"]);
  mangrove(1, "check", "first.csv", "-i", "rules.txt", "--reset", "idle(off)", "--waive", "known.txt", "-o", "check.html");

  await visit("check.html", async (page) => {
    await untick(page, "under(c, 3)");
    await waive(page, "hold |=> stable(a, b)");
    assert.deepEqual(body(await download(page, "Download list", "saved.txt")), ["keep: hold |=> stable(a, b)", "c < 8", "sane: c < 50"]);
    assert.deepEqual(body(await download(page, "Download waivers", "waivers.txt")), ["c < 8  # an old bug", "hold |=> stable(a)  # keep"]);
  });
  assert.match(read("saved.txt"), /"reset":"off"/);
  assert.equal(mangrove(0, "check", "first.csv", "-i", "saved.txt", "--waive", "waivers.txt").stdout.split("\n").at(-2), "0 violated, 2 waived, 1 held, 0 untested");
  assert.equal(checked(1, "later.csv", "-i", "saved.txt", "--waive", "waivers.txt").violations[0].instant, 6);
});

test("lines stay under their program points", async () => {
  const declaration = (point) => [`ppt ${point}`, "ppt-type point", "variable n", "var-kind variable", "rep-type int", "dec-type int", "comparability 1", ""];
  const samples = (point, values) => values.flatMap((value) => [point, "n", value, "1", ""]);
  const trace = (most) => ["decl-version 2.0", "", ...["f:::P", "g:::P"].flatMap(declaration), ...samples("f:::P", [2, most]), ...samples("g:::P", [2, most + 4])];
  write("good.dtrace", trace(3));
  write("bad.dtrace", trace(4));
  for (const output of ["points.txt", "points.html"]) mangrove(0, "mine", "good.dtrace", "-t", "nVar0 <= const0", "--keep", "all", "-o", output);

  await visit("points.html", async (page) => {
    await waive(page, "n <= 7");
    assert.equal(await download(page, "Download list", "saved.txt"), read("points.txt"));
    await download(page, "Download waivers", "waivers.txt");
    await page.locator("nav details", { hasText: "g:::P" }).getByRole("button", { name: /^n/ }).click();
    assert.deepEqual(await formulas(page), ["n <= 7"]);
  });
  const { violations } = checked(1, "bad.dtrace", "-i", "saved.txt", "--waive", "waivers.txt");
  assert.deepEqual(violations.map((violation) => violation.point), ["f:::P"]);
});

test("a list of two clocks keeps each line on its own", async () => {
  const signals = (most) => ({ slow: [1, (at) => at % 4 >= 2], a: [8, (at) => at % 5], b: [8, (at) => ((at + 2) >> 2) % most] });
  writeDump("good.vcd", 200, signals(7));
  writeDump("bad.vcd", 200, signals(8));
  const flags = ["--clock", "clk", "--clock", "slow", "--domain", "*.b=slow", "--domain", "*.a=clk", "-t", "nVar0 <= const0", "--keep", "all"];
  for (const output of ["clocks.txt", "clocks.html"]) mangrove(0, "mine", "good.vcd", ...flags, "-o", output);
  assert.equal(read("clocks.txt").match(/^# clock /gm).length, 2);
  mangrove(1, "check", "bad.vcd", "-i", "clocks.txt", "-o", "broken.html");

  for (const name of ["clocks.html", "broken.html"]) {
    await visit(name, async (page) => {
      await waive(page, "b <= 6");
      assert.deepEqual(body(await download(page, "Download list", "saved.txt")), body(read("clocks.txt")));
      await download(page, "Download waivers", "waivers.txt");
    });
    assert.match(mangrove(0, "check", "bad.vcd", "-i", "saved.txt", "--waive", "waivers.txt").stdout, /0 violated, 1 waived, 1 held/);
  }
});

test("all that match are unticked at once, that can be undone, and a review outlasts a reload", () =>
  visit(mineBusDump(), async (page) => {
    await waive(page, "level <= 45");
    await searchBox(page).fill("gnt");
    await press(page, "Untick matching");
    await press(page, "Clear filters");
    await press(page, "Untick matching");
    assert.equal(await page.getByRole("button", { name: "Download list" }).getAttribute("aria-disabled"), "true");
    await press(page, "Undo");

    await page.reload();
    for (const [decision, expected] of [["unticked", ["gnt -> req", "gnt -> busy"]], ["waived", ["level <= 45"]], ["ticked", ["busy -> req"]]]) {
      await choose(page, "Review", decision);
      assert.deepEqual(await formulas(page), expected);
    }
    await press(page, "Clear filters");
    await press(page, "Tick matching");
    assert.equal(await page.locator("#saving").getByText("4 of 4 lines ticked").count(), 1);
    assert.equal(await page.locator("#waived").textContent(), "1 waived here");
  }));

test("a browser with no storage and no clipboard API still reviews and copies", async () => {
  writeBusDump();
  const script = () => {
    Object.defineProperty(window, "localStorage", { get: () => { throw new Error("forbidden"); } });
    navigator.clipboard.writeText = undefined;
  };
  const use = async (page) => {
    await untick(page, "req");
    assert.ok(await page.getByText("This browser keeps no review").isVisible());
    assert.deepEqual(body(await copied(page, "Copy list")), ["top.bus.gnt"]);
  };
  await visit(exportLines("bare", ["req", "gnt"], "--trace", "bus.vcd", "--clock", "clk"), use, { script });
});
