// Limits, prices and errors, as the service states them.

import { service } from "../service.js";
import { foreign, h, prose } from "../ui/dom.js";
import { jsonBlock } from "../ui/widgets.js";
import { count, duration, exactMoney, plural, size } from "../ui/wording.js";
import { jsonOf } from "./schema.js";

export const pairs = (entries, classes = "") =>
  h(
    `dl.pairs${classes}`,
    {},
    entries.map(([term, meaning]) => [h("dt", {}, term), h("dd", {}, meaning)]),
  );

function amount({ name, value }) {
  if (name.endsWith("_bytes")) return value ? size(value) : "not accepted";
  if (!name.endsWith("_ms")) return count(value);
  // A limit is never rounded up.
  return value % 60_000 ? plural(value / 1000, "second") : duration(value / 1000);
}

export const limitList = (limits) =>
  pairs(
    limits.map((limit) => [limit.title, amount(limit)]),
    ".limits",
  );

export const serviceLimits = () =>
  Object.entries(service.spec["x-limits"]).map(([heading, limits]) =>
    h("div", {}, h("h4", {}, heading), limitList(limits)),
  );

const PRICED = {
  request: "Price of a request",
  input: "Price of a million input tokens",
  cached_input: "Price of a million cached input tokens",
  output: "Price of a million output tokens",
};

function pricesOf(name) {
  const price = service.models.find(({ id }) => id === name)?.price;
  const row = ([unit, each]) => [PRICED[unit], exactMoney(each)];
  return price && pairs(Object.entries(price).map(row), ".limits");
}

/** Each model's, under its name where the path reaches several. */
export function operationLimits({ "x-limits": byModel = {} }) {
  const entries = Object.entries(byModel);
  return entries.map(([name, limits]) => [
    h("h4", {}, entries.length > 1 ? ["Limits of ", foreign(name)] : "Limits"),
    limitList(limits),
    pricesOf(name),
  ]);
}

/** Each error that the operations can give, once: its status, code, meaning and envelope. */
function errorsOf(operations) {
  const all = operations.flatMap(({ responses }) =>
    Object.entries(responses).flatMap(([status, response]) =>
      Object.entries(jsonOf(response)?.examples ?? {}).map(([code, { $ref }]) => {
        const { description, value } = service.spec.components.examples[$ref.split("/").pop()];
        return { status, code, description, value };
      }),
    ),
  );
  const byCode = Map.groupBy(all, ({ code }) => code);
  return [...byCode.values()].map(([first]) => first).sort((a, b) => a.status - b.status);
}

/** The envelope that is shown is that of the first operation. */
export function errorList(operations) {
  const item = ({ status, code, description }) =>
    h(
      "li",
      {},
      h("span.type", {}, status),
      h("code.name", {}, code),
      h("p.muted", {}, prose(description)),
    );
  return [
    h("p.muted", {}, prose("Branch on `code`. The `message` gives the place and the rule:")),
    jsonBlock(errorsOf(operations.slice(0, 1))[0].value),
    h("ul.schema.errors", {}, errorsOf(operations).map(item)),
  ];
}
