// The pane in which a model's answer appears.

import { fill, h } from "./dom.js";
import { disclosure } from "./widgets.js";

export function resultPane(promise) {
  const placeholder = h("p.placeholder", {}, promise);
  const [output, footnote, json] = [h("div.output", {}, placeholder), h("p.hint"), h("div")];
  const remark = h("p.unseen", { role: "status" });
  const element = h(
    "div.result",
    { role: "group", "aria-label": "Result" },
    output,
    footnote,
    remark,
  );

  function put(content, reply) {
    const text = () =>
      h("pre.json", { tabindex: "0" }, h("code", {}, JSON.stringify(reply, null, 2)));
    element.removeAttribute("data-stale");
    fill(output, content);
    fill(json, reply && disclosure("Its reply as JSON", text));
  }
  function show(content, reply) {
    put(content, reply);
    // On a phone the pane lies below the form.
    const { top } = output.getBoundingClientRect();
    if (top > innerHeight * 0.7) scrollBy(0, top - innerHeight * 0.4);
  }
  /** If `run` shows nothing, the earlier answer goes: it must not pass for that of this input. */
  async function replaceBy(run) {
    element.setAttribute("data-stale", "");
    [footnote, remark].forEach((each) => fill(each));
    try {
      fill(remark, await run());
    } finally {
      if (element.hasAttribute("data-stale")) put(placeholder);
    }
  }
  return { element, json, show, replaceBy, note: (text) => fill(footnote, text) };
}
