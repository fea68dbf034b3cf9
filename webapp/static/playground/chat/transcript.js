// The conversation so far.

import { bound, watch } from "../../store.js";
import { fill, foreign, h } from "../../ui/dom.js";
import { facts } from "../../ui/widgets.js";
import { charge, count } from "../../ui/wording.js";

const PROMISE = "The conversation will appear here as the model writes it.";

const question = ({ role, content }) =>
  h(
    "div.said",
    { dir: "auto", "data-role": role },
    role === "tool" && h("h4", {}, "Tool result"),
    content,
  );

const toolCall = ({ name, arguments: given }) =>
  h("div.tool-call", {}, h("h4", {}, "Calls ", h("code", {}, foreign(name))), h("code", {}, given));

const toolCalls = (calls) => calls.map(toolCall);

function costOf({ charged, isCounting }) {
  if (charged) return charge(charged);
  return isCounting ? "Finding out what it cost…" : "May be charged; the amount is not known";
}

function tally(state) {
  const { ending, usage, fallback } = state;
  const counts = usage && `${count(usage.prompt_tokens)} in, ${count(usage.completion_tokens)} out`;
  return facts(ending, costOf(state), counts, fallback && `Answered by ${fallback}`);
}

/** Text that only grows. Adding to it leaves the reader's selection alone. */
function growing(turn, name) {
  const text = new Text();
  turn.subscribe(() => text.appendData(turn.state[name].slice(text.length)));
  return text;
}

/** It is open for as long as it is all that there is to read. */
function reasoningView(turn) {
  const thoughts = h("div", { dir: "auto" }, growing(turn, "reasoning"));
  const element = h("details.reasoning", {}, h("summary", {}, "Reasoning"), thoughts);
  const select = ({ reasoning, content, calls } = turn.state) => [
    !reasoning,
    !content && !calls.length,
  ];
  watch([turn], select, (hidden, open) => Object.assign(element, { hidden, open }));
  return element;
}

function answerView(turn) {
  const element = h("div.answer", { dir: "auto" }, growing(turn, "content"));
  function draw(isStreaming, isEmpty) {
    element.toggleAttribute("data-streaming", isStreaming);
    element.hidden = isEmpty && !isStreaming;
  }
  watch([turn], () => [!turn.state.ending, !turn.state.content], draw);
  return element;
}

const turnView = (turn) =>
  h(
    "div.turn",
    {},
    turn.state.asked.map(question),
    reasoningView(turn),
    answerView(turn),
    bound(h("div.tool-calls"), [turn], () => turn.state.calls, toolCalls),
    bound(h("div", { role: "status" }), [turn], () => turn.state.ending && turn.state, tally),
  );

export function transcript(chat) {
  const element = h("div.transcript", {
    tabindex: "0",
    role: "group",
    "aria-label": "Conversation",
  });
  const views = new WeakMap();
  let isAtEnd = true;
  const follow = () => isAtEnd && (element.scrollTop = element.scrollHeight);

  function viewOf(turn) {
    if (!views.has(turn)) {
      views.set(turn, turnView(turn));
      turn.subscribe(follow);
    }
    return views.get(turn);
  }
  function draw() {
    const { turns } = chat.state;
    fill(element, turns.length ? turns.map(viewOf) : h("p.placeholder", {}, PROMISE));
    isAtEnd = true;
    follow();
  }
  element.addEventListener("scroll", () => {
    isAtEnd = element.scrollTop + element.clientHeight >= element.scrollHeight - 8;
  });
  chat.subscribe(draw);
  draw();
  return element;
}
