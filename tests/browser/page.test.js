// Opens the pages that `mine` and `check` write in Chromium, and uses them as a person would.
// MANGROVE is the binary. With SCREENSHOTS set to a folder, a picture of each page is left there.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { after, before, test } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const root = fileURLToPath(new URL("../..", import.meta.url));
const binary = resolve(process.env.MANGROVE ?? join(root, "target/debug/mangrove"));
const folder = mkdtempSync(join(tmpdir(), "mangrove-"));
let browser;

before(async () => {
  const places = process.env.PATH.split(delimiter);
  const paths = ["chromium", "google-chrome", "chromium-browser"].flatMap((name) => places.map((place) => join(place, name)));
  const executablePath = paths.find(existsSync);
  assert.ok(executablePath, "no Chromium on PATH");
  browser = await chromium.launch({ executablePath });
});

after(async () => {
  await browser?.close();
  rmSync(folder, { recursive: true });
});

function mangrove(status, ...args) {
  const run = spawnSync(binary, args, { cwd: folder, encoding: "utf8" });
  assert.equal(run.status, status, run.error ?? run.stderr);
}

function write(name, lines) {
  writeFileSync(join(folder, name), lines.join("\n") + "\n");
}

// Runs `use` on the page, which must raise no error, open no dialog and fetch nothing.
async function visit(name, use) {
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
  const url = pathToFileURL(join(folder, name)).href;
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
  page.on("dialog", (dialog) => faults.push(dialog.message()) && dialog.dismiss());
  page.on("request", (request) => request.url() !== url && faults.push(request.url()));
  await page.goto(url);
  if (process.env.SCREENSHOTS) await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}.png`) });
  await use(page);
  assert.deepEqual(faults, []);
  await page.close();
}

const formulas = (page) => page.locator("#rows code").allTextContents();

// Two scopes. `busy` is unknown at first, so what reads it has less support.
function writeDump() {
  const lines = ["$timescale 1ns $end", "$scope module top $end", "$var wire 1 ! clk $end"];
  lines.push("$scope module bus $end", "$var wire 1 r req $end", "$var wire 1 g gnt $end", "$upscope $end");
  lines.push("$scope module core $end", "$var wire 1 b busy $end", "$var wire 8 n level $end", "$upscope $end");
  lines.push("$upscope $end", "$enddefinitions $end");
  for (let at = 0; at < 24; at++) {
    const [req, gnt] = [at % 8 >= 2, at % 8 >= 6];
    lines.push(`#${10 * at}`, "0!", `${+req}r`, `${+gnt}g`, `${at < 4 ? "x" : +(at % 8 >= 4)}b`);
    lines.push(`b${(40 + (at >> 2)).toString(2)} n`, `#${10 * at + 5}`, "1!");
  }
  write("t.vcd", lines);
}

function mineDump() {
  writeDump();
  const templates = ["-t", "implies: bVar0 -> bVar1", "-t", "bound: nVar0 <= const0"];
  mangrove(0, "mine", "t.vcd", "--clock", "clk", ...templates, "--keep", "all", "-o", "small.html");
  return "small.html";
}

test("search takes words in any order, and looks in full names", () =>
  visit(mineDump(), async (page) => {
    assert.equal(await page.title(), "Mangrove: 4 invariants");
    await page.getByLabel("Search").fill("REQ gnt");
    assert.deepEqual(await formulas(page), ["gnt -> req"]);
    assert.equal(await page.getByRole("status").textContent(), "1 of 4");
    await page.getByLabel("Search").fill("top.core.level");
    assert.deepEqual(await formulas(page), ["level <= 45"]);
    await page.getByLabel("Search").fill("absent");
    assert.deepEqual(await formulas(page), []);
    assert.ok(await page.getByText("Nothing matches").isVisible());
  }));

test("rows are filtered by template, and sorted", () =>
  visit(mineDump(), async (page) => {
    await page.getByLabel("Sort").selectOption("By formula");
    assert.deepEqual(await formulas(page), ["busy -> req", "gnt -> busy", "gnt -> req", "level <= 45"]);
    await page.getByLabel("Sort").selectOption("Most support");
    assert.deepEqual(await formulas(page), ["gnt -> req", "level <= 45", "gnt -> busy", "busy -> req"]);
    await page.getByLabel("Filter").selectOption("bound");
    assert.deepEqual(await formulas(page), ["level <= 45"]);
  }));

test("signals are grouped by scope, and a signal or a scope filters", () =>
  visit(mineDump(), async (page) => {
    assert.deepEqual(await page.locator("nav summary").allTextContents(), ["top.bus", "top.core"]);
    const core = page.locator("details", { hasText: "top.core" });
    await core.getByRole("button", { name: "busy" }).click();
    assert.deepEqual(await formulas(page), ["gnt -> busy", "busy -> req"]);
    await core.getByRole("button", { name: "any signal here" }).click();
    assert.deepEqual(await formulas(page), ["gnt -> busy", "busy -> req", "level <= 45"]);
    await core.getByRole("button", { name: "any signal here" }).click();
    assert.equal((await formulas(page)).length, 4);
  }));

test("an invariant's waveform shows its signals' values and unknowns", () =>
  visit(mineDump(), async (page) => {
    const row = (formula) => page.locator("li", { hasText: formula });
    assert.deepEqual(await row("level <= 45").locator("text.value").allTextContents(), ["40", "41", "42", "43", "44", "45"]);
    assert.deepEqual(await row("gnt -> busy").locator("text.name").allTextContents(), ["gnt", "busy"]);
    assert.equal(await row("gnt -> busy").locator("rect.unknown").count(), 1);
    // `gnt` rises three times and falls twice.
    assert.equal((await row("gnt -> req").locator("path").first().getAttribute("d")).match(/L/g).length, 5);
  }));

test("a value too long for its box is shown under the pointer", async () => {
  write("long.csv", ["n", 123456, 7, 7]);
  mangrove(0, "mine", "long.csv", "-t", "n > 0", "--keep", "all", "-o", "long.html");
  await visit("long.html", async (page) => assert.deepEqual(await page.locator("svg title").allTextContents(), ["123456"]));
});

test("a violation's waveform marks the instant that fails", async () => {
  writeDump();
  write("rules.txt", ["low: level < 44", "req -> gnt", "gnt -> req"]);
  mangrove(1, "check", "t.vcd", "--clock", "clk", "-i", "rules.txt", "-o", "check.html");
  await visit("check.html", async (page) => {
    assert.deepEqual(await formulas(page), ["req -> gnt", "level < 44"]);
    const row = page.locator("li").last();
    assert.match(await row.textContent(), /low.*fails 8 times.*165 ns \(instant 16\).*level = 44/);
    const mark = await row.locator("rect.mark").boundingBox();
    const [before, failing] = await Promise.all(["43", "44"].map((text) => row.locator("text.value", { hasText: text }).boundingBox()));
    assert.ok(before.x < mark.x && mark.x < failing.x);
  });
});

test("the example's pages show all that was found", async () => {
  const [pass, fail] = ["pass", "fail"].map((name) => join(root, `examples/fifo/${name}.vcd`));
  for (const output of ["fifo.json", "fifo.html"]) mangrove(0, "mine", pass, "--clock", "clk", "--reset", "rst", "-o", output);
  const { invariants } = JSON.parse(readFileSync(join(folder, "fifo.json")));
  await visit("fifo.html", async (page) => {
    assert.equal(await page.getByRole("status").textContent(), `${invariants.length} of ${invariants.length}`);
    await page.getByLabel("Sort").selectOption("Most evidence");
    const most = Math.max(...invariants.map((invariant) => invariant.evidence));
    assert.ok((await page.locator("li").first().textContent()).includes(`evidence ${most.toLocaleString("en")}`));
  });
  mangrove(1, "check", fail, "-i", "fifo.json", "-o", "fail.html");
  await visit("fail.html", async (page) => {
    const broken = await formulas(page);
    assert.ok(broken.some((formula) => formula.includes("count")) && !broken.join().includes("tb.dut"));
    assert.equal(await page.locator("rect.mark").count(), await page.locator("li").count());
  });
});

test("names stay text", async () => {
  const names = ["<script>", "</script><script>alert(1)</script>", "<!--<img src=x onerror=alert(2)>", "{style}{script}{data}"];
  write("<b>.csv", [names.join(","), "2,2,2,2", "3,3,3,3"]);
  mangrove(0, "mine", "<b>.csv", "-t", "nVar0 >= const0", "--keep", "all", "-o", "names.html");
  write("rules.txt", names.map((name) => `\`${name}\` == 2`));
  mangrove(1, "check", "<b>.csv", "-i", "rules.txt", "-o", "broken.html");
  for (const [file, relation] of [["names.html", ">="], ["broken.html", "=="]]) {
    await visit(file, async (page) => {
      assert.deepEqual(await formulas(page), names.map((name) => `\`${name}\` ${relation} 2`));
      assert.equal(await page.locator("#traces").textContent(), "<b>.csv");
      assert.deepEqual([await page.locator("script").count(), await page.locator("img, b").count()], [2, 0]);
    });
  }
});

test("100,000 invariants are built only as they scroll into view", async (context) => {
  const columns = [...Array(448).keys()];
  write("many.csv", [columns.map((at) => `s${at}`), ...[2, 3, 5].map((base) => columns.map((at) => base + at))]);
  mangrove(0, "mine", "many.csv", "-t", "nVar0 < nVar1", "--keep", "all", "-o", "many.html");
  await visit("many.html", async (page) => {
    const elements = () => page.locator("*").count();
    assert.equal(await page.getByRole("status").textContent(), "100,128 of 100,128");
    assert.ok((await elements()) < 3000);
    const shown = await page.locator("li").count();
    await page.locator("#more").scrollIntoViewIfNeeded();
    await page.locator("li").nth(shown).waitFor();
    const started = performance.now();
    await page.getByLabel("Search").fill("s446 s447");
    const searched = performance.now() - started;
    const opened = await page.evaluate(() => performance.getEntriesByType("navigation")[0].duration);
    context.diagnostic(`opened in ${opened.toFixed()} ms, first search in ${searched.toFixed()} ms`);
    assert.deepEqual(await formulas(page), ["s446 < s447"]);
    await page.getByLabel("Search").fill("");
    await page.getByLabel("Sort").selectOption("By formula");
    assert.ok((await elements()) < 3000);
  });
});
