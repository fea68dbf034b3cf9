// A reranker's panel: passages in the order of how well they answer a query.

import { h } from "../ui/dom.js";
import { bar } from "../ui/widgets.js";
import { percent } from "../ui/wording.js";
import { longText } from "./inputs.js";
import { answerView } from "./result.js";
import { textList } from "./text-list.js";

const MAX_PASSAGES = 20;
const PROMISE = "The passages will appear here, the most relevant first.";

/** Of a passage that was scored in windows, the best one is marked. Places count code points. */
function withBestWindow(text, { start = 0, end }) {
  const characters = [...text];
  const part = (from, to) => characters.slice(from, to).join("");
  if (part(start, end).trim() === text.trim()) return text;
  return [part(0, start), h("mark", {}, part(start, end)), part(end)];
}

function rankedPassage(documents, result, rank) {
  const { index, relevance_score: score, truncated } = result;
  return h(
    "li",
    { "data-best": rank === 0, "--colour": rank > 0 && "var(--other)" },
    h(
      "div.head",
      {},
      h("strong", {}, `Passage ${index + 1}`),
      rank === 0 && h("span.badge", { "data-tone": "good" }, "Best"),
      truncated && h("span.badge", { "data-tone": "warn" }, "Cut short"),
      h("span.figure", { title: String(score) }, percent(score)),
    ),
    bar(score),
    h("p", { dir: "auto", tabindex: "0" }, withBestWindow(documents[index], result)),
  );
}

const rankingView = ({ results }, { documents }) => ({
  content: [
    h("h3", {}, "Most relevant first"),
    h(
      "ol.ranking",
      {},
      results.map((result, rank) => rankedPassage(documents, result, rank)),
    ),
  ],
  remark: `Passage ${results[0].index + 1} is the most relevant.`,
});

export function panel(model, { example, request }) {
  const ifEmpty = "Write a query first.";
  const query = longText("Query", { name: "query", rows: 1, value: example.query, ifEmpty });
  const passages = textList("Passage", {
    name: "documents",
    texts: example.documents.map((each) => each.text ?? each),
    most: Math.min(MAX_PASSAGES, model.limits.max_inputs),
  });
  return {
    inputs: [query.element, passages.element],
    verb: "Rank",
    read: () => ({ query: query.read(), documents: passages.read() }),
    output: answerView(request, PROMISE, rankingView),
  };
}
