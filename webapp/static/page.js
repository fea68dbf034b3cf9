// The entry point: reads the service's description and lays out the page.

import { BASE, call } from "./api.js";
import { fill, foreign, h } from "./dom.js";
import { actions, button, credential, field, form, input, submit } from "./forms.js";
import { keySection } from "./key.js";
import { notice } from "./notices.js";
import { playground } from "./playground.js";
import { reference } from "./reference.js";
import { IN_MEMORY, holdKey, session, watch } from "./session.js";
import { statusBadge } from "./key-status.js";
import { copyButton } from "./widgets.js";

const icon = () => h("img.icon", { src: `${BASE}/docs/icon.svg`, alt: "" });

async function describe(key) {
  const paths = ["/openapi.json", "/v1/models", "/health"];
  const [spec, models, health] = await Promise.all(paths.map((path) => call(path, { key })));
  const takesApplications = "/v1/access-requests" in spec.paths;
  return { spec, models: models.data, mode: health.auth, takesApplications };
}

function lede({ mode, takesApplications }) {
  const tryIt = "a model here, then call it from your own code.";
  if (session.key) return `Try ${tryIt}`;
  if (mode === "anonymous") return `You need no key. Try ${tryIt}`;
  return `${takesApplications ? "Request a key" : "Paste your key"}, try ${tryIt}`;
}

function masthead(service, parts) {
  const badge = h("a.key-badge", { href: "#key" });
  watch(() => fill(badge, session.me && statusBadge(session.me.status)));
  return h(
    "header.masthead",
    {},
    h("a.brand", { href: "#top" }, icon(), h("span", {}, foreign(service.spec.info.title))),
    h(
      "nav",
      { "aria-label": "Sections" },
      parts.map(([id, name]) => h("a", { href: `#${id}` }, name)),
    ),
    service.mode === "token" ? button("Lock", () => location.reload(), ".quiet") : badge,
  );
}

function introduction(service) {
  const [address, invitation] = [h("code", {}, BASE), h("p")];
  watch(() => fill(invitation, lede(service)));
  return h(
    "div.introduction",
    {},
    h("h1", { tabindex: "-1" }, foreign(service.spec.info.title)),
    invitation,
    h("div.address", {}, h("span", {}, "Base URL"), address, copyButton(address)),
  );
}

async function show(service) {
  const key = () => ["key", "Your key", keySection(service)];
  const parts = [
    service.mode === "keys" && key(),
    service.models.length > 0 && ["playground", "Playground", await playground(service)],
    service.mode === "anonymous" && key(),
    ["reference", "Reference", reference(service)],
  ].filter(Boolean);
  const sections = parts.map(([id, name, content]) =>
    h("section", { id, "aria-label": name }, h("h2", {}, name), content),
  );
  document.title = service.spec.info.title;
  fill(
    document.body,
    masthead(service, parts),
    h("main", {}, introduction(service), sections),
    h("footer", {}, `Served by doorkeep ${service.spec.info.version}`),
  );
  followLink();
}

/** The browser looked for the link's target before it existed. */
function followLink() {
  const target = document.getElementById(location.hash.slice(1));
  if (target instanceof HTMLDetailsElement) target.open = true;
  target?.scrollIntoView();
}

function askForToken() {
  const token = input({ type: "password" });
  async function unlock() {
    const key = credential(token, "token");
    const service = await describe(key);
    holdKey(key);
    await show(service);
    document.querySelector("h1").focus({ preventScroll: true });
  }
  const unlockForm = form(unlock, field("Service token", token, IN_MEMORY), actions(submit("Unlock")));
  const card = h("div.card", {}, icon(), h("h1", {}, "This service is private"), unlockForm);
  fill(document.querySelector("main"), card);
  token.focus();
}

function showFailure(error) {
  const again = actions(button("Reload", () => location.reload()));
  fill(document.querySelector("main"), h("div.card", { role: "alert" }, notice(error), again));
}

addEventListener("hashchange", followLink);
if (document.body.hasAttribute("data-locked")) askForToken();
else describe().then(show).catch(showFailure);
