// All that the page knows about one playground's request: as it is typed, sent and answered.

import { Problem, send } from "../api.js";
import { refreshKey } from "../key/actions.js";
import { spentQuotas } from "../key/quotas.js";
import { credentialForModels, key, keyStatus } from "../key/state.js";
import { service, workMsOf } from "../service.js";
import { task, watch } from "../store.js";

const NO_KEY = "This needs a key. Add yours under “Your key”, above.";

/** What decides whether calls are let in. The minute is left to the notice's own countdown. */
function termsOfKey() {
  const me = key.state.me ?? {};
  const spent = spentQuotas({ ...me, remaining: { ...me.remaining, rpm: 1 } });
  return [keyStatus(), me.limits, me.routes, spent.length];
}

export function modelRequest(model) {
  const request = task({
    /** What the form holds now: `{ body }`, or the `{ problem }` that keeps it from being sent. */
    draft: {},
    /** The last `{ body, reply }`. */
    answer: null,
    /** The RateLimit header of the last reply. */
    rateLimit: null,
    stopper: null,
  });
  let checksAwaited = 0;

  async function post(path, body) {
    const credential = credentialForModels();
    if (service.mode === "keys" && !credential) throw new Problem(NO_KEY, { code: "key_missing" });
    const { signal } = request.state.stopper;
    // A successor could take the form's values in another order, and have other classes.
    const headers = model.columns && { "X-Model-Fingerprint": model.fingerprint };
    const workMs = workMsOf(model);
    const exchange = await send(path, { key: credential, body, headers, signal, workMs });
    request.change({ rateLimit: exchange.header("RateLimit") });
    return exchange;
  }

  /** Runs `action`, which is to `post`. Being stopped is no problem. */
  async function submit(action) {
    if (request.state.isRunning) return;
    const stopper = new AbortController();
    checksAwaited++;
    await request.run(async () => {
      request.change({ stopper, rateLimit: null });
      try {
        await action();
      } catch (problem) {
        request.change({ answer: null });
        if (!stopper.signal.aborted) throw problem;
      }
    });
    if (!request.state.problem?.control) await refreshKey();
    checksAwaited--;
  }

  function dropRefusal() {
    if (request.state.problem?.code) request.change({ problem: null });
  }
  // The check that follows a refusal only catches up with what that refusal has said.
  const isOutdated = (status) =>
    !checksAwaited || (status === "approved" && request.state.problem?.code?.startsWith("key_"));
  watch([key], termsOfKey, (status) => isOutdated(status) && dropRefusal());
  watch([key], () => [key.state.secret], dropRefusal);
  const dropRateLimit = () => request.change({ rateLimit: null });
  watch([key], () => [credentialForModels()], dropRateLimit);
  return Object.assign(request, { post, submit });
}
