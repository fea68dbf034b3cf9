// A problem as a sentence, with the wait counting down.

import { Problem } from "./api.js";
import { h, prose } from "./dom.js";
import { duration, sentence } from "./wording.js";

const FOR_PEOPLE = new Map(
  Object.entries({
    unauthorized: "That key or token was not recognised. Check that all of it was pasted.",
    key_pending: "Your key is still waiting for the owner's approval.",
    route_not_allowed: "Your key may not use this model. Ask the owner to add it.",
    origin_rejected:
      "The service does not know this page's address as its own. Ask the owner to check " +
      "`server.hostnames` and `server.trusted_proxies`.",
  }),
);

function countdown(seconds) {
  const words = (left) => (left > 0 ? `Try again in ${duration(left)}.` : "You can try again now.");
  // A screen reader hears the wait once, not every second.
  const shown = h("strong", { "aria-hidden": "true" }, words(seconds));
  const end = Date.now() + seconds * 1000;
  const timer = setInterval(() => {
    const left = Math.ceil((end - Date.now()) / 1000);
    shown.textContent = words(left);
    if (left <= 0 || !shown.isConnected) clearInterval(timer);
  }, 1000);
  return [shown, h("span.unseen", {}, words(seconds))];
}

/** Anything but a `Problem` is a fault in the page, and also goes to the console. */
export function notice(error) {
  if (!(error instanceof Problem)) {
    reportError(error);
    return notice(new Problem("Something went wrong in this page. Reload it and try again."));
  }
  const own = error.wait ? error.message.replace(/; try again.*$/, "") : error.message;
  const willPass = error.wait || ["key_pending", "key_missing"].includes(error.code);
  return h(
    "p.notice",
    { "data-tone": willPass ? "warn" : "bad", "data-code": error.code },
    prose(FOR_PEOPLE.get(error.code) ?? sentence(own)),
    error.wait && [" ", countdown(error.wait)],
    error.requestId && h("small", {}, "Request ID ", h("code", {}, error.requestId)),
  );
}
