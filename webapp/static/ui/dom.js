// Building elements. Strings become text nodes and attribute values, never markup.

let lastId = 0;

export const newId = () => `id${++lastId}`;

const isAbsent = (value) => value === undefined || value === null || value === false;

/** Replaces the children. Lists are flattened, and null or false is left out. */
export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity))
    if (!isAbsent(child) && child !== "") element.append(child);
  return element;
}

function build(element, classes, attributes, children) {
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (isAbsent(value)) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    // The policy forbids style attributes, but not the style object.
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

/** h("p.hint", { id: "x" }, "text") */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElement(tag), classes, attributes, children);
}

export function svg(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  return build(element, classes, attributes, children);
}

/** Text from elsewhere, kept from reordering its neighbours if it runs right to left. */
export const foreign = (text) => h("bdi", {}, String(text));

/** The text, with what the pattern's one group captures wrapped in such elements. */
export const marked = (text, pattern, selector) =>
  text.split(pattern).map((part, index) => (index % 2 ? h(selector, {}, part) : part));

/** Prose in which `backticks` mark code. */
export const prose = (text) => text && marked(text, /`([^`]+)`/, "code");
