// What a call cost that ended before the service could tell: the fall in the key's budget.

import { refreshKey } from "../../key/actions.js";
import { key, keyStatus } from "../../key/state.js";

// The service listens for the provider's counts for up to five seconds before it settles.
const PAUSES_MS = [300, 1000, 1500, 3000, 3000];

function totals() {
  const { me, secret, trouble } = key.state;
  if (!me?.budgets || trouble || keyStatus() !== "approved") return null;
  const own = (wanted) => me.budgets.find(({ unit, shared }) => unit === wanted && !shared)?.used;
  const requests = me.limits.daily - me.remaining.daily;
  return {
    secret,
    requests,
    tokens: own("tokens"),
    cost: own("money"),
    isSettled: !me.tokens_held,
  };
}

/** Call it before the request. What it gives finds the charge, or null if that cannot be known. */
export function startCounting() {
  const before = totals();
  return async () => {
    for (const pause of before?.isSettled ? PAUSES_MS : []) {
      await new Promise((resolve) => setTimeout(resolve, pause));
      await refreshKey();
      const after = totals();
      // With another call in between, the difference would not be this one's alone.
      if (after?.secret !== before.secret || after.requests > before.requests + 1) break;
      if (after.isSettled && after.requests > before.requests)
        return {
          tokens: after.tokens - before.tokens,
          cost: after.cost - before.cost || undefined,
        };
    }
    return null;
  };
}
