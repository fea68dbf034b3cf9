// The playground's fields, with the bounds that the API description gives them.

import { boundsOf } from "../reference/schema.js";
import { h } from "../ui/dom.js";
import { announceEdit, field, input, mistake, required, textarea } from "../ui/forms.js";
import { capitalised, count, labelOf } from "../ui/wording.js";
import { readNumber } from "./numbers.js";

/** Once it is left, a field that could be misread shows how it was read. */
export function numberInput(attributes) {
  function onchange() {
    const { value, fault } = readNumber(control.value);
    if (!fault && /[,\s]/.test(control.value)) control.value = value;
  }
  const control = input({ inputmode: "decimal", onchange, ...attributes });
  return control;
}

/** The number pad of an iPhone has no minus. Only touch screens get this. */
export function signButton(control, name) {
  if (!matchMedia("(pointer: coarse)").matches) return null;
  function onclick() {
    control.value = control.value.replace(/^[-−]?/, (sign) => (sign ? "" : "-"));
    announceEdit(control);
    control.focus();
  }
  const attributes = { type: "button", onclick, "aria-label": `Change the sign of ${name}` };
  return h("button.sign", attributes, "±");
}

/** No `maxlength`: that counts UTF-16 units, and cuts a pasted text without a word. */
export function longText(label, { name, most = Infinity, rows, value, ifEmpty }) {
  const control = textarea({ rows, "data-field": name }, value);
  const counter = h("span");
  const length = () => [...control.value].length;
  const tell = () => (counter.textContent = `${count(length())} of ${count(most)} characters`);
  control.addEventListener("input", tell);
  tell();
  function read() {
    if (length() <= most) return required(control, ifEmpty);
    const excess = `That is ${count(length())} characters, and the limit is ${count(most)}.`;
    throw mistake(control, excess);
  }
  return { element: field(label, control, most < Infinity && counter), control, read };
}

function choice(label, { name, schema }, example) {
  const fallback = schema.default ?? "";
  const options = schema.enum.map((value) => h("option", {}, value));
  const unset = !fallback && h("option", { value: "" }, "default");
  const control = h("select", { "data-field": name }, unset, options);
  control.value = example ?? fallback;
  const read = () => (control.value === fallback ? undefined : control.value);
  return { element: field(label, control), read };
}

/** Checked here, since the service charges for a request that it finds invalid. */
function boundedNumber(label, { name, schema }, example) {
  const isWhole = schema.type === "integer";
  const control = numberInput({
    value: example,
    placeholder: schema.default ?? "default",
    inputmode: isWhole ? "numeric" : "decimal",
    "data-field": name,
  });
  function read() {
    if (!control.value.trim()) return undefined;
    const { value, fault } = readNumber(control.value);
    if (fault) throw mistake(control, `“${label}” ${fault}.`);
    const isOfKind = !isWhole || Number.isInteger(value);
    if (isOfKind && !(value < schema.minimum || value > schema.maximum)) return value;
    const kind = isWhole ? "a whole number" : "a number";
    throw mistake(control, `“${label}” must be ${kind}, ${boundsOf(schema)}.`);
  }
  return { element: field(label, control, capitalised(boundsOf(schema))), read };
}

/** A field for each optional setting. `read` gives those that are set. */
export function settings(fields, example) {
  const isSetting = ({ schema }) => schema.enum || ["integer", "number"].includes(schema.type);
  const controls = fields.filter(isSetting).map((each) => {
    const make = each.schema.enum ? choice : boundedNumber;
    return { name: each.name, ...make(labelOf(each.name), each, example[each.name]) };
  });
  function read() {
    const values = controls.map((control) => [control.name, control.read()]);
    return Object.fromEntries(values.filter(([, value]) => value !== undefined));
  }
  const elements = controls.map((each) => each.element);
  return { element: h("div.fields.narrow", {}, elements), read };
}
