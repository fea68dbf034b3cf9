// What a call cost that ended before the service could tell: the rise in the key's usage.

import { refreshKey } from "../../key/actions.js";
import { key, keyStatus } from "../../key/state.js";
import { service } from "../../service.js";

// The service listens for the provider's counts for up to five seconds before it settles.
const PAUSES_MS = [300, 1000, 1500, 3000, 3000];

/** Over all language models, since a fallback may answer. Null while they are not final. */
function totals() {
  const { me, usage, trouble } = key.state;
  if (keyStatus() !== "approved" || !usage || trouble || me.tokens_held) return null;
  const isChat = ({ route }) =>
    service.models.some(({ id, kind }) => id === route && kind === "llm");
  const sum = (field) => usage.days.filter(isChat).reduce((total, row) => total + row[field], 0);
  return { id: me.request_id, requests: sum("requests"), tokens: sum("tokens"), cost: sum("cost") };
}

/** Call it before the request. What it gives finds the charge, or null if that cannot be known. */
export function startCounting() {
  const before = totals();
  return async () => {
    for (const pause of before ? PAUSES_MS : []) {
      await new Promise((resolve) => setTimeout(resolve, pause));
      await refreshKey();
      const after = totals() ?? before;
      // With another call in between, the difference would not be this one's alone.
      if (after.id !== before.id || after.requests > before.requests + 1) break;
      if (after.requests > before.requests)
        return {
          tokens: after.tokens - before.tokens,
          cost: after.cost - before.cost || undefined,
        };
    }
    return null;
  };
}
