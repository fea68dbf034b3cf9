// The fields of a body, with their types and bounds.

import { service } from "../service.js";
import { h, prose } from "../ui/dom.js";
import { disclosure, folded } from "../ui/widgets.js";
import { plural, sentence } from "../ui/wording.js";
import { allBoundsOf, choicesOf, fieldsOf, typeName } from "./schema.js";

const MAX_FIELDS_IN_VIEW = 10;

/** The objects among the forms, also inside lists. */
const objectsIn = (choices) =>
  choices.flatMap((each) => {
    if (each.items) return objectsIn(choicesOf(service.spec, each.items));
    return each.properties ? [each] : [];
  });

/** Its tag, where a field tells it from the other forms, and otherwise its first field. */
function nameOf({ properties }) {
  const { type, kind = type } = properties;
  return kind?.enum?.join(", ") ?? Object.keys(properties)[0];
}

function nestedFields(choices, inRequest) {
  const objects = objectsIn(choices);
  return objects.map((object) => {
    const size = plural(Object.keys(object.properties).length, "field");
    const summary = objects.length > 1 ? `${nameOf(object)}: ${size}` : size;
    return disclosure(summary, () => fieldList(object, inRequest));
  });
}

function fieldItem({ name, choices, schema, required }, inRequest) {
  const { description, default: fallback = null } = schema;
  const isJustOptional = (each) => inRequest && each.type === "null" && choices.length > 1;
  const forms = choices.filter((each) => !isJustOptional(each));
  const notes = [
    description,
    ...allBoundsOf(service.spec, forms),
    inRequest && fallback !== null && `default \`${JSON.stringify(fallback)}\``,
  ];
  return h(
    "li",
    {},
    h("code.name", {}, name),
    h("span.type", {}, typeName(service.spec, forms)),
    inRequest && required && h("span.required", {}, "required"),
    h("p.muted", {}, prose(notes.filter(Boolean).map(sentence).join(" "))),
    nestedFields(choices, inRequest),
  );
}

/** A body may have several forms. The first is the usual one. */
export function fieldList(schema, inRequest = false) {
  const [usual, ...others] = choicesOf(service.spec, schema);
  const list = (fields) =>
    h(
      "ul.schema",
      {},
      fields.map((each) => fieldItem(each, inRequest)),
    );
  const other = (object) =>
    disclosure(`Or another form: ${nameOf(object)}`, () => fieldList(object, inRequest));
  return [
    folded(fieldsOf(service.spec, usual), MAX_FIELDS_IN_VIEW, list),
    objectsIn(others).map(other),
  ];
}
