// The filters, the order and the view. The URL's fragment is their only home, so reload, Back and links keep them.

const REVIEW_WORDS = { [TICKED]: "ticked", [UNTICKED]: "unticked" };

// The filters that have a menu, by their names in the URL. `valuesOf` gives what a row can be found by.
const MENUS = {
  verdict: { label: "Verdict", all: "All verdicts", valuesOf: (row) => [verdictOf(row)] },
  trace: { label: "Trace", all: "All traces", valuesOf: (row) => (isCheck ? tracesOf(row) : []) },
  tier: { label: "Tier", all: "All tiers", valuesOf: (row) => [row.tier ?? "firm"] },
  proof: { label: "Proof", all: "All proofs", valuesOf: (row) => [row.proof ?? "not proved"] },
  scope: { label: "Scope", all: "All scopes", valuesOf: (row) => [scopeOf(row)] },
  template: { label: "Template", all: "All templates", valuesOf: (row) => [templateOf(row)] },
  review: {
    label: "Review",
    all: "Ticked or not",
    valuesOf: (row) => [review.isWaived(row) ? "waived" : REVIEW_WORDS[review.of(row)]],
    // Its counts change with every tick, so its menu has none.
    fixedValues: ["ticked", "unticked", "waived"],
  },
};

const keyOfMachine = ({ name, point }) => (point ? `${point} ${name}` : name);

// The filters that a click on a signal, a scope or a graph sets. `testOf` gives the test for one value.
const PICKS = {
  signal: { label: "Signal", testOf: (key) => readingOneOf((signal) => keyOfSignal(signal) === key) },
  within: { label: "Any signal of", testOf: (scope) => readingOneOf((signal) => signal.scope === scope) },
  machine: {
    label: "State machine",
    testOf(key) {
      const positions = new Set(overview.machines.find((machine) => keyOfMachine(machine) === key)?.rows);
      return (row) => positions.has(row.position);
    },
  },
};

const FILTER_LABELS = {
  q: "Search",
  ...Object.fromEntries(Object.entries({ ...MENUS, ...PICKS }).map(([name, { label }]) => [name, label])),
};

const mostFirst = (numberOf) => (a, b) => (numberOf(b) ?? 0) - (numberOf(a) ?? 0);
const failuresOf = (row) => row.violations.reduce((sum, violation) => sum + violation.count, 0);
const ORDERS = [
  { name: "", label: "As reported" },
  ...(isCheck
    ? [{ name: "failures", label: "Most failures", compare: mostFirst(failuresOf) }]
    : [
        { name: "evidence", label: "Most evidence", compare: mostFirst((row) => row.evidence) },
        { name: "support", label: "Most support", compare: mostFirst((row) => row.support) },
      ]),
  { name: "formula", label: "By formula", compare: (a, b) => (a.formula > b.formula) - (a.formula < b.formula) },
];

const settings = () => new URLSearchParams(location.hash.slice(1));

// Each filter that is set, as its name and its value.
const activeFilters = () => [...settings()].filter(([name]) => Object.hasOwn(FILTER_LABELS, name));

// A value of `null` removes its setting. With `isSameStep`, Back passes over this change, as over each letter typed.
function changeSettings(changes, isSameStep = false) {
  const changed = settings();
  for (const [name, value] of Object.entries(changes)) {
    if (value === null) changed.delete(name);
    else changed.set(name, value);
  }
  if (String(changed) === String(settings())) return;
  history[isSameStep ? "replaceState" : "pushState"](null, "", `#${changed}`);
  // The browser sends this event only for its own changes, such as Back.
  dispatchEvent(new Event("hashchange"));
}

function matchingRows() {
  let matching = rows;
  for (const [name, value] of activeFilters()) {
    if (name in MENUS) matching = matching.filter((row) => MENUS[name].valuesOf(row).includes(value));
    if (name in PICKS) matching = matching.filter(PICKS[name].testOf(value));
  }
  matching = search(matching, settings().get("q") ?? "");
  const compare = ORDERS.find((order) => order.name === settings().get("sort"))?.compare;
  return compare ? [...matching].sort(compare) : matching;
}

// Whether the menu or the search asks for this trace, so that a row which breaks in several should show it.
function isTraceAskedFor(trace) {
  const query = settings().get("q") ?? "";
  if (settings().has("trace")) return settings().get("trace") === trace;
  return [query.trim().toLowerCase(), ...wordsOf(query)].some((word) => word && isTraceNamed(trace, word));
}

