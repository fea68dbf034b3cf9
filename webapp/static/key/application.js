// Applying for a key, with an invitation or without.

import { service } from "../service.js";
import { h } from "../ui/dom.js";
import { actions, field, form, input, optional, required, submit, textarea } from "../ui/forms.js";
import { ownerContact } from "../ui/notices.js";
import { facts } from "../ui/widgets.js";
import { applyForKey } from "./actions.js";

/** `crypto.randomUUID` is missing from pages served over plain HTTP. */
const randomId = () =>
  [...crypto.getRandomValues(new Uint32Array(4))]
    .map((part) => part.toString(16).padStart(8, "0"))
    .join("");

/** Fills the field from a link's `#invite=CODE`, and takes the code out of the address. */
function followInvitation(control) {
  const code = new URLSearchParams(location.hash.slice(1)).get("invite");
  if (code === null) return;
  control.value = code;
  location.replace("#key");
}

function opening(isInvited) {
  if (isInvited) return "With an invitation, you get a key that works at once.";
  return service.takesApplications
    ? "You get a key at once. It starts working when the owner approves it."
    : "This service takes applications by invitation only. Ask its owner for one, or for a key.";
}

export function applicationCard() {
  const isOpen = service.takesApplications;
  const name = input({ "data-field": "app_name" });
  const contact = input({ "data-field": "contact", autocomplete: "email" });
  const purpose = textarea({ "data-field": "purpose", rows: 1 });
  const invite = input({ "data-field": "invite", autocapitalize: "characters" });
  const explanation = h("p.muted");
  let attempt = randomId();

  function explain() {
    explanation.textContent = opening(invite.value.trim());
  }
  const read = () => ({
    app_name: required(name, "Give your app or project a name.").trim(),
    contact: required(contact, "Say how the owner can reach you.").trim(),
    purpose: purpose.value.trim() || undefined,
    invite:
      (isOpen ? invite.value : required(invite, "Enter your invitation.")).trim() || undefined,
  });
  async function apply() {
    await applyForKey(read(), attempt).catch((problem) => {
      throw Object.assign(problem, problem.code?.startsWith("invite_") && { control: invite });
    });
    attempt = randomId();
    name.form.reset();
    explain();
  }
  function onLink() {
    followInvitation(invite);
    explain();
  }
  addEventListener("hashchange", onLink);
  invite.addEventListener("input", explain);
  onLink();
  const fields = [
    field("App or project name", name),
    field("Email or other contact", contact),
    field(optional("Purpose"), purpose),
    field(isOpen ? optional("Invitation") : "Invitation", invite),
  ];
  return h(
    "div.card",
    {},
    h("h3", {}, "Request API access"),
    explanation,
    !isOpen && facts(ownerContact()),
    form(apply, [h("div.fields.paired", {}, fields), actions(submit("Request a key"))]),
  );
}
