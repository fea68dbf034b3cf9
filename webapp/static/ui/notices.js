// A problem as a sentence, with the wait counting down.

import { Problem } from "../api.js";
import { service } from "../service.js";
import { foreign, h, prose } from "./dom.js";
import { charge, count, duration, sentence } from "./wording.js";

const FOR_PEOPLE = new Map(
  Object.entries({
    unauthorized: "That key or token was not recognised. Check that all of it was pasted.",
    key_pending: "Your key is still waiting for the owner's approval.",
    route_not_allowed: "Your key may not use this model. Ask the owner to add it.",
    model_changed:
      "This model has been replaced since the page was loaded. Reload the page for the new one, " +
      "and have your key at hand: a reload forgets it.",
    origin_rejected:
      "The service does not know this page's address as its own. Ask the owner to check " +
      "`server.hostnames` and `server.trusted_proxies`.",
  }),
);

// The service words its limits for programmers.
const CHAT_TOO_LONG = [
  /^messages must hold at most (\d+) (.*)/,
  (_, most, rest) => `a chat holds up to ${count(Number(most))} ${rest}. Write less, or start anew`,
];
const QUOTA_WORDS = [
  [/; try again.*$/, ""],
  [" in 60 seconds", " a minute"],
  [" in 3600 seconds", " an hour"],
  [" per UTC day", " a day"],
  [" rotations", " replacements"],
  [/(?<=\b1 [a-z]+)s\b/, ""],
  [/(?<= )[1-9]\d{3,}(?=[ ,;]|$)/g, (digits) => count(Number(digits))],
];

function wordsOf({ code, message, status }) {
  const rules = status === 429 ? QUOTA_WORDS : [CHAT_TOO_LONG];
  // The contact gets a line of its own.
  const bare = message.replace(` (the owner's contact: ${service.contact})`, "");
  const plain = rules.reduce((text, [pattern, words]) => text.replace(pattern, words), bare);
  return FOR_PEOPLE.get(code) ?? sentence(plain);
}

/** The owner's address: a link if it is one for mail or the web, and otherwise text. */
export function ownerContact() {
  const { contact } = service;
  if (!contact) return null;
  const mail = /^[\w.+-]+@[\w.-]+$/.test(contact) && `mailto:${contact}`;
  const href = /^https?:\/\/\S+$/.test(contact) ? contact : mail;
  // In this tab, the link would take the key with it.
  const link = href && h("a", { href, target: "_blank", rel: "noreferrer" }, contact);
  return ["Owner: ", link || foreign(contact)];
}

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

export const warning = (...text) => h("p.notice", { "data-tone": "warn" }, text);

/** Anything but a `Problem` is a fault in the page, and also goes to the console. */
export function notice(error) {
  if (!(error instanceof Problem)) {
    reportError(error);
    return notice(new Problem("Something went wrong in this page. Reload it and try again."));
  }
  const { code, message, wait, requestId, charged } = error;
  const words = wordsOf(error);
  const willPass = wait || ["key_pending", "key_missing"].includes(code);
  const details = [
    charged && charge(charged),
    requestId && ["Request ID ", h("code", {}, requestId)],
    /\bowner\b/.test(`${words} ${message}`) && ownerContact(),
  ];
  return h(
    "p.notice",
    { "data-tone": willPass ? "warn" : "bad" },
    prose(words),
    wait && [" ", countdown(wait)],
    details.filter(Boolean).map((each) => h("small", {}, each)),
  );
}
