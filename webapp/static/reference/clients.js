// One request as a call to OpenAI's or Anthropic's Python package.

import { service } from "../service.js";
import { pythonArgument, pythonAtom } from "./literals.js";
import { asMessagesRequest } from "./messages.js";

// For each path: the method, and what to print of its reply.
const OPENAI_CALLS = {
  "/v1/chat/completions": ["chat.completions.create", "reply.choices[0].message.to_json()"],
  "/v1/responses": ["responses.create", "reply.output_text"],
  "/v1/embeddings": ["embeddings.create", "[each.embedding for each in reply.data]"],
};
const ANTHROPIC_CALLS = {
  "/v1/messages": ["messages.create", "reply.to_json()"],
  "/v1/messages/count_tokens": ["messages.count_tokens", "reply.input_tokens"],
};
// Without a time-out of its own, Anthropic's package refuses to wait for a longer answer.
const LONG_ANSWER_TOKENS = 20_000;

function keyArgument(name, secret) {
  if (secret?.variable) return `${name}=os.environ["${secret.variable}"]`;
  return `${name}=${pythonAtom(secret?.value ?? "none")}`;
}

const called = (callee, argumentList) =>
  [`${callee}(`, ...argumentList.map((each) => `    ${each},`), ")"].join("\n");

function program({ module, client, keyName = "api_key" }, baseUrl, secret, [method, result], body) {
  const keywords = Object.entries(body).map(([name, value]) => `${name}=${pythonArgument(value)}`);
  // The packages insist on a key, so a call without one has to take the header off again.
  if (!secret) keywords.push('extra_headers={"Authorization": Omit()}');
  const lines = [
    secret?.variable && "import os",
    `from ${module} import ${client}${secret ? "" : ", Omit"}\n`,
    called(`client = ${client}`, [`base_url=${pythonAtom(baseUrl)}`, keyArgument(keyName, secret)]),
    called(`reply = client.${method}`, keywords),
    `print(${result})`,
  ];
  return lines.filter(Boolean).join("\n");
}

function openai({ base, path, body, secret }) {
  const names = { module: "openai", client: "OpenAI" };
  return program(names, `${base}/v1`, secret, OPENAI_CALLS[path], body);
}

function anthropic({ base, path, body, secret }) {
  // Which header an `api_key` goes in depends on the package's version.
  const keyName = secret ? "api_key" : "auth_token";
  const names = { module: "anthropic", client: "Anthropic", keyName };
  if (path === "/v1/messages/count_tokens")
    return program(names, base, secret, ANTHROPIC_CALLS[path], body);
  const { limits } = service.models.find(({ id }) => id === body.model);
  const { model, temperature, ...rest } = path === "/v1/messages" ? body : asMessagesRequest(body);
  const keywords = { model, max_tokens: limits.default_max_tokens, ...rest };
  // The package has no argument for it.
  if (temperature !== undefined) keywords.extra_body = { temperature };
  if (keywords.max_tokens > LONG_ANSWER_TOKENS) keywords.timeout = limits.timeout_ms / 1000;
  const note = body.temperature > temperature ? "# This format's highest temperature is 1.\n" : "";
  return note + program(names, base, secret, ANTHROPIC_CALLS["/v1/messages"], keywords);
}

export const CLIENTS = [
  { name: "OpenAI", write: openai, needs: "pip install openai", paths: Object.keys(OPENAI_CALLS) },
  {
    name: "Anthropic",
    write: anthropic,
    needs: "pip install anthropic",
    paths: ["/v1/chat/completions", ...Object.keys(ANTHROPIC_CALLS)],
  },
];
