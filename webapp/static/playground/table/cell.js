// The field for one column: typed or chosen from a list, with a way to say that it is missing.

import { fill, foreign, h, newId } from "../../ui/dom.js";
import { input, mistake } from "../../ui/forms.js";
import { numberInput, signButton } from "../inputs.js";
import { readNumber } from "../numbers.js";

const WORD_FOR_MISSING = /^(na|n\/a|#n\/a|<na>|nan|null|none|\?)$/i;
const OTHER = "other";

function readBoolean(text) {
  if (/^(true|t|yes|y|1)$/i.test(text.trim())) return { value: true };
  if (/^(false|f|no|n|0)$/i.test(text.trim())) return { value: false };
  return { fault: "must be true or false" };
}

const readString = (text) => (text ? { value: text } : { fault: "needs a value" });

const READERS = { number: readNumber, boolean: readBoolean, string: readString };

/** `place` is what the service calls the cell. */
export function cellField({ type, nullable }, name, place) {
  const readText = READERS[type];
  const typed = (type === "number" ? numberInput : input)({ id: newId(), dir: "auto" });
  const list = h("select", { id: newId(), oninput: onChoice });
  const missing = h("input", { type: "checkbox", "aria-label": `${name} is missing` });
  const label = h("label", {}, foreign(name));
  const entry = h("div.entry", {}, typed, type === "number" && signButton(typed, name));
  let categories = [];

  const isTyped = () => !categories.length || list.value === OTHER;
  const control = () => (isTyped() ? typed : list);

  function draw() {
    const hasList = categories.length > 0;
    entry.hidden = !isTyped();
    label.htmlFor = (hasList ? list : typed).id;
    typed.ariaLabel = hasList ? `Another ${name}` : null;
    typed.placeholder = missing.checked ? "missing" : "";
    list.options[0].text = missing.checked ? "missing" : "Choose…";
    [typed, list].forEach((each) => delete each.dataset.field);
    control().dataset.field = place;
  }
  function onChoice() {
    missing.checked = false;
    draw();
  }
  /** Null is a missing value. */
  function set(text) {
    const at = categories.indexOf(readText(text ?? "").value);
    // Text such as "NA" or "None" can be a value, unless the column's values are known.
    const mayMeanMissing = at < 0 && (type !== "string" || categories.length > 0);
    const isGap = !text || (mayMeanMissing && WORD_FOR_MISSING.test(text));
    missing.checked = nullable && isGap;
    typed.value = missing.checked || at >= 0 ? "" : (text ?? "");
    list.value = at >= 0 ? at : typed.value && OTHER;
    draw();
  }
  const text = () => (isTyped() ? typed.value : String(categories[list.value] ?? ""));

  /** What has been entered stays, whether the list comes or goes. */
  function offer(values) {
    const [before, wasMissing] = [text(), missing.checked];
    categories = type === "boolean" ? [true, false] : (values ?? []);
    const options = categories.map((value, at) => h("option", { value: at }, String(value)));
    fill(list, h("option", { value: "" }), options, h("option", { value: OTHER }, "Another…"));
    // A model may have hundreds of columns, and browsers are slow over idle controls.
    if (categories.length) entry.before(list);
    else list.remove();
    set(before);
    missing.checked = wasMissing;
    draw();
  }
  function read() {
    if (missing.checked) return null;
    if (!isTyped() && list.value) return categories[list.value];
    const { value, fault } = isTyped() ? readText(typed.value) : { fault: "needs a value" };
    if (!fault) return value;
    const wayOut = nullable && !text() ? ", or a tick at “Missing”" : "";
    throw mistake(control(), `“${name}” ${fault}${wayOut}.`);
  }
  typed.addEventListener("input", onChoice);
  missing.addEventListener("input", () => (missing.checked ? set(null) : draw()));
  const head = h("div.head", {}, label, nullable && h("label.missing", {}, missing, "Missing"));
  const element = h("div.field.cell", {}, head, entry);
  offer();
  return { element, set, offer, read };
}
