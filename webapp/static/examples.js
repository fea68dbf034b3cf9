// The panel that shows a request in each language. All panels follow one choice of language.

import { BASE } from "./api.js";
import { fill, h, marked } from "./dom.js";
import { jsonOf } from "./schema.js";
import { change, session, watch } from "./session.js";
import { LANGUAGES } from "./snippets.js";
import { copyButton, tabs } from "./widgets.js";

const STRING = /("(?:[^"\\\n]|\\.)*"|'[^'"\n]*')/;

function secretFor(security) {
  const schemes = security.map((choice) => Object.keys(choice)[0]);
  if (schemes.includes("metricsToken")) return { variable: "DOORKEEP_METRICS_TOKEN" };
  // An empty choice stands for calling without credentials.
  if (!schemes.length || (schemes.includes(undefined) && !session.key)) return undefined;
  const source = session.keyInExamples ? { value: session.key } : { variable: "DOORKEEP_KEY" };
  return { ...source, isUnusual: /[^\w.~+/=-]/.test(session.key) };
}

/** `show(body)` puts another request body in place of the description's own. */
export function examples(method, path, operation) {
  let body = jsonOf(operation.requestBody)?.example;
  const success = Object.entries(operation.responses).find(([status]) => status < 300)[1];
  const noun = operation.security.some((choice) => "apiKey" in choice) ? "key" : "token";
  const [code, steps] = [h("code"), h("p")];
  const panel = h("pre", { tabindex: "0" }, code);
  const names = LANGUAGES.map(({ name }) => name);
  const { list, mark } = tabs("Language", names, panel, (language) => change({ language }));
  const onchange = () => change({ keyInExamples: reveal.checked });
  const reveal = h("input", { type: "checkbox", onchange });
  const offer = h("label", {}, reveal, `Put my ${noun} in the examples`);

  function draw() {
    const { write, setUp, needs } = LANGUAGES[session.language];
    const secret = secretFor(operation.security);
    const repliesInJson = Boolean(jsonOf(success)) && !body?.stream;
    const text = write({ method, url: BASE + path, body, secret, repliesInJson });
    // Drawing the same text again would drop the reader's selection.
    if (text !== code.textContent) fill(code, marked(text, STRING, "span.string"));
    const first = [needs, secret?.variable && setUp(secret.variable)].filter(Boolean);
    fill(
      steps,
      first.map((step, index) => [index ? " and " : "First ", h("code", {}, step)]),
    );
    reveal.checked = session.keyInExamples;
    offer.hidden = !session.key || !secret || secret.variable === "DOORKEEP_METRICS_TOKEN";
    foot.hidden = offer.hidden && !first.length;
    mark(session.language);
  }
  function show(another) {
    body = another;
    draw();
  }
  const foot = h("div.foot", {}, steps, offer);
  watch(draw);
  const head = h("div.head", {}, list, copyButton(code));
  return { element: h("div.examples", {}, head, panel, foot), show };
}
