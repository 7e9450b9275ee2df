// State machines as graphs, and a row's tier, proof and scope.
import assert from "node:assert/strict";
import { test } from "node:test";
import { choose, exportLines, formulas, mangrove, press, range, rowOf, visit, writeBusDump, writeDump } from "./harness.js";

const openMachines = (page) => page.getByRole("button", { name: "State machines" }).click();
const arrows = (scope, selector = ".arrow") => scope.locator(`${selector} title`).allTextContents();

// For each arrow of a graph, the states whose boxes its two ends touch.
function joinedStates(svg) {
  const stateAt = ({ x, y }) => {
    const isNear = ({ x: left, y: top, width, height }) => x > left - 3 && x < left + width + 3 && y > top - 3 && y < top + height + 3;
    return [...svg.querySelectorAll("g")].find((node) => isNear(node.firstChild.getBBox()))?.textContent;
  };
  const ends = (path) => [0, path.getTotalLength()].map((length) => stateAt(path.getPointAtLength(length)));
  return [...svg.querySelectorAll(".arrow")].map((path) => ends(path).join(" → "));
}

test("a mined state machine is drawn with the transitions of its design", async () => {
  let seed = 1;
  const coin = () => (seed = (seed * 48271) % 2147483647) % 3 === 0;
  const inputs = range(3000).map(() => ({ start: coin(), ready: coin(), last: coin() }));
  const next = (state, { start, ready, last }) =>
    ({ IDLE: start ? "LOAD" : "IDLE", LOAD: ready ? "SEND" : "LOAD", SEND: last ? "DONE" : "LOAD", DONE: "IDLE" })[state];
  const states = ["IDLE"];
  inputs.forEach((input) => states.push(next(states.at(-1), input)));
  const flag = (name) => [1, (at) => inputs[at][name]];
  writeDump("sender.vcd", 3000, { state: ["text", (at) => states[at]], start: flag("start"), ready: flag("ready"), last: flag("last") });
  mangrove(0, "mine", "sender.vcd", "--clock", "clk", "-o", "sender.txt");
  // The text form names no templates, so the graph can come only from the formulas.
  mangrove(0, "export", "sender.txt", "-o", "sender.html");

  await visit("sender.html", async (page) => {
    await openMachines(page);
    assert.deepEqual(await page.locator(".state").allTextContents(), ["DONE", "IDLE", "LOAD", "SEND"]);
    assert.deepEqual(await arrows(page), [
      "DONE → IDLE: always",
      "IDLE → IDLE: !start",
      "IDLE → LOAD: start",
      "LOAD → LOAD: !ready",
      "LOAD → SEND: ready",
      "SEND → DONE: last",
      "SEND → LOAD: !last",
    ]);
    const named = (await arrows(page)).map((arrow) => arrow.split(":")[0]);
    assert.deepEqual(await page.getByRole("img", { name: "Graph of state" }).evaluate(joinedStates), named);
  });
});

test("each machine of a written list gets a graph, which leads to its lines", async () => {
  const ofA = ["a in {0, 1, 2, 10}", "a == 0 |=> a in {0, 1}", "a == 0 && go |=> a == 1", "past(a) == 1 && go -> a == 2", "a == 2 && !go |=> stable(a)", "stop |=> a == 0", "after_reset() -> a == 1"];
  const ofB = ["b in {1, 2} && go |=> b == 4", "b == 4 |=> b == 1"];
  const others = ["count == 7 && go |=> count == 0", "go -> a in {0, 1}"];
  await visit(exportLines("written", [...ofA, ...ofB, ...others]), async (page) => {
    await openMachines(page);
    assert.deepEqual(await page.locator("article h2").allTextContents(), ["a", "b"]);
    const [a, b] = await page.locator("article").all();
    assert.deepEqual(await a.locator(".state").allTextContents(), ["0", "1", "2", "10"]);
    assert.deepEqual(await arrows(a), ["0 → 0: possible", "0 → 1: go", "1 → 2: go (on arrival)", "2 → 2: !go", "any state → 0: stop"]);
    assert.deepEqual(await page.locator(".initial").allTextContents(), ["1"]);
    assert.deepEqual(await arrows(a, ".possible"), ["0 → 0: possible"]);
    assert.deepEqual(await arrows(b), ["1 → 4: go", "2 → 4: go", "4 → 1: always"]);

    await press(b, "Show its 2 lines");
    assert.deepEqual(await formulas(page), ofB);
    await openMachines(page);
    assert.deepEqual(await page.locator("article h2").allTextContents(), ["b"]);
  });
});

test("no arrow passes behind a third state", async () => {
  const ring = range(11).flatMap((state) => [`s == ${state} && go |=> s == ${(state + 1) % 11}`, `s == ${state} && skip |=> s == ${(state + 2) % 11}`]);
  const crossings = (svg) => {
    const boxes = [...svg.querySelectorAll("rect")].map((rect) => rect.getBBox());
    const isInBox = ({ x, y }) => boxes.some((box) => x > box.x && x < box.x + box.width && y > box.y && y < box.y + box.height);
    const pointsOf = (path) => Array.from({ length: 99 }, (_, index) => path.getPointAtLength((path.getTotalLength() * (index + 1)) / 100));
    return [...svg.querySelectorAll(".arrow")].filter((path) => pointsOf(path).some(isInBox)).map((path) => path.textContent);
  };
  await visit(exportLines("ring", [...ring, "stop |=> s == 0", "s == 0 && back |=> s == 10"]), async (page) => {
    await openMachines(page);
    assert.equal((await arrows(page)).length, 24);
    assert.deepEqual(await page.getByRole("img", { name: "Graph of s" }).evaluate(crossings), []);
  });
});

test("rows show their tiers, proofs and scopes, and are filtered by each", async () => {
  writeBusDump();
  const header = '# mangrove-invariants 1 {"options":{"clock":"clk"},"tiers":true,"proofs":true}';
  const lines = ["gnt -> req  # proved", "level <= 45  # tentative", "gnt -> busy  # assumed"];
  await visit(exportLines("marks", [header, ...lines], "--trace", "bus.vcd"), async (page) => {
    const marks = (formula) => rowOf(page, formula).locator(".badge, .scope").allTextContents();
    assert.deepEqual(await marks("gnt -> req"), ["firm", "proved", "in top.bus"]);
    assert.deepEqual(await marks("level <= 45"), ["tentative", "in top.core"]);
    assert.deepEqual(await marks("gnt -> busy"), ["firm", "assumed", "in top"]);
    for (const [menu, value, formula] of [["Tier", "tentative", "level <= 45"], ["Proof", "proved", "gnt -> req"], ["Scope", "top", "gnt -> busy"]]) {
      await choose(page, menu, value);
      assert.deepEqual(await formulas(page), [formula]);
      await press(page, "Clear filters");
    }
  });
});
