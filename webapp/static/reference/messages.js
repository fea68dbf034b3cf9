// The playground's chat request, in Anthropic's format.

/** In OpenAI's format alone, a call's ID also carries the reasoning that led to it. */
const plainId = (id) => id.split("__reasoning__")[0];

function inputOf(text) {
  try {
    return JSON.parse(text);
  } catch {
    return {}; // A call without arguments may have no text at all.
  }
}

function turnOf({ role, content, tool_calls: calls, tool_call_id: id }) {
  if (role === "tool")
    return { role: "user", content: [{ type: "tool_result", tool_use_id: plainId(id), content }] };
  if (!calls) return { role, content };
  const uses = calls.map((call) => {
    const { name, arguments: given } = call.function;
    return { type: "tool_use", id: plainId(call.id), name, input: inputOf(given) };
  });
  return { role, content: content ? [{ type: "text", text: content }, ...uses] : uses };
}

function toolOf({ function: { parameters = { type: "object" }, ...named } }) {
  return { ...named, input_schema: parameters };
}

function thinkingFor(effort) {
  if (effort === "none") return { thinking: { type: "disabled" } };
  const level = effort === "minimal" ? "low" : effort;
  return { thinking: { type: "adaptive" }, output_config: { effort: level } };
}

export function asMessagesRequest({
  messages,
  tools,
  temperature,
  reasoning_effort: effort,
  ...same
}) {
  const system = messages.find(({ role }) => role === "system");
  return {
    ...same,
    ...(system && { system: system.content }),
    messages: messages.filter((each) => each !== system).map(turnOf),
    ...(tools && { tools: tools.map(toolOf) }),
    ...(temperature !== undefined && { temperature: Math.min(temperature, 1) }),
    ...(effort && thinkingFor(effort)),
  };
}
