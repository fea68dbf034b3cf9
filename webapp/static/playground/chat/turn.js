// One turn of a chat: what was asked, the answer as it streams in, how it ended and what it cost.

import { Problem } from "../../api.js";
import { store } from "../../store.js";

const ENDINGS = new Map([
  ["stop", "Finished"],
  ["length", "Cut off at the token limit"],
  ["refusal", "The model refused"],
  ["content_filter", "Stopped by the provider's filter"],
]);

/** `asked` are the messages that it adds: the user's, or the results of tools. */
export const newTurn = (asked) =>
  store({
    asked,
    content: "",
    reasoning: "",
    calls: [],
    /** In words. Null until it has ended. */
    ending: null,
    awaitsResults: false,
    /** The route that answered, if another than was asked. */
    fallback: null,
    usage: null,
    charged: null,
    /** Whether the cost of a turn that never told it is still being found out. */
    isCounting: false,
    /** Whether later requests repeat it. One that failed is only on show until the next. */
    isKept: false,
  });

function withPieces(calls, pieces = []) {
  const joined = [...calls];
  for (const { index, id, function: piece } of pieces) {
    const call = joined[index] ?? { id, name: piece.name, arguments: "" };
    joined[index] = { ...call, arguments: call.arguments + (piece.arguments ?? "") };
  }
  return joined;
}

function endingOf({ finish_reason: reason, native_finish_reason: native }) {
  if (reason === "tool_calls") return "Asked for tools";
  return ENDINGS.get(native) ?? "Ended by the provider, for a reason of its own";
}

/** Fills the turn from the stream. */
export async function receive(turn, exchange) {
  let last;
  for await (const { choices: [choice] = [], usage, charged, error } of exchange.chunks()) {
    const { state } = turn;
    const delta = choice?.delta ?? {};
    turn.change({
      content: state.content + (delta.content ?? ""),
      reasoning: state.reasoning + (delta.reasoning_content ?? ""),
      calls: withPieces(state.calls, delta.tool_calls),
      usage: usage ?? state.usage,
      charged: charged ?? state.charged,
    });
    if (error)
      throw new Problem(error.message, {
        code: error.code,
        requestId: exchange.header("X-Request-ID"),
      });
    last = choice ?? last;
  }
  turn.change({ ending: endingOf(last), awaitsResults: last.finish_reason === "tool_calls" });
}

/** As later requests repeat it. Calls that were cut off are left out: nobody can answer them. */
export function messagesOf({ asked, content, reasoning, calls, awaitsResults }) {
  const asCall = ({ id, ...call }) => ({ id, type: "function", function: call });
  const toolLoop = awaitsResults && {
    // Some providers need the reasoning that led to a call.
    ...(reasoning && { reasoning_content: reasoning }),
    tool_calls: calls.map(asCall),
  };
  return [...asked, { role: "assistant", content, ...toolLoop }];
}
