// The header and the side panel: building them once, and making them show the settings and the review.

const TRACES_NAMED = 3;

function buildHeading() {
  document.title = `Mangrove: ${overview.title}`;
  byId("title").textContent = document.title;
  byId("flags").append(...overview.flags.flatMap((flag) => [explained(flag[0], spellFlag(flag)), " "]));

  const { traces } = overview;
  const folded = () => element("details", {}, element("summary", {}, counted(traces.length, "trace")), traces.join(", "));
  if (traces.length === 0) byId("traces").append("No trace was given; export --trace adds waveforms.");
  else byId("traces").append(traces.length > TRACES_NAMED ? folded() : traces.join(", "));
}

function addMenu(name, label, options) {
  const menu = element("select", { name, "aria-label": label }, options);
  menu.addEventListener("change", () => changeSettings({ [name]: menu.value || null }));
  byId("controls").append(menu);
}

function buildMenus() {
  for (const [name, { label, all, valuesOf, fixedValues }] of Object.entries(MENUS)) {
    const counts = fixedValues ? [] : [...tally(valuesOf)].sort(([a], [b]) => naturalOrder(a, b));
    const options = fixedValues?.map((value) => new Option(value)) ??
      counts.map(([value, count]) => new Option(`${value} (${grouped(count)})`, value));
    // A menu whose only choice keeps every row would just take room.
    const isOfUse = fixedValues || counts.some(([, count]) => count < rows.length);
    if (isOfUse) addMenu(name, label, [new Option(all, ""), ...options]);
  }
  addMenu("sort", "Sort", ORDERS.map(({ name, label }) => new Option(label, name)));
}

function buildSearch() {
  // One visit to the box is one step for Back, however many letters are typed.
  let isTyping = false;
  const box = byId("search");
  box.addEventListener("input", () => {
    changeSettings({ q: box.value || null }, isTyping);
    isTyping = true;
  });
  box.addEventListener("blur", () => (isTyping = false));
  addEventListener("popstate", () => (isTyping = false));

  const cleared = Object.fromEntries(Object.keys(FILTER_LABELS).map((name) => [name, null]));
  byId("clear").addEventListener("click", () => changeSettings(cleared));
}

// A button that sets the filter `name`, or clears it if it is set so. A signal and a scope take each other's place.
function pickButton(name, value, ...children) {
  const isSet = () => settings().get(name) === value;
  const toggle = () => changeSettings({ signal: null, within: null, [name]: isSet() ? null : value });
  return button({ name, value, "aria-pressed": isSet() }, toggle, ...children);
}

function buildPanel() {
  const uses = tally((row) => row.signals);
  const scopes = new Map();
  for (const [position, count] of uses) {
    const signal = shared.signals[position];
    if (!scopes.has(signal.scope)) scopes.set(signal.scope, []);
    scopes.get(signal.scope).push({ ...signal, count });
  }

  for (const [scope, signals] of [...scopes].sort(([a], [b]) => naturalOrder(a, b))) {
    const details = element("details", {}, element("summary", {}, scope || "Signals"));
    // A chip may have thousands of signals, so a scope's buttons are made when it is opened.
    const fill = () => {
      if (scopes.size > 1) details.append(pickButton("within", scope, element("em", {}, "any signal here")));
      for (const signal of signals.sort((a, b) => naturalOrder(a.name, b.name))) {
        details.append(pickButton("signal", keyOfSignal(signal), signal.leaf, element("small", {}, grouped(signal.count))));
      }
    };
    details.addEventListener("toggle", fill, { once: true });
    details.open = scopes.size <= 3;
    byId("scopes").append(details);
  }
}

function buildSaving() {
  const files = [
    { noun: "list", textOf: listText, whyIdle: "No line is ticked, and check refuses an empty list." },
    { noun: "waivers", textOf: waiversText, whyIdle: "No line is waived." },
  ];
  for (const { noun, textOf, whyIdle } of files) {
    const onClick = (action, save) => {
      const control = byId(`${action}-${noun}`);
      control.addEventListener("click", async () => notify(isIdle(control) ? whyIdle : await save()));
    };
    onClick("download", () => {
      download(`${noun}.txt`, textOf());
      return `Downloading ${noun}.txt.`;
    });
    onClick("copy", async () => ((await copy(textOf())) ? `Copied the ${noun}.` : "This browser does not let the page copy."));
  }
}

function drawChip([name, value]) {
  const remove = () => changeSettings({ [name]: null });
  const text = `${FILTER_LABELS[name]}: ${value}`;
  return button({ class: "chip", title: "Remove this filter" }, remove, text);
}

function showSettings(matching) {
  const query = settings().get("q") ?? "";
  if (byId("search").value !== query) byId("search").value = query;
  byId("hint").textContent = searchHint(query);
  for (const menu of byId("controls").querySelectorAll("select")) menu.value = settings().get(menu.name) ?? "";
  for (const pick of byId("scopes").querySelectorAll("button")) {
    pick.setAttribute("aria-pressed", settings().get(pick.name) === pick.value);
  }

  const hadFocus = byId("chips").contains(document.activeElement);
  byId("chips").replaceChildren(...activeFilters().map(drawChip));
  if (hadFocus) (byId("chips").firstChild ?? byId("clear")).focus();
  setIdle(byId("clear"), activeFilters().length === 0);

  byId("count").textContent = `${grouped(matching.length)} of ${grouped(rows.length)}`;
  const tab = document.querySelector('[data-view="machines"]');
  tab.textContent = `State machines (${grouped(machinesAmong(matching).length)})`;
  tab.hidden = overview.machines.length === 0;
}

function showReview() {
  const ticked = lines.length - review.count(UNTICKED);
  const waived = review.count(WAIVED);
  const earlier = overview.waivers.length > 0 ? `, ${grouped(overview.waivers.length)} earlier` : "";
  byId("ticked").textContent = `${grouped(ticked)} of ${counted(lines.length, "line")} ticked`;
  byId("waived").textContent = `${grouped(waived)} waived here${earlier}`;
  for (const action of ["download", "copy"]) {
    setIdle(byId(`${action}-list`), ticked === 0);
    setIdle(byId(`${action}-waivers`), waived + overview.waivers.length === 0);
  }
  setIdle(byId("undo"), !review.canUndo);
  scroller.items.forEach(showDecision);
  byId("unproved").hidden = !areProofsLost();
  notify("");
}

