// The key's status, what to do about it, and the buttons that act on it.

import { bound, store, watch } from "../store.js";
import { foreign, h } from "../ui/dom.js";
import { actions, button, isCtrlEnter } from "../ui/forms.js";
import { notice, ownerContact, warning } from "../ui/notices.js";
import { confirmed, facts } from "../ui/widgets.js";
import { capitalised } from "../ui/wording.js";
import { refreshKey, replaceKey, revokeKey } from "./actions.js";
import { quotaList, spentQuotas } from "./quotas.js";
import { isDead, key, keyStatus } from "./state.js";
import { usageView } from "./usage.js";

const QUOTING = "quoting the request ID below";
const MEANINGS = {
  pending: "Waiting for the owner's approval. This page notices when that happens.",
  denied: `The owner declined this application. Ask them why, ${QUOTING}, or apply again.`,
  revoked:
    "This key was revoked and will never work again. Apply for a new one. " +
    `If you did not revoke it, ask the owner why, ${QUOTING}.`,
  expired: `This key has expired. Ask the owner to extend it, ${QUOTING}.`,
  replaced:
    "This key was replaced and no longer works. Clear it and paste the new one. " +
    `If you have none, ask the owner to reissue it, ${QUOTING}.`,
  unknown: `The service no longer knows this key. Apply again, or ask the owner, ${QUOTING}.`,
};
const IF_UNCONFIRMED = {
  replaced:
    "No answer came, so this key may have been replaced by one that never reached you. " +
    `The page keeps checking. If it was, ask the owner to reissue it, ${QUOTING}.`,
  revoked:
    "No answer came, so this key may or may not have been revoked. " +
    "The page keeps checking, and it is safe to revoke it again.",
};
const NEW_KEY_LOST =
  "This key was replaced and no longer works, but the new one never arrived. " +
  `Ask the owner to reissue it, ${QUOTING}.`;
const TONES = { approved: "good", pending: "warn", uncertain: "warn" };

export const statusBadge = (status) =>
  h("span.badge", { "data-tone": TONES[status] ?? "bad" }, capitalised(status));

function meaningOfStatus() {
  const [status, { unconfirmed, trouble, me }] = [keyStatus(), key.state];
  if (status === "uncertain") return IF_UNCONFIRMED[unconfirmed];
  if (status === "replaced" && unconfirmed === status) return NEW_KEY_LOST;
  if (status !== "approved") return MEANINGS[status];
  if (trouble) return "It could not be checked just now, so this may be out of date.";
  return spentQuotas(me).length > 0 ? "" : "Ready to use.";
}

/** Without the figures, which change at every check. */
function identity() {
  const { me } = key.state;
  if (!me) return null;
  const { app_name: name, request_id: id, routes, expires, group } = me;
  return { status: keyStatus(), name, id, routes, expires, group };
}

function terms({ status, id, routes, expires, group }) {
  const isLive = status === "approved";
  return facts(
    ["Request ID ", h("code", {}, id)],
    isLive && group && ["Group ", foreign(group)],
    isLive && routes !== undefined && (routes ? `Only for ${routes.join(", ")}` : "For all models"),
    expires ? `Last day ${expires} (UTC)` : isLive && expires === null && "No expiry",
    ownerContact(),
  );
}

/** Each button waits for its own request alone, so one that hangs holds up no other. */
function actionButton(label, action, outcome) {
  async function onclick() {
    if (element.ariaDisabled) return;
    element.ariaDisabled = "true";
    outcome.change({ problem: null });
    await action().catch((problem) => outcome.change({ problem }));
    element.ariaDisabled = null;
  }
  const element = button(label, onclick, ".quiet");
  element.addEventListener("keydown", (event) => isCtrlEnter(event) && onclick());
  return element;
}

const afterAsking = (verb, effect, action) => async () => {
  if (await confirmed(`${verb} this key?`, effect, verb)) await action();
};
const replace = afterAsking(
  "Replace",
  "You get a new key with the same limits, and this one stops working at once.",
  replaceKey,
);
const revoke = afterAsking(
  "Revoke",
  "It stops working at once, and nobody can bring it back.",
  revokeKey,
);

/** `outcome` holds the problem of the last button that was pressed. */
function controls(outcome, clear) {
  const replacing = actionButton("Replace…", replace, outcome);
  const revoking = actionButton("Revoke…", revoke, outcome);
  const clearing = button("Clear key", () => clear("[type=password]"), ".quiet");
  const element = actions(
    actionButton("Refresh", refreshKey, outcome),
    replacing,
    revoking,
    clearing,
  );
  function draw(status) {
    const focused = element.querySelector(":focus");
    replacing.hidden = status !== "approved";
    revoking.hidden = isDead() || status === "unknown";
    if (focused?.hidden) element.closest(".card").focus();
    outcome.change({ problem: null });
  }
  watch([key], () => [keyStatus(), key.state.secret], draw);
  return element;
}

function problems(outcome) {
  const problem = () => (isDead() ? null : (outcome.state.problem ?? key.state.trouble));
  // By its message, so that a screen reader does not hear each failed check again.
  const message = () => problem()?.message;
  return bound(h("div.problems", { role: "alert" }), [key, outcome], message, () =>
    notice(problem()),
  );
}

/** `clear(selector)` takes the key off the page, and gives that field the focus. */
export function statusCard(clear) {
  const outcome = store({ problem: null });
  const part = (select, view, element = h("div")) => bound(element, [key], select, view);
  const ifLive = () => (keyStatus() === "approved" ? key.state.me : {});
  const mayApplyAgain = () => ["denied", "revoked", "unknown"].includes(keyStatus());
  const applying = () => actions(button("Apply for a new key", () => clear("input")));
  const title = [
    part(identity, ({ name, status }) => [foreign(name), statusBadge(status)], h("h3")),
    part(meaningOfStatus, String, h("p.muted", { role: "status" })),
  ];
  return h(
    "div.card.key-status",
    { tabindex: "-1", role: "group", "aria-label": "Key status" },
    h("div.top", {}, h("div", {}, title), controls(outcome, clear)),
    problems(outcome),
    part(() => spentQuotas(ifLive()).join(" "), warning),
    part(mayApplyAgain, applying),
    part(ifLive, quotaList),
    part(identity, terms),
    usageView(),
  );
}
