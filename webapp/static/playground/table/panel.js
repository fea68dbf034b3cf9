// A classifier's or a regressor's panel: a field for each column that the model uses.

import { asListed, key } from "../../key/state.js";
import { service } from "../../service.js";
import { watch } from "../../store.js";
import { h } from "../../ui/dom.js";
import { count, plural } from "../../ui/wording.js";
import { answerView } from "../result.js";
import { cellField } from "./cell.js";
import { rowPaster } from "./paster.js";
import { predictionView } from "./prediction.js";
import { asText, cellsOfJson } from "./rows.js";

// More fields than this are folded away, so that nobody has to tab through them all.
const MAX_FIELDS_IN_VIEW = 16;

function promiseOf({ classes, has_probabilities: hasProbabilities }) {
  if (!classes) return "The predicted number will appear here.";
  if (!hasProbabilities) return "The predicted class will appear here.";
  return `The probabilities of ${plural(classes.length, "class", "classes")} will appear here.`;
}

/** Without a real example the description has zeros and blanks, which are like no real row. */
function fillFrom(example, columns, cells) {
  const row = cellsOfJson({ inputs: example.inputs.slice(0, 1) }, columns);
  if (row.some(Boolean)) row.forEach((cell, at) => cells[at]?.set(asText(cell)));
}

function offerCategories(model, cells) {
  const hint = h(
    "p.hint",
    {},
    "With an approved key, the model's categories are offered as lists.",
  );
  function offer(columns) {
    cells.forEach((cell, at) => cell?.offer(columns[at].categories));
    const hasText = columns.some(({ type, ignored }) => type === "string" && !ignored);
    hint.hidden = !hasText || service.mode === "token" || Boolean(key.state.models);
  }
  watch([key], () => [asListed(model).columns, Boolean(key.state.models)], offer);
  return hint;
}

export function panel(model, { example, request }) {
  const { columns, features } = model;
  const names = features ?? columns.map((_, at) => `Feature ${at + 1}`);
  const cells = columns.map((column, at) => {
    const place = `inputs[0]${features ? `.${column.name}` : `[${at}]`}`;
    return column.ignored ? null : cellField(column, names[at], place);
  });
  const fields = cells.filter(Boolean).map(({ element }) => element);
  const isWide = fields.length > MAX_FIELDS_IN_VIEW;
  const paster = rowPaster(columns, cells, isWide ? 4 : 1);
  const listeners = { onpaste: paster.onFieldPaste, oninput: paster.onFieldInput };
  const grid = h("div.fields.features", listeners, fields);
  const hint = offerCategories(model, cells);
  fillFrom(example, columns, cells);

  // A list of numbers is short, and mixed values read better by name.
  const isNamed = features && columns.some(({ type, ignored }) => ignored || type !== "number");
  function read() {
    paster.check();
    const values = cells.map((cell) => cell && cell.read());
    const pairs = () => names.map((name, at) => [name, values[at]]).filter((_, at) => cells[at]);
    return { inputs: [isNamed ? Object.fromEntries(pairs()) : values] };
  }
  const summary = h("summary", {}, `All ${count(fields.length)} features`);
  return {
    inputs: isWide
      ? [paster.element, h("details.many", {}, summary, grid), hint]
      : [grid, hint, paster.element],
    verb: "Predict",
    read,
    output: answerView(request, promiseOf(model), (reply) => predictionView(model, names, reply)),
  };
}
