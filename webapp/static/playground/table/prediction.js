// A table model's reply: a number, or a class and the probability of each.

import { foreign, h } from "../../ui/dom.js";
import { warning } from "../../ui/notices.js";
import { percent } from "../../ui/wording.js";
import { bars } from "../bars.js";

const MAX_BARS_IN_VIEW = 7;

/** Six digits, but all of those before the point. The exact value is its tooltip. */
function rounded(number) {
  const size = Math.abs(number);
  if (size >= 1e15 || (size > 0 && size < 1e-4)) return number.toPrecision(6);
  const digits = size >= 1e5 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 6 };
  return number.toLocaleString("en-US", digits);
}

function unseenWarning(unseen, names) {
  const list = unseen.map(
    ({ feature }) => `“${typeof feature === "number" ? names[feature] : feature}”`,
  );
  return warning(`The model never saw this value of ${list.join(", ")}, and treats it as unknown.`);
}

export function predictionView({ classes }, names, reply) {
  const {
    predictions: [prediction],
    labels,
    probabilities,
    unseen,
  } = reply;
  const verdict = labels ? labels[0] : rounded(prediction);
  const scores = probabilities?.[0].map((score, index) => {
    const colour = index === prediction ? undefined : "var(--other)";
    return { label: classes[index], score, colour };
  });
  const shown = h("p.verdict", { title: !labels && String(prediction) }, foreign(verdict));
  return {
    content: [
      h("div", {}, h("h3", {}, "Prediction"), shown),
      scores && bars(scores, MAX_BARS_IN_VIEW),
      unseen && unseenWarning(unseen, names),
    ],
    remark: `Predicted ${verdict}${scores ? `, ${percent(scores[prediction].score)}` : ""}.`,
  };
}
