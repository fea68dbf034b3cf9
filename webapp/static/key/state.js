// All that the page knows about the visitor's key. It lives in this module and goes with the tab.

import { service } from "../service.js";
import { store } from "../store.js";

export const IN_MEMORY = "It stays in this tab's memory, and is gone when you close or reload it.";

export const NO_KEY = {
  /** The key, or the service token. */
  secret: "",
  /** A new key is on show until it has been saved, and is the only copy until it is copied. */
  isOnShow: false,
  isOnlyCopy: false,
  isInExamples: false,
  /** The last that /v1/me said. Its `status` may also be "replaced" or "unknown". */
  me: null,
  /** What /v1/me/usage said, and what /v1/models lists for an approved key. */
  usage: null,
  models: null,
  /** How many checks have ended, and why the last one failed. */
  checks: 0,
  trouble: null,
  /** "replaced" or "revoked", if that was asked for and no answer came. */
  unconfirmed: null,
};

export const key = store(NO_KEY);

/** Whether the key will never work again. */
export const isDead = () => ["revoked", "replaced"].includes(key.state.me?.status);

export function keyStatus() {
  const { me, unconfirmed } = key.state;
  return unconfirmed && !isDead() ? "uncertain" : me?.status;
}

/** What calls to models carry. Where no key is needed, one that does not work would only hinder. */
export const credentialForModels = () =>
  service.mode === "anonymous" && keyStatus() !== "approved" ? "" : key.state.secret;

/** A model as this key sees it, which may be with its categories. */
export function asListed(model) {
  const isTheSame = ({ id, fingerprint }) => id === model.id && fingerprint === model.fingerprint;
  return key.state.models?.find(isTheSame) ?? model;
}
