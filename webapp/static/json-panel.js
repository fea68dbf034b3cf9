// The panel of a model that has no form of its own: its request and its reply, as JSON.

import { bodyOf } from "./api.js";
import { h } from "./dom.js";
import { field, mistake, textarea } from "./forms.js";

const indented = (value) => JSON.stringify(value, null, 2);

export function panel(model, { example }) {
  const control = textarea({ rows: 12, spellcheck: "false", dir: "ltr" }, indented(example));

  function read() {
    let body;
    try {
      body = JSON.parse(control.value);
    } catch {
      throw mistake(control, "That is not valid JSON.");
    }
    if (body?.constructor !== Object) throw mistake(control, "The request must be a JSON object.");
    return body;
  }
  async function run(body, { post, show }) {
    const reply = await bodyOf(await post(model.path, body));
    show([h("h3", {}, "Reply"), h("pre.json", { tabindex: "0" }, h("code", {}, indented(reply)))]);
    return "The reply has arrived.";
  }
  return {
    inputs: [field("Request", control, "JSON. The Reference, below, lists its fields.")],
    verb: "Send",
    promise: "The reply will appear here.",
    read,
    run,
  };
}
