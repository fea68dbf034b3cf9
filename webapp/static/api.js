// Calling the service.

/** Without the last slash, and with any path prefix that a proxy adds. */
export const BASE = new URL("..", import.meta.url).href.replace(/\/$/, "");

/** Anything that the visitor should be told in a sentence. `control` is the field at fault. */
export class Problem extends Error {
  constructor(message, { code, wait, requestId, control } = {}) {
    super(message);
    Object.assign(this, { code, wait, requestId, control });
  }
}

const cutOff = () => new Problem("The connection was lost before the answer was complete.");

async function refusal(response) {
  const error = (await response.json().catch(() => null))?.error;
  // A proxy's error page has no such envelope.
  return new Problem(error?.message ?? `The server answered with status ${response.status}.`, {
    code: error?.code,
    wait: Number(response.headers.get("Retry-After")) || undefined,
    requestId: response.status >= 500 ? response.headers.get("X-Request-ID") : undefined,
  });
}

/** A successful response. It is a POST when there is a `body`. */
export async function send(path, { key, body, signal } = {}) {
  const headers = {};
  if (key) headers.Authorization = `Bearer ${key}`;
  if (body) headers["Content-Type"] = "application/json";
  const response = await fetch(BASE + path, {
    method: body ? "POST" : "GET",
    headers,
    body: body && JSON.stringify(body),
    signal,
    redirect: "error",
    // A proxy may set a stricter policy for the page, under which Origin can become "null".
    referrerPolicy: "same-origin",
  }).catch(() => {
    throw new Problem("The service could not be reached. Check your connection and try again.");
  });
  if (!response.ok) throw await refusal(response);
  return response;
}

export const bodyOf = (response) => response.json().catch(() => Promise.reject(cutOff()));

export const call = async (path, options) => bodyOf(await send(path, options));

/** The chunks of a streamed chat completion. Only its end mark makes it whole. */
export async function* chunksOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  let isWhole = false;
  for (;;) {
    const { done, value } = await reader.read().catch(() => ({ done: true }));
    if (done) break;
    const lines = (unfinished + value).split("\n");
    unfinished = lines.pop();
    for (const line of lines.filter((each) => each.startsWith("data:"))) {
      isWhole = line.slice(5).trim() === "[DONE]";
      const chunk = isWhole ? null : JSON.parse(line.slice(5));
      if (chunk?.error) {
        const requestId = response.headers.get("X-Request-ID");
        throw new Problem(chunk.error.message, { code: chunk.error.code, requestId });
      }
      if (chunk) yield chunk;
    }
  }
  if (!isWhole) throw cutOff();
}
