// The files that a review makes, in the text form that `check` reads, and their way out of the page.

// Groups items by program point or clock. Nothing ends a point's lines but the next, so those of none come first.
function underPoints(items, textOf) {
  const groups = new Map([[undefined, []]]);
  for (const item of items) {
    const point = item.point ?? undefined;
    if (!groups.has(point)) groups.set(point, []);
    groups.get(point).push(item);
  }
  const heading = (point) => (point === undefined ? [] : ["", shared.points[point].line]);
  return [...groups].flatMap(([point, group]) => heading(point).concat(textOf(group)));
}

// A proof holds only under all the assumptions, so a list that lacks one of them calls no line proved.
const assumptions = lines.some((line) => line.proof === "proved") ? lines.filter((line) => line.proof === "assumed") : [];
const areProofsLost = () => assumptions.some((line) => review.of(line) === UNTICKED);

function textOfLines(group) {
  const isUnproved = areProofsLost();
  const endOf = (line) => (isUnproved && line.proof === "proved" ? line.unprovedEnd : line.end) ?? "";
  const hasHeadings = overview.hasScopeLines && group.some((line) => line.scope !== group[0].scope);
  return group.flatMap((line, index) => {
    const text = `${line.label ? `${line.label}: ` : ""}${savedFormulaOf(line)}${endOf(line)}`;
    const startsScope = hasHeadings && (index === 0 || line.scope !== group[index - 1].scope);
    return startsScope ? [`# scope ${JSON.stringify(scopeOf(line) ?? "")}`, text] : text;
  });
}

function listText() {
  const ticked = lines.filter((line) => review.of(line) !== UNTICKED);
  return `${overview.header}\n${underPoints(ticked, textOfLines).join("\n")}\n`;
}

// A waiver is a formula and never a label, as other lines may have the same label.
function waiversOf(line) {
  const comment = line.label ? `  # ${line.label}` : "";
  const formulas = line.failingMembers ?? [savedFormulaOf(line)];
  return formulas.map((formula) => ({ line: formula + comment, point: line.point }));
}

function waiversText() {
  const added = lines.filter((line) => review.of(line) === WAIVED).flatMap(waiversOf);
  const text = underPoints(overview.waivers.concat(added), (group) => group.map((waiver) => waiver.line));
  return `# Waivers, for \`mangrove check --waive\`.\n${text.join("\n")}\n`;
}

function download(name, text) {
  const address = URL.createObjectURL(new Blob([text], { type: "text/plain" }));
  element("a", { href: address, download: name }).click();
  // Some browsers read the address only once the user has chosen a folder.
  setTimeout(() => URL.revokeObjectURL(address), 600_000);
}

// Gives whether the text is on the clipboard.
async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    // A page that is served over plain HTTP, as CI often does, has only the older way.
    const supply = (event) => {
      event.clipboardData.setData("text/plain", text);
      event.preventDefault();
    };
    document.addEventListener("copy", supply);
    const isCopied = document.execCommand("copy");
    document.removeEventListener("copy", supply);
    return isCopied;
  }
}

