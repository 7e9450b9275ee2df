// Runs the command in a folder of its own, and opens the pages that it writes in Chromium.
// MANGROVE is the binary. With SCREENSHOTS set to a folder, each visit leaves there a picture of how it ended.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { after, before } from "node:test";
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
  // Scroll bars take room from the waveforms, as they do on a desktop.
  browser = await chromium.launch({ executablePath, ignoreDefaultArgs: ["--hide-scrollbars"] });
});

after(async () => {
  await browser?.close();
  rmSync(folder, { recursive: true });
});

export const example = (path) => join(root, "examples", path);
export const read = (name) => readFileSync(join(folder, name), "utf8");
export const write = (name, lines) => writeFileSync(join(folder, name), lines.join("\n") + "\n");
export const range = (count) => [...Array(count).keys()];

// Gives what the command printed, once it has ended with `status`.
export function mangrove(status, ...args) {
  const run = spawnSync(binary, args, { cwd: folder, encoding: "utf8", maxBuffer: Infinity });
  assert.equal(run.status, status, run.error ?? run.stderr);
  return run;
}

// A table of `count` rows. Each of `columns` gives the cell of a row from its number.
export function writeTable(name, count, columns) {
  const cellsOf = (row) => Object.values(columns).map((column) => column(row)).map((cell) => (cell === !!cell ? +cell : cell));
  write(name, [Object.keys(columns), ...range(count).map(cellsOf)]);
}

// A dump with an edge of `top.clk` at 5 ns and then every 10. `signals` maps each name under `top` to its width, or
// "text", and to a function that gives its value at an instant.
export function writeDump(name, count, signals) {
  const entries = Object.entries(signals).map(([path, [width, valueAt]], index) => ({ path, width, valueAt, code: `s${index}` }));
  const lines = ["$timescale 1ns $end", "$scope module top $end", "$var wire 1 ! clk $end"];
  for (const { path, width, code } of entries) {
    const scopes = path.split(".");
    const variable = `$var ${width === "text" ? "string 1" : `wire ${width}`} ${code} ${scopes.pop()} $end`;
    lines.push(...scopes.map((scope) => `$scope module ${scope} $end`), variable, ...scopes.map(() => "$upscope $end"));
  }
  lines.push("$upscope $end", "$enddefinitions $end");
  for (const instant of range(count)) {
    const change = ({ width, valueAt, code }) => {
      const value = valueAt(instant);
      return width === "text" ? `s${value} ${code}` : `b${value === "x" ? value : BigInt(value).toString(2)} ${code}`;
    };
    lines.push(`#${10 * instant}`, "0!", ...entries.map(change), `#${10 * instant + 5}`, "1!");
  }
  write(name, lines);
}

// Two scopes. `busy` is unknown at first, so what reads it has less support.
export function writeBusDump() {
  writeDump("bus.vcd", 24, {
    "bus.req": [1, (at) => at % 8 >= 2],
    "bus.gnt": [1, (at) => at % 8 >= 6],
    "core.busy": [1, (at) => (at < 4 ? "x" : at % 8 >= 4)],
    "core.level": [8, (at) => 40 + (at >> 2)],
  });
}

// The page of four invariants of that dump.
export function mineBusDump() {
  writeBusDump();
  const templates = ["-t", "implies: bVar0 -> bVar1", "-t", "bound: nVar0 <= const0"];
  mangrove(0, "mine", "bus.vcd", "--clock", "clk", ...templates, "--keep", "all", "-o", "bus.html");
  return "bus.html";
}

// The page of a list of these lines. It is called `name`.html, and the list `name`.txt.
export function exportLines(name, lines, ...flags) {
  write(`${name}.txt`, lines);
  mangrove(0, "export", `${name}.txt`, ...flags, "-o", `${name}.html`);
  return `${name}.html`;
}

// Runs `use` on the page, which must raise no error, open no dialog and fetch nothing.
export async function visit(name, use, { width = 1280, height = 800, fragment = "", script } = {}) {
  const context = await browser.newContext({ viewport: { width, height }, permissions: ["clipboard-read", "clipboard-write"] });
  const page = await context.newPage();
  const url = pathToFileURL(join(folder, name)).href;
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
  page.on("dialog", (dialog) => faults.push(dialog.message()) && dialog.dismiss());
  page.on("request", (request) => !request.url().startsWith(url) && faults.push(request.url()));
  if (script) await page.addInitScript(script);
  try {
    await page.goto(url + fragment);
    await use(page);
  } finally {
    if (process.env.SCREENSHOTS) await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}-${width}.png`) });
    await context.close();
    assert.deepEqual(faults, []);
  }
}

export const formulas = (page) => page.locator("#rows code").allTextContents();
export const rowOf = (page, formula) => page.locator("#rows li").filter({ has: page.getByText(formula, { exact: true }) });
export const status = (page) => page.getByRole("status").textContent();
export const press = (scope, name) => scope.getByRole("button", { name, exact: true }).click();
export const choose = (page, menu, option) => page.getByRole("combobox", { name: menu }).selectOption(option);
export const searchBox = (page) => page.getByRole("searchbox");

// Waits until the page has answered a scroll or a new size.
export const settle = (page) => page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));

// Presses a button that downloads a file, and saves that in the folder as `name`.
export async function download(page, button, name) {
  const [file] = await Promise.all([page.waitForEvent("download"), press(page, button)]);
  await file.saveAs(join(folder, name));
  return read(name);
}

// The instants that the marks of one kind stand at in a row's waveform.
export const marked = (row, kind) =>
  row.locator(`.marks .${kind}`).evaluateAll((marks) => marks.map((mark) => Number(mark.dataset.instant)));

// What the lane called `name` shows under each mark of one kind: the text of a bus, or the level of a bit.
export function valuesUnder(row, kind, name) {
  const look = (svg, [kind, name]) => {
    const lane = [...svg.querySelectorAll(".name")].find((text) => text.textContent === name).nextElementSibling;
    const path = lane.querySelector("path");
    const texts = [...lane.querySelectorAll(".value")];
    const boxes = [...path.getAttribute("d").matchAll(/M([\d.]+)[^z]*z/g)].map((box) => Number(box[1]));
    const levels = [...path.getAttribute("d").matchAll(/[ML]([\d.]+) ([\d.]+)H/g)].map((run) => run.slice(1).map(Number));
    const middle = Number(lane.previousElementSibling.getAttribute("y")) - 4;
    return [...svg.querySelectorAll(`.marks .${kind}`)].map((mark) => {
      const x = mark.getBBox().x + mark.getBBox().width / 2;
      if (boxes.length > 0) return texts[boxes.findLastIndex((left) => left < x)].textContent;
      return levels.findLast(([left]) => left < x)[1] < middle ? "high" : "low";
    });
  };
  return row.locator("svg").evaluate(look, [kind, name]);
}
