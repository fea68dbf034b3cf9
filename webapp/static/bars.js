// Scores as bars, the highest first.

import { foreign, h } from "./dom.js";
import { bar, disclosure } from "./widgets.js";
import { count, percent } from "./wording.js";

export const highestFirst = (scores) => scores.toSorted((a, b) => b.score - a.score);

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
export function bars(scores, most) {
  const ranked = highestFirst(scores);
  if (ranked.length <= most + 1) return list(ranked);
  const rest = ranked.slice(most);
  return [list(ranked.slice(0, most)), disclosure(`${count(rest.length)} more`, () => list(rest))];
}
