// The conversation so far.

import { watch } from "../../store.js";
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

function costOf({ charged, isCounting }) {
  if (charged) return charge(charged);
  return isCounting ? "Finding out what it cost…" : "May be charged; the amount is not known";
}

function tally(state) {
  const { ending, usage } = state;
  const counts = usage && `${count(usage.prompt_tokens)} in, ${count(usage.completion_tokens)} out`;
  return ending && facts(ending, costOf(state), counts);
}

/** Text that only grows. Adding to it leaves the reader's selection alone. */
function growing(turn, name) {
  const text = new Text();
  turn.subscribe(() => text.appendData(turn.state[name].slice(text.length)));
  return text;
}

function turnView(turn) {
  const thoughts = h("div", { dir: "auto" }, growing(turn, "reasoning"));
  const reasoning = h("details.reasoning", { open: true }, h("summary", {}, "Reasoning"), thoughts);
  const answer = h("div.answer", { dir: "auto" }, growing(turn, "content"));
  const [calls, footer] = [h("div.tool-calls"), h("div", { role: "status" })];
  const part = (select, draw) => watch([turn], () => [select(turn.state)], draw);
  part(
    ({ reasoning: text }) => !text,
    (isEmpty) => (reasoning.hidden = isEmpty),
  );
  part(
    (state) => Boolean(state.content || state.calls.length),
    (isOver) => (reasoning.open = !isOver),
  );
  part(
    ({ ending }) => !ending,
    (isOpen) => answer.toggleAttribute("data-streaming", isOpen),
  );
  part(
    ({ ending, content }) => Boolean(ending) && !content,
    (isEmpty) => (answer.hidden = isEmpty),
  );
  part(
    (state) => state.calls,
    (all) => fill(calls, all.map(toolCall)),
  );
  part(
    (state) => state.ending && state,
    () => fill(footer, tally(turn.state)),
  );
  return h("div.turn", {}, turn.state.asked.map(question), reasoning, answer, calls, footer);
}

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
