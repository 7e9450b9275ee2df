// What the text in the search box finds. Case is ignored.

const TOKEN = /`(?:[^`]|``)*`|"(?:[^"\\]|\\.)*"|[\w$.]+|\|[-=]>|->|[=!<>]=|&&|\|\||<<|>>|##(?=[\d[])|\S/g;
// An operator, or the label or comment of a line. No name or path has these, so a text with one is taken for a formula.
const SIGN_OF_FORMULA = /[=<>!&|({?^]|\s[-+*/%#]\s|\w:\s/;

const lowerNames = shared.signals.map((signal) => signal.name.toLowerCase());
const isName = (token) => /^[a-z_$`]/.test(token);
const unquoted = (token) => token.replace(/^([`"])(.*)\1$/, "$2").replaceAll("``", "`");
// As in a formula, any ending of a name that starts after a dot names the signal.
const isNameOf = (full, name) => full === name || full.endsWith(`.${name}`);

// The tokens of a formula, or of a line of a list or a report without its label and its comment.
function tokensOf(text) {
  const tokens = text.toLowerCase().match(TOKEN) ?? [];
  while (tokens.length > 2 && tokens[1] === ":") tokens.splice(0, 2);
  return tokens.includes("#") ? tokens.slice(0, tokens.indexOf("#")) : tokens;
}

// The same for every spelling of a formula: full or short names, any spacing, any base, `->` or `|->`.
function outlineOf(tokens) {
  const plain = (token) => {
    if (isName(token)) return unquoted(token).split(".").pop();
    if (/^0x[\da-f]+$/.test(token)) return BigInt(token).toString();
    return token === "|->" ? "->" : token;
  };
  return ` ${tokens.map(plain).join(" ")} `;
}

// Finds the rows whose formulas hold this one.
function formulaTest(text) {
  const tokens = tokensOf(text);
  const outline = outlineOf(tokens);
  const names = tokens.filter(isName).map(unquoted);
  // Outlines have lost their scopes, and are slow to make, so the names are tested first.
  const signalSets = names.map((name) => lowerNames.map((full) => isNameOf(full, name)));
  const required = signalSets.filter((set, index) => set.includes(true) || names[index].includes("."));
  const holds = (formula) => formula !== undefined && outlineOf(tokensOf(formula)).includes(outline);
  return (row) =>
    required.every((set) => row.signals.some((signal) => set[signal])) && (holds(row.formula) || holds(row.saved));
}

// By its path, its file's name, or that name without the extension.
function isTraceNamed(trace, word) {
  const path = `/${trace.toLowerCase().replaceAll("\\", "/")}`;
  const ending = `/${word.replaceAll("\\", "/").replace(/^\//, "")}`;
  return path.endsWith(ending) || path.replace(/\.[^/]*$/, "").endsWith(ending);
}

function isMatchOfStars(word, name) {
  const [first, ...parts] = word.split("*");
  const last = parts.pop();
  let position = name.startsWith(first) ? first.length : -1;
  for (const part of parts) {
    const found = position < 0 ? -1 : name.indexOf(part, position);
    position = found < 0 ? -1 : found + part.length;
  }
  return position >= 0 && name.length - last.length >= position && name.endsWith(last);
}

const endingsOf = (full) => full.split(".").map((_, index, parts) => parts.slice(index).join("."));
const isSignalNamed = (word) => lowerNames.some((full) => isNameOf(full, unquoted(word)));

function wordTest(word) {
  const readsOne = (isMeant) => readingOneOf((_, position) => isMeant(lowerNames[position]));
  if (word.length > 1 && word.includes("*") && !isSignalNamed(word)) {
    return readsOne((full) => endingsOf(full).some((ending) => isMatchOfStars(word, ending)));
  }

  const traces = new Set(overview.traces.filter((trace) => isTraceNamed(trace, word)));
  const isInTrace = (row) => traces.size > 0 && tracesOf(row).some((trace) => traces.has(trace));
  const words = shared.words.map((own) => own.toLowerCase());
  if (isSignalNamed(word)) {
    const reads = readsOne((full) => isNameOf(full, unquoted(word)));
    return (row) => reads(row) || words[row.template] === word || row.label?.toLowerCase() === word || isInTrace(row);
  }

  const reads = readsOne((full) => full.includes(word));
  const textOf = (row) => (row.text ??= `${row.formula} ${row.label ?? ""} ${row.comment ?? ""}`.toLowerCase());
  return (row) => reads(row) || words[row.template]?.startsWith(word) || textOf(row).includes(word) || isInTrace(row);
}

const wordsOf = (query) => query.toLowerCase().split(/\s+/).filter(Boolean);

// Those of `candidates` that the query finds.
function search(candidates, query) {
  const whole = query.trim().toLowerCase();
  if (!whole) return candidates;

  // A template that was given on the command line is named by its formula, and a path may have spaces.
  const isTemplate = shared.words.map((word) => word.toLowerCase() === whole);
  const isOneName = /\s/.test(whole) && overview.traces.some((trace) => isTraceNamed(trace, whole));
  if (isOneName || isSignalNamed(whole)) return candidates.filter(wordTest(whole));
  if (SIGN_OF_FORMULA.test(whole)) {
    const holdsFormula = formulaTest(whole);
    const found = candidates.filter((row) => isTemplate[row.template] || holdsFormula(row));
    // Half a name at its end means that the formula is still being typed, and then its words will do.
    const isBeingTyped = /[a-z_]\w*$/.test(whole) && !isSignalNamed(tokensOf(whole).at(-1) ?? "");
    if (found.length > 0 || !isBeingTyped) return found;
  }
  const tests = wordsOf(whole).map(wordTest);
  return candidates.filter((row) => tests.every((test) => test(row)));
}

// Tells how to widen a search for one signal, if other names hold that word.
function searchHint(query) {
  const isPartOfOthers = (word) => lowerNames.some((full) => full.includes(word) && !isNameOf(full, word));
  const words = SIGN_OF_FORMULA.test(query) ? [] : query.split(/\s+/);
  const exact = words.find((word) => isSignalNamed(word.toLowerCase()) && isPartOfOthers(word.toLowerCase()));
  return exact ? `Only the signal ${exact}; *${exact}* finds longer names too.` : "";
}

