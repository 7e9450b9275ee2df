// Names from a trace only ever become text nodes. Rows are built as they scroll into view.
"use strict";

const { kind, traces, summary, rows, shared } = JSON.parse(document.getElementById("data").textContent);
const isCheck = kind === "violations";
const BATCH = 30;
const WAVE = { instants: 24, step: 17, label: 130, lane: 15, lanes: 6 };
const byId = (id) => document.getElementById(id);
const grouped = new Intl.NumberFormat("en").format;
const natural = new Intl.Collator("en", { numeric: true }).compare;

let matching = [];
let shown = 0;
let chosenSignals = null;

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function shape(tag, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([name, value]) => made.setAttribute(name, value));
  made.textContent = text;
  return made;
}

// For each offset, how many of the wave's changes come before it.
function changesBefore(wave) {
  if (!wave.before) {
    wave.before = new Uint32Array(wave.length + 1);
    for (const [at] of wave.changes) wave.before[at + 1] = 1;
    for (let at = 0; at < wave.length; at++) wave.before[at + 1] += wave.before[at];
  }
  return wave.before;
}

// The stretch in which the quietest signals change most, as they are the ones worth seeing.
function liveliest(waves) {
  let best = { start: 0, score: -1 };
  for (let start = 0; start + WAVE.instants <= waves[0].length; start += WAVE.instants / 4) {
    const inside = (before) => before[start + WAVE.instants - 1] - before[start + 2];
    const score = waves.reduce((sum, wave) => sum + Math.log1p(inside(changesBefore(wave))) / Math.log(2 + wave.changes.length), 0);
    if (score > best.score) best = { start, score };
  }
  return best.start;
}

function drawLane(svg, wave, start, top) {
  const end = Math.min(wave.length, start + WAVE.instants);
  const x = (at) => WAVE.label + (Math.min(Math.max(at, start), end) - start) * WAVE.step;
  const [high, middle, low] = [top + 2, top + 7.5, top + 13];
  let path = "";
  let isJoined = false;
  wave.changes.forEach(([at, value], index) => {
    const [left, right] = [x(at), x(wave.changes[index + 1]?.[0] ?? wave.length)];
    if (left === right) return;
    if (value === null) {
      svg.append(shape("rect", { class: "unknown", x: left, y: high, width: right - left, height: low - high }));
    } else if (wave.bit) {
      path += `${isJoined ? "L" : "M"}${left} ${value === "1" ? high : low}H${right}`;
    } else {
      path += `M${left} ${middle}l2 -5.5H${right - 2}l2 5.5l-2 5.5H${left + 2}z`;
      const room = Math.floor((right - left - 4) / 6);
      const fits = value.length <= room;
      const text = fits ? value : room > 2 ? `…${value.slice(1 - room)}` : "";
      if (text) svg.append(shape("text", { class: "value", x: (left + right) / 2, y: low - 2, "text-anchor": "middle" }, text));
      if (!fits) {
        const spot = shape("rect", { class: "spot", x: left, y: top, width: right - left, height: WAVE.lane });
        spot.append(shape("title", {}, value));
        svg.append(spot);
      }
    }
    isJoined = value !== null;
  });
  svg.append(shape("path", { d: path }));
}

function drawWaves(row) {
  const waves = row.waves.slice(0, WAVE.lanes).map((number) => shared.waves[number]);
  const start = isCheck ? 0 : liveliest(waves);
  const hidden = row.waves.length - waves.length;
  const [width, height] = [WAVE.label + WAVE.instants * WAVE.step + 1, (waves.length + (hidden > 0)) * WAVE.lane];
  const svg = shape("svg", { width, height, viewBox: `0 0 ${width} ${height}`, role: "img" });
  svg.setAttribute("aria-label", `Values from instant ${grouped(waves[0].start + start)}`);
  if (isCheck) svg.append(shape("rect", { class: "mark", x: WAVE.label + row.failure.offset * WAVE.step, width: WAVE.step, height }));
  waves.forEach((wave, lane) => {
    const name = shared.signals[row.signals[lane]][1];
    const label = name.length > 20 ? `…${name.slice(-19)}` : name;
    svg.append(shape("text", { class: "name", x: WAVE.label - 6, y: lane * WAVE.lane + 11, "text-anchor": "end" }, label));
    drawLane(svg, wave, start, lane * WAVE.lane);
  });
  if (hidden > 0) svg.append(shape("text", { x: WAVE.label - 6, y: height - 4, "text-anchor": "end" }, `and ${hidden} more`));
  return svg;
}

function drawRow(row) {
  const [first, second] = row.numbers;
  const facts = isCheck
    ? [row.failure.excuse, row.name, traces.length > 1 && row.group, `fails ${grouped(second)} time${second === 1 ? "" : "s"}`, `first at ${row.failure.when}`]
    : [`#${grouped(row.place + 1)}`, row.name, row.tier, row.scope, row.group, first !== null && `support ${grouped(first)}`, second !== null && `evidence ${grouped(second)}`];
  const line = (className, text) => Object.assign(element("div", text), { className });
  const words = element("div", element("code", row.formula), line("facts", facts.filter(Boolean).join(" · ")));
  if (isCheck) words.append(line("values", row.failure.values));
  return element("li", words, row.waves.length ? drawWaves(row) : "");
}

function showMore() {
  byId("rows").append(...matching.slice(shown, shown + BATCH).map(drawRow));
  shown += BATCH;
  byId("more").hidden = shown >= matching.length;
}

const descending = (index) => (a, b) => b.numbers[index] - a.numbers[index];
const alphabetical = (a, b) => (a.formula > b.formula) - (a.formula < b.formula);
const orders = isCheck
  ? { "Earliest first": null, "Most failures": descending(1), "By formula": alphabetical }
  : { "As reported": null, "Most evidence": descending(1), "Most support": descending(0), "By formula": alphabetical };

// Whether a row holds the word: in its formula, its label, or the full name of a signal.
function finder(word) {
  const inName = shared.signals.map(([, , name]) => name.toLowerCase().includes(word));
  const text = (row) => (row.text ??= (row.name ? `${row.formula} ${row.name}` : row.formula).toLowerCase());
  return (row) => row.signals.some((signal) => inName[signal]) || text(row).includes(word);
}

function refresh() {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean).map(finder);
  const group = byId("group").value;
  matching = rows.filter(
    (row) =>
      (!group || row.group === group) &&
      (chosenSignals === null || row.signals.some((signal) => chosenSignals.has(signal))) &&
      words.every((isIn) => isIn(row)),
  );
  const order = orders[byId("sort").value];
  if (order) matching.sort(order);
  byId("count").textContent = `${grouped(matching.length)} of ${grouped(rows.length)}`;
  byId("empty").textContent = matching.length ? "" : rows.length ? "Nothing matches." : `There are no ${kind}.`;
  byId("rows").replaceChildren();
  byId("rows").parentElement.scrollTop = 0;
  shown = 0;
  showMore();
}

// How many rows have each of the items that `itemsOf` gives.
function tally(itemsOf) {
  const counts = new Map();
  for (const row of rows) for (const item of itemsOf(row)) counts.set(item, (counts.get(item) ?? 0) + 1);
  return counts;
}

// A button that keeps only the rows which read one of `signals`, until it is pressed again.
function signalFilter(signals, ...label) {
  const button = element("button", ...label);
  button.onclick = () => {
    const wasPressed = button.hasAttribute("aria-pressed");
    byId("scopes").querySelector("[aria-pressed]")?.removeAttribute("aria-pressed");
    if (!wasPressed) button.setAttribute("aria-pressed", "true");
    chosenSignals = wasPressed ? null : new Set(signals);
    refresh();
  };
  return button;
}

function drawScopes() {
  const uses = tally((row) => row.signals);
  const name = (signal) => shared.signals[signal][2];
  const scopes = new Map();
  for (const signal of [...uses.keys()].sort((a, b) => natural(name(a), name(b)))) {
    const [scope] = shared.signals[signal];
    if (!scopes.has(scope)) scopes.set(scope, []);
    scopes.get(scope).push(signal);
  }
  for (const [scope, signals] of scopes) {
    const details = element("details", element("summary", scope || "Signals"));
    const fill = () => {
      if (scopes.size > 1) details.append(signalFilter(signals, element("em", "any signal here")));
      for (const signal of signals) {
        details.append(signalFilter([signal], shared.signals[signal][1], element("small", grouped(uses.get(signal)))));
      }
    };
    details.addEventListener("toggle", fill, { once: true });
    details.open = scopes.size <= 3;
    byId("scopes").append(details);
  }
}

rows.forEach((row, place) => (row.place = place));
document.title = `Mangrove: ${grouped(rows.length)} ${rows.length === 1 ? kind.slice(0, -1) : kind}`;
byId("title").textContent = `${document.title}${summary}`;
byId("traces").textContent = traces.join(", ");
byId("group").append(new Option(isCheck ? "All traces" : "All templates", ""));
for (const [group, count] of [...tally((row) => [row.group])].sort()) {
  byId("group").append(new Option(`${group} (${grouped(count)})`, group));
}
byId("group").hidden = isCheck && traces.length === 1;
byId("sort").append(...Object.keys(orders).map((order) => new Option(order)));
["search", "group", "sort"].forEach((id) => byId(id).addEventListener("input", refresh));
byId("more").onclick = showMore;
new IntersectionObserver(([entry]) => entry.isIntersecting && showMore()).observe(byId("more"));
drawScopes();
refresh();
