// Filling a classifier's fields from a whole row, pasted into its own box or into any field.

import { h } from "./dom.js";
import { field, mistake, textarea } from "./forms.js";
import { isOneNumber, readRow } from "./numbers.js";
import { plural } from "./wording.js";

const INVITATION = "From a spreadsheet, a CSV file or JSON.";
const ONE_OR_TWO = "That could be one number or two. Use a decimal point, or paste the row here.";

export function rowPaster({ width, features }, controls, rows) {
  const box = textarea({ rows, spellcheck: "false", oninput: spread });
  const report = h("span", { role: "status" }, INVITATION);

  function tell(message, isFault = false) {
    if (report.textContent !== message) report.textContent = message;
    report.classList.toggle("fault", isFault);
  }
  function spread() {
    if (!box.value.trim()) return tell(INVITATION);
    try {
      readRow(box.value, width, features).forEach((cell, index) => (controls[index].value = cell));
      tell(`Filled ${plural(width, "field")}.`);
    } catch (problem) {
      tell(problem.message, true);
    }
  }
  function take(text) {
    box.value = text;
    spread();
  }
  function onFieldPaste(event) {
    const text = event.clipboardData.getData("text");
    const isAmbiguous = width === 2 && text.includes(",");
    if (isOneNumber(text) && !isAmbiguous) return;
    event.preventDefault();
    if (isOneNumber(text)) tell(ONE_OR_TWO, true);
    else take(text);
  }
  /** A row that could not be read must not leave the older values to be sent in its place. */
  function check() {
    if (report.matches(".fault")) throw mistake(box, report.textContent);
  }
  const element = field("Paste a row", box, report);
  return { element, onFieldPaste, onFieldInput: () => take(""), check };
}
