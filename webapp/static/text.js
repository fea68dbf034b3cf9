// A text model's panel.

import { bodyOf } from "./api.js";
import { h } from "./dom.js";
import { field, input, required } from "./forms.js";
import { longText, settings } from "./inputs.js";
import { readingView } from "./reading.js";

export function panel(model, { fields, example }) {
  const named = (name) => fields.find((each) => each.name === name);
  const text = longText("Text", named("text"), example.text ?? "", 10);
  const target = named("target") && input({ value: example.target, dir: "auto" });
  const windowing = settings(fields, example);

  const read = () => ({
    text: text.read(),
    ...(target && { target: required(target, "Name a target: a word or phrase from the text.") }),
    ...windowing.read(),
  });
  async function run(body, { post, show }) {
    const reading = await bodyOf(await post(model.path, body));
    show(readingView(body.text, reading), reading);
    return `Labels: ${reading.labels.join(", ") || "none"}.`;
  }
  return {
    inputs: [
      text.element,
      target &&
        field("Target", target, "Only windows that mention this word or phrase are scored."),
      h("details", {}, h("summary", {}, "Window settings"), windowing.element),
    ],
    verb: "Analyse",
    promise: "Your text will appear here, highlighted by label, with a chart of its scores.",
    read,
    run,
  };
}
