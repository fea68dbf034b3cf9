// Reading numbers that people type or paste. Whatever could mean two things is refused.

import { Problem } from "./api.js";
import { plural } from "./wording.js";

const PLAIN = /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i;
const WITH_COMMA = /^[+-]?\d+,\d+(e[+-]?\d+)?$/i;
const MAYBE_THOUSANDS = /^[+-]?[1-9]\d{0,2},\d{3}$/;

const tidy = (text) => text.trim().replaceAll("−", "-");
const hasDecimalComma = (text) => WITH_COMMA.test(text) && !MAYBE_THOUSANDS.test(text);

export const isOneNumber = (text) => [PLAIN, WITH_COMMA].some((form) => form.test(tidy(text)));

/** `{ value }`, or `{ fault }`, which continues a sentence that starts with the field's name. */
export function readNumber(typed) {
  const text = tidy(typed);
  if (!text) return { fault: "needs a number" };
  if (MAYBE_THOUSANDS.test(text)) {
    const [whole, decimal] = [text.replace(",", ""), text.replace(",", ".")];
    return { fault: `could mean ${whole} or ${decimal}. Write one of those` };
  }
  if (!isOneNumber(text)) return { fault: "must be a number, such as 4.2 or -1e3" };
  const value = Number(text.replace(",", "."));
  return Number.isFinite(value) ? { value } : { fault: "is too large" };
}

/** A comma parts values only where nothing else does, since it may be a decimal comma. */
function cellsOf(text) {
  // Only a tuple loses its parentheses: around one number, they are an accountant's minus.
  const bare = text.replace(/[[\]]/g, "").replace(/^\s*\(([^(),]*, [^()]*)\)\s*$/, "$1");
  const lines = bare.split(/[\r\n]+/).filter((line) => line.trim());
  const rows = lines.map((line) => line.replace(/^ +|,? *$/g, ""));
  const separator = [/\t/, /;/, /, +/, / +/].find((each) => rows.some((row) => each.test(row)));
  const isColumn = rows.length > 1 && rows.every(isOneNumber);
  return isColumn ? rows : rows.flatMap((row) => row.split(separator ?? ","));
}

function inOrder(row, features) {
  if (Array.isArray(row)) return row;
  if (!features) throw new Problem("This model's features have no names. Paste a list of numbers.");
  const missing = features.find((name) => !Object.hasOwn(row, name));
  if (missing !== undefined) throw new Problem(`The pasted row has no value for “${missing}”.`);
  return features.map((name) => row[name]);
}

/** The values of a row, a list of rows or a whole request body. */
export function valuesOf(json, features) {
  const rows = Array.isArray(json.inputs) ? json.inputs : json;
  const isListOfRows = Array.isArray(rows) && rows.every((row) => row && typeof row === "object");
  return (isListOfRows ? rows : [rows]).flatMap((row) => inOrder(row, features));
}

function parsedJson(text) {
  try {
    return /^\s*[[{]/.test(text) ? JSON.parse(text) : null;
  } catch {
    return null; // NumPy prints brackets too, but no commas.
  }
}

/** The text for each field, from JSON or from a line of a spreadsheet or a CSV file. */
export function readRow(text, width, features) {
  const json = parsedJson(text);
  const values = json && valuesOf(json, features).map((value) => JSON.stringify(value));
  const cells = (values ?? cellsOf(text)).map(tidy);
  if (cells.length !== width) {
    throw new Problem(
      `That row has ${plural(cells.length, "value")}, and the model takes ${width}.`,
    );
  }
  if (!cells.some(hasDecimalComma)) return cells;
  if (cells.some((cell) => cell.includes("."))) {
    throw new Problem(
      "That row has both points and commas in its numbers. Use decimal points only.",
    );
  }
  return cells.map((cell) => cell.replace(",", "."));
}
