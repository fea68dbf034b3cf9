// The playground's fields, with the bounds that the API description gives them.

import { h } from "./dom.js";
import { field, input, mistake, required, textarea } from "./forms.js";
import { readNumber } from "./numbers.js";
import { boundsOf } from "./schema.js";
import { capitalised, count } from "./wording.js";

/** The field is rewritten, so that the visitor sees how it was read. */
export function numberIn(control, name) {
  const { value, fault } = readNumber(control.value);
  if (fault) throw mistake(control, `“${name}” ${fault}.`);
  if (control.value.includes(",")) control.value = value;
  return value;
}

/** No `maxlength`: that counts UTF-16 units, and cuts a pasted text without a word. */
export function longText(label, { schema }, example, rows) {
  const control = textarea({ rows }, example);
  const counter = h("span");
  const most = schema.maxLength ?? Infinity;
  const length = () => [...control.value].length;
  const tell = () => (counter.textContent = `${count(length())} of ${count(most)} characters`);
  control.addEventListener("input", tell);
  tell();
  function read() {
    if (length() <= most) return required(control, `Write a ${label.toLowerCase()} first.`);
    throw mistake(
      control,
      `That is ${count(length())} characters, and the limit is ${count(most)}.`,
    );
  }
  return { element: field(label, control, counter), read };
}

function choice(label, schema, example) {
  const control = h(
    "select",
    {},
    schema.enum.map((value) => h("option", {}, value)),
  );
  control.value = example ?? schema.default ?? schema.enum[0];
  const read = () => (control.value === schema.default ? undefined : control.value);
  return { element: field(label, control), read };
}

/** Checked here, since the service charges for a request that it finds invalid. */
function boundedNumber(label, schema, example) {
  const control = input({ value: example, placeholder: schema.default ?? "default" });
  function read() {
    if (!control.value.trim()) return undefined;
    const value = numberIn(control, label);
    const kind = schema.type === "integer" ? "a whole number" : "a number";
    const isOfKind = schema.type !== "integer" || Number.isInteger(value);
    if (isOfKind && !(value < schema.minimum || value > schema.maximum)) return value;
    throw mistake(control, `“${label}” must be ${kind}, ${boundsOf(schema)}.`);
  }
  return { element: field(label, control, capitalised(boundsOf(schema))), read };
}

/** A field for each optional setting. `read` gives those that are set. */
export function settings(fields, example) {
  const isSetting = ({ schema }) => schema.enum || ["integer", "number"].includes(schema.type);
  const controls = fields.filter(isSetting).map(({ name, schema }) => {
    const make = schema.enum ? choice : boundedNumber;
    return { name, ...make(capitalised(name.replaceAll("_", " ")), schema, example[name]) };
  });
  function read() {
    const values = controls.map((control) => [control.name, control.read()]);
    return Object.fromEntries(values.filter(([, value]) => value !== undefined));
  }
  return {
    element: h(
      "div.fields.narrow",
      {},
      controls.map((each) => each.element),
    ),
    read,
  };
}
