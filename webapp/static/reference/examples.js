// The panel that shows a request in each language. All panels follow one choice of language.

import { BASE } from "../api.js";
import { asListed, credentialForModels, key } from "../key/state.js";
import { service } from "../service.js";
import { store, watch } from "../store.js";
import { fill, h, marked } from "../ui/dom.js";
import { warning } from "../ui/notices.js";
import { copyButton, tabs } from "../ui/widgets.js";
import { jsonOf } from "./schema.js";
import { LANGUAGES } from "./snippets.js";

const STRING = /("(?:[^"\\\n]|\\.)*"|'[^'"\n]*')/;
const METRICS_TOKEN = "DOORKEEP_METRICS_TOKEN";

const choice = store({ language: LANGUAGES[0].name });

function secretFor(security) {
  const { secret, isInExamples } = key.state;
  const schemes = security.map((each) => Object.keys(each)[0]);
  if (schemes.includes("metricsToken")) return { variable: METRICS_TOKEN };
  // An empty choice stands for calling without credentials.
  if (!schemes.length || (schemes.includes(undefined) && !credentialForModels())) return undefined;
  const source = isInExamples ? { value: secret } : { variable: "DOORKEEP_KEY" };
  return { ...source, isUnusual: /[^\w.~+/=-]/.test(secret) };
}

function keyOffer(security) {
  const noun = security.some((each) => "apiKey" in each) ? "key" : "token";
  const onchange = () => key.change({ isInExamples: box.checked });
  const box = h("input", { type: "checkbox", onchange });
  const element = h("label", {}, box, `Put my ${noun} in the examples`);
  function draw(isInExamples, hasKey, secret) {
    box.checked = isInExamples;
    element.hidden = !hasKey || !secret || secret.variable === METRICS_TOKEN;
  }
  const select = () => [key.state.isInExamples, Boolean(key.state.secret), secretFor(security)];
  watch([key], select, draw);
  return element;
}

/** The public description has blanks for categories, which a model may refuse. A key knows some. */
function exampleOf(path, operation) {
  const body = jsonOf(operation.requestBody)?.example;
  const model = service.models.find((each) => each.path === path && each.columns);
  if (!model) return body;
  const { columns } = asListed(model);
  function filled(cell, { categories } = {}) {
    const isBlank = !cell && cell !== null && categories?.length && !categories.includes(cell);
    return isBlank ? categories[0] : cell;
  }
  const named = ([name, cell]) => [name, filled(cell, columns[model.features.indexOf(name)])];
  const filledRow = (row) =>
    Array.isArray(row)
      ? row.map((cell, at) => filled(cell, columns[at]))
      : Object.fromEntries(Object.entries(row).map(named));
  return { ...body, inputs: body.inputs.map(filledRow) };
}

/** It follows the `draft` of a playground's `request`, or else shows the description's example. */
export function examples(method, path, operation, request) {
  const success = Object.entries(operation.responses).find(([status]) => status < 300)[1];
  const languages = LANGUAGES.filter(({ paths }) => paths?.includes(path) ?? true);
  const names = languages.map(({ name }) => name);
  const [code, steps, obstacle] = [h("code"), h("p"), h("div.obstacle")];
  const panel = h("pre", { tabindex: "0" }, code);
  const { list, mark } = tabs("Language", names, panel, (at) =>
    choice.change({ language: names[at] }),
  );

  function draw(language, secret, body, problem) {
    // Both clients are Python packages.
    const at = names.indexOf(names.includes(language) ? language : "Python");
    const { write, setUp, needs } = languages[at];
    const repliesInJson = Boolean(jsonOf(success)) && !body?.stream;
    const text = problem ? "" : write({ method, base: BASE, path, body, secret, repliesInJson });
    fill(code, marked(text, STRING, "span.string"));
    panel.hidden = Boolean(problem);
    fill(obstacle, problem && warning(`There is no request to copy yet. ${problem}`));
    const first = [needs, secret?.variable && setUp(secret.variable)].filter(Boolean);
    fill(
      steps,
      first.map((step, index) => [index ? " and " : "First ", h("code", {}, step)]),
    );
    mark(at);
  }
  function select() {
    const { body, problem } = request?.state.draft ?? { body: exampleOf(path, operation) };
    return [choice.state.language, secretFor(operation.security), body, problem?.message];
  }
  watch([choice, key, request].filter(Boolean), select, draw);
  const foot = h("div.foot", {}, steps, keyOffer(operation.security));
  return h("div.examples", {}, h("div.head", {}, list, copyButton(code)), obstacle, panel, foot);
}
