// The entry point: reads the service's description and lays out the page.

import { BASE } from "./api.js";
import { holdKey } from "./key/actions.js";
import { keySection } from "./key/section.js";
import { IN_MEMORY, key, keyStatus } from "./key/state.js";
import { statusBadge } from "./key/status.js";
import { playground } from "./playground/playground.js";
import { reference } from "./reference/reference.js";
import { readService, service } from "./service.js";
import { bound } from "./store.js";
import { fill, foreign, h } from "./ui/dom.js";
import { actions, button, credential, field, form, input, submit } from "./ui/forms.js";
import { notice } from "./ui/notices.js";
import { copyButton } from "./ui/widgets.js";

const icon = () => h("img.icon", { src: `${BASE}/docs/icon.svg`, alt: "" });

function lede() {
  const tryIt = "a model here, then call it from your own code.";
  if (key.state.secret) return `Try ${tryIt}`;
  if (service.mode === "anonymous") return `You need no key. Try ${tryIt}`;
  return `${service.takesApplications ? "Request a key" : "Paste your key"}, try ${tryIt}`;
}

function masthead(parts) {
  const badge = bound(h("a.key-badge", { href: "#key" }), [key], keyStatus, statusBadge);
  const links = parts.map(([id, name]) => h("a", { href: `#${id}` }, name));
  return h(
    "header.masthead",
    {},
    h("a.brand", { href: "#top" }, icon(), h("span", {}, foreign(service.spec.info.title))),
    h("nav", { "aria-label": "Sections" }, links),
    service.mode === "token" ? button("Lock", () => location.reload(), ".quiet") : badge,
  );
}

function introduction() {
  const address = h("code", {}, BASE);
  return h(
    "div.introduction",
    {},
    h("h1", { tabindex: "-1" }, foreign(service.spec.info.title)),
    bound(h("p"), [key], lede),
    h("div.address", {}, h("span", {}, "Base URL"), address, copyButton(address)),
  );
}

async function show() {
  const keyPart = () => ["key", "Your key", keySection()];
  const parts = [
    service.mode === "keys" && keyPart(),
    service.models.length > 0 && ["playground", "Playground", await playground()],
    service.mode === "anonymous" && keyPart(),
    ["reference", "Reference", reference()],
  ].filter(Boolean);
  const sections = parts.map(([id, name, content]) =>
    h("section", { id, "aria-label": name }, h("h2", {}, name), content),
  );
  document.title = service.spec.info.title;
  fill(
    document.body,
    masthead(parts),
    h("main", {}, introduction(), sections),
    h("footer", {}, `Served by doorkeep ${service.spec.info.version}`),
  );
  // The browser looked for the link's target before it existed.
  reveal(location.hash);
}

function reveal(fragment) {
  const target = document.getElementById(fragment.slice(1));
  if (target instanceof HTMLDetailsElement) target.open = true;
  target?.scrollIntoView();
}

function askForToken() {
  const control = input({ type: "password" });
  async function unlock() {
    const token = credential(control, "token");
    await readService(token);
    holdKey(token, { me: { status: "approved" } });
    await show();
    document.querySelector("h1").focus({ preventScroll: true });
  }
  const fields = [field("Service token", control, IN_MEMORY), actions(submit("Unlock"))];
  const heading = h("h1", {}, "This service is private");
  fill(document.querySelector("main"), h("div.card", {}, icon(), heading, form(unlock, fields)));
  control.focus();
}

function showFailure(error) {
  const again = actions(button("Reload", () => location.reload()));
  fill(document.querySelector("main"), h("div.card", { role: "alert" }, notice(error), again));
}

addEventListener("hashchange", () => reveal(location.hash));
// A link to where the address already points changes no hash.
addEventListener("click", ({ target }) => reveal(target.closest("a[href^='#']")?.hash ?? ""));
if (document.body.hasAttribute("data-locked")) askForToken();
else readService().then(show).catch(showFailure);
