// A language model's panel: a chat of several turns, in which the visitor also plays the tools.

import { store } from "../../store.js";
import { button } from "../../ui/forms.js";
import { composer } from "./composer.js";
import { startCounting } from "./cost.js";
import { chatOptions } from "./options.js";
import { transcript } from "./transcript.js";
import { messagesOf, newTurn, receive } from "./turn.js";

const PATH = "/v1/chat/completions";
const STREAMED = { stream: true, stream_options: { include_usage: true } };

export function panel(model, { example, request }) {
  const chat = store({ turns: [] });
  const [next, options] = [composer(model, example), chatOptions(model, PATH, example)];
  const keptTurns = () => chat.state.turns.filter(({ state }) => state.isKept);
  const earlierMessages = () => keptTurns().flatMap(({ state }) => messagesOf(state));

  function bodyWith(messages) {
    return { model: model.id, messages: [...options.opening(), ...messages], ...options.read() };
  }
  const read = () => bodyWith([...earlierMessages(), ...next.read()]);
  // Just after an answer there is no new message yet, so the request for that answer is shown.
  const preview = () =>
    next.isBlank() && keptTurns().length ? bodyWith(earlierMessages().slice(0, -1)) : read();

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
    chat.change({ turns: [...earlier, turn] });
    output.scrollIntoView({ block: "nearest" });
    try {
      const exchange = await request.post(PATH, { ...body, ...STREAMED });
      const used = exchange.header("X-Model-Used");
      turn.change({ fallback: used === model.id ? null : used });
      await receive(turn, exchange);
      keep(turn);
    } catch (problem) {
      // No answer began, and the notice tells what the call cost.
      if (problem.status || problem.code === "key_missing") chat.change({ turns: earlier });
      else breakOff(turn, countCost);
      throw problem;
    }
  }
  function startOver() {
    chat.change({ turns: [] });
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
    preview,
    output,
  };
}
