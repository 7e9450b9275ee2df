// Draws each state machine as a graph, beside a table of its conditions, which are too long to stand on arrows.

// In pixels. `loop` is how far the arrow from a state to itself reaches out.
const GRAPH = { height: 26, padding: 12, between: 44, loop: 34, clearance: 6, leastRadius: 80 };
// How far an arrow may bend to its left, as a share of its length. No bend is the opposite of another, so the
// arrow back never lies on it.
const BENDS = [0.12, -0.24, 0.36, -0.48, 0.6];

// The steps of a machine as one arrow for each pair of states. Those from any state start at an extra node.
function arrowsOf(machine) {
  const arrows = new Map();
  for (const step of machine.steps) {
    const from = step.from ?? machine.states.length;
    const key = `${from} ${step.to}`;
    if (!arrows.has(key)) arrows.set(key, { from, to: step.to, steps: [] });
    arrows.get(key).steps.push(step);
  }
  return [...arrows.values()].sort((a, b) => a.from - b.from || a.to - b.to);
}

// The nodes in the order of a walk along the arrows, so that on a ring most arrows join neighbours.
function walkOrder(count, arrows) {
  const order = new Set();
  const visit = (node) => {
    if (order.has(node)) return;
    order.add(node);
    arrows.filter((arrow) => arrow.from === node).forEach((arrow) => visit(arrow.to));
  };
  for (let node = 0; node < count; node++) visit(node);
  return [...order];
}

// Places the nodes on a ring around the origin. Its inside is free for the arrows.
function placeNodes(names, arrows) {
  const widths = names.map((name) => Math.max(textWidth(name) + 2 * GRAPH.padding, GRAPH.height));
  const chord = Math.max(...widths) + GRAPH.between;
  const radius = Math.max(GRAPH.leastRadius, chord / (2 * Math.sin(Math.PI / Math.max(names.length, 2))));
  const order = walkOrder(names.length, arrows);
  return names.map((name, index) => {
    const angle = Math.PI * (1 + (2 * order.indexOf(index)) / names.length);
    return { name, angle, width: widths[index], x: radius * Math.cos(angle), y: radius * Math.sin(angle) };
  });
}

// The point where a line from the centre of a node, at this angle, leaves its box.
function rimOf(node, angle) {
  const dx = Math.cos(angle);
  const dy = Math.sin(angle);
  const reach = Math.min((node.width / 2 + 1) / Math.abs(dx), (GRAPH.height / 2 + 1) / Math.abs(dy));
  return { x: node.x + reach * dx, y: node.y + reach * dy };
}

const spellPoint = ({ x, y }) => `${x.toFixed(1)} ${y.toFixed(1)}`;

function loopPath(node) {
  const ends = [-0.45, 0.45].map((turn) => {
    const angle = node.angle + turn;
    const rim = rimOf(node, angle);
    return { rim, pull: { x: rim.x + GRAPH.loop * Math.cos(angle), y: rim.y + GRAPH.loop * Math.sin(angle) } };
  });
  return `M${spellPoint(ends[0].rim)}C${[ends[0].pull, ends[1].pull, ends[1].rim].map(spellPoint).join(" ")}`;
}

// Whether the curve from one node to another, pulled towards a point, stays by the ring and off all other nodes.
function isClear(from, pull, to, nodes) {
  const STEPS = 40;
  const others = nodes.filter((node) => node !== from && node !== to);
  const farthest = Math.hypot(from.x, from.y) + GRAPH.height;
  for (let step = 1; step < STEPS; step++) {
    const share = step / STEPS;
    const along = (axis) => (1 - share) ** 2 * from[axis] + 2 * share * (1 - share) * pull[axis] + share ** 2 * to[axis];
    const x = along("x");
    const y = along("y");
    const isHit = (node) => Math.abs(x - node.x) < node.width / 2 + GRAPH.clearance && Math.abs(y - node.y) < GRAPH.height / 2 + GRAPH.clearance;
    if (Math.hypot(x, y) > farthest || others.some(isHit)) return false;
  }
  return true;
}

// An arrow that passed behind a third node would seem to start there, so it takes the least bend that is clear.
function arrowPath(from, to, nodes) {
  const pullOf = (bend) => ({ x: (from.x + to.x) / 2 + bend * (to.y - from.y), y: (from.y + to.y) / 2 - bend * (to.x - from.x) });
  const pull = pullOf(BENDS.find((bend) => isClear(from, pullOf(bend), to, nodes)) ?? BENDS[0]);
  const end = (node) => rimOf(node, Math.atan2(pull.y - node.y, pull.x - node.x));
  return `M${spellPoint(end(from))}Q${spellPoint(pull)} ${spellPoint(end(to))}`;
}

// What the list says of one arrow, in words: a line for each rule that forces it.
function conditionsOf({ steps }) {
  const forcing = steps.filter((step) => !step.isChoice);
  if (forcing.length > 0) return [...new Set(forcing.map((step) => step.condition ?? "always"))];
  return [...new Set(steps.map((step) => (step.condition ? `possible if ${step.condition}` : "possible")))];
}

function drawNode({ name, x, y, width }, className) {
  const box = { x: x - width / 2, y: y - GRAPH.height / 2, width, height: GRAPH.height, rx: 8 };
  return shape("g", { class: className }, shape("rect", box), shape("text", { x, y: y + 4 }, name));
}

// An arrow and its line of the table. The pointer on either lights up both.
function drawArrow(arrow, nodes) {
  const from = nodes[arrow.from];
  const to = nodes[arrow.to];
  const conditions = conditionsOf(arrow);
  const isForced = arrow.steps.some((step) => !step.isChoice);
  const path = shape(
    "path",
    { class: isForced ? "arrow" : "arrow possible", d: from === to ? loopPath(from) : arrowPath(from, to, nodes) },
    shape("title", {}, `${from.name} → ${to.name}: ${conditions.join(", or ")}`),
  );
  const drawCondition = (condition, index) => element("div", {}, index > 0 && element("em", {}, "or "), condition);
  const cells = [from.name, to.name, conditions.map(drawCondition)];
  const line = element("tr", { class: isForced ? undefined : "possible" }, cells.map((cell) => element("td", {}, cell)));

  const light = (isLit) => [path, line].forEach((part) => part.classList.toggle("lit", isLit));
  for (const part of [path, line]) {
    part.addEventListener("pointerenter", () => light(true));
    part.addEventListener("pointerleave", () => light(false));
  }
  return { path, line };
}

function drawGraph(machine, nodes, paths) {
  const reach = (node) => node.width / 2 + GRAPH.loop;
  const left = Math.min(...nodes.map((node) => node.x - reach(node)));
  const width = Math.max(...nodes.map((node) => node.x + reach(node))) - left;
  const top = Math.min(...nodes.map((node) => node.y)) - GRAPH.height / 2 - GRAPH.loop;
  const height = Math.max(...nodes.map((node) => node.y)) + GRAPH.height / 2 + GRAPH.loop - top;
  const classOf = (index) => (index === machine.initial ? "state initial" : index < machine.states.length ? "state" : "any");
  return shape(
    "svg",
    { width, height, viewBox: `${left} ${top} ${width} ${height}`, role: "img", "aria-label": `Graph of ${machine.name}` },
    paths,
    nodes.map((node, index) => drawNode(node, classOf(index))),
  );
}

function drawMachine(machine) {
  const arrows = arrowsOf(machine);
  const hasAny = machine.steps.some((step) => step.from === null);
  const nodes = placeNodes(hasAny ? [...machine.states, "any state"] : machine.states, arrows);
  const drawn = arrows.map((arrow) => drawArrow(arrow, nodes));

  const showRows = () => changeSettings({ machine: keyOfMachine(machine), view: null });
  const facts = element(
    "div",
    { class: "facts" },
    machine.point && element("span", {}, `at ${machine.point}`),
    element("span", {}, counted(machine.states.length, "state")),
    machine.initial !== null && element("span", {}, `${machine.states[machine.initial]} after reset`),
    button({ class: "link" }, showRows, `Show its ${counted(machine.rows.length, "line")}`),
  );
  const head = element("thead", {}, element("tr", {}, ["From", "To", "When"].map((word) => element("th", {}, word))));
  const table = element("table", {}, head, element("tbody", {}, drawn.map(({ line }) => line)));
  const graph = drawGraph(machine, nodes, drawn.map(({ path }) => path));
  return element("article", {}, element("h2", {}, machine.name), facts, element("div", { class: "machine" }, graph, table));
}

// Those with a line among `matching`.
function machinesAmong(matching) {
  if (overview.machines.length === 0 || matching.length === rows.length) return overview.machines;
  const positions = new Set(matching.map((row) => row.position));
  return overview.machines.filter((machine) => machine.rows.some((position) => positions.has(position)));
}

function showMachines(matching) {
  const machines = machinesAmong(matching).map(drawMachine);
  const none = element("p", {}, "No state machine has a line that matches.");
  byId("machines").replaceChildren(...(machines.length > 0 ? machines : [none]));
}

