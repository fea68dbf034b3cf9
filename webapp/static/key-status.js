// A key's status and what is left of its quotas, kept up to date.

import { call } from "./api.js";
import { fill, foreign, h } from "./dom.js";
import { actions, button, form } from "./forms.js";
import { notice } from "./notices.js";
import { isUnknownKey, refreshKeyStatus, session, watch } from "./session.js";
import { bar, confirmed } from "./widgets.js";
import { capitalised, count, duration } from "./wording.js";

const MEANINGS = {
  pending: "Waiting for the owner's approval. This page notices when that happens.",
  approved: "Ready to use.",
  denied: "The owner declined this application.",
  revoked: "This key was revoked and will never work again.",
  expired: "This key has expired. The owner can extend it.",
};
const TONES = { pending: "warn", approved: "good" };
// A room of applicants behind one address shares one limit on GETs, so the looks thin out.
const [FIRST_PAUSE, LONGEST_PAUSE] = [5, 30];

export const statusBadge = (status) =>
  h("span.badge", { "data-tone": TONES[status] ?? "bad" }, capitalised(status));

function quota(name, left, limit, renewal) {
  return h(
    "div.quota",
    {},
    h("dt", {}, name),
    h(
      "dd",
      {},
      h("strong", {}, count(left)),
      ` of ${count(limit)} left`,
      bar(limit && left / limit),
    ),
    h("dd.hint", {}, left < limit && renewal),
  );
}

function quotas({ remaining, limits, resets_in: resets }) {
  const daily = `Renews in ${duration(resets.day)}`;
  return h(
    "dl.quotas",
    {},
    quota("Requests this minute", remaining.rpm, limits.rpm, "Counts the last 60 seconds"),
    quota("Requests today", remaining.daily, limits.daily, daily),
    quota("Language-model tokens today", remaining.tokens, limits.tokens, daily),
  );
}

function limits({ request_id: id, routes, expires }) {
  return h(
    "p.facts",
    {},
    h("span", {}, "Request ID ", h("code", {}, id)),
    h("span", {}, routes ? `Only for ${routes.join(", ")}` : "For all models"),
    h("span", {}, expires ? `Last day ${expires} (UTC)` : "No expiry"),
  );
}

/** Looks again while the key is pending, or its minute is filling back up. */
function keepFresh() {
  let [timer, pause] = [0, FIRST_PAUSE];
  const lookIfSeen = () => document.hidden || refreshKeyStatus();
  watch(() => {
    clearTimeout(timer);
    const { me, trouble } = session;
    const isWaiting = me?.status === "pending" || (trouble && !isUnknownKey(trouble));
    pause = isWaiting ? Math.min(pause + 2, LONGEST_PAUSE) : FIRST_PAUSE - 2;
    const minute = me?.resets_in.minute && Math.max(me.resets_in.minute, FIRST_PAUSE);
    const seconds = isWaiting ? Math.max(pause, trouble?.wait ?? 0) : minute;
    if (seconds) timer = setTimeout(lookIfSeen, seconds * 1000);
  });
  document.addEventListener("visibilitychange", lookIfSeen);
}

export function keyStatusCard(onKey, onForget) {
  const [heading, figures, troubles] = [h("h3"), h("div.figures"), h("div.problems")];
  const meaning = h("p.muted", { role: "status" });

  async function replace() {
    const effect = "You get a new key with the same limits, and this one stops working at once.";
    if (!(await confirmed("Replace this key?", effect, "Replace"))) return;
    await onKey((await call("/v1/me/rotate", { key: session.key, body: {} })).api_key);
  }
  async function revoke() {
    const effect = "It stops working at once, and nobody can bring it back.";
    if (!(await confirmed("Revoke this key?", effect, "Revoke"))) return;
    await call("/v1/me/revoke", { key: session.key, body: {} });
    await refreshKeyStatus();
    card.focus();
  }
  // One form, so that all three report their problems in one place.
  let chosen;
  const choice = (label, action) =>
    h("button.quiet", { type: "submit", onclick: () => (chosen = action) }, label);
  const [replacing, revoking] = [choice("Replace…", replace), choice("Revoke…", revoke)];
  const controls = form(
    () => chosen(),
    actions(
      choice("Refresh", refreshKeyStatus),
      replacing,
      revoking,
      button("Clear key", onForget, ".quiet"),
    ),
  );
  const card = h(
    "div.card.key-status",
    { tabindex: "-1", role: "group", "aria-label": "Key status" },
    h("div", {}, heading, meaning),
    figures,
    troubles,
    controls,
  );

  watch(() => {
    const { me, trouble } = session;
    fill(heading, me ? [foreign(me.app_name), statusBadge(me.status)] : "Your key");
    const text = me ? MEANINGS[me.status] : "";
    if (meaning.textContent !== text) meaning.textContent = text;
    fill(figures, me?.status === "approved" && quotas(me), me && limits(me));
    fill(troubles, trouble && notice(trouble));
    replacing.hidden = me?.status !== "approved";
    revoking.hidden = me?.status === "revoked" || Boolean(trouble && isUnknownKey(trouble));
  });
  keepFresh();
  return card;
}
