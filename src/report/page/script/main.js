// Joins the parts: the views, the keys and printing.

const VIEWS = ["list", "machines", "terms"];
// A printout of more rows than this has no waveforms, as a browser would take minutes to lay them out.
const MOST_PRINTED_WITH_WAVES = 2000;
// The pixels that a waveform has on A4 or Letter paper.
const PRINTED_WIDTH = 660;

let matching = [];
// The settings that `matching` was made for. A change of view alone keeps the place in the list.
let matchedFor = null;

const currentView = () => VIEWS.find((view) => view === settings().get("view")) ?? "list";

function focusView() {
  if (currentView() === "list") scroller.focus();
  else byId(currentView()).focus();
}

function goToList() {
  changeSettings({ view: null });
  scroller.focus();
}

function refresh() {
  const hadFocus = document.querySelector("main").contains(document.activeElement);
  const view = currentView();
  document.body.dataset.shown = view;
  for (const tab of byId("views").children) tab.setAttribute("aria-pressed", tab.dataset.view === view);

  const wanted = JSON.stringify([activeFilters(), settings().get("sort")]);
  if (wanted !== matchedFor) {
    matchedFor = wanted;
    matching = matchingRows();
    if (isCheck) rows.forEach((row) => delete row.shownViolation);
    scroller.show(matching);
  }
  showSettings(matching);
  byId("empty").textContent = matching.length ? "" : rows.length ? "Nothing matches." : `There are no ${overview.kind}.`;
  if (view === "machines") showMachines(matching);
  if (hadFocus) focusView();
}

// Keys that work wherever nothing is being typed or chosen.
const PAGE_KEYS = {
  "/": () => byId("search").select(),
  "?": () => {
    changeSettings({ view: "terms" });
    focusView();
  },
  u: () => review.undo(),
};

// Keys that act on the list. Each starts from the row that has the focus, or from one on the screen.
const LIST_KEYS = {
  ArrowDown: () => scroller.moveBy(1),
  ArrowUp: () => scroller.moveBy(-1),
  j: () => scroller.moveBy(1),
  k: () => scroller.moveBy(-1),
  PageDown: () => scroller.moveBy(scroller.rowsOnScreen),
  PageUp: () => scroller.moveBy(-scroller.rowsOnScreen),
  Home: () => scroller.moveBy(-Infinity),
  End: () => scroller.moveBy(Infinity),
  x: (item) => toggleTick(item.row),
  w: (item) => toggleWaiver(item.row),
  o: (item) => item.querySelector('[name="hasAllLanes"]')?.click(),
};

// What a key does, or nothing if the browser should have it.
function actionOf({ key, target }) {
  const isInSearch = target === byId("search");
  if (key === "Escape" || (isInSearch && ["Enter", "ArrowDown"].includes(key))) return goToList;
  if (isInSearch || target.tagName === "SELECT") return undefined;
  if (Object.hasOwn(PAGE_KEYS, key)) return PAGE_KEYS[key];

  const isForList = currentView() === "list" && !byId("scopes").contains(target) && matching.length > 0;
  if (!isForList || !Object.hasOwn(LIST_KEYS, key)) return undefined;
  return () => {
    scroller.focus();
    LIST_KEYS[key](scroller.current);
  };
}

function onKey(event) {
  const isShortcut = (event.ctrlKey || event.metaKey || event.altKey) && !["Home", "End"].includes(event.key);
  const action = isShortcut || event.isComposing ? undefined : actionOf(event);
  if (!action) return;
  event.preventDefault();
  action();
}

// Paper gets every matching row, with all its lanes and failures, and then the graphs and the terms.
function preparePrint() {
  const hasWaves = matching.length <= MOST_PRINTED_WITH_WAVES;
  const layout = { width: hasWaves ? PRINTED_WIDTH : 0, isWhole: true };
  const printed = byId("printed");
  printed.replaceChildren();
  if (!hasWaves && shared.waves.length > 0) {
    const note = `Waveforms are printed for up to ${grouped(MOST_PRINTED_WITH_WAVES)} rows. Filter the list to get them.`;
    printed.append(element("li", { class: "facts" }, note));
  }
  for (const row of matching) printed.append(drawRow(row, layout));
  if (overview.machines.length > 0) showMachines(matching);
  byId("traces").querySelector("details")?.setAttribute("open", "");
}

buildHeading();
buildSearch();
buildMenus();
buildPanel();
buildSaving();
review.onChange = showReview;

byId("skip").addEventListener("click", goToList);
byId("undo").addEventListener("click", () => review.undo());
byId("untick-all").addEventListener("click", () => review.decide(matching, UNTICKED));
byId("tick-all").addEventListener("click", () => {
  review.decide(matching.filter((row) => review.of(row) === UNTICKED), TICKED);
});
for (const tab of byId("views").children) {
  tab.addEventListener("click", () => {
    changeSettings({ view: tab.dataset.view === "list" ? null : tab.dataset.view });
    focusView();
  });
}
addEventListener("hashchange", refresh);
addEventListener("keydown", onKey);
addEventListener("beforeprint", preparePrint);
addEventListener("afterprint", () => byId("printed").replaceChildren());

refresh();
showReview();
focusView();
