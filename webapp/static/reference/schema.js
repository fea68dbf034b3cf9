// Reading the OpenAPI description.

import { count, plural } from "../ui/wording.js";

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

function range(least, most, unit) {
  const amount = (number) => (unit ? plural(number, unit) : count(number));
  // Larger numbers have been rounded on their way here.
  const [hasLeast, hasMost] = [least, most].map(
    (each) => Math.abs(each) <= Number.MAX_SAFE_INTEGER,
  );
  if (!hasMost) return hasLeast ? `at least ${amount(least)}` : "";
  if (unit && most === 0) return "must be empty";
  if (!hasLeast) return `at most ${amount(most)}`;
  return least === most ? `exactly ${amount(most)}` : `${count(least)} to ${amount(most)}`;
}

export const boundsOf = (schema) =>
  range(schema.minimum, schema.maximum) ||
  range(schema.minLength, schema.maxLength, "character") ||
  range(schema.minItems, schema.maxItems, "item");

/** Those of each form, and of a list's items. */
export function allBoundsOf(spec, choices) {
  const phrases = choices.flatMap((schema) => {
    const items = schema.items ? allBoundsOf(spec, choicesOf(spec, schema.items)) : [];
    const [own, each] = [boundsOf(schema), items.join(" or ")];
    const phrase = [own, each && `each ${each}`].filter(Boolean).join(", ");
    return (
      phrase && (choices.length > 1 && schema.type === "array" ? `as a list, ${phrase}` : phrase)
    );
  });
  return [...new Set(phrases.filter(Boolean))];
}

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
