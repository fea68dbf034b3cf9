// The key section: applying, pasting a key, and the one showing of a new key.

import { call } from "./api.js";
import { fill, h } from "./dom.js";
import {
  actions,
  button,
  credential,
  field,
  form,
  input,
  required,
  submit,
  textarea,
} from "./forms.js";
import { IN_MEMORY, holdKey, refreshKeyStatus, session, watch } from "./session.js";
import { keyStatusCard } from "./key-status.js";
import { confirmed, copyButton } from "./widgets.js";

function applicationCard(onKey) {
  const [name, contact] = [input(), input({ autocomplete: "email" })];
  const purpose = textarea({ rows: 2 });
  async function apply() {
    const body = {
      app_name: required(name, "Give your app or project a name.").trim(),
      contact: required(contact, "Say how the owner can reach you.").trim(),
      purpose: purpose.value.trim() || undefined,
    };
    await onKey((await call("/v1/access-requests", { body })).api_key);
    name.form.reset();
  }
  return h(
    "div.card",
    {},
    h("h3", {}, "Request API access"),
    h("p.muted", {}, "You get a key at once. It starts working when the owner approves it."),
    form(
      apply,
      h(
        "div.fields",
        {},
        field("App or project name", name),
        field("Email or other contact", contact),
      ),
      field(["Purpose ", h("span.muted", {}, "(optional)")], purpose),
      actions(submit("Request a key")),
    ),
  );
}

function pasteCard({ takesApplications }, onHeld) {
  const pasted = input({ type: "password", placeholder: "dk_…" });
  async function use() {
    const key = credential(pasted, "key");
    holdKey(key, await call("/v1/me", { key }));
    pasted.value = "";
    onHeld();
  }
  const [heading, text] = takesApplications
    ? ["Already have a key?", "Paste it to see its status and what is left."]
    : ["Paste your key", "This service is not taking applications. Ask its owner for a key."];
  return h(
    "div.card",
    {},
    h("h3", {}, heading),
    h("p.muted", {}, text),
    form(
      use,
      field("API key", pasted, IN_MEMORY),
      actions(h("button", { type: "submit" }, "Use this key")),
    ),
  );
}

function newKeyCard(key, onCopied, onSaved) {
  const secret = h("code", {}, key);
  return h(
    "div.card.new-key",
    { role: "group", "aria-labelledby": "new-key", "aria-describedby": "new-key-warning" },
    h("h3", { id: "new-key" }, "Copy your key now"),
    h(
      "p",
      { id: "new-key-warning" },
      "It is shown only this once, and nobody can look it up later, not even the owner. " +
        "Keep it secret: whoever has it can use your quota.",
    ),
    h("div.secret", { oncopy: onCopied }, secret, copyButton(secret, "Copy key", onCopied)),
    actions(button("I have saved it", onSaved)),
  );
}

export function keySection(service) {
  const showing = h("div");
  let isOnlyCopy = false;
  addEventListener("beforeunload", (event) => isOnlyCopy && event.preventDefault());

  function stopShowing() {
    isOnlyCopy = false;
    fill(showing);
    status.focus();
  }
  async function onKey(key) {
    isOnlyCopy = true;
    fill(
      showing,
      newKeyCard(key, () => (isOnlyCopy = false), stopShowing),
    );
    holdKey(key);
    showing.querySelector("button").focus();
    await refreshKeyStatus();
  }
  async function forget() {
    const effect = "You have not copied it, and it cannot be shown again.";
    if (isOnlyCopy && !(await confirmed("Clear this key from the page?", effect, "Clear"))) return;
    stopShowing();
    holdKey("");
    ways.querySelector("[type=password]").focus();
  }
  const status = keyStatusCard(onKey, forget);
  const ways = h(
    "div.ways",
    {},
    service.takesApplications && applicationCard(onKey),
    pasteCard(service, () => status.focus()),
  );
  watch(() => {
    ways.hidden = Boolean(session.key);
    status.hidden = !session.key;
  });
  const optional = "Callers without a key share one quota. An approved key has its own.";
  return [service.mode === "anonymous" && h("p.muted", {}, optional), showing, ways, status];
}
