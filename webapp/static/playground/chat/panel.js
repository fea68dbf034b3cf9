// A language model's panel: a chat of several turns, in which the visitor also plays the tools.

import { store } from "../../store.js";
import { fill, foreign, h } from "../../ui/dom.js";
import { announceEdit, button, field, required, textarea } from "../../ui/forms.js";
import { longText } from "../inputs.js";
import { startCounting } from "./cost.js";
import { chatOptions } from "./options.js";
import { transcript } from "./transcript.js";
import { messagesOf, newTurn, receive } from "./turn.js";

const PATH = "/v1/chat/completions";
const STREAMED = { stream: true, stream_options: { include_usage: true } };

/** Where the next turn is written: a message, or the result of each tool that was called. */
function composer(model, example) {
  const message = longText("Message", {
    most: model.limits.max_prompt_characters,
    rows: 4,
    value: example.prompt,
    ifEmpty: "Write a message first.",
  });
  const element = h("div.stack", {}, message.element);
  let results = [];

  const controls = () =>
    results.length ? results.map(({ control }) => control) : [message.control];
  function read() {
    if (!results.length) return [{ role: "user", content: message.read() }];
    return results.map(({ id, control }) => {
      const content = required(control, "Write what the tool returns.");
      return { role: "tool", tool_call_id: id, content };
    });
  }
  /** Makes room for what follows `sent`. What has been typed since then stays. */
  function moveOn(sent, calls = []) {
    const hadFocus = element.contains(document.activeElement);
    if (message.control.value === sent?.content) message.control.value = "";
    results = calls.map((call) => ({ ...call, control: textarea({ rows: 2 }) }));
    const fields = results.map(({ name, arguments: given, control }) =>
      field(["Result of ", foreign(name)], control, h("code", {}, given)),
    );
    message.element.hidden = fields.length > 0;
    fill(element, message.element, fields);
    announceEdit(message.control);
    if (hadFocus) controls()[0].focus();
  }
  const isBlank = () => controls().every(({ value }) => !value.trim());
  return { element, read, moveOn, isBlank, focus: () => controls()[0].focus() };
}

export function panel(model, { example, request }) {
  const chat = store({ turns: [], lastBody: null });
  const [next, options] = [composer(model, example), chatOptions(model, PATH, example)];
  const keptTurns = () => chat.state.turns.filter(({ state }) => state.isKept);

  function read() {
    const earlier = keptTurns().flatMap(({ state }) => messagesOf(state));
    const messages = [...options.opening(), ...earlier, ...next.read()];
    return { model: model.id, messages, ...options.read() };
  }
  function keep(turn) {
    const { asked, calls, awaitsResults } = turn.state;
    turn.change({ isKept: true });
    next.moveOn(asked[0], awaitsResults ? calls : []);
  }
  /** A stopped turn is kept for what it had said, and one that failed can be sent again. */
  function breakOff(turn, countCost) {
    const isStopped = request.state.stopper.signal.aborted;
    turn.change({ ending: isStopped ? "Stopped" : "Broken off", isCounting: !turn.state.charged });
    if (isStopped && turn.state.content) keep(turn);
    if (turn.state.isCounting)
      countCost().then((charged) => turn.change({ charged, isCounting: false }));
  }
  async function run(body) {
    const [turn, earlier, countCost] = [newTurn(next.read()), keptTurns(), startCounting()];
    chat.change({ turns: [...earlier, turn], lastBody: body });
    output.scrollIntoView({ block: "nearest" });
    try {
      await receive(turn, await request.post(PATH, { ...body, ...STREAMED }));
      keep(turn);
    } catch (problem) {
      // No answer began, and the notice tells what the call cost.
      if (problem.status || problem.code === "key_missing") chat.change({ turns: earlier });
      else breakOff(turn, countCost);
      throw problem;
    }
  }
  function startOver() {
    chat.change({ turns: [], lastBody: null });
    request.change({ problem: null });
    next.moveOn();
    next.focus();
  }
  const restart = button("New chat", startOver);
  const showRestart = () => (restart.hidden = request.state.isRunning || !chat.state.turns.length);
  [chat, request].forEach((each) => each.subscribe(showRestart));
  const output = transcript(chat);
  return {
    path: PATH,
    inputs: [next.element, options.element],
    verb: "Send",
    buttons: restart,
    read,
    run,
    // Just after an answer there is no new message yet.
    preview: () => (next.isBlank() && chat.state.lastBody) || read(),
    output,
  };
}
