// The key section: the ways to get a key, the one showing of a new key, and its status.

import { service } from "../service.js";
import { watch } from "../store.js";
import { fill, h } from "../ui/dom.js";
import { actions, button, credential, field, form, input } from "../ui/forms.js";
import { confirmed, copyButton } from "../ui/widgets.js";
import { clearKey, keepKeyFresh, useKey } from "./actions.js";
import { applicationCard } from "./application.js";
import { IN_MEMORY, key } from "./state.js";
import { statusCard } from "./status.js";

function pasteCard() {
  const pasted = input({ type: "password", placeholder: "dk_…" });
  async function use() {
    await useKey(credential(pasted, "key"));
    pasted.value = "";
  }
  return h(
    "div.card",
    {},
    h("h3", {}, "Already have a key?"),
    h("p.muted", {}, "Paste it to see its status and what is left."),
    form(use, [
      field("API key", pasted, IN_MEMORY),
      actions(h("button", { type: "submit" }, "Use this key")),
    ]),
  );
}

function newKeyCard(secret) {
  const shown = h("code", {}, secret);
  const onCopied = () => key.change({ isOnlyCopy: false });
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
    h("div.secret", { oncopy: onCopied }, shown, copyButton(shown, "Copy key", onCopied)),
    actions(button("I have saved it", () => key.change({ isOnShow: false, isOnlyCopy: false }))),
  );
}

export function keySection() {
  const showing = h("div");
  const ways = h("div.ways", {}, applicationCard(), pasteCard());
  const status = statusCard(clear);

  async function clear(nextField) {
    const effect = "You have not copied it, and it cannot be shown again.";
    const asked = () => confirmed("Clear this key from the page?", effect, "Clear");
    if (key.state.isOnlyCopy && !(await asked())) return;
    clearKey();
    ways.querySelector(nextField).focus();
  }
  function draw(secret, isOnShow) {
    ways.hidden = Boolean(secret);
    status.hidden = !secret;
    fill(showing, isOnShow && newKeyCard(secret));
    if (secret) (showing.querySelector("button") ?? status).focus();
  }
  watch([key], () => [key.state.secret, key.state.isOnShow], draw);
  addEventListener("beforeunload", (event) => key.state.isOnlyCopy && event.preventDefault());
  keepKeyFresh();
  const choice = "Callers without a key share one quota. An approved key has its own.";
  return [service.mode === "anonymous" && h("p.muted", {}, choice), showing, ways, status];
}
