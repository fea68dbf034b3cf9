// What the page knows about its visitor. It lives in this module and goes with the tab.

import { call } from "./api.js";

export const IN_MEMORY = "It stays in this tab's memory, and is gone when you close or reload it.";

export const session = {
  /** The key, or the service token. */
  key: "",
  /** The key's entry in /v1/me. */
  me: null,
  /** Why `me` is missing or out of date. */
  trouble: null,
  /** The index of the examples' language. */
  language: 0,
  keyInExamples: false,
};

const watchers = [];

/** Calls `watcher` now, and after every change. */
export function watch(watcher) {
  watchers.push(watcher);
  watcher();
}

export function change(values) {
  Object.assign(session, values);
  watchers.forEach((watcher) => watcher());
}

export const holdKey = (key, me = null) => change({ key, me, trouble: null, keyInExamples: false });

/** Asking again cannot help with these. */
export const isUnknownKey = ({ code }) => ["unauthorized", "key_replaced"].includes(code);

let latestRequest = 0;

export async function refreshKeyStatus() {
  const [request, { key }] = [++latestRequest, session];
  if (!key) return;
  const news = await call("/v1/me", { key }).then(
    (me) => ({ me, trouble: null }),
    (trouble) => (isUnknownKey(trouble) ? { me: null, trouble } : { trouble }),
  );
  if (request === latestRequest && key === session.key) change(news);
}
