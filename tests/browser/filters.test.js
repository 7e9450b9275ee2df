// Search, the other filters, and their life in the URL.
import assert from "node:assert/strict";
import { test } from "node:test";
import { choose, exportLines, formulas, mangrove, mineBusDump, press, searchBox, status, visit, write, writeDump, writeTable } from "./harness.js";

const chips = (page) => page.locator(".chip").allTextContents();

async function found(page, query) {
  await searchBox(page).fill(query);
  return formulas(page);
}

test("search takes words in any order, and looks in full names", () =>
  visit(mineBusDump(), async (page) => {
    assert.deepEqual(await found(page, "REQ gnt"), ["gnt -> req"]);
    assert.equal(await status(page), "1 of 4");
    assert.deepEqual(await found(page, "top.core.lev"), ["level <= 45"]);
    assert.deepEqual(await found(page, "absent"), []);
    assert.ok(await page.getByText("Nothing matches").isVisible());
  }));

const LINES = ["mem_valid |=> ready", "last_mem_valid -> ready", "a.n <= 8", "a.n <= 80", "b.n <= 8", "mem_valid |-> ##[1:3] a.n != 0x12345", "ready"];

function pageOfLines() {
  const flag = [1, () => 1];
  writeDump("names.vcd", 9, { mem_valid: flag, last_mem_valid: flag, ready: flag, "a.n": [20, (at) => at], "b.n": [8, (at) => at] });
  return exportLines("names", LINES, "--trace", "names.vcd", "--clock", "clk");
}

test("the name of a signal finds that signal alone", () =>
  visit(pageOfLines(), async (page) => {
    assert.deepEqual(await found(page, "mem_valid"), [LINES[0], LINES[5]]);
    assert.ok(await page.getByText("*mem_valid* finds longer names too").isVisible());
    assert.deepEqual(await found(page, '"mem_valid" ready'), [LINES[0]]);
    assert.deepEqual(await found(page, "*mem_valid*"), [LINES[0], LINES[1], LINES[5]]);
    assert.deepEqual(await found(page, "mem_val"), [LINES[0], LINES[1], LINES[5]]);
    assert.deepEqual(await found(page, "top.b.n"), [LINES[4]]);
  }));

test("a pasted formula is found, however it is spelled", () =>
  visit(pageOfLines(), async (page) => {
    const expected = {
      "top.a.n <= 8": [LINES[2]],
      "n<=8": [LINES[2], LINES[4]],
      "violated: limit: top.a.n <= 80  # tentative": [LINES[3]],
      "top.mem_valid |=> top.ready": [LINES[0]],
      "last_mem_valid |-> ready": [LINES[1]],
      "mem_valid -> ready": [],
      "top.ready  # tentative": [LINES[0], LINES[1], LINES[6]],
      "violated: top.ready": [LINES[0], LINES[1], LINES[6]],
      "##[1:3] a.n != 74565": [LINES[5]],
      "mem_valid |=> rea": [LINES[0]],
    };
    for (const [query, rows] of Object.entries(expected)) assert.deepEqual(await found(page, query), rows, query);
  }));

test("search finds a template and a trace", async () => {
  await visit(mineBusDump(), async (page) => assert.deepEqual(await found(page, "bound"), ["level <= 45"]));

  writeTable("run 1.csv", 3, { a: () => 5, b: () => 2 });
  writeTable("run12.csv", 3, { a: () => 2, b: () => 5 });
  mangrove(0, "mine", "run12.csv", "-t", "nVar0 < nVar1", "-t", "nVar0 > 4", "--keep", "all", "-o", "unnamed.html");
  await visit("unnamed.html", async (page) => assert.deepEqual(await found(page, "nVar0 < nVar1"), ["a < b"]));

  write("rules.txt", ["a < 3", "b < 3"]);
  mangrove(1, "check", "run 1.csv", "run12.csv", "-i", "rules.txt", "-o", "runs.html");
  await visit("runs.html", async (page) => {
    assert.deepEqual(await found(page, "run12"), ["b < 3"]);
    assert.deepEqual(await found(page, "run 1.csv"), ["a < 3"]);
  });
});

test("rows are filtered by template, and sorted", () =>
  visit(mineBusDump(), async (page) => {
    await choose(page, "Sort", "By formula");
    assert.deepEqual(await formulas(page), ["busy -> req", "gnt -> busy", "gnt -> req", "level <= 45"]);
    await choose(page, "Sort", "Most support");
    assert.deepEqual(await formulas(page), ["gnt -> req", "level <= 45", "gnt -> busy", "busy -> req"]);
    await choose(page, "Template", "bound");
    assert.deepEqual(await formulas(page), ["level <= 45"]);
  }));

test("signals are grouped by scope, and a signal or a scope filters", () =>
  visit(mineBusDump(), async (page) => {
    assert.deepEqual(await page.locator("nav summary").allTextContents(), ["top.bus", "top.core"]);
    const core = page.locator("details", { hasText: "top.core" });
    await core.getByRole("button", { name: "busy" }).click();
    assert.deepEqual(await formulas(page), ["gnt -> busy", "busy -> req"]);
    await press(core, "any signal here");
    assert.deepEqual(await formulas(page), ["gnt -> busy", "busy -> req", "level <= 45"]);
    await press(core, "any signal here");
    assert.equal(await status(page), "4 of 4");
  }));

test("filters survive a reload and Back, are always in sight, and clear at once", () =>
  visit(mineBusDump(), async (page) => {
    await choose(page, "Template", "implies");
    await page.locator("nav").getByRole("button", { name: "busy" }).click();
    await searchBox(page).pressSequentially("req");
    const all = ["Template: implies", "Signal: top.core.busy", "Search: req"];
    assert.equal(new URL(page.url()).hash, "#template=implies&signal=top.core.busy&q=req");

    await page.reload();
    assert.deepEqual(await chips(page), all);
    assert.deepEqual(await formulas(page), ["busy -> req"]);
    assert.equal(await searchBox(page).inputValue(), "req");
    assert.equal(await page.getByRole("combobox", { name: "Template" }).inputValue(), "implies");

    // A chip stays although the button that set it is folded away, and the list is scrolled.
    await page.locator("nav summary", { hasText: "top.core" }).click();
    await page.locator("#rows li").press("End");
    assert.ok(await page.getByRole("button", { name: all[1] }).isVisible());

    await press(page, "Clear filters");
    assert.deepEqual([await chips(page), await status(page), await searchBox(page).inputValue()], [[], "4 of 4", ""]);
    for (const count of [3, 2, 1]) {
      await page.goBack();
      await page.waitForFunction((count) => document.querySelectorAll(".chip").length === count, count);
      assert.deepEqual(await chips(page), all.slice(0, count));
    }
    await page.locator(".chip").click();
    assert.equal(await status(page), "4 of 4");
  }));

test("a link with filters that no longer fit shows them, and nothing else goes wrong", async () => {
  const use = async (page) => {
    assert.deepEqual(await chips(page), ["Template: gone", "State machine: <b>"]);
    assert.equal(await status(page), "0 of 4");
    await press(page, "Clear filters");
    assert.equal((await formulas(page)).length, 4);
  };
  await visit(mineBusDump(), use, { fragment: "#template=gone&machine=<b>&sort=none&view=none&constructor=1&%zz" });
});
