// Values as source code, quoted so that they survive being pasted.

const WIDTH = 60;
// Characters that are invisible, reorder a line, or do not survive a clipboard or a terminal.
export const FRAGILE = /(?! )[\p{C}\p{Z}]/gu;
// PowerShell takes curly quotes for quotes, and version 5 sends text as Latin-1.
export const NOT_ASCII = /[^ -~]/g;

const escaped = (character) =>
  character.replace(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);

export const jsonAtom = (unsafe) => (value) => JSON.stringify(value).replace(unsafe, escaped);

const PYTHON_WORDS = new Map([
  [true, "True"],
  [false, "False"],
  [null, "None"],
]);
export const pythonAtom = (value) => PYTHON_WORDS.get(value) ?? jsonAtom(FRAGILE)(value);

function wrapped(items) {
  const lines = [];
  for (const item of items) {
    if (lines.at(-1)?.length + item.length < WIDTH) lines.push(`${lines.pop()}, ${item}`);
    else lines.push(item);
  }
  return lines;
}

/** On one line where that fits. A long list of numbers is wrapped like prose. */
export function literal(value, atom, step = "  ", indent = "") {
  if (value === null || typeof value !== "object") return atom(value);
  const inner = (each) => literal(each, atom, step, indent + step);
  const isList = Array.isArray(value);
  const [open, close] = isList ? "[]" : "{}";
  const items = isList
    ? value.map(inner)
    : Object.entries(value).map(([name, each]) => `${atom(name)}: ${inner(each)}`);
  const short = open + items.join(", ") + close;
  if (short.length <= WIDTH - indent.length && !short.includes("\n")) return short;
  const lines = isList && value.every((each) => typeof each === "number") ? wrapped(items) : items;
  return `${open}\n${lines.map((line) => indent + step + line).join(",\n")}\n${indent}${close}`;
}

/** As the value of a keyword argument, one level in. */
export const pythonArgument = (value) => literal(value, pythonAtom, "    ", "    ");
