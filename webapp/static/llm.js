// A language model's panel: the answer as it streams in, and what it cost.

import { chunksOf } from "./api.js";
import { fill, h } from "./dom.js";
import { button } from "./forms.js";
import { longText, settings } from "./inputs.js";
import { count } from "./wording.js";

const ENDINGS = new Map([
  ["stop", "Finished"],
  ["length", "Cut off at the token limit"],
  ["content_filter", "Stopped by the provider's filter"],
]);

function answerView() {
  const text = new Text();
  const attributes = { dir: "auto", tabindex: "0", role: "group", "aria-label": "Answer" };
  const box = h("div.answer", { ...attributes, "data-streaming": true }, text);
  const tally = h("p.facts");
  function add(piece) {
    const isAtEnd = box.scrollTop + box.clientHeight >= box.scrollHeight - 8;
    text.appendData(piece);
    if (isAtEnd) box.scrollTop = box.scrollHeight;
  }
  function end(ending, usage) {
    const tokens = (name, number) =>
      `${name} tokens: ${number == null ? "not reported" : count(number)}`;
    const parts = [
      ending,
      tokens("Input", usage?.prompt_tokens),
      tokens("Output", usage?.completion_tokens),
    ];
    box.removeAttribute("data-streaming");
    fill(
      tally,
      parts.map((part) => h("span", {}, part)),
    );
  }
  return { parts: [h("h3", {}, "Answer"), box, tally], add, end };
}

export function panel(model, { fields, example }) {
  const prompt = longText(
    "Prompt",
    fields.find(({ name }) => name === "prompt"),
    example.prompt ?? "",
    6,
  );
  const sampling = settings(fields, example);
  let stopper;
  const stop = button("Stop", () => stopper.abort());
  stop.hidden = true;

  async function relay(response, answer) {
    let [ending, usage] = ["Broken off", null];
    try {
      let reason;
      for await (const { choices = [], usage: counts } of chunksOf(response)) {
        answer.add(choices[0]?.delta?.content ?? "");
        reason = choices[0]?.finish_reason ?? reason;
        usage = counts ?? usage;
      }
      ending = ENDINGS.get(reason) ?? "Ended";
      return `${ending}.`;
    } finally {
      answer.end(stopper.signal.aborted ? "Stopped" : ending, usage);
    }
  }
  async function run({ prompt: content, ...options }, { post, show }) {
    const streamed = { stream: true, stream_options: { include_usage: true } };
    const body = {
      model: model.id,
      messages: [{ role: "user", content }],
      ...options,
      ...streamed,
    };
    stopper = new AbortController();
    stop.hidden = false;
    try {
      const response = await post("/v1/chat/completions", body, stopper.signal);
      const answer = answerView();
      show(answer.parts);
      return await relay(response, answer);
    } catch (error) {
      if (stopper.signal.aborted) return "Stopped.";
      throw error;
    } finally {
      if (document.activeElement === stop) stop.form.querySelector("[type=submit]").focus();
      stop.hidden = true;
    }
  }
  return {
    inputs: [prompt.element, sampling.element],
    verb: "Generate",
    promise: "The answer will appear here as the model writes it.",
    stop,
    read: () => ({ prompt: prompt.read(), ...sampling.read() }),
    run,
  };
}
