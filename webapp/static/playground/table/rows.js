// Reading a pasted row: by name where it has names, and otherwise by position.

import { Problem } from "../../api.js";
import { count, plural } from "../../ui/wording.js";
import { hasDecimalComma, isOneNumber } from "../numbers.js";
import { delimited, separatorsOf } from "./delimited.js";

// A square of values with at least this side is a picture, and not several rows.
const SMALLEST_PICTURE = 8;

const PANDAS_FOOTER = /\n(Name: .*, )?dtype: \w+\s*$/;

const isNumeric = (column) => column.type === "number" && !column.ignored;
const folded = (name) => name.trim().toLowerCase();

function byName(names, cells, columns) {
  if (columns[0].name === null)
    throw new Problem("This model's features have no names. Paste its values alone.");
  return columns.map(({ name, ignored }) => {
    const same = names.includes(name)
      ? (each) => each === name
      : (each) => folded(each) === folded(name);
    const [place, second] = [...names.keys()].filter((at) => same(names[at]));
    if (ignored) return null;
    if (place === undefined) throw new Problem(`The pasted row has no value for “${name}”.`);
    if (second !== undefined) throw new Problem(`The pasted row has “${name}” twice.`);
    return cells[place];
  });
}

/** A row may leave out the columns that the model ignores. */
function byPosition(cells, columns) {
  if (cells.length === columns.length) return cells;
  const rest = [...cells];
  if (rest.length === columns.filter(({ ignored }) => !ignored).length)
    return columns.map(({ ignored }) => (ignored ? null : rest.shift()));
  const sizes = `${plural(cells.length, "value")}, and the model takes ${count(columns.length)}`;
  throw new Problem(`That row has ${sizes}.`);
}

const severalRows = (rows) =>
  new Problem(`That is ${count(rows.length)} rows. Paste one at a time.`);

/** The one row that these make up: itself, a column, or a picture. */
function joined(rows, { length: width }) {
  const isColumn = rows.every((row) => row.length === 1) && rows.length === width;
  const isPicture = rows.length >= SMALLEST_PICTURE && rows.length ** 2 === width;
  if (rows.length === 1 || isColumn || isPicture) return rows.flat();
  throw severalRows(rows);
}

/** The cells of a row, a list of rows or a whole request body. Null is a missing value. */
export function cellsOfJson(json, columns) {
  const value = Array.isArray(json.inputs) ? json.inputs : json;
  const isList =
    Array.isArray(value) && value.length && value.every((row) => row instanceof Object);
  const rows = isList ? value : [value];
  if (rows.every(Array.isArray)) return byPosition(joined(rows, columns), columns);
  if (rows.length > 1) throw severalRows(rows);
  return byName(Object.keys(rows[0]), Object.values(rows[0]), columns);
}

function underHeader([names, ...rows], columns, mayHaveIndex) {
  if (rows.length > 1) throw severalRows(rows);
  // pandas and R print a row's number under no heading. Between commas it could be half a decimal.
  const hasIndex = mayHaveIndex && rows[0].length === names.length + 1 && /^\d+$/.test(rows[0][0]);
  const cells = rows[0].slice(hasIndex ? 1 : 0);
  if (cells.length !== names.length)
    throw new Problem(
      `That row has ${plural(cells.length, "value")} under ${plural(names.length, "name")}.`,
    );
  return byName(names, cells, columns);
}

function cellsOfLines({ lines, cellsOf }, columns) {
  const [separator] = separatorsOf(lines[0]);
  const rows = lines.map((line) => cellsOf(line, separator));
  const known = new Set(columns.map(({ name }) => name && folded(name)));
  const named = (cells) => cells.filter((cell) => known.has(folded(cell))).length;
  const down = (at) => rows.map((row) => row[at]);
  // As pandas prints one row: a name and a value on each line.
  if (rows.every((row) => row.length === 2) && named(down(0)) > named(rows[0]))
    return byName(down(0), down(1), columns);
  if (named(rows[0])) return underHeader(rows, columns, !separator?.test(","));
  if (rows.every((row) => row.length === columns.length)) throw severalRows(rows);
  const bare = lines.map((line) => line.replace(/,$/, ""));
  const isColumn = bare.length === columns.length && !bare.some((line) => line.includes("\t"));
  const parted = bare.map((line) => cellsOf(line, !isColumn && separator));
  return byPosition(joined(parted, columns), columns);
}

/** Commas and spaces both part cells and occur in numbers, so the model's columns decide. */
function cellsOfLine({ lines: [line], cellsOf }, columns) {
  const readings = [...separatorsOf(line), null].map((separator) => cellsOf(line, separator));
  const fits = (cells) =>
    cells.length === columns.length &&
    cells.every((cell, at) => !isNumeric(columns[at]) || isOneNumber(cell));
  const fitting = readings.filter(fits);
  if (fitting.length > 1 && columns.every(isNumeric))
    throw new Problem("That row can be read in two ways. Part its values with semicolons.");
  return byPosition(fitting[0] ?? readings[0], columns);
}

function withDecimalPoints(cells, columns) {
  const isNumber = (cell, at) => isNumeric(columns[at]) && cell !== null && isOneNumber(cell);
  const numbers = cells.filter(isNumber);
  if (!numbers.some(hasDecimalComma)) return cells;
  if (numbers.some((cell) => cell.includes(".")))
    throw new Problem(
      "That row has both points and commas in its numbers. Use decimal points only.",
    );
  return cells.map((cell, at) => (isNumber(cell, at) ? cell.replace(",", ".") : cell));
}

function parsedJson(text) {
  try {
    return /^\s*[[{]/.test(text) ? JSON.parse(text) : null;
  } catch {
    return null; // NumPy prints brackets too, but no commas.
  }
}

export const asText = (cell) =>
  cell === null || typeof cell === "string" ? cell : JSON.stringify(cell);

/** The text for each column's field, or null for a missing value. */
export function readRow(text, columns) {
  const json = parsedJson(text);
  if (json) return cellsOfJson(json, columns).map(asText);
  const table = delimited(text.replace(PANDAS_FOOTER, ""));
  if (!table.lines.length) return byPosition([], columns);
  const cells = (table.lines.length > 1 ? cellsOfLines : cellsOfLine)(table, columns);
  return withDecimalPoints(cells, columns);
}
