"use strict";

// The data that the command wrote into the page, and what every other part asks of it.

const { rows: lines, digest, overview, shared } = JSON.parse(document.getElementById("data").textContent);
const isCheck = overview.kind === "violations";

// `lines` is the whole list. A check shows only the lines that break, in the order in which the command reports.
lines.forEach((line, position) => (line.position = position));
const rows = isCheck
  ? lines.filter((line) => line.violations).sort((a, b) => a.violations[0].rank - b.violations[0].rank)
  : lines;

const templateOf = (row) => shared.words[row.template];
const scopeOf = (row) => shared.words[row.scope];
const savedFormulaOf = (row) => row.saved ?? row.formula;
// A row's violations come worst first.
const verdictOf = (row) => row.violations?.[0].verdict;

// The traces that a row breaks in, or the one that its waveform is from.
function tracesOf(row) {
  if (row.violations) return [...new Set(row.violations.map((violation) => violation.trace))];
  return row.picture ? [shared.stretches[row.picture.stretch].trace] : [];
}

// What the URL calls a signal. Two program points may each have a signal of one name.
function keyOfSignal({ name, scope }) {
  return name.startsWith(scope) ? name : `${scope} ${name}`;
}

// A test for the rows that read a chosen signal. `isChosen` gets each signal and its position.
function readingOneOf(isChosen) {
  const chosen = shared.signals.map(isChosen);
  return (row) => row.signals.some((signal) => chosen[signal]);
}

// How many rows have each value. `valuesOf` gives those of a row, of which any may be undefined.
function tally(valuesOf) {
  const counts = new Map();
  for (const row of rows) {
    for (const value of valuesOf(row)) {
      if (value !== undefined) counts.set(value, (counts.get(value) ?? 0) + 1);
    }
  }
  return counts;
}

