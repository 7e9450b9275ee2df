// What a row's waveform shows.
import assert from "node:assert/strict";
import { test } from "node:test";
import { example, exportLines, mangrove, marked, mineBusDump, press, range, rowOf, settle, valuesUnder, visit, writeDump, writeTable } from "./harness.js";

const pageOf = (name, lines, ...flags) => exportLines(name, lines, "--trace", `${name}.vcd`, "--clock", "clk", ...flags);
const texts = (row, selector) => row.locator(selector).allTextContents();

test("a rare guard is found in whichever trace has it, and its instant is marked on the time axis", async () => {
  const signals = (firings) => ({
    go: [1, (at) => firings.includes(at)],
    ack: [1, (at) => firings.includes(at - 1)],
    done: [1, (at) => firings.includes(at - 4)],
  });
  writeDump("quiet.vcd", 5000, signals([]));
  writeDump("rare.vcd", 5000, signals([4321]));
  const lines = ["go |=> ack", "go |-> ##[2:6] done", "ack -> !go", "go && ack -> done"];
  await visit(pageOf("rare", lines, "--trace", "quiet.vcd"), async (page) => {
    for (const [formula, guard, firing, waiting] of [[lines[0], "go", 4321, 1], [lines[1], "go", 4321, 6], [lines[2], "ack", 4322, 0]]) {
      const row = rowOf(page, formula);
      assert.deepEqual(await marked(row, "firing"), [firing]);
      assert.deepEqual(await marked(row, "waiting"), range(waiting).map((step) => firing + 1 + step));
      assert.deepEqual(await valuesUnder(row, "firing", guard), ["high"]);
      assert.deepEqual(await texts(row, "figcaption span"), ["rare.vcd", `▼ guard fires at ${10 * firing + 5} ns (instant ${firing})`]);

      const band = await row.locator(".firing").boundingBox();
      const label = await row.locator(".axis text", { hasText: `${10 * firing + 5} ns` }).boundingBox();
      assert.ok(Math.abs(band.x + band.width / 2 - label.x - label.width / 2) < 1);
      assert.ok((await texts(row, ".axis text")).length > 5);
    }
    assert.match(await rowOf(page, lines[3]).textContent(), /no firing of the guard was found/);
  });
});

test("every firing in view has a mark, and unknown values are drawn as such", () =>
  visit(mineBusDump(), async (page) => {
    const row = rowOf(page, "gnt -> busy");
    assert.deepEqual(await marked(row, "fires"), [6, 7, 14, 15, 22, 23]);
    assert.deepEqual(await texts(row, ".value"), ["x"]);
    assert.deepEqual(await texts(rowOf(page, "level <= 45"), ".value"), ["40", "41", "42", "43", "44", "45"]);
  }));

test("a waveform fills the window, and shows more instants in a wider one", async () => {
  writeDump("wide.vcd", 400, { tick: [1, (at) => at % 2], tock: [1, (at) => 1 - (at % 2)] });
  await visit(pageOf("wide", ["tick -> !tock"]), async (page) => {
    let fewer = 0;
    for (const width of [900, 1280, 1920]) {
      await page.setViewportSize({ width, height: 800 });
      await settle(page);
      const waveform = await page.locator("#rows svg").boundingBox();
      const margin = width - waveform.x - waveform.width;
      assert.ok(margin >= 0 && margin < 40, `${margin} px are left at ${width}`);
      const firings = await page.locator(".fires").count();
      assert.ok(firings > fewer);
      fewer = firings;
    }
  });
});

// The values that are blank, that reach out of their boxes, or that have no box.
function badValues(page) {
  const faultsOf = (lane) => {
    const boxes = [...lane.querySelector("path").getAttribute("d").matchAll(/M([\d.]+) [^zM]*H[\d.]+L([\d.]+) [^zM]*z/g)];
    const values = [...lane.querySelectorAll(".value")].filter((value) => value.textContent !== "x");
    if (boxes.length !== values.length) return [`${boxes.length} boxes for ${values.length} values`];
    const isOutside = (value, index) => {
      const { x, width } = value.getBBox();
      return width === 0 || x < Number(boxes[index][1]) || x + width > Number(boxes[index][2]);
    };
    return values.filter(isOutside).map((value) => value.textContent);
  };
  return page.evaluate(`[...document.querySelectorAll("#rows .lane")].flatMap(${faultsOf})`);
}

test("no value is blank or cut, however long it is and however often it changes", async () => {
  const word = (at) => 0xf123456789abc000n + BigInt(at);
  const state = (at) => `WAITING_FOR_THE_ACKNOWLEDGE_OF_CHANNEL_${at % 3}`;
  writeDump("long.vcd", 200, { word: [64, word], state: ["text", state], n: [16, (at) => 9990 + at] });
  const name = pageOf("long", ["word > n", 'state != "IDLE"']);
  for (const width of [900, 1600]) {
    const use = async (page) => {
      assert.deepEqual(await badValues(page), []);
      const words = await texts(rowOf(page, "word > n").locator(".lane").first(), ".value");
      assert.ok(words.length >= 4 && words.every((text) => /^0xf123456789abc\w{3}$/.test(text)), words.join());
      const states = await texts(page.locator("#rows li").last(), ".value");
      assert.ok(states.length >= 3 && states.every((text) => text.startsWith("WAITING_FOR_THE_ACK")), states.join());
    };
    await visit(name, use, { width });
  }
});

test("in the example's list every guard is seen to fire, and every value fits", async () => {
  mangrove(0, "mine", example("fifo/pass.vcd"), "--clock", "clk", "--reset", "rst", "-o", "fifo.html");
  const use = async (page) => {
    const guarded = page.locator("#rows li", { has: page.locator("code", { hasText: /->|\|=>|inorder/ }) });
    assert.ok((await guarded.count()) > 10);
    assert.equal(await guarded.filter({ has: page.locator(".firing") }).count(), await guarded.count());
    assert.deepEqual(await badValues(page), []);
  };
  await visit("fifo.html", use, { width: 900, height: 6000 });
});

test("lanes have the formula's names, whole, and all of them can be opened", async () => {
  const long = `the_${"very_".repeat(12)}long_name`;
  const members = range(9).map((index) => `field${index}`);
  const constants = Object.fromEntries([...members, long].map((name, index) => [name, [8, () => index]]));
  writeDump("lanes.vcd", 50, { "tx.valid": [1, (at) => at % 3 === 0], "rx.valid": [1, (at) => at % 3 === 1], ...constants });
  const lines = ["times(tx.valid) >= times(rx.valid)", `tx.valid |=> stable(${members.join(", ")})`, `${long} == 9`];
  await visit(pageOf("lanes", lines), async (page) => {
    assert.deepEqual(await texts(rowOf(page, lines[0]), ".name"), ["tx.valid", "rx.valid", "times(tx.valid)", "times(rx.valid)"]);
    assert.deepEqual(await texts(rowOf(page, lines[2]), ".name"), [long]);
    const family = rowOf(page, lines[1]);
    assert.equal(await family.locator(".lane").count(), 6);
    await press(family, "Show all 10 lanes");
    assert.deepEqual(await texts(family, ".name"), ["tx.valid", ...members]);
  });
});

test("the options are stated, and the instants that they drop are shaded", async () => {
  // Far from the middle of the trace, `count` is 8 for three instants, soon after a second reset.
  const count = (at) => (at >= 3020 && at < 3023 ? 8 : at % 7);
  const isReset = (at) => at < 2 || at === 3015 || at === 3016;
  writeDump("when.vcd", 4000, { rst_n: [1, (at) => !isReset(at)], count: [4, count], full: [1, (at) => count(at) === 8] });
  const flags = ["--clock", "clk", "--reset", "!rst_n", "--when", "full"];
  mangrove(0, "mine", "when.vcd", ...flags, "-t", "nVar0 == const0", "--keep", "all", "-o", "when.html");
  await visit("when.html", async (page) => {
    assert.deepEqual(await texts(page, "#flags span"), ["--clock clk", "--reset '!rst_n'", "--when full"]);
    const row = rowOf(page, "count == 8");
    const byReset = await marked(row, "reset");
    const byWhen = await marked(row, "when");
    assert.deepEqual(byReset, [3015, 3016]);
    const inView = range(byWhen.at(-1) - byWhen[0]).map((offset) => byWhen[0] + offset);
    assert.deepEqual(inView.filter((at) => !byWhen.includes(at) && !byReset.includes(at)), [3020, 3021, 3022]);
    assert.ok((await texts(row, ".value")).includes("8"));
    assert.ok(!(await valuesUnder(row, "when", "count")).includes("8"));
    assert.deepEqual(await texts(row, ".key"), ["dropped by --reset '!rst_n'", "dropped by --when full"]);
  });
});

test("a bound is shown where it is reached, and a table's axis counts its rows", async () => {
  writeTable("bound.csv", 1000, { n: (at) => (at === 900 ? 99 : at % 50) });
  await visit(exportLines("bound", ["n <= 99"], "--trace", "bound.csv"), async (page) => {
    assert.ok((await texts(page, ".value")).includes("99"));
    assert.deepEqual(await texts(page, ".axis .marked"), ["900"]);
  });
});
