// Making elements and measuring text. Names from a trace only ever become text nodes, and never markup.

const byId = (id) => document.getElementById(id);
const grouped = new Intl.NumberFormat("en").format;
const counted = (count, noun) => `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;
const naturalOrder = new Intl.Collator("en", { numeric: true }).compare;

// A child that is `false`, `null` or `undefined` is left out, and so is an attribute that is `undefined`.
function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined) node.setAttribute(name, value);
  }
  for (const child of children.flat()) {
    if (child || child === 0) node.append(child);
  }
  return node;
}

const element = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);

function shape(tag, attributes, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function button(attributes, onClick, ...children) {
  const made = element("button", attributes, ...children);
  made.addEventListener("click", onClick);
  return made;
}

// A `disabled` button would drop the focus, so one with nothing to do only says so.
const setIdle = (control, isIdle) => control.setAttribute("aria-disabled", isIdle);
const isIdle = (control) => control.getAttribute("aria-disabled") === "true";

// The width of a text in a drawing, in pixels.
const textWidth = (() => {
  const context = document.createElement("canvas").getContext("2d");
  const { fontSize, fontFamily } = getComputedStyle(byId("shapes"));
  context.font = `${fontSize} ${fontFamily}`;
  const widths = new Map();
  return (text) => {
    if (!widths.has(text)) widths.set(text, context.measureText(text).width);
    return widths.get(text);
  };
})();

const meanings = new Map(
  [...document.querySelectorAll("#terms dt")].map((term) => [term.textContent, term.nextElementSibling.textContent]),
);

// Some text that shows the meaning of `term` under the pointer.
function explained(term, text = term, className) {
  return element("span", { title: meanings.get(term), class: className }, text);
}

function notify(message) {
  byId("notice").textContent = message;
}

