// The reference: every operation in the OpenAPI description.

import { BASE } from "./api.js";
import { h, prose } from "./dom.js";
import { examples } from "./examples.js";
import { boundsOf, choicesOf, fieldsOf, jsonOf, typeName } from "./schema.js";
import { disclosure, folded } from "./widgets.js";
import { plural, sentence } from "./wording.js";

const GROUPS = ["Models", "Keys", "Service"];
const LONGEST_DESCRIPTION = 600;
const MAX_FIELDS_IN_VIEW = 10;

function nestedFields(spec, choices, inRequest) {
  const inner = (each) => (each.items ? choicesOf(spec, each.items).flatMap(inner) : [each]);
  const object = choices.flatMap(inner).find((each) => each.properties);
  if (!object) return null;
  const size = plural(Object.keys(object.properties).length, "field");
  return disclosure(size, () => fieldList(spec, object, inRequest));
}

function fieldItem(spec, { name, choices, schema, required }, inRequest) {
  const { description = "", default: fallback = null } = schema;
  const notes = [
    description,
    // A description with figures in it has given the bounds already.
    !/\d/.test(description) && boundsOf(schema),
    inRequest && fallback !== null && `default \`${JSON.stringify(fallback)}\``,
  ];
  const isJustOptional = (each) => inRequest && each.type === "null" && choices.length > 1;
  return h(
    "li",
    {},
    h("code.name", {}, name),
    h(
      "span.type",
      {},
      typeName(
        spec,
        choices.filter((each) => !isJustOptional(each)),
      ),
    ),
    inRequest && required && h("span.required", {}, "required"),
    h("p.muted", {}, prose(notes.filter(Boolean).map(sentence).join(" "))),
    nestedFields(spec, choices, inRequest),
  );
}

function fieldList(spec, object, inRequest = false) {
  const list = (fields) =>
    h(
      "ul.schema",
      {},
      fields.map((each) => fieldItem(spec, each, inRequest)),
    );
  return folded(fieldsOf(spec, object), MAX_FIELDS_IN_VIEW, list);
}

const pairs = (entries) =>
  h(
    "dl.pairs",
    {},
    entries.map(([term, meaning]) => [h("dt", {}, term), h("dd", {}, meaning)]),
  );

function reply(spec, status, { content = {}, headers = {} }) {
  const forms = Object.entries(content).map(([media, { schema }]) => {
    const [{ description }] = choicesOf(spec, schema);
    const type = media !== "application/json" && [h("code", {}, media), " "];
    return [h("p.muted", {}, type, prose(description ?? "")), fieldList(spec, schema)];
  });
  const named = Object.entries(headers).map(([name, { description }]) => [name, description]);
  return [h("h4", {}, `Reply ${status}`), forms, disclosure("Reply headers", () => pairs(named))];
}

function credentials(spec, security) {
  const names = security.flatMap(Object.keys);
  if (!names.length) return h("p.muted", {}, "Needs no key.");
  const opening = names.length < security.length ? "May carry" : "Needs";
  const { description } = spec.components.securitySchemes[names[0]];
  return h("p.muted", {}, prose(`${opening} an \`Authorization: Bearer\` header. ${description}`));
}

function details(spec, { method, path, operation }) {
  const { description = "", requestBody, responses, security } = operation;
  const [[status, success], ...failures] = Object.entries(responses);
  const codes = failures.map(([failure, { description: names }]) => [failure, names]);
  // A model with hundreds of features names them all.
  const isLong = description.length > LONGEST_DESCRIPTION;
  const text = h(
    "div.explanation",
    {},
    h(isLong ? "p.long" : "p", { tabindex: isLong && "0" }, prose(description)),
    credentials(spec, security),
    requestBody && h("h4", {}, "Request body"),
    requestBody && fieldList(spec, jsonOf(requestBody).schema, true),
    reply(spec, status, success),
    disclosure("Error codes", () => pairs(codes)),
  );
  const parameter = operation.parameters?.find((each) => each.in === "path");
  const target = parameter ? path.replace(`{${parameter.name}}`, parameter.example) : path;
  return [text, examples(method, target, operation).element];
}

function entry(spec, described) {
  const { method, path, operation } = described;
  const summary = [
    h("span.method", { "data-method": method }, method),
    h("code", {}, path),
    h("span.muted", {}, operation.summary),
  ];
  const element = disclosure(summary, () => details(spec, described));
  return Object.assign(element, { id: operation.operationId, className: "operation" });
}

export function reference({ spec }) {
  const all = Object.entries(spec.paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => {
      return { method: method.toUpperCase(), path, operation };
    }),
  );
  const tags = new Set([...GROUPS, ...all.map(({ operation }) => operation.tags[0])]);
  const groups = [...tags].map((tag) => {
    const members = all.filter(({ operation }) => operation.tags[0] === tag);
    const entries = members.map((each) => entry(spec, each));
    return members.length > 0 && [h("h3.group", {}, tag), h("div.card.flush", {}, entries)];
  });
  const isPublic = !spec.paths["/openapi.json"].get.security.length;
  const source = isPublic
    ? h("a", { href: `${BASE}/openapi.json` }, "openapi.json")
    : "openapi.json";
  const conventions =
    "Requests and replies are JSON. An error has a `code` and a `message`, and `Retry-After` " +
    "gives the seconds to wait where waiting helps. All of this is drawn from ";
  return [h("p.muted", {}, prose(conventions), source, "."), groups];
}
