// The playground: a tab for each model, and what running any kind of model has in common.
//
// Each kind's module exports `bench(model, { fields, example })`, which gives the form's `inputs`,
// its `verb`, a `promise` of what will appear, `read()` for the request body, and
// `run(body, { post, show })`, which returns a remark for screen readers.

import { Problem, send } from "./api.js";
import { fill, h } from "./dom.js";
import { examples } from "./examples.js";
import { actions, form, submit } from "./forms.js";
import { fieldsOf, jsonOf } from "./schema.js";
import { refreshStanding, session } from "./session.js";
import { disclosure, tabs } from "./widgets.js";
import { count } from "./wording.js";

const KINDS = { classifier: "Classifier", text: "Text", llm: "Language model" };

function callsLeft(response) {
  const left = (policy) => response.headers.get("RateLimit")?.match(`"${policy}";r=(\\d+)`)?.[1];
  const spans = [["minute", "this minute"], ["day", "today"]].filter(([policy]) => left(policy));
  const figures = spans.map(([policy, when]) => `${count(Number(left(policy)))} ${when}`);
  return figures.length > 0 && `Requests left: ${figures.join(", ")}`;
}

function workbench({ spec, mode }, model, kind) {
  const operation = spec.paths[model.path].post;
  const { schema, example = {} } = jsonOf(operation.requestBody);
  const bench = kind.bench(model, { fields: fieldsOf(spec, schema), example });
  const awaiting = () => h("p.placeholder", {}, bench.promise);
  const [output, footnote] = [h("div.output", {}, awaiting()), h("p.hint")];
  const remark = h("p.unseen", { role: "status" });
  const code = examples("POST", model.path, operation);

  async function post(path, body, signal) {
    const response = await send(path, { key: session.key, body, signal });
    fill(footnote, callsLeft(response));
    return response;
  }
  async function run() {
    const body = bench.read();
    code.show(body);
    if (mode === "keys" && !session.key) {
      throw new Problem("This needs a key. Add yours under “Your key”, above.");
    }
    // An earlier result must never pass for that of this input.
    const earlier = output.firstChild;
    result.toggleAttribute("data-stale", true);
    [footnote, remark].forEach((each) => fill(each));
    const show = (...content) => {
      result.toggleAttribute("data-stale", false);
      fill(output, content);
      if (output.getBoundingClientRect().top > innerHeight * 0.8) output.scrollIntoView({ block: "nearest" });
    };
    try {
      fill(remark, await bench.run(body, { post, show }));
    } finally {
      if (output.firstChild === earlier) show(awaiting());
      if (mode !== "token") refreshStanding();
    }
  }
  const result = h("div.result", { role: "group", "aria-label": "Result" }, output, footnote, remark);
  const route = h("a", { href: `#${operation.operationId}` }, h("code", {}, `POST ${model.path}`));
  return h(
    "div.card.flush",
    { "data-kind": model.kind },
    h("div.bench", {}, form(run, bench.inputs, actions(submit(bench.verb), bench.stop, route)), result),
    disclosure("This request as code", () => code.element),
  );
}

export async function playground(service) {
  const { models } = service;
  const kinds = await Promise.all(models.map(({ kind }) => import(`./${kind}.js`)));
  const panel = h("div");
  const benches = [];
  function choose(index) {
    // Made on first use and then kept, with whatever was typed or is still streaming.
    benches[index] ??= panel.appendChild(workbench(service, models[index], kinds[index]));
    benches.forEach((bench, at) => (bench.hidden = at !== index));
    mark(index);
  }
  const labels = models.map(({ id, kind }) => [h("strong", {}, id), " ", h("small", {}, KINDS[kind])]);
  const { list, mark } = tabs("Model", labels, panel, choose);
  list.classList.add("models");
  choose(0);
  return [list, panel];
}
