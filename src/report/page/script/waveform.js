// Draws a row's picture. Every value is written whole: where values are long, fewer instants are drawn.

// In pixels. `step` is the least width of an instant, and `padding` what a value's box needs beside its text.
const WAVE = { step: 16, padding: 10, lane: 18, axis: 18, marks: 12, name: 14, gap: 10 };
const FEWEST_INSTANTS = 3;
// Names that need more of the width than this go above their lanes.
const MOST_FOR_NAMES = 0.35;

// A test for the members of a set of offsets, which the data gives in hexadecimal.
function offsetSet(digits) {
  const bits = BigInt(`0x0${digits ?? ""}`);
  return (offset) => ((bits >> BigInt(offset)) & 1n) === 1n;
}

const offsetsIn = ({ start, end }) => Array.from({ length: end - start }, (_, index) => start + index);

// The runs of one value that a wave has in view, cut at the view's ends. An unknown value is `null`.
function runsOf(wave, view) {
  const runs = wave.changes.map(([offset, value], index) => ({
    start: Math.max(offset, view.start),
    end: Math.min(wave.changes[index + 1]?.[0] ?? view.end, view.end),
    value,
  }));
  return runs.filter((run) => run.start < run.end);
}

// The width of an instant at which every value in view fits its box.
function stepFor(waves, view) {
  const needOf = (run) => (textWidth(run.value ?? "x") + WAVE.padding) / (run.end - run.start);
  const needs = waves.filter((wave) => !wave.isBit).flatMap((wave) => runsOf(wave, view).map(needOf));
  return needs.reduce((a, b) => Math.max(a, b), WAVE.step);
}

// The most instants that fit in `room` pixels, around the focus. If not all of that fits, `marked` stays in view.
function chooseView(waves, length, focus, marked, room) {
  for (let count = Math.min(length, Math.max(FEWEST_INSTANTS, Math.floor(room / WAVE.step))); ; count--) {
    const centred = Math.round((focus[0] + focus[1] + 1 - count) / 2);
    const withMark = Math.min(Math.max(centred, marked + 2 - count), marked - 1);
    const start = Math.max(0, Math.min(withMark, length - count));
    const view = { start, end: start + count };
    const step = stepFor(waves, view);
    if (count * step <= room || count <= FEWEST_INSTANTS) return { ...view, step: Math.max(step, room / count) };
  }
}

function drawLane(wave, view, xOf, top) {
  const high = top + 2.5;
  const low = top + WAVE.lane - 2.5;
  const middle = (high + low) / 2;
  const lane = shape("g", { class: "lane" });
  let path = "";
  let isJoined = false;
  for (const { start, end, value } of runsOf(wave, view)) {
    const left = xOf(start);
    const right = xOf(end);
    const box = { x: left, y: high, width: right - left, height: low - high };
    if (value === null) {
      lane.append(shape("rect", { class: "unknown", ...box }));
    } else if (wave.isBit) {
      path += `${isJoined ? "L" : "M"}${left} ${value === "1" ? high : low}H${right}`;
      // Without this a bit that never changes would be a line that could be either level.
      if (value === "1") lane.append(shape("rect", { class: "high", ...box }));
    } else {
      path += `M${left} ${middle}L${left + 3} ${high}H${right - 3}L${right} ${middle}L${right - 3} ${low}H${left + 3}z`;
    }
    if (value === null || !wave.isBit) {
      lane.append(shape("text", { class: "value", x: (left + right) / 2, y: low - 2.5 }, value ?? "x"));
    }
    isJoined = value !== null;
  }
  lane.append(shape("path", { d: path }));
  return lane;
}

// The marked instant has a label, and so have as many others as fit at even distances from it.
function drawAxis(stretch, view, xOf, marked) {
  const labelOf = (offset) => stretch.times[offset] ?? String(stretch.start + offset);
  const offsets = offsetsIn(view);
  const widest = Math.max(...offsets.map((offset) => textWidth(labelOf(offset))));
  const distance = Math.ceil((widest + 2 * WAVE.gap) / view.step);
  const axis = shape("g", { class: "axis" });
  let path = `M${xOf(view.start)} ${WAVE.axis - 0.5}H${xOf(view.end)}`;
  for (const offset of offsets) {
    const centre = xOf(offset + 0.5);
    const half = textWidth(labelOf(offset)) / 2;
    const x = Math.max(half, Math.min(centre, xOf(view.end) - half));
    const hasLabel = offset === marked || ((offset - marked) % distance === 0 && x === centre);
    path += `M${centre} ${WAVE.axis}v${hasLabel ? -6 : -3}`;
    if (hasLabel) axis.append(shape("text", { class: offset === marked ? "marked" : undefined, x, y: 9 }, labelOf(offset)));
  }
  axis.append(shape("path", { d: path }));
  return axis;
}

function momentOf(stretch, offset) {
  const instant = `instant ${stretch.start + offset}`;
  return stretch.times[offset] ? `${stretch.times[offset]} (${instant})` : instant;
}

// A flag with its value, as a shell needs it.
function spellFlag([flag, value]) {
  const isPlain = /^[\w.,=/-]*$/.test(value);
  return `${flag} ${isPlain ? value : `'${value.replaceAll("'", "'\\''")}'`}`.trim();
}

// What `--reset` and `--when` drop from a stretch.
function dropsOf(stretch) {
  return [
    { option: "reset", has: offsetSet(stretch.droppedByReset) },
    { option: "when", has: offsetSet(stretch.droppedByWhen) },
  ];
}

function drawCaption(picture, stretch, view) {
  const offsets = offsetsIn(view);
  const [firing] = picture.focus;
  const fires = offsetSet(picture.firings);
  const notes = [element("span", { class: "trace" }, stretch.trace)];
  if (fires(firing) && offsets.includes(firing)) {
    notes.push(explained("guard", `▼ guard fires at ${momentOf(stretch, firing)}`));
  } else if (picture.firings !== undefined && !isCheck && !offsets.some(fires)) {
    notes.push(explained("guard", "no firing of the guard was found"));
  }
  const failures = offsets.filter(offsetSet(picture.failures)).length;
  if (failures > 0) notes.push(element("span", { class: "alarm" }, `✕ ${counted(failures, "failure")} in view`));
  for (const { option } of dropsOf(stretch).filter((drop) => offsets.some(drop.has))) {
    const flag = overview.flags.find(([name]) => name === `--${option}`);
    notes.push(explained(`--${option}`, `dropped by ${spellFlag(flag)}`, `key ${option}`));
  }
  return element("figcaption", { class: "facts" }, notes);
}

// What lies behind the lanes: the instants that are dropped, the firings and the failures.
function drawMarks(picture, stretch, view, xOf, height) {
  const fires = offsetSet(picture.firings);
  const fails = offsetSet(picture.failures);
  const drops = dropsOf(stretch);
  const [firing, verdict] = picture.focus;
  const marks = shape("g", { class: "marks" });
  for (const offset of offsetsIn(view)) {
    const place = { "data-instant": stretch.start + offset, x: xOf(offset), y: WAVE.axis };
    const band = (kind) => shape("rect", { class: kind, ...place, width: view.step, height: height - WAVE.axis });
    const sign = (kind, text, shift) =>
      shape("text", { class: kind, ...place, x: xOf(offset + 0.5) + shift, y: WAVE.axis + WAVE.marks - 2 }, text);

    for (const { option } of drops.filter((drop) => drop.has(offset))) marks.append(band(`dropped ${option}`));
    if (fails(offset)) marks.append(band("failure"));
    else if (fires(firing) && firing <= offset && offset <= verdict) marks.append(band(offset === firing ? "firing" : "waiting"));

    const shift = fires(offset) && fails(offset) ? 4 : 0;
    if (fires(offset)) marks.append(sign("fires", "▼", -shift));
    if (fails(offset)) marks.append(sign("fails", "✕", shift));
  }
  return marks;
}

// The first `laneCount` lanes of a picture, `width` pixels wide, with a caption.
function drawWaveform(picture, laneCount, width) {
  const stretch = shared.stretches[picture.stretch];
  const waves = picture.waves.slice(0, laneCount).map((position) => shared.waves[position]);
  const widestName = waves.reduce((widest, wave) => Math.max(widest, textWidth(wave.name)), 0);
  const areNamesAbove = widestName > MOST_FOR_NAMES * width;
  const left = areNamesAbove ? 0 : Math.ceil(widestName) + WAVE.gap;
  const marked = picture.focus[isCheck ? 1 : 0];
  const view = chooseView(waves, stretch.times.length, picture.focus, marked, width - left);
  const xOf = (offset) => left + (offset - view.start) * view.step;

  const pitch = WAVE.lane + (areNamesAbove ? WAVE.name : 0);
  const firstTop = WAVE.axis + (picture.firings || picture.failures ? WAVE.marks : 2);
  const height = firstTop + waves.length * pitch;
  const fullWidth = Math.round(Math.max(xOf(view.end), widestName));
  const label = `Values in ${stretch.trace} from ${momentOf(stretch, view.start)}`;
  const svg = shape("svg", { width: fullWidth, height, viewBox: `0 0 ${fullWidth} ${height}`, role: "img", "aria-label": label });
  svg.append(drawMarks(picture, stretch, view, xOf, height), drawAxis(stretch, view, xOf, marked));
  waves.forEach((wave, index) => {
    const top = firstTop + index * pitch;
    svg.append(shape("text", { class: "name", x: 0, y: top + (areNamesAbove ? 11 : 13) }, wave.name));
    svg.append(drawLane(wave, view, xOf, top + pitch - WAVE.lane));
  });
  return element("figure", {}, element("div", { class: "wide" }, svg), drawCaption(picture, stretch, view));
}

