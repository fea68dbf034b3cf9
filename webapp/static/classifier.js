// A classifier's panel: a field for each feature, and a bar for each class.

import { bodyOf } from "./api.js";
import { bars } from "./bars.js";
import { foreign, h } from "./dom.js";
import { field, input } from "./forms.js";
import { numberIn } from "./inputs.js";
import { valuesOf } from "./numbers.js";
import { rowPaster } from "./paster.js";
import { count, percent, plural } from "./wording.js";

// More fields than this are folded away, so that nobody has to tab through them all.
const MAX_FIELDS_IN_VIEW = 16;
const MAX_BARS_IN_VIEW = 7;

export function panel(model, { example }) {
  const { width, features, classes } = model;
  const names = features ?? Array.from({ length: width }, (_, index) => `Feature ${index + 1}`);
  const values = valuesOf(example.inputs[0], features);
  const controls = names.map((_, index) => input({ value: String(values[index]) }));
  const isWide = width > MAX_FIELDS_IN_VIEW;
  const paster = rowPaster(model, controls, isWide ? 4 : 1);

  const grid = h(
    "div.fields.features",
    { onpaste: paster.onFieldPaste, oninput: paster.onFieldInput },
    names.map((name, index) => field(foreign(name), controls[index])),
  );
  const folded = () =>
    h("details.many", {}, h("summary", {}, `All ${count(width)} features`), grid);

  function read() {
    paster.check();
    return { inputs: [controls.map((control, index) => numberIn(control, names[index]))] };
  }
  async function run(body, { post, show }) {
    const reply = await bodyOf(await post(model.path, body));
    const { predictions, probabilities } = reply;
    const scores = classes.map((label, index) => {
      const colour = index === predictions[0] ? undefined : "var(--other)";
      return { label, score: probabilities[0][index], colour };
    });
    const { label, score } = scores[predictions[0]];
    const verdict = h("div", {}, h("h3", {}, "Prediction"), h("p.verdict", {}, foreign(label)));
    show([verdict, bars(scores, MAX_BARS_IN_VIEW)], reply);
    return `Predicted ${label}, ${percent(score)}.`;
  }
  return {
    inputs: isWide ? [paster.element, folded()] : [grid, paster.element],
    verb: "Predict",
    promise: `The probabilities of ${plural(classes.length, "class", "classes")} will appear here.`,
    read,
    run,
  };
}
