// A classifier's bench: a field for each feature, and a bar for each class.

import { bodyOf } from "./api.js";
import { bars } from "./bars.js";
import { fill, foreign, h } from "./dom.js";
import { field, input, mistake, textarea } from "./forms.js";
import { numberIn } from "./inputs.js";
import { isOneNumber, readRow, valuesOf } from "./numbers.js";
import { count, percent, plural } from "./wording.js";

// More fields than this are folded away, so that nobody has to tab through them all.
const MOST_FIELDS_IN_VIEW = 16;
const MOST_BARS_IN_VIEW = 7;

function rowPaster(model, controls) {
  const box = textarea({ rows: 2, spellcheck: "false" });
  const invitation = "Values parted by commas, tabs or spaces, or JSON.";
  const report = h("span", { role: "status" }, invitation);
  let fault = null;
  function spread() {
    fault = null;
    try {
      const cells = box.value.trim() ? readRow(box.value, model.width, model.features) : [];
      cells.forEach((cell, index) => (controls[index].value = cell));
      fill(report, cells.length ? `Filled ${plural(cells.length, "field")}.` : invitation);
    } catch (problem) {
      fault = problem.message;
      fill(report, fault);
    }
  }
  function take(text) {
    box.value = text;
    spread();
  }
  /** A row that could not be read must not leave the older values to be sent in its place. */
  function check() {
    if (fault) throw mistake(box, fault);
  }
  box.addEventListener("input", spread);
  return { element: field("Paste a row", box, report), take, check };
}

export function bench(model, { example }) {
  const { width, features, classes } = model;
  const names = features ?? Array.from({ length: width }, (_, index) => `Feature ${index + 1}`);
  const values = valuesOf(example.inputs[0], features);
  const controls = names.map((_, index) => input({ value: String(values[index]) }));
  const paster = rowPaster(model, controls);

  function onpaste(event) {
    const text = event.clipboardData.getData("text");
    if (isOneNumber(text)) return;
    event.preventDefault();
    paster.take(text);
  }
  const grid = h(
    "div.fields.features",
    { onpaste, oninput: () => paster.take("") },
    names.map((name, index) => field(foreign(name), controls[index])),
  );
  const folded = () => h("details.many", {}, h("summary", {}, `All ${count(width)} features`), grid);

  function read() {
    paster.check();
    return { inputs: [controls.map((control, index) => numberIn(control, names[index]))] };
  }
  async function run(body, { post, show }) {
    const { predictions, probabilities } = await bodyOf(await post(model.path, body));
    const scores = classes.map((label, index) => {
      const colour = index === predictions[0] ? undefined : "var(--other)";
      return { label, score: probabilities[0][index], colour };
    });
    const { label, score } = scores[predictions[0]];
    show(
      h("div", {}, h("h4", {}, "Prediction"), h("p.verdict", {}, foreign(label))),
      bars(scores, MOST_BARS_IN_VIEW),
    );
    return `Predicted ${label}, ${percent(score)}.`;
  }
  return {
    inputs: width > MOST_FIELDS_IN_VIEW ? [paster.element, folded()] : [grid, paster.element],
    verb: "Predict",
    promise: `The probabilities of ${plural(classes.length, "class", "classes")} will appear here.`,
    read,
    run,
  };
}
