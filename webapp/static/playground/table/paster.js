// Filling a table model's fields from a whole row, pasted into its own box or into any field.

import { h } from "../../ui/dom.js";
import { announceEdit, field, mistake, textarea } from "../../ui/forms.js";
import { plural } from "../../ui/wording.js";
import { isOneNumber } from "../numbers.js";
import { readRow } from "./rows.js";

const INVITATION = "From a spreadsheet, a CSV file or JSON, with its header or without.";
const ONE_OR_MORE =
  "That could be one number or a whole row. Type the number, or paste the row here.";

const failureOf = (action) => {
  try {
    action();
  } catch (problem) {
    return problem;
  }
};

/** `cells` has the field of each column, or null where the model ignores it. */
export function rowPaster(columns, cells, rows) {
  const box = textarea({ rows, spellcheck: "false", oninput: spread });
  const report = h("span", { role: "status" }, INVITATION);
  let refusal = null;

  function tell(message, isFault = false) {
    if (report.textContent !== message) report.textContent = message;
    report.classList.toggle("fault", isFault);
  }
  function refuse(message) {
    refusal = message;
    tell(message, true);
  }
  /** Marks each field that cannot be sent, and gives the first one's problem. */
  function markFaults(fields) {
    box.form.querySelectorAll("[aria-invalid]").forEach((each) => (each.ariaInvalid = null));
    const faults = fields.map(({ read }) => failureOf(read)).filter(Boolean);
    faults.forEach(({ control }) => (control.ariaInvalid = "true"));
    return faults[0];
  }
  function spread() {
    refusal = null;
    if (!box.value.trim()) return tell(INVITATION);
    const problem = failureOf(() =>
      readRow(box.value, columns).forEach((text, at) => cells[at]?.set(text)),
    );
    if (problem) return refuse(problem.message);
    const fields = cells.filter(Boolean);
    const [filled, fault] = [`Filled ${plural(fields.length, "field")}`, markFaults(fields)];
    tell(fault ? `${filled}, but ${fault.message}` : `${filled}.`, Boolean(fault));
  }
  function onFieldPaste(event) {
    const text = event.clipboardData.getData("text");
    const isRow = columns.length > 1 && !failureOf(() => readRow(text, columns));
    const isForNumber = event.target.inputMode === "decimal";
    const isOneText = !text.trim().includes("\t") && !(isRow && text.trim().includes("\n"));
    if (isForNumber ? isOneNumber(text) && !isRow : isOneText) return;
    event.preventDefault();
    if (isOneNumber(text)) refuse(ONE_OR_MORE);
    else box.value = text;
    announceEdit(isOneNumber(text) ? box.form : box);
  }
  function onFieldInput() {
    box.value = "";
    spread();
  }
  /** A row that could not be read must not leave the older values to be sent in its place. */
  function check() {
    if (refusal) throw mistake(box, refusal);
  }
  return { element: field("Paste a row", box, report), onFieldPaste, onFieldInput, check };
}
