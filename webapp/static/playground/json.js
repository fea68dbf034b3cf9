// The panel of a model that has no form of its own: its request and its reply, as JSON.

import { h } from "../ui/dom.js";
import { field, jsonIn, mistake, textarea } from "../ui/forms.js";
import { jsonBlock } from "../ui/widgets.js";
import { answerView } from "./result.js";

const replyView = (reply) => ({
  content: [h("h3", {}, "Reply"), jsonBlock(reply)],
  remark: "The reply has arrived.",
});

export function panel(model, { example, request }) {
  const attributes = { rows: 12, spellcheck: "false", dir: "ltr" };
  const control = textarea(attributes, JSON.stringify(example, null, 2));

  function read() {
    const body = jsonIn(control);
    if (body?.constructor !== Object) throw mistake(control, "The request must be a JSON object.");
    return body;
  }
  return {
    inputs: field("Request", control, "JSON. The Reference, below, lists its fields."),
    verb: "Send",
    read,
    output: answerView(request, "The reply will appear here.", replyView),
  };
}
