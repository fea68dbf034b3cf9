// A text model's panel.

import { h } from "../../ui/dom.js";
import { field, input, required } from "../../ui/forms.js";
import { longText, settings } from "../inputs.js";
import { answerView } from "../result.js";
import { palette } from "./palette.js";
import { readingView } from "./reading.js";

const PROMISE = "Your text will appear here, highlighted by label, with its scores.";

export function panel(model, { fields, example, request }) {
  const text = longText("Text", {
    name: "text",
    most: model.limits.max_characters,
    rows: 10,
    value: example.text,
    ifEmpty: "Write a text first.",
  });
  const target =
    model.target && input({ value: example.target, dir: "auto", "data-field": "target" });
  const windowing = settings(fields, example);
  const colours = palette();

  const read = () => ({
    text: text.read(),
    ...(target && { target: required(target, "Name a target: a word or phrase from the text.") }),
    ...windowing.read(),
  });
  const draw = (reading, body) => ({
    content: readingView(body.text, reading, colours),
    remark: `Labels: ${reading.labels.join(", ") || "none"}.`,
  });
  return {
    inputs: [
      text.element,
      target &&
        field("Target", target, "Only windows that mention this word or phrase are scored."),
      h("details", {}, h("summary", {}, "Window settings"), windowing.element),
    ],
    verb: "Analyse",
    read,
    output: answerView(request, PROMISE, draw),
  };
}
