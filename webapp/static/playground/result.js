// The pane in which a model's answer appears.

import { leftFor } from "../key/quotas.js";
import { credentialForModels, key, keyStatus } from "../key/state.js";
import { bound, isSame, watch } from "../store.js";
import { fill, h } from "../ui/dom.js";
import { warning } from "../ui/notices.js";
import { disclosure, facts, jsonBlock } from "../ui/widgets.js";
import { charge, count, plural } from "../ui/wording.js";

const STALE = "This result is for earlier input: the form has changed since.";

/** For calls that count against no key of the visitor's own. */
function leftByHeader(header) {
  const left = (policy) => header?.match(`"${policy}";r=(\\d+)`)?.[1];
  const [minute, day] = [left("minute"), left("day")];
  return [
    minute && `${plural(Number(minute), "request")} this minute`,
    day && `${count(Number(day))} today`,
  ].filter(Boolean);
}

function whatIsLeft(model, { state: { stopper, rateLimit } }) {
  if (!stopper) return "";
  const own = keyStatus() === "approved" ? leftFor(model, key.state.me) : [];
  const parts = own.length ? own : leftByHeader(rateLimit);
  const isShared = key.state.secret && !credentialForModels();
  const opening = isShared ? "Sent without your key. Left for all callers without one" : "Left";
  return parts.length ? `${opening}: ${parts.join(", ")}` : "";
}

export function resultPane(model, request, output) {
  const footnote = bound(h("p.hint.left"), [request, key], () => whatIsLeft(model, request));
  const element = h("div.result", { role: "group", "aria-label": "Result" }, output, footnote);
  const showRunning = (isRunning) => element.toggleAttribute("data-running", isRunning);
  watch([request], () => [request.state.isRunning], showRunning);
  return element;
}

/** On a phone the pane lies below the form. */
function bringIntoView(element) {
  const { top } = element.getBoundingClientRect();
  if (top > innerHeight * 0.7) scrollBy(0, top - innerHeight * 0.4);
}

/**
 * The request's answer, or until there is one the `promise` of it. `draw(reply, body)` gives its
 * `content`, and a `remark` for screen readers.
 */
export function answerView(request, promise, draw) {
  const [staleness, spoken] = [
    h("div.problems", { role: "status" }),
    h("p.unseen", { role: "status" }),
  ];
  const output = h("div.output");
  function show(answer) {
    const { content, remark } = answer ? draw(answer.reply, answer.body) : {};
    const cost = answer?.charged && facts(charge(answer.charged));
    fill(output, content ?? h("p.placeholder", {}, promise), cost);
    fill(spoken, remark);
    if (answer) bringIntoView(output);
  }
  function isStale() {
    const { answer, draft } = request.state;
    return Boolean(answer) && !isSame(answer.body, draft.body);
  }
  function mark(stale) {
    output.toggleAttribute("data-stale", stale);
    fill(staleness, stale && warning(STALE));
  }
  watch([request], () => [request.state.answer], show);
  watch([request], () => [isStale()], mark);
  return [staleness, output, spoken];
}

export function replyAsJson(request) {
  const view = (reply) => disclosure("Its reply as JSON", () => jsonBlock(reply));
  return bound(h("div"), [request], () => request.state.answer?.reply, view);
}
