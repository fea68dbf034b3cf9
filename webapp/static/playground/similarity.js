// An embedding model's panel: how alike a few texts are, pair by pair.

import { foreign, h } from "../ui/dom.js";
import { warning } from "../ui/notices.js";
import { facts, table } from "../ui/widgets.js";
import { plural } from "../ui/wording.js";
import { answerView } from "./result.js";
import { textList } from "./text-list.js";

// A larger table does not fit a phone.
const MAX_TEXTS = 6;
const PROMISE = "How alike each pair of texts is will appear here.";

const dot = (one, other) => one.reduce((sum, value, at) => sum + value * other[at], 0);
const cosine = (one, other) => dot(one, other) / Math.sqrt(dot(one, one) * dot(other, other)) || 0;
const numbered = (indexes) => indexes.map((index) => index + 1).join(", ");

function closestPair(scores) {
  const pairs = scores.flatMap((row, one) =>
    row.slice(0, one).map((score, other) => ({ pair: [other, one], score })),
  );
  return pairs.toSorted((a, b) => b.score - a.score)[0] ?? { pair: [0, 0], score: 1 };
}

function matrix(texts, scores, pair) {
  const cell = (one, other) => {
    const isClosest = pair.includes(one) && pair.includes(other);
    const attributes = {
      "--share": String(Math.max(scores[one][other], 0)),
      "data-best": isClosest,
    };
    return one === other ? "" : h("span.score", attributes, scores[one][other].toFixed(2));
  };
  const name = (text, at) =>
    h("span.excerpt", { title: text }, h("strong", {}, at + 1), " ", foreign(text));
  const rows = texts.map((text, one) => [
    name(text, one),
    ...texts.map((_, other) => cell(one, other)),
  ]);
  return h("div.matrix", {}, table(["Text", ...texts.map((_, at) => at + 1)], rows));
}

function similarityView({ data, truncated, windowed }, { input: texts }) {
  const vectors = data.toSorted((a, b) => a.index - b.index).map(({ embedding }) => embedding);
  const scores = vectors.map((one) => vectors.map((other) => cosine(one, other)));
  const { pair, score } = closestPair(scores);
  const verdict = `Texts ${pair[0] + 1} and ${pair[1] + 1}`;
  const isOnePair = texts.length <= 2;
  const [heading, headline] = isOnePair
    ? ["Similarity", score.toFixed(2)]
    : ["Most alike", verdict];
  return {
    content: [
      h("div", {}, h("h3", {}, heading), h("p.verdict", {}, headline)),
      !isOnePair && matrix(texts, scores, pair),
      truncated && warning(`Too long for the model, and cut short: text ${numbered(truncated)}.`),
      facts(
        "Cosine similarity, from −1 to 1",
        plural(vectors[0].length, "dimension"),
        windowed && `Averaged over windows: text ${numbered(windowed)}`,
      ),
    ],
    remark: `${heading}: ${headline}.`,
  };
}

export function panel(model, { example, request }) {
  const most = Math.min(MAX_TEXTS, model.limits.max_inputs);
  const texts = textList("Text", { name: "input", texts: [example.input].flat(), most });
  return {
    path: "/v1/embeddings",
    inputs: texts.element,
    verb: "Compare",
    read: () => ({ model: model.id, input: texts.read() }),
    output: answerView(request, PROMISE, similarityView),
  };
}
