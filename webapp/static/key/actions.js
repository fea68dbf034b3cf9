// Everything that changes what the page knows about the key.

import { call, isRefusal } from "../api.js";
import { service } from "../service.js";
import { isSame, watch } from "../store.js";
import { NO_KEY, isDead, key } from "./state.js";

// In seconds. A pending key is checked sooner at first, since the owner may be in the room.
const [FIRST_PAUSE, LONGEST_PAUSE] = [5, 30];
const STATUS_BY_CODE = new Map([
  ["key_replaced", "replaced"],
  ["unauthorized", "unknown"],
]);

// Replies can overtake each other, and none may undo what a later one has told.
let [lastAsked, lastKnown] = [0, 0];

function learn(news, asked = ++lastAsked) {
  if (asked < lastKnown) return;
  lastKnown = asked;
  key.change(news);
}

const withStatus = (status) => ({ ...key.state.me, status });

export const holdKey = (secret, about) => learn({ ...NO_KEY, secret, ...about });

export const clearKey = () => learn(NO_KEY);

function showNewKey({ api_key: secret, ...about }, known) {
  holdKey(secret, { me: { ...known, ...about }, isOnShow: true, isOnlyCopy: true });
  refreshKey();
}

/**
 * What /v1/me says, with the longer replies where they are missing from `known` or outdated.
 * They enter the state together, so that its parts never tell of different moments.
 */
async function readKey(secret, known) {
  const me = await call("/v1/me", { key: secret });
  const differs = (...names) => names.some((name) => !isSame(me[name], known.me?.[name]));
  const read = (path) => call(path, { key: secret }).catch(() => null);
  const needsModels = me.status === "approved" && (!known.models || differs("routes"));
  const needsUsage =
    me.status !== "pending" && (!known.usage || differs("remaining", "tokens_held"));
  const [models, usage] = await Promise.all([
    needsModels && read("/v1/models"),
    needsUsage && read("/v1/me/usage"),
  ]);
  return { me, ...(needsModels && { models: models?.data }), ...(needsUsage && { usage }) };
}

export async function useKey(secret) {
  const about = await readKey(secret, NO_KEY);
  // A new key that arrived meanwhile cannot be shown again.
  if (!key.state.secret) holdKey(secret, about);
}

/** Sent again with the same `attempt`, it gives the same key and stores no second application. */
export async function applyForKey(body, attempt) {
  const headers = { "Idempotency-Key": attempt };
  showNewKey(await call("/v1/access-requests", { body, headers }), { app_name: body.app_name });
}

/** Null if no answer came: the key may then be `outcome`, until a check tells. */
async function endKey(path, outcome) {
  const { secret } = key.state;
  try {
    return await call(path, { key: secret, body: {} });
  } catch (problem) {
    if (secret !== key.state.secret) return null;
    if (!isRefusal(problem)) learn({ unconfirmed: outcome });
    await refreshKey();
    // Where the key's status has the news, a notice would only repeat it.
    if (isDead() || key.state.unconfirmed) return null;
    throw problem;
  }
}

export async function replaceKey() {
  const { me } = key.state;
  const reply = await endKey("/v1/me/rotate", "replaced");
  if (reply) showNewKey(reply, me);
}

export async function revokeKey() {
  const reply = await endKey("/v1/me/revoke", "revoked");
  if (reply && reply.request_id === key.state.me?.request_id)
    learn({ me: withStatus("revoked"), trouble: null, isOnShow: false, isOnlyCopy: false });
}

/** Never fails: a failure becomes the key's `trouble`. */
export async function refreshKey() {
  const { secret } = key.state;
  if (!secret || service.mode === "token") return;
  const asked = ++lastAsked;
  const news = await readKey(secret, key.state).then(
    (about) => ({ ...about, trouble: null, unconfirmed: null }),
    (trouble) => {
      const status = STATUS_BY_CODE.get(trouble.code);
      return status ? { me: withStatus(status), trouble: null } : { trouble };
    },
  );
  learn({ ...news, checks: key.state.checks + 1 }, asked);
}

function secondsToNextCheck() {
  const { me, checks, trouble } = key.state;
  if (trouble) return Math.max(trouble.wait ?? 0, 2 * FIRST_PAUSE);
  if (me.status === "pending") return Math.min(FIRST_PAUSE + 2 * checks, LONGEST_PAUSE);
  const renewals = Object.values(me.resets_in ?? {}).filter(Boolean);
  return Math.max(FIRST_PAUSE, Math.min(LONGEST_PAUSE, ...renewals));
}

/** Checks the key for as long as it can change, while the tab is in view. */
export function keepKeyFresh() {
  let timer;
  const checkIfSeen = () => document.hidden || isDead() || refreshKey();
  function plan(secret) {
    clearTimeout(timer);
    if (secret) timer = setTimeout(checkIfSeen, secondsToNextCheck() * 1000);
  }
  watch([key], () => [key.state.secret, key.state.checks], plan);
  document.addEventListener("visibilitychange", checkIfSeen);
  addEventListener("online", checkIfSeen);
}
