// The playground: a tab for each model, and what running any kind of model has in common.
//
// Each kind's module exports `panel(model, { fields, example })`, which gives the form's `inputs`,
// its `verb`, a `promise` of what will appear, `read()` for the request body, and
// `run(body, { post, show })`, which returns a remark for screen readers.

import { Problem, send } from "./api.js";
import { h } from "./dom.js";
import { examples } from "./examples.js";
import { actions, form, submit } from "./forms.js";
import { resultPane } from "./result.js";
import { fieldsOf, jsonOf } from "./schema.js";
import { refreshKeyStatus, session, watch } from "./session.js";
import { disclosure, tabs } from "./widgets.js";
import { capitalised, count } from "./wording.js";

// The kinds that have a module of their own, with their names.
const KINDS = new Map([
  ["classifier", "Classifier"],
  ["text", "Text"],
  ["llm", "Language model"],
]);
const NO_KEY = "This needs a key. Add yours under “Your key”, above.";

function callsLeft(response) {
  const left = (policy) => response.headers.get("RateLimit")?.match(`"${policy}";r=(\\d+)`)?.[1];
  const spans = [
    ["minute", "this minute"],
    ["day", "today"],
  ].filter(([policy]) => left(policy));
  const figures = spans.map(([policy, when]) => `${count(Number(left(policy)))} ${when}`);
  return figures.length > 0 && `Requests left: ${figures.join(", ")}`;
}

/** A notice that the key is missing or pending goes once that is no longer so. */
function dropOutdatedNotices(element) {
  watch(() => {
    const outdated = [
      session.key && "key_missing",
      session.me?.status === "approved" && "key_pending",
    ];
    for (const code of outdated.filter(Boolean))
      element.querySelector(`[data-code=${code}]`)?.remove();
  });
}

function modelCard({ spec, mode }, model, kind) {
  const operation = spec.paths[model.path].post;
  const { schema, example = {} } = jsonOf(operation.requestBody);
  const panel = kind.panel(model, { fields: fieldsOf(spec, schema), example });
  const result = resultPane(panel.promise);
  const code = examples("POST", model.path, operation);

  async function post(path, body, signal) {
    const response = await send(path, { key: session.key, body, signal });
    result.note(callsLeft(response));
    return response;
  }
  function readAndShowAsCode() {
    const body = panel.read();
    code.show(body);
    return body;
  }
  async function run() {
    const body = readAndShowAsCode();
    if (mode === "keys" && !session.key) throw new Problem(NO_KEY, { code: "key_missing" });
    try {
      return await panel.run(body, { post, show: result.show });
    } finally {
      if (mode !== "token") refreshKeyStatus();
    }
  }
  const route = h("a", { href: `#${operation.operationId}` }, h("code", {}, `POST ${model.path}`));
  const controls = actions(submit(panel.verb), panel.stop, route);
  const inputs = form(() => result.replaceBy(run), panel.inputs, controls);
  inputs.addEventListener("focusout", () => {
    try {
      readAndShowAsCode();
    } catch (error) {
      // A half-filled form is nobody's mistake until it is sent.
      if (!(error instanceof Problem)) throw error;
    }
  });
  dropOutdatedNotices(inputs);
  return h(
    "div.card.flush",
    {},
    h("div.panel", {}, inputs, result.element),
    disclosure("This request as code", () => code.element),
    result.json,
  );
}

function moduleOf({ kind, columns, has_probabilities }) {
  const isNumber = ({ type, ignored }) => type === "number" && !ignored;
  if (columns && !(has_probabilities && columns.every(isNumber))) return "typed-rows";
  return KINDS.has(kind) ? kind : "json-panel";
}

export async function playground(service) {
  const { models } = service;
  const kinds = await Promise.all(models.map((model) => import(`./${moduleOf(model)}.js`)));
  const tabPanel = h("div");
  const cards = [];
  function choose(index) {
    // Made on first use and then kept, with whatever was typed or is still streaming.
    cards[index] ??= tabPanel.appendChild(modelCard(service, models[index], kinds[index]));
    cards.forEach((card, at) => (card.hidden = at !== index));
    mark(index);
  }
  const labels = models.map(({ id, kind }) => [
    h("strong", {}, id),
    " ",
    h("small", {}, KINDS.get(kind) ?? capitalised(kind)),
  ]);
  const { list, mark } = tabs("Model", labels, tabPanel, choose);
  list.classList.add("models");
  choose(0);
  return [list, tabPanel];
}
