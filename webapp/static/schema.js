// Reading the OpenAPI description.

import { count } from "./wording.js";

export const jsonOf = (holder) => holder?.content?.["application/json"];

/** The forms that a schema allows, with references followed. */
export function choicesOf(spec, schema = {}) {
  const { $ref, anyOf, oneOf, ...own } = schema;
  const inner = $ref ? [spec.components.schemas[$ref.split("/").pop()]] : (anyOf ?? oneOf);
  if (!inner) return [schema];
  return inner.flatMap((each) => choicesOf(spec, each)).map((each) => ({ ...each, ...own }));
}

/** An object's fields. Each `schema` is the first form that is not null. */
export function fieldsOf(spec, object) {
  const [{ properties = {}, required = [] }] = choicesOf(spec, object);
  const needed = new Set(required);
  return Object.entries(properties).map(([name, property]) => {
    const choices = choicesOf(spec, property);
    const schema = choices.find((each) => each.type !== "null") ?? choices[0];
    return { name, choices, schema, required: needed.has(name) };
  });
}

function range(least, most, unit = "") {
  if (least === undefined && most === undefined) return "";
  if (least === most) return `exactly ${count(most)}${unit}`;
  if (most === undefined) return `at least ${count(least)}${unit}`;
  if (least === undefined) return `at most ${count(most)}${unit}`;
  return `${count(least)} to ${count(most)}${unit}`;
}

export const boundsOf = (schema) =>
  range(schema.minimum, schema.maximum) ||
  range(schema.minLength, schema.maxLength, " characters") ||
  range(schema.minItems, schema.maxItems, " items");

export function typeName(spec, choices) {
  const names = choices.flatMap((schema) => {
    const values = schema.enum ?? ("const" in schema ? [schema.const] : null);
    if (values) return values.map((value) => JSON.stringify(value));
    if (schema.type !== "array") return schema.type ?? "any";
    const item = typeName(spec, choicesOf(spec, schema.items || {}));
    return item.includes(" | ") ? `(${item})[]` : `${item}[]`;
  });
  return [...new Set(names)].join(" | ");
}
