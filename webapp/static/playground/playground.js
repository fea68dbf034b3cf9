// The playground: a tab for each model, and what running any kind of model has in common.
//
// Each kind's module exports `panel(model, { fields, example, request })`, which gives:
//   inputs   the form's fields
//   verb     its button's label
//   read()   the request's body; it throws a `Problem` if the form is not ready
//   output   the element that draws what `request` holds
// and, where it needs them:
//   path       where the body goes, if not to the model's own path
//   run(body)  in place of one POST whose reply becomes the request's `answer`
//   preview()  the body to show as code, if that is not always what `read` gives
//   buttons    further ones

import { Problem } from "../api.js";
import { examples } from "../reference/examples.js";
import { fieldsOf, jsonOf } from "../reference/schema.js";
import { operationAt, service } from "../service.js";
import { watch } from "../store.js";
import { h } from "../ui/dom.js";
import { actions, button, formOf, submit } from "../ui/forms.js";
import { disclosure, tabs } from "../ui/widgets.js";
import { capitalised } from "../ui/wording.js";
import { modelRequest } from "./request.js";
import { replyAsJson, resultPane } from "./result.js";

const KINDS = new Map([
  ["classifier", { name: "Classifier", module: "./table/panel.js" }],
  ["regressor", { name: "Regressor", module: "./table/panel.js" }],
  ["text", { name: "Text", module: "./text/panel.js" }],
  ["llm", { name: "Language model", module: "./chat/panel.js" }],
  ["embedding", { name: "Embeddings", module: "./similarity.js" }],
  ["reranker", { name: "Reranker", module: "./reranking.js" }],
]);
const kindOf = ({ kind }) => KINDS.get(kind) ?? { name: capitalised(kind), module: "./json.js" };

function draftOf({ read, preview = read }) {
  try {
    return { body: preview() };
  } catch (problem) {
    if (!(problem instanceof Problem)) throw problem;
    return { problem };
  }
}

function stopButton(request) {
  const element = button("Stop", () => request.state.stopper.abort(), ".stop");
  function draw(isRunning) {
    if (document.activeElement === element) element.form.querySelector("[type=submit]").focus();
    element.hidden = !isRunning;
  }
  watch([request], () => [request.state.isRunning], draw);
  return element;
}

function modelCard(model, makePanel) {
  const { schema, example = {} } = jsonOf(operationAt(model.path).requestBody);
  const request = modelRequest(model);
  const panel = makePanel(model, { fields: fieldsOf(service.spec, schema), example, request });
  const { path = model.path, run = postOnce } = panel;
  const operation = operationAt(path);

  async function postOnce(body) {
    const exchange = await request.post(path, body);
    request.change({ answer: { body, reply: await exchange.json(), charged: exchange.charged } });
  }
  const readDraft = () => request.change({ draft: draftOf(panel) });
  function onSubmit() {
    readDraft();
    request.submit(() => run(panel.read()));
  }
  const route = h("a", { href: `#${operation.operationId}` }, h("code", {}, `POST ${path}`));
  const controls = actions(submit(panel.verb), stopButton(request), panel.buttons, route);
  const form = formOf(request, onSubmit, [panel.inputs, controls]);
  form.addEventListener("input", readDraft);
  readDraft();
  return h(
    "div.card.flush",
    {},
    h("div.panel", { "data-kind": model.kind }, form, resultPane(model, request, panel.output)),
    disclosure("This request as code", () => examples("POST", path, operation, request)),
    replyAsJson(request),
  );
}

export async function playground() {
  const { models } = service;
  const modules = await Promise.all(models.map((model) => import(kindOf(model).module)));
  const tabPanel = h("div");
  const cards = [];
  function choose(index) {
    // Made on first use and then kept, with whatever was typed or is still streaming.
    cards[index] ??= tabPanel.appendChild(modelCard(models[index], modules[index].panel));
    cards.forEach((card, at) => (card.hidden = at !== index));
    mark(index);
  }
  const label = (model) => [h("strong", {}, model.id), " ", h("small", {}, kindOf(model).name)];
  const { list, mark } = tabs("Model", models.map(label), tabPanel, choose);
  list.classList.add("models");
  choose(0);
  return [list, tabPanel];
}
