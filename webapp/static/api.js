// Calling the service.

/** Without the last slash, and with any path prefix that a proxy adds. */
export const BASE = new URL("..", import.meta.url).href.replace(/\/$/, "");

/** How long the service may stay silent, beyond the time that a model is allowed. */
const PATIENCE_MS = 15_000;

/**
 * Anything that the visitor should be told in a sentence. It may have the service's `code`, the
 * seconds to `wait`, a `requestId`, what was `charged`, and the `control` at fault.
 */
export class Problem extends Error {
  constructor(message, details = {}) {
    super(message);
    Object.assign(this, details);
  }
}

/** Whether the service has certainly not done what was asked. */
export const isRefusal = ({ code, status }) => Boolean(code) && status < 500;

const unreachable = () =>
  new Problem("The service could not be reached. Check your connection and try again.");
const cutOff = () => new Problem("The connection was lost before the answer was complete.");
const timedOut = () => new Problem("The service did not answer in time. Try again.");

/** One request and its reply, each step of which may time out. */
class Exchange {
  #timeout = new AbortController();

  constructor(workMs) {
    this.limitMs = workMs + PATIENCE_MS;
  }

  async #step(promise, failure) {
    const timer = setTimeout(() => this.#timeout.abort(), this.limitMs);
    try {
      return await promise;
    } catch {
      throw this.#timeout.signal.aborted ? timedOut() : failure();
    } finally {
      clearTimeout(timer);
    }
  }

  async begin(url, { signal, ...options }) {
    const either = AbortSignal.any([this.#timeout.signal, signal].filter(Boolean));
    this.response = await this.#step(fetch(url, { ...options, signal: either }), unreachable);
  }

  header = (name) => this.response.headers.get(name);

  json = () => this.#step(this.response.json(), cutOff);

  /** The chunks of a streamed chat completion. Only its end mark makes it whole. */
  async *chunks() {
    const reader = this.response.body.pipeThrough(new TextDecoderStream()).getReader();
    let [unfinished, isWhole] = ["", false];
    for (;;) {
      const { done, value } = await this.#step(reader.read(), cutOff);
      if (done) break;
      const lines = (unfinished + value).split("\n");
      unfinished = lines.pop();
      for (const line of lines.filter((each) => each.startsWith("data:"))) {
        isWhole = line.slice(5).trim() === "[DONE]";
        if (!isWhole) yield JSON.parse(line.slice(5));
      }
    }
    if (!isWhole) throw cutOff();
  }

  /** What the reply's headers say that the call cost. */
  get charged() {
    const [tokens, cost] = ["X-Tokens-Charged", "X-Cost"].map(this.header);
    if (!tokens && !cost) return null;
    const estimated = Boolean(this.header("X-Tokens-Estimated"));
    return {
      estimated,
      ...(tokens && { tokens: Number(tokens) }),
      ...(cost && { cost: Number(cost) }),
    };
  }

  async refusal() {
    const { status } = this.response;
    const body = await this.json().catch(() => null);
    // Cohere's format has no envelope, and a proxy's error page has neither field.
    const { code, message } = body?.error ?? body ?? {};
    return new Problem(message ?? `The server answered with status ${status}.`, {
      code,
      status,
      wait: Number(this.header("Retry-After")) || undefined,
      requestId: status >= 500 ? this.header("X-Request-ID") : undefined,
      charged: this.charged,
    });
  }
}

/** A successful exchange. It is a POST when there is a `body`. */
export async function send(path, { key, body, headers, signal, workMs = 0 } = {}) {
  const exchange = new Exchange(workMs);
  await exchange.begin(BASE + path, {
    method: body ? "POST" : "GET",
    headers: {
      ...(key && { Authorization: `Bearer ${key}` }),
      ...(body && { "Content-Type": "application/json" }),
      ...headers,
    },
    body: body && JSON.stringify(body),
    signal,
    // A browser holds a cacheable GET back behind an earlier one that hangs.
    cache: "no-store",
    redirect: "error",
    // A proxy may set a stricter policy for the page, under which Origin can become "null".
    referrerPolicy: "same-origin",
  });
  if (!exchange.response.ok) throw await exchange.refusal();
  return exchange;
}

export const call = async (path, options) => (await send(path, options)).json();
