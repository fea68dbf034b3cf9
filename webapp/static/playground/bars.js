// Scores as bars, the highest first.

import { foreign, h } from "../ui/dom.js";
import { bar, folded } from "../ui/widgets.js";
import { percent } from "../ui/wording.js";

function list(scores) {
  const items = scores.map(({ label, score, colour }) =>
    h(
      "li",
      { "--colour": colour },
      h("span.label", {}, foreign(label)),
      bar(score),
      h("span.figure", { title: String(score) }, percent(score)),
    ),
  );
  return h("ol.bars", {}, items);
}

/** `scores` are { label, score, colour }. Past the first `most`, they are folded away. */
export const bars = (scores, most) =>
  folded(
    scores.toSorted((a, b) => b.score - a.score),
    most,
    list,
  );
