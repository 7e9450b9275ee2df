// Builds the element of one row. Elements come and go with scrolling, so what is opened or chosen is kept on the row.

const LANES_AT_FIRST = 6;
const FAILURES_AT_FIRST = 10;

const badge = (word) => word && explained(word, word, `badge ${word}`);

function drawFacts(row) {
  const figure = (term) => row[term] !== undefined && explained(term, `${term} ${grouped(row[term])}`);
  return element(
    "div",
    { class: "facts" },
    !isCheck && element("span", {}, `#${grouped(row.position + 1)}`),
    [verdictOf(row), row.tier, row.proof].map(badge),
    row.label && element("span", { class: "label" }, row.label),
    !isCheck && row.point !== undefined && element("span", {}, `at ${shared.points[row.point].name}`),
    scopeOf(row) && explained("scope", `in ${scopeOf(row)}`, "scope"),
    templateOf(row) !== row.label && templateOf(row) && explained("template", templateOf(row)),
    ["support", "evidence"].map(figure),
    row.comment && element("em", {}, row.comment),
  );
}

// A button that opens or closes a part of the row. `name` is the row's field, and also finds the button again.
function opener(row, name, openText, closeText) {
  const toggle = (event) => {
    row[name] = !row[name];
    redrawBody(event.target.closest("li"), name);
  };
  return button({ class: "link", name, "aria-expanded": Boolean(row[name]) }, toggle, row[name] ? closeText : openText);
}

function drawPicture(row, picture, { width, isWhole }) {
  const count = picture.waves.length;
  // A button in the place of one lane would save no room.
  const isLong = count > LANES_AT_FIRST + 1 && !isWhole;
  const figure = drawWaveform(picture, isLong && !row.hasAllLanes ? LANES_AT_FIRST : count, width);
  if (isLong) figure.lastChild.prepend(opener(row, "hasAllLanes", `Show all ${count} lanes`, "Show fewer lanes"));
  return figure;
}

function drawFailures(row, { listed, count }, { isWhole }) {
  const isLong = listed.rows.length > FAILURES_AT_FIRST && !isWhole;
  const shown = isLong && !row.hasAllFailures ? listed.rows.slice(0, FAILURES_AT_FIRST) : listed.rows;
  const line = (tag, cells) => element("tr", {}, cells.map((cell) => element(tag, {}, cell)));
  const head = element("thead", {}, line("th", listed.headings));
  const body = element("tbody", {}, shown.map((cells) => line("td", cells)));
  const unlisted = count - listed.rows.length;
  return [
    isLong && opener(row, "hasAllFailures", `Show all ${grouped(listed.rows.length)} failures`, "Show fewer failures"),
    element("div", { class: "wide" }, element("table", { class: "failures" }, head, body)),
    unlisted > 0 && element("div", { class: "facts" }, `and ${grouped(unlisted)} more; --list N lists more of them`),
  ];
}

const placeOf = ({ trace, point }) => (point ? `${trace}, at ${point}` : trace);

function drawViolation(row, violation, layout) {
  const { count, first, lastRight, values, listed, picture } = violation;
  const facts = element(
    "div",
    { class: "facts" },
    row.violations.length > 1 && badge(violation.verdict),
    element("span", {}, `fails ${counted(count, "time")} in ${placeOf(violation)}`),
    element("span", {}, `first at ${first}`),
    lastRight ? explained("last right", `last right at ${lastRight}`) : element("span", {}, "wrong from its first test"),
  );
  const details = listed ? drawFailures(row, violation, layout) : element("div", { class: "values" }, values);
  return [facts, picture && layout.width > 0 && drawPicture(row, picture, layout), details].flat();
}

function drawTraceMenu(row, shown) {
  const optionOf = (violation) => {
    const text = `${placeOf(violation)}: ${violation.verdict}, ${counted(violation.count, "time")}`;
    return new Option(text, "", false, violation === shown);
  };
  const menu = element("select", { name: "shownViolation" }, row.violations.map(optionOf));
  menu.addEventListener("change", () => {
    row.shownViolation = row.violations[menu.selectedIndex];
    redrawBody(menu.closest("li"), "shownViolation");
  });
  return element("label", { class: "facts" }, `One of ${grouped(row.violations.length)} violations:`, menu);
}

// `layout.width` is that of a waveform, or 0 for none. With `layout.isWhole` nothing is folded away, as on paper.
function drawBody(row, layout) {
  const body = (...children) => element("div", { class: "body" }, ...children);
  if (!row.violations) return body(row.picture && layout.width > 0 && drawPicture(row, row.picture, layout));
  if (layout.isWhole) return body(row.violations.flatMap((violation) => drawViolation(row, violation, layout)));

  const askedFor = row.violations.find((violation) => isTraceAskedFor(violation.trace));
  const shown = row.shownViolation ?? askedFor ?? row.violations[0];
  return body(row.violations.length > 1 && drawTraceMenu(row, shown), drawViolation(row, shown, layout));
}

// The padding of a row on the screen, left and right together.
const ROW_PADDING = 56;
const screenLayout = () => ({ width: Math.max(byId("list").clientWidth - ROW_PADDING, 200), isWhole: false });

// Tab stops only in the current row, or it would take a whole list to get past the list.
function setTabStops(item, isCurrent) {
  for (const stop of [item, ...item.querySelectorAll("input, button, select")]) stop.tabIndex = isCurrent ? 0 : -1;
}

// The control called `focusName` keeps the focus, if the row has it.
function redrawBody(item, focusName = document.activeElement.name) {
  const body = item.querySelector(".body");
  const hadFocus = body.contains(document.activeElement);
  body.replaceWith(drawBody(item.row, screenLayout()));
  setTabStops(item, item.tabIndex === 0);
  if (hadFocus) (item.querySelector(`[name="${focusName}"]`) ?? item).focus({ preventScroll: true });
}

const toggleTick = (row) => review.decide([row], review.of(row) === UNTICKED ? TICKED : UNTICKED);

function toggleWaiver(row) {
  if (verdictOf(row) === "waived") notify("A file given to --waive waives this line. Take it out there.");
  else review.decide([row], review.of(row) === WAIVED ? TICKED : WAIVED);
}

function showDecision(item) {
  const isTicked = review.of(item.row) !== UNTICKED;
  const isWaived = review.isWaived(item.row);
  item.classList.toggle("unticked", !isTicked);
  item.querySelector("input").checked = isTicked;
  const waive = item.querySelector(".waive");
  waive.setAttribute("aria-pressed", isWaived);
  waive.textContent = isWaived ? "Waived" : "Waive";
}

function drawRow(row, layout) {
  const tick = element("input", { type: "checkbox", "aria-label": `Keep ${row.formula}`, title: meanings.get("ticked") });
  tick.addEventListener("change", () => toggleTick(row));
  const waive = button({ class: "waive", title: meanings.get("waived") }, () => toggleWaiver(row));
  const heading = element("div", { class: "heading" }, element("code", {}, row.formula), waive);

  const item = element("li", {}, tick, heading, drawFacts(row), drawBody(row, layout));
  item.row = row;
  setTabStops(item, false);
  showDecision(item);
  return item;
}

