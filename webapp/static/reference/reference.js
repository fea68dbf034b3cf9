// The reference: every operation in the OpenAPI description, and the rules that they share.

import { BASE } from "../api.js";
import { service } from "../service.js";
import { h, prose } from "../ui/dom.js";
import { disclosure } from "../ui/widgets.js";
import { examples } from "./examples.js";
import { fieldList } from "./fields.js";
import { errorList, operationLimits, pairs, serviceLimits } from "./rules.js";
import { choicesOf, jsonOf } from "./schema.js";

const GROUPS = ["Models", "Keys", "Service"];
const LONGEST_DESCRIPTION = 600;

function reply(status, { content = {}, headers = {} }) {
  const forms = Object.entries(content).map(([media, { schema }]) => {
    const [{ description }] = choicesOf(service.spec, schema);
    const type = media !== "application/json" && [h("code", {}, media), " "];
    return [h("p.muted", {}, type, prose(description ?? "")), fieldList(schema)];
  });
  const named = Object.entries(headers).map(([name, { description }]) => [
    name,
    prose(description),
  ]);
  return [h("h4", {}, `Reply ${status}`), forms, disclosure("Reply headers", () => pairs(named))];
}

function requestHeaders({ parameters = [] }) {
  const headers = parameters.filter((each) => each.in === "header");
  const named = headers.map(({ name, description }) => [name, prose(description)]);
  return named.length > 0 && disclosure("Optional request headers", () => pairs(named));
}

function credentials(security) {
  const names = security.flatMap(Object.keys);
  if (!names.length) return h("p.muted", {}, "Needs no key.");
  const opening = names.length < security.length ? "May carry" : "Needs";
  const { description } = service.spec.components.securitySchemes[names[0]];
  return h("p.muted", {}, prose(`${opening} an \`Authorization: Bearer\` header. ${description}`));
}

function details({ method, path, operation }) {
  const { description = "", requestBody, responses, security, parameters = [] } = operation;
  // A model with hundreds of features names them all.
  const isLong = description.length > LONGEST_DESCRIPTION;
  const text = h(
    "div.explanation",
    {},
    h(isLong ? "p.long" : "p", { tabindex: isLong && "0" }, prose(description)),
    credentials(security),
    requestBody && h("h4", {}, "Request body"),
    requestBody && fieldList(jsonOf(requestBody).schema, true),
    requestHeaders(operation),
    operationLimits(operation),
    reply(...Object.entries(responses)[0]),
    disclosure("Error codes", () => errorList([operation])),
  );
  const parameter = parameters.find((each) => each.in === "path");
  const target = parameter ? path.replace(`{${parameter.name}}`, parameter.example) : path;
  return [text, examples(method, target, operation)];
}

/** On a phone, a long path wraps before a slash. */
const breakable = (path) => path.split(/(?=\/)/).map((part) => [part, h("wbr")]);

function entry(described) {
  const { method, path, operation } = described;
  const summary = [
    h("span.method", { "data-method": method }, method),
    h("code", {}, breakable(path)),
    h("span.muted", {}, operation.summary),
  ];
  const element = disclosure(summary, () => details(described));
  return Object.assign(element, { id: operation.operationId, className: "entry operation" });
}

function topic(id, name, about, content) {
  const element = disclosure([h("strong", {}, name), h("span.muted", {}, about)], content);
  return Object.assign(element, { id, className: "entry topic" });
}

const group = (name, entries) =>
  entries.length > 0 && [h("h3.group", {}, name), h("div.card.flush", {}, entries)];

export function reference() {
  const { paths } = service.spec;
  const all = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => {
      return { method: method.toUpperCase(), path, operation };
    }),
  );
  const operations = all.map(({ operation }) => operation);
  const tags = new Set([...GROUPS, ...operations.map(({ tags: [tag] }) => tag)]);
  const tagged = (tag) => all.filter(({ operation }) => operation.tags[0] === tag);
  const isPublic = !paths["/openapi.json"].get.security.length;
  const source = isPublic
    ? h("a", { href: `${BASE}/openapi.json` }, "openapi.json")
    : "openapi.json";
  const errors = () => h("div.explanation", {}, errorList([paths["/health"].get, ...operations]));
  return [
    h("p.muted", {}, "Requests and replies are JSON. All of this is drawn from ", source, "."),
    [...tags].map((tag) => group(tag, tagged(tag).map(entry))),
    group("On every route", [
      topic(
        "limits",
        "Quotas and limits",
        "Days are UTC. The owner can change a key's.",
        serviceLimits,
      ),
      topic("errors", "Errors", "What each code means, and what to do", errors),
    ]),
  ];
}
